"""Functions by series or quadrature. Each serves in doubles, and as dd_<name> on double-doubles.

What a sum leaves out is below exp(-NATS) of it. Where it would be too long, the value is nan.
"""

from numpy import exp, log, log1p, nan, sqrt

from symfisher.program.routines.primitives import Real, some, trips, where

NATS = 40


def repeated_hyper(a: Real, n: Real, z: Real) -> Real:
    """hyper([a]*n, [a + 1]*n, z) for n up to 4: the sum of (a/(a + k))^n z^k/k!."""
    is_far = (a > 0) & (z > 3 * NATS + 4 * a + 5 * log1p(1 / abs(a)))
    x = where(is_far | (z < 0), 0, z)
    term = 1 + 0 * x
    total = term
    count = poisson_terms(a, x)
    for k in range(trips(count)):
        term = term * x / (k + 1)
        ratio = a / (a + (k + 1))
        square = ratio * ratio
        total = total + term * where(n > 2, square, 1) * where((n == 1) | (n == 3), ratio, square)
    total = total + 0 * count
    if some(z < 0):
        total = where(z < 0, repeated_below_zero(a, n, where(z < 0, -z, 0)), total)
    if some(is_far):
        total = where(is_far, repeated_far_out(a, n, z), total)
    return total


def poisson_terms(a: Real, x: Real) -> Real:
    """How many terms of exp(x) matter, with enough more to pass the poles at a negative a."""
    count = 2 + x + sqrt(2 * NATS * x) + NATS / (3 + log1p(1 / (x + 1e-300))) + (abs(a) - a)
    return where(count < 1200, where(x > 0, count, 0), nan)


def repeated_below_zero(a: Real, n: Real, x: Real) -> Real:
    """repeated_hyper(a, n, -x), by Kummer's series for a derivative of x^-a lowergamma(a, x) in a.

    Its terms are positive. Past `level`, lowergamma has levelled off and only the power changes.
    """
    level = NATS + 8 + abs(a) + sqrt(3 * NATS * abs(a))
    near = where(x > level, level, x)
    shift = a * log(where(x > level, x / level, 1))
    first = where(n > 3, 1, 0 * shift)
    second = where(n > 2, 1, 0) + first * shift
    third = where(n > 1, 1, 0) + (second - first * shift / 2) * shift
    term = 1 + (third - (second / 2 - first * shift / 6) * shift) * shift
    total = term
    count = poisson_terms(a, near)
    for k in range(trips(count)):
        step = 1 / (a + (k + 1))
        ratio = near * step
        share = a * step
        first = ratio * first
        second = ratio * second + share * first
        third = ratio * third + share * second
        term = ratio * term + share * third
        total = total + term
    return total * exp(-near) * exp(-shift) + 0 * count


def repeated_far_out(a: Real, n: Real, z: Real) -> Real:
    """The asymptotic series of repeated_hyper(a, n, z) for large z."""
    first = where(n > 3, a, 0) / z
    second = where(n == 3, a, 0) / z
    third = where(n == 2, a, 0) / z
    term = where(n == 1, a, 0) / z
    total = term
    for k in range(NATS):
        term = ((k + 1 - a) * term + a * third) / z
        third = ((k + 1 - a) * third + a * second) / z
        second = ((k + 1 - a) * second + a * first) / z
        first = (k + 1 - a) * first / z
        total = total + term
    return total * exp(z)
