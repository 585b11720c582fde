"""Functions that a loop can run in vector registers, which calls to the C library prevent."""

from numpy import floor, inf, nan

from symfisher.program.routines.doubles import erfc_rest
from symfisher.program.routines.primitives import Real, binade, polynomial, power_of_two, where


def nearest_doublings(x: Real) -> Real:
    return floor(where(x > 800, 800, where(x < -800, -800, x)) * 1.4426950408889634 + 0.5)


def small_expm1(x: Real, n: Real) -> Real:
    """exp(x)/2^n - 1. The first part of log(2) is short enough for its product to be exact."""
    r = where(abs(x) > 800, 0, x - n * 0.6931471803691238 - n * 1.9082149292705877e-10)
    return r + r * r * polynomial(
        r,
        (
            1.6059043836821613e-10,
            2.08767569878681e-09,
            2.505210838544172e-08,
            2.755731922398589e-07,
            2.7557319223985893e-06,
            2.48015873015873e-05,
            0.0001984126984126984,
            0.001388888888888889,
            0.008333333333333333,
            0.041666666666666664,
            0.16666666666666666,
            0.5,
        ),
    )


def exp(x: Real) -> Real:
    n = nearest_doublings(x)
    half = floor(n / 2)
    return (1 + small_expm1(x, n)) * power_of_two(half) * power_of_two(n - half)


def expm1(x: Real) -> Real:
    n = nearest_doublings(x)
    power = power_of_two(n)
    return where(abs(x) > 40, exp(x) - 1, power * small_expm1(x, n) + (power - 1))


def log(x: Real) -> Real:
    shift = where(x < 1e-290, 100, where(x > 1e290, -100, 0))
    moved = x * power_of_two(shift)
    n = binade(moved * 1.4142135623730951)
    f = moved * power_of_two(-n) - 1
    s = f / (2 + f)
    series = polynomial(
        s * s, (2 / 21, 2 / 19, 2 / 17, 2 / 15, 2 / 13, 2 / 11, 2 / 9, 2 / 7, 2 / 5, 2 / 3)
    )
    value = (n - shift) * 0.6931471805599453 + (f - s * (f - s * s * series))
    return where((x > 0) & (x < inf), value, where(x == 0, -inf, where(x > 0, x, nan)))


def log1p(x: Real) -> Real:
    y = 1 + x
    return log(y) + where((y > 0) & (y < inf), (x - (y - 1)) / y, 0)


def gamma(x: Real) -> Real:
    """For x > 0: from a polynomial between 2 and 3, and beyond 10 by Stirling's series."""
    part = x - floor(x)
    value = polynomial(
        part - 0.5,
        (
            3.329125646482475e-08,
            -8.312435079672132e-08,
            1.685124864158984e-07,
            -4.1777172328856477e-07,
            1.0829914823314093e-06,
            -2.5623512284561174e-06,
            7.253750203859473e-06,
            -1.28013080342882e-05,
            6.132998881756122e-05,
            3.941751363613351e-06,
            0.0007544741279764075,
            0.0016074004868597799,
            0.010392403425935072,
            0.028360780594778156,
            0.10967323400215975,
            0.25387124684114376,
            0.6545585779813368,
            0.9347345216260855,
            1.329340388179137,
        ),
    )
    for k in range(7):
        value *= where(x >= k + 3, part + (k + 2), 1)
    value /= where(x < 1, x * (x + 1), where(x < 2, x, 1))
    t = 1 / x
    series = polynomial(
        t * t, (1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
    )
    return where(x < 10, value, exp((x - 0.5) * log(x) - x + t * series) * 2.5066282746310007)


def small_erf(x: Real) -> Real:
    """For |x| <= 1."""
    return x * polynomial(
        x * x,
        (
            5.957176147748911e-11,
            -1.1372848856791674e-09,
            1.4659775274047436e-08,
            -1.6350312701054695e-07,
            1.6461000484121368e-06,
            -1.4925595266831182e-05,
            0.0001205533111164271,
            -0.000854832698083379,
            0.0052239776248180145,
            -0.026866170645076792,
            0.11283791670954879,
            -0.3761263890318375,
            1.1283791670955126,
        ),
    )


def large_erfc(x: Real) -> Real:
    """For x >= 1. It is zero from 28 on, where the ratio must not overflow."""
    x = where(x > 28, 28, x)
    rest = erfc_rest(x)
    inner = 2 * (x * rest + 1)
    return exp(-x * x) * (0.5641895835477563 * inner / (x * inner + rest))


def erf(x: Real) -> Real:
    return where(abs(x) < 1, small_erf(x), where(x < 0, -1, 1) * (1 - large_erfc(abs(x))))


def erfc(x: Real) -> Real:
    tail = large_erfc(abs(x))
    return where(abs(x) < 1, 1 - small_erf(x), where(x < 0, 2 - tail, tail))
