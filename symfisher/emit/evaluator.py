"""Scalar expressions evaluated to a known accuracy, by the cheapest arithmetic that reaches it.

Each point is tried in doubles, then with unlimited exponents, then in ball arithmetic.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from flint import acb, arb

from symfisher.emit import balls
from symfisher.emit.constants import as_ball, to_mpf
from symfisher.emit.kernel import build_kernel
from symfisher.emit.lowering import Magnitude, lower
from symfisher.emit.wide import wide
from symfisher.emit.wide_machine import run_wide
from symfisher.errors import AccuracyError
from symfisher.result import Alias, Definition

BLOCK = 8192
_CLOSED_TOLERANCE = 5e-13
_OPEN_TOLERANCE = 5e-11
_SMALLEST = -1080  # the binary exponent below which a double is zero


def _is_open(expr: sp.Basic) -> bool:
    """Whether an integral or an infinite sum is left."""
    return expr.has(sp.Integral) or any(
        sp.Tuple(*total.limits).has(sp.oo, -sp.oo) for total in expr.atoms(sp.Sum)
    )


class Evaluator:
    """The values of `exprs` as functions of `inputs`.

    The error of entry i is judged against its own size, or against the geometric mean of the two
    entries that `yardsticks[i]` names. A lone integral is judged against that of its absolute value.
    """

    def __init__(
        self,
        exprs: Sequence[sp.Expr],
        inputs: Sequence[sp.Basic],
        where: Iterable[Definition] = (),
        yardsticks: Sequence[tuple[int, int]] | None = None,
    ) -> None:
        where = tuple(where)
        self.inputs, self.count = tuple(inputs), len(exprs)
        outputs, pairs = list(exprs), list(yardsticks or balls.own_sizes(len(exprs)))
        for i, expr in enumerate(exprs):
            totals = [f for f in sp.Mul.make_args(expr) if isinstance(f, sp.Integral | sp.Sum)]
            if len(totals) == 1 and _is_open(totals[0]) and pairs[i] == (i, i):
                pairs[i] = (len(outputs), len(outputs))
                outputs.append(expr / totals[0] * Magnitude(totals[0]))
        self.yardsticks = tuple(pairs)
        self.program = lower(outputs, inputs, where)
        self.kernel = build_kernel(self.program)
        self.is_open = any(
            map(_is_open, (*exprs, *(d.expr for d in where if isinstance(d, Alias))))
        )
        self.tolerance = _OPEN_TOLERANCE if self.is_open else _CLOSED_TOLERANCE

    def at_point(self, values: Sequence[np.float64]) -> Sequence[np.float64]:
        """The entries at one finite point."""
        if (found := self._in_doubles(values)) is not None:
            entries, good = found
            if good and all(map(math.isfinite, entries)):
                return entries
        return self._carefully([np.array([value]) for value in values], 1)[0]

    def fill(self, out: Any, values: Sequence[Any], columns: Sequence[int]) -> None:
        """Write entry columns[j] at each point into out[:, j]. Each value is a vector or scalar."""
        pending: Any = np.arange(len(out))
        if (found := self._in_doubles(values)) is not None:
            entries, good = found
            for j, i in enumerate(columns):
                out[:, j] = entries[i]
            if np.all(good) and np.isfinite(out).all():
                return
            pending = np.flatnonzero(~(good & np.isfinite(out).all(axis=1)))
        rest = [value[pending] if np.ndim(value) else value for value in values]
        out[pending] = self._carefully(rest, len(pending))[:, columns]

    def precisely(self, values: Sequence[sp.Expr]) -> list[mpmath.mpf]:
        """The entries at one exact point, to mpmath's working precision."""
        bits = mpmath.mp.prec + 4
        most = 3 * bits + 200 if self.is_open else max(balls.MOST_BITS, 16 * bits)
        # Outside an integral there is no need to let a small entry lean on its neighbours.
        yardsticks = self.yardsticks if self.is_open else balls.own_sizes(self.count)
        goal = balls.Goal(bits, yardsticks, most_bits=most)
        found = self._in_balls(lambda: [as_ball(value) for value in values], goal)
        return [to_mpf(value) for value in found]

    def _in_doubles(self, values: Sequence[Any]) -> tuple[Sequence[Any], Any] | None:
        if self.kernel is None:
            return None
        try:
            with np.errstate(all="ignore", over="raise", under="raise"):
                entries, errors = self.kernel(*values)
                good = np.True_
                for entry, error, (i, j) in zip(entries, errors, self.yardsticks, strict=True):
                    if error is not None:
                        scale = abs(entry)
                        if i != j:
                            scale = scale + np.sqrt(abs(entries[i] * entries[j]))
                        good = good & (error <= self.tolerance * scale)
        except FloatingPointError:
            return None
        return entries, good

    def _carefully(self, values: Sequence[Any], size: int) -> Any:
        found = run_wide(self.program, [wide(value) for value in values], size)
        good = np.ones(size, bool)
        with np.errstate(all="ignore"):
            sizes = [np.where(entry.error < 0.1, entry.log2, -np.inf) for entry in found]
            for k, (i, j) in enumerate(self.yardsticks):
                scale = np.fmax(sizes[k], (sizes[i] + sizes[j]) / 2)
                allowed = np.maximum(scale + np.log2(self.tolerance), _SMALLEST)
                good &= found[k].log2_error <= allowed
            entries = [np.where(entry.loose, 0.0, entry.double) for entry in found[: self.count]]
        table = np.stack(entries, axis=1)
        points = np.zeros((size, len(values)))
        for column, value in enumerate(values):
            points[:, column] = value
        solved: dict[bytes, list[float]] = {}
        for index in np.flatnonzero(~good):
            key = points[index].tobytes()
            if key not in solved:
                solved[key] = self._doubles_by_balls(points[index])
            table[index] = solved[key]
        return table

    def _doubles_by_balls(self, point: Any) -> list[float]:
        bits, most = (40, 420) if self.is_open else (53, balls.MOST_BITS)
        goal = balls.Goal(bits, self.yardsticks, _SMALLEST, most)
        exact = [acb(value) for value in point.tolist()]
        return [float(value) for value in self._in_balls(lambda: exact, goal)]

    def _in_balls(self, point: Callable[[], Sequence[acb]], goal: balls.Goal) -> list[arb]:
        try:
            found = balls.settled(self.program, point, goal)
            if None in found:
                movable = [not symbol.is_integer for symbol in self.inputs]
                limits = balls.limit(self.program, point, goal, movable)
                found = [b if a is None else a for a, b in zip(found, limits, strict=True)]
            if None in found and self.is_open:
                raise AccuracyError("its terms cancel, or it has a pole there")
        except AccuracyError as error:
            values = (float(value.real) for value in point())
            at = ", ".join(f"{s}={v!r}" for s, v in zip(self.inputs, values, strict=True))
            raise AccuracyError(
                f"The formula cannot be evaluated accurately{' at ' if at else ''}{at}: {error}."
            ) from None
        return [balls.real_part(value, goal.bits) for value in found]
