"""Laws by their hazard or survival function, with cure fractions, against plain quadrature."""

import numpy as np
import pytest
from hunt.experiments.laws import of_hazard, of_masses
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats

import symfisher as sf

GOMPERTZ = {"hazard": "a*exp(b*x)", "over": "x > 0", "params": "a > 0, b"}
LOGISTIC = {"hazard": "sigmoid(a + b*x)", "over": "x in 0..oo", "params": "a, b"}
CURE = {"survival": "p + (1 - p)*exp(-lam*x)", "over": "x > 0", "params": "0 < p < 1, lam > 0"}


def assert_information(model, want, at):
    formula = model.fisher()
    assert formula.quick_check.ok, formula.quick_check
    assert_allclose(formula.compile()(**at), np.squeeze(want), rtol=2e-6, atol=1e-8)


def gompertz(v, x):
    return v["a"] * np.exp(v["b"] * x), v["a"] * np.expm1(v["b"] * x) / v["b"]


def bathtub(v, x):
    return v["a"] / (1 + x) + v["c"] * x, v["a"] * np.log1p(x) + v["c"] * x**2 / 2


@pytest.mark.parametrize("b", [0.7, -0.7])
@pytest.mark.parametrize("end", [np.inf, 2])
def test_the_sign_of_a_rate_decides_a_cure(b, end):
    model, at = sf.Model(**GOMPERTZ), {"a": 0.6, "b": b}
    model = model if end == np.inf else model.censored(upper=end)
    assert_information(model, of_hazard(gompertz, "ab", at, end), at)


def test_a_bathtub_keeps_its_survival_when_it_is_cut():
    model = sf.Model(hazard="a/(1 + x) + c*x", over="x > 0", params="a > 0, c > 0")
    at = {"a": 0.8, "c": 0.3}
    assert_information(model, of_hazard(bathtub, "ac", at), at)
    survival = model.truncated(lower=1).survival()
    assert survival.is_closed_form
    want = np.exp(bathtub(at, 1)[1] - bathtub(at, 3)[1])
    assert survival.compile()(x=3, **at) == pytest.approx(want)


def test_a_hazard_in_steps():
    model = sf.Model(
        hazard="Piecewise((a, x < c), (b, True))",
        over="x > 0",
        params="a > 0, b > 0",
        given="c > 0",
    )
    late = np.exp(-0.5 * 2)
    assert_information(model, np.diag([(1 - late) / 0.25, late / 9]), {"a": 0.5, "b": 3, "c": 2})


@pytest.mark.parametrize(
    ("hazard", "params", "at", "numbers"),
    [
        ("p", "0 < p < 1", {"p": 0.3}, lambda v, x: v["p"] + 0 * x),
        ("1 - p^(2x + 1)", "0 < p < 1", {"p": 0.8}, lambda v, x: 1 - v["p"] ** (2 * x + 1)),
        (
            "Piecewise((p, x < 2), (1/2, True))",
            "0 < p < 1",
            {"p": 0.8},
            lambda v, x: np.where(x < 2, v["p"], 0.5),
        ),
        ("1 - exp(-p/2^x)", "p > 0", {"p": 0.8}, lambda v, x: -np.expm1(-v["p"] * 0.5**x)),
        (
            "sigmoid(a + b*x)",
            "a, b",
            {"a": -1, "b": -0.3},
            lambda v, x: special.expit(v["a"] + v["b"] * x),
        ),
    ],
)
def test_the_hazard_of_a_count(hazard, params, at, numbers):
    def masses(values):
        chances = numbers(values, np.arange(200.0))
        return np.append(chances, 1) * np.cumprod(np.append(1, 1 - chances))

    model = sf.Model(hazard=hazard, over="x in 0..oo", params=params)
    assert_information(model, of_masses(masses, list(at), at), at)


