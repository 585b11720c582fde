"""Limits at values that make an expression 0/0, against series that were worked by hand."""

import mpmath
import pytest
import sympy as sp
from support import reader

import symfisher as sf
from symfisher.derive.special_values import at_values

DOMAIN, READ = reader("a, b, v > 0, z > 0, N in 1..oo")


def limit(text, **at):
    values = {READ(name): sp.S(value) for name, value in (at or {"a": 0}).items()}
    return at_values(READ(text), values, DOMAIN, DOMAIN.without(values), "entry")


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("(sin(tan(a)) - tan(sin(a)))/a^7", "-1/30"),
        ("(erfc(a) - 1 + 2*a/sqrt(pi))/a^3", "2/(3*sqrt(pi))"),
        ("polygamma(1, a) - 1/a^2", "pi^2/6"),
        ("gamma(a - 2) - 1/(2*a)", "3/4 - EulerGamma/2"),
        ("(polygamma(1, 3/2 + a) - polygamma(1, 1/2 + a) + 4)/a", "16"),
        ("a*lowergamma(a, z)", "1"),
        ("a*beta(a, v)", "1"),
        ("expint(1, a^2) + log(a^2)", "-EulerGamma"),
        ("(besseli(v, z + a) - besseli(v, z))/a", "v*besseli(v, z)/z + besseli(v + 1, z)"),
        ("besseli(v, abs(a))/abs(a)^v", "1/(2^v*gamma(v + 1))"),
        ("abs(a)^v*besselk(v, abs(a))", "2^v*gamma(v)/2"),
        ("besselk(0, a^2) + log(a^2)", "log(2) - EulerGamma"),
        ("(hyper([v], [z], a) - 1)/a", "v/z"),
        ("(polylog(2, a) - a)/a^2", "1/4"),
        ("(sin(N*a)/sin(a) - N)/a^2", "N*(1 - N^2)/6"),
        ("(exp(a) - 1 - a)/((b + a)^2 - b^2 - 2*a*b)", "1/2"),
        ("Piecewise((sin(a), b > 0), (1 - exp(3*a), True))/a", "Piecewise((1, b > 0), (-3, True))"),
        ("Sum(sin(a*k), (k, 1, N))/a", "Sum(k, (k, 1, N))"),
        ("a*sin(1/a) + exp(-1/a^2)/a", "0"),
    ],
)
def test_a_removable_singularity(text, want):
    assert sp.expand(limit(text) - READ(want)) == 0


def test_the_limit_goes_inside_an_integral():
    found = limit("Integral((x^a - 1)/a*exp(-x), (x, 0, oo))")
    assert float(found) == pytest.approx(-float(mpmath.euler))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(gamma(1 + a) - 1)/a^2", "is infinite"),
        ("Max(a, 0)/a", "no one limit"),
        ("(sin(1/a) - cos(1/a))", "no finite limit was found"),
        ("Integral(sin(a^2*x)/(a^2*x)*exp(-a^2*x), (x, 0, oo))", "no finite limit was found"),
    ],
)
def test_what_has_no_limit_is_refused(text, message):
    with pytest.raises(sf.DeclarationError, match=message):
        limit(text)


def test_several_symbols_at_once():
    assert limit("(exp(a) - exp(b))/(a - b)", a=0, b=0) == 1
    with pytest.raises(sf.DeclarationError, match="no one limit"):
        limit("a*b/(a^2 + b^2)", a=0, b=0)
