"""Random draws from any scalar law, by inverting its density on an adaptive mesh.

The mesh evaluates the density on arrays, copes with poles, gaps and distant modes, and treats
counts like real numbers. Its mass must come to 1, which shows that it has missed nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from symfisher.errors import AccuracyError
from symfisher.fit.arrays import Array

_LADDER = 2.0 ** np.arange(-1016, 1023, 2)
_PASSES, _MOST_NODES = 80, 2_000_000
_CELL_ERROR, _CELL_MASS, _MASS_ERROR = 5e-11, 1e-3, 1e-5
_POLE_REACHES = 2.0 ** np.arange(6, 31, 4)  # in gaps between doubles


class Pole(NamedTuple):
    """Between `place` and `place + reach`, the mass grows as the distance to this power."""

    place: float
    reach: float
    power: float
    mass: float

    def quantiles(self, shares: Array) -> Array:
        """What doubles cannot tell from the pole is put on the nearest one inside the support."""
        distances = np.maximum(abs(self.reach) * shares ** (1 / self.power), _gap(self.place))
        return self.place + np.sign(self.reach) * distances


class InverseCdf:
    """`breakpoints` are numbers near which the density may have fine structure.

    `atoms` holds the probabilities of the two limits themselves, for a censored law.
    """

    def __init__(
        self,
        log_density: Callable[[Array], Array],
        limits: tuple[float, float],
        integer: bool,
        breakpoints: Sequence[float],
        atoms: tuple[float, float] = (0, 0),
    ) -> None:
        self._integer, self._limits = integer, limits
        self._log_density = lambda x: np.nan_to_num(
            np.broadcast_to(log_density(x), x.shape), nan=-np.inf, posinf=-np.inf, neginf=-np.inf
        )
        if not integer and limits[0] == limits[1]:  # all is censored, but a mesh needs some cells
            limits = (limits[0], limits[0] + 4 * _gap(limits[0]))
            log_density = partial(np.full_like, fill_value=-np.inf)
        elif not integer:
            limits = tuple(np.where(atoms, np.nextafter(limits, limits[::-1]), limits))
        marks = np.array(
            [mark for mark in (0, *breakpoints) if limits[0] < mark < limits[1]], float
        )
        marks = np.unique([*self._limits, *marks[self._log_density(marks) == -np.inf]])
        poles = (self._pole_beside(mark, side) for mark in marks for side in (1, -1))
        self._poles = [] if integer else list(filter(None, poles))
        self._nodes = _first_nodes(limits, integer, breakpoints)
        for place, reach, _, _ in self._poles:
            distances = (self._nodes - place) / reach
            self._nodes = np.union1d(self._nodes[(distances <= 0) | (distances > 1)], place + reach)
        self._logs = self._log_density(self._nodes)
        if integer:  # a cell holds its left end but not its right, so the last count needs one
            self._nodes = np.append(self._nodes, self._nodes[-1] + 1)
            self._logs = np.append(self._logs, -np.inf)
        self._refine()
        masses = self._masses(np.diff(self._nodes), *np.exp([self._logs[:-1], self._logs[1:]]))
        cells, at_poles = self._pole_cells(), np.array([pole.mass for pole in self._poles])
        masses[cells] = 0
        # The power is only the leading term, so the poles share what is left over.
        missing = 1 - sum(atoms) - masses.sum()
        is_close = abs(missing - at_poles.sum()) < 0.1 * at_poles.sum()
        masses[cells] = at_poles * (missing / at_poles.sum() if is_close else 1)
        totals = np.cumsum(np.r_[atoms[0], masses, atoms[1]])
        if not abs(totals[-1] - 1) < _MASS_ERROR:
            raise AccuracyError(
                "The law cannot be sampled at these values, because it is too narrow or reaches "
                "too far for double precision. Choose less extreme values."
            )
        self._totals = totals / totals[-1]
        # The share of the draws that are rounded, since they lie closer to a pole than any double.
        shares = [(_gap(pole.place) / abs(pole.reach)) ** pole.power for pole in self._poles]
        self.rounded = float(masses[cells] @ shares)

    def _pole_beside(self, place: float, side: int) -> Pole | None:
        """Its reach is the one at which the power is steadiest, in spite of rounding."""
        points = place + side * _gap(place) * np.outer(_POLE_REACHES, [1, 2, 4])
        distances, logs = abs(points - place), self._log_density(points)
        powers = 1 + np.diff(logs) / np.diff(np.log(distances))
        best = np.argmin(np.nan_to_num(np.ptp(powers, axis=1), nan=np.inf).clip(min=1e-9))
        reach, power = distances[best, 0], powers[best, 0]
        is_inside = self._limits[0] < points[best, -1] < self._limits[1]
        if not (is_inside and 0 < power < 0.99 and np.ptp(powers[best]) < 0.01 * power):
            return None
        return Pole(place, side * reach, power, np.exp(logs[best, 0] + np.log(reach)) / power)

    def _pole_cells(self) -> Array:
        starts = [min(pole.place, pole.place + pole.reach) for pole in self._poles]
        return np.searchsorted(self._nodes, starts)

    def _masses(self, widths: Array, left: Array, right: Array) -> Array:
        """Under the straight line between two nodes: its integral, or its sum."""
        return left * ((widths + self._integer) / 2) + right * ((widths - self._integer) / 2)

    def _refine(self) -> None:
        is_settled = np.zeros(len(self._nodes) - 1, bool)
        for _ in range(_PASSES):
            nodes, logs = self._nodes, self._logs
            middles = nodes[:-1] / 2 + nodes[1:] / 2
            middles = np.floor(middles) if self._integer else middles
            can_split = (nodes[:-1] < middles) & (middles < nodes[1:])
            can_split[self._pole_cells()] = False
            cells = np.flatnonzero((~is_settled | _beside_sharp_peaks(logs)) & can_split)
            if not cells.size or len(nodes) > _MOST_NODES:
                return
            middles, between = middles[cells], self._log_density(middles[cells])
            left, middle, right = np.exp([logs[cells], between, logs[cells + 1]])
            whole = self._masses(nodes[cells + 1] - nodes[cells], left, right)
            halves = self._masses(middles - nodes[cells], left, middle)
            halves += self._masses(nodes[cells + 1] - middles, middle, right)
            is_settled[cells] = (abs(whole - halves) < _CELL_ERROR) & (halves < _CELL_MASS)
            is_settled = np.insert(is_settled, cells + 1, is_settled[cells])
            self._nodes = np.insert(nodes, cells + 1, middles)
            self._logs = np.insert(logs, cells + 1, between)

    def quantiles(self, levels: Array) -> Array:
        """The inverse of the distribution function."""
        cells = np.searchsorted(self._totals[1:-2], levels, "right")
        below = self._totals[cells]
        share = (levels - below) / (self._totals[cells + 1] - below)
        left = 1 / (1 + np.exp(self._logs[cells + 1] - self._logs[cells]))
        # The root in [0, 1] of 2*left*t + (1 - 2*left)*t**2 = share.
        t = share / (left + np.sqrt(left**2 + (1 - 2 * left) * share) + 1e-300)
        start, width = self._nodes[cells], self._nodes[cells + 1] - self._nodes[cells]
        if self._integer:
            return start + np.minimum(np.floor(t * width), width - 1)
        draws = np.clip(start + t * width, self._nodes[1], self._nodes[-2])
        for cell, pole in zip(self._pole_cells(), self._poles, strict=True):
            inside = share[cells == cell]
            draws[cells == cell] = pole.quantiles(inside if pole.reach > 0 else 1 - inside)
        draws[levels < self._totals[0]] = self._limits[0]
        draws[levels >= self._totals[-2]] = self._limits[1]
        return draws


def _gap(place: float) -> float:
    """The distance to the next double, leaving out the subnormal ones."""
    return float(max(abs(np.spacing(place)), np.finfo(float).tiny))


def _first_nodes(limits: tuple[float, float], integer: bool, breakpoints: Sequence[float]) -> Array:
    """Ladders of distances around 0, and shorter ones around each limit and breakpoint."""
    lower, upper = limits
    ladders = [-_LADDER, np.zeros(1), _LADDER]
    for mark in {mark for mark in (*limits, *breakpoints) if np.isfinite(mark)}:
        steps = abs(mark) * 2.0 ** np.arange(-53, 0)
        ladders += [mark - steps, np.array([mark]), mark + steps]
    nodes = np.concatenate(ladders)
    if integer:
        nodes = np.rint(nodes[abs(nodes) < 2.0**53])
    return np.unique(nodes[(nodes >= lower) & (nodes <= upper)])


def _beside_sharp_peaks(logs: Array) -> Array:
    """The cells next to a local maximum that is not yet resolved, where a mode may hide."""
    rise, fall = logs[1:-1] - logs[:-2], logs[1:-1] - logs[2:]
    is_peak = (np.minimum(rise, fall) >= 0) & (np.maximum(rise, fall) > 1)
    is_peak &= np.isfinite(rise) | np.isfinite(fall)
    return np.append(is_peak, False) | np.append(False, is_peak)
