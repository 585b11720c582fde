"""What special functions are like near a point: their Taylor series, poles and branch points."""

from __future__ import annotations

from functools import lru_cache

import sympy as sp
from sympy.functions.special.bessel import BesselBase

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.calculus import derivative, is_undefined, substitute
from symfisher.algebra.scalar.recurrences import by_recurrence
from symfisher.algebra.scalar.signs import sign_of

X = sp.Dummy("x", real=True)
_QUOTIENTS = {
    sp.tan: sp.sin(X) / sp.cos(X),
    sp.cot: sp.cos(X) / sp.sin(X),
    sp.sec: 1 / sp.cos(X),
    sp.csc: 1 / sp.sin(X),
    sp.coth: sp.cosh(X) / sp.sinh(X),
    sp.csch: 1 / sp.sinh(X),
    sp.sinc: sp.sin(X) / X,
}


@lru_cache(maxsize=4096)
def taylor_coefficient(function: sp.Expr, at: sp.Expr, order: int) -> sp.Expr | None:
    """Return that of a function of X, or None if it has no such derivative there."""
    value = substitute(_derivative(function, order), {X: at})
    is_unknown = value.has(sp.Derivative, sp.Subs) and not isinstance(
        function, BesselBase | sp.zeta
    )
    return None if is_unknown or is_undefined(value) else value / sp.factorial(order)


@lru_cache(maxsize=4096)
def _derivative(function: sp.Expr, order: int) -> sp.Expr:
    return sp.expand_mul(derivative(_derivative(function, order - 1), X)) if order else function


def without_pole(call: sp.Expr, place: int, limit: sp.Expr) -> sp.Expr | None:
    """Rewrite the call so that any pole, as the argument at `place` nears `limit`, is a divisor."""
    if call.func in _QUOTIENTS:
        return _QUOTIENTS[call.func].xreplace({X: call.args[0]})
    if isinstance(call, sp.beta | sp.factorial | sp.binomial):
        return call.rewrite(sp.gamma, deep=False)
    if not (limit.is_Integer and limit <= 0):
        return None
    if isinstance(call, sp.loggamma):
        return sp.log(sp.gamma(*call.args))
    has_pole = (call.func, place) in ((sp.gamma, 0), (sp.polygamma, 1), (sp.lowergamma, 0))
    return by_recurrence(call, call.args[place] + 1, -1) if has_pole else None


def power_series(call: sp.Expr, count: int, domain: Domain) -> tuple[sp.Expr, sp.Expr] | None:
    """Return the first terms at 0 where derivatives do not give them, and the size of the rest."""
    a, z = call.args[0], call.args[-1]
    if isinstance(call, sp.polylog):
        return sp.Add(*(z**k / sp.S(k) ** a for k in range(1, count + 1))), z ** (count + 1)
    if isinstance(call, sp.lerchphi):
        return sp.Add(*(a**k / (z + k) ** call.args[1] for k in range(count))), a**count
    if isinstance(call, sp.Ci | sp.Si):
        is_odd = isinstance(call, sp.Si)
        orders = range(2 - is_odd, 2 * count, 2)
        head = sp.Add(*((-1) ** (k // 2) * z**k / (k * sp.factorial(k)) for k in orders))
        return head + (0 if is_odd else sp.EulerGamma + sp.log(z)), z ** (2 * count)
    if isinstance(call, sp.hyper):
        ratios = (
            sp.prod(sp.rf(p, k) for p in a) / sp.prod(sp.rf(q, k) for q in (*call.bq, 1))
            for k in range(count)
        )
        return sp.Add(*(ratio * z**k for k, ratio in enumerate(ratios))), z**count
    if isinstance(call, sp.expint) and a.is_number:
        found = _incomplete_gamma(1 - a, z, count)
        return z ** (a - 1) * found[0], z ** (a - 1) * found[1]
    if isinstance(call, sp.lowergamma | sp.uppergamma) and (a.is_number or sign_of(a, domain) == 1):
        head, rest = _incomplete_gamma(a, z, count)
        return head if isinstance(call, sp.uppergamma) else sp.gamma(a) - head, rest
    if isinstance(call, sp.besseli | sp.besselj) and not a.is_Integer:
        sign = 1 if isinstance(call, sp.besseli) else -1
        return _bessel(a, z, count, sign) / sp.gamma(a + 1), z ** (a + 2 * count)
    if isinstance(call, sp.besselk) and a.is_Integer:
        n, half = abs(int(a)), z / 2
        poles = (
            (-1) ** k * sp.gamma(n - k) / sp.factorial(k) * half ** (2 * k - n) for k in range(n)
        )
        logs = (
            (sp.polygamma(0, k + 1) + sp.polygamma(0, n + k + 1) - 2 * sp.log(half))
            * half ** (2 * k + n)
            / (sp.factorial(k) * sp.factorial(n + k))
            for k in range(count)
        )
        return (sp.Add(*poles) + (-1) ** n * sp.Add(*logs)) / 2, z ** (n + 2 * count)
    if isinstance(call, sp.besselk) and (side := sign_of(a, domain)):
        head = sp.Add(*(sp.gamma(-order) * _bessel(order, z, count, 1) for order in (a, -a)))
        return head / 2, z ** (2 * count - side * a)
    return None


def _incomplete_gamma(a: sp.Expr, z: sp.Expr, count: int) -> tuple[sp.Expr, sp.Expr]:
    """The upper function has a logarithm in place of a term that would divide by 0."""
    is_pole = a.is_Integer and a <= 0
    count += int(-a) if is_pole else 0
    terms = (
        (-1) ** k
        / sp.factorial(k)
        * (sp.polygamma(0, k + 1) - sp.log(z) if a + k == 0 else -(z ** (a + k)) / (a + k))
        for k in range(count)
    )
    return sp.Add(0 if is_pole else sp.gamma(a), *terms), z ** (a + count)


def _bessel(order: sp.Expr, z: sp.Expr, count: int, sign: int) -> sp.Expr:
    terms = (
        sign**k * (z / 2) ** (order + 2 * k) / (sp.factorial(k) * sp.rf(order + 1, k))
        for k in range(count)
    )
    return sp.Add(*terms)
