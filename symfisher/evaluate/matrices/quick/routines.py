"""The operations on arrays in NumPy, with bounds on their errors that cost little beside them.

An error is counted in roundoffs. That of an array x is at most rel·|x| + off, where `rel` is a
number, and `off` is a number or has the shape of x.
"""

from __future__ import annotations

from typing import Any

import numpy as np

Array = Any
TINY = 1e-300  # covers an underflow inside BLAS, which raises nothing
NEGLIGIBLE = 1e-285
STILL_LINEAR = 1e10

transposed, diag, diagonal, trace, kron = np.transpose, np.diag, np.diagonal, np.trace, np.kron
matmul, outer, full_like = np.matmul, np.multiply.outer, np.full_like


def places(count: float) -> Array:
    if count > 2**24:  # the slower ways take such a sum in blocks, or refuse it
        raise ValueError
    return np.arange(count)


def filled(x: float, *shape: float) -> Array:
    if shape[0] * (shape[1] if shape[1:] else 1) > 2**24:
        raise ValueError
    return np.full(tuple(map(int, shape)), float(x))


repeated = filled


def eye(size: float) -> Array:
    return np.eye(int(size))


def vector(*entries: Array) -> Array:
    return np.array(entries, float)


def joined(*parts: Array) -> Array:
    return np.hstack(parts)


def blocks(*parts: Array) -> Array:
    return np.vstack(parts)


row, rows, beside = vector, vector, joined


def as_row(x: Array) -> Array:
    return x[None]


def as_column(x: Array) -> Array:
    return x[:, None]


def vec(x: Array) -> Array:
    return x.ravel("F")


def unvec(x: Array, count: float) -> Array:
    return x.reshape(int(count), -1, order="F")


def column(x: Array, j: float) -> Array:
    return x[:, int(j)]


def item(x: Array, *place: Array) -> Array:
    return x[tuple(np.asarray(i).astype(int) for i in place)]


entry = item


def total(x: Array) -> Array:
    return np.add.reduce(x, None)


def smallest(x: Array) -> Array:
    """argmin starts up faster than min, and finds a nan too."""
    x = x.ravel("K")
    return x[x.argmin()]


def largest(x: Array) -> Array:
    if type(x) is not np.ndarray:
        return x
    x = x.ravel("K")
    return x[x.argmax()]


def most(x: Array) -> Array:
    return max(largest(x), -smallest(x))


def relative(off: Array, x: Array) -> Array:
    if type(off) is np.ndarray:
        return largest(off / abs(x))
    return off / (low if (low := smallest(x)) > 0 else smallest(abs(x)))


def times_size(off: Array, x: Array) -> Array:
    return off * (abs(x) if type(off) is np.ndarray else most(x))


def total_error(x: Array, rel: float, off: Array) -> Array:
    """A sum in pairs adds few roundoffs."""
    return (rel + 4) * total(abs(x)) + total_off(off, x)


def total_off(off: Array, x: Array) -> Array:
    return total(off) if type(off) is np.ndarray else off * x.size


def _inner_rounding(count: int) -> float:
    """The rounding errors of a long inner product add up like a random walk."""
    return 3 + count**0.5 / 4


def _column_norms(x: Array) -> Array:
    return np.sqrt(np.einsum("i...,i...->...", x, x)) + 1e-150


def _off_norms(off: Array, x: Array) -> Array:
    return _column_norms(off) if np.ndim(off) else np.full(x.shape[1:], off * len(x) ** 0.5)


def matmul_error(a: Array, off_a: Array, b: Array, off_b: Array, rel: float, size: float) -> Array:
    """`size` bounds the entries of a. One number serves all the rows of a design."""
    rel += _inner_rounding(len(b))
    if b.ndim == 1 and len(a) > 4 * len(b):
        weight = total(abs(b))
        reach = size * weight if size * weight < 40 else largest(abs(a) @ abs(b))
        return rel * reach + largest(off_a) * weight + size * total_off(off_b, b) + TINY
    left, right = _column_norms(a.T), _column_norms(b)
    error = outer(left, rel * right + _off_norms(off_b, b))
    return error + outer(_off_norms(np.transpose(off_a), a.T), right) if np.any(off_a) else error


def scaled_rows(weights: Array, x: Array) -> Array:
    return (x.T * weights).T


def gram(x: Array) -> Array:
    return x.T @ x


def weighted_gram(x: Array, weights: Array) -> Array:
    """BLAS computes half of a product whose two factors are one array."""
    if x.flags.f_contiguous or x.shape[1] > 32:
        return gram(scaled_rows(np.sqrt(weights), x))
    half = np.sqrt(weights).repeat(x.shape[1]).reshape(x.shape)  # a short row broadcasts slowly
    half *= x
    return gram(half)


def weights_error(found: Array, x: Array, w: Array, off: Array) -> float:
    """Gives the error beside the two diagonal entries that the errors of the weights make."""
    if smallest(w) > 1e-250 and (share := relative(off, w)) < 500:
        return share
    return largest(np.broadcast_to(off, w.shape) @ (x * x) / found.diagonal())


def gram_error(found: Array, x: Array, rel: float, off: Array, w: Array) -> float:
    """Gives the whole error beside the two diagonal entries."""
    squares = found.diagonal()
    if not 1e-280 < (least := smallest(squares)) <= largest(squares) < np.inf:
        raise FloatingPointError
    if off := largest(off):
        rel += 2 * off * np.sqrt(total_off(w, x[:, 0]) / least)
    return rel + 3 + _inner_rounding(len(x))


