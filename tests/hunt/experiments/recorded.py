"""Groups, order statistics and censoring, of lifetimes with and without point masses.

The information is the curvature of the expected log-likelihood, which needs no hazard.
"""

from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import Any

import numpy as np
from scipy import linalg, stats

from .case import Case

_T = np.linspace(-2.8, 2.8, 225)
LEVELS = 1 / (1 + np.exp(-np.pi * np.sinh(_T)))
WEIGHTS = np.pi * np.cosh(_T) * LEVELS * LEVELS[::-1] * (_T[1] - _T[0])


@dataclass(frozen=True)
class Life:
    """`law` gives a frozen SciPy law, from which the share `cured` never fails."""

    code: str
    at: dict
    law: Any
    is_positive: bool = True
    cured: Any = lambda at: 0.0

    def above(self, at, x):
        return self.cured(at) + (1 - self.cured(at)) * self.law(at).sf(x)

    def below(self, at, x):
        return (1 - self.cured(at)) * self.law(at).cdf(x)

    def logpdf(self, at, x):
        return np.log1p(-self.cured(at)) + self.law(at).logpdf(x)

    def quantile(self, at, level):
        return self.law(at).ppf(np.minimum(level / (1 - self.cured(at)), 1 - 1e-15))


def _typed(way, text, params, over="x > 0"):
    return f'sf.Model({way}="{text}", over="{over}", params="{params}")'


LIVES = [
    Life(_typed("hazard", "1/s", "s > 0"), {"s": 1.4}, lambda a: stats.expon(scale=a["s"])),
    Life(
        _typed("survival", "exp(-(x/s)^a)", "a > 0, s > 0"),
        {"a": 1.6, "s": 1.2},
        lambda a: stats.weibull_min(a["a"], scale=a["s"]),
    ),
    Life(
        _typed("pdf", "x/s^2*exp(-x^2/(2*s^2))", "s > 0"),
        {"s": 0.8},
        lambda a: stats.rayleigh(scale=a["s"]),
    ),
    Life(
        _typed("survival", "(1 + x/s)^(-a)", "a > 0, s > 0"),
        {"a": 2.5, "s": 2.0},
        lambda a: stats.lomax(a["a"], scale=a["s"]),
    ),
    Life(
        _typed("cdf", "1/(1 + (x/s)^(-a))", "a > 0, s > 0"),
        {"a": 2.2, "s": 1.1},
        lambda a: stats.fisk(a["a"], scale=a["s"]),
    ),
    Life(
        _typed("hazard", "a*exp(x/s)/s", "a > 0, s > 0"),
        {"a": 0.6, "s": 1.3},
        lambda a: stats.gompertz(a["a"], scale=a["s"]),
    ),
    Life(
        _typed("cdf", "exp(-(x/s)^(-a))", "a > 0, s > 0"),
        {"a": 2.4, "s": 0.9},
        lambda a: stats.invweibull(a["a"], scale=a["s"]),
    ),
    Life(
        _typed("pdf", "exp(-(log(x) - m)^2/(2*s^2))/(x*s*sqrt(2*pi))", "m, s > 0"),
        {"m": 0.2, "s": 0.7},
        lambda a: stats.lognorm(a["s"], scale=np.exp(a["m"])),
    ),
    Life(
        _typed("pdf", "x^2*exp(-x/s)/(2*s^3)", "s > 0"),
        {"s": 0.5},
        lambda a: stats.gamma(3, scale=a["s"]),
    ),
    Life(
        _typed("pdf", "exp(-(x - m)^2/(2*s^2))/(s*sqrt(2*pi))", "m, s > 0", "x"),
        {"m": 0.9, "s": 0.7},
        lambda a: stats.norm(a["m"], a["s"]),
        is_positive=False,
    ),
    Life(
        _typed("cdf", "1 - exp(-exp((x - m)/s))", "m, s > 0", "x"),
        {"m": 1.2, "s": 0.6},
        lambda a: stats.gumbel_l(a["m"], a["s"]),
        is_positive=False,
    ),
    Life(
        _typed("cdf", "1/(1 + exp(m - x))", "m", "x"),
        {"m": 0.8},
        lambda a: stats.logistic(a["m"]),
        is_positive=False,
    ),
]
CURED = [
    Life(
        _typed("survival", "q + (1 - q)*exp(-x/s)", "0 < q < 1, s > 0"),
        {"q": 0.2, "s": 1.2},
        lambda a: stats.expon(scale=a["s"]),
        cured=lambda a: a["q"],
    ),
    Life(
        _typed("survival", "q + (1 - q)/(1 + (x/s)^2)", "0 < q < 1, s > 0"),
        {"q": 0.15, "s": 0.9},
        lambda a: stats.fisk(2, scale=a["s"]),
        cured=lambda a: a["q"],
    ),
]
LIMITS = [
    (_typed("pdf", "h*exp(-h*x)", "h > 0"), {"h": 0.6}, lambda a: stats.expon(scale=1 / a["h"])),
    (_typed("pdf", "1/h", "h > 0", "0 < c < h"), {"h": 2.5}, lambda a: stats.uniform(0, a["h"])),
    (_typed("pdf", "1/h", "h > 0", "1 < c < 1 + h"), {"h": 2}, lambda a: stats.uniform(1, a["h"])),
    (_typed("survival", "1/(1 + x)^h", "h > 0"), {"h": 1.5}, lambda a: stats.lomax(a["h"])),
]


