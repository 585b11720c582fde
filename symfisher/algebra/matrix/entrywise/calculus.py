"""Differentials of sums over the entries of vectors. They join the rules of `calculus`."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix.calculus import Steps, differential, partial_slope, rule
from symfisher.algebra.matrix.entrywise.nodes import INDEX, Diagonal, Entries, at_index, entry_of
from symfisher.algebra.matrix.nodes import inner, product, total
from symfisher.algebra.matrix.words import hide_matrices
from symfisher.algebra.scalar.calculus import log_of
from symfisher.errors import NoClosedFormError


def sum_of_logs(node: sp.Product) -> sp.Sum:
    """Write log|node| as a sum."""
    return sp.Sum(log_of(node.function), *node.limits)


@rule.register(sp.Product)
def _of_repeated_product(node: sp.Product, steps: Steps) -> sp.Basic:
    return node * differential(sum_of_logs(node), steps)


@rule.register(sp.Sum)
def _of_series(node: sp.Sum, steps: Steps) -> sp.Basic:
    (index, first, last), *outer = node.limits
    terms = []
    for slope, move in _slopes(node, node.function, index, steps):
        if not move.is_Matrix and not move.has(*node.variables[1:]):
            terms.append(sp.Sum(slope, *node.limits) * move)
        elif first == 0 and not outer:
            weights = Diagonal(last + 1, move.rows, at_index(slope, INDEX, index))
            terms.append(inner(sp.OneMatrix(last + 1, 1), product(weights, move)))
        else:
            raise _not_separable(node)
    return sp.Add(*terms)


@rule.register(Entries)
def _of_entries(node: Entries, steps: Steps) -> sp.Basic:
    terms = [
        product(Diagonal(node.rows, move.rows, slope), move)
        if move.is_Matrix
        else product(move, Entries(node.rows, slope))
        for slope, move in _slopes(node, node.body, INDEX, steps)
    ]
    return total(sp.ZeroMatrix(*node.shape), *terms)


@rule.register(Diagonal)
def _of_diagonal(node: Diagonal, steps: Steps) -> sp.Basic:
    slopes = _slopes(node, node.body, INDEX, steps)
    terms = (slope * (entry_of(move) if move.is_Matrix else move) for slope, move in slopes)
    return Diagonal(*node.shape, sp.Add(*terms))


def _slopes(
    node: sp.Basic, body: sp.Expr, index: sp.Symbol, steps: Steps
) -> Iterator[tuple[sp.Expr, sp.Basic]]:
    """Each partial derivative, with the move of its scalar, or of the vector whose entry it is."""
    plain, back = hide_matrices(body)
    scalars = {symbol: symbol for symbol in steps if not symbol.is_Matrix}
    for variable, part in (back | scalars).items():
        slope = partial_slope(plain, variable, back).xreplace(back) if part.has(*steps) else 0
        if slope == 0:
            continue
        if index not in part.free_symbols:
            yield slope, differential(part, steps)
        elif isinstance(part, MatrixElement) and part.indices == (index, 0):
            if part.parent.cols != 1 or index in part.parent.free_symbols:
                raise _not_separable(node)
            yield slope, differential(part.parent, steps)
        else:
            raise _not_separable(node)


def _not_separable(node: sp.Basic) -> NoClosedFormError:
    return NoClosedFormError(
        f"There is no rule for the derivative of {node}. A sum over a vector starts at 0 and uses "
        "entry i of each vector, as in Sum(f(a[i]), (i, 0, K - 1)); write the rest with products "
        "of matrices."
    )
