"""Sandwich covariances, against SciPy's densities, optimisers and quadrature."""

import numpy as np
import pytest
import sympy as sp
from export.runners import run
from scipy import optimize, stats
from support import assert_close, assert_reads, stated

import symfisher as sf
from symfisher.derive.nearest import Nearest

F = sf.families
X, VARIANCES = np.array([[1.0, 0], [1, 1], [1, 3]]), np.array([1.0, 2, 5])
DESIGN = {"params": "b in R(k)", "given": "X in R(N, k)"}
INDEX = "i in 0..N-1"


def at(formula, **point):
    assert formula.quick_check.ok
    assert formula.latex()
    assert formula.steps.latex()
    return formula.compile()(**point)


def by_numerics(logpdf, truth, start):
    """On a grid of the truth's quantiles, with central differences."""
    u = np.linspace(-3.1, 3.1, 400)
    tails, weights = 1 / (1 + np.exp(np.pi * np.sinh(abs(u)))), np.cosh(u)
    x = np.where(u < 0, truth.ppf(tails), truth.isf(tails))
    weights = weights * tails * (1 - tails)
    weights /= weights.sum()

    def slopes(f, theta, h):
        return np.array([(f(theta + d) - f(theta - d)) / (2 * h) for d in h * np.eye(len(theta))])

    def scores(theta):
        return slopes(lambda t: logpdf(x, *t), theta, 1e-5)

    nearest = optimize.fsolve(lambda theta: scores(theta) @ weights, start)
    inverse = np.linalg.inv(slopes(lambda theta: scores(theta) @ weights, nearest, 1e-3))
    return inverse @ (scores(nearest) * weights) @ scores(nearest).T @ inverse.T


def white(weights, variances):
    inverse = np.linalg.inv(X.T * weights @ X)
    return inverse @ (X.T * variances @ X) @ inverse


LOGNORMAL = F.lognormal, {"mu": 0.2, "sigma": 0.5}, stats.lognorm(0.5, scale=np.exp(0.2))
GAMMA = F.gamma_rate, {"alpha": 3, "beta": 2}, stats.gamma(3, scale=1 / 2)
NORMAL = F.normal, {"mu": 1, "sigma": 2}, stats.norm(1, 2)
CASES = {
    "normal": (F.normal, stats.norm.logpdf, GAMMA, [1, 1]),
    "lognormal": (F.lognormal, lambda x, m, s: stats.norm.logpdf(np.log(x), m, s), GAMMA, [0, 0.6]),
    "gamma": (F.gamma_rate, lambda x, a, b: stats.gamma.logpdf(x, a, 0, 1 / b), LOGNORMAL, [4, 3]),
    "weibull": (
        F.weibull,
        lambda x, k, s: stats.weibull_min.logpdf(x, k, 0, s),
        LOGNORMAL,
        [2, 1.5],
    ),
    "gumbel": (F.gumbel_r, stats.gumbel_r.logpdf, NORMAL, [0, 2]),
    "cauchy": (F.cauchy, stats.cauchy.logpdf, NORMAL, [1, 1.2]),
    "logistic": (lambda: F.logistic().fix(scale=1), stats.logistic.logpdf, NORMAL, [1]),
}


@pytest.mark.parametrize("name", CASES)
def test_two_families(name):
    model, logpdf, (truth, point, law), start = CASES[name]
    want, found = by_numerics(logpdf, law, start), at(model().sandwich(truth(), n=4), **point)
    np.testing.assert_allclose(4 * np.ravel(found), np.ravel(want), rtol=1e-4, atol=1e-5)


def test_a_true_model_gives_its_bound():
    assert F.gamma_rate().sandwich(F.gamma_rate()).check(F.gamma_rate().crlb())


def test_the_median_and_the_mean():
    assert_reads(F.laplace().sandwich(F.normal())["loc"], "pi*sigma**2/2")
    assert_reads(F.laplace().fix(scale=1).sandwich(F.exponential()), "1/lam**2")
    heavy = F.normal().sandwich(F.t())
    assert "df > 4" in stated(heavy)
    assert not heavy.is_exact


