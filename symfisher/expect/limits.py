"""The value of an expression at an end of a range, which the sign of a parameter may decide."""

from __future__ import annotations

from contextlib import suppress

import sympy as sp

from symfisher.algebra.domain import Variable
from symfisher.algebra.scalar.calculus import BINDERS, is_undefined, substitute
from symfisher.algebra.scalar.switches import switches
from symfisher.expect.cases import NoRuleError, decided_sign
from symfisher.expect.ends import convergence_at, limit_at
from symfisher.expect.pieces import pieces
from symfisher.expect.terms import Extent


def value_at_end(expr: sp.Expr, side: int, over: Extent) -> sp.Expr:
    """Return the limit at the lower end (side 1) or the upper one, or raise NoRuleError."""
    if not expr.has_free(over.symbol):
        return expr
    end = over.ends[side == -1]
    if not any(switches(total, over.symbol) for total in expr.atoms(*BINDERS)):
        stretches = list(pieces(sp.Tuple(expr), over.variable, over.outer))
        stretch, (expr,) = stretches[0 if side == 1 else -1]
        over = Extent(stretch, over.outer)
    with suppress(TypeError, ValueError):
        value = substitute(expr, {over.symbol: end}) if end.is_finite else sp.nan
        if not (is_undefined(value) or any(power.base == 0 for power in value.atoms(sp.Pow))):
            return value
    return _limit(expr, side, over)


def _limit(expr: sp.Expr, side: int, over: Extent) -> sp.Expr:
    """By a series where there is one, and otherwise from the limits of the parts."""
    if not expr.has_free(over.symbol):
        return expr
    if isinstance(expr, sp.Integral | sp.Sum):
        return _whole(expr, side, over)
    if not expr.has(sp.Integral, sp.Sum) and (found := limit_at(expr, side, over)) is not None:
        return found
    if expr.is_Pow and not expr.exp.is_Integer:
        expr = sp.exp(sp.Mul(expr.exp, sp.log(expr.base)), evaluate=False)
    if not isinstance(expr, sp.Add | sp.Mul | sp.Pow | sp.Function) or expr.is_Piecewise:
        raise NoRuleError
    parts = [_limit(part, side, over) for part in expr.args]
    if expr.is_Mul and any(part.is_infinite for part in parts):
        parts = [part if part.is_infinite else decided_sign(part, over.outer) for part in parts]
    if isinstance(expr, sp.lowergamma) and parts[1] == sp.oo:
        return sp.gamma(parts[0])
    value = expr.func(*parts)
    if value not in (sp.oo, -sp.oo) and is_undefined(value):
        raise NoRuleError
    return value


def _whole(total: sp.Expr, side: int, over: Extent) -> sp.Expr:
    """An integral or a sum of terms of one sign, whose upper limit grows without bound."""
    (t, lower, upper), *others = total.limits
    moves = sp.Tuple(total.function, lower).has_free(over.symbol)
    if others or moves or _limit(upper, side, over) != sp.oo:
        raise NoRuleError
    within = Extent(Variable(t, lower, sp.oo, integer=isinstance(total, sp.Sum)), over.outer)
    with suppress(NoRuleError):
        if (last := _limit(total.function, -1, within)) != 0:
            return (last if last.is_infinite else decided_sign(last, over.outer)) * sp.oo
    needs = convergence_at(total.function, -1, within)
    if needs is None or any(isinstance(need, sp.Or) for need in needs):
        raise NoRuleError
    if sp.false in needs or any(decided_sign(c.gts - c.lts, over.outer) != 1 for c in needs):
        return decided_sign(total.function, within.domain) * sp.oo
    return total.func(total.function, (t, lower, sp.oo))
