"""References for the mean and the variance of an estimator."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from math import comb, prod
from operator import sub
from typing import TypeVar

import numpy as np
import sympy as sp
from flint import arb, ctx

from symfisher.check.effort import Effort, Field, Point, Unresolved, key, widened
from symfisher.check.integrate.means import Density
from symfisher.check.numbers.derivatives import hessians, jacobian, partial_slope
from symfisher.check.numbers.lowering import field
from symfisher.check.points.sampler import Draw
from symfisher.check.reference import Reference
from symfisher.declare.records import Law

T = TypeVar("T")
Powers = tuple[int, ...]
Table = dict[Powers, arb]

_HUGE_SAMPLE_BITS = 100


@dataclass(frozen=True)
class Sampled:
    """A column `function` of the sample means of `terms`, each of which has a symbol."""

    law: Law
    function: sp.ImmutableMatrix
    symbols: tuple[sp.Symbol, ...]
    terms: tuple[sp.Expr, ...]
    n: sp.Symbol


@dataclass(frozen=True)
class ByMoments(Reference):
    """For a polynomial: the moments of a sum of n, by adding up samples of 1, 2, 4, ..."""

    sampled: Sampled
    central: bool
    route = "numerical moments of one observation, convolved n times"

    @cached_property
    def _polynomials(self) -> list[dict[Powers, sp.Expr]]:
        """The entries of the function, and for a variance their products."""
        function = self.sampled.function
        exprs = [*function, *(function * function.T if self.central else ())]
        return [sp.Poly(e, *self.sampled.symbols, domain="EX").as_dict() for e in exprs]

    @cached_property
    def _moments(self) -> tuple[list[Powers], Field]:
        needed = sorted({low for p in self._polynomials for powers in p for low in _below(powers)})
        density = Density(self.sampled.law)
        nodes = [density.lower(prod(map(pow, self.sampled.terms, powers))) for powers in needed]
        return needed, density.means(nodes, order=max(2, *map(sum, needed)))

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        (needed, moments), n = self._moments, point[key(self.sampled.n)]
        one = dict(zip(needed, moments(point, effort.finer(8)), strict=True))
        sums = repeated(partial(_added, effort), one, int(n.unique_fmpz()))

        def mean(polynomial: dict[Powers, sp.Expr]) -> arb:
            factors = field(list(polynomial.values()))(point, effort).flat
            terms = zip(polynomial, factors, strict=True)
            return sum((c * sums[powers] / n ** sum(powers) for powers, c in terms), arb(0))

        means, rows = np.array(list(map(mean, self._polynomials))), self.sampled.function.rows
        first = means[:rows, None]
        return means[rows:].reshape(rows, rows) - first * first.T if self.central else first


def repeated(added: Callable[[T, T], T], one: T, count: int) -> T:
    """The law of a sum of `count` terms, from that of one term and the rule for adding two."""
    found = one
    for digit in f"{count:b}"[1:]:
        found = added(found, found)
        found = added(found, one) if digit == "1" else found
    return found


def _below(powers: Powers) -> list[Powers]:
    return list(product(*(range(power + 1) for power in powers)))


def _added(effort: Effort, left: Table, right: Table) -> Table:
    effort.budget.spend(sum(prod(p + 1 for p in powers) for powers in left))
    return {
        powers: sum(
            left[own] * right[tuple(map(sub, powers, own))] * prod(map(comb, powers, own))
            for own in _below(powers)
        )
        for powers in left
    }


def _half_traces(bends: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """What a covariance of the arguments adds to the means of functions with these Hessians."""
    return (bends * spread).sum(axis=(1, 2))[:, None] / 2


@dataclass(frozen=True)
class Linearised(Reference):
    """The delta method by numerical derivatives, from the numerical moments of the terms.

    `part` is "limit", "shift" (the term in 1/n of the mean), "variance", or "bend" for the
    variance where the slope vanishes.
    """

    sampled: Sampled
    means: tuple[Reference, ...]
    covariance: Reference
    part: str

    @property
    def route(self) -> str:
        return f"{self.covariance.route}, then numerical derivatives"

    def seed(self, draw: Draw, effort: Effort) -> Point:
        return self.covariance.seed(draw, effort)

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        at, balls = dict(point), {}
        for name, mean in zip(self._names, self.means, strict=True):
            balls[name] = mean.value(at, effort.finer(8))[0, 0]
            at[name] = arb(0) if balls[name].contains(0) else balls[name].mid()
        spread = None if self.part == "limit" else self._spread(at, effort)
        found = self._about(at, spread, effort)
        errors = 0 * found
        for name, ball in balls.items():  # differences need exact centres, so move each in turn
            if not at[name].is_zero():
                moved = {**at, name: (at[name] + 2 * ball.rad()).mid()}
                errors = errors + abs(self._about(moved, spread, effort) - found)
        return widened(found, errors)

    @property
    def _names(self) -> list[Hashable]:
        return list(map(key, self.sampled.symbols))

    def _inside(self, i: int) -> list[int]:
        """The places of the means that stand inside term i."""
        return [j for j, s in enumerate(self.sampled.symbols) if self.sampled.terms[i].has(s)]

    def _spread(self, at: Point, effort: Effort) -> np.ndarray:
        """The covariance of the sample means."""
        passed_on = np.identity(len(self.means), dtype=object)
        for i, mean in enumerate(self.means):
            for j in self._inside(i):
                slope = partial_slope(mean.value, self._names[j], at, effort)[0, 0]
                passed_on[i] += slope * passed_on[j]
        return passed_on @ self.covariance.value(at, effort) @ passed_on.T / at[key(self.sampled.n)]

    def _about(self, centre: Point, spread: np.ndarray | None, effort: Effort) -> np.ndarray:
        function, names = field(self.sampled.function), self._names
        if spread is None:
            return function(centre, effort)
        if self.part == "variance":
            slopes = jacobian(function, names, centre, effort)
            return slopes @ spread @ slopes.T
        bends = hessians(function, names, centre, effort)
        if self.part == "bend":
            return np.hstack([_half_traces(bends, spread @ bend @ spread) for bend in bends])
        shifts = _half_traces(bends, spread)
        for i in filter(self._inside, range(len(names))):
            slopes = partial_slope(function, names[i], centre, effort)
            shifts = shifts + slopes * self._bias(i, centre, spread, effort)
        return shifts

    def _bias(self, i: int, at: Point, spread: np.ndarray, effort: Effort) -> np.ndarray:
        """Of the mean of term i: it bends with the means inside it, and varies with them."""
        places, names = self._inside(i), self._names
        bend = hessians(self.means[i].value, [names[j] for j in places], at, effort)
        shared = sum(
            partial_slope(self.covariance.value, names[j], at, effort)[i, j] for j in places
        )
        return _half_traces(bend, spread[np.ix_(places, places)]) + shared / at[key(self.sampled.n)]


@dataclass(frozen=True)
class InTheLimit(Reference):
    """An exact formula at a huge n, against the expansion, for a law that cannot be convolved."""

    limit: Reference
    shift: Reference
    variance: Reference
    n: sp.Symbol
    central: bool

    @property
    def route(self) -> str:
        return f"the limit for large {self.n} alone, by {self.variance.route}"

    def seed(self, draw: Draw, effort: Effort) -> Point:
        return {key(self.n): arb(2) ** _HUGE_SAMPLE_BITS}

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        small = arb(2) ** (20 - _HUGE_SAMPLE_BITS)
        if not point[key(self.n)] * small > 1:
            raise Unresolved(f"{self.n} is not large")
        effort = effort.finer(2 * _HUGE_SAMPLE_BITS)
        with ctx.workprec(effort.precision):
            moved, spread = self.shift.value(point, effort), self.variance.value(point, effort)
            if not all(m * m < small * spread[i, i] for i, m in enumerate(moved.flat)):
                raise Unresolved("the estimator is not close to linear")
            if self.central:
                return widened(spread, spread * small)
            return widened(self.limit.value(point, effort) + moved, (abs(moved) + small) * small)
