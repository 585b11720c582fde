"""Matrices that users pass: text, SymPy objects, nested lists and arrays."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from symfisher.algebra.matrix.explicit import MOST_EXACT_ROWS
from symfisher.algebra.matrix.nodes import Data, product
from symfisher.algebra.matrix.pencil import as_rational, signature
from symfisher.algebra.matrix.words import Words
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.sets import MatrixSet
from symfisher.declare import Scope, names
from symfisher.declare.sources import tree_of
from symfisher.declare.syntax.clauses import bare_name
from symfisher.errors import DeclarationError
from symfisher.evaluate.arguments import is_symmetric, with_parts

_SHORT_DECIMAL = 6


def declaring(scope: Scope, source: Any, like: sp.Basic, within: MatrixSet) -> Scope:
    """The scope with the new symbols of a source. A bare matrix is `like`, and `within`."""
    if isinstance(source, str):
        name = bare_name(tree_of(source, "a matrix")[0])
        if name and like.is_Matrix and not names.find(name, [s.name for s in scope.symbols]):
            return scope.introduce(name, "given", shape=like.shape, within=within)[0]
    if not isinstance(source, sp.Basic | sp.MatrixBase) or not source.free_symbols:
        return scope.including(source) if isinstance(source, str | sp.Basic) else scope
    scope = scope.including(
        sp.ImmutableMatrix(source) if isinstance(source, sp.MatrixBase) else source
    )
    for symbol in sorted(source.free_symbols, key=str):
        if not names.find(symbol.name, [s.name for s in scope.symbols]):
            scope = scope.with_given(symbol)
            if symbol.is_Matrix and like.is_Matrix and _can_match(scope.symbol(symbol), like):
                *others, new = scope.domain.matrices
                scope = replace(
                    scope,
                    domain=replace(scope.domain, matrices=(*others, replace(new, within=within))),
                )
    return scope


def _can_match(matrix: sp.MatrixExpr, like: sp.MatrixExpr) -> bool:
    """In shape, once a definite size has settled a symbolic one."""
    settles = like.rows.is_Symbol and matrix.rows.is_Integer
    return bool(matrix.shape == like.shape or (settles and matrix.is_square and like.is_square))


def read_value(source: Any, what: str, scope: Scope) -> sp.Basic:
    """An expression; or Data, for floating-point numbers and for many numbers."""
    if isinstance(source, Data):
        return source
    array = _as_numbers(source)
    if array is None:
        return scope.read(source, what, observations=False)
    if array.ndim not in (1, 2) or not array.size or not np.isfinite(array.astype(float)).all():
        raise DeclarationError(f"The {what} must be a matrix or vector of finite numbers.")
    array = array.reshape(len(array), -1)
    is_float = array.dtype.kind == "f" or any(map(_is_rounded, array.flat))
    if is_float:
        return Data(array.astype(float))
    return Data(array) if len(array) > MOST_EXACT_ROWS else scope.read(array.tolist(), what)


def _as_numbers(source: Any) -> np.ndarray | None:
    if isinstance(source, sp.MatrixBase | range):
        source = list(source) if isinstance(source, range) else source.tolist()
    if hasattr(source, "toarray"):
        source = source.toarray()
    if isinstance(source, list | tuple):
        rows = {
            np.shape(row)
            if isinstance(row, np.ndarray)
            else (len(row),)
            if isinstance(row, list | tuple)
            else ()
            for row in source
        }
        array = np.array(source, dtype=object) if len(rows) == 1 else None
    else:
        array = (
            np.asarray(source)
            if hasattr(source, "__array__") and not isinstance(source, sp.Basic)
            else None
        )
    if array is None or not array.ndim:
        return None
    if array.dtype.kind in "biuf":
        return array if array.dtype.kind == "f" else array.astype(object) + 0
    return (
        array if all(isinstance(entry, numbers.Real | sp.Number) for entry in array.flat) else None
    )


def _is_rounded(entry: Any) -> bool:
    """A float that is not a short decimal, as 0.5 and 0.125 are."""
    return isinstance(entry, float | np.floating | sp.Float) and float(
        f"{float(entry):.{_SHORT_DECIMAL}g}"
    ) != float(entry)


def fitted(value: sp.Basic, what: str, like: sp.Basic, symmetric: bool, scope: Scope) -> sp.Basic:
    """The value, once its shape and symmetry are those of `like`."""
    if not isinstance(value, sp.Expr):
        raise DeclarationError(f"The {what} must be {_shape(like)}, not a condition.")
    if like.is_integer and value.is_integer is False:
        raise DeclarationError(f"{like} is an integer, so it cannot be {value}.")
    if like.is_Matrix and value == 0:
        value = sp.ZeroMatrix(*like.shape)
    if like.is_Matrix and like.shape == (1, 1) and not value.is_Matrix:
        value = product(value, sp.Identity(1))
    if value.is_Matrix != like.is_Matrix or (like.is_Matrix and value.shape != like.shape):
        raise DeclarationError(
            f"The {what} is {_shape(value)}, but must be {_shape(like)}, as {like} is."
        )
    if not symmetric:
        return value
    if isinstance(value, Data) and not value.values.any():
        return sp.ZeroMatrix(*like.shape)
    if isinstance(value, Data):
        values = value.values
        if is_symmetric(values.astype(float)):
            return value if np.array_equal(values, values.T) else Data((values + values.T) / 2)
    elif Words(scope.domain).is_symmetric(value):
        return _as_scaled_identity(value)
    raise DeclarationError(
        f"The {what} is not symmetric, but {like} is. Pass its symmetric part (X + X.T)/2, "
        "or declare its symbols in Sym(d)."
    )


def _shape(value: sp.Basic) -> str:
    return f"{value.rows} × {value.cols}" if value.is_Matrix else "a scalar"


def _as_scaled_identity(value: sp.MatrixExpr) -> sp.MatrixExpr:
    if isinstance(value, sp.MatrixBase) and value == value[0, 0] * sp.eye(value.rows):
        return product(value[0, 0], sp.Identity(value.rows))
    return value


def symmetric_part(value: sp.MatrixExpr, scope: Scope) -> sp.MatrixExpr:
    if isinstance(value, Data):
        return Data((value.values + value.values.T) / 2)
    return value if Words(scope.domain).is_symmetric(value) else (value + value.T) / 2


def as_array(matrix: sp.MatrixExpr) -> np.ndarray:
    """The doubles of a matrix of numbers."""
    return np.array(matrix.values if isinstance(matrix, Data) else matrix.as_explicit(), float)


def with_lists(scope: Scope, values: Any) -> Any:
    """The values of symbols, with those of the sequences that were fixed, and in real parts."""
    if isinstance(values, Mapping):
        values = dict(with_parts(values, [symbol.name for symbol in scope.symbols]))
    listed = {name: as_array(x).ravel() for name, x in scope.listed.items()}
    return {**listed, **dict(values if values is not None else {})} if listed else values


def is_written(value: sp.Basic) -> bool:
    return bool(value.is_Matrix) and sp.Tuple(value).has(Data, sp.ImmutableMatrix)


def _is_zero(value: sp.Basic, scope: Scope) -> bool:
    if isinstance(value, Data):
        return not value.values.any()
    normal = Words(scope.domain).normal(value)
    return normal == 0 or isinstance(normal, sp.ZeroMatrix)


def require_moving(directions: Sequence[sp.Basic], scope: Scope) -> None:
    if all(_is_zero(direction, scope) for direction in directions):
        raise DeclarationError(
            "The direction of the segment is zero, so no parameter is left to estimate."
        )


def settled_sizes(like: sp.Basic, values: Iterable[sp.Basic]) -> dict[sp.Basic, sp.Basic]:
    """The numbers that values of a definite shape give to the symbolic sizes of `like`."""
    shapes = [value.shape for value in values if value.is_Matrix and like.is_Matrix]
    pairs = (pair for shape in shapes for pair in zip(like.shape, map(sp.S, shape), strict=True))
    found: dict[sp.Basic, sp.Basic] = {}
    for size, n in pairs:
        offset, symbol = sp.S(size).as_coeff_Add()
        if symbol.is_Symbol and n.is_Integer:
            found.setdefault(symbol, n - offset)
    return found


def with_values(scope: Scope, values: Mapping[sp.Basic, sp.Basic]) -> Scope:
    """The scope without these symbols, and with their values in its shapes and limits."""
    variables = tuple(v for v in scope.domain.variables if v.symbol not in values)
    matrices = tuple(m for m in scope.domain.matrices if m.symbol not in values)
    domain = replace(scope.domain, variables=variables, matrices=matrices)
    own = {s: x for s, x in scope.own_symbols.items() if not s.has(*values)}
    found = replace_symbols(replace(scope, domain=domain, own_symbols={}), values)
    return replace(found, own_symbols=own)


def inertia(value: sp.MatrixExpr) -> tuple[int, int] | None:
    """How many eigenvalues of a symmetric matrix of numbers are positive, and how many negative."""
    if isinstance(value, Data):
        values = np.linalg.eigvalsh(value.values.astype(float))
        noise = 4 * len(values) * np.finfo(float).eps * abs(values).max()
        return int((values > noise).sum()), int((values < -noise).sum())
    is_small = sp.S(value.rows).is_Integer and value.rows <= MOST_EXACT_ROWS
    exact = as_rational(value) if is_small else None
    return None if exact is None else signature(exact)


def narrowest_set(value: sp.MatrixExpr, symmetric: bool) -> MatrixSet:
    signs = {(value.rows, 0): 1, (0, value.rows): -1}
    return MatrixSet.narrowest(symmetric, symmetric and signs.get(inertia(value) or (0, 0)))