@pytest.mark.parametrize(
    ("survival", "params", "at", "block"),
    [
        ("1 - Phi((log(x) - a)/s)", "a, s > 0", {"a": 1, "s": 2}, np.diag([1 / 4, 2 / 4])),
        ("uppergamma(a, x)/gamma(a)", "a > 0", {"a": 2}, [[special.polygamma(1, 2)]]),
        ("1/(1 + x^a)", "a > 0", {"a": 2}, [[(3 + np.pi**2) / 36]]),
    ],
)
def test_a_mixture_cure_model(survival, params, at, block):
    model = sf.Model(
        survival=f"p + (1 - p)*({survival})", over="x > 0", params=f"0 < p < 1, {params}"
    )
    want = np.zeros((len(at) + 1,) * 2)
    want[0, 0], want[1:, 1:] = 16 / 3, 0.75 * np.array(block)
    assert_information(model, want, at | {"p": 0.25})


def test_means_exist_only_where_the_cured_allow():
    assert "b > 0" in map(str, sf.Model(**GOMPERTZ).mean().conditions)
    cure = sf.Model(**CURE)
    assert_allclose(cure.mgf().compile()(p=0.25, lam=2, t=[-1, 1]), [0.5, np.nan])
    with pytest.raises(sf.NoClosedFormError, match="does not exist"):
        cure.mean()


@pytest.mark.parametrize(
    ("declaration", "at"),
    [(CURE, {"p": 0.3, "lam": 2}), (GOMPERTZ, {"a": 1, "b": -1}), (GOMPERTZ, {"a": 1, "b": 1})],
)
def test_a_simulation_agrees_with_the_bound(declaration, at):
    run = sf.Model(**declaration).simulate("mle", at, n=400, repeats=150)
    assert not run.failures
    assert (abs(run.variance - run.bound) < 3.5 * run.variance_se).all()


def test_a_hazard_without_a_closed_total_is_sampled():
    model = sf.Model(hazard="exp(a + b*sin(x))", over="x > 0", params="a, b")
    draws = model.sample(500, {"a": -1, "b": 0.9}, seed=0)
    totals = [integrate.quad(lambda t: np.exp(0.9 * np.sin(t) - 1), 0, x)[0] for x in draws]
    assert stats.kstest(totals, "expon").pvalue > 0.01


def test_cured_counts_are_fitted():
    model = sf.Model(**LOGISTIC | {"params": "a, b < 0"})
    data = model.sample(100, {"a": -1, "b": -0.3}, seed=0)

    def cost(point):
        chances = special.expit(point[0] + point[1] * np.arange(400))
        masses = np.append(chances, 1) * np.cumprod(np.append(1, 1 - chances))
        return -np.log(masses[np.minimum(data, 400).astype(int)]).sum()

    want = optimize.minimize(cost, [-1, -0.3], method="Nelder-Mead", tol=1e-10).x
    fit = model.fit(data, start={"a": -1, "b": -0.3})
    assert_allclose(list(fit.estimate.values()), want, rtol=1e-5)


def test_the_cured_are_fitted_with_a_covariate():
    model = sf.Model(
        **CURE | {"params": "a, b, lam > 0"}, given="z", where={"p": "sigmoid(a + b*z)"}
    )
    z = np.repeat([0.0, 1.0], 4)
    fit = model.fit([1, 2, np.inf, np.inf, 3, 2, 2, np.inf], given={"z": z})
    assert_allclose(list(fit.estimate.values()), [0, -np.log(3), 0.5], atol=1e-7)
    assert fit.delta("p", given={"z": 1}).estimate == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("declaration", "words"),
    [
        ({"hazard": "a/x", "over": "x > 0"}, "diverges at 0"),
        ({"hazard": "a - x", "over": "x > 0"}, "hazard is negative"),
        ({"hazard": "a", "over": "0 < x < 1"}, "gives the support a chance"),
        ({"hazard": "a*x", "over": "x in 0..oo"}, "is a chance"),
        ({"hazard": "a/(1 + a)", "over": "x in 0..5"}, "gives the support a chance"),
        ({"hazard": "a/(1 + a)", "over": "x in Z"}, "first value"),
        ({"survival": "1 - exp(-a*x)", "over": "x > 0"}, "increases"),
        ({"survival": "exp(-a*x)/2", "over": "x > 0"}, "must fall from 1"),
    ],
)
def test_refusal(declaration, words):
    with pytest.raises(sf.DeclarationError, match=words):
        sf.Model(**declaration, params="a > 0")
