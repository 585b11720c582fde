"""Start values for the place of a pulse or a spectral line, which only rows near it reveal."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import sympy as sp

from symfisher.fit.arrays import Array, value_of
from symfisher.fit.coordinates import Coordinates
from symfisher.fit.likelihoods.scalar import ScalarLikelihood
from symfisher.fit.starts.trials import Proposal

_DRAWS = 20
_LEAST_ROWS = 8
_DENSITY = 5  # only a few rows may show a bump


class Bump(NamedTuple):
    """Where the observations stray from their median, over what half width, and how far."""

    place: float
    width: float
    height: float
    strength: float


def pulses(likelihood: ScalarLikelihood, coordinates: Coordinates) -> Proposal | None:
    """It applies if a parameter is subtracted from a covariate, as in x - m or i*h - tau."""
    observation = likelihood.observations[0]
    data, axes = likelihood.data, _axes(likelihood, observation)
    if not axes or len(data) < _LEAST_ROWS:
        return None
    values, places, sizes = data.columns[observation], {}, []
    for i, axis in axes.items():
        if not (found := _strongest(value_of(axis, data.columns), values, len(axes) + 1)):
            return None
        shares = np.array([bump.strength / found[0].strength for bump in found]) ** 2
        places[i] = np.repeat([bump.place for bump in found], np.ceil(_DRAWS * shares).astype(int))
        for _, width, height, _ in found[: len(axes)]:
            sizes += [width, 1 / width, width**2, width**-2, height, height * width]
    return Proposal(places, tuple(sizes), density=_DENSITY)


def _axes(likelihood: ScalarLikelihood, observation: sp.Basic) -> dict[int, sp.Expr]:
    """For each such parameter, the value at which its difference vanishes in a row."""
    data = likelihood.data
    found: dict[int, sp.Expr] = {}
    known = set(data.columns) - {observation}
    for total in sp.ordered(likelihood.observed.expr.atoms(sp.Add)):
        for i, param in enumerate(likelihood.params):
            rest, term = total.as_independent(param, as_Add=True)
            slope, alone = term.as_independent(param, as_Add=False)
            if alone != param or not rest.free_symbols <= known | slope.free_symbols:
                continue
            if (axis := sp.factor_terms(-rest) / slope).free_symbols <= known:
                found |= {i: axis} if axis.has(*data.varying) else {}
    return found


def _strongest(times: Array, values: Array, count: int) -> list[Bump]:
    """The separate runs of rows, of any length, whose total departure is the least likely."""
    order = np.argsort(times)
    times, departures = times[order], (values - np.median(values))[order]
    spacing = np.ptp(times) / len(times)
    lengths = 2 ** np.arange((len(times) // 2).bit_length())
    found: list[Bump] = []
    while len(found) < count and departures.any() and 0 < spacing < np.inf:
        totals = np.r_[0, np.cumsum(departures)]
        runs = []
        for rows in lengths:
            strengths = abs(totals[rows:] - totals[:-rows]) / np.sqrt(rows)
            runs.append((strengths.max(), np.argmax(strengths), rows))
        strength, first, rows = max(runs)
        low, high = times[first], times[first + rows - 1]
        width = (high - low + spacing) / 2
        found.append(Bump((low + high) / 2, width, strength / np.sqrt(rows), strength))
        departures[max(first - rows // 2, 0) : first + rows + rows // 2] = 0
    return found
