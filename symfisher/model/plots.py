"""The numbers behind the pictures that a model draws."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from symfisher import present
from symfisher.declare import Scope
from symfisher.errors import ArgumentError
from symfisher.fit.data import DataTable
from symfisher.fit.parameters import Parameters
from symfisher.fit.shapes import read_matrices
from symfisher.fit.simulation import Simulation
from symfisher.fit.tables import listed
from symfisher.model.fitting import fits
from symfisher.model.fitting.records import Sample, records_of
from symfisher.model.formulas.formula import Formula
from symfisher.model.reading.arguments import Input
from symfisher.model.sources.base import Source
from symfisher.present import plots


def likelihood_curve(
    source: Source, data: Any, param: Input, between: Any, ax: Any, options: Mapping[str, Any]
) -> Any:
    if options.get("adjust") is not None:
        raise ArgumentError("The curve is drawn about the maximum, so leave adjust= out.")
    fit = fits.fit(source, data, **options)
    names = fit.names
    if param is None and len(names) > 1:
        raise ArgumentError(f'Say which parameter to draw, as in param="{names[0]}".')
    found = Sample(
        source, records_of(source, data, *map(options.get, ("given", "weights", "event")))
    )
    spelt = present.text_of(source.scope.read(param or names[0], "param"))
    name, *others = found.parameters.entries_named([spelt])
    if others or name not in names:
        raise ArgumentError(f"param= takes one of {listed(names)}, not {spelt}.")
    likelihood, peak, place = found.likelihood(), fit._point, names.index(name)

    @np.errstate(all="ignore")
    def along(grid: Any) -> Any:
        points = np.tile(peak, (len(grid), 1))
        points[:, place] = grid
        heights = likelihood.values(points)
        return np.where(np.isfinite(heights), heights, np.nan)

    curvature = np.linalg.inv(fit.cov)[place, place]
    return plots.likelihood_curve(along, sp.Symbol(name), peak[place], curvature, between, ax)


def ellipses(
    scope: Scope, bound: Formula, at: Mapping[str, Any], params: Any, levels: Any, ax: Any
) -> Any:
    values = {scope.symbol(name): value for name, value in at.items()}
    if missing := [p for p in scope.params if p not in values]:
        raise ArgumentError(f"at= needs a value for each parameter, and lacks {missing[0]}.")
    covariance = bound.compile()(**{s.name: v for s, v in values.items()})
    table = DataTable({symbol.name: value for symbol, value in values.items()}, 1, "at=")
    known = read_matrices(table, [m for m in scope.domain.matrices if m.symbol in values])
    parameters = Parameters(scope.params, scope.domain, known)
    centre = parameters.point({p: table.numbers(p.name) for p in scope.params} | known)
    names, chosen = parameters.names, parameters.entries_named(params)
    return plots.ellipses(centre, covariance, names, chosen, levels, ax)


def variances(scope: Scope, sizes: Sequence[int], runs: Sequence[Simulation], ax: Any) -> Any:
    if not runs:
        raise ArgumentError("n= takes a list of sample sizes, as in n=[5, 10, 20].")
    params = {param.name: param for param in scope.params}
    targets = [params.get(name, sp.Symbol(name)) for name in runs[0].names]
    table = np.array([np.column_stack([r.variance, r.variance_se, r.bound]) for r in runs])
    simulated, errors, bounds = table.transpose(2, 0, 1)
    return plots.variances(sizes, simulated, errors, bounds, targets, ax)
