"""Expectations that follow from the density's integrating to 1, with nothing integrated.

Each derivative of f in the parameters, divided by f, has mean 0. The first are the scores, which
settle every statistic of a full exponential family.
"""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symfisher.algebra.scalar.calculus import derivative, is_undefined
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.linear import Weights, combinations_of
from symfisher.algebra.scalar.signs import holds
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
    """Return the mean of each statistic that is a constant plus a combination of the identities.

    At a few counts that have a mass of their own, it may be anything.
    """
    basis, special = [sp.S.One, *_identities(scores, law, order)], _special_counts(law)
    ordinary = dict.fromkeys(special, sp.false)
    plain, targets = ([e.xreplace(ordinary) for e in exprs] for exprs in (basis, statistics))

    def mean(statistic: sp.Expr, weights: Weights) -> sp.Expr | None:
        total = weights[0]
        for test, count in special.items():
            miss = statistic - sp.Add(*(weights[k] * part for k, part in enumerate(basis)))
            total += (law.density * miss).xreplace({test: sp.true}).xreplace(count)
        return None if is_undefined(total) else total

    pairs = zip(statistics, _combinations(plain, targets, law), strict=True)
    return [weights and mean(statistic, weights) for statistic, weights in pairs]


def _special_counts(law: Law) -> dict[sp.Basic, dict[sp.Basic, sp.Expr]]:
    """The tests such as x == 0 in a mass function, each with its count in the support."""
    x, *others = law.support.variables or [None]
    if x is None or others or not x.integer or not law.has_density:
        return {}
    return {
        test: {x.symbol: test.rhs}
        for test in sp.ordered(law.density.atoms(sp.Eq))
        if test.lhs == x.symbol and test.rhs.is_Integer
        if all(holds(limit.xreplace({x.symbol: test.rhs}), law.domain) for limit in x.conditions)
    }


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
