"""Scalar expressions evaluated to a known accuracy, by the cheapest arithmetic that reaches it.

A closed form goes through its cascade. What that leaves, and any formula with an integral or a sum,
is tried with unlimited exponents, and then in ball arithmetic.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp
from flint import acb, arb

from symfisher.emit import balls
from symfisher.emit.cascade import Cascade, picked
from symfisher.emit.constants import as_ball
from symfisher.emit.lowering import Magnitude, lower
from symfisher.emit.portable.forms import TOLERANCE, Input
from symfisher.emit.portable.lowering import without_aliases
from symfisher.emit.portable.ranges import Interval, assumed_interval
from symfisher.emit.portable.scheme import Scheme
from symfisher.emit.program import Program
from symfisher.emit.wide import wide
from symfisher.emit.wide_machine import run_wide
from symfisher.errors import AccuracyError, NotPortableError
from symfisher.precision import guarded_property, own_arb_precision
from symfisher.result import Alias, Definition

BLOCK = 16000
_OPEN_TOLERANCE = 5e-11
_SMALLEST = -1080  # the binary exponent below which a double is zero


def _is_open(expr: sp.Basic) -> bool:
    """Whether an integral or an infinite sum is left."""
    return expr.has(sp.Integral) or any(
        sp.Tuple(*total.limits).has(sp.oo, -sp.oo) for total in expr.atoms(sp.Sum)
    )


class Evaluator:
    """The values of `exprs` as functions of `inputs`, which lie in `intervals`.

    The error of entry i is judged against its own size, or against the geometric mean of the two
    entries that `yardsticks[i]` names.
    A lone integral or sum that is zero to within its error is judged against its Magnitude.
    """

    def __init__(
        self,
        exprs: Sequence[sp.Expr],
        inputs: Sequence[sp.Basic],
        where: Iterable[Definition] = (),
        yardsticks: Sequence[tuple[int, int]] | None = None,
        intervals: Mapping[sp.Basic, Interval] | None = None,
    ) -> None:
        where = tuple(where)
        self.inputs, self.count = tuple(inputs), len(exprs)
        self.yardsticks = tuple(yardsticks or balls.own_sizes(len(exprs)))
        outputs = list(exprs)
        self.magnitudes: dict[int, int] = {}
        for i, expr in enumerate(exprs):
            totals = [f for f in sp.Mul.make_args(expr) if isinstance(f, sp.Integral | sp.Sum)]
            if len(totals) == 1 and _is_open(totals[0]) and self.yardsticks[i] == (i, i):
                self.magnitudes[i] = len(outputs)
                outputs.append(expr / totals[0] * Magnitude(totals[0]))
        # A sum is cheap to redo in high precision, so only integrals are called zero in doubles.
        self.may_vanish = [i for i in self.magnitudes if exprs[i].has(sp.Integral)]
        self.program = lower(outputs, inputs, where)
        self._exprs, self._where, self._intervals = exprs, where, intervals or {}
        meanings = [(d.symbol, d.expr) for d in reversed(where) if isinstance(d, Alias)]
        unfolded = [reduce(lambda e, pair: e.xreplace(dict([pair])), meanings, e) for e in exprs]
        self.is_open = np.array([_is_open(expr) for expr in unfolded])

    @guarded_property
    def cascade(self) -> Cascade | None:
        """The forms in floating point, if the expressions are closed ones."""
        inputs = {
            symbol: Input(f"x{i}", self._intervals.get(symbol) or assumed_interval(symbol))
            for i, symbol in enumerate(self.inputs)
        }
        try:
            exprs = without_aliases(self._exprs, self._where)
            if self.is_open.any() or sp.Tuple(*exprs).has(sp.Sum, sp.Product):
                return None
            return Cascade(Scheme(exprs, inputs, self.yardsticks))
        except NotPortableError:
            return None

    def at_point(self, values: Sequence[np.float64]) -> Sequence[float]:
        """The entries at one finite point."""
        found = self.cascade and self.cascade.at_point(list(map(float, values)))
        return found or self._carefully([np.array([value]) for value in values], 1)[0]

    def fill(self, out: Any, values: Sequence[Any], columns: Sequence[int], skip: int = 0) -> None:
        """Write entry columns[j] at each point into out[:, j]. Each value is a vector or scalar.

        The first `skip` forms of the cascade have been tried already.
        """
        table, pending = np.empty((self.count, len(out))), np.arange(len(out))
        if self.cascade:
            pending = self.cascade.fill(table, values, skip)
        if len(pending):
            table[:, pending] = self._carefully(picked(values, pending), len(pending)).T
        for j, i in enumerate(columns):
            out[:, j] = table[i]

    def precisely(self, values: Sequence[sp.Expr], bits: int) -> list[arb]:
        """The entries at one exact point, to so many bits."""
        found: dict[int, arb] = {}
        for entries in self._groups(np.ones(self.count, bool)):
            point = lambda: [as_ball(value) for value in values]  # noqa: E731
            found |= self._in_balls(entries, point, bits, -math.inf)
        return [found[i] for i in range(self.count)]

    def _groups(self, wanted: Any) -> list[list[int]]:
        """Closed entries apart from open ones, whose integrals are costly to redo."""
        groups = (np.flatnonzero(wanted & (self.is_open == kind)).tolist() for kind in (0, 1))
        return [group for group in groups if group]

    @own_arb_precision()
    def _carefully(self, values: Sequence[Any], size: int) -> Any:
        found = run_wide(self.program, [wide(value) for value in values], size)
        table, poor = np.empty((size, self.count)), np.empty((size, self.count), bool)
        with np.errstate(all="ignore"):
            sizes = [np.where(entry.error < 0.1, entry.log2, -np.inf) for entry in found]
            for k, (i, j) in enumerate(self.yardsticks):
                tolerance = _OPEN_TOLERANCE if self.is_open[k] else TOLERANCE
                scale = np.fmax(sizes[k], (sizes[i] + sizes[j]) / 2)
                if k in self.may_vanish:
                    scale = np.where(found[k].loose, sizes[self.magnitudes[k]], scale)
                allowed = np.maximum(scale + math.log2(tolerance), _SMALLEST)
                poor[:, k] = ~(found[k].log2_error <= allowed)
                table[:, k] = np.where(found[k].loose, 0.0, found[k].double)
        solved: dict[tuple[float, ...], Any] = {}
        for index in np.flatnonzero(poor.any(axis=1)):
            point = tuple(float(value[index] if np.ndim(value) else value) for value in values)
            if point not in solved:
                self._repair(table[index], poor[index], [acb(value) for value in point])
            table[index] = solved.setdefault(point, table[index])
        return table

    def _repair(self, row: Any, poor: Any, point: Sequence[acb]) -> None:
        for entries in self._groups(poor):
            bits = 40 if self.is_open[entries[0]] else 53
            for i, value in self._in_balls(entries, lambda: point, bits, _SMALLEST).items():
                row[i] = float(value)

    def _closed_values(
        self, entries: list[int], point: balls.Point, bits: int, floor: float
    ) -> list[acb | None]:
        program = self.program.only(entries)
        goal = balls.Goal(bits, balls.own_sizes(len(entries)), floor, max(2**14, 16 * bits))
        return self._with_limits(balls.settled(program, point, goal), program, point, goal)

    def _open_values(
        self, entries: list[int], point: balls.Point, bits: int, floor: float
    ) -> list[acb | None]:
        def attempt(yardsticks: list[tuple[int, int]], start: int) -> tuple[Any, ...]:
            program = self.program.only([*entries, *(i for pair in yardsticks for i in pair)])
            pairs = tuple((i, i + 1) for i in range(len(entries), len(program.outputs), 2))
            goal = balls.Goal(bits, pairs, floor, 4096 + most, most)
            return balls.settled(program, point, goal, start), program, point, goal

        most, usual = 2 * bits + 128, [self.yardsticks[i] for i in entries]
        outcome = attempt(usual, 0)
        if None in outcome[0] and self.magnitudes.keys() & entries:
            lenient = {i: (place, place) for i, place in self.magnitudes.items()}
            outcome = attempt([lenient.get(i, self.yardsticks[i]) for i in entries], most)
        found = self._with_limits(*outcome)
        if None in found:
            raise AccuracyError("its terms cancel, or it has a pole there")
        return found

    def _with_limits(
        self, found: list[acb | None], program: Program, point: balls.Point, goal: balls.Goal
    ) -> list[acb | None]:
        if None not in found:
            return found
        limits = balls.limit(program, point, goal, [not s.is_integer for s in self.inputs])
        return [b if a is None else a for a, b in zip(found, limits, strict=True)]

    def _in_balls(
        self, entries: list[int], point: balls.Point, bits: int, floor: float
    ) -> dict[int, arb]:
        is_open = self.is_open[entries[0]]
        try:
            find = self._open_values if is_open else self._closed_values
            found = find(entries, point, bits, floor)
        except AccuracyError as error:
            values = (float(value.real) for value in point())
            at = ", ".join(f"{s}={v!r}" for s, v in zip(self.inputs, values, strict=True))
            raise AccuracyError(
                f"The formula cannot be evaluated accurately{' at ' if at else ''}{at}: {error}."
            ) from None
        if None in found and len(entries) > 1:  # a pole in one entry must not spoil the others
            apart = (self._in_balls([entry], point, bits, floor) for entry in entries)
            return {entry: value for part in apart for entry, value in part.items()}
        return {i: balls.real_part(z, bits) for i, z in zip(entries, found, strict=True)}
