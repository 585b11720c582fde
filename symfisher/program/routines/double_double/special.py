"""Special functions on double-doubles, by series and continued fractions.

What a series leaves out is added to its error, so one that does not converge gives no number.
"""

from numpy import asinh, floor, log1p, nan, sqrt

from symfisher.program.routines.double_double.arithmetic import (
    dd_midpoint,
    dd_powi,
    dd_widened,
    exact,
    is_negligible,
    rounded,
    scaled,
)
from symfisher.program.routines.double_double.elementary import (
    dd_euler,
    dd_exp,
    dd_log,
    dd_log1p,
    dd_pi,
    dd_pow,
    dd_sqrt,
)
from symfisher.program.routines.double_double.gamma import bernoulli, dd_gamma, dd_rgamma
from symfisher.program.routines.primitives import (
    DoubleDouble,
    Real,
    every,
    some,
    trips,
    where,
)


def series(
    p: Real,
    q: Real,
    a: DoubleDouble,
    b: DoubleDouble,
    c: DoubleDouble,
    u: DoubleDouble,
    v: DoubleDouble,
    z: DoubleDouble,
) -> DoubleDouble:
    """The hypergeometric series in the first p of (a, b, c) over the first q of (u, v)."""
    term = exact(1)
    total = term
    start = where(q > 1, rounded(abs(v) - v), 0) + where(q > 0, rounded(abs(u) - u), 0)
    for k in range(20000):
        ratio = z / (k + 1)
        if some(p > 0):
            ratio = ratio * (a + k)
        if some(p > 1):
            ratio = ratio * (b + k)
        if some(p > 2):
            ratio = ratio * (c + k)
        if some(q > 0):
            ratio = ratio / (u + k)
        if some(q > 1):
            ratio = ratio / (v + k)
        done = is_negligible(term, total) & (2 * k >= start)
        term = where(done, term, term * ratio)
        total = where(done, total, total + term)
        if every(done):
            break
    return where(is_negligible(term, total), dd_widened(total, 1000 * term), nan)


def dd_hyper(
    p: DoubleDouble,
    q: DoubleDouble,
    a: DoubleDouble,
    b: DoubleDouble,
    c: DoubleDouble,
    u: DoubleDouble,
    v: DoubleDouble,
    z: DoubleDouble,
) -> DoubleDouble:
    """The series, after Kummer's or Pfaff's transformation where its terms would alternate."""
    kummer = (p == 1) & (q == 1) & (z.high < 0)
    pfaff = (p == 2) & (q == 1) & (z.high < 0)
    point = where(kummer, -z, where(pfaff, z / (z - 1), z))
    first = where(kummer, u - a, a)
    total = series(rounded(p), rounded(q), first, where(pfaff, u - b, b), c, u, v, point)
    return total * dd_exp(where(kummer, z, where(pfaff, -a * dd_log1p(-z), 0)))


def dd_slow_hyper(
    a: DoubleDouble,
    b: DoubleDouble,
    c: DoubleDouble,
    d: DoubleDouble,
    e: DoubleDouble,
    s: DoubleDouble,
    t: DoubleDouble,
    u: DoubleDouble,
    v: DoubleDouble,
    z: DoubleDouble,
) -> DoubleDouble:
    """hyper([a, b, c, d, e], [s, t, u, v], z), by Levin's extrapolation of 17 partial sums."""
    size = rounded(a * a + b * b + c * c + d * d + e * e + s * s + t * t + u * u + v * v)
    is_rim = (abs(rounded(z - 1)) == 0) & (s + t + u + v - a - b - c - d - e > 0)
    half = 8 + size / 16 + where(z < 0.995, 2.5 / (1 - rounded(z)), 0)
    stride = 2 * trips(where(half < 600, half, 8))
    last_rise = rounded(abs(s) - s + abs(t) - t + abs(u) - u + abs(v) - v)
    probe = 8.0
    top = exact(0)
    bottom = top
    for _ in range(40):  # terms that have become negligible may yet rise again
        top = (a + probe) * (b + probe) * (c + probe) * (d + probe) * (e + probe)
        bottom = (s + probe) * (t + probe) * (u + probe) * (v + probe) * (probe + 1)
        probe = 2 * probe
        last_rise = where((abs(z * top / bottom) > 1) & (last_rise < probe), probe, last_rise)
    term = exact(1)
    total = term
    weight = 1.0
    is_done = term.high == 0
    top = exact(0)
    bottom = top
    rough_top = top
    rough_bottom = top
    for j in range(17):
        for i in range(trips(stride)):
            k = j * stride + i
            above = z * (a + k) * (b + k) * (c + k) * (d + k) * (e + k)
            term = term * above / ((k + 1) * (s + k) * (t + k) * (u + k) * (v + k))
            total = total + term
        is_past = (last_rise < (j + 1) * stride) | (term.high == 0)
        is_done = is_negligible(term, total) & is_past
        if every(is_done):
            break
        share = weight * dd_powi(j + 1, 14) / term
        top = top + share * total
        bottom = bottom + share
        rough_top = rough_top + share * total * (16 - j) / (j + 1)
        rough_bottom = rough_bottom + share * (16 - j) / (j + 1)
        weight = weight * (j - 16) / (j + 1)
    limit = dd_widened(top / bottom, top / bottom - rough_top / rough_bottom)
    converges = (half < 600) & (is_rim | ((z >= -1) & (z < 0.995)))
    return where(is_done, dd_widened(total, 1000 * term), where(converges, limit, nan))