def curvature(expected, params):
    """`expected(true)` is the mean log-likelihood, as a function of the point."""

    @np.errstate(all="ignore")
    def information(at):
        mean, steps = expected(at), {name: 2e-3 * abs(at[name]) for name in params}

        def bend(p, q, k):
            def moved(i, j):
                there = at | {p: at[p] + i * k * steps[p]}
                return i * j * mean(there | {q: there[q] + j * k * steps[q]})

            total = sum(moved(i, j) for i, j in product((1, -1), repeat=2))
            return -total / (4 * k * k * steps[p] * steps[q])

        return np.array([[(4 * bend(p, q, 1) - bend(p, q, 2)) / 3 for q in params] for p in params])

    return information


def _life(rng, lives):
    """Now and then in other parameters, or with a known one."""
    life = rng.choice(lives)
    if "s" not in life.at or rng.random() > 0.3:
        return life, ""
    if len(life.at) > 1 and rng.random() < 0.5:
        at = {name: x for name, x in life.at.items() if name != "s"}
        return replace(life, at=at, law=lambda a: life.law(a | {"s": 1.25})), ".fix(s=1.25)"
    at = {name: x for name, x in life.at.items() if name != "s"} | {"r": 1 / life.at["s"]}
    change = '.reparametrize({"s": "1/r"}, params="r > 0")'
    return replace(life, at=at, law=lambda a: life.law(a | {"s": 1 / a["r"]})), change


def _case(rng, kind, life, change, method, known, expected):
    code = life.code + (method + change if rng.random() < 0.5 else change + method)
    params = tuple(life.at)
    return Case(kind, code, params, life.at | known, curvature(expected, params), 2e-6)


def _log_mean(weights, logs):
    return np.sum(np.where(weights > 1e-25, weights * np.where(np.isfinite(logs), logs, 0), 0))


def groups(rng):
    life, change = _life(rng, LIVES + CURED)
    cuts = sorted(rng.sample([0.3, 0.5, 0.8, 1.2, 1.7, 2.3], rng.randint(len(life.at), 4)))
    named = {f"c{k}": cut for k, cut in enumerate(cuts)} if rng.random() < 0.5 else {}

    def expected(true):
        def chances(at):
            return np.diff([0, *life.below(at, np.array([true[c] for c in named] or cuts)), 1])

        return lambda at: chances(true) @ np.log(chances(at))

    method = f".grouped({list(named) or cuts})"
    return _case(rng, "groups", life, change, method, named, expected)


def random_limits(rng):
    (life, change), (code, known, limit) = _life(rng, LIVES + CURED), rng.choice(LIMITS)

    def expected(true):
        c, share = limit(true).ppf(LEVELS), 1 - life.cured(true)
        edges = [0, *life.below(true, np.array(limit(true).support())), share]
        x = [life.quantile(true, a + (b - a) * LEVELS) for a, b in pairwise(edges)]
        seen = np.diff(edges)[:, None] * WEIGHTS * limit(true).sf(x)
        hidden = WEIGHTS * life.above(true, c)
        return lambda at: (
            _log_mean(seen, life.logpdf(at, x)) + _log_mean(hidden, np.log(life.above(at, c)))
        )

    return _case(rng, "random limit", life, change, f".censored(upper={code})", known, expected)


