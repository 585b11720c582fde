"""Segments of explicit matrices, and the behaviour of compiled formulas."""

import pickle
import tracemalloc

import mpmath
import numpy as np
import pytest
import scipy.linalg
import sympy as sp
from model.cumulants.direct import d, definite, ends, inv, p, symmetric, trace_formula, valid_range
from numpy.testing import assert_allclose

import symfisher as sf

C, D = [[1, 2], [2, -1]], [[2, 0.5], [0.5, 1]]


@pytest.fixture(scope="module")
def gaussian():
    return sf.families.gaussian_covariance(d)


@pytest.mark.parametrize(
    "pair",
    [
        (C, D),
        (sp.Matrix(C), sp.Matrix(D)),
        (np.array(C), [["2", "1/2"], ["1/2", 1]]),
        ("[[1, 2], [2, -1]]", "[[2, 0.5], [0.5, 1]]"),
    ],
)
def test_small_rational_matrices_stay_exact(gaussian, pair):
    line = gaussian.segment(*pair)
    (theta,) = line.params
    determinant = (theta + 2) * (1 - theta) - (2 * theta + sp.S.Half) ** 2
    assert sp.cancel(line.fisher().expr + sp.log(determinant).diff(theta, 2) / 2) == 0
    assert {line.interval().start, line.interval().end} == set(sp.roots(determinant, theta))


@pytest.mark.parametrize("size", [5, 12, 13, 40])
def test_integer_matrices_of_any_size(gaussian, size):
    direction, base = (np.rint(20 * f(size, size)).astype(int) for f in (symmetric, definite))
    line = gaussian.segment(direction, base - 7 * direction)
    assert ends(line.interval()) == pytest.approx(np.add(valid_range(direction, base), 7))
    assert line.interval().has(sp.Float) == (size > 12)
    for form in (None, "eigenvalues"):
        found = line.fisher(form=form).compile()(theta=[7.1, 0])
        assert_allclose(found, [trace_formula(direction, base, 0.1), np.nan])


def test_arrays_are_named_and_symmetric_to_rounding(gaussian):
    direction, base = symmetric(40, 0), inv(definite(40, 1))
    information = gaussian.segment(direction, base).fisher()
    assert {symbol.name for symbol in information.where} == {"C", "D"}
    compiled = pickle.loads(pickle.dumps(information.compile()))
    assert compiled(theta=0.05) == pytest.approx(trace_formula(direction, base, 0.05))
    assert information.verify().ok


def test_between_arrays(gaussian):
    one, zero = definite(4, 0), definite(4, 1)
    found = gaussian.between(one, zero).fisher().compile()(theta=1)
    assert found == pytest.approx(trace_formula(one - zero, zero, 1))
    found = gaussian.between(one, sf.identity(4)).crlb(n=2).compile()(theta=1)
    assert found == pytest.approx(1 / (2 * trace_formula(one - np.eye(4), np.eye(4), 1)))


def test_a_singular_direction_has_an_endless_interval(gaussian):
    spike = np.random.default_rng(0).normal(size=(6, 2))
    assert gaussian.segment(spike @ spike.T, definite(6, 1)).interval().end == sp.oo


def test_badly_scaled_and_nearly_singular_matrices(gaussian):
    information = gaussian.segment("C", "D").fisher().compile()
    assert information(C=np.diag([1, 1e20]), D=np.eye(2), theta=1) == pytest.approx(1.25 / 2)
    turn = scipy.linalg.qr(symmetric(4, 0))[0]
    direction, base = definite(4, 1), turn @ np.diag([1e-14, 1, 2, 3]) @ turn.T
    wanted = trace_formula(direction, base, 1)
    assert information(C=direction, D=base, theta=1) == pytest.approx(wanted, rel=1e-11)


