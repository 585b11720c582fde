"""Fits of vectors and matrices. Expected values come from closed forms, NumPy and SciPy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, optimize, special, stats

import symfisher as sf
from symfisher import families
from symfisher.errors import DataError, FitError

COV = np.array([[2, 1, 0.3], [1, 3, -1], [0.3, -1, 1]])


@pytest.fixture
def rng():
    return np.random.default_rng(3)


@pytest.fixture(scope="module")
def free():
    return sf.Gaussian(mean="mu", cov="C", params="mu in R(d), C in PD(d)")


@pytest.fixture(scope="module")
def linear():
    return sf.Gaussian(mean="X*b", cov="v", params="b in R(k), v > 0", given="X in R(N, k)")


def assert_maximum(fit, log_likelihood, point):
    """The free entries in `point` are a maximum, with the fit's height and covariance."""
    steps = 3e-3 * np.linalg.cholesky(fit.cov).T

    def height(move):
        return np.sum(log_likelihood(*(point + move)))

    slopes = [(height(a) - height(-a)) / 6e-3 for a in steps]
    curvatures = [
        [(height(a + b) - height(a - b) - height(b - a) + height(-a - b)) / 36e-6 for a in steps]
        for b in steps
    ]
    assert_allclose(slopes, 0, atol=1e-5)
    assert_allclose(curvatures, -np.eye(len(steps)), atol=1e-4)
    assert fit.loglik == pytest.approx(height(0 * steps[0]), rel=1e-10)


def scalars(fit):
    return np.hstack(list(fit.estimate.values()))


@pytest.mark.parametrize(("shift", "units"), [(0, 1), (1e6, 1e-3), (0, np.array([1e-6, 1, 1e6]))])
def test_a_free_mean_and_covariance(free, shift, units, rng):
    y = shift + units * rng.multivariate_normal([1, 2, 3], COV, 40)
    fit, cov = free.fit(y), np.cov(y.T, bias=True)
    variances = cov.diagonal()
    assert_allclose(fit.estimate["mu"], y.mean(0), rtol=1e-7)
    assert_allclose(fit.estimate["C"], cov, rtol=1e-6)
    assert_allclose(fit.se["mu"], np.sqrt(variances / 40), rtol=1e-6)
    assert_allclose(fit.se["C"], np.sqrt((cov**2 + np.outer(variances, variances)) / 40), rtol=1e-5)
    assert fit.loglik == pytest.approx(-20 * (np.linalg.slogdet(2 * np.pi * cov)[1] + 3))


def test_what_follows_from_a_fit(free, rng):
    y = rng.multivariate_normal([1, 2], COV[:2, :2], 50)
    fit, r = free.fit(y.tolist()), np.corrcoef(y.T)[0, 1]
    assert fit.names == ["mu[0]", "mu[1]", "C[0, 0]", "C[1, 0]", "C[1, 1]"]
    assert [line[:7].strip() for line in repr(fit).splitlines()[2:7]] == fit.names
    bound = free.crlb(n=50, coordinates="vech").compile()(**fit.estimate)
    assert_allclose(fit.cov, bound, atol=1e-8)
    assert_allclose(free.fit(y, "expected").cov, bound, atol=1e-10)
    assert_allclose(fit.confint()["C"][1], fit.estimate["C"] + 1.959964 * fit.se["C"], rtol=1e-6)
    correlation = fit.delta("C[0, 1]/sqrt(C[0, 0]*C[1, 1])")
    assert (correlation.estimate, correlation.se) == pytest.approx((r, (1 - r**2) / 50**0.5))
    assert fit.delta("logdet(C)").se == pytest.approx((4 / 50) ** 0.5)
    precision, inverse = fit.delta("inv(C)"), np.linalg.inv(fit.estimate["C"])
    assert_allclose(precision.estimate, inverse)
    assert_allclose(precision.se.diagonal(), inverse.diagonal() * (2 / 50) ** 0.5, rtol=1e-6)
    assert_allclose(fit.delta(["mu", "C[1, 1]"]).se, [*fit.se["mu"], fit.se["C"][1, 1]])


