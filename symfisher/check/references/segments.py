"""What results about a segment of a matrix family should be."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import sympy as sp
from flint import arb

from symfisher.algebra.matrix.calculus import Coordinate
from symfisher.check.effort import Effort, Field, Point, Unresolved, Where, key
from symfisher.check.numbers.lowering import evaluate
from symfisher.check.numbers.matrices import dot
from symfisher.check.numbers.results import values_of
from symfisher.check.numbers.rows import Direction, Rows, as_rows
from symfisher.check.reference import Tensor
from symfisher.check.references.cumulants import Information, OfFamily

_FORWARDS = [[arb(1)]]


@dataclass(frozen=True)
class ValidRange(OfFamily):
    """Just inside each end the canonical parameter is in its domain, and just outside it is not."""

    route = "the domain of the cumulant"

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        return np.array([[arb(1)], [arb(1)]])

    def measured(self, formula: Field, point: Point, effort: Effort) -> np.ndarray:
        family, (theta,) = self.family, self.family.own.names

        def is_valid(x: arb) -> bool:
            return family.is_inside(family.canonical(point | {theta: x.mid()}, effort), effort)

        def is_right(end: arb, outwards: int) -> arb:
            if not end.is_finite():
                return end if end.is_nan() else arb(int(is_valid(point[theta] + outwards * 1e6)))
            hair = outwards * 1e-15 * abs(end - point[theta])
            return arb(int(is_valid(end - hair) and not is_valid(end + hair)))

        lower, upper = formula(point, effort).flat
        return np.array([[is_right(lower.real, -1)], [is_right(upper.real, 1)]])


@dataclass(frozen=True)
class Growth(OfFamily):
    """What one more dimension adds to the information, once that has settled."""

    size: sp.Symbol

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        first, second, third = (
            Information(self.family).value(point | {key(self.size): arb(n)}, effort)
            for n in (24, 25, 26)
        )
        if abs(third - 2 * second + first)[0, 0] > 1e-16 * abs(third - second)[0, 0]:
            raise Unresolved("the information has not settled at the size that was tried")
        return third - second


@dataclass(frozen=True)
class BestWeight(OfFamily, Tensor):
    """The score of θ is <ds/dθ, X - m>, so the best weight is ds/dθ."""

    position: sp.Expr
    order = 1

    def rows(self) -> Rows:
        return Rows((Coordinate(self.family.cumulant.params[0]),))

    def along(self, point: Point, ways: Sequence[Direction], effort: Effort) -> np.ndarray:
        family = self.family
        there = point | dict.fromkeys(family.own.names, evaluate(self.position, point, effort))
        family.inside(there, effort)
        return as_rows(ways) @ as_rows(family.velocities(there, _FORWARDS, effort)).T


@dataclass(frozen=True)
class OfEstimator(OfFamily):
    """For the unbiased estimator of θ that is affine in <weight, the sample mean `average`>."""

    quantity: Literal["expr", "variance"]
    weight: sp.Basic
    average: sp.Basic
    count: sp.Expr
    where: Where

    def sources(self) -> tuple[sp.Basic, ...]:
        return (*super().sources(), self.weight)

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        family, at = self.family, self.family.inside(point, effort)
        (statistic,), (theta,) = family.statistics.coordinates, family.own.names
        weight, count = values_of((self.weight, self.count), self.where)(point, effort)
        move = [(weight + weight.transpose()) / 2 if statistic.symmetric else weight]
        ways = [move, *family.velocities(point, _FORWARDS, effort)]
        spread, gain = family.covariance(at, ways, effort)[0]
        if gain.contains(0):
            raise Unresolved("the weight is orthogonal to the segment")
        if self.quantity == "expr":
            seen = dot([evaluate(self.average, point, effort)], move)
            return (-family.mean(at, [move], effort) + seen) / gain + point[theta]
        return np.array([[spread / gain**2 / count]])
