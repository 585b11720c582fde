"""Sample means as symbols, and the linearity that takes other quantities out of them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import combinations_with_replacement
from typing import Any

import sympy as sp

from symfisher.algebra.domain import Domain, Variable, assumptions_of_sign, range_of_sign
from symfisher.algebra.scalar.parts import parts
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.switches import JUMPS
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.declare.statistics import mean


class Averages:
    """A symbol for the sample mean of each term. A term may hold the symbols of earlier ones."""

    def __init__(self, known: Domain, support: Domain) -> None:
        self.known, self.support = known, support
        self.terms: dict[sp.Symbol, sp.Expr] = {}
        self._has_signs = True

    @property
    def domain(self) -> Domain:
        signs = {symbol: sign_of(symbol, Domain()) for symbol in self.terms}
        return self.known.extended(*(Variable(s, *range_of_sign(signs[s])) for s in signs))

    def of(self, term: sp.Expr) -> sp.Expr:
        if not term.has(*self.support.symbols):
            return term
        for symbol, seen in self.terms.items():
            if seen == term:
                return symbol
        sign = sign_of(term, self.domain + self.support) if self._has_signs else None
        symbol = sp.Dummy(f"m{len(self.terms) + 1}", **assumptions_of_sign(sign))
        self.terms[symbol] = term
        return symbol

    def linear(self, term: sp.Expr, outside: Sequence[sp.Basic]) -> sp.Expr:
        """Return the mean of `term`, with the symbols of `outside` taken out where they can be."""
        found = parts(term, self.support.symbols, outside)
        return sp.Add(*(factor * self.of(part) for part, factor in found.items()))

    def read(self, statistic: sp.Basic, sizes: Sequence[sp.Basic] = ()) -> sp.Basic:
        """Write the statistic in these symbols, taking other means and `sizes` out of each."""
        tests = (*statistic.atoms(*JUMPS), *(p for p in statistic.atoms(sp.Pow) if p.base == 0))
        if sp.Tuple(*tests).has(mean):
            self._has_signs = False  # a mean of counts can be 0, and here that matters

        def averaged(term: sp.Expr) -> sp.Expr:
            inner = [symbol for symbol in (*self.terms, *sizes) if term.has(symbol)]
            return self.linear(term, inner) if inner else self.of(term)

        return statistic.replace(mean, averaged)

    def used_in(self, expr: sp.Basic) -> dict[sp.Symbol, sp.Expr]:
        """Return the terms that `expr` needs, inner ones first."""
        needed = set(expr.free_symbols)
        for symbol in reversed(self.terms):
            needed |= self.terms[symbol].free_symbols if symbol in needed else set()
        return {symbol: term for symbol, term in self.terms.items() if symbol in needed}

    def written(self, expr: sp.Basic) -> sp.Basic:
        """Write `expr` in terms of `mean` again."""
        pairs = reversed(self.terms.items())
        return reduce(lambda found, pair: found.xreplace({pair[0]: mean(pair[1])}), pairs, expr)

    def centred(self, values: dict[Any, sp.Expr]) -> dict[Any, sp.Expr]:
        """Use centred moments where they are shorter, which also spares a cancellation."""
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