def test_a_frame_with_weights_and_starts(free, rng):
    y, counts = rng.normal(size=(12, 2)), np.arange(12) % 4
    frame = pd.DataFrame({"height": y[:, 0], "count": counts, "span": y[:, 1]})
    fit = free.fit(frame, weights="count", start={"C": 9 * np.eye(2), "mu": [5, 0]})
    assert_allclose(fit.estimate["C"], np.cov(y.T, bias=True, fweights=counts), rtol=1e-6)
    assert free.fit(y[:, :1]).estimate["C"] == pytest.approx(np.array([[y[:, 0].var()]]))


def test_many_dimensions(free, rng):
    y = rng.normal(size=(100, 25)) @ rng.normal(size=(25, 25)) + 5
    assert_allclose(free.fit(y).estimate["C"], np.cov(y.T, bias=True), atol=1e-6)


@pytest.mark.parametrize("size", [30, 20000])
def test_one_long_observation(linear, size, rng):
    X = np.vander(np.linspace(1950, 2020, size), 3)
    y = X @ [0.01, -39, 40000] + rng.normal(size=size)
    (q, r), fit = np.linalg.qr(X), linear.fit(y, given={"X": X})
    b = np.linalg.solve(r, q.T @ y)
    v = np.mean((y - X @ b) ** 2)
    assert_allclose(scalars(fit), [*b, v], rtol=1e-6)
    assert_allclose(fit.se["b"], np.linalg.norm(np.linalg.inv(r), axis=1) * v**0.5, rtol=1e-5)
    new = np.vander([1960.0, 2030], 3)
    assert_allclose(fit.delta("X*b", given={"X": new}).estimate, new @ b)


def test_the_spellings_of_a_regression(linear, rng):
    X, y = rng.normal(size=(9, 2)), rng.normal(size=9)
    for fit in (
        linear.fit({"y": y[:, None], "X": X.tolist()}),
        linear.fit(pd.Series(y), given={"X": pd.DataFrame(X)}),
        linear.fit(pd.DataFrame({"y": y}), given={"X": X}),
        linear.fix(X=X).fit([y, y]),
    ):
        assert_allclose(fit.estimate["b"], np.linalg.lstsq(X, y)[0], rtol=1e-6)


def test_a_design_for_each_subject_with_autoregressive_noise(rng):
    model = sf.Gaussian(
        mean="X*b",
        cov="v*ar1(N, rho)",
        params="b in R(k), v > 0, -1 < rho < 1",
        given="X in R(N, k)",
    )
    X = rng.normal(size=(15, 6, 2))
    y = X @ [1, -2] + rng.multivariate_normal(np.zeros(6), linalg.toeplitz(0.6 ** np.arange(6)), 15)

    def log_likelihood(b0, b1, v, rho):
        cov = v * linalg.toeplitz(rho ** np.arange(6))
        return stats.multivariate_normal.logpdf(y - X @ [b0, b1], cov=cov)

    assert_maximum(fit := model.fit({"y": y, "X": X}), log_likelihood, scalars(fit))


@pytest.mark.parametrize(
    ("mean", "cov", "params", "law"),
    [
        (
            "m",
            "e*identity(3) + a*ones(3)",
            "m, a > 0, e > 0",
            lambda m, a, e: ([m] * 3, e * np.eye(3) + a),
        ),
        ("m", "diag(v)", "m, v in Positive(3)", lambda m, *v: ([m] * 3, np.diag(v))),
        (
            "[m, 2*m, m^2]",
            "[[a, c, 0], [c, b, c], [0, c, a]]",
            "m, a > 0, b > 0, c",
            lambda m, a, b, c: ([m, 2 * m, m**2], [[a, c, 0], [c, b, c], [0, c, a]]),
        ),
        (
            "[1, 2, 1]",
            "ar1(3, r) + s*identity(3)",
            "-1 < r < 1, s > 0",
            lambda r, s: ([1, 2, 1], linalg.toeplitz([1 + s, r, r * r])),
        ),
    ],
    ids=["random effect", "diagonal", "written out", "two noises"],
)
def test_structured_covariances(mean, cov, params, law, rng):
    y = rng.multivariate_normal([1, 2, 1], np.eye(3) + linalg.toeplitz([1, 0.6, 0.3]), 90)
    fit = sf.Gaussian(mean=mean, cov=cov, params=params).fit(y)
    assert_maximum(fit, lambda *p: stats.multivariate_normal.logpdf(y, *law(*p)), scalars(fit))


