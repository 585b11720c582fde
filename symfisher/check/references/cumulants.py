"""References for exponential families, of scalars or of matrices, from their cumulants."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np
import sympy as sp
from flint import arb, ctx

from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.bindings import Chart
from symfisher.algebra.matrix.blocks import Layout
from symfisher.algebra.matrix.calculus import Coordinate, coordinates_of
from symfisher.check.effort import (
    Effort,
    Field,
    Point,
    Refuted,
    Undefined,
    Unresolved,
    bound_to,
    key,
)
from symfisher.check.numbers.derivatives import jacobian
from symfisher.check.numbers.functions import real_part
from symfisher.check.numbers.lowering import evaluate, field
from symfisher.check.numbers.matrices import dot, has_negative_direction, inverse, stacked
from symfisher.check.numbers.newton import Potential
from symfisher.check.numbers.results import values_of
from symfisher.check.numbers.rows import Direction, Rows, as_rows, unstacked
from symfisher.check.points.sampler import DomainSampler, Draw
from symfisher.check.reference import Reference, Tensor
from symfisher.declare.records import Cumulant

InTheMeanQuantity = Literal["canonical", "variance", "information"]


@lru_cache(maxsize=32)
def _sampler_of(domain: Domain) -> DomainSampler:
    """A known matrix that was given as numbers needs no test."""
    named = tuple(m for m in domain.matrices if isinstance(m.symbol, sp.MatrixSymbol))
    return DomainSampler(replace(domain, matrices=named))


@dataclass(frozen=True)
class DeclaredFamily:
    """A cumulant, and the charts that lead to it from the free `coordinates` of a model.

    Its derivatives are taken at a canonical point, which `inside` makes of the model's own.
    """

    cumulant: Cumulant
    charts: tuple[Chart, ...] = ()
    coordinates: tuple[Coordinate, ...] = ()

    @property
    def own(self) -> Rows:
        return Rows(self.coordinates)

    @cached_property
    def statistics(self) -> Rows:
        return Rows(coordinates_of(self.cumulant.params, self.cumulant.domain))

    def canonical(self, point: Point, effort: Effort, start: int = 0) -> Point:
        """The point with the parameters of the chart number `start`."""
        for chart in reversed(self.charts[start:]):
            values = values_of(chart.typed or chart.values, chart.where)(point, effort)
            point = point | bound_to(chart.params, values)
        return point

    def is_inside(self, canonical: Point, effort: Effort) -> bool:
        return _sampler_of(self.cumulant.domain).admits(canonical, effort)

    def inside(self, point: Point, effort: Effort) -> Point:
        """The exact canonical point, which must lie in the cumulant's domain."""
        found = self.canonical(point, effort)
        if not all(x.is_finite() for x in stacked(found[name] for name in self.statistics.names)):
            raise Undefined("the canonical parameter has no value")
        if not self.is_inside(found, effort):
            fault = Unresolved if effort.far else Refuted  # far out, it may be lost in rounding
            raise fault("its conditions hold where the declaration gives no model")
        found = {name: value.mid() for name, value in found.items()}
        if self.charts and (means := self.charts[0].means):  # derived, and so held to the cumulant
            given, way = (
                self.canonical(point, effort, 1),
                self.statistics.probes(found, effort)[0][0],
            )
            claim = dot([given[key(mean)] for mean in means], way)
            if abs(claim - self.mean(found, [way], effort)[0, 0]) > 1e-14 * abs(claim):
                raise Refuted("the canonical parameter that was derived has another mean")
        return found

    def velocities(
        self, point: Point, ways: Sequence[Direction], effort: Effort
    ) -> list[Direction]:
        """How the canonical parameters move when the model's own do."""
        names = self.statistics.names

        def values(near: Point, finer: Effort) -> np.ndarray:
            return as_rows([list(map(self.canonical(near, finer).get, names))])

        zeros = self.statistics.zeros(point, effort)
        return [unstacked(x, zeros) for x in self.own.slopes(values, point, ways, effort).T]

    def value(self, canonical: Point, effort: Effort) -> arb:
        return evaluate(self.cumulant.function, canonical, effort)

    def mean(self, canonical: Point, ways: Sequence[Direction], effort: Effort) -> np.ndarray:
        return self.statistics.slopes(field(self.cumulant.function), canonical, ways, effort).T

    def covariance(self, canonical: Point, ways: Sequence[Direction], effort: Effort) -> np.ndarray:
        return self.statistics.hessian(field(self.cumulant.function), canonical, ways, effort)

    def is_convex(self, canonical: Point, ways: Sequence[Direction], effort: Effort) -> bool:
        """Whether the cumulant curves downwards in no combination of these directions."""
        hessian = self.covariance(canonical, ways, effort)
        if not all(entry.is_finite() for entry in hessian.flat):
            raise Undefined("the cumulant has no value")
        return not has_negative_direction(hessian)


@dataclass(frozen=True)
class OfFamily(Reference):
    family: DeclaredFamily
    route = "finite differences of the cumulant"

    def sources(self) -> tuple[sp.Basic, ...]:
        cumulant, charts = self.family.cumulant, self.family.charts
        meanings = (x for chart in charts for d in chart.where for x in d.meanings.values())
        values = (value for chart in charts for value in chart.typed or chart.values)
        return (cumulant.function, *cumulant.params, *values, *meanings)


