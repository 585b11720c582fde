"""The formulas of Graczyk and Mamane, each derived for a symbolic size and held to its print."""

import numpy as np
import pytest
import scipy.linalg
import sympy as sp
from model.cumulants.direct import (
    d,
    definite,
    duplication,
    inv,
    p,
    symmetric,
    symmetrizer,
    trace_formula,
    vec,
)
from numpy.testing import assert_allclose

import symfisher as sf

A, M, C = definite(3, 1), definite(3, 2), symmetric(3, 3)
P, DUP = symmetrizer(3), duplication(3)
GIVEN = "C in Sym(d), D in PD(d)"


@pytest.fixture(scope="module")
def gaussian():
    return sf.families.gaussian_covariance(d)


@pytest.fixture(scope="module")
def wishart():
    return sf.families.wishart(d, p)


@pytest.fixture(scope="module")
def noncentral():
    return sf.families.noncentral_wishart(d, p, "a")


def test_gaussian_mean_and_variance_function(gaussian):
    assert str(gaussian.mean()) == "-Sigma/2"
    assert str(gaussian.inverse_mean()) == "-inv(m)/2"
    assert str(gaussian.variance_function()) == "2*kron(m, m)"
    assert_allclose(gaussian.by_mean().covariance().compile()(m=-M), 2 * P @ np.kron(M, M))


def test_gaussian_information_in_three_coordinates(gaussian):
    canonical = sf.ExponentialFamily(cumulant="-logdet(s)/2", params="s in PD(d)")
    assert str(canonical.fisher()) == "kron(inv(s), inv(s))/2"
    assert str(gaussian.by_mean().fisher()) == "kron(inv(m), inv(m))/2"
    assert str(gaussian.fisher()) == "kron(inv(Sigma), inv(Sigma))/2"


def test_covariance_is_that_of_a_sample(gaussian):
    draws = np.random.default_rng(0).multivariate_normal(np.zeros(3), M, 200_000)
    statistics = -np.einsum("ni,nj->nij", draws, draws).reshape(-1, 9) / 2
    assert_allclose(
        gaussian.covariance().compile()(Sigma=M), np.cov(statistics.T), rtol=0.05, atol=0.05
    )


def test_wishart_mean_variance_and_information(wishart):
    assert str(wishart.mean()) == "p*sigma"
    assert str(wishart.inverse_mean()) == "-p*inv(m)"
    assert str(wishart.variance_function()) == "kron(m, m)/p"
    assert str(wishart.by_mean().fisher()) == "p*kron(inv(m), inv(m))"
    assert str(wishart.fisher()) == "p*kron(inv(sigma), inv(sigma))"
    assert wishart.mean_times_canonical().expr == -d * p


def test_short_forms_say_where_they_hold(wishart):
    assert "symmetric" in str(wishart.fisher().conditions)
    assert "symmetric" not in str(wishart.crlb().conditions)


def test_vech_coordinates(wishart):
    information = 2 * DUP.T @ np.kron(inv(M), inv(M)) @ DUP
    means, back = wishart.by_mean(), np.linalg.pinv(DUP)
    for formula, wanted in (
        (means.fisher(coordinates="vech"), information),
        (means.crlb(coordinates="vech"), inv(information)),
        (means.covariance(coordinates="vech"), back @ np.kron(M, M) @ back.T / 2),
        (wishart.variance_function(coordinates="vech"), inv(information)),
    ):
        assert_allclose(formula.compile()(m=M, p=2), wanted)


def test_segment_in_each_form(gaussian, wishart):
    line = wishart.segment("C", "D", given=GIVEN)
    assert str(line.fisher(form="trace")) == "p*trace((C*inv(theta*C + D))**2)"
    assert str(line.fisher(form="logdet")).startswith("-p*Derivative(logdet(theta*C + D)")
    found = gaussian.segment("C", "D", given=GIVEN).fisher(form="eigenvalues")
    ((a, _),), (theta,) = found.where.items(), line.params
    j = sp.Symbol("j", integer=True)
    assert found.expr == sp.Sum((a[j] / (1 + a[j] * theta)) ** 2, (j, 0, d - 1)) / 2


def test_segment_between_two_scales(wishart):
    line = wishart.between("one", "zero", given="one in PD(d), zero in PD(d)")
    found = line.fisher().compile()(one=A, zero=M, theta=0.3, p=2)
    assert found == pytest.approx(trace_formula(A - M, M, 0.3, 2))


