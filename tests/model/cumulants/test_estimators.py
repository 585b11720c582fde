"""Estimators along a segment: printed formulas, plain NumPy, and simulation."""

import numpy as np
import pytest
import sympy as sp
from model.cumulants.direct import banded, d, definite, inv, p, symmetric, trace_formula
from numpy.testing import assert_allclose

import symfisher as sf

C, D, W = symmetric(3, 1), definite(3, 2), symmetric(3, 3)
AT = {"C": C, "D": D, "p": 2, "theta": 0.2, "n": 5}
n = sp.Symbol("n", integer=True, positive=True)


@pytest.fixture(scope="module")
def line():
    return sf.families.wishart(d, p).by_mean().segment("C", "D", given="D in PD(d)")


def test_variance_bound_and_efficiency(line):
    estimator, mean = line.estimator(weight="W"), 0.2 * C + D
    variance = np.trace(W @ mean @ W @ mean) / (2 * 5 * np.trace(C @ W) ** 2)
    bound = 1 / (5 * trace_formula(C, D, 0.2, 2))
    assert (estimator.mean().expr, estimator.bias().expr) == (line.params[0], 0)
    assert estimator.variance().compile()(W=W, **AT) == pytest.approx(variance)
    assert estimator.bound().compile()(W=W, **AT) == pytest.approx(bound)
    assert estimator.efficiency().compile()(W=W, **AT) == pytest.approx(bound / variance)


def test_theorem_4_3():
    gaussian, wishart = sf.families.gaussian_covariance(d), sf.families.wishart(d, p)
    for family, cone, shape in (
        (gaussian.by_mean(), "-PD", sp.S.Half),
        (wishart.by_mean(), "PD", p),
        (gaussian, "PD", sp.S.Half),
        (wishart, "PD", p),
    ):
        line = family.segment("A", "c*A", given=f"A in {cone}(d), c")
        estimator, shifted = line.estimator(), line.params[0] + line.symbol("c")
        assert estimator.variance().expr == shifted**2 / (n * shape * d)
        assert estimator.efficiency().expr == 1


def test_efficiency_of_the_inverse_weight(line):
    shifted = 0.2 + np.linalg.eigvals(inv(C) @ D).real
    wanted = 9 / ((shifted**2).sum() * (shifted**-2).sum())
    for form in (None, "eigenvalues"):
        assert line.estimator().efficiency(form).compile()(**AT) == pytest.approx(wanted)


def test_best_weight_is_efficient_at_its_own_point(line):
    back = inv(0.2 * C + D)
    assert_allclose(line.best_weight().compile()(C=C, D=D, p=2, theta=0.2), 2 * back @ C @ back)
    efficiency = line.estimator(line.best_weight(at=0.2)).efficiency().compile()
    here, elsewhere = efficiency(**AT | {"theta": [0.2, -0.3]})
    assert here == pytest.approx(1)
    assert elsewhere < 0.9999


def test_best_weight_of_the_noncentral_family():
    line = sf.families.noncentral_wishart(d, p, "a").by_mean().segment("C", "D")
    efficiency = line.estimator(line.best_weight(at=0.2)).efficiency().compile()
    assert efficiency(a=definite(3, 4), **AT) == pytest.approx(1)


def test_a_direction_of_rank_one_has_a_weight_that_is_always_efficient():
    line = sf.families.wishart(d, p).segment("outer(u)", "D", given="u in R(d), D in PD(d)")
    assert line.estimator().efficiency().expr == 1


@pytest.mark.parametrize("weight", [None, np.triu(W), [[1, 2, 0], [0, 0, 0], [0, 0, -1]]])
def test_on_simulated_gaussian_samples(weight):
    estimator = sf.families.gaussian_covariance(3).segment(C, D).estimator(weight, n=10)
    samples = np.random.default_rng(0).multivariate_normal(np.zeros(3), 0.2 * C + D, (1500, 10))
    values = np.array([estimator(sample) for sample in samples])
    variance = estimator.variance().compile()(theta=0.2)
    assert abs(values.mean() - 0.2) < 4 * np.sqrt(variance / len(values))
    assert values.var() == pytest.approx(variance, rel=0.2)


def test_on_a_sample_of_matrices():
    sample = np.array([definite(3, seed) for seed in range(4)])
    estimator = sf.families.wishart(d, p).segment("C", "D").estimator()
    wanted = np.trace((sample.mean(axis=0) / 2 - D) @ inv(C)) / 3
    assert estimator(sample, C=C, D=D, p=2) == pytest.approx(wanted)
    with pytest.raises(sf.ArgumentError, match="shape"):
        estimator(np.ones(3), C=C, D=D, p=2)


@pytest.mark.parametrize("structure", [sf.circulant, sf.tridiagonal])
def test_a_direction_that_may_be_singular_is_not_inverted(structure):
    estimator = sf.families.wishart(d, p).segment(structure(d, (0, 1)), sf.identity(d)).estimator()
    for size in (4, 5):
        direction = banded(size, (0, 1), structure is sf.circulant)
        spread = direction @ (0.3 * direction + np.eye(size))
        wanted = np.trace(spread @ spread) / (3 * np.trace(direction @ direction) ** 2)
        assert estimator.variance().compile()(d=size, p=3, theta=0.3, n=1) == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("direction", "given"),
    [("U*U.T", "U in R(d, r)"), ("C", "C in PSD(d)"), ("diag(u)", "u in R(d)")],
)
def test_a_direction_of_low_rank_gets_the_best_weight_at_the_base(direction, given):
    root = np.diag([1.0, 2.0, 0.0])[:, :2]
    matrix, name = root @ root.T, given[0]
    value = {"U": root, "C": matrix, "u": np.diag(matrix)}[name]
    line = sf.families.wishart(d, p).segment(direction, sf.identity(d), given=given)
    spread = matrix @ (0.5 * matrix + np.eye(3))
    wanted = np.trace(spread @ spread) / (3 * np.trace(matrix @ matrix) ** 2)
    found = line.estimator().variance().compile()(**{name: value}, theta=0.5, p=3, n=1)
    assert found == pytest.approx(wanted)


def test_a_free_direction_is_inverted_under_a_condition():
    variance = sf.families.wishart(d, p).segment("C", "D").estimator().variance().compile()
    singular = np.outer([0.1, 0.3], [0.1, 0.3])
    assert np.isnan(variance(C=singular, D=np.eye(2), theta=0.5, p=3, n=1))