def test_a_long_series_in_autoregressive_noise():
    model = sf.Gaussian(mean="m", cov="v/(1 - r^2)*ar1(N, r)", params="m, v > 0, -1 < r < 1")
    y = model.sample(at={"m": 5, "v": 2, "r": 0.8, "N": 20000}, seed=0)

    def log_likelihood(m, v, r):
        shocks = np.r_[np.sqrt(1 - r**2) * (y[0] - m), y[1:] - m - r * (y[:-1] - m)]
        return stats.norm.logpdf(shocks, 0, np.sqrt(v)).sum() + np.log(1 - r**2) / 2

    assert_maximum(fit := model.fit(y), log_likelihood, scalars(fit))


def test_a_matrix_as_the_mean(rng):
    model = sf.Gaussian(
        mean="X*B",
        cov="kron(C, identity(N))",
        params="B in R(k, d), C in PD(d)",
        given="X in R(N, k)",
    )
    X = rng.normal(size=(20, 3))
    Y = X @ rng.normal(size=(3, 2)) + rng.normal(size=(20, 2))
    fit, B = model.fit(Y, given={"X": X}), np.linalg.lstsq(X, Y)[0]
    C = (Y - X @ B).T @ (Y - X @ B) / 20
    assert_allclose(fit.estimate["B"], B, rtol=1e-6)
    assert_allclose(fit.estimate["C"], C, rtol=1e-6)
    assert_allclose(fit.cov[:6, :6], np.kron(C, np.linalg.inv(X.T @ X)), rtol=1e-5)


def test_a_complex_vector(rng):
    model = sf.Gaussian(
        mean="(a + I*b)*s", cov="v", complex=True, params="a, b, v > 0", given="s in R(N)"
    )
    s = rng.normal(size=8)
    y = (1 + 2j) * s + rng.normal(size=(5, 8, 2)) @ [1, 1j]
    gain = y.mean(0) @ s / (s @ s)
    expected = [gain.real, gain.imag, np.mean(abs(y - gain * s) ** 2)]
    assert_allclose(scalars(model.fit(y, given={"s": s})), expected, rtol=1e-6)


@pytest.mark.parametrize("scale", [0.3, 500])
def test_dirichlet(scale, rng):
    x = rng.dirichlet(scale * np.array([1, 2, 3]), 60)
    fit = families.dirichlet("K").fit(x)
    assert_maximum(fit, lambda *a: stats.dirichlet.logpdf(x.T, a), fit.estimate["a"])


def test_counts_whose_totals_differ():
    x = np.array([[3, 0, 2], [1, 4, 4], [0, 1, 0]])
    fit, p = families.multinomial("n", "K").fit(x), x.sum(0) / 15
    assert_allclose([fit.estimate["p"], fit.se["p"]], [p, np.sqrt(p * (1 - p) / 15)], rtol=1e-6)
    assert fit.loglik == pytest.approx(stats.multinomial.logpmf(x, x.sum(1), p).sum())
    assert_allclose(families.categorical(3).fit(np.eye(3), weights=x.sum(0)).estimate["p"], p)
    assert_allclose(families.multinomial(15, 3).fit(x.sum(0)).estimate["p"], p)


