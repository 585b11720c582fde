"""The checker catches formulas that are slightly or subtly wrong."""

from dataclasses import replace

import pytest
import sympy as sp
from model.cumulants.direct import d, p

import symfisher as sf
from symfisher import check
from symfisher.algebra.matrix.nodes import Symmetrizer, scalar_multiple

QUESTIONS = {
    "mean": lambda family: family.mean(),
    "information": lambda family: family.fisher(coordinates="vech"),
    "bound": lambda family: family.crlb(target="logdet(sigma)"),
    "inverse mean": lambda family: family.inverse_mean(),
    "variance function": lambda family: family.variance_function(),
    "entry": lambda family: family.crlb().entry("sigma[i, j]"),
    "segment": lambda family: family.by_mean().segment("C", "D").fisher(),
    "estimator": lambda family: family.by_mean().segment("C", "D").estimator("W").variance(),
    "weight": lambda family: family.by_mean().segment("C", "D").best_weight(),
}


def verdict(formula, expr, thorough=False):
    run = check.thorough if thorough else check.quick
    return run(replace(formula._claim.result, expr=expr), formula._claim.reference).verdict


@pytest.fixture(scope="module")
def family():
    return sf.families.noncentral_wishart(d, p, "a")


@pytest.mark.parametrize("name", QUESTIONS)
def test_a_factor_near_one(family, name):
    formula = QUESTIONS[name](family)
    assert formula.quick_check.ok
    wrong = scalar_multiple(1 + sp.Rational(1, 10**9), formula._claim.result.expr)
    assert verdict(formula, wrong) == verdict(formula, wrong, thorough=True) == "disagrees"


def test_matrices_in_the_wrong_order(family):
    a, sigma = (family.symbol(name) for name in ("a", "sigma"))
    assert verdict(family.mean(), p * sigma + a * sigma**2) == "disagrees"


def test_a_covariance_without_its_symmetrizer(family):
    formula = family.covariance()
    short = formula._claim.result.expr.xreplace({Symmetrizer(d): sp.Identity(d**2)})
    assert verdict(formula, short) == "disagrees"


def test_a_wrong_inverse_mean_map_fails_everything_in_the_mean():
    means = sf.families.wishart(d, p).by_mean()
    formula = means.fisher()
    reference = formula._claim.reference
    (chart,) = reference.family.charts
    # The information of this family does not change when the chart is scaled.
    doubled = replace(chart, values=(2 * chart.values[0],))
    misled = replace(reference, family=replace(reference.family, charts=(doubled,)))
    assert check.quick(formula._claim.result, misled).verdict == "disagrees"


def test_an_interval_that_is_too_wide_or_too_narrow():
    formula = (
        sf.families.wishart(d, p).segment(sf.circulant(d, (0, 1)), sf.identity(d))._source._ends
    )
    assert verdict(formula, sp.Tuple(-sp.S.Half, sp.S.Half)) == "disagrees"
    assert verdict(formula, sp.Tuple(-sp.oo, formula._claim.result.expr[1])) == "disagrees"


@pytest.mark.parametrize("base", [sf.tridiagonal(d, (-59, -100)), sf.circulant(d, (-59, -100))])
def test_an_interval_far_from_zero_is_found(base):
    direction = base.func(d, sp.Tuple(sp.Rational(3, 5), sp.S.One))
    line = sf.families.gaussian_covariance(d).segment(direction, base)
    assert line.fisher().verify().ok


def test_a_hessian_that_is_lost_in_rounding_refutes_no_condition():
    cumulant = "log(Sum(exp(s[i]), (i, 0, d - 1))) + exp(-100*(s[0] - s[1] - 7)^2)"
    assert sf.ExponentialFamily(cumulant=cumulant, params="s in R(d)").fisher().verify().ok
