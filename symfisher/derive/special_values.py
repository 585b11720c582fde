"""Values at which an expression is 0/0 as written, and has a limit."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.asymptotics.expansion import (
    LOG,
    SMALL,
    WAVE,
    NoExpansionError,
    leading_terms,
)
from symfisher.algebra.scalar.calculus import BINDERS, plainly_spelt, substituted
from symfisher.algebra.scalar.signs import sign_of
from symfisher.derive.shapes import as_matrix, squeezed
from symfisher.errors import DeclarationError
from symfisher.result import Result, step

Values = Mapping[sp.Basic, sp.Expr]


def is_undefined(expr: sp.Basic) -> bool:
    """Infinite ends of integrals and sums do not count."""
    if isinstance(expr, BINDERS):
        return expr.has(sp.nan, sp.zoo) or is_undefined(expr.function)
    return (
        expr in (sp.nan, sp.zoo, sp.oo, -sp.oo)
        or isinstance(expr, sp.AccumBounds)
        or any(map(is_undefined, expr.args))
    )


def is_special(expr: sp.Basic, values: Values) -> bool:
    """Whether these values leave an expression undefined that was not."""
    try:
        return is_undefined(substituted(expr, values)) and not is_undefined(expr)
    except (TypeError, ValueError, ZeroDivisionError):  # SymPy refuses to compare or raise nan
        return True


def at_values(expr: sp.Expr, values: Values, old: Domain, new: Domain, what: str) -> sp.Expr:
    """`expr` with the values put in, or its limit there. The two domains hold all the symbols."""
    if not is_special(expr, values):
        return plainly_spelt(substituted(expr, values))
    # An old symbol may have the name of a new one.
    names = {symbol: sp.Dummy(**symbol.assumptions0) for symbol in values}
    expr, domain = substituted(expr, names), new.extended(Variable(SMALL, sp.S.Zero))
    for symbol, value in values.items():
        side = -1 if value == old.variable(symbol).upper else 1
        try:
            expr = _at_value(expr, names[symbol], value, side, domain)
        except (NoExpansionError, TypeError):
            raise DeclarationError(
                f"With {symbol} = {value} the {what} is undefined, and no finite limit was found. "
                "Declare the law of that case as a model of its own."
            ) from None
    return expr


def _at_value(
    expr: sp.Expr, symbol: sp.Symbol, value: sp.Expr, side: int, domain: Domain
) -> sp.Expr:
    if not is_special(expr, {symbol: value}):
        return substituted(expr, {symbol: value})
    if expr.args and not isinstance(expr, (*BINDERS, sp.Piecewise)):
        # Part by part, the limit keeps the user's spelling.
        with suppress(NoExpansionError, TypeError, ValueError):
            found = expr.func(*(_at_value(arg, symbol, value, side, domain) for arg in expr.args))
            if not is_undefined(found):
                return found
    if isinstance(expr, sp.Piecewise):
        pieces = []
        for form, test in expr.args:
            if is_special(test, {symbol: value}):
                raise NoExpansionError
            if (here := test.xreplace({symbol: value})) is not sp.false:
                pieces.append((_at_value(form, symbol, value, side, domain), here))
            if here is sp.true:
                break
        return sp.Piecewise(*pieces)
    terms = leading_terms(substituted(expr, {symbol: value + side * SMALL}), domain)
    limit = terms.get(sp.S.Zero, sp.S.Zero)
    if any(order != 0 and sign_of(order, domain) != 1 for order in terms) or limit.has(LOG, WAVE):
        raise NoExpansionError
    return limit


def with_case(result: Result, case: sp.Basic, special: Result) -> Result:
    """The result, with the formula of `special` where the case holds."""
    if special.conditions or is_undefined(special.expr):
        return result
    pairs = zip(as_matrix(special.expr), general := as_matrix(result.expr), strict=True)
    entries = [sp.Piecewise((one, case), (other, True)) for one, other in pairs]
    expr, last = squeezed(sp.ImmutableMatrix(*general.shape, entries)), result.steps[-1]
    rule = f"{last.rule}, with the value that is derived apart"
    return replace(
        result,
        expr=expr,
        steps=(*result.steps, step(rule, last.equation.lhs, expr, axes=last.axes)),
    )
