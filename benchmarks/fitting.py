"""Fitting beside scipy.stats, and how its time and memory grow with the sample.

Run `python benchmarks/fitting.py`. Times are CPU seconds. Ours include declaring the model and
the standard errors; SciPy's are for the estimate alone, of the same free parameters.
"""

import argparse
import time
import tracemalloc
from functools import partial

import numpy as np
from scipy import stats

import symfisher.model  # imported on first use otherwise, which is no part of a fit

# The name that both libraries use, the true values, and what SciPy must hold fixed.
CASES = {
    "Weibull": ("weibull_min", {"c": 1.7, "scale": 3.0}, {"floc": 0}),
    "GEV": ("genextreme", {"c": -0.15, "loc": 10.0, "scale": 2.0}, {}),
    "Student": ("t", {"df": 5.0, "loc": 1.0, "scale": 2.0}, {}),
}


def timed(function):
    start = time.process_time()
    return function(), time.process_time() - start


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
            tracemalloc.start()
            fitted(name, x)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(f"{title:9} {size:12,} {seconds:8.2f} s {peak / 1e6:10.1f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=10**6, help="the middle sample size")
    size = parser.parse_args().size
    compare(size)
    growth([size // 10, size, size * 10])