@pytest.mark.parametrize(
    ("structure", "angle", "span"),
    [
        (sf.circulant, lambda j: 2 * sp.pi * j / d, (0, d - 1)),
        (sf.tridiagonal, lambda j: sp.pi * j / (d + 1), (1, d)),
    ],
)
def test_cosine_sums(gaussian, wishart, structure, angle, span):
    j = sp.Symbol("j", integer=True)
    for family, shape in ((gaussian, sp.S.Half), (wishart, p)):
        line = family.segment(structure(d, bands=(0, 1)), sf.identity(d))
        value = 2 * sp.cos(angle(j))
        printed = shape * sp.Sum((value / (1 + line.params[0] * value)) ** 2, (j, *span))
        assert line.fisher(form="eigenvalues").expr == printed


def test_noncentral_mean_and_covariance(noncentral):
    assert str(noncentral.mean()) == "p*sigma + sigma*a*sigma"
    mean = 2 * M + M @ A @ M
    short = np.kron(mean, M) + np.kron(M, mean) - 2 * np.kron(M, M)
    assert_allclose(noncentral.covariance().compile()(sigma=M, a=A, p=2), P @ short)
    found = noncentral.variance_function()
    assert str(found).startswith("kron(m, sigma) + kron(sigma, m) - p*kron(sigma, sigma)")
    assert_allclose(found.compile()(m=mean, a=A, p=2), short)


def test_noncentral_inverse_mean_is_formula_33():
    family = sf.ExponentialFamily(
        cumulant="-p*logdet(-s) + trace(a*inv(-s))", params="s in -PD(d)", given="p > 0, a in PD(d)"
    )
    found = family.inverse_mean()
    assert "a**(-1/2)*(a**(1/2)*m*a**(1/2) + p**2*identity(d)/4)**(1/2)*a**(-1/2)" in str(found)
    root = scipy.linalg.sqrtm(A)
    scale = inv(root) @ scipy.linalg.sqrtm(root @ M @ root + np.eye(3)) @ inv(root) - inv(A)
    assert_allclose(found.compile()(m=M, a=A, p=2), -inv(scale))


@pytest.mark.parametrize("a", [A, np.outer([1, 2, 3], [1, 2, 3]), np.zeros((3, 3)), 1e-13 * A])
def test_noncentral_segment_solves_the_lyapunov_equation(noncentral, a):
    mean = 2 * M + M @ a @ M
    assert_allclose(noncentral.inverse_mean().compile()(m=mean, a=a, p=2), -inv(M))
    solved = scipy.linalg.solve_continuous_lyapunov(np.eye(3) + M @ a, C)
    information = noncentral.by_mean().segment("C", "D").fisher().compile()
    found = information(C=C, D=mean - C, a=a, p=2, theta=1)
    assert found == pytest.approx(np.trace(C @ inv(M) @ solved @ inv(M)))


def test_noncentral_information_in_the_mean_inverts_the_variance(noncentral):
    at = {"m": M, "a": A, "p": 2}
    variance = noncentral.variance_function().compile()(**at)
    assert_allclose(noncentral.by_mean().fisher().compile()(**at) @ variance @ vec(C), vec(C))


def test_noncentral_example():
    alpha, beta = sp.symbols("alpha beta", positive=True)
    unit = sf.identity(d)
    line = sf.families.noncentral_wishart(d, p, unit).by_mean().segment(alpha * unit, beta * unit)
    mean = alpha * line.params[0] + beta
    printed = (
        alpha**2 * d / ((p**2 + 2 * mean) * sp.sqrt(mean + p**2 / 4) - 2 * p * mean - p**3 / 2)
    )
    point = {alpha: 2, beta: 3, d: 5, p: sp.Rational(7, 3), line.params[0]: sp.Rational(1, 7)}
    assert abs((line.fisher().expr / printed).subs(point).evalf(40) - 1) < 1e-35


def test_log_determinant_form_needs_condition_15(noncentral):
    with pytest.raises(sf.NoClosedFormError, match="constant"):
        noncentral.by_mean().segment("C", "D").fisher(form="logdet")


def test_sample_mean_attains_the_bound(wishart):
    found = wishart.by_mean().crlb(n="n").compile()(m=M, p=2, n=7)
    assert_allclose(found, P @ np.kron(M, M) / 14)