@pytest.mark.parametrize(
    ("logpdf", "law"),
    [
        ("(nu - d - 1)/2*logdet(X) - trace(inv(V)*X)/2", stats.wishart),
        ("-(nu + d + 1)/2*logdet(X) - trace(V*inv(X))/2", stats.invwishart),
    ],
    ids=["Wishart", "inverse"],
)
def test_positive_definite_observations(logpdf, law, rng):
    model = sf.Model(
        logpdf=logpdf, over="X in PD(d)", params="V in PD(d), nu > d - 1", normalize=True
    )
    X = law.rvs(7, COV[:2, :2], 40, rng)
    fit = model.fit(X)
    point = np.r_[fit.estimate["V"][np.tril_indices(2)], fit.estimate["nu"]]
    assert_maximum(fit, lambda a, b, c, nu: law.logpdf(X.T, nu, [[a, b], [b, c]]), point)


def test_positive_vectors(rng):
    model = sf.Model(
        pdf="Product(b^a[i]*x[i]^(a[i] - 1)*exp(-b*x[i])/gamma(a[i]), (i, 0, K - 1))",
        over="x in Positive(K)",
        params="a in Positive(K), b > 0",
    )
    fit = model.fit(x := rng.gamma([1, 4], 100, (30, 2)))
    assert_maximum(fit, lambda a0, a1, b: stats.gamma.logpdf(x, [a0, a1], 0, 1 / b), scalars(fit))


def test_ready_families(rng):
    X = stats.wishart.rvs(5, COV, 20, rng)
    fit = families.wishart("d", "p").fit(X, given={"p": 2.5})
    assert_allclose(fit.estimate["sigma"], X.mean(0) / 2.5, rtol=1e-6)
    assert fit.loglik == pytest.approx(stats.wishart.logpdf(X.T, 5, X.mean(0) / 5).sum())
    x = rng.normal(size=(20, 3))
    assert_allclose(families.gaussian_covariance("d").fit(x).estimate["Sigma"], x.T @ x / 20)


def test_a_singular_wishart_law_has_a_likelihood_but_no_density(rng):
    x, family = rng.normal(size=(9, 3)), families.wishart(3, 0.5)
    assert_allclose(family.fit(x[:, None] * x[..., None]).estimate["sigma"], 2 * x.T @ x / 9)
    with pytest.raises(sf.NoClosedFormError, match="no density"):
        family.sample(2, {"sigma": COV})


def test_a_cumulant_is_fitted_from_its_statistic(rng):
    family = sf.ExponentialFamily(cumulant="-p*logdet(-s)", params="s in -PD(d)", given="p > 0")
    X = stats.wishart.rvs(5, COV, 20, rng)
    assert_allclose(family.fit(X, given={"p": 2}).estimate["s"], -2 * np.linalg.inv(X.mean(0)))
    assert_allclose(family.by_mean().fit(X, given={"p": 2}).estimate["m"], X.mean(0))
    with pytest.raises(sf.NoClosedFormError, match="whole density"):
        family.sample(2, {"s": -COV, "p": 2})
    sigma = families.noncentral_wishart(3, 2, np.eye(3) / 4).fit(X).estimate["sigma"]
    assert_allclose(2 * sigma + sigma @ sigma / 4, X.mean(0), rtol=1e-6)


def test_a_mean_without_an_explicit_inverse(rng):
    X, a = stats.wishart.rvs(5, COV[:2, :2], 20, rng), np.array([[1, 0.5], [0.5, 2]])
    family = families.noncentral_wishart(2, 2, a.tolist()).by_mean()
    assert_allclose(family.fit(X).estimate["m"], X.mean(0), rtol=1e-6)

    def log_likelihood(theta):
        mean = theta * np.eye(2) + 1
        roots, vectors = linalg.eigh(mean, np.linalg.inv(a))
        s = -vectors / (np.sqrt(1 + roots) - 1) @ vectors.T
        cumulant = -2 * np.linalg.slogdet(-s)[1] - np.trace(a @ np.linalg.inv(s))
        return (s * X).sum(axis=(1, 2)) - cumulant

    fit = family.segment(sf.identity(2), sf.ones(2)).fit(X)
    assert_maximum(fit, log_likelihood, scalars(fit))


