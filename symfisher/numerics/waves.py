"""Start values for frequencies and phases, whose likelihood has a peak in every cycle."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symfisher.numerics.arrays import ArrayFunction
from symfisher.numerics.likelihood import Likelihood

_PEAKS, _DRAWS = 8, 200
_PADDING, _MOST_BINS = 8, 2**20


class Wave(NamedTuple):
    """Start values, of which the likelier repeat, and a shift that may change nothing."""

    values: Any
    period: float | None


def waves_in(likelihood: Likelihood, observation: sp.Basic) -> dict[int, Wave]:
    """For each parameter that is a phase, or sets a frequency, by its position."""
    params, data = likelihood.params, likelihood.data
    steady = {s: column for s, column in data.columns.items() if not column.ndim}
    phases, rates = {}, {}
    for angle in sp.ordered({w.args[0] for w in likelihood.observed.expr.atoms(sp.sin, sp.cos)}):
        for i, param in enumerate(params):
            if (slope := angle.diff(param)).is_number and slope != 0:
                period = 2 * np.pi / abs(float(slope))
                phases[i] = Wave(np.linspace(-0.97, 0.97, 32) * period, period)
            for time in (s for s in data.varying if s != observation):
                factor, power = sp.factor_terms(angle.diff(time)).as_coeff_exponent(param)
                if power.is_number and power != 0 and factor.free_symbols <= set(steady):
                    unit = abs(ArrayFunction([factor], list(steady))(*steady.values())[0])
                    peaks, alias = _peaks(data.columns[time], data.columns[observation])
                    values = (peaks / unit) ** (1 / float(power))
                    if values.size and i not in rates:
                        rates[i] = Wave(
                            np.r_[values, -values], alias / unit if power == 1 else None
                        )
    return phases | rates


def wrapped(likelihood: Likelihood, waves: dict[int, Wave], point: Any) -> Any:
    """Of the points that whole periods make equivalent, the one nearest to 0."""
    for i, (_, period) in waves.items():
        if period and (turns := np.rint(point[i] / period)):
            moved = point - turns * period * (np.arange(len(point)) == i)
            if abs(likelihood.value(moved) - likelihood.value(point)) < 1e-6:
                point = moved
    return point


def _peaks(times: Any, values: Any) -> tuple[Any, float]:
    """The angular frequencies at which the periodogram is highest, and that of the sampling."""
    distinct = np.unique(times)
    if len(distinct) < 4:
        return np.empty(0), np.inf
    times = times - distinct[0]
    spacing = max(np.quantile(np.diff(distinct), 0.2), times.max() / _MOST_BINS)
    trend = np.polynomial.Polynomial.fit(times, values, 1)
    binned = np.bincount(np.rint(times / spacing).astype(int), values - trend(times))
    size = _PADDING * 2 ** len(binned).bit_length()
    power = abs(np.fft.rfft(binned, size)) ** 2
    tops = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]))
    tops = tops[np.argsort(-power[tops])[:_PEAKS]]
    counts = np.ceil(_DRAWS * power[tops] / power[tops].sum()).astype(int)
    return np.repeat(2 * np.pi * tops / (size * spacing), counts), 2 * np.pi / spacing
