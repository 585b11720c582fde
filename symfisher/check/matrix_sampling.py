"""Seeded points of a domain with matrices: small sizes, and entries that commute with nothing."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random

import sympy as sp
from flint import arb, arb_mat

from symfisher.algebra.domain import Domain, MatrixVariable, Variable
from symfisher.algebra.matrix.bindings import IndexStandIn, StandIn
from symfisher.algebra.matrix.calculus import Coordinate
from symfisher.algebra.matrix.definite import PositiveDefinite
from symfisher.check.effort import Budget
from symfisher.check.matrix_numbers import (
    Outside,
    TooSmall,
    Value,
    eigenvalues,
    identity,
    real,
    table,
)
from symfisher.check.matrix_values import At
from symfisher.result import Definition


def draw_point(
    domain: Domain,
    conditions: Sequence[sp.Basic],
    where: Sequence[Definition],
    stand_ins: Sequence[StandIn],
    size: int,
    random: Random,
    work: Budget,
    known: Sequence[sp.Basic] = (),
) -> At:
    """A point whose sizes are near `size`. Raises Outside if it misses the conditions.

    A rectangle among the `known` symbols is a design, so it gets more rows than columns.
    """
    at = At({}, work, where)
    counts = [variable for variable in domain.variables if variable.integer]
    sizes = [size + place % 2 for place in range(len(stand_ins) + len(counts))]
    random.shuffle(sizes)  # a formula may need either of two sizes to be the larger
    for symbol in stand_ins:
        is_index = isinstance(symbol, IndexStandIn)
        at = at.moved({symbol: arb(random.randrange(size) if is_index else sizes.pop())})
    for variable in counts:
        at = at.moved({variable.symbol: _count(variable, sizes.pop(), at, random)})
    stated = [*domain.conditions, *conditions]
    if not all(at(c) for c in stated if c.free_symbols <= at.values.keys()):
        raise TooSmall
    at = at.moved({m.symbol: draw_matrix(m, at, random) for m in domain.matrices})
    for variable in domain.variables:
        if not variable.integer:
            low, high = _limits(variable, conditions, at)
            at = at.moved({variable.symbol: _between(low, high, random)})
    reals = [variable.symbol for variable in domain.variables if not variable.integer]
    if reals and not domain.matrices and not all(map(at, stated)):
        at = _climbed(at, reals[-1], conditions)
    if not all(map(at, stated)):
        raise Outside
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


def _between(low: arb | None, high: arb | None, random: Random) -> arb:
    if low is not None and high is not None:
        return (low + (high - low) * random.uniform(0.15, 0.85)).mid()
    if low is None and high is None:
        return arb(random.choice((-1, 1)) * 10 ** random.uniform(-1.5, 0.5))
    return low + random.uniform(0.3, 2.5) if high is None else high - random.uniform(0.3, 2.5)  # type: ignore[operator]
