"""Questions that people ask of one observation's law, with separately verified values."""

import numpy as np
import pytest
import sympy as sp
from support import (
    assert_close,
    assert_formula,
    assert_reads,
    beta,
    exponential,
    gamma,
    gev,
    normal,
    stated,
    value,
    weibull,
)

import symfisher as sf

NEGATIVE_BINOMIAL = "gamma(x + r)*p^r*(1 - p)^x/(gamma(r)*x!)"


def test_weibull_information():
    want = [[0.810524738157, -0.211392167549], [-0.211392167549, 0.5625]]
    assert_formula(weibull().fisher(), want, k=1.5, lam=2)


def test_unconstrained_coordinates():
    model = beta().reparametrize({"a": "exp(u)", "b": "exp(v)"}, params="u, v")
    want = [[1.81884605694, -1.49506790242], [-1.49506790242, 1.76032511873]]
    assert_formula(model.fisher(), want, u=np.log(2.5), v=np.log(3))
    assert normal().reparametrize({"s": "exp(t)"}, params="t").fisher().expr[1, 1] == 2
    assert normal().reparametrize({"s": "exp(t/2)"}, params="t").fisher().expr[1, 1] == sp.S.Half


def test_odds_ratio_and_coefficient_of_variation():
    pdf = "*".join(f"binomial(n{i}, x{i})*p{i}^x{i}*(1 - p{i})^(n{i} - x{i})" for i in (1, 2))
    trials = sf.Model(pdf=pdf, over="x1 in 0..n1, x2 in 0..n2", params="0 < p1 < 1, 0 < p2 < 1")
    assert_formula(
        trials.crlb("p1*(1 - p2)/(p2*(1 - p1))"), 2.39067055394, p1=0.3, p2=0.2, n1=12, n2=15
    )
    assert_formula(normal().crlb("s/mu", n="n"), 0.020987654321, mu=3, s=2, n=20)


def test_gev_return_level():
    want = [
        [0.319414974301, -0.219821757906, 0.239873546932],
        [-0.219821757906, 0.462843221531, -0.121516243408],
        [0.239873546932, -0.121516243408, 1.73801923636],
    ]
    assert_formula(gev().fisher(), want, mu=0, s=2, xi=0.2)
    bound = gev().crlb("mu + s*((-log(1 - 1/T))^(-xi) - 1)/xi", n="n", given="T > 1")
    assert "xi > -1/2" in stated(bound)
    assert_formula(bound, 23.0892445677, mu=0, s=2, xi=0.2, T=100, n=50)


def test_cost_of_a_nuisance_and_orthogonal_parameters():
    assert_formula(gamma().fix("b").crlb(), 2.03932738406, a=2.5, b=1.5)
    assert_formula(gamma().crlb("a"), 11.0671185647, a=2.5, b=1.5)
    assert str(gamma().orthogonal_parameter("a")) in ("a/b", "b/a")
    assert_formula(
        gamma().reparametrize({"b": "a/m"}, params="m > 0").fisher(),
        np.diag([0.0903577561002, 0.9]),
        a=2.5,
        m="5/3",
    )
    assert_formula(
        weibull().orthogonal_parameter("k"), 2 * np.exp((1 - np.euler_gamma) / 1.5), k=1.5, lam=2
    )
    model = weibull().reparametrize({"lam": "eta*exp((EulerGamma - 1)/k)"}, params="eta > 0")
    assert_formula(model.fisher(), np.diag([0.731081807488, 0.5625]), k=1.5, eta=2)


def test_observed_against_expected():
    last = "(n - y0 - y1 - y2)"
    pdf = f"n!/(y0!*y1!*y2!*{last}!)*((2 + t)/4)^y0*((1 - t)/4)^(y1 + y2)*(t/4)^{last}"
    linkage = sf.Model(
        pdf=pdf, over="y0 in 0..n, y1 in 0..n-y0, y2 in 0..n-y0-y1", params="0 < t < 1"
    )
    assert_formula(
        linkage.observed_information(), 350.435568705, t=0.6, n=197, y0=125, y1=18, y2=20
    )
    assert_formula(linkage.fisher(), 347.275641026, t=0.6, n=197)
    cauchy = sf.Model(pdf="1/(pi*(1 + (x - mu)^2))", over="x", params="mu")
    assert_formula(cauchy.observed_information(), -0.16, x=3, mu=0)
    assert cauchy.fisher().expr == sp.S.Half


def test_censoring():
    assert_formula(exponential().censored(upper="c").fisher(), 3.10747935941, lam=0.5, c=3)
    failed = sf.Model(
        pdf="(1 - exp(-lam*c))^y*exp(-lam*c)^(1 - y)",
        over="y in 0..1",
        params="lam > 0",
        given="c > 0",
    )
    assert_formula(failed.fisher(), 2.5849522511, lam=0.5, c=3)
    want = [[0.229290928995, 0.0598036748528], [0.0598036748528, 0.315829393211]]
    assert_formula(normal().censored(lower="c").fisher(), want, mu=1, s=2, c=0)


