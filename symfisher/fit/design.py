"""The values of a law's symbols, row by row: from data for a fit, or from `at` for a sample."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import sympy as sp

from symfisher import evaluate
from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.long_numbers import NEVER
from symfisher.declare import Law, names
from symfisher.errors import DataError, FitError
from symfisher.evaluate.arguments import with_parts
from symfisher.fit.arrays import Array, Values, value_of
from symfisher.fit.data import DataTable, Rows, by_symbol, named, read_data, require_inside
from symfisher.fit.draws.base import require_room
from symfisher.fit.likelihoods.base import BLOCK
from symfisher.fit.likelihoods.forms import outside_zero_pieces
from symfisher.fit.likelihoods.scalar import censoring_limits
from symfisher.fit.parameters import Parameters, shape_for_user, shape_of
from symfisher.fit.search.climbing import whitening
from symfisher.fit.shapes import read_matrices, require_in_sets
from symfisher.result import Result

_WORST_CONDITION = 3e11
_TEXT_ROUNDING = 6e-15  # R and spreadsheets write 15 digits


def observed_data(law: Law, source: Any, given: Any, weights: Any, event: Any) -> Rows:
    """The observations with the known symbols, tested against all that the law says of them."""
    known = [symbol for symbol in law.domain.symbols if symbol not in law.params]
    others = [x for x in (*(s.name for s in known), weights, event) if isinstance(x, str)]
    table = DataTable.of(source, law.support.symbols, given, others)
    table = replace(table, entries=dict(with_parts(table.entries, [s.name for s in known])))
    if NEVER in law.point_masses.values():
        table = replace(table, may_be_infinite=law.support.symbols[0].name)
    constants = {key: value for key, value in table.entries.items() if np.isscalar(value)}
    passed = by_symbol(given, law.domain.symbols, "given")
    require_unknown(law.params, [*(symbol.name for symbol in passed), *constants])
    [x, *_], matrices = law.support.symbols, [m for m in law.domain.matrices if m.symbol in known]
    columns = read_matrices(table, matrices, law.support.matrices)
    if not x.is_Matrix and (first := table.numbers(x.name)).ndim != 1:
        raise DataError(
            f"{x} needs one value for each observation, as a flat list or array, but has the "
            f"shape {first.shape}."
        )
    table = table.of_size(len(columns[x] if x.is_Matrix else first))
    columns = _columns(law, table, [*law.support.symbols, *known], columns)
    scalars = [s for s in columns if s not in law.support.symbols and not s.is_Matrix]
    for v in (v for v in law.support.variables if not v.integer):
        columns[v.symbol] = snapped_to_limits(
            v.symbol, (v.lower, v.upper), law.density, columns, scalars, table.rounded_like
        )
    data = read_data(table, columns, weights, event)
    require_inside(data, law.domain, censoring_limits(law))
    require_inside(data, law.support)
    require_in_sets(data, law.domain + law.support)
    if pieces := outside_zero_pieces(law.density):
        require_inside(data.take(data.observed), Domain(), pieces)
    return data


def require_unknown(params: Sequence[sp.Basic], passed: Collection[str]) -> None:
    for param in (param for param in params if names.find(param.name, passed)):
        raise DataError(
            f"{param} is a parameter, so the fit would estimate it and not use your value. To "
            f'make it known, fit model.fix("{param}") instead.'
        )


def require_informative(law: Law, data: Rows) -> None:
    """Refuse data that plainly cannot settle the parameters by themselves."""
    require_enough(law, data)
    if not data.observed.any():
        raise DataError(
            "Every row is censored, so there is nothing to fit. event is 1 if observed."
        )
    if _least_rows(law, data) > 1 and data.is_constant:
        raise FitError(
            f"All the observations are equal, so they do not determine "
            f"{', '.join(map(str, law.params))}: the likelihood is flat, unbounded, or highest on "
            "the boundary. Use more varied data, or fix a parameter."
        )


def guesses_in(start: Any, law: Law, data: Rows, parameters: Parameters) -> dict[int, float]:
    """Start values by their place in the point, from a mapping or a list of them all."""
    is_list = isinstance(start, list | tuple) or (isinstance(start, np.ndarray) and start.ndim)
    if is_list and len(start) == len(law.params):
        start = dict(zip(law.params, start, strict=True))
    values, table = by_symbol(start, law.domain.symbols, "start"), DataTable({}, 1, "start=")
    pieces, columns = {piece.symbol: piece for piece in parameters.pieces}, {}
    guesses: dict[int, float] = {}
    for symbol, value in values.items():
        numbers = table.numbers(symbol.name, np.nan if value is None else value)
        piece = pieces.get(symbol)
        if piece is None or numbers.shape not in (piece.shape, shape_for_user(symbol, piece.shape)):
            wanted = f"one value for any of {', '.join(map(str, law.params))}, in its shape"
            raise DataError(f"start= takes {wanted}, so not this for {symbol}.")
        columns[symbol] = numbers.reshape(piece.shape)
        guesses |= zip(piece.places.tolist(), piece.entries(columns[symbol]).tolist(), strict=True)
    try:
        require_inside(started := replace(data, columns=data.columns | columns), law.domain)
        require_in_sets(replace(started, columns=columns), law.domain)
    except DataError as error:
        raise DataError(f"In start=, {error}") from None
    return guesses


def snapped_to_limits(
    x: sp.Symbol,
    ends: Sequence[sp.Expr],
    formula: sp.Basic,
    columns: Values,
    known: Sequence[sp.Basic],
    rounded_like: Callable[[str, Array], Array],
) -> Array:
    """The observations, where those that differ from a limit only by rounding are set to it.

    The limits are the ends, and the values at which the formula changes its form.
    `rounded_like` stores doubles as the column of a given name was stored.
    """
    tests = (test.args for test in formula.atoms(sp.Rel) if x in test.args)
    values = columns[x]
    for limit in sp.ordered({*ends, *chain(*tests)}):
        if limit.free_symbols <= set(known) and not limit.is_infinite and limit != 0:
            exact = value_of(limit, {symbol: columns[symbol] for symbol in known})
            is_at = np.isclose(values, exact, rtol=_TEXT_ROUNDING, atol=0)
            for name in (s.name for s in {x, *limit.free_symbols}):
                is_at |= rounded_like(name, values) == rounded_like(name, exact)
            values = np.where(is_at | _is_single_of(values, exact), exact, values)
    return values


def _is_single_of(values: Array, exact: Array) -> Array:
    """Among doubles, a single is known by its surplus digits, as in 0.699999988079071."""
    with np.errstate(over="ignore"):
        found = np.array(values == np.asarray(exact, np.float32))
    singles = np.broadcast_to(values, found.shape)[found]
    found[found] = singles.astype(np.float32).astype(str).astype(float) != singles
    return found


def _least_rows(law: Law, data: Rows) -> int:
    """So many rows have as many values as the parameters have."""
    values = sum(math.prod(shape_of(x, data.columns)) for x in law.support.symbols)
    return -(-Parameters(law.params, law.domain, data.columns).size // values)


def require_enough(law: Law, data: Rows) -> None:
    total, needed = data.weights.sum(), _least_rows(law, data)
    if total < needed:
        counted = "the data have" if total == len(data) else "the weights add up to"
        raise DataError(
            f"There are too few observations: fitting {', '.join(map(str, law.params))} takes at "
            f"least {needed}, and {counted} {total:g}."
        )


def planned_data(law: Law, at: Any) -> Rows:
    """The parameters and known symbols in `at`: a row for each entry of its arrays, or one row."""
    values = named(at, "at")
    by_symbol(values, law.domain.symbols, "at")
    table = DataTable(values, 1, "at=")
    matrices = read_matrices(table, law.domain.matrices)
    lengths = [len(x) for x in matrices.values() if x.ndim == 3]
    scalars = (v.symbol.name for v in law.domain.variables if table.has(v.symbol.name))
    lengths += [length for name in scalars for length in table.numbers(name).shape]
    if 0 in lengths:
        raise DataError("at= has an empty list. Give a number, or a value for each row.")
    table = table.of_size(lengths[0] if lengths else _index_length(law, values))
    data = read_data(table, _columns(law, table, law.domain.symbols, matrices), None, None)
    if arrays := [param for param in law.params if param in data.varying]:
        raise DataError(f"{arrays[0]} is a parameter, so at= takes one value for it.")
    require_inside(data, law.domain)
    require_in_sets(data, law.domain)
    return data


def needed_in_data(law: Law) -> list[sp.Basic]:
    """The observations, then the known symbols that the law uses and that no index implies."""
    limits = [c for c in law.domain.conditions if c.has(*law.params)]
    sizes = [size for matrix in (law.domain + law.support).matrices for size in matrix.symbol.shape]
    used = sp.Tuple(law.density, *law.support.conditions, *limits, *sizes).free_symbols
    used -= set(law.params)
    if law.index is not None:
        used -= {law.index.symbol, *(law.index.upper - law.index.lower).free_symbols}
    return [*law.support.symbols, *(s for s in law.domain.symbols if s in used)]


def _columns(law: Law, table: DataTable, symbols: Sequence[sp.Basic], matrices: Values) -> Values:
    """`matrices` holds those that have been read, with the sizes that they imply."""
    needed = {*needed_in_data(law), *law.params}
    columns = _implied_by_index(law, table)
    for symbol in symbols:
        if symbol in matrices:
            columns[symbol] = column = matrices[symbol]
            if column.ndim == 3 and len(column) != table.size:
                raise DataError(f"{symbol} has {len(column)} rows, but there are {table.size}.")
        elif symbol in columns:
            if table.has(symbol.name) and np.any(table.column(symbol.name) != columns[symbol]):
                raise DataError(
                    f"{symbol} follows from the index and the {table.size} rows, but the data say "
                    "otherwise. Leave it out; values of your own need a sequence of another name."
                )
        elif table.has(symbol.name) or symbol in needed:
            columns[symbol] = table.column(symbol.name)
    return columns


def _index_length(law: Law, values: dict[str, Any]) -> int:
    if law.index is None:
        return 1
    length, table = law.index.upper - law.index.lower + 1, DataTable(values, 1, "at=")
    sizes = {symbol: sp.Integer(table.column(symbol.name)) for symbol in length.free_symbols}
    require_room(count := int(length.xreplace(sizes)), "The index")
    return max(count, 1)


def _implied_by_index(law: Law, table: DataTable) -> Values:
    """The index, which counts the rows, and the size that makes it end at the last one."""
    if law.index is None:
        return {}
    index = law.index
    excess = sp.expand(index.upper - index.lower + 1 - table.size)
    symbols = sorted(index.lower.free_symbols | index.upper.free_symbols, key=str)
    inferred = [s for s in symbols if excess.diff(s).is_Number and excess.has(s)]
    inferred = sorted(inferred, key=lambda symbol: table.has(symbol.name))[:1]
    sizes = {s: sp.Integer(table.column(s.name)) for s in symbols if s not in inferred}
    for size in inferred:
        sizes[size] = -excess.xreplace({**sizes, size: sp.S.Zero}) / excess.diff(size)
    if excess.xreplace(sizes) != 0 or not all(value.is_integer for value in sizes.values()):
        raise DataError(
            f"The index {index.symbol} runs from {index.lower} to {index.upper}, which does not "
            f"match the {table.size} rows of the data."
        )
    counter = float(index.lower.xreplace(sizes)) + np.arange(table.size)
    return {index.symbol: counter, **{s: np.float64(value) for s, value in sizes.items()}}


def total_information(information: Result, values: Values, weights: Array) -> Array:
    """The expected information of one observation, added over the rows. It is nan if infinite."""
    compiled = evaluate.compile_result(information)
    size = information.expr.shape[0] if information.expr.is_Matrix else 1
    known = {s.name: value for s, value in values.items() if s in information.domain.symbols}
    if not any(np.ndim(value) for value in known.values()):
        return np.reshape(compiled(**known), (size, size)) * weights.sum()
    total = np.zeros((size, size))
    for start in range(0, len(weights), BLOCK):
        rows = slice(start, start + BLOCK)
        block = compiled(**{name: v[rows] if np.ndim(v) else v for name, v in known.items()})
        total += np.tensordot(weights[rows], block.reshape(-1, size, size), 1)
    return total


def root_of_inverse(information: Array) -> Array:
    """A matrix whose product with its own transpose is the inverse of the information."""
    root = whitening(information)
    sizes = np.sqrt(abs(information.diagonal()))
    if not (sizes.all() and np.linalg.cond(sizes[:, None] * root) ** 2 < _WORST_CONDITION):
        raise FitError(
            "The expected information is singular, or too nearly so to invert. Centre any "
            "covariate that is far from 0, or fix a parameter."
        )
    return root
