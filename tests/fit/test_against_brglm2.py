"""Adjusted fits beside those of R's brglm2, which make_adjusted_fits.R recorded."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import symfisher as sf

RECORD = json.loads((Path(__file__).parents[1] / "reference" / "adjusted_fits.json").read_text())

MODELS = {
    "logit": ("binom", {"p": "sigmoid(X*b)"}, ""),
    "probit": ("binom", {"p": "Phi(X*b)"}, ""),
    "cloglog": ("binom", {"p": "1 - exp(-exp(X*b))"}, ""),
    "poisson": ("poisson", {"mu": "exp(X*b)"}, ""),
    "poisson by its root": ("poisson", {"mu": "exp(2*log(X*b))"}, ""),
    "gamma": ("gamma", {"scale": "phi*exp(X*b)", "a": "1/phi"}, ", phi > 0"),
    "gamma by its shape": ("gamma", {"scale": "exp(X*b)/s", "a": "s"}, ", s > 0"),
    "gamma by its log dispersion": ("gamma", {"scale": "exp(X*b + s)", "a": "exp(-s)"}, ", s"),
    "gamma by its rate": ("gamma", {"scale": "phi/(X*b)", "a": "1/phi"}, ", phi > 0"),
    "inverse Gaussian": ("inverse_gaussian", {"mu": "exp(X*b)", "lam": "1/phi"}, ", phi > 0"),
    "normal": ("normal", {"mu": "X*b", "sigma": "sqrt(phi)"}, ", phi > 0"),
}


@cache
def model_of(name):
    family, predictors, more = MODELS[name]
    row = getattr(sf.families, family)()
    return row.regression(predictors, f"b in R(q){more}", given="X in R(N, q)")


@pytest.mark.parametrize("kind", ["mean", "median"])
@pytest.mark.parametrize("name", RECORD["cases"])
def test_estimates_and_standard_errors(name, kind):
    case = RECORD["cases"][name]
    given = {"X": np.transpose(RECORD["columns"][case["design"]])}
    given |= {"n": case["trials"]} if "trials" in case else {}
    fit = model_of(name.partition(",")[0]).fit(case["y"], given=given, adjust=kind)
    for field in ("estimate", "se"):
        found = np.hstack(list(getattr(fit, field).values()))
        assert_allclose(found, case[kind][field], rtol=1e-7, atol=1e-8)
