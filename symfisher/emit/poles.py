"""Poles inside the range of an integral, found where a divisor of the integrand changes sign.

Quadrature alone misses a pole where the rest of the integrand is tiny, as that of tan(x) is far in
the tail of a normal density. The integral diverges all the same.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import sympy as sp

from symfisher.emit.lowering import lower
from symfisher.emit.peaks import GRID, position
from symfisher.emit.sampling import on_grid
from symfisher.emit.wide import Wide
from symfisher.emit.wide_machine import run_wide

_ROUNDS, _STEPS = 11, np.linspace(0, 1, 17)
_MOST_ZEROS = 3
_NEARER = 8  # the binary logarithm of the ratio of the two distances at which a pole is probed
_DIVISORS = {sp.tan: sp.cos, sp.sec: sp.cos, sp.cot: sp.sin, sp.csc: sp.sin}


def _divisors(expr: sp.Basic) -> Iterator[sp.Expr]:
    for part in sp.preorder_traversal(expr):
        if type(part) in _DIVISORS:
            yield _DIVISORS[type(part)](*part.args)
        elif part.is_Pow and (part.exp + 1).is_nonpositive:
            yield part.base.args[0] if isinstance(part.base, sp.Abs) else part.base


class Poles:
    """The search on one range."""

    def __init__(
        self,
        bodies: Sequence[sp.Expr],
        limits: tuple[sp.Symbol, sp.Expr, sp.Expr],
        inputs: Sequence[sp.Basic],
    ) -> None:
        x, *ends = limits
        plain = [body for body in bodies if not body.has(sp.Integral, sp.Sum)]
        found = dict.fromkeys(_divisors(sp.Tuple(*plain)))
        self._count = len(divisors := [d for d in found if d.has(x) and not d.is_nonnegative])
        if divisors:
            self._finite = [not end.is_infinite for end in ends]
            self._ends = lower([sp.S.Zero if e.is_infinite else e for e in ends], inputs)
            self._divisors, self._bodies = lower(divisors, [*inputs, x]), lower(plain, [*inputs, x])

    def are_met(self, inputs: Sequence[Wide], size: int) -> Any:
        """At which points an integrand grows at least as 1/distance towards some place."""
        met = np.zeros(size, bool)
        if not self._count:
            return met
        ends = np.array([value.double for value in run_wide(self._ends, inputs, size)])
        x = position(self._finite, ends[..., None], GRID)
        changes = self._changes(inputs, np.arange(size), x)
        # The changes nearest to the middle are the ones that doubles resolve best.
        order = np.argsort(abs(GRID[1:] + GRID[:-1]))
        changes = changes[..., order] & (changes[..., order].cumsum(axis=-1) <= _MOST_ZEROS)
        divisor, point, rank = np.nonzero(changes)
        if not len(point):
            return met
        low, high, rows = x[point, order[rank]], x[point, order[rank] + 1], np.arange(len(point))
        step = (high - low) * 2.0**-24
        for _ in range(_ROUNDS):
            x = low[:, None] + (high - low)[:, None] * _STEPS
            cell = self._changes(inputs, point, x)[divisor, rows].argmax(axis=-1)
            low, high = x[rows, cell], x[rows, cell + 1]
        offsets = np.array([1, -1, 2.0**-_NEARER, -(2.0**-_NEARER)])
        values = on_grid(self._bodies, inputs, point, low[:, None] + step[:, None] * offsets)
        # Taking both sides cancels the slope of the integrand's other factors.
        growth = np.where(values.loose, np.nan, values.log2) @ np.array([-1, -1, 1, 1]) / 2
        met[point[(growth > 0.99 * _NEARER).any(axis=0)]] = True
        return met

    def _changes(self, inputs: Sequence[Wide], point: Any, x: Any) -> Any:
        """Whether each divisor has a zero between one node and the next."""
        values = on_grid(self._divisors, inputs, point, x, run_wide)
        signs = np.sign(np.where(values.loose, 0, values.mantissa))
        return (signs[..., :-1] != 0) & (signs[..., :-1] * signs[..., 1:] <= 0)
