"""Zeros and corners, which are read off each function by hand."""

import pytest
import sympy as sp
from support import reader

from symfisher.algebra.corners import nonzero, where_differentiable

DOMAIN, READ = reader("a, b, s > 0, t > 0, 0 <= p < 1, u in R(d), w in Positive(d), C in PD(d)")


@pytest.mark.parametrize(
    "text",
    ["exp(s^2) - 1", "a^2 + a + 1", "a^2 + s", "2 + sin(a)", "1 - p^3", "trace(C) + u.T*u", "w[0]"],
)
def test_what_is_never_zero_needs_no_condition(text):
    assert nonzero(READ(text), DOMAIN) == []


@pytest.mark.parametrize(
    ("text", "zero"),
    [
        ("exp(a^2) - 1", {"a": 0}),
        ("a^2 + b^2", {"a": 0, "b": 0}),
        ("s^2 - 2*s*t + t^2", {"s": 2, "t": 2}),
        ("s + 1/s - 2", {"s": 1}),
        ("1 + cos(a)", {"a": sp.pi}),
        ("sqrt(1 + a^2) - 1", {"a": 0}),
        ("a^2 + p", {"a": 0, "p": 0}),
        ("p + p^2", {"p": 0}),
        ("log(1 + a^2)", {"a": 0}),
    ],
)
def test_an_isolated_zero_is_excluded(text, zero):
    point = {READ(name): sp.S(value) for name, value in zero.items()}
    assert READ(text).xreplace(point) == 0
    assert sp.false in [c.xreplace(point) for c in nonzero(READ(text), DOMAIN)]


@pytest.mark.parametrize(
    ("text", "gaps"),
    [
        ("abs(a - b) + abs(s)", ["a - b"]),
        ("sqrt(a^2 + b^2) + sqrt(a^2 + s)", ["a^2 + b^2"]),
        ("atan(b/a)", ["a"]),
        ("(a^2 + b^2)^(3/2)", []),
        ("sqrt(u.T*u) + sqrt(trace(C))", ["u.T*u"]),
        ("abs(u[0] - a)", ["a - u[0]"]),
    ],
)
def test_corners_of_scalars_and_matrices(text, gaps):
    found = set(where_differentiable(READ(text), DOMAIN.symbols, DOMAIN))
    assert {abs(c.lhs) for c in found} == {abs(READ(gap)) for gap in gaps}
