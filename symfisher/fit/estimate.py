"""The result of a fit, and what follows from it by the delta method."""

from __future__ import annotations

import numbers
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import sympy as sp

from symfisher.errors import ArgumentError, NotRegularError
from symfisher.fit.tables import Summarised, Summary, figure
from symfisher.fit.targets import Targets
from symfisher.present import plots


@dataclass(frozen=True, repr=False, eq=False)
class Estimate(Summarised):
    """A function of the parameters at the fit, with its standard error by the delta method.

    For a list of targets, `estimate` and `se` are arrays and `cov` is their covariance matrix.
    """

    names: list[str]
    estimate: Any
    se: Any
    cov: Any
    level: float = 0.95

    @property
    def interval(self) -> tuple[Any, Any]:
        """The Wald interval at `level`."""
        return self.confint(self.level)

    def confint(self, level: float = 0.95) -> tuple[Any, Any]:
        """The lower and upper limits of the Wald interval."""
        return _wald(self.estimate, self.se, level)

    def _summary(self) -> Summary:
        values, errors = np.atleast_1d(self.estimate), np.atleast_1d(self.se)
        return Summary("", _rows(self.names, values, errors, self.level))


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Summarised):
    """A maximum of the likelihood. `estimate` and `se` are by name, in the order of `cov`.

    `n` counts the observations, with their weights, and `censored` those that are right-censored.
    Where the model is not regular at the estimate, standard errors and intervals are nan.
    """

    estimate: dict[str, float]
    loglik: float
    n: float
    censored: float
    information: str
    notes: tuple[str, ...]
    _root: Any
    _targets: Targets

    @property
    def cov(self) -> Any:
        """The inverse of the information in the whole sample."""
        return self._root @ self._root.T

    @property
    def se(self) -> dict[str, float]:
        return dict(zip(self.estimate, _lengths(self._root).tolist(), strict=True))

    @property
    def _is_regular(self) -> bool:
        return not np.isnan(self._root).any()

    def confint(self, level: float = 0.95) -> dict[str, tuple[float, float]]:
        """The Wald interval of each parameter."""
        return {name: _wald(self.estimate[name], se, level) for name, se in self.se.items()}

    def delta(self, target: Any, *, given: Any = None, level: float = 0.95) -> Estimate:
        """A function of the parameters, or a list of them. `given` has values for other names."""
        _quantile(level)
        point = np.array(list(self.estimate.values()))
        names, values, jacobian = self._targets.at(*self._targets.read(target, given), point)
        root = jacobian @ self._root
        if len(names) > 1 or isinstance(target, list | tuple):
            return Estimate(names, values, _lengths(root), root @ root.T, level)
        return Estimate(names, float(values[0]), float(_lengths(root)[0]), root @ root.T, level)

    def plot(self, *params: Any, levels: Any = (0.68, 0.95), ax: Any = None) -> Any:
        """Wald confidence ellipses for two parameters. It returns the Matplotlib axes."""
        if not self._is_regular:
            raise NotRegularError(self.notes[-1])
        axes = [sp.Symbol(name) for name in self.estimate]
        return plots.ellipses(list(self.estimate.values()), self.cov, axes, params, levels, ax)

    def summary(self, level: float = 0.95) -> str:
        """The table of estimates, standard errors and Wald intervals."""
        return self._summary(level).text()

    def _summary(self, level: float = 0.95) -> Summary:
        censored = f" ({self.censored:.10g} censored)" if self.censored else ""
        source = f"Standard errors are from the {self.information} information."
        return Summary(
            f"Maximum likelihood fit to {self.n:.10g} observation{'s' * (self.n != 1)}{censored}",
            _rows(self.estimate, self.estimate.values(), self.se.values(), level),
            [
                f"Log-likelihood {figure(self.loglik, 0.1)}." + f" {source}" * self._is_regular,
                *self.notes,
            ],
        )


def _lengths(root: Any) -> Any:
    return np.hypot.reduce(abs(root), axis=1)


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
