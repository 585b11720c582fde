"""What results about a segment of a matrix family should be."""

from __future__ import annotations

from dataclasses import dataclass
from random import Random
from typing import Literal

import sympy as sp
from flint import arb

from symfisher.check.matrices import numbers
from symfisher.check.matrices.numbers import Outside, Unsettled, dot, real
from symfisher.check.matrices.values import At
from symfisher.check.points.matrices import draw_direction
from symfisher.check.references.matrices import Move, OfFamily, Pairs


@dataclass(frozen=True)
class _OfSegment(OfFamily):
    @property
    def forwards(self) -> Move:
        return {self.family.coordinates[0].symbol: arb(1)}

    def information(self, at: At) -> arb:
        move = self.forwards
        return self.family.information(at, move, move)


@dataclass(frozen=True)
class ValidRange(_OfSegment):
    """Just inside each end the canonical parameter is in its domain, and just outside it is not."""

    @property
    def route(self) -> str:
        return "the domain of the cumulant"

    def pairs(self, claim: sp.Basic, at: At, random: Random) -> Pairs:
        (theta,) = self.forwards
        found = []
        for end, outwards in zip(claim, (-1, 1), strict=True):
            place = real(at(end))
            hair = outwards * 1e-15 * abs(place - at(theta))
            tries = (
                [(place - hair, 1), (place + hair, 0)]
                if place.is_finite()
                else [(at(theta) + outwards * 1e6, 1)]
            )
            found += [(arb(valid), arb(self._is_valid(at.moved({theta: x})))) for x, valid in tries]
        return found

    def _is_valid(self, at: At) -> int:
        try:
            self.family.inside(at)
        except Outside:
            return 0
        return 1


@dataclass(frozen=True)
class Growth(_OfSegment):
    """What one more dimension adds to the information, once that has settled."""

    size: sp.Symbol

    def pairs(self, claim: sp.Basic, at: At, random: Random) -> Pairs:
        first, second, third = (
            self.information(at.moved({self.size: arb(n)})) for n in (24, 25, 26)
        )
        if abs(third - 2 * second + first) > 1e-16 * abs(third - second):
            raise Unsettled
        return [(at(claim), third - second)]


@dataclass(frozen=True)
class BestWeight(_OfSegment):
    """The score of θ is <ds/dθ, X - m>, so the best weight is ds/dθ."""

    point: sp.Expr

    def pairs(self, claim: sp.Basic, at: At, random: Random) -> Pairs:
        there = at.moved(dict.fromkeys(self.forwards, at(self.point)))
        (weight,) = self.family.velocity(there, self.forwards).values()
        probe = draw_direction(self.family.statistics[0], at, random, symmetric=False)
        return [
            *self.family.chart_pairs(there, random),
            (dot(at(claim), probe), dot(weight, probe)),
        ]


@dataclass(frozen=True)
class OfEstimator(_OfSegment):
    """For the unbiased estimator of θ that is affine in <weight, the sample mean `average`>."""

    quantity: Literal["expr", "mean", "variance", "bound", "efficiency"]
    weight: sp.Basic
    average: sp.Basic
    count: sp.Expr

    def pairs(self, claim: sp.Basic, at: At, random: Random) -> Pairs:
        family, point, weight = self.family, self.family.inside(at), at(self.weight)
        (statistic,), (theta,) = family.statistics, self.forwards
        move = {
            statistic.symbol: (weight + weight.transpose()) / 2 if statistic.symmetric else weight
        }
        gain = point.curvature(family.function, move, family.velocity(at, self.forwards))
        if abs(gain) < numbers.STEP:
            raise Outside
        variance = point.curvature(family.function, move, move) / (gain**2 * at(self.count))
        bound = 1 / (at(self.count) * self.information(at))
        truths = {
            "mean": at(theta),
            "variance": variance,
            "bound": bound,
            "efficiency": bound / variance,
        }
        if self.quantity == "expr":
            surprise = dot(at(self.average), move[statistic.symbol]) - point.slope(
                family.function, move
            )
            truths["expr"] = at(theta) + surprise / gain
        return [*family.chart_pairs(at, random), (at(claim), truths[self.quantity])]