def beside_diagonal(x: Array, rel: float) -> Array:
    roots = np.sqrt(x.diagonal())
    return outer(rel * roots, roots)


def innovations(x: Array, r: float) -> Array:
    found = np.empty(x.shape)
    np.multiply(x[:-1], -r, out=found[1:])
    found[0] = 0
    found += x
    found[1:] *= 1 / np.sqrt((1 - r) * (1 + r))
    return found


def angle(x: Array, high: float, low: float, *powers: float) -> Array:
    """Factors of 24 bits have an exact product, from which the whole turns come off exactly."""
    from fractions import Fraction

    rate = Fraction(high) + Fraction(low)
    for base, exponent in zip(powers[::2], powers[1::2], strict=True):
        rate *= Fraction(base) ** int(exponent)
    head, leading = float(np.float32(rate)), x.astype(np.float32).astype(float)
    turns = head * leading
    turns -= np.rint(turns)
    return 2 * np.pi * (turns + (head * (x - leading) + float(rate - Fraction(head)) * x))


def _neighbours(x: Array) -> Array:
    found = np.zeros(x.shape)
    found[1:] = x[:-1]
    found[:-1] += x[1:]
    return found


def banded(middle: Array, side: float, x: Array) -> Array:
    return scaled_rows(middle, x) + side * _neighbours(x)


def dominance(middle: Array, side: float) -> Array:
    """If it is positive the matrix is definite, and no row of the inverse adds up to over 1/it."""
    inner = smallest(middle[1:-1]) - 2 * abs(side)
    return min(inner, middle[0] - abs(side), middle[-1] - abs(side))


def banded_solve(middle: Array, side: float, x: Array) -> Array:
    from scipy.linalg.lapack import dptsv

    *_, found, failed = dptsv(middle, np.full(len(x) - 1, side), x, overwrite_e=True)
    return found * np.nan if failed else found


def _cholesky(a: Array) -> tuple[Array, Array]:
    """Gives the factor and its inverse. For a large matrix it pays to import SciPy."""
    if len(a) < 32:
        return (root := np.linalg.cholesky(a)), np.linalg.inv(root)
    from scipy.linalg.lapack import dpotrf, dtrtri

    upper, failed = dpotrf(a.T)
    if failed:
        raise FloatingPointError
    return upper.T, dtrtri(upper)[0].T


def factored(a: Array, rel: float, off: Array) -> tuple[Array, ...]:
    """It raises an exception unless the matrix is surely symmetric and positive definite.

    Here `rel` may also be an error beside the two diagonal entries.
    """
    (root, back), scales = _cholesky(a), np.sqrt(a.diagonal())
    if (a != a.T).any():
        off = off + abs(a - a.T) * 2.0**53
    if np.ndim(off) or off:
        rel += largest(off / outer(scales, scales))
    rel += 4 + len(a) ** 0.5 / 2  # the factors are exact for a matrix that is off by this
    condition = total((scales * _column_norms(back)) ** 2)
    if not rel * condition < STILL_LINEAR:
        raise FloatingPointError
    return condition, root.diagonal(), back, scales, rel


def logdet_of(factors: tuple[Array, ...]) -> tuple[Array, Array]:
    condition, pivots, _, _, rel = factors
    logs = np.log(pivots)
    return 2 * total(logs), rel * condition + 8 * total(abs(logs))


def inverse_of(factors: tuple[Array, ...]) -> tuple[Array, Array]:
    """Gives the inverse, and a vector whose outer square bounds its error."""
    _, _, back, scales, rel = factors
    found = gram(back)
    return found, np.sqrt(2 * rel) * _column_norms(scaled_rows(scales, found))


def inverse_of_gram(
    factors: Any, x: Array, rel_x: float, w: Array, rel_w: float, off_w: Array
) -> Any:
    """As `inverse_of`. If the columns of x are far from orthogonal, they are first made so."""
    condition, _, back, scales, rel = factors
    if rel * condition < 1500 or (np.ndim(w) and smallest(w) < 1e-250):
        return inverse_of(factors)
    rel_w += np.ndim(w) and relative(off_w, w)
    basis = x @ np.ascontiguousarray(back.T)
    # Rounding moves each new column by a share of the old ones that cancel in it.
    moved = 2 * (rel_x + 1 + len(scales) ** 0.5 / 4) * _column_norms(abs(back) @ scales)
    middle = weighted_gram(basis, w) if np.ndim(w) else gram(basis)
    condition, _, last, _, rel = factored(middle, 3 + _inner_rounding(len(x)), 0)
    found = gram(last @ back)
    return found, np.sqrt((rel_w + moved + condition * rel) * found.diagonal())


def part_of(parts: tuple[Array, ...], place: float) -> Array:
    return parts[int(place)]


def size_of(_: str, given: float, *found: float) -> float:
    if len({*found}) > 1 or abs(given - found[0]) > 0:
        raise ValueError
    return np.float64(found[0])


def solve_error(inverse: Array, reach: Array, b: Array, rel: float, off: Array) -> Array:
    error = outer(reach, _column_norms(scaled_rows(reach, b)))
    return error + abs(inverse) @ (rel * abs(b) + off) if rel or np.any(off) else error


def is_accurate(x: Array, error: Array, allowed: float) -> bool:
    """An entry of a square matrix is measured against its two diagonal entries, too."""
    size = np.abs(x)
    if size.ndim == 2 and len(size) == size.shape[1]:
        size = np.maximum(size, beside_diagonal(size, 1))
    return bool(largest(error - allowed * size) <= NEGLIGIBLE)
