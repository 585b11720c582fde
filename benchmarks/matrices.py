"""Compiled matrix formulas, side by side with the direct NumPy computation.

Run `python benchmarks/matrices.py`. Each time is the best of several runs on one thread.
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from functools import partial

import numpy as np
from experiments import CASES, exported
from timing import Table, best_times, duration, peak_memory

import symfisher as sf


def random_pair(d, rng):
    """A symmetric direction and a positive definite base, valid for |theta| < 1/4."""
    noise, spread = rng.normal(size=(2, d, d)) / np.sqrt(d)
    return noise + noise.T, spread @ spread.T + np.eye(d)


def trace_formula(direction, base, thetas):
    ratios = (np.linalg.solve(theta * direction + base, direction) for theta in thetas)
    return np.array([(ratio * ratio.T).sum() / 2 for ratio in ratios])


def dense_segment(rng, d=200, count=200):
    direction, base = random_pair(d, rng)
    thetas = np.linspace(-0.25, 0.25, count)
    family = sf.families.gaussian_covariance("d")
    of_symbols = family.segment("C", "D", given="D in PD(d)").fisher().compile()
    of_arrays = family.segment(direction, base).fisher().compile()
    calls = {
        "trace formula in NumPy": lambda: trace_formula(direction, base, thetas),
        "matrices passed in the call": lambda: of_symbols(C=direction, D=base, theta=thetas),
        "matrices bound to the segment": lambda: of_arrays(theta=thetas),
    }
    compare(f"Dense segment, d = {d}, at {count} values of theta (eigensolve included)", calls)


def compare(title, calls):
    """The first call is the peer."""
    table, seconds = Table(title, "time", "speed", "error"), best_times(calls, budget=0.5)
    peer = next(iter(calls))
    wanted = calls[peer]()
    for label, call in calls.items():
        error = float(np.max(abs(call() - wanted)) / np.max(abs(wanted)))
        table.row(label, duration(seconds[label]), seconds[peer] / seconds[label], error)


def closed_circulant(theta=0.3):
    line = sf.families.gaussian_covariance("d").segment("circulant(d, (0, 1))", "identity(d)")
    closed = line.fisher(form="closed").compile()

    def cosine_sum(d):
        values = 2 * np.cos(2 * np.pi * np.arange(d) / d)
        return ((values / (1 + theta * values)) ** 2).sum() / 2

    table = Table(f"Closed circulant form at theta = {theta}", "time", "cosine sum", "error")
    for d in (10, 10**3, 10**6, 10**9):
        # Past a few hundred terms the sum is proportional to d, to every digit of a double.
        terms = min(d, 10**6)
        calls = {"ours": partial(closed, theta=theta, d=d), "sum": partial(cosine_sum, terms)}
        ours, direct = best_times(calls).values()
        error = abs(calls["ours"]() / (calls["sum"]() * d / terms) - 1)
        table.row(f"d = {d}", duration(ours), duration(direct) if terms == d else "-", error)


def noncentral_segment(rng):
    title = "Noncentral Wishart segment of means, with a of rank d/2, at one theta"
    table = Table(title, "time", "peak MB", "MB of the variance")
    for d in (75, 150, 300, 600):
        direction, base = random_pair(d, rng)
        half = rng.normal(size=(d, d // 2)) / np.sqrt(d)
        family = sf.families.noncentral_wishart(d, d, half @ half.T).by_mean()
        call = partial(family.segment(direction, base).fisher().compile(), theta=0.1)
        seconds, peak = best_times({d: call})[d], peak_memory(call)[1]
        table.row(f"d = {d}", duration(seconds), peak / 1e6, 8 * d**4 / 1e6)


def long_designs(rng):
    sizes = {"logistic": (5000, 10**5, 10**6), "trend in AR(1)": (2000, 10**5, 10**6)}
    for name, counts in sizes.items():
        derive, draw, by_hand = CASES[name]
        formula = derive()
        functions = {"by hand": by_hand, "numpy": formula.compile()}
        functions |= {"numba": formula.compile("numba"), "exported": exported(formula)[0]}
        for rows in counts:
            at = draw(rng, rows)
            compare(f"{name}, {rows} rows", {k: partial(f, **at) for k, f in functions.items()})


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    dense_segment(generator)
    closed_circulant()
    noncentral_segment(generator)
    long_designs(generator)
