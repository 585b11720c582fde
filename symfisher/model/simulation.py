"""Reading the arguments of `simulate`: what is applied to each sample, and what it is held to."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from symfisher import present
from symfisher.declare import names
from symfisher.derive.shapes import as_matrix
from symfisher.errors import FitError, NoClosedFormError, NotRegularError
from symfisher.evaluate.arguments import keyword_for
from symfisher.fit import design, problem
from symfisher.fit.data import Data
from symfisher.fit.draws.sampler import Sampler, require_room, whole_number
from symfisher.fit.simulation import Goal, Study, maximum_likelihood
from symfisher.model.estimators import finding
from symfisher.model.estimators.estimator import Estimator
from symfisher.model.estimators.sample_means import OfSampleMeans
from symfisher.model.fitting.one_row import OneRow
from symfisher.model.reading.arguments import sample_size
from symfisher.model.sources.base import Source
from symfisher.precision import users_precision

_NO_BOUND = (NotRegularError, NoClosedFormError, FitError)


def study(source: Source, estimator: Any, at: Any, n: Any, target: Any) -> Study:
    one = OneRow.of(source, "simulate")
    is_mle = isinstance(estimator, str) and estimator.strip().lower() == "mle"
    if not is_mle and (not callable(estimator) or isinstance(estimator, sp.Basic)):
        is_taken = names.find("n", [symbol.name for symbol in source.scope.symbols])
        counted = sample_size(source.scope, whole_number(n, "n", 1) if is_taken else "n")
        estimator = finding.estimator(source, estimator, None, *counted)
    if isinstance(estimator, Estimator):
        one = _with_givens_of(estimator, one)
        n = int(estimator._law.size) if n is None and estimator._law.size.is_Integer else n

    plan = design.planned_data(one.law, at)
    n = whole_number(1 if n is None and plan.varying else n, "n", 1)
    require_room(n * len(plan), "n")
    rows = plan.take(np.tile(np.arange(len(plan)), n))
    sampler = Sampler(one.law, one.log_likelihood, plan)
    is_ours = (
        isinstance(estimator, Estimator)
        and isinstance(estimator._law, OfSampleMeans)
        and estimator._law.sampling.source.law == one.source.law
    )
    goal = _own_mean(estimator, rows) if is_ours and target is None else _goal(one, rows, target)
    if is_mle:
        apply = _mle(one, rows, target)
    elif isinstance(estimator, Estimator):
        apply = _on_batches(estimator, rows)
    else:
        apply = partial(map, users_precision()(estimator))
    return Study(sampler, apply, goal, n)


def _with_givens_of(estimator: Estimator, one: OneRow) -> OneRow:
    domain, scope = one.law.domain, estimator._law.scope
    taken = [symbol.name for symbol in (*domain.symbols, *scope.params)]
    own = (v for v in scope.domain.variables if v.symbol.name not in taken)
    domain = domain.extended(*(v for v in own if v.symbol != estimator._law.size))
    return replace(one, law=replace(one.law, domain=domain))


def _goal(one: OneRow, rows: Data, target: Any) -> Goal:
    params, targets = one.law.params, one.targets(rows)
    truth = np.array([rows.columns[param] for param in params])
    labels, values, slopes = targets.at(*targets.read(params if target is None else target), truth)
    try:
        with np.errstate(all="ignore"):
            return Goal(labels, values, ((slopes @ one.expected_root(rows)) ** 2).sum(axis=1))
    except _NO_BOUND as error:
        return Goal(labels, values, np.full(len(labels), np.nan), (f"There is no bound. {error}",))


def _own_mean(estimator: Estimator, rows: Data) -> Goal:
    labels = [present.text_of(entry) for entry in as_matrix(estimator.expr)]
    values = {symbol.name: value for symbol, value in rows.columns.items()}
    values |= {estimator._law.size.name: len(rows)} if estimator._law.size.is_Symbol else {}
    means = np.full(len(labels), np.nan)
    try:
        means = np.ravel(_with_values(estimator.mean().compile(), values)())
        formula = estimator.bound()
    except _NO_BOUND as error:
        return Goal(labels, means, means * np.nan, (f"There is no bound. {error}",))
    bounds = np.atleast_2d(_with_values(formula.compile(), values)()).diagonal()
    kind = "" if formula.is_exact else ", as approximated for large n"
    return Goal(labels, means, bounds, (f"The target is the estimator's own mean{kind}.",))


def _with_values(function: Callable[..., Any], values: dict[str, Any]) -> Callable[..., Any]:
    taken = inspect.signature(function).parameters
    return partial(function, **{n: v for n, v in values.items() if keyword_for(n) in taken})


def _on_batches(estimator: Estimator, rows: Data) -> Callable[[Any], Any]:
    values = {symbol.name: value for symbol, value in rows.columns.items()}
    compiled, observation = _with_values(estimator.compile(), values), estimator._law.scope.support
    return lambda batch: compiled(**{observation.symbols[0].name: batch})


@np.errstate(all="ignore")
def _mle(one: OneRow, rows: Data, target: Any) -> Callable[[Any], Any]:
    law, targets = one.law, one.targets(rows)
    known = {symbol: value for symbol, value in rows.columns.items() if symbol not in law.params}
    # Zeros stand in for the observations, so that the likelihood is ready for them.
    blank = replace(rows, columns={law.support.symbols[0]: np.zeros(len(rows)), **known})
    design.require_enough(law, blank)
    search = problem.search_for(law, one.log_likelihood, blank)
    fitted = maximum_likelihood(search, np.array([rows.columns[param] for param in law.params]))
    if target is None:
        return partial(map, fitted)
    function = targets.function(*targets.read(target))
    return partial(map, lambda sample: function(fitted(sample))[:, 0])
