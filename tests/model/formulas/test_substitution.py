"""Values for the symbols of a formula, and expressions in formulas."""

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from scipy import stats

import symfisher as sf
from symfisher import families

TREND = {"mean": "a + b*x[i]", "cov": "v", "params": "a, b", "index": "i in 1..N"}


def test_the_limit_at_a_removable_singularity():
    information = sf.Model(cdf="(1 - exp(-r*x))^a", over="x > 0", params="a > 0, r > 0").fisher()
    assert information["a", "r"].subs(a=1).compile()(r=2) == pytest.approx((1 - np.pi**2 / 6) / 2)


def test_the_limit_through_named_parts():
    # Prescott and Walden's variance of the shape at Gumbel's law.
    assert float(families.gev().crlb("xi").subs(xi=0)) == pytest.approx(0.4767, abs=1e-4)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"c": 0.5}, "c > 1"),
        ({"c": 1}, "c > 1"),
        ({"scale": -1}, "scale > 0"),
        ({"shape": 2}, "not declared"),
        ({"c": "2*a"}, "not declared"),
        ({"c": [1, 2]}, "scalar"),
        ({"c": sp.oo}, "finite"),
    ],
)
def test_refusals(values, message):
    with pytest.raises(sf.DeclarationError, match=message):
        families.lomax().mean().subs(**values)


def test_an_expression_inherits_the_conditions():
    mean = families.lomax().mean().subs(c="2*a", given="a > 0")
    assert_allclose(mean.compile()(a=[0.4, 1.5], scale=1), [np.nan, 0.5])


def test_values_are_put_in_at_once():
    swapped = families.weibull().fisher()["lam"].subs(k="lam", lam="k")
    assert swapped.compile()(k=2, lam=3) == pytest.approx(9 / 4)


def test_a_formula_as_a_value():
    information = families.poisson().fisher().subs(mu=families.lomax().mean())
    assert_allclose(information.compile()(c=[0.5, 3], scale=4), [np.nan, 0.5])


def test_a_large_size_is_held_to_its_conditions():
    bound = sf.Gaussian(mean="X*b", cov="1", params="b in R(k)", given="X in R(N, k)").crlb("b[7]")
    assert bound.subs(k=9).quick_check.ok
    with pytest.raises(sf.DeclarationError):
        bound.subs(k=6)


@pytest.mark.parametrize("cov", [[[2, 1], [1, 3]], np.array([[2.0, 1], [1, 3]]) / 3])
def test_a_matrix(cov):
    entropy = sf.Gaussian(mean="mu", cov="C", params="mu in R(d), C in PD(d)").entropy()
    assert float(entropy.subs(C=cov)) == pytest.approx(stats.multivariate_normal(cov=cov).entropy())
    with pytest.raises(sf.DeclarationError, match="C in PD"):
        entropy.subs(C=-np.array(cov))


@pytest.mark.parametrize("x", [[0, 1, 2, 5], np.linspace(0, 1, 300)])
def test_a_sequence_takes_listed_values(x):
    model = sf.Gaussian(**TREND, given="x[i], v > 0")
    for bound in (model.fix(x=x).crlb("b"), model.crlb("b").subs(x=x)):
        assert bound.compile()(v=2) == pytest.approx(2 / (len(x) * np.var(x)))


@pytest.mark.parametrize("count", [3, 40])
def test_listed_values_meet_the_conditions_of_every_observation(count):
    model = sf.Gaussian(**TREND | {"cov": "1 + b*x[i]"}, given="x[i] > 0")
    information = model.fix(x=[4] + [1] * (count - 1)).fisher()["a"].compile()
    assert_allclose(information(b=[-0.3, -0.2]), [np.nan, 5 + (count - 1) / 0.8])
    with pytest.raises(sf.DeclarationError, match="> 0"):
        model.fix(x=[-1] + [1] * (count - 1)).fisher()


def test_lists_of_different_lengths_are_refused():
    with pytest.raises(sf.DeclarationError, match="needs 3 values"):
        sf.Gaussian(**TREND, given="x[i], v > 0").fix(x=[1, 2], N=3)


def test_any_expression():
    spread = sf.formula("z*sqrt(trace(B))", B=families.normal().crlb(n="n"), given="z > 0")
    assert spread.compile()(z=2, sigma=3, n=6) == pytest.approx(3)
    assert spread.verify().ok


def test_an_expression_matches_matrices_by_name():
    first = sf.Gaussian(mean="a + 3*b", cov="1", params="a, b").fisher()
    second = sf.Gaussian(mean="a - 2*b", cov="1", params="b, a").fisher()
    assert sf.formula("det(A + B) + B[0, 0]", A=first, B=second) == 25 + 4


def test_an_expression_in_symbols_alone():
    root = sf.formula("sqrt(a - 1)*logdet(A)", given="a, A in PD(d)")
    assert_allclose(root.compile()(a=[0, 5], A=np.diag([1, np.e])), [np.nan, 2])


def test_a_formula_as_a_target_brings_its_conditions():
    lomax = families.lomax()
    assert np.isnan(lomax.crlb(lomax.mean()).compile()(c=0.5, scale=1))


def test_listed_values_serve_samples_and_fits():
    x = np.arange(8.0)
    model = sf.Gaussian(**TREND, given="x[i], v > 0").fix(x=x, v=1)
    y = model.sample(at={"a": 1, "b": 2}, seed=0)
    assert model.fit(y).estimate["b"] == pytest.approx(np.polyfit(x, y, 1)[0])
