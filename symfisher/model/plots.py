"""The numbers behind the pictures that a model draws."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from symfisher.declare import Scope
from symfisher.errors import ArgumentError
from symfisher.fit import design, problem
from symfisher.fit.simulation import Simulation
from symfisher.model.fitting import fits
from symfisher.model.fitting.one_row import OneRow
from symfisher.model.fitting.survival import survival
from symfisher.model.formulas.formula import Formula
from symfisher.model.reading.arguments import Input, parameter
from symfisher.model.sources.base import Source
from symfisher.present import plots


def likelihood_curve(
    source: Source, data: Any, param: Input, between: Any, ax: Any, options: Mapping[str, Any]
) -> Any:
    params = source.scope.params
    if param is None and len(params) > 1:
        raise ArgumentError(f'Say which parameter to draw, as in param="{params[0]}".')
    place = 0 if param is None else params.index(parameter(source.scope, param))
    fit, one = fits.fit(source, data, **options), OneRow.of(source)
    rows = design.observed_data(one.law, data, *map(options.get, ("given", "weights", "event")))
    likelihood = problem.search_for(
        one.law, one.log_likelihood, rows, partial(survival, one.law)
    ).likelihood
    peak = np.array(list(fit.estimate.values()))

    @np.errstate(all="ignore")
    def along(grid: Any) -> Any:
        points = np.tile(peak, (len(grid), 1))
        points[:, place] = grid
        heights = likelihood.values(points)
        return np.where(np.isfinite(heights), heights, np.nan)

    curvature = np.linalg.inv(fit.cov)[place, place]
    return plots.likelihood_curve(along, params[place], peak[place], curvature, between, ax)


def ellipses(
    scope: Scope, bound: Formula, at: Mapping[str, Any], params: Any, levels: Any, ax: Any
) -> Any:
    values = {scope.symbol(name): value for name, value in at.items()}
    if missing := [p for p in scope.params if p not in values]:
        raise ArgumentError(f"at= needs a value for each parameter, and lacks {missing[0]}.")
    covariance = bound.compile()(**{s.name: v for s, v in values.items()})
    centre = [values[param] for param in scope.params]
    return plots.ellipses(centre, covariance, scope.params, params, levels, ax)


def variances(scope: Scope, sizes: Sequence[int], runs: Sequence[Simulation], ax: Any) -> Any:
    if not runs:
        raise ArgumentError("n= takes a list of sample sizes, as in n=[5, 10, 20].")
    params = {param.name: param for param in scope.params}
    targets = [params.get(name, sp.Symbol(name)) for name in runs[0].names]
    table = np.array([np.column_stack([r.variance, r.variance_se, r.bound]) for r in runs])
    simulated, errors, bounds = table.transpose(2, 0, 1)
    return plots.variances(sizes, simulated, errors, bounds, targets, ax)
