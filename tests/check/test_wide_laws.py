"""A valid density is not refused because its mass lies beyond the reach of the quadrature."""

import pytest
from scipy import special

import symfisher as sf


def test_a_lognormal_law_whose_width_is_an_exponential():
    width = "exp(s + theta*z[i])"
    pdf = f"exp(-(log(x) - 1/2)^2/(2*{width}^2))/(x*{width}*sqrt(2*pi))"
    model = sf.Model(pdf=pdf, over="x > 0", params="s, theta", given="z[i]", index="i in 0..N-1")
    assert model.fisher().compile()(z=[1, 2]).ravel() == pytest.approx([4, 6, 6, 10])


def test_a_gamma_law_in_the_logarithm_of_the_distance_from_an_end():
    pdf = "(-log((1 - x)^c))^(a - 1)/Gamma(a)*c*(1 - x)^(c - 1)"
    model = sf.Model(pdf=pdf, over="0 < x < 1", params="a > 0", given="c > 0")
    assert model.fisher().compile()(a=2) == pytest.approx(special.polygamma(1, 2))


@pytest.mark.parametrize("pdf", ["a^2/(1 + x)", "a*(1 + x)^(-a - 1)*sign(a)"])
def test_an_infinite_mass_is_still_refused(pdf):
    with pytest.raises(sf.DeclarationError, match="infinite"):
        sf.Model(pdf=pdf, over="x > 0", params="a")
