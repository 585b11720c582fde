"""Places inside the range of an integral where a part of the integrand changes sign.

Quadrature alone can miss a spike at such a place, or a pole where the rest of the integrand is
tiny, as that of tan(x) is far in the tail of a normal density.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy as sp

from symfisher.evaluate.accuracy.extended_range.interpreter import run_extended
from symfisher.evaluate.integrate.breakpoints import unsolved_centres
from symfisher.evaluate.integrate.nodes import GRID, ZOOM, Axis, on_grid
from symfisher.program.loops import Total
from symfisher.program.rewrites import stable_form

_NODES = np.concatenate([np.linspace(-700, -120, 6), GRID, np.linspace(120, 700, 6)])
_ROUNDS = 14
_MOST_ZEROS = 4
_NEARER = 8  # the binary logarithm of the ratio of the two distances at which a pole is probed
_DIVISORS = {sp.tan: sp.cos, sp.sec: sp.cos, sp.cot: sp.sin, sp.csc: sp.sin}


def _divisors(expr: sp.Basic) -> Iterator[sp.Expr]:
    for part in sp.preorder_traversal(expr):
        if type(part) in _DIVISORS:
            yield _DIVISORS[type(part)](*part.args)
        elif part.is_Pow and (part.exp + 1).is_nonpositive:
            yield part.base.args[0] if isinstance(part.base, sp.Abs) else part.base


def _keeps_its_sign(divisor: sp.Expr) -> bool:
    call = stable_form(divisor).as_coeff_Mul()[1]
    is_bessel = isinstance(call, sp.besseli) and call.order == 0
    return bool(divisor.is_nonnegative) or is_bessel or type(call).__name__ == "erfc"


class Zeros:
    def __init__(self, total: Total) -> None:
        x, inputs = total.variable, [*total.inputs, total.variable]
        plain = [b for b in total.bodies if not (total.is_inner or b.has(sp.Integral, sp.Sum))]
        found = dict.fromkeys(_divisors(sp.Tuple(*plain)))
        divisors = [d for d in found if d.has(x) and not _keeps_its_sign(d)]
        centres = unsolved_centres(total.bodies, x)
        self.is_needed, self._centres = bool(centres or divisors), len(centres)
        self._parts = total.lower([*centres, *divisors], inputs)
        self._bodies = total.lower(plain if divisors else [], inputs)

    def find(self, axis: Axis, bits: int) -> Iterator[tuple[int, float]]:
        """Gives each point with the centre of a spike, or with infinity if it has a pole."""
        part, point, u = self._sign_changes(axis)
        x, beside = axis.position(point, u[:, None] + [0, 2.0**-24]).T
        is_centre = part < self._centres
        yield from zip(point[is_centre], x[is_centre], strict=True)
        if not is_centre.all():
            offsets = (beside - x)[:, None] * [1, -1, 2.0**-_NEARER, -(2.0**-_NEARER)]
            values = on_grid(self._bodies, axis.inputs, point, x[:, None] + offsets)
            # Taking both sides cancels the slope of the integrand's other factors.
            growth = np.where(values.loose, np.nan, values.log2) @ np.array([-1, -1, 1, 1]) / 2
            is_pole = (growth > 0.99 * _NEARER).any(axis=0)  # it grows at least as 1/distance
            # Far out, where a wave loses its digits, a Gaussian's own bend would pass for a pole.
            divisors = on_grid(self._parts, axis.inputs, point, x[:, None] + offsets).log2
            is_pole &= ~(divisors[part, np.arange(len(x))] @ np.array([1, 1, -1, -1]) < _NEARER / 4)
            yield from ((i, np.inf) for i in point[is_pole & ~is_centre])

    def _sign_changes(self, axis: Axis) -> tuple[Any, Any, Any]:
        """The part, the point and the coordinate of each zero."""

        def changes(point: Any, u: Any) -> Any:
            """Whether each part has a zero between one node and the next."""
            values = on_grid(self._parts, axis.inputs, point, axis.position(point, u), run_extended)
            signs = np.sign(np.where(values.loose, 0, values.mantissa))
            return (signs[..., :-1] != 0) & (signs[..., :-1] * signs[..., 1:] <= 0)

        # The changes nearest to the middle are the ones that doubles resolve best.
        order = np.argsort(abs(_NODES[1:] + _NODES[:-1]))
        found = changes(np.arange(axis.size), _NODES)[..., order]
        part, point, rank = np.nonzero(found & (found.cumsum(axis=-1) <= _MOST_ZEROS))
        low, high, rows = _NODES[order[rank]], _NODES[order[rank] + 1], np.arange(len(point))
        for _ in range(_ROUNDS if len(point) else 0):
            u = low[:, None] + (high - low)[:, None] * ZOOM
            cell = changes(point, u)[part, rows].argmax(axis=-1)
            low, high = u[rows, cell], u[rows, cell + 1]
        return part, point, high
