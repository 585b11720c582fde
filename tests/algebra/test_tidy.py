import random

import pytest
import sympy as sp
from support import assert_reads, reader

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.field import Field
from symfisher.algebra.scalar.probe import probes
from symfisher.algebra.scalar.tidy import is_zero, tidy

DOMAIN, read = reader("a > 0, b > a, 0 < p < 1, s < 0, y, z, n in 0..oo")


@pytest.mark.parametrize(
    ("messy", "neat"),
    [
        ("1/p + 1/(1 - p)", "1/(p*(1 - p))"),
        ("1/a + 1/(2*a^2)", "(2*a + 1)/(2*a**2)"),
        ("polygamma(1, a + 1) + 1/a^2 - 1/a", "polygamma(1, a) - 1/a"),
        ("gamma(a + 2)/gamma(a)", "a*(a + 1)"),
        (
            "(6*EulerGamma^2 - 12*EulerGamma + 6 + pi^2)/(6*a^2)",
            "((1 - EulerGamma)**2 + pi**2/6)/a**2",
        ),
        ("log(p) - log(1 - p)", "log(p/(1 - p))"),
        ("|1 - p|*sqrt(p^2 - 2*p + 1)", "(1 - p)**2"),
        ("(sin(y)^2 + cos(y)^2)/cos(y)^2", "1/cos(y)**2"),
        ("(3*y^2 - 6*y*z + 3*z^2 - a^2)/a^4", "(3*(y - z)**2 - a**2)/a**4"),
        ("a^y*b^(-y)", "(a/b)**y"),
        ("besseli(0, a) - besseli(2, a)", "2*besseli(1, a)/a"),
        ("exp(y*log(a) - log(a))*a", "a**y"),
        ("(exp(-a) - exp(-10*a))/exp(-a)", "1 - exp(-9*a)"),
        ("2/(sqrt(y^2 + 4) + y) + (sqrt(y^2 + 4) + y)/2", "sqrt(y**2 + 4)"),
        ("gamma(1 + p)*gamma(1 - p)", "pi*p/sin(pi*p)"),
        ("cosh(log(a))*2*a", "a**2 + 1"),
    ],
)
def test_textbook_form(messy, neat):
    assert_reads(tidy(read(messy), DOMAIN), neat)


@pytest.mark.parametrize(
    "text",
    [
        "sqrt(y^2) - y",
        "log(y^2) - 2*log(|y| + 1)",
        "(y^2)^a - (y^a)^2",
        "gamma(n + 1) - gamma(n + 2)",
        "sqrt(s^2) - s",
    ],
)
def test_what_is_not_zero_is_not_called_zero(text):
    assert not is_zero(read(text), DOMAIN)


def test_a_count_of_zero_keeps_its_value():
    expr = tidy(read("gamma(n + 3)/n! + 1/n!"), DOMAIN)
    assert expr.subs(read("n"), 0) == 3


def random_expression(draws, depth):
    if depth == 0:
        return read(draws.choice(["a", "b", "p", "1 - p", "-s", "b - a", "y^2", "3/2", "exp(z)"]))
    left, right = (random_expression(draws, depth - 1) for _ in range(2))
    return draws.choice(
        [
            left + right,
            left * right,
            left / right,
            left ** read(draws.choice(["1/2", "a", "-y", "3/2", "2", "p - 1"])),
            sp.log(1 + left) + right,
            sp.exp(-left) * right,
            sp.gamma(left / (1 + left) + draws.randrange(3)) * right,
            sp.polygamma(1, left + draws.randrange(3)) + right,
            sp.Abs(left - right) + 1,
        ]
    )


@pytest.mark.parametrize("seed", range(60))
def test_tidying_keeps_the_value(seed):
    draws = random.Random(seed)
    expr = random_expression(draws, 2) - random_expression(draws, 2)
    tidied = tidy(expr, DOMAIN)
    for point in probes(DOMAIN, 4):
        want = expr.xreplace(point).evalf(25)
        assert abs(tidied.xreplace(point).evalf(25) - want) <= 1e-15 * (1 + abs(want))


def test_a_huge_power_is_not_multiplied_out():
    expr = read("(a + b + p + y + z)^60 + (a - y)^900")
    assert is_zero(tidy(expr, DOMAIN) - expr, DOMAIN)


def test_a_polylogarithm_at_minus_one_becomes_a_zeta_function():
    assert tidy(sp.polylog(3, -1), Domain()) == -3 * sp.zeta(3) / 4


@pytest.mark.parametrize(
    ("base", "first", "second"),
    [
        ("E", "1/4", "11/4"),
        ("E", "0.123", "3.333"),
        ("E", "12", "12"),
        ("E", "30", "40"),
        ("E", "y - 11/4", "y - 23/4"),
        ("E", "0.123*y", "3.333*y"),
        ("2", "0.123", "3.333"),
        ("a", "0.333", "0.333"),
    ],
)
def test_powers_of_one_base_are_not_independent(base, first, second):
    """The factor beside them puts the base itself among the generators."""
    x, y = (read(f"{base}^({exponent})") for exponent in (first, second))
    beside = read(f"1 + {base}")
    assert is_zero(beside * ((1 + x) * (1 + y) - 1 - x - y - x * y), DOMAIN)
    assert not is_zero(beside * ((1 + x) * (1 + y) - 1 - x - y - x * y**2), DOMAIN)


def test_unrelated_decimal_exponents_keep_a_low_degree():
    draws = random.Random(1)
    total = sp.E + sum(sp.exp(sp.Rational(draws.randrange(10**5), 10**4)) for _ in range(12))
    field = Field(total)
    fraction = field(total)
    assert fraction.top.total_degree() < 64
    assert abs(field.factored(fraction).evalf(30) / total.evalf(30) - 1) < 1e-25
