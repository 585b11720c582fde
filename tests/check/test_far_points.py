"""Faults that show only away from 1: at a constant, at a threshold, or at another scale."""

import math

import pytest
import sympy as sp

import symfisher as sf
from symfisher import check
from symfisher.algebra.domain import Domain, Variable
from symfisher.declare import read_law
from symfisher.result import Result

NORMAL = "exp(-(x-m)^2/(2*s^2))/(s*sqrt(2*pi))"
POISSON = "t^x*exp(-t)/x!"
BINOMIAL = "binomial(n,x)*p^x*(1-p)^(n-x)"


def law_of(pdf, over, params, given=None):
    return read_law(pdf=pdf, over=over, params=params, given=given)[0]


@pytest.mark.parametrize(
    ("pdf", "over", "params", "message"),
    [
        ("exp(-x/s)/s", "0 < x < 100", "s > 0", "mass.* at s = "),
        ("exp(-x*s)*s", "x > 10^-9", "s > 0", "mass.* at s = "),
        (POISSON, "x in 0..20", "t > 0", "mass.* at t = "),
        (NORMAL, "x > -30", "m, s > 0", "mass.* at m = "),
        ("exp(-(x-m)^2/2)/sqrt(2*pi)", "x > -1000", "m", "mass.* at m = -"),
        (NORMAL, "x > 0", "m > 20, s > 0", "mass.* at m = "),
        ("(1-p/100)^(1-x)*(p/100)^x", "x in 0..1", "p > 0", "negative.* at p = "),
        ("Max(s, 1/500)*exp(-s*x)", "x > 0", "s > 0", "mass.* at s = "),
        ("w*exp(-x) + (1-w)*exp(-x/s)/s", "0 < x < 200", "0 < w < 1, s > 0", "mass.* at w = "),
    ],
)
def test_a_density_that_is_wrong_far_away_is_refused(pdf, over, params, message):
    with pytest.raises(sf.DeclarationError, match=message):
        sf.Model(pdf=pdf, over=over, params=params)


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ({"cumulant": "s^2/2 - s^4/1000000", "params": "s"}, "not convex at s = "),
        ({"variance": "m*(1 - m/100)", "params": "m > 0"}, "not positive at m = "),
        ({"variance": "m - 1/5000", "params": "m > 0"}, "not positive at m = "),
    ],
)
def test_a_family_that_is_wrong_far_away_is_refused(declaration, message):
    with pytest.raises(sf.DeclarationError, match=message):
        sf.ExponentialFamily(**declaration)


@pytest.mark.parametrize(
    ("pdf", "over", "params"),
    [
        ("exp(-x/s)/(s*(1-exp(-100/s)))", "0 < x < 100", "s > 0"),
        (f"(1/((x+1)*(x+2)) + {POISSON})/2", "x in 0..oo", "t > 0"),
        ("(1/(1+x)^2 + x^(a-1)*exp(-x)/gamma(a))/2", "x > 0", "a > 0"),
        ("exp(-m)/(1+x*exp(-m))^2", "x > 0", "m"),
        (f"({POISSON} + exp(-u)*u^x/x!)/2", "x in 0..oo", "t > 0, u > 0"),
        ("(exp(-x) + exp(-m - x*exp(-m)))/2", "x > 0", "m"),
        ("exp(x*t - exp(t))/x!", "x in 0..oo", "t"),
        ("(1 + exp(k*cos(x-m))/besseli(0,k))/(4*pi)", "-pi < x < pi", "m, k > 0"),
        ("(1/(1+x^2) + exp(v)/(exp(2*v) + (x-m)^2))/(2*pi)", "x", "m, v"),
        ("k*x^(k-1)*exp(-x^k)", "x > 0", "k > 0"),
        ("a/x^(a+1)", "x > 1", "a > 0"),
        ("exp(-(log(x)-m)^2/(2*s^2))/(x*s*sqrt(2*pi))", "x > 0", "m, s > 0"),
        ("(exp(-x^2/2) + exp(-(x-m)^2/(2*s^2))/s)/(2*sqrt(2*pi))", "x", "m, s > 0"),
    ],
)
def test_mass_that_is_hard_to_find_far_away_is_not_refused(pdf, over, params):
    law = law_of(pdf, over, params)
    check.require_density(law)
    assert check.thorough(Result(sp.S.One, law.domain), check.mass_of(law)).ok


