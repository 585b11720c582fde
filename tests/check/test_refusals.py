"""Declarations that are no regular probability model are refused, and only those."""

import pytest
import sympy as sp

from symfisher import check
from symfisher.declare import read_cumulant, read_law
from symfisher.errors import DeclarationError, NotRegularError


def law_of(pdf, over, params, **options):
    return read_law(pdf=pdf, over=over, params=params, **options)[0]


@pytest.mark.parametrize(
    ("pdf", "over", "params", "message"),
    [
        ("exp(-x^2/(2*s^2))/sqrt(2*pi)", "x", "s > 0", "mass.* at s = .*normalize=True"),
        ("s/(pi*(s^2+x^2))", "x > 0", "s > 0", "mass of the density is 0.5 "),
        ("0.3989*exp(-(x-mu)^2/2)", "x", "mu", "is 0.99989"),
        ("p*(1-p)^(x-1)", "x in 0..oo", "0 < p < 1", "mass"),
        ("a/(1+x)", "x > 0", "a > 0", "infinite"),
        ("a/x", "x in 1..oo", "a > 0", "infinite"),
        ("p^x*(1-p)^(1-x)", "x in 0..1", "p > 0", "negative.* at p = .*x = 0.*narrow"),
        ("(1+2*r*cos(x-mu))/(2*pi)", "-pi < x < pi", "mu, 0 < r < 1", "negative.*narrow"),
        ("t*exp(-t*x)", "x > 0", "t", "negative.*narrow"),
        ("sqrt(t/pi)*exp(-t*x^2)", "x", "t", "not real.*narrow"),
        ("exp(-a*x-y)", "x > 0, y > 0", "a > 0", "mass"),
    ],
)
def test_a_wrong_density_is_refused(pdf, over, params, message):
    with pytest.raises(DeclarationError, match=message):
        check.require_density(law_of(pdf, over, params))


def test_a_kernel_needs_a_finite_mass():
    check.require_density(law_of("exp(-t*x)", "x > 0", "t > 0", normalize=True))
    with pytest.raises(DeclarationError, match=r"infinite at t = -.*narrow"):
        check.require_density(law_of("exp(-t*x)", "x > 0", "t", normalize=True))


@pytest.mark.parametrize(
    ("cdf", "message"),
    [("exp(-t*x)", "decreases"), ("(1-exp(-t*x))/2", "rise is 0.5"), ("2-exp(-t*x)", "between")],
)
def test_a_wrong_cdf_is_refused_in_its_own_terms(cdf, message):
    with pytest.raises(DeclarationError, match=f"cdf.*{message}"):
        check.require_density(read_law(cdf=cdf, over="x > 0", params="t > 0")[0])


@pytest.mark.parametrize(
    ("pdf", "over", "params"),
    [
        ("a*x^(a-1)", "0 < x < 1", "0 < a < 1/50"),
        ("1000*exp(-500000*(x-10^6-mu)^2)/sqrt(2*pi)", "x", "mu"),
        ("(exp(-(x-mu)^2/2) + 100*exp(-5000*(x-77)^2))/(2*sqrt(2*pi))", "x", "mu"),
        ("(t^x*exp(-t) + 900^x*exp(-900))/(2*factorial(x))", "x in 0..oo", "t > 0"),
        ("(exp(-(x-mu)^2/2-y^2/2) + exp(-x^2/2-(y-900)^2/2))/(4*pi)", "x, y", "mu"),
        ("sin(t*x)^2/(pi*t*x^2)", "x", "t > 0"),
        ("a/(x*log(x)^(a+1))", "x > E", "a > 0"),
        ("Max(0, 1-Abs(x-50)/s)/s", "x", "s > 0"),
        ("Piecewise((1/s, (x > 20) & (x < 20 + s)), (0, True))", "x", "s > 0"),
    ],
)
def test_an_awkward_density_is_not_refused(pdf, over, params):
    assert check.require_density(law_of(pdf, over, params)) is None


