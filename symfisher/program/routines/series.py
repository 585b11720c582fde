"""Functions by series or quadrature. Each serves in doubles, and as dd_<name> on double-doubles.

What a sum leaves out is below exp(-NATS) of it. Where it would be too long, the value is nan.
"""

from numpy import cos, exp, log, log1p, nan, positive, sin, sqrt

from symfisher.program.functions.doubles import gamma
from symfisher.program.routines.primitives import Real, negated, some, trips, where

NATS, EULER, HALF_PI = 40, 0.5772156649015329, 1.5707963267948966
CENTRE = positive  # where a bound on the error would grow although the error does not
SPELLINGS = {
    "NATS": (str(NATS), "76"),
    "EULER": (str(EULER), "dd_euler()"),
    "HALF_PI": (str(HALF_PI), "(dd_pi() / 2)"),
    "CENTRE": ("", "dd_midpoint"),
}
"""What those names stand for in the source, in doubles and in double-doubles."""


def repeated_hyper(a: Real, n: Real, z: Real) -> Real:
    """hyper([a]*n, [a + 1]*n, z) for n imaginary to 4: the sum of (a/(a + k))^n z^k/k!."""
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


def upper_moment(x: Real, n: Real, a: Real) -> Real:
    """The integral over t > 1 of log(t)^(n - 1) t^(a - 1) exp(x - x t)/(n - 1)!.

    It is a Taylor coefficient in a of Legendre's continued fraction, for x >= 1 and x >= 2 a.
    """
    depth = where((x >= 1) & (x >= 2 * a), 8 + NATS / 4 + NATS * NATS / 12 / x, nan)
    count = trips(depth)
    value = 0 * depth
    slope = value
    bend = value
    third = value
    for j in range(trips(count + 1)):
        k = count - j
        step = 1 / (x - a + (2 * k + 1) - value)
        value = where(k > 0, k * (k - a), 1) * step
        first = ((1 + slope) * value - k) * step
        second = ((1 + slope) * first + bend * value) * step
        third = ((1 + slope) * second + bend * first + third * value) * step
        slope = first
        bend = second
    return where(n > 2, where(n > 3, third, bend), where(n > 1, slope, value))


def lerchphi(z: Real, s: Real, a: Real) -> Real:
    """The sum of z^k/(a + k)^s, continued to any z <= 1, for a > 0 and a moderate s > 0."""
    is_near = abs(z) < 0.5
    power = where((s > 0) & (s < 30) & (a > 0), 1, nan * z)
    total = 0 * power
    for k in range(trips(where(is_near, 2 - NATS / log(abs(z) + 1e-300), 0))):
        total = total + power * pow(a + k, -s)
        power = power * z
    if some(negated(is_near)):
        total = where(is_near, total, lerch_integral(where(is_near, 0, z), s, a) + 0 * total)
    return total


def lerch_integral(z: Real, s: Real, a: Real) -> Real:
    """The integral of t^(s - 1) exp(-a t)/(1 - z exp(-t))/gamma(s), by the trapezoidal rule.

    With t = log(1 + exp(u)), every pole is pi away from the line. Beyond `low` and `high` the
    integrand only dies away, and the nodes spread out.
    """
    gap = 1 - z
    pole = log(where(gap > 0, gap, 1))
    rate = where(gap > 0, s, s - 1)
    low = where(pole < 0, pole, 0) - log1p(a) - 1
    high = where(pole > 0, pole, 0) + log1p(1 / a) + 1
    first = low - log1p(NATS / rate)
    step = 8 / (NATS + 4 * s)
    count = (high + log1p((NATS + 4 * s) / a) - first) / step + 2
    count = where((count < 700) & (rate > 0.2) & (gap >= 0), count, nan)
    total = 0 * count
    for k in range(trips(count)):
        v = first + where(count > k, k, 0) * step
        left = exp(low - v)
        right = exp(low - high) / left
        u = v - left + right
        small = exp(-abs(u))
        t = where(u > 0, u, 0) + log1p(small)
        share = where(u > 0, 1 / (1 + gap * small), small / (gap + small))
        term = exp((s - 1) * log(t) - a * t) * share * (1 + left + right)
        total = total + where((count > k) & (t > 1e-300), term, 0)
    return total * step / gamma(s)


def Si(x: Real) -> Real:
    return where(x < 0, -1, 1) * sine_integral(abs(x), 1)


def Ci(x: Real) -> Real:
    return sine_integral(where(x > 0, x, nan), 0)


def sine_integral(x: Real, odd: Real) -> Real:
    """Si(x) if `odd` is 1 and Ci(x) if it is 0: a series, or the continued fraction of E1(i x)."""
    near = where(x < 4, x, 0)
    term = where(odd > 0, near, -near * near / 2)
    total = where(odd > 0, 0, EULER + log(x))
    for k in range(trips(8 + NATS / 4)):
        order = 2 * k + 2 - odd
        total = total + term / order
        term = -term * near * near / ((order + 1) * (order + 2))
    if some(x >= 4):
        far = where(x < 4, 1e9, x)
        count = trips(4 + NATS / 8 + NATS * NATS / 7 / far)
        real_part = 0 * far
        imaginary = real_part
        for j in range(trips(count + 1)):
            k = count - j
            real_part = (2 * k + 1 - CENTRE(real_part)) / far
            imaginary = 1 - CENTRE(imaginary) / far
            size = where(k > 0, k * k, 1) / (far * (real_part * real_part + imaginary * imaginary))
            real_part = real_part * size
            imaginary = -imaginary * size
        sine = HALF_PI + imaginary * cos(far) - real_part * sin(far)
        total = where(
            x < 4, total, where(odd > 0, sine, -real_part * cos(far) - imaginary * sin(far))
        )
    return total
