"""Maximum likelihood estimators, against SciPy's fits and a search over the likelihood."""

import pickle

import numpy as np
import pytest
import sympy as sp
from scipy import optimize, stats
from support import assert_close

import symfisher as sf
from symfisher import check, families

DATA = np.random.default_rng(0).gamma(3, 0.5, (2, 40)) + 1
COUNTS = np.array([0, 3, 1, 4, 2, 2, 7, 1])
CURVED = "exp(-(x - t)^2/(2*t^2))/sqrt(2*pi*t^2)"
TIED = sf.Model(pdf="exp(-(x - t)^2/(2*t))/sqrt(2*pi*t)", over="x", params="t > 0")


def peak(log_density, data, *bounds):
    def loss(t):
        return -log_density(data, t).sum()

    return optimize.minimize_scalar(loss, bounds=bounds, options={"xatol": 1e-10}).x


@pytest.mark.parametrize(
    ("model", "data", "log_density", "bounds"),
    [
        (families.exponential(), DATA[0], lambda x, t: stats.expon.logpdf(x, 0, 1 / t), (0.01, 9)),
        (families.poisson(), COUNTS, stats.poisson.logpmf, (0.01, 9)),
        (families.binomial().fix(n=9), COUNTS, lambda x, p: stats.binom.logpmf(x, 9, p), (0, 1)),
        (families.geom(), COUNTS + 1, stats.geom.logpmf, (0, 1)),
        (
            sf.Model(pdf="a/x^(a + 1)", over="x > 1", params="a > 0"),
            DATA[0],
            stats.pareto.logpdf,
            (0.01, 9),
        ),
        (TIED, DATA[0], lambda x, t: stats.norm.logpdf(x, t, t**0.5), (0.01, 9)),
        (
            sf.Model(pdf=CURVED, over="x", params="t > 0"),
            -DATA[0],
            lambda x, t: stats.norm.logpdf(x, t, t),
            (0.01, 9),
        ),
        (
            sf.Model(pdf=CURVED, over="x", params="t"),
            -DATA[0],
            lambda x, t: stats.norm.logpdf(x, t, -t),
            (-9, -0.01),
        ),
        (
            sf.Model(loglik="x*log(t) - t", over="x", params="t > 0"),
            COUNTS,
            stats.poisson.logpmf,
            (0.01, 9),
        ),
        (
            sf.ExponentialFamily(cumulant="exp(s)", params="s"),
            COUNTS,
            lambda x, s: x * s - np.exp(s),
            (-9, 9),
        ),
        (
            families.laplace().fix(loc=2),
            DATA[0],
            lambda x, t: stats.laplace.logpdf(x, 2, t),
            (0.01, 9),
        ),
    ],
)
def test_one_parameter_in_closed_form(model, data, log_density, bounds):
    estimator = model.mle()
    assert estimator.is_closed_form
    assert estimator.quick_check.ok
    assert_close(estimator.compile()(x=data), peak(log_density, data, *bounds), 1e-6)


def by_shape_and_scale(law, data):
    def optimiser(*args, **options):
        return optimize.fmin(*args, **options, xtol=1e-10, ftol=1e-13)

    shape, _, scale = law.fit(data, floc=0, optimizer=optimiser)
    return shape, scale


@pytest.mark.parametrize(
    ("model", "law", "converted", "closed"),
    [
        (families.lognormal(), stats.lognorm, lambda s, c: (np.log(c), s), True),
        (families.inverse_gaussian(), stats.invgauss, lambda m, c: (m * c, c), True),
        (families.gamma_rate(), stats.gamma, lambda a, c: (a, 1 / c), False),
        (families.weibull(), stats.weibull_min, lambda k, c: (k, c), False),
    ],
)
def test_two_parameters(model, law, converted, closed):
    estimator = model.mle()
    assert estimator.is_closed_form == closed
    assert len(estimator.where) == (0 if closed else 1)
    assert estimator.quick_check.ok
    function = pickle.loads(pickle.dumps(estimator.compile()))
    assert_close(function(x=DATA), [converted(*by_shape_and_scale(law, x)) for x in DATA], 1e-6)


def test_the_reduced_equation_holds_at_the_estimate():
    estimator = families.weibull().mle()
    [(k, equation)], mean = estimator.where.items(), sp.Function("mean")
    shape, scale = by_shape_and_scale(stats.weibull_min, DATA[0])

    def on_data(expr):
        def average(term):
            return sp.lambdify(list(term.free_symbols), term)(DATA[0]).mean()

        return float(expr.subs(k, shape).replace(mean, average))

    assert abs(on_data(equation.lhs)) < 1e-7
    assert_close(on_data(estimator.expr[1]), scale, 1e-7)
    assert r"\text{ solves }" in estimator.latex()
    assert r"\overline{x^{\hat{k}}}" in estimator.latex()


def test_second_moments_survive_a_large_offset():
    found = families.bivariate_normal().mle().compile()(x=DATA[0] + 1e8, y=DATA[1])
    assert_close(found[2:], [*DATA.std(axis=1), np.corrcoef(DATA)[0, 1]], 1e-6)


