"""The arguments of a compiled formula in matrices: their shapes, and the sizes that they imply."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.evaluate.arguments import Arguments
from symfisher.evaluate.matrices.factorisations import Array, Doubles, finite, transposed
from symfisher.program.constants import as_fraction

ASYMMETRY = 1e-10


def as_values(
    passed: Mapping[str, Any], arguments: Arguments, domain: Domain, backend: Doubles
) -> dict[sp.Basic, Array]:
    """Arrays by symbol. A vector gains an axis, to be a column."""
    values = {}
    for name, value in passed.items():
        symbol, array = arguments.symbols[name], _as_array(name, value, arguments, backend)
        if symbol.is_Matrix and symbol.cols == 1 != symbol.rows and not _is_column(array):
            array = array[..., None] if array.ndim else array
        if symbol.is_Matrix and array.ndim < 2:
            raise arguments.error(
                f"{name} must be a {_size(symbol)} array, not one of shape {array.shape}"
            )
        values[symbol] = array
    _add_sizes(values, arguments, backend)
    for matrix in domain.matrices:
        if matrix.symmetric and matrix.symbol in values:
            values[matrix.symbol] = _symmetric(values[matrix.symbol], matrix.symbol.name, arguments)
    return values


def is_symmetric(stack: Array) -> bool:
    """To rounding, with each entry measured against its own matrix."""
    gaps = abs(stack - transposed(stack)).max(axis=(-1, -2))
    return not np.any(gaps > ASYMMETRY * abs(stack).max(axis=(-1, -2)))


def _as_array(name: str, value: Any, arguments: Arguments, backend: Doubles) -> Array:
    if isinstance(value, sp.MatrixExpr) and not value.free_symbols:
        value = value.as_explicit()
    if isinstance(value, sp.MatrixBase | mpmath.matrix):
        value = value.tolist()
    if backend.name == "numpy":
        return np.asarray(arguments.as_doubles(name, value))
    exact = np.frompyfunc(lambda entry: arguments.as_exact(name, entry), 1, 1)
    return backend.array(exact(np.array(value, dtype=object)))


def _is_column(array: Array) -> bool:
    return array.ndim >= 2 and array.shape[-1] == 1


def _size(symbol: sp.MatrixSymbol) -> str:
    return f"{symbol.rows} × {symbol.cols}"


def _add_sizes(values: dict[sp.Basic, Array], arguments: Arguments, backend: Doubles) -> None:
    matrices = {symbol: array.shape[-2:] for symbol, array in values.items() if symbol.is_Matrix}
    sizes: dict[sp.Basic, sp.Expr] = {}
    for symbol, shape in matrices.items():
        for size, count in zip(symbol.shape, shape, strict=True):
            if size.is_Symbol and size not in values:
                values[size] = backend.array(count)
            for name in size.free_symbols & values.keys():
                if values[name].size != 1 or not finite(values[name]):
                    raise arguments.error(f"{name} is the size of {symbol}, so it takes one value")
                sizes[name] = as_fraction(float(values[name].item()))
    for symbol, shape in matrices.items():
        wanted = [size.xreplace(sizes) for size in symbol.shape]
        if any(size.is_number and size != count for size, count in zip(wanted, shape, strict=True)):
            known = "".join(
                f", with {s} = {n}" for s, n in sizes.items() if sp.Tuple(*symbol.shape).has(s)
            )
            raise arguments.error(
                f"{symbol} is {shape[0]} × {shape[1]}, but must be {_size(symbol)}{known}"
            )


def _symmetric(stack: Array, name: str, arguments: Arguments) -> Array:
    if np.array_equal(stack, transposed(stack)):
        return stack
    if not is_symmetric(stack):
        raise arguments.error(
            f"{name} is not symmetric; pass ({name} + {name}.T)/2 if that is meant"
        )
    return (stack + transposed(stack)) / 2
