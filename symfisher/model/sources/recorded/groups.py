"""An observation of which only the interval between two cuts is recorded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.calculus import derivative, substitute, unroll
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.check.references.recorded import Premises, Recorded
from symfisher.declare import Law, Scope
from symfisher.derive.likelihood import INFORMATION, require_no_steps
from symfisher.derive.pullback import Change
from symfisher.derive.shapes import squeeze, symmetric, upper_triangle
from symfisher.model.claims import Claim
from symfisher.model.sources.recorded.items import chance_of, plain_law, premises
from symfisher.model.sources.scalar.indexed import over_index
from symfisher.model.sources.scalar.law import Declared, ScalarLaw
from symfisher.result import Declaration, Result, step

_MOST_JOINED, _MOST_TIDIED = 3, 12  # groups


def grouped(item: ScalarLaw, scope: Scope, cuts: Sequence[sp.Expr]) -> ScalarLaw:
    """The number of the cuts that lie below the item."""
    law = plain_law(item.law)
    [x], below = law.support.variables, chance_of(law, sp.Le)
    levels = [unroll(substitute(below.result.expr, {x.symbol: cut})) for cut in cuts]
    chances = _neat([b - a for a, b in pairwise([0, *levels, 1])], scope.domain)
    cell = sp.Symbol(x.symbol.name, integer=True, nonnegative=True)
    support = Domain((Variable(cell, sp.S.Zero, sp.Integer(len(cuts)), True, True, True),))
    cases = ((chance, sp.Eq(cell, k)) for k, chance in enumerate(chances[:-1]))
    density = sp.Piecewise(*cases, (chances[-1], True))
    own = {s: own for s, own in scope.own_symbols.items() if s not in scope.support.symbols}
    scope = replace(scope, support=support, own_symbols=own)
    law = Law(density, support, scope.params, scope.domain, "probabilities")
    return over_index(Grouped(scope, law, tuple(cuts), premises(below)))


def _neat(exprs: list[sp.Expr], domain: Domain) -> list[sp.Expr]:
    if len(exprs) > _MOST_TIDIED:
        return exprs
    return [min(tidy(expr, domain), expr, key=length) for expr in exprs]


class Grouped(Declared):
    """Its information keeps a term for each group, since one fraction of them all is unreadable."""

    def __init__(self, scope: Scope, law: Law, cuts: tuple[sp.Expr, ...], cdf: Premises) -> None:
        super().__init__(scope, law)
        self.cuts, self._cdf = cuts, cdf

    @property
    def declaration(self) -> Declaration:
        return ("groups between the cuts", sp.ImmutableMatrix([self.cuts])), *super().declaration

    def derive_information(self) -> Claim:
        law, params, domain = self.law, self.law.params, self.law.domain
        require_no_steps([law.density], params)
        chances = list(map(self._chance, self._cells))
        columns = (_neat([derivative(p, param) for p in chances], domain) for param in params)
        slopes = list(zip(*columns, strict=True))
        cells = [(p, row) for p, row in zip(chances, slopes, strict=True) if p != 0]
        entries = []
        for i, j in upper_triangle(len(params)):
            total = sp.Add(*(row[i] * row[j] / p for p, row in cells))
            total = sp.factor_terms(total) if len(cells) <= _MOST_TIDIED else total
            entries += _neat([total], domain) if len(cells) <= _MOST_JOINED else [total]
        expr = squeeze(symmetric(len(params), entries))
        names = [sp.Symbol(f"P_{k}") for k in self._cells]
        steps = [step("chance of a group", *pair) for pair in zip(names, chances, strict=True)]
        steps += [
            step("slope of that chance", sp.Derivative(name, param), slope)
            for name, row in zip(names, slopes, strict=True)
            for param, slope in zip(params, row, strict=True)
        ]
        rule = "information, the products of the slopes over the chance, added over the groups"
        result = Result(expr, domain, steps=(*steps, step(rule, INFORMATION, expr, axes=params)))
        return Claim(result, Recorded((check.information_of(law),), self._cdf))

    def _chance(self, cell: sp.Integer) -> sp.Expr:
        density, at = self.law.density, {self.law.support.symbols[0]: cell}
        cases = density.args if density.is_Piecewise else [(density, sp.true)]
        tests = ((p, test.xreplace(at)) for p, test in cases)
        chance, test = next(case for case in tests if case[1] != sp.false)
        return (chance if test == sp.true else density).xreplace(at)

    @property
    def _cells(self) -> list[sp.Integer]:
        return list(map(sp.Integer, range(len(self.cuts) + 1)))

    def with_law(self, scope: Scope, law: Law) -> ScalarLaw:
        if law.normalize or law.support != self.law.support:
            return Declared(scope, law)
        return Grouped(scope, law, self.cuts, self._cdf)

    def pulled_back(self, scope: Scope, change: Change) -> ScalarLaw:
        law = super().pulled_back(scope, change).law
        return Grouped(scope, law, replace_symbols(self.cuts, change.values), self._cdf)
