"""References that start from a density."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp
from flint import arb

from symfisher.check.effort import Effort, Field, Point, bound_to, key
from symfisher.check.integrate.means import Density, sources_of
from symfisher.check.numbers.derivatives import jacobian
from symfisher.check.numbers.functions import real_part
from symfisher.check.numbers.lowering import entries, field
from symfisher.check.numbers.tape import Node, Outputs
from symfisher.check.reference import Reference
from symfisher.declare.records import Law

_LIMIT = sp.Dummy("limit", real=True)


def _covariance(density: Density, nodes: Sequence[Node]) -> Field:
    tape, centres = density.tape, [sp.Dummy() for _ in nodes]
    nodes = [tape.sub(node, tape.input(c)) for node, c in zip(nodes, centres, strict=True)]
    means = density.means([nodes, *density.products(nodes)])

    def covariance(point: Point, effort: Effort) -> np.ndarray:
        centre = [arb(0)] * len(nodes)
        for _ in range(2):  # again about the means, if digits cancelled
            first, *second = means(point | bound_to(centres, centre), effort)
            found = second - np.outer(first, first)
            if all(mean * mean < 8 * found[i, i] for i, mean in enumerate(first)):
                break
            centre = [mean.mid() for mean in first]
        return found

    return covariance


@dataclass(frozen=True)
class OfLaw(Reference):
    """A reference whose program is made once, for its conditions and for its checks."""

    law: Law

    @abstractmethod
    def _field_of(self, density: Density) -> Field: ...

    @cached_property
    def _field(self) -> Field:
        return self._field_of(Density(self.law))

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        return self._field(point, effort)


@dataclass(frozen=True)
class Average(OfLaw):
    quantity: sp.Basic = sp.S.One

    @property
    @abstractmethod
    def averaged(self) -> str: ...

    @property
    def route(self) -> str:
        if not self.law.has_density:
            weights = "signed weights that give the score mean 0, as there is no density"
            return f"{self.averaged} under {weights}"
        kinds = {"summation" if v.integer else "quadrature" for v in self.law.support.variables}
        return f"{' and '.join(sorted(kinds))} of {self.averaged}"

    def sources(self) -> tuple[sp.Basic, ...]:
        return (*sources_of(self.law), *entries(self.quantity).flat)

    def total(self) -> Reference | None:
        return self if self.law.has_density else None


class Information(Average):
    is_variance = True

    @cached_property
    def _is_by_hessian(self) -> bool:
        return not (self.law.has_density or Density(self.law).has_moving_kink)

    @property
    def averaged(self) -> str:
        return "minus the Hessian" if self._is_by_hessian else "the squared score"

    def _field_of(self, density: Density) -> Field:
        if self._is_by_hessian:
            return density.means(np.frompyfunc(density.tape.neg, 1, 1)(density.hessian))
        if self.law.normalize:
            return _covariance(density, density.scores)
        return density.means(density.products(density.scores))


class _Mean(Average):
    averaged = "the quantity"

    def _field_of(self, density: Density) -> Field:
        return density.means([list(map(density.lower, row)) for row in entries(self.quantity)])


class _Covariance(Average):
    averaged, is_variance = "the first two moments", True

    def _field_of(self, density: Density) -> Field:
        return _covariance(density, list(map(density.lower, entries(self.quantity).flat)))


class _Mass(Average):
    averaged = "the density"

    def _field_of(self, density: Density) -> Field:
        totals = density.totals([])
        return lambda point, effort: np.array([totals(point, effort)])


@dataclass(frozen=True)
class _LogDerivative(OfLaw):
    """The score, or for order 2 the observed information, at an observation."""

    order: int
    route = "numerical differentiation of the log-density"

    def sources(self) -> tuple[sp.Basic, ...]:
        return sources_of(self.law)

    def _field_of(self, density: Density) -> Field:
        names, normaliser_slope = list(map(key, self.law.params)), density.means(density.scores)
        program = Outputs(density.tape, density.scores if self.order == 1 else density.hessian.flat)

        def value(point: Point, effort: Effort) -> np.ndarray:
            found = np.reshape(program(point, effort), (len(names), -1))
            if self.law.normalize and self.order == 1:
                found -= normaliser_slope(point, effort)[:, None]
            elif self.law.normalize:
                found -= jacobian(normaliser_slope, names, point, effort)
            return found if self.order == 1 else -found

        return value


@dataclass(frozen=True)
class ChanceBeyond(Reference):
    """The chance that an observation compares so with the value that the point has for it."""

    law: Law
    compare: type[sp.Rel]
    route = "quadrature or summation of the density"

    def sources(self) -> tuple[sp.Basic, ...]:
        return sources_of(self.law)

    @cached_property
    def _chance(self) -> Reference:
        event = self.compare(self.law.recorded or self.law.support.symbols[0], _LIMIT)
        return _Mean(self.law, sp.Piecewise((1, event), (0, True)))

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        limit = point[key(self.law.support.symbols[0])]
        return self._chance.value(point | {key(_LIMIT): limit}, effort)


@dataclass(frozen=True)
class LevelReached(Reference):
    """A quantile is right if the cdf is the level there, or passes it in a jump."""

    below: ChanceBeyond
    level: sp.Expr
    route = "quadrature of the density up to the quantile"

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        return field(self.level)(point, effort)

    def measured(self, formula: Field, point: Point, effort: Effort) -> np.ndarray:
        if not (place := real_part(formula(point, effort.finer(12))[0, 0])).is_finite():
            return np.array([[place]])
        law = self.below.law

        def chance(limit: arb) -> arb:
            return self.below.value(point | {key(law.support.symbols[0]): limit.mid()}, effort)[
                0, 0
            ]

        if not (law.support.variables[0].integer or law.point_masses or law.recorded):
            return np.array([[chance(place)]])
        step = (abs(place) + 2.0**-20) * 2.0 ** -(effort.bits + 8)
        level = self.value(point, effort)[0, 0]
        return np.array([[level.max(chance(place - step)).min(chance(place + step))]])


def information_of(law: Law) -> Reference:
    """E[score scoreᵀ]; for a kernel, the covariance of its score once it is normalised."""
    return Information(law)


def expectation_of(law: Law, g: sp.Basic) -> Reference:
    """The mean of a scalar or a matrix."""
    return _Mean(law, g)


def covariance_of(law: Law, g: sp.Basic) -> Reference:
    """The variance of a scalar, or the covariance of a column."""
    return _Covariance(law, g)


def mass_of(law: Law) -> Reference:
    """The integral of the density as it was declared."""
    return _Mass(law)


def score_of(law: Law) -> Reference:
    return _LogDerivative(law, 1)


def observed_information_of(law: Law) -> Reference:
    return _LogDerivative(law, 2)
