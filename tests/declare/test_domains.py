"""Domains, by their limits and by the points that lie in them."""

import random

import pytest
import sympy as sp

from symfisher.declare import read_scope
from symfisher.errors import DeclarationError


def shown(domain):
    def interval(v):
        if v.integer:
            return f"{v.symbol} {v.lower}..{v.upper}"
        return f"{v.symbol} {'(['[v.lower_closed]}{v.lower}, {v.upper}{')]'[v.upper_closed]}"

    return "; ".join([*map(interval, domain.variables), *map(str, domain.constraints)])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("mu", "mu (-oo, oo)"),
        ("k > 0", "k (0, oo)"),
        ("0 < k", "k (0, oo)"),
        ("k >= 0", "k [0, oo)"),
        ("k ≥ 0,\n", "k [0, oo)"),
        ("1 > p > 0", "p (0, 1)"),
        ("0 ≤ p < ∞", "p [0, oo)"),
        ("-inf < p < 0.5", "p (-oo, 1/2)"),
        ("p > 0, p < 1", "p (0, 1)"),
        ("(p > 0) & (p < 1)", "p (0, 1)"),
        ("p >= 0 and p > 0", "p (0, oo)"),
        ("p ∈ (0, 1]", "p (0, 1]"),
        ("p in [0, oo)", "p [0, oo)"),
        ("p in ℝ", "p (-oo, oo)"),
        ("|rho| < 1", "rho (-1, 1)"),
        ("-pi < t < pi", "t (-pi, pi)"),
        ("0 < pi < 1", "pi (0, 1)"),
        ("m > 0, E > m", "m (0, oo); E (m, oo)"),
        ("q1, q3 > q1", "q1 (-oo, oo); q3 (q1, oo)"),
        ("c > b**2, b", "b (-oo, oo); c (b**2, oo)"),
        ("0 < a < b < 1", "a (0, 1); b (a, 1)"),
        ("a > 0, b > 0, a + b < 1", "a (0, 1); b (0, 1 - a)"),
        ("a > 0, 0 < b < 2, a + b < 5", "a (0, 5); b (0, Min(2, 5 - a))"),
        ("a, b, a*b > 1", "a (-oo, oo); b (-oo, oo); a*b > 1"),
        ("a, b, a^2 + b^2 < 1", "a (-oo, oo); b (-oo, oo); a**2 + b**2 < 1"),
        ("xi != 0", "xi (-oo, oo); Ne(xi, 0)"),
    ],
)
def test_parameters(text, expected):
    assert shown(read_scope(text).domain) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x, y", "x (-oo, oo); y (-oo, oo)"),
        ("x in 0..n", "x 0..n"),
        ("x in 0..oo", "x 0..oo"),
        ("x in -oo..oo", "x -oo..oo"),
        ("x in (n - 1)..2*n", "x n - 1..2*n"),
        ("x in Z, |x| < 3", "x -2..2"),
        ("x in 0..n/2", "x 0..floor(n/2)"),
        ("i in 0..N-1", "i 0..N - 1"),
        ("x in 0..n, y in 0..n-x", "x 0..n; y 0..n - x"),
        ("x > 0, 0 < y < 1 - x", "x (0, 1); y (0, 1 - x)"),
        ("y > x, x > 0", "x (0, oo); y (x, oo)"),
        ("|x| < 1, |y| < sqrt(1 - x^2)", "x (-1, 1); y (-sqrt(1 - x**2), sqrt(1 - x**2))"),
        ("|x - mu| < s", "x (mu - s, mu + s)"),
        ("x > mu - s/xi", "x (mu - s/xi, oo)"),
        ("1 + (x - mu)/s >= 0", "x [mu - s, oo)"),
        (
            "1 + xi*(x - mu)/s > 0",
            "x (Piecewise((mu - s/xi, xi > 0), (-oo, True)), "
            "Piecewise((mu - s/xi, xi < 0), (oo, True)))",
        ),
        ("x > 0, 1 + xi*x/s > 0", "x (0, Piecewise((-s/xi, xi < 0), (oo, True)))"),
        ("x >= mu, 1 - xi*(x - mu)/s > 0", "x [mu, Piecewise((mu + s/xi, xi > 0), (oo, True)))"),
        ("1 - (1 - q)*x > 0", "x (-oo, 1/(1 - q))"),
    ],
)
def test_support(text, expected):
    assert shown(read_scope("mu, s > 0, xi, 0 < q < 1", over=text).support) == expected