@pytest.mark.parametrize(
    ("pdf", "over", "params", "message"),
    [
        ("1/t", "0 < x < t", "t > 0", "upper end.*does not vanish"),
        ("1", "t < x < t + 1", "t", "does not vanish"),
        ("exp(mu-x)", "x > mu", "mu", "lower end.*moments"),
        ("a*c^a/x^(a+1)", "x > c", "a > 0, c > 0", "moves with c"),
        ("Piecewise((1/t, x < t), (0, True))", "x > 0", "t > 0", "jumps"),
        ("Piecewise((exp(x-mu)/3, x < mu), (2*exp(mu-x)/3, True))", "x", "mu", "jumps"),
        ("1/floor(t)", "x in 1..floor(t)", "t > 1", "values that x can take"),
        ("2*(t-x)/t^2", "0 < x < t", "t > 0", "infinite"),
        ("Max(0, 1-Abs(x-mu))", "x", "mu", "infinite"),
        ("exp(-sqrt(Abs(x-mu)))/4", "x", "mu", "infinite"),
        ("(x-mu)^(k-1)*exp(mu-x)/gamma(k)", "x > mu", "mu, 1 < k < 2", "infinite"),
        ("2/t^2", "0 < x < t, 0 < y < x", "t > 0", "does not vanish"),
    ],
)
def test_a_law_that_is_not_regular_is_refused(pdf, over, params, message):
    with pytest.raises(NotRegularError, match=message):
        check.require_regular(law_of(pdf, over, params))


@pytest.mark.parametrize(
    ("pdf", "over", "params"),
    [
        ("(x-mu)^(k-1)*exp(mu-x)/gamma(k)", "x > mu", "mu, k > 0"),
        ("b*exp(-Abs(x-mu)^b)/(2*gamma(1/b))", "x", "mu, b > 0"),
        ("(1+xi*x)^(-1/xi-1)*exp(-(1+xi*x)^(-1/xi))", "1 + xi*x > 0", "xi"),
        ("Piecewise((2*x/c, x < c), (2*(1-x)/(1-c), True))", "0 < x < 1", "0 < c < 1"),
        ("Piecewise((w, x < 1), (1-w, True))", "0 < x < 2", "0 < w < 1"),
    ],
)
def test_a_law_that_is_regular_somewhere_passes(pdf, over, params):
    assert check.require_regular(law_of(pdf, over, params)) is None


@pytest.mark.parametrize("scale", [300, 800, 10**4])
def test_a_tail_that_falls_slowly_is_not_divergent(scale):
    law = law_of(f"a/{scale}*x^(-1-a/{scale})", "x > 1", "1 < a < 1.01")
    (x,) = law.support.symbols
    for shift in (scale, -scale):
        assert (
            check.is_finite(check.expectation_of(law, (sp.log(x) + shift) ** 2), law.domain)
            is not False
        )


@pytest.mark.parametrize("power", [0, 2, 30])
def test_a_peak_beyond_the_probes_is_not_divergent(power):
    law = law_of("exp(-(log(x)+s^2/2)^2/(2*s^2))/(x*s*sqrt(2*pi))", "x > 0", "80 < s < 90")
    (x,) = law.support.symbols
    assert check.is_finite(check.expectation_of(law, x**power), law.domain) is not False


def test_divergence_must_hold_at_every_point():
    cauchy = law_of("s/(pi*(s^2+x^2))", "x", "s > 0")
    pareto = law_of("a/x^(a+1)", "x > 1", "a > 0")
    lognormal = law_of("exp(-log(x)^2/(2*s^2))/(x*s*sqrt(2*pi))", "x > 0", "s > 0")

    def diverges(law, function):
        return (
            check.is_finite(check.expectation_of(law, function(*law.support.symbols)), law.domain)
            is False
        )

    assert diverges(cauchy, lambda x: x)
    assert diverges(cauchy, lambda x: 1 / (1 + x) ** 2)
    assert diverges(lognormal, sp.exp)
    assert not diverges(cauchy, lambda x: sp.log(x**2))
    assert not diverges(pareto, lambda x: x)


@pytest.mark.parametrize(
    ("function", "params", "message"),
    [
        ("log(-t)", "t < 0", "not convex"),
        ("-log(-t)", "t", "real.*narrow"),
        ("a^2 + b^2 + 3*a*b", "a, b", "not convex"),
        ("t^3", "t", "not convex at t = -"),
    ],
)
def test_a_wrong_cumulant_is_refused(function, params, message):
    with pytest.raises(DeclarationError, match=message):
        check.require_convex(read_cumulant(function, params)[0])


@pytest.mark.parametrize("function", ["log(exp(a) + exp(b))", "exp(exp(a)) + b^2"])
def test_a_convex_cumulant_passes(function):
    assert check.require_convex(read_cumulant(function, "a, b")[0]) is None