def quantiles(rng):
    (life, change), level = _life(rng, LIVES + CURED), rng.choice([0.25, 0.5, 0.7])
    known = {"p": level} if rng.random() < 0.5 else {}

    def expected(true):
        p = true.get("p", level)
        x, c = life.quantile(true, p * LEVELS), life.quantile(true, p)
        return lambda at: (
            p * _log_mean(WEIGHTS, life.logpdf(at, x)) + (1 - p) * np.log(life.above(at, c))
        )

    method = f".censored(quantile={'p' if known else level!r})"
    return _case(rng, "quantile", life, change, method, known, expected)


def failures(rng):
    """The first few, with removals or without, perhaps only up to a fixed time."""
    life, change = _life(rng, LIVES + CURED)
    count, way = rng.choice([2, 3, 5, 9, 14]), rng.choice(["removals", "numbers", "names"])
    removals = [rng.choice([0, 0, 1, 3]) * (way == "removals") for _ in range(count - 1)]
    removals.append(rng.choice([0, 1, 2, 7]))
    n, end = count + sum(removals), rng.choice([np.inf, np.inf, 1.5])
    sizes = n - np.arange(count) - np.cumsum([0, *removals[:-1]])
    generator = np.diag(-1.0 * sizes) + np.diag(sizes[:-1], 1)

    def states(level):
        return linalg.expm(-np.log1p(-level) * generator)[0]

    def expected(true):
        top = min(life.below(true, end), 1 - 1e-15)
        rates = np.array([states(u) * sizes / (1 - u) for u in top * LEVELS]).T * top * WEIGHTS
        x, left = life.quantile(true, top * LEVELS), states(top) @ sizes
        return lambda at: (
            _log_mean(rates.sum(axis=0), life.logpdf(at, x))
            + _log_mean(removals @ rates, np.log(life.above(at, x)))
            + (left * np.log(life.above(at, end)) if left > 1e-12 else 0)
        )

    known = {"n": n, "d": count} if way == "names" else {}
    plan = {"removals": f"removals={removals}", "names": 'n="n", first="d"'}
    methods = [f".order_statistics({plan.get(way, f'n={n}, first={count}')})"]
    methods.insert(rng.randint(0, 1), f".censored(upper={end})" * (end != np.inf))
    return _case(rng, "first failures", life, change, "".join(methods), known, expected)


def ranks(rng):
    (life, change), n = _life(rng, LIVES), rng.choice([3, 5, 8, 12])
    chosen = sorted(rng.sample(range(1, n + 1), rng.randint(2, 3)))

    def expected(true):
        def rank(k, size):
            return stats.beta(k, size - k + 1).pdf(LEVELS) * WEIGHTS

        x = life.quantile(true, LEVELS)
        y = life.quantile(true, 1 - np.outer(LEVELS[::-1], LEVELS[::-1]))

        def mean(at):
            total = sum(_log_mean(rank(k, n), life.logpdf(at, x)) for k in chosen)
            total += (chosen[0] - 1) * _log_mean(rank(chosen[0], n), np.log(life.below(at, x)))
            total += (n - chosen[-1]) * _log_mean(rank(chosen[-1], n), np.log(life.above(at, x)))
            between = np.log(life.above(at, x)[:, None] - life.above(at, y))
            for a, b in pairwise(chosen):
                total += (b - a - 1) * _log_mean(np.outer(rank(a, n), rank(b - a, n - a)), between)
            return total

        return mean

    method = f".order_statistics(n={n}, ranks={chosen})"
    return _case(rng, "ranks", life, change, method, {}, expected)


def ties(rng):
    """Order statistics of groups, by every outcome of the sample."""
    (life, change), n = _life(rng, LIVES + CURED), rng.randint(2, 5)
    cuts, rank = sorted(rng.sample([0.4, 0.9, 1.3, 2], rng.randint(2, 3))), rng.randint(1, n)
    is_single = rng.random() < 0.4
    samples = np.array(list(product(range(len(cuts) + 1), repeat=n)))
    kept = np.sort(samples)[:, (rank - 1) * is_single : rank]
    records = np.unique(kept, axis=0, return_inverse=True)[1].ravel()

    def chances(at):
        each = np.diff([0, *life.below(at, np.array(cuts)), 1])
        return np.bincount(records, each[samples].prod(axis=1))

    plan = f"ranks=[{rank}]" if is_single else f"first={rank}"
    method = f".grouped({cuts}).order_statistics(n={n}, {plan})"
    return _case(
        rng,
        "ties",
        life,
        change,
        method,
        {},
        lambda true: lambda at: chances(true) @ np.log(chances(at)),
    )


GENERATORS = [groups, random_limits, quantiles, failures, ranks, ties]
