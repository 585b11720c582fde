"""A point at which t C + D is positive definite."""

from __future__ import annotations

import math

import numpy as np

from symfisher.program.routines.stacks import Stack, cholesky

_MOST_CUTS = 200


def interior(direction: Stack, base: Stack) -> Stack:
    """Gives such a t for each pair of the stacks, and nan where there is none."""
    direction, base = np.broadcast_arrays(direction, base)
    found = np.empty((*base.shape[:-2], 1, 1))
    for place in np.ndindex(base.shape[:-2]):
        found[place] = _point(direction[place], base[place])
    return found


def _point(direction: Stack, base: Stack) -> float:
    """At a t that fails, the lowest eigenvector v rules out the side where vᵀ(t C + D)v is lower.

    It goes on past a t that is barely valid, since that would drown the small eigenvalues.
    """
    low, high, point, found = -math.inf, math.inf, 0.0, math.nan
    sizes = abs(base).max(), abs(direction).max()
    scale = sizes[0] / sizes[1] if all(sizes) else 1
    for _ in range(_MOST_CUTS if np.isfinite(sizes).all() else 0):
        matrix = point * direction + base
        if _is_definite(matrix, 2.0**-46):
            if _is_definite(matrix, 1e-3) or not math.isnan(found):
                return point
            found = point
        lowest = np.linalg.eigh(matrix)[1][:, 0]
        slope, level = lowest @ direction @ lowest, lowest @ base @ lowest
        if slope > 0:
            low = max(low, point, -level / slope)
        elif slope < 0:
            high = min(high, point, -level / slope)
        if not (abs(slope) > 0 and low < high):
            break
        if high == math.inf or low == -math.inf:
            point = low + max(scale, abs(low)) if slope > 0 else high - max(scale, abs(high))
        else:
            point = (low + high) / 2
    return found


def _is_definite(matrix: Stack, margin: float) -> bool:
    return bool(np.isfinite(cholesky(matrix - margin * np.diag(np.diag(matrix)))).all())
