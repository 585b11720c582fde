"""Each question to a model with matrices gets a checked answer or a clear refusal."""

from dataclasses import replace

import numpy as np
import pytest
import sympy as sp

import symfisher as sf
from symfisher.check.matrices.checks import examine

MODELS = {
    "free": lambda: sf.Gaussian(mean="mu", cov="C", params="mu in R(d), C in PD(d)"),
    "scalars": lambda: sf.Gaussian(mean="mu", cov="ar1(N, r)", params="mu, -1 < r < 1"),
    "dirichlet": lambda: sf.families.dirichlet("K"),
    "categorical": lambda: sf.families.categorical("K"),
    "cumulant": lambda: sf.families.wishart("d", "p"),
    "segment": lambda: MODELS["free"]().fix("mu").segment(sf.ones("d"), sf.identity("d")),
}
CHANGES = {"between", "fix", "from_source", "params", "reparametrize", "segment", "symbol"}


def arguments(model):
    first, last, data = model.params[0].name, model.params[-1].name, np.ones((5, 2))
    return {
        "are_orthogonal": (first, last),
        "censored": (0,),
        "efficient_information": (first,),
        "estimator": ("mean(y)",),
        "expect": ("y",),
        "fit": (data,),
        "orthogonal_parameter": (first,),
        "sample": (3, {first: 1}),
        "simulate": ("mean(y)", {first: 1}, 10),
        "truncated": (0,),
    }


@pytest.mark.parametrize("name", MODELS)
def test_no_method_fails_from_inside(name):
    model, answered = MODELS[name](), set()
    for method in dir(sf.Model):
        if method.startswith(("_", "plot")) or method in CHANGES:
            continue
        try:
            answer = getattr(model, method)(*arguments(model).get(method, ()))
        except sf.SymfisherError as error:
            assert not isinstance(error, sf.CheckFailedError), method
            continue
        answered.add(method)
        if isinstance(answer, sf.Formula):
            assert answer.quick_check.ok, method
            assert answer.latex()
    assert answered >= {"fisher", "crlb", "mean", "variance", "are_orthogonal"}


@pytest.mark.parametrize("name", ["scalars", "dirichlet", "categorical"])
def test_the_check_rejects_a_result_that_is_slightly_wrong(name):
    model = MODELS[name]()
    for method in ("fisher", "crlb", "score", "mean", "variance", "entropy", "kl"):
        formula = getattr(model, method)()
        wrong = replace(
            formula._claim.result, expr=formula._claim.result.expr * sp.Rational(1000001, 10**6)
        )
        assert examine(wrong, formula._claim.reference, False).verdict == "disagrees", method
