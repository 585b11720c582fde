"""SymPy objects and numbers, rebuilt in the declared symbols under the same checks as text."""

from __future__ import annotations

import numbers
import sys
from decimal import Decimal
from types import MappingProxyType
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.declare import functions, limits, operations
from symfisher.declare.limits import MAX_NESTING, Refusal
from symfisher.declare.table import Table

BINDERS = MappingProxyType({"Sum": sp.Sum, "Product": sp.Product, "Integral": sp.Integral})
RELATIONS = MappingProxyType(
    {name: getattr(sp, name) for name in ("Eq", "Ne", "Lt", "Le", "Gt", "Ge", "And", "Or", "Not")}
)

# A level of brackets holds a sum of products of powers.
_MAX_DEPTH = 3 * MAX_NESTING
_STRUCTURAL = (
    sp.Rel,
    sp.And,
    sp.Or,
    sp.Not,
    sp.ITE,
    sp.Piecewise,
    sp.Tuple,
    sp.Trace,
    sp.Determinant,
    sp.MatrixExpr,
)


def as_sympy(value: Any) -> sp.Basic:
    """A SymPy object from anything but text and lists."""
    if isinstance(value, sp.MatrixBase):
        operations.require_few_entries(len(value))
        return sp.ImmutableMatrix(value)
    if isinstance(value, sp.Basic):
        _require_shallow(value)
        return value
    if hasattr(value, "_sympy_"):
        return as_sympy(value._sympy_())
    if isinstance(value, numbers.Rational) and not isinstance(value, bool):
        return sp.Rational(int(value.numerator), int(value.denominator))
    if isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool):
        number = Decimal(str(value))
        return limits.decimal(str(number)) if number.is_finite() else sp.Float(float(number))
    raise Refusal(
        f"a {type(value).__name__} cannot be read. Pass text, a SymPy object or a real number."
    )


def rebuilt(value: sp.Basic, table: Table) -> sp.Basic:
    if isinstance(value, sp.Symbol | sp.MatrixSymbol):
        return _symbol(value, table)
    if isinstance(value, sp.Derivative) and len(value.variable_count) == 1:
        parts = (value.expr, *value.variable_count[0])
        return functions.derivative(*(rebuilt(part, table) for part in parts))
    if isinstance(value, sp.Subs) and len(value.point) == 1:
        inner, symbol = table.binding(value.variables[0].name, sp.Integral, [-sp.oo, sp.oo])
        return functions.at(rebuilt(value.expr, inner), symbol, rebuilt(value.point[0], table))
    if isinstance(value, sp.Indexed):
        indices = [rebuilt(index, table) for index in value.indices]
        return table.entry(table.symbol(value.base.name), indices)
    if isinstance(value, sp.IndexedBase):
        return table.symbol(value.name)
    if isinstance(value, sp.Float):
        is_double = value._prec == 53 and sys.float_info.min < abs(value) < sys.float_info.max
        return limits.decimal(repr(float(value)) if is_double else str(value))
    if isinstance(value, sp.Expr) and value.is_Atom:
        return limits.checked(value)
    if value in (sp.true, sp.false):
        return value
    if isinstance(value, sp.MatrixBase):
        return operations.literal([[rebuilt(x, table) for x in row] for row in value.tolist()])
    if isinstance(value, tuple(BINDERS.values())):
        return _bound(value, table)
    return _operation(value, table)


def _operation(value: sp.Basic, table: Table) -> sp.Basic:
    name = type(value).__name__
    is_known = name in functions.FUNCTIONS and not isinstance(value, AppliedUndef)
    if not is_known and not isinstance(
        value, (sp.Add, sp.Mul, sp.hyper, MatrixElement, *_STRUCTURAL)
    ):
        raise Refusal(f"{name} is no known function. Write it out in SymPy's own functions.")
    args = [rebuilt(arg, table) for arg in value.args]
    if isinstance(value, sp.Add):
        return operations.add(args)
    if isinstance(value, sp.Mul):
        return operations.multiply(args)
    if isinstance(value, sp.Pow):
        return operations.power(*args)
    if isinstance(value, MatrixElement):
        return operations.entry(args[0], args[1:])
    if isinstance(value, sp.hyper):
        return functions.hyper(*args)
    if is_known:
        return functions.apply(name, [operations.scalar(arg) for arg in args])
    if name in ("Trace", "Determinant", "Transpose", "Inverse"):
        function, _ = operations.MATRIX_FUNCTIONS[functions.ALIASES[name]]
        return function(args[0])
    return value.func(*args)


def _symbol(own: sp.Basic, table: Table) -> sp.Basic:
    symbol = table.symbol(own.name)
    if isinstance(own, sp.MatrixSymbol):
        shape = tuple(rebuilt(size, table) for size in own.shape)
        if shape != getattr(symbol, "shape", None):
            raise Refusal(
                f"{own.name} is {shape[0]} × {shape[1]} here, but is declared otherwise. "
                f"Declare it with that shape, as in {own.name} in R({shape[0]}, {shape[1]})."
            )
    return symbol


def _bound(value: sp.Basic, table: Table) -> sp.Basic:
    function, bounds = value.function, []
    for variable, *ends in reversed(value.limits):
        if len(ends) != 2:
            raise Refusal(f"{variable} has no range. Give it a lower and an upper limit.")
        ends = [operations.scalar(rebuilt(end, table)) for end in ends]
        table, symbol = table.binding(variable.name, value.func, ends)
        bounds.append((symbol, *ends))
    return value.func(operations.scalar(rebuilt(function, table)), *reversed(bounds))


def _require_shallow(value: sp.Basic) -> None:
    level = [value]
    for _ in range(_MAX_DEPTH):
        level = list({id(arg): arg for node in level for arg in node.args}.values())
        if not level:
            return
    raise Refusal(f"the nesting is deeper than {MAX_NESTING} levels. Write it with fewer.")
