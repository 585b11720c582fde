"""Vectors and diagonal matrices that are known by a formula for entry i, whatever their size."""

from __future__ import annotations

from typing import Any

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix.nodes import ByEntries

# Declared indices have a sign, so none of them is this symbol.
INDEX = sp.Symbol("i", integer=True)


class Indexwise(ByEntries):
    """Its last argument is a scalar in which INDEX is bound."""

    frame: str

    @property
    def body(self) -> sp.Expr:
        return self.args[-1]

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return sp.Tuple(*self.args).free_symbols - {INDEX}

    @property
    def printed_parts(self) -> tuple[sp.Basic, ...]:
        """The range of the index is shown, unless a vector in the body gives it."""
        lengths = {entry.parent.rows for entry in self.body.atoms(MatrixElement)}
        size = self.shape[isinstance(self, Diagonal) and covers(*self.shape)]
        return (self.body,) if lengths == {size} else (self.body, sp.Lt(INDEX, size))

    @property
    def template(self) -> str:  # type: ignore[override]
        return self.frame % r",\ ".join(["%s"] * len(self.printed_parts))


class Entries(Indexwise):
    """Entries(size, g) is the column whose entry i is g."""

    label, frame = "vector", r"\left[%s\right]_{i}"

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.args[0], sp.S.One

    def _entry(self, i: sp.Expr, j: sp.Expr, **hints: Any) -> sp.Expr:
        return at_index(self.body, i)


class Diagonal(Indexwise):
    """Diagonal(rows, columns, g) has g in place (i, i), and zeros elsewhere."""

    label, frame = "diag", r"\operatorname{diag}\left(%s\right)"

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.args[0], self.args[1]

    def _entry(self, i: sp.Expr, j: sp.Expr, **hints: Any) -> sp.Expr:
        delta = sp.KroneckerDelta(i, j)
        return delta and delta * at_index(self.body, j if covers(self.rows, self.cols) else i)

    def _eval_transpose(self) -> Diagonal:
        return Diagonal(self.cols, self.rows, self.body)


def at_index(expr: sp.Expr, place: Any, index: sp.Symbol = INDEX) -> sp.Expr:
    """With a value for the index, except inside the sums that bind it themselves."""
    binders = expr.atoms(sp.Sum, sp.Product, Indexwise)
    closed = {binder: binder for binder in binders if index not in binder.free_symbols}
    return expr.xreplace({**closed, index: sp.S(place)})


def covers(size: sp.Expr, other: sp.Expr) -> bool:
    """Whether one size is plainly at least the other."""
    return bool(sp.S(size - other).is_nonnegative)


def is_direction(symbol: sp.MatrixSymbol) -> bool:
    return symbol.name.endswith("'")


def entry_of(vector: sp.MatrixExpr) -> sp.Expr:
    """Entry INDEX, with nothing multiplied out."""
    return MatrixElement(vector, INDEX, 0)


def over_entries(body: sp.Expr, size: sp.Expr) -> sp.Sum:
    return sp.Sum(body, (INDEX, 0, size - 1))
