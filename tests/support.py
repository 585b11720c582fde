"""What tests of several layers share: values by SymPy alone, and a few textbook models."""

import json
from pathlib import Path

import numpy as np
import sympy as sp

import symfisher as sf
from symfisher.declare import read_scope

DECLARATION = ("pdf", "logpdf", "over", "params", "given")


def reference_cases():
    """Models with their information by quadrature alone."""
    files = sorted((Path(__file__).parent / "reference").glob("*models.json"))
    return [case for file in files for case in json.loads(file.read_text())]


def declared(case):
    return sf.Model(**{key: case[key] for key in DECLARATION if case.get(key)})


def value(formula, **point):
    """The formula's `expr` at the point, by SymPy alone, with its named parts put back."""
    expr = sp.sympify(formula)
    for symbol, meaning in reversed(getattr(formula, "where", {}).items()):
        expr = expr.subs(symbol, meaning)
    numbers = {s: sp.Rational(str(point[s.name])) for s in expr.free_symbols}
    result = expr.subs(numbers).doit().evalf(25)
    return np.array(result.tolist(), dtype=float) if result.is_Matrix else float(result)


def assert_close(got, want, tolerance=1e-11):
    np.testing.assert_allclose(np.squeeze(got), np.squeeze(want), rtol=tolerance, atol=1e-14)


def assert_formula(formula, want, **point):
    """Both as SymPy evaluates it and as compiled, and the quick check must have agreed."""
    assert formula.quick_check.ok, formula.quick_check
    assert_close(value(formula, **point), want)
    assert_close(
        formula.compile()(**{k: float(sp.Rational(str(v))) for k, v in point.items()}), want
    )


def reader(declaration):
    """A domain, and a function that reads expressions in its symbols."""
    scope = read_scope("unused", given=declaration)
    return scope.domain, lambda text: scope.read(text, "expression")


def assert_reads(formula, text):
    """The formula is this very expression, and not merely equal to it."""
    expr = sp.sympify(formula)
    assert expr == sp.sympify(text, locals={s.name: s for s in expr.free_symbols}), expr


def stated(formula):
    return {str(condition) for condition in formula.conditions}


def weibull():
    pdf = "k/lam*(x/lam)^(k-1)*exp(-(x/lam)^k)"
    return sf.Model(pdf=pdf, over="x > 0", params="k > 0, lam > 0")


def normal():
    pdf = "exp(-(x - mu)^2/(2*s^2))/(s*sqrt(2*pi))"
    return sf.Model(pdf=pdf, over="x", params="mu, s > 0")


def gamma():
    return sf.Model(pdf="b^a*x^(a - 1)*exp(-b*x)/gamma(a)", over="x > 0", params="a > 0, b > 0")


def beta():
    pdf = "x^(a - 1)*(1 - x)^(b - 1)/beta(a, b)"
    return sf.Model(pdf=pdf, over="0 < x < 1", params="a > 0, b > 0")


def exponential():
    return sf.Model(pdf="lam*exp(-lam*x)", over="x > 0", params="lam > 0")


def poisson():
    return sf.Model(pdf="lam^x*exp(-lam)/x!", over="x in 0..oo", params="lam > 0")


def gev():
    pdf = "(1 + xi*(x - mu)/s)^(-1/xi - 1)*exp(-(1 + xi*(x - mu)/s)^(-1/xi))/s"
    return sf.Model(pdf=pdf, over="1 + xi*(x - mu)/s > 0", params="mu, s > 0, xi")
