"""Each rule for one term, against mpmath's quadrature or summation."""

import mpmath as mp
import pytest
import sympy as sp
from support import value

from symfisher.declare import read_law
from symfisher.expect import expectations

POINT = {"a": "13/10", "b": "17/10", "c": "3/5", "m": "-2/5", "n": 6}
GIVEN = "b > 0, 0 < c < 1, m, n in 2..oo"

INTEGRALS = [
    ("x^2*exp(-a*x^2 + m*x)*cos(b*x + c)*sin(x)", "x"),
    ("x^(a-1)*log(x)^3*exp(-b*x)", "x > 0"),
    ("x^(a-1)*exp(-b*x)", "c < x < 2"),
    ("x^2*log(x)*exp(-b*x)", "x > c"),
    ("x^2*log(x)*exp(-b*x)", "0 < x < c"),
    ("x*exp(-b*x)/(x + c)^2", "x > 0"),
    ("x^(a-1)*exp(-b*x)/(x + c)^2", "x > 0"),
    ("x*log(x + c)*exp(-b*x)", "x > 0"),
    ("x^(a-1)*(1-x)^(b-1)*log(x)^2*log(1-x)^2", "0 < x < 1"),
    ("x^(a-1)*log(x)^2/(1-x)^2", "0 < x < 1"),
    ("log(x)*log(1-x)/(x*(1-x))", "0 < x < 1"),
    ("log(x)^2*log(1-x)^2/(x^2*(1-x)^2)", "0 < x < 1"),
    ("x^(a-1)*(1-x)^(b-1)/(1 - c*x)", "0 < x < 1"),
    ("1/(sqrt(x)*sqrt(1-x)*(x + c)^3)", "0 < x < 1"),
    ("log(x)/(x + c)^2", "0 < x < 1"),
    ("log(x)^2/(1 - c*x)", "0 < x < 1"),
    ("x^(a-1)*(1-x)^(b-1)", "c/2 < x < c"),
    ("x^(a-1)/(1 + x)^(a + b)", "x > c"),
    ("x^(a-1)*(1-x)^(b-1)*exp(m*x)", "0 < x < 1"),
    ("x^(a+1)*(1-x)^(a-1)*exp(b*x)", "0 < x < 1"),
    ("x^(-a)*log(x)^2", "c < x < 3"),
    ("x^3*exp(-a*x^2 + m*x)", "c < x < 2"),
    ("x^3*exp(-a*x^2 + m*x)", "x < m"),
    ("x^2*exp(-a*x^2 + m*x)*erf(b*x + c)", "x"),
    ("x^2*exp(-x^2)*erfc(m*x + c)", "x"),
    ("x^2*exp(-a*x^2)/(x^2 + c)^2", "x"),
    ("x^2*exp(b*x)*erfc(a*x + m)", "x"),
    ("x^(m-1)*exp(-a*x - b/x)", "x > 0"),
    ("exp(-a*x - b/x)/(sqrt(x)*(x + c)^2)", "x > 0"),
    ("cos(x)^2*exp(a*cos(x))", "-pi < x < pi"),
    ("exp(a*cos(2*x - m))", "0 < x < 2*pi"),
    ("1/(1 + c*sin(x - m))^2", "0 < x < 2*pi"),
    ("exp(a*cos(x) + m*sin(x))", "-pi < x < pi"),
    ("x^2/(1 + (2*c - 1)*x)", "-1 < x < 1"),
    ("x^2*log(x + c)^2", "0 < x < b"),
    ("x^2/cosh(a*x)^2", "x > 0"),
    ("x^2*cos(b*x)^2*exp(m*x)", "0 < x < 2"),
    ("x^2/(x^2 + c)^3", "-1 < x < b"),
    ("x^3/(2*x^2 + c)^2", "-1 < x < b"),
    ("x^3/(x^2 + c)", "-2 < x < -1"),
    ("log(x)^2/x", "c < x < 3"),
    ("x^(a-1)*exp(-b*x)", "0 < x < c"),
    ("1/(x^2 + 2*m*x + m^2 + c)^2", "x > 0"),
    ("|x - m|^a*exp(-b*|x - m|)", "x"),
    ("Max(x, c)*exp(-a*x)", "x > 0"),
    ("1/cosh(a*x - m)^b", "x"),
    ("x^2/(1 + x^3)^(a + 1)", "x > 0"),
    # Logarithms under a truncated gamma kernel.
    ("x^(a-1)*log(x)^2*exp(-b*x)", "x > c"),
    ("x^(a+1)*log(x)^2*exp(-b*x)", "0 < x < c"),
    ("x*log(x)^3*exp(-b*x)", "c < x < 2"),
    ("log(x)^2*exp(-b*x)/x^3", "x > c"),
    ("x^(-1/a)*log(x)*exp(-b*x)", "x > c"),
    ("x^(m-2)*log(x)*exp(-b*x)", "x > c"),
    ("x*log(x)^2*exp(m*x)", "0 < x < b"),
    ("log(x)*exp(b*x)/sqrt(x)", "0 < x < 1"),
    ("x^2*log(b*x + c)^2*exp(-a*x)", "x > 0"),
    ("log(2 - x)*exp(-a*x)", "0 < x < 2"),
    ("(1 - exp(-b*x))*log(x)/x", "0 < x < c"),
    # Dilogarithms and their relatives.
    ("log(1 + c*x)/x", "-1 < x < 1"),
    ("log(1 + (a - 1)*x)/x", "0 < x < 1"),
    ("log(x + a)/(x + b + a)", "0 < x < c"),
    ("log(x + a + b)^2/(x + b)", "0 < x < c"),
    ("log(x + b)^2/(x + a + b)^3", "x > 0"),
    ("x^2*log(x)*log(1 + a*x)", "0 < x < 1"),
    ("log(1 - x)*log(1 + a*x)/(1 + a*x)^2", "0 < x < 1"),
    ("log(x)*log(1 + a*x)/x", "0 < x < 1"),
    ("log(x)/((x + a)*(x + b))", "x > c"),
    ("log(x)^2/((x + a)*(x + b)^2)", "x > 0"),
    ("log(1 + a*x)/(x*(1 + x))", "x > 0"),
    ("x^(c-1)*log(x)/((x + a)*(x + b))", "x > 0"),
    ("x^(a-1)*log(x)/(1 + x)", "0 < x < 1"),
    ("x^(a-1)*log(x)/(1 + b*x)", "0 < x < 1"),
    ("x^(-a-1)*log(1 + x)", "x > 1"),
    ("x*atan(a*x)", "0 < x < b"),
    ("x*erf(a*x)*exp(-b*x^2)", "x > 0"),
    ("log(1 + a*exp(-x))", "x > 0"),
    # Quadratic and biquadratic divisors.
    ("1/((x^2 + a)*((x - m)^2 + b)^2)", "x"),
    ("x/((x + c)*((x - m)^2 + b))", "x > 0"),
    ("x^2/((x^2 - a)^2 + b)^2", "x > 0"),
    ("1/((x^2 + a)*(x^4 + b*x^2 + c))", "x"),
    ("x*log(x)^2/(x^2 + 2*c*x + 1)^2", "x > 0"),
    ("x^(c-1)*log(x)/(x^2 - 2*c*b*x + b^2)", "x > 0"),
    ("x^2*exp(x)/(exp(2*x) + 2*cosh(a)*exp(x) + 1)", "x"),
    ("log(x)^2/(x^2 + a)", "x > 0"),
    ("x^3*exp(-b*x)/(a*x^2 + c)^2", "x > 0"),
    ("log(x^2 + c)*exp(-b*x)", "x > 0"),
    ("exp(-b*x)/(x^2 + 4*x + 1)", "x > 0"),
    ("log(x^2 + a)/(x + 1)^2", "x > 0"),
    # Poles under a truncated normal kernel.
    ("exp(-a*x - b*x^2)/(a + 2*b*x)^3", "x > 0"),
    ("x^2*exp(-b*x^2)/(x + c)^2", "x > 0"),
    ("x*exp(-b*x^2)/(x^2 + c)", "x > 0"),
    ("log(x)*x*exp(-b*x^2)", "x > c"),
    # Sums of exponentials.
    ("x^a/(exp(b*x) - c)^2", "x > 0"),
    ("x^(a+1)*exp(x)/(exp(x) - 1)^2", "x > 0"),
    ("sqrt(x)*exp(-a*x)/(exp(x) + c)", "x > 0"),
    ("x^a/(exp(b*x) + 1)^3", "x > 0"),
    ("x^(-a-2)/(exp(b/x) - 1)", "x > 0"),
    ("x^2*exp(-(2*a + b)*x)/(exp(-a*x) - exp(-(a + b)*x))", "x > 0"),
    ("sinh(x)^2/(exp(a) - cosh(x))", "0 < x < a"),
    # Waves.
    ("x^(a-1)*exp(-b*x)*sin(c*x + m)^2", "x > 0"),
    ("sin(x)^2/((1 + c*sin(x))*(a + 1 - cos(x)))", "-pi < x < pi"),
    ("1/(1 + c*cos(x - m))", "0 < x < pi"),
    # The distribution function of a baseline as the variable.
    ("exp(-x^2)*(1 + erf(x))^a*log(erfc(x))", "x"),
    ("(1 - (1 + x)*exp(-x))^a*x*exp(-x)", "x > 0"),
    ("exp(-a*atan(x)^2)/(1 + x^2)", "x"),
]

