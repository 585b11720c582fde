"""Expectations that follow from the density's integrating to 1, with nothing integrated.

Each derivative of f in the parameters, divided by f, has mean 0. The first are the scores, which
settle every statistic of a full exponential family.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import sympy as sp

from symfisher.algebra.calculus import derivative
from symfisher.algebra.domain import Domain
from symfisher.algebra.field import Fraction, TooLargeError, collected
from symfisher.algebra.linear import common_field, eliminate
from symfisher.declare import Law
from symfisher.expect.pieces import switches


def has_identities(law: Law) -> bool:
    """May one differentiate under the integral sign, as often as one likes?"""
    observations = law.support.symbols
    limits = sp.Tuple(*(end for v in law.support.variables for end in (v.lower, v.upper)))
    moving = [s for s in switches(law.density, *observations) if s.has(*law.params)]
    return not (law.normalize or moving or limits.has(*law.params))


def by_identities(
    statistics: Sequence[sp.Expr], scores: Sequence[sp.Expr], law: Law, order: int
) -> list[sp.Expr | None]:
    """The mean of each statistic that is a constant plus a combination of the identities."""
    latest = {(): sp.S.One}
    identities = [sp.S.One]
    for _ in range(order):
        latest = {
            (*index, j): derivative(identity, law.params[j]) + scores[j] * identity
            for index, identity in latest.items()
            for j in range(max(index, default=0), len(scores))
        }
        identities += latest.values()
    try:
        return _constant_parts(
            identities, statistics, law.support.symbols, law.domain + law.support
        )
    except TooLargeError:
        return [None] * len(statistics)


def _constant_parts(
    identities: Sequence[sp.Expr],
    statistics: Sequence[sp.Expr],
    observations: Sequence[sp.Basic],
    domain: Domain,
) -> list[sp.Expr | None]:
    field, fractions = common_field([*identities, *statistics], domain)
    places = field.places(*observations)
    bottom = reduce(lambda a, b: a * (b / a.gcd(b)), (f.bottom for f in fractions))
    columns = [collected(field.reduced(f * field.whole(bottom)).top, places) for f in fractions]
    scales = [field.reduced(f * field.whole(bottom)).bottom for f in fractions]
    if any(scale.degrees()[i] > 0 for scale in scales for i in places):
        return [None] * len(statistics)
    zero = field.context.constant(0)
    rows = [
        [
            Fraction.of(column.get(monomial, zero), scale)
            for column, scale in zip(columns, scales, strict=True)
        ]
        for monomial in sorted({monomial for column in columns for monomial in column})
    ]
    pivots, rest = eliminate(rows, len(identities), field)
    return [
        None if any(row[place] for row in rest) else field.factored(pivots[0][place])
        for place in range(len(identities), len(fractions))
    ]
