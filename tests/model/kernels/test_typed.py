"""Densities over vectors and matrices, typed out."""

import numpy as np
import pytest
from model.kernels.by_numbers import definite, gaussian_information, slopes
from numpy.testing import assert_allclose
from scipy import special, stats

import symfisher as sf

NORMAL = "-d/2*log(2*pi) - logdet(C)/2 - (x - mu).T*inv(C)*(x - mu)/2"
WISHART = (
    "det(X)^((nu - d - 1)/2)*exp(-trace(inv(V)*X)/2)/(2^(nu*d/2)*det(V)^(nu/2)"
    "*pi^(d*(d - 1)/4)*Product(gamma((nu + 1 - j)/2), (j, 1, d)))"
)
MATRIX_NORMAL = (
    "-trace(inv(V)*(X - M).T*inv(U)*(X - M))/2 - n*p/2*log(2*pi) - n/2*logdet(V) - p/2*logdet(U)"
)
FREE = {"over": "x in R(d)", "params": "mu in R(d), C in PD(d)"}


def symmetric(a, b, c):
    return np.array([[a, b], [b, c]])


@pytest.mark.parametrize(
    ("density", "mean", "cov"),
    [
        ({"logpdf": NORMAL}, lambda m, c: m, lambda c: c),
        (
            {"pdf": "exp(-(mu - x).T*inv(C)*(mu - x)/2)/sqrt(det(2*pi*C))"},
            lambda m, c: m,
            lambda c: c,
        ),
        (
            {"pdf": "sqrt(det(C))/(2*pi)^(d/2)*exp(-(x - mu).T*C*(x - mu)/2)"},
            lambda m, c: m,
            np.linalg.inv,
        ),
        (
            {"logpdf": "mu.T*x - x.T*C*x/2", "normalize": True},
            lambda m, c: np.linalg.solve(c, m),
            np.linalg.inv,
        ),
    ],
    ids=["covariance", "density", "precision", "canonical"],
)
def test_normal_vectors(density, mean, cov):
    point = [0.5, -1, 2, 0.4, 1.5]
    want = gaussian_information(
        lambda *t: mean(np.array(t[:2]), symmetric(*t[2:])),
        lambda *t: cov(symmetric(*t[2:])),
        point,
    )
    information = sf.Model(**density, **FREE).fisher(coordinates="vech")
    got = information.compile()(mu=point[:2], C=symmetric(*point[2:]))
    assert_allclose(got, want, rtol=1e-5, atol=1e-6)


def test_a_curved_family_in_entries():
    pdf = "exp(-(x[0]^2 - 2*r*x[0]*x[1] + x[1]^2)/(2*(1 - r^2)))/(2*pi*sqrt(1 - r^2))"
    information = sf.Model(pdf=pdf, over="x in R(2)", params="-1 < r < 1").fisher()
    assert information.compile()(r=0.5) == pytest.approx(1.25 / 0.75**2)


def test_wishart_with_unknown_degrees():
    model = sf.Model(pdf=WISHART, over="X in PD(d)", params="V in PD(d), nu > d - 1")
    scale, point = symmetric(2, 0.4, 1.5), [2, 0.4, 1.5, 4.5]
    x = definite(2, seed=3)

    def score(*at):
        return slopes(lambda *t: stats.wishart.logpdf(x, t[3], symmetric(*t[:3])), at)

    observed = model.observed_information(coordinates="vech").compile()
    assert_allclose(observed(X=x, V=scale, nu=4.5), -np.array(slopes(score, point)), atol=1e-4)
    # The log-density is linear in X, and its Hessian is free of logdet X.
    want = observed(X=4.5 * scale, V=scale, nu=4.5)
    assert_allclose(model.fisher(coordinates="vech").compile()(V=scale, nu=4.5), want)
    assert_allclose(model.crlb(coordinates="vech").compile()(V=scale, nu=4.5), np.linalg.inv(want))
    law = stats.wishart(4.5, scale)
    assert model.entropy().compile()(V=scale, nu=4.5) == pytest.approx(law.entropy())
    assert_allclose(model.mean().compile()(V=scale, nu=4.5), law.mean())
    assert_allclose(model.variance().compile()(V=scale, nu=4.5).diagonal(), law.var().ravel())


