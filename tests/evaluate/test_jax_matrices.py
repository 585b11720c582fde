"""Formulas in matrices under jit, vmap and grad."""

import jax
import numpy as np
import pytest
from evaluate.matrix_cases import (
    case,
    is_accurate,
    linear,
    logistic,
    normal,
    segment,
    softmax,
    trend,
)
from model.cumulants.direct import definite, symmetric

import symfisher as sf


@pytest.fixture
def tolerance(request):
    """Its parameter says whether JAX computes in doubles."""
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", request.param)
    yield 1e-6 if request.param else 3e-3
    jax.config.update("jax_enable_x64", before)


_ROWS, _STEPS = np.random.default_rng(0).normal(size=(40, 2)), np.arange(40.0)
SMOOTH = {
    "kl": (
        lambda: normal().kl(),
        {"mu": np.ones(3), "mu_2": np.zeros(3), "C": definite(3, 0), "C_2": np.eye(3)},
    ),
    "logit": (lambda: logistic().crlb(), {"X": _ROWS, "b": np.array([0.5, -1])}),
    "softmax": (lambda: softmax().fisher(), {"z": np.array([400.0, 401, 399])}),
    "banded": (lambda: trend("tridiagonal(N, (2, q))", "q").crlb("b"), {"t": _STEPS / 9, "q": 0.3}),
    "segment": (
        lambda: sf.families.gaussian_covariance("d").segment("C", "D").fisher(),
        {"C": symmetric(3, 0), "D": definite(3, 1), "theta": 0.1},
    ),
    "noncentral": (
        lambda: sf.families.noncentral_wishart("d", "p", "a").by_mean().segment("C", "D").fisher(),
        {"a": np.eye(2), "C": symmetric(2, 0), "D": np.eye(2), "theta": 0.0, "p": 3.0},
    ),
}


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [(name, name in ("kl", "softmax")) for name in SMOOTH],
    indirect=["tolerance"],
)
def test_values_and_gradients(name, tolerance):
    make, point = SMOOTH[name]
    formula, random = make(), np.random.default_rng(1)
    plain, traced = formula.compile(), formula.compile("jax")
    weights = random.normal(size=np.shape(plain(**point)))
    value, slopes = jax.value_and_grad(lambda at: (weights * traced(**at)).sum())(point)
    assert value == pytest.approx((weights * plain(**point)).sum(), rel=tolerance)
    for key, x in point.items():
        step = random.normal(size=np.shape(x))
        step = 1e-5 * (step + step.T if np.ndim(x) == 2 and len(x) == len(x.T) else step)
        change = plain(**point | {key: x + step}) - plain(**point | {key: x - step})
        assert np.sum(slopes[key] * step) == pytest.approx(
            (weights * change).sum() / 2, rel=tolerance
        )


@pytest.mark.parametrize("tolerance", [True, False], indirect=True)
def test_vmap_batches_and_points_outside(tolerance):
    formula, pair = segment().fisher(), {"C": symmetric(3, 0), "D": definite(3, 1)}
    traced, thetas = formula.compile("jax"), np.array([0.1, -0.1, 50])
    expected = formula.compile()(theta=thetas, **pair)
    assert np.isnan(expected[2])
    np.testing.assert_allclose(traced(theta=thetas, **pair), expected, tolerance)
    np.testing.assert_allclose(
        jax.jit(jax.vmap(lambda t: traced(theta=t, **pair)))(thetas), expected, tolerance
    )
    curvature = jax.grad(jax.grad(lambda t: traced(theta=t, C=np.eye(3), D=np.eye(3))))(1.0)
    assert curvature == pytest.approx(9 / 16, rel=tolerance)


@pytest.mark.parametrize("tolerance", [True], indirect=True)
def test_a_hard_point_keeps_its_digits(tolerance):
    formula, ((point, expected, allowed), *_) = case("least_squares")
    assert is_accurate(np.asarray(formula.compile("jax")(**point)), expected, allowed).all()
    assert np.isnan(linear().crlb().compile("jax")(X=np.ones((4, 2)))).all()
