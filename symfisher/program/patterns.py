"""The entries of matrices that are defined by a pattern, as scalar expressions in their place."""

from __future__ import annotations

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix import nodes
from symfisher.algebra.matrix.structured import Banded, Circulant

quotient, remainder, whole = (sp.Function(name) for name in ("quotient", "remainder", "whole"))


def entry_of(node: sp.MatrixExpr, i: sp.Expr, j: sp.Expr) -> sp.Expr:
    if isinstance(node, Banded):
        lag = sp.Abs(i - j, evaluate=False)
        lag = sp.Min(lag, node.rows - lag, evaluate=False) if isinstance(node, Circulant) else lag
        return sp.Add(*(band * _delta(lag, k) for k, band in enumerate(node.bands)))
    if isinstance(node, sp.KroneckerProduct):
        *earlier, last = node.args
        first = sp.KroneckerProduct(*earlier) if earlier[1:] else earlier[0]
        (a, b), (c, d) = divided(i, last.rows), divided(j, last.cols)
        return element(first, a, c) * element(last, b, d)
    if isinstance(node, nodes.Commutation):
        return _delta(j, _transposed_place(i, *node.args))
    if isinstance(node, nodes.Symmetrizer):
        return (_delta(i, j) + _delta(j, _transposed_place(i, *node.args * 2))) / 2
    if isinstance(node, nodes.Duplication):
        return _delta(j, _vech_place(i, node.args[0]))
    if isinstance(node, nodes.DuplicationInverse):
        size = node.args[0]
        return _delta(i, _vech_place(j, size)) * (1 + _delta(*divided(j, size))) / 2
    return node._entry(i, j)


def element(matrix: sp.MatrixExpr, i: sp.Expr | int, j: sp.Expr | int) -> sp.Expr:
    """Makes the node of an entry, with nothing tested or multiplied out."""
    return sp.Expr.__new__(MatrixElement, matrix, sp.S(i), sp.S(j))


def divided(place: sp.Expr, size: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    return (place, sp.S.Zero) if size == 1 else (quotient(place, size), remainder(place, size))


def _delta(a: sp.Expr, b: sp.Expr | int) -> sp.Expr:
    return sp.KroneckerDelta(a, b, evaluate=False)


def _transposed_place(place: sp.Expr, rows: sp.Expr, columns: sp.Expr) -> sp.Expr:
    row, column = divided(place, columns)
    return whole(row + rows * column)


def _vech_place(place: sp.Expr, size: sp.Expr) -> sp.Expr:
    """Gives the place in vech of the entry that has this place in vec."""
    a, b = divided(place, size)
    gap = sp.Abs(a - b, evaluate=False)
    column = (a + b - gap) / 2
    return whole(column * size - column * (column - 1) / 2 + gap)
