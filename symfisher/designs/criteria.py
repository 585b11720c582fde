"""The D and A criteria, their duals, and the best weights for given points.

The targets have the gradients K, and a design has the information M. Its precision is the inverse
of the geometric (D) or the arithmetic (A) mean of the eigenvalues of V = Kᵀ M⁻ K. By the theorem of
Gauss and Markov, any matrix U caps the precision of all designs through the maximum of the
sensitivity tr(Uᵀ I(x) U). The cap is met by U = M⁻ K, suitably scaled, at the optimum. Searching
for U itself finds the right generalised inverse when M is singular.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from symfisher.fit.arrays import Array

_MOST_STEPS = 150
_MISSED = 1e-9  # the share of a target's gradient that a singular design may leave out


def sensitivities(roots: Array, dual: Array) -> Array:
    parts = np.tensordot(roots, dual, (1, 0))
    return np.einsum("nrs,nrs->n", parts, parts)


def stacked(roots: Array, weights: Array) -> Array:
    """A matrix R with M = Rᵀ R."""
    return (roots.mT * np.sqrt(weights)[:, None, None]).reshape(-1, roots.shape[1])


def root_of_bound(roots: Array, weights: Array, gradients: Array, rounding: float) -> Array | None:
    """A matrix C with V = Cᵀ C, or None if a target cannot be estimated."""
    slack = _MISSED + 100 * rounding
    _, values, directions = np.linalg.svd(stacked(roots, weights), full_matrices=False)
    rank = np.sum(values > slack / 100 * values[0])
    seen = directions[:rank] @ gradients
    missed = np.linalg.norm(gradients - directions[:rank].T @ seen, axis=0)
    if (missed > slack * np.linalg.norm(gradients, axis=0)).any():
        return None
    return seen / values[:rank, None]


@dataclass(frozen=True)
class Criterion:
    """`gradients` has a column for each target. `rounding` is the relative error of a precision."""

    gradients: Array
    is_d: bool
    rounding: float

    def precision(self, roots: Array, weights: Array) -> float:
        root = root_of_bound(roots, weights, self.gradients, self.rounding)
        if root is None:
            return 0.0
        squares = np.linalg.svd(root, compute_uv=False) ** 2
        return float(np.exp(-np.log(squares).mean()) if self.is_d else 1 / squares.mean())

    def cap(self, dual: Array, highest: float) -> float:
        """The precision that no design exceeds, if the sensitivity is at most `highest`."""
        inner = self.gradients.T @ dual
        size = len(inner)
        mean = np.exp(np.linalg.slogdet(inner)[1] / size) if self.is_d else np.trace(inner) / size
        return float(highest / size / mean**2)

    def slope(self, dual: Array) -> tuple[Array, Array]:
        """What M U equals at the optimum, and the derivative of that in U, by rows."""
        inner = dual.T @ self.gradients
        if not self.is_d:
            slope = self.gradients / np.trace(inner)
            return slope, -np.outer(slope, slope)
        slope = self.gradients @ np.linalg.inv(inner)
        change = -np.einsum("aj,bi->aibj", slope, slope).reshape(dual.size, dual.size)
        return slope / len(inner), change / len(inner)

    def best_weights(self, roots: Array, gap: float) -> tuple[Array, Array]:
        """Weights that lose at most `gap` on these points, and their U, by a barrier method.

        It minimises sum(weights) - log(precision), whose slope in a weight is 1 - sensitivity. No
        weight reaches 0, so M has an inverse, and U tends to the centre of the best ones.
        """
        count, size = len(roots), self.gradients.shape[1]
        weights, prices, barrier = np.full(count, 1 / count), np.ones(count), 0.1 / count
        loss, whitening, dual = self._solved(roots, weights)
        for _ in range(_MOST_STEPS):
            parts = roots.mT @ dual
            heights = np.einsum("nrs,nrs->n", parts, parts)
            if abs(weights * (1 - heights) - barrier).max() < 0.9 * barrier:
                if barrier * count <= gap:
                    break
                barrier = max(barrier / 30, gap / count / 2)
            moves = (whitening @ roots @ parts).reshape(count, -1) * weights[:, None]
            own = size**0.5 * parts.mT @ parts if self.is_d else heights
            own = own.reshape(count, -1) * weights[:, None]
            curvature = (
                2 * moves @ moves.T - own @ own.T + np.diag(prices * weights + 1e-15 * weights**2)
            )
            change = np.linalg.solve(curvature, barrier - weights * (1 - heights))
            prices = np.maximum(barrier / weights - prices * change, prices / 100)
            step = 0.99 / max(0.99, -change.min())
            for _ in range(20):
                moved = weights * (1 + step * change)
                found = self._solved(roots, moved)
                rise = found[0] - loss + np.sum(moved - weights - barrier * np.log1p(step * change))
                if rise < 1e-13:
                    break
                step /= 2
            else:
                break
            weights, (loss, whitening, dual) = moved, found
        return weights, dual

    def _solved(self, roots: Array, weights: Array) -> tuple[float, Array, Array]:
        """-log(precision) but for a constant, a matrix W with M⁻¹ = Wᵀ W, and U."""
        whitening = np.linalg.inv(np.linalg.qr(stacked(roots, weights), "r")).T
        root = whitening @ self.gradients
        if not self.is_d:
            norm = np.linalg.norm(root)
            return 2 * np.log(norm), whitening, whitening.T @ root / norm
        left, values, right = np.linalg.svd(root, full_matrices=False)
        return 2 * np.log(values).mean(), whitening, whitening.T @ left @ right / len(values) ** 0.5
