"""The first try at a point is accurate whenever it answers, and it answers on ordinary data."""

from functools import cache

import mpmath as mp
import numpy as np
import pytest
from evaluate.matrix_cases import linear, logistic, normal, trend
from evaluate.oracle import scale_of

import symfisher as sf
from symfisher.evaluate.matrices.evaluator import MatrixEvaluator

F = sf.families


def regression(family, **link):
    return family.regression(link, "b in R(k)", given="X in R(N, k)")


def curve(mean, params):
    return sf.Gaussian(mean=mean, cov="1", params=params, given="t[i]", index="i in 0..N-1")


FORMULAS = {
    "logit": (lambda: logistic().fisher(), "X b"),
    "logit_bound": (lambda: regression(F.bernoulli(), p="sigmoid(X*b)").crlb(), "X b"),
    "probit": (lambda: regression(F.bernoulli(), p="(1 + erf(X*b))/2").fisher(), "X b"),
    "cloglog": (lambda: regression(F.bernoulli(), p="1 - exp(-exp(X*b))").fisher(), "X b"),
    "gamma": (lambda: regression(F.gamma(), a="exp(X*b)").fisher(), "X b scale"),
    "score": (lambda: linear().score(), "X b y"),
    "whitened": (lambda: linear("ar1(N, r)", "-1 < r < 1").crlb(), "X r"),
    "ar1": (lambda: trend("ar1(N, r)", "-1 < r < 1").crlb(), "t r"),
    "ma1": (lambda: trend("tridiagonal(N, (1 + r^2, r))", "r").crlb("b"), "t r"),
    "arma": (lambda: trend("ar1(N, r) + v*identity(N)", "-1 < r < 1, v > 0").crlb("b"), "t r v"),
    "line": (lambda: curve("r + v*t[i]", "r, v").crlb(), "t"),
    "decay": (lambda: curve("v*exp(-r*t[i])", "v, r").crlb(), "t r v"),
    "peak": (lambda: curve("exp(-(t[i] - r)^2/v)", "r, v > 0").fisher(), "t r v"),
    "wave": (lambda: curve("cos(v*t[i] + r)", "v, r").fisher(), "t r v"),
    "power": (lambda: curve("(1 + t[i]^2)^r/(v + t[i])", "v, r").fisher(), "t r v"),
    "divergence": (lambda: normal().kl(), "mu C mu_2 C_2"),
    "entropy": (lambda: normal().entropy(), "C"),
    "dirichlet": (lambda: F.dirichlet("K").crlb(), "a"),
}
FORMULAS = {name: (cache(make), names) for name, (make, names) in FORMULAS.items()}


def draw(random, names, hardness, rows=36):
    """Scales, offsets and nearness to the edges are up to 10**hardness."""

    def scale(*shape):
        return 10 ** random.uniform(-hardness, hardness, shape or None)

    def table(*shape):
        return (random.normal(size=shape) + (scale(*shape[1:]) - 1)) * scale(*shape[1:])

    def covariance():
        return np.cov(table(rows, 3) @ (np.eye(3) + (scale(3, 3) - 1)), rowvar=False)

    design, r = table(rows, 3), random.choice([-1, 1]) * (1 - 0.5 / max(scale(), 1))
    at = {"X": design, "b": table(3) / abs(design).max(0), "t": table(rows), "y": table(rows)}
    at |= {"r": r, "v": 7 * scale(), "scale": scale(), "a": scale(4) + 1}
    at |= {"mu": table(3), "mu_2": table(3), "C": covariance(), "C_2": covariance()}
    return {name: at[name] for name in names.split()}


