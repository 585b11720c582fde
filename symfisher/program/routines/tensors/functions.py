"""Special functions. Each branch gets a harmless argument where it is not taken."""

from typing import Any

from symfisher.program.routines.doubles import digamma, erfc_rest, trigamma
from symfisher.program.routines.tensors import Array, special, xp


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
    return xp.where(x > 0, 1 - small / (1 + small), small / (1 + small))


def logaddexp(a: Array, b: Array) -> Array:
    return xp.where(a > b, a, b) + xp.log1p(xp.exp(xp.where(a > b, b - a, a - b)))


def erfcx(x: Array) -> Array:
    """exp(x^2) erfc(x). The library's own loses its slope for large x."""
    near, far = xp.where(x < 1, x, 0), xp.where(x < 1, 1, x)
    tail = xp.pi**-0.5 / (far + 1 / (2 * far + 2 / erfc_rest(far)))
    return xp.where(x < 1, xp.exp(near * near) * special.erfc(near), tail)


def exp1(x: Array) -> Array:
    """The exponential integral, by its series below 2 and by a continued fraction above."""
    near, far = xp.where(x < 2, x, 1), xp.where(x < 2, 2, x)
    series = fraction = 0.0
    for k in range(26, 0, -1):
        series = near / k * (1 / k - series)
    for k in range(50, 0, -1):
        fraction = k * k / (far + (2 * k + 1) - fraction)
    tail = xp.exp(-far) / (far + 1 - fraction)
    return xp.where(x < 2, series - 0.5772156649015329 - xp.log(near), tail)
