"""The functions of a law against SciPy's, as formulas and as targets."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import symfisher as sf
from symfisher import families

LEVELS = np.array([1e-6, 0.03, 0.41, 0.9, 0.999])
ZERO_ADJUSTED = {
    "pdf": "Piecewise((p, x == 0), ((1 - p)*x^(a - 1)*exp(-x)/gamma(a), True))",
    "over": "x >= 0",
    "params": "0 < p < 1, a > 0",
}


def values(formula, **at):
    assert formula.quick_check.ok, formula.quick_check
    return formula.compile()(**at)


@pytest.mark.parametrize(
    ("name", "at"),
    [
        ("burr", {"c": 2.5, "d": 0.7, "scale": 3}),
        ("genextreme", {"c": -0.3, "loc": 1, "scale": 2}),
        ("laplace", {"loc": 1, "scale": 2}),
        ("nakagami", {"nu": 4, "scale": 4.4}),
        ("triang", {"c": 0.3}),
        ("bernoulli", {"p": 0.5}),
        ("binom", {"n": 30, "p": 0.3}),
        ("dlaplace", {"a": 0.3}),
        ("geom", {"p": 0.2}),
        ("nbinom", {"n": 3, "p": 0.02}),
        ("poisson", {"mu": 1e4}),
        ("poisson", {"mu": 0.5}),
    ],
)
def test_against_scipy(name, at):
    model, law = getattr(families, name)(), getattr(stats, name)(**at)
    x, is_count = law.ppf(LEVELS), hasattr(law.dist, "pmf")
    density = law.pmf(x) if is_count else law.pdf(x)
    assert_allclose(values(model.pdf(), x=x, **at), density, rtol=1e-8)
    assert_allclose(values(model.logpdf(), x=x, **at), np.log(density), rtol=1e-8)
    assert_allclose(values(model.cdf(), x=x, **at), law.cdf(x), rtol=1e-8)
    assert_allclose(values(model.survival(), x=x, **at), law.sf(x), rtol=1e-8)
    assert_allclose(values(model.hazard(), x=x, **at), density / law.sf(x - is_count), rtol=1e-8)
    assert_allclose(values(model.quantile(), q=LEVELS, **at), x, rtol=1e-8)


def test_the_ends_of_the_support():
    found = values(families.weibull().cdf(), x=[-1, 0, 1], k=2, lam=1)
    assert_allclose(found, [np.nan, 0, 1 - np.exp(-1)])


def test_a_point_mass():
    model, at, rest = sf.Model(**ZERO_ADJUSTED), {"p": 0.25, "a": 0.5}, stats.gamma(0.5)
    assert_allclose(values(model.cdf(), x=[0, 2], **at), [0.25, 0.25 + 0.75 * rest.cdf(2)])
    assert_allclose(values(model.hazard(), x=[0, 2], **at), [0.25, rest.pdf(2) / rest.sf(2)])
    assert_allclose(values(model.quantile(), q=[0.1, 0.25, 0.7], **at), [0, 0, rest.ppf(0.6)])


def test_a_point_mass_inside_the_support():
    pdf = "Piecewise((1/2, x == 0), (exp(-x^2/2)/sqrt(8*pi), True))"
    found = values(sf.Model(pdf=pdf, over="x").quantile(), q=[0.1, 0.3, 0.75, 0.9])
    assert_allclose(found, [stats.norm.ppf(0.2), 0, 0, stats.norm.ppf(0.8)], atol=1e-14)


def test_a_censored_law_has_the_functions_of_what_is_recorded():
    model, at = families.normal().censored(-1, "c"), {"mu": 0, "sigma": 1, "c": 1}
    assert_allclose(values(model.cdf(), x=[-1, 0, 1], **at), [stats.norm.cdf(-1), 0.5, 1])
    assert_allclose(values(model.hazard(), x=[-1, 1], **at), [stats.norm.cdf(-1), 1])
    want = [-1, stats.norm.ppf(0.6), 1]
    assert_allclose(values(model.quantile(), q=[0.1, 0.6, 0.9], **at), want)


def test_a_cure_fraction_limits_the_levels():
    model = sf.Model(survival="p + (1 - p)*exp(-x)", over="x > 0", params="0 < p < 1")
    assert_allclose(values(model.quantile(0.5), p=[0.25, 0.75]), [np.log(3), np.nan])
    with pytest.raises(sf.NoClosedFormError, match="never reached"):
        sf.Model(cdf="(1 - exp(-x))/2", over="x > 0").quantile(0.75)


def test_an_impossible_value_has_no_logarithm():
    model = sf.Model(probabilities="[p, 0, 1 - p]", params="0 < p < 1")
    assert_allclose(values(model.logpdf(), x=[0, 1, 2], p=0.25), np.log([0.25, np.nan, 0.75]))
    assert_allclose(values(model.quantile(), q=[0.25, 0.3], p=0.25), [0, 2])


def test_moments_hold_where_they_exist():
    found = values(families.lomax().moment("r"), c=3, scale=2, r=[2, 3.5])
    assert_allclose(found, [stats.lomax(3, scale=2).moment(2), np.nan])
    found = values(families.weibull().mgf(), k=[0.5, 1, 1, 2], lam=1, t=[1, 0.5, 2, 1])
    assert_allclose(found, [np.nan, 2, np.nan, stats.weibull_min(2).expect(np.exp, ub=30)])
    with pytest.raises(sf.NoClosedFormError, match="does not exist"):
        families.lognormal().mgf(1)


def test_the_argument_is_never_a_parameter():
    model = sf.Model(pdf="q*exp(-q*x)", over="x > 0", params="q > 0")
    assert values(model.quantile(), q=2, q1=0.5) == pytest.approx(np.log(2) / 2)
    with pytest.raises(sf.DeclarationError, match=r'parameter q.*"q1"'):
        model.quantile("q")
    with pytest.raises(sf.DeclarationError, match="between 0 and 1"):
        model.quantile(1)


@pytest.mark.parametrize(
    ("name", "at"), [("gamma", {"a": 2, "scale": 3}), ("invgauss", {"mu": 0.7, "scale": 2})]
)
def test_the_bound_for_a_root(name, at):
    def moved(key, step):
        return getattr(stats, name)(**at | {key: at[key] + step}).ppf(0.8)

    model = getattr(families, name)()
    slopes = np.array([(moved(key, 1e-5) - moved(key, -1e-5)) / 2e-5 for key in at])
    bound = pickle.loads(pickle.dumps(model.crlb(model.quantile(0.8))))
    want = slopes @ model.crlb().compile()(**at) @ slopes
    assert values(bound, **at) == pytest.approx(want, rel=1e-6)


def test_targets_of_a_fit():
    model = families.gamma()
    fit = model.fit([0.7, 1.2, 1.9, 3.4, 5.1])
    law = stats.gamma(fit.estimate["a"], scale=fit.estimate["scale"])
    median = fit.delta(model.quantile(0.5))
    assert median.estimate == pytest.approx(law.median())
    assert "quantile(1/2)" in str(median)
    assert_allclose(fit.delta(model.survival(), given={"x": [1, 4]}).estimate, law.sf([1, 4]))
    waits = families.exponential()
    with pytest.raises(sf.DataError, match="no finite value"):
        waits.fit([1, 2, 3]).delta(waits.mgf(), given={"t": 5})
    with pytest.raises(sf.NoClosedFormError, match="delta"):
        model.mle(model.quantile(0.5))


@pytest.mark.parametrize("name", ["bernoulli", "geom", "poisson"])
def test_the_quantile_of_a_count_is_no_target(name):
    model = getattr(families, name)()
    with pytest.raises(sf.NotRegularError, match="steps"):
        model.crlb(model.quantile(0.5))
