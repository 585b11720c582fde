"""Cumulants that nobody has tabulated, against differences of the same function in NumPy."""

import numpy as np
import pytest
import sympy as sp
from model.cumulants.direct import (
    curvature,
    d,
    definite,
    duplication,
    inv,
    p,
    symmetric,
    symmetrizer,
    vec,
)
from numpy.testing import assert_allclose

import symfisher as sf

A, B, S = definite(3, 1), definite(3, 2), -definite(3, 3)
U, V = symmetric(3, 4), symmetric(3, 5)
H = np.array([0.3, -1.0, 0.5])


def logdet(matrix):
    return np.linalg.slogdet(matrix)[1]


OF_SYMMETRIC = {
    "-2*logdet(-s) + trace(a*s*b*s)/2": lambda s: -2 * logdet(-s) + np.trace(A @ s @ B @ s) / 2,
    "-logdet(a - s) - logdet(-s)": lambda s: -logdet(A - s) - logdet(-s),
    "1/det(-s) + trace(s^4)": lambda s: 1 / np.linalg.det(-s) + np.trace(s @ s @ s @ s),
    "-logdet(-s) - 3*log(-trace(a*s))": lambda s: -logdet(-s) - 3 * np.log(-np.trace(A @ s)),
    "exp(s[0, 1]) - trace(inv(b*s*b))": lambda s: np.exp(s[0, 1]) - np.trace(inv(B @ s @ B)),
}


@pytest.mark.parametrize("cumulant", OF_SYMMETRIC)
def test_everything_follows_from_the_cumulant(cumulant):
    function = OF_SYMMETRIC[cumulant]
    family = sf.ExponentialFamily(
        cumulant=cumulant, params="s in -PD(d)", given="a in PD(d), b in PD(d)"
    )
    known = {"a": A, "b": B}
    mean = family.mean().compile()(s=S, **known)
    slope = (function(S + 1e-6 * U) - function(S - 1e-6 * U)) / 2e-6
    assert np.trace(mean @ U) == pytest.approx(slope, rel=1e-7)
    covariance = family.covariance().compile()(s=S, **known)
    wanted = curvature(lambda move: function(S + move), U, V)
    assert vec(U) @ covariance @ vec(V) == pytest.approx(wanted, rel=1e-5)
    assert_allclose(covariance @ symmetrizer(3), covariance, atol=1e-12)
    assert_allclose(
        family.crlb().compile()(s=S, **known), np.linalg.pinv(covariance, 1e-10), atol=1e-9
    )
    assert_allclose(family.inverse_mean().compile()(m=[mean, mean], **known), [S, S], rtol=1e-10)
    along = family.by_mean().segment("C", "D").fisher().compile()(C=U, D=mean, theta=0, **known)
    assert along == pytest.approx(vec(U) @ np.linalg.pinv(covariance, 1e-10) @ vec(U))


def test_a_mean_that_no_parameter_gives_is_nan():
    family = sf.ExponentialFamily(
        cumulant="-logdet(-s) - logdet(identity(d) - s)", params="s in -PD(d)"
    )
    found = family.inverse_mean().compile()(m=[1.5 * np.eye(2), -np.eye(2)])
    assert_allclose(found[0], -np.eye(2))
    assert np.isnan(found[1]).all()


def test_general_square_matrix_needs_the_commutation_matrix():
    family = sf.ExponentialFamily(
        cumulant="trace(X.T*X) + trace(X*a*X)/9", params="X in R(d, d)", given="a in PD(d)"
    )
    left, right = U @ A, B @ V
    wanted = curvature(lambda x: np.trace(x.T @ x) + np.trace(x @ A @ x) / 9, left, right)
    assert vec(left) @ family.fisher().compile()(a=A) @ vec(right) == pytest.approx(wanted)


def test_rectangular_matrix():
    family = sf.ExponentialFamily(
        cumulant="trace(X.T*U*X*V)/2", params="X in R(r, k)", given="U in PD(r), V in PD(k)"
    )
    assert str(family.fisher()) == "kron(V, U)"
    assert str(family.inverse_mean()) == "inv(U)*m*inv(V)"
    assert str(family.crlb(target="X.T")) == "kron(inv(U), inv(V))"


def test_a_cumulant_that_needs_one_size_to_be_the_larger():
    family = sf.ExponentialFamily(
        cumulant="-logdet(-B.T*s*B)", params="s in -PD(d)", given="B in R(d, k)"
    )
    tall = B[:, :2]
    assert family.fisher().verify().ok
    assert_allclose(family.mean().compile()(s=S, B=tall), -tall @ inv(tall.T @ S @ tall) @ tall.T)


