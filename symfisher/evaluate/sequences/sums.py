"""Sums over an index at many points, in blocks of terms, with a bound on their error."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp
from flint import acb

from symfisher.evaluate.accuracy.extended_range import numbers as w
from symfisher.evaluate.accuracy.extended_range.interpreter import run_extended
from symfisher.evaluate.accuracy.extended_range.numbers import Extended
from symfisher.evaluate.evaluator import Evaluator
from symfisher.evaluate.kernel import build_kernel
from symfisher.evaluate.methods import runnable
from symfisher.program import balls
from symfisher.program.budget import spend
from symfisher.program.instructions import ROUNDOFF

_TERMS_AT_ONCE = 2**13
_ULPS_OF_A_TERM = 8  # with those of pairwise addition, where the kernel gives no bound
_ERROR_OF_A_LIMIT = 1e-15


@dataclass(frozen=True)
class Design:
    """The observations of some points.

    `scalars` holds a number or a vector over the points for each symbol. `sequences` holds a table
    whose rows are sequences, with the row of each point.
    """

    index: sp.Symbol
    firsts: Any
    counts: Any
    scalars: dict[sp.Basic, Any]
    sequences: dict[sp.Basic, tuple[Any, Any]]

    def blocks(self, symbols: Sequence[sp.Basic]) -> Iterator[tuple[Any, list[Any]]]:
        """For a run of observations, the point of each and the values of the symbols."""
        ends = np.cumsum(self.counts)
        starts = ends - self.counts
        for start in range(0, ends[-1], _TERMS_AT_ONCE):
            flat = np.arange(start, min(start + _TERMS_AT_ONCE, ends[-1]))
            first, last = np.searchsorted(ends, flat[[0, -1]], side="right")
            point = first if first == last else np.searchsorted(ends, flat, side="right")
            offset = flat - starts[point]
            yield np.broadcast_to(point, flat.shape), [self._at(s, point, offset) for s in symbols]

    def _at(self, symbol: sp.Basic, point: Any, offset: Any) -> Any:
        if symbol == self.index:
            return self.firsts[point] + offset
        if symbol in self.sequences:
            table, rows = self.sequences[symbol]
            return table[rows[point], offset]
        value = self.scalars[symbol]
        return value[point] if np.ndim(value) else value


class Sums:
    """The sums of `summands`, which are functions of `inputs`."""

    def __init__(self, summands: Sequence[sp.Expr], inputs: Sequence[sp.Basic]) -> None:
        self.inputs, self._count = inputs, len(summands)
        self._program = runnable(summands, inputs)
        self._kernel = build_kernel(self._program)
        self._careful = Evaluator(summands, inputs)
        self.are_open = self._program.has_loops

    def on_arrays(self, design: Design) -> list[Extended]:
        """Each sum at each point, then those of the absolute terms; nan where a term is."""
        size = len(design.counts)
        parts, owners, lost = [], [], np.zeros(size, bool)
        with np.errstate(all="ignore"):
            for point, values in design.blocks(self.inputs):
                spend(len(point) * len(self._program.instructions) / 400)
                starts = np.flatnonzero(np.diff(point, prepend=-1))
                if (found := self._in_doubles(values, starts, len(point))) is None:
                    found = self._in_extended(values, point, starts, lost)
                parts.append(found)
                owners.append(point[starts])
            # Adding the blocks last, in pairs, keeps the error from growing with their number.
            blocks, points = Extended(*map(np.hstack, zip(*parts, strict=True))), np.hstack(owners)
            sums = [w.totals(blocks.take(j), points, size) for j in range(2 * self._count)]
        return [total._replace(mantissa=np.where(lost, np.nan, total.mantissa)) for total in sums]

    def _in_doubles(self, values: Sequence[Any], starts: Any, size: int) -> Extended | None:
        if self._kernel is None:
            return None
        table = np.empty((3, self._count, size))
        try:
            with np.errstate(over="raise", under="raise"):
                for j, (term, error) in enumerate(zip(*self._kernel(*values), strict=True)):
                    table[0, j], table[1, j] = term, abs(term)
                    table[2, j] = 0 if error is None else error
                sums, sizes, errors = np.add.reduceat(table, starts, axis=-1)
                errors = errors + _ULPS_OF_A_TERM * ROUNDOFF * sizes
                found = np.vstack([sums, sizes]), np.vstack([errors, errors])
        except FloatingPointError:
            return None
        return w.with_radius(*found).filled() if np.isfinite(found).all() else None

    def _in_extended(self, values: Sequence[Any], point: Any, starts: Any, lost: Any) -> Extended:
        """Terms that doubles cannot hold. Points with a term that has no value join `lost`."""
        terms = w.stacked(run_extended(self._program, list(map(w.extended, values)), len(point)))
        known: dict[tuple[float, ...], Extended] = {}
        for k in np.flatnonzero(~np.isfinite(terms.mantissa).all(axis=0)):
            if not lost[point[k]]:
                at = tuple(np.float64(value[k] if np.ndim(value) else value) for value in values)
                if at not in known:
                    known[at] = w.extended(
                        np.array(self._careful.at_point(at)), 0, _ERROR_OF_A_LIMIT
                    )
                terms.put((..., k), known[at])
                lost[point[k]] = not np.isfinite(known[at].mantissa).all()
        groups = np.searchsorted(point[starts], point)
        rows = [terms.take(j) for j in range(self._count)]
        return w.stacked(
            [w.totals(r, groups, len(starts)) for r in (*rows, *map(w.absolute, rows))]
        )

    def on_balls(self, observations: Iterator[Sequence[acb]], bits: int) -> list[acb]:
        """The sums at the current precision. A term that is a limit has `bits` bits."""
        sums = [acb(0)] * self._count
        for at in observations:
            sums = [total + term for total, term in zip(sums, self._terms(at, bits), strict=True)]
        return sums

    def _terms(self, at: Sequence[acb], bits: int) -> list[acb]:
        try:
            terms = balls.run_balls(self._program, at)
            if all(term.is_finite() for term in terms):
                return terms
        except balls.Undefined:
            pass
        goal = balls.Goal(bits, balls.own_sizes(self._count), -np.inf, 16 * bits)
        found = balls.limit(self._program, lambda: at, goal, [True] * len(at))
        return [acb("nan") if term is None else term for term in found]