def test_regression_means_run_over_the_index():
    line = sf.Gaussian(mean="a + b*z[i]", cov="1", params="b, a", given="z[i]", index="i in 0..N-1")
    assert_close(line.mle().compile()(y=DATA[0], z=DATA[1]), np.polyfit(DATA[1], DATA[0], 1))
    trend = sf.Gaussian(mean="a + b*i", cov="1", params="b, a", index="i in 1..N")
    assert_close(trend.mle().compile()(y=DATA[0]), np.polyfit(np.arange(1, 41), DATA[0], 1))
    with pytest.raises(sf.NoClosedFormError, match="has an index"):
        line.estimator("mean(y)")


def test_censored_times():
    estimate = families.exponential().censored(upper="c").mle().compile()
    assert_close(estimate(x=[1, 2, 3, 3], c=3), 2 / 9)


def test_no_estimate_looks_fine_without_a_maximum():
    assert np.isnan(families.poisson().mle().compile()(x=[0, 0]))
    assert np.isnan(families.exponential().mle().compile()(x=[3, -1]))
    assert np.isnan(families.normal().mle().compile()(x=[2, 2])).all()
    assert np.isnan(families.weibull().mle().compile()(x=[2, 3, -1])).all()
    positive = sf.ExponentialFamily(cumulant="-sqrt(-2*s)", params="s < 0")
    assert np.isnan(positive.mle().compile()(x=[-1, -2]))


def test_arguments():
    estimator = families.exponential().estimator("(n - 1)/sum(x)", n=4)
    assert estimator([1, 2, 4, 5]) == 0.25
    with pytest.raises(sf.ArgumentError, match="3 observations, not 4"):
        estimator([1, 2, 4])
    with pytest.raises(sf.ArgumentError, match="at least 1"):
        estimator([])
    assert_close(families.binomial().mle().compile()(x=[1, 3], n=[4, 8]), [0.5, 0.25])


def test_refusals():
    with pytest.raises(sf.NotRegularError, match="not the way"):
        sf.Model(pdf="1/t", over="0 < x < t", params="t > 0").mle()
    with pytest.raises(sf.NoClosedFormError, match="kink in loc"):
        families.laplace().mle()
    with pytest.raises(sf.NoClosedFormError, match="normalising constant"):
        sf.Model(pdf="exp(-a*x^2 - x^4)", over="x", params="a", normalize=True).mle()
    with pytest.raises(sf.DeclarationError, match="posterior"):
        TIED.asymptotic_distribution("prior")
    with pytest.raises(sf.NoClosedFormError, match="another model"):
        families.gamma_rate().estimator(families.weibull().mle())


@pytest.mark.parametrize("model", [TIED, families.gamma_rate()])
def test_the_reference_catches_one_part_in_a_million(model):
    trial = model.mle()._trial
    result, reference = trial.result, trial.reference
    wrong = type(result)(result.expr * sp.Rational(1000001, 1000000), result.domain)
    assert check.quick(wrong, reference).verdict == "disagrees"


def test_the_posterior_is_close_to_a_gridded_one():
    data = np.random.default_rng(1).normal(2, 2**0.5, 4000)
    grid = np.linspace(1.8, 2.2, 401)
    heights = stats.norm.logpdf(data[:, None], grid, grid**0.5).sum(axis=0)
    weights = np.exp(heights - heights.max())
    posterior = TIED.asymptotic_distribution("posterior")
    assert_close(posterior.mean.compile()(x=data), np.average(grid, weights=weights), 1e-3)
    assert_close(posterior.variance.compile()(x=data), np.cov(grid, aweights=weights, ddof=0), 1e-2)
    assert not posterior.variance.is_exact
    assert r"\mid \text{data}" in posterior.latex()


def test_the_limit_law_of_a_target():
    limit = families.normal().asymptotic_distribution(target="sigma/mu")
    assert_close(limit.variance.compile()(mu=3, sigma=2, n=20), 0.020987654321)
    assert "The MLE of sigma/mu is approximately normal" in repr(limit)
    implicit = families.gamma_rate().asymptotic_distribution("posterior", "alpha")
    assert repr(implicit).count("alpha_hat solves") == 1


@pytest.mark.parametrize("family", ["normal", "lognormal", "inverse_gaussian", "weibull"])
def test_equal_values_have_no_estimate(family):
    estimate = getattr(sf.families, family)().mle().compile()
    found = estimate(x=[[2, 2, 2], [0.1, 0.1, 0.1], [0.7, 0.7, 0.7], [1, 1, 2]])
    assert np.isnan(found[:3]).all()
    assert np.isfinite(found[3]).all()


def test_two_equal_maxima_are_refused_by_name():
    with pytest.raises(sf.SingularInformationError, match='"s > 0"'):
        sf.Gaussian(mean="m", cov="s^2", params="m, s").mle()
