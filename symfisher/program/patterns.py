"""The entries of matrices that are defined by a pattern, as scalar expressions in their place."""

from __future__ import annotations

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix import nodes
from symfisher.algebra.matrix.structured import Banded, Circulant

quotient, remainder, whole = (sp.Function(name) for name in ("quotient", "remainder", "whole"))
_REORDERINGS = (nodes.Commutation, nodes.Symmetrizer, nodes.Duplication, nodes.DuplicationInverse)
_ROW, _COLUMN = sp.symbols("i j", cls=sp.Dummy, integer=True)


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
    if isinstance(node, _REORDERINGS):
        return _in_whole_numbers(node._entry(_ROW, _COLUMN)).xreplace({_ROW: i, _COLUMN: j})
    return node._entry(i, j)


def element(matrix: sp.MatrixExpr, i: sp.Expr | int, j: sp.Expr | int) -> sp.Expr:
    """Makes the node of an entry, with nothing tested or multiplied out."""
    return sp.Expr.__new__(MatrixElement, matrix, sp.S(i), sp.S(j))


def divided(place: sp.Expr, size: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    return (place, sp.S.Zero) if size == 1 else (quotient(place, size), remainder(place, size))


def _delta(a: sp.Expr, b: sp.Expr | int) -> sp.Expr:
    return sp.KroneckerDelta(a, b, evaluate=False)


def _in_whole_numbers(entry: sp.Expr) -> sp.Expr:
    """Writes the arithmetic on indices with the operations that have no rounding error."""
    entry = entry.replace(sp.KroneckerDelta, lambda a, b: _delta(whole(a), whole(b)))
    entry = entry.replace(sp.floor, lambda ratio: quotient(*ratio.as_numer_denom()))
    return entry.replace(sp.Mod, remainder)
