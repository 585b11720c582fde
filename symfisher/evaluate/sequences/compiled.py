"""A formula with sums over an index, or with sequences, as a function of its symbols."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from flint import acb, arb, ctx

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.sequences import bare_names, size_of, summand_of, totals_in
from symfisher.errors import AccuracyError
from symfisher.evaluate.accuracy.extended_range import numbers as w
from symfisher.evaluate.accuracy.extended_range.interpreter import run_extended
from symfisher.evaluate.compiled import CompiledFormula
from symfisher.evaluate.domain import Region, needed_symbols
from symfisher.evaluate.evaluator import BLOCK, Evaluator
from symfisher.evaluate.sequences.arguments import SequenceArguments
from symfisher.evaluate.sequences.sums import Design, Sums
from symfisher.precision import own_arb_precision
from symfisher.program.budget import STEPS_FOR_A_POINT, Budget
from symfisher.program.constants import as_ball
from symfisher.progress import progress
from symfisher.result import Result

_TOLERANCE = 1e-9  # on a bound that adds the errors of all the terms
_SPARE_BITS = 256  # what cancellation between the sums may take
_STEPS_FOR_A_DATUM = 1e5
_MOST_TERMS = 2**28
_MOST_TERMS_REDONE = 10_000
_TOLERANCE_OF_TERMS = 1e-13


class SequenceFormula(CompiledFormula):
    """A sequence runs along its last axis; the axes before that broadcast with the other values."""

    def __init__(self, result: Result, backend: str) -> None:
        assert result.index is not None
        self._shown, self._index, names = result, result.index, bare_names(result.domain)
        self._sequences, self._plain = list(names.values()), result.renamed(names)
        self._totals = {t: sp.Dummy(real=True) for t in totals_in(self._plain.written, self._index)}
        super().__init__(self._plain.renamed(self._totals), backend)
        declared, i = self._plain.domain.symbols, self._index.symbol
        terms = (replace(self._plain, expr=summand_of(total)) for total in self._totals)
        summands = [term.for_numbers().expr for term in terms]
        inner = sp.Tuple(*summands).free_symbols
        self._sums = Sums(summands, sorted(inner, key=str)) if summands else None
        self._is_linear = not result.where and all(
            not entry.diff(total).has(*self._totals.values())
            for entry in self._cells.entries
            for total in entry.free_symbols & set(self._totals.values())
        )
        ends = sp.Tuple(self._index.lower, size_of(self._index))
        self._ends = Evaluator(list(ends), sorted(ends.free_symbols, key=str))
        outer = needed_symbols(self._result.expr, self._result.where)
        self._picked = [symbol for symbol in self._sequences if symbol in outer]
        required = outer | (inner - {i}) | ({i} if self._picked else set())
        required |= ends.free_symbols if summands or self._picked else set()
        self._arguments: SequenceArguments = SequenceArguments(
            declared, required, self._sequences, self._index
        )
        self.__signature__ = self._arguments.signature
        self._tests: dict[tuple[sp.Basic, ...], Region] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return SequenceFormula, (self._shown, self._backend)

    def __call__(self, /, *positional: Any, **keywords: Any) -> Any:
        arguments = self._arguments
        passed = arguments.values(positional, keywords)
        if self._backend == "mpmath":
            return self.in_mpmath(passed, mpmath.mp)
        values = {arguments.symbols[n]: arguments.as_doubles(n, v) for n, v in passed.items()}
        shapes = {
            s.name: v.shape[: -1 if s in self._sequences else None] for s, v in values.items()
        }
        shape = arguments.common_shape(shapes)
        flat = {s: self._flattened(s, value, shape) for s, value in values.items()}
        out = np.full((math.prod(shape), len(self._columns)), np.nan)
        with np.errstate(all="ignore"):
            for start in range(0, len(out), BLOCK):
                points = np.arange(start, min(start + BLOCK, len(out)))
                arguments.require_size(passed, self._range(flat, points)[1])
                if len(points := self._inside(flat, points)):
                    out[points] = self._entries(flat, points)[:, self._columns]
        return out.reshape(shape + self._shape) if shape + self._shape else float(out[0, 0])

    def _flattened(self, symbol: sp.Basic, value: Any, shape: tuple[int, ...]) -> Any:
        """A number or a vector over the points; for a sequence, its rows and each point's row."""
        if symbol not in self._sequences:
            return np.broadcast_to(value, shape).reshape(-1) if value.ndim else value
        rows = np.arange(math.prod(value.shape[:-1])).reshape(value.shape[:-1])
        return value.reshape(rows.size, value.shape[-1]), np.broadcast_to(rows, shape).reshape(-1)

    def _scalars(self, flat: dict[sp.Basic, Any], points: Any) -> dict[sp.Basic, Any]:
        return {
            symbol: value[points] if np.ndim(value) else value
            for symbol, value in flat.items()
            if symbol not in self._sequences
        }

    def _range(self, flat: dict[sp.Basic, Any], points: Any) -> Any:
        """The first index and the number of observations; none where the size was not passed."""
        if not flat.keys() >= set(self._ends.inputs):
            return np.zeros((2, len(points)))
        scalars, table = self._scalars(flat, points), np.empty((len(points), 2))
        self._ends.fill(table, [scalars[symbol] for symbol in self._ends.inputs], [0, 1])
        return table.T

    def _design(self, flat: dict[sp.Basic, Any], points: Any) -> Design:
        firsts, counts = self._range(flat, points)
        if counts.max() > _MOST_TERMS:
            raise AccuracyError(f"{counts.max():g} observations are too many to go through.")
        sequences = {s: (flat[s][0], flat[s][1][points]) for s in self._sequences if s in flat}
        counts = np.maximum(counts, 0).astype(int)
        return Design(self._index.symbol, firsts, counts, self._scalars(flat, points), sequences)

    def _region_of(self, symbols: Sequence[sp.Basic]) -> Region:
        if (known := tuple(symbols)) not in self._tests:
            plain = self._plain
            self._tests[known] = Region(plain.domain, plain.conditions, known, plain.where)
        return self._tests[known]

    def _along_index(self, passed: Sequence[sp.Basic]) -> list[sp.Basic]:
        """The symbols of the tests that each observation must pass, if there are such tests."""
        i, domain = self._index.symbol, self._plain.valid_domain
        limited = Domain(tuple(v for v in domain.variables if v.symbol != i), domain.constraints)
        is_needed = sp.Tuple(*limited.conditions).has(i) or set(passed) & set(self._sequences)
        return list(dict.fromkeys([*passed, i])) if is_needed else []

    def _inside(self, flat: dict[sp.Basic, Any], points: Any) -> Any:
        """The points at which every condition holds, for every observation."""
        scalars = self._scalars(flat, points)
        inside = self._region_of(list(scalars)).contains(list(scalars.values()))
        points = points[np.broadcast_to(inside, points.shape)]
        if not len(points) or not (symbols := self._along_index(list(flat))):
            return points
        region, inside = self._region_of(symbols), np.ones(len(points), bool)
        for point, values in self._design(flat, points).blocks(symbols):
            inside[point[~np.broadcast_to(region.contains(values), point.shape)]] = False
        return points[inside]

    def _entries(self, flat: dict[sp.Basic, Any], points: Any) -> Any:
        evaluator, values = self._evaluator, self._scalars(flat, points)
        for symbol in self._picked:
            offsets = values[self._index.symbol] - self._range(flat, points)[0]
            values[symbol] = flat[symbol][0][flat[symbol][1][points], offsets.astype(int)]
        table = np.empty((len(points), evaluator.count))
        if self._sums is None:
            evaluator.fill(table, [values[s] for s in evaluator.inputs], range(evaluator.count))
            return table
        design = self._design(flat, points)
        with self._limited(design.counts):
            sums = self._sums.on_arrays(design)
        found = self._from_sums(values, sums, len(points))
        poor = _too_rough(found, evaluator.error_scales)
        table[:] = np.transpose([np.where(entry.loose, 0, entry.double) for entry in found])
        if poor.any() and self._is_linear:
            poor &= ~self._as_good_as_its_terms(found, values, sums, design)
        lost = np.isnan([total.mantissa for total in sums]).any(axis=0)
        table[lost] = np.nan
        for k in np.flatnonzero(poor.any(axis=1) & ~lost):
            at = {s: float(v[k] if np.ndim(v) else v) for s, v in values.items()}
            blocks = self._design(flat, points[[k]]).blocks(self._sums.inputs)
            observations = (
                [acb(value) for value in row]
                for point, columns in blocks
                for row in np.transpose(np.broadcast_arrays(point, *columns))[:, 1:].tolist()
            )
            with self._limited(design.counts[[k]]):
                redone = self._in_balls(at, acb, observations, poor[k], 53)
            table[k, list(redone)] = list(map(float, redone.values()))
        return table

    @contextmanager
    def _limited(self, counts: Any) -> Iterator[None]:
        """Bounds the work on so many observations at each point. Data earn an allowance."""
        has_data = self._sums is not None and set(self._sums.inputs) & set(self._sequences)
        steps = STEPS_FOR_A_POINT * len(counts) + _STEPS_FOR_A_DATUM * np.sum(counts) * bool(
            has_data
        )
        excess = f"The sums over {np.max(counts):g} observations need more work than is allowed."
        with Budget(steps, excess), progress("evaluating"):
            yield

    def _from_sums(
        self, values: dict[sp.Basic, Any], sums: list[w.Extended], size: int
    ) -> list[w.Extended]:
        evaluator = self._evaluator
        known = {symbol: w.extended(value) for symbol, value in values.items()}
        known |= dict(zip(self._totals.values(), sums, strict=False))
        found = run_extended(evaluator.program, [known[s] for s in evaluator.inputs], size)
        return found[: evaluator.count]

    def _as_good_as_its_terms(
        self,
        found: list[w.Extended],
        values: dict[sp.Basic, Any],
        sums: list[w.Extended],
        design: Design,
    ) -> Any:
        """A long total that cancels, as a score at its root, is judged by the size of its terms."""
        sizes = sums[len(self._totals) :]
        # Unequal weights keep the sizes from cancelling as the sums did.
        weighted = [w.multiply(size, w.extended(math.sqrt(2 + j))) for j, size in enumerate(sizes)]
        scales = self._from_sums(values, weighted, len(design.counts))
        good = [
            (scale.error < 0.1) & (entry.log2_error <= scale.log2 + math.log2(_TOLERANCE_OF_TERMS))
            for entry, scale in zip(found, scales, strict=True)
        ]
        return np.transpose(good & (design.counts > _MOST_TERMS_REDONE))

    @own_arb_precision()
    def _in_balls(
        self,
        at: dict[sp.Basic, Any],
        ball: Callable[[Any], acb],
        observations: Iterator[Sequence[acb]],
        wanted: Any,
        bits: int,
    ) -> dict[int, Any]:
        """The sums are added once, with bits to spare, since that is the costly part."""
        evaluator, sums = self._evaluator, {}
        if self._sums is not None:
            with ctx.workprec(bits + (_SPARE_BITS // 4 if self._sums.are_open else _SPARE_BITS)):
                found = self._sums.on_balls(observations, 2 * bits)
            sums = dict(zip(self._totals.values(), found, strict=True))
            bits = bits * 3 // 4 if self._sums.are_open else bits

        def point() -> list[acb]:
            return [sums[s] if s in sums else ball(at[s]) for s in evaluator.inputs]

        return evaluator.in_balls(wanted, point, (bits, bits))

    def _precisely(self, passed: dict[str, Any], bits: int) -> list[arb] | None:
        arguments, i = self._arguments, self._index.symbol
        scalars, sequences = {}, {}
        for name, value in passed.items():
            if (symbol := arguments.symbols[name]) in self._sequences:
                sequences[symbol] = [arguments.as_exact(name, entry) for entry in value]
            else:
                scalars[symbol] = arguments.as_exact(name, value)
        first, size = (end.xreplace(scalars) for end in (self._index.lower, size_of(self._index)))
        arguments.require_size(passed, float(size) if size.is_Rational else 0)

        def observations(symbols: Sequence[sp.Basic]) -> Iterator[list[sp.Expr]]:
            for k in range(size if size.is_Integer and symbols else 0):
                at = scalars | {s: entries[k] for s, entries in sequences.items()} | {i: first + k}
                yield [at[symbol] for symbol in symbols]

        tested = self._along_index([*scalars, *sequences])
        if self._region_of(list(scalars)).contains_exactly(list(scalars.values())) and all(
            map(self._region_of(tested).contains_exactly, observations(tested))
        ):
            at = scalars | {s: sequences[s][scalars[i] - first] for s in self._picked}
            terms = (
                list(map(as_ball, row))
                for row in observations(self._sums.inputs if self._sums else ())
            )
            with self._limited([int(size) if size.is_Integer else 0]):
                wanted = np.ones(self._evaluator.count, bool)
                found = self._in_balls(at, as_ball, terms, wanted, bits)
            return [found[j] for j in range(len(found))]
        return None


def _too_rough(entries: Sequence[w.Extended], error_scales: Sequence[tuple[int, int]]) -> Any:
    """For each point and entry, whether its error is large beside it and beside its scales."""
    sizes = [np.where(entry.error < 0.1, entry.log2, -np.inf) for entry in entries]
    scales = (np.fmax(sizes[k], (sizes[i] + sizes[j]) / 2) for k, (i, j) in enumerate(error_scales))
    pairs = zip(entries, scales, strict=False)
    return np.transpose([~(e.log2_error <= scale + math.log2(_TOLERANCE)) for e, scale in pairs])
