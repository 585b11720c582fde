"""A structured matrix is never formed, and gives the values that the formed one would."""

import tracemalloc

import numpy as np
import pytest
import sympy as sp
from evaluate.matrix_cases import linear, logistic, trend
from evaluate.oracle import by_mpmath, scale_of
from scipy.signal import lfilter
from sympy.matrices.expressions.matexpr import MatrixElement

import symfisher as sf
from symfisher.algebra.domain import Domain, MatrixVariable, Variable
from symfisher.algebra.matrix.definite import PositiveDefinite
from symfisher.algebra.matrix.entrywise.nodes import INDEX, Diagonal
from symfisher.algebra.matrix.structured import AR1Slope
from symfisher.algebra.sets import MatrixSet
from symfisher.evaluate import compile_result
from symfisher.export import code
from symfisher.result import Result

N, k, m = sp.symbols("N k m", integer=True, positive=True)
rho, v = sp.Symbol("rho", real=True), sp.Symbol("v", positive=True)
X, L, w = sp.MatrixSymbol("X", N, k), sp.MatrixSymbol("L", N, m), sp.MatrixSymbol("w", N, 1)
DOMAIN = Domain(
    (
        *(Variable(n, sp.S.One, sp.oo, True, integer=True) for n in (N, k, m)),
        Variable(rho, -sp.S.One, sp.S.One),
        Variable(v, sp.S.Zero),
    ),
    matrices=tuple(
        MatrixVariable(x, MatrixSet(name)) for x, name in {X: "R", L: "R", w: "Positive"}.items()
    ),
)
WEIGHTS, ONE, AR1 = Diagonal(N, N, w[INDEX, 0]), sp.Identity(N), sf.ar1(N, rho)
COVARIANCES = {
    "diagonal": WEIGHTS + v * ONE,
    "ar1": v * AR1,
    "tridiagonal": sf.tridiagonal(N, (2, rho)) + v * ONE,
    "circulant": sf.circulant(N, (2, rho)),
    "ar1 and white": v * AR1 + WEIGHTS,
    "exchangeable": v * ONE + sf.ones(N),
    "factors": WEIGHTS + L * L.T,
    "factors and ar1": AR1 + v * L * L.T + sf.ones(N),
}


def _point(size):
    random = np.random.default_rng(0)
    tables = {name: random.normal(size=(size, 2)) for name in "XL"}
    return tables | {"w": random.uniform(1, 2, size), "rho": -0.6, "v": 1.5, "N": size}


def _peak(function, point):
    tracemalloc.start()
    found = function(**point)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return found, peak


def _check(expr, *conditions):
    result = Result(expr, DOMAIN, conditions)
    exec(code(result, "python", "f"), namespace := {})
    expected = by_mpmath(expr, {}, _point(34), 20)
    for function in (compile_result(result), namespace["f"]):
        error = np.asarray(function(**_point(34)) - expected, float)
        assert (abs(error) <= 1e-12 * scale_of(expected)).all()
        found, peak = _peak(function, _point(30_000))
        assert np.isfinite(found).all()
        assert peak < 30_000 * 8 * 1000


@pytest.mark.parametrize("name", COVARIANCES)
def test_products_and_solves(name):
    cov = COVARIANCES[name]
    parts = [
        X.T * cov * X,
        (X.T * sp.Inverse(cov) * X).I,
        MatrixElement(sp.Inverse(cov), 1, 2) * X.T * X,
    ]
    _check(
        sp.BlockMatrix([[x] for x in parts]),
        PositiveDefinite(cov) if "iagonal" in name or name == "circulant" else sp.true,
    )


@pytest.mark.parametrize("name", [name for name in COVARIANCES if name != "ar1 and white"])
def test_log_determinants(name):
    cov = COVARIANCES[name]
    _check(
        sp.log(sp.Determinant(cov)),
        PositiveDefinite(cov) if "iagonal" in name or name == "circulant" else sp.true,
    )


def test_traces_with_low_rank():
    inverse = sp.Inverse(COVARIANCES["factors"])
    _check(sp.Trace(sp.MatMul(inverse, WEIGHTS, inverse, L, L.T)) + sp.Trace(sp.MatPow(inverse, 2)))


def test_the_slope_of_ar1_and_a_sum_of_leverages():
    leverage = sp.MatMul(X, sp.Inverse(X.T * X), X.T)
    i = sp.Symbol("j", integer=True)
    squares = sp.Sum(MatrixElement(leverage, i, i) ** 2, (i, 0, N - 1))
    _check(sp.Trace(X.T * AR1Slope(N, rho, 1) * X) + squares)


def test_groups_with_one_covariance():
    given = "G in 1..oo, S in PD(m), X in R(G*m, k)"
    model = sf.Gaussian(mean="X*b", cov="kron(identity(G), S)", params="b in R(k)", given=given)
    design, within = np.random.default_rng(0).normal(size=(60_000, 2)), np.eye(3) + 0.5
    groups = design.reshape(-1, 3, 2)
    expected = np.einsum("gik,ij,gjl->kl", groups, np.linalg.inv(within), groups, optimize=True)
    found = model.fisher().compile()(X=design, S=within, G=20_000)
    np.testing.assert_allclose(found, expected, atol=1e-7)


def test_logistic_information_of_many_rows():
    design, b = np.random.default_rng(0).normal(size=(200_000, 10)), np.linspace(-1, 1, 10)
    found, peak = _peak(logistic().fisher().compile(), {"X": design, "b": b})
    small = np.exp(-abs(design @ b))
    np.testing.assert_allclose(found, design.T * (small / (1 + small) ** 2) @ design, atol=1e-8)
    assert peak < 8 * design.nbytes


def test_a_long_trend_in_ar1_noise():
    steps = np.arange(100_000.0)
    white = lfilter([1, -0.5], 1, np.c_[steps**0, steps], axis=0) / 0.75**0.5
    white[0] = 1, 0
    expected = np.linalg.inv(white.T @ white)[1, 1]
    found = trend("ar1(N, r)", "-1 < r < 1").crlb("b").compile()(t=1.7e9 + steps, r=0.5)
    assert found == pytest.approx(expected, rel=1e-11)


def test_a_matrix_that_must_be_formed_is_refused_when_too_large():
    with pytest.raises(sf.ArgumentError, match="too many"):
        linear("ar1(N, r)", "-1 < r < 1").variance().compile()(N=10**6, r=0.5)
