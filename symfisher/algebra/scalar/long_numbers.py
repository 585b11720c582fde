"""Numbers that SymPy must not compute with, as it would write gamma(10**6) out in full."""

from __future__ import annotations

from typing import Any

import sympy as sp

LARGEST_PLAIN = 10_000  # of a numerator or a denominator

_HARMLESS = (sp.exp, sp.log, sp.Abs, sp.erf, sp.erfc, sp.sin, sp.cos, sp.atan, sp.Piecewise)


class LongNumber(sp.NumberSymbol):
    """A positive rational that algebra treats as it does pi, and that prints as itself."""

    __slots__ = ("value",)
    is_real = is_positive = True
    value: sp.Rational

    def __new__(cls, value: sp.Rational) -> LongNumber:
        number = sp.AtomicExpr.__new__(cls)
        number.value = value
        return number

    def __getnewargs__(self) -> tuple[sp.Rational]:
        return (self.value,)

    def _hashable_content(self) -> tuple[sp.Rational]:
        return (self.value,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LongNumber) and self.value == other.value

    def __hash__(self) -> int:
        return hash((LongNumber, self.value))

    def __int__(self) -> int:
        return int(self.value)

    def _eval_is_integer(self) -> bool:
        return bool(self.value.is_Integer)

    def _as_mpf_val(self, precision: int) -> Any:
        return self.value._as_mpf_val(precision)

    def approximation_interval(self, number_cls: type) -> tuple[sp.Integer, sp.Integer]:
        return sp.floor(self.value), sp.ceiling(self.value)

    def _sympystr(self, printer: Any) -> str:
        return str(self.value) if self.value.is_Integer else f"({self.value})"

    def _latex(self, printer: Any) -> str:
        return str(self.value) if self.value.is_Integer else rf"\left({sp.latex(self.value)}\right)"


class Never(sp.AtomicExpr):
    """The time of an event that does not happen. SymPy would decide that x == oo is false."""

    is_number = is_real = is_positive = True

    def _eval_evalf(self, precision: int) -> sp.Expr:
        return sp.oo

    def _sympystr(self, printer: Any) -> str:
        return "oo"

    def _latex(self, printer: Any) -> str:
        return r"\infty"


NEVER = Never()


def hold(value: sp.Expr) -> sp.Expr:
    """Return the value, as a LongNumber if it is a rational of many digits."""
    is_long = value.is_Rational and max(abs(value.p), value.q) > LARGEST_PLAIN
    return sp.sign(value) * LongNumber(abs(value)) if is_long else value


def held_power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    """Return the power, which SymPy would write out if both of them are plain numbers."""
    return base ** (hold(exponent) if base.is_Rational and abs(base) != 1 else exponent)


def is_shape(symbol: sp.Basic, expr: sp.Basic) -> bool:
    """Say whether the symbol stands in an exponent, a special function or the end of a sum."""
    return any(_computes_with(node, symbol) for node in sp.preorder_traversal(expr))


def release(expr: sp.Basic) -> sp.Basic:
    """Put plain numbers back wherever they cost nothing."""
    if isinstance(expr, LongNumber):
        return expr.value
    numbers = expr.atoms(LongNumber)
    if not numbers or any(_computes_with(expr, number) for number in numbers):
        return expr
    if isinstance(expr, sp.MatrixBase):
        return expr.applyfunc(release)
    return expr.func(*map(release, expr.args))


def _computes_with(node: sp.Basic, part: sp.Basic) -> bool:
    if node.is_Pow:
        return bool(node.exp.has(part))
    is_special = node.is_Function and not isinstance(node, _HARMLESS)
    return bool((is_special or isinstance(node, sp.Sum | sp.Integral)) and node.has(part))
