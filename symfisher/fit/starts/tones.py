"""Start values for frequencies and phases, whose likelihood has a peak in every cycle."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symfisher.fit.arrays import ArrayFunction
from symfisher.fit.coordinates import Coordinates
from symfisher.fit.likelihood import Likelihood
from symfisher.fit.starts import spectra

_GRID = 2**16


class Wave(NamedTuple):
    """Start values, of which the likelier repeat, and the period of a phase."""

    values: Any
    period: float | None


def waves_in(
    likelihood: Likelihood, coordinates: Coordinates, observations: Sequence[sp.Basic]
) -> dict[int, Wave]:
    """For each parameter that is a phase, or sets a frequency or its drift, by its position."""
    params, data = likelihood.params, likelihood.data
    phases: dict[int, Wave] = {}
    rates: dict[int, Wave] = {}
    for angle in sp.ordered({w.args[0] for w in likelihood.observed.expr.atoms(sp.sin, sp.cos)}):
        for i, param in enumerate(params):
            if (slope := angle.diff(param)).is_number and slope != 0:
                period = 2 * np.pi / abs(float(slope))
                phases[i] = Wave(np.linspace(-0.97, 0.97, 32) * period, period)
        for time in (s for s in data.varying if s not in observations and angle.has(s)):
            for rate, peaks, alias in _rates(angle, time, likelihood, observations[0]):
                unknown = [i for i, param in enumerate(params) if rate.has(param)]
                if len(unknown) == 1 and unknown[0] not in rates:
                    curve = _Curve.of(rate, unknown[0], likelihood, coordinates)
                    if values := curve.at_peaks(peaks, alias, is_complex=len(observations) > 1):
                        rates[unknown[0]] = Wave(np.array(values), None)
    return phases | rates


def _rates(
    angle: sp.Expr, time: sp.Basic, likelihood: Likelihood, observation: sp.Basic
) -> list[tuple[sp.Expr, Any, float]]:
    """The frequency, and any steady drift of it, with likely values and the shift of an alias."""
    data, rate = likelihood.data, angle.diff(time)
    times, values, drift = data.columns[time], data.columns[observation], rate.diff(time)
    if not rate.has(*likelihood.params) or len(np.unique(times)) < 4:
        return []
    if not rate.has(*data.varying):
        peaks, alias = spectra.peaks(times, values)
        return [(rate, np.r_[peaks, peaks[::2] / 2], alias)]  # a square doubles a frequency
    if drift.has(*data.varying) or (start := rate.xreplace({time: sp.S.Zero})).has(*data.varying):
        return []
    frequency, slope, alias = spectra.sweep(times, values)
    return [(start, [frequency], alias), (drift, [slope], np.inf)]


@dataclass(frozen=True)
class _Curve:
    """A rate over the whole range of the one parameter that sets it, moderate values first."""

    values: Any
    rates: Any
    order: Any

    @staticmethod
    def of(rate: sp.Expr, i: int, likelihood: Likelihood, coordinates: Coordinates) -> _Curve:
        params, line = likelihood.params, np.linspace(-60, 60, _GRID)
        line = line if coordinates.limits[i] else np.r_[-np.exp(line[::-1]), np.exp(line)]
        values = coordinates.to_params(np.outer(line, np.eye(len(params))[i]))[:, i]
        steady = {s: column for s, column in likelihood.data.columns.items() if not column.ndim}
        [rates] = ArrayFunction([rate], [params[i], *steady])(values, *steady.values())
        return _Curve(values, rates, abs(line))

    def at_peaks(self, peaks: Any, alias: float, is_complex: bool) -> list[float]:
        counted = Counter(peaks).items()
        return [v for peak, count in counted for v in self._at(peak, alias, is_complex) * count]

    def _at(self, peak: float, alias: float, is_complex: bool) -> list[float]:
        """Either sign may be meant. Real data cannot tell, so they need no alias if one fits."""
        shifts = [0, alias, -alias] if np.isfinite(alias) else [0]
        found = [[self._reaching(sign * peak + shift) for shift in shifts] for sign in (1, -1)]
        if not is_complex and (direct := found[0][0] + found[1][0]):
            return direct
        return [value for options in found for value in next(filter(None, options), [])]

    def _reaching(self, rate: float) -> list[float]:
        above, steps = self.rates > rate, np.diff(self.rates)
        crossings = np.flatnonzero((above[:-1] != above[1:]) & (abs(steps) < abs(rate)))
        if not crossings.size:
            return []
        k = crossings[np.argmin(self.order[crossings])]
        low, high = self.values[k : k + 2]
        return [low + (high - low) * (rate - self.rates[k]) / steps[k]]


def wrapped(likelihood: Likelihood, waves: dict[int, Wave], point: Any) -> Any:
    """Of the points that whole periods make equivalent, the one nearest to 0."""
    for i, (_, period) in waves.items():
        if period and (turns := np.rint(point[i] / period)):
            moved = point - turns * period * (np.arange(len(point)) == i)
            if abs(likelihood.value(moved) - likelihood.value(point)) < 1e-6:
                point = moved
    return point
