"""Observations at which a term has only a limit, or a pole."""

import math

import numpy as np
import pytest

import symfisher as sf

PLACES = np.arange(9.0)


def signal(mean, params, index="i in 0..N-1"):
    return sf.Gaussian(mean=mean, cov="1", params=params, index=index)


@pytest.mark.parametrize(
    ("mean", "params", "curve"),
    [
        ("A*sinc(b*i)", "A, b > 0", lambda A, b: A * np.sinc(b * PLACES / np.pi)),
        ("A*sin(b*i)/(b*i)", "A, b > 0", lambda A, b: A * np.sinc(b * PLACES / np.pi)),
        (
            "A*sinc(b*(i - (N - 1)/2))",
            "A, b > 0",
            lambda A, b: A * np.sinc(b * (PLACES - 4) / np.pi),
        ),
        ("A*i^b", "A, b > 0", lambda A, b: A * PLACES**b),
        ("A*abs(i - 7)^b", "A, b > 0", lambda A, b: A * abs(PLACES - 7) ** b),
        ("i^b/(A^b + i^b)", "A > 0, b > 0", lambda A, b: PLACES**b / (A**b + PLACES**b)),
        ("1 - exp(-(i/A)^b)", "A > 0, b > 0", lambda A, b: 1 - np.exp(-((PLACES / A) ** b))),
    ],
)
def test_a_term_with_only_a_limit(mean, params, curve):
    information, A, b, h = signal(mean, params).fisher(), 2.5, 0.7, 1e-6
    rises = [curve(A + h, b) - curve(A - h, b), curve(A, b + h) - curve(A, b - h)]
    slopes = np.array(rises) / (2 * h)
    assert information.quick_check.ok
    assert np.allclose(information.compile()(A=A, b=b, N=9), slopes @ slopes.T, rtol=1e-6)


def test_an_observation_without_information_does_not_count_for_a_bound():
    assert "N >= 3" in map(str, signal("A*i^b", "A, b > 0").crlb().conditions)


@pytest.mark.parametrize(
    ("mean", "longest", "term"),
    [
        ("A/(i - 5)", 5, lambda k: (k - 5) ** -2),
        ("A/(i - 500)", 500, lambda k: (k - 500) ** -2),
        ("A + 1/(i^2 - 49)", 7, lambda k: 1),
        ("A/(2^i - 64)", 6, lambda k: (2**k - 64) ** -2),
        ("A*tan(pi*i/8)", 4, lambda k: math.tan(math.pi * k / 8) ** 2),
    ],
)
def test_a_late_pole_limits_the_size(mean, longest, term):
    information = signal(mean, "A").fisher()
    assert list(map(str, information.conditions)) == ["N >= 1", f"N <= {longest}"]
    assert information.compile()(N=longest) == pytest.approx(sum(map(term, range(longest))))


def test_a_pole_between_observations_needs_no_condition():
    assert list(map(str, signal("A/(2*i - 5)", "A").fisher().conditions)) == ["N >= 1"]


@pytest.mark.parametrize(
    ("mean", "params", "index"), [("A/(i - 5)", "A", "i in 0..9"), ("A*i^b", "A, b", "i in 0..N-1")]
)
def test_a_pole_that_the_index_always_reaches(mean, params, index):
    with pytest.raises(sf.DeclarationError, match="undefined there"):
        signal(mean, params, index).fisher()
