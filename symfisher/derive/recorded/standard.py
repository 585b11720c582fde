"""A lifetime in the variable that rids it of most parameters, and integrals over its ranks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from symfisher.algebra.domain import Variable
from symfisher.algebra.names import unused_name
from symfisher.algebra.scalar.calculus import substitute
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.implicit import ImplicitRoot
from symfisher.algebra.scalar.probe import probes, value_at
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
    def by_survival(self) -> tuple[sp.Symbol, list[sp.Tuple]] | None:
        """The scores of the density and of the survival, as functions of the latter."""
        life, level = self.life, Variable(sp.Dummy("s", positive=True), sp.S.Zero, sp.S.One)
        domain = life.law.domain.extended(level)
        x = distribution.inverse(self.survival, self.variable, level.symbol, life.law.domain)
        if x.has(ImplicitRoot):
            return None
        return level.symbol, [
            sp.Tuple(*(tidy(self._at(self._moved(g), x), domain) for g in both))
            for both in zip(life.scores, life.survival_scores, strict=True)
        ]

    def hazard_integrals(self, weight: Callable[[sp.Expr], sp.Expr]) -> list[sp.Expr]:
        """The means of the products of the hazard's scores, times a function of the survival."""
        scores = [self._split(self._moved(a)) for a in self.life.hazard_scores]
        return self._integrals(scores, self.density * weight(self.survival), self.variable)

    def gap_integrals(self, n: sp.Expr, a: sp.Expr, b: sp.Expr) -> list[sp.Expr]:
        """The means of the products of the score of rank b, given rank a."""
        late, life = self.variable, self.life
        early = replace(late, symbol=renamed(late.symbol, unused_name("v", life.inside.symbols)))
        start = self._at(self.survival, early.symbol) if a != 0 else sp.S.One
        between, scores = start - self.survival, []
        for own, tail in zip(life.scores, life.survival_scores, strict=True):
            factor, own = self._split(self._moved(own))
            later = tidy(self._moved(tail) / factor, self._over.domain)
            earlier = self._at(later, early.symbol) if a != 0 else 0
            passed = (start * earlier - self.survival * later) / between
            total = own + (b - a - 1) * passed + (n - b) * later - (n - a) * earlier
            scores.append((factor, total))
        density = self.density * between ** (b - a - 1) * self.survival ** (n - b)
        density *= (b - a) * sp.binomial(n - a, b - a)
        if a == 0:
            return self._integrals(scores, density, late)
        density *= self._at(self.density, early.symbol) * (1 - start) ** (a - 1)
        is_rising = self._is_rising
        late = replace(late, **{"lower" if is_rising else "upper": early.symbol})
        return self._integrals(scores, a * sp.binomial(n, a) * density, late, early)

    def _integrals(
        self, scores: Sequence[tuple[sp.Expr, sp.Expr]], density: sp.Expr, *variables: Variable
    ) -> list[sp.Expr]:
        limits = [(v.symbol, v.lower, v.upper) for v in variables]
        constant, density = density.as_independent(*(v.symbol for v in variables), as_Add=False)
        return [
            constant * c * d * sp.Integral(g * h * density, *limits) if c * d * g * h != 0 else 0
            for (c, g), (d, h) in ((scores[i], scores[j]) for i, j in self.life.pairs)
        ]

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
        return tidy(self.life.at(expr, self.value), self._over.domain)

    def _at(self, expr: sp.Expr, place: sp.Expr) -> sp.Expr:
        return substitute(expr, {self.variable.symbol: place})

    def _split(self, expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        if expr == 0:
            return sp.S.One, expr
        constant, rest = split_constant(expr, self._over)
        return constant, tidy(rest, self._over.domain)
