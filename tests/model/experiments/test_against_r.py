"""Fits of regressions beside those of glm, VGAM and survreg, which make_regressions.R recorded."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import symfisher as sf

RECORD = json.loads((Path(__file__).parents[2] / "reference" / "regressions.json").read_text())
DESIGN = np.column_stack([np.ones(len(RECORD["z"])), RECORD["z"]])

ONE, TWO = "u in R(q)", "u in R(q), v in R(q)"
LINKS = {
    "logit": ("bernoulli", {"p": "sigmoid(X*u)"}, ONE),
    "probit": ("bernoulli", {"p": "Phi(X*u)"}, ONE),
    "cloglog": ("bernoulli", {"p": "1 - exp(-exp(X*u))"}, ONE),
    "poisson": ("poisson", {"mu": "exp(X*u)"}, ONE),
    "normal": ("normal", {"mu": "X*u", "sigma": "exp(X*v)"}, TWO),
    "gamma": ("gamma", {"scale": "exp(X*u - s)", "a": "exp(s)"}, f"{ONE}, s"),
    "negative binomial": ("negative_binomial", {"mu": "exp(X*u)", "r": "exp(s)"}, f"{ONE}, s"),
    "inverse Gaussian": ("inverse_gaussian", {"mu": "exp(X*u)", "lam": "exp(s)"}, f"{ONE}, s"),
    "beta": ("beta", {"a": "exp(s)*sigmoid(X*u)", "b": "exp(s)*sigmoid(-X*u)"}, f"{ONE}, s"),
    "zero-inflated Poisson": (
        "zero_inflated_poisson",
        {"w": "sigmoid(X*u)", "lam": "exp(X*v)"},
        TWO,
    ),
    "Cauchy": ("cauchy", {"loc": "X*u", "scale": "exp(s)"}, f"{ONE}, s"),
    "Gumbel": ("gumbel", {"mu": "X*u", "beta": "exp(X*v)"}, TWO),
    "Student": ("student_t", {"mu": "X*u", "sigma": "exp(s)", "nu": "exp(exp(t))"}, f"{ONE}, s, t"),
    "Rayleigh": ("rayleigh", {"scale": "exp(X*u)"}, ONE),
    "generalised Pareto": ("gpd", {"sigma": "exp(X*u)", "xi": "t"}, f"{ONE}, t"),
    "GEV": ("gev", {"mu": "X*u", "sigma": "exp(s)", "xi": "t"}, f"{ONE}, s, t"),
    "Weibull": ("weibull", {"lam": "exp(X*u)", "k": "exp(-s)"}, f"{ONE}, s"),
    "lognormal": ("lognormal", {"mu": "X*u", "sigma": "exp(s)"}, f"{ONE}, s"),
    "log-logistic": ("log_logistic", {"alpha": "exp(X*u)", "beta": "exp(-s)"}, f"{ONE}, s"),
}


# Here VGAM does not report the expected information, so quadrature decides. Each is row i's law.
DISPUTED = {
    "Student": lambda p, x: stats.t(np.exp(np.exp(p[3])), x @ p[:2], np.exp(p[2])),
    "Rayleigh": lambda p, x: stats.rayleigh(0, np.exp(x @ p)),
}


def errors_by_quadrature(law, point):
    steps = 1e-5 * np.eye(len(point))

    def products(level):
        y = law(point, DESIGN).ppf(level)
        gaps = [law(point + h, DESIGN).logpdf(y) - law(point - h, DESIGN).logpdf(y) for h in steps]
        return np.array(gaps) @ np.array(gaps).T / 2e-5**2

    def by_odds(t):
        level = 1 / (1 + np.exp(-t))
        return products(level) * level * (1 - level)

    grid = np.linspace(-25, 25, 101)
    return np.sqrt(
        np.linalg.inv(integrate.trapezoid(list(map(by_odds, grid)), grid, axis=0)).diagonal()
    )


@pytest.mark.parametrize("name", RECORD["cases"])
def test_estimates_and_standard_errors(name):
    case, (family, predictors, params) = RECORD["cases"][name], LINKS[name]
    model = getattr(sf.families, family)().regression(predictors, params, given="X in R(N, q)")
    kind = "observed" if "event" in case else "expected"
    fit = model.fit(case["y"], kind, event=case.get("event"), given={"X": DESIGN})
    assert_allclose(np.hstack(list(fit.estimate.values())), case["estimate"], rtol=1e-5, atol=1e-6)
    errors = case["se"]
    if name in DISPUTED:
        errors = errors_by_quadrature(DISPUTED[name], np.array(case["estimate"]))
        assert not np.allclose(errors, case["se"], rtol=0.05)
    assert_allclose(np.hstack(list(fit.se.values())), errors, rtol=1e-5)
