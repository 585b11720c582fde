"""The elementary functions, on double-doubles."""

from numpy import atan2, floor, log1p, log2, nan, sqrt

from symfisher.program.routines.double_double.arithmetic import dd_widened, exact, rounded, scaled
from symfisher.program.routines.primitives import DoubleDouble, Parts, Real, where


def dd_pi() -> DoubleDouble:
    return Parts(1.5707963267948966, 6.123233995736766e-17, 1, 2e-33)


def dd_euler() -> DoubleDouble:
    return Parts(1.1544313298030657, -9.88583030486129e-18, -1, 2e-33)


def dd_ln2() -> DoubleDouble:
    return Parts(1.3862943611198906, 4.638093627692599e-17, -1, 2e-33)


def dd_floor(x: DoubleDouble) -> DoubleDouble:
    whole = exact(floor(rounded(x)))
    return whole + floor(rounded(x - whole))


def dd_sqrt(x: DoubleDouble) -> DoubleDouble:
    half = floor(x.scale / 2)
    root = scaled(exact(sqrt(x.high * (1 + x.scale - 2 * half))), half)
    step = (x - root * root) / scaled(root, 1)
    return where(abs(x.high) + x.error == 0, x, dd_widened(root + step, step * step / root))


def doublings(x: DoubleDouble) -> Real:
    """The whole number n for which exp(x) is nearest to 2^n."""
    return floor(rounded(x) * 1.4426950408889634 + 0.5)


def reduced_expm1(x: DoubleDouble, n: Real) -> DoubleDouble:
    """exp(x)/2^n - 1, from Taylor's series at a 256th of the argument."""
    r = scaled(x - n * dd_ln2(), -8)
    total = r + 10
    factor = 10.0
    for k in range(8):
        factor = factor * (9 - k)
        total = total * r + factor
    total = total * r / factor
    for _ in range(8):
        total = total * (total + 2)
    return total


def dd_exp(x: DoubleDouble) -> DoubleDouble:
    n = doublings(x)
    value = scaled(reduced_expm1(x, n) + 1, n)
    vanishes = (n < -1e15) & (x.error < 0.1)
    return where(abs(n) <= 1e15, value, where(vanishes, Parts(0, 0, -1e14, 1), nan))


def dd_expm1(x: DoubleDouble) -> DoubleDouble:
    return where(abs(x) < 0.34, reduced_expm1(x, 0), dd_exp(x) - 1)


def logarithm(x: DoubleDouble, excess: DoubleDouble) -> DoubleDouble:
    """log(x), where excess = x - 1, by a step of Newton's method from the value in doubles."""
    n = floor(x.scale + log2(x.high) + 0.5)
    near = where(n == 0, excess, scaled(x, -n) - 1)
    guess = exact(log1p(rounded(near)))
    back = reduced_expm1(guess, 0)
    step = (near - back) / (back + 1)
    value = n * dd_ln2() + guess + step - scaled(step * step, -1)
    return where(x.high > 10 * x.error, value, nan)


def dd_log(x: DoubleDouble) -> DoubleDouble:
    return logarithm(x, x - 1)


def dd_log1p(x: DoubleDouble) -> DoubleDouble:
    return logarithm(x + 1, x)


def signed_power(x: DoubleDouble, y: DoubleDouble, slack: Real) -> DoubleDouble:
    """x^y, where a negative x needs a y within `slack` of a whole number."""
    size = dd_exp(y * dd_log(abs(x)))
    n = floor(rounded(y) + slack)
    sign = where(abs(y - n) <= slack, 1 - 2 * (n - 2 * floor(n / 2)), nan)
    at_zero = where(y.high > 0, 0, where(y.high == 0, 1, nan))
    return where(abs(x.high) + x.error == 0, at_zero, where(x.high < 0, sign * size, size))


def dd_pow(x: DoubleDouble, y: DoubleDouble) -> DoubleDouble:
    return signed_power(x, y, 0)


def dd_whole_pow(x: DoubleDouble, y: DoubleDouble) -> DoubleDouble:
    """For a whole y, or one that has been nudged to see how much the value depends on it."""
    return signed_power(x, y, 1e-4)


def turned_sine(x: DoubleDouble, quarters: Real) -> DoubleDouble:
    """sin(x + quarters * pi/2), by Taylor's series at the nearest multiple of pi/2."""
    n = floor(rounded(x) * 0.6366197723675814 + 0.5)
    r = x - n * scaled(dd_pi(), -1)
    turn = n + quarters - 4 * floor((n + quarters) / 4)
    odd = where((turn == 0) | (turn == 2), 1, 0)
    square = r * r
    total = exact(1)
    for k in range(14):
        total = 1 - total * square / ((27 - 2 * k + odd) * (28 - 2 * k + odd))
    sign = where(abs(n) > 1e15, nan, where(turn < 2, 1, -1))
    return sign * where(odd > 0, total * r, total)


def dd_sin(x: DoubleDouble) -> DoubleDouble:
    return turned_sine(x, 0)


def dd_cos(x: DoubleDouble) -> DoubleDouble:
    return turned_sine(x, 1)


def dd_tan(x: DoubleDouble) -> DoubleDouble:
    return dd_sin(x) / dd_cos(x)


def dd_atan2(y: DoubleDouble, x: DoubleDouble) -> DoubleDouble:
    guess = exact(atan2(rounded(y), rounded(x)))
    sine = dd_sin(guess)
    cosine = dd_cos(guess)
    step = (y * cosine - x * sine) / (x * cosine + y * sine)
    return dd_widened(guess + step, step * step * step)


def dd_atan(x: DoubleDouble) -> DoubleDouble:
    return dd_atan2(x, 1)


def dd_asin(x: DoubleDouble) -> DoubleDouble:
    return dd_atan2(x, dd_sqrt((1 - x) * (1 + x)))


def dd_acos(x: DoubleDouble) -> DoubleDouble:
    return dd_atan2(dd_sqrt((1 - x) * (1 + x)), x)


def dd_sinh(x: DoubleDouble) -> DoubleDouble:
    grown = dd_expm1(abs(x))
    return where(x.high < 0, -0.5, 0.5) * (grown + grown / (grown + 1))


def dd_cosh(x: DoubleDouble) -> DoubleDouble:
    grown = dd_exp(abs(x))
    return scaled(grown + 1 / grown, -1)


def dd_tanh(x: DoubleDouble) -> DoubleDouble:
    shrunk = dd_expm1(-2 * abs(x))
    return where(x.high < 0, 1, -1) * shrunk / (shrunk + 2)


def dd_asinh(x: DoubleDouble) -> DoubleDouble:
    square = x * x
    return where(x.high < 0, -1, 1) * dd_log1p(abs(x) + square / (1 + dd_sqrt(1 + square)))


def dd_acosh(x: DoubleDouble) -> DoubleDouble:
    return dd_log1p(x - 1 + dd_sqrt((x - 1) * (x + 1)))


def dd_atanh(x: DoubleDouble) -> DoubleDouble:
    return scaled(dd_log1p(2 * x / (1 - x)), -1)
