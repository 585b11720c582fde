"""Regressions, designs, time series and multivariate laws, beside NumPy and SciPy by hand.

Run `python benchmarks/experiments.py [--rows 10000] [name ...]`. A ratio above 1 means that
symfisher is faster. The peers neither test the domain nor bound their errors.
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import argparse

import numpy as np
from scipy import linalg, special
from timing import Table, best_times, duration, timed

import symfisher as sf

F = sf.families


def regression(family, link, params="b in R(q)", given="X in R(N, q)"):
    return family.regression(link, params=params, given=given)


def design(**others):
    return lambda rng, n: {"X": rng.normal(size=(n, 10)), "b": rng.normal(size=10) / 4, **others}


def weighted(weight):
    return lambda X, b: (X.T * weight(X @ b)) @ X


def logistic_weight(z):
    p = special.expit(z)
    return p * (1 - p)


def probit_weight(z):
    return np.exp(-(z**2)) / (2 * np.pi * special.ndtr(z) * special.ndtr(-z))


def cloglog_weight(z):
    rate = np.exp(z)
    return rate**2 / np.expm1(rate)


def gamma_regression(X, b, scale):
    a = np.exp(X @ b)
    side, corner = a @ X / scale, (X.T * (special.polygamma(1, a) * a**2)) @ X
    return np.block([[a.sum() / scale**2, side], [side[:, None], corner]])


def linear(cov, given):
    return sf.Gaussian(mean="X*b", cov=cov, params="b in R(q)", given=f"X in R(N, q), {given}")


def trend(cov, given):
    mean, given = "a*ones(N, 1) + b*t", f"t in R(N), {given}"
    return sf.Gaussian(mean=mean, cov=cov, params="a, b", given=given).crlb("b")


def times(name, **others):
    return lambda rng, n: {name: np.sort(rng.uniform(0, 5, n)), **others}


def whitened(X, r):
    return np.concatenate([X[:1], (X[1:] - r * X[:-1]) / np.sqrt(1 - r**2)])


def gram(X):
    return X.T @ X


def trend_in_ar1(t, r):
    return np.linalg.inv(gram(whitened(np.column_stack([np.ones(len(t)), t]), r)))[1, 1]


def trend_in_ma1(t, c):
    X, bands = np.column_stack([np.ones(len(t)), t]), np.outer([c, 1 + c**2], np.ones(len(t)))
    return np.linalg.inv(X.T @ linalg.solveh_banded(bands, X))[1, 1]


def trend_in_arma(t, r, v):
    X, bands = np.column_stack([np.ones(len(t)), t]), np.outer([-r, 1 + r**2], np.ones(len(t)))
    bands[1, [0, -1]] = 1
    bands *= v / (1 - r**2)
    bands[1] += 1
    return np.linalg.inv(X.T @ (X - linalg.solveh_banded(bands, X)) / v)[1, 1]


def curve(mean, params):
    return sf.Gaussian(mean=mean, cov="1", params=params, given="x[i]", index="i in 0..N-1")


def decay(x, A, k):
    e = np.exp(-k * x)
    return gram(np.column_stack([e, -A * x * e]))


def saturation(x, V, K):
    share = x / (K + x)
    return gram(np.column_stack([share, -V * share / (K + x)]))


def sinusoid(x, A, w, phi):
    angle = w * x + phi
    slope = -A * np.sin(angle)
    return gram(np.column_stack([np.cos(angle), x * slope, slope]))


def dose_response(x, a, b):
    X = np.column_stack([np.ones(len(x)), x])
    return (X.T * logistic_weight(a + b * x)) @ X


def normal():
    return sf.Gaussian(mean="mu", cov="C", params="mu in R(d), C in PD(d)")


def laws(*suffixes):
    """A matrix has as many entries as the other cases have rows."""

    def draw(rng, n):
        d = round(n**0.5)
        covariances = {f"C{s}": gram(rng.normal(size=(3 * d, d))) / (3 * d) for s in suffixes}
        return covariances | {f"mu{s}": rng.normal(size=d) for s in suffixes}

    return draw


def divergence(mu, C, mu_2, C_2):
    factor, gap = linalg.cho_factor(C_2), mu_2 - mu
    logs = 2 * np.log(np.diag(factor[0]) / np.diag(linalg.cholesky(C))).sum()
    distance = gap @ linalg.cho_solve(factor, gap)
    return (np.trace(linalg.cho_solve(factor, C)) + distance - len(C) + logs) / 2


def shapes(rng, n):
    return {"a": rng.uniform(0.5, 5, round(n**0.5))}


def points(*names):
    return lambda rng, n: {name: rng.uniform(0.1, 0.8, n) for name in names}


def arma():
    spectrum = "abs(1 + b*exp(-I*w))^2/abs(1 - a*exp(-I*w))^2"
    return sf.Stationary(spectrum=spectrum, params="-1 < a < 1, -1 < b < 1")


def arma_information(a, b):
    cross = 1 / (1 + a * b)
    return np.stack([1 / (1 - a**2), cross, cross, 1 / (1 - b**2)], -1).reshape(-1, 2, 2)


def sensors():
    steering, cov = {"a": "vector(exp(I*w*j), (j, 0, 63))"}, "P*a*a.H + identity(64)"
    return sf.Gaussian(cov=cov, where=steering, complex=True, params="w", given="P > 0")


CASES = {
    "logistic": (
        lambda: regression(F.bernoulli(), {"p": "sigmoid(X*b)"}).fisher(),
        design(),
        weighted(logistic_weight),
    ),
    "logistic bound": (
        lambda: regression(F.bernoulli(), {"p": "sigmoid(X*b)"}).crlb(),
        design(),
        lambda X, b: np.linalg.inv(weighted(logistic_weight)(X, b)),
    ),
    "Poisson": (
        lambda: regression(F.poisson(), {"mu": "exp(X*b)"}).fisher(),
        design(),
        weighted(np.exp),
    ),
    "probit": (
        lambda: regression(F.bernoulli(), {"p": "(1 + erf(X*b/sqrt(2)))/2"}).fisher(),
        design(),
        weighted(probit_weight),
    ),
    "complementary log-log": (
        lambda: regression(F.bernoulli(), {"p": "1 - exp(-exp(X*b))"}).fisher(),
        design(),
        weighted(cloglog_weight),
    ),
    "censored exponential": (
        lambda: regression(F.exponential().censored(upper=2), {"lam": "exp(X*b)"}).fisher(),
        design(),
        weighted(lambda z: -np.expm1(-2 * np.exp(z))),
    ),
    "gamma": (
        lambda: regression(F.gamma(), {"a": "exp(X*b)"}).fisher(),
        design(scale=2.0),
        gamma_regression,
    ),
    "least squares bound": (
        lambda: linear("v", "v > 0").crlb(),
        design(v=2.0),
        lambda X, b, v: v * np.linalg.inv(gram(X)),
    ),
    "regression in AR(1)": (
        lambda: linear("ar1(N, r)", "-1 < r < 1").fisher(),
        design(r=0.6),
        lambda X, b, r: gram(whitened(X, r)),
    ),
    "trend in AR(1)": (lambda: trend("ar1(N, r)", "-1 < r < 1"), times("t", r=0.6), trend_in_ar1),
    "trend in MA(1)": (
        lambda: trend("tridiagonal(N, (1 + c^2, c))", "-1 < c < 1"),
        times("t", c=0.4),
        trend_in_ma1,
    ),
    "trend in AR(1) + white": (
        lambda: trend("ar1(N, r) + v*identity(N)", "-1 < r < 1, v > 0"),
        times("t", r=0.6, v=0.5),
        trend_in_arma,
    ),
    "slope bound": (
        lambda: curve("a + b*x[i]", "a, b").crlb("b"),
        times("x"),
        lambda x: 1 / np.sum((x - x.mean()) ** 2),
    ),
    "decay": (
        lambda: curve("A*exp(-k*x[i])", "A, k > 0").fisher(),
        times("x", A=2.0, k=0.7),
        decay,
    ),
    "decay bound": (
        lambda: curve("A*exp(-k*x[i])", "A, k > 0").crlb("k"),
        times("x", A=2.0, k=0.7),
        lambda **at: np.linalg.inv(decay(**at))[1, 1],
    ),
    "Michaelis-Menten": (
        lambda: curve("V*x[i]/(K + x[i])", "V > 0, K > 0").fisher(),
        times("x", V=2.0, K=0.7),
        saturation,
    ),
    "sinusoid": (
        lambda: curve("A*cos(w*x[i] + phi)", "A > 0, w, phi").fisher(),
        times("x", A=2.0, w=3.0, phi=0.4),
        sinusoid,
    ),
    "dose response": (
        lambda: regression(F.bernoulli(), {"p": "sigmoid(a + b*x)"}, "a, b", "x in R(N)").fisher(),
        times("x", a=-2.0, b=0.9),
        dose_response,
    ),
    "normal divergence": (lambda: normal().kl(), laws("", "_2"), divergence),
    "normal entropy": (
        lambda: normal().entropy(),
        laws(""),
        lambda mu, C: np.linalg.slogdet(2 * np.pi * np.e * C)[1] / 2,
    ),
    "Dirichlet": (
        lambda: F.dirichlet("K").fisher(),
        shapes,
        lambda a: np.diag(special.polygamma(1, a)) - special.polygamma(1, a.sum()),
    ),
    "one bit": (
        lambda: F.normal(sigma=1).grouped([0]).fisher(),
        points("mu"),
        lambda mu: probit_weight(mu),
    ),
    "ARMA(1, 1)": (lambda: arma().fisher(), points("a", "b"), arma_information),
    "line of sensors": (
        lambda: sensors().fisher(),
        points("w", "P"),
        lambda w, P: P**2 * 64**2 * (64**2 - 1) / (6 * (1 + 64 * P)),
    ),
}


def raw(rng, n):
    """An intercept, an age, a group, an income, a height and a year."""
    columns = [np.ones(n), rng.uniform(20, 70, n), rng.integers(0, 2, n), rng.lognormal(10, 0.5, n)]
    X = np.column_stack([*columns, rng.normal(170, 10, n), rng.integers(1990, 2020, n)])
    return {"X": X, "b": np.array([-20, 0.03, 0.4, 1e-5, 0.01, 0.008])}


def steep(rng, n):
    return {"X": rng.normal(size=(n, 10)), "b": rng.normal(size=10)}


def days(name, **others):
    return lambda rng, n: {name: 2000 + np.arange(n) / 365, **others}


HARDER = {
    "logistic": ("raw", raw),
    "logistic bound": ("raw", raw),
    "least squares bound": ("raw", lambda rng, n: raw(rng, n) | {"v": 2.0}),
    "regression in AR(1)": ("raw", lambda rng, n: raw(rng, n) | {"r": 0.8}),
    "probit": ("steep", steep),
    "trend in AR(1)": ("years", days("t", r=0.95)),
    "trend in MA(1)": ("years", days("t", c=0.8)),
    "trend in AR(1) + white": ("years", days("t", r=0.9, v=1.0)),
    "slope bound": ("years", days("x")),
    "sinusoid": (
        "long",
        lambda rng, n: {"x": np.arange(n, dtype=float), "A": 1, "w": 0.3, "phi": 0.1},
    ),
}
CASES |= {f"{n}, {kind}": (CASES[n][0], draw, CASES[n][2]) for n, (kind, draw) in HARDER.items()}


def exported(formula):
    exec(source := formula.code("python", "exported"), module := {})
    return module["exported"], len(source.splitlines())


def measure(formula, at, by_hand):
    """The wait for the first value, the peer's time, our speeds beside it, and our length."""
    _, wait = timed(lambda: formula.compile()(**at))
    source, lines = exported(formula)
    functions = {"peer": by_hand, "numpy": formula.compile(), "exported": source}
    wanted = by_hand(**at)
    for function in functions.values():
        np.testing.assert_allclose(function(**at), wanted, atol=1e-8 * np.abs(wanted).max())
    peer, *ours = best_times({name: lambda f=f: f(**at) for name, f in functions.items()}).values()
    return duration(wait), duration(peer), *(peer / seconds for seconds in ours), lines


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(CASES))
    parser.add_argument("--rows", type=int, default=10**4)
    options = parser.parse_args()
    columns = ("derive", "first value", "peer", "compiled", "exported", "lines")
    table = Table(f"At {options.rows} rows", *columns, label_width=30)
    for name in options.names:
        derive, draw, by_hand = CASES[name]
        formula, seconds = timed(derive)
        at = draw(np.random.default_rng(0), options.rows)
        table.row(name, duration(seconds), *measure(formula, at, by_hand))


if __name__ == "__main__":
    main()
