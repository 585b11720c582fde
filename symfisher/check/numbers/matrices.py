"""Linear algebra on balls. What has no value is nan."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from flint import acb_mat, arb, arb_mat, ctx

from symfisher.check.effort import Exhausted, Unresolved, Value, widened
from symfisher.check.numbers.functions import real_part

MOST_ROWS = 160


def table(rows: int, columns: int, entry: Callable[[int, int], Any]) -> arb_mat:
    if min(rows, columns) < 1:
        raise Unresolved("a matrix has no rows")
    if max(rows, columns) > MOST_ROWS:
        raise Exhausted
    return arb_mat(rows, columns, [entry(i, j) for i in range(rows) for j in range(columns)])


def identity(size: int) -> arb_mat:
    return table(size, size, lambda i, j: int(i == j))


def lower_triangle(size: int) -> list[tuple[int, int]]:
    """The places that vech lists, in its order."""
    return [(i, j) for j in range(size) for i in range(j, size)]


def stacked(values: Iterable[Value]) -> list[arb]:
    """The vecs of some matrices, one after the other. A scalar is its own."""
    return [x for v in values for x in (v.transpose().entries() if isinstance(v, arb_mat) else [v])]


def dot(left: Iterable[Value], right: Iterable[Value]) -> arb:
    return sum((a * b for a, b in zip(stacked(left), stacked(right), strict=True)), arb(0))


def inverse(matrix: np.ndarray) -> np.ndarray:
    return np.array(arb_mat(matrix.tolist()).inv(nonstop=True).tolist(), dtype=object)


def largest(matrix: arb_mat) -> arb:
    return max(entry.abs_upper() for entry in matrix.entries())


def _error_of(matrix: arb_mat) -> arb:
    """What rounding and the radii may add to a well-conditioned function of a matrix."""
    return largest(matrix) * arb(2) ** (32 - ctx.prec) + 4 * matrix.nrows() * largest(
        matrix - matrix.mid()
    )


def square_root(matrix: arb_mat) -> arb_mat:
    """By the iteration of Denman and Beavers."""
    root, back = matrix.mid(), identity(matrix.nrows())
    for _ in range(200 if is_definite(matrix) else 0):
        last = root
        root, back = (
            ((a + b.inv(nonstop=True)) / 2).mid() for a, b in ((root, back), (back, root))
        )
        if largest(root - last) <= largest(root) * arb(2) ** -(ctx.prec * 0.6):
            error = _error_of(matrix) * largest(back)
            return arb_mat([[widened(x, error) for x in row] for row in root.tolist()])
    return matrix * arb.nan()


def eigenvalues(matrix: arb_mat) -> list[arb]:
    """The real parts, in rising order."""
    if not all(entry.is_finite() for entry in matrix.entries()):
        return [arb.nan()] * matrix.nrows()
    found = sorted(root.real.mid() for root in acb_mat(matrix.mid()).eig(algorithm="approx"))
    error = _error_of(matrix)
    return [widened(value, error) for value in found]


def is_definite(matrix: arb_mat) -> bool:
    """Whether all its pivots are certainly positive."""
    size = matrix.nrows()
    for k in range(size):
        if not matrix[k, k] > 0:
            return False
        column = arb_mat(size, 1, [matrix[i, k] for i in range(size)])
        matrix = matrix - column * (column.transpose() / matrix[k, k])
    return True


def has_negative_direction(matrix: arb_mat | np.ndarray) -> bool:
    """Whether symmetric elimination certainly meets a negative minor."""
    rows = matrix.tolist()
    while rows:
        size = range(len(rows))
        if any(
            rows[i][i] < 0 or rows[i][i] * rows[j][j] < rows[i][j] ** 2 for i in size for j in size
        ):
            return True
        k = max(size, key=lambda i: rows[i][i].abs_lower())
        if not rows[k][k] > 0:
            break
        rest = [i for i in size if i != k]
        rows = [[rows[i][j] - rows[i][k] * rows[k][j] / rows[k][k] for j in rest] for i in rest]
    return False


def _kronecker(left: arb_mat, right: arb_mat) -> arb_mat:
    if max(left.nrows() * right.nrows(), left.ncols() * right.ncols()) > MOST_ROWS:
        raise Exhausted
    rows = right.tolist()
    return arb_mat([[a * b for a in outer for b in row] for outer in left.tolist() for row in rows])


def whole_number(value: arb, most: float = math.inf, least: float = -math.inf) -> int:
    number = float(value.real)
    if not (math.isfinite(number) and number > least - 0.5):
        raise Unresolved("a size or an index has no value")
    if number > most:
        raise Exhausted
    return round(number)


def _entry(matrix: arb_mat, row: arb, column: arb | int = 0) -> arb:
    i, j = whole_number(row), whole_number(column)
    return matrix[i, j] if 0 <= i < matrix.nrows() and 0 <= j < matrix.ncols() else arb.nan()


def _definite_point(direction: arb_mat, base: arb_mat) -> arb:
    """Tries a point between each two roots of det(t direction + base)."""
    shift = arb(2).sqrt().mid()
    spectrum = eigenvalues((direction * shift + base).inv(nonstop=True) * direction)
    roots = sorted((shift - 1 / x).mid() for x in spectrum if not x.contains(0)) or [shift]
    for low, high in pairwise([roots[0] - 2, *roots, roots[-1] + 2]):
        if high - low > 1e-19 and is_definite(direction * ((low + high) / 2) + base):
            return arb(float((low + high) / 2))
    return arb.nan()


def _definite(matrix: arb_mat) -> arb:
    """A matrix that may be singular gives nan, and so meets neither the test nor its negation."""
    if is_definite(matrix):
        return arb(1)
    return arb(0) if has_negative_direction(matrix) else arb.nan()


def _filled(entry: arb, rows: arb, columns: arb) -> arb_mat:
    shape = [whole_number(size, MOST_ROWS, 0) for size in (rows, columns)]
    return arb_mat(*shape, [real_part(entry)] * math.prod(shape))


def _diag(column: arb_mat) -> arb_mat:
    found = _filled(arb(0), column.nrows(), column.nrows())
    for k, entry in enumerate(column.entries()):
        found[k, k] = entry
    return found


def _by_rows(columns: arb | int, *entries: arb) -> arb_mat:
    count = whole_number(columns, least=1)
    return arb_mat(len(entries) // count, count, list(map(real_part, entries)))


def _toeplitz(column: arb_mat) -> arb_mat:
    bands = column.entries()
    return table(len(bands), len(bands), lambda i, j: bands[abs(i - j)])


def _above(upper: arb_mat, lower: arb_mat) -> arb_mat:
    return arb_mat(upper.nrows() + lower.nrows(), upper.ncols(), upper.entries() + lower.entries())


# Each operation of a program on matrices, with the share of the cube of its size that it costs.
OPERATIONS: dict[str, tuple[Callable[..., Value], float]] = {
    "written": (_by_rows, 0),
    "filled": (_filled, 0),
    "diag": (_diag, 0),
    "toeplitz": (_toeplitz, 0.01),
    "transposed": (arb_mat.transpose, 0),
    "reshaped": (lambda m, rows: _by_rows(rows, *stacked([m])).transpose(), 0.01),
    "above": (_above, 0.01),
    "beside": (lambda a, b: _above(a.transpose(), b.transpose()).transpose(), 0.01),
    "kronecker": (_kronecker, 0.01),
    "entry": (_entry, 0),
    "item": (_entry, 0),
    "diagonal": (lambda m: _by_rows(1, *(m[k, k] for k in range(m.nrows()))), 0),
    "total": (lambda m: sum(m.entries(), arb(0)), 0),
    "least": (lambda m: min(m.entries(), key=arb.mid), 0),
    "beyond_rounding": (lambda m: m, 0),  # a ball shows its own rounding
    "matmul": (operator.mul, 0.2),
    "inverse": (lambda m: m.inv(nonstop=True), 1),
    "det": (arb_mat.det, 0.3),
    "definite": (_definite, 1),
    "square_root": (square_root, 20),
    "eigenvalues": (lambda c, d: _by_rows(1, *eigenvalues(d.inv(nonstop=True) * c)), 20),
    "rank": (lambda m: arb(sum(not x.contains(0) for x in eigenvalues(m))), 20),
    "interior": (_definite_point, 30),
}