def test_one_eigensolve_serves_every_theta(gaussian, monkeypatch):
    calls, solve = [], scipy.linalg.lapack.dsyev
    monkeypatch.setattr(
        scipy.linalg.lapack, "dsyev", lambda *a, **k: calls.append(1) or solve(*a, **k)
    )
    information = gaussian.segment("C", "D").fisher(form="trace").compile()
    found = information(C=symmetric(50, 0), D=definite(50, 1), theta=np.linspace(-0.2, 0.2, 9000))
    assert len(calls) == 1
    assert found[-1] == pytest.approx(trace_formula(symmetric(50, 0), definite(50, 1), 0.2))


@pytest.mark.parametrize("bound", [True, False])
def test_noncentral_segment_forms_no_huge_matrix(bound):
    arrays = {"a": definite(60, 2), "C": symmetric(60, 0), "D": definite(60, 1)}
    a, direction, base = arrays.values() if bound else arrays
    line = sf.families.noncentral_wishart(60, 40, a).by_mean().segment(direction, base)
    information = line.fisher().compile()
    tracemalloc.start()
    found = information(theta=np.linspace(0, 0.1, 5), **{} if bound else arrays)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(found).all()
    assert peak < 8 * 60**4 / 10


def test_leading_axes_broadcast_and_bad_points_are_nan():
    information = sf.families.wishart(d, p).fisher().compile()
    scales = np.array([definite(3, 0), -definite(3, 1), np.full((3, 3), np.nan)])
    found = information(sigma=scales[:, None], p=[2, 0.7, -1, 0.5])
    assert found.shape == (3, 4, 9, 9)
    assert np.isfinite(found).all(axis=(2, 3)).tolist() == [[1, 0, 0, 1], [0] * 4, [0] * 4]
    assert_allclose(found[0, 0], 2 * np.kron(inv(scales[0]), inv(scales[0])))


def test_rank_that_p_does_not_allow_is_nan():
    mean = sf.families.noncentral_wishart(d, p, "a").mean().compile()
    found = mean(sigma=np.eye(4), p=0.5, a=[np.ones((4, 4)), np.eye(4), -np.ones((4, 4))])
    assert_allclose(found[:, 0, 0], [1.5, np.nan, np.nan])


@pytest.mark.parametrize("question", ["fisher", "covariance", "crlb"])
@pytest.mark.parametrize("coordinates", ["vec", "vech"])
def test_plain_sympy_and_both_backends_agree(question, coordinates):
    formula = getattr(sf.families.wishart(2, 3), question)(coordinates=coordinates)
    scale = sp.ImmutableMatrix([[2, 1], [1, 3]])
    by_sympy = formula.expr.subs(sp.MatrixSymbol("sigma", 2, 2), scale).doit()
    assert_allclose(formula.compile()(sigma=scale), np.array(by_sympy, dtype=float))
    assert_allclose(
        np.array(formula.compile("mpmath")(sigma=scale).tolist(), float), np.array(by_sympy, float)
    )


def test_a_divergence_keeps_its_digits_where_it_is_nearly_stationary():
    entry = "1 + t[j]^2 + Sum(1 + t[i]^2, (i, 0, K - 1))"
    divergence = sf.families.dirichlet("K").reparametrize({"a[j]": entry}, "t in R(K)").kl()
    near, far = [1431460.223172107, 1431462.0994721071], [1431477.620612031, 1431479.496934835]
    with mpmath.workdps(80):
        a, b = ([1 + mpmath.mpf(x) ** 2 for x in t] for t in (near, far))
        a, b = ([x + sum(side) for x in side] for side in (a, b))
        slopes = [mpmath.psi(0, x) - mpmath.psi(0, sum(a)) for x in a]
        expected = mpmath.log(mpmath.beta(*b) / mpmath.beta(*a))
        expected += sum((x - y) * slope for x, y, slope in zip(a, b, slopes, strict=True))
    # Moving each argument by 4 ulp can change it by 4.7e-18.
    assert divergence.compile()(t=near, t_2=far) == pytest.approx(float(expected), abs=4.7e-18)
