"""Whether Jeffreys' prior is proper.

For a normal mean m(a) with unit variance, its mass is the total variation of m, which is plain.
"""

import pytest

import symfisher as sf
from symfisher import families


def normal(mean, params, given=None):
    return sf.Gaussian(mean=mean, cov="1", params=params, given=given)


@pytest.mark.parametrize(
    ("mean", "params", "is_proper"),
    [
        ("tanh(a)", "a", True),
        ("1/a", "a != 0", False),
        ("a^(-1/1000)", "a > 1", True),
        ("1/log(a)", "a > 3", True),
        ("log(log(a))", "a > 3", False),
        ("atan(a) + a/10^30", "a", False),
        ("polygamma(0, a)", "a > 1", False),
        ("polygamma(1, a)", "a > 1", True),
    ],
)
def test_a_mean_of_bounded_variation(mean, params, is_proper):
    assert normal(mean, params).jeffreys().is_proper is is_proper


@pytest.mark.parametrize(
    ("mean", "params", "given"),
    [
        ("polygamma(1, a) + a/10^30", "a > 1", None),
        ("1/(a - 1/2)", "0 < a < 1", None),
    ],
)
def test_a_faint_tail_or_an_inner_pole_is_not_overlooked(mean, params, given):
    assert not normal(mean, params, given).jeffreys().is_proper


@pytest.mark.parametrize(
    ("mean", "params", "given"),
    [
        ("a^k", "0 < a < 1", "k"),
        ("a^k*polygamma(1, a)", "a > 1", "k"),
        ("besselk(0, a)*exp(c*a)", "a > 1", "0 < c < 1.02"),  # improper for c > 1
        ("polygamma(1, a)*a^c", "a > 1", "0 < c < 101/100"),  # improper for c > 1
        ("1/(a - c)", "0 < a < 1", "c"),  # improper for 0 <= c <= 1
        ("1/(a - c)", "0 < a < 1", "0 < c < 1.001"),  # proper for c > 1
        ("tan(c*a)", "0 < a < 1", "0 < c < 1.58"),  # improper from pi/2
        ("1/(a - 1/2)", "c < a < 1", "0.49 < c < 1"),  # improper up to 1/2
        ("gamma((a - c)^2)", "0 < a < 1", "c < 1/100"),  # improper from 0
        ("1/(a + c)", "0 < a < 1", "c >= 0"),  # improper at 0 alone
        ("1/(a^2 + c^2)", "-1 < a < 1", "c"),  # improper at 0 alone
        ("atan(a) + c*a", "a", "c"),  # proper at 0 alone
    ],
)
def test_no_verdict_where_a_known_symbol_decides(mean, params, given):
    prior = normal(mean, params, given).jeffreys()
    assert prior.is_proper is None and not prior.is_normalized


@pytest.mark.parametrize(
    ("mean", "params", "given", "is_proper"),
    [
        ("1/(a + c)", "0 < a < 1", "c >= 1", True),
        ("1/(a^2 + c^2)", "-1 < a < 1", "c != 0", True),
        ("atan(c*a)", "a", "c", True),
        ("sin(c*a)", "0 < a < 1", "c > 0", True),
        ("c*polygamma(1, a)", "a > 1", "c > 0", True),
        ("polygamma(1, a)", "a > c", "c > 0", True),
        ("polygamma(0, a)", "a > c", "c > 0", False),
        ("atan(a) + c*a", "a", "c > 0", False),
    ],
)
def test_a_verdict_that_holds_for_every_known_value(mean, params, given, is_proper):
    assert normal(mean, params, given).jeffreys().is_proper is is_proper


@pytest.mark.parametrize(
    "declare",
    [
        families.beta,  # 1/a for large a
        families.skewnorm,  # constant in the location
        families.zipf,  # 1/(a - 1) near 1
        families.gengamma,  # 1/scale
        families.negative_binomial,  # 1/mu for large mu
        lambda: families.norm(scale=1).censored(upper=0),  # 1 where nothing is censored
        lambda: families.norm(scale=1).censored(lower="c", given="c"),
        lambda: families.wishart("d", "p"),  # a power of the determinant
    ],
)
def test_improper_priors(declare):
    prior = declare().jeffreys()
    assert prior.is_proper is False and not prior.is_normalized


def test_mass_that_is_infinite_only_in_a_corner():
    # The area element is 1/(a + b)**2, which has a finite integral over either alone.
    moments = {"mean": "[a, -1/(a + b)]", "cov": "identity(2)"}
    assert sf.Gaussian(**moments, params="0 < a < 1, 0 < b < 1").jeffreys().is_proper is False


def test_the_shape_of_a_skew_normal_has_a_proper_prior():
    prior = families.skewnorm(loc=0, scale=1).jeffreys()
    assert prior.is_proper and not prior.is_normalized
    assert prior.compile()(a=0) == pytest.approx((2 / 3.141592653589793) ** 0.5)
