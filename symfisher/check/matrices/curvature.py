"""What the second differences of a cumulant show: where it is convex, and the rank that it has."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from random import Random

import sympy as sp
from flint import arb_mat

from symfisher.check.matrices import numbers
from symfisher.check.matrices.checks import trials
from symfisher.check.matrices.values import At
from symfisher.check.points.matrices import Region
from symfisher.check.references.matrices import Declared
from symfisher.result import Result

Information = Callable[[At], arb_mat]

_SPREAD = tuple(
    Region(size, decades=decades)
    for decades in (0, 1, 1, 2, 2, 3, 3, 6)
    for size in (1, 1, 1, 2, 2, 3)
)
_LARGE = (Region(40), Region(40, decades=2))
_LARGEST_SINGULAR_SIZE = 12


def convexity(family: Declared, result: Result) -> list[bool]:
    """Whether the cumulant is convex, at each of many points near to 1 and far from it."""

    def along_patterns(at: At, random: Random) -> bool:
        """At a large size only the identity and the matrix of ones are tried as directions."""
        moves = (
            {c.symbol: numbers.table(*at.shape(c.symbol), entry)}
            for c in family.statistics
            for entry in (lambda i, j: 1, lambda i, j: int(i == j))
            if c.symbol.is_Matrix
        )
        return all(family.is_convex(at, [move]) for move in moves)

    found = list(trials(result, family, lambda at, _: family.is_convex(at), _SPREAD, 2e4, 3))
    return found + [False] * (not all(trials(result, family, along_patterns, _LARGE, 2e4, 1)))


def nullity(information: Information, family: object, result: Result) -> int:
    """By how much the rank of the information falls short, even with many rows of data."""
    found = []
    for short in _shortfalls(information, family, result, [Region(2), Region(3), Region(3, 7)]):
        if not short:
            return 0
        found.append(short)
    return min(found[1:] or found or [0])


def least_sizes(
    information: Information, family: object, result: Result, nullity: int
) -> list[sp.Basic]:
    """A condition for each size at whose lowest values the information loses rank."""

    def is_short(size: sp.Symbol, value: int) -> bool:
        regions = [Region(*x, pinned=((size, value),)) for x in ((1, 0), (2, 0), (2, 4))]
        found = (n > nullity for n in _shortfalls(information, family, result, regions))
        return next(found, False) and all(found)

    conditions = []
    for size in (v.symbol for v in result.domain.variables if v.integer):
        if size != result.about.size:
            values = range(1, _LARGEST_SINGULAR_SIZE)
            least = next((value for value in values if not is_short(size, value)), 1)
            conditions += [sp.Gt(size, least - 1, evaluate=False)] * (least > 1)
    return conditions


def _shortfalls(
    information: Information, family: object, result: Result, regions: list[Region]
) -> Iterator[int]:
    def shortfall(at: At, random: Random) -> int:
        matrix = information(at)
        sizes = [abs(x) for x in numbers.eigenvalues(matrix)]
        return sum(bool(size <= 1e-25 * max(sizes) + 1e-50) for size in sizes)

    return trials(result, family, shortfall, regions, most_misses=6)
