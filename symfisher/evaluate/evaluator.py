"""Scalar expressions that doubles cannot settle: with unlimited exponents, and then in balls."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import sympy as sp
from flint import acb, arb

from symfisher.algebra.scalar.supremum import Supremum
from symfisher.errors import AccuracyError, NotPortableError
from symfisher.evaluate.accuracy.extended_range.interpreter import run_extended
from symfisher.evaluate.accuracy.extended_range.numbers import extended
from symfisher.evaluate.accuracy.variants import TOLERANCE
from symfisher.evaluate.cells import Cells
from symfisher.evaluate.methods import first_attempt, runnable
from symfisher.precision import own_arb_precision
from symfisher.program import balls
from symfisher.program.budget import STEPS_FOR_A_POINT, Budget
from symfisher.program.instructions import Program
from symfisher.program.loops import Magnitude
from symfisher.progress import progress
from symfisher.result import Alias, Definition

OPEN_TOLERANCE = 5e-11
_OPEN_BITS = math.ceil(-math.log2(OPEN_TOLERANCE))
_FIRST_PRECISION = 110  # with less, an integral comes out hardly better than it did in doubles
_USUAL_BITS = 110  # a caller who asks for more is allowed more work
_QUICK_BATCH, _QUICK_STEPS = 8192, 5000  # points, and the work for each
_FEW_POINTS, _STEPS_FOR_A_TRY = 20, 5000  # so few go to balls at once, unless that is laborious
SMALLEST = -1080  # the binary exponent below which a double is zero


def is_open(expr: sp.Basic) -> bool:
    """Whether an integral, an infinite sum or a supremum is left."""
    return expr.has(sp.Integral, Supremum) or any(
        sp.Tuple(*total.limits).has(sp.oo, -sp.oo) for total in expr.atoms(sp.Sum)
    )


def picked(values: Sequence[Any], places: Any) -> list[Any]:
    """Vectors at these places; scalars as they are."""
    return [value.take(places) if getattr(value, "ndim", 0) else value for value in values]


class Evaluator:
    """The distinct entries of `cells`, as functions of `inputs`.

    A lone integral or sum that is zero to within its error is judged against its Magnitude.
    """

    def __init__(
        self, cells: Cells, inputs: Sequence[sp.Basic], where: Sequence[Definition]
    ) -> None:
        exprs, self.error_scales = cells.entries, cells.error_scales
        self.inputs, self.count = inputs, len(exprs)
        outputs = list(exprs)
        self.magnitudes: dict[int, int] = {}
        for i, expr in enumerate(exprs):
            totals = [f for f in sp.Mul.make_args(expr) if isinstance(f, sp.Integral | sp.Sum)]
            if len(totals) == 1 and is_open(totals[0]) and self.error_scales[i] == (i, i):
                self.magnitudes[i] = len(outputs)
                outputs.append(expr / totals[0] * Magnitude(totals[0]))
        # A sum is cheap to redo in high precision, so only integrals are called zero in doubles.
        self.may_vanish = [i for i in self.magnitudes if exprs[i].has(sp.Integral)]
        self.program = runnable(outputs, inputs, where)
        self._quick = first_attempt(self.program)
        open_aliases: list[sp.Basic] = []
        for alias in (d for d in where if isinstance(d, Alias)):
            if is_open(alias.expr) or alias.expr.has(*open_aliases):
                open_aliases.append(alias.symbol)
        self.is_open = np.array([is_open(expr) or expr.has(*open_aliases) for expr in exprs])

    @own_arb_precision()
    @progress("evaluating")
    def carefully(self, values: Sequence[Any], size: int) -> Any:
        """Gives a row for each point."""
        table, is_left = np.empty((size, self.count)), np.ones(size, bool)
        if size <= _FEW_POINTS and not self.program.has_loops:
            with suppress(AccuracyError):
                self._repair(table, np.ones(table.shape, bool), values, _STEPS_FOR_A_TRY)
                if np.isfinite(table).all():
                    return table
        for start in range(0, size, _QUICK_BATCH):
            batch = np.arange(start, min(start + _QUICK_BATCH, size))
            if found := self._quickly(picked(values, batch), len(batch)):
                table[batch], is_left[batch] = found[0], found[1].any(axis=1)
        left = np.flatnonzero(is_left)
        table[left] = self._thoroughly(picked(values, left), len(left))
        return table

    def _quickly(self, values: Sequence[Any], size: int) -> tuple[Any, Any] | None:
        """As `_in_extended`, but each loop makes only a first attempt, in doubles."""
        try:
            with Budget(STEPS_FOR_A_POINT / 8 + _QUICK_STEPS * size), suppress(AccuracyError):
                return self._in_extended(self._quick, values, size) if self._quick else None
        except NotPortableError:
            self._quick = None
        return None

    def _thoroughly(self, values: Sequence[Any], size: int) -> Any:
        """A batch stays within the work for one point, so that a hard one shows at once."""
        table, done = np.empty((size, self.count)), 0
        length = 1 if self.program.has_loops else size
        while done < size:
            batch = np.arange(done, min(done + length, size))
            at = picked(values, batch)
            try:
                with (
                    Budget(STEPS_FOR_A_POINT) as budget,
                    self._naming([np.ravel(x)[0] for x in at]),
                ):
                    rows, poor = self._in_extended(self.program, at, len(batch))
            except AccuracyError:
                if len(batch) == 1:
                    raise
                length = 1
                continue
            self._repair(rows, poor, at, STEPS_FOR_A_POINT - budget.spent / len(batch))
            table[batch], done = rows, done + len(batch)
            length = max(1, int(len(batch) * STEPS_FOR_A_POINT / 4 / (1 + budget.spent)))
        return table

    @contextmanager
    def _naming(self, point: Sequence[Any]) -> Iterator[None]:
        """Adds the point to the message of a failure."""
        try:
            yield
        except AccuracyError as error:
            pairs = zip(self.inputs, point, strict=True)
            at = ", ".join(f"{s}={float(value.real)!r}" for s, value in pairs)
            raise AccuracyError(
                f"The formula cannot be evaluated accurately{' at ' if at else ''}{at}: {error}."
            ) from None

    def _in_extended(self, program: Program, values: Sequence[Any], size: int) -> tuple[Any, Any]:
        """The entries at each point, and which of them are not accurate enough."""
        found = run_extended(program, [extended(value) for value in values], size)
        table, poor = np.empty((size, self.count)), np.empty((size, self.count), bool)
        with np.errstate(all="ignore"):
            sizes = [np.where(entry.error < 0.1, entry.log2, -np.inf) for entry in found]
            for k, (i, j) in enumerate(self.error_scales):
                tolerance = OPEN_TOLERANCE if self.is_open[k] else TOLERANCE
                scale = np.fmax(sizes[k], (sizes[i] + sizes[j]) / 2)
                if k in self.may_vanish:
                    scale = np.where(found[k].loose, sizes[self.magnitudes[k]], scale)
                allowed = np.maximum(scale + math.log2(tolerance), SMALLEST)
                poor[:, k] = ~(found[k].log2_error <= allowed)
                table[:, k] = np.where(found[k].loose, 0.0, found[k].double)
        return table, poor

    def _repair(self, table: Any, poor: Any, values: Sequence[Any], steps: float) -> None:
        solved: dict[tuple[float, ...], Any] = {}
        for index in np.flatnonzero(poor.any(axis=1)):
            point = tuple(float(value[index] if np.ndim(value) else value) for value in values)
            if point not in solved:
                found = self.in_balls(
                    poor[index], list(map(acb, point)).copy, (53, _OPEN_BITS), SMALLEST, steps
                )
                table[index, list(found)] = list(map(float, found.values()))
            table[index] = solved.setdefault(point, table[index])

    def in_balls(
        self,
        wanted: Any,
        point: balls.Point,
        bits: tuple[int, int],
        floor: float = -math.inf,
        steps: float = STEPS_FOR_A_POINT,
    ) -> dict[int, arb]:
        """The wanted entries at one point. `bits` is for the closed entries, then the open ones."""
        found: dict[int, arb] = {}
        with Budget(steps * max(1, bits[0] / _USUAL_BITS) ** 2), self._naming(point()):
            # Closed entries go apart from open ones, whose integrals are costly to redo.
            for kind in (False, True):
                if entries := np.flatnonzero(wanted & (self.is_open == kind)).tolist():
                    found |= self._entries(entries, point, bits[kind], floor)
        return found

    def _entries(
        self, entries: list[int], point: balls.Point, bits: int, floor: float
    ) -> dict[int, arb]:
        """They are all open or all closed. Only an open one is judged against other values."""

        def attempt(error_scales: Sequence[tuple[int, int]], start: int) -> tuple[Any, ...]:
            program = self.program.only([*entries, *(i for pair in error_scales for i in pair)])
            pairs = [(i, i + 1) for i in range(len(entries), len(program.outputs), 2)]
            limits = (4096 + most, floor, pairs, most) if pairs else (max(2**14, 16 * bits), floor)
            goal = balls.Goal(bits, *limits)
            return balls.settled(program, point, goal, start), program, point, goal

        is_open, most = self.is_open[entries[0]], 2 * bits + 128
        usual = [self.error_scales[i] for i in entries if is_open]
        outcome = attempt(usual, max(bits + 64, _FIRST_PRECISION) if is_open else 0)
        if None in outcome[0] and self.magnitudes.keys() & entries:
            lenient = {i: (place, place) for i, place in self.magnitudes.items()}
            outcome = attempt([lenient.get(i, self.error_scales[i]) for i in entries], most)
        if None in (found := balls.with_limits(*outcome)) and is_open:
            raise AccuracyError("its terms cancel, or it has a pole there")
        # One entry without a value must not spoil the others.
        if len(entries) > 1 and any(z is None or z.real.is_nan() for z in found):
            apart = (self._entries([entry], point, bits, floor) for entry in entries)
            return {entry: value for part in apart for entry, value in part.items()}
        return {i: balls.real_part(z, bits) for i, z in zip(entries, found, strict=True)}
