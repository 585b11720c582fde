"""Each declaration is the law that its name promises."""

from itertools import islice
from math import exp, log, sqrt

import numpy as np
import pytest
from families.points import SCIPY_NAMED, TEXTBOOK, in_scipy, law_of, log_density, seeded_points
from scipy import stats

from symfisher import families
from symfisher.evaluate.arguments import keyword_for

QUANTILES = (0.03, 0.4, 0.9)

SCIPY_EQUIVALENTS = {
    "binomial": lambda n, p: stats.binom(n, p),
    "exponential": lambda lam: stats.expon(scale=1 / lam),
    "frechet": lambda alpha, s: stats.invweibull(alpha, scale=s),
    "gamma_rate": lambda alpha, beta: stats.gamma(alpha, scale=1 / beta),
    "geometric": lambda p: stats.geom(p, loc=-1),
    "gev": lambda mu, sigma, xi: stats.genextreme(-xi, mu, sigma),
    "gpd": lambda sigma, xi: stats.genpareto(xi, scale=sigma),
    "gumbel": lambda mu, beta: stats.gumbel_r(mu, beta),
    "inverse_gamma": lambda alpha, beta: stats.invgamma(alpha, scale=beta),
    "inverse_gaussian": lambda mu, lam: stats.invgauss(mu / lam, scale=lam),
    "log_logistic": lambda alpha, beta: stats.fisk(beta, scale=alpha),
    "lognormal": lambda mu, sigma: stats.lognorm(sigma, scale=exp(mu)),
    "negative_binomial": lambda mu, r: stats.nbinom(r, r / (r + mu)),
    "normal": lambda mu, sigma: stats.norm(mu, sigma),
    "student_t": lambda mu, sigma, nu: stats.t(nu, mu, sigma),
    "truncated_exponential": lambda lam, b: stats.truncexpon(b * lam, scale=1 / lam),
    "weibull": lambda k, lam: stats.weibull_min(k, scale=lam),
}


def _zero_truncated(x, lam):
    return stats.poisson.pmf(x, lam) / stats.poisson.sf(0, lam)


def _bivariate_normal(x, y, mu1, mu2, sigma1, sigma2, rho):
    given_x = stats.norm(mu2 + rho * sigma2 * (x - mu1) / sigma1, sigma2 * sqrt(1 - rho**2))
    return stats.norm.pdf(x, mu1, sigma1) * given_x.pdf(y)


# Each law built from SciPy's by the construction that defines it, and where to compare the two.
CONSTRUCTIONS = {
    "bivariate_normal": (_bivariate_normal, [(0.3, -1.2), (2.0, 1.0)]),
    "borel": (lambda x, mu: stats.poisson.pmf(x - 1, mu * x) / x, [(1,), (4,)]),
    "gb2": (
        lambda x, a, b, p, q: stats.betaprime.pdf((x / b) ** a, p, q) * a / x * (x / b) ** a,
        [(0.4,), (3.0,)],
    ),
    "generalized_poisson": (
        lambda x, theta, lam: stats.poisson.pmf(x, theta + lam * x) * theta / (theta + lam * x),
        [(0,), (4,)],
    ),
    "hurdle_poisson": (
        lambda x, lam, w: (1 - w) * _zero_truncated(x, lam) if x else w,
        [(0,), (1,), (4,)],
    ),
    "kumaraswamy": (
        lambda x, a, b: stats.beta.pdf(x**a, 1, b) * a * x ** (a - 1),
        [(0.2,), (0.7,)],
    ),
    "lindley": (
        lambda x, theta: np.average(stats.gamma.pdf(x, [1, 2], 0, 1 / theta), weights=[theta, 1]),
        [(0.2,), (3.0,)],
    ),
    "split_normal": (
        lambda x, mu, sigma1, sigma2: (
            stats.halfnorm.pdf(abs(x - mu) / (sigma1 if x < mu else sigma2)) / (sigma1 + sigma2)
        ),
        [(-2.0,), (1.5,)],
    ),
    "zero_inflated_poisson": (
        lambda x, lam, w: w * (x == 0) + (1 - w) * stats.poisson.pmf(x, lam),
        [(0,), (1,), (4,)],
    ),
    "zero_truncated_poisson": (_zero_truncated, [(1,), (4,)]),
}


def _assert_same_law(family, point, law):
    is_discrete = hasattr(law, "logpmf")
    for x in law.ppf(QUANTILES):
        if family.name == "vonmises":
            x = np.angle(np.exp(1j * x))
        found = log_density(family, point, int(x) if is_discrete else float(x))
        expected = law.logpmf(x) if is_discrete else law.logpdf(x)
        assert found == pytest.approx(expected, rel=1e-9, abs=1e-10)


@pytest.mark.parametrize("family", SCIPY_NAMED, ids=lambda family: family.name)
def test_density_is_scipys(family):
    for point in islice(seeded_points(family), 3):
        _assert_same_law(family, point, in_scipy(family, point))


@pytest.mark.parametrize("family", SCIPY_NAMED, ids=lambda family: family.name)
def test_parameters_come_in_scipys_order(family):
    shapes = getattr(stats, family.name).shapes or ""
    order = [*shapes.replace(",", " ").split(), "loc", "scale"]
    names = [keyword_for(param.name) for param in law_of(family).params]
    assert names == [name for name in order if name in names]


@pytest.mark.parametrize("name", SCIPY_EQUIVALENTS)
def test_textbook_density_is_scipys_in_other_parameters(name):
    family = families.named(name)
    for point in islice(seeded_points(family), 3):
        _assert_same_law(family, point, SCIPY_EQUIVALENTS[name](**point))


@pytest.mark.parametrize("name", CONSTRUCTIONS)
def test_textbook_density_follows_its_construction(name):
    family, (density, places) = families.named(name), CONSTRUCTIONS[name]
    point = next(seeded_points(family))
    for place in places:
        assert log_density(family, point, *place) == pytest.approx(log(density(*place, **point)))


def test_every_textbook_family_is_compared_and_takes_no_name_of_scipys():
    names = {family.name for family in TEXTBOOK}
    assert names == {*SCIPY_EQUIVALENTS, *CONSTRUCTIONS}
    assert not names & set(dir(stats))
