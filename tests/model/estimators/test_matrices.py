"""Expectations and estimators in vectors and matrices, against simulation and plain NumPy."""

import pickle

import numpy as np
import pytest
from scipy import special, stats

import symfisher as sf
from symfisher import families

MU, C = np.array([1.0, -0.5]), np.array([[2.0, 0.6], [0.6, 1.0]])
A = np.array([[1.0, 2.0], [2.0, -1.0]])
DESIGN = np.column_stack([np.ones(7), np.arange(7.0) ** 1.5])
DRAWS = 200_000


@pytest.fixture(scope="module")
def vectors():
    return sf.Gaussian(mean="mu", cov="C", params="mu in R(d), C in PD(d)")


@pytest.fixture(scope="module")
def regression():
    return sf.Gaussian(mean="X*b", cov="v", params="b in R(k), v > 0", given="X in R(N, k)")


def assert_mean_of(draws, claimed):
    """Within five standard errors."""
    errors = draws.std(axis=0) / np.sqrt(len(draws))
    assert np.all(abs(draws.mean(axis=0) - claimed) <= 5 * errors)


@pytest.mark.parametrize(
    ("g", "function"),
    [
        ("y*y.T", lambda y: y[:, :, None] * y[:, None, :]),
        ("y[0]*y[1]", lambda y: y[:, 0] * y[:, 1]),
        ("(y.T*A*y)^2", lambda y: np.einsum("ni,ij,nj->n", y, A, y) ** 2),
        ("y*(y.T*A*y)", lambda y: y * np.einsum("ni,ij,nj->n", y, A, y)[:, None]),
    ],
)
def test_moments_of_a_normal_vector(vectors, g, function):
    found = vectors.expect(g, given="A in Sym(d)")
    draws = np.random.default_rng(0).multivariate_normal(MU, C, DRAWS)
    assert found.verify().ok
    assert_mean_of(function(draws), found.compile()(mu=MU, C=C, A=A))


@pytest.mark.parametrize(
    ("g", "function"),
    [
        ("X*A*X", lambda x: x @ A @ x),
        ("logdet(X)", lambda x: np.linalg.slogdet(x)[1]),
        ("trace(A*X)*logdet(X)", lambda x: np.einsum("ij,nij->n", A, x) * np.linalg.slogdet(x)[1]),
    ],
)
def test_moments_of_a_wishart_matrix(g, function):
    found = families.wishart("d", "p").expect(g, given="A in Sym(d)")
    draws = stats.wishart(6, C / 2).rvs(DRAWS, random_state=0)
    assert_mean_of(function(draws), found.compile()(sigma=C, p=3, A=A))


def test_moments_of_shares_and_of_their_logarithms():
    model, a = families.dirichlet("K"), [1.0, 2.0, 4.0]
    assert model.expect("x[0]*x[1]").compile()(a=a) == pytest.approx(2 / (7 * 8))
    expected = special.digamma(1) - special.digamma(7)
    assert model.expect("log(x[0])").compile()(a=a) == pytest.approx(expected)


@pytest.mark.parametrize(
    "g", ["exp(y[0])", "abs(y[0])", "y[0] > 0", "Piecewise((y[0], y[0] > 0), (y[0] + 1, True))"]
)
def test_other_means_are_refused(vectors, g):
    with pytest.raises(sf.NoClosedFormError, match=r"sample\(\)"):
        vectors.expect(g)


def test_the_estimate_of_a_covariance_keeps_its_digits_far_from_zero(vectors):
    sample = np.random.default_rng(1).integers(-9, 9, (3, 64, 2)).astype(float)
    mean, cov = vectors.mle().compile()(y=sample + 1e9)
    assert mean == pytest.approx(sample.mean(axis=1) + 1e9, rel=1e-15)
    assert cov == pytest.approx(np.array([np.cov(y.T, bias=True) for y in sample]), rel=1e-12)
    assert np.isnan(vectors.mle("C").compile()(y=sample[0, :2])).all()


