"""Explicit variance functions of vectors, against differences of cumulants written in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import symfisher as sf

TOTAL = "Sum(exp(s[i]), (i, 0, K - 1))"
C, P = np.array([[2, 0.5], [0.5, 1]]), 1.5
# The cumulant, its parameters, the same in NumPy, and a point. A last entry is t.
CASES = {
    "cone": (
        "-p*log(t^2 - s.T*s)",
        "s in R(d), t < -sqrt(s.T*s)",
        lambda s, t: -P * np.log(t**2 - s @ s),
        [0.3, -0.5, -1],
    ),
    "upper cone": (
        "p*log(1/(t^2 - Sum(s[i]^2, (i, 0, d - 1))))",
        "s in R(d), t > sqrt(Sum(s[i]^2, (i, 0, d - 1)))",
        lambda s, t: -P * np.log(t**2 - s @ s),
        [0.3, -0.5, 1],
    ),
    "power on a cone": (
        "(t^2 - s.T*s)^(-p)",
        "s in R(d), t < -sqrt(s.T*s)",
        lambda s, t: (t**2 - s @ s) ** -P,
        [0.3, -0.5, -1],
    ),
    "inverse Gaussian": (
        "-p*sqrt(-2*t - s.T*[[2, 1/2], [1/2, 1]]*s)",
        "s in R(2), t",
        lambda s, t: -P * np.sqrt(-2 * t - s @ C @ s),
        [0.3, -0.5, -1],
    ),
    "variance gamma": (
        "-p*log(1 - s.T*s)",
        "s in R(d), s.T*s < 1",
        lambda s: -P * np.log(1 - s @ s),
        [0.3, -0.5],
    ),
    "negative multinomial": (
        f"-p*log(1 - {TOTAL})",
        f"s in R(K), {TOTAL} < 1",
        lambda s: -P * np.log(1 - np.exp(s).sum()),
        [-1, -2],
    ),
    "multinomial": (
        "p*log(1 + Sum(exp(-s[i]), (i, 0, K - 1)))",
        "s in R(K)",
        lambda s: P * np.log(1 + np.exp(-s).sum()),
        [1, -2],
    ),
    "gammas": (
        "-p*Sum(log(-s[i]), (i, 0, K - 1))",
        "s in R(K)",
        lambda s: -P * np.log(-s).sum(),
        [-1, -2],
    ),
}


def declared(name):
    cumulant, params, *_ = CASES[name]
    return sf.ExponentialFamily(cumulant=cumulant, params=params, given="p > 0")


def slopes(function, x, h=1e-4):
    return np.array([(function(x + h * e) - function(x - h * e)) / (2 * h) for e in np.eye(len(x))])


@pytest.mark.parametrize("name", CASES)
def test_variance_and_information_by_the_mean(name):
    family, (*_, cumulant, point) = declared(name), CASES[name]

    def mean(x):
        return slopes(lambda y: cumulant(y[:2], *y[2:]), x)

    m, covariance = mean(np.array(point)), slopes(mean, np.array(point))
    at = {"p": P, **({"m1": m[:2], "m2": m[2]} if len(m) == 3 else {"m": m})}
    variance = family.variance_function()
    assert not variance.where and variance.verify().ok
    assert_allclose(variance.compile()(**at), covariance, rtol=1e-5, atol=1e-7)
    information = family.by_mean().fisher().compile()(**at)
    assert_allclose(information @ covariance, np.eye(len(m)), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "outside"),
    [
        ("cone", {"m1": [1, 1], "m2": 1}),
        ("cone", {"m1": [1, 1], "m2": -3}),
        ("upper cone", {"m1": [1, 1], "m2": 3}),
        ("inverse Gaussian", {"m1": [1, 1], "m2": -1}),
        ("negative multinomial", {"m": [1, -0.1]}),
        ("multinomial", {"m": [-1, -1]}),
    ],
)
def test_a_mean_that_no_law_has_gives_nan(name, outside):
    assert np.isnan(declared(name).variance_function().compile()(p=P, **outside)).all()


def test_the_root_of_a_quadratic_has_a_value_at_the_origin():
    variance = declared("variance gamma").variance_function().compile()
    assert_allclose(variance(m=[0, 0], p=P), 2 * P * np.eye(2))


def test_a_limit_on_a_known_symbol_may_hold_a_vector_of_a_later_size():
    family = sf.ExponentialFamily(
        cumulant="-sqrt(a^2 - s.T*s)", params="s in R(d), s.T*s < a^2", given="a > 0"
    )
    variance = family.variance_function()
    assert variance.verify().ok
    assert_allclose(variance.compile()(m=[0, 0], a=2), np.eye(2) / 2)
