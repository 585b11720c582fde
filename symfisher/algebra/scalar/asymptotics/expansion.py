"""Arithmetic on truncated series in a small quantity, whose exponents may be symbols.

A coefficient may hold LOG, which stands for minus the logarithm of that quantity, and sines and
cosines that oscillate ever faster, since they are bounded.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple, TypeVar

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.asymptotics.functions import (
    X,
    power_series,
    taylor_coefficient,
    without_pole,
)
from symfisher.algebra.scalar.calculus import BINDERS
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.normal import normal
from symfisher.algebra.scalar.polynomials import coefficients
from symfisher.algebra.scalar.probe import Point, probes
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.switches import SWITCHES
from symfisher.algebra.scalar.tidy import is_zero, length

SMALL = sp.Dummy("epsilon", positive=True)
LOG = sp.Dummy("L", positive=True)
_FAINT = sp.Dummy("faint", positive=True)  # the order of what vanishes faster than any power
_DEPTHS = (1, 2, 4, 6, 9, 13, 18)
_MOST_TERMS, _HIGHEST_MULTIPLIED = 24, 8

Terms = Mapping[sp.Expr, sp.Expr]  # the coefficient of each power
T = TypeVar("T")
_DIGITS, _LONGEST = 80, 5000


class NoExpansionError(Exception):
    """The behaviour of the expression is not known, for the reason that is given."""


class _CancelledError(Exception):
    """The terms that were kept do not show the leading ones."""


class TruncatedSeries(NamedTuple):
    """What is left out is no larger than the powers in `errors`, but for logarithms."""

    terms: Terms
    errors: tuple[sp.Expr, ...] = ()

    @property
    def orders(self) -> tuple[sp.Expr, ...]:
        return (*self.terms, *self.errors)


def single(value: sp.Expr, order: sp.Expr = sp.S.Zero) -> TruncatedSeries:
    return TruncatedSeries({order: value} if value != 0 else {})


def leading_terms(expr: sp.Expr, domain: Domain) -> Terms:
    """Return several terms if the parameters decide which is the largest, and none for 0."""
    expansion = _expansion_over(domain)
    return expansion.read(expr, expansion.leading_terms)


def constant_coefficient(expr: sp.Expr, domain: Domain) -> sp.Expr:
    """Return the term without a power or a logarithm. An order with symbols counts as not 0."""

    def reading(series: TruncatedSeries) -> sp.Expr:
        if any(error.is_number and error <= 0 for error in series.errors):
            raise _CancelledError
        return series.terms.get(sp.S.Zero, sp.S.Zero).xreplace({LOG: sp.S.Zero})

    return _expansion_over(domain).read(expr, reading)


def is_vanishing(expr: sp.Expr, domain: Domain) -> bool:
    """Say whether it tends to 0, as does one that falls too fast to have a leading term."""
    expansion = _expansion_over(domain)
    return expansion.read(expr, expansion.limit_and_rest)[0] == 0


def eventual_sign(coefficient: sp.Expr, domain: Domain) -> int | None:
    return sign_of(with_large_logarithm(coefficient), domain)


def with_large_logarithm(coefficient: sp.Expr) -> sp.Expr:
    """Put in a logarithm that outweighs the constants beside it."""
    return coefficient.xreplace({LOG: sp.Integer(10**9)})


class Expansion:
    """Expands as `symbol` falls to 0. A series of some depth keeps that many sizes of terms."""

    symbol, deepest = SMALL, 4

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self._known: dict[tuple[sp.Expr, int], TruncatedSeries] = {}

    def read(self, expr: sp.Expr, reading: Callable[[TruncatedSeries], T]) -> T:
        """Apply `reading` to the shallowest series of `expr` that has enough terms for it."""
        for depth in (d for d in _DEPTHS if d <= self.deepest):
            try:
                return reading(self.series(expr, depth))
            except _CancelledError:
                continue
            except (TooLargeError, ZeroDivisionError):
                raise NoExpansionError("its terms grow too long") from None
        raise NoExpansionError(f"its first {self.deepest} terms cancel")

    def series(self, expr: sp.Expr, depth: int) -> TruncatedSeries:
        if not self.varies(expr):
            return single(expr)
        if (expr, depth) not in self._known:
            self._known[expr, depth] = self.expand(expr, depth)
        return self._known[expr, depth]

    def varies(self, expr: sp.Basic) -> bool:
        return bool(expr.has(self.symbol))

    def sign(self, order: sp.Expr) -> int | None:
        if order.is_Rational:
            return (order.p > 0) - (order.p < 0)
        return sign_of(order.diff(_FAINT) or order, self.domain)

    def total(self, parts: Sequence[sp.Expr]) -> sp.Expr:
        """Add up the parts of one coefficient."""
        total = sp.Add(*parts)
        return sp.S.Zero if parts[1:] and is_zero(total, self.domain) else total

    def expand(self, expr: sp.Expr, depth: int) -> TruncatedSeries:
        if expr == self.symbol:
            return single(sp.S.One, sp.S.One)
        if expr.is_Add:
            found = self.sum([self.series(term, depth) for term in expr.args], depth)
            # Only what cancels is expanded further, so that the rest stays cheap.
            deeper = [d for d in _DEPTHS if depth < d <= self.deepest]
            is_lost = found.errors and not found.terms
            return self.series(expr, deeper[0]) if is_lost and deeper else found
        if expr.is_Mul:
            return self.product([self.series(factor, depth) for factor in expr.args], depth)
        if isinstance(expr, sp.exp):
            return self._exponential(self.series(expr.exp, depth), depth)
        if expr.is_Pow and self.varies(expr.exp):
            factors = [self.series(expr.exp, depth), self._logarithm(expr.base, depth)]
            return self._exponential(self.product(factors, depth), depth)
        if expr.is_Pow:
            return self._power(self.series(expr.base, depth), expr.exp, depth)
        if isinstance(expr, sp.log):
            return self._logarithm(expr.args[0], depth)
        if isinstance(expr, sp.Sum | sp.Integral):
            raise NoExpansionError(f"{expr} has no closed form")
        moving = [place for place, arg in enumerate(expr.args) if self.varies(arg)]
        if not expr.is_Function or not all(isinstance(expr.args[k], sp.Expr) for k in moving):
            raise NoExpansionError(f"no rule expands {expr}")
        return self._function(expr, moving[-1], depth)

    def leading_terms(self, series: TruncatedSeries) -> Terms:
        lowest = self._lowest(series.terms)
        if not all(any(self.sign(e - order) == 1 for order in lowest) for e in series.errors):
            raise _CancelledError
        return {order: series.terms[order] for order in lowest}

    def leading_term(self, series: TruncatedSeries) -> tuple[sp.Expr, sp.Expr]:
        """Return the order and the coefficient, which for 0 are both 0."""
        first, *rivals = self.leading_terms(series).items() or [(sp.S.Zero, sp.S.Zero)]
        if rivals:
            raise NoExpansionError("either of two terms may be the larger")
        return first

    def limit_and_rest(self, series: TruncatedSeries) -> tuple[sp.Expr, TruncatedSeries]:
        rest = {order: c for order, c in series.terms.items() if order != 0}
        if any(self.sign(order) != 1 for order in rest):
            raise NoExpansionError("a part of it may grow without bound")
        if any(self.sign(error) != 1 for error in series.errors):
            raise _CancelledError
        return series.terms.get(sp.S.Zero, sp.S.Zero), TruncatedSeries(rest, series.errors)

    def sum(self, parts: Sequence[TruncatedSeries], depth: int) -> TruncatedSeries:
        terms = [(order, c, sp.S.One) for part in parts for order, c in part.terms.items()]
        return self._truncated(terms, [error for part in parts for error in part.errors], depth)

    def product(self, factors: Sequence[TruncatedSeries], depth: int) -> TruncatedSeries:
        def times(left: TruncatedSeries, right: TruncatedSeries) -> TruncatedSeries:
            terms = [(a + b, c, d) for a, c in left.terms.items() for b, d in right.terms.items()]
            pairs = ((left, right), (right, left))
            errors = [e + o for a, b in pairs for e in a.errors for o in self._lowest(b.orders)]
            return self._truncated(terms, errors, depth)

        return reduce(times, factors)

    def _lowest(self, orders: Iterable[sp.Expr]) -> tuple[sp.Expr, ...]:
        found = tuple(dict.fromkeys(orders))
        if all(order.is_Rational for order in found):
            return found and (min(found),)
        lowest = (a for a in found if not any(self.sign(a - b) == 1 for b in found if b != a))
        return tuple(lowest) or found

    def _truncated(
        self, terms: list[tuple[sp.Expr, sp.Expr, sp.Expr]], errors: list[sp.Expr], depth: int
    ) -> TruncatedSeries:
        """Each term is an order and two factors, which are multiplied only if it is kept."""
        lowest, parts = self._lowest(map(_expanded, errors)), defaultdict(list)
        for order, *factors in terms:
            parts[_expanded(order)].append(factors)
        waiting = [o for o in parts if not any(self.sign(o - e) in (0, 1) for e in lowest)]
        kept: dict[sp.Expr, sp.Expr] = {}
        while depth and waiting and len(kept) + len(layer := self._lowest(waiting)) <= _MOST_TERMS:
            totals = {order: self.total([a * b for a, b in parts[order]]) for order in layer}
            kept |= (found := {order: c for order, c in totals.items() if c != 0})
            waiting, depth = [order for order in waiting if order not in layer], depth - bool(found)
        return TruncatedSeries(kept, self._lowest([*lowest, *waiting]))

    def _factored(self, series: TruncatedSeries) -> tuple[sp.Expr, sp.Expr, TruncatedSeries]:
        """Write the series as size * SMALL**order * (1 + rest)."""
        order, size = self.leading_term(series)
        if size == 0 or size.has(self.symbol):
            raise NoExpansionError(f"a divisor is led by {size}, which may come near 0")
        others = {o - order: c / size for o, c in series.terms.items() if o != order}
        return size, order, TruncatedSeries(others, tuple(error - order for error in series.errors))

    def _power(self, base: TruncatedSeries, exponent: sp.Expr, depth: int) -> TruncatedSeries:
        if exponent.is_Integer and 0 < exponent <= _HIGHEST_MULTIPLIED:
            return self.product([base] * int(exponent), depth)
        size, order, rest = self._factored(base)
        near_one = self._taylor(X**exponent, sp.S.One, rest, depth)
        return self.product([single(size**exponent, order * exponent), near_one], depth)

    def _logarithm(self, argument: sp.Expr, depth: int) -> TruncatedSeries:
        size, order, rest = self._factored(self.series(argument, depth))
        whole = normal(sp.log(size), self.domain) - order * LOG
        return self.sum([single(whole), self._taylor(sp.log(X), sp.S.One, rest, depth)], depth)

    def _exponential(self, exponent: TruncatedSeries, depth: int) -> TruncatedSeries:
        if self._infinite_side(exponent) == -1:
            return TruncatedSeries({}, (_FAINT,))
        limit, rest = self.limit_and_rest(exponent)
        slow = {log: sp.Dummy() for log in limit.atoms(sp.log) if log.has(LOG)}
        plain = limit.xreplace(slow)
        line = coefficients(plain, LOG) or {2: plain}
        level, slope = (line.get(k, sp.S.Zero) for k in (0, 1))
        is_curved = set(line) - {0, 1} or any(plain.diff(name, 2) for name in slow.values())
        if plain != 0 and (is_curved or len(slow) > 1 or slope.has(*slow.values(), self.symbol)):
            raise NoExpansionError("an exponent is not linear in a logarithm")
        front = single(sp.exp(level.xreplace({name: log for log, name in slow.items()})), -slope)
        return self.product([front, self._taylor(sp.exp(X), sp.S.Zero, rest, depth)], depth)

    def _grows(self, series: TruncatedSeries) -> bool:
        return any(self.sign(order) == -1 for order in series.terms)

    def _infinite_side(self, series: TruncatedSeries) -> int | None:
        """Return 1 or -1 if the series is proved to grow like a power towards that infinity."""
        return (
            eventual_sign(self.leading_term(series)[1], self.domain)
            if self._grows(series)
            else None
        )

    def _taylor(
        self, function: sp.Expr, at: sp.Expr, rest: TruncatedSeries, depth: int
    ) -> TruncatedSeries:
        """Expand a function of X, whose other arguments may vary too, at X = at + rest."""
        parts, power = list[TruncatedSeries](), single(sp.S.One)
        for k in range(depth + 1):
            if (value := taylor_coefficient(function, at, k)) is None:
                if not k:
                    raise NoExpansionError(f"{function.func.__name__} has no value at {at}")
                # Beyond its last derivative, a function is as rough as a square root.
                errors = tuple((k - sp.S.Half) * order for order in rest.orders)
                return self.sum([*parts, TruncatedSeries({}, errors)], depth)
            if k == depth or (
                k > 1 and not self.sum([power, TruncatedSeries({}, rest.errors)], 1).terms
            ):
                break
            parts.append(self.product([self.series(value, depth), power], depth))
            power = self.product([power, rest], depth)
        size = (
            self.series(value, depth)
            if value is not None and self.varies(value)
            else single(sp.S.One)
        )
        return self.sum(
            [*parts, self.product([size, TruncatedSeries({}, power.orders)], depth)], depth
        )

    def _function(self, call: sp.Expr, place: int, depth: int) -> TruncatedSeries:
        z = call.args[place]
        argument = self.series(z, depth)
        if isinstance(call, sp.Abs | sp.sign):
            size, order, rest = self._factored(argument)
            if isinstance(call, sp.sign):
                return single(sp.sign(size))
            return self.product(
                [single(abs(size), order), self.sum([single(sp.S.One), rest], depth)], depth
            )
        if isinstance(call, sp.sin | sp.cos) and self._grows(argument):
            return single(call)
        if side := self._infinite_side(argument):
            if isinstance(call, sp.atan):
                return self.series(side * sp.pi / 2 - sp.atan(1 / z), depth)
            if isinstance(call, sp.erf | sp.erfc | sp.tanh):
                return TruncatedSeries(single(call.func(side * sp.oo)).terms, (_FAINT,))
        if self._grows(argument) or isinstance(call, sp.Heaviside | sp.floor | sp.ceiling | sp.Mod):
            raise NoExpansionError(f"no rule expands {call}")
        limit, rest = self.limit_and_rest(argument)
        if limit.has(LOG):
            raise NoExpansionError(f"no rule expands {call}")
        limit = normal(limit, self.domain)
        if (regular := without_pole(call, place, limit)) is not None:
            return self.series(regular, depth)
        is_main = place == (0 if isinstance(call, sp.lerchphi) else len(call.args) - 1)
        if is_main and limit == 0 and (terms := power_series(call, depth, self.domain)):
            left_out = TruncatedSeries({}, self.series(terms[1], depth).orders)
            return self.sum([self.series(terms[0], depth), left_out], depth)
        return self._taylor(
            call.func(*call.args[:place], X, *call.args[place + 1 :]), limit, rest, depth
        )


def _expanded(order: sp.Expr) -> sp.Expr:
    return order if order.is_Atom else sp.expand_mul(order)


_expansion_over = lru_cache(maxsize=64)(Expansion)


class DeepExpansion(Expansion):
    """A sum that algebra cannot reduce is also tested for 0 at generic points."""

    def __init__(self, domain: Domain) -> None:
        super().__init__(domain)
        # A whole number could be a root of the coefficient.
        self.points: list[Point] = [
            {s: sp.Float(v + int(v.is_Integer) / sp.pi.evalf(), _DIGITS) for s, v in point.items()}
            for point in probes(domain)
        ] or [{}]

    def total(self, parts: Sequence[sp.Expr]) -> sp.Expr:
        total = normal(super().total(parts), self.domain)
        if length(total) > _LONGEST:
            raise TooLargeError
        sums = [f.base if f.is_Pow else f for f in sp.Mul.make_args(total)] if parts[1:] else []
        is_zero = any(s.is_Add and all(_cancels(s, point) for point in self.points) for s in sums)
        return sp.S.Zero if is_zero else total


def precise_value(expr: sp.Expr, point: Point) -> sp.Expr:
    is_slow = expr.has(*BINDERS, sp.Derivative) or not expr.free_symbols <= point.keys()
    return sp.nan if is_slow else expr.xreplace(point).evalf(_DIGITS)


def _cancels(total: sp.Add, point: Point) -> bool:
    if total.has(*SWITCHES):  # it may be 0 in a region only
        return False
    values = [precise_value(term, point) for term in total.args]
    if not all(value.is_number and value.is_finite for value in values):
        return False
    return bool(abs(sp.Add(*values)) * 10 ** (_DIGITS // 2) < max(map(abs, values)))
