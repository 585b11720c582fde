"""References for the information rate of a series."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy as sp
from flint import arb, arb_mat

from symfisher.check.effort import Effort, Field, Point, Unresolved, key
from symfisher.check.integrate.means import Density, sources_of
from symfisher.check.integrate.region import Integrator
from symfisher.check.numbers.derivatives import jacobian
from symfisher.check.numbers.lowering import field
from symfisher.check.reference import Reference
from symfisher.check.references.laws import OfLaw, expectation_of
from symfisher.declare.records import Law
from symfisher.result import Result


@dataclass(frozen=True)
class Whittle(OfLaw):
    """The density of `law` is a spectrum on (0, π)."""

    route = "quadrature of Whittle's integral"
    is_variance = True

    def sources(self) -> tuple[sp.Basic, ...]:
        return sources_of(self.law)

    def _field_of(self, density: Density) -> Field:
        table = density.products(density.scores)
        nodes = list(dict.fromkeys([density.tape.one, *table.flat]))
        places = np.reshape(list(map(nodes.index, table.flat)), table.shape)
        region = Integrator(density.tape, density.axes, nodes)
        return lambda point, effort: (
            np.array(region.integrate(point, effort), dtype=object)[places] / (2 * arb.pi())
        )


def _stationary(transitions: np.ndarray, effort: Effort) -> list[arb]:
    """Adding a matrix of ones makes πᵀ(I - P) = 0 and Σπ = 1 into one regular system."""
    size = len(transitions)
    effort.budget.spend(size**3)
    system = arb_mat((np.eye(size, dtype=int).astype(object) - transitions + 1).T.tolist())
    try:
        return list(system.solve(arb_mat(size, 1, [1] * size)).entries())
    except ZeroDivisionError:
        raise Unresolved("the stationary law is not unique to the accuracy reached") from None


@dataclass(frozen=True)
class OverStates(Reference):
    """The mean of what has these `values` in the states."""

    transitions: sp.ImmutableMatrix
    values: tuple[sp.Basic, ...]
    route = "a numerical stationary law"

    def sources(self) -> tuple[sp.Basic, ...]:
        return tuple(self.transitions)

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        shares = _stationary(field(self.transitions)(point, effort), effort)
        pairs = zip(self.values, shares, strict=True)
        return np.sum([field(x)(point, effort) * share for x, share in pairs], axis=0)


@dataclass(frozen=True)
class OfTransitions(Reference):
    transitions: sp.ImmutableMatrix
    params: tuple[sp.Basic, ...]
    route = "a numerical stationary law, and finite differences of the transitions"
    is_variance = True

    def sources(self) -> tuple[sp.Basic, ...]:
        return tuple(self.transitions)

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        chances, size = field(self.transitions), self.transitions.rows
        matrix = chances(point, effort)
        slopes = jacobian(chances, [*map(key, self.params)], point, effort)
        shares = _stationary(matrix, effort)
        effort.budget.spend(slopes.size * len(self.params))
        total = np.full((len(self.params),) * 2, arb(0), dtype=object)
        for place, (chance, slope) in enumerate(zip(matrix.flat, slopes, strict=True)):
            if not (chance.contains(0) and all(x.contains(0) for x in slope)):
                total = total + np.outer(slope, slope) * (shares[place // size] / chance)
        return total


@dataclass(frozen=True)
class OverPrevious(Reference):
    """The mean under the `stationary` law of the information in a step, which is checked apart."""

    stationary: Law
    given_previous: Result
    reference: Reference
    is_variance = True

    @cached_property
    def _mean(self) -> Reference:
        return expectation_of(
            self.stationary, self.given_previous.unfolded(self.given_previous.expr)
        )

    @property
    def route(self) -> str:
        return self._mean.route.replace("the quantity", "that under the stationary law")

    def sources(self) -> tuple[sp.Basic, ...]:
        return self._mean.sources()

    def total(self) -> Reference | None:
        return None if self.given_previous.conditions else self

    def premises(self) -> tuple[tuple[Result, Reference], ...]:
        return ((replace(self.given_previous, steps=()), self.reference),)

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        return self._mean.value(point, effort)


@dataclass(frozen=True)
class OverPairs(OfLaw):
    """`law` is that of two values in a row, and `step` is the density of the second."""

    step: sp.Expr
    route = "quadrature or summation of the squared score of a step, over both its values"
    is_variance = True

    def sources(self) -> tuple[sp.Basic, ...]:
        return sources_of(self.law)

    def _field_of(self, density: Density) -> Field:
        scores = [rule.log_slope(density.lower(self.step)) for rule in density.rules]
        return density.means(density.products(scores))
