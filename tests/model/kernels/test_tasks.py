"""Textbook results of symbolic size, against their published formulas and values."""

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

import symfisher as sf

DIRICHLET = "gamma(Sum(a[i], (i, 0, K - 1)))*Product(x[i]**(a[i] - 1)/gamma(a[i]), (i, 0, K - 1))"
MULTINOMIAL = "factorial(n)*Product(p[i]**x[i]/factorial(x[i]), (i, 0, K - 1))"
SOFTMAX = "exp(z[j])/Sum(exp(z[i]), (i, 0, K - 1))"


def close(got, want):
    assert_allclose(got, want, rtol=1e-10, atol=1e-13)


def same(formula, want):
    assert sp.Matrix(formula.expr - want).applyfunc(sp.cancel).is_zero_matrix


def free_gaussian():
    return sf.Gaussian(mean="mu", cov="C", params="mu in R(d), C in PD(d)")


def test_stationary_autoregression():
    model = sf.Gaussian(
        mean="mu", cov="s2/(1 - rho^2)*ar1(N, rho)", params="mu, -1 < rho < 1, s2 > 0"
    )
    N, rho, s2 = map(model.symbol, ("N", "rho", "s2"))
    cross = rho / (s2 * (1 - rho**2))
    own = (N - 1) / (1 - rho**2) + 2 * rho**2 / (1 - rho**2) ** 2
    level = (1 - rho) * (N * (1 - rho) + 2 * rho) / s2
    information = model.fisher()
    same(information, sp.diag(level, sp.Matrix([[own, cross], [cross, N / (2 * s2**2)]])))
    assert information.verify().ok
    large = model.crlb("rho").leading("N")
    assert not large.is_exact
    assert sp.cancel(large.expr - (1 - rho**2) / N) == 0


def test_linear_regression():
    model = sf.Gaussian(
        mean="X*b", cov="s2*identity(N)", params="b in R(p), s2 > 0", given="X in R(N, p)"
    )
    information, (N, s2) = model.fisher(), map(model.symbol, ("N", "s2"))
    assert str(information.block("b")) == "X.T*X/s2"
    assert information.block("s2").expr == N / (2 * s2**2)
    design = [[1, 1 / 2], [1, 1], [1, 2], [1, 7 / 2]]
    close(model.crlb("b[1]").compile()(X=design, s2=1.5), 2 / 7)
    assert model.crlb().verify().ok


def test_free_mean_and_covariance():
    model, cov = free_gaussian(), [[2, 1 / 2, 1 / 3], [1 / 2, 1, 1 / 4], [1 / 3, 1 / 4, 3 / 2]]
    information = model.fisher(n="n")
    close(information.block("mu").compile()(C=cov, n=10)[0, 0], 5.81460674157)
    assert isinstance(information.block("mu", "C").expr, sp.ZeroMatrix)
    entry = model.crlb(n="n").entry("C[i, j]", "C[k, l]")
    assert str(entry) == "(C[i, k]*C[j, l] + C[i, l]*C[j, k])/n"
    close(entry.compile()(C=cov, n=10, i=0, j=1, k=1, l=2), 0.0458333333333)
    assert str(model.crlb(target="logdet(C)", n="n").expr) == "2*d/n"


@pytest.mark.parametrize(
    "cov", ["ve*identity(m) + va*ones(m)", "ve*Identity(m) + va*OneMatrix(m, m)"]
)
def test_random_intercept(cov):
    model = sf.Gaussian(mean="mu", cov=cov, params="mu, va > 0, ve > 0")
    m, va, ve = map(model.symbol, ("m", "va", "ve"))
    cross, between = -2 * ve**2 / (m * (m - 1)), 2 * ((ve + m * va) ** 2 + ve**2 / (m - 1)) / m**2
    variances = sp.Matrix([[between, cross], [cross, 2 * ve**2 / (m - 1)]])
    same(model.crlb(n=6), sp.diag((ve + m * va) / m, variances) / 6)


@pytest.mark.parametrize(
    "declare",
    [
        lambda: sf.families.dirichlet("K"),
        lambda: sf.families.dirichlet(3),
        lambda: sf.Model(pdf=DIRICHLET, over="x in Simplex(K)", params="a in Positive(K)"),
        lambda: sf.ExponentialFamily(
            cumulant="Sum(loggamma(a[i]), (i, 0, K-1)) - loggamma(Sum(a[i], (i, 0, K-1)))",
            params="a in Positive(K)",
        ),
    ],
    ids=["family", "three", "density", "cumulant"],
)
def test_dirichlet(declare):
    model, a = declare(), [2, 3, 2.5]
    rows = (
        [0.502318170152, -0.142615896697, -0.142615896697],
        [4.25219227791, 4.41183429102, 3.55329070895],
    )
    for whole, row in zip((model.fisher(), model.crlb()), rows, strict=True):
        entry = whole.entry("a[j]", "a[k]")
        assert entry.expr.has(sp.KroneckerDelta)
        assert not entry.expr.has(sp.Inverse)
        close(whole.compile()(a=a)[0], row)
        close(entry.compile()(a=a, j=0, k=[0, 1, 2]), row)


@pytest.mark.parametrize(
    "declare",
    [
        lambda: sf.families.multinomial("n", "K"),
        lambda: sf.Model(pdf=MULTINOMIAL, over="x in Counts(n, K)", params="p in Simplex(K)"),
    ],
    ids=["family", "density"],
)
def test_multinomial(declare):
    model, point = declare(), {"n": 5, "p": [0.1, 0.2, 0.3, 0.4]}
    entry = model.fisher().entry("p[j]", "p[k]")
    assert str(entry) == "n*(KroneckerDelta(j, k)/p[j] + 1/p[K - 1])"
    close(model.fisher().compile()(**point)[0], [62.5, 12.5, 12.5])
    bound = model.crlb().entry("p[j]", "p[k]")
    close(bound.compile()(**point, j=0, k=[0, 1, 2]), [0.018, -0.004, -0.006])
    assert bound.verify().ok


@pytest.mark.parametrize(
    "declare",
    [
        lambda: sf.families.multinomial("n", "K").reparametrize({"p[j]": SOFTMAX}, "z in R(K)"),
        lambda: sf.ExponentialFamily(
            cumulant="n*log(Sum(exp(z[i]), (i, 0, K - 1)))", params="z in R(K)", given="n > 0"
        ),
    ],
    ids=["mapping", "cumulant"],
)
def test_softmax_is_singular_along_the_ones(declare):
    model, point = declare(), {"n": 5, "z": np.log([1, 2, 3, 4])}
    close(model.fisher().compile()(**point)[0], [0.45, -0.1, -0.15, -0.2])
    for target in (None, "z[0]"):
        with pytest.raises(sf.SingularInformationError, match="all-ones direction"):
            model.crlb(target)
    close(model.crlb("z[1] - z[0]").compile()(**point), (1 / 0.1 + 1 / 0.2) / 5)


def test_divergence_of_normal_vectors():
    divergence = free_gaussian().kl()
    point = {"mu": [0, 0], "mu_2": [1, -1], "C": [[2, 0.5], [0.5, 1]], "C_2": np.diag([1, 3])}
    close(divergence.compile()(**point), 1.1028315837)
    assert divergence.verify().ok


def test_expressions_take_numbers_in_plain_sympy():
    model = sf.families.dirichlet("K")
    three = model.crlb().expr.subs(model.symbol("K"), 3)
    value = three.subs(sp.MatrixSymbol("a", 3, 1), sp.ImmutableMatrix([2, 3, 2.5])).doit()
    close(float(value[0, 1]), 4.41183429102)
