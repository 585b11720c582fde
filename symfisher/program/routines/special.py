"""Functions that short code calls, for the languages that lack them."""

from numpy import exp, floor, log, log1p, maximum, nan, sin, sqrt, tan
from scipy.special import erfc, loggamma

from symfisher.program.routines.double_double.arithmetic import exact, rounded
from symfisher.program.routines.double_double.elementary import dd_exp
from symfisher.program.routines.double_double.gamma import dd_zeta
from symfisher.program.routines.double_double.special import dd_besseli, dd_besselk
from symfisher.program.routines.doubles import digamma, erfc_rest, trigamma
from symfisher.program.routines.primitives import DoubleDouble, Real, some, where
from symfisher.program.routines.series import repeated_below_zero, upper_moment


def expit(x: Real) -> Real:
    return 1 / (1 + exp(-x))


def logaddexp(a: Real, b: Real) -> Real:
    """log(exp(a) + exp(b)), without overflow."""
    return maximum(a, b) + log1p(exp(-abs(a - b)))


def erfcx(x: Real) -> Real:
    """exp(x^2) erfc(x), without overflow for large x."""
    far = 0.5641895835477563 / (x + 1 / (2 * x + 2 / erfc_rest(x)))
    return where(x < 1, exp(x * x) * erfc(x), far)


def exp1(x: Real) -> Real:
    near = where((x > 0) & (x < 1), x, nan)
    value = near * repeated_below_zero(1, 2, near) - log(near) - 0.5772156649015329
    if some(x >= 1):
        value = where(x >= 1, exp(-x) * upper_moment(x, 1, 0), value)
    return value


def signed_digamma(x: Real) -> Real:
    """For any x, by reflection."""
    turn = 3.141592653589793 * (x - floor(x + 0.5))
    return digamma(where(x > 0, x, 1 - x)) - where(x > 0, 0, 3.141592653589793 / tan(turn))


def signed_trigamma(x: Real) -> Real:
    """For any x, by reflection."""
    ratio = 3.141592653589793 / sin(3.141592653589793 * (x - floor(x + 0.5)))
    value = trigamma(where(x > 0, x, 1 - x))
    return where(x > 0, value, ratio * ratio - value)


def if_accurate(value: Real, magnitude: Real, scale: Real) -> Real:
    """The value, unless its terms are so much larger than the scale that rounding may spoil it."""
    return where(magnitude < 1e6 * abs(scale), value, nan)


def loggamma_step(x: Real, h: Real) -> Real:
    """loggamma(x + h) - loggamma(x), by Stirling's series where they would cancel."""
    y = x + h
    rest = (1 / y - 1 / x) / 12 - (1 / (y * y * y) - 1 / (x * x * x)) / 360
    far = h * log(y) + ((x - 0.5) * log1p(h / x) - h) + rest
    return where((x < 200) | (y < 200), loggamma(y) - loggamma(x), far)


def in_doubles(x: DoubleDouble) -> Real:
    """The nearest double, or nan if a series did not converge."""
    return where(x.error <= 1e-14 * abs(x.high), rounded(x), nan)


def zeta_slope(order: Real, s: Real, x: Real) -> Real:
    """The first or second derivative of zeta(s, x) in s, by differences in about 31 digits."""
    step = exact(2e-8 * (s - 1) / (1 + abs(s - 1)))
    above = dd_zeta(exact(s) + step, exact(x))
    below = dd_zeta(exact(s) - step, exact(x))
    bend = (above + below - 2 * dd_zeta(exact(s), exact(x))) / (step * step)
    return rounded(where(order == 1, (above - below) / (2 * step), bend))


def besseli_scaled(order: Real, x: Real) -> Real:
    """exp(-|x|) besseli(order, x)."""
    return in_doubles(dd_besseli(exact(order), exact(x)) * dd_exp(exact(-abs(x))))


def low_besseli_scaled(order: Real, x: Real) -> Real:
    """exp(-|x|) besseli(order, x) for the order 0 or 1, by its series at 0 or at infinity."""
    size = abs(x)
    near = 1
    far = 1
    for k in range(36):
        j = 36 - k
        near = 1 + near * x * x / (4 * j * (j + order))
        far = 1 + far * ((2 * j - 1) * (2 * j - 1) - 4 * order) / (8 * j * size)
    value = where(size < 20, near * exp(-size), far / sqrt(6.283185307179586 * size))
    return value * where(order == 0, 1, x / where(size < 20, 2, size))


def low_besseli(order: Real, x: Real) -> Real:
    """For the order 0 or 1."""
    return low_besseli_scaled(order, x) * exp(abs(x))


def besselk_scaled(order: Real, x: Real) -> Real:
    """exp(x) besselk(order, x)."""
    return in_doubles(dd_besselk(exact(order), exact(x)) * dd_exp(exact(x)))
