"""The elementary functions, on long numbers."""

from numpy import arctan2, floor, log1p, log2, nan, sqrt

from symfisher.program.routines.double_double.arithmetic import blurred, exact, rounded, scaled
from symfisher.program.routines.primitives import Long, Parts, Real, where


def long_pi() -> Long:
    return Parts(1.5707963267948966, 6.123233995736766e-17, 1, 2e-33)


def long_ln2() -> Long:
    return Parts(1.3862943611198906, 4.638093627692599e-17, -1, 2e-33)


def long_floor(x: Long) -> Long:
    whole = exact(floor(rounded(x)))
    return whole + floor(rounded(x - whole))


def long_sqrt(x: Long) -> Long:
    half = floor(x.scale / 2)
    root = scaled(exact(sqrt(x.high * (1 + x.scale - 2 * half))), half)
    step = (x - root * root) / scaled(root, 1)
    return where(abs(x.high) + x.error == 0, x, blurred(root + step, step * step / root))


def doublings(x: Long) -> Real:
    """The whole number n for which exp(x) is nearest to 2^n."""
    return floor(rounded(x) * 1.4426950408889634 + 0.5)


def reduced_expm1(x: Long, n: Real) -> Long:
    """exp(x)/2^n - 1, from Taylor's series at a 256th of the argument."""
    r = scaled(x - n * long_ln2(), -8)
    total = r + 10
    factor = 10.0
    for k in range(8):
        factor = factor * (9 - k)
        total = total * r + factor
    total = total * r / factor
    for _ in range(8):
        total = total * (total + 2)
    return total


def long_exp(x: Long) -> Long:
    n = doublings(x)
    value = scaled(reduced_expm1(x, n) + 1, n)
    vanishes = (n < -1e15) & (x.error < 0.1)
    return where(abs(n) <= 1e15, value, where(vanishes, Parts(0, 0, -1e14, 1), nan))


def long_expm1(x: Long) -> Long:
    return where(abs(x) < 0.34, reduced_expm1(x, 0), long_exp(x) - 1)


def logarithm(x: Long, excess: Long) -> Long:
    """log(x), where excess = x - 1, by a step of Newton's method from the value in doubles."""
    n = floor(x.scale + log2(x.high) + 0.5)
    near = where(n == 0, excess, scaled(x, -n) - 1)
    guess = exact(log1p(rounded(near)))
    back = reduced_expm1(guess, 0)
    step = (near - back) / (back + 1)
    value = n * long_ln2() + guess + step - scaled(step * step, -1)
    return where(x.high > 10 * x.error, value, nan)


def long_log(x: Long) -> Long:
    return logarithm(x, x - 1)


def long_log1p(x: Long) -> Long:
    return logarithm(x + 1, x)


def long_pow(x: Long, y: Long) -> Long:
    size = long_exp(y * long_log(abs(x)))
    n = floor(rounded(y))
    sign = where((y - n).high == 0, 1 - 2 * (n - 2 * floor(n / 2)), nan)
    at_zero = where(y.high > 0, 0, where(y.high == 0, 1, nan))
    return where(abs(x.high) + x.error == 0, at_zero, where(x.high < 0, sign * size, size))


def turned_sine(x: Long, quarters: Real) -> Long:
    """sin(x + quarters * pi/2), by Taylor's series at the nearest multiple of pi/2."""
    n = floor(rounded(x) * 0.6366197723675814 + 0.5)
    r = x - n * scaled(long_pi(), -1)
    turn = n + quarters - 4 * floor((n + quarters) / 4)
    odd = where((turn == 0) | (turn == 2), 1, 0)
    square = r * r
    total = exact(1)
    for k in range(14):
        total = 1 - total * square / ((27 - 2 * k + odd) * (28 - 2 * k + odd))
    sign = where(abs(n) > 1e15, nan, where(turn < 2, 1, -1))
    return sign * where(odd > 0, total * r, total)


def long_sin(x: Long) -> Long:
    return turned_sine(x, 0)


def long_cos(x: Long) -> Long:
    return turned_sine(x, 1)


def long_tan(x: Long) -> Long:
    return long_sin(x) / long_cos(x)


def long_atan2(y: Long, x: Long) -> Long:
    guess = exact(arctan2(rounded(y), rounded(x)))
    sine = long_sin(guess)
    cosine = long_cos(guess)
    step = (y * cosine - x * sine) / (x * cosine + y * sine)
    return blurred(guess + step, step * step * step)


def long_atan(x: Long) -> Long:
    return long_atan2(x, 1)


def long_asin(x: Long) -> Long:
    return long_atan2(x, long_sqrt((1 - x) * (1 + x)))


def long_acos(x: Long) -> Long:
    return long_atan2(long_sqrt((1 - x) * (1 + x)), x)


def long_sinh(x: Long) -> Long:
    grown = long_expm1(abs(x))
    return where(x.high < 0, -0.5, 0.5) * (grown + grown / (grown + 1))


def long_cosh(x: Long) -> Long:
    grown = long_exp(abs(x))
    return scaled(grown + 1 / grown, -1)


def long_tanh(x: Long) -> Long:
    shrunk = long_expm1(-2 * abs(x))
    return where(x.high < 0, 1, -1) * shrunk / (shrunk + 2)


def long_asinh(x: Long) -> Long:
    square = x * x
    return where(x.high < 0, -1, 1) * long_log1p(abs(x) + square / (1 + long_sqrt(1 + square)))


def long_acosh(x: Long) -> Long:
    return long_log1p(x - 1 + long_sqrt((x - 1) * (x + 1)))


def long_atanh(x: Long) -> Long:
    return scaled(long_log1p(2 * x / (1 - x)), -1)
