"""Segments against 25-digit values that were computed from eigenvalues and Newton's method."""

import json
from pathlib import Path

import mpmath
import pytest
import sympy as sp
from model.cumulants.direct import d, ends

import symfisher as sf

CASES = json.loads(Path(__file__).with_name("segments.json").read_text())


def exact(rows):
    return sp.Matrix(rows).applyfunc(sp.Rational)


def segment_of(case):
    size = d if "structure" in case else len(case["C"])
    if case["family"] == "gaussian":
        family = sf.families.gaussian_covariance(size)
    elif case["family"] == "wishart":
        family = sf.families.wishart(size, case["p"])
    else:
        family = sf.families.noncentral_wishart(size, case["p"], exact(case["a"])).by_mean()
    if "structure" in case:
        direction = getattr(sf, case["structure"])(d, bands=(0, 1))
        return family.segment(direction, sf.identity(d)), {"d": case["d"]}
    return family.segment(exact(case["C"]), exact(case["D"])), {}


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_information_and_interval(case):
    line, sizes = segment_of(case)
    wanted = [float(end.replace("oo", "inf")) for end in case["interval"]]
    assert ends(line.interval(), **sizes) == pytest.approx(wanted, rel=1e-14)
    theta = float(sp.Rational(case["theta"]))
    tolerance = 1e-11 + 1e-14 / min(abs(end - theta) for end in wanted)
    central = case["family"] != "noncentral_wishart"
    for form in ["trace", "logdet", "eigenvalues", "closed"] if central else [None]:
        found = line.fisher(form=form).compile()(theta=theta, **sizes)
        assert found == pytest.approx(float(case["information"]), rel=tolerance)


@pytest.mark.parametrize("case", CASES[2::4], ids=[case["name"] for case in CASES[2::4]])
def test_every_digit_in_mpmath(case):
    line, sizes = segment_of(case)
    with mpmath.workdps(30):
        found = line.fisher().compile("mpmath")(theta=case["theta"], **sizes)
        assert abs(found / mpmath.mpf(case["information"]) - 1) < 1e-23


@pytest.mark.parametrize("case", [c for c in CASES if "C" in c and "a" not in c][::2])
def test_matrices_passed_to_the_compiled_formula(case):
    information = sf.families.wishart(d, "p").segment("C", "D").fisher().compile()
    theta, shape = (float(sp.Rational(x)) for x in (case["theta"], case.get("p", "1/2")))
    found = information(C=exact(case["C"]), D=exact(case["D"]), theta=theta, p=shape)
    assert found == pytest.approx(float(case["information"]), rel=1e-9)