@pytest.fixture(scope="module")
def normal():
    return sf.ExponentialFamily(
        cumulant="-h.T*inv(s)*h/4 - logdet(-2*s)/2", params="h in R(d), s in -PD(d)"
    )


def test_vector_and_matrix_together(normal):
    covariance = -inv(S) / 2
    first, second = normal.mean().compile()(h=H, s=S)
    assert_allclose(first, covariance @ H)
    assert_allclose(second, covariance + np.outer(first, first))
    back = normal.inverse_mean().compile()(m1=first, m2=second)
    assert_allclose(back[0], H)
    assert_allclose(back[1], S)
    information, bound = (
        f(coordinates="vech").compile()(h=H, s=S) for f in (normal.fisher, normal.crlb)
    )
    assert_allclose(information @ bound, np.eye(9), atol=1e-10)


def test_blocks_and_entries(normal):
    moments = normal.reparametrize({"h": "inv(C)*mu", "s": "-inv(C)/2"}, "mu in R(d), C in PD(d)")
    information, bound = moments.fisher(), moments.crlb(n="n")
    assert str(information.block("mu")) == "inv(C)"
    assert str(information.block("C", "C")) == "kron(inv(C), inv(C))/2"
    assert information.block("mu", "C").expr == sp.ZeroMatrix(d, d**2)
    entry = bound.entry("C[i, j]", "C[k, l]").compile()(C=A, n=5, i=0, j=1, k=[1, 2, 3], l=2)
    wanted = [(A[0, k] * A[1, 2] + A[0, 2] * A[1, k]) / 5 for k in (1, 2)]
    assert_allclose(entry, [*wanted, np.nan])
    in_vech = duplication(3).T @ np.kron(inv(A), inv(A)) @ duplication(3) / 2
    found = moments.fisher(coordinates="vech").entry("C[1, 0]", "C[2, 2]").compile()(C=A)
    assert found == pytest.approx(in_vech[1, 5])
    assert str(moments.fix("mu").fisher()) == "kron(inv(C), inv(C))/2"
    line = moments.segment(["v", "E"], ["w", "D"]).fisher().compile()(v=H, E=U, D=A, theta=0)
    assert line == pytest.approx(H @ inv(A) @ H + np.trace(inv(A) @ U @ inv(A) @ U) / 2)


def test_scalar_beside_a_matrix():
    family = sf.ExponentialFamily(cumulant="-logdet(-s - t^2*identity(d))", params="t, s in -PD(d)")
    at = {"t": 0.4, "s": S}
    information = family.fisher(coordinates="vech").compile()(**at)
    wanted = curvature(lambda t: -logdet(-S - (0.4 + t) ** 2 * np.eye(3)), 1, 1)
    assert information[0, 0] == pytest.approx(wanted, rel=1e-6)
    assert family.crlb(target="t").compile()(**at) == pytest.approx(inv(information)[0, 0])


def test_bounds_for_targets():
    wishart = sf.families.wishart(d, p)
    assert wishart.crlb(target="logdet(sigma)", n=5).expr == d / (5 * p)
    found = wishart.crlb(target=["sigma[0, 1]", "trace(sigma)"]).compile()(sigma=A, p=2)
    wanted = [
        [(A[0, 0] * A[1, 1] + A[0, 1] ** 2) / 2, (A @ A)[0, 1]],
        [(A @ A)[0, 1], np.trace(A @ A)],
    ]
    assert_allclose(found, np.array(wanted) / 2)


def test_a_large_size_is_derived_and_checked_like_a_small_one():
    bound = sf.families.gaussian_covariance(300).crlb(target="Sigma[250, 7]")
    big = definite(300, 0)
    assert bound.verify().ok
    assert bound.compile()(Sigma=big) == pytest.approx(big[7, 7] * big[250, 250] + big[250, 7] ** 2)


def test_scalar_parameters_in_a_written_matrix():
    model = sf.families.gaussian_covariance(2).reparametrize(
        {"Sigma": "[[v, r*v], [r*v, v]]"}, "v > 0, -1 < r < 1"
    )
    assert sp.expand(model.crlb(target="r").expr - (1 - model.params[1] ** 2) ** 2) == 0


def test_size_one_is_the_gamma_law():
    line = sf.families.wishart(1, p).segment([[1]], [[0]])
    assert line.fisher().expr == p / line.params[0] ** 2
