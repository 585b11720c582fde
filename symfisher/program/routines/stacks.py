"""What each language supplies for matrices. These are the versions for NumPy.

A matrix has the last two axes of an array, and one axis in front may hold several. A scalar is a
number or a 1 x 1 matrix. A factorisation that fails gives nan.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

Stack = Any


def rows_of(m: Stack) -> Any:
    return np.float64(np.atleast_2d(m).shape[-2])


def columns_of(m: Stack) -> Any:
    return np.float64(np.atleast_2d(m).shape[-1])


def indices(count: Any) -> Stack:
    return np.arange(float(count))[:, None]


def listed(values: Any) -> Stack:
    return np.array(values)[:, None]


def filled(x: Stack, rows: Any, columns: Any) -> Stack:
    shape = (*np.shape(x)[:-2], int(rows), int(columns))
    return x if np.shape(x) == shape else np.broadcast_to(x, shape)


def transposed(m: Stack) -> Stack:
    return np.swapaxes(m, -1, -2)


def reshaped(m: Stack, rows: Any) -> Stack:
    columns = m.shape[-2] * m.shape[-1] // int(rows)
    return transposed(transposed(m).reshape(*m.shape[:-2], columns, int(rows)))


def above(*blocks: Stack) -> Stack:
    batch = np.broadcast_shapes(*(m.shape[:-2] for m in blocks))
    return np.concatenate([np.broadcast_to(m, batch + m.shape[-2:]) for m in blocks], axis=-2)


def beside(left: Stack, right: Stack) -> Stack:
    return transposed(above(transposed(left), transposed(right)))


def diag(column: Stack) -> Stack:
    return np.where(np.eye(column.shape[-2], dtype=bool), column, 0.0)


def diagonal(m: Stack) -> Stack:
    return np.diagonal(m, 0, -2, -1)[..., None]


def entry(m: Stack, i: Any, j: Any) -> Stack:
    if m.shape[1:] == (1,):
        return np.take(m, np.asarray(i).astype(int), mode="clip")
    i, j = (
        np.asarray(k).astype(int).clip(0, n - 1) for k, n in ((i, m.shape[-2]), (j, m.shape[-1]))
    )
    return m[i, j] if m.ndim == 2 else m[np.arange(len(m))[:, None, None], i, j]


def rows_at(m: Stack, places: Stack) -> Stack:
    return np.take(m, places[:, 0].astype(int), axis=-2)


def per_row(column: Stack) -> Stack:
    """The column, as a factor with one entry for each row of a matrix."""
    return column


def matmul(left: Stack, right: Stack) -> Stack:
    return left * right if left.shape[-1] == 1 else left @ right


def total(m: Stack) -> Stack:
    return m.sum((-2, -1), keepdims=True)


def largest(m: Stack) -> Stack:
    return np.max(np.atleast_2d(m), axis=(-2, -1), keepdims=True)


def column_largest(m: Stack) -> Stack:
    return np.max(m, axis=-2, keepdims=True)


def row_norms(m: Stack) -> Stack:
    return np.sqrt(np.einsum("...ij,...ij->...i", m, m))[..., None]


def each(function: Callable[[Stack], Stack], m: Stack) -> Stack:
    """NumPy gives up on a whole stack for one bad matrix."""
    try:
        return function(m)
    except np.linalg.LinAlgError:
        return np.array([each(function, x) for x in m]) if m.ndim == 3 else np.nan * m


def rough_inverse(m: Stack) -> Stack:
    return each(np.linalg.inv, m)


def cholesky(m: Stack) -> Stack:
    return each(np.linalg.cholesky, m)


def triangle(m: Stack) -> Stack:
    """The square R of m = Q R."""
    missing = max(m.shape[-1] - m.shape[-2], 0)
    return above(np.linalg.qr(m, "r"), np.zeros((missing, m.shape[-1])))


def det_sign(m: Stack) -> Stack:
    return np.linalg.slogdet(m)[0][..., None, None]


def rough_logdet(m: Stack) -> Stack:
    return np.linalg.slogdet(m)[1][..., None, None]


def spectrum(m: Stack) -> Stack:
    is_finite = np.isfinite(total(m))
    values = np.linalg.eigvalsh(np.where(is_finite, m, 0))
    return np.where(is_finite, values[..., None], np.nan)


def eigenvectors(m: Stack) -> Stack:
    """Those of a symmetric matrix, in the order of `spectrum`."""
    return np.linalg.eigh(np.where(np.isfinite(total(m)), m, 0))[1]


def rough_tridiagonal(middle: Stack, side: Stack, right: Stack) -> Stack:
    """Solves a positive definite system. The last entry of `side` is 0."""
    from scipy.linalg.lapack import dptsv

    middle, side, right = np.broadcast_arrays(middle, side, right)
    found = np.full(right.shape, np.nan)
    for place in np.ndindex(right.shape[:-2]):
        count = max(right.shape[-2] - 1, 1)
        *_, x, failed = dptsv(middle[place][:, 0], side[place][:count, 0], right[place])
        found[place] = np.nan if failed else x
    return found
