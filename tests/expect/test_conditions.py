"""Where a formula is finite. The conditions are standard results of the literature."""

import numpy as np
import pytest
import sympy as sp
from scipy import stats
from support import assert_formula, gev, stated, weibull

import symfisher as sf

A, B = 0.8, 1.5
SHIFTED_GAMMA = "(x - c)^(a - 1)*exp(-(x - c)/s)/(gamma(a)*s^a)"
SHIFTED_WEIBULL = "k*(x - c)^(k - 1)*exp(-(x - c)^k)"
STUDENT = "gamma((nu + 1)/2)/(gamma(nu/2)*sqrt(nu*pi))*(1 + x^2/nu)^(-(nu + 1)/2)"


@pytest.mark.parametrize(
    ("pdf", "over", "params", "condition"),
    [
        (SHIFTED_GAMMA, "x > c", "c, a > 0, s > 0", "a > 2"),
        (SHIFTED_WEIBULL, "x > c", "c, k > 0", "k > 2"),
        ("(1 + xi*x/s)^(-1/xi - 1)/s", "x > 0, 1 + xi*x/s > 0", "s > 0, xi", "xi > -1/2"),
        ("b*exp(-|x - m|^b)/(2*gamma(1/b))", "x", "m, b > 0", "b > 1/2"),
        (
            "(x - a)^(p - 1)*(b - x)^(q - 1)/(beta(p, q)*(b - a)^(p + q - 1))",
            "a < x < b",
            "a, b > a, p > 0, q > 0",
            "q > 2",
        ),
        ("b*(t - x)^(b - 1)/t^b", "0 < x < t", "t > 0, b > 0", "b > 2"),
    ],
)
def test_information_states_where_it_is_finite(pdf, over, params, condition):
    info = sf.Model(pdf=pdf, over=over, params=params).fisher()
    assert condition in stated(info)
    assert info.is_closed_form


def test_one_formula_serves_both_signs_of_a_shape():
    info = gev().fisher()
    assert not info.expr.has(sp.Piecewise, sp.Abs)
    assert stated(info) == {"s > 0", "xi > -1/2"}
    values = info.compile()(s=1.0, xi=np.array([-0.6, -0.5, -0.4, 0.0, 0.4]))
    assert list(np.isnan(values).all(axis=(1, 2))) == [True, True, False, False, False]
    assert values[3, 0, 0] == pytest.approx(1)  # the Gumbel law


def test_moments_state_where_they_exist():
    student = sf.Model(pdf=STUDENT, over="x", params="nu > 0")
    assert stated(student.mean()) == {"nu > 1"}
    assert stated(student.variance()) == {"nu > 2"}
    assert_formula(student.variance(), 5 / 3, nu=5)
    assert "xi < 1/2" in stated(gev().variance())
    assert "r > -k" in stated(weibull().expect("x^r", given="r"))


def test_a_generating_function_has_a_radius():
    geometric = sf.Model(pdf="p*(1 - p)^x", over="x in 0..oo", params="0 < p < 1")
    transform = geometric.expect("z^x", given="z > 0").compile()
    assert transform(p=0.5, z=1.5) == pytest.approx(2)
    assert np.isnan(transform(p=0.5, z=2.5))
    rate = sf.Model(pdf="lam*exp(-lam*x)", over="x > 0", params="lam > 0")
    assert "t < lam" in stated(rate.expect("exp(t*x)", given="t"))


@pytest.mark.parametrize(
    ("pdf", "over", "statistic"),
    [
        ("s/(pi*(s^2 + x^2))", "x", "x"),
        ("s*exp(-s*x)", "x > 0", "1/x"),
        ("s*exp(-s*x)", "x > 0", "exp(x^2)"),
        ("exp(-(x - s)^2/2)/sqrt(2*pi)", "x", "1/x"),
        ("s^x*exp(-s)/x!", "x in 0..oo", "(2*x)!"),
        ("s^x*exp(-s)/x!", "x in 0..oo", "1/x"),
    ],
)
def test_a_mean_that_does_not_exist_is_refused(pdf, over, statistic):
    with pytest.raises(sf.NoClosedFormError, match="does not exist"):
        sf.Model(pdf=pdf, over=over, params="s > 0").expect(statistic)


def test_terms_that_diverge_alone_do_not_hide_a_bounded_statistic():
    cauchy = sf.Model(pdf="s/(pi*(s^2 + (x - m)^2))", over="x", params="m, s > 0")
    assert (
        cauchy.expect(
            "(x - m)*(9*s^2 + (m - x)^2)*(s + x - m)*(m + s - x)/(s^2 + (x - m)^2)^3"
        ).expr
        == 0
    )
    assert_formula(cauchy.expect("(s + x - m)^2/(s^2 + (x - m)^2)"), 1, m=1, s=2)


def test_a_condition_on_a_count_is_not_lost_at_its_lowest_value():
    erlang = sf.Model(
        pdf="s^n*x^(n - 1)*exp(-s*x)/(n - 1)!", over="x > 0", params="s > 0", given="n in 1..oo"
    )
    assert "n > 1" in stated(erlang.expect("1/x"))


BINOMIAL = {"pdf": "binomial(n, x)*p^x*(1 - p)^(n - x)", "over": "x in 0..n", "params": "0 < p < 1"}


