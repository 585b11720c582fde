"""Values that make a density 0/0. The limits are textbook laws, with their known information."""

import math
import pickle

import numpy as np
import pytest
from scipy import stats
from support import assert_formula

import symfisher as sf
from symfisher import families

C = 1 - np.euler_gamma
TWO_STAGES = "a*b/(a - b)*(exp(-b*x) - exp(-a*x))"


def test_the_extreme_value_law_without_shape_is_gumbels():
    want = np.array([[1, -C], [-C, C**2 + np.pi**2 / 6]]) / 4
    assert_formula(families.gev(xi=0).fisher(), want, sigma=2)
    assert_formula(families.gev().segment([1, 0, 0], [0, 2, 0]).fisher(), 1 / 4)


def test_the_pareto_tail_without_shape_is_exponential():
    model = families.gpd(xi=0)
    assert_formula(model.fisher(), 1 / 9, sigma=3)
    assert_formula(model.mean(), 3, sigma=3)


def test_two_stages_of_one_rate_are_erlangs_law():
    model = sf.Model(pdf=TWO_STAGES, over="x > 0", params="a > 0, b > 0")
    assert_formula(model.fix(a="b").fisher(), 2 / 9, b=3)
    assert_formula(model.segment([1, 1], [0, 0]).fisher(), 2 / 9, theta=3)
    mapped = model.reparametrize({"a": "exp(t)", "b": "exp(t)"}, "t")
    assert_formula(mapped.fisher(), 2)


@pytest.mark.parametrize(
    ("mean", "given", "want"),
    [("(t^a - 1)/a", "a", 1 / 4), ("t*sin(a)/a", "a", 1), ("t*a*log(a) + 3*t", "a >= 0", 9)],
)
def test_a_known_symbol_at_a_removable_singularity(mean, given, want):
    model = sf.Gaussian(mean=mean, cov="1", params="t > 0", given=given)
    assert_formula(model.fix(a=0).fisher(), want, t=2)


def test_a_cumulant_and_a_variance_function_take_their_limits():
    counts = sf.ExponentialFamily(
        cumulant="-log(1 - a*(exp(s) - 1))/a", params="s < 0", given="a >= 0"
    )
    assert_formula(counts.fix(a=0).variance(), np.exp(-1), s=-1)
    family = sf.ExponentialFamily(variance="(m^(1 + p) - m)/p", params="m > 1", given="p")
    assert_formula(family.fix(p=0).fisher(), 1 / (2 * np.log(2)), m=2)


@pytest.mark.parametrize(
    ("mean", "message"),
    [("m/a", "no finite limit"), ("m*abs(a)/a", "no one limit"), ("m*a*b/(a^2 + b^2)", "no one")],
)
def test_a_value_without_a_limit_is_refused(mean, message):
    with pytest.raises(sf.DeclarationError, match=message):
        sf.Gaussian(mean=mean, cov="1", params="m", given="a, b").fix(a=0, b=0)


def test_an_infinite_value_is_refused():
    with pytest.raises(sf.DeclarationError, match="must be finite"):
        families.student_t().fix(nu="oo")


def test_counts_truncated_at_their_first_value_are_whole():
    model = families.poisson().truncated(lower="c")
    assert model.mean().compile()(mu=2, c=[0, 1]) == pytest.approx([2, 2 / -np.expm1(-2)])
    assert model.fisher().compile()(mu=2, c=0) == pytest.approx(1 / 2)
    assert model.score().compile()(mu=2, c=0, x=3) == pytest.approx(1 / 2)


def test_long_numbers_cost_no_more_than_short_ones():
    assert_formula(families.t(df=10**6).fix("scale").fisher(), 1000001 / 1000003, scale=1)
    assert_formula(families.binomial(n=10**6).variance(), 210000, p=0.3)
    entropy = families.gamma(a=10**5).entropy()
    assert entropy.compile()(scale=1) == pytest.approx(stats.gamma.entropy(10**5))
    assert pickle.loads(pickle.dumps(entropy)).expr == entropy.expr
    xi = 0.123456789
    assert_formula(families.gpd(xi=xi).fisher(), 1 / (1 + 2 * xi), sigma=1)
    typed = sf.Model(pdf=f"(1 + {xi}*x/s)^(-1/{xi} - 1)/s", over="x > 0", params="s > 0")
    assert_formula(typed.fisher(), 1 / (1 + 2 * xi), s=1)


def test_mass_that_lies_out_of_reach_is_no_divergence():
    assert families.weibull(k=1e-4).fisher().compile()(lam=1) == pytest.approx(1e-8)


def test_a_scale_beyond_all_doubles_is_no_missing_mass():
    """The life test of Arrhenius, whose constant is the inverse of Boltzmann's."""
    scale = {"lam": "exp(a + b*11605/t)"}
    life = families.weibull(k=1).reparametrize(scale, "a, b", given="t > 0").censored(upper="c")
    found = life.fisher().compile()(a=-10, b=0.5, t=400, c=100)
    assert found[0, 0] == pytest.approx(-math.expm1(-100 / math.exp(-10 + 0.5 * 11605 / 400)))


def test_a_beta_function_of_neighbours_stays_readable():
    pdf = "(1 + (x - m)^2/3)^-2/(sqrt(3)*Beta(1/2, 3/2))"
    assert_formula(sf.Model(pdf=pdf, over="x", params="m").fisher(), 2 / 3)


def test_a_censored_law_without_a_limit_in_reach_is_refused():
    with pytest.raises(sf.DeclarationError, match="no finite limit was found"):
        families.gpd().censored(upper=3).fix(xi=0)
