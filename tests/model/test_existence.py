"""Means and bounds that exist only in places, or nowhere."""

import math

import numpy as np
import pytest
from scipy import integrate, stats
from support import assert_formula, stated

import symfisher as sf
from symfisher import families


@pytest.mark.parametrize("g", ["tan(x)", "1/x", "1/(x - mu)", "1/(x^2 - 1)", "gamma(x)"])
def test_a_pole_inside_the_support_leaves_no_mean(g):
    with pytest.raises(sf.NoClosedFormError, match="does not exist"):
        families.normal().expect(g)


def test_symmetry_does_not_make_a_mean_exist():
    with pytest.raises(sf.NoClosedFormError, match="does not exist"):
        families.normal(mu=0).expect("tan(x)")


@pytest.mark.parametrize("g", ["log(x)", "sqrt(x + 100)", "asin(x)"])
def test_a_statistic_that_is_not_real_has_no_mean(g):
    with pytest.raises(sf.NoClosedFormError, match="not real"):
        families.normal().expect(g)


def test_the_advice_for_a_statistic_that_is_not_real_works():
    centred, want = families.normal(mu=0), -(np.euler_gamma + np.log(2)) / 2
    assert_formula(centred.expect("log(abs(x))"), want, sigma=1)
    assert_formula(centred.truncated(lower=0).expect("log(x)"), want, sigma=1)


def test_a_statistic_that_is_infinite_at_a_count_is_withheld():
    with pytest.raises(sf.NoClosedFormError, match="a value at no point"):
        families.poisson().expect("log(x)")


def test_a_constant_of_the_statistic_brings_its_domain():
    assert "mu > 0" in stated(families.normal().expect("x*sqrt(mu)"))


@pytest.mark.parametrize(
    ("g", "function"),
    [
        ("sqrt(x + 1) - sqrt(x)", lambda x: 1 / (np.sqrt(x + 1) + np.sqrt(x))),
        ("x*(pi/2 - atan(x))", lambda x: x * np.arctan(1 / x)),
        ("x*(1 - exp(-1/x))", lambda x: -x * np.expm1(-1 / x)),
    ],
)
def test_a_bounded_statistic_has_a_mean_under_any_tail(g, function):
    want = integrate.quad(lambda q: function(stats.lomax.ppf(q, 0.4)), 0, 1)[0]
    assert families.lomax().expect(g).compile()(c=0.4, scale=1) == pytest.approx(want, rel=1e-7)


@pytest.mark.parametrize(
    ("target", "inside", "want", "outside"),
    [
        ("sqrt(mu)", 4, 1 / 16, -1),
        ("asin(mu)", 0.6, 1 / 0.64, 2),
        ("log(mu)", 2, 1 / 4, -1),
        ("abs(mu)", -2, 1, 0),
        ("atan(1/mu)", 1, 1 / 4, 0),
        ("acos(cos(mu))", 1, 1, 0),
        ("Piecewise((sqrt(mu), mu > -1), (mu, True))", -2, 1, -0.5),
    ],
)
def test_a_bound_holds_only_where_its_target_is_real_and_smooth(target, inside, want, outside):
    bound = families.normal().crlb(target).compile()
    assert bound(mu=inside, sigma=1) == pytest.approx(want)
    assert np.isnan(bound(mu=outside, sigma=1))


@pytest.mark.parametrize("target", ["floor(mu)", "sign(mu)", "Piecewise((1, mu > 0), (0, True))"])
def test_a_target_that_moves_in_steps_has_no_bound(target):
    with pytest.raises(sf.NotRegularError, match="in steps"):
        families.normal().crlb(target)


def test_a_power_of_a_power_of_a_negative_base():
    model = sf.Gaussian(mean="a*(b^c)^d", cov="1", params="a", given="b, c in Z, d")
    found = model.fisher().compile()(b=-2, c=[2, 1], d=0.25)
    assert found == pytest.approx([2, np.nan], nan_ok=True)


def test_a_high_moment_stays_open_with_its_condition():
    moment = families.t().expect("x^60")
    assert not moment.is_closed_form
    assert "df > 60" in stated(moment)
    assert families.t(loc=0).expect("x^60").is_closed_form


def test_high_powers_have_their_values():
    want = integrate.quad(lambda t: t**20 * np.exp(2 * t - np.exp(t)), -80, 6, points=[-10, 0])[0]
    assert families.gamma().expect("log(x)^20").compile()(a=2, scale=1) == pytest.approx(want)
    counts = np.arange(1.0, 400)
    want = np.exp(stats.poisson.logpmf(counts, 0.5) + 100 * np.log(counts)).sum()
    assert families.poisson().expect("x^100").compile()(mu=0.5) == pytest.approx(want)


def test_a_change_point_has_no_information():
    model = sf.Gaussian(mean="a*Heaviside(i - t)", cov="1", params="a, t", index="i in 1..N")
    with pytest.raises(sf.NotRegularError, match="t acts in steps"):
        model.fisher()
    assert model.fix("t").fisher().compile()(t=2.5, N=6) == pytest.approx(4)


def test_a_pole_that_comes_and_goes_with_a_symbol_is_refused():
    with pytest.raises(sf.NoClosedFormError, match="no divisor can be 0"):
        families.normal().expect("1/(x^2 + c)", given="c")
    mean = families.normal().expect("1/(x^2 + c)", given="c > 0").compile()
    want = stats.norm.expect(lambda x: 1 / (x**2 + 1))
    assert mean(mu=0, sigma=1, c=1) == pytest.approx(want)
    with pytest.raises(sf.NoClosedFormError, match="does not exist"):
        families.poisson().expect("1/(x - 200)")


def test_a_jump_is_refused_though_it_fades_for_some_values():
    pdf = "Piecewise((2, x < b), (1, True))*k*x^(k - 1)/s^k*exp(-(x/s)^k)/(2 - exp(-(b/s)^k))"
    with pytest.raises(sf.NotRegularError, match="jumps"):
        sf.Model(pdf=pdf, over="x > 0", params="k > 0, s > 0, b > 0").fisher()


def test_a_length_has_no_bound_at_the_origin():
    model = sf.Model(pdf="exp(-(x - a)^2/2 - (y - b)^2/2)/(2*pi)", over="x, y", params="a, b")
    bound = model.crlb("sqrt(a^2 + b^2)").compile()
    assert bound(a=[0, 0], b=[0, 2]) == pytest.approx([np.nan, 1], nan_ok=True)


def test_a_heavy_tail_keeps_its_condition_beside_a_light_one():
    pdf = "w*k*x^(-k - 1)*exp(-x^(-k)) + (1 - w)*r^2*(1 + x)*exp(-r*x)/(1 + r)"
    second = sf.Model(pdf=pdf, over="x > 0", params="0 < w < 1, k > 0, r > 0").expect("x^2")
    value = second.compile()
    assert math.isnan(value(w=0.5, k=1.9, r=1))
    assert value(w=0.5, k=4, r=1) == pytest.approx((math.gamma(0.5) + 4) / 2)
