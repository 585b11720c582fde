"""Seeded points of a domain with matrices: small sizes, and entries that commute with nothing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

import sympy as sp
from flint import arb, arb_mat

from symfisher.algebra.domain import Domain, MatrixVariable, Variable
from symfisher.algebra.matrix.bindings import IndexStandIn, StandIn
from symfisher.algebra.matrix.calculus import Coordinate
from symfisher.algebra.matrix.definite import PositiveDefinite
from symfisher.algebra.matrix.equations import MatrixRoot
from symfisher.check.effort import Budget
from symfisher.check.matrices.numbers import (
    Outside,
    TooSmall,
    Value,
    eigenvalues,
    identity,
    real,
    table,
)
from symfisher.check.matrices.values import At
from symfisher.result import Result

_FEW_SCALARS, _MOST_REDRAWS = 4, 30


@dataclass(frozen=True)
class Region:
    """Where a point is drawn: at sizes near `size`, and up to `decades` powers of 10 from 1.

    The sizes that no parameter has, such as the rows of a design, get `extra` more. Those in
    `pinned` have just that value.
    """

    size: int
    extra: int = 0
    decades: float = 0
    pinned: tuple[tuple[sp.Symbol, int], ...] = ()

    def enlarged(self, random: Random) -> Region:
        """For a point that was too small."""
        grows = random.random() < 0.5
        return replace(self, size=self.size + grows, extra=self.extra + (not grows))

    def widened(self, draws: int) -> Region:
        """After many draws that missed the conditions, every other one goes further out."""
        if draws < 6 or draws % 2:
            return self
        return replace(self, extra=self.extra + min(draws // 6, 8), decades=self.decades or 1)


def draw_point(
    result: Result, stand_ins: Sequence[StandIn], region: Region, random: Random, work: Budget
) -> At:
    """A point of the result's domain. Raises Outside if it misses the conditions."""
    at, domain, size = At({}, work, result.where), result.domain, region.size
    counts = [variable for variable in domain.variables if variable.integer]
    sizes = [size + (size > 1 and place % 2) for place in range(len(stand_ins) + len(counts))]
    random.shuffle(sizes)  # a formula may need either of two sizes to be the larger
    params = {param.name for param in result.about.params}
    own = sp.Tuple(*(m.symbol for m in domain.matrices if m.symbol.name in params))
    for symbol in (*stand_ins, *(variable.symbol for variable in counts)):
        wanted = sizes.pop() + (0 if own.has(symbol) else region.extra)
        if isinstance(symbol, StandIn):
            is_index = isinstance(symbol, IndexStandIn)
            value = arb(random.randrange(1, max(size, 2)) if is_index else wanted)
        else:
            value = _count(domain.variable(symbol), wanted, at, random)
        at = at.moved({symbol: arb(dict(region.pinned).get(symbol, value))})
    stated = [*domain.conditions, *result.conditions]
    if not all(at(c) for c in stated if c.free_symbols <= at.values.keys()):
        raise TooSmall
    at = draw_reals(domain, result.conditions, at, region.decades, random)
    at = _with_means(at, result.conditions, random)
    if not all(map(at, stated)):
        raise Outside
    return at


def _with_means(at: At, conditions: Sequence[sp.Basic], random: Random) -> At:
    """Few means have a root, so one that is a symbol is found from a random root."""
    for root in at.where:
        if isinstance(root, MatrixRoot) and all(mean in at.values for mean in root.targets):
            inner = draw_reals(root.domain, (), At(at.values, at.work), random.random(), random)
            own = (c for c in conditions if c.free_symbols <= inner.values.keys())
            if not inner.contains(root.domain) or not all(map(inner, own)):
                raise Outside
            at = at.moved(dict(zip(root.targets, map(inner, root.gradients), strict=True)))
    return at


def draw_reals(
    domain: Domain, conditions: Sequence[sp.Basic], at: At, decades: float, random: Random
) -> At:
    """The point with values for the matrices and real scalars, which may miss the constraints."""
    at = at.moved({m.symbol: _scaled(m, at, decades, random) for m in domain.matrices})

    def redrawn(at: At, variables: Sequence[Variable]) -> At:
        for variable in variables:
            low, high = _limits(variable, conditions, at)
            at = at.moved({variable.symbol: _between(low, high, decades, random)})
        return at

    reals = [variable for variable in domain.variables if not variable.integer]
    at = redrawn(at, reals)
    # Many conditions, such as leading minors, are met in turn, each by the symbols that it adds.
    for place, condition in enumerate(conditions if len(reals) > _FEW_SCALARS else ()):
        earlier = sp.Tuple(*conditions[:place]).free_symbols
        own = [v for v in reals if v.symbol in condition.free_symbols - earlier]
        for _ in range(_MOST_REDRAWS if own else 0):
            if at(condition):
                break
            at = redrawn(at, own)
    if reals and not domain.matrices and not all(map(at, conditions)):
        at = _climbed(at, reals[-1].symbol, conditions)
    return at