def gamma_series(a: DoubleDouble, x: DoubleDouble) -> DoubleDouble:
    """lowergamma(a, x) / (x^a exp(-x))."""
    term = 1 / a
    total = term
    for k in range(20000):
        term = term * x / (a + (k + 1))
        total = total + term
        if every(is_negligible(term, total) & (a > -k)):
            break
    return where(is_negligible(term, total), dd_widened(total, 1000 * term), nan)


def gamma_fraction(a: DoubleDouble, x: DoubleDouble) -> DoubleDouble:
    """uppergamma(a, x) / (x^a exp(-x)) for x > a, by Legendre's continued fraction."""
    depth = 20 + 450 / rounded(x) + 8 * sqrt(abs(rounded(a)))
    count = trips(where(depth > 20000, 20000, depth))
    tail = dd_widened(0, count)
    for j in range(trips(count)):
        k = count - j
        tail = k * (k - a) / (x - a + (2 * k + 1) - tail)
    return 1 / (x - a + 1 - tail)


def incomplete_gamma(a: DoubleDouble, x: DoubleDouble, side: Real) -> DoubleDouble:
    """The upper function for side = 1, and the lower one for side = -1."""
    far = (x > 4) & (x > a)
    part = gamma_series(where(far, 1, a), where(far, 0, x))
    if some(far):
        part = where(far, gamma_fraction(where(far, a, 1), where(far, x, 1000)), part)
    part = part * dd_pow(x, a) * dd_exp(-x)
    return where(where(far, side, -side) > 0, part, dd_gamma(a) - part)


def dd_uppergamma(a: DoubleDouble, x: DoubleDouble) -> DoubleDouble:
    return incomplete_gamma(a, x, 1)


def dd_lowergamma(a: DoubleDouble, x: DoubleDouble) -> DoubleDouble:
    return incomplete_gamma(a, x, -1)


def error_function(x: DoubleDouble, offset: Real) -> DoubleDouble:
    """erf(x) - offset, from whichever of erf and erfc is the smaller."""
    square = x * x
    far = square > 6
    part = gamma_series(0.5, where(far, 0, square))
    if some(far):
        part = where(far, -gamma_fraction(0.5, where(far, square, 1000)), part)
    limit = where(far, where(x.high < 0, -1, 1), 0)
    return part * x * dd_exp(-square) / dd_sqrt(dd_pi()) + (limit - offset)


def dd_erf(x: DoubleDouble) -> DoubleDouble:
    return error_function(x, 0)


def dd_erfc(x: DoubleDouble) -> DoubleDouble:
    return -error_function(x, 1)


def dd_erfi(x: DoubleDouble) -> DoubleDouble:
    return 2 * x * series(1, 1, 0.5, 0, 0, 1.5, 0, x * x) / dd_sqrt(dd_pi())


def dd_Ei(x: DoubleDouble) -> DoubleDouble:
    far = abs(x) > where(x.high < 0, 4, 100)
    value = dd_euler() + dd_log(abs(x)) + x * series(2, 2, 1, 1, 0, 2, 2, where(far, 0, x))
    if some(far):
        below = -gamma_fraction(0, where(x < -4, -x, 1000))
        above = series(2, 0, 1, 1, 0, 0, 0, where(x > 100, 1 / x, 0)) / x
        value = where(far, dd_exp(x) * where(x.high < 0, below, above), value)
    return value


def dd_exp1(x: DoubleDouble) -> DoubleDouble:
    return where(x.high > 0, -dd_Ei(-x), nan)


