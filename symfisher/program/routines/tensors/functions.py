"""Special functions. Each branch gets a harmless argument where it is not taken."""

import math
from typing import Any

from symfisher.program.routines.doubles import digamma, erfc_rest, trigamma
from symfisher.program.routines.tensors import Array, counting, gamma, special, xp
from symfisher.program.routines.tensors.results import known


def polynomial(x: Array, coefficients: Any) -> Array:
    """The highest power comes first."""
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


def signed_digamma(x: Array) -> Array:
    turn = xp.where(x > 0, 0.5, x - xp.round(x))
    return digamma(xp.where(x > 0, x, 1 - x)) - xp.where(x > 0, 0, xp.pi / xp.tan(xp.pi * turn))


def signed_trigamma(x: Array) -> Array:
    turn, value = xp.where(x > 0, 0.5, x - xp.round(x)), trigamma(xp.where(x > 0, x, 1 - x))
    return xp.where(x > 0, value, (xp.pi / xp.sin(xp.pi * turn)) ** 2 - value)


def polygamma(order: Any, x: Array) -> Array:
    """Far below 0 the library is wrong or slow, so the result is nan there."""
    return special.polygamma(int(order), xp.where(x > -5, x, xp.nan))


def expit(x: Array) -> Array:
    """The library's own loses its slope for large x."""
    small = xp.exp(xp.where(x > 0, -x, x))
    return xp.where(x > 0, 1, small) / (1 + small)


def logaddexp(a: Array, b: Array) -> Array:
    return xp.where(a > b, a, b) + xp.log1p(xp.exp(xp.where(a > b, b - a, a - b)))


def log1p_ratio(u: Array) -> Array:
    """log(1 + u)/u. The series is wide, since the quotient's derivatives cancel near 0."""
    is_small = abs(u) < 0.125
    near, far = xp.where(is_small, u, 0), xp.where(is_small, 1, u)
    series = polynomial(-near, [1 / k for k in range(19, 0, -1)])
    return xp.where(is_small, series, xp.log1p(far) / far)


def expm1_ratio(u: Array) -> Array:
    """(exp(u) - 1)/u. The series is wide, since the quotient's derivatives cancel near 0."""
    is_small = abs(u) < 0.25
    near, far = xp.where(is_small, u, 0), xp.where(is_small, 1, u)
    series = polynomial(near, [1 / math.factorial(k) for k in range(14, 0, -1)])
    return xp.where(is_small, series, xp.expm1(far) / far)


def erfcx(x: Array) -> Array:
    """exp(x^2) erfc(x). The library's own loses its slope for large x."""
    near, far = xp.where(x < 1, x, 0), xp.where(x < 1, 1, x)
    tail = xp.pi**-0.5 / (far + 1 / (2 * far + 2 / erfc_rest(far)))
    return xp.where(x < 1, xp.exp(near * near) * special.erfc(near), tail)


def besseli_scaled(order: int, x: Array) -> Array:
    """exp(-|x|) besseli(order, x), for the orders 0 and 1."""
    return special.i1e(x) if order else special.i0e(x)


def besseli(order: int, x: Array) -> Array:
    return besseli_scaled(order, x) * xp.exp(abs(x))


def gamma_tail(a: Array, x: Array) -> Array:
    """The upper incomplete gamma function for x >= max(a, 1e-4), by a double-exponential rule."""
    u = counting(x, 160) / 16 - 4
    t = xp.exp(u - xp.exp(-u))
    terms = xp.exp((a[..., None] - 1) * xp.log1p(t / x[..., None]) - t) * t * (1 + xp.exp(-u))
    return xp.exp((a - 1) * xp.log(x) - x) * terms.sum(-1) / 16


def gamma_head(a: Array, x: Array) -> Array:
    """The lower incomplete gamma function for x <= a, by its series."""
    ratios = x[..., None] / (a[..., None] + 1 + counting(x, 150))
    series = 1 + xp.exp(xp.cumsum(xp.log(ratios), -1)).sum(-1)
    return xp.where(a < 250, xp.exp(a * xp.log(x) - x) * series / a, xp.nan)


def gamma_parts(a: Array, x: Array) -> Any:
    """Both incomplete gamma functions, for a > 0 and unless both arguments are tiny."""
    is_low, is_known = x < a, (a > 0) & (xp.maximum(a, x) >= 1e-4)
    head, tail = gamma_head(a, xp.where(is_low, x, a)), gamma_tail(a, xp.where(is_low, a, x))
    lower = xp.where(is_low, head, gamma(a) - tail)
    upper = xp.where(is_low, gamma(a) - head, tail)
    return known(is_known, lower), known(is_known, upper)


def exp1(x: Array) -> Array:
    """The exponential integral, by its series near 0."""
    near, far = xp.where(x < 1e-3, x, 1e-3), xp.where(x < 1e-3, 1, x)
    series = near * (1 - near * (1 / 4 - near * (1 / 18 - near * (1 / 96 - near / 600))))
    return xp.where(x < 1e-3, series - 0.5772156649015329 - xp.log(near), gamma_tail(0 * x, far))
