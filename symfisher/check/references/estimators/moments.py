"""References for the mean and the variance of an estimator."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from math import comb, prod

import numpy as np
import sympy as sp
from flint import arb, ctx

from symfisher.check.effort import Effort, Field, Point, Unresolved, key, widened
from symfisher.check.integrate.means import Density
from symfisher.check.numbers.derivatives import ChainRule, gradient, jacobian
from symfisher.check.numbers.lowering import field
from symfisher.check.numbers.matrices import inverse
from symfisher.check.points.sampler import Draw
from symfisher.check.reference import Reference
from symfisher.declare.records import Law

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

    @property
    def route(self) -> str:
        return "numerical moments of one observation, convolved n times"

    def field(self) -> Field:
        sampled, rows = self.sampled, self.sampled.function.rows
        exprs = [
            *sampled.function,
            *(sampled.function * sampled.function.T if self.central else ()),
        ]
        polynomials = [sp.Poly(e, *sampled.symbols, domain="EX").as_dict() for e in exprs]
        factors = [field(list(polynomial.values())) for polynomial in polynomials]
        needed = sorted({low for p in polynomials for powers in p for low in _below(powers)})
        density = Density(sampled.law)
        nodes = [density.lower(prod(map(pow, sampled.terms, powers))) for powers in needed]
        moments = density.means(nodes, order=max(2, *map(sum, needed)))

        def value(point: Point, effort: Effort) -> np.ndarray:
            n = point[key(sampled.n)]
            one = dict(zip(needed, moments(point, effort.finer(8)), strict=True))
            sums = _repeated(one, int(n.unique_fmpz()), effort)
            means = [
                sum(
                    c * sums[powers] / n ** sum(powers)
                    for powers, c in zip(polynomial, factor(point, effort).flat, strict=True)
                )
                for polynomial, factor in zip(polynomials, factors, strict=True)
            ]
            first = np.array(means[:rows], dtype=object).reshape(rows, 1)
            if not self.central:
                return first
            return np.array(means[rows:], dtype=object).reshape(rows, rows) - first * first.T

        return value


def _below(powers: Powers) -> list[Powers]:
    return list(product(*(range(power + 1) for power in powers)))


def _repeated(one: Table, count: int, effort: Effort) -> Table:
    def added(left: Table, right: Table) -> Table:
        effort.budget.spend(sum(prod(p + 1 for p in powers) for powers in left))
        return {
            powers: sum(
                left[own]
                * right[tuple(a - b for a, b in zip(powers, own, strict=True))]
                * prod(map(comb, powers, own))
                for own in _below(powers)
            )
            for powers in left
        }

    found = one
    for digit in f"{count:b}"[1:]:
        found = added(found, found)
        found = added(found, one) if digit == "1" else found
    return found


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

    def field(self) -> Field:
        sampled, names = self.sampled, [key(symbol) for symbol in self.sampled.symbols]
        means, covariance = [mean.field() for mean in self.means], self.covariance.field()
        entries = [field(entry) for entry in sampled.function]
        function = field(sampled.function)
        inside = [[j for j, s in enumerate(sampled.symbols) if t.has(s)] for t in sampled.terms]

        def slope_of_covariance(i: int, j: int, at: Point, effort: Effort) -> arb:
            return jacobian(lambda p, e: covariance(p, e)[[i]][:, [j]], [names[j]], at, effort)[
                0, 0
            ]

        def bias(i: int, places: list[int], at: Point, matrix: np.ndarray, effort: Effort) -> arb:
            """Of the mean of term i: it bends with the means inside it, and varies with them."""
            inner = [names[j] for j in places]
            bend = jacobian(gradient(means[i], inner), inner, at, effort)
            shared = sum(slope_of_covariance(i, j, at, effort) for j in places) / at[key(sampled.n)]
            return (bend @ matrix[np.ix_(places, places)]).trace() / 2 + shared

        def spread(at: Point, effort: Effort) -> np.ndarray:
            passed_on = np.identity(len(names), dtype=object)
            for i, places in enumerate(inside):
                for j in places:
                    slope = jacobian(means[i], [names[j]], at, effort)[0, 0]
                    passed_on[i] += slope * passed_on[j]
            return passed_on @ covariance(at, effort) @ passed_on.T / at[key(sampled.n)]

        def about(centre: Point, matrix: np.ndarray | None, effort: Effort) -> np.ndarray:
            if matrix is None:
                return function(centre, effort)
            if self.part == "variance":
                slopes = jacobian(function, names, centre, effort)
                return slopes @ matrix @ slopes.T
            bends = [jacobian(gradient(e, names), names, centre, effort) @ matrix for e in entries]
            if self.part == "shift":
                shifts = np.array([[bend.trace() / 2] for bend in bends], dtype=object)
                if inner := [(i, places) for i, places in enumerate(inside) if places]:
                    slopes = jacobian(function, names, centre, effort)
                    for i, places in inner:
                        shifts = shifts + slopes[:, [i]] * bias(i, places, centre, matrix, effort)
                return shifts
            return np.array([[(a @ b).trace() / 2 for a in bends] for b in bends], dtype=object)

        def value(point: Point, effort: Effort) -> np.ndarray:
            at, balls = dict(point), {}
            for name, mean in zip(names, means, strict=True):
                balls[name] = mean(at, effort.finer(8))[0, 0]
                at[name] = arb(0) if balls[name].contains(0) else balls[name].mid()
            matrix = None if self.part == "limit" else spread(at, effort)
            found = about(at, matrix, effort)
            errors = 0 * found
            for name, ball in balls.items():  # differences need exact centres, so move each in turn
                if not at[name].is_zero():
                    moved = {**at, name: (at[name] + 2 * ball.rad()).mid()}
                    errors = errors + abs(about(moved, matrix, effort) - found)
            return widened(found, errors)

        return value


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

    def field(self) -> Field:
        limit, shift, variance = (part.field() for part in (self.limit, self.shift, self.variance))

        def value(point: Point, effort: Effort) -> np.ndarray:
            small = arb(2) ** (20 - _HUGE_SAMPLE_BITS)
            if not point[key(self.n)] * small > 1:
                raise Unresolved(f"{self.n} is not large")
            effort = effort.finer(2 * _HUGE_SAMPLE_BITS)
            with ctx.workprec(effort.precision):
                moved, spread = shift(point, effort), variance(point, effort)
                if not all(m * m < small * spread[i, i] for i, m in enumerate(moved.flat)):
                    raise Unresolved("the estimator is not close to linear")
                if self.central:
                    return widened(spread, spread * small)
                return widened(limit(point, effort) + moved, (abs(moved) + small) * small)

        return value


@dataclass(frozen=True)
class BiasOfMaximum(Reference):
    """The term in 1/n of the mean of `targets` at the maximum, from the expanded score equation."""

    law: Law
    targets: tuple[sp.Expr, ...]
    n: sp.Symbol

    @property
    def route(self) -> str:
        return "numerical moments of the first three derivatives of the log-density"

    def field(self) -> Field:
        density, size = Density(self.law), len(self.law.params)
        tape, scores = density.tape, density.scores
        rules = [ChainRule(tape, density.lower(param)) for param in self.law.params]
        second = [rule.slope(score) for score in scores for rule in rules]
        third = [rule.slope(node) for node in second for rule in rules]
        mixed = [tape.mul(node, score) for node in second for score in scores]
        moments = density.means([*second, *third, *mixed], order=3)
        names = [key(param) for param in self.law.params]
        targets = [field(target) for target in self.targets]

        def value(point: Point, effort: Effort) -> np.ndarray:
            found = np.array(moments(point, effort), dtype=object)
            spread = inverse(-found[: size**2].reshape(size, size))
            cubes = found[size**2 :].reshape(2, size, size, size)
            bias = spread @ ((cubes[0] / 2 + cubes[1]) * spread).sum(axis=(1, 2))
            shifts = [
                (jacobian(target, names, point, effort) @ bias)[0]
                + (jacobian(gradient(target, names), names, point, effort) @ spread).trace() / 2
                for target in targets
            ]
            return np.array([[shift / point[key(self.n)]] for shift in shifts], dtype=object)

        return value
