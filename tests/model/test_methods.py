"""Which kind of model answers which method. The table is the one that the manual prints."""

import re
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest

import symfisher as sf
from symfisher import families

PAGE = Path(__file__).parents[2] / "docs" / "reference.md"
COVARIANCE = [[2, 1], [1, 3]]
FREE = "mu in R(d), C in PD(d)"
SIGNAL = {"params": "a, v > 0", "index": "i in 0..N-1"}

# For each kind: a model, a point of it, and a function of its observation.
KINDS = {
    "Density": (families.normal, {"mu": 1, "sigma": 2}, "x"),
    "Log-likelihood": (
        lambda: sf.Model(loglik="-(x - a)^2/(2*v) - log(v)/2", over="x", params="a, v > 0"),
        {"a": 1, "v": 2},
        "x",
    ),
    "Cumulant": (
        lambda: sf.ExponentialFamily(cumulant="exp(s) + exp(t)", params="s, t"),
        {"s": 0, "t": 1},
        "x1",
    ),
    "Several variables": (
        lambda: sf.Model(pdf="a*b*exp(-a*x - b*y)", over="x > 0, y > 0", params="a > 0, b > 0"),
        {"a": 1, "b": 2},
        "x",
    ),
    "Indexed": (lambda: sf.Gaussian(mean="a*i", cov="v", **SIGNAL), {"a": 1, "v": 2, "N": 20}, "y"),
    "Complex": (
        lambda: sf.Gaussian(mean="a*(1 + I)", cov="v", params="a, v > 0", complex=True),
        {"a": 1, "v": 2},
        "y_re",
    ),
    "One entry": (
        lambda: sf.Gaussian(mean="[a]", cov="[[v]]", params="a, v > 0"),
        {"a": 1, "v": 2},
        "y",
    ),
    "Vector": (
        lambda: sf.Gaussian(mean="mu", cov="C", params=FREE),
        {"mu": [1, 2], "C": COVARIANCE},
        "y[0]",
    ),
    "Wishart": (lambda: families.wishart("d", 3), {"sigma": COVARIANCE}, "X[0, 0]"),
    "Matrix cumulant": (
        lambda: sf.ExponentialFamily(cumulant="-3*logdet(-s)", params="s in -PD(d)"),
        {"s": -np.array(COVARIANCE)},
        "X[0, 0]",
    ),
    "Matrix segment": (
        lambda: families.gaussian_covariance(2).segment("ar1(2, 1/2)", "ar1(2, 1/2)"),
        {"theta": 0.3},
        "x[0]",
    ),
}


def data_for(kind):
    """A bare cumulant has no sample of its own, so its data come from a law that it describes."""
    rng = np.random.default_rng(0)
    if kind == "Log-likelihood":
        return rng.normal(size=40)
    if kind == "Cumulant":
        return {"x1": rng.poisson(1, 40), "x2": rng.poisson(3, 40)}
    source = "Wishart" if kind == "Matrix cumulant" else kind
    return model_of(source).sample(() if kind == "Indexed" else 40, KINDS[source][1], seed=0)


def arguments(kind, method):
    (_, at, g), params = KINDS[kind], [param.name for param in model_of(kind).params]
    entry = f"{params[0]}[0, 0]" if model_of(kind).params[0].is_Matrix else params[0]
    return {
        "are_orthogonal": lambda: (params[0], params[-1]),
        "censored": lambda: (0,),
        "efficient_information": lambda: (entry,),
        "estimator": lambda: () if kind == "Matrix segment" else (f"mean({g})",),
        "expect": lambda: (g,),
        "fit": lambda: (data_for(kind),),
        "grouped": lambda: ([0, 1],),
        "joint_cumulant": lambda: ((entry, entry), entry),
        "moment": lambda: (2,),
        "renyi": lambda: (0.5,),
        "sample": lambda: (3, at),
        "simulate": lambda: ("mle", at, 1 if kind == "Indexed" else 40, 3),
        "truncated": lambda: (0,),
    }.get(method, tuple)()


@cache
def model_of(kind):
    return KINDS[kind][0]()


def cells():
    """Each method of each row of the table, with each kind, and whether it is marked."""
    section = PAGE.read_text(encoding="utf-8").split("## Which model answers what")[1]
    header, _, *rows = re.findall(r"^\|(.*)\|$", section.split("\n## ")[0], re.MULTILINE)
    kinds = [kind.strip() for kind in header.split("|")[1:]]
    for methods, *marks in (row.split("|") for row in rows):
        for method in re.findall(r"`(\w+)`", methods):
            yield from ((k, method, mark.strip()) for k, mark in zip(kinds, marks, strict=True))


@pytest.mark.parametrize(("kind", "method", "mark"), list(cells()))
def test_a_cell_of_the_table(kind, method, mark):
    ask = getattr(model_of(kind), method)
    ask = partial(ask, n=3, first=2) if method == "order_statistics" else ask
    if mark == "✓":
        answer = ask(*arguments(kind, method))
        assert not isinstance(answer, sf.Formula) or (answer.quick_check.ok and answer.latex())
        return
    reasons = {"1": "density", "2": "scalar", "3": "cumulant", "4": "index", "5": "scalar"}
    reasons["6"] = "shortest way"
    with pytest.raises((sf.NoClosedFormError, sf.DeclarationError), match=reasons[mark]):
        ask(*arguments(kind, method))


def test_the_table_has_every_kind_and_every_question():
    changes = {"between", "fix", "from_source", "params", "reparametrize", "segment", "symbol"}
    changes |= {"regression", "code", "optimal_design"}
    of_few_parameters = {
        "best_weight",
        "interval",
        "limit",
        "orthogonal_parameter",
        "statistical_curvature",
    }
    of_few_parameters |= {"chapman_robbins", "sandwich"}
    public = {name for name in dir(sf.Model) if not name.startswith(("_", "plot"))}
    assert {method for _, method, _ in cells()} == public - changes - of_few_parameters
    assert {kind for kind, _, _ in cells()} == set(KINDS)
