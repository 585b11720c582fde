"""The pictures that a model draws. Each takes Matplotlib axes as `ax`, and returns them."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from symfisher.errors import ArgumentError
from symfisher.fit import design, problem
from symfisher.model import changes
from symfisher.model.base import Source
from symfisher.model.bounding import Bounding
from symfisher.model.fitting import Fitting
from symfisher.model.one_row import OneRow
from symfisher.model.survival import survival
from symfisher.present import plots


class Plotting(Bounding, Fitting):
    def plot(self, /, *, ax: Any = None, entry: Any = None, **values: Any) -> Any:
        """The information against the parameters; for a segment, across its interval."""
        return self.fisher().plot(ax=ax, entry=entry, **values)

    def plot_likelihood(
        self,
        data: Any,
        param: Source = None,
        *,
        between: tuple[float, float] | None = None,
        ax: Any = None,
        **options: Any,
    ) -> Any:
        """The log-likelihood of the data, with the parabola of the observed information.

        Other parameters than `param` stay at their estimates. `options` are those of `fit`.
        """
        params = self._scope.params
        if param is None and len(params) > 1:
            raise ArgumentError(f'Say which parameter to draw, as in param="{params[0]}".')
        place = 0 if param is None else params.index(changes.parameter(self._scope, param))
        fit, one = self.fit(data, **options), OneRow.of(self)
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

    def plot_ellipse(
        self,
        at: dict[str, Any],
        n: Source = 1,
        params: Any = (),
        *,
        levels: Any = (0.68, 0.95),
        ax: Any = None,
    ) -> Any:
        """Where an efficient estimator of two parameters falls, from `n` observations at `at`."""
        values = {self._scope.symbol(name): value for name, value in at.items()}
        if missing := [p for p in self._scope.params if p not in values]:
            raise ArgumentError(f"at= needs a value for each parameter, and lacks {missing[0]}.")
        covariance = self.crlb(n=n).compile()(**{s.name: v for s, v in values.items()})
        centre = [values[param] for param in self._scope.params]
        return plots.ellipses(centre, covariance, self._scope.params, params, levels, ax)

    def plot_simulation(
        self, estimator: Any, at: Any, n: Any, *, ax: Any = None, **options: Any
    ) -> Any:
        """An estimator's simulated variance against its bound, for each sample size in `n`.

        `options` are those of `simulate`.
        """
        sizes = np.atleast_1d(n).tolist()
        runs = [self.simulate(estimator, at, size, **options) for size in sizes]
        if not runs:
            raise ArgumentError("n= takes a list of sample sizes, as in n=[5, 10, 20].")
        params = {param.name: param for param in self._scope.params}
        targets = [params.get(name, sp.Symbol(name)) for name in runs[0].names]
        table = np.array([np.column_stack([r.variance, r.variance_se, r.bound]) for r in runs])
        simulated, errors, bounds = table.transpose(2, 0, 1)
        return plots.variances(sizes, simulated, errors, bounds, targets, ax)
