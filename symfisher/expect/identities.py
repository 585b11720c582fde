"""Expectations that follow from the density's integrating to 1, with nothing integrated.

Each derivative of f in the parameters, divided by f, has mean 0. The first are the scores, which
settle every statistic of a full exponential family.
"""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symfisher.algebra.scalar.calculus import derivative
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.linear import Weights, combinations_of
from symfisher.algebra.scalar.switches import switches
from symfisher.declare import Law


def has_identities(law: Law) -> bool:
    """Say whether one may differentiate under the integral sign, as often as one likes."""
    observations = law.support.symbols
    limits = sp.Tuple(*(end for v in law.support.variables for end in (v.lower, v.upper)))
    moving = [s for s in switches(law.density, *observations) if s.has(*law.params)]
    return not (law.normalize or moving or limits.has(*law.params))


def by_identities(
    statistics: Sequence[sp.Expr], scores: Sequence[sp.Expr], law: Law, order: int
) -> list[sp.Expr | None]:
    """Return the mean of each statistic that is a constant plus a combination of the identities."""
    found = _combinations([sp.S.One, *_identities(scores, law, order)], statistics, law)
    return [None if weights is None else weights[0] for weights in found]


def are_contradictory(scores: Sequence[sp.Expr], law: Law) -> bool:
    """Say whether the first two orders would give the mean 0 to 1, or to the square of a score."""
    squares = [score**2 for score in scores if score != 0]
    found = _combinations(_identities(scores, law, 2), [sp.S.One, *squares], law)
    return any(weights is not None for weights in found)


def _identities(scores: Sequence[sp.Expr], law: Law, order: int) -> list[sp.Expr]:
    latest: dict[tuple[int, ...], sp.Expr] = {(): sp.S.One}
    identities: list[sp.Expr] = []
    for _ in range(order):
        latest = {
            (*index, j): derivative(identity, law.params[j]) + scores[j] * identity
            for index, identity in latest.items()
            for j in range(max(index, default=0), len(scores))
        }
        identities += latest.values()
    return identities


def _combinations(
    basis: Sequence[sp.Expr], statistics: Sequence[sp.Expr], law: Law
) -> Sequence[Weights | None]:
    try:
        return combinations_of(basis, statistics, law.support.symbols, law.domain + law.support)
    except TooLargeError:
        return [None] * len(statistics)
