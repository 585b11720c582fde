"""The gamma function and its kin on long numbers, by recurrence and asymptotic series."""

from numpy import floor, nan

from symfisher.program.routines.double_double.arithmetic import (
    blurred,
    exact,
    rounded,
    scaled,
    whole_power,
)
from symfisher.program.routines.double_double.elementary import (
    long_exp,
    long_log,
    long_pi,
    long_pow,
)
from symfisher.program.routines.primitives import Long, Real, item, trips, where


def bernoulli(k: Real) -> Long:
    """B(2k + 2), for k < 15."""
    # fmt: off
    top = item((1, -1, 1, -1, 5, -691, 7, -3617, 43867, -174611, 854513, -236364091, 8553103,
                -23749461029, 8615841276005), k)
    # fmt: on
    bottom = item((6, 30, 42, 30, 66, 2730, 6, 510, 798, 330, 138, 2730, 6, 870, 14322), k)
    return exact(top) / bottom


def steps_up(x: Long) -> Real:
    """How far x is from where the asymptotic series hold."""
    return trips(where(x < -975, 0, 25 - rounded(x)))


def stirling(x: Long) -> Long:
    """log(gamma(x)) for x >= 24."""
    square = 1 / (x * x)
    total = exact(0)
    for k in range(15):
        total = total * square + bernoulli(14 - k) / ((30 - 2 * k) * (29 - 2 * k))
    value = (x - 0.5) * long_log(x) - x + scaled(long_log(2 * long_pi()), -1) + total / x
    return where(x > 23, value, nan)


def rising(x: Long, count: Real) -> Long:
    product = exact(1)
    for k in range(trips(count)):
        product = product * (x + k)
    return product


def long_gamma(x: Long) -> Long:
    count = steps_up(x)
    return long_exp(stirling(x + count)) / rising(x, count)


def long_rgamma(x: Long) -> Long:
    count = steps_up(x)
    return long_exp(-stirling(x + count)) * rising(x, count)


def long_loggamma(x: Long) -> Long:
    count = steps_up(x)
    value = stirling(x + count) - long_log(rising(x, count))
    return where(((x - 1).high == 0) | ((x - 2).high == 0), 0, where(x.high > 0, value, nan))


def long_digamma(x: Long) -> Long:
    count = steps_up(x)
    y = x + count
    square = 1 / (y * y)
    total = exact(0)
    for k in range(15):
        total = (total + bernoulli(14 - k) / (30 - 2 * k)) * square
    for k in range(trips(count)):
        total = total + 1 / (x + k)
    return where(y > 23, long_log(y) - 0.5 / y - total, nan)


def zeta_tail(s: Long, y: Long) -> Long:
    """y^s zeta(s, y) for large y, by the formula of Euler and Maclaurin."""
    square = 1 / (y * y)
    total = y / (s - 1) + 0.5
    term = scaled(s / y, -1)
    for k in range(15):
        total = total + bernoulli(k) * term
        term = term * square * (s + (2 * k + 1)) * (s + (2 * k + 2)) / ((2 * k + 3) * (2 * k + 4))
    return where(y > 23, blurred(total, 2e10 * term), nan)


def long_polygamma(order: Long, x: Long) -> Long:
    n = where((order >= 1) & (order < 1000), floor(rounded(order)), nan)
    count = steps_up(x)
    total = zeta_tail(order + 1, x + count) / whole_power(x + count, n + 1)
    for k in range(trips(count)):
        total = total + 1 / whole_power(x + k, n + 1)
    for k in range(trips(n - 1)):
        total = total * where(k + 1 < n, -2 - k, 1)
    return where((order - n).high == 0, total, nan)


def long_trigamma(x: Long) -> Long:
    return long_polygamma(1, x)


def long_zeta(s: Long, x: Long) -> Long:
    count = steps_up(x)
    total = zeta_tail(s, x + count) * long_pow(x + count, -s)
    for k in range(trips(count)):
        total = total + long_pow(x + k, -s)
    return total
