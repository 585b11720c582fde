"""Biases, adjusted scores and Bartlett corrections, against tables, exact laws and hand algebra."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import symfisher as sf
from symfisher import check, families

SURVEY = json.loads((Path(__file__).parents[2] / "reference" / "biases.json").read_text())["cases"]
DESIGN = {"params": "b in R(k)", "given": "X in R(N, k)"}
RNG = np.random.default_rng(0)
X, B = np.column_stack([np.ones(40), RNG.normal(size=(40, 2))]), np.array([-0.5, 0.25, 0.4])


def value(formula, **at):
    assert formula.is_closed_form and formula.quick_check.ok
    return formula.compile()(**at)


def logistic():
    return families.bernoulli().regression({"p": "1/(1 + exp(-X*b))"}, **DESIGN)


def vectors():
    return sf.Gaussian(mean="mu", cov="C", params="mu in R(d), C in PD(d)")


def logistic_parts():
    p = special.expit(X @ B)
    inverse = np.linalg.inv((X.T * (p * (1 - p))) @ X)
    return p, inverse, np.einsum("ij,jk,ik->i", X, inverse, X) * p * (1 - p)


@pytest.mark.parametrize("row", SURVEY, ids=lambda row: row["name"])
def test_the_published_biases(row):
    bias = sf.Model(pdf=row["pdf"], over=row["over"], params=row["params"]).mle_bias()
    assert not bias.is_exact
    assert_allclose(
        np.ravel(value(bias, n=row["n"], **row["at"])), row["bias"], rtol=2e-3, atol=1e-9
    )


def test_the_bias_of_a_target_is_its_exact_one_for_large_n():
    """The estimated log-rate is minus the logarithm of a gamma variable."""
    n = 10**6
    exact = np.log(n) - special.digamma(n)
    bias = families.exponential().mle_bias("log(lam)")
    assert value(bias, lam=3, n=n) == pytest.approx(exact, rel=1e-5)


def test_a_removable_singularity_in_the_named_parts():
    bias = families.kumaraswamy().mle_bias(n=1)
    assert bias.where
    beside = (value(bias, a=2, b=2 - 1e-3) + value(bias, a=2, b=2 + 1e-3)) / 2
    assert_allclose(value(bias, a=2, b=2), beside, rtol=1e-6)


def test_a_logistic_regression():
    (p, inverse, leverage), model = logistic_parts(), logistic()
    bias = inverse @ X.T @ (leverage * (p - 0.5))
    assert_allclose(value(model.mle_bias(n=1), X=X, b=B), bias)
    assert_allclose(value(model.fix(X=X).mle_bias(n=2), b=B), bias / 2)
    odds = value(model.mle_bias("exp(X*b)", n=1), X=X, b=B)
    assert_allclose(odds, np.exp(X @ B) * (X @ bias + leverage / (2 * p * (1 - p))))


def test_a_written_design_is_not_inverted_in_symbols():
    """Each count gains half its leverage, so the bias is minus the fit to those halves."""
    X, b = np.array([[1, 0], [1, 1], [1, 2], [1, 3.5], [1, -1]]), [-0.5, 0.25]
    bias = families.poisson().regression({"mu": "exp(X*b)"}, **DESIGN).mle_bias(n=1)
    mu = np.exp(X @ b)
    inverse = np.linalg.inv(X.T * mu @ X)
    expected = -inverse @ X.T @ (mu * np.diag(X @ inverse @ X.T)) / 2
    assert_allclose(bias.subs(X=X.tolist(), b=b).compile()(), expected)


def test_a_predictor_that_is_not_linear_in_its_vector():
    """The coefficients exp(b) have no bias, so b has that of their logarithms."""
    model = families.normal().fix(sigma=1).regression({"mu": "X*exp(b)"}, **DESIGN)
    expected = -np.diag(np.linalg.inv(X.T @ X)) / (2 * np.exp(2 * B))
    assert_allclose(value(model.mle_bias(n=1), X=X, b=B), expected)


def test_the_variance_of_a_linear_model_loses_its_degrees_of_freedom():
    in_rows = families.normal().regression({"mu": "X*b"}, **DESIGN).mle_bias("sigma^2", n=1)
    declared = {"params": "b in R(k), v > 0", "given": "X in R(N, k), S in PD(N)"}
    whole = sf.Gaussian(mean="X*b", cov="v*S", **declared).mle_bias("v", n=1)
    assert value(in_rows, sigma=2, X=X) == pytest.approx(-4 * 3 / 40)
    assert value(whole, v=4, X=X, S=np.eye(40)) == pytest.approx(-4 * 3 / 40)


def test_matrices_as_targets():
    """The inverse of a Wishart matrix has the mean C⁻¹ n/(n - d - 2)."""
    C = np.array([[2, 0.5], [0.5, 1]])
    assert_allclose(value(vectors().mle_bias("inv(C)"), C=C, n=10), 4 / 10 * np.linalg.inv(C))
    mean, cov = value(vectors().mle_bias(), C=C, n=10)
    assert_allclose(mean, 0)
    assert_allclose(cov, -C / 10)


def test_an_autoregression_has_the_classical_bias():
    series = sf.Gaussian(cov="v*ar1(N, r)", params="v > 0, -1 < r < 1", given="N in 2..oo")
    bias = series.mle_bias("r", n=1)
    assert value(bias, v=1, r=0.5, N=400) == pytest.approx(-2 * 0.5 / 400, rel=0.01)


def test_a_vector_of_shapes_agrees_with_its_scalars():
    found = value(families.dirichlet("K").mle_bias(n=1), a=[2, 3.5])
    assert_allclose(found, np.ravel(value(families.beta().mle_bias(n=1), a=2, b=3.5)))


def test_an_implicit_estimator_has_the_same_bias():
    family = families.dirichlet("K")
    found = family.estimator(family.mle()).bias()
    assert_allclose(value(found, a=[1, 2, 3], n=5), value(family.mle_bias(), a=[1, 2, 3], n=5))


def test_an_open_bias_is_confirmed():
    bias = families.rice().mle_bias()
    assert bias.quick_check.ok
    assert not bias.is_closed_form


def test_firth_moves_each_count_by_half_its_leverage():
    (p, _, leverage), y = logistic_parts(), RNG.integers(0, 2, 40)
    expected = X.T @ (y - p + leverage * (0.5 - p))
    assert_allclose(value(logistic().adjusted_score(), X=X, b=B, x=y), expected)


def test_the_median_adjustment_of_a_logistic_regression():
    (p, inverse, leverage), y = logistic_parts(), RNG.integers(0, 2, 40)
    moves = (p * (1 - p) * (1 - 2 * p)) @ (X @ inverse) ** 3 / (3 * np.diag(inverse))
    expected = X.T @ (y - p + leverage * (0.5 - p)) - np.linalg.solve(inverse, moves)
    adjusted = logistic().adjusted_score("median")
    assert_allclose(value(adjusted, X=X, b=B, x=y), expected)
    exec(adjusted.code("python", "adjusted", plain=True), space := {})
    assert_allclose(space["adjusted"](X=X, b=B, x=y), expected)


def test_the_median_adjusted_rate_is_too_large_half_the_time():
    """Its root is (n - 1/3)/sum(x), and the median of a gamma law is near n - 1/3."""
    n, total = 50, 80.0
    share = families.exponential().adjusted_score("median", n=n)
    assert value(share, lam=(n - 1 / 3) / total, x=total / n) == pytest.approx(0, abs=1e-12)
    assert stats.gamma(n).cdf(n - 1 / 3) == pytest.approx(0.5, abs=1e-4)


def excess(statistic, law, q, n):
    """n times the relative excess of the exact mean of a likelihood ratio."""
    ends = law.ppf([1e-14, 0.5, 1 - 1e-14])
    mean = integrate.quad(lambda x: statistic(x) * law.pdf(x), *ends[::2], points=ends[1:2])[0]
    return n * (mean / q - 1)


def test_the_tests_of_a_linear_model_against_their_f_laws():
    model, N, k = families.normal().regression({"mu": "X*b"}, **DESIGN), 4000, 3
    for interest, q in ((["b[1]"], 1), (["b[0]", "b[2]"], 2), (["b"], 3)):
        exact = excess(lambda share: -N * np.log1p(-share), stats.beta(q / 2, (N - k) / 2), q, N)
        found = value(model.bartlett(*interest), X=RNG.normal(size=(N, k)))
        assert N * found == pytest.approx(exact, rel=2e-3)


def test_bartletts_own_test_of_equal_rates():
    groups = [families.exponential().reparametrize({"lam": "r"}, "r > 0")]
    groups += [
        families.exponential().reparametrize({"lam": f"r*{c}"}, f"r > 0, {c} > 0") for c in "ab"
    ]
    found = value(sf.joint(*groups, n=[4, 6, 10]).bartlett("a", "b"), r=2, a=1, b=1)
    assert found == pytest.approx((1 / 4 + 1 / 6 + 1 / 10 - 1 / 20) / (6 * 2))


def test_the_tests_of_a_gaussian_vector():
    """Hotelling's statistic has an F law, and that of the covariance has a mean in digammas."""
    d, n, C = 3, 10**5, np.eye(3)
    logs = special.digamma((n - 1 - np.arange(d)) / 2).sum() + d * np.log(2 / n)
    q = d * (d + 1) / 2
    exact = n * ((-d - n * logs) / q - 1)
    assert value(vectors().bartlett("C"), C=C) == pytest.approx(exact, rel=1e-3)
    exact = excess(
        lambda share: -2000 * np.log1p(-share), stats.beta(d / 2, (2000 - d) / 2), d, 2000
    )
    assert value(vectors().bartlett("mu"), C=C) == pytest.approx(exact, rel=2e-3)


