"""The normaliser of a kernel, by summing or integrating the kernel over its support.

In the coordinates that are used here each kernel is a product of functions of one coordinate, so
its integral is a product of integrals along the axes. Any other kernel would fail the comparison.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from random import Random

import sympy as sp
from flint import arb, arb_mat, ctx

from symfisher.algebra.domain import MatrixVariable
from symfisher.check.effort import Budget
from symfisher.check.matrices import numbers
from symfisher.check.matrices.numbers import dot, real, table
from symfisher.check.matrices.values import At
from symfisher.check.points.matrices import draw_matrix
from symfisher.declare.kernels import Kernel

# The observation at some real coordinates, and the logarithm of the Jacobian there.
Placement = Callable[[Sequence[arb]], tuple[arb_mat, arb]]

_STEP, _NEGLIGIBLE, _MOST_NODES = 0.3, -24, 400
_TOLERANCE = 1e-8


@lru_cache(maxsize=32)
def is_normalised(kernel: Kernel) -> bool:
    """Whether a small kernel has mass 1, and the moments that its usual parameters name."""
    with ctx.workprec(numbers.PRECISION):
        usual = _point(kernel)
        at = usual.moved(dict(zip(kernel.params, map(usual, kernel.by_usual), strict=False)))
        gaps = [_log_mass(kernel, at), *(_moment_gaps(kernel, at) if kernel.by_usual else ())]
        return all(abs(gap) < _TOLERANCE for gap in gaps)


def _point(kernel: Kernel) -> At:
    """Shapes are large, so that tails are short."""
    domain, random = kernel.usual if kernel.by_usual else kernel.domain, Random(0)
    at = At({v.symbol: arb(5.3) for v in domain.variables}, Budget(math.inf))
    for matrix in domain.matrices:
        value = draw_matrix(matrix, at, random)
        if matrix.within == "Positive":
            value = _column([entry + 3 for entry in value.entries()])
        at = at.moved({matrix.symbol: value})
    return at


def _moment_gaps(kernel: Kernel, at: At) -> list[arb]:
    """The usual parameters are the means and the covariance, which the normaliser's slopes give."""
    *means, covariance = map(at, kernel.usual.symbols)
    way = table(covariance.nrows(), 1, lambda i, j: i + 1)

    def function(point: At) -> arb:
        return real(point(kernel.function))

    gaps = []
    for shift, mean in zip(kernel.params, means, strict=False):
        gaps.append(at.slope(function, {shift: way}) - dot(mean, way))
        gaps.append(at.curvature(function, {shift: way}, {shift: way}) - dot(way, covariance * way))
    return gaps


def _log_mass(kernel: Kernel, at: At) -> arb:
    height, observed = kernel.log_density + kernel.function, kernel.support.matrices
    if observed[0].within == "Counts":
        rows, total = int(observed[0].symbol.rows), at.integer(observed[0].total)
        cells = (x for x in itertools.product(range(total + 1), repeat=rows) if sum(x) == total)
        terms = (at.moved({observed[0].symbol: _column(x)})(height).exp() for x in cells)
        return sum(terms, arb(0)).log() - at(kernel.function)
    count, place = _coordinates(observed[0], kernel, at)

    def integrand(axis: int, length: float) -> arb:
        values = [arb(length * (k == axis)) for k in range(count * len(observed))]
        placed = [place(values[k :: len(observed)]) for k in range(len(observed))]
        point = at.moved({m.symbol: x for m, (x, _) in zip(observed, placed, strict=True)})
        return real(point(height)) + sum(jacobian for _, jacobian in placed)

    centre, axes = integrand(0, 0), range(count * len(observed))
    along = (_log_integral(partial(integrand, axis)) - centre for axis in axes)
    return sum(along, centre) - at(kernel.function)


def _log_integral(logarithm: Callable[[float], arb]) -> arb:
    """By the trapezoidal rule, outwards until the terms are negligible."""
    terms = [logarithm(0)]
    for side in (1, -1):
        for node in range(1, _MOST_NODES):
            terms.append(logarithm(side * node * _STEP))
            if terms[-1] < max(terms) + _NEGLIGIBLE:
                break
    return (sum((term.exp() for term in terms), arb(0)) * _STEP).log()


def _coordinates(observed: MatrixVariable, kernel: Kernel, at: At) -> tuple[int, Placement]:
    rows = int(observed.symbol.rows)
    if observed.within == "Positive":
        return rows, lambda u: (_column([x.exp() for x in u]), sum(u))
    if observed.within == "Simplex":
        return rows - 1, _by_broken_stick
    (definite,) = (m for m in kernel.domain.matrices if m.symmetric)
    root = numbers.square_root(
        numbers.inverse(at(definite.symbol) * (1 if definite.within == "PD" else -1))
    )
    if observed.within == "R":
        return rows, lambda u: (root * _column(u) * 3, (root * 3).det().log())
    is_inverse = kernel.statistics[0].has(sp.Inverse)
    return rows * (rows + 1) // 2, partial(_by_triangle, root, is_inverse)


def _column(entries: Sequence[arb | int]) -> arb_mat:
    return arb_mat([[entry] for entry in entries])


def _by_broken_stick(coordinates: Sequence[arb]) -> tuple[arb_mat, arb]:
    """Each entry takes a logistic share of what the earlier ones left."""
    left, jacobian, entries = arb(1), arb(0), []
    for logit in coordinates:
        share = 1 / (1 + (-logit).exp())
        entries.append(left * share)
        jacobian += (left * share * (1 - share)).log()
        left *= 1 - share
    return _column([*entries, left]), jacobian


def _by_triangle(
    root: arb_mat, is_inverse: bool, coordinates: Sequence[arb]
) -> tuple[arb_mat, arb]:
    """The observation, or its inverse, is R T Tᵀ R for a triangle T with a positive diagonal."""
    size = root.nrows()
    entries = dict(zip(numbers.lower_triangle(size), coordinates, strict=True))
    triangle = table(
        size, size, lambda i, j: (entries[i, i] / 2).exp() if i == j else entries.get((i, j), 0)
    )
    matrix = root * triangle * triangle.transpose() * root
    jacobian = (size + 1) * root.det().log()
    jacobian += sum((size - i + 1) * entries[i, i] / 2 for i in range(size))
    if is_inverse:
        return numbers.inverse(matrix), jacobian - (size + 1) * matrix.det().log()
    return matrix, jacobian
