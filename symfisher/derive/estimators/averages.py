"""Sample means as symbols, and the linearity that takes other quantities out of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from itertools import combinations_with_replacement
from typing import Any

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.declare.statistics import mean

Parts = dict[sp.Expr, sp.Expr]

HIGHEST_POWER = 12
MOST_PARTS = 400
JUMPS = (sp.Piecewise, sp.sign, sp.Heaviside, sp.floor, sp.ceiling, sp.Mod, sp.KroneckerDelta)


def parts(expr: sp.Expr, varying: Sequence[sp.Basic], outside: Sequence[sp.Basic]) -> Parts:
    """`expr` as a sum of functions of `varying`, each with its constant factor.

    Powers and cases are multiplied out only where they hold a symbol of `outside`.
    """
    if not expr.has(*varying):
        return {sp.S.One: expr}
    if expr.is_Add:
        return _gathered(
            [pair for arg in expr.args for pair in parts(arg, varying, outside).items()]
        )
    if expr.is_Mul:
        return _product([parts(arg, varying, outside) for arg in expr.args], expr)
    if not expr.has(*outside):
        return {expr: sp.S.One}
    if expr.is_Pow and expr.exp.is_Integer and 0 < expr.exp <= HIGHEST_POWER:
        return _product([parts(expr.base, varying, outside)] * int(expr.exp), expr)
    if isinstance(expr, sp.exp):
        terms = parts(expr.exp, varying, outside)
        constant = terms.pop(sp.S.One, sp.S.Zero)
        return {sp.exp(total(terms)): sp.exp(constant)}
    if isinstance(expr, sp.Piecewise):
        return _by_case(expr, varying, outside)
    return {expr: sp.S.One}


def total(terms: Parts) -> sp.Expr:
    return sp.Add(*(factor * part for part, factor in terms.items()))


def _gathered(pairs: list[tuple[sp.Expr, sp.Expr]]) -> Parts:
    factors = defaultdict(list)
    for part, factor in pairs:
        factors[part].append(factor)
    return {part: sp.Add(*found) for part, found in factors.items()}


def _product(factors: list[Parts], whole: sp.Expr) -> Parts:
    found = factors[0]
    for other in factors[1:]:
        if len(found) * len(other) > MOST_PARTS:
            return {whole: sp.S.One}
        found = _gathered([(p * q, a * b) for p, a in found.items() for q, b in other.items()])
    return found


def _by_case(cases: sp.Expr, varying: Sequence[sp.Basic], outside: Sequence[sp.Basic]) -> Parts:
    pairs = []
    for place, (value, _) in enumerate(cases.args):
        for part, factor in parts(value, varying, outside).items():
            alone = ((part if i == place else 0, test) for i, (_, test) in enumerate(cases.args))
            pairs.append((sp.Piecewise(*alone), factor))
    return _gathered(pairs)


class Averages:
    """A symbol for the sample mean of each term. A term may hold the symbols of earlier ones."""

    def __init__(self, known: Domain, support: Domain) -> None:
        self.known, self.support = known, support
        self.terms: dict[sp.Symbol, sp.Expr] = {}
        self._signs = {1: "positive", -1: "negative"}

    @property
    def domain(self) -> Domain:
        def limited(symbol: sp.Symbol) -> Variable:
            lower = sp.S.Zero if symbol.is_positive else -sp.oo
            return Variable(symbol, lower, sp.S.Zero if symbol.is_negative else sp.oo)

        return self.known.extended(*map(limited, self.terms))

    def of(self, term: sp.Expr) -> sp.Expr:
        if not term.has(*self.support.symbols):
            return term
        for symbol, seen in self.terms.items():
            if seen == term:
                return symbol
        sign = self._signs.get(sign_of(term, self.domain + self.support) or 0)
        symbol = sp.Dummy(f"m{len(self.terms) + 1}", **{sign or "real": True})
        self.terms[symbol] = term
        return symbol

    def linear(self, term: sp.Expr, outside: Sequence[sp.Basic]) -> sp.Expr:
        """The mean of `term`, with the symbols of `outside` taken out where they can be."""
        found = parts(term, self.support.symbols, outside)
        return sp.Add(*(factor * self.of(part) for part, factor in found.items()))

    def read(self, statistic: sp.Basic, sizes: Sequence[sp.Basic] = ()) -> sp.Basic:
        """The statistic in these symbols, with other means and `sizes` taken out of each mean."""
        tests = (*statistic.atoms(*JUMPS), *(p for p in statistic.atoms(sp.Pow) if p.base == 0))
        if sp.Tuple(*tests).has(mean):
            self._signs = {}  # a mean of counts can be 0, and here that matters

        def averaged(term: sp.Expr) -> sp.Expr:
            inner = [symbol for symbol in (*self.terms, *sizes) if term.has(symbol)]
            return self.linear(term, inner) if inner else self.of(term)

        return statistic.replace(mean, averaged)

    def used_in(self, expr: sp.Basic) -> dict[sp.Symbol, sp.Expr]:
        """The terms that `expr` needs, inner ones first."""
        needed = set(expr.free_symbols)
        for symbol in reversed(self.terms):
            needed |= self.terms[symbol].free_symbols if symbol in needed else set()
        return {symbol: term for symbol, term in self.terms.items() if symbol in needed}

    def written(self, expr: sp.Basic) -> sp.Basic:
        """`expr` in terms of `mean` again."""
        pairs = reversed(self.terms.items())
        return reduce(lambda found, pair: found.xreplace({pair[0]: mean(pair[1])}), pairs, expr)

    def centred(self, values: dict[Any, sp.Expr]) -> dict[Any, sp.Expr]:
        """With centred moments where they are shorter, which also spares a cancellation."""
        terms = dict(self.terms)
        for a, b in combinations_with_replacement(terms, 2):
            for both in [symbol for symbol, term in terms.items() if term == terms[a] * terms[b]]:
                moved = {both: self.of((terms[a] - a) * (terms[b] - b)) + a * b}
                other = {key: self.tidied(value.xreplace(moved)) for key, value in values.items()}
                if any(length(other[key]) < length(values[key]) for key in values):
                    values = other
        return values

    def tidied(self, expr: sp.Basic) -> sp.Basic:
        return tidy(expr, self.domain)
