"""Vectors and diagonal matrices that are known by a formula for entry i, whatever their size."""

from __future__ import annotations

from typing import Any

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix.nodes import KnownByEntries
from symfisher.algebra.names import numbered_names
from symfisher.errors import NoClosedFormError

# Declared indices have a sign, so none of them is this symbol. The index of a typed sum may be.
INDEX = sp.Symbol("i", integer=True)


class Indexwise(KnownByEntries):
    """Its last argument is a scalar in which INDEX is bound."""

    frame: str

    @property
    def body(self) -> sp.Expr:
        return self.args[-1]

    @property
    def length(self) -> sp.Expr:
        """The index takes this many values."""
        return self.shape[isinstance(self, Diagonal) and covers(*self.shape)]

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return sp.Tuple(*self.args).free_symbols - {INDEX}

    def doit(self, **hints: Any) -> sp.MatrixExpr:
        """SymPy would write an entry of a product of symbols as a sum."""
        return self if self.body.has(sp.MatrixSymbol) else super().doit(**hints)

    @property
    def printed_parts(self) -> tuple[sp.Basic, ...]:
        """The range of the index is shown, unless a vector in the body gives it."""
        lengths = {entry.parent.rows for entry in self.body.atoms(MatrixElement)}
        return (self.body,) if lengths == {self.length} else (self.body, sp.Lt(INDEX, self.length))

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
    """Put in a value for the index where it is free. A sum that would capture it is renamed."""
    changes = {index: sp.S(place)}
    names = {symbol.name for symbol in changes[index].free_symbols}
    for binder in expr.atoms(sp.Sum, sp.Product, Indexwise):
        bound = [INDEX] if isinstance(binder, Indexwise) else binder.variables
        if index not in binder.free_symbols:
            changes[binder] = binder
        elif clashing := [variable for variable in bound if variable.name in names]:
            changes[binder] = at_index(_renamed(binder, clashing[0], names), place, index)
    return expr.xreplace(changes)


def _renamed(binder: sp.Expr, variable: sp.Symbol, taken: set[str]) -> sp.Expr:
    """The sum or product, over an index whose name is not taken."""
    if isinstance(binder, Indexwise):
        raise NoClosedFormError(
            f"{binder} has an index of its own, so it cannot depend on another. "
            "Move the outer index out of diag()."
        )
    fresh = sp.Symbol(next(numbered_names("j", (*taken, *binder.atoms(sp.Symbol)))), integer=True)
    limits = [[at_index(x, fresh, variable) for x in limits] for limits in binder.limits]
    return binder.func(at_index(binder.function, fresh, variable), *map(tuple, limits))


def covers(size: sp.Expr, other: sp.Expr) -> bool:
    """Say whether one size is plainly at least the other."""
    return bool(sp.S(size - other).is_nonnegative)


def entry_of(vector: sp.MatrixExpr) -> sp.Expr:
    """Return entry INDEX, with nothing multiplied out."""
    return MatrixElement(vector, INDEX, 0)


def general_entry(vector: sp.MatrixExpr) -> sp.Expr:
    """Return entry INDEX, taken through sums and scalar multiples."""
    if isinstance(vector, Entries | sp.OneMatrix):
        return vector.body if isinstance(vector, Entries) else sp.S.One
    if isinstance(vector, sp.MatAdd):
        return sp.Add(*map(general_entry, vector.args))
    if isinstance(vector, sp.MatMul):
        factor, (first, *others) = vector.as_coeff_matrices()
        return factor * (entry_of(sp.MatMul(first, *others)) if others else general_entry(first))
    return entry_of(vector)


def over_entries(body: sp.Expr, size: sp.Expr) -> sp.Sum:
    return sp.Sum(body, (INDEX, 0, size - 1))
