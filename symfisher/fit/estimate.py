"""The result of a fit, and what follows from it by the delta method."""

from __future__ import annotations

import numbers
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from symfisher.errors import ArgumentError, NotRegularError
from symfisher.fit.arrays import Array
from symfisher.fit.parameters import shape_for_user
from symfisher.fit.tables import Summarised, Summary, figure
from symfisher.fit.targets import TargetReader
from symfisher.present import plots


@dataclass(frozen=True, repr=False, eq=False)
class Estimate(Summarised):
    """A function of the parameters at the fit, with its standard error by the delta method.

    For a list of targets, a vector or a matrix, `estimate` and `se` are arrays. `cov` is the
    covariance matrix of their entries, in the order of `names`.
    """

    names: list[str]
    estimate: Any
    se: Any
    cov: Array
    level: float = 0.95

    @property
    def interval(self) -> tuple[Any, Any]:
        """The Wald interval at `level`."""
        return self.confint(self.level)

    def confint(self, level: float = 0.95) -> tuple[Any, Any]:
        """The lower and upper limits of the Wald interval."""
        return _wald(self.estimate, self.se, level)

    def _summary(self) -> Summary:
        values, errors = np.ravel(self.estimate), np.ravel(self.se)
        return Summary("", _rows(self.names, values, errors, self.level))


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Summarised):
    """A maximum of the likelihood, or with `adjust` the root of that adjusted score.

    `estimate` and `se` have a number or an array for each name.
    `n` counts the observations, with their weights, and `censored` those that are right-censored.
    Where the model is not regular at the estimate, standard errors and intervals are nan.
    """

    loglik: float
    n: float
    censored: float
    information: str
    adjust: str | None
    notes: tuple[str, ...]
    _point: Array
    _root: Array
    _targets: TargetReader

    @property
    def names(self) -> list[str]:
        """The free entries of the parameters, in the order of `cov`."""
        return self._targets.parameters.names

    @property
    def cov(self) -> Array:
        """The inverse of the information in the whole sample."""
        return self._root @ self._root.T

    @cached_property
    def estimate(self) -> dict[str, Any]:
        return self._by_name(self._targets.parameters.values(self._point).values())

    @cached_property
    def se(self) -> dict[str, Any]:
        return self._by_name(_lengths(x, 0) for x in self._targets.parameters.steps(self._root.T))

    def _by_name(self, parts: Iterable[Array]) -> dict[str, Any]:
        pairs = zip(self._targets.parameters.symbols, parts, strict=True)
        return {x.name: _shaped(part, shape_for_user(x, part.shape)) for x, part in pairs}

    @property
    def _is_regular(self) -> bool:
        return not np.isnan(self._root).any()

    def confint(self, level: float = 0.95) -> dict[str, tuple[Any, Any]]:
        """The Wald interval of each parameter."""
        return {name: _wald(self.estimate[name], se, level) for name, se in self.se.items()}

    def delta(self, target: Any, *, given: Any = None, level: float = 0.95) -> Estimate:
        """A function of the parameters, or a list of them. `given` has values for other names."""
        _quantile(level)
        function = self._targets.read(target, given)
        names, values, jacobian = function.linear(self._point)
        root = jacobian @ self._root
        shape = (-1,) if isinstance(target, list | tuple) else function.shape(self._point)
        estimate, se = _shaped(values, shape), _shaped(_lengths(root), shape)
        return Estimate(names, estimate, se, root @ root.T, level)

    def plot(self, *params: Any, levels: Any = (0.68, 0.95), ax: Any = None) -> Any:
        """Wald confidence ellipses for two parameters or entries, on the axes that it returns."""
        if not self._is_regular:
            raise NotRegularError(self.notes[-1])
        names, values, root = self._targets.parameters.table(self._point, self._root)
        chosen = self._targets.parameters.entries_named(params)
        return plots.ellipses(values, root @ root.T, names, chosen, levels, ax)

    def summary(self, level: float = 0.95) -> str:
        """The table of estimates, standard errors and Wald intervals."""
        return self._summary(level).text()

    def _summary(self, level: float = 0.95) -> Summary:
        names, values, root = self._targets.parameters.table(self._point, self._root)
        censored = f" ({self.censored:.10g} censored)" if self.censored else ""
        method = f"{self.adjust.title()}-adjusted" if self.adjust else "Maximum likelihood"
        source = f"Standard errors are from the {self.information} information."
        return Summary(
            f"{method} fit to {self.n:.10g} observation{'s' * (self.n != 1)}{censored}",
            _rows(names, values, _lengths(root), level),
            [
                f"Log-likelihood {figure(self.loglik, 0.1)}." + f" {source}" * self._is_regular,
                *self.notes,
            ],
        )


def _lengths(root: Array, axis: int = 1) -> Array:
    return np.hypot.reduce(abs(root), axis=axis)


def _shaped(values: Array, shape: tuple[int, ...]) -> float | Array:
    return np.reshape(values, shape) if shape else float(values.item())


def _quantile(level: Any) -> float:
    is_real: Any = isinstance(level, numbers.Real)
    if not (is_real and 0 < level < 1):
        raise ArgumentError(f"The level is a probability such as 0.95, so it cannot be {level!r}.")
    return -NormalDist().inv_cdf((1 - float(level)) / 2)


def _wald(estimate: Any, se: Any, level: float) -> tuple[Any, Any]:
    reach = _quantile(level) * se
    return estimate - reach, estimate + reach


def _rows(
    names: Iterable[str], values: Iterable[float], errors: Iterable[float], level: float
) -> list[list[str]]:
    rows = [
        [name, figure(value, se), figure(se), *(figure(end, se) for end in _wald(value, se, level))]
        for name, value, se in zip(names, values, errors, strict=True)
    ]
    percent = f"{100 * float(level):g}%"
    return [["", "estimate", "std. error", f"{percent} lower", f"{percent} upper"], *rows]
