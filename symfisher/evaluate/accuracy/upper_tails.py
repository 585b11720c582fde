"""Incomplete gamma functions and their derivatives at a large argument, as a whole less a tail.

A law that is truncated on the left divides such a difference by exp(-x). Once the formula is
expanded, the wholes cancel exactly, and so do the exponentials.
"""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symfisher.algebra.scalar.field import Field, TooLargeError
from symfisher.program.rewrites import by_definition

_MOST_TERMS = 400
_moment = sp.Function("upper_moment")


def with_upper_tails(exprs: Sequence[sp.Expr]) -> list[sp.Expr] | None:
    """None unless they hold such a derivative."""
    whole, bell = sp.Tuple(*exprs), sp.Dummy(positive=True)
    calls = {h: f.args for h in whole.atoms(sp.hyper) if (f := by_definition(h)).name != "hyper"}
    arguments = {_spread(-z) for _, _, z in calls.values()}
    if len(arguments) != 1 or whole.has(sp.Sum, sp.Piecewise):
        return None
    (x,) = arguments
    if x.is_number or x.is_nonpositive:
        return None
    tails: dict[sp.Expr, sp.Dummy] = {}

    def tail(a: sp.Expr, n: int = 1) -> sp.Expr:
        return bell * tails.setdefault(_moment(x, n, a), sp.Dummy(real=True))

    def rewritten(call: sp.Expr) -> sp.Expr:
        if call in calls:
            (a, n, _), shape = calls[call], sp.Dummy()
            complete = (sp.gamma(shape) / x**shape).diff(shape, n - 1).subs(shape, a)
            return -((-a) ** n) * (complete - tail(a, n)) / sp.factorial(n - 1)
        a, ratio = call.args[0], _spread(call.args[-1]) / x
        match call, ratio:
            case sp.exp(), sp.Integer():
                return bell**-ratio
            case sp.expint(), 1:
                return tail(1 - a)
            case sp.Ei(), -1:
                return -tail(sp.S.Zero)
            case sp.uppergamma() | sp.lowergamma(), 1:
                upper = x**a * tail(a)
                return upper if isinstance(call, sp.uppergamma) else sp.gamma(a) - upper
        return call

    whole = _spread(whole.xreplace({f: rewritten(f) for f in whole.atoms(sp.Function)}))
    try:
        fractions = [(field := Field(expr), field(expr)) for expr in whole]
    except (TooLargeError, ZeroDivisionError):
        return None
    if any(fraction.size > _MOST_TERMS for _, fraction in fractions):
        return None
    meanings = {name: call for call, name in tails.items()} | {bell: sp.exp(-x)}
    return [field.factored(fraction).xreplace(meanings) for field, fraction in fractions]


def _spread(expr: sp.Basic) -> sp.Basic:
    """With powers and logarithms of products taken factor by factor."""
    return expr.replace(sp.log, lambda x: sp.expand_log(sp.log(x))).replace(
        lambda part: part.is_Pow, lambda power: sp.expand_power_base(power, deep=False)
    )