@pytest.mark.parametrize("name", FORMULAS)
def test_an_answer_is_accurate(name, monkeypatch):
    make, names = FORMULAS[name]
    formula, random = make(), np.random.default_rng(1)
    function, precise = formula.compile(), formula.compile("mpmath")
    monkeypatch.setattr(MatrixEvaluator, "_fill", lambda *_: None)  # which leaves nan
    for hardness in (0, 0, 0.5, 1, 1, 2, 2, 3, 5, 8):
        found = function(**(at := draw(random, names, hardness)))
        if hardness and np.isnan(found).all():
            continue
        with mp.workdps(20):
            expected = precise(**at)
            expected = np.array(expected.tolist() if np.ndim(found) else expected, float)
        expected = expected.reshape(np.shape(found))
        assert np.all(abs(found - expected) <= 5e-13 * scale_of(expected) + 1e-300), at


@pytest.mark.parametrize("name", ["logit_bound", "probit", "cloglog", "whitened", "ar1", "ma1"])
def test_raw_data_need_no_slower_way(name, monkeypatch):
    """A design of years and incomes, whose predictor reaches far into the tails."""
    make, names = FORMULAS[name]
    formula, random = make(), np.random.default_rng(0)
    years = random.integers(1950, 2020, 60).astype(float)
    design = np.c_[years**0, years, random.lognormal(10, 0.5, 60)]
    at = {"X": design, "b": np.array([-19, 0.0085, 1e-4]), "t": years, "r": 0.6}
    at = {key: at[key] for key in names.split()}
    expected = np.array(np.ravel(formula.compile("mpmath")(**at)), float)
    monkeypatch.delattr(MatrixEvaluator, "_fill")
    found = formula.compile()(**at)
    expected = expected.reshape(np.shape(found))
    assert np.all(abs(found - expected) <= 5e-13 * scale_of(expected))


def test_a_wave_of_many_turns(monkeypatch):
    formula, at = curve("cos(2*pi*t[i]/v + r)", "v > 0, r").fisher(), {"v": 0.013, "r": 0.3}
    at["t"] = np.random.default_rng(0).uniform(0, 1e4, 40)
    expected = np.array(formula.compile("mpmath")(**at).tolist(), float)
    monkeypatch.delattr(MatrixEvaluator, "_fill")
    np.testing.assert_allclose(formula.compile()(**at), expected, 1e-14)


def test_terms_that_underflow(monkeypatch):
    monkeypatch.delattr(MatrixEvaluator, "_fill")
    found = curve("exp(-r*t[i])", "r").fisher().compile()(r=1.0, t=np.arange(1000.0))
    ratio = np.exp(-2)
    assert found == pytest.approx(ratio * (1 + ratio) / (1 - ratio) ** 3, 1e-13)


def test_a_repeated_call_still_tests_its_arguments():
    information, design, b = logistic().fisher().compile(), np.eye(3), np.zeros(3)
    for x in (design, design, design.astype(int), design.astype(int)):
        np.testing.assert_array_equal(information(X=x, b=b, N=3), design / 4)
    assert np.isnan(information(X=design, b=b + np.inf, N=3)).all()
    assert np.isnan(information(X=design + np.nan, b=b, N=3)).all()
    with pytest.raises(sf.ArgumentError, match="must be"):
        information(X=design, b=b, N=4)
    with pytest.raises(sf.ArgumentError, match="real"):
        information(X=design + 1j, b=b, N=3)
    entropy = normal().entropy().compile()
    assert entropy(C=design) == entropy(C=design) == pytest.approx(1.5 * np.log(2 * np.pi * np.e))
    assert np.isnan(entropy(C=np.diag([1.0, -1, -1])))
    with pytest.raises(sf.ArgumentError, match="not symmetric"):
        entropy(C=np.tri(3))


def test_a_vast_size_is_refused_before_it_takes_memory():
    model = sf.Gaussian(mean="a*ones(N, 1)", cov="tridiagonal(N, (2, q))", params="a", given="q")
    with pytest.raises(sf.SymfisherError, match=r"too many|more work"):
        model.fisher().compile()(q=0.3, N=10**10)


def test_a_result_is_never_one_of_the_arguments():
    mean, mu = normal().mean().compile(), np.ones(2)
    assert not any(np.shares_memory(mean(mu=mu), mu) for _ in range(2))