def dd_expint(order: DoubleDouble, x: DoubleDouble) -> DoubleDouble:
    """At a whole order and a small x, the gamma function has a pole: use the recurrence."""
    n = floor(rounded(order))
    climbs = ((order - n).high == 0) & (n >= 1) & (n < 20000) & (x <= 4)
    value = dd_exp1(x)
    falling = dd_exp(-x)
    for k in range(trips(where(climbs, n - 1, 0))):
        value = where(k + 1 < n, (falling - x * value) / (k + 1), value)
    return where(climbs, value, dd_pow(x, order - 1) * dd_uppergamma(1 - order, x))


def dd_beta_lower(a: DoubleDouble, b: DoubleDouble, x: DoubleDouble) -> DoubleDouble:
    turned = (b.high > 0) & (x > (a + 1) / (a + b + 2))
    first = where(turned, b, a)
    total = series(2, 1, a + b, 1, 0, first + 1, 0, where(turned, 1 - x, x))
    part = dd_pow(x, a) * dd_pow(1 - x, b) * total / first
    return where(turned, dd_gamma(a) * dd_gamma(b) * dd_rgamma(a + b) - part, part)


def dd_besseli(order: DoubleDouble, x: DoubleDouble) -> DoubleDouble:
    n = where((order - floor(rounded(order))).high == 0, abs(order), order)
    far = x > 45 + n * n / 2
    total = series(0, 1, 0, 0, 0, n + 1, 0, where(far, 0, x * x / 4))
    value = dd_pow(x / 2, n) * dd_rgamma(n + 1) * total
    if some(far):
        total = series(2, 0, 0.5 + n, 0.5 - n, 0, 0, 0, where(far, 0.5 / x, 0))
        value = where(far, dd_exp(x) * total / dd_sqrt(2 * dd_pi() * x), value)
    return value


def dd_besselk_slope(count: DoubleDouble, order: DoubleDouble, x: DoubleDouble) -> DoubleDouble:
    """A derivative in the order: half the integral of t^count exp(order t - x cosh t).

    The trapezoidal rule runs outwards from the peak.
    """
    step = exact(1 / sqrt(70 + 5 * (abs(rounded(order)) + rounded(x))))
    peak = exact(asinh(rounded(order / x)))
    total = exact(0)
    mass = exact(0)
    for side in range(2):
        move = (1 - 2 * side) * step
        ratio = dd_exp(move)
        t = peak + scaled(move, -1)
        grown = dd_exp(t)
        for _ in range(20000):
            term = dd_exp(order * t - scaled(x * (grown + 1 / grown), -1))
            mass = mass + term
            total = total + where(count > 0, term * dd_powi(t, rounded(count)), term)
            if every(is_negligible(term, mass)):
                break
            t = t + move
            grown = grown * ratio
    return where(x.high > 0, scaled(dd_widened(total, 1e-31 * mass) * step, -1), nan)


def dd_besselk(order: DoubleDouble, x: DoubleDouble) -> DoubleDouble:
    return dd_besselk_slope(0, order, x)


def dd_dilog(z: DoubleDouble) -> DoubleDouble:
    """A series in log(1 - z) between -1 and 1/2, and inversion or reflection beyond."""
    low = z < -1
    high = z > 0.5
    u = -dd_log1p(-where(low, 1 / z, where(high, 1 - z, z)))
    total = u - u * u / 4
    term = u
    for k in range(15):
        term = term * u * u / ((2 * k + 2) * (2 * k + 3))
        total = total + bernoulli(k) * term
    total = dd_widened(total, 2e7 * term)
    size = dd_log(abs(z))
    whole = dd_pi() * dd_pi() / 6
    reflected = whole - total - where((z - 1).high == 0, 0, size * dd_log1p(-z))
    return where(low, -whole - size * size / 2 - total, where(high, reflected, total))


def dd_LambertW(x: DoubleDouble) -> DoubleDouble:
    """Halley's method, from the series at the branch point or from a logarithm."""
    v = rounded(x)
    p = sqrt(2 + 5.43656365691809 * v)
    w = exact(
        where(v < -0.25, p * (1 - p / 3) - 1, log1p(v) * (1 - log1p(log1p(v)) / (2 + log1p(v))))
    )
    for _ in range(6):
        w = dd_midpoint(w)
        gap = w - x * dd_exp(-w)
        step = gap / (w + 1 - gap * (w + 2) / (2 * w + 2))
        w = dd_widened(w - step, step)
    return w