def test_least_squares_and_the_bias_of_its_variance(regression):
    y = np.random.default_rng(2).normal(size=7)
    slopes, (residual,), *_ = np.linalg.lstsq(DESIGN, y)
    found = pickle.loads(pickle.dumps(regression.mle().compile()))(y=y, X=DESIGN)
    assert found[0] == pytest.approx(slopes)
    assert found[1] == pytest.approx(residual / 7)
    bias = regression.estimator(regression.mle("v"), n=1).bias("v")
    assert bias.is_exact
    assert bias.compile()(X=DESIGN, v=3) == pytest.approx(-2 * 3 / 7)


def test_least_squares_is_inefficient_in_correlated_noise():
    given = "X in R(N, k), S in PD(N)"
    model = sf.Gaussian(mean="X*b", cov="S", params="b in R(k)", given=given)
    noise, inverse = 0.7 ** abs(np.subtract.outer(range(7), range(7))), np.linalg.pinv(DESIGN)
    best = np.linalg.inv(DESIGN.T @ np.linalg.solve(noise, DESIGN))
    found = model.estimator("inv(X.T*X)*X.T*mean(y)", n=1).efficiency()
    expected = np.trace(best) / np.trace(inverse @ noise @ inverse.T)
    assert found.compile()(X=DESIGN, S=noise) == pytest.approx(expected)
    assert model.estimator(model.mle(), n=1).efficiency() == 1


def test_the_delta_method_for_an_inverse():
    estimator = families.wishart("d", "p").estimator("inv(mean(X))")
    mean, n, p = estimator.mean(), 1000, 3
    exact = n * np.linalg.inv(C) / (n * p - 1.5)  # the mean of an inverse Wishart matrix
    assert not mean.is_exact
    assert mean.compile()(sigma=C, p=p, n=n) == pytest.approx(exact, rel=1e-6)


def test_a_variance_by_the_delta_method_needs_a_slope(vectors):
    variance = vectors.estimator("mean(y).T*mean(y)").variance().compile()
    assert variance(mu=MU, C=C, n=10) == pytest.approx(4 * MU @ C @ MU / 10)
    assert np.isnan(variance(mu=[0, 0], C=C, n=10))
    with pytest.raises(sf.NoClosedFormError, match="delta method"):
        vectors.estimator("sin(sum(y[0]))").mean()


def test_the_error_of_a_biased_estimator(vectors):
    error = vectors.estimator("mean(y)/2").mse("mu").compile()(mu=MU, C=C, n=5)
    assert error == pytest.approx(C / 20 + np.outer(MU, MU) / 4)


def test_an_implicit_estimate_solves_its_equations():
    model = families.dirichlet("K")
    estimate, shares = model.mle(), np.random.default_rng(3).dirichlet([1, 2, 3], 300)
    a = estimate.compile()(x=shares)
    assert not estimate.is_closed_form
    assert special.digamma(a) - special.digamma(a.sum()) == pytest.approx(np.log(shares).mean(0))
    information = np.diag(special.polygamma(1, a)) - special.polygamma(1, a.sum())
    variance = model.estimator(estimate).variance().compile()(a=a, n=300)
    assert variance == pytest.approx(np.linalg.inv(300 * information))


def test_only_what_attains_its_bound_is_efficient(regression):
    found = regression.efficient_estimator()
    y = np.arange(7.0)
    first, second = found(y, X=DESIGN)
    assert (first, second) == (pytest.approx(DESIGN.T @ y), pytest.approx(y @ y))
    tilted = families.gaussian_covariance(2).segment([[0, 1], [1, 0]], sf.identity(2))
    with pytest.raises(sf.NoClosedFormError, match="efficient"):
        tilted.efficient_estimator()


def test_a_simulation_holds_each_entry_to_its_bound(vectors):
    run = vectors.simulate("mean(y)", {"mu": MU, "C": C}, 20, 400)
    assert run.bound == pytest.approx(np.diag(C) / 20)
    assert np.all(abs(run.variance - run.bound) < 4 * run.variance_se)


def test_a_parameter_that_is_orthogonal_in_a_series():
    model = sf.Gaussian(cov="v*ar1(N, rho)", params="v > 0, -1 < rho < 1", given="N in 2..oo")
    found = model.orthogonal_parameter("rho").compile()
    # The determinant of the covariance is orthogonal to its shape, so only that may matter.
    v = 2 * ((1 - 0.3**2) / (1 - 0.6**2)) ** (4 / 5)
    assert found(v=2, rho=0.3, N=5) == pytest.approx(found(v=v, rho=0.6, N=5))


