"""The gamma function and its kin on double-doubles, by recurrence and asymptotic series."""

from numpy import floor, nan

from symfisher.program.routines.double_double.arithmetic import (
    dd_powi,
    dd_widened,
    exact,
    rounded,
    scaled,
)
from symfisher.program.routines.double_double.elementary import (
    dd_exp,
    dd_log,
    dd_pi,
    dd_pow,
)
from symfisher.program.routines.primitives import DoubleDouble, Real, item, trips, where


def bernoulli(k: Real) -> DoubleDouble:
    """B(2k + 2), for k < 15."""
    # fmt: off
    top = item((1, -1, 1, -1, 5, -691, 7, -3617, 43867, -174611, 854513, -236364091, 8553103,
                -23749461029, 8615841276005), k)
    # fmt: on
    bottom = item((6, 30, 42, 30, 66, 2730, 6, 510, 798, 330, 138, 2730, 6, 870, 14322), k)
    return exact(top) / bottom


def steps_up(x: DoubleDouble) -> Real:
    """How far x is from where the asymptotic series hold."""
    return trips(where(x < -975, 0, 25 - rounded(x)))


def stirling(x: DoubleDouble) -> DoubleDouble:
    """log(gamma(x)) for x >= 24."""
    square = 1 / (x * x)
    total = exact(0)
    for k in range(15):
        total = total * square + bernoulli(14 - k) / ((30 - 2 * k) * (29 - 2 * k))
    value = (x - 0.5) * dd_log(x) - x + scaled(dd_log(2 * dd_pi()), -1) + total / x
    return where(x > 23, value, nan)


def rising(x: DoubleDouble, count: Real) -> DoubleDouble:
    product = exact(1)
    for k in range(trips(count)):
        product = product * (x + k)
    return product


def dd_gamma(x: DoubleDouble) -> DoubleDouble:
    count = steps_up(x)
    return dd_exp(stirling(x + count)) / rising(x, count)


def dd_rgamma(x: DoubleDouble) -> DoubleDouble:
    count = steps_up(x)
    return dd_exp(-stirling(x + count)) * rising(x, count)


def dd_loggamma(x: DoubleDouble) -> DoubleDouble:
    count = steps_up(x)
    value = stirling(x + count) - dd_log(rising(x, count))
    return where(((x - 1).high == 0) | ((x - 2).high == 0), 0, where(x.high > 0, value, nan))


def dd_digamma(x: DoubleDouble) -> DoubleDouble:
    count = steps_up(x)
    y = x + count
    square = 1 / (y * y)
    total = exact(0)
    for k in range(15):
        total = (total + bernoulli(14 - k) / (30 - 2 * k)) * square
    for k in range(trips(count)):
        total = total + 1 / (x + k)
    return where(y > 23, dd_log(y) - 0.5 / y - total, nan)


def zeta_tail(s: DoubleDouble, y: DoubleDouble) -> DoubleDouble:
    """y^s zeta(s, y) for large y, by the formula of Euler and Maclaurin."""
    square = 1 / (y * y)
    total = y / (s - 1) + 0.5
    term = scaled(s / y, -1)
    for k in range(15):
        total = total + bernoulli(k) * term
        term = term * square * (s + (2 * k + 1)) * (s + (2 * k + 2)) / ((2 * k + 3) * (2 * k + 4))
    return where(y > 23, dd_widened(total, 2e10 * term), nan)


def dd_polygamma(order: DoubleDouble, x: DoubleDouble) -> DoubleDouble:
    n = where((order >= 1) & (order < 1000), floor(rounded(order)), nan)
    count = steps_up(x)
    total = zeta_tail(order + 1, x + count) / dd_powi(x + count, n + 1)
    for k in range(trips(count)):
        total = total + 1 / dd_powi(x + k, n + 1)
    for k in range(trips(n - 1)):
        total = total * where(k + 1 < n, -2 - k, 1)
    return where((order - n).high == 0, total, nan)


def dd_trigamma(x: DoubleDouble) -> DoubleDouble:
    return dd_polygamma(1, x)


def dd_zeta(s: DoubleDouble, x: DoubleDouble) -> DoubleDouble:
    count = steps_up(x)
    total = zeta_tail(s, x + count) * dd_pow(x + count, -s)
    for k in range(trips(count)):
        total = total + dd_pow(x + k, -s)
    return total
