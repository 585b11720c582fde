"""Symmetric eigenproblems: pencils θ C + D, matrix powers, and X ⊗ Y + Y ⊗ X."""

from __future__ import annotations

from typing import Any

import numpy as np

from symfisher.evaluate.matrices.factorisations import Array, Doubles, Solver, finite, transposed

_MOST_CUTS = 200
_NEAREST_END = 1e-3


def vec(stack: Array) -> Array:
    return transposed(stack).reshape(*stack.shape[:-2], -1, 1)


def unvec(column: Array, rows: int) -> Array:
    return transposed(column.reshape(*column.shape[:-2], -1, rows))


def is_definite(stack: Array, backend: Doubles) -> Array:
    return finite(backend.cholesky(stack)).all(axis=(-1, -2))


def is_surely_definite(stack: Array, backend: Doubles) -> Array:
    """By more than rounding, which lets Cholesky's method pass some singular matrices."""
    return is_definite(stack - 64 * backend.rounding * np.eye(stack.shape[-1]) * stack, backend)


def whole_power(stack: Array, count: int) -> Array:
    """For a positive count. NumPy's own refuses stacks of mpmath numbers."""
    if count == 1:
        return stack
    half = whole_power(stack, count // 2)
    return half @ half @ stack if count % 2 else half @ half


def fractional_power(stack: Array, exponent: Any, backend: Doubles) -> Array:
    values, vectors = backend.eigh(stack)
    return (vectors * backend.power(values, exponent)[..., None, :]) @ transposed(vectors)


def pair_solver(first: Array, second: Array, backend: Doubles) -> Solver:
    """Solves (first ⊗ second + second ⊗ first) x = right, for positive definite `second`.

    In a basis B with Bᵀ second B = I and Bᵀ first B diagonal, that only divides entries.
    """
    size = first.shape[-1]
    root = backend.cholesky(second)
    back = backend.solver(root)(backend.array(np.eye(size)))
    values, vectors = backend.eigh(back @ first @ transposed(back))
    basis = (transposed(back) @ vectors)[..., None, :, :]
    weights = backend.power(values[..., :, None] + values[..., None, :], -1)[..., None, :, :]

    def solve(right: Array) -> Array:
        sides = unvec(transposed(right)[..., None], size)
        solved = basis @ (weights * (transposed(basis) @ sides @ basis)) @ transposed(basis)
        return transposed(vec(solved)[..., 0])

    return solve


def interior_point(direction: Array, base: Array, backend: Doubles) -> Any:
    """Some t with t direction + base positive definite, or ValueError.

    At a t that fails, the lowest eigenvector v rules out the side where vᵀ(t C + D)v is lower.
    """
    low, high, point = -np.inf, np.inf, 0 * base[0, 0]
    scale = _scale(direction, base)
    for _ in range(_MOST_CUTS):
        matrix = point * direction + base
        if is_definite(matrix, backend) and (point == 0 or is_surely_definite(matrix, backend)):
            return point
        lowest = backend.eigh(matrix)[1][:, 0]
        slope, level = lowest @ direction @ lowest, lowest @ base @ lowest
        if not abs(slope) > 0:
            break
        if slope > 0:
            low = max(low, point, -level / slope)
        else:
            high = min(high, point, -level / slope)
        if not low < high:
            break
        point = _middle(low, high, scale)
    raise ValueError("No matrix of the pencil is positive definite.")


def pencil_eigenvalues(direction: Array, base: Array, backend: Doubles) -> Array:
    """Those of base⁻¹ direction, as a rising column."""
    values = _relative_eigenvalues(direction, base, backend)
    low = -1 / values[-1] if values[-1] > 0 else -np.inf
    high = -1 / values[0] if values[0] < 0 else np.inf
    scale = _scale(direction, base)
    if min(-low, high) < _NEAREST_END * min(high - low, scale):
        # A nearly singular base drowns the small eigenvalues, so start again from the middle.
        point = _middle(low, high, scale)
        centred = _relative_eigenvalues(direction, point * direction + base, backend)
        shifted = 1 - point * centred
        is_sure = np.asarray(shifted > backend.rounding**0.5, dtype=bool)
        values = np.where(is_sure, centred / np.where(is_sure, shifted, 1), values)
    return values[:, None]


def _relative_eigenvalues(direction: Array, base: Array, backend: Doubles) -> Array:
    """With an exact 0 for each null vector of the direction, or an endless interval would end."""
    values = backend.relative_eigenvalues(direction, base)
    if doubtful := _count_noise(values, backend):
        sizes = abs(direction.diagonal()) ** 0.5
        sizes = np.where(np.asarray(sizes > 0, dtype=bool), sizes, abs(direction).max() ** 0.5 or 1)
        nulls = _count_noise(backend.eigh(direction / np.outer(sizes, sizes))[0], backend)
        values[np.argsort(abs(values))[: min(doubtful, nulls)]] = 0
    return np.sort(values)


def _count_noise(values: Array, backend: Doubles) -> int:
    return int(np.sum(abs(values) <= 4 * len(values) * backend.rounding * abs(values).max()))


def _scale(direction: Array, base: Array) -> Any:
    """A step in θ that changes the matrix appreciably."""
    sizes = abs(base).max(), abs(direction).max()
    return sizes[0] / sizes[1] if all(sizes) else 1


def _middle(low: Any, high: Any, scale: Any) -> Any:
    if high == np.inf:
        return low + max(scale, abs(low))
    return high - max(scale, abs(high)) if low == -np.inf else (low + high) / 2
