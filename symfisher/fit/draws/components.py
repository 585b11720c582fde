"""The terms and pieces of a density, each of which may hold a mode of its own."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice, product

import sympy as sp

_MOST = 64
_STEEP = 10**30  # so that any point in a piece outranks every point outside it


def components(
    log_density: sp.Expr, conditions: Sequence[sp.Basic], xs: Sequence[sp.Basic]
) -> list[sp.Expr]:
    """Their logarithms, if there are several. Each falls steeply away from where it holds."""

    def logs(term: sp.Expr) -> list[sp.Expr]:
        if term.is_Add:
            return [sp.Add(*parts) for parts in islice(product(*map(logs, term.args)), _MOST)]
        if isinstance(term, sp.Piecewise):
            cases = [case for _, case in term.args]
            return [
                part - _penalty(case, *map(sp.Not, cases[:k]))
                for k, (piece, case) in enumerate(term.args)
                for part in logs(piece)
            ]
        factors = sp.Mul.make_args(term.args[0]) if isinstance(term, sp.log) else ()
        if total := next((x for x in factors if x.is_Add and x.has(*xs)), None):
            rest = sp.Mul(*(x for x in factors if x != total))
            return [part for x in total.args for part in logs(sp.log(x * rest))]
        return [term]

    found = logs(log_density)[:_MOST]
    # The conditions allow every piece, so they must not draw one back to another.
    return [part - _penalty(*conditions) / 10**6 for part in found] if found[1:] else []


def _penalty(*conditions: sp.Basic) -> sp.Expr:
    """It grows with the distance from where they all hold."""

    def distance(test: sp.Basic) -> sp.Expr:
        if isinstance(test, sp.And | sp.Or):
            parts = map(distance, test.args)
            return sp.Add(*parts) if isinstance(test, sp.And) else sp.Min(*parts, evaluate=False)
        if isinstance(test, sp.Eq):
            return abs(test.lhs - test.rhs)
        is_order = isinstance(test, sp.Lt | sp.Le | sp.Gt | sp.Ge)
        return sp.Max(0, test.lts - test.gts, evaluate=False) if is_order else sp.S.Zero

    return _STEEP * sp.Add(*(distance(sp.to_nnf(test, False)) for test in conditions))
