"""Integrals and series that cancel, or hide their mass, in a part of their range."""

import mpmath as mp
import pytest
from flint import acb, ctx

import symfisher as sf
from symfisher.program.operations import FUNCTIONS


@pytest.mark.parametrize("end", [1e40, 1e150, 1e300])
def test_a_bump_near_the_start_of_a_very_long_range(end):
    found = sf.formula("Integral((u - 1)^2*exp(-u)*log(u)^2, (u, 0, c))", given="c > 0").compile()
    assert found(c=end) == pytest.approx(float(1 + mp.pi**2 / 6 + (1 - mp.euler) ** 2), rel=1e-10)


def test_a_copula_whose_denominator_cancels_in_one_corner():
    density = "a*(1 - exp(-a))*exp(-a*(u + v))/(1 - exp(-a) - (1 - exp(-a*u))*(1 - exp(-a*v)))^2"
    mass = sf.formula(f"Integral({density}, (u, 0, 1), (v, 0, 1))", given="a > 0").compile()
    assert mass(a=[1e-3, 30]) == pytest.approx([1, 1], rel=1e-10)


def test_a_polynomial_in_erfc_that_cancels_in_the_left_tail():
    """With p = erfc(x)/2, it is the integral of (1 - p)^(a - 1) over 0 < p < 1."""
    body = "(1 - erfc(x) + erfc(x)^2/4)*(1 - erfc(x)/2)^(a - 3)*exp(-x^2)/sqrt(pi)"
    found = sf.formula(f"Integral({body}, (x, -oo, oo))", given="a > 0").compile()
    assert found(a=0.05) == pytest.approx(20, rel=1e-10)


@pytest.mark.parametrize(("mean", "sigma"), [(1, 0.25), (4, 2)])
def test_bessel_functions_of_every_order_in_a_series(mean, sigma):
    """The mean of the Poisson-inverse Gaussian law, and that of the Skellam law."""
    z = "sqrt(1/s^2 + 2*m/s)"
    pmf = f"sqrt(2*{z}/pi)*m^y*exp(1/s)*besselk(y - 1/2, {z})/((s*{z})^y*y!)"
    found = sf.formula(f"Sum(y*{pmf}, (y, 0, oo))", given="m > 0, s > 0").compile()
    assert found(m=mean, s=sigma) == pytest.approx(mean, rel=1e-10)
    pmf = "exp(-40*m - s)*(40*m/s)^(y/2)*besseli(Abs(y), 2*sqrt(40*m*s))"
    found = sf.formula(f"Sum(y*{pmf}, (y, -oo, oo))", given="m > 0, s > 0").compile()
    assert found(m=mean, s=sigma) == pytest.approx(40 * mean - sigma, rel=1e-10)


@pytest.mark.parametrize("name", ["besseli", "besselk"])
@pytest.mark.parametrize("x", [0.5, 700])
def test_a_high_order_in_balls(name, x):
    with ctx.workprec(130), mp.workdps(50):
        found = FUNCTIONS[name].ball(acb(600.25), acb(x)).real
        assert abs(mp.mpf(found.mid()) / getattr(mp, name)(600.25, x) - 1) < 1e-34
        assert FUNCTIONS[name].ball(acb(1e20), acb(x)).real.rel_accuracy_bits() > 40
