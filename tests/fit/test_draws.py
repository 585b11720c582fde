"""Samples and simulations of several variables, vectors and matrices, beside their known laws."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, special, stats

import symfisher as sf
from symfisher import families
from symfisher.errors import AccuracyError, DataError

COV = np.array([[2, 1], [1, 3]])
SIZE = 20000
PAIR = "exp(-(u^2 - 2*r*u*w + w^2)/(2*(1 - r^2)))/(2*pi*s*sqrt(1 - r^2))"
PAIR = PAIR.replace("u", "((x - m)/s)").replace("w", "y")


def assert_law(draws, law):
    assert stats.kstest(draws, law.cdf).pvalue > 1e-3


def assert_efficient(run, bound):
    assert_allclose(run.bound, bound, rtol=1e-6)
    assert np.all(abs(run.variance - bound) < 4 * run.variance_se)
    assert np.all(abs(run.bias) < 4 * run.mean_se)
    assert run.failures == 0


@pytest.mark.parametrize(("m", "s", "r"), [(0, 1, 0.5), (1e6, 1e-3, -0.999), (-5, 1e8, 0)])
def test_a_correlated_pair_at_any_scale(m, s, r):
    model = sf.Model(pdf=PAIR, over="x, y", params="m, s > 0, -1 < r < 1")
    x, y = model.sample(SIZE, {"m": m, "s": s, "r": r}, seed=0).T
    assert_law(x, stats.norm(m, s))
    assert_law(y - r * (x - m) / s, stats.norm(0, np.sqrt(1 - r**2)))


def test_limits_that_depend_on_an_earlier_variable():
    model = sf.Model(
        pdf="gamma(3*a)/gamma(a)^3*(x*y*(1 - x - y))^(a - 1)",
        over="0 < x < 1, 0 < y < 1 - x",
        params="a > 0",
    )
    x, y = model.sample(SIZE, {"a": 0.5}, seed=0).T
    assert_law(x, stats.beta(0.5, 1))
    assert_law(y / (1 - x), stats.beta(0.5, 0.5))


def test_heavy_tails_and_a_funnel():
    pdf = "b*exp(-b*t)*sqrt(t/(2*pi))*exp(-t*x^2/2)"
    t, x = sf.Model(pdf=pdf, over="t > 0, x", params="b > 0").sample(SIZE, {"b": 1}, seed=0).T
    assert_law(x, stats.t(2))
    assert_law(x * np.sqrt(t), stats.norm())


def test_several_counts():
    model = sf.Model(
        pdf="exp(-m)*m^k/k!*binomial(k, j)*p^j*(1 - p)^(k - j)",
        over="k in 0..oo, j in 0..k",
        params="m > 0, 0 < p < 1",
    )
    draws = model.sample(SIZE, {"m": 2, "p": 0.3}, seed=0)
    k, j = draws.T
    assert_allclose(np.bincount(j)[:4] / SIZE, stats.poisson.pmf(range(4), 0.6), atol=0.01)
    assert_allclose(np.bincount(k - j)[:4] / SIZE, stats.poisson.pmf(range(4), 1.4), atol=0.01)
    assert model.fit(draws).estimate == pytest.approx({"m": k.mean(), "p": j.sum() / k.sum()})


NARROW = "((1 - w)*exp(-x^2/2) + 100*w*exp(-5000*(x - m)^2))*exp(-y^2/2)/(2*pi)"
COUNTS = "((1 - w)*exp(-2)*2^x + w*exp(-m)*m^x)/(x!*2^(y + 1))"
ISLAND = "Piecewise((1 - w, x < 1), (w, (x > m) & (x < m + 1)), (0, True))*exp(-y)"
# The hyperbolic cosine hides that this is a mixture of normal laws at 0 and m, with odds w.
HIDDEN = (
    "cosh(m/2*(x - m/2) + log(w)/2)*exp(-(x - m/2)^2/2 - m^2/8 - (y - x)^2/2 - z^2/2)"
    "/((2*pi)^(3/2)*cosh(log(w)/2))"
)


@pytest.mark.parametrize(
    ("pdf", "over", "m"),
    [
        (ISLAND, "x > 0, y > 0", 1e6),
        (NARROW, "x, y", 1e7),
        (COUNTS, "x in 0..oo, y in 0..oo", 500),
        (HIDDEN, "x, y, z", 1000),
    ],
)
def test_a_light_distant_mode_has_its_share(pdf, over, m):
    model = sf.Model(pdf=pdf, over=over, params="0 < w < 1", given="m > 1")
    draws = model.sample(5 * SIZE, {"m": m, "w": 5e-4}, seed=0)
    assert stats.binomtest(np.sum(draws[:, 0] > m / 2), len(draws), 5e-4).pvalue > 1e-3


def test_mass_that_is_out_of_reach_is_no_silent_loss():
    pdf = "gamma(3*a)/gamma(a)^3*(x*y*(1 - x - y))^(a - 1)"
    model = sf.Model(pdf=pdf, over="0 < x < 1, 0 < y < 1 - x", params="a > 0")
    assert stats.beta(0.15, 0.3).cdf(1e-17) > 1e-3  # so much of 1 - x - y is lost in rounding
    with pytest.raises(AccuracyError, match="pole"):
        model.sample(3, {"a": 0.15})


def test_the_advice_for_noncentral_wishart_draws_works():
    a, family = np.array([[1, 0.5], [0.5, 2]]), families.noncentral_wishart(2, 1, "a")
    with pytest.raises(sf.NoClosedFormError, match=r"Y @ Y\.T.*sigma/2.*sigma @ a @ sigma"):
        family.sample(3, {"sigma": COV, "a": a})
    columns = sf.Gaussian(mean="m", cov="C", params="C in PD(d)", given="m in R(d)")
    means = np.linalg.cholesky(COV @ a @ COV)
    Y = columns.sample(SIZE, {"m": means.T, "C": COV / 2}, seed=0).mT
    X = Y @ Y.mT
    assert_allclose(family.fit(X, given={"a": a}).estimate["sigma"], COV, rtol=0.02)
    variance = family.variance().compile()(sigma=COV, a=a)
    assert_allclose(np.cov(X.reshape(SIZE, -1).T), variance, rtol=0.06)


def test_a_complex_tone():
    tone = sf.Gaussian(
        mean="A*exp(I*(w*i + phi))",
        cov="s2",
        complex=True,
        params="A > 0, w, phi",
        given="s2 > 0",
        index="i in 0..N-1",
    )
    at = {"A": 1, "w": 1, "phi": 0, "s2": 0.1}
    noise = tone.sample(at=at | {"N": 5000}, seed=0) - np.exp(1j * np.arange(5000))
    assert_law(abs(noise) ** 2, stats.expon(0, 0.1))
    assert_law(np.angle(noise), stats.uniform(-np.pi, 2 * np.pi))
    run = tone.simulate("mle", at | {"N": 32}, repeats=100, target="w")
    assert_efficient(run, 0.6 / (32 * 1023))
    run = tone.simulate(
        lambda y: np.mean(y / np.exp(1j * np.arange(8))).real, at | {"N": 8}, target="A"
    )
    assert_efficient(run, 0.05 / 8)


@pytest.mark.parametrize(
    ("cov", "params", "at", "expected"),
    [
        ("C", "C in PD(d)", {"C": COV}, COV),
        (
            "v*ar1(d, r)",
            "v > 0, -1 < r < 1",
            {"v": 2, "r": -0.7, "d": 3},
            2 * linalg.toeplitz([1, -0.7, 0.49]),
        ),
        ("diag(v)", "v in Positive(d)", {"v": [1, 3]}, np.diag([1, 3])),
        ("[[1, r], [r, 1]]", "-1 < r < 1", {"r": 0.4}, [[1, 0.4], [0.4, 1]]),
    ],
)
def test_gaussian_vectors(cov, params, at, expected):
    y = sf.Gaussian(mean="m", cov=cov, params=f"m, {params}").sample(SIZE, at | {"m": 5}, seed=0)
    assert_allclose(y.mean(0), 5, atol=0.05)
    assert_allclose(np.cov(y.T), expected, atol=0.08)


def test_the_columns_of_a_matrix_are_stacked():
    model = sf.Gaussian(mean="M", cov="diag(v)", params="M in R(2, 3), v in Positive(6)")
    M, v = np.arange(6).reshape(2, 3), np.arange(1, 7)
    Y = model.sample((100, 200), {"M": M, "v": v}, seed=0)
    assert_allclose(Y.mean(axis=(0, 1)), M, atol=0.06)
    assert_allclose(Y.var(axis=(0, 1)), v.reshape(3, 2).T, rtol=0.04)


def test_laws_on_the_simplex():
    x = families.dirichlet("K").sample(SIZE, {"a": [0.5, 2, 3]}, seed=0)
    assert_law(x[:, 1], stats.beta(2, 3.5))
    counts = families.multinomial("n", "K").sample(SIZE, {"n": [4, 10], "p": [0.2, 0.8]}, seed=0)
    assert counts.dtype.kind == "i"
    assert_allclose(counts.mean(0), [[0.8, 3.2], [2, 8]], atol=0.04)


@pytest.mark.parametrize("size", [3, 20])
def test_small_shares_keep_their_logarithms(size):
    draws = families.dirichlet("K").sample(20000, at={"a": [0.05] * size}, seed=1)
    expected = special.digamma(0.05) - special.digamma(0.05 * size)
    assert_allclose(np.log(draws).mean(axis=0), expected, atol=0.6)


def test_draws_that_overflow_are_refused():
    logpdf = "-(nu + d + 1)/2*logdet(X) - trace(V*inv(X))/2"
    model = sf.Model(
        logpdf=logpdf, over="X in PD(d)", params="V in PD(d), nu > d - 1", normalize=True
    )
    with pytest.raises(AccuracyError, match="overflow"):
        model.sample(2000, at={"V": [[2, 1], [1, 3]], "nu": 1.01}, seed=1)


def test_positive_vectors():
    model = sf.Model(
        pdf="Product(b^a[i]*x[i]^(a[i] - 1)*exp(-b*x[i])/gamma(a[i]), (i, 0, K - 1))",
        over="x in Positive(K)",
        params="a in Positive(K), b > 0",
    )
    assert_law(model.sample(SIZE, {"a": [1, 4], "b": 5}, seed=0)[:, 1], stats.gamma(4, 0, 0.2))


def test_positive_definite_matrices():
    X = families.wishart(2, "p").sample(SIZE, {"sigma": COV, "p": 1.3}, seed=0)
    assert_law(X.sum(axis=(1, 2)), stats.gamma(1.3, 0, COV.sum()))
    assert_law(X[:, 1, 1], stats.gamma(1.3, 0, 3))
    logpdf = "-(nu + d + 1)/2*logdet(X) - trace(V*inv(X))/2"
    inverse = sf.Model(
        logpdf=logpdf, over="X in PD(d)", params="V in PD(d), nu > d - 1", normalize=True
    )
    X = inverse.sample(SIZE, {"V": COV, "nu": 5}, seed=0)
    assert_law(X.sum(axis=(1, 2)), stats.invgamma(2, 0, COV.sum() / 2))


def test_least_squares_attains_its_bound():
    model = sf.Gaussian(mean="X*b", cov="v", params="b in R(k)", given="X in R(N, k), v > 0")
    X = np.vander(np.arange(10), 2)
    at, bound = {"X": X, "b": [1, 2], "v": 3}, 3 * np.linalg.inv(X.T @ X).diagonal()
    run = model.simulate(lambda y: np.linalg.lstsq(X, y)[0], at, repeats=100)
    assert_efficient(run, bound)
    assert_allclose(model.simulate("mle", at, repeats=100).estimates, run.estimates, rtol=1e-6)


def test_an_estimator_returns_an_array_for_each_parameter():
    model = sf.Gaussian(mean="mu", cov="C", params="mu in R(d), C in PD(d)")
    at = {"mu": [1, 2], "C": COV}
    run = model.simulate(lambda y: (y.mean(0), np.cov(y.T)), at, n=100)
    assert run.names == ["mu[0]", "mu[1]", "C[0, 0]", "C[1, 0]", "C[1, 1]"]
    assert_efficient(run, np.array([2, 3, 8, 7, 18]) / 100)
    assert_efficient(model.simulate(lambda y: y.mean(0), at, n=5, target="mu"), [0.4, 0.6])


def test_the_estimator_of_a_segment():
    line = families.gaussian_covariance(4).segment(sf.identity(4), sf.identity(4))
    assert_efficient(line.simulate(line.estimator(), {"theta": 1}, n=10, repeats=300), 0.2)
    with pytest.raises(DataError, match="needs theta > -1"):
        line.sample(3, {"theta": -2})


def test_values_outside_the_family():
    model = sf.Gaussian(mean="mu", cov="C", params="mu in R(d), C in PD(d)")
    with pytest.raises(DataError, match="positive definite"):
        model.sample(3, {"mu": [0, 0], "C": [[1, 2], [2, 1]]})
    with pytest.raises(DataError, match=r"C has the shape \(2, 2\).*d = 3"):
        model.sample(3, {"mu": [0, 0, 0], "C": COV})
    line = families.gaussian_covariance("d").segment("C", "D", given="C in Sym(d), D in PD(d)")
    with pytest.raises(DataError, match="break the model"):
        line.sample(3, {"theta": -2, "C": COV, "D": COV})


def test_an_expression_in_the_entries_of_a_small_vector():
    model = sf.Gaussian(mean="[0, 0]", cov="[[1, r], [r, 1]]", params="-1 < r < 1")
    run = model.simulate("2*mean(y1*y2)", {"r": 0.5}, n=20)
    assert (run.truth, run.bound) == pytest.approx((1, 4 * 0.75**2 / 1.25 / 20))
    assert run.variance == pytest.approx(4 * 1.25 / 20, abs=4 * run.variance_se)


def test_a_kronecker_product_is_not_formed():
    cov = "kron(C, ar1(N, r))"
    model = sf.Gaussian(mean="M", cov=cov, params="C in PD(d), -1 < r < 1", given="M in R(N, d)")
    Y = model.sample(at={"M": np.zeros((SIZE, 2)), "C": COV, "r": 0.5}, seed=0)
    assert_allclose(np.cov(np.c_[Y[1:], Y[:-1]].T), np.kron([[1, 0.5], [0.5, 1]], COV), atol=0.12)
