"""Plain linear algebra on the midpoints of balls, at a precision that drowns all rounding."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import sympy as sp
from flint import acb, acb_mat, arb, arb_mat, ctx

from symfisher.algebra.matrix import nodes
from symfisher.algebra.matrix.calculus import Coordinate
from symfisher.precision import private_mp

PRECISION = 384
STEP = 2.0**-64
_DIGITS = 120

Value = Any  # an arb, acb or arb_mat


class Outside(Exception):
    """An expression has no real value at this point."""


class TooSmall(Outside):
    """A size is too small for an index or a structure."""


class Invalid(Outside):
    """The point lies outside the sets that the model declares."""


class Unsettled(Outside):
    """The numerics found no value here, though there may be one."""


def step() -> float:
    """The step of a finite difference. It is STEP at the usual precision, and less at a higher."""
    return 2.0 ** -(ctx.prec // 6)


def real(value: Value) -> arb:
    if isinstance(value, acb):
        if abs(value.imag.mid()) > STEP**2 * abs(value.real.mid()):
            raise Outside
        value = value.real
    if value.is_nan():
        raise Outside
    return value.mid()


def table(rows: int, columns: int, entry: Callable[[int, int], Any]) -> arb_mat:
    return arb_mat(rows, columns, [entry(i, j) for i in range(rows) for j in range(columns)])


def identity(size: int) -> arb_mat:
    return table(size, size, lambda i, j: int(i == j))


def from_sympy(number: sp.Expr) -> Value:
    if number in (sp.oo, -sp.oo):
        return arb(float(number))
    value = number.evalf(_DIGITS)
    if not value.is_finite:
        raise Outside
    parts = [sp.Float(part, _DIGITS) for part in value.as_real_imag()]
    return acb(*map(arb, parts)) if not parts[1].is_zero else arb(parts[0])


def apply(function: type, args: Sequence[Value]) -> Value:
    """A SymPy function of real numbers."""
    reals = [real(arg) for arg in args]
    if function in (sp.cos, sp.sin):  # what is only the rounding of pi becomes 0
        value = real(getattr(reals[0], function.__name__)())
        return value if abs(value) > STEP**5 * abs(reals[0]) else arb(0)
    if function in (sp.log, sp.exp):
        return real(getattr(reals[0], function.__name__)())
    if function is sp.loggamma and reals[0] > 0:
        return real(reals[0].lgamma())
    if function is sp.polygamma:
        return real(acb(reals[1]).polygamma(reals[0]))
    if function in (sp.Max, sp.Min):
        return (max if function is sp.Max else min)(reals)
    with private_mp.workdps(_DIGITS):
        exact = [
            sp.Integer(int(x.unique_fmpz()))
            if x.is_integer()
            else sp.Float(private_mp.mpf(x), _DIGITS)
            for x in reals
        ]
    return from_sympy(function(*exact))


def inverse(matrix: arb_mat) -> arb_mat:
    matrix = matrix.mid()
    try:
        found = matrix.solve(identity(matrix.nrows()), algorithm="approx").mid()
    except ZeroDivisionError:
        raise Outside from None
    if not largest(found) * largest(matrix) < STEP**-1.5:
        raise Outside
    return found


def largest(matrix: arb_mat) -> float:
    return max(abs(float(entry)) for entry in matrix.entries())


def square_root(matrix: arb_mat) -> arb_mat:
    """By the iteration of Denman and Beavers."""
    if not lies_in(matrix, "PD"):
        raise Outside
    root, back = matrix, identity(matrix.nrows())
    for _ in range(200):
        last = root
        root, back = (root + inverse(back)) / 2, (back + inverse(root)) / 2
        if largest(root - last) <= STEP**3 * largest(root):
            return root.mid()
    raise Outside


def kronecker(left: arb_mat, right: arb_mat) -> arb_mat:
    rows = right.tolist()
    return arb_mat([[a * b for a in outer for b in row] for outer in left.tolist() for row in rows])


def eigenvalues(matrix: arb_mat) -> list[arb]:
    """The real parts, in rising order. Those that are only rounding become 0."""
    found = [root.real.mid() for root in acb_mat(matrix.mid()).eig(algorithm="approx")]
    return sorted(x if abs(x) > STEP**2 * largest(matrix) else arb(0) for x in found)


def lies_in(matrix: arb_mat, within: str) -> bool:
    """The open conditions of a set of matrices. Symmetry and sums are kept by construction."""
    if within in ("PD", "-PD"):
        return _has_positive_pivots(matrix if within == "PD" else -matrix)
    return within not in ("Positive", "Simplex") or all(x > 0 for x in matrix.entries())


def _has_positive_pivots(matrix: arb_mat) -> bool:
    """By more than the rounding that a singular matrix leaves."""
    size = matrix.nrows()
    noise = [abs(matrix[k, k].mid()) * STEP**3 for k in range(size)]
    for k in range(size):
        matrix = matrix.mid()
        if not matrix[k, k] > noise[k]:
            return False
        column = arb_mat(size, 1, [matrix[i, k] for i in range(size)])
        matrix -= column * (column.transpose() / matrix[k, k])
    return True


def definite_point(direction: arb_mat, base: arb_mat) -> arb:
    """Tries a point between each two roots of det(t direction + base)."""
    shift = arb(2).sqrt().mid()
    spectrum = eigenvalues(inverse(direction * shift + base) * direction)
    roots = sorted((shift - 1 / x).mid() for x in spectrum if x != 0) or [shift]
    for low, high in pairwise([roots[0] - 2, *roots, roots[-1] + 2]):
        if high - low > STEP and lies_in(direction * ((low + high) / 2) + base, "PD"):
            return ((low + high) / 2).mid()
    raise Outside


def lower_triangle(size: int) -> list[tuple[int, int]]:
    """The places that vech lists, in its order."""
    return [(i, j) for j in range(size) for i in range(j, size)]


def rearrangement(node: sp.MatrixExpr, sizes: Sequence[int]) -> Callable[[int, int], float]:
    """The entries of a matrix that only moves or averages the entries of vec(X)."""
    rows, columns = sizes[0], sizes[-1]
    places = [(i, j) for j in range(columns) for i in range(rows)]
    if isinstance(node, nodes.Commutation):
        by_rows = sorted(places)
        return lambda i, j: int(by_rows[i] == places[j])
    if isinstance(node, nodes.Symmetrizer):
        return lambda i, j: ((i == j) + (places[i] == places[j][::-1])) / 2
    kept = lower_triangle(rows)
    if isinstance(node, nodes.Duplication):
        return lambda i, j: int(kept[j] in (places[i], places[i][::-1]))
    return lambda i, j: ((kept[i] == places[j]) + (kept[i] == places[j][::-1])) / 2


def basis(coordinate: Coordinate, value: Value) -> list[Value]:
    """The direction in which each free entry moves the coordinate: vech ones if it is symmetric."""
    if not isinstance(value, arb_mat):
        return [arb(1)]
    rows, columns = value.nrows(), value.ncols()
    if coordinate.symmetric:
        groups = [{place, place[::-1]} for place in lower_triangle(rows)]
    else:
        groups = [{(i, j)} for j in range(columns) for i in range(rows)]
    return [table(rows, columns, lambda i, j, g=group: int((i, j) in g)) for group in groups]  # type: ignore[misc]


def stacked(value: Value) -> list[arb]:
    """vec of a matrix; a scalar is its own."""
    return value.transpose().entries() if isinstance(value, arb_mat) else [real(value)]


def dot(left: Value, right: Value) -> arb:
    return sum((a * b for a, b in zip(stacked(left), stacked(right), strict=True)), arb(0))
