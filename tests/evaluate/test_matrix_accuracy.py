"""Formulas in matrices meet the rule for accuracy, and a rank that is lost gives nan."""

import mpmath as mp
import numpy as np
import pytest
from evaluate.matrix_cases import (
    CASES,
    case,
    is_accurate,
    linear,
    logistic,
    softmax,
    state_space,
    trend,
)
from evaluate.oracle import scale_of

import symfisher as sf
from symfisher.evaluate.matrices.evaluator import MatrixEvaluator


@pytest.mark.parametrize("name", CASES)
def test_numpy(name):
    formula, rows = case(name)
    function = formula.compile()
    for k, (point, expected, allowed) in enumerate(rows):
        assert is_accurate(found := function(**point), expected, allowed).all(), (
            k,
            found,
            expected,
        )


@pytest.mark.parametrize("name", CASES)
def test_every_digit_in_mpmath(name):
    formula, rows = case(name)
    function = formula.compile("mpmath")
    for k, (point, expected, _) in enumerate(rows):
        with mp.workdps(40):
            found = function(**point)
            found = np.array(found.tolist() if isinstance(found, mp.matrix) else found)
            assert is_accurate(found, expected, 1e-39 * scale_of(expected) + 1e-90).all(), (
                k,
                found,
            )


def test_hard_and_easy_points_in_one_batch():
    formula, rows = case("least_squares")
    (point, expected, allowed), easy = rows[1], np.vander(np.arange(34.0), 2)
    found = formula.compile()(X=[easy, point["X"], 0 * easy, easy])
    assert is_accurate(found[1], expected, allowed).all()
    assert np.isnan(found[2]).all()
    np.testing.assert_allclose(found[[0, 3]], [np.linalg.inv(easy.T @ easy)] * 2)


def test_stable_methods_need_no_higher_precision(monkeypatch):
    monkeypatch.delattr(MatrixEvaluator, "_repair")
    shares = np.exp([0.0, 1, -1]) / np.exp([0.0, 1, -1]).sum()
    found = softmax().fisher().compile()(z=[5000, 5001, 4999])
    np.testing.assert_allclose(found, np.diag(shares) - np.outer(shares, shares), 1e-13)
    found = logistic().fisher().compile()(X=[[1.0], [30.0], [-30.0]], b=[40.0])
    assert found[0, 0] == pytest.approx(np.exp(-40), 1e-13)
    years = np.vander(np.arange(2000.0, 2100), 2)  # whose Xᵀ X would lose 5 digits
    assert linear().crlb("b[0]").compile()(X=years) == pytest.approx(12 / (100 * 9999), 1e-12)


def test_a_rank_that_is_lost():
    t = np.random.default_rng(0).normal(size=50)
    bound = linear().crlb().compile()
    for design in (np.c_[t, t], np.c_[t, 3 * t], np.c_[t, 0 * t], np.c_[t, 1 + 0 * t, 0.1 + t / 7]):
        assert np.isnan(bound(X=design)).all()
    two = sf.Gaussian(mean="a*t + b*u", cov="1", params="a, b", given="t in R(N), u in R(N)")
    assert np.isnan(two.crlb("a").compile()(t=t, u=[t, t / 3])).all()
    assert np.isnan(trend("ar1(N, r)", "-1 < r < 1").crlb("b").compile()(t=[0.1] * 50, r=0.3))
    assert np.isnan(state_space().crlb("a").compile()(a=[0, 0.5], q=1, r=0.5, N=[5, 2])).all()


def test_a_singular_information_has_the_determinant_0():
    assert softmax().fisher().det().compile()(z=[0.1, 0.5, 2]) == 0


def test_a_score_at_its_root():
    design, y = np.random.default_rng(0).normal(size=(300, 3)), np.arange(300.0)
    found = linear().score().compile()(X=design, y=y, b=np.linalg.lstsq(design, y)[0])
    assert abs(found).max() < 1e-10
