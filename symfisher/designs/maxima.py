"""The maxima of a sensitivity function over the whole region, between the nodes too."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import spatial

from symfisher.designs.criteria import sensitivities
from symfisher.designs.grid import Grid
from symfisher.fit.arrays import Array

_MOST_STARTS, _MOST_STEPS = 1000, 60
_OTHER_STARTS = 20  # for each factor, among the nodes that are no peaks


def peaks(grid: Grid, dual: Array, thorough: bool = False) -> tuple[Array, Array]:
    """The nodes near which the sensitivity may pass 1, and their heights."""
    heights = sensitivities(grid.roots(), dual).reshape(grid.shape)
    is_peak, drop = np.ones(grid.shape, bool), np.zeros(grid.shape)
    for axis in range(heights.ndim):
        places = np.arange(grid.shape[axis])
        sides = np.array([heights.take(places + k, axis, mode="clip") for k in (-1, 1)])
        is_peak &= heights >= sides.max(axis=0)
        drop += heights - sides.min(axis=0)
    # A parabola rises above its highest node by less than a quarter of its drop to the next.
    hopes = (heights + drop).ravel()
    order = np.argsort(-hopes)[: np.sum(hopes >= 0.95 * min(1, heights.max()))]
    is_peak = is_peak.ravel()[order]
    chosen = order[is_peak][: _MOST_STARTS if thorough else 20 + 5 * len(dual)]
    others = order[~is_peak][np.argsort(-heights.ravel()[order[~is_peak]])]
    others = others[: _OTHER_STARTS * heights.ndim * thorough]
    chosen = np.concatenate([chosen, others, [heights.argmax()]])
    return grid.points[chosen], heights.ravel()[chosen]


def maxima(grid: Grid, dual: Array, starts: Array, thorough: bool) -> tuple[Array, Array]:
    """The local maxima that the peaks and `starts` lead to, highest first, and their heights."""
    starts = np.unique(np.vstack([peaks(grid, dual, thorough)[0], starts]), axis=0)
    points, heights = _climbed(grid, lambda x: sensitivities(grid.roots(x), dual), starts)
    order = np.argsort(-heights)
    return points[order], heights[order]


def _climbed(grid: Grid, function: Callable[[Array], Array], points: Array) -> tuple[Array, Array]:
    """All points climb at once, each by the best of Newton's steps and steps along the axes.

    The latter leave a wall, follow a kink, and move an integer.
    """
    size = points.shape[1]
    heights, reach, is_met = function(points), np.ones(len(points)), np.zeros(len(points), bool)
    compass = np.kron(np.outer([1, -1], [1, 1 / 8, 1 / 64]).reshape(-1, 1), np.eye(size))
    least = np.array([factor.integer for factor in grid.factors], float)
    for _ in range(_MOST_STEPS):
        if not len(live := np.flatnonzero(reach > 1e-9)):
            break
        x, rows = points[live], np.arange(len(live))
        cells, (lower, upper) = grid.cells(x), grid.room(x)
        _, slopes, second = grid.derivatives(function, x, cells)
        is_smooth = ((lower == upper) | (np.einsum("nkk->nk", second) != 0)).all(axis=1)
        bends, axes = np.linalg.eigh(second)
        along = (slopes[:, None] @ axes)[:, 0]
        along /= np.maximum(abs(bends), abs(along) / 4 + 1e-12)
        newton = (axes @ along[:, :, None]).mT * cells[:, None] * [[1], [0.3], [0.03]]
        strides = np.maximum(abs(compass) * (reach[live, None] * cells)[:, None], least)
        trials = [
            np.clip(x[:, None] + newton, lower[:, None], upper[:, None]),
            grid.nearest(x[:, None] + np.sign(compass) * strides),
        ]
        tried = np.concatenate(trials, axis=1)
        found = function(tried.reshape(-1, size)).reshape(len(x), -1)
        best = found.argmax(axis=1)
        gains = found[rows, best] / (heights[live] + 1e-300) - 1
        moved = gains > 0
        points[live[moved]], heights[live[moved]] = (
            tried[rows, best][moved],
            found[rows, best][moved],
        )
        reach[live[gains < 1e-13 + grid.rounding]] /= 512
        # Only a kink needs the shortest steps, and of points that have met, one goes on.
        is_flat = np.ptp(found, axis=1) < 1e-11 * heights[live]
        reach[live[is_flat | (is_smooth & (reach[live] < 1e-5))]] = 0
        order = np.argsort(np.where(is_met, np.inf, -heights))[: np.sum(~is_met)]
        pairs = spatial.KDTree(grid.in_cells(points[order])).query_pairs(
            1e-2, output_type="ndarray"
        )
        is_met[order[pairs[:, 1]]] = True
        reach[is_met] = 0
    return points[~is_met], heights[~is_met]