# The mean of (r² - x²) over -r < x < r, for N(m, 1) and r² = c - 10.
RAISED = (
    "(c - 11 - m^2)*(erf((r - m)/sqrt(2)) + erf((r + m)/sqrt(2)))/2"
    " + ((r + m)*exp(-(r - m)^2/2) + (r - m)*exp(-(r + m)^2/2))/sqrt(2*pi)"
).replace("(r ", "(sqrt(c - 10) ")
MEANS = {
    "at an integer threshold": (
        (BINOMIAL, "x in 0..n", "0 < p < 1", "n in 1..oo"),
        "KroneckerDelta(x, 12)",
        "Piecewise((binomial(n, 12)*p^12*(1-p)^(n-12), n >= 12), (0, True))",
        "Piecewise((0, n < 12), (binomial(n, 12)*p^12*(1-p)^(n-12), n > 12), (0, True))",
    ),
    "at the lowest integer": (
        (BINOMIAL, "x in 0..n", "0 < p < 1", "n in 0..oo"),
        "KroneckerDelta(x, 0) + KroneckerDelta(x, n)",
        "p^n + (1-p)^n",
        "p^n + (1-p)^n - floor(1/(n+1))",
    ),
    "past a constant of the quantity": (
        ("1/t", "0 < x < t", "t > 0"),
        "Piecewise((1, x*(t-x) > 25), (0, True))",
        "Piecewise((sqrt(t^2 - 100)/t, t > 10), (0, True))",
        "0",
    ),
    "past a constant of a known symbol": (
        ("exp(-(x-m)^2/2)/sqrt(2*pi)", "x", "m", "c > 0"),
        "Max(x^2, c - 10)",
        f"m^2 + 1 + Piecewise(({RAISED}, c > 10), (0, True))",
        "m^2 + 1",
    ),
}


def parsed(text, law):
    names = {symbol.name: symbol for symbol in (*law.domain.symbols, *law.support.symbols)}
    return sp.sympify(text, locals=names)


@pytest.mark.parametrize("run", [check.quick, check.thorough])
@pytest.mark.parametrize(("declaration", "quantity", "right", "wrong"), MEANS.values(), ids=MEANS)
def test_a_mean_that_is_wrong_far_away_disagrees(run, declaration, quantity, right, wrong):
    law = law_of(*declaration)
    reference = check.expectation_of(law, parsed(quantity, law))
    assert run(Result(parsed(right, law), law.domain), reference).ok
    assert run(Result(parsed(wrong, law), law.domain), reference).verdict == "disagrees"


@pytest.mark.parametrize("run", [check.quick, check.thorough])
def test_a_missing_condition_disagrees(run):
    law = law_of("exp(-x/s)/s", "x > 0", "s > 0")
    reference = check.expectation_of(law, parsed("exp(x/20)*cos(x)", law))
    mean = parsed("(1/s - 1/20)/(s*((1/s - 1/20)^2 + 1))", law)
    assert run(Result(mean, law.domain, (parsed("s < 20", law),)), reference).ok
    assert run(Result(mean, law.domain), reference).verdict == "disagrees"


@pytest.mark.parametrize(
    ("pdf", "over"),
    [
        ("s*exp(-s*(x-Max(0,s-100)))", "x > Max(0,s-100)"),
        ("s*exp(-s*(x-Min(0,s-1/100)))", "x > Min(0,s-1/100)"),
    ],
)
def test_an_end_that_moves_on_a_part_of_the_domain_is_refused(pdf, over):
    with pytest.raises(sf.NotRegularError, match=r"does not vanish.* at s = "):
        sf.Model(pdf=pdf, over=over, params="s > 0").fisher()
    check.require_regular(law_of(pdf, over, "1/100 < s < 100"))


def test_a_map_that_saturates_far_away_is_no_disagreement():
    law = law_of("p^x*(1-p)^(1-x)", "x in 0..1", "0 < p < 1")
    (p,), s = law.params, sp.Symbol("s", real=True)
    logistic = 1 / (1 + sp.exp(-s))
    information = check.pulled_back(check.information_of(law), {p: logistic}, [p], [s])
    bound = Result(2 + 2 * sp.cosh(s), Domain((Variable(s),)))
    assert check.thorough(bound, check.bound_from(information, [s], [s])).ok
    family = sf.ExponentialFamily(variance="m*(1 - m/r)", params="0 < m < r", given="r > 0")
    assert family.cumulant().verify().ok


def test_a_mean_map_that_is_hard_to_invert_far_away_is_no_disagreement():
    normal = sf.ExponentialFamily(cumulant="-a^2/(4*b) - log(-b)/2", params="a, b < 0")
    assert normal.by_mean().fisher().verify().ok


def test_both_flanks_of_a_very_wide_peak_are_summed():
    model = sf.Model(pdf="q^4*(x + q^2 + 2)/(q^2 + 1)^(x + 3)", over="x in 0..oo", params="q > 0")
    assert model.mean().compile()(q=1) == pytest.approx(3 / 2)


def test_mass_that_lies_beyond_every_double_is_not_missing():
    model = sf.Model(pdf="(x + 1)*exp(-2*v)*(1 - exp(-v))^x", over="x in 0..oo", params="v > 0")
    assert model.mean().compile()(v=1) == pytest.approx(2 * (math.e - 1))
