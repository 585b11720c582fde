"""Where the delta method holds, and where it is refused."""

import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from support import assert_close, value

import symfisher as sf
from symfisher import families

NORMAL, CENTRED = families.normal(), families.normal(mu=0)
POISSON, WAITS = families.poisson(), families.exponential()


@pytest.mark.parametrize(
    ("model", "source", "message"),
    [
        (CENTRED, "(1 + erf(sqrt(n/2)*mean(x)))/2", "become linear"),
        (CENTRED, "sin(sum(x))", "become linear"),
        (NORMAL, "sin(mean(n*x))", "become linear"),
        (NORMAL, "log(1 + exp(sum(x)))", "become linear"),
        (NORMAL, "exp(mean(sin(n*x))^2)", "inside a mean"),
        (NORMAL, "Integral(cos(t*sum(x)), (t, 0, 1))", "become linear"),
        (CENTRED, "1/(1 + n*mean(x)^2)", "smooth"),
        (CENTRED, "atan(sum(x))", "smooth"),
        (CENTRED, "abs(mean(x))", "smooth"),
        (CENTRED, "Max(mean(x), 0)", "smooth"),
        (POISSON, "Piecewise((1, sum(x) == 0), (0, True))", "only jumps"),
        (POISSON, "sign(sum(x))", "only jumps"),
    ],
)
def test_no_expansion(model, source, message):
    estimator = model.estimator(source)
    for question in (estimator.mean, estimator.variance):
        with pytest.raises(sf.NoClosedFormError, match=message):
            question()


@pytest.mark.parametrize(
    "source", ["cos(mean(x) + 1/n)", "mean(x)^2/n + sin(mean(x))^3", ["mean(x)", "cos(mean(x))"]]
)
def test_a_slope_that_fades_gives_no_variance(source):
    with pytest.raises(sf.NoClosedFormError, match="no slope"):
        CENTRED.estimator(source).variance()


def test_what_is_refused_can_be_simulated():
    run = CENTRED.simulate(lambda x: np.sin(x.sum()), at={"sigma": 1}, n=30, repeats=400)
    assert np.var(run.estimates) == pytest.approx(0.5, rel=0.15)


@pytest.mark.parametrize(
    ("source", "function", "excluded"),
    [
        ("sqrt(mean(x))", np.sqrt, [-1, 0]),
        ("log(sum(x))", lambda m: np.log(1e6 * m), [-1, 0]),
        ("asin(mean(x))", np.arcsin, [-2, 1]),
        ("abs(mean(x))", np.abs, [0]),
        ("Max(mean(x), 0)", lambda m: np.maximum(m, 0), [-1, 0]),
        ("cos(mean(x))", np.cos, [0]),
        ("1/(1 + n*mean(x)^2)", lambda m: 1 / (1 + 1e6 * m**2), [0]),
        ("Piecewise((mean(x), mean(x) > 0), (2*mean(x), True))", lambda m: m, [0]),
    ],
)
def test_conditions_of_the_variance(source, function, excluded):
    variance = NORMAL.estimator(source).variance().compile()
    nodes, weights = np.polynomial.hermite_e.hermegauss(20)
    spread = np.cov(function(0.5 + nodes / 1000), aweights=weights, ddof=0)
    assert_close(variance(mu=0.5, sigma=1, n=10**6), spread, 1e-3)
    assert np.isnan(variance(mu=excluded, sigma=1, n=10**6)).all()


@pytest.mark.parametrize(
    ("model", "source", "point"),
    [
        (families.bernoulli(), "sqrt(mean(x^2) - mean(x)^2)", {"p": 0.5, "n": 9}),
        (POISSON, "mean(abs(x - mean(x)))", {"mu": 2, "n": 9}),
        (NORMAL, "sqrt(n - 2)*mean(x)", {"sigma": 1, "n": 1}),
    ],
)
def test_special_points_are_excluded(model, source, point):
    assert math.isnan(model.estimator(source).variance().compile()(**point))


def test_the_estimator_and_its_target_must_be_real():
    error = NORMAL.estimator("mean(x)").mse("sqrt(mu)")
    assert "mu > 0" in map(str, error.conditions)
    with pytest.raises(sf.NoClosedFormError, match="not real"):
        NORMAL.estimator("sqrt(n - 2)*mean(x)", n=1)
    with pytest.raises(sf.DeclarationError, match="not a condition"):
        NORMAL.estimator("mean(x)").bias("mu > 1")


def test_a_target_without_a_slope_is_excluded():
    weibull = families.weibull()
    variance = weibull.estimator(weibull.mle("(k - 1)^2")).variance().compile()
    assert math.isnan(variance(k=1, n=1))
    assert_close(variance(k=2, n=1), 4 * 24 / np.pi**2)
    limit = NORMAL.asymptotic_distribution(target="abs(mu)").variance.compile()
    assert np.isnan(limit(mu=[0, 1], sigma=1, n=1)).tolist() == [True, False]


