"""What results about a kernel should be, by finite differences and values of its normaliser."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random

import numpy as np
import sympy as sp
from flint import arb

from symfisher.algebra.matrix.blocks import Layout
from symfisher.check.effort import Effort, Point, Refuted, Undefined, Unresolved, key
from symfisher.check.numbers.lowering import evaluate, field, outputs_of
from symfisher.check.numbers.rows import Direction, Rows, as_rows
from symfisher.check.points.matrices import draw_matrix
from symfisher.check.points.results import ResultSampler
from symfisher.check.points.sampler import Draw
from symfisher.check.reference import Tensor
from symfisher.check.references.cumulants import DeclaredFamily, OfFamily
from symfisher.declare.kernels import Kernel
from symfisher.result import Result


@dataclass(frozen=True)
class OfKernel(OfFamily):
    route = "finite differences of the logarithm of the normaliser"

    @property
    def kernel(self) -> Kernel:
        assert isinstance(self.family.cumulant, Kernel)
        return self.family.cumulant

    @cached_property
    def _log_density(self) -> sp.Expr:
        return self.kernel.log_density

    def log_density(self, point: Point, effort: Effort) -> np.ndarray:
        return field(self._log_density)(self.family.canonical(point, effort), effort)

    def _mean_along(self, canonical: Point, steps: Direction, effort: Effort) -> np.ndarray:
        """The mean of the first statistics, each multiplied by its step."""
        rest = self.family.statistics.zeros(canonical, effort)[len(steps) :]
        return self.family.mean(canonical, [[*steps, *rest]], effort)


@dataclass(frozen=True)
class LogDerivative(OfKernel, Tensor):
    """The score, or for order 2 the observed information, at an observation."""

    order: int = 1
    layout: Layout = "short"
    route = "finite differences of the log-density"

    def rows(self) -> Rows:
        return Rows(self.family.coordinates, self.layout)

    def along(self, point: Point, ways: Sequence[Direction], effort: Effort) -> np.ndarray:
        self.family.inside(point, effort)
        if self.order == 1:
            return self.rows().slopes(self.log_density, point, ways, effort).T
        return -self.rows().hessian(self.log_density, point, ways, effort)


@dataclass(frozen=True)
class Entropy(OfKernel):
    def value(self, point: Point, effort: Effort) -> np.ndarray:
        at = self.family.inside(point, effort)
        groups = (outputs_of(x)(at, effort) for x in (self.kernel.params, self.kernel.offsets))
        linear = sum(self._mean_along(at, group, effort) for group in groups)
        return -linear + self.family.value(at, effort)


@dataclass(frozen=True)
class Divergence(OfKernel):
    """The gap between the normaliser's logarithm at the second law and its tangent at the first.

    For another `order` than 1 it is the gap to the chord. `second` renames the `other` family.
    """

    other: DeclaredFamily
    second: tuple[tuple[sp.Basic, sp.Basic], ...]
    order: sp.Expr

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        family, names = self.family, self.family.statistics.names
        theirs = point | {key(own): point[key(twin)] for own, twin in self.second}
        near, there = family.inside(point, effort), self.other.inside(theirs, effort)
        way = [there[b] - near[a] for a, b in zip(names, self.other.statistics.names, strict=True)]
        level = family.value(near, effort)
        rise = self.other.value(there, effort) - level
        if self.order == 1:
            return -self._mean_along(near, way, effort) + rise
        share = evaluate(1 - self.order, point, effort)
        between = near | {n: near[n] + x * share for n, x in zip(names, way, strict=True)}
        if not family.is_inside(between, effort):
            raise (Unresolved if effort.far else Refuted)("the product has no finite mass")
        return np.array([[rise - (family.value(between, effort) - level) / share]])


@dataclass(frozen=True)
class Moments(OfKernel, Tensor):
    """The mean of the observation, or for order 2 its covariance."""

    observed: Rows
    order: int = 1

    @property
    def is_variance(self) -> bool:
        return self.order == 2

    def rows(self) -> Rows:
        return self.observed

    def along(self, point: Point, ways: Sequence[Direction], effort: Effort) -> np.ndarray:
        family, at = self.family, self.family.inside(point, effort)
        if not self.kernel.observed:
            return self._by_raising(at, as_rows(ways), effort)
        moves = [family.statistics.zeros(point, effort) for _ in ways]
        for move, way in zip(moves, ways, strict=True):
            for (place, sign), step in zip(self.kernel.observed.items(), way, strict=True):
                move[place] = step * sign
        return (family.mean if self.order == 1 else family.covariance)(at, moves, effort)

    def _by_raising(self, at: Point, weights: np.ndarray, effort: Effort) -> np.ndarray:
        """Where the statistic is log x, a factor x[j] raises canonical entry j by 1."""
        family, first = self.family, Rows.of(self.kernel.params[:1])
        units = first.units(at, effort)
        level, ups = family.value(at, effort), [first.moved(at, unit, arb(1)) for unit in units]

        def ratios(points: Sequence[Point]) -> list[arb]:
            return [(family.value(up, effort) - level).exp() for up in points]

        means = np.array([ratios(ups)], dtype=object).T
        if self.order == 1:
            return weights @ means
        squares = [ratios([first.moved(up, unit, arb(1)) for unit in units]) for up in ups]
        return weights @ (np.array(squares, dtype=object) - means @ means.T) @ weights.T


def masses(
    family: DeclaredFamily, density: sp.Expr, result: Result
) -> list[tuple[arb, arb, Point]]:
    """At some points, the ratio of a typed density to the kernel's, for two observations."""
    own, random = Entropy(family), Random(0)

    def ratios(point: Point, effort: Effort) -> tuple[arb, arb, Point]:
        family.inside(point, effort)
        support = own.kernel.support.matrices
        other = point | {key(m.symbol): draw_matrix(m, point, random, effort) for m in support}
        first, second = (
            evaluate(density, x, effort) / own.log_density(x, effort)[0, 0].exp()
            for x in (point, other)
        )
        if not (isinstance(first + second, arb) and (first + second).is_finite()):
            raise Undefined("the density has no value")
        return first.mid(), second.mid(), point

    draws = [Draw(slot, size=slot + 2) for slot in range(3)]
    return list(ResultSampler(result, own.sources()).measure(ratios, draws, attempts=20, work=7e5))