@dataclass(frozen=True)
class Information(OfFamily, Tensor):
    layout: Layout = "short"
    is_variance = True

    def rows(self) -> Rows:
        return Rows(self.family.coordinates, self.layout)

    def along(self, point: Point, ways: Sequence[Direction], effort: Effort) -> np.ndarray:
        canonical = self.family.inside(point, effort)  # from which a root nearby is quickly found
        moves = self.family.velocities(canonical | point, ways, effort)
        return self.family.covariance(canonical, moves, effort)

    def total(self) -> Reference:
        return _Validity(self.family)


@dataclass(frozen=True)
class _Validity(OfFamily):
    """It has a value where the declaration gives a model."""

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        family = self.family
        with ctx.workprec(ctx.prec + 256):
            finer = Effort(128, ctx.prec, False, effort.budget)
            canonical = family.inside(point, finer)
            if not family.is_convex(canonical, family.statistics.units(point, finer), finer):
                raise Refuted("the cumulant is not convex")
        return np.array([[arb(1)]])


@dataclass(frozen=True)
class Mean(OfFamily, Tensor):
    """The mean of the sufficient statistic."""

    layout: Layout = "symmetrized"
    order = 1

    def rows(self) -> Rows:
        return Rows(self.family.statistics.coordinates, self.layout)

    def along(self, point: Point, ways: Sequence[Direction], effort: Effort) -> np.ndarray:
        moment = self.family.mean if self.order == 1 else self.family.covariance
        return moment(self.family.inside(point, effort), ways, effort)


@dataclass(frozen=True)
class Covariance(Mean):
    order = 2
    is_variance = True


@dataclass(frozen=True)
class InverseMean(OfFamily):
    """The canonical parameter is right if the mean there is the model's own parameter."""

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        means = as_rows([[point[name] for name in self.family.own.names]])
        return as_rows(self.family.statistics.probes(point, effort)[0]) @ means.T

    def measured(self, formula: Field, point: Point, effort: Effort) -> np.ndarray:
        family, rows = self.family, self.family.statistics
        claim = list(map(real_part, formula(point, effort).T.flat))
        there = rows.placed(point, claim, effort)
        if all(x.is_finite() for x in claim) and not family.is_inside(there, effort):
            return np.full((2, 1), arb.nan() if effort.far else arb(0), dtype=object)
        return family.mean(there, rows.probes(point, effort)[0], effort)


@dataclass(frozen=True)
class Pairing(OfFamily):
    """<m, s> is the slope of the cumulant along s itself."""

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        return self.family.mean(point, [[point[s] for s in self.family.statistics.names]], effort)


@dataclass(frozen=True)
class _InTheMean(OfFamily):
    means: tuple[sp.Basic, ...]
    quantity: InTheMeanQuantity
    route = "Newton's method on the mean map, and finite differences of the cumulant"

    @cached_property
    def _potential(self) -> Potential:
        cumulant = self.family.cumulant
        return Potential(cumulant.function, cumulant.params, cumulant.domain)

    def seed(self, draw: Draw, effort: Effort) -> Point:
        potential = self._potential
        point = potential.sampler.draw(Draw(draw.slot, draw.attempt, draw.spread, draw.pin), effort)
        means = zip(self.means, potential.gradient(point, effort), strict=True)
        given = {name: value for name, value in point.items() if name not in potential.rows.names}
        return given | {key(symbol): value.mid() for symbol, value in means}

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        root = self._potential.root([point[key(mean)] for mean in self.means], point, effort)
        if self.quantity == "canonical":
            return np.array([[entry] for entry in root.values()], dtype=object)
        if effort.far and any(x.rel_accuracy_bits() < effort.bits for x in root.values()):
            raise Unresolved("the mean map was not inverted")
        there = point | {name: x.mid() for name, x in root.items()}
        variance = Covariance(self.family).whole(there, effort)
        return variance if self.quantity == "variance" else inverse(variance)


@dataclass(frozen=True)
class _Antiderivative(Reference):
    """A result that is known by its derivative alone."""

    slope: sp.Expr
    symbol: sp.Basic
    route = "finite differences of the formula, against the variance function"

    def sources(self) -> tuple[sp.Basic, ...]:
        return (self.slope,)

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        return field(self.slope)(point, effort)

    def measured(self, formula: Field, point: Point, effort: Effort) -> np.ndarray:
        return jacobian(formula, [key(self.symbol)], point, effort)


def in_the_mean(
    cumulant: Cumulant, means: Sequence[sp.Basic], quantity: InTheMeanQuantity
) -> Reference:
    """The canonical parameter, the variance or the information as a function of scalar means."""
    return _InTheMean(DeclaredFamily(cumulant), tuple(means), quantity)


def from_variance_function(
    variance: sp.Expr, mean_symbol: sp.Basic, quantity: Literal["link", "cumulant"]
) -> Reference:
    """The canonical link or the cumulant as a function of the mean, up to a constant."""
    return _Antiderivative({"link": 1, "cumulant": mean_symbol}[quantity] / variance, mean_symbol)