def test_inverse_wishart():
    logpdf = "-(nu + d + 1)/2*logdet(X) - trace(V*inv(X))/2"
    model = sf.Model(
        logpdf=logpdf, over="X in PD(d)", params="V in PD(d), nu > d - 1", normalize=True
    )
    scale, x = symmetric(2, 0.4, 1.5), definite(2, seed=4)
    want = slopes(lambda nu: stats.invwishart.logpdf(x, nu, scale), [5])
    assert model.score().compile()(X=x, V=scale, nu=5)[1] == pytest.approx(want[0])
    with pytest.raises(sf.NoClosedFormError, match="moments of X"):
        model.mean()


def test_matrix_normal():
    model = sf.Model(
        logpdf=MATRIX_NORMAL, over="X in R(n, p)", params="M in R(n, p), U in PD(n), V in PD(p)"
    )
    point = {"U": definite(3, seed=1), "V": definite(2, seed=2)}
    assert_allclose(model.crlb("M").compile()(**point), np.kron(point["V"], point["U"]))
    law = stats.matrix_normal(rowcov=point["U"], colcov=point["V"])
    assert model.entropy().compile()(**point) == pytest.approx(law.entropy())
    with pytest.raises(sf.SingularInformationError, match="share a scale"):
        model.crlb()


def test_independent_gammas():
    pdf = "Product(b[i]^a[i]*x[i]^(a[i] - 1)*exp(-b[i]*x[i])/gamma(a[i]), (i, 0, K - 1))"
    model = sf.Model(pdf=pdf, over="x in Positive(K)", params="a in Positive(K), b in Positive(K)")
    a = np.array([2.5, 4])
    got = model.crlb().block("a").compile()(a=a, b=[1.5, 2])
    assert_allclose(got, np.diag(a / (a * special.polygamma(1, a) - 1)))


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        (
            {"logpdf": NORMAL.replace("-d/2*log(2*pi)", ""), **FREE},
            r"mass 6\.28319, not 1, at d = 2",
        ),
        ({"logpdf": NORMAL.replace("logdet(C)/2", "logdet(C)"), **FREE}, "not 1"),
        ({"logpdf": NORMAL.replace("- (x", "+ (x"), **FREE}, "no finite mass"),
        ({"pdf": f"-exp({NORMAL})", **FREE}, "mass -1"),
        (
            {
                "pdf": WISHART.replace("2^(nu*d/2)*", ""),
                "over": "X in PD(d)",
                "params": "V in PD(d), nu > d",
            },
            "not 1",
        ),
        (
            {
                "pdf": "Product(p[i]^x[i], (i, 0, K - 1))",
                "over": "x in Counts(1, K)",
                "params": "p in Positive(K)",
            },
            "not 1",
        ),
        (
            {"pdf": "exp(-x.T*x/v)", "over": "x in R(500)", "params": "v > 0"},
            "cannot be tested",
        ),
    ],
)
def test_a_wrong_mass_is_caught(declaration, message):
    with pytest.raises(sf.DeclarationError, match=message):
        sf.Model(**declaration)


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ({"logpdf": "-d*log(1 + (x - mu).T*inv(C)*(x - mu))", **FREE}, "quadratic in x"),
        ({"logpdf": "-sqrt((x - mu).T*C*(x - mu))", **FREE}, "quadratic in x"),
        ({"logpdf": "-trace(V*X*X)", "over": "X in PD(d)", "params": "V in PD(d)"}, "linear in"),
        ({"logpdf": "a.T*x", "over": "x in Simplex(K)", "params": "a in R(K)"}, "logarithms"),
        ({"logpdf": "a.T*x", "over": "x in Counts(n, K)", "params": "a in R(K)"}, "factorials"),
        ({"logpdf": "-(x - b.T*b)^2", "over": "x", "params": "b in R(k)"}, "must be one too"),
        ({"loglik": NORMAL, **FREE}, "whole density"),
    ],
)
def test_other_densities_are_refused(declaration, message):
    with pytest.raises(sf.NoClosedFormError, match=message):
        sf.Model(**declaration, normalize="loglik" not in declaration)
