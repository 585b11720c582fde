"""The rank of a total information, which its sums hide, and the observations that it takes."""

from __future__ import annotations

import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import count, islice
from typing import Any

import mpmath
import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.conditions import essential, narrow, positive
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.linear import combinations_of, independent_columns
from symfisher.algebra.scalar.probe import Point, probes, value_at
from symfisher.algebra.scalar.sequences import size_of
from symfisher.algebra.scalar.switches import ROUNDINGS, SWITCHES
from symfisher.declare import Scope
from symfisher.derive.indexed.gaps import at_every_observation
from symfisher.derive.indexed.totals import with_plain_indicators
from symfisher.derive.shapes import as_matrix, squeeze
from symfisher.errors import OTHER_BOUNDS, SingularInformationError
from symfisher.result import Result

_DIGITS, _MOST_ROWS_BY_ALGEBRA = 120, 8
_SPARE_OBSERVATIONS, _LATEST_SWITCH = 8, 2000
# Their values are taken as arbitrary, which can only raise the rank.
_OPAQUE: tuple[type, ...] = (
    sp.Integral,
    sp.Sum,
    sp.Piecewise,
    sp.hyper,
    sp.Derivative,
    sp.Subs,
    *ROUNDINGS,
)
_OPAQUE += tuple(switch for switch in SWITCHES if switch is not sp.Rel)


def with_rank_and_size(
    total: Result, one: Result, index: Variable, sequences: Sequence[sp.Symbol]
) -> Result:
    """Return the total in a form that shows its rank, for the sizes at which it has that rank."""
    rows = as_matrix(total.expr).rows
    if rows > _MOST_ROWS_BY_ALGEBRA:  # numbers show a full rank far sooner
        with suppress(SingularInformationError):
            return _with_enough_observations(total, one, index, sequences, rows)
    plain = with_plain_indicators(one, sequences)
    total = _with_evident_rank(total, plain, (index.symbol, *sequences))
    rank = len(independent_columns(as_matrix(total.expr), total.valid_domain))
    return _with_enough_observations(total, one, index, sequences, rank)


def over_region(total: Result, one: Result, scope: Scope) -> Result:
    """The same for a total over the `indices` of a scope, and any `index` beside them."""
    indices = (*filter(None, [scope.index]), *scope.indices)
    one = with_plain_indicators(replace(one, expr=one.unfolded(one.expr)), scope.sequences)
    if total.expr.is_Matrix:
        total = _with_evident_rank(total, one, (*(v.symbol for v in indices), *scope.sequences))
    if one.expr.has(*_OPAQUE) or not (counted := [v for v in indices if v.integer]):
        return total
    matrix, domain = as_matrix(one.expr), total.valid_domain
    ends = sp.Tuple(*(end for v in counted for end in (v.lower, v.upper)))
    sizes = [v for v in domain.variables if ends.has(v.symbol) and v.lower.is_Integer]
    ample = {v.symbol: v.lower + matrix.rows for v in sizes}

    def rank_at(values: Point) -> int:
        return _rank_on_grid(matrix, domain, indices, scope.sequences, ample | values)

    rank = len(independent_columns(as_matrix(total.expr), domain))
    if (found := rank_at({})) < rank:
        raise SingularInformationError(
            f"The information has rank {found} of {matrix.rows}, since these observations cannot "
            "tell some parameters apart. Lengthen an index, or make a parameter known with fix()."
        )
    for size in sizes:
        counts = range(size.lower, ample[size.symbol] + 1)
        least = next(k for k in counts if rank_at({size.symbol: sp.Integer(k)}) >= rank)
        total = total if least == size.lower else _at_least(total, size.symbol, least)
    return total


