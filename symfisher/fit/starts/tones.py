"""Start values for frequencies and phases, whose likelihood has a peak in every cycle."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np
import sympy as sp

from symfisher.fit.arrays import Array, value_of
from symfisher.fit.coordinates import Coordinates
from symfisher.fit.likelihoods.scalar import ScalarLikelihood
from symfisher.fit.starts import spectra
from symfisher.fit.starts.trials import Proposal

_GRID = 2**16
PHASES = np.linspace(-0.97, 0.97, 32)  # in periods


def tones(likelihood: ScalarLikelihood, coordinates: Coordinates) -> Proposal:
    """It has values for each parameter that is a phase, or sets a frequency or its drift."""
    params, data, observations = likelihood.params, likelihood.data, likelihood.observations
    rates: dict[int, Array] = {}
    for angle in _angles(likelihood):
        for time in (s for s in data.varying if angle.has(s)):
            for rate, peaks, alias in _rates(angle, time, likelihood, observations[0]):
                unknown = [i for i, param in enumerate(params) if rate.has(param)]
                if len(unknown) == 1 and unknown[0] not in rates:
                    curve = _Curve.of(rate, unknown[0], likelihood, coordinates)
                    if values := curve.at_peaks(peaks, alias, is_complex=len(observations) > 1):
                        rates[unknown[0]] = np.array(values)
    return Proposal({i: PHASES * period for i, period in phases_in(likelihood).items()} | rates)


def phases_in(likelihood: ScalarLikelihood) -> dict[int, float]:
    """The period of each parameter that is a phase, by its place."""
    return {
        i: 2 * np.pi / abs(float(slope))
        for angle in _angles(likelihood)
        for i, param in enumerate(likelihood.params)
        if (slope := angle.diff(param)).is_number and slope != 0
    }


def _angles(likelihood: ScalarLikelihood) -> list[sp.Expr]:
    return list(sp.ordered({w.args[0] for w in likelihood.observed.expr.atoms(sp.sin, sp.cos)}))


def _rates(
    angle: sp.Expr, time: sp.Basic, likelihood: ScalarLikelihood, observation: sp.Basic
) -> list[tuple[sp.Expr, Array, float]]:
    """The frequency, and any steady drift of it, with likely values and the shift of an alias."""
    data, rate = likelihood.data, angle.diff(time)
    times, values, drift = data.columns[time], data.columns[observation], rate.diff(time)
    if not rate.has(*likelihood.params) or len(np.unique(times)) < 4:
        return []
    if time in likelihood.observations:  # the wave is in the density of the points
        times, values = spectra.counts(times)
    if not rate.has(*data.varying):
        others = (data.columns[s] for s in data.varying if s != time and angle.has(s))
        is_image = time not in likelihood.observations and 2 * len(np.unique(times)) < len(times)
        lines = next((x for x in others if is_image and 4 * len(np.unique(x)) <= len(x)), 0)
        peaks, alias = spectra.peaks(times, values, lines)
        return [(rate, np.r_[peaks, peaks[::2] / 2], alias)]  # a square doubles a frequency
    if drift.has(*data.varying) or (start := rate.xreplace({time: sp.S.Zero})).has(*data.varying):
        return []
    frequency, slope, alias = spectra.sweep(times, values)
    return [(start, np.array([frequency]), alias), (drift, np.array([slope]), np.inf)]


@dataclass(frozen=True)
class _Curve:
    """A rate over the whole range of the one parameter that sets it, moderate values first."""

    values: Array
    rates: Array
    order: Array

    @staticmethod
    def of(rate: sp.Expr, i: int, likelihood: ScalarLikelihood, coordinates: Coordinates) -> _Curve:
        params, line = likelihood.params, np.linspace(-60, 60, _GRID)
        line = line if coordinates.limits[i] else np.r_[-np.exp(line[::-1]), np.exp(line)]
        values = coordinates.to_params(np.outer(line, np.eye(len(params))[i]))[:, i]
        rates = value_of(rate, {params[i]: values} | likelihood.data.steady)
        return _Curve(values, rates, abs(line))

    def at_peaks(self, peaks: Array, alias: float, is_complex: bool) -> list[float]:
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