def test_a_scalar_mean_without_an_explicit_inverse():
    family = sf.ExponentialFamily(cumulant="exp(s) + s^2/2", params="s").by_mean()
    fit, root = family.fit([1, 2, 3]), optimize.brentq(lambda s: np.exp(s) + s - 2, 0, 1)
    assert (fit.estimate["m"], fit.se["m"] ** 2) == pytest.approx((2, (np.exp(root) + 1) / 3))

    def log_likelihood(a, b):
        s = a + b * t - special.lambertw(np.exp(a + b * t)).real
        return s * x - np.exp(s) - s**2 / 2

    t, x = np.arange(4), np.array([1, 4, 3, 9])
    fit = family.reparametrize({"m": "a + b*t"}, "a, b", given="t").fit({"x": x, "t": t})
    assert_maximum(fit, log_likelihood, scalars(fit))


def test_logits_are_not_determined_one_by_one():
    softmax = {"p[j]": "exp(z[j])/Sum(exp(z[i]), (i, 0, K - 1))"}
    logits = families.multinomial("n", "K").reparametrize(softmax, "z in R(K)")
    with pytest.raises(FitError, match=r"z\[1\] and z\[2\] separately"):
        logits.fit([[1, 2, 3], [3, 3, 1]])


def test_a_link_that_most_coefficients_break(rng):
    family = sf.ExponentialFamily(cumulant="Sum(exp(s[i]), (i, 0, N - 1))", params="s in R(N)")
    model = family.reparametrize({"s[j]": "log((X*b)[j])"}, "b in R(k)", given="X in R(N, k)")
    X = np.c_[np.ones(200), rng.uniform(-100, 100, (200, 3))]
    fit = model.fit(y := rng.poisson(X @ [30, 0.1, 0, -0.1]), given={"X": X})
    assert_maximum(fit, lambda *b: y * np.log(X @ b) - X @ b, scalars(fit))


def test_many_categories(rng):
    x = 1 + rng.poisson(5, 300)
    fit = families.multinomial("n", "K").fit(x)
    assert_allclose(fit.estimate["p"], x / x.sum())
    assert fit.loglik == pytest.approx(stats.multinomial.logpmf(x, x.sum(), x / x.sum()))


def test_many_variances(rng):
    model = sf.Gaussian(mean="mu", cov="diag(v)", params="mu in R(d), v in Positive(d)")
    y = rng.normal(size=(20, 120)) * np.arange(1, 121)
    assert_allclose(model.fit(y).estimate["v"], y.var(0), rtol=1e-6)


def test_logistic_regression_by_a_cumulant(rng):
    family = sf.ExponentialFamily(
        cumulant="Sum(log(1 + exp(s[i])), (i, 0, N - 1))", params="s in R(N)"
    )
    model = family.reparametrize({"s": "X*b"}, "b in R(k)", given="X in R(N, k)")
    X = np.c_[np.ones(300), rng.normal(50, 10, 300)]
    y = rng.random(300) < special.expit(X @ [-5, 0.1])
    fit = model.fit(y, given={"X": X})
    assert_maximum(fit, lambda *b: stats.bernoulli.logpmf(y, special.expit(X @ b)), scalars(fit))
    with pytest.raises(FitError, match=r"boundary.*b\[1\] → oo"):
        model.fit(X[:, 1] > 50, given={"X": X})


@pytest.mark.parametrize("unit", [1, 1e4])
def test_segments_of_covariances(unit, rng):
    x, direction = unit * rng.multivariate_normal(np.zeros(3), COV, 50), rng.normal(size=(3, 3))
    direction += direction.T
    line = families.gaussian_covariance("d").segment("C", "D", given="C in Sym(d), D in PD(d)")
    for fit in (
        line.fit(x, given={"C": direction, "D": unit**2 * COV}),
        families.gaussian_covariance(3).segment(direction, unit**2 * COV).fit(x),
    ):
        assert_maximum(
            fit,
            lambda t: stats.multivariate_normal.logpdf(x, cov=t * direction + unit**2 * COV),
            scalars(fit),
        )