def _rank_on_grid(
    matrix: sp.Matrix,
    domain: Domain,
    indices: Sequence[Variable],
    sequences: Sequence[sp.Symbol],
    sizes: Point,
) -> int:
    """The rank of a total at a generic point, from a few values of each index; full if unknown."""
    draws, context, basis = random.Random(0), mpmath.mp.clone(), dict[int, list[mpmath.mpc]]()
    context.dps, most = _DIGITS, 2 * matrix.rows + 1

    def near(value: sp.Expr) -> sp.Expr:
        return sp.Float((float(value) or 0.5) * draws.uniform(0.9, 1.1), _DIGITS)

    def places(point: Point, depth: int = 0) -> Iterator[Point]:
        if depth == len(indices):
            yield point
            return
        v = indices[depth]
        lower, upper = (end.xreplace(point) for end in (v.lower, v.upper))
        first = lower if lower.is_finite else min(upper - most, 0)
        width = min(upper - first, most)
        steps = (
            range(width + 1)
            if v.integer
            else (near(width * k / (most + 2)) for k in range(1, most))
        )
        for offset in steps:
            entries = {s: near(point[s]) for s in sequences if not depth}
            yield from places(point | entries | {v.symbol: first + offset}, depth + 1)

    for probe in probes(domain, 1):
        start = {symbol: x if x.is_Integer else near(x) for symbol, x in probe.items()} | sizes
        for place in places(start):
            if len(basis) == matrix.rows or (rows := _numbers(matrix, place, context)) is None:
                return matrix.rows
            for row in rows:
                _extended(basis, row)
        return len(basis)
    return matrix.rows


def _with_evident_rank(total: Result, one: Result, varying: Sequence[sp.Symbol]) -> Result:
    """The total with each dependent row and column written as a combination of the others."""
    matrix, turns = _without_waves(as_matrix(one.expr), varying)
    weights = sp.Matrix([sp.Dummy() for _ in range(matrix.rows)])
    columns = list(weights.T * matrix)
    try:
        found = combinations_of(columns, columns, [*weights, *varying, *turns], one.valid_domain)
    except TooLargeError:  # _with_enough_observations still sees a rank that is too low
        return total
    solved = list(filter(None, found))
    combined = sp.Matrix(*matrix.shape, lambda i, j: solved[j][i])
    return replace(total, expr=squeeze(combined.T * as_matrix(total.expr) * combined))


def _without_waves(
    matrix: sp.Matrix, varying: Sequence[sp.Symbol]
) -> tuple[sp.Matrix, list[sp.Dummy]]:
    """Waves that differ only in phase, as rational functions of the tangent of half their angle."""
    phases: dict[sp.Expr, dict[sp.Expr, sp.Expr]] = defaultdict(dict)
    for wave in sp.ordered(matrix.atoms(sp.sin, sp.cos)):
        phase, angle = sp.expand_mul(wave.args[0]).as_independent(*varying, as_Add=True)
        phases[angle][wave] = phase
    turns, rational = [], {}
    for angle, waves in phases.items():
        if angle != 0 and len(set(waves.values())) > 1:
            turns.append(t := sp.Dummy(real=True))
            cosine, sine = (1 - t**2) / (1 + t**2), 2 * t / (1 + t**2)
            for wave, phase in waves.items():
                rational[wave] = wave.func(phase) * cosine + wave.func(phase + sp.pi / 2) * sine
    return matrix.xreplace(rational), turns


def _with_enough_observations(
    total: Result, one: Result, index: Variable, sequences: Sequence[sp.Symbol], rank: int
) -> Result:
    """The total, for the sizes at which it has the rank that its formula appears to have."""
    matrix, size = as_matrix(total.expr), size_of(index)
    each = as_matrix(at_every_observation(one, index).expr)
    ranks = _ranks(each, total.valid_domain, index, sequences)
    seen = []
    switches = _switches(one.expr, index)
    numbers = [abs(number) for part in switches for number in part.atoms(sp.Rational) if number]
    reach = sum(int(max(number, 1 / number)) for number in numbers)
    for found in islice(ranks, 2 * rank + _SPARE_OBSERVATIONS + min(reach, _LATEST_SWITCH)):
        seen.append(found)
        if found >= rank:
            break
    if not seen or (switches and seen[-1] < rank):  # a later switch may still raise the rank
        return total
    if seen[-1] < rank:
        raise SingularInformationError(
            f"The information has rank {seen[-1]} of {matrix.rows} however many observations there "
            "are, since some parameters change the law in the same way. Make one known with fix(). "
            f"{OTHER_BOUNDS}"
        )
    if size.is_Integer and size < len(seen):
        raise SingularInformationError(
            f"These parameters need at least {len(seen)} observations, and the index has {size}. "
            f"Lengthen the index, or make a parameter known with fix(). {OTHER_BOUNDS}"
        )
    return total if size.is_Integer or len(seen) == 1 else _at_least(total, size, len(seen))


