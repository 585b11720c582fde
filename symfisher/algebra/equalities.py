"""Equalities between real values, which numbers can meet only to rounding."""

from __future__ import annotations

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix.nodes import difference, inner
from symfisher.algebra.scalar.calculus import derivative
from symfisher.algebra.scalar.switches import ROUNDINGS

ROUNDING = sp.Rational(1, 10**9)


def is_equality(condition: sp.Basic) -> bool:
    """An equation that counts, or says that a number is whole, is met exactly and is none."""
    return isinstance(condition, sp.Eq) and not condition.has(*ROUNDINGS, sp.Piecewise)


def gap_of(equality: sp.Eq) -> sp.Expr:
    return difference(*equality.args)


def to_rounding(condition: sp.Basic, tolerance: sp.Expr = ROUNDING) -> sp.Basic:
    """An equality as a limit on its gap, relative to its terms. Other conditions stay."""
    if not is_equality(condition):
        return condition
    gap = gap_of(condition)
    scale = sp.Add(*map(_magnitude, condition.args))
    if not gap.has(sp.MatrixExpr):  # log(a) = 0 has no large term, and still moves with a
        scale += sp.Add(*(_size(s * derivative(gap, s)) for s in gap.free_symbols))
    if gap.is_Matrix:  # the root of a sum that rounding has left near 0 need not be real
        return sp.Ge((tolerance * scale) ** 2 - inner(gap, gap), 0, evaluate=False)
    return sp.Ge(tolerance * scale - _size(gap), 0, evaluate=False)


def _size(value: sp.Expr) -> sp.Expr:
    if isinstance(value, sp.ZeroMatrix):
        return sp.S.Zero
    if value.is_Matrix:
        return sp.sqrt(inner(value, value), evaluate=False)
    return sp.Abs(value, evaluate=value.is_Number)


def _magnitude(value: sp.Expr) -> sp.Expr:
    """The size that the value would have if nothing in it cancelled."""
    if isinstance(value, sp.Add | sp.Mul):
        return (sp.Add if isinstance(value, sp.Add) else sp.Mul)(*map(_magnitude, value.args))
    if isinstance(value, sp.Pow) and value.exp.is_Integer and value.exp > 0:
        return _magnitude(value.base) ** value.exp
    if isinstance(value, sp.Trace | sp.Transpose):
        return _magnitude(value.arg)
    if isinstance(value, sp.Sum):
        return sp.Sum(_magnitude(value.function), *value.limits)
    if isinstance(value, MatrixElement):
        return _magnitude(value.parent)
    return _size(value)
