"""Random draws from any scalar law, by inverting its density on an adaptive mesh.

The mesh evaluates the density on arrays, copes with poles, gaps and distant modes, and treats
counts like real numbers. Its mass must come to 1, which shows that it has missed nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from symfisher.errors import AccuracyError

_LADDER = 2.0 ** np.arange(-1000, 700, 2)
_PASSES, _MOST_NODES = 80, 2_000_000
_CELL_ERROR, _CELL_MASS, _MASS_ERROR = 1e-10, 1e-3, 1e-5


class Mesh:
    """`landmarks` are numbers near which the density may have fine structure."""

    def __init__(
        self,
        log_density: Callable[[Any], Any],
        limits: tuple[float, float],
        integer: bool,
        landmarks: Sequence[float],
    ) -> None:
        self._integer = integer
        self._log_density = lambda x: np.nan_to_num(
            np.broadcast_to(log_density(x), x.shape), nan=-np.inf, posinf=-np.inf, neginf=-np.inf
        )
        self._nodes = _first_nodes(limits, integer, landmarks)
        self._logs = self._log_density(self._nodes)
        if integer:  # a cell holds its left end but not its right, so the last count needs one
            self._nodes = np.append(self._nodes, self._nodes[-1] + 1)
            self._logs = np.append(self._logs, -np.inf)
        self._refine()
        self._heights = np.exp(self._logs)
        masses = self._masses(np.diff(self._nodes), self._heights[:-1], self._heights[1:])
        self._add_poles(masses)
        if not abs(masses.sum() - 1) < _MASS_ERROR:
            raise AccuracyError(
                f"The law cannot be sampled at these values: doubles resolve a mass of "
                f"{masses.sum():.6g}, not 1. Choose less extreme values."
            )
        self._totals = np.cumsum(masses) / masses.sum()

    def _add_poles(self, masses: Any) -> None:
        """At a pole such as that of (1 - x)**-0.9, the last double stands for all beyond it."""
        ends = np.array([0, -1])
        is_pole = np.diff(self._nodes)[ends] <= abs(np.spacing(self._nodes[ends]))
        shares, missing = masses[ends] * is_pole * (not self._integer), 1 - masses.sum()
        if 0 < missing < 1000 * shares.sum():
            masses[ends] += missing * shares / shares.sum()

    def _masses(self, widths: Any, left: Any, right: Any) -> Any:
        """Under the straight line between two nodes: its integral, or its sum."""
        return left * ((widths + self._integer) / 2) + right * ((widths - self._integer) / 2)

    def _refine(self) -> None:
        is_settled = np.zeros(len(self._nodes) - 1, bool)
        for _ in range(_PASSES):
            nodes, logs = self._nodes, self._logs
            middles = nodes[:-1] / 2 + nodes[1:] / 2
            middles = np.floor(middles) if self._integer else middles
            can_split = (nodes[:-1] < middles) & (middles < nodes[1:])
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

    def quantiles(self, levels: Any) -> Any:
        """The inverse of the distribution function."""
        cells = np.minimum(np.searchsorted(self._totals, levels, "right"), len(self._totals) - 1)
        below = np.where(cells > 0, self._totals[cells - 1], 0)
        share = (levels - below) / (self._totals[cells] - below)
        left, right = self._heights[cells], self._heights[cells + 1]
        left = left / (left + right)
        # The root in [0, 1] of 2*left*t + (1 - 2*left)*t**2 = share.
        t = share / (left + np.sqrt(left**2 + (1 - 2 * left) * share) + 1e-300)
        start, width = self._nodes[cells], self._nodes[cells + 1] - self._nodes[cells]
        if self._integer:
            return start + np.minimum(np.floor(t * width), width - 1)
        return np.clip(start + t * width, self._nodes[1], self._nodes[-2])


def _first_nodes(limits: tuple[float, float], integer: bool, landmarks: Sequence[float]) -> Any:
    """Ladders of distances around 0, and shorter ones around each limit and landmark."""
    lower, upper = limits
    ladders = [-_LADDER, np.zeros(1), _LADDER]
    for mark in {mark for mark in (*limits, *landmarks) if np.isfinite(mark)}:
        steps = abs(mark) * 2.0 ** np.arange(-53, 0)
        ladders += [mark - steps, np.array([mark]), mark + steps]
    nodes = np.concatenate(ladders)
    if integer:
        nodes = np.rint(nodes[abs(nodes) < 2.0**53])
    return np.unique(nodes[(nodes >= lower) & (nodes <= upper)])


def _beside_sharp_peaks(logs: Any) -> Any:
    """The cells next to a local maximum that is not yet resolved, where a mode may hide."""
    rise, fall = logs[1:-1] - logs[:-2], logs[1:-1] - logs[2:]
    is_peak = (np.minimum(rise, fall) >= 0) & (np.maximum(rise, fall) > 1)
    is_peak &= np.isfinite(rise) | np.isfinite(fall)
    return np.append(is_peak, False) | np.append(False, is_peak)
