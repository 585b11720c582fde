"""The options that make a regression of a model."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from symfisher.cli.arguments import UsageError, text

if TYPE_CHECKING:
    from symfisher.model import Model


def configure(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("a regression", "These options may be repeated.")
    for option, metavar, meaning in (
        ("--predictor", "NAME=EXPR", 'a symbol that differs by row: "mu=exp(X*b)"'),
        ("--coefficients", "DOMAIN", 'the new unknowns: "b in R(k)"'),
        ("--design", "DOMAIN", 'the new known symbols: "X in R(N, k)"'),
    ):
        group.add_argument(option, action="append", type=text, metavar=metavar, help=meaning)


def applied(model: Model, options: Namespace) -> Model:
    if not (options.predictor or options.coefficients or options.design):
        return model
    clauses = [clause.partition("=") for clause in options.predictor or ()]
    predictors = {name.strip(): meaning for name, _, meaning in clauses if meaning.strip()}
    if not clauses or len(predictors) < len(clauses):
        raise UsageError('--predictor gives each symbol once, as in --predictor "mu=exp(X*b)".')
    params, given = (", ".join(x) if x else None for x in (options.coefficients, options.design))
    return model.regression(predictors, params, given=given)
