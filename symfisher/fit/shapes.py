"""Vectors and matrices among the data: their axes, the sizes that they imply, and their sets."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import sympy as sp

from symfisher import evaluate
from symfisher.algebra.domain import Domain, MatrixVariable, Variable
from symfisher.errors import ArgumentError, DataError
from symfisher.fit.arrays import Array, Values
from symfisher.fit.data import DataTable, Rows, require_rows
from symfisher.result import Result


def read_matrices(
    table: DataTable, known: Sequence[MatrixVariable], observed: Sequence[MatrixVariable] = ()
) -> Values:
    """Each matrix with its two axes last, and the sizes. An observation has an axis for rows."""
    symbols = sp.Tuple(*(size for m in (*known, *observed) for size in m.symbol.shape)).free_symbols
    sizes = {s: table.of_size(1).column(s.name).max() for s in symbols if table.has(s.name)}
    found = {}
    for matrix in (*known, *observed):
        symbol, array = matrix.symbol, table.numbers(matrix.symbol.name)
        found[symbol] = array = _with_axes(array, symbol, sizes, matrix in observed)
        for size, count in zip(symbol.shape, array.shape[-2:], strict=True):
            sizes |= _solved(size, count, sizes)
        if isinstance(total := matrix.total, sp.Symbol) and not table.has(total.name):
            found[total] = _steady_if_equal(array.sum(axis=(-2, -1)))
    for symbol, array in found.items():
        wanted = [_at(size, sizes) for size in getattr(symbol, "shape", ())]
        if any(n.is_number and n != k for n, k in zip(wanted, array.shape[-2:], strict=False)):
            raise _misshapen(symbol, table.numbers(symbol.name), sizes)
    return {size: np.float64(count) for size, count in sizes.items()} | found


def _at(size: sp.Expr, sizes: Values) -> sp.Expr:
    return sp.S(size.xreplace({symbol: sp.Rational(count) for symbol, count in sizes.items()}))


def _solved(size: sp.Expr, count: int, sizes: Values) -> Values:
    """The one unknown in a size, such as d in d + 1 or in G*d."""
    excess = _at(size, sizes) - count
    for symbol in excess.free_symbols:
        if (root := symbol - excess / excess.diff(symbol)).is_Integer:
            return {symbol: int(root)}
    return {}


def _steady_if_equal(totals: Array) -> Array:
    return totals.max() if totals.min() == totals.max() else totals


def _with_axes(array: Array, symbol: sp.MatrixSymbol, sizes: Values, is_observed: bool) -> Array:
    """A last axis of 1 marks a column, unless it may hold observations that have one entry."""
    rows, shaped = _at(symbol.rows, sizes), np.asarray(array)
    if symbol.cols == 1 and shaped.ndim == 2 and shaped.shape[1] == 1:
        is_column = rows == len(shaped) if rows.is_number else not is_observed
        shaped = shaped if is_column else shaped[..., None]
    elif shaped.ndim < 2 and rows == 1 == _at(symbol.cols, sizes):
        shaped = shaped[..., None, None] if shaped.size > 1 else shaped.reshape(-1, 1)
    elif shaped.ndim == 1 or (shaped.ndim == 2 and symbol.cols == 1):
        shaped = shaped[..., None]
    if shaped.ndim not in (2, 3) or not shaped.size:
        raise _misshapen(symbol, array, sizes)
    return shaped[None] if is_observed and shaped.ndim == 2 else shaped


def _misshapen(symbol: sp.MatrixSymbol, array: Array, sizes: Values) -> DataError:
    kind = f"a {symbol.rows} × {symbol.cols} matrix"
    used = sp.Tuple(*symbol.shape).free_symbols
    values = "".join(f", with {s} = {count:g}" for s, count in sizes.items() if s in used)
    return DataError(
        f"{symbol} has the shape {np.shape(array)}, but is "
        f"{f'a vector of {symbol.rows} entries' if symbol.cols == 1 else kind}{values}. "
        "Several of them go along a first axis."
    )


def require_in_sets(rows: Rows, domain: Domain) -> None:
    for matrix in (m for m in domain.matrices if m.symbol in rows.columns and m.within.description):
        sizes = sp.Tuple(*matrix.symbol.shape, matrix.total or 0).free_symbols
        own = Domain(tuple(map(Variable, sizes)), matrices=(matrix,))
        test = evaluate.compile_result(Result(sp.S.One, own))
        try:
            found = test(**{s.name: x for s, x in rows.columns.items() if s in own.symbols})
        except ArgumentError:
            raise DataError(f"{matrix.symbol} is not symmetric. Check its entries.") from None
        total = f" that add up to {matrix.total}" if matrix.total else ""
        rule = f"it {matrix.within.description}{total}"
        require_rows(rows, np.equal(found, 1), [matrix.symbol], rule)