def test_a_segment_with_a_closed_form(rng):
    x = rng.normal(0, 1.5, (200, 4))
    fit = families.gaussian_covariance(4).segment(sf.identity(4), sf.identity(4)).fit(x)
    assert (fit.estimate["theta"], fit.se["theta"]) == pytest.approx(
        (np.mean(x**2) - 1, np.mean(x**2) / 20)
    )


def test_a_segment_in_a_simplex():
    line = families.multinomial(197, 4).segment([0.25, -0.25, -0.25, 0.25], [0.5, 0.25, 0.25, 0])
    expected = optimize.brentq(lambda t: 125 / (2 + t) - 38 / (1 - t) + 34 / t, 0.1, 0.9)
    assert line.fit([125, 18, 20, 34]).estimate["theta"] == pytest.approx(expected)


def test_refusals(free, linear, rng):
    y, X = rng.normal(size=(8, 2)), rng.normal(size=(8, 2))
    for fit, message in [
        (lambda: free.fit([[1, 2], [3, None], [0, 1]]), "y is missing in row 1"),
        (lambda: free.fit(y[:, 0]), "too few observations"),
        (lambda: free.fit(y[None]), r"y has the shape \(1, 8, 2\), but is a vector"),
        (lambda: free.fit(y, start={"C": -np.eye(2)}), "In start=, C .* positive definite"),
        (lambda: linear.fit(y[:, 0]), "no value for X"),
        (lambda: linear.fit(y[1:, 0], given={"X": X}), r"shape \(7,\).*N = 8"),
        (lambda: families.dirichlet(2).fit([[0.5, 0.5], [0.2, 0.7]]), "row 1 .* add up to 1"),
        (lambda: families.multinomial(3, 2).fit([[1, 2], [1, 1]]), "row 1 .* add up to 3"),
        (lambda: families.wishart(2, 2).fit([[[2, 1], [0, 2]]]), "not symmetric"),
        (lambda: families.wishart(2, "p").fit([np.eye(2)], given={"p": 0.3}), "needs"),
    ]:
        with pytest.raises(DataError, match=message):
            fit()
    for fit, message in [
        (lambda: free.fit(np.c_[y, y.sum(1)]), "unbounded in C.*2 of their 3 dimensions"),
        (
            lambda: linear.fit(y[:, 0], given={"X": X[:, [0, 1, 1]]}),
            r"b\[1\] and b\[2\] separately",
        ),
        (lambda: families.multinomial(3, 3).fit([[1, 2, 0]] * 2), r"boundary.*p\[2\] → 0"),
        (lambda: free.fit(rng.normal(size=(40, 50))), "39 of their 50 dimensions"),
        (lambda: families.wishart(3, 1).fit([X[:3] @ X[:3].T]), "sigma → a singular matrix"),
        (lambda: families.multinomial(3, 3).fit([0, 2, 1]), r"boundary.*p\[0\] → 0"),
    ]:
        with pytest.raises(FitError, match=message):
            fit()


def test_plots_take_entries(free, rng):
    from matplotlib.figure import Figure

    y = rng.normal(size=(30, 2))
    curve = free.plot_likelihood(y, "C[0,1]", ax=Figure().subplots()).lines[0]
    place, height = curve.get_xydata()[150]
    cov = np.cov(y.T, bias=True) * np.eye(2) + place * (1 - np.eye(2))
    assert height == pytest.approx(stats.multivariate_normal.logpdf(y, y.mean(0), cov).sum())
    centre = free.fit(y).plot("mu", ax=Figure().subplots()).lines[0]
    assert_allclose(centre.get_xydata(), [y.mean(0)])
    ax = free.plot_ellipse(
        {"mu": [1, 2], "C": COV[:2, :2]},
        4,
        ["mu[1]", "C[0, 1]"],
        levels=0.5,
        ax=Figure().subplots(),
    )
    reach = np.sqrt(2 * np.log(2) * np.array([3, 7]) / 4)
    assert_allclose(ax.lines[1].get_xydata().max(axis=0), np.add([2, 1], reach), rtol=1e-3)
