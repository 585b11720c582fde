"""A law as a lifetime: its hazard, and the information in items that leave while they live."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.calculus import derivative, log_of, substitute
from symfisher.algebra.scalar.long_numbers import NEVER
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.declare import Law
from symfisher.derive.likelihood import INFORMATION, scores_of
from symfisher.derive.shapes import squeeze, symmetric, upper_triangle
from symfisher.expect import expectations, unevaluated
from symfisher.expect.values import Factors
from symfisher.result import Result, Step, step

LOG_HAZARD = sp.Symbol("eta")
_MOST_STEPS = 12
_LONGEST = 1000


@dataclass(frozen=True)
class Lifetime:
    """A whole density of one variable, and the chance of a value above that variable."""

    law: Law
    survival: sp.Expr

    @property
    def variable(self) -> Variable:
        return self.law.support.variables[0]

    @property
    def inside(self) -> Domain:
        return self.law.domain + self.law.support

    @property
    def density(self) -> sp.Expr:
        """That of the continuous part, or the mass function of a count."""
        return self.law.on_point_mass(None, self.law.density)

    @cached_property
    def last(self) -> sp.Expr | None:
        """The highest value, if it has a chance. To get so far is to have that value."""
        x, places = self.variable, self.law.point_masses.values()
        if NEVER in places:
            return NEVER
        return x.upper if x.upper in places or (x.integer and x.upper != sp.oo) else None

    @property
    def early_masses(self) -> dict[sp.Expr, sp.Expr]:
        """The chance of each point mass but the last value, by its place."""
        law = self.law
        masses = {at: law.on_point_mass(t, law.density) for t, at in law.point_masses.items()}
        return {at: self.at(mass, at) for at, mass in masses.items() if at != self.last}

    def at(self, expr: sp.Expr, place: sp.Expr) -> sp.Expr:
        return substitute(expr, {self.variable.symbol: place})

    def neat(self, expr: sp.Expr) -> sp.Expr:
        return min(tidy(expr, self.inside), expr, key=length)

    @cached_property
    def scores(self) -> tuple[sp.Expr, ...]:
        return scores_of(replace(self.law, density=self.density))

    @cached_property
    def survival_scores(self) -> tuple[sp.Expr, ...]:
        return tuple(self.neat(derivative(log_of(self.survival), p)) for p in self.law.params)

    @cached_property
    def hazard_scores(self) -> tuple[sp.Expr, ...]:
        """The slopes of the log-hazard. For a count, that is the log-odds of ending there."""
        pairs = zip(self.scores, self.survival_scores, strict=True)
        return tuple(self.neat(score - later) for score, later in pairs)

    def odds_scores(self, place: sp.Expr) -> list[sp.Expr]:
        """The slopes of the log-odds of ending at a point mass."""
        odds = self.early_masses[place] / self.at(self.survival, place)
        return [derivative(log_of(odds), param) for param in self.law.params]

    def means(self, products: Sequence[Factors]) -> tuple[list[sp.Expr], tuple[sp.Basic, ...]]:
        """The means of products that count as 0 at the point masses and at the last value."""
        x, tests = self.variable, self.law.point_masses
        if x.integer and self.last not in (None, NEVER):
            tests = {sp.Ge(x.symbol, self.last): self.last}
        if tests:
            products = [
                tuple(sp.Piecewise(*((0, test) for test in tests), (g, True)) for g in factors)
                for factors in products
            ]
        found = expectations(products, self.law)
        values = list(found.values)
        # A change of variable that closes nothing may multiply an integrand out over many pages.
        if long := [k for k, v in enumerate(values) if v.has(sp.Integral) and length(v) > _LONGEST]:
            for k, whole in zip(
                long, unevaluated([products[k] for k in long], self.law).values, strict=True
            ):
                values[k] = min(values[k], whole, key=length)
        return values, found.conditions

    @property
    def steps(self) -> tuple[Step, ...]:
        name = "log-odds of an end at a value" if self.variable.integer else "log-hazard"
        slopes = zip(self.law.params, self.hazard_scores, strict=True)
        return (
            step("survival function", sp.Symbol("S"), self.survival),
            step(name, LOG_HAZARD, sp.log(self.neat(self.density / self.survival))),
            *(step(f"slope of the {name}", sp.Derivative(LOG_HAZARD, p), a) for p, a in slopes),
        )

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return upper_triangle(len(self.law.params))

    def information(
        self, entries: Sequence[sp.Expr], rule: str, steps: Sequence[Step] = ()
    ) -> Result:
        """The result with these entries in its upper triangle."""
        expr = squeeze(symmetric(len(self.law.params), entries))
        last = step(rule, INFORMATION, expr, axes=self.law.params)
        return Result(expr, self.law.domain, steps=(*self.steps, *steps, last))


def on_the_line(chance: sp.Expr, x: Variable, at: Variable, is_strict: bool) -> sp.Expr:
    """Return the chance that x exceeds `at`, or reaches it, from the formula on x's support."""
    t = at.symbol
    whole = (sp.floor if is_strict else sp.ceiling)(t) if x.integer else t
    below, above = (sp.Lt, sp.Ge) if is_strict else (sp.Le, sp.Gt)
    cases = [(1, below(t, x.lower))] if x.lower != -sp.oo else []
    size = x.upper - x.lower
    if x.integer and not at.integer and size.is_Integer and size <= _MOST_STEPS:
        ends = (x.lower + k for k in range(1, size + 1))
        steps = ((substitute(chance, {x.symbol: e - int(is_strict)}), below(t, e)) for e in ends)
        return sp.Piecewise(*cases, *steps, (0, True))
    cases += [(0, above(t, x.upper))] if x.upper != sp.oo else []
    return sp.Piecewise(*cases, (substitute(chance, {x.symbol: whole}), True))


def with_random_limit(life: Lifetime, watched: sp.Expr) -> Result:
    """Return the information in an item that is still watched at each age with this chance."""
    x, domain = life.variable, life.law.domain
    plain = watched
    if not x.integer and isinstance(watched, sp.Piecewise):  # a single point has no weight
        cases = (c for c in watched.args if not _is_only_the_start(c.cond, x, domain))
        plain = sp.Piecewise(*cases)
    a = life.hazard_scores
    going_on = life.neat(life.survival / (life.survival + life.density)) if x.integer else sp.S.One
    values, conditions = life.means([(a[i], a[j], going_on, plain) for i, j in life.pairs])
    for place, mass in life.early_masses.items():
        b, later = life.odds_scores(place), life.at(life.survival, place)
        weight = life.at(watched, place) * mass * later / (mass + later)
        values = [v + weight * b[i] * b[j] for v, (i, j) in zip(values, life.pairs, strict=True)]
    first = step("chance that the item is still watched", sp.Symbol("G"), plain)
    rule = "information, the mean of G times the products of those slopes"
    result = life.information([tidy(value, domain) for value in values], rule, [first])
    return replace(result, conditions=conditions)


def _is_only_the_start(test: sp.Basic, x: Variable, domain: Domain) -> bool:
    if not isinstance(test, sp.Le) or test.lhs != x.symbol or x.lower.is_infinite:
        return False
    return sign_of(x.lower - test.rhs, domain) in (0, 1)
