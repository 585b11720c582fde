"""The normaliser of a kernel, by summing or integrating the kernel over its support.

In the coordinates that are used here each kernel is a product of functions of one coordinate, so
its integral is a product of integrals along the axes. Any other kernel would fail the comparison.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from random import Random

import sympy as sp
from flint import arb, arb_mat, ctx

from symfisher.algebra.domain import MatrixVariable
from symfisher.algebra.sets import MatrixSet
from symfisher.check.effort import Budget, Effort, Point, key
from symfisher.check.numbers.lowering import outputs_of
from symfisher.check.numbers.matrices import dot, lower_triangle, square_root, table
from symfisher.check.points.matrices import draw_matrix
from symfisher.check.references.cumulants import DeclaredFamily
from symfisher.declare.kernels import Kernel

# The observation at some real coordinates, and the logarithm of the Jacobian there.
Placement = Callable[[Sequence[arb]], tuple[arb_mat, arb]]

_STEP, _NEGLIGIBLE, _MOST_NODES = 0.3, -24, 400
_TOLERANCE = 1e-8


@lru_cache(maxsize=32)
def is_normalised(kernel: Kernel) -> bool:
    """Whether a small kernel has mass 1, and the moments that its usual parameters name."""
    effort = Effort(48, 192, False, Budget(math.inf))
    with ctx.workprec(effort.precision):
        at = _point(kernel, effort)
        at |= zip(map(key, kernel.params), outputs_of(kernel.by_usual)(at, effort), strict=False)
        gaps = [_log_mass(kernel, at, effort), *_moment_gaps(kernel, at, effort)]
        return all(abs(gap) < _TOLERANCE for gap in gaps)


def _point(kernel: Kernel, effort: Effort) -> Point:
    """Shapes are large, so that tails are short."""
    domain, random = kernel.usual if kernel.by_usual else kernel.domain, Random(0)
    at: Point = {key(v.symbol): arb(5.3) for v in domain.variables}
    for matrix in domain.matrices:
        value = draw_matrix(matrix, at, random, effort)
        is_shape = matrix.within is MatrixSet.POSITIVE
        at[key(matrix.symbol)] = _column([x + 3 for x in value.entries()]) if is_shape else value
    return at


def _moment_gaps(kernel: Kernel, at: Point, effort: Effort) -> Iterator[arb]:
    """The usual parameters are the means and the covariance, which the normaliser's slopes give."""
    usual, family = outputs_of(kernel.usual.symbols)(at, effort), DeclaredFamily(kernel)
    for place, mean in enumerate(usual[:-1]):
        move = family.statistics.zeros(at, effort)
        move[place] = way = table(mean.nrows(), 1, lambda i, j: i + 1)
        yield family.mean(at, [move], effort)[0, 0] - dot([mean], [way])
        yield family.covariance(at, [move], effort)[0, 0] - dot([way], [usual[-1] * way])


def _log_mass(kernel: Kernel, at: Point, effort: Effort) -> arb:
    log_density, observed = outputs_of((kernel.log_density,)), kernel.support.matrices

    def height(*values: arb_mat) -> arb:
        names = (key(matrix.symbol) for matrix in observed)
        return log_density(at | dict(zip(names, values, strict=True)), effort)[0]

    if observed[0].within is MatrixSet.COUNTS:
        rows, total = int(observed[0].symbol.rows), int(sp.S(observed[0].total))
        cells = (x for x in itertools.product(range(total + 1), repeat=rows) if sum(x) == total)
        return sum((height(_column(x)).exp() for x in cells), arb(0)).log()
    count, place = _coordinates(observed[0], kernel, at)

    def integrand(axis: int, length: float) -> arb:
        values = [arb(length * (k == axis)) for k in range(count * len(observed))]
        placed = [place(values[k :: len(observed)]) for k in range(len(observed))]
        return (height(*(x for x, _ in placed)) + sum(jacobian for _, jacobian in placed)).mid()

    centre, axes = integrand(0, 0), range(count * len(observed))
    return sum((_log_integral(partial(integrand, axis)) - centre for axis in axes), centre)


def _log_integral(logarithm: Callable[[float], arb]) -> arb:
    """By the trapezoidal rule, outwards until the terms are negligible."""
    terms = [logarithm(0)]
    for side in (1, -1):
        for node in range(1, _MOST_NODES):
            terms.append(logarithm(side * node * _STEP))
            if terms[-1] < max(terms) + _NEGLIGIBLE:
                break
    return (sum((term.exp() for term in terms), arb(0)) * _STEP).log()


def _coordinates(observed: MatrixVariable, kernel: Kernel, at: Point) -> tuple[int, Placement]:
    rows = int(observed.symbol.rows)
    if observed.within is MatrixSet.POSITIVE:
        return rows, lambda u: (_column([x.exp() for x in u]), sum(u))
    if observed.within is MatrixSet.SIMPLEX:
        return rows - 1, _by_broken_stick
    (definite,) = (m for m in kernel.domain.matrices if m.symmetric)
    root = square_root(at[key(definite.symbol)].inv() * definite.within.sign)
    if observed.within is MatrixSet.REAL:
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
    entries = dict(zip(lower_triangle(size), coordinates, strict=True))
    triangle = table(
        size, size, lambda i, j: (entries[i, i] / 2).exp() if i == j else entries.get((i, j), 0)
    )
    matrix = root * triangle * triangle.transpose() * root
    jacobian = (size + 1) * root.det().log()
    jacobian += sum((size - i + 1) * entries[i, i] / 2 for i in range(size))
    if is_inverse:
        return matrix.inv(), jacobian - (size + 1) * matrix.det().log()
    return matrix, jacobian
