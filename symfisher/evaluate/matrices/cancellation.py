"""Differences of sums over entries, worked out again in many digits where they cancel."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.evaluate.matrices.factorisations import Array, Digits
from symfisher.precision import own_arb_precision, private_mp

if TYPE_CHECKING:
    from symfisher.evaluate.matrices.evaluator import Scope

_MOST_LOSS = 1e4
_DIGITS = 60


def guarded(node: sp.Expr, total: Array, scope: Scope) -> Array:
    """The value of a scalar sum of terms, given what doubles made of it."""
    if scope.backend.name != "numpy" or not _is_cheap_to_redo(node, scope):
        return total
    size = np.asarray(sum(abs(scope(term)) for term in node.args))
    lossy = np.asarray(size > _MOST_LOSS * abs(total))
    if not lossy.any():
        return total
    with own_arb_precision(), private_mp.workdps(_DIGITS):
        digits, plan, total = Digits(), scope.plan, total.copy()
        values = {
            symbol: digits.array(_chosen(scope(symbol), symbol, lossy))
            for symbol in plan.reach(node) - plan.indices
        }
        total[lossy] = np.asarray(type(scope)(plan, digits, values)(node)).astype(float)
    return np.where(abs(total) < size * 10.0 ** (5 - _DIGITS), 0.0, total)


def _is_cheap_to_redo(node: sp.Expr, scope: Scope) -> bool:
    """It has sums over entries and lies in none, and needs no linear algebra or definition."""
    has_entries = any(series.has(MatrixElement, sp.polygamma) for series in node.atoms(sp.Sum))
    if not has_entries or node.has(sp.MatPow, sp.Determinant, sp.Dummy):
        return False
    return node.free_symbols.isdisjoint({*scope.plan.indices, *scope.plan.definitions})


def _chosen(value: Array, symbol: sp.Basic, points: Array) -> Array:
    own = value.shape[-2:] if symbol.is_Matrix else ()
    return np.broadcast_to(value, points.shape + own)[points]
