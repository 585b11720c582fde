"""Connections and curvatures, against their definitions and against spaces that are known."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from scipy import integrate

import symfisher as sf
from symfisher import check, families


def value(formula, **at):
    assert formula.quick_check.ok
    return formula.compile()(**at)


def test_the_symbols_are_their_defining_means():
    x, *params = sp.symbols("x k lam")
    k, lam = params
    density, at = k / lam * (x / lam) ** (k - 1) * sp.exp(-((x / lam) ** k)), {k: 1.5, lam: 2}
    ell = sp.log(density)

    def symbol(i, j, m):
        a, b, c = (params[n] for n in (i, j, m))
        term = (ell.diff(a, b) + (1 - 0.4) / 2 * ell.diff(a) * ell.diff(b)) * ell.diff(c)
        return integrate.quad(sp.lambdify(x, (term * density).subs(at)), 0, 40)[0]

    expected = np.reshape([symbol(*place) for place in np.ndindex(2, 2, 2)], (2, 2, 2))
    found = value(families.weibull().christoffel("alpha"), k=1.5, lam=2, alpha=0.4)
    assert_allclose(found, expected, rtol=1e-6)


def test_the_symbols_in_many_digits():
    """The metric is diag(1, 2)/sigma^2, and this symbol is half the slope of its first entry."""
    found = families.normal().christoffel().compile("mpmath")(mu=0, sigma=2)
    assert found.shape == (2, 2, 2)
    assert found[0, 1, 0] == -1 / 8


def test_the_symbols_keep_their_three_axes():
    symbols = families.normal().christoffel("a")
    assert symbols.shape == symbols.expr.shape == (2, 2, 2)
    assert symbols["mu", "mu", "sigma"] == symbols[0, 0, -1] == symbols.expr[0, 0, 1]
    exponential = pickle.loads(pickle.dumps(symbols.subs(a=1).compile()))
    assert_allclose(exponential(sigma=[1, 2])[:, 1, 1, 1], [-6, -6 / 8])
    assert r"\Gamma_{\mu,\mu,\sigma}" in symbols.latex()
    assert "a row for each pair (i, j)" in symbols.code("python")
    with pytest.raises(sf.ArgumentError, match="three of mu, sigma"):
        symbols["mu", "sigma"]


@pytest.mark.parametrize("alpha", [-1, 1])
@pytest.mark.parametrize("family", [families.beta, families.gamma, lambda: families.dirichlet("K")])
def test_an_exponential_family_is_flat(family, alpha):
    at = (
        {"a": [1, 2, 3.5]}
        if family().params[0].is_Matrix
        else {str(p): 2.5 for p in family().params}
    )
    assert value(family().curvature(alpha), **at) == pytest.approx(0, abs=1e-12)


def test_the_simplex_is_a_sphere_of_radius_two():
    assert value(families.categorical("K").curvature(), p=np.ones(5) / 5) == pytest.approx(
        4 * 3 / 4
    )


def test_a_gaussian_vector_agrees_with_its_scalars():
    whole = sf.Gaussian(mean="mu", cov="C", params="mu in R(d), C in PD(d)").curvature("alpha")
    scalars = families.bivariate_normal().curvature("alpha")
    assert value(whole, C=np.eye(2), alpha=0) == pytest.approx(-9 / 2)
    assert value(scalars, rho=0.3, alpha=0.5) == pytest.approx(value(whole, C=np.eye(2), alpha=0.5))


def test_a_linear_model_is_a_hyperbolic_space():
    """Its sectional curvature is -1/(2 N), in k + 1 dimensions."""
    model = families.normal().regression({"mu": "X*b"}, "b in R(k)", given="X in R(N, k)")
    design = np.random.default_rng(0).normal(size=(7, 3))
    assert value(model.curvature(), X=design) == pytest.approx(-4 * 3 / (2 * 7))


def test_the_metric_is_enough_for_a_corner_and_for_a_series():
    assert families.laplace().curvature() == -2
    series = sf.Stationary(spectrum="v/abs(1 - a*exp(-I*w))^2", params="-1 < a < 1, v > 0")
    assert series.curvature() == 0
    with pytest.raises(sf.NoClosedFormError, match="joint cumulants"):
        series.curvature(1)


def test_the_metric_needs_no_stronger_conditions():
    assert "xi > -1/2" in map(str, families.gpd().curvature().conditions)
    assert "xi > -1/3" in map(str, families.gpd().curvature(1).conditions)


def test_efrons_examples():
    student = families.student_t().fix(sigma=1).fix("nu").statistical_curvature()
    f = 4
    expected = 6 * (3 * f**2 + 18 * f + 19) / (f * (f + 1) * (f + 5) * (f + 7))
    assert value(student, nu=f) == pytest.approx(expected)
    parabola = sf.Gaussian(mean="[t, c*t^2/2]", cov="1", params="t", given="c")
    assert value(parabola.statistical_curvature(), t=0.5, c=2) == pytest.approx(4 / (1 + 1) ** 3)


def test_a_segment_of_exact_matrices():
    """In the eigenvectors it is two normal laws, with the variances 1 + theta and 1 - theta."""
    line = families.gaussian_covariance(2).segment([[0, 1], [1, 0]], sf.identity(2))
    halves = (sf.Gaussian(mean="0", cov=f"1 {s} theta", params="-1 < theta < 1") for s in "+-")
    expected = value(sf.joint(*halves).statistical_curvature(), theta=0.3)
    assert value(line.statistical_curvature(), theta=0.3) == pytest.approx(expected)
    assert expected > 0


@pytest.mark.parametrize("method", ["christoffel", "curvature"])
def test_the_check_can_fail(method):
    right, other = (getattr(families.gamma(), method)(a)._claim for a in ("1/2", "51/100"))
    wrong = replace(right.result, expr=other.result.expr)
    assert check.quick(wrong, right.reference).verdict == "disagrees"


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda: families.gamma_rate().christoffel("alpha"), "free of the parameters"),
        (lambda: families.normal().statistical_curvature(), "one scalar parameter"),
        (lambda: families.dirichlet("K").christoffel(), "scalar parameters"),
    ],
)
def test_refusals(ask, cause):
    with pytest.raises(sf.DeclarationError, match=cause):
        ask()