def test_skew_normal_is_singular_at_zero():
    pdf = "exp(-(x - mu)^2/(2*s^2))*(1 + erf(a*(x - mu)/(s*sqrt(2))))/(s*sqrt(2*pi))"
    model = sf.Model(pdf=pdf, over="x", params="mu, s > 0, a")
    want = [[0.25, 0, 0.398942280401], [0, 0.5, 0], [0.398942280401, 0, 0.636619772368]]
    assert_close(model.fisher().compile()(mu=1, s=2, a=0), want)
    with pytest.raises(sf.AccuracyError, match="pole"):
        model.crlb("a").compile()(mu=1, s=2, a=0)


def test_non_regular_models():
    uniform = sf.Model(pdf="1/t", over="0 < x < t", params="t > 0")
    with pytest.raises(sf.NotRegularError):
        uniform.crlb(n=10)
    assert_formula(uniform.expect(uniform.score()), -0.5, t=2)
    pdf = "(x - c)^(a - 1)*exp(-(x - c)/s)/(gamma(a)*s^a)"
    info = sf.Model(pdf=pdf, over="x > c", params="c", given="a > 0, s > 0").fisher()
    assert "a > 2" in stated(info)
    assert_formula(info, 0.1, a=4.5, s=2, c=0)
    laplace = sf.Model(pdf="exp(-|x - mu|/s)/(2*s)", over="x", params="mu, s > 0")
    assert_formula(laplace.fisher(), np.diag([0.25, 0.25]), mu=0, s=2)


def test_jeffreys_priors():
    bernoulli = sf.Model(pdf="p^x*(1 - p)^(1 - x)", over="x in 0..1", params="0 < p < 1")
    counts = sf.Model(pdf=NEGATIVE_BINOMIAL, over="x in 0..oo", params="0 < p < 1", given="r > 0")
    assert_formula(bernoulli.jeffreys(), 0.694609118043, p=0.3)
    assert_formula(counts.jeffreys(), 6.90065559342, p=0.3, r=3)
    assert_formula(normal().jeffreys(), 0.353553390593, mu=1, s=2)
    assert_formula(gamma().jeffreys(), 0.316855656061, a=2.5, b=1.5)
    assert [m.jeffreys().is_proper for m in (bernoulli, counts, normal(), gamma())] == [
        True,
        False,
        False,
        False,
    ]


def test_gamma_divergence():
    assert_formula(gamma().kl(), 1.24086873689, a=2.5, b=1.5, a_2=4, b_2=1)


@pytest.mark.parametrize(
    ("variance", "means", "link", "cumulant"),
    [
        ("1", "m", "m", "s**2/2"),
        ("m", "m > 0", "log(m)", "exp(s)"),
        ("m*(1 - m/r)", "0 < m < r", "log(m/(r - m))", "r*log(1 + exp(s))"),
        ("m + m^2/r", "m > 0", "log(m/(r + m))", "-r*log(1 - exp(s))"),
        ("m^2/r", "m > 0", "-r/m", "-r*log(-s)"),
        ("r + m^2/r", "m", "atan(m/r)", "-r*log(cos(s))"),
    ],
)
def test_morris_families_from_their_variance(variance, means, link, cumulant):
    family = sf.ExponentialFamily(variance=variance, params=means, given="r > 0")
    assert_reads(family.inverse_mean(), link)
    assert_reads(family.cumulant(), cumulant)


def test_tweedie():
    tweedie, point = sf.ExponentialFamily(variance="m^p", params="m > 0", given="p"), {"p": 1.5}
    link, cumulant = tweedie.inverse_mean(), tweedie.cumulant()
    assert_formula(link, -1.41421356237, m=2, **point)
    assert_formula(cumulant, 2.82842712475, s=-(2**0.5), **point)
    assert_close(2 * value(tweedie.kl(), m=3, m_2=2, **point), 0.28572916318, 1e-10)
    dispersed = sf.ExponentialFamily(variance="phi*m^p", params="m > 0", given="p, phi > 0")
    assert_close(value(dispersed.expect("(x - m)^3"), m=2, phi=0.5, **point), 1.5)


def test_negative_binomial_in_two_coordinates():
    model = sf.Model(pdf=NEGATIVE_BINOMIAL, over="x in 0..oo", params="r > 0, 0 < p < 1")
    assert_close(model.fisher().compile()(r=3, p=0.4)[0], [0.218159966327, -2.5], 1e-10)
    free = model.reparametrize({"r": "exp(u)", "p": "1/(1 + exp(-v))"}, params="u, v")
    got = free.fisher().compile()(u=np.log(3), v=np.log(0.4 / 0.6))
    assert_close(got, [[1.96343969694, -1.8], [-1.8, 1.8]], 1e-10)


def test_log_logistic():
    model = sf.Model(pdf="(b/a)*(x/a)^(b - 1)/(1 + (x/a)^b)^2", over="x > 0", params="a > 0, b > 0")
    assert "b > 2" in stated(model.expect("x^2"))
    assert_formula(model.expect("x^2"), 9.67359660925, a=2, b=3)
    assert_formula(model.fisher(), np.diag([0.75, 0.158884004952]), a=2, b=3)