def test_counts():
    found = at(F.binomial().sandwich(F.betabinom()), n=5, a=2, b=3)
    assert_close(found, stats.betabinom(5, 2, 3).var() / 25)
    assert_reads(F.normal().sandwich(F.poisson())["sigma"], "mu/2 + 1/4")
    canonical = sf.ExponentialFamily(cumulant="exp(s)", params="s")
    law = stats.nbinom(3, 0.4)
    assert_close(at(canonical.sandwich(F.nbinom()), n=3, p=0.4), law.var() / law.mean() ** 2)


def test_log_likelihoods_on_either_side():
    quasi = sf.Model(loglik="x*log(m) - m", over="x >= 0", params="m > 0")
    assert_reads(quasi.sandwich(F.gamma_rate()), "alpha/beta**2")
    truth = sf.Model(loglik="-(y - a)^2/(2*v) - log(v)/2", over="y", params="a, v > 0")
    assert_reads(F.normal().fix(sigma=1).sandwich(truth), "v")


def test_a_known_symbol_that_is_named_like_a_parameter_of_the_truth():
    found = F.gamma_rate().fix("alpha").sandwich(F.gamma_rate())
    assert_close(at(found, alpha=3, beta=2, alpha_2=5), (5 / 1.5**2) ** 2 * 3 / 4)


def test_censored_lifetimes():
    model, truth = (family().censored(upper="c") for family in (F.exponential, F.weibull))
    law = stats.weibull_min(2)
    rate = law.cdf(1) / (law.expect(lambda x: x, ub=1) + law.sf(1))
    spread = law.expect(lambda x: (1 / rate - x) ** 2, ub=1) + law.sf(1)
    assert_close(at(model.sandwich(truth), k=2, lam=1, c=1), spread * rate**4 / law.cdf(1) ** 2)


def test_an_implicit_root_in_code(tmp_path):
    found = F.gamma_rate().sandwich(F.lognormal())["alpha"]
    assert "alpha_star" in map(str, found.where)
    point = {"mu": np.zeros(2), "sigma": np.array([0.5, 1.0])}
    [exported] = run("python", tmp_path, [(found.code("python", "f"), "f", point)])
    assert_close(exported, found.compile()(**point), 1e-8)
    assert "sandwich" in sf.report(found).lower()


def test_a_maximum_at_a_negative_amplitude_does_not_count():
    model, truth = (
        sf.Gaussian(mean=f"[{a}*cos({p}), {a}*sin({p})]", cov=v, params=f"{a} > 0, -pi < {p} < pi")
        for a, p, v in ("ap1", "rq2")
    )
    found = model.sandwich(truth).compile()
    for q in (-2.5, -1, 0.3, 3):
        np.testing.assert_allclose(found(r=3, q=q), np.diag([2, 2 / 9]), atol=1e-10)


def test_a_guess_holds_only_where_it_is_a_maximum():
    found = sf.Gaussian(mean="[cos(a), sin(a)]", cov="1", params="a").sandwich(
        sf.Gaussian(mean="[r, 0]", cov="1", params="r")
    )
    assert_close(at(found, r=[2, -2]), [1 / 4, np.nan])


def test_unequal_variances_in_three_spellings():
    line = {"mean": "a + b*z[i]", "params": "a, b", "index": INDEX}
    model = sf.Gaussian(cov="1", given="z[i]", **line)
    truth = sf.Gaussian(cov="w[i]", given="z[i], w[i] > 0", **line)
    assert_close(at(model.sandwich(truth), z=X[:, 1], w=VARIANCES), white(1, VARIANCES))
    truth = sf.Gaussian(mean="m", cov="S", given="m in R(N), S in PD(N)")
    for model in (
        sf.Gaussian(mean="X*b", cov="1", **DESIGN),
        F.normal().fix("sigma").regression({"mu": "X*b"}, **DESIGN),
    ):
        assert_close(at(model.sandwich(truth), X=X, S=np.diag(VARIANCES)), white(1, VARIANCES))


def test_overdispersed_counts_in_two_spellings():
    means, geometric = np.exp(X @ [0.1, 0.5]), "mu^x/(1 + mu)^(x + 1)"
    families = F.poisson(), sf.Model(pdf=geometric, over="x in 0..oo", params="mu > 0")
    model, truth = (family.regression({"mu": "exp(X*b)"}, **DESIGN) for family in families)
    want = white(means, means + means**2)
    assert_close(at(model.sandwich(truth), X=X, b=[0.1, 0.5]), want)
    rows = {"over": "x in 0..oo", "params": "a, b", "given": "z[i]", "index": INDEX}
    model, truth = (
        sf.Model(pdf=pdf, where={"mu": "exp(a + b*z[i])"}, **rows)
        for pdf in ("mu^x*exp(-mu)/x!", geometric)
    )
    assert_close(at(model.sandwich(truth), z=X[:, 1], a=0.1, b=0.5), want)


