"""The means, variances and bounds of estimators, against laws of sums that SciPy knows."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import sympy as sp
from scipy import stats
from support import assert_close, assert_formula, value

import symfisher as sf

RATE = sf.Model(pdf="lam*exp(-lam*x)", over="x > 0", params="lam > 0")
POISSON = sf.Model(pdf="exp(-lam)*lam^x/factorial(x)", over="x in 0..oo", params="lam > 0")
NORMAL = sf.Model(pdf="exp(-(x - mu)^2/(2*s2))/sqrt(2*pi*s2)", over="x", params="mu, s2 > 0")
PARETO = sf.Model(pdf="a*c^a*x^(-a - 1)", over="x > c", params="a > 0", given="c > 0")
RAYLEIGH = sf.Model(pdf="x/s^2*exp(-x^2/(2*s^2))", over="x > 0", params="s > 0")
GAMMA = sf.Model(pdf="b^a*x^(a - 1)*exp(-b*x)/gamma(a)", over="x > 0", params="a > 0, b > 0")
BY_CUMULANT = sf.ExponentialFamily(cumulant="-2*log(-s)", params="s < 0")


def conditions(formula):
    return set(map(str, formula.conditions))


def test_task_28_the_sample_mean_attains_the_bound():
    estimator = sf.Model(pdf="exp(-x/t)/t", over="x > 0", params="t > 0").estimator("mean(x)")
    assert estimator.bias("t").expr == 0
    assert_formula(estimator.variance(), 0.4, n=10, t=2)
    assert_formula(estimator.bound(), 0.4, n=10, t=2)
    assert estimator.efficiency().expr == 1


def test_task_28_the_sample_variance_does_not():
    estimator = NORMAL.estimator("sum((x - mean(x))^2)/(n - 1)")
    assert estimator.bias("s2").expr == 0
    assert_formula(estimator.variance(), 0.5, n=10, s2=1.5)
    assert_formula(estimator.bound(), 0.45, n=10, s2=1.5)
    assert_formula(estimator.efficiency(), 0.9, n=10)
    assert "n > 1" in conditions(estimator.variance())


def test_task_28_the_chance_of_a_zero_count():
    n, i, x = sp.Symbol("n"), sp.Symbol("i"), sp.IndexedBase("x")
    estimator = POISSON.estimator((1 - 1 / n) ** sp.Sum(x[i], (i, 0, n - 1)), n=n)
    assert estimator.bias("exp(-lam)").expr == 0
    assert_formula(estimator.variance(), 0.0188615822831, n=10, lam=0.5)
    assert_formula(estimator.bound(), 0.0183939720586, n=10, lam=0.5)
    assert estimator.variance().expr.has(n)


@pytest.mark.parametrize("source", ["n/Sum(x[i], (i, 0, n - 1))", "n/sum(x)", RATE.mle()])
def test_task_29(source):
    estimator, point = RATE.estimator(source), {"n": 20, "lam": 0.5}
    bias, variance = estimator.bias("lam"), estimator.variance()
    assert_formula(bias, 0.0263157894737, **point)
    assert_formula(variance, 0.0153893505694, **point)
    assert_formula(estimator.bound(), 0.0138504155125, **point)
    assert_formula(RATE.crlb(n="n"), 0.0125, **point)
    assert_formula(estimator.mse("lam"), 0.0153893505694 + 0.0263157894737**2, **point)
    assert "n > 1" in conditions(bias)
    assert "n > 2" in conditions(variance)
    assert variance.is_exact
    assert np.isnan(variance.compile()(n=2, lam=1))


@pytest.mark.parametrize(
    ("model", "source", "point", "law_of_mean", "function"),
    [
        (RATE, "log(mean(x))", {"lam": 2}, stats.gamma(5, scale=0.1), np.log),
        (RATE, "exp(mean(x))", {"lam": 2}, stats.gamma(5, scale=0.1), np.exp),
        (
            RATE,
            "mean(x)*log(mean(x))",
            {"lam": 2},
            stats.gamma(5, scale=0.1),
            lambda m: m * np.log(m),
        ),
        (
            RATE,
            "mean(x)^2*exp(-mean(x))",
            {"lam": 2},
            stats.gamma(5, scale=0.1),
            lambda m: m**2 * np.exp(-m),
        ),
        (PARETO, "1/mean(log(x/c))", {"a": 2, "c": 3}, stats.gamma(5, scale=0.1), np.reciprocal),
        (PARETO, PARETO.mle(), {"a": 2, "c": 3}, stats.gamma(5, scale=0.1), np.reciprocal),
        (RAYLEIGH, "sqrt(mean(x^2))", {"s": 1}, stats.gamma(5, scale=0.4), np.sqrt),
        (NORMAL.fix(mu=0), "sqrt(mean(x^2))", {"s2": 2}, stats.chi2(5, scale=0.4), np.sqrt),
        (NORMAL, "exp(-mean(x))", {"mu": 1, "s2": 5}, stats.norm(1), lambda m: np.exp(-m)),
        (GAMMA, "1/mean(x)", {"a": 1.5, "b": 2}, stats.gamma(7.5, scale=0.1), np.reciprocal),
        (BY_CUMULANT, "1/mean(x)", {"s": -2}, stats.gamma(10, scale=0.1), np.reciprocal),
        (BY_CUMULANT, "mean(x)^3", {"s": -2}, stats.gamma(10, scale=0.1), lambda m: m**3),
    ],
)
def test_functions_of_one_mean(model, source, point, law_of_mean, function):
    def moment(power):
        ends = {"lb": max(law_of_mean.support()[0], -30), "ub": 30}
        return law_of_mean.expect(lambda m: function(m) ** power, **ends, epsabs=0, epsrel=1e-12)

    estimator = model.estimator(source)
    wanted = (moment(1), moment(2) - moment(1) ** 2)
    for formula, want in zip((estimator.mean(), estimator.variance()), wanted, strict=True):
        assert formula.is_exact
        assert formula.quick_check.ok
        assert_close(value(formula, n=5, **point), want, 1e-9)


@pytest.mark.parametrize(
    ("source", "function"),
    [
        ("mean((x - mean(x))^4)", lambda x: ((x - x.mean()) ** 4).mean()),
        ("mean(x)*mean(2^x)^2 - sum(x^2)", lambda x: x.mean() * (2**x).mean() ** 2 - (x**2).sum()),
    ],
)
def test_polynomials_against_every_sample(source, function):
    model = sf.Model(pdf="binomial(2, x)*p^x*(1 - p)^(2 - x)", over="x in 0..2", params="0 < p < 1")
    samples = np.array(list(product(range(3), repeat=5)))
    chances = stats.binom(2, 0.3).pmf(samples).prod(axis=1)
    values = np.array([function(sample) for sample in samples])
    estimator = model.estimator(source)
    assert_formula(estimator.mean(), chances @ values, n=5, p=0.3)
    assert_formula(estimator.variance(), chances @ values**2 - (chances @ values) ** 2, n=5, p=0.3)
    assert_close(estimator.compile()(x=samples), values)


def test_the_sample_covariance_has_the_variance_of_a_wishart_entry():
    estimator = sf.families.bivariate_normal().estimator("sum((x - mean(x))*(y - mean(y)))")
    wishart = stats.wishart(6, [[4, 3], [3, 9]])
    point = {"n": 7, "sigma1": 2, "sigma2": 3, "rho": 0.5}
    assert_formula(estimator.mean(), wishart.mean()[0, 1], **point)
    assert_formula(estimator.variance(), wishart.var()[0, 1], **point)


def test_the_delta_method_is_labelled_and_has_the_right_rate():
    estimator = NORMAL.estimator("sqrt(mean((x - mean(x))^2))")
    exact, point = stats.chi(9999, scale=0.02), {"n": 10_000, "s2": 4}
    bias, variance = estimator.bias("sqrt(s2)"), estimator.variance()
    assert_close(value(bias, **point), exact.mean() - 2, 1e-3)
    assert_close(value(variance, **point), exact.var(), 1e-3)
    assert not any(f.is_exact for f in (bias, variance, estimator.bound(), estimator.efficiency()))
    assert repr(variance).startswith("≈")


def test_a_mean_inside_another():
    # Geary's variance of the mean deviation.
    variance = NORMAL.estimator("mean(abs(x - mean(x)))").variance()
    assert_formula(variance, 3 * (1 - 2 / np.pi) / 10, n=10, s2=3)
    # Here the inner mean matters: without it the variance would be 1 - 4/e^2.
    skewed = RATE.estimator("mean(abs(x - mean(x)))").variance()
    slope = 1 - 2 / np.e
    square = stats.expon.expect(lambda x: (abs(x - 1) + slope * (x - 1)) ** 2, ub=50, points=[1])
    assert_close(value(skewed, n=1, lam=1), square - 4 / np.e**2, 1e-8)


def test_a_vanishing_slope_leaves_the_second_order():
    variance = NORMAL.fix(mu=0).estimator("cos(mean(x))").variance()
    assert_close(value(variance, n=10**6, s2=1), np.expm1(-1e-6) ** 2 / 2, 1e-5)


def test_an_implicit_estimator_has_the_known_bias():
    estimator = (weibull := sf.families.weibull()).estimator(weibull.mle("k"))
    assert_close(value(estimator.bias("k"), k=1, n=1), 1.3795, 1e-4)
    assert_formula(estimator.variance(), 6 / np.pi**2, k=1, n=1)
    assert estimator.efficiency().expr == 1
    assert not estimator.variance().is_exact


def test_a_number_as_the_sample_size():
    assert_formula(RATE.estimator("n/sum(x)", n=20).variance(), 0.0153893505694, lam=0.5)
    zeros = POISSON.estimator("(1 - 1/n)^sum(x)", n=1000).variance()
    assert_close(zeros.compile()(lam=1), np.exp(-2) * np.expm1(1e-3))
    assert str(zeros).endswith("n = 1000.0")
    with pytest.raises(sf.DeclarationError, match="no value for n = 1"):
        RATE.estimator("sum(x)/(n - 1)", n=1)
    large = RATE.estimator("sqrt(mean(x))", n=10**5).mean().compile()(lam=1)
    assert_close(large, stats.nakagami(10**5).mean(), 1e-9)
    with pytest.raises(sf.NoClosedFormError, match="only for n > 2"):
        RATE.estimator("1/mean(x)", n=2).variance()


@pytest.mark.parametrize(
    ("model", "source"),
    [
        (RATE, "mean(x)"),
        (RATE, "1/mean(x)"),
        (POISSON, "exp(-mean(x))"),
        (NORMAL, "mean(x^2)*mean(x)"),
        (BY_CUMULANT, "1/mean(x)"),
        (BY_CUMULANT, "mean(x)^2"),
        (RATE, "mean(x^2)/mean(x)^3"),
        (GAMMA, GAMMA.mle("a")),
    ],
)
def test_the_references_catch_one_part_in_a_million(model, source):
    estimator = model.estimator(source)
    for formula in (estimator.mean(), estimator.variance(), estimator.efficiency()):
        assert formula.quick_check.ok
        wrong = replace(formula._result, expr=formula._result.expr * sp.Rational(1000001, 1000000))
        with pytest.raises(sf.CheckFailedError):
            sf.Formula(replace(formula._claim, result=wrong))


def test_verify():
    assert RATE.estimator("1/mean(x)").variance().verify().ok
    assert NORMAL.estimator("mean(x)^2").mse("mu^2").verify().ok


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x + mean(x)", "outside a mean"),
        ("mean((x - 1/lam)^2)", r'unknown lam.*fix\("lam"\)'),
        ("x[0]", "nearest Sum"),
        ("Sum(Sum(x[i]*x[j], (i, 1, n)), (j, 1, n))", "nearest Sum"),
        ("Sum(x[i], (i, 0, n))", r"n \+ 1 terms"),
        ("mean(x, 2)", "write this as"),
        ("mean(x - mean(x))", "does not depend on the data"),
        ("mean(x) > 1", "condition"),
        (None, "sample means"),
    ],
)
def test_what_is_no_estimator(source, message):
    with pytest.raises(sf.DeclarationError, match=message):
        RATE.estimator(source)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("mean(1/x)", "does not exist"),
        ("floor(mean(x))", "smooth"),
        ("sqrt(-mean(x))", "real"),
        ("mean(x)^n", "become linear"),
        ("mean(sign(x - mean(x)))", "jumps"),
    ],
)
def test_what_has_no_expansion(source, message):
    with pytest.raises(sf.NoClosedFormError, match=message):
        RATE.estimator(source).mean()


def test_a_model_without_a_bound_still_has_variances():
    estimator = sf.Model(pdf="1/t", over="0 < x < t", params="t > 0").estimator("2*mean(x)")
    assert_formula(estimator.variance(), 4 * stats.uniform(0, 3).var() / 5, t=3, n=5)
    with pytest.raises(sf.NotRegularError):
        estimator.bound()


def test_raw_moments_of_data_far_from_zero():
    both = sf.families.normal().estimator(["mean(x)", "sqrt(mean(x^2) - mean(x)^2)"])
    assert both([1e9 + 1, 1e9 + 7]).tolist() == pytest.approx([1e9 + 4, 3], rel=1e-12)


def test_efficiency_is_a_leading_term_when_only_the_mean_is_exact():
    failures = sf.Model(pdf="p*(1 - p)^x", over="x in 0..oo", params="0 < p < 1")
    efficiency = failures.estimator("1/(1 + mean(x))").efficiency()
    assert (efficiency.expr, efficiency.is_exact) == (1, False)
