"""Expansions as a positive symbol falls to 0, in powers of it whose exponents may be symbols.

A coefficient may hold LOG, which stands for minus the logarithm of that symbol, and WAVE, which
stands for a bounded oscillation.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache, reduce

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.normal import normal
from symfisher.algebra.scalar.polynomials import coefficients
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import is_zero

SMALL = sp.Dummy("epsilon", positive=True)
LOG = sp.Dummy("L", positive=True)
WAVE = sp.Dummy("wave", real=True)

DEEPEST = 4
MOST_TERMS = 24
_FAINT = sp.Dummy("faint", positive=True)  # the order of what vanishes faster than any power
_UNDEFINED = (sp.nan, sp.zoo, sp.oo, -sp.oo, sp.Derivative, sp.Subs, sp.DiracDelta)

Terms = Mapping[sp.Expr, sp.Expr]  # the coefficient of each power


class NoExpansionError(Exception):
    """The behaviour of the expression is not known."""


class _CancelledError(Exception):
    """The terms that were kept do not show the leading ones."""


@dataclass(frozen=True)
class _Series:
    """What is left out is no larger than the powers in `errors`, but for logarithms."""

    terms: Terms
    errors: tuple[sp.Expr, ...] = ()

    @property
    def orders(self) -> tuple[sp.Expr, ...]:
        return (*self.terms, *self.errors)


def leading_terms(expr: sp.Expr, domain: Domain) -> Terms:
    """Several if the parameters decide which of them is the largest, and none for 0."""
    for depth in range(1, DEEPEST + 1):
        expander = _Expander(domain, depth)
        try:
            return expander.leading(_series(expr, expander))
        except _CancelledError:
            continue
        except (TooLargeError, ZeroDivisionError):
            break
    raise NoExpansionError


@lru_cache(maxsize=4096)
def _series(expr: sp.Expr, expander: _Expander) -> _Series:
    return expander.expanded(expr)


def _constant(value: sp.Expr, order: sp.Expr = sp.S.Zero) -> _Series:
    return _Series({order: value} if value != 0 else {})


@dataclass(frozen=True)
class _Expander:
    """Each Taylor series is taken to `depth` terms."""

    domain: Domain
    depth: int

    def expanded(self, expr: sp.Expr) -> _Series:
        if not expr.has(SMALL):
            return _constant(expr)
        if expr == SMALL:
            return _constant(sp.S.One, sp.S.One)
        if expr.is_Add:
            return self._sum(_series(term, self) for term in expr.args)
        if expr.is_Mul:
            return reduce(self._product, (_series(factor, self) for factor in expr.args))
        if isinstance(expr, sp.exp):
            return self._exponential(_series(expr.exp, self))
        if expr.is_Pow and expr.exp.has(SMALL):
            logarithm = self._logarithm(_series(expr.base, self))
            return self._exponential(self._product(_series(expr.exp, self), logarithm))
        if expr.is_Pow:
            return self._power(_series(expr.base, self), expr.exp)
        moving = [place for place, arg in enumerate(expr.args) if arg.has(SMALL)]
        if (
            not expr.is_Function
            or len(moving) != 1
            or not isinstance(expr.args[moving[0]], sp.Expr)
        ):
            raise NoExpansionError
        return self._function(expr, moving[0])

    def leading(self, series: _Series) -> Terms:
        lowest = self._lowest(series.terms)
        if not all(any(self._sign(e - order) == 1 for order in lowest) for e in series.errors):
            raise _CancelledError
        return {order: series.terms[order] for order in lowest}

    def _sign(self, expr: sp.Expr) -> int | None:
        return sign_of(sp.diff(expr, _FAINT) or expr, self.domain)

    def _lowest(self, orders: Iterable[sp.Expr]) -> tuple[sp.Expr, ...]:
        found = list(dict.fromkeys(orders))
        return tuple(a for a in found if not any(self._sign(a - b) == 1 for b in found if b != a))

    def _gathered(self, terms: Iterable[tuple[sp.Expr, sp.Expr]], errors: list[sp.Expr]) -> _Series:
        lowest = self._lowest(map(sp.expand_mul, errors))
        parts = defaultdict(list)
        for order, coefficient in terms:
            parts[sp.expand_mul(order)].append(coefficient)
        totals = {
            order: sp.Add(*found)
            for order, found in parts.items()
            if not any(self._sign(order - error) in (0, 1) for error in lowest)
            and not (found[1:] and is_zero(sp.Add(*found), self.domain))
        }
        if len(totals) > MOST_TERMS:
            raise NoExpansionError
        return _Series(totals, lowest)

    def _sum(self, parts: Iterable[_Series]) -> _Series:
        parts = list(parts)
        terms = (term for part in parts for term in part.terms.items())
        return self._gathered(terms, [error for part in parts for error in part.errors])

    def _product(self, left: _Series, right: _Series) -> _Series:
        terms = ((a + b, c * d) for a, c in left.terms.items() for b, d in right.terms.items())
        pairs = ((left, right), (right, left))
        return self._gathered(terms, [e + o for a, b in pairs for e in a.errors for o in b.orders])

    def _first(self, series: _Series) -> tuple[sp.Expr, sp.Expr]:
        """The order and the coefficient of the one leading term."""
        found = self.leading(series)
        if len(found) != 1:
            raise NoExpansionError
        return next(iter(found.items()))

    def _factored(self, series: _Series) -> tuple[sp.Expr, sp.Expr, _Series]:
        """The series as size * SMALL**order * (1 + rest)."""
        order, size = self._first(series)
        if size.has(WAVE):
            raise NoExpansionError
        others = {o - order: c / size for o, c in series.terms.items() if o != order}
        return size, order, _Series(others, tuple(error - order for error in series.errors))

    def _power(self, base: _Series, exponent: sp.Expr) -> _Series:
        if exponent.is_Integer and 0 < exponent <= DEEPEST:
            return reduce(self._product, [base] * int(exponent))
        size, order, rest = self._factored(base)
        near_one = self._taylor(lambda x: x**exponent, sp.S.One, rest)
        return self._product(_constant(size**exponent, order * exponent), near_one)

    def _logarithm(self, argument: _Series) -> _Series:
        size, order, rest = self._factored(argument)
        whole = normal(sp.log(size), self.domain) - order * LOG
        return self._sum([_constant(whole), self._taylor(sp.log, sp.S.One, rest)])

    def _exponential(self, exponent: _Series) -> _Series:
        if (side := self._infinite_side(exponent)) is not None:
            if side != -1:
                raise NoExpansionError
            return _Series({}, (_FAINT,))
        limit, rest = self._limit_and_rest(exponent)
        slow = {log: sp.Dummy() for log in limit.atoms(sp.log) if log.has(LOG)}
        line = coefficients(limit.xreplace(slow), LOG) if limit.has(LOG) else {0: limit}
        if line is None or set(line) - {0, 1} or sp.S(line.get(1, 0)).has(*slow.values(), WAVE):
            raise NoExpansionError
        size = sp.exp(sp.S(line.get(0, 0)).xreplace({name: log for log, name in slow.items()}))
        if len(slow) > 1 or any(limit.xreplace(slow).diff(name, 2) for name in slow.values()):
            raise NoExpansionError
        front = _constant(size, -sp.S(line.get(1, 0)))
        return self._product(front, self._taylor(sp.exp, sp.S.Zero, rest))

    def _infinite_side(self, series: _Series) -> int | None:
        """1 or -1 if the series grows like a power towards that infinity, and else None."""
        if not any(self._sign(order) == -1 for order in series.terms):
            return None
        if not (side := self._sign(self._first(series)[1].xreplace({LOG: sp.Integer(10**9)}))):
            raise NoExpansionError
        return side

    def _limit_and_rest(self, series: _Series) -> tuple[sp.Expr, _Series]:
        rest = {order: c for order, c in series.terms.items() if order != 0}
        if any(self._sign(order) != 1 for order in rest):
            raise NoExpansionError
        if any(self._sign(error) != 1 for error in series.errors):
            raise _CancelledError
        return series.terms.get(sp.S.Zero, sp.S.Zero), _Series(rest, series.errors)

    def _taylor(
        self, function: Callable[[sp.Expr], sp.Expr], at: sp.Expr, rest: _Series
    ) -> _Series:
        x = sp.Dummy(real=True)
        slope, power, parts = function(x), _constant(sp.S.One), []
        for k in range(self.depth):
            slope = slope.diff(x) if k else slope
            value = slope.xreplace({x: at}) / sp.factorial(k)
            if value.has(*_UNDEFINED):
                raise NoExpansionError
            parts.append(self._product(_constant(value), power))
            power = self._product(power, rest) if k + 1 < self.depth else power
        errors = tuple(self.depth * order for order in self._lowest(rest.orders))
        return self._sum([*parts, _Series({}, errors)])

    def _function(self, call: sp.Expr, place: int) -> _Series:
        z = call.args[place]
        argument = _series(z, self)
        if isinstance(call, sp.log):
            return self._logarithm(argument)
        if isinstance(call, sp.Abs):
            size, order, rest = self._factored(argument)
            return self._product(
                _constant(abs(size), order), self._sum([_constant(sp.S.One), rest])
            )
        if isinstance(call, sp.sin | sp.cos) and any(self._sign(o) == -1 for o in argument.terms):
            return _constant(WAVE)
        if (side := self._infinite_side(argument)) is not None:
            if isinstance(call, sp.atan):
                return _series(side * sp.pi / 2 - sp.atan(1 / z), self)
            if isinstance(call, sp.erf | sp.erfc | sp.tanh):
                return _Series(_constant(call.func(side * sp.oo)).terms, (_FAINT,))
            raise NoExpansionError
        limit, rest = self._limit_and_rest(argument)
        if limit.has(LOG) or isinstance(call, sp.sign | sp.Heaviside | sp.floor | sp.ceiling):
            raise NoExpansionError
        limit = normal(limit, self.domain)
        if limit == 0 and place == len(call.args) - 1 and (form := self._near_zero(call)):
            return form

        def function(x: sp.Expr) -> sp.Expr:
            return call.func(*call.args[:place], x, *call.args[place + 1 :])

        return self._taylor(function, limit, rest)

    def _near_zero(self, call: sp.Expr) -> _Series | None:
        """The functions that have no Taylor series where their last argument is 0."""
        a, z = call.args[0], call.args[-1]
        if isinstance(call, sp.gamma):
            return _series(sp.gamma(1 + z) / z, self)
        if not isinstance(call, sp.lowergamma | sp.uppergamma) or self._sign(a) != 1:
            return None
        *kept, next_term = (
            (-1) ** k * z ** (a + k) / (sp.factorial(k) * (a + k)) for k in range(self.depth + 1)
        )
        head = sp.Add(*kept) if isinstance(call, sp.lowergamma) else sp.gamma(a) - sp.Add(*kept)
        return self._sum([_series(head, self), _Series({}, _series(next_term, self).orders)])