def test_the_efficient_information_about_a_covariance(vectors):
    found = vectors.efficient_information("C").compile()(C=C)
    spread = np.array([[1, 0, 0], [0, 1, 0], [0, 1, 0], [0, 0, 1]])
    assert found == pytest.approx(spread.T @ np.kron(*[np.linalg.inv(C)] * 2) @ spread / 2)


def test_a_wishart_score_takes_singular_matrices_but_no_indefinite_ones():
    score, u = families.wishart("d", "p").score().compile(), np.array([0.1, 0.7])
    inverse = np.linalg.inv(C)
    expected = inverse @ np.outer(u, u) @ inverse - inverse / 2
    assert score(X=np.outer(u, u), sigma=C, p=0.5) == pytest.approx(expected)
    assert np.isnan(score(X=A, sigma=C, p=3)).all()


def test_only_a_segment_has_a_form_by_eigenvalues(vectors):
    with pytest.raises(sf.NoClosedFormError, match="Leave form= out"):
        vectors.estimator("mean(y)").variance(form="eigenvalues")


def test_an_estimate_has_no_value_outside_its_conditions(vectors):
    sample = np.random.default_rng(4).normal(size=(9, 2))
    assert np.isnan(vectors.estimator("mean(y[3])")(sample))
    assert np.isnan(vectors.estimator(vectors.mle("logdet(C)"))(sample[:2]))
    level = np.column_stack([sample[:, 0], np.full(9, 0.7)])
    assert np.isnan(vectors.mle("C").compile()(y=level)).all()
    shares = np.random.default_rng(4).dirichlet([1, 2, 3], 50)
    assert np.isnan(families.dirichlet("K").mle("a[5]").compile()(x=shares))


def test_one_run_of_a_design_has_exact_results_or_none(regression, vectors):
    variance = regression.estimator(regression.mle("v"), n=1).variance()
    assert variance.is_exact
    assert variance.compile()(X=DESIGN, v=3) == pytest.approx(stats.chi2(5).var() * (3 / 7) ** 2)
    with pytest.raises(sf.NoClosedFormError, match="single observation"):
        vectors.estimator("exp(mean(y[0]))", n=1).mean()


def test_the_bias_of_a_log_determinant(vectors):
    n, bias = 10**4, vectors.estimator(vectors.mle("logdet(C)")).bias("logdet(C)")
    exact = sum(special.digamma((n - j) / 2) + np.log(2 / n) for j in (1, 2))
    assert bias.compile()(d=2, n=n) == pytest.approx(exact, rel=1e-3)


def test_a_known_symbol_takes_its_value_in_the_whole_estimate(vectors):
    rates = sf.Model(pdf="m*r*exp(-m*r*x)", over="x > 0", params="r > 0", given="m > 0")
    assert rates.mle().subs(m=2).compile()(x=[1, 3]) == pytest.approx(1 / 4)
    assert rates.mle().diff("m").compile()(x=[1, 3], m=2) == pytest.approx(-1 / 8)
    halved = families.wishart("d", "p").mle().subs(p=2)
    assert halved.compile()(X=[C]) == pytest.approx(C / 2)
    with pytest.raises(sf.ArgumentError, match=r"fix\(\)"):
        vectors.mle("C").subs(d=2)


def test_an_implicit_estimate_takes_fixed_arrays_and_single_entries():
    given, y = "X in R(N, k)", np.random.default_rng(5).normal(size=7)
    model = sf.Gaussian(mean="exp(a)*X*b", cov="1", params="a", given=f"{given}, b in R(k)")
    slopes = np.linalg.lstsq(DESIGN, y)[0]
    estimate = model.fix(X=DESIGN, b=slopes * 2).mle().compile()(y=y)
    assert estimate == pytest.approx(-np.log(2))
    assert families.wishart(1, 3).mle().compile()(X=[1, 2]).item() == pytest.approx(0.5)


def test_a_slice_of_a_matrix_that_is_not_written_out_is_refused(vectors):
    with pytest.raises(sf.ArgumentError, match="two numbers"):
        vectors.mle("C")[0, :]
