"""The leading term of an expression as one symbol n grows, which is an expansion in 1/n.

An order may also hold symbols for rates of exponential decay, which outweigh any number.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.names import numbered_names
from symfisher.algebra.scalar.asymptotics.expansion import (
    LOG,
    DeepExpansion,
    NoExpansionError,
    TruncatedSeries,
    precise_value,
    single,
)
from symfisher.algebra.scalar.conditions import positive
from symfisher.algebra.scalar.field import base_and_exponent, summands
from symfisher.algebra.scalar.normal import normal
from symfisher.algebra.scalar.polynomials import coefficients
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.errors import NoClosedFormError

_LONGEST_UNNAMED = 90


class LeadingTerm(NamedTuple):
    """This is coefficient/n**order."""

    order: sp.Expr
    coefficient: sp.Expr


class Asymptotics(DeepExpansion):
    """`names` gives the meaning of each symbol that stands for a long coefficient.

    `conditions` gathers what was assumed: that a power of n which may decay does decay.
    """

    deepest = 9

    def __init__(self, n: sp.Symbol, domain: Domain, aliases: Mapping[sp.Basic, sp.Expr]) -> None:
        super().__init__(domain)
        self.symbol = n
        self._aliases: dict[sp.Basic, sp.Expr] = {}
        for symbol, meaning in aliases.items():
            if self.varies(meaning):
                self._aliases[symbol] = meaning
        self._decays: dict[
            sp.Expr, sp.Dummy
        ] = {}  # for each ratio in (0, 1), the order of ratio**n
        self._taken = (*domain.symbols, *aliases)
        self.names: dict[sp.Symbol, sp.Expr] = {}
        self.conditions: list[sp.Basic] = []

    def leading(self, expr: sp.Expr) -> LeadingTerm:
        try:
            return LeadingTerm(*self.read(expr, self.leading_term))
        except NoExpansionError as error:
            raise self._refusal(str(error)) from None

    def written(self, term: LeadingTerm) -> sp.Expr:
        n, power = self.symbol, term.order.xreplace(dict.fromkeys(self._decays.values(), sp.S.Zero))
        decays = (ratio ** (term.order.coeff(rate) * n) for ratio, rate in self._decays.items())
        return sp.Mul(term.coefficient.xreplace({LOG: sp.log(n)}), n**-power, *decays)

    def is_smaller(self, first: sp.Expr, second: sp.Expr) -> bool:
        """Say whether a term of the first order is negligible beside one of the second."""
        if (sign := self.sign(first - second)) is None:
            terms = (self.written(LeadingTerm(order, sp.S.One)) for order in (first, second))
            raise self._refusal("either of {} and {} may be the larger".format(*terms))
        return sign == 1

    def _refusal(self, reason: str) -> NoClosedFormError:
        return NoClosedFormError(
            f"No leading term for large {self.symbol} was found, as {reason}. "
            f"Compile the exact formula, and evaluate it at the {self.symbol} that you need."
        )

    def varies(self, expr: sp.Basic) -> bool:
        return bool(expr.has(self.symbol, *self._aliases))

    def sign(self, order: sp.Expr) -> int | None:
        if order.is_Rational or not order.has(*self._decays.values()):
            return super().sign(order)
        rate = order.as_independent(*self._decays.values(), as_Add=True)[1]
        rates = {symbol: -sp.log(ratio) for ratio, symbol in self._decays.items()}
        return sign_of(rate, self.domain) or sign_of(rate.xreplace(rates), self.domain)

    def total(self, parts: Sequence[sp.Expr]) -> sp.Expr:
        total = super().total(parts)
        if total.has(LOG) and total.has(*self._decays.values()):
            raise NoExpansionError("no rule expands the logarithm of an exponential")
        if length(total) <= _LONGEST_UNNAMED or total.has(self.symbol, LOG):
            return total
        symbol = sp.Symbol(next(numbered_names("k_", (*self._taken, *self.names), 1)), real=True)
        self.names[symbol] = tidy(total, self.domain)
        for point in self.points:
            point[symbol] = precise_value(total, point)
        return symbol

    def expand(self, expr: sp.Expr, depth: int) -> TruncatedSeries:
        n, (base, exponent) = self.symbol, base_and_exponent(expr)
        if expr in self._aliases:
            return self.series(self._aliases[expr], depth)
        if expr == n:
            return single(sp.S.One, sp.S.NegativeOne)
        is_exponential = not self.varies(base) and not exponent.has(*self._aliases)
        if not is_exponential or not (slope := (coefficients(exponent, n) or {}).get(1)):
            found = super().expand(expr, depth)
            if isinstance(expr, sp.sin | sp.cos) and sp.Tuple(*found.terms.values()).has(
                *self._aliases
            ):
                raise NoExpansionError(f"no rule expands {expr}")
            return found
        if base is sp.E:
            ratios = [(sp.exp(part), times) for part, times in summands(slope).items()]
        else:
            times, part = slope.as_coeff_Mul()
            ratios = [(base**part, times)]
        rest = self.series(base ** normal(exponent - slope * n, self.domain), depth)
        return self.product([rest, *(self._geometric(*pair) for pair in ratios)], depth)

    def _geometric(self, ratio: sp.Expr, count: sp.Rational) -> TruncatedSeries:
        """Expand ratio**(count*n). The sign of a ratio that may be negative oscillates."""
        turning = sp.S.One
        if sign_of(ratio, self.domain) != 1:
            turning = sp.S.One if count.is_even else sp.sign(ratio) ** (count * self.symbol)
            ratio, count = ratio**2, count / 2
        if ratio == 1:
            return single(turning)
        growth = ratio.exp if isinstance(ratio, sp.exp) else ratio - 1
        sign = sign_of(growth, self.domain)
        if sign is None and not {ratio, 1 / ratio} & self._decays.keys():
            # Of a bare ratio, it is its own powers that are meant to decay, wherever they stand.
            sign = -int(sp.sign(count)) if isinstance(ratio, sp.exp) else -1
        if sign:  # at a closed end of the domain, the ratio may be 1
            self.conditions.append(positive(sign * growth, self.domain))
        if sign == 1 or 1 / ratio in self._decays:
            ratio, count = 1 / ratio, -count
        decay = self._decays.setdefault(ratio, sp.Dummy(positive=True))
        return single(turning, count * decay)
