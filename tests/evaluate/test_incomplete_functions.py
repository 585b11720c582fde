"""Incomplete gamma and beta functions where they have routes of their own."""

import mpmath as mp
import pytest

import symfisher as sf


@pytest.mark.parametrize(("a", "x"), [(0.3, 101), (2.5, 400), (45, 100), (80, 120)])
def test_far_tails_of_the_incomplete_gamma_function(a, x):
    text = "Integral(uppergamma(a, x + t)*exp(x), (t, 0, 1))"
    want = mp.quad(lambda t: mp.gammainc(a, x + t) * mp.exp(x), [0, 1])
    found = sf.formula(text, given="a > 0, x > 0").compile()(a=a, x=x)
    assert found == pytest.approx(float(want), rel=1e-10)


@pytest.mark.parametrize("x", [1e-3, 0.4, 1 - 1e-12])
def test_whole_shapes_of_the_incomplete_beta_function(x):
    found = sf.formula("betainc(60, 90, 0, x)", given="0 < x < 1").compile()(x=x)
    assert found == pytest.approx(float(mp.betainc(60, 90, 0, x)), rel=1e-11, abs=0)
