"""Numbers of two doubles, with an exponent of their own and a bound on their error."""

from numpy import floor, maximum, minimum, nan, sqrt

from symfisher.program.routines.doubles import product_error
from symfisher.program.routines.primitives import (
    Flag,
    Long,
    Parts,
    Real,
    binade,
    power_of_two,
    trips,
    where,
)


def balanced(high: Real, low: Real, scale: Real, error: Real) -> Long:
    """The number (high + low +- error) * 2^scale, with `high` near 1 and `low` negligible."""
    total = high + low
    size = abs(total) + error
    shift = minimum(maximum(binade(size), -1000), 1000)
    factor = power_of_two(-shift)
    rest = low - (total - high)
    moved = where(size == 0, -1e300, scale + shift)
    return Parts(total * factor, rest * factor, moved, error * factor)


def exact(x: Real) -> Long:
    return balanced(x, 0, 0, 0)


def rounded(x: Long) -> Real:
    """The nearest double."""
    scale = minimum(maximum(x.scale, -2000), 2000)
    half = floor(scale / 2)
    return x.high * power_of_two(half) * power_of_two(scale - half)


def scaled(x: Long, n: Real) -> Long:
    """x * 2^n."""
    return Parts(x.high, x.low, x.scale + n, x.error)


def blurred(x: Long, amount: Long) -> Long:
    """x +- amount."""
    return add(x, Parts(0, 0, amount.scale, abs(amount.high) + amount.error))


def midpoint(x: Long) -> Long:
    return balanced(x.high, x.low, x.scale, 0)


def chosen(test: Flag, yes: Long, no: Long) -> Long:
    return Parts(
        where(test, yes.high, no.high),
        where(test, yes.low, no.low),
        where(test, yes.scale, no.scale),
        where(test, yes.error, no.error),
    )


def opposite(x: Long) -> Long:
    return Parts(-x.high, -x.low, x.scale, x.error)


def magnitude(x: Long) -> Long:
    return Parts(abs(x.high), where(x.high < 0, -x.low, x.low), x.scale, x.error)


def add(a: Long, b: Long) -> Long:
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


def subtract(a: Long, b: Long) -> Long:
    return add(a, opposite(b))


def multiply(a: Long, b: Long) -> Long:
    product = a.high * b.high
    lost = product_error(a.high, b.high, product)
    rounding = 6e-16 * (abs(a.low) + abs(b.low) + abs(lost))
    error = a.error * (abs(b.high) + b.error) + b.error * abs(a.high) + rounding
    return balanced(product, lost + (a.high * b.low + a.low * b.high), a.scale + b.scale, error)


def divide(a: Long, b: Long) -> Long:
    quotient = a.high / b.high
    product = quotient * b.high
    lost = a.high - product - product_error(quotient, b.high, product)
    rest = (lost + a.low - quotient * b.low) / b.high
    rounding = 6e-16 * (abs(a.low) + abs(b.low) + abs(rest))
    least = abs(b.high) - b.error
    error = where(least > 0, (a.error + abs(quotient) * b.error) / least, nan) + rounding
    return balanced(quotient, rest, a.scale - b.scale, error)


def whole_power(x: Long, n: Real) -> Long:
    """For a whole number n >= 1."""
    power = x
    for k in range(trips(n - 1)):
        power = chosen(k + 1 < n, multiply(power, x), power)
    return power


def is_negligible(term: Long, total: Long) -> Flag:
    """Also true once either is nan, so that a loop ends."""
    return (term.scale < total.scale - 110) | (term.high == 0) | is_nan(term.high + total.high)


def is_nan(x: Real) -> Flag:
    return where(abs(x) >= 0, 0, 1) > 0


def settled(x: Long, first: Long, second: Long, tolerance: Real) -> Real:
    """x as a double if its error is small beside it, or beside sqrt(first * second); else nan."""
    size = (abs(first.high) - first.error) * (abs(second.high) - second.error)
    shift = floor((first.scale + second.scale) / 2) - x.scale
    known = (abs(first.high) > first.error) & (size > 0)
    other = where(known, sqrt(abs(size)) * power_of_two(minimum(maximum(shift, -900), 900)), 0)
    vanishes = (x.scale < -1080) & (x.error < 4)
    return where((x.error <= tolerance * (abs(x.high) + other)) | vanishes, rounded(x), nan)


def nudged(x: Real, amount: Real) -> Long:
    return exact(x + amount * where(x == 0, 1, abs(x)))


def at_root(x: Long, nearby: Long) -> Real:
    """x as a double, if it is negligible beside the value at a point close by; else nan."""
    is_root = (x.scale < nearby.scale - 22) & (abs(nearby.high) > 2 * nearby.error) & (x.error < 4)
    return where(is_root, where(abs(x.high) > x.error, rounded(x), 0), nan)
