"""Functions in doubles that languages lack, or compute slowly. None has a loop that varies."""

from numpy import log, log1p

from symfisher.program.routines.primitives import Real, polynomial, where


def digamma(x: Real) -> Real:
    """For x > 0: six steps of the recurrence, taken in pairs, then the asymptotic series."""
    t = 1 / (x + 6)
    series = polynomial(
        t * t,
        (43867 / 14364, -3617 / 8160, 1 / 12, -691 / 32760, 1 / 132, -1 / 240, 1 / 252, -1 / 120),
    )
    pair = x * (x + 5)
    steps = (2 * x + 5) * (1 / pair + (2 * pair + 10) / ((pair + 4) * (pair + 6)))
    return log(x + 6) - t * (0.5 + t * (1 / 12 + t * t * series)) - steps


def bernoulli_series(z: Real) -> Real:
    """The sum of B(2k + 2) z^k, which the asymptotic series of trigamma is made of."""
    return polynomial(
        z,
        (43867 / 798, -3617 / 510, 7 / 6, -691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6),
    )


def trigamma(x: Real) -> Real:
    """For x > 0: six steps of the recurrence, taken in pairs, then the asymptotic series."""
    t = 1 / (x + 6)
    total = t * (1 + t * (0.5 + t * bernoulli_series(t * t)))
    pair = x * (x + 5)
    inverse = 1 / (pair + 6)
    total += inverse * (2 + inverse)
    inverse = 1 / (pair + 4)
    total += inverse * (2 + 9 * inverse)
    inverse = 1 / pair
    total += inverse * (2 + 25 * inverse)
    return total


def trigamma_rest(x: Real) -> Real:
    """trigamma(x) - 1/x - 1/(2 x^2), which falls by 1/(2 x^2 (x + 1)^2) from x to x + 1."""
    t = 1 / (x + 8)
    total = 2 * t * t * t * bernoulli_series(t * t)
    for k in range(8):
        w = 1 / ((x + k) * (x + (k + 1)))
        total += w * w
    return total / 2


def trigamma_gap(x: Real, h: Real) -> Real:
    """trigamma_rest(x) - trigamma_rest(x + h) for h >= 0, with h factored out of every term."""
    y = x + h
    total = 0 * y
    for k in range(8):
        u = 1 / ((x + k) * (x + (k + 1)))
        v = 1 / ((y + k) * (y + (k + 1)))
        total += (x + y + (2 * k + 1)) * u * v * (u + v)
    s = 1 / (x + 8)
    t = 1 / (y + 8)
    p = s * s
    q = t * t
    value = 43867 / 798 * q - 3617 / 510
    slope = 43867 / 798 * p + value
    value = value * q + 7 / 6
    slope = slope * p + value
    value = value * q - 691 / 2730
    slope = slope * p + value
    value = value * q + 5 / 66
    slope = slope * p + value
    value = value * q - 1 / 30
    slope = slope * p + value
    value = value * q + 1 / 42
    slope = slope * p + value
    value = value * q - 1 / 30
    slope = slope * p + value
    value = value * q + 1 / 6
    return h * (total / 2 + s * t * ((p + s * t + q) * value + p * s * (s + t) * slope))


def erfc_rest(x: Real) -> Real:
    """For x >= 1, the d in sqrt(pi) exp(x^2) erfc(x) = 1/(x + 1/(2 x + 2/d)), by interpolation."""
    t = 1 / (x + 2)
    return x + t * polynomial(
        6 * t - 1,
        (
            2.0228597904677881e-10,
            1.242662073142031e-08,
            -1.591136525387574e-08,
            -1.121682666384275e-07,
            1.7889369114890842e-07,
            4.565945171459436e-07,
            -1.0775451771684907e-06,
            -9.161996017785085e-07,
            4.472777906146231e-06,
            -6.70989813783511e-07,
            -1.4066750404022365e-05,
            1.4247314427074095e-05,
            3.3779292870909364e-05,
            -7.404526159702337e-05,
            -5.244873246909687e-05,
            0.0002824958347217178,
            -2.6606743230331194e-05,
            -0.0009256211169493766,
            0.0006656470470453211,
            0.002806455417883508,
            -0.0038047907647724287,
            -0.00847525028356881,
            0.017729200210517375,
            0.028921455222254547,
            -0.0830526660182202,
            -0.14455735777541323,
            0.4732691689494255,
            2.0267596258928897,
        ),
    )


def dilog(z: Real) -> Real:
    """For z <= 1: a series in log(1 - z) between -1 and 1/2, and inversion or reflection beyond."""
    u = -log1p(-where(z < -1, 1 / z, where(z > 0.5, 1 - z, z)))
    total = (
        u
        - u * u / 4
        + u
        * u
        * u
        * polynomial(
            u * u,
            (
                -1.9939295860721074e-14,
                8.921691020456452e-13,
                -4.0647616451442256e-11,
                1.8978869988971e-09,
                -9.185773074661964e-08,
                4.72411186696901e-06,
                -1 / 3600,
                1 / 36,
            ),
        )
    )
    size = log(abs(z) + 1e-300)
    reflected = 1.6449340668482264 - total - size * log1p(-where(z == 1, 0, z))
    inverted = -1.6449340668482264 - size * size / 2 - total
    return where(z < -1, inverted, where(z > 0.5, reflected, total))


def product_error(a: Real, b: Real, product: Real) -> Real:
    """a*b - product exactly, from the halves of each factor."""
    stretched = 134217729 * a
    a_top = stretched - (stretched - a)
    stretched = 134217729 * b
    b_top = stretched - (stretched - b)
    a_rest = a - a_top
    b_rest = b - b_top
    return a_top * b_top - product + a_top * b_rest + a_rest * b_top + a_rest * b_rest
