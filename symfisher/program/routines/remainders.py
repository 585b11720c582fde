"""What is left of a function without its leading terms, which short code cancels in algebra.

A function whose name starts with `near_` serves few points, and Python runs it only on those.
"""

from numpy import expm1, log, log1p, maximum, sqrt
from scipy.special import loggamma

from symfisher.program.routines.doubles import digamma
from symfisher.program.routines.primitives import Real, polynomial, where


def digamma_rest(x: Real) -> Real:
    """log(x) - 1/(2 x) - digamma(x), which from x = 2 on is a quotient of polynomials."""
    t = 1 / maximum(x, 2) ** 2
    top = polynomial(
        t,
        (
            0.3284385488747672,
            7.956104223524117,
            26.858840754024587,
            27.825128868014417,
            10.973235279912524,
            1.6904627173985476,
            1 / 12,
        ),
    )
    bottom = polynomial(
        t,
        (
            8.450636824749296,
            119.21425114942797,
            351.50400940351415,
            346.3477817704984,
            133.669759572219,
            20.38555260878256,
            1,
        ),
    )
    return where(x < 2, near_digamma_rest(x), t * top / bottom)


def near_digamma_rest(x: Real) -> Real:
    return log(x) - 0.5 / x - digamma(x)


def loggamma_rest(x: Real) -> Real:
    """loggamma(x) less Stirling's formula, which from x = 2 on is a quotient of polynomials."""
    t = 1 / maximum(x, 2)
    top = polynomial(
        t * t,
        (
            0.14458899167729458,
            4.007521494768631,
            16.023081432003973,
            19.34067446278282,
            8.73117936624969,
            1.5170058945097453,
            1 / 12,
        ),
    )
    bottom = polynomial(
        t * t,
        (
            2.566969129667075,
            53.08086345608579,
            199.2413941755842,
            235.43396491630355,
            105.3725420543881,
            18.237404067450274,
            1,
        ),
    )
    stirling = (x - 0.5) * log(x) - x + log(6.283185307179586) / 2
    return where(x < 2, loggamma(x) - stirling, t * top / bottom)


def digamma_gap(x: Real, h: Real) -> Real:
    """digamma(x + h) - digamma(x) for h >= 0, with h factored out of every term."""
    s = 1 / (x + 12)
    t = 1 / (x + h + 12)
    total = log1p(h * s)
    for k in range(12):
        total += h / (x + h + k) / (x + k)
    slope = 0 * t
    for k in range(2):
        node = (s * s + t * t + (2 * k - 1) * (s * s - t * t) / sqrt(3)) / 2
        slope += polynomial(node, (7 / 12, -691 / 5460, 5 / 132, -1 / 60, 1 / 84, -1 / 60, 1 / 12))
    return total + h * t * s * (1 + (s + t) * slope) / 2


def log_gap(u: Real, logarithm: Real) -> Real:
    """u - log(1 + u), given that logarithm."""
    return where(abs(u) < 0.1, near_log_gap(u), u - logarithm)


def near_log_gap(u: Real) -> Real:
    """For small u, from the series of atanh."""
    w = u / (2 + u)
    square = w * w
    return w * (u - square * polynomial(square, (2 / 13, 2 / 11, 2 / 9, 2 / 7, 2 / 5, 2 / 3)))


def log_rest(u: Real, logarithm: Real) -> Real:
    """(u - log(1 + u))/u^2, given that logarithm. Near 0 it comes from the series of atanh."""
    is_small = abs(u) < 0.1
    t = 1 / (2 + u)
    w = u * t
    series = polynomial(w * w, (2 / 13, 2 / 11, 2 / 9, 2 / 7, 2 / 5, 2 / 3))
    far = where(is_small, 1, u)
    return where(is_small, t - w * t * t * series, (1 - logarithm / far) / far)


def log1p_ratio(u: Real) -> Real:
    """log(1 + u)/u, which is 1 at 0."""
    is_small = abs(u) < 0.001
    far = where(is_small, 1, u)
    series = polynomial(where(is_small, u, 0), (-1 / 6, 1 / 5, -1 / 4, 1 / 3, -1 / 2, 1))
    return where(is_small, series, log1p(far) / far)


def expm1_ratio(u: Real) -> Real:
    """(exp(u) - 1)/u, which is 1 at 0."""
    is_small = abs(u) < 0.001
    far = where(is_small, 1, u)
    series = polynomial(where(is_small, u, 0), (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1))
    return where(is_small, series, expm1(far) / far)


def expm1_rest(u: Real) -> Real:
    """1/u - 1/(exp(u) - 1), which near 0 is a series with Bernoulli's numbers."""
    is_small = abs(u) < 0.5
    near = where(is_small, u, 0)
    far = where(is_small, 1, u)
    series = polynomial(
        near * near,
        (
            1 / 74724249600,
            -691 / 1307674368000,
            1 / 47900160,
            -1 / 1209600,
            1 / 30240,
            -1 / 720,
            1 / 12,
        ),
    )
    return where(is_small, 0.5 - near * series, 1 / far - 1 / expm1(far))