SUMS = [
    ("x^3*a^x/x!", "x in 2..oo"),
    ("a^x/x!", "x in n..oo"),
    ("x*a^x/x!", "x in 0..n"),
    ("x^2*c^x*gamma(x + a)/x!", "x in 0..oo"),
    ("x^2*binomial(n, x)*a^x", "x in 1..n"),
    ("x^2*binomial(n, x)*beta(x + a, n - x + b)", "x in 0..n"),
    ("x*beta(x, a + 4)", "x in 1..oo"),
    ("x^2*c^x", "x in 2..n"),
    ("c^x/x^2", "x in 3..oo"),
    ("c^x/(x + a)", "x in 0..oo"),
    ("1/(x + a)^4", "x in 1..oo"),
    ("x^(-a-3)", "x in 2..oo"),
    ("a^x/(x!*gamma(x + b))", "x in 0..oo"),
    ("a^x/(x!*(x + b))", "x in 0..oo"),
    ("x*binomial(2*x, x)*(c/4)^x", "x in 0..oo"),
    ("x^2*c^|x|", "x in -oo..oo"),
    ("Piecewise((a, x < 2), (c^x, True))", "x in 0..oo"),
    ("x/((x + a)^3*(x + b)^3)", "x in 1..oo"),
    ("x*a^x*sin(b*x + m)^2/x!", "x in 0..oo"),
    ("binomial(n, x)*a^x*cos(b*x)", "x in 0..n"),
    ("c^x*gamma(x + a)*sin(x)/x!", "x in 1..oo"),
    ("c^x*digamma(x + a)", "x in 0..oo"),
    ("x*c^x*trigamma(x + a)", "x in 1..oo"),
    ("beta(x, a + 4)*trigamma(x + b)", "x in 1..oo"),
]


