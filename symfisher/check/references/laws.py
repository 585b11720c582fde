"""References that start from a density."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp
from flint import arb

from symfisher.check.effort import Effort, Field, Point, key
from symfisher.check.integrate.means import Density, sources_of
from symfisher.check.numbers.derivatives import jacobian
from symfisher.check.numbers.lowering import entries
from symfisher.check.numbers.tape import Node, Outputs
from symfisher.check.reference import Reference
from symfisher.declare.records import Law


def _column(values: Sequence[arb]) -> np.ndarray:
    return np.array([[value] for value in values], dtype=object)


def _symmetric(triangle: Sequence[arb], size: int) -> np.ndarray:
    matrix = np.empty((size, size), dtype=object)
    rows, columns = np.tril_indices(size)
    matrix[rows, columns] = matrix[columns, rows] = triangle
    return matrix


def _covariance(density: Density, nodes: Sequence[Node]) -> Field:
    tape, centres = density.tape, [sp.Dummy() for _ in nodes]
    nodes = [tape.sub(node, tape.input(c)) for node, c in zip(nodes, centres, strict=True)]
    means = density.means([*nodes, *density.products(nodes)])

    def about(centre: Sequence[arb], point: Point, effort: Effort) -> tuple[np.ndarray, np.ndarray]:
        found = means(point | dict(zip(centres, centre, strict=True)), effort)
        first = _column(found[: len(nodes)])
        return first, _symmetric(found[len(nodes) :], len(nodes)) - first * first.T

    def covariance(point: Point, effort: Effort) -> np.ndarray:
        first, found = about([arb(0)] * len(nodes), point, effort)
        if all(mean * mean < 8 * found[i, i] for i, mean in enumerate(first.flat)):
            return found
        return about([mean.mid() for mean in first.flat], point, effort)[1]  # digits cancelled

    return covariance


def _averaging(law: Law, quantity: str) -> str:
    if not law.has_density:
        return f"{quantity} under signed weights that give the score mean 0, as there is no density"
    kinds = {"summation" if v.integer else "quadrature" for v in law.support.variables}
    return f"{' and '.join(sorted(kinds))} of {quantity}"


@dataclass(frozen=True)
class _OfLaw(Reference):
    law: Law

    def sources(self) -> tuple[sp.Basic, ...]:
        return sources_of(self.law)


@dataclass(frozen=True)
class _Total(_OfLaw):
    def total(self) -> Reference | None:
        return self if self.law.has_density else None


@dataclass(frozen=True)
class _OfQuantity(_Total):
    quantity: sp.Basic

    def sources(self) -> tuple[sp.Basic, ...]:
        return (*sources_of(self.law), *entries(self.quantity).flat)


@dataclass(frozen=True)
class Information(_Total):
    is_variance = True

    @property
    def route(self) -> str:
        hessian = not self.law.has_density and not Density(self.law).has_moving_kink
        return _averaging(self.law, "minus the Hessian" if hessian else "the squared score")

    def field(self) -> Field:
        density = Density(self.law)
        if not self.law.has_density and not density.has_moving_kink:
            means = density.means([density.tape.neg(node) for node in density.hessian])
        elif self.law.normalize:
            return _covariance(density, density.scores)
        else:
            means = density.means(density.products(density.scores))
        return lambda point, effort: _symmetric(means(point, effort), len(self.law.params))


@dataclass(frozen=True)
class Mean(_OfQuantity):
    @property
    def route(self) -> str:
        return _averaging(self.law, "the quantity")

    def field(self) -> Field:
        density, table = Density(self.law), entries(self.quantity)
        means = density.means([density.lower(entry) for entry in table.flat])
        return lambda point, effort: _column(means(point, effort)).reshape(table.shape)


@dataclass(frozen=True)
class Covariance(_OfQuantity):
    is_variance = True

    @property
    def route(self) -> str:
        return _averaging(self.law, "the first two moments")

    def field(self) -> Field:
        density = Density(self.law)
        return _covariance(density, [density.lower(g) for g in entries(self.quantity).flat])


@dataclass(frozen=True)
class Mass(_Total):
    @property
    def route(self) -> str:
        return _averaging(self.law, "the density")

    def field(self) -> Field:
        totals = Density(self.law).totals([])
        return lambda point, effort: _column(totals(point, effort))


@dataclass(frozen=True)
class LogDerivative(_OfLaw):
    """The score, or for order 2 the observed information, at an observation."""

    order: int

    @property
    def route(self) -> str:
        return "numerical differentiation of the log-density"

    def field(self) -> Field:
        density, size = Density(self.law), len(self.law.params)
        program = Outputs(density.tape, density.scores if self.order == 1 else density.hessian)
        means = density.means(density.scores)
        names = [key(param) for param in self.law.params]

        def normaliser_slope(point: Point, effort: Effort) -> np.ndarray:
            return _column(means(point, effort))

        def score(point: Point, effort: Effort) -> np.ndarray:
            found = _column(program(point, effort))
            return found - normaliser_slope(point, effort) if self.law.normalize else found

        def observed(point: Point, effort: Effort) -> np.ndarray:
            found = -_symmetric(program(point, effort), size)
            if self.law.normalize:
                return found + jacobian(normaliser_slope, names, point, effort)
            return found

        return score if self.order == 1 else observed


def information_of(law: Law) -> Reference:
    """E[score scoreᵀ]; for a kernel, the covariance of its score once it is normalised."""
    return Information(law)


def expectation_of(law: Law, g: sp.Basic) -> Reference:
    """The mean of a scalar or a matrix."""
    return Mean(law, g)


def covariance_of(law: Law, g: sp.Basic) -> Reference:
    """The variance of a scalar, or the covariance of a column."""
    return Covariance(law, g)


def mass_of(law: Law) -> Reference:
    """The integral of the density as it was declared."""
    return Mass(law)


def score_of(law: Law) -> Reference:
    return LogDerivative(law, 1)


def observed_information_of(law: Law) -> Reference:
    return LogDerivative(law, 2)
