"""When an integral is finite: the order of its integrand at each end of the range."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import sympy as sp

from symfisher.algebra.calculus import substituted, with_exponentials
from symfisher.algebra.conditions import positive
from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.normal import normal, powers
from symfisher.algebra.signs import sign_of
from symfisher.algebra.tidy import is_zero, tidy
from symfisher.expect.terms import Range

_SMALL = sp.Dummy("epsilon", positive=True)
_LOG = sp.Dummy("L", positive=True)  # stands for -log(epsilon)
_WAVE = sp.Dummy("wave", real=True)  # stands for a bounded oscillation
MOST_CANCELLATIONS = 3


@dataclass(frozen=True)
class _Leading:
    """coefficient * epsilon**order as epsilon falls to 0."""

    coefficient: sp.Expr
    order: sp.Expr


class _UnknownError(Exception):
    pass


@lru_cache(maxsize=4096)
def convergence(term: sp.Expr, over: Range) -> tuple[sp.Basic, ...]:
    """The conditions for a finite integral, at the ends where the behaviour is known."""
    found = []
    for end, side in zip(over.ends, (1, -1), strict=True):
        try:
            found.append(_converges_at(term, end, side, over))
        except _UnknownError:
            continue
    return tuple(condition for condition in found if condition is not sp.true)


def exact_convergence(integrand: sp.Expr, over: Range) -> tuple[sp.Basic, ...] | None:
    """The same for a whole integrand, or None unless its behaviour is known at both ends."""
    try:
        found = [
            _converges_at(integrand, end, side, over)
            for end, side in zip(over.ends, (1, -1), strict=True)
        ]
    except _UnknownError:
        return None
    return tuple(condition for condition in found if condition is not sp.true)


def limit_at(expr: sp.Expr, side: int, over: Range) -> sp.Expr | None:
    """The limit at the lower end (side 1) or the upper one (side -1), if it can be found."""
    end = over.ends[side == -1]
    expr = with_exponentials(expr, over.symbol)
    if end.is_infinite and any(e.has(over.symbol) for e in expr.atoms(sp.exp)):
        expr, end, side = expr.xreplace({over.symbol: side * sp.log(over.symbol)}), sp.S.Zero, 1
    try:
        leading = _near(expr, end, side, over)
    except _UnknownError:
        return None
    trend = None if leading.coefficient.has(_WAVE) else sign_of(leading.order, over.outer)
    if trend == 1:
        return sp.S.Zero
    if trend == 0 and not leading.coefficient.has(_LOG):
        return tidy(leading.coefficient, over.outer)
    if trend == 0:
        return (
            limit_at(leading.coefficient, -1, Range(Variable(_LOG, sp.S.Zero), over.outer))
            if over.symbol != _LOG
            else None
        )
    sign = sign_of(leading.coefficient, over.outer)
    return sign * sp.oo if sign and trend else None


def _converges_at(term: sp.Expr, end: sp.Expr, side: int, over: Range) -> sp.Basic:
    exponent, order = sp.S.Zero, sp.Integer(-1 if end.is_infinite else 1)
    factors = powers(term, over.domain).items()
    for base, power in factors:
        if power.has(over.symbol):
            exponent += power * sp.log(base)
    others = [(base, power) for base, power in factors if not power.has(over.symbol)]
    orders = [power * _near(base, end, side, over).order for base, power in others]
    if exponent != 0:
        growth = _near(exponent, end, side, over)
        sign = sign_of(growth.order, over.outer)
        if sign is None or growth.coefficient.has(_LOG if sign == 0 else _WAVE):
            raise _UnknownError
        if sign == -1:
            return positive(-growth.coefficient.xreplace({_LOG: sp.S.One}), over.outer)
    return positive(sp.Add(order, *orders), over.outer)


@lru_cache(maxsize=4096)
def _near(expr: sp.Expr, end: sp.Expr, side: int, over: Range) -> _Leading:
    nearby = -side / _SMALL if end.is_infinite else end + side * _SMALL
    domain = over.outer.extended(Variable(_SMALL, sp.S.Zero))
    return _leading(
        normal(substituted(expr, {over.symbol: nearby}), domain), domain, MOST_CANCELLATIONS
    )


def _leading(expr: sp.Expr, domain: Domain, retries: int) -> _Leading:
    if not expr.has(_SMALL):
        return _Leading(expr, sp.S.Zero)
    if expr == _SMALL:
        return _Leading(sp.S.One, sp.S.One)
    if expr.is_Mul:
        parts = [_leading(factor, domain, retries) for factor in expr.args]
        return _Leading(sp.Mul(*(p.coefficient for p in parts)), sp.Add(*(p.order for p in parts)))
    if expr.is_Pow and not expr.exp.has(_SMALL):
        base = _leading(expr.base, domain, retries)
        return _Leading(base.coefficient**expr.exp, base.order * expr.exp)
    found = _of_sum(expr, domain, retries) if expr.is_Add else _of_function(expr, domain, retries)
    if not is_zero(found.coefficient, domain):
        return found
    if retries == 0:
        raise _UnknownError
    # The leading terms cancel, so the next one is read from the derivative.
    slope = _leading(normal((expr / _SMALL**found.order).diff(_SMALL), domain), domain, retries - 1)
    return _Leading(slope.coefficient / (slope.order + 1), found.order + slope.order + 1)


def _of_sum(expr: sp.Expr, domain: Domain, retries: int) -> _Leading:
    best, *rest = (_leading(term, domain, retries) for term in expr.args)
    for other in rest:
        sign = sign_of(other.order - best.order, domain)
        if sign is None:
            raise _UnknownError
        if sign <= 0:
            best = _Leading(other.coefficient + (best.coefficient if sign == 0 else 0), other.order)
    return best


def _of_function(expr: sp.Expr, domain: Domain, retries: int) -> _Leading:
    values = []
    for argument in expr.args:
        inner = _leading(argument, domain, retries)
        sign = sign_of(inner.order, domain)
        if isinstance(expr, sp.log) and (sign or inner.coefficient.has(_LOG)):
            return _Leading(-inner.order * _LOG if sign else _LOG, sp.S.Zero)
        if (
            isinstance(expr, sp.erf | sp.erfc | sp.atan)
            and sign == -1
            and (side := sign_of(inner.coefficient, domain))
        ):
            return _Leading(expr.func(side * sp.oo), sp.S.Zero)
        if isinstance(expr, sp.sin | sp.cos) and sign == -1:
            return _Leading(_WAVE, sp.S.Zero)
        if sign not in (0, 1) or (sign == 0 and inner.coefficient.has(_LOG)):
            raise _UnknownError
        values.append(inner.coefficient if sign == 0 else sp.S.Zero)
    if not (expr.is_Function or expr.is_Pow):
        raise _UnknownError
    value = expr.func(*(normal(value, domain) for value in values))
    if value.has(sp.nan, sp.zoo, sp.oo, -sp.oo):
        raise _UnknownError
    return _Leading(value, sp.S.Zero)
