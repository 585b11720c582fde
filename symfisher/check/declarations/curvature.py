"""What second differences show of a family: where it is convex, and the rank that it has."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp
from flint import arb_mat

from symfisher.check.effort import Effort, Point, Undefined, key
from symfisher.check.numbers.matrices import eigenvalues, table
from symfisher.check.points.results import ResultSampler
from symfisher.check.points.sampler import Draw, Pin
from symfisher.check.reference import Reference
from symfisher.check.references.cumulants import Covariance, DeclaredFamily
from symfisher.result import Result

_SPREAD = tuple(
    Draw(slot, attempt, spread, size=size)
    for attempt, spread in enumerate((1.2, 3.5, 3.5, 5.8, 5.8, 8, 8, 15))
    for slot, size in enumerate((1, 1, 1, 2, 2, 3))
)
_LARGE = (Draw(0, size=40), Draw(1, spread=5.8, size=40))
_LARGEST_SINGULAR_SIZE = 12


def convexity(family: DeclaredFamily, result: Result) -> list[bool]:
    """Whether the cumulant is convex, at each of many points near to 1 and far from it."""
    sampler, rows = ResultSampler(result, Covariance(family).sources()), family.statistics

    def in_all_directions(point: Point, effort: Effort) -> bool:
        return family.is_convex(point, rows.units(point, effort), replace(effort, far=True))

    def along_patterns(point: Point, effort: Effort) -> bool:
        """At a large size only the identity and the matrix of ones are tried as directions."""
        zeros = rows.zeros(point, effort)
        moves = (
            [*zeros[:k], table(zero.nrows(), zero.ncols(), entry), *zeros[k + 1 :]]
            for k, zero in enumerate(zeros)
            for entry in (lambda i, j: 1, lambda i, j: int(i == j))
            if isinstance(zero, arb_mat)
        )
        return all(family.is_convex(point, [move], effort) for move in moves)

    found = list(sampler.measure(in_all_directions, _SPREAD, attempts=3, work=5e5))
    return found + [False] * (not all(sampler.measure(along_patterns, _LARGE, attempts=1)))


def nullity(information: Reference, result: Result) -> int:
    """By how much the rank of the information falls short, even with many rows of data."""
    found = []
    draws = [Draw(0), Draw(1, size=3), Draw(2, size=3, extra=7)]
    for short in _shortfalls(information, ResultSampler(result, information.sources()), draws):
        if not short:
            return 0
        found.append(short)
    return min(found[1:] or found or [0])


def least_sizes(information: Reference, result: Result, nullity: int) -> list[sp.Basic]:
    """A condition for each size at whose lowest values the information loses rank."""
    sampler = ResultSampler(result, information.sources())

    def is_short(size: sp.Symbol, value: int) -> bool:
        pin = Pin(key(size), value)
        draws = [Draw(0, pin=pin, size=1), Draw(1, pin=pin), Draw(2, pin=pin, extra=4)]
        found = (n > nullity for n in _shortfalls(information, sampler, draws))
        return next(found, False) and all(found)

    conditions = []
    for size in (v.symbol for v in result.domain.variables if v.integer):
        if size != result.about.size:
            values = range(1, _LARGEST_SINGULAR_SIZE)
            least = next((value for value in values if not is_short(size, value)), 1)
            conditions += [sp.Gt(size, least - 1, evaluate=False)] * (least > 1)
    return conditions


def _shortfalls(
    information: Reference, sampler: ResultSampler, draws: Sequence[Draw]
) -> Iterator[int]:
    def shortfall(point: Point, effort: Effort) -> int:
        values = eigenvalues(arb_mat(information.whole(point, effort).tolist()))
        if not values[0].is_finite():
            raise Undefined("the information has no value")
        if sampler.has_loops:  # they give few digits, so a wide ball tells nothing
            return sum(value.abs_upper() < 1e-11 * values[-1] for value in values)
        return sum(value.abs_lower() < 1e-50 for value in values)

    return sampler.measure(shortfall, draws, attempts=6, bits=44 if sampler.has_loops else 128)
