"""Newton's steps to a maximum, and the tests that it is one that standard errors describe."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from symfisher.fit.arrays import Array
from symfisher.fit.likelihoods.base import LogLikelihood
from symfisher.fit.search.climbing import whitening

_STEPS = 12
_ACCURACY = 2e-6
_NUDGE = 1e-7  # in standard errors
_COARSEST = 0.1  # the spacing of doubles, in the standard errors that one observation gives


class LocalMaximum(NamedTuple):
    """A maximum. The inverse of the observed information is root @ root.T; a corner has none."""

    point: Array
    value: float
    root: Array | None
    notes: tuple[str, ...] = ()


def polished(likelihood: LogLikelihood, point: Array, basis: Array) -> LocalMaximum | None:
    """Newton's method until the step vanishes and the Hessian stays put, if that happens."""
    identity, last_move = np.eye(len(point)), 0.0
    for count in range(_STEPS):
        if (local := likelihood.local(point, basis)) is None:
            return None
        change = whitening(local.hessian)
        if abs(change.T @ local.hessian @ change + identity).max() > 0.5:
            return None
        basis, gradient = basis @ change, change.T @ local.gradient
        step, drift = basis @ gradient, abs(local.hessian + identity).max() if count else np.inf
        if drift < 1e-3 and is_negligible(step, point, basis, _NUDGE if count < 6 else _ACCURACY):
            if _grain(point, basis) > _COARSEST * np.sqrt(likelihood.data.weights.sum()):
                return None  # only the rounding of the parameters keeps the likelihood from rising
            peak = LocalMaximum(point, float(local.value), basis)
            was_nudged = drift < _ACCURACY and last_move > _NUDGE
            return peak if was_nudged or _survives_a_nudge(likelihood, point, basis) else None
        last_move = float(np.linalg.norm(gradient)) if np.all(point + step != point) else 0.0
        point = point + step
    return None


def is_negligible(step: Array, point: Array, root: Array, share: float) -> bool:
    """Beside the standard errors, or the spacing of doubles."""
    return bool(np.linalg.norm(np.linalg.solve(root, step)) <= share + 2 * _grain(point, root))


def _grain(point: Array, root: Array) -> float:
    """The spacing of doubles, in standard errors."""
    return float(np.linalg.norm(np.linalg.solve(root, np.diag(np.spacing(point)))))


def _survives_a_nudge(likelihood: LogLikelihood, point: Array, root: Array) -> bool:
    """Whether the Hessian lies midway between its values a nudge to either side.

    A nudge changes every rounding error. On a plateau that leads to infinity, where a standard
    error is vast, it also changes the Hessian itself.
    """
    nudge = _NUDGE * root.sum(axis=1)
    ahead, behind = (likelihood.local(point + side * nudge, root) for side in (1, -1))
    if ahead is None or behind is None:
        return False
    midway = (ahead.hessian + behind.hessian) / 2
    return bool(abs(midway + np.eye(len(point))).max() < 3 * _ACCURACY)
