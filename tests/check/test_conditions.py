"""The check tests a formula's conditions and its sign, and says when it could not confirm it."""

from dataclasses import replace

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats

import symfisher as sf
from symfisher import check
from symfisher.check import driver
from symfisher.declare import read_law
from symfisher.expect import integrals
from symfisher.model import Claim
from symfisher.result import Result

LOMAX = read_law(pdf="c/(1 + x)^(c + 1)", over="x > 0", params="c > 0")[0]
(C,), (X,) = LOMAX.params, LOMAX.support.symbols


def lomax_mean(*conditions):
    result = Result(1 / (C - 1), LOMAX.domain, conditions)
    return check.quick(result, check.expectation_of(LOMAX, X))


def test_the_right_condition_agrees():
    assert lomax_mean(C > 1).ok


def test_a_condition_that_is_too_strong_disagrees():
    report = lomax_mean(C > 2)
    assert report.verdict == "disagrees"
    assert "needs c > 2" in report.detail


def test_a_condition_that_is_too_weak_disagrees():
    assert lomax_mean(sp.Rational(9, 10) < C).verdict == "disagrees"


def test_a_false_condition_gives_way_to_the_whole_integral(monkeypatch):
    monkeypatch.setattr(integrals, "under_conditions", lambda total, *_: total)
    model = sf.Model(pdf="k/(1 + y)^(k + 1)", over="y > 0", params="k > 0")
    mean = model.expect("sqrt(y + 1) - sqrt(y)")
    assert not mean.is_closed_form
    # With 1 + y = cosh(t)^2, this is the integral of exp(-t)*sinh(t)/cosh(t)^2.
    want = integrate.quad(lambda t: np.exp(-t) * np.tanh(t) / np.cosh(t), 0, 50)[0]
    assert mean.compile()(k=0.5) == pytest.approx(want)


def test_a_variance_that_turns_negative_far_away_disagrees():
    law = read_law(pdf="exp(-(x - m)^2/2)/sqrt(2*pi)", over="x", params="m")[0]
    wrong = 1 - 2 * sp.exp(-((sp.Integer(10) ** 4 / law.params[0]) ** 2))
    assert check.quick(Result(wrong, law.domain), check.information_of(law)).verdict == "disagrees"


def test_a_formula_without_a_value_is_withheld():
    result = Result(1 / (sp.sin(C) ** 2 + sp.cos(C) ** 2 - 1), LOMAX.domain)
    with pytest.raises(sf.NoClosedFormError, match="a value at no point"):
        sf.Formula(Claim(result, check.information_of(LOMAX)))


def test_an_unconfirmed_result_says_so_wherever_it_is_shown(monkeypatch):
    model = sf.families.poisson()
    assert "confirmed" not in repr(model.fisher()) + model.fisher().code("c")
    monkeypatch.setattr(driver, "QUICK", replace(driver.QUICK, attempts=0))
    info = model.fisher()
    assert info.quick_check.verdict == "inconclusive"
    shown = [repr(info), info._repr_latex_(), sf.report(info), *map(info.code, ("c", "r"))]
    assert all("not confirmed" in text.lower() for text in shown)


def test_a_formula_that_is_wrong_only_where_its_cases_meet_disagrees():
    gapped = sp.Piecewise((1 / (C - 1), C > 2), ((C + 1) / (C**2 - 1), C < 2), (0, True))
    report = check.quick(Result(gapped, LOMAX.domain, (C > 1,)), check.expectation_of(LOMAX, X))
    assert "at c = 2," in report.detail


def test_an_integral_that_the_check_gives_up_on_is_kept():
    mean = sf.families.exponential().expect("sin(1/x)")
    assert "Not confirmed" in repr(mean)


def test_a_true_condition_of_a_double_sum_stays():
    pair = sf.Model(pdf="p^2*(1 - p)^n", over="n in 0..oo, y in 0..n", params="0 < p < 1")
    mean = pair.expect("t^y", given="t > 0").compile()
    assert mean(p=0.5, t=[1.5, 3]) == pytest.approx([2, np.nan], nan_ok=True)


def test_an_open_integral_that_diverges_in_places_does_not_disagree():
    frechet, gompertz = "b/x*(x/v)^-b*exp(-(x/v)^-b)", "2/(3*k)*exp(x/k - 2/3*(exp(x/k) - 1))"
    pdf, params = f"w*{frechet} + (1 - w)*{gompertz}", "0 < w < 1, v > 0, b > 0, k > 0"
    variance = sf.Model(pdf=pdf, over="x > 0", params=params).variance().compile()
    first, second = (
        (stats.invweibull(5).moment(n) + stats.gompertz(2 / 3).moment(n)) / 2 for n in (1, 2)
    )
    assert variance(w=0.5, v=1, b=5, k=1) == pytest.approx(second - first**2)
