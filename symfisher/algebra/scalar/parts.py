"""An expression as a sum of varying parts, each with its constant factor."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

import sympy as sp

Parts = dict[sp.Expr, sp.Expr]
Key = TypeVar("Key", bound=Hashable)

_MOST_PARTS = 400


def parts(
    expr: sp.Expr,
    varying: Sequence[sp.Basic],
    outside: Sequence[sp.Basic] | None = None,
    highest_power: int = 12,
) -> Parts:
    """Return the factor, free of `varying`, of each function of them that adds up to `expr`.

    With `outside`, powers and cases are multiplied out only where they hold one of its symbols.
    """

    def of(expr: sp.Expr) -> Parts:
        if not expr.has(*varying):
            return {sp.S.One: expr}
        if expr.is_Add:
            return gather(pair for arg in expr.args for pair in of(arg).items())
        if expr.is_Mul:
            return _product(list(map(of, expr.args)), expr)
        if outside is not None and not expr.has(*outside):
            return {expr: sp.S.One}
        if isinstance(expr, sp.Piecewise):
            return gather(
                (
                    sp.Piecewise(*((part if case == own else 0, case.cond) for case in expr.args)),
                    factor,
                )
                for own in expr.args
                for part, factor in of(own.expr).items()
            )
        if expr.is_Pow and expr.base.is_Add and expr.exp.is_Integer:
            if 0 < expr.exp <= highest_power:
                return _product([of(expr.base)] * int(expr.exp), expr)
            expr = sp.factor_terms(expr.base) ** expr.exp
        elif isinstance(expr, sp.exp):
            expr = sp.Mul(*(sp.exp(part * factor) for part, factor in of(expr.exp).items()))
        factor, part = expr.as_independent(*varying, as_Add=False)
        return {part: factor}

    return of(expr)


def gather(pairs: Iterable[tuple[Key, sp.Expr]]) -> dict[Key, sp.Expr]:
    """Add up the values that share a key."""
    values = defaultdict(list)
    for key, value in pairs:
        values[key].append(value)
    return {key: sp.Add(*found) for key, found in values.items()}


def _product(factors: list[Parts], whole: sp.Expr) -> Parts:
    found = factors[0]
    for other in factors[1:]:
        if len(found) * len(other) > _MOST_PARTS:
            return {whole: sp.S.One}
        found = gather((p * q, a * b) for p, a in found.items() for q, b in other.items())
    return found