def test_an_omitted_intercept():
    rows, z = {"given": "z[i]", "index": INDEX}, X[:, 1]
    model = sf.Gaussian(mean="b*z[i]", cov="v", params="b, v > 0", **rows)
    truth = sf.Gaussian(mean="a + b*z[i]", cov="s", params="a, b, s > 0", **rows)
    missed = 2 - z * (2 * z.sum() / (z @ z))
    want = np.diag([3 / (z @ z), (2 * 9 + 4 * 3 * np.mean(missed**2)) / 3])
    assert_close(at(model.sandwich(truth), z=z, a=2, s=3), want)


def two_humps():
    pdf = "(w*exp(-x^2/2) + (1 - w)*exp(-(x - d)^2/2))/sqrt(2*pi)"
    return sf.Model(pdf=pdf, over="x", params="0 < w < 1, d")


def signal(mean, params):
    return lambda: sf.Gaussian(mean=mean, cov="1", params=params)


@pytest.mark.parametrize(
    ("model", "truth", "error", "cause"),
    [
        (F.exponential, F.normal, sf.NoClosedFormError, "outside the model's support"),
        (F.poisson, F.exponential, sf.NoClosedFormError, "outside the model's support"),
        (F.bernoulli, F.poisson, sf.NoClosedFormError, "outside the model's support"),
        (F.normal, F.cauchy, sf.NoClosedFormError, "no law nearest"),
        (signal("-a", "a > 0"), F.exponential, sf.NoClosedFormError, "no law nearest"),
        (F.negative_binomial, F.poisson, sf.NoClosedFormError, "no law nearest"),
        (F.gamma_rate, F.poisson, sf.NoClosedFormError, "has mass at x = 0"),
        (F.lognormal, F.poisson, sf.NoClosedFormError, "has mass at x = 0"),
        (lambda: F.cauchy().fix(scale=1), two_humps, sf.NoClosedFormError, "several modes"),
        (signal("[a, a^2]", "a"), signal("[s, t]", "s, t"), sf.NoClosedFormError, "several maxima"),
        (signal("a^3 - 3*a", "a"), F.normal, sf.NoClosedFormError, "several maxima"),
        (signal("a^2", "a"), F.exponential, sf.NoClosedFormError, "several maxima"),
        (signal("a*b", "a, b"), F.normal, sf.SingularInformationError, "not identified"),
        (F.normal, lambda: F.t().fix(df=3), sf.NotRegularError, "no finite variance"),
        (signal("x", "x"), lambda: "normal", sf.DeclarationError, "takes the model"),
        (F.normal, F.bivariate_normal, sf.DeclarationError, "same number of observed values"),
        (
            lambda: sf.Model(pdf="1/t", over="0 < x < t", params="t > 0"),
            F.beta,
            sf.NotRegularError,
            "support moves",
        ),
        (
            lambda: F.normal().regression({"mu": "X*b"}, **DESIGN),
            lambda: sf.Gaussian(mean="X*b", cov="1", **DESIGN),
            sf.NoClosedFormError,
            "affine",
        ),
    ],
)
def test_refusals(model, truth, error, cause):
    with pytest.raises(error, match=cause):
        model().sandwich(truth())


def test_a_range_picks_one_of_several_maxima():
    """There the model is the truth, so the sandwich is the bound."""
    model, truth = signal("a^3 - 3*a", "a < -1")(), sf.Gaussian(mean="-5", cov="1")
    a = min(np.roots([1, 0, -3, 5]).real)
    assert model.sandwich(truth).compile()() == pytest.approx((3 * a**2 - 3) ** -2)


def test_the_check_catches_wrong_nearest_parameters(monkeypatch):
    monkeypatch.setattr(Nearest, "_zeros", lambda self, equation, param: [sp.S.One])
    with pytest.raises(sf.CheckFailedError, match="mean score is not 0"):
        F.exponential().sandwich(F.gamma_rate())
