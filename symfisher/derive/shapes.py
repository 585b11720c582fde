"""Results are scalars for one parameter and matrices for several; derivations use matrices."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp


def as_matrix(expr: sp.Basic) -> sp.ImmutableMatrix:
    return sp.ImmutableMatrix(expr if expr.is_Matrix else [expr])


def squeeze(matrix: sp.MatrixBase) -> sp.Basic:
    return matrix[0, 0] if matrix.shape == (1, 1) else sp.ImmutableMatrix(matrix)


def label(name: str, value: sp.Basic = sp.S.One) -> sp.Basic:
    """Return a symbol of the value's shape, to stand for it in a step."""
    return sp.MatrixSymbol(name, *value.shape) if value.is_Matrix else sp.Symbol(name)


def renamed(symbol: sp.Basic, name: str) -> sp.Basic:
    """Return a symbol of the same shape and assumptions under another name."""
    return label(name, symbol) if symbol.is_Matrix else sp.Symbol(name, **symbol.assumptions0)


def upper_triangle(size: int) -> list[tuple[int, int]]:
    return [(i, j) for i in range(size) for j in range(i, size)]


def symmetric(size: int, entries: Sequence[sp.Expr]) -> sp.ImmutableMatrix:
    """Return the matrix with these entries in its upper triangle, row by row."""
    found = dict(zip(upper_triangle(size), entries, strict=True))
    return sp.ImmutableMatrix(size, size, lambda i, j: found[min(i, j), max(i, j)])