def _climbed(at: At, symbol: sp.Symbol, conditions: Sequence[sp.Basic]) -> At:
    """A narrow interval far from 0 is found by bisection, as its least margin is concave."""
    kinds = (sp.Gt, sp.Lt, PositiveDefinite)
    moving = [c for c in conditions if isinstance(c, kinds) and c.has(symbol)]

    def margin(point: At) -> arb:
        return min(
            real(point(c.gts - c.lts)) if c.is_Relational else eigenvalues(point(c.args[0]))[0]
            for c in moving
        )

    low, high = -20.0, 21.0
    for _ in range(40 if moving else 0):
        at = at.moved({symbol: arb((low + high) / 2).sinh().mid()})
        if margin(at) > 0:
            break
        is_rising = at.slope(margin, {symbol: arb(1)}) > 0
        low, high = ((low + high) / 2, high) if is_rising else (low, (low + high) / 2)
    return at


def draw_direction(coordinate: Coordinate, at: At, random: Random, symmetric: bool = True) -> Value:
    """With `symmetric` false, even a symmetric coordinate gets a general matrix."""
    if not coordinate.symbol.is_Matrix:
        return arb(random.uniform(0.5, 1.5))
    entries = _noise(*at.shape(coordinate.symbol), random)
    return entries + entries.transpose() if coordinate.symmetric and symmetric else entries


def _noise(rows: int, columns: int, random: Random) -> arb_mat:
    return table(rows, columns, lambda i, j: random.uniform(-1, 1))


def _count(variable: Variable, size: int, at: At, random: Random) -> arb:
    low, high = (_limit(end, at) for end in (variable.lower, variable.upper))
    low = arb(0) if low is None else low + (not variable.lower_closed)
    if high is None:
        return max(low, arb(size))
    first, last = round(float(low)), round(float(high)) - (not variable.upper_closed)
    if first > last:
        raise TooSmall
    return arb(random.randint(first, min(last, first + size + 2)))


def _scaled(matrix: MatrixVariable, at: At, decades: float, random: Random) -> arb_mat:
    """Far out the rows differ in size, and the entries of a free matrix may share a sign."""
    value = draw_matrix(matrix, at, random)
    if not decades or matrix.within == "Counts":
        return value
    whole, sign = 10 ** random.uniform(-decades, decades), random.choice((0, 1, -1))
    spread = random.choice((0, decades / 3))
    rows = [10 ** random.uniform(-spread, spread) for _ in range(value.nrows())]

    def entry(i: int, j: int) -> arb:
        plain = sign * abs(value[i, j]) if sign and matrix.within == "R" else value[i, j]
        return (plain * whole * (rows[i] * rows[j] if matrix.symmetric else rows[i])).mid()

    found = table(value.nrows(), value.ncols(), entry)
    return found / sum(found.entries()) if matrix.within == "Simplex" else found


def draw_matrix(matrix: MatrixVariable, at: At, random: Random) -> arb_mat:
    rows, columns = at.shape(matrix.symbol)
    noise = _noise(rows, columns, random)
    if matrix.within == "R":
        return noise
    if matrix.within == "Counts":
        cells = random.choices(range(rows), k=at.integer(matrix.total))
        return table(rows, 1, lambda i, j: cells.count(i))
    if not matrix.symmetric:
        sizes = table(rows, columns, lambda i, j: random.uniform(0.3, 2))
        return sizes / sum(sizes.entries()) if matrix.within == "Simplex" else sizes
    # Conditions may ask for either sign of a matrix that is only declared symmetric.
    sign = {"-PD": -1, "Sym": random.choice((0, 0, 1, 1, -1))}.get(matrix.within, 1)
    if sign == 0:
        return noise + noise.transpose()
    return (noise * noise.transpose() + identity(rows) * random.uniform(0.3, 2)) * sign


def _limit(end: sp.Expr, at: At) -> arb | None:
    """None for an end that is infinite, or that depends on what is yet to be drawn."""
    try:
        value = real(at(end))
    except StopIteration:
        return None
    return value if value.is_finite() else None


def _limits(variable: Variable, conditions: Sequence[sp.Basic], at: At) -> tuple[arb | None, ...]:
    ends = {">": [variable.lower], "<": [variable.upper]}
    for condition in conditions:
        if condition.is_Relational and condition.lhs == variable.symbol:
            ends.get(condition.rel_op[0], []).append(condition.rhs)
    lows, highs = ([x for end in ends[side] if (x := _limit(end, at)) is not None] for side in "><")
    return max(lows, default=None), min(highs, default=None)


def _between(low: arb | None, high: arb | None, decades: float, random: Random) -> arb:
    scale = 10 ** random.uniform(-decades, decades)
    if low is not None and high is not None:
        odds = scale * 10 ** random.uniform(-0.75, 0.75)
        return (low + (high - low) * odds / (odds + 1)).mid()
    if low is None and high is None:
        return arb(random.choice((-1, 1)) * 10 ** random.uniform(-1.5, 0.5) * scale)
    gap = random.uniform(0.3, 2.5) * scale
    return low + gap if high is None else high - gap  # type: ignore[operator]