def test_the_error_without_a_slope_includes_the_bias():
    error = CENTRED.estimator("cos(mean(x))").mse("1")
    exact = stats.norm().expect(lambda z: (2e4 * np.sin(z / 200) ** 2) ** 2) / 1e8
    assert_close(value(error, sigma=1, n=10**4), exact, 1e-3)


@pytest.mark.parametrize(
    ("model", "source", "target", "point", "exact"),
    [
        (
            NORMAL,
            "mean(abs(x - mean(x)))*sqrt(pi/2)",
            "sigma",
            {"sigma": 1},
            lambda n: math.sqrt(1 - 1 / n) - 1,
        ),
        (
            WAITS,
            "mean(abs(x - mean(x)))",
            "2*exp(-1)/lam",
            {"lam": 1},
            lambda n: 2 * (1 - 1 / n) ** n - 2 / math.e,
        ),
        (
            WAITS,
            "mean(log(x/mean(x)))",
            "-EulerGamma",
            {"lam": 1},
            lambda n: math.log(n) - stats.loggamma(n).mean(),
        ),
    ],
)
def test_the_bias_from_a_mean_inside_another(model, source, target, point, exact):
    bias = model.estimator(source).bias(target)
    assert bias.quick_check.ok
    assert_close(value(bias, n=10**4, **point), exact(10**4), 1e-3)


def test_a_bias_that_was_not_computed_is_not_zero():
    with pytest.raises(sf.NoClosedFormError, match="omits may be as large"):
        CENTRED.estimator("n*(1 - cos(mean(x)))").bias("sigma^2/2")
    with pytest.raises(sf.NoClosedFormError, match="omits may be as large"):
        WAITS.estimator("mean(exp(-x/mean(x*exp(-x/mean(x)))))").bias("1/5")


@pytest.mark.parametrize(
    "source",
    [
        "n^2*mean(x)^4/mean(x^2)^2",
        "1 + n^2*sin(mean(x))^4",
        "n*mean(x)^2/mean(x^2) + n^2*mean(x)^4/mean(x^2)^2",
        "1 + gamma(n + 3/2)/gamma(n - 1/2)*sin(mean(x))^4",
    ],
)
def test_higher_terms_that_a_power_of_n_lifts(source):
    estimator = CENTRED.estimator(source)
    for ask in (estimator.mean, lambda: estimator.bias("3")):
        with pytest.raises(sf.NoClosedFormError, match="omits may be as large"):
            ask()
    for ask in (estimator.variance, estimator.mse, estimator.bound):
        with pytest.raises(sf.NoClosedFormError, match="highest power of n"):
            ask()


def test_a_mean_stops_before_the_terms_that_lifted_ones_change():
    # The fourth power adds 3 sigma^4/n, which the second-order term of the cosine would leave out.
    assert CENTRED.estimator("cos(mean(x)) + n*sin(mean(x))^4").mean().expr == 1


def test_the_bound_for_a_mean_that_comes_from_the_curvature():
    # The mean tends to sigma^2/2, and the information of sigma is 2/sigma^2.
    bound = CENTRED.estimator("n*(1 - cos(mean(x)))").bound()
    assert_close(value(bound, n=100, sigma=3), 3**4 / 200)


def test_a_ratio_of_gamma_functions_lifts_nothing():
    unbiased = "gamma((n - 1)/2)/gamma(n/2)*sqrt(n/2*(mean(x^2) - mean(x)^2))"
    assert_close(value(NORMAL.estimator(unbiased).mean(), n=100, sigma=2), 2, 1e-4)


@pytest.mark.parametrize("source", ["1/mean(x)", "mean(x)^2", "mean(abs(x - mean(x)))"])
def test_pickling(source):
    estimator = WAITS.estimator(source)
    estimate, variance = estimator([1, 3]), estimator.variance()
    for copy in map(pickle.loads, map(pickle.dumps, (estimator, WAITS.estimator(source)))):
        assert copy([1, 3]) == estimate
        assert copy.variance().expr == variance.expr


def test_an_unconfirmed_part_is_marked():
    efficient, limit = WAITS.efficient_estimator(), WAITS.asymptotic_distribution()
    for whole, part in ((efficient, efficient.target), (limit, limit.variance)):
        assert "onfirmed" not in repr(whole) + whole._repr_latex_()
        part.quick_check = replace(part.quick_check, verdict="inconclusive")
        assert "Not confirmed" in repr(whole)
        assert "not confirmed" in whole._repr_latex_()
