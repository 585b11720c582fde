"""The entries of matrices that are defined by a pattern, as scalar expressions in their place."""

from __future__ import annotations

import sympy as sp

from symfisher.algebra.matrix import nodes
from symfisher.algebra.matrix.structured import Banded, Circulant


def entry_of(node: sp.MatrixExpr, i: sp.Symbol, j: sp.Symbol) -> sp.Expr:
    if isinstance(node, Banded):
        lag = abs(i - j)
        lag = sp.Min(lag, node.rows - lag, evaluate=False) if isinstance(node, Circulant) else lag
        return sp.Add(*(band * _delta(lag, k) for k, band in enumerate(node.bands)))
    if isinstance(node, nodes.Commutation):
        return _delta(j, _transposed_place(i, *node.args))
    if isinstance(node, nodes.Symmetrizer):
        return (_delta(i, j) + _delta(j, _transposed_place(i, *node.args * 2))) / 2
    if isinstance(node, nodes.Duplication):
        return _delta(j, _vech_place(i, node.args[0]))
    if isinstance(node, nodes.DuplicationInverse):
        size = node.args[0]
        return _delta(i, _vech_place(j, size)) * (1 + _delta(*_divided(j, size))) / 2
    return node[i, j]


def _delta(a: sp.Expr, b: sp.Expr | int) -> sp.Expr:
    return sp.KroneckerDelta(a, b, evaluate=False)


def _divided(place: sp.Expr, size: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    quotient = sp.Function("floor")((place + sp.S.Half) / size)
    return quotient, place - size * quotient


def _transposed_place(place: sp.Expr, rows: sp.Expr, columns: sp.Expr) -> sp.Expr:
    row, column = _divided(place, columns)
    return row + rows * column


def _vech_place(place: sp.Expr, size: sp.Expr) -> sp.Expr:
    """Where the entry that has this place in vec stands in vech."""
    a, b = _divided(place, size)
    gap = sp.Abs(a - b, evaluate=False)
    column = (a + b - gap) / 2
    return column * size - column * (column - 1) / 2 + gap
