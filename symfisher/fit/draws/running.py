"""A total up to the observation, such as that of a hazard, at all the nodes of a mesh at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import sympy as sp

from symfisher.fit.arrays import Array, ArrayFunction

_MOST_TERMS, _MOST_DOUBLINGS = 2**20, 60
_SHARES = np.union1d(2.0 ** np.arange(-300, 0), np.linspace(0, 1, 1025))
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)


def running_totals(expr: sp.Basic, x: sp.Symbol) -> list[sp.Expr]:
    """The integrals and sums in which x is only in the upper limit."""
    totals = (t for t in expr.atoms(sp.Integral, sp.Sum) if len(t.limits) == 1)
    return [
        total
        for total in sp.ordered(totals)
        for _, lower, upper in total.limits
        if upper.has(x) and lower.is_finite and not sp.Tuple(total.function, lower).has(x)
    ]


class RunningTotal:
    """Its inputs are the observation and then the known symbols."""

    def __init__(self, total: sp.Expr, inputs: Sequence[sp.Basic]) -> None:
        [(t, lower, upper)], self._is_sum = total.limits, isinstance(total, sp.Sum)
        self._ends = ArrayFunction([lower, upper], inputs)
        self._term = ArrayFunction([total.function], [t, *inputs[1:]])

    def __call__(self, x: Array, *values: Array) -> Array:
        lower, uppers = self._ends(x, *values)
        first, uppers = np.ravel(lower)[0] if np.size(lower) else 0, np.asarray(uppers, float)
        is_near = abs(uppers - first) < (_MOST_TERMS if self._is_sum else 2.0**_MOST_DOUBLINGS)
        last = np.max(uppers, initial=first, where=is_near)
        if self._is_sum:
            ends = np.arange(first - 1, last + 1)
            parts = np.broadcast_to(self._term(ends[1:], *values)[0], len(ends) - 1)
        else:
            ends = np.union1d(first + (last - first) * _SHARES, uppers[is_near & (uppers > first)])
            half = np.diff(ends)[:, None] / 2
            nodes = ends[:-1, None] + half * (1 + _NODES)
            parts = (self._term(nodes, *values)[0] * half * _WEIGHTS).sum(axis=1)
        return np.where(is_near, np.interp(uppers, ends, np.r_[0, np.cumsum(parts)]), np.nan)


def reach(log_density: Callable[[Array], Array], lower: float, upper: float) -> float:
    """Where the tail has become negligible, since each step further out costs more terms."""
    before = -np.inf
    for end in lower + 2.0 ** np.arange(_MOST_DOUBLINGS):
        height = -np.inf if end >= upper else log_density(np.array([end])).item()
        if end >= upper or height < min(before, -40 - np.log(end - lower)):
            break
        before = height
    return float(min(end, upper))
