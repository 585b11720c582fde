"""Times formulas that hold an integral, a series or an implicit root, beside SciPy by hand.

    python benchmarks/integrals.py [part of a name ...]

Each peer is vectorised, and computes only the distinct entries that need a numerical method.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special, stats
from scipy.integrate import nsum, tanhsinh
from scipy.optimize.elementwise import bracket_root, find_root
from timing import Table, best_times, duration, timed

import symfisher as sf

F = sf.families


class Case(NamedTuple):
    """`peer` gives a list, whose first item is the formula's first entry."""

    formula: Callable
    ranges: dict
    peer: Callable
    points: int = 10_000


def integrals(integrand, count, low, high, *parameters):
    """`integrand` takes the number of the entry, the variable, and the parameters."""
    return [
        tanhsinh(lambda x, *at, k=k: integrand(k, x, *at), low, high, args=parameters).integral
        for k in range(count)
    ]


def root(excess, start, *parameters, **limits):
    bracket = bracket_root(excess, start, args=parameters, **limits).bracket
    return find_root(excess, bracket, args=parameters).x


def skew_normal(k, z, a):
    exponent = -(a * a + 0.5) * z * z - special.log_ndtr(a * z)
    return z ** (2 - k) * np.exp(exponent) / (np.pi * np.sqrt(2 * np.pi))