@pytest.mark.parametrize("n", [1, 2, 3, 4])
def test_a_count_exactly_on_a_threshold(n):
    model, law = sf.Model(**BINOMIAL), stats.binom(n, 0.25)
    assert_formula(model.expect("x >= 3"), law.sf(2), n=n, p=0.25)
    assert_formula(model.expect("x == 3"), law.pmf(3), n=n, p=0.25)
    assert_formula(model.expect("x >= k", given="k in 1..oo"), law.sf(2), n=n, p=0.25, k=3)
    assert_formula(
        model.censored(upper=3).mean(), law.expect(lambda x: np.minimum(x, 3)), n=n, p=0.25
    )


def test_a_kink_that_exists_only_far_from_the_usual_values():
    uniform = sf.Model(pdf="1/t", over="0 < x < t", params="t > 0")
    assert uniform.expect("x*(t - x) > 25").compile()(t=[5, 20]) == pytest.approx([0, 0.75**0.5])
    unit = sf.Model(pdf="exp(-(x - m)^2/2)/sqrt(2*pi)", over="x", params="m")
    assert_formula(unit.expect("x^2 < c - 10", given="c > 0"), stats.chi2(1).cdf(4), m=0, c=14)
    assert_formula(unit.expect("1/x > c", given="c > 0"), stats.norm.cdf(2) - 0.5, m=0, c=0.5)


def test_oscillation_does_not_hide_a_condition():
    waits = sf.Model(pdf="exp(-x/s)/s", over="x > 0", params="s > 0")
    assert "s < 20" in stated(waits.expect("exp(x/20)*cos(x)"))
    series = sf.Model(pdf="-p^x/(x*log(1 - p))", over="x in 1..oo", params="0 < p < 1")
    assert "t < 1/p" in stated(series.expect("(-t)^x", given="t > 0"))


def test_cases_that_differ_give_a_piecewise():
    laplace = sf.Model(pdf="exp(-|x - m|)/2", over="x", params="m")
    distance = laplace.expect("|x|")
    for m in (-2, 0.5):
        assert_formula(distance, abs(m) + np.exp(-abs(m)), m=m)


@pytest.mark.parametrize(
    ("cdf", "quantile"),
    [
        (
            "1 - (1 - (1 - exp(-x/s))^a)^b",
            lambda u: -np.log1p(-((1 - (1 - u) ** (1 / B)) ** (1 / A))),
        ),
        (
            "1 - (1 - (1 - (1 + x/s)^-2)^a)^b",
            lambda u: (1 - (1 - (1 - u) ** (1 / B)) ** (1 / A)) ** -0.5 - 1,
        ),
        ("lowergamma(a, b*log(1 + x/s))/gamma(a)", lambda u: np.expm1(stats.gamma.ppf(u, A) / B)),
    ],
)
def test_terms_that_cancel_at_an_end_give_no_condition(cdf, quantile):
    info = sf.Model(cdf=cdf, over="x > 0", params="s > 0", given="a > 0, b > 0").fisher()
    assert stated(info) == {"s > 0", "a > 0", "b > 0"}

    def squared_score(u, h=1e-3):
        """In the scale, from the quantile function: the density is 1/Q'(u) at Q(u)."""
        step = h * min(u, 1 - u)
        below, at, above = quantile(u - step), quantile(u), quantile(u + step)
        slope, bend = (above - below) / (2 * step), (above - 2 * at + below) / step**2
        return (at * bend / slope**2 - 1) ** 2

    nodes, weights = np.polynomial.legendre.leggauss(200)
    want = weights @ [squared_score(u) for u in (nodes + 1) / 2] / 2
    assert info.compile()(s=1, a=A, b=B) == pytest.approx(want, rel=1e-3)


def test_masses_that_are_a_difference_give_no_condition():
    model = sf.Model(pdf="y^-s - (y + 1)^-s", over="y in 1..oo", params="s > 0")
    assert stated(model.fisher()) == {"s > 0"}
    assert stated(model.mean()) == {"s > 1"}


def test_a_logarithm_decides_on_the_border():
    model = sf.Model(pdf="a/(x*log(x)^(a + 1))", over="x > e", params="a > 0")
    assert stated(model.expect("log(x)")) == {"a > 1"}


def test_a_point_where_two_cases_meet_has_its_own_value():
    recorded = sf.families.laplace().censored(lower=0, upper=1)
    assert recorded.fisher().compile()(loc=1, scale=1)[1, 1] == pytest.approx(-np.expm1(-1) / 2)
    distance = sf.families.beta().expect("abs(x - c)", given="c").compile()
    assert distance(a=2, b=3, c=[0, 1]) == pytest.approx([0.4, 0.6])
    chance = sf.families.exponential().expect("a < x < b", given="a, b").compile()
    assert chance(lam=1, a=[0, 1, -1], b=[1, 1, 0]) == pytest.approx([-np.expm1(-1), 0, 0])


def test_a_point_where_a_mean_jumps_is_excluded():
    chance = sf.families.normal().expect("a*x > 0", given="a").compile()
    assert chance(mu=0, sigma=1, a=[0, 1]) == pytest.approx([np.nan, 0.5], nan_ok=True)
    below = sf.families.exponential().censored(upper=2).expect("x <= c", given="c > 0").compile()
    assert below(lam=1, c=[1, 2, 3]) == pytest.approx([-np.expm1(-1), np.nan, 1], nan_ok=True)
