"""Places inside the range of an integral where a part of the integrand changes sign.

Quadrature alone can miss a spike at such a place, or a pole where the rest of the integrand is
tiny, as that of tan(x) is far in the tail of a normal density.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
import sympy as sp

from symfisher.evaluate.accuracy.extended_range.interpreter import run_extended
from symfisher.evaluate.accuracy.extended_range.numbers import Extended
from symfisher.evaluate.integrate.breakpoints import unsolved_centres
from symfisher.evaluate.integrate.nodes import on_grid
from symfisher.evaluate.integrate.peaks import GRID, position
from symfisher.program.instructions import Program
from symfisher.program.loops import Total

_NODES = np.concatenate([np.linspace(-700, -120, 6), GRID, np.linspace(120, 700, 6)])
_ROUNDS, _STEPS = 14, np.linspace(0, 1, 17)
_MOST_ZEROS = 4
_NEARER = 8  # the binary logarithm of the ratio of the two distances at which a pole is probed
_DIVISORS = {sp.tan: sp.cos, sp.sec: sp.cos, sp.cot: sp.sin, sp.csc: sp.sin}


def _divisors(expr: sp.Basic) -> Iterator[sp.Expr]:
    for part in sp.preorder_traversal(expr):
        if type(part) in _DIVISORS:
            yield _DIVISORS[type(part)](*part.args)
        elif part.is_Pow and (part.exp + 1).is_nonpositive:
            yield part.base.args[0] if isinstance(part.base, sp.Abs) else part.base


class Zeros:
    """The search on one range."""

    def __init__(self, total: Total, with_poles: bool) -> None:
        bodies, x, inputs, lower = total.bodies, total.variable, total.inputs, total.lower
        ends = total.start, total.end
        plain = [body for body in bodies if with_poles and not body.has(sp.Integral, sp.Sum)]
        found = dict.fromkeys(_divisors(sp.Tuple(*plain)))
        divisors = [d for d in found if d.has(x) and not d.is_nonnegative]
        centres = unsolved_centres(bodies, x)
        self._divisors, self._centres, self._bodies = (
            lower(exprs, [*inputs, x]) if exprs else None
            for exprs in (divisors, centres, plain if divisors else [])
        )
        self._finite = [not end.is_infinite for end in ends]
        if divisors or centres:
            self._ends = lower([sp.S.Zero if e.is_infinite else e for e in ends], inputs)

    def centres(self, inputs: Sequence[Extended], size: int) -> Any:
        """Where a spike may stand, shaped (places, points) and filled up with nan."""
        if self._centres is None:
            return np.empty((0, size))
        point, x, _ = self._find(self._centres, inputs, size)
        columns = (x[point == i] for i in range(size))
        return np.array(list(zip_longest(*columns, fillvalue=np.nan))).reshape(-1, size)

    def has_pole(self, inputs: Sequence[Extended], size: int) -> Any:
        """At which points an integrand grows at least as 1/distance towards some place."""
        met = np.zeros(size, bool)
        if self._divisors is None or self._bodies is None:
            return met
        point, x, step = self._find(self._divisors, inputs, size)
        if len(point):
            offsets = np.array([1, -1, 2.0**-_NEARER, -(2.0**-_NEARER)])
            values = on_grid(self._bodies, inputs, point, x[:, None] + step[:, None] * offsets)
            # Taking both sides cancels the slope of the integrand's other factors.
            growth = np.where(values.loose, np.nan, values.log2) @ np.array([-1, -1, 1, 1]) / 2
            met[point[(growth > 0.99 * _NEARER).any(axis=0)]] = True
        return met

    def _find(
        self, program: Program, inputs: Sequence[Extended], size: int
    ) -> tuple[Any, Any, Any]:
        """The point and the place of each zero, and a distance that is small there."""
        ends = np.array([value.double for value in run_extended(self._ends, inputs, size)])

        def changes(point: Any, u: Any) -> Any:
            """Whether each output has a zero between one node and the next."""
            x = position(self._finite, ends[:, point, None], u)
            values = on_grid(program, inputs, point, x, run_extended)
            signs = np.sign(np.where(values.loose, 0, values.mantissa))
            return (signs[..., :-1] != 0) & (signs[..., :-1] * signs[..., 1:] <= 0)

        # The changes nearest to the middle are the ones that doubles resolve best.
        order = np.argsort(abs(_NODES[1:] + _NODES[:-1]))
        found = changes(np.arange(size), _NODES)[..., order]
        output, point, rank = np.nonzero(found & (found.cumsum(axis=-1) <= _MOST_ZEROS))
        low, high, rows = _NODES[order[rank]], _NODES[order[rank] + 1], np.arange(len(point))
        for _ in range(_ROUNDS if len(point) else 0):
            u = low[:, None] + (high - low)[:, None] * _STEPS
            cell = changes(point, u)[output, rows].argmax(axis=-1)
            low, high = u[rows, cell], u[rows, cell + 1]
        x, beside = (position(self._finite, ends[:, point], u) for u in (high, high + 2.0**-24))
        return point, x, beside - x
