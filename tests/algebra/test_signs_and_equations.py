import pytest
import sympy as sp
from support import reader

from symfisher.algebra.scalar.antiderivatives import antiderivative
from symfisher.algebra.scalar.conditions import essential, positive
from symfisher.algebra.scalar.equations import solutions
from symfisher.algebra.scalar.field import Field, irreducibles
from symfisher.algebra.scalar.polynomials import partial_fractions
from symfisher.algebra.scalar.probe import probes, value_at
from symfisher.algebra.scalar.signs import holds, sign_of

DOMAIN, read = reader("a > 0, b > a, 0 < p < 1, s < 0, y, c > y^2, z, n in 0..oo")


@pytest.mark.parametrize(
    ("text", "sign"),
    [
        ("b - a", 1),
        ("p^2 - p", -1),
        ("1 - p^a", 1),
        ("exp(s) - 1", -1),
        ("log(b/a)", 1),
        ("z^2 - 2*y*z + c", 1),
        ("1 + p^2 - 2*p*cos(y)", 1),
        ("erf(b + y) - erf(a + y)", 1),
        ("b^p - a^p", 1),
        ("1 - EulerGamma", 1),
        ("a - 100", None),
        ("a - 1e-30", None),
        ("z^2 - 2*y*z + c - 1", None),
        ("1 - b^a", None),
        ("1 + 2*p*cos(y)", None),
        ("s^n", None),
        ("gamma(s)", None),
        ("cos(a)", None),
    ],
)
def test_sign(text, sign):
    assert sign_of(read(text), DOMAIN) == sign


def test_a_closed_end_is_not_overlooked():
    n = read("n")
    assert holds(sp.Gt(n, 0, evaluate=False), DOMAIN) is None
    assert holds(sp.Gt(n + 1, 0, evaluate=False), DOMAIN)


def test_only_the_strongest_condition_is_kept():
    found = essential([positive(read(text), DOMAIN) for text in ("1 + z", "1 + 2*z", "a")], DOMAIN)
    assert list(map(str, found)) == ["z > -1/2"]
    assert essential([positive(read(text), DOMAIN) for text in ("z - 1", "-z")], DOMAIN) == (
        sp.false,
    )


@pytest.mark.parametrize(
    "text",
    [
        "exp(z)/(1 + exp(z)) - p",
        "z^2 - a",
        "log(z) - log(1 - z) - y",
        "tanh(z) - p",
        "sqrt(z) + z - a",
        "tan(z) - y",
        "(z - y)^a - b",
    ],
)
def test_some_candidate_solves_the_equation(text):
    expr, z = read(text), read("z")
    misses = [expr.xreplace({z: root}) for root in solutions(expr, z, DOMAIN)]
    assert any(
        all(abs(value_at(miss + 1, p) - 1) < 1e-12 for p in probes(DOMAIN)) for miss in misses
    )


@pytest.mark.parametrize("text", ["z + exp(z) - a", "z^5 + z - a", "polygamma(0, z) - a"])
def test_other_equations_are_declined(text):
    assert solutions(read(text), read("z"), DOMAIN) is None


@pytest.mark.parametrize(
    "text",
    [
        "1/(a*(1 + a)^2)",
        "a^y",
        "1/(a*(1 + a^2))",
        "a*exp(-2*a)",
        "1/sqrt(a^2 + 4)",
        "polygamma(1, 2*a) + 1/a",
        "1/(a^2 + 3*a + 1)",
    ],
)
def test_antiderivative(text):
    expr, a = read(text), read("a")
    slope = antiderivative(expr, a, DOMAIN).diff(a)
    for point in probes(DOMAIN):
        assert value_at(slope, point) == pytest.approx(value_at(expr, point))


def test_partial_fractions_add_up():
    expr, z = read("(z^5 + a*z + 1)/((z - y)^2*(2*z + a)*z)"), read("z")
    field = Field(expr)
    terms = partial_fractions(field(expr), field.generators.index(z), field)
    assert sorted(power for _, _, power in terms) == [-2, -1, -1, -1, 0, 1]
    assert (
        sp.cancel(sum(field.factored(c) * field.expanded(p) ** n for c, p, n in terms) - expr) == 0
    )


def test_factors_with_long_coefficients():
    expr = read("(y + 10^30*z)*(y + (10^30 + 1)*z)")
    assert len(irreducibles(Field(expr)(expr).top)[1]) == 2
