"""Numbers of two doubles, with an exponent of their own and a bound on their error."""

from numpy import floor, maximum, minimum, nan, sqrt

from symfisher.program.routines.doubles import product_error
from symfisher.program.routines.primitives import (
    DoubleDouble,
    Flag,
    Parts,
    Real,
    binade,
    power_of_two,
    trips,
    where,
)


def balanced(high: Real, low: Real, scale: Real, error: Real) -> DoubleDouble:
    """The number (high + low +- error) * 2^scale, with `high` near 1 and `low` negligible."""
    total = high + low
    size = abs(total) + error
    shift = minimum(maximum(binade(size), -1000), 1000)
    factor = power_of_two(-shift)
    rest = low - (total - high)
    moved = where(size == 0, -1e300, scale + shift)
    return Parts(total * factor, rest * factor, moved, error * factor)


def exact(x: Real) -> DoubleDouble:
    return balanced(x, 0, 0, 0)


def rounded(x: DoubleDouble) -> Real:
    """The nearest double."""
    scale = minimum(maximum(x.scale, -2000), 2000)
    half = floor(scale / 2)
    return x.high * power_of_two(half) * power_of_two(scale - half)


def scaled(x: DoubleDouble, n: Real) -> DoubleDouble:
    """x * 2^n."""
    return Parts(x.high, x.low, x.scale + n, x.error)


def dd_widened(x: DoubleDouble, amount: DoubleDouble) -> DoubleDouble:
    """x +- amount."""
    return dd_add(x, Parts(0, 0, amount.scale, abs(amount.high) + amount.error))


def dd_midpoint(x: DoubleDouble) -> DoubleDouble:
    return balanced(x.high, x.low, x.scale, 0)


def dd_select(test: Flag, yes: DoubleDouble, no: DoubleDouble) -> DoubleDouble:
    return Parts(
        where(test, yes.high, no.high),
        where(test, yes.low, no.low),
        where(test, yes.scale, no.scale),
        where(test, yes.error, no.error),
    )


def dd_neg(x: DoubleDouble) -> DoubleDouble:
    return Parts(-x.high, -x.low, x.scale, x.error)


def dd_abs(x: DoubleDouble) -> DoubleDouble:
    return Parts(abs(x.high), where(x.high < 0, -x.low, x.low), x.scale, x.error)


def dd_add(a: DoubleDouble, b: DoubleDouble) -> DoubleDouble:
    scale = maximum(a.scale, b.scale)
    left = power_of_two(maximum(a.scale - scale, -900))
    right = power_of_two(maximum(b.scale - scale, -900))
    x = a.high * left
    y = b.high * right
    total = x + y
    part = total - x
    lost = (x - (total - part)) + (y - part)
    rounding = 3e-16 * (abs(a.low) * left + abs(b.low) * right + abs(lost))
    dwarfed = where(left * right < 1e-270, minimum(abs(x), abs(y)), 0)
    error = a.error * left + b.error * right + rounding + dwarfed
    return balanced(total, lost + (a.low * left + b.low * right), scale, error)


def dd_sub(a: DoubleDouble, b: DoubleDouble) -> DoubleDouble:
    return dd_add(a, dd_neg(b))


def dd_mul(a: DoubleDouble, b: DoubleDouble) -> DoubleDouble:
    product = a.high * b.high
    lost = product_error(a.high, b.high, product)
    rounding = 6e-16 * (abs(a.low) + abs(b.low) + abs(lost))
    error = a.error * (abs(b.high) + b.error) + b.error * abs(a.high) + rounding
    return balanced(product, lost + (a.high * b.low + a.low * b.high), a.scale + b.scale, error)


def dd_div(a: DoubleDouble, b: DoubleDouble) -> DoubleDouble:
    quotient = a.high / b.high
    product = quotient * b.high
    lost = a.high - product - product_error(quotient, b.high, product)
    rest = (lost + a.low - quotient * b.low) / b.high
    rounding = 6e-16 * (abs(a.low) + abs(b.low) + abs(rest))
    least = abs(b.high) - b.error
    error = where(least > 0, (a.error + abs(quotient) * b.error) / least, nan) + rounding
    return balanced(quotient, rest, a.scale - b.scale, error)


def dd_powi(x: DoubleDouble, n: Real) -> DoubleDouble:
    """For a whole number n >= 1."""
    power = x
    for k in range(trips(n - 1)):
        power = dd_select(k + 1 < n, dd_mul(power, x), power)
    return power


def is_negligible(term: DoubleDouble, total: DoubleDouble) -> Flag:
    """Also true once either is nan, so that a loop ends."""
    return (term.scale < total.scale - 110) | (term.high == 0) | is_nan(term.high + total.high)


def is_nan(x: Real) -> Flag:
    return where(abs(x) >= 0, 0, 1) > 0


def settled(x: DoubleDouble, first: DoubleDouble, second: DoubleDouble, tolerance: Real) -> Real:
    """x as a double if its error is small beside it, or beside sqrt(first * second); else nan."""
    size = (abs(first.high) - first.error) * (abs(second.high) - second.error)
    shift = floor((first.scale + second.scale) / 2) - x.scale
    known = (abs(first.high) > first.error) & (size > 0)
    other = where(known, sqrt(abs(size)) * power_of_two(minimum(maximum(shift, -900), 900)), 0)
    vanishes = (x.scale < -1080) & (x.error < 4)
    return where((x.error <= tolerance * (abs(x.high) + other)) | vanishes, rounded(x), nan)


def nudged(x: Real, amount: Real) -> DoubleDouble:
    return exact(x + amount * where(x == 0, 1, abs(x)))


def at_root(x: DoubleDouble, nearby: DoubleDouble, bits: Real) -> Real:
    """x as a double, if it is so many bits below the value at a point close by; else nan."""
    is_known = abs(nearby.high) > 2 * nearby.error
    is_root = (x.scale < nearby.scale - bits) & is_known & (x.error < 4)
    return where(is_root, where(abs(x.high) > x.error, rounded(x), 0), nan)
