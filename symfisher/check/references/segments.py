"""What results about a segment of a matrix family should be."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np
import sympy as sp
from flint import acb, acb_poly, arb

from symfisher.algebra.matrix.calculus import Coordinate
from symfisher.algebra.matrix.nodes import product
from symfisher.algebra.matrix.structured import Structured
from symfisher.algebra.records import replace_symbols
from symfisher.check.effort import Effort, Field, Point, Unresolved, Where, key, widened
from symfisher.check.numbers.lowering import evaluate, field
from symfisher.check.numbers.matrices import dot
from symfisher.check.numbers.results import values_of
from symfisher.check.numbers.rows import Direction, Rows, as_rows
from symfisher.check.reference import Tensor
from symfisher.check.references.cumulants import Information, OfFamily
from symfisher.program.patterns import entry_of

_FORWARDS = [[arb(1)]]
_FREQUENCIES = (12, 24, 48, 96, 192, 384, 768)  # of Gauss's rule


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
class OverFrequencies(OfFamily):
    """The mean information of models of size 1, in which each matrix is a value of its spectrum.

    The spectra are Fourier transforms of the first rows, whose tails are taken to be geometric.
    """

    size: sp.Symbol
    route = "finite differences of the cumulant, over the Fourier transforms of the matrices"

    @cached_property
    def _spectra(self) -> dict[Structured, sp.Dummy]:
        return {
            x: sp.Dummy(real=True) for x in sp.ordered(sp.Tuple(*self.sources()).atoms(Structured))
        }

    @cached_property
    def _at_one(self) -> Information:
        scalars = {x: product(f, sp.Identity(self.size)) for x, f in self._spectra.items()}
        return Information(replace_symbols(self.family, scalars))

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        spectra = {f: self._transform(x, point, effort) for x, f in self._spectra.items()}

        def term(count: int, k: int) -> np.ndarray:
            x, weight = arb.legendre_p_root(count, k, weight=True)
            z = acb((1 + x) / 2).exp_pi_i()
            there = {f: spectrum(z).mid() for f, spectrum in spectra.items()}
            return self._at_one.value(point | there | {key(self.size): arb(1)}, effort) * weight / 2

        means = (sum((term(n, k)[0, 0] for k in range(n)), arb(0)) for n in _FREQUENCIES)
        for rough, fine in pairwise(means):
            # Twice the nodes give about twice the digits, of which half as many more are trusted.
            if (error := abs((fine - rough) / fine).abs_upper() ** 1.5) <= effort.tolerance:
                return np.array([[widened(fine, fine * error)]])
        raise Unresolved("the mean over the frequencies has not settled")

    def _transform(self, matrix: Structured, point: Point, effort: Effort) -> Callable[[acb], arb]:
        lag, count = sp.Dummy(integer=True), len(sp.flatten(matrix.args)) + 2
        entry, wide = (
            field(entry_of(matrix, sp.S.Zero, lag)),
            point | {key(self.size): arb(4 * count)},
        )
        *head, a, b, c = (entry(wide | {lag: arb(k)}, effort)[0, 0] for k in range(count))
        ratio = arb(0) if a == 0 else b / a
        if not (abs(ratio) < 1 and (c - ratio * b).contains(0)):
            raise Unresolved("the entries do not fall off geometrically")
        return lambda z: (
            2 * (acb_poly(head)(z) + a * z ** len(head) / (1 - ratio * z)).real - head[0]
        )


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
