"""A lifetime in the variable that rids it of most parameters, and integrals over its ranks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from symfisher.algebra.domain import Variable
from symfisher.algebra.names import unused_name
from symfisher.algebra.scalar.calculus import OneHumped, substitute
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.implicit import ImplicitRoot
from symfisher.algebra.scalar.probe import probes, value_at
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.switches import SWITCHES
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.derive import distribution
from symfisher.derive.likelihood import is_open
from symfisher.derive.recorded.lifetimes import Lifetime
from symfisher.derive.shapes import renamed
from symfisher.expect.cases import NoRuleError
from symfisher.expect.frames import Frame
from symfisher.expect.moves import routes
from symfisher.expect.terms import Extent, split_constant

LEVEL = Variable(sp.Dummy("s", positive=True), sp.S.Zero, sp.S.One)
_ELEMENTARY = (sp.exp, sp.log, sp.tanh, sp.cosh, sp.sinh, sp.Piecewise)


@dataclass(frozen=True)
class Standard:
    """The lifetime is `value`, a function of the variable, and the density is the variable's."""

    life: Lifetime
    variable: Variable
    value: sp.Expr
    density: sp.Expr

    @staticmethod
    def of(life: Lifetime) -> Standard:
        x, found = (
            life.variable,
            [Standard(life, life.variable, life.variable.symbol, life.density)],
        )
        if x.integer or sp.Tuple(x.lower, x.upper).has(*SWITCHES) or is_open(life.density):
            return found[0]
        start = Frame.of(
            life.density, Extent(Variable(x.symbol, x.lower, x.upper), life.law.domain)
        )
        with suppress(NoRuleError, TooLargeError):
            for frame in (frame for _, frame in routes(start) if len(frame.branches) == 1):
                u = renamed(frame.symbol, unused_name("u", life.inside.symbols))
                value, density = (
                    g.xreplace({frame.symbol: u})
                    for g in (*frame.branches, frame.constant * frame.weight)
                )
                found.append(Standard(life, replace(frame.over.variable, symbol=u), value, density))
        return min(found, key=lambda one: one._burden)

    @property
    def is_elementary(self) -> bool:
        """No rule closes an integral of powers of any other survival function."""
        functions = self.life.survival.atoms(sp.Function, sp.Integral, sp.Sum)
        x = self.life.variable.symbol
        return all(isinstance(f, _ELEMENTARY) or not f.has(x) for f in functions)

    @cached_property
    def survival(self) -> sp.Expr:
        return self._moved(self.life.survival)

    @cached_property
    def quantile(self) -> sp.Expr | None:
        """The variable at which the survival is LEVEL, if that has a closed form."""
        found = distribution.inverse(
            self.survival, self.variable, LEVEL.symbol, self.life.law.domain
        )
        return None if found.has(ImplicitRoot) else found

    def by_level(self, expr: sp.Expr, level: sp.Expr) -> sp.Expr:
        """A function of the lifetime, where the survival is the level."""
        return _at(self._at_level(self._moved(expr)), LEVEL, level)

    def _at_level(self, expr: sp.Expr) -> sp.Expr:
        return tidy(self._at(expr, self.quantile), self.life.law.domain.extended(LEVEL))

    def hazard_integrals(self, weight: Callable[[sp.Expr], sp.Expr]) -> list[sp.Expr]:
        """The means of the products of the hazard's scores, times a function of the survival."""
        scores = self._products([self._split(self._moved(a)) for a in self.life.hazard_scores])
        density = self.density * weight(self.survival)
        return [c * _integral(g * density, self.variable) for c, g in scores]

    def gap_integrals(self, n: sp.Expr, a: sp.Expr, b: sp.Expr) -> list[sp.Expr]:
        """What rank b adds to rank a. Each unseen item adds the squared score of its stretch."""
        late, life, above = self.variable, self.life, self.survival

        def rank(k: sp.Expr) -> sp.Expr:
            return k * sp.binomial(n, k) * (1 - above) ** (k - 1) * above ** (n - k)

        scores = [self._split(self._moved(score)) for score in life.scores]
        slopes = [
            (c, self._moved(tail * life.survival / c))
            for (c, _), tail in zip(scores, life.survival_scores, strict=True)
        ]
        earlier = (b - 1) * rank(b) / (1 - above) ** 2 if a == 0 else (a - n) * rank(a) / above**2
        unseen = earlier + (n - b) * rank(b) / above**2
        found = [
            c * _integral((own * rank(b) + tails * unseen) * self.density, late)
            for (c, own), (_, tails) in zip(*map(self._products, (scores, slopes)), strict=True)
        ]
        if a == 0:
            return found
        factor = (b - a - 1) * a * sp.binomial(n, a) * (b - a) * sp.binomial(n - a, b - a)
        between = self._between(n, a, b, slopes)
        between = [sp.Piecewise((factor * double, b > a + 1), (0, True)) for double in between]
        return [single + double for single, double in zip(found, between, strict=True)]

    def _between(
        self, n: sp.Expr, a: sp.Expr, b: sp.Expr, slopes: Sequence[tuple[sp.Expr, sp.Expr]]
    ) -> list[sp.Expr]:
        """In levels of the survival the range is a square, and no two of them cancel."""
        u, taken = self.variable, self.life.inside.symbols
        if self.quantile is None:
            v = replace(u, symbol=renamed(u.symbol, unused_name("v", taken)))
            u = replace(u, **{"lower" if self._is_rising else "upper": v.symbol})
            start, end = self._at(self.survival, v.symbol), self.survival
            density = self._at(self.density, v.symbol) * self.density * end ** (n - b)
            density *= (1 - start) ** (a - 1) * (start - end) ** (b - a - 3)
            steps = [(c, self._at(g, v.symbol) - g) for c, g in slopes]
        else:
            s, t = (renamed(LEVEL.symbol, unused_name(name, taken)) for name in "st")
            u, v = replace(LEVEL, symbol=t), replace(LEVEL, symbol=s)
            density = s ** (n - a - 2) * (1 - s) ** (a - 1) * t ** (n - b) * (1 - t) ** (b - a - 3)
            levels = ((c, self._at_level(g)) for c, g in slopes)
            steps = [(c, _at(g, LEVEL, s) - _at(g, LEVEL, s * t)) for c, g in levels]
        return [c * _integral(g * density, u, v) for c, g in self._products(steps)]

    def _products(self, scores: Sequence[tuple[sp.Expr, sp.Expr]]) -> list[tuple[sp.Expr, sp.Expr]]:
        """Each score, and each product of two, is a constant and a function of the variable."""
        pairs = ((scores[i], scores[j]) for i, j in self.life.pairs)
        return [(c * d, g * h) for (c, g), (d, h) in pairs]

    @property
    def _is_rising(self) -> bool:
        point = probes(self._over.domain, 1)[0]
        return bool(value_at(self.value.diff(self.variable.symbol), point) > 0)

    @property
    def _over(self) -> Extent:
        return Extent(self.variable, self.life.law.domain)

    @property
    def _burden(self) -> tuple[int, int]:
        whole = sp.Tuple(self.survival, self.density, *self._over.ends)
        return len(whole.free_symbols), length(whole)

    def _moved(self, expr: sp.Expr) -> sp.Expr:
        moved, domain = self.life.at(expr, self.value), self._over.domain
        tests = {
            t: t.func(_without_scale(t.lhs - t.rhs, self._over), 0) for t in moved.atoms(sp.Rel)
        }
        return tidy(moved.xreplace(tests), domain)

    def _at(self, expr: sp.Expr, place: sp.Expr) -> sp.Expr:
        return _at(expr, self.variable, place)

    def _split(self, expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        if expr == 0:
            return sp.S.One, expr
        constant, rest = split_constant(expr, self._over)
        return constant, tidy(rest, self._over.domain)


def _at(expr: sp.Expr, variable: Variable, place: sp.Expr) -> sp.Expr:
    return substitute(expr, {variable.symbol: place})


def _without_scale(gap: sp.Expr, over: Extent) -> sp.Expr:
    constant, rest = split_constant(gap, over)
    return rest * (sign_of(constant, over.outer) or constant)


def _integral(integrand: sp.Expr, *variables: Variable) -> sp.Expr:
    constant, rest = integrand.as_independent(*(v.symbol for v in variables), as_Add=False)
    kind = OneHumped if variables[1:] and not rest.has(*SWITCHES) else sp.Integral
    return constant and constant * kind(rest, *((v.symbol, v.lower, v.upper) for v in variables))