def rice(k, u, b):
    scaled = special.i0e(b * u)
    ratio = special.i1e(b * u) / scaled
    scores = u * ratio - b, u * u - 2 - b * u * ratio
    return scores[k // 2] * scores[k > 0] * u * np.exp(-((u - b) ** 2) / 2) * scaled


def mixture(k, x, w, m):
    first, second = np.log(w) - x * x / 2, np.log1p(-w) - (x - m) ** 2 / 2
    share = special.expit(first - second)
    scores = share / w - (1 - share) / (1 - w), (1 - share) * (x - m)
    return scores[k // 2] * scores[k > 0] * (np.exp(first) + np.exp(second)) / np.sqrt(2 * np.pi)


def exponentiated_weibull(k, t, a):
    log_cdf = np.log(-np.expm1(-t))
    slope = 1 - t + (a - 1) * t / np.expm1(t)
    scores = 1 + np.log(t) * slope, 1 / a + log_cdf, -slope
    return scores[0] * scores[k] * a * np.exp((a - 1) * log_cdf - t)


def gompertz(_, u, c):
    return (1 + np.log1p(u / c) * (1 - c - u)) ** 2 * np.exp(-u)


def negative_binomial(r, p):
    x, r, p = np.arange(200), r[:, None], p[:, None]
    score = special.psi(x + r) - special.psi(r) + np.log(p)
    return [np.sum(stats.nbinom.pmf(x, r, p) * score**2, axis=1)]


def beta_binomial(a, b):
    x, a, b = np.arange(31), a[:, None], b[:, None]
    mass, common = stats.betabinom.pmf(x, 30, a, b), special.psi(a + b) - special.psi(a + b + 30)
    scores = (special.psi(c + y) - special.psi(c) + common for c, y in ((a, x), (b, 30 - x)))
    return [np.sum(mass * score**2, axis=1) for score in scores]


def conway_maxwell(lam, nu):
    x = np.arange(100)
    logs = special.gammaln(x + 1)
    mass = special.softmax(np.outer(np.log(lam), x) - np.outer(nu, logs), axis=1)
    first, second = ((t - (mass @ t)[:, None]) for t in (x, logs))
    pairs = ((first / lam[:, None] ** 2, first), (first, second), (second, second))
    return [np.sum(mass * a * b, axis=1) for a, b in pairs]


def yule_simon(alpha):
    def term(x, alpha):
        score = 1 / alpha + special.psi(alpha + 1) - special.psi(x + alpha + 1)
        return alpha * special.beta(x, alpha + 1) * score**2

    return [nsum(term, 1, np.inf, args=(alpha,), maxterms=2**10, tolerances={"rtol": 1e-10}).sum]


def langevin(m):
    t = root(lambda t, m: 1 / np.tanh(t) - 1 / t - m, 3 * m, m, xmin=1e-3)
    return [1 / t**2 - 1 / np.sinh(t) ** 2]


def gamma_from_means(m1, m2):
    gap = np.log(-m2) - m1
    return [root(lambda a, gap: special.psi(a) - np.log(a) + gap, 0.5 / gap, gap, xmin=0)]


NORMALS = "(w*exp(-x^2/2) + (1 - w)*exp(-(x - m)^2/2))/sqrt(2*pi)"
COUNTS = "gamma(x + r)*p^r*(1 - p)^x/(gamma(r)*x!)"
CASES = {
    "skew normal, shape": Case(
        lambda: F.skewnorm().fix(loc=0, scale=1).fisher(),
        {"a": (-5, 5)},
        lambda a: integrals(skew_normal, 1, -np.inf, np.inf, a),
        2000,
    ),
    "skew normal": Case(
        lambda: F.skewnorm().fisher(),
        {"a": (-5, 5), "scale": (0.5, 2)},
        lambda a, scale: integrals(skew_normal, 3, -np.inf, np.inf, a),
        2000,
    ),
    "Rice": Case(
        lambda: F.rice().fisher(),
        {"b": (0.3, 5), "scale": (0.5, 2)},
        lambda b, scale: integrals(rice, 3, 0, np.inf, b),
    ),
    "normal mixture": Case(
        lambda: sf.Model(pdf=NORMALS, over="x", params="0 < w < 1, m").fisher(),
        {"w": (0.1, 0.9), "m": (0.5, 5)},
        lambda w, m: integrals(mixture, 3, -np.inf, np.inf, w, m),
    ),
    "exponentiated Weibull": Case(
        lambda: F.exponweib().fix(scale=1).fisher()["c"],
        {"a": (0.7, 5), "c": (0.5, 3)},
        lambda a, c: [integrals(exponentiated_weibull, 1, 0, np.inf, a)[0] / c**2],
    ),
    "Gompertz": Case(
        lambda: F.gompertz().fix("c").fisher(),
        {"c": (0.1, 3), "scale": (0.5, 2)},
        lambda c, scale: [integrals(gompertz, 1, 0, np.inf, c)[0] / scale**2],
    ),
    "negative binomial": Case(
        lambda: sf.Model(pdf=COUNTS, over="x in 0..oo", params="r > 0, 0 < p < 1").fisher(),
        {"r": (0.5, 10), "p": (0.3, 0.9)},
        negative_binomial,
    ),
    "beta-binomial": Case(
        lambda: F.betabinom().fix(n=30).fisher(), {"a": (0.5, 8), "b": (0.5, 8)}, beta_binomial
    ),
    "Conway-Maxwell-Poisson": Case(
        lambda: sf.Model(
            pdf="lam^x/x!^nu", over="x in 0..oo", params="lam > 0, nu > 0", normalize=True
        ).fisher(),
        {"lam": (0.5, 6), "nu": (0.7, 2)},
        conway_maxwell,
    ),
    "Yule-Simon": Case(lambda: F.yulesimon().fisher(), {"alpha": (2, 6)}, yule_simon),
    "inverse Langevin": Case(
        lambda: sf.ExponentialFamily(cumulant="log(sinh(t)/t)", params="t > 0").variance_function(),
        {"m": (0.1, 0.9)},
        langevin,
    ),
    "gamma law from its means": Case(
        lambda: sf.ExponentialFamily(
            cumulant="loggamma(a) - a*log(b)", params="a > 0, b > 0"
        ).inverse_mean(),
        {"m1": (-2, -0.2), "m2": (-3, -1)},
        gamma_from_means,
    ),
    "gamma quantile": Case(
        lambda: F.gamma().fix(scale=1).quantile("q"),
        {"a": (0.5, 10), "q": (0.05, 0.95)},
        lambda a, q: [root(lambda x, a, q: special.gammainc(a, x) - q, a, a, q, xmin=0)],
    ),
}


@np.errstate(all="ignore")
def measured(case):
    random, formula = np.random.default_rng(0), case.formula()
    at = {key: random.uniform(*ends, case.points) for key, ends in case.ranges.items()}
    _, wait = timed(lambda: formula.compile()(**{key: x[0] for key, x in at.items()}))
    exec(formula.code("python", name="exported"), space := {})
    functions = {"compiled": formula.compile(), "exported": space["exported"], "peer": case.peer}
    calls = {name: partial(function, **at) for name, function in functions.items()}
    compiled, exported, peer = best_times(calls, fewest_rounds=2).values()
    ratios = calls["compiled"]().reshape(case.points, -1)[:, 0] / calls["peer"]()[0]
    times = map(duration, (wait, compiled / case.points, peer / case.points))
    return (
        case.points,
        *times,
        peer / compiled,
        peer / exported,
        f"{np.median(abs(ratios - 1)):.0e}",
    )


def main(words):
    columns = "points", "first value", "a point", "SciPy", "compiled", "exported", "difference"
    table = Table("The speed of compiled and of exported Python, as shares of SciPy's", *columns)
    for name, case in CASES.items():
        if not words or any(word in name for word in words):
            table.row(name, *measured(case))


if __name__ == "__main__":
    main(sys.argv[1:])