def test_a_multinomial_has_the_correction_of_williams():
    p = np.array([0.2, 0.3, 0.5])
    found = value(families.categorical("K").bartlett(), p=p)
    assert found == pytest.approx((np.sum(1 / p) - 1) / (6 * 2))


def test_a_log_linear_model_has_the_correction_of_cordeiro():
    def term(columns):
        mu = np.exp(X @ B)
        Z = columns @ np.linalg.inv((columns.T * mu) @ columns) @ columns.T
        own = np.diag(Z) * mu
        return -own @ np.diag(Z) / 4 + own @ Z @ own / 4 + mu @ Z**3 @ mu / 6

    found = families.poisson().regression({"mu": "exp(X*b)"}, **DESIGN).bartlett("b[2]")
    assert value(found, X=X, b=B) == pytest.approx(term(X) - term(X[:, :2]))
    exec(found.code("python", "factor", plain=True), space := {})
    assert space["factor"](X=X, b=B) == pytest.approx(term(X) - term(X[:, :2]))


def test_a_correction_does_not_depend_on_the_nuisance_parameter():
    other = families.gamma().reparametrize({"scale": "exp(m)/a"}, "a > 0, m")
    expected = value(families.gamma().bartlett("a"), a=1.7, scale=2)
    assert value(other.bartlett("a"), a=1.7, m=0.1) == pytest.approx(expected)


