"""Fitting beside scipy.stats, and how its time and memory grow with the sample.

Run `python benchmarks/fitting.py`. Times are CPU seconds. Ours include declaring the model and
the standard errors; SciPy's are for the estimate alone, of the same free parameters.
"""

import argparse
from functools import partial

import numpy as np
from scipy import stats
from timing import peak_memory, timed

import symfisher.model  # imported on first use otherwise, which is no part of a fit

# The name that both libraries use, the true values, and what SciPy must hold fixed.
CASES = {
    "Weibull": ("weibull_min", {"c": 1.7, "scale": 3.0}, {"floc": 0}),
    "GEV": ("genextreme", {"c": -0.15, "loc": 10.0, "scale": 2.0}, {}),
    "Student": ("t", {"df": 5.0, "loc": 1.0, "scale": 2.0}, {}),
}


def sample(name, truth, size):
    return getattr(stats, name).rvs(**truth, size=size, random_state=np.random.default_rng(1))


def fitted(name, x):
    return symfisher.families.named(name)().fit(x)


def compare(size):
    print(f"{size:,} observations   symfisher      SciPy   speed-up   gain in log-likelihood")
    for title, (name, truth, fixed) in CASES.items():
        law, x = getattr(stats, name), sample(name, truth, size)
        fit, ours = timed(partial(fitted, name, x))
        estimate, theirs = timed(partial(law.fit, x, **fixed))
        gain = (law.logpdf(x, **fit.estimate) - law.logpdf(x, *estimate)).sum()
        print(f"{title:22} {ours:9.2f} s {theirs:8.2f} s {theirs / ours:9.1f}x {gain:24.2e}")


def growth(sizes):
    print("\n          observations       time   peak memory beyond the data")
    for title, (name, truth, _) in CASES.items():
        for size in sizes:
            x = sample(name, truth, size)
            _, seconds = timed(partial(fitted, name, x))
            _, peak = peak_memory(partial(fitted, name, x))
            print(f"{title:9} {size:12,} {seconds:8.2f} s {peak / 1e6:10.1f} MB")


def matrices():
    rng = np.random.default_rng(1)
    free = symfisher.Gaussian(mean="mu", cov="C", params="mu in R(d), C in PD(d)")
    design = {"mean": "X*b", "given": "X in R(N, k)"}
    white = symfisher.Gaussian(cov="v", params="b in R(k), v > 0", **design)
    serial = symfisher.Gaussian(cov="v*ar1(N, r)", params="b in R(k), v > 0, -1 < r < 1", **design)
    known = {"X": rng.normal(size=(5000, 10))}
    at = {"b": np.arange(10), "v": 2, **known}
    vectors = rng.normal(size=(500, 50)) @ rng.normal(size=(50, 50))
    cases = {
        "Free mean and covariance, 500 × 50": (free, vectors, None),
        "X*b in white noise, 5,000 × 10": (white, white.sample(at=at, seed=1), known),
        "X*b in ar1 noise, 5,000 × 10": (serial, serial.sample(at=at | {"r": 0.8}, seed=1), known),
    }
    print()
    for title, (model, y, given) in cases.items():
        print(f"{title:36} {timed(partial(model.fit, y, given=given))[1]:8.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=10**6, help="the middle sample size")
    size = parser.parse_args().size
    compare(size)
    growth([size // 10, size, size * 10])
    matrices()
