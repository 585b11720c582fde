"""Lowering for code that has no ball arithmetic and no quadrature to fall back on."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import sympy as sp
from flint import ctx

from symfisher.algebra.matrix.pencil import Least
from symfisher.algebra.records import replace_symbols
from symfisher.errors import NotPortableError
from symfisher.evaluate.accuracy.variants import Input, as_one_expression, validity
from symfisher.evaluate.methods import runnable
from symfisher.evaluate.portable.library import routines
from symfisher.evaluate.portable.python import runs_everywhere
from symfisher.present.layout import derivative_at
from symfisher.present.text import text_of
from symfisher.program import balls
from symfisher.program.instructions import Program
from symfisher.program.loops import by_logarithms
from symfisher.program.lowering import STRUCTURAL, Lowering, is_constant
from symfisher.program.rewrites import by_definition
from symfisher.result import Alias, Definition

CONSTANT_BITS = 120
_OWN = (
    "trigamma_rest",
    "trigamma_gap",
    "digamma_gap",
    "erfc_rest",
    "from_one",
    "besselk_slope",
    "upper_moment",
)
_LONGEST = 20_000  # nodes
_STENCIL = range(-4, 5)


class Polynomial(sp.Function):
    """Polynomial(x, coefficients, radius), highest power first, for use where |x| <= radius."""


def without_aliases(exprs: Iterable[sp.Basic], where: Sequence[Definition]) -> list[sp.Basic]:
    found = list(exprs)
    for definition in reversed(where):
        if isinstance(definition, Alias):
            found = [replace_symbols(expr, {definition.symbol: definition.expr}) for expr in found]
        elif any(expr.has(*definition.meanings) for expr in found):
            symbols = ", ".join(map(str, definition.meanings))
            raise NotPortableError(
                f"{symbols} is defined only as the root of an equation, or as a supremum"
            )
    return found


def written_out(
    exprs: Sequence[sp.Basic], where: Sequence[Definition]
) -> tuple[list[sp.Basic], Sequence[Definition]]:
    """The expressions without definitions; or, if that would be too long, as they are."""
    lengths: dict[sp.Basic, int] = {}

    def length(expr: sp.Basic) -> int:
        return sum(lengths.get(part, 1) for part in sp.preorder_traversal(expr))

    for alias in (d for d in where if isinstance(d, Alias)):
        lengths[alias.symbol] = length(alias.expr)
    if sum(map(length, exprs)) <= _LONGEST or not lengths:
        return without_aliases(exprs, where), ()
    return list(exprs), where


def lower_portably(
    exprs: Sequence[sp.Basic], inputs: Sequence[sp.Basic], where: Iterable[Definition] = ()
) -> Program:
    """A program whose every operation has a routine, and polynomial(x) besides."""
    return PortableLowering(exprs, inputs, where, tabulates=True).program()


def code_of(expr: sp.Basic, inputs: Sequence[Input]) -> str:
    """Prints one expression, with no regard to rounding."""
    return as_one_expression(lower_portably([expr], [x.symbol for x in inputs]), inputs)


def validity_of(
    conditions: Sequence[sp.Basic], inputs: Sequence[Input], where: Sequence[Definition]
) -> str:
    """Defines `is_valid`, as `variants.validity` does, for any language."""
    conditions = without_aliases(conditions, where)
    program = lower_portably(conditions, [x.symbol for x in inputs])
    for k, condition in enumerate(conditions):
        if not runs_everywhere(program.only([k])):
            raise NotPortableError(f"the condition {text_of(condition)} cannot be tested")
    return validity(program, inputs)


class PortableLowering(Lowering):
    def _lowered(self, expr: sp.Basic) -> int:
        is_number = (
            isinstance(expr, sp.Expr) and expr.is_number and not expr.has(sp.MatrixExpr, Least)
        )
        if is_number and not _is_real_constant(expr):
            return self.emit("const", detail=_folded(expr))
        if isinstance(expr, Polynomial):
            x, coefficients, radius = expr.args
            detail = tuple(map(float, coefficients)), float(radius)
            return self.emit("polynomial", self.place(x), detail=detail)
        is_general = isinstance(expr, sp.hyper) and by_definition(expr).name == "hyper"
        if is_general and 3 <= len(expr.ap) == len(expr.bq) + 1 <= 5:
            padded = [*(*expr.ap, 1, 1)[:5], *(*expr.bq, 1, 1)[:4], expr.argument]
            return self.emit("slow_hyper", *(self.place(sp.S(x)) for x in padded))
        if is_general and len(expr.ap) <= 3 and len(expr.bq) <= 2:
            counts = len(expr.ap), len(expr.bq)
            padded = [*counts, *(*expr.ap, 0, 0, 0)[:3], *(*expr.bq, 0, 0)[:2], expr.argument]
            return self.emit("hyper", *(self.place(sp.S(x)) for x in padded))
        return super()._lowered(expr)

    def _or_exactly(self, in_doubles: int, test: str, margin: sp.Expr, rounded: sp.Expr) -> int:
        return in_doubles

    def _call(self, call: sp.Basic) -> int:
        name = "abs" if isinstance(call, sp.Abs) else type(call).__name__
        arguments = (*call.args, sp.S.One)[:2] if name == "zeta" else call.args
        if name == "same":
            return self.place(arguments[0])
        if name in STRUCTURAL + _OWN or (name != "hyper" and _has_routine(name)):
            return self.emit(name, *map(self.place, arguments))
        if call.is_Function:
            raise NotPortableError(f"there is no routine for {text_of(call)}")
        return super()._call(call)

    def _loop(self, expr: sp.Basic) -> int:
        if isinstance(expr, sp.Integral):
            raise NotPortableError("it holds an integral")
        if isinstance(expr, sp.Derivative | sp.Subs):
            return self.place(_slope(expr))
        if isinstance(expr, sp.Product):
            return self.place(by_logarithms(expr))
        if isinstance(expr, sp.Sum):
            raise NotPortableError("it holds an infinite sum")
        raise NotPortableError(f"{expr} is defined only as the root of an equation")


def _has_routine(name: str) -> bool:
    return name in ("exp", "log", "trigamma", "digamma") or f"dd_{name}" in routines()


def _is_real_constant(number: sp.Expr) -> bool:
    if number.is_Atom:
        return number is not sp.I
    return is_constant(number) and not number.has(sp.I, sp.Add)


def _folded(number: sp.Expr) -> sp.Expr:
    """A fraction that is as good as the number, to more digits than a double-doubles holds."""
    if number.has(sp.Integral):
        raise NotPortableError("it holds an integral")
    (ball,) = balls.settled(runnable([number], []), list, balls.Goal(CONSTANT_BITS, 2**13))
    value = balls.real_part(ball, CONSTANT_BITS)
    if not value.is_finite():
        raise NotPortableError(f"{text_of(number)} is not a real number")
    with ctx.workprec(CONSTANT_BITS + 10):
        mantissa, exponent = (+value).mid().man_exp()
    if abs(exponent) > 10**5:
        raise NotPortableError(f"{text_of(number)} is out of range")
    return int(mantissa) * sp.Integer(2) ** int(exponent)


def _slope(held: sp.Basic) -> sp.Expr:
    """The derivatives that SymPy leaves: Bessel's K in its order, and zeta in its exponent."""
    call, position, order = derivative_at(held) or (held, None, 0)
    if isinstance(call, sp.besselk) and position == 0:
        return sp.Function("besselk_slope")(order, *call.args)
    if not (isinstance(call, sp.zeta) and position == 0 and order <= 2):
        raise NotPortableError(f"there is no routine for {text_of(held)}")
    s, *rest = call.args
    rest = rest or [sp.S(2)]  # the first term, 1, would drown the others
    step = (s - 1) / (1024 * (1 + abs(s - 1)))  # small beside the distance to the pole
    weights = sp.finite_diff_weights(order, list(_STENCIL), 0)[order][-1]
    values = (sp.Function("zeta")(s + k * step, *rest) for k in _STENCIL)
    return sp.Add(*(w * value for w, value in zip(weights, values, strict=True))) / step**order
