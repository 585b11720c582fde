"""Compiled matrix formulas, side by side with the direct NumPy computation.

Run `python benchmarks/matrices.py`. Each time is the best of several runs on one thread.
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import time
import tracemalloc

import numpy as np

import symfisher as sf


def best_time(function, runs):
    """The least processor time of a call, and its value."""
    times = []
    for _ in range(runs):
        start = time.process_time()
        value = function()
        times.append(time.process_time() - start)
    return min(times), value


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
    direct, wanted = best_time(lambda: trace_formula(direction, base, thetas), 3)
    print(f"Dense segment, d = {d}, at {count} values of theta (eigensolve included)")
    print(f"  trace formula in NumPy       {direct * 1e3:9.1f} ms")
    family = sf.families.gaussian_covariance("d")
    of_symbols = family.segment("C", "D", given="D in PD(d)").fisher().compile()
    of_arrays = family.segment(direction, base).fisher().compile()
    calls = {
        "matrices passed in the call": lambda: of_symbols(C=direction, D=base, theta=thetas),
        "matrices bound to the segment": lambda: of_arrays(theta=thetas),
    }
    for label, call in calls.items():
        seconds, found = best_time(call, 20)
        error = np.max(np.abs(found / wanted - 1))
        ratio = direct / seconds
        print(f"  {label:29}{seconds * 1e3:9.1f} ms  {ratio:4.0f} times faster, error {error:.0e}")


def closed_circulant(theta=0.3):
    line = sf.families.gaussian_covariance("d").segment("circulant(d, (0, 1))", "identity(d)")
    closed = line.fisher(form="closed").compile()

    def cosine_sum(d):
        values = 2 * np.cos(2 * np.pi * np.arange(d) / d)
        return ((values / (1 + theta * values)) ** 2).sum() / 2

    print(f"Closed circulant form at theta = {theta}")
    times = {}
    for d in (10, 10**3, 10**6, 10**9):
        seconds, found = best_time(lambda d=d: [closed(theta=theta, d=d) for _ in range(200)], 5)
        times[d] = seconds / 200
        # Past a few hundred terms the sum is proportional to d, to every digit of a double.
        terms = min(d, 10**6)
        direct, wanted = best_time(lambda terms=terms: cosine_sum(terms), 5)
        beside = f"cosine sum {direct * 1e6:9.0f} µs" if terms == d else " " * 23
        print(
            f"  d = {d:<11}{times[d] * 1e6:7.0f} µs  {times[d] / times[10]:4.1f} times d = 10"
            f"  {beside}  error {abs(found[0] / (wanted * d / terms) - 1):.0e}"
        )


def noncentral_segment(rng):
    print("Noncentral Wishart segment of means, with a of rank d/2, at one theta")
    for d in (75, 150, 300, 600):
        direction, base = random_pair(d, rng)
        half = rng.normal(size=(d, d // 2)) / np.sqrt(d)
        family = sf.families.noncentral_wishart(d, d, half @ half.T).by_mean()
        information = family.segment(direction, base).fisher().compile()
        seconds, _ = best_time(lambda f=information: f(theta=0.1), 3)
        tracemalloc.start()
        information(theta=0.1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(
            f"  d = {d:<4}{seconds * 1e3:8.1f} ms {peak / 1e6:6.1f} MB"
            f"   (the d² × d² variance alone would take {8 * d**4 / 1e6:,.0f} MB)"
        )


def long_designs(rng):
    logistic = sf.ExponentialFamily(
        cumulant="Sum(log(1 + exp(z[i])), (i, 0, N - 1))", params="z in R(N)"
    ).reparametrize({"z": "X*b"}, "b in R(k)", given="X in R(N, k)")
    trend = sf.Gaussian(
        mean="a*ones(N, 1) + b*t", cov="ar1(N, r)", params="a, b", given="t in R(N), -1 < r < 1"
    )
    information, bound = logistic.fisher().compile(), trend.crlb("b").compile()
    print("Logistic information in 10 columns, and the bound for a trend in AR(1) noise")
    for rows in (10**4, 10**5, 10**6):
        design, times = rng.normal(size=(rows, 10)), 1.7e9 + np.arange(rows)
        first, _ = best_time(lambda x=design: information(X=x, b=np.linspace(-1, 1, 10)), 2)
        second, _ = best_time(lambda t=times: bound(t=t, r=0.5), 2)
        print(f"  N = {rows:<8}{first * 1e3:8.1f} ms {second * 1e3:8.1f} ms")


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    dense_segment(generator)
    closed_circulant()
    noncentral_segment(generator)
    long_designs(generator)
