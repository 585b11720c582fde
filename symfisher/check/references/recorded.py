"""References for a record of censored items or of order statistics.

An item that is seen adds the square of its score. One that is only known to lie in a stretch adds
that of the score of the stretch's chance. The survival function is a premise.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp

from symfisher.algebra.scalar.calculus import OneHumped, substitute
from symfisher.algebra.scalar.switches import SWITCHES
from symfisher.check.effort import Effort, Point, Unresolved, key
from symfisher.check.numbers.functions import real_part
from symfisher.check.numbers.results import field_with_roots
from symfisher.check.reference import Reference
from symfisher.check.references.combinators import value_of
from symfisher.check.references.laws import expectation_of
from symfisher.declare.plans import Plan
from symfisher.declare.records import Law
from symfisher.result import Result

_MOST_LISTED = 40

Premises = tuple[tuple[Result, Reference], ...]


@dataclass(frozen=True)
class Recorded(Reference):
    """The sum of `terms`. With `limit`, a symbol first takes the value of an expression."""

    terms: tuple[Reference, ...]
    trusted: Premises
    route: str = "quadrature or summation of the squared scores of what is recorded"
    limit: tuple[sp.Symbol, sp.Expr] | None = None
    is_variance = True

    def sources(self) -> tuple[sp.Basic, ...]:
        return () if self.limit else self.terms[0].sources()

    def premises(self) -> Premises:
        return self.trusted

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        if self.limit:
            place = real_part(field_with_roots(self.limit[1])(point, effort.finer(12))[0, 0])
            if not place.is_finite():
                raise Unresolved("the quantile has no value")
            point = point | {key(self.limit[0]): place.mid()}
        return np.sum([term.value(point, effort) for term in self.terms], axis=0)


def _squares(law: Law, *terms: tuple[sp.Expr, sp.Expr]) -> sp.ImmutableMatrix:
    """The sum, over pairs of a weight and a chance, of the weight times its squared score."""

    def entry(i: int, j: int) -> sp.Expr:
        p, q = law.params[i], law.params[j]
        logs = ((weight, sp.log(chance, evaluate=False)) for weight, chance in terms)
        return sp.Add(*(w * sp.Derivative(g, p) * sp.Derivative(g, q) for w, g in logs))

    return sp.ImmutableMatrix(len(law.params), len(law.params), entry)


def _where(test: sp.Basic, matrix: sp.ImmutableMatrix) -> sp.ImmutableMatrix:
    return matrix.applyfunc(lambda entry: sp.Piecewise((entry, test), (0, True)))


def randomly_censored(
    law: Law, watched: sp.Expr, limit: Law, survival: sp.Expr, last: sp.Expr | None
) -> tuple[Reference, ...]:
    """`watched` is a function of the lifetime, and `survival` one of the limit.

    A limit at or beyond the `last` value hides nothing.
    """
    [x], [c] = law.support.variables, limit.support.symbols
    hides = sp.And(c >= x.lower, c < x.upper)
    seen = _squares(law, (watched, law.density))
    if last is not None and x.upper == sp.oo:  # to live for ever is to outlive any limit
        seen = seen.applyfunc(lambda g: sp.Piecewise((0, sp.Eq(x.symbol, last)), (g, True)))
    alive = survival + sp.exp(-200)  # far out, rounding may leave a survival of 0
    hidden = _where(hides, _squares(law, (alive, alive)))
    return expectation_of(law, seen), expectation_of(limit, hidden)


def _density(n: sp.Expr, k: sp.Expr, above: sp.Expr) -> sp.Expr:
    """That of rank k of n, over the density of one item."""
    return k * sp.binomial(n, k) * (1 - above) ** (k - 1) * above ** (n - k)


def _densities(n: sp.Expr, first: sp.Expr, last: sp.Expr, above: sp.Expr) -> sp.Expr:
    """Their sum over a run of ranks, as a difference of binomial tails."""
    if (last - first).is_Integer and last - first < 8:
        return sp.Add(*(_density(n, first + k, above) for k in range(last - first + 1)))

    def up_to(r: sp.Expr) -> sp.Expr:
        tail = r * sp.binomial(n, r) * sp.betainc(n - r + 1, r, 0, above)
        return n * (tail + sp.binomial(n - 1, r - 1) * (1 - above) ** r * above ** (n - r))

    return up_to(last) - (0 if first == 1 else up_to(first - 1))


def _progressive(plan: Plan, above: sp.Expr, counts: Sequence[sp.Expr]) -> sp.Expr:
    """The densities of the failures, by Kamps and Cramer, each times its count."""
    sizes = plan.at_risk
    if all(size.is_Integer for size in sizes):
        sizes = list(map(int, sizes))

    def factor(i: int, j: int) -> sp.Expr:
        others = (sizes[k] - sizes[j] for k in range(i + 1) if k != j)
        return counts[i] * math.prod(sizes[: i + 1]) / sp.S(math.prod(others))

    every = range(len(sizes))
    return sp.Add(*(sum(factor(i, j) for i in every[j:]) * above ** (sizes[j] - 1) for j in every))


def ordered(law: Law, survival: sp.Expr, plan: Plan, last: sp.Expr | None) -> tuple[Reference, ...]:
    """All but the items between ranks. None tie, except at the `last` value."""
    [x], n, density = law.support.variables, plan.n, law.on_point_mass(None, law.density)

    def seen(above: sp.Expr) -> sp.Expr:
        if plan.removals:
            return _progressive(plan, above, [sp.S.One] * len(plan.removals))
        return sp.Add(*(_densities(n, *run, above) for run in plan.runs))

    top, terms = plan.runs[-1][1], [(seen(survival), density)]
    if plan.removals:
        terms.append((_progressive(plan, survival, plan.removals), survival))
    else:
        terms.append(((n - top) * _density(n, top, survival), survival))
    first = plan.runs[0][0]
    terms.append(((first - 1) * _density(n, first, survival), 1 - survival))
    singles = _squares(law, *terms)
    for test in law.point_masses:
        mass = substitute(law.on_point_mass(test, law.density), {x.symbol: last})
        at_last = _squares(law, (seen(mass), mass))
        cases = (sp.Piecewise((g, test), (h, True)) for g, h in zip(at_last, singles, strict=True))
        singles = sp.ImmutableMatrix(*singles.shape, list(cases))
    return (expectation_of(law, singles),)


def between(
    law: Law, survival: sp.Expr, quantile: sp.Lambda | None, n: sp.Expr, a: sp.Expr, b: sp.Expr
) -> Reference:
    """The items between two ranks. `quantile` is the inverse of the survival, if that is closed."""
    [x], s, t = law.support.variables, *(sp.Dummy(name, positive=True) for name in "st")
    y = sp.Dummy("y", **x.symbol.assumptions0)
    later, moved = (substitute(g, {x.symbol: y}) for g in (survival, law.density))
    weight = (b - a - 1) * _density(n, a, s) * _density(n - a, b - a, t) / (s * (1 - t)) ** 2
    slopes = [sp.Derivative(survival - later, param) for param in law.params]
    if quantile is None:
        weight = (
            weight.xreplace({s: survival, t: later / survival}) * law.density * moved / survival
        )
        limits = (y, x.symbol, x.upper), (x.symbol, x.lower, x.upper)
    else:
        slopes = [sp.Subs(g, (x.symbol, y), (quantile(s), quantile(s * t))) for g in slopes]
        limits = (t, 0, 1), (s, 0, 1)
    kind = sp.Integral if weight.has(*SWITCHES) else OneHumped
    squares = sp.ImmutableMatrix([[kind(g * h * weight, *limits) for h in slopes] for g in slopes])
    return value_of(_where(b > a + 1, squares))


def tied(law: Law, survival: sp.Expr, plan: Plan, last: sp.Expr | None) -> tuple[Reference, ...]:
    """The first r of n, age by age. At a point mass, each number of ends there is a case."""
    [x], n, r = law.support.variables, plan.n, plan.count
    d, k = sp.Dummy("d", integer=True), sp.Dummy("k", integer=True)

    def at(mass: sp.Expr, later: sp.Expr, is_first: bool) -> sp.ImmutableMatrix:
        reach = mass + later
        h, size = mass / reach, n - d
        some = sp.binomial(size, k) * h**k * (later / reach) ** (size - k)
        full = (r - d) * sp.binomial(size, r - d) * sp.betainc(r - d, n - r + 1, 0, h)
        short = _squares(law, (some, some)).applyfunc(lambda g: sp.Sum(g, (k, 0, r - d - 1)))
        given = short + _squares(law, (full, full))
        if is_first:
            return given.xreplace({d: sp.S.Zero})
        earlier = sp.binomial(n, d) * (1 - reach) ** d * reach**size
        return given.applyfunc(lambda g: sp.Sum(earlier * g, (d, 0, r - 1)))

    def at_place(mass: sp.Expr, place: sp.Expr) -> Reference:
        mass, later = (substitute(g, {x.symbol: place}) for g in (mass, survival))
        return value_of(at(mass, later, place == x.lower))

    if x.integer and (size := x.upper - x.lower).is_Integer and size <= _MOST_LISTED:
        return tuple(at_place(law.density, x.lower + k) for k in range(size))
    if x.integer:
        later, values = at(law.density, survival, False), (x.symbol, x.lower + 1, x.upper - 1)
        rest = value_of(later.applyfunc(lambda g: sp.Sum(g, values)))
        return rest, *(at_place(law.density, end) for end in (x.lower,) if end.is_finite)
    hazard = law.on_point_mass(None, law.density) / survival
    beside = _squares(law, (_densities(n, sp.S.One, r, survival), hazard)).applyfunc(
        lambda g: sp.Piecewise(*((0, test) for test in law.point_masses), (g, True))
    )
    early = ((test, place) for test, place in law.point_masses.items() if place != last)
    masses = (at_place(law.on_point_mass(test, law.density), place) for test, place in early)
    return expectation_of(law, beside), *masses
