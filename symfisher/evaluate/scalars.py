"""A scalar formula, or a table of them, at one point or many."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import sympy as sp
from flint import arb

from symfisher.evaluate.accuracy.fallbacks import picked
from symfisher.evaluate.accuracy.ranges import declared_intervals
from symfisher.evaluate.arguments import Arguments
from symfisher.evaluate.cells import Cells
from symfisher.evaluate.domain import Region
from symfisher.evaluate.evaluator import BLOCK, Evaluator
from symfisher.evaluate.fast_path import FastPath, fast_path
from symfisher.result import Result


class ScalarEvaluator:
    """`shortcuts` gains a function of plain numbers for each order of keywords that is used."""

    def __init__(self, result: Result, arguments: Arguments) -> None:
        self._result, self._arguments = result, arguments
        self._regions: dict[tuple[str, ...], Region] = {}
        self._fast_paths: dict[tuple[str, ...], FastPath | None] = {}
        self.shortcuts: dict[Sequence[str], Callable[..., Any]] = {}

        self._cells = Cells.of(result.expr)
        self._shape, self._columns = self._cells.shape, self._cells.columns
        self._domain = result.valid_domain
        self._evaluator = Evaluator(
            self._cells.entries,
            self._symbols(arguments.required),
            result.where,
            self._cells.error_scales,
            declared_intervals(self._domain),
        )

    def __call__(self, passed: dict[str, Any], shape: tuple[int, ...]) -> Any:
        values = dict.fromkeys(self._arguments.required) | passed
        if shape:
            out = np.empty((math.prod(shape), len(self._columns)))
            if len(out):
                self._fill(out, values, shape)
            return out.reshape(shape + self._shape)
        names = tuple(values)
        if tuple(passed) not in self.shortcuts and (way := self._fast_path(names)):
            self.shortcuts[tuple(passed)] = way.shortcut(
                list(map(names.index, passed)), self._cells
            )
        return self._at_point(values)

    def _at_point(self, values: dict[str, Any]) -> Any:
        if not self._region(values).contains(list(values.values())):
            return np.full(self._shape, np.nan) if self._shape else math.nan
        entries = self._evaluator.at_point([values[name] for name in self._arguments.required])
        if not self._shape:
            return float(entries[0])
        return np.array([entries[i] for i in self._columns]).reshape(self._shape)

    def _symbols(self, names: Sequence[str]) -> list[sp.Basic]:
        return [self._arguments.symbols[name] for name in names]

    def _region(self, passed: dict[str, Any]) -> Region:
        names, result = tuple(passed), self._result
        if names not in self._regions:
            symbols = self._symbols(names)
            self._regions[names] = Region(result.domain, result.conditions, symbols, result.where)
        return self._regions[names]

    def _fast_path(self, names: tuple[str, ...]) -> FastPath | None:
        """`names` starts with the required arguments."""
        if names not in self._fast_paths:
            fallbacks, symbols = self._evaluator.fallbacks, self._symbols(names)
            self._fast_paths[names] = fast_path(
                fallbacks, self._domain, symbols, self._result.where
            )
        return self._fast_paths[names]

    def _fill(self, out: Any, values: dict[str, Any], shape: tuple[int, ...]) -> None:
        """Points that the first form leaves are gathered, so that later forms see full blocks."""
        way = self._fast_path(tuple(values))
        first = way and way.on_arrays
        waiting: list[tuple[Any, list[Any]]] = []
        for start, size, block in _blocks(list(values.values()), math.prod(shape)):
            pending = None
            if first:
                *entries, good = first(*block)
                _store(out[start : start + size], [entries[i] for i in self._columns])
                if good is np.True_ or np.count_nonzero(good) == np.size(good):
                    continue
                pending = np.flatnonzero(~np.broadcast_to(good, size))
            pending = np.arange(size) if pending is None else pending
            waiting.append((pending + start, picked(block, pending)))
            if sum(len(places) for places, _ in waiting) >= BLOCK // 2:
                self._finish(out, values, waiting, skip=int(bool(first)))
                waiting = []
        if waiting:
            self._finish(out, values, waiting, skip=int(bool(first)))

    def _finish(
        self, out: Any, passed: dict[str, Any], waiting: list[tuple[Any, list[Any]]], skip: int
    ) -> None:
        """`waiting` holds rows of `out`, with the values of the arguments there."""
        places = np.concatenate([rows for rows, _ in waiting])
        parts = zip(*(values for _, values in waiting), strict=True)
        values = [np.concatenate(part) if np.ndim(part[0]) else part[0] for part in parts]
        inside = self._region(passed).contains(values)
        if not inside.all():
            out[places] = np.nan
            kept = np.flatnonzero(np.broadcast_to(inside, places.shape))
            places, values = places[kept], picked(values, kept)
        if len(places):
            is_run = places[-1] - places[0] + 1 == len(places)
            rows = (
                out[places[0] : places[-1] + 1] if is_run else np.empty((len(places), out.shape[1]))
            )
            self._evaluator.fill(rows, values[: len(self._arguments.required)], self._columns, skip)
            if not is_run:
                out[places] = rows

    def precisely(self, values: dict[str, Any], bits: int) -> Any:
        """Gives the value at one exact point as balls."""
        found = [arb("nan")] * self._evaluator.count
        if self._region(values).contains_exactly(list(values.values())):
            found = self._evaluator.precisely([values[n] for n in self._arguments.required], bits)
        return np.array([found[i] for i in self._columns], object).reshape(self._shape)


def _store(rows: Any, columns: Sequence[Any]) -> None:
    """Wide rows are written in one pass, as a pass for each column would outgrow the cache."""
    is_wide = len(columns) > 4
    table = np.empty(rows.shape[::-1]) if is_wide else rows.T
    for j, column in enumerate(columns):
        table[j] = column
    if is_wide:
        rows[:] = table.T


def _blocks(values: list[Any], count: int) -> Iterator[tuple[int, int, list[Any]]]:
    """The start and size of each block of points, and the values there: vectors or scalars.

    Broadcasting and conversion to doubles happen a block at a time, to save memory.
    """
    if all(
        not x.ndim or (x.size == count and x.dtype == float and x.flags.c_contiguous)
        for x in values
    ):
        for start in range(0, count, BLOCK):
            block = [x.ravel()[start : start + BLOCK] if x.ndim else x for x in values]
            yield start, min(BLOCK, count - start), block
        return
    varying = [x for x in values if x.ndim]
    flags, types = ("external_loop", "buffered"), [float] * len(varying)
    chunks = np.nditer(varying, flags, None, types, "C", "unsafe", buffersize=BLOCK)  # type: ignore[call-overload]
    for chunk in chunks:
        vectors = [chunk] if len(varying) == 1 else list(chunk)
        yield chunks.iterindex, len(vectors[0]), [vectors.pop(0) if x.ndim else x for x in values]
