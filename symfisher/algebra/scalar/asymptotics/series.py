"""The leading term of an expression as one symbol grows, by arithmetic on truncated series.

A term is coefficient * exp(rate*n) * n**power. A sine or cosine of n is part of the coefficient,
since it is bounded.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cmp_to_key, reduce
from itertools import combinations
from typing import NamedTuple

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.asymptotics.coefficients import Coefficients
from symfisher.algebra.scalar.conditions import positive
from symfisher.algebra.scalar.field import summands
from symfisher.algebra.scalar.normal import normal
from symfisher.algebra.scalar.polynomials import coefficients
from symfisher.algebra.scalar.signs import sign_of
from symfisher.errors import NoClosedFormError

DEPTHS = (1, 2, 4, 8)
_SLOWEST = sp.Dummy(positive=True)  # a rate of decay below any that occurs


class Order(NamedTuple):
    """exp(rate*n) * n**power. The rate is a combination of symbols that stand for decays."""

    rate: sp.Expr = sp.S.Zero
    power: sp.Expr = sp.S.Zero

    def times(self, other: Order) -> Order:
        return Order(self.rate + other.rate, self.power + other.power)

    def raised(self, exponent: sp.Expr) -> Order:
        return Order(sp.expand_mul(self.rate * exponent), self.power * exponent)


class Term(NamedTuple):
    order: Order
    coefficient: sp.Expr


@dataclass(frozen=True)
class _Series:
    """Terms from the largest down. What is left out is at most of the order `error`."""

    terms: tuple[Term, ...]
    error: Order | None = None

    @property
    def orders(self) -> list[Order]:
        return [*(term.order for term in self.terms), *([self.error] if self.error else [])]


class _TooShallow(Exception):
    """All the terms that were kept have cancelled."""


class Asymptotics:
    """`conditions` gathers what was assumed: that a power of n which may decay does decay."""

    def __init__(self, n: sp.Symbol, domain: Domain, aliases: Mapping[sp.Basic, sp.Expr]) -> None:
        self._n, self._domain = n, domain
        self._aliases: dict[sp.Basic, sp.Expr] = {}
        for symbol, meaning in aliases.items():
            if self._varies(meaning):
                self._aliases[symbol] = meaning
        self._decays: dict[sp.Expr, sp.Dummy] = {}  # for each ratio in (0, 1), minus its logarithm
        self._known: dict[tuple[sp.Expr, int], _Series] = {}
        self._depth = DEPTHS[0]
        self._coefficients = Coefficients(n, domain, aliases)
        self.conditions: list[sp.Basic] = []

    @property
    def names(self) -> dict[sp.Symbol, sp.Expr]:
        """The meanings of the symbols that stand for long coefficients."""
        return self._coefficients.names

    def leading(self, expr: sp.Expr) -> Term:
        for self._depth in DEPTHS:
            try:
                series = self._of(expr)
                return self._first(series) if series.orders else Term(Order(), sp.S.Zero)
            except _TooShallow:
                continue
        raise self._refusal(f"its first {DEPTHS[-1]} terms cancel")

    def written(self, term: Term) -> sp.Expr:
        rate, n = term.order.rate, self._n
        decays = (ratio ** (-rate.coeff(symbol) * n) for ratio, symbol in self._decays.items())
        return sp.Mul(term.coefficient, n**term.order.power, *decays)

    def compared(self, first: Order, second: Order) -> int:
        """1 if the first grows faster, -1 if the second does, and else 0."""
        sign = self._sign(first.rate - second.rate)
        sign = sign_of(first.power - second.power, self._domain) if sign == 0 else sign
        if sign is None:
            terms = (self.written(Term(order, sp.S.One)) for order in (first, second))
            raise self._refusal("either of {} and {} may be the larger".format(*terms))
        return sign

    def _sign(self, rate: sp.Expr) -> int | None:
        rate = rate.xreplace({_SLOWEST: 0}) or rate
        if (sign := sign_of(rate, self._domain)) is not None:
            return sign
        rates = {symbol: -sp.log(ratio) for ratio, symbol in self._decays.items()}
        return sign_of(rate.xreplace(rates), self._domain)

    def _varies(self, expr: sp.Basic) -> bool:
        return bool(expr.has(self._n, *self._aliases))

    def _refusal(self, reason: str) -> NoClosedFormError:
        return NoClosedFormError(
            f"No leading term for large {self._n} was found, as {reason}. "
            f"Compile the exact formula, and evaluate it at the {self._n} that you need."
        )

    def _of(self, expr: sp.Expr) -> _Series:
        if (expr, self._depth) not in self._known:
            self._known[expr, self._depth] = self._expanded(expr)
        return self._known[expr, self._depth]

    def _expanded(self, expr: sp.Expr) -> _Series:
        if not self._varies(expr):
            return _single(expr)
        if expr in self._aliases:
            return self._of(self._aliases[expr])
        if expr == self._n:
            return _single(sp.S.One, Order(power=sp.S.One))
        if expr.is_Add:
            return self._sum([self._of(term) for term in expr.args])
        if expr.is_Mul:
            return reduce(self._product, map(self._of, expr.args))
        if isinstance(expr, sp.exp) or (expr.is_Pow and not self._varies(expr.base)):
            return self._exponential(*expr.as_base_exp())
        if expr.is_Pow and self._varies(expr.exp):
            return self._exponential(sp.E, expr.exp * sp.log(expr.base))
        if expr.is_Pow:
            return self._power(self._of(expr.base), expr.exp)
        if isinstance(expr, sp.Abs):
            return self._power(self._of(expr.args[0] ** 2), sp.S.Half)
        if isinstance(expr, sp.Sum | sp.Integral):
            raise self._refusal(f"{expr} has no closed form")
        if not isinstance(expr, sp.Function) or len(expr.args) != 1 or expr.is_Piecewise:
            raise self._refusal(f"no rule expands {expr}")
        return self._function(expr)

    def _function(self, call: sp.Expr) -> _Series:
        argument = self._of(call.args[0])
        if not argument.orders or self.compared(argument.orders[0], Order()) <= 0:
            return self._taylor(call.func, argument)
        if isinstance(call, sp.sin | sp.cos) and not call.has(*self._aliases):
            return _single(call)
        raise self._refusal(f"no rule expands {call}")

    def _comparable(self, terms: list[Term], errors: list[Order]) -> tuple[list[Term], list[Order]]:
        """Decays that cannot be ranked become one error, if something outgrows them all."""
        rates = list(dict.fromkeys(order.rate for order in (*(t.order for t in terms), *errors)))
        if all(self._sign(a - b) is not None for a, b in combinations(rates, 2)):
            return terms, errors
        for top in (*rates, sp.S.Zero):
            if all(self._sign(top - rate) in (0, 1) for rate in rates):
                lumped = [Order(top - _SLOWEST), *(e for e in errors if e.rate == top)]
                return [term for term in terms if term.order.rate == top], lumped
        return terms, errors

    def _series(self, terms: list[Term], errors: list[Order]) -> _Series:
        terms, errors = self._comparable(terms, errors)
        rising = cmp_to_key(self.compared)
        error, kept = max(errors, key=rising, default=None), list[Term]()
        totals: dict[Order, list[sp.Expr]] = defaultdict(list)
        for order, coefficient in terms:
            totals[order].append(coefficient)
        for order in sorted(totals, key=rising, reverse=True):
            if error and self.compared(order, error) <= 0:
                break
            if len(kept) == self._depth:
                return _Series(tuple(kept), order)
            if (coefficient := self._coefficients.added(totals[order])) != 0:
                kept.append(Term(order, coefficient))
        return _Series(tuple(kept), error)

    def _sum(self, parts: list[_Series]) -> _Series:
        terms = [term for part in parts for term in part.terms]
        return self._series(terms, [part.error for part in parts if part.error])

    def _product(self, left: _Series, right: _Series) -> _Series:
        terms = [Term(a.times(b), c * d) for a, c in left.terms for b, d in right.terms]
        pairs = ((left, right), (right, left))
        errors = [a.error.times(b.orders[0]) for a, b in pairs if a.error and b.orders]
        return self._series(terms, errors)

    def _first(self, series: _Series) -> Term:
        if not series.terms:
            raise _TooShallow
        return series.terms[0]

    def _power(self, base: _Series, exponent: sp.Expr) -> _Series:
        if exponent.is_Integer and 0 < exponent <= DEPTHS[-1]:
            return reduce(self._product, [base] * int(exponent))
        order, size = self._first(base)
        if size.has(self._n):
            raise self._refusal(f"a divisor is led by {size}, which oscillates and may come near 0")
        near_one = self._product(base, _single(1 / size, order.raised(sp.S.NegativeOne)))
        front = _single(size**exponent, order.raised(exponent))
        return self._product(front, self._taylor(lambda x: x**exponent, near_one))

    def _taylor(self, function: Callable[[sp.Expr], sp.Expr], argument: _Series) -> _Series:
        """A function of an argument that has a limit."""
        if argument.error and self.compared(argument.error, Order()) >= 0:
            raise _TooShallow
        limit = sp.Add(*(c for order, c in argument.terms if order == Order()))
        small = _Series(tuple(t for t in argument.terms if t.order != Order()), argument.error)
        x = sp.Dummy(real=True)
        slope, power, parts = function(x), _single(sp.S.One), []
        for k in range(self._depth + 1):
            value = slope.xreplace({x: limit}) / sp.factorial(k)
            if value.has(sp.zoo, sp.nan, sp.oo, -sp.oo, sp.Derivative, sp.DiracDelta):
                raise self._refusal(f"{function(sp.Symbol('x'))} is not smooth at {limit}")
            parts.append(self._product(_single(value), power))
            slope, power = slope.diff(x), self._product(power, small)
        return self._sum([*parts, _Series((), next(iter(power.orders), None))])

    def _exponential(self, base: sp.Expr, exponent: sp.Expr) -> _Series:
        powers = None if exponent.has(*self._aliases) else coefficients(exponent, self._n)
        slope = (powers or {}).get(1, sp.S.Zero)
        rest = self._of(normal(exponent - slope * self._n, self._domain))
        if rest.orders and self.compared(rest.orders[0], Order()) > 0:
            self._first(rest)
            raise self._refusal(f"no rule expands {base**exponent}")
        if base is sp.E:
            ratios = [(sp.exp(part), count) for part, count in summands(slope).items()]
        else:
            count, part = slope.as_coeff_Mul()
            ratios = [(base**part, count)] if slope else []
        parts = [self._geometric(ratio, count) for ratio, count in ratios]
        return reduce(self._product, parts, self._taylor(lambda x: base**x, rest))

    def _geometric(self, ratio: sp.Expr, count: sp.Rational) -> _Series:
        """ratio**(count*n). The sign of a ratio that may be negative oscillates."""
        turning = sp.S.One
        if sign_of(ratio, self._domain) != 1:
            turning = sp.S.One if count.is_even else sp.sign(ratio) ** (count * self._n)
            ratio, count = ratio**2, count / 2
        if ratio == 1:
            return _single(turning)
        growth = ratio.exp if isinstance(ratio, sp.exp) else ratio - 1
        sign = sign_of(growth, self._domain)
        if sign is None and not {ratio, 1 / ratio} & self._decays.keys():
            # Of a bare ratio, it is its own powers that are meant to decay, wherever they stand.
            sign = -int(sp.sign(count)) if isinstance(ratio, sp.exp) else -1
        if sign:  # at a closed end of the domain, the ratio may be 1
            self.conditions.append(positive(sign * growth, self._domain))
        if sign == 1 or 1 / ratio in self._decays:
            ratio, count = 1 / ratio, -count
        decay = self._decays.setdefault(ratio, sp.Dummy(positive=True))
        return _single(turning, Order(rate=-count * decay))


def _single(coefficient: sp.Expr, order: Order = Order()) -> _Series:  # noqa: B008
    return _Series((Term(order, coefficient),) if coefficient != 0 else ())
