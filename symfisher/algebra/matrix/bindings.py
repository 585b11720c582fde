"""Symbols for large sizes and for matrices of numbers.

A result is derived and checked with symbols in their place, so its cost does not grow with the
size. The numbers go back in when it is handed over.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any, TypeVar

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix.entrywise.nodes import Indexwise
from symfisher.algebra.matrix.nodes import Data
from symfisher.algebra.matrix.structured import Structured
from symfisher.algebra.scalar.calculus import with_sides_replaced

LARGEST_KEPT = 3
T = TypeVar("T")


class StandIn(sp.Symbol):
    """A symbol that stands for the size `value`, and prints as that number."""

    __slots__ = ("value",)
    value: sp.Integer

    def __new__(cls, value: sp.Integer) -> Any:
        symbol = super().__new__(cls, str(value), integer=True, positive=True)
        symbol.value = sp.Integer(value)
        return symbol

    def __getnewargs_ex__(self) -> tuple[tuple[sp.Integer], dict[str, Any]]:
        return (self.value,), {}


class IndexStandIn(StandIn):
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
    products, and with `rigid` no size has a symbol. `existence` holds conditions for the law to
    exist, on which no derivative depends.
    """

    values: Mapping[sp.Basic, sp.Basic] = field(default_factory=dict)
    factors: Mapping[sp.Expr, tuple[sp.Expr, ...]] = field(default_factory=dict)
    rigid: bool = False
    existence: tuple[Requirement, ...] = ()

    def general(self, record: T) -> T:
        """Put size symbols into an expression, or a record of them."""
        return rewritten(record, self._with_size_symbols)

    def refitted(self, record: T) -> T:
        """Renew the size symbols of a record, after `admitting` has changed them."""
        sizes = (s for s in stand_ins_of(record) if not isinstance(s, IndexStandIn))
        return substituted(record, {symbol: self._size(symbol.value) for symbol in sizes})

    def particular(self, record: T) -> T:
        """Put the numbers back, except that an array keeps its name."""
        exact = {symbol: x for symbol, x in self.values.items() if not isinstance(x, Data)}
        return substituted(with_sizes(record), exact)

    def admitting(self, *exprs: sp.Basic) -> Bindings:
        """Return bindings under which the shapes in these expressions still fit together."""
        whole, factors = sp.Tuple(*exprs), dict(self.factors)
        written = [n for matrix in whole.atoms(sp.ImmutableMatrix) for n in matrix.shape]
        written += [x.rows for x in whole.atoms(Indexwise) if x.rows.is_Integer]
        ends = [limits[2] for x in whole.atoms(sp.Sum, sp.Product) for limits in x.limits]
        rigid = any(end.is_Number for end in ends) or max(written, default=0) > LARGEST_KEPT
        for matrix in whole.atoms(sp.KroneckerProduct):
            sizes = tuple(factor.rows for factor in matrix.args)
            is_plain = matrix.rows.is_Integer and all(f.rows == f.cols != 1 for f in matrix.args)
            rigid |= not is_plain or factors.setdefault(matrix.rows, sizes) != sizes
        return replace(self, factors=factors, rigid=self.rigid or rigid)

    def _size(self, size: sp.Expr) -> sp.Expr:
        if self.rigid or not size.is_Integer or size <= LARGEST_KEPT:
            return size
        if size in self.factors:
            return sp.Mul(*map(self._size, self.factors[size]))
        return StandIn(size)

    def _with_size_symbols(self, expr: sp.Basic) -> sp.Basic:
        changes = {}
        for leaf in expr.atoms(sp.MatrixSymbol, sp.Identity, sp.ZeroMatrix, sp.OneMatrix):
            changes[leaf] = leaf.func(*(self._size(x) if x.is_Number else x for x in leaf.args))
        for leaf in expr.atoms(Structured):
            changes[leaf] = leaf.func(self._size(leaf.rows), *leaf.args[1:])
        for entry in expr.atoms(MatrixElement):
            matrix = entry.parent.xreplace(changes)
            changes[entry] = MatrixElement(matrix, *map(_index, entry.indices, matrix.shape))
        return with_sides_replaced(expr, changes)


def with_sizes(record: T) -> T:
    """Put the numbers back in place of their size symbols."""
    return rewritten(
        record, lambda x: with_sides_replaced(x, {s: s.value for s in x.atoms(StandIn)})
    )


def stand_ins_of(record: object) -> list[StandIn]:
    """Return the size symbols in a record, from the smallest to the largest."""
    found: set[StandIn] = set()

    def note(expr: sp.Basic) -> sp.Basic:
        found.update(expr.atoms(StandIn))
        return expr

    rewritten(record, note)
    return sorted(found, key=lambda symbol: (symbol.value, type(symbol).__name__))


def substituted(record: T, values: Mapping[sp.Basic, sp.Basic]) -> T:
    return rewritten(record, lambda expr: with_sides_replaced(expr, values)) if values else record


def rewritten(record: Any, change: Callable[[sp.Basic], sp.Basic]) -> Any:
    """Return a copy of nested dataclasses, tuples and dicts with every expression changed."""
    if isinstance(record, sp.Basic):
        return change(record)
    if isinstance(record, tuple):
        return tuple(rewritten(item, change) for item in record)
    if isinstance(record, dict):
        return dict(rewritten(item, change) for item in record.items())
    if is_dataclass(record) and not isinstance(record, type):
        parts = {f.name: rewritten(getattr(record, f.name), change) for f in fields(record)}
        return replace(record, **parts)
    return record


def _index(index: sp.Expr, size: sp.Expr) -> sp.Expr:
    is_far = index.is_Integer and index >= LARGEST_KEPT and not size.is_Integer
    return IndexStandIn(index) if is_far else index