def total(term, over):
    law, _ = read_law(pdf=term, over=over, params="a > 0", given=GIVEN, normalize=True)
    found = expectations([], law)
    assert not found.mass.has(sp.Integral, sp.Sum)
    [variable] = law.support.variables
    numbers = {s: sp.Rational(POINT[s.name]) for s in law.domain.symbols}
    function = sp.lambdify(variable.symbol, law.density.subs(numbers), "mpmath")
    ends = [
        mp.mpf(end.subs(numbers).evalf(30)._to_mpmath(100))
        for end in (variable.lower, variable.upper)
    ]
    return value(found.mass, **POINT), function, ends


@pytest.mark.parametrize(("term", "over"), INTEGRALS)
def test_integral(term, over):
    with mp.workdps(30):
        closed, function, (lower, upper) = total(term, over)
        inside = [
            point for point in (-5, mp.mpf(-2) / 5, mp.mpf(3) / 5, 5) if lower < point < upper
        ]
        assert closed == pytest.approx(float(mp.quad(function, [lower, *inside, upper])), rel=1e-11)


@pytest.mark.parametrize(("term", "over"), SUMS)
def test_sum(term, over):
    closed, function, (lower, upper) = total(term, over)
    counts = range(int(max(lower, -200)), int(min(upper, 3000)) + 1)
    assert closed == pytest.approx(float(mp.fsum(function(mp.mpf(k)) for k in counts)), rel=1e-9)


def test_poles_of_a_statistic_under_an_uneven_normal_weight():
    """An even weight would go to the gamma kernel instead."""
    pdf = "(x + m)^2*exp(-a*x^2)"
    law, scope = read_law(pdf=pdf, over="x", params="a > 0", given=GIVEN, normalize=True)
    [mean] = expectations([(scope.read("1/(2*x^2 + c)^2", "statistic"),)], law).values
    assert not mean.has(sp.Integral)

    def weight(x):
        return (x - 0.4) ** 2 * mp.exp(-1.3 * x**2)

    line = [-mp.inf, 0, mp.inf]
    want = mp.quad(lambda x: weight(x) / (2 * x**2 + 0.6) ** 2, line) / mp.quad(weight, line)
    assert value(mean, **POINT) == pytest.approx(float(want), rel=1e-11)
