"""The information of experiments: the time to derive it, and its speed beside NumPy by hand.

Run `python benchmarks/experiments.py`. A small input has 100 rows or points, and a large one 10⁵.
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import time

import numpy as np
from matrices import best_time
from scipy import special

import symfisher as sf

F, DESIGN = sf.families, {"params": "b in R(q)", "given": "X in R(N, q)"}


def rows(rng, size):
    return {"X": rng.normal(size=(size, 8)), "b": rng.normal(size=8) / 4}


def points(*names):
    return lambda rng, size: {name: rng.uniform(0.1, 0.8, size) for name in names}


def logistic(X, b):
    p = special.expit(X @ b)
    return (X.T * (p * (1 - p))) @ X


def censored(X, b):
    return (X.T * -np.expm1(-2 * np.exp(X @ b))) @ X


def arma(a, b):
    cross = 1 / (1 + a * b)
    return np.stack([1 / (1 - a**2), cross, cross, 1 / (1 - b**2)], -1).reshape(-1, 2, 2)


def one_bit(mu):
    return np.exp(-(mu**2)) / (2 * np.pi * special.ndtr(mu) * special.ndtr(-mu))


def sensors(w, P):
    return P**2 * 64**2 * (64**2 - 1) / (6 * (1 + 64 * P))


def array():
    steering = {"a": "vector(exp(I*w*j), (j, 0, 63))"}
    cov = "P*a*a.H + identity(64)"
    return sf.Gaussian(cov=cov, where=steering, complex=True, params="w", given="P > 0")


CASES = {
    "logistic regression": (
        lambda: F.bernoulli().regression({"p": "sigmoid(X*b)"}, **DESIGN),
        rows,
        logistic,
    ),
    "censored regression": (
        lambda: F.exponential().censored(upper=2).regression({"lam": "exp(X*b)"}, **DESIGN),
        rows,
        censored,
    ),
    "one bit": (lambda: F.normal(sigma=1).grouped([0]), points("mu"), one_bit),
    "ARMA(1, 1)": (
        lambda: sf.Stationary(
            spectrum="abs(1 + b*exp(-I*w))^2/abs(1 - a*exp(-I*w))^2",
            params="-1 < a < 1, -1 < b < 1",
        ),
        points("a", "b"),
        arma,
    ),
    "line of sensors": (array, points("w", "P"), sensors),
}


def ratio(function, by_hand, at):
    """The time by hand over ours, once both agree."""
    runs = 5 if np.size(next(iter(at.values()))) > 10**4 else 200
    ours, found = best_time(lambda: function(**at), runs)
    theirs, wanted = best_time(lambda: by_hand(**at), runs)
    np.testing.assert_allclose(found, wanted, rtol=1e-9, atol=1e-9)
    return f"{theirs / ours:8.2f}"


def main():
    F.gamma().regression({"a": "exp(X*b)"}, **DESIGN).fisher().compile()  # loads what all need
    rng = np.random.default_rng(0)
    print(f"{'':20}{'derive':>9}  compiled: small, large  exported: small, large")
    for name, (declare, draw, by_hand) in CASES.items():
        start = time.process_time()
        information = declare().fisher()
        spent = time.process_time() - start
        exec(information.code("python", "exported"), module := {})
        inputs = [draw(rng, size) for size in (100, 10**5)]
        functions = (information.compile(), module["exported"])
        ratios = (ratio(function, by_hand, at) for function in functions for at in inputs)
        print(f"{name:20}{spent:7.2f} s", *ratios, sep="   ")


if __name__ == "__main__":
    main()
