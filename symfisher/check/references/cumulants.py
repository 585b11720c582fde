"""References for exponential families that are declared without a density."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import sympy as sp
from flint import arb_mat

from symfisher.check.effort import Effort, Point, Unresolved, key
from symfisher.check.numbers.convex import Potential
from symfisher.check.numbers.derivatives import Field, gradient
from symfisher.check.numbers.lowering import field
from symfisher.check.points.domain import Draw
from symfisher.check.reference import Reference
from symfisher.declare.records import Cumulant

InTheMeanQuantity = Literal["canonical", "variance", "information"]


@dataclass(frozen=True)
class CumulantDerivative(Reference):
    cumulant: Cumulant
    order: int

    @property
    def route(self) -> str:
        return "finite differences of the cumulant"

    def sources(self) -> tuple[sp.Basic, ...]:
        return (self.cumulant.function,)

    def field(self) -> Field:
        found = field(self.cumulant.function)
        for _ in range(self.order):
            found = gradient(found, [key(param) for param in self.cumulant.params])
        return found


@dataclass(frozen=True)
class InTheMean(Reference):
    cumulant: Cumulant
    means: tuple[sp.Basic, ...]
    quantity: InTheMeanQuantity

    @property
    def route(self) -> str:
        return "Newton's method on the mean map, and finite differences of the cumulant"

    def sources(self) -> tuple[sp.Basic, ...]:
        return (self.cumulant.function,)

    def _potential(self) -> Potential:
        return Potential(self.cumulant.function, self.cumulant.params, self.cumulant.domain)

    def seed(self, draw: Draw, effort: Effort) -> Point:
        potential = self._potential()
        point = potential.sampler.draw(draw, effort)
        means = zip(self.means, potential.gradient(point, effort), strict=True)
        given = {name: value for name, value in point.items() if name not in potential.names}
        return given | {key(symbol): value.mid() for symbol, value in means}

    def field(self) -> Field:
        potential, hessian = self._potential(), CumulantDerivative(self.cumulant, 2).field()

        def value(point: Point, effort: Effort) -> np.ndarray:
            root = potential.root([point[key(mean)] for mean in self.means], point, effort)
            if self.quantity == "canonical":
                return np.array([[entry] for entry in root.values()], dtype=object)
            if effort.far and any(x.rel_accuracy_bits() < effort.bits for x in root.values()):
                raise Unresolved("the mean map was not inverted")
            variance = hessian(point | {name: x.mid() for name, x in root.items()}, effort)
            if self.quantity == "variance":
                return variance
            inverse = arb_mat(variance.tolist()).inv(nonstop=True)
            return np.array(inverse.tolist(), dtype=object)

        return value


@dataclass(frozen=True)
class Antiderivative(Reference):
    """A result that is known by its derivative alone."""

    slope: sp.Expr
    symbol: sp.Basic

    @property
    def route(self) -> str:
        return "finite differences of the formula, against the variance function"

    def sources(self) -> tuple[sp.Basic, ...]:
        return (self.slope,)

    def field(self) -> Field:
        return field(self.slope)

    def measured(self, formula: Field) -> Field:
        return gradient(formula, [key(self.symbol)])


def derivative_of(cumulant: Cumulant, order: int) -> Reference:
    """The mean for order 1, and the covariance for order 2."""
    return CumulantDerivative(cumulant, order)


def in_the_mean(
    cumulant: Cumulant, means: Sequence[sp.Basic], quantity: InTheMeanQuantity
) -> Reference:
    """The canonical parameter, the variance or the information as a function of the means."""
    return InTheMean(cumulant, tuple(means), quantity)


def from_variance_function(
    variance: sp.Expr, mean_symbol: sp.Basic, quantity: Literal["link", "cumulant"]
) -> Reference:
    """The canonical link or the cumulant as a function of the mean, up to a constant."""
    return Antiderivative({"link": 1, "cumulant": mean_symbol}[quantity] / variance, mean_symbol)