@pytest.mark.parametrize(
    ("params", "over", "inside"),
    [
        ("a, b", "x > a, 1 + b*x > 0", lambda a, b, x: x > a and 1 + b * x > 0),
        ("a, b", "1 + a*x > 0, 1 - b*x > 0", lambda a, b, x: 1 + a * x > 0 and 1 - b * x > 0),
        ("a, b", "1 + a*b*x > 0, |x| < 2", lambda a, b, x: 1 + a * b * x > 0 and abs(x) < 2),
        ("a, b", "x/(a - 1) < b", lambda a, b, x: x / (a - 1) < b),
        ("a, b", "a < x < b", lambda a, b, x: a < x < b),
        ("a, b", "|x - a| + |b| < 2", lambda a, b, x: abs(x - a) + abs(b) < 2),
        ("a, b, |a| + |b| < 2", "x", lambda a, b, x: abs(a) + abs(b) < 2),
        (
            "a < 0, b, a*b < 1",
            "x < Min(a, b)",
            lambda a, b, x: a < 0 and a * b < 1 and x < min(a, b),
        ),
        ("a, b > a^2", "x^1 > b - a^2, x > 0", lambda a, b, x: x > b - a**2 > 0),
    ],
)
def test_limits_hold_the_same_points_as_the_text(params, over, inside):
    scope = read_scope(params, over=over)
    conditions = (scope.domain + scope.support).conditions
    draw, verdicts = random.Random(1), set()
    for _ in range(150):
        values = {name: draw.uniform(-2.5, 2.5) for name in "abx"}
        point = {scope.symbol(name): sp.Float(value) for name, value in values.items()}
        verdicts.add(inside(**values))
        assert all(bool(c.xreplace(point)) for c in conditions) == inside(**values), values
    assert verdicts == {True, False}


def test_assumptions_follow_from_limits():
    scope = read_scope("a > 0, b > a, c < -b, d >= 0, f, g >= f^2, h > f, 0 < p < 1, 0 < r < 1 - p")
    expected = {"a": "positive", "b": "positive", "c": "negative", "d": "nonnegative", "f": "real"}
    expected |= {"g": "nonnegative", "h": "real", "p": "positive", "r": "positive"}
    assert scope.params == tuple(sp.Symbol(name, **{kind: True}) for name, kind in expected.items())


def test_order_of_parameters_is_the_users():
    scope = read_scope("a > b, b > c, c > 0")
    assert [p.name for p in scope.params] == ["a", "b", "c"]
    assert [s.name for s in scope.domain.symbols] == ["c", "b", "a"]


@pytest.mark.parametrize(
    ("declaration", "expected"),
    [
        ({"params": "t > c", "given": "c > 0"}, "c (0, oo); t (c, oo)"),
        ({"params": "t > 0", "given": "c > t"}, "t (0, oo); c (t, oo)"),
        ({"params": "t > c", "given": "0 < c < t"}, "t (0, oo); c (0, t)"),
        ({"params": "t", "over": "0 < x < t"}, "t (0, oo)"),
        ({"params": "t", "over": "x in 0..n"}, "n 1..oo; t (-oo, oo)"),
        ({"params": "t", "over": "x in 1..n-1"}, "n 2..oo; t (-oo, oo)"),
        ({"params": "t", "given": "n > 2", "over": "x in 0..n"}, "n 3..oo; t (-oo, oo)"),
        ({"params": "t", "sources": ["Sum(t^i, (i, 1, K))"]}, "K 1..oo; t (-oo, oo)"),
    ],
)
def test_roles_together(declaration, expected):
    assert shown(read_scope(**declaration).domain) == expected


