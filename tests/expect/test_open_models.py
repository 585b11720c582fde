"""Models without a closed form, and models of several observed variables."""

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats
from support import assert_close, assert_formula, declared, reference_cases

import symfisher as sf

CASES = {case["name"]: case for case in reference_cases()}


@pytest.mark.parametrize(
    ("name", "closed_entries", "left_in"),
    [
        ("skew_normal", [], {"a"}),
        ("johnson_su", [(0, 0), (0, 1), (1, 1)], {"g", "d"}),
        ("hyperbolic", [(0, 1), (0, 2), (1, 1), (1, 2)], {"a", "d"}),
        ("negative_binomial", [(0, 1), (1, 1)], {"r", "p"}),
    ],
)
def test_only_a_standardised_remainder_is_left(name, closed_entries, left_in):
    matrix = sp.sympify(declared(CASES[name]).fisher())
    assert not any(matrix[entry].has(sp.Integral, sp.Sum) for entry in closed_entries)
    left = matrix.atoms(sp.Integral, sp.Sum)
    assert {symbol.name for part in left for symbol in part.free_symbols} == left_in


def test_quadrature_does_not_mind_a_far_and_narrow_peak():
    compiled = declared(CASES["skew_normal"]).fisher().compile()
    scale = np.array([1e3, 1e3, 1])
    assert_close(
        compiled(mu=1e6, sigma=1e-3, a=2), compiled(mu=0, sigma=1, a=2) * np.outer(scale, scale)
    )


def test_a_constant_that_stays_an_integral():
    model = sf.Model(pdf="exp(-x^4 - a*x^2)", over="x", params="a", normalize=True)
    log_mass = lambda a: mp.log(mp.quad(lambda x: mp.exp(-(x**4) - a * x**2), [-6, 0, 6]))  # noqa: E731
    assert model.fisher().compile()(a=0.7) == pytest.approx(
        float(mp.diff(log_mass, 0.7, 2)), rel=1e-9
    )
    assert model.score().compile()(a=0.7, x=2) == pytest.approx(
        -4 - float(mp.diff(log_mass, 0.7)), rel=1e-9
    )


def test_bivariate_normal():
    exponent = "-(x^2/s^2 - 2*r*x*y/s + y^2)/(2*(1 - r^2))"
    model = sf.Model(
        pdf=f"exp({exponent})/(2*pi*s*sqrt(1 - r^2))", over="x, y", params="s > 0, -1 < r < 1"
    )
    s, r = 2, 0.5
    cross = -r / (s * (1 - r**2))
    want = [[(2 - r**2) / (s**2 * (1 - r**2)), cross], [cross, (1 + r**2) / (1 - r**2) ** 2]]
    assert_formula(model.fisher(), want, s=s, r=r)
    assert_formula(model.variance(), [[4, 1], [1, 1]], s=s, r=r)


def test_normal_gamma():
    pdf = "b^a*t^(a - 1)*exp(-b*t)/gamma(a)*sqrt(t/(2*pi))*exp(-t*(x - m)^2/2)"
    model = sf.Model(pdf=pdf, over="t > 0, x", params="m, b > 0", given="a > 0")
    assert_formula(model.fisher(), [[1.5, 0], [0, 0.75]], a=3, b=2, m=1)
    assert_formula(model.variance(), [[0.75, 0], [0, 1]], a=3, b=2, m=1)


def test_multinomial_cells_on_a_curve():
    """Hardy-Weinberg proportions, whose information is 2n/(p(1 - p))."""
    pdf = "n!/(x!*y!*(n - x - y)!)*(p^2)^x*(2*p*(1 - p))^y*((1 - p)^2)^(n - x - y)"
    model = sf.Model(pdf=pdf, over="x in 0..n, y in 0..n-x", params="0 < p < 1")
    assert_formula(model.fisher(), 2 * 5 / (0.25 * 0.75), n=5, p=0.25)
    assert_formula(model.mean(), [5 / 16, 15 / 8], n=5, p=0.25)


def test_normal_quantiles_integrate_out_of_a_copula():
    u, v = "erfinv(2*u - 1)", "erfinv(2*v - 1)"
    pdf = f"exp(-(r^2*({u}^2 + {v}^2) - 2*r*{u}*{v})/(1 - r^2))/sqrt(1 - r^2)"
    info = sf.Model(pdf=pdf, over="0 < u < 1, 0 < v < 1", params="-1 < r < 1").fisher()
    assert all(len(total.limits) == 1 for total in info.expr.atoms(sp.Integral))
    assert info.compile()(r=0.5) == pytest.approx(1.25 / 0.75**2, rel=1e-9)


def test_a_mixture_of_heavy_tails_is_not_factored_for_ever():
    student = "(1 + (x - 1)^2/(5/2))^(-7/4)/(sqrt(5/2)*Beta(1/2, 5/4))"
    pdf = f"w/(pi*s*(1 + ((x - 2)/s)^2)) + (1 - w)*{student}"
    info = sf.Model(pdf=pdf, over="x", params="0 < w < 1, s > 0").fisher()

    def term(x):
        one, other = stats.cauchy.pdf(x, 2), stats.t.pdf(x, 2.5, 1)
        return 2 * (one - other) ** 2 / (one + other)

    want = integrate.quad(term, -np.inf, np.inf)[0]
    assert info.compile()(w=0.5, s=1)[0, 0] == pytest.approx(want, rel=1e-7)


def test_a_score_that_holds_an_integral_is_not_probed_for_symmetry():
    pdf = "k*(x/s)^2*exp(-(x/s)^k)/(x*gamma(2/k))"
    model = sf.Model(pdf=pdf, over="x > 0", params="s > 0, k > 0").truncated(lower=1, upper="3/2")
    mass, first, second = (
        integrate.quad(lambda x, n=n: x * np.exp(-((x / 1.5) ** 3)) * (x / 1.5) ** (3 * n), 1, 1.5)[
            0
        ]
        for n in range(3)
    )
    want = 4 * (second / mass - (first / mass) ** 2)
    assert model.fisher().compile()(s=1.5, k=3)[0, 0] == pytest.approx(want)
