"""Symbols for large sizes and for matrices of numbers.

A result is derived and checked with symbols in their place, so its cost does not grow with the
size. The numbers go back in when it is handed over.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix.entrywise.nodes import Indexwise
from symfisher.algebra.matrix.nodes import Data
from symfisher.algebra.matrix.structured import Structured
from symfisher.algebra.records import map_record, replace_symbols

LARGEST_KEPT = 3
T = TypeVar("T")


class SizeSymbol(sp.Symbol):
    """A symbol that stands for the size `value`, and prints as that number."""

    __slots__ = ("value",)
    value: sp.Integer

    def __new__(cls, value: sp.Integer) -> Any:
        symbol = super().__new__(cls, str(value), integer=True, positive=True)
        symbol.value = sp.Integer(value)
        return symbol

    def __getnewargs_ex__(self) -> tuple[tuple[sp.Integer], dict[str, Any]]:
        return (self.value,), {}


class IndexSymbol(SizeSymbol):
    """A symbol that stands for the index of an entry."""


@dataclass(frozen=True)
class Chart:
    """The earlier parameters of a family as functions of later ones.

    `means` lists the later ones if they are declared to be the family's mean, which a check can
    hold `values` to. `typed` holds the values as the user wrote them, where a check starts.
    """

    params: tuple[sp.Basic, ...]
    values: tuple[sp.Basic, ...]
    where: tuple[Any, ...] = ()
    means: tuple[sp.Basic, ...] = ()
    typed: tuple[sp.Basic, ...] = ()


@dataclass(frozen=True)
class Requirement:
    """A condition, and what to tell the user when it fails. `{}` marks the place of each part."""

    condition: sp.Basic
    complaint: str
    parts: tuple[sp.Basic, ...] = ()


@dataclass(frozen=True)
class Bindings:
    """How to pass between what was declared and its general form.

    The symbols in `values` stand for matrices of numbers. `factors` holds the sizes that are
    products, and with `keeps_sizes` no size has a symbol. `existence` holds conditions for the law
    to exist, on which no derivative depends.
    """

    values: Mapping[sp.Basic, sp.Basic] = field(default_factory=dict)
    factors: Mapping[sp.Expr, tuple[sp.Expr, ...]] = field(default_factory=dict)
    keeps_sizes: bool = False
    existence: tuple[Requirement, ...] = ()

    def to_symbols(self, record: T) -> T:
        """Put size symbols into an expression, or a record of them."""
        return map_record(record, self._with_size_symbols)

    def resize(self, record: T) -> T:
        """Renew the size symbols of a record, after `allow_for` has changed them."""
        sizes = (s for s in size_symbols(record) if not isinstance(s, IndexSymbol))
        return replace_symbols(record, {symbol: self._size(symbol.value) for symbol in sizes})

    def to_numbers(self, record: T) -> T:
        """Put the numbers back, except that an array keeps its name."""
        exact = {symbol: x for symbol, x in self.values.items() if not isinstance(x, Data)}
        return replace_symbols(with_sizes(record), exact)

    def allow_for(self, *exprs: sp.Basic) -> Bindings:
        """Return bindings under which the shapes in these expressions still fit together."""
        whole, factors = sp.Tuple(*exprs), dict(self.factors)
        written = [n for matrix in whole.atoms(sp.ImmutableMatrix) for n in matrix.shape]
        written += [x.rows for x in whole.atoms(Indexwise) if x.rows.is_Integer]
        ends = [limits[2] for x in whole.atoms(sp.Sum, sp.Product) for limits in x.limits]
        is_fixed = any(end.is_Number for end in ends) or max(written, default=0) > LARGEST_KEPT
        for matrix in whole.atoms(sp.KroneckerProduct):
            sizes = tuple(factor.rows for factor in matrix.args)
            is_plain = matrix.rows.is_Integer and all(f.rows == f.cols != 1 for f in matrix.args)
            is_fixed |= not is_plain or factors.setdefault(matrix.rows, sizes) != sizes
        return replace(self, factors=factors, keeps_sizes=self.keeps_sizes or is_fixed)

    def _size(self, size: sp.Expr) -> sp.Expr:
        if self.keeps_sizes or not size.is_Integer or size <= LARGEST_KEPT:
            return size
        if size in self.factors:
            return sp.Mul(*map(self._size, self.factors[size]))
        return SizeSymbol(size)

    def _with_size_symbols(self, expr: sp.Basic) -> sp.Basic:
        changes = {}
        for leaf in expr.atoms(sp.MatrixSymbol, sp.Identity, sp.ZeroMatrix, sp.OneMatrix):
            changes[leaf] = leaf.func(*(self._size(x) if x.is_Number else x for x in leaf.args))
        for leaf in expr.atoms(Structured):
            changes[leaf] = leaf.func(self._size(leaf.rows), *leaf.args[1:])
        for entry in expr.atoms(MatrixElement):
            matrix = entry.parent.xreplace(changes)
            changes[entry] = MatrixElement(matrix, *map(_index, entry.indices, matrix.shape))
        return replace_symbols(expr, changes)


def with_sizes(record: T) -> T:
    """Put the numbers back in place of their size symbols."""
    return replace_symbols(record, {symbol: symbol.value for symbol in size_symbols(record)})


def size_symbols(record: object) -> list[SizeSymbol]:
    """Return the size symbols in a record, from the smallest to the largest."""
    found: set[SizeSymbol] = set()

    def note(expr: sp.Basic) -> sp.Basic:
        found.update(expr.atoms(SizeSymbol))
        return expr

    map_record(record, note)
    return sorted(found, key=lambda symbol: (symbol.value, type(symbol).__name__))


def _index(index: sp.Expr, size: sp.Expr) -> sp.Expr:
    is_far = index.is_Integer and index >= LARGEST_KEPT and not sp.S(size).is_Integer
    return IndexSymbol(index) if is_far else index