def _at_least(result: Result, size: sp.Expr, least: int) -> Result:
    """Narrow the range of the size's one symbol, or else add a condition."""
    domain = narrow(
        result.domain, *essential([positive(size - least + 1, result.domain)], result.domain)
    )
    if len(size.free_symbols) == 1 and domain.constraints == result.domain.constraints:
        return replace(result, domain=domain, conditions=essential(result.conditions, domain))
    return replace(result, conditions=(*result.conditions, sp.Ge(size, least, evaluate=False)))


def _switches(expr: sp.Basic, index: Variable) -> set[sp.Basic]:
    """The steps and corners that depend on the index alone, and so have known places."""
    parts = (part for part in expr.atoms(*_OPAQUE) if not part.has(sp.Integral, sp.Sum))
    return {part for part in parts if _deciding(part).free_symbols == {index.symbol}}


def _deciding(part: sp.Basic) -> sp.Basic:
    return sp.Tuple(*(test for _, test in part.args)) if isinstance(part, sp.Piecewise) else part


def _ranks(
    matrix: sp.Matrix, domain: Domain, index: Variable, sequences: Sequence[sp.Symbol]
) -> Iterator[int]:
    """The rank of the first 1, 2, ... observations at a generic point; none without a point."""
    opaque = list(sp.ordered(matrix.atoms(*_OPAQUE) - _switches(matrix, index)))
    draws, context = random.Random(0), mpmath.mp.clone()
    context.dps = _DIGITS

    def near(value: sp.Expr) -> sp.Expr:
        return sp.Float((float(value) or 0.5) * draws.uniform(0.9, 1.1), _DIGITS)

    for probe in probes(domain, 1):
        point = {symbol: near(value) for symbol, value in probe.items()}
        basis: dict[int, list[mpmath.mpc]] = {}
        first = value_at(index.lower, probe)
        for place in count(int(first) if math.isfinite(first) else 0):
            point |= {symbol: near(probe[symbol]) for symbol in sequences}
            point |= {part: near(sp.S.One) for part in opaque} | {index.symbol: sp.Integer(place)}
            rows = _numbers(matrix, point, context)
            if rows is None:  # nothing is known of this observation, so it may settle everything
                rows = context.eye(matrix.rows).tolist()
            # Random combinations of the rows are added until one brings nothing new.
            while len(basis) < matrix.rows:
                weights = [context.mpf(draws.uniform(1, 2)) for _ in rows]
                if not _extended(basis, [context.fdot(weights, column) for column in rows]):
                    break
            yield len(basis)


def _numbers(matrix: sp.Matrix, point: Point, context: Any) -> list[list[mpmath.mpc]] | None:
    """The entries, with each part that they share worked out once; None if one has no value."""

    @cache
    def value(expr: sp.Expr) -> mpmath.mpc:
        if expr not in point and (expr.is_Add or expr.is_Mul):
            return (context.fsum if expr.is_Add else context.fprod)(map(value, expr.args))
        number = expr.xreplace(point).evalf(_DIGITS)
        return context.mpmathify(number) if number.is_number and number.is_finite else context.nan

    rows = [[value(entry) for entry in row] for row in matrix.tolist()]
    return rows if all(context.isfinite(entry) for row in rows for entry in row) else None


def _extended(basis: dict[int, list[mpmath.mpc]], row: list[mpmath.mpc]) -> bool:
    """Adds the row if it is independent. An entry that cancels to rounding is zero."""
    for place, known in basis.items():
        if multiple := row[place]:
            row = [_less(a, multiple * b) for a, b in zip(row, known, strict=True)]
    pivot = next((place for place, entry in enumerate(row) if entry), None)
    if pivot is not None:
        basis[pivot] = [entry / row[pivot] for entry in row]
    return pivot is not None


def _less(a: mpmath.mpc, b: mpmath.mpc) -> mpmath.mpc:
    return a - b if abs(a - b) * 10 ** (_DIGITS // 2) > abs(a) else 0 * a