def test_sympy_declarations():
    mu, b = sp.symbols("mu b")
    p, s = sp.symbols("p s", positive=True)
    k = sp.Symbol("k", integer=True, nonnegative=True)
    scope = read_scope([mu, s, p < 1, (b > mu) & (b < 2.5), "c < 0"], over=k)
    assert shown(scope.domain) == "mu (-oo, 5/2); s (0, oo); p (0, 1); b (mu, 5/2); c (-oo, 0)"
    assert shown(scope.support) == "k 0..oo"
    assert scope.own_symbols == {scope.symbol("mu"): mu, scope.symbol("b"): b}


@pytest.mark.parametrize(
    ("wrong", "words", "right"),
    [
        ({"params": ""}, "at least one parameter", {"params": "mu, sigma > 0"}),
        ({"params": "p > 1, p < 0"}, "empty", {"params": "p > 0, p < 1"}),
        ({"params": "p >= 1, p <= 1"}, "one point", {"params": "p >= 1"}),
        ({"params": "p > oo"}, "empty", {"params": "p < oo"}),
        ({"params": "p < oo*p"}, "whole side", {"params": "p < oo"}),
        ({"params": "p, p^2 < -1"}, "empty", {"params": "p, p^2 < 1"}),
        ({"params": "a > 0, b > 0, a + b < 0"}, "empty", {"params": "a > 0, b > 0, a + b < 1"}),
        ({"over": "x in 3..2"}, "empty", {"over": "x in 2..3"}),
        ({"over": "x in 0..1.5"}, "must be integers", {"over": "0 < x < 1.5"}),
        ({"params": "a < b"}, "as in a, b > a", {"params": "a, b > a"}),
        ({"params": "t > c"}, "t and c are not declared", {"params": "t > c", "given": "c"}),
        ({"params": "theta", "over": "0 < x < thta"}, "mean theta?", {"over": "0 < x < t"}),
        ({"given": "t"}, "already declared as a given", {"given": "u"}),
        ({"over": "x, t > 0"}, "already declared as a parameter", {"params": "t > 0", "over": "x"}),
        ({"params": "t, t > x", "over": "x > 0"}, "Move this", {"over": "x > 0, t > x"}),
        ({"given": "c", "over": "x, t > c"}, "Move it", {"params": "t > c", "given": "c"}),
        ({"over": "x^2 < 1"}, "linear", {"over": "-1 < x < 1"}),
        ({"over": "x, y, x*y < 1"}, "observation y", {"over": "x > 0, y, x*y < 1"}),
        ({"over": "|x| > 1"}, "linear", {"over": "x > 1"}),
        ({"over": "x, x^2 < y < 1"}, "observation x", {"over": "|x| < 1, x^2 < y < 1"}),
        ({"over": "x in {0}"}, "two or more", {"over": "x in {0, 1}"}),
        ({"over": "x in N"}, "0..oo", {"over": "x in 0..oo"}),
        ({"over": "x in R+"}, "x > 0", {"over": "x > 0"}),
        ({"params": "a > 0 b > 0"}, "comma", {"params": "a > 0, b > 0"}),
        ({"params": "0 < p > 1"}, "0 < p < 1", {"params": "0 < p < 1"}),
        ({"params": "p == 1"}, "equation", {"params": "p"}),
        ({"params": "p = 1"}, "out of place", {"params": "p"}),
        ({"params": "2*p"}, "declares nothing", {"params": "p"}),
        (
            {"params": sp.Symbol("k", positive=True) > 0},
            "Pass the symbol itself",
            {"params": sp.Symbol("k", positive=True)},
        ),
    ],
)
def test_refusal_and_remedy(wrong, words, right):
    with pytest.raises(DeclarationError) as caught:
        read_scope(**{"params": "t"} | wrong)
    assert words in str(caught.value)
    assert read_scope(**{"params": "t"} | right).params


@pytest.mark.parametrize(
    "declaration",
    [
        {"params": "n in 1..oo"},
        {"params": sp.Symbol("n", integer=True)},
        {"params": "n > 0", "over": "x in 0..n"},
    ],
)
def test_a_parameter_may_be_an_integer(declaration):
    assert read_scope(**declaration).params[0].is_integer
