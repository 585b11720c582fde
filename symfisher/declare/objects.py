"""SymPy objects and numbers as syntax trees, so that they are read exactly as text is."""

from __future__ import annotations

import numbers
import sys
from collections.abc import Collection
from decimal import Decimal
from types import MappingProxyType
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.matrices.expressions.applyfunc import ElementwiseApplyFunction
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix.entrywise.nodes import INDEX, Diagonal, Entries, entry_of
from symfisher.algebra.scalar.implicit import ImplicitRoot
from symfisher.declare import limits, operations
from symfisher.declare.complex_numbers import UNIT
from symfisher.declare.functions import FUNCTIONS
from symfisher.declare.limits import MAX_NESTING, Refusal
from symfisher.declare.syntax.parser import Node
from symfisher.declare.table import Table

BINDERS = MappingProxyType({"Sum": sp.Sum, "Product": sp.Product, "Integral": sp.Integral})

_KINDS = {
    "sum": sp.Add,
    "product": sp.Mul,
    "power": sp.Pow,
    "entry": sp.Indexed | MatrixElement,
    "list": sp.MatrixBase,
    "tuple": sp.Tuple,
    "compare": sp.Rel,
}

_CALLED = ("Transpose", "Adjoint", "Inverse", "vector")

# A level of brackets holds a sum of products of powers.
_MAX_DEPTH = 3 * MAX_NESTING


def as_sympy(value: Any, is_complex: bool = False) -> sp.Basic:
    """Make a SymPy object from anything but text and lists."""
    if isinstance(value, sp.MatrixBase):
        operations.require_few_entries(len(value))
        return sp.ImmutableMatrix(value)
    if isinstance(value, sp.Basic):
        _require_shallow(value)
        return value
    if hasattr(value, "_sympy_"):
        return as_sympy(value._sympy_())
    if is_complex and isinstance(value, numbers.Complex) and not isinstance(value, numbers.Real):
        return as_sympy(value.real) + sp.I * as_sympy(value.imag)
    if isinstance(value, numbers.Rational) and not isinstance(value, bool):
        return sp.Rational(int(value.numerator), int(value.denominator))
    if isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool):
        number = Decimal(str(value))
        return limits.decimal(str(number)) if number.is_finite() else sp.Float(float(number))
    raise Refusal(
        f"a {type(value).__name__} cannot be read. Pass text, a SymPy object or a real number."
    )


def as_tree(value: sp.Basic, bound: Collection[sp.Basic] = ()) -> Node:
    """Return the tree that the object's text would have. What has no text stays an "object"."""
    if value in bound:
        return Node("name", value=value.name)
    if isinstance(value, ElementwiseApplyFunction) and value.cols == 1:
        value = Entries(value.rows, value.function(entry_of(value.expr)))
    name, parts = type(value).__name__, value.args
    if isinstance(value, sp.Indexed):
        parts = (value.base.label, *value.indices)
    elif isinstance(value, sp.MatrixBase):
        parts = [sp.Tuple(*row) for row in value.tolist()]
    elif isinstance(value, Entries):
        name, bound = "vector", {*bound, INDEX}
        parts = (value.body, sp.Tuple(INDEX, 0, value.rows - 1))
    elif isinstance(value, Diagonal) and value.is_square:
        return Node("call", 0, (as_tree(Entries(value.rows, value.body), bound),), "diag")
    elif isinstance(value, sp.Inverse):
        parts = parts[:1]
    elif value.is_Atom or isinstance(value, sp.MatrixSymbol | ImplicitRoot):
        return Node("object", value=value)
    elif isinstance(value, sp.Subs | sp.Sum | sp.Product | sp.Integral):
        bound = {*bound, *value.variables}
        parts = (value.expr, *value.variables, *value.point) if name == "Subs" else parts
    elif isinstance(value, AppliedUndef) and name in FUNCTIONS:
        raise Refusal(f"{name} is no known function. Write it out in SymPy's own functions.")
    args = tuple(as_tree(part, bound) for part in parts)
    if kind := next((kind for kind, types in _KINDS.items() if isinstance(value, types)), None):
        return Node(kind, args=args, value=(value.rel_op,) if kind == "compare" else None)
    has_no_text = isinstance(value, sp.MatrixExpr | sp.ITE) and name not in _CALLED
    return Node("object", args=args, value=value) if has_no_text else Node("call", 0, args, name)


def read_leaf(value: sp.Basic, table: Table) -> sp.Basic:
    """Return the declared symbol of the same name, or the exact number."""
    if isinstance(value, sp.Float):
        is_double = value._prec == 53 and sys.float_info.min < abs(value) < sys.float_info.max
        return limits.decimal(repr(float(value)) if is_double else str(value))
    if value is sp.I and table.has_unit:
        return UNIT
    if isinstance(value, ImplicitRoot):
        return value.xreplace({symbol: table.symbol(symbol.name) for symbol in value.free_symbols})
    if not isinstance(value, sp.Symbol | sp.MatrixSymbol | sp.IndexedBase):
        return limits.require_real(value) if isinstance(value, sp.Expr) else value
    return table.symbol(value.name)


def _require_shallow(value: sp.Basic) -> None:
    level = [value]
    for _ in range(_MAX_DEPTH):
        level = list({id(arg): arg for node in level for arg in node.args}.values())
        if not level:
            return
    raise Refusal(f"the nesting is deeper than {MAX_NESTING} levels. Write it with fewer.")