@pytest.mark.parametrize(
    "ask",
    [
        lambda: families.gamma().mle_bias(),
        lambda: families.gamma().bartlett("a"),
        lambda: logistic().bartlett("b[0]"),
        lambda: vectors().mle_bias("C"),
    ],
)
def test_the_check_can_fail(ask):
    claim = ask()._claim
    wrong = replace(claim.result, expr=claim.result.expr * 1001 / 1000)
    assert check.quick(wrong, claim.reference).verdict == "disagrees"


@pytest.mark.parametrize(
    ("ask", "error", "cause"),
    [
        (
            lambda: families.poisson().adjusted_score("firth"),
            sf.ArgumentError,
            '"mean" or "median"',
        ),
        (lambda: vectors().adjusted_score("median"), sf.NoClosedFormError, "is a matrix"),
        (lambda: logistic().bartlett("b", "b[0]"), sf.DeclarationError, "tested twice"),
        (lambda: vectors().bartlett("C[0, 1]", "C[1, 0]"), sf.DeclarationError, "tested twice"),
        (lambda: families.normal().mle_bias("floor(mu)"), sf.NotRegularError, "in steps"),
        (lambda: families.categorical("K").adjusted_score(), sf.NoClosedFormError, "add up to 1"),
        (
            lambda: families.poisson().reparametrize({"mu": "a*b"}, "a > 0, b > 0").mle_bias("a*b"),
            sf.SingularInformationError,
            "every parameter to be identified",
        ),
        (
            lambda: families.weibull().order_statistics(n=5, first=3).bartlett(),
            sf.NoClosedFormError,
            "needs the joint cumulants",
        ),
    ],
)
def test_refusals(ask, error, cause):
    with pytest.raises(error, match=cause):
        ask()
