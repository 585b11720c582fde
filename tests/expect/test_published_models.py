"""Laws as packages and papers spell them, against values by quadrature alone.

In published.json, `known` is the upper triangle of a closed form that matches the quadrature. The
group is "open" if none was found, and "missed" if the rules do not find it.
The forms and the groups are model-labelled.
"""

import json
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from support import assert_formula, declared

import symfisher as sf

CASES = json.loads((Path(__file__).parents[1] / "reference" / "published.json").read_text())


def operations_known(case):
    names = {name: sp.Symbol(name) for name in case["points"][0]["at"]}
    counts = [[sp.count_ops(sp.sympify(entry, names)) for entry in row] for row in case["known"]]
    return sum(2 * sum(row) - row[0] for row in counts)


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_information(case):
    info = declared(case).fisher()
    assert info.is_closed_form or case["group"] != "closed"
    compiled = info.compile()
    for point in case["points"]:
        want = np.atleast_2d(np.array(point["fisher"], dtype=float))
        got = compiled(**{name: float(sp.Rational(v)) for name, v in point["at"].items()})
        errors = np.abs(got - want) / np.sqrt(np.outer(want.diagonal(), want.diagonal()))
        assert errors.max() < (1e-11 if info.is_closed_form else 1e-9)
    if case["group"] == "closed":
        parts = [info.expr, *info.where.values()]
        assert sum(map(sp.count_ops, parts)) <= 1.5 * operations_known(case)


@pytest.mark.parametrize(
    ("pdf", "over", "want"),
    [
        ("exp(-abs(x - cos(q)))/2", "x", np.sin(2) ** 2),
        (
            "(2 + cos(q))*x^(1 + cos(q))/(1 + x^(2 + cos(q)))^2",
            "x > 0",
            (np.pi**2 + 3) / 9 * (np.sin(2) / (2 + np.cos(2))) ** 2,
        ),
    ],
)
def test_a_parameter_may_enter_through_any_function(pdf, over, want):
    info = sf.Model(pdf=pdf, over=over, params="q > 0").fisher()
    assert info.is_closed_form
    assert_formula(info, want, q=2)


def test_a_law_closes_in_a_function_of_the_observation():
    pdf = "cosh(x)*exp(m - sinh(x))/(1 + exp(m - sinh(x)))^2"
    assert sf.Model(pdf=pdf, over="x", params="m").fisher() == sp.Rational(1, 3)


def test_a_law_that_closes_only_in_its_own_parameter_is_pulled_back():
    [point, *_] = next(case for case in CASES if case["name"] == "vgam_yulesimon")["points"]
    rho = float(sp.Rational(point["at"]["rho"]))
    info = sf.Model(pdf="sqrt(q)*beta(y, sqrt(q) + 1)", over="y in 1..oo", params="q > 0").fisher()
    assert info.is_closed_form
    want = float(np.squeeze(point["fisher"])) / (4 * rho**2)
    assert info.compile()(q=rho**2) == pytest.approx(want, rel=1e-10)


def test_a_radial_law_on_an_ellipse():
    pdf = "(a + 1)/(pi*s)*(1 - x^2/s^2 - y^2)^a"
    over = "-s < x < s, -sqrt(1 - x^2/s^2) < y < sqrt(1 - x^2/s^2)"
    model = sf.Model(pdf=pdf, over=over, params="a > 0", given="s > 0")
    assert_formula(model.expect("x^2*y^2"), 9 / (4 * 4 * 5), a=2, s=3)


def test_a_support_that_is_no_ellipse_is_not_taken_for_one():
    model = sf.Model(pdf="2/(pi*(1 + x^2 + y^2)^2)", over="x > 0, y")
    assert model.expect("x").compile()() == pytest.approx(1, rel=1e-8)


@pytest.mark.parametrize(
    ("pdf", "over", "want"),
    [
        ("q^2*x^(q^2 - 1)*exp(-x^(q^2))", "x > 0", (1 - np.euler_gamma) ** 2 + np.pi**2 / 6),
        (
            "Piecewise((1/2, x == 0), (exp(-q)*(1 - exp(-q))^(x - 1)/2, True))",
            "x in 0..oo",
            1 / (2 - 2 * np.exp(-2)),
        ),
    ],
)
def test_a_link_that_sends_mass_far_away_is_no_fault_of_the_density(pdf, over, want):
    assert_formula(sf.Model(pdf=pdf, over=over, params="q > 0").fisher(), want, q=2)


def test_directions_do_not_cancel_what_diverges():
    pdf = "(1 + ((x - m)^2 + y^2)/v)^(-(v + 2)/2)/(2*pi)"
    student = sf.Model(pdf=pdf, over="x, y", params="m, v > 0")
    for statistic, order in (("x", 1), ("y^3", 3), ("(x - m)^2 - y^2", 2)):
        mean = student.expect(statistic).compile()
        assert np.isnan(mean(m=0, v=order - 0.1)) and mean(m=0, v=order + 0.1) == 0
    with pytest.raises(sf.NoClosedFormError, match="does not exist"):
        student.fix(v=1).mean()


def test_a_singular_point_that_moves_limits_the_shape():
    """The information is 2*E[q*((a - 1)/q - 1)^2] for a gamma variable q, which needs E[1/q]."""
    pdf = "((x - m)^2 + y^2)^(a - 1)*exp(-(x - m)^2 - y^2)/(pi*gamma(a))"
    info = sf.Model(pdf=pdf, over="x, y", params="m", given="a > 0").fisher().compile()
    assert np.isnan(info(a=0.5, m=0)) and info(a=3, m=0) == 2


def test_a_pole_at_the_end_of_a_truncated_range():
    law = sf.Model(pdf="a*y^(a - 1)", over="0 < y < 1", params="a > 0").truncated(lower="1/4")
    want = mp.quad(lambda y: 1.5 * mp.sqrt(y) * mp.log(1 - y), [0.25, 1]) * 8 / 7
    assert law.expect("log(1 - y)").compile()(a=1.5) == pytest.approx(float(want), rel=1e-9)
