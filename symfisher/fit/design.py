"""The values of a law's symbols, row by row: from data for a fit, or from `at` for a sample."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np
import sympy as sp

from symfisher import evaluate
from symfisher.algebra.domain import Domain
from symfisher.declare import Law, names
from symfisher.errors import DataError, FitError
from symfisher.fit.arrays import ArrayFunction
from symfisher.fit.climbing import whitening
from symfisher.fit.data import Data, Table, as_array, by_symbol, named, read_data, require_inside
from symfisher.fit.draws.sampler import require_room
from symfisher.fit.forms import outside_zero_pieces
from symfisher.fit.likelihood import BLOCK
from symfisher.result import Result

_WORST_CONDITION = 3e11
_TEXT_ROUNDING = 6e-15  # R and spreadsheets write 15 digits


def observed_data(law: Law, source: Any, given: Any, weights: Any, event: Any) -> Data:
    """The observations with the known symbols, tested against all that the law says of them."""
    table = Table.of(source, law.support.symbols, given)
    constants = {key: value for key, value in table.entries.items() if np.isscalar(value)}
    passed = by_symbol(given, law.domain.symbols, "given")
    for param in law.params:
        if param in passed or names.find(param.name, constants):
            raise DataError(
                f"{param} is a parameter, so the fit would estimate it and not use your value. To "
                f'make it known, fit model.fix("{param}") instead.'
            )
    symbols = [*law.support.symbols, *(s for s in law.domain.symbols if s not in law.params)]
    columns = _columns(law, table, symbols)
    known = [symbol for symbol in columns if symbol not in law.support.symbols]
    for v in law.support.variables:
        if not v.integer:
            columns[v.symbol] = snapped_to_limits(
                v.symbol, (v.lower, v.upper), law.density, columns, known, table.rounded_like
            )
    data = read_data(table, columns, weights, event)
    [x, *_] = law.support.symbols
    limits = [] if law.recorded is None else _limits(law.recorded, x)
    require_inside(data, law.domain, limits)
    require_inside(data, law.support)
    if pieces := outside_zero_pieces(law.density):
        require_inside(data.take(data.observed), Domain(), pieces)
    require_enough(law, data)
    if not data.observed.any():
        raise DataError(
            "Every row is censored, so there is nothing to fit. event is 1 if observed."
        )
    if len(law.params) > len(law.support.symbols) and data.is_constant:
        raise FitError(
            f"All the observations are equal, so they do not determine "
            f"{', '.join(map(str, law.params))}: the likelihood is flat, unbounded, or highest on "
            "the boundary. Use more varied data, or fix a parameter."
        )
    return data


def snapped_to_limits(
    x: sp.Symbol,
    ends: Sequence[sp.Expr],
    formula: sp.Basic,
    columns: dict[sp.Basic, Any],
    known: Sequence[sp.Basic],
    rounded_like: Callable[[str, Any], Any],
) -> Any:
    """The observations, where those that differ from a limit only by rounding are set to it.

    The limits are the ends, and the values at which the formula changes its form.
    `rounded_like` stores doubles as the column of a given name was stored.
    """
    tests = (test.args for test in formula.atoms(sp.Rel) if x in test.args)
    values = columns[x]
    for limit in sp.ordered({*ends, *chain(*tests)}):
        if limit.free_symbols <= set(known) and not limit.is_infinite and limit != 0:
            [exact] = ArrayFunction([limit], known)(*(columns[symbol] for symbol in known))
            is_at = np.isclose(values, exact, rtol=_TEXT_ROUNDING, atol=0)
            for name in (s.name for s in {x, *limit.free_symbols}):
                is_at |= rounded_like(name, values) == rounded_like(name, exact)
            values = np.where(is_at | _is_single_of(values, exact), exact, values)
    return values


def _is_single_of(values: Any, exact: Any) -> Any:
    """Among doubles, a single is known by its surplus digits, as in 0.699999988079071."""
    with np.errstate(over="ignore"):
        found = np.array(values == np.asarray(exact, np.float32))
    singles = np.broadcast_to(values, found.shape)[found]
    found[found] = singles.astype(np.float32).astype(str).astype(float) != singles
    return found


def require_enough(law: Law, data: Data) -> None:
    total, needed = data.weights.sum(), -(-len(law.params) // len(law.support.symbols))
    if total < needed:
        counted = "the data have" if total == len(data) else "the weights add up to"
        raise DataError(
            f"There are too few observations: fitting {', '.join(map(str, law.params))} takes at "
            f"least {needed}, and {counted} {total:g}."
        )


def _limits(recorded: sp.Expr, x: sp.Symbol) -> list[sp.Basic]:
    """A censored model records nothing beyond its limits."""
    return [
        (sp.Le if isinstance(clamp, sp.Min) else sp.Ge)(x, limit, evaluate=False)
        for clamp in recorded.atoms(sp.Min, sp.Max)
        for limit in clamp.args
        if clamp.has(x) and not limit.has(x)
    ]


def planned_data(law: Law, at: Any) -> Data:
    """The parameters and known symbols in `at`: a row for each entry of its arrays, or one row."""
    values = named(at, "at")
    by_symbol(values, law.domain.symbols, "at")
    lengths = [length for name in values for length in as_array(values[name], name).shape]
    if 0 in lengths:
        raise DataError("at= has an empty list. Give a number, or a value for each row.")
    table = Table(values, lengths[0] if lengths else _index_length(law, values), "at=")
    data = read_data(table, _columns(law, table, law.domain.symbols), None, None)
    if arrays := [param for param in law.params if param in data.varying]:
        raise DataError(f"{arrays[0]} is a parameter, so at= takes one number for it.")
    require_inside(data, law.domain)
    return data


def needed_in_data(law: Law) -> list[sp.Basic]:
    """The observations, then the known symbols that the law uses and that no index implies."""
    limits = [c for c in law.domain.conditions if c.has(*law.params)]
    used = sp.Tuple(law.density, *law.support.conditions, *limits).free_symbols - set(law.params)
    if law.index is not None:
        used -= {law.index.symbol, *(law.index.upper - law.index.lower).free_symbols}
    return [*law.support.symbols, *(s for s in law.domain.symbols if s in used)]


def _columns(law: Law, table: Table, symbols: Sequence[sp.Basic]) -> dict[sp.Basic, Any]:
    needed = {*needed_in_data(law), *law.params}
    columns = _implied_by_index(law, table)
    for symbol in symbols:
        if symbol in columns:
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
    length, table = law.index.upper - law.index.lower + 1, Table(values, 1, "at=")
    sizes = {symbol: sp.Integer(table.column(symbol.name)) for symbol in length.free_symbols}
    require_room(count := int(length.xreplace(sizes)), "The index")
    return max(count, 1)


def _implied_by_index(law: Law, table: Table) -> dict[sp.Basic, Any]:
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


def total_information(information: Result, values: dict[sp.Basic, Any], weights: Any) -> Any:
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


def root_of_inverse(information: Any) -> Any:
    """A matrix whose product with its own transpose is the inverse of the information."""
    root = whitening(information)
    sizes = np.sqrt(abs(information.diagonal()))
    if not (sizes.all() and np.linalg.cond(sizes[:, None] * root) ** 2 < _WORST_CONDITION):
        raise FitError(
            "The expected information is singular, or too nearly so to invert. Centre any "
            "covariate that is far from 0, or fix a parameter."
        )
    return root
