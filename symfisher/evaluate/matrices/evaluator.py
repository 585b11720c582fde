"""A formula in matrices or sequences, by the cheapest arithmetic that is accurate at each point."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import cache, partial
from typing import Any

import numpy as np
import sympy as sp
from flint import arb

from symfisher.algebra.matrix.pencil import Least
from symfisher.derive.matrix.definitions import auxiliary_domain
from symfisher.errors import AccuracyError, ArgumentError, NotPortableError, SymfisherError
from symfisher.evaluate.accuracy.ranges import LARGEST, Interval
from symfisher.evaluate.accuracy.variants import TOLERANCE
from symfisher.evaluate.arguments import Arguments, is_array, result_shape
from symfisher.evaluate.domain import from_zero, testable_conditions
from symfisher.evaluate.evaluator import OPEN_TOLERANCE, SMALLEST, is_open
from symfisher.evaluate.matrices.machine import ENTRIES_AT_ONCE, NUMPY, Machine, require_room
from symfisher.evaluate.matrices.problem import Problem, entrywise, last_resort
from symfisher.evaluate.matrices.quick import ROUTINES, Quick
from symfisher.evaluate.matrices.quick.calls import layout_of, repeating, with_rank
from symfisher.evaluate.matrices.roots import MatrixEquations
from symfisher.evaluate.matrices.structure import LARGE
from symfisher.evaluate.methods import runnable
from symfisher.evaluate.region import Region, holds
from symfisher.precision import guarded_property, own_arb_precision
from symfisher.program import balls
from symfisher.program.budget import STEPS_FOR_A_POINT, Budget
from symfisher.program.functions.ball_matrices import as_balls, as_doubles
from symfisher.program.loops import Loop, Solution
from symfisher.progress import progress
from symfisher.result import Result, Root

_FEWEST_DATA_FOR_A_LOOP = 500  # with fewer, it is quicker to take many points at once
_MOST_LAYOUTS = 64
_LONGEST_AT_ONCE = 2**19
_STEPS_FOR_A_DATUM = 1e5
_STEPS_FOR_A_DATUM_IN_BALLS = 500
_STEPS_FOR_A_DOUBT = 2e6  # to overturn the finding of double-doubles that a condition fails


def problem_of(
    result: Result, inputs: Sequence[sp.Basic], sizes: Mapping[sp.Basic, int]
) -> tuple[Problem, list[sp.Basic]]:
    """Gives the problem with the conditions that involve arrays, and the other conditions."""

    def method_for(loop: Loop) -> Any:
        if isinstance(loop, Solution) and loop.root.gradients:
            aliases = [d for d in result.where if not isinstance(d, Root)]
            return MatrixEquations(loop, result.domain + auxiliary_domain(aliases))
        return entrywise(loop)

    on_arrays, on_scalars = testable_conditions(result, inputs)
    expr, *_ = from_zero([result.expr], result)
    where = from_zero(result.where, result)
    return Problem([expr], on_arrays, inputs, result.domain, where, sizes, method_for), on_scalars


class _Case:
    """The formula for calls that pass these inputs, with sizes of this order."""

    def __init__(
        self,
        result: Result,
        inputs: Sequence[sp.Basic],
        sizes: dict[sp.Basic, int],
        functions: Mapping[str, Any],
    ) -> None:
        self.problem, self.conditions = problem_of(result, inputs, sizes)
        self.scalars = [i for i, symbol in enumerate(inputs) if not is_array(symbol)]
        self.region = Region(
            runnable(self.conditions, [inputs[i] for i in self.scalars], result.where)
        )
        self._result, self._functions = result, functions
        self._is_vast = bool(result.index) and max(sizes.values(), default=0) > _LONGEST_AT_ONCE
        self.is_open = is_open(result.written)
        self.tolerance = OPEN_TOLERANCE if self.is_open else TOLERANCE

    @guarded_property
    def quick(self) -> Quick | None:
        if self._is_vast:  # the other ways take the terms in blocks, which saves memory
            return None
        with suppress(SymfisherError):
            return Quick(self._result, self.problem.inputs, self.problem.sizes, self._functions)
        return None

    @guarded_property
    def in_doubles(self) -> Machine:
        return Machine(self.problem.in_doubles(self.problem.lowered))

    def _judging(self, precisely: Callable[..., Any]) -> Callable[..., Any]:
        inputs = self.problem.inputs
        names = [f"x{i}" for i in range(len(inputs))]
        source = last_resort(names, list(map(is_array, inputs)), self.tolerance)
        return NUMPY.load(source, precisely=precisely)["last_resort"]

    @guarded_property
    def in_double_doubles(self) -> Callable[..., Any] | None:
        with suppress(NotPortableError):
            return self._judging(Machine(self.problem.in_double_doubles()))
        return None

    @guarded_property
    def in_balls(self) -> Callable[..., Any]:
        bits = math.ceil(-math.log2(self.tolerance)) + 12 * (not self.is_open)

        def precisely(*values: Any) -> tuple[Any, Any, Any]:
            found = self.precisely(values, bits, SMALLEST)
            value = np.float64("nan") if found is None else as_doubles(found)
            error = np.nan_to_num(2.0**-53 * abs(value), posinf=0)
            return value, error, np.bool_(found is not None)

        return self._judging(precisely)

    def precisely(self, values: Sequence[Any], bits: int, floor: float = -math.inf) -> Any:
        """Gives the value at one point as real balls, or None outside the conditions."""
        program, point = self.problem.in_balls, lambda: [as_balls(x) for x in values]
        most = 2 * bits + 128 if self.is_open else max(4096, 16 * bits)
        if not holds(program.only(range(1, len(program.outputs))), point, most, 128):
            return None
        pairs = zip(self.problem.inputs, values, strict=True)
        sizes = tuple((s, x) for s, x in pairs if s.is_Symbol and s.is_integer)
        rows, columns = _shape_at(self.problem.exprs[0], sizes)
        # Beside zeros, nothing but the diagonal says how small an error must be.
        scales = tuple((i * (rows + 1), j * (rows + 1)) for i in range(rows) for j in range(rows))
        if rows != columns or not (floor > -math.inf or self.is_open):
            scales = tuple((i, i) for i in range(rows * columns))
        program, goal = program.only([0]), balls.Goal(bits, most, floor, scales)
        found = balls.with_limits(balls.settled(program, point, goal), program, point, goal)
        return np.array([balls.real_part(z, bits) for z in found], object).reshape(rows, columns)


def _shape_at(expr: sp.Basic, sizes: Iterable[tuple[sp.Basic, Any]]) -> tuple[int, int]:
    known = {s: sp.Integer(int(x) if math.isfinite(x) else 0) for s, x in sizes}
    shape = expr.shape if expr.is_Matrix else (1, 1)
    rows, columns = (max(int(sp.S(n).xreplace(known)), 0) for n in shape)
    require_room(rows, columns)
    return rows, columns


class MatrixEvaluator:
    """Leading axes of the arguments hold the points. The first try runs on `functions`."""

    def __init__(
        self, result: Result, arguments: Arguments, functions: Mapping[str, Any] = ROUTINES
    ) -> None:
        self._result, self._arguments, self._functions = result, arguments, functions
        self.on_arrays = self  # which is what any engine calls the one that has the shortcut
        self._repeats: dict[tuple[Any, ...], Callable[..., Any]] = {}
        written = sp.Tuple(*result.written, *result.conditions)
        extents = [x.shape for x in written.atoms(sp.MatrixExpr)]
        extents += [limits[1:] for x in written.atoms(sp.Sum, sp.Product) for limits in x.limits]
        extents += [limits[1:] for x in written.atoms(Least) for limits in x.args[2]]
        extents += [(result.index.lower, result.index.upper)] if result.index else []
        self.sizes = sp.Tuple(*(sp.Tuple(*x) for x in extents)).free_symbols
        self._case, self._shape = cache(self._new_case), cache(partial(_shape_at, result.expr))

    @own_arb_precision()
    def _new_case(self, names: tuple[str, ...], orders: tuple[tuple[sp.Basic, int], ...]) -> _Case:
        inputs = [self._arguments.symbols[name] for name in names]
        return _Case(self._result, inputs, dict(orders), self._functions)

    def shortcut(self, keywords: Mapping[str, Any]) -> Any:
        """Gives the value, if an earlier call had this layout and the first try succeeds."""
        repeat = self._repeats.get(layout_of(keywords))
        return repeat and repeat(*keywords.values())

    def remember(self, keywords: Mapping[str, Any], values: dict[str, Any]) -> None:
        """Prepares the shortcut for later calls like this one, which has one point."""
        if len(self._repeats) > _MOST_LAYOUTS:
            self._repeats.clear()
        case, shape = self.for_sizes(tuple(values), list(values.values()))
        if case.quick and (layout := layout_of(keywords)) not in self._repeats:
            inputs = dict(zip(values, case.problem.inputs, strict=True))
            symmetric = self._result.domain.symmetric
            shape = result_shape(self._result.expr, shape)
            found = repeating(case.quick, keywords, values, inputs, self.sizes, symmetric, shape)
            self._repeats[layout] = found

    def for_sizes(
        self, names: tuple[str, ...], values: Sequence[Any]
    ) -> tuple[_Case, tuple[int, int]]:
        symbols = self._arguments.symbols
        sizes = tuple(
            (symbols[names[i]], float(values[i])) for i in self._positions_of_sizes(names)
        )
        return self._case(names, tuple((s, _order(x)) for s, x in sizes)), self._shape(sizes)

    def _positions_of_sizes(self, names: Sequence[str]) -> list[int]:
        return [i for i, name in enumerate(names) if self._arguments.symbols[name] in self.sizes]

    @np.errstate(all="ignore")
    def __call__(self, values: dict[str, Any], batch: tuple[int, ...]) -> Any:
        names, count, out = tuple(values), math.prod(batch), None
        stacks = [
            _Stack(x, 2 * is_array(self._arguments.symbols[n]), batch) for n, x in values.items()
        ]
        data = sum(stack.table[0].size for stack in stacks if stack.axes and len(stack.table))
        for points, inputs in self._groups(stacks, self._positions_of_sizes(names), count):
            case, shape = self.for_sizes(names, inputs)
            out = np.full((count, *shape), np.nan) if out is None else out
            if out.shape[1:] != shape:
                raise ArgumentError("The size of the result must be the same at every point.")
            if (count == 1 or data >= _FEWEST_DATA_FOR_A_LOOP) and case.quick:
                points = np.array([k for k in points if not _solved(out, k, case, stacks)], int)
                if not len(points):
                    continue
            inside = case.region.contains([stacks[i].scalars(points) for i in case.scalars])
            for stack, interval in zip(stacks, case.problem.intervals, strict=True):
                if stack.axes:
                    inside = inside & stack.lies_within(interval)[stack.rows(points)]
            if len(points := points[np.broadcast_to(inside, points.shape)]):
                steps = len(points) * (STEPS_FOR_A_POINT + _STEPS_FOR_A_DATUM * data)
                size = max([data, *(inputs[i] for i in self._positions_of_sizes(names))])
                # Showing progress has a cost, which a small call would notice.
                is_long = len(points) * size > ENTRIES_AT_ONCE or case.is_open
                with progress("evaluating") if is_long else nullcontext():
                    excess = f"Sums over {size:g} observations need more work than is allowed."
                    with Budget(steps, excess):
                        self._fill(out, case, stacks, inputs, points, data)
        assert out is not None
        found = out.reshape(batch + result_shape(self._result.expr, out.shape[1:]))
        return found if found.ndim else float(found)

    def _groups(
        self, stacks: Sequence[_Stack], sizes: Sequence[int], count: int
    ) -> Iterator[tuple[Any, list[Any]]]:
        """Gives the points that have the same sizes, with None for each input that varies."""
        shared, points = [stack.shared for stack in stacks], np.arange(count)
        varying = [i for i in sizes if shared[i] is None]
        if not (varying and count):
            yield points, [np.float64(0) if i in varying else x for i, x in enumerate(shared)]
            return
        table = np.nan_to_num([stacks[i].scalars(points) for i in varying]).T
        distinct, groups = np.unique(table, axis=0, return_inverse=True)
        for k, row in enumerate(distinct):
            own = dict(zip(varying, row, strict=True))
            yield points[groups.ravel() == k], [own.get(i, x) for i, x in enumerate(shared)]

    def _fill(
        self,
        out: Any,
        case: _Case,
        stacks: Sequence[_Stack],
        inputs: list[Any],
        points: Any,
        data: int,
    ) -> None:
        def at(some: Any) -> list[Any]:
            return [
                stack.at(some) if x is None else x for stack, x in zip(stacks, inputs, strict=True)
            ]

        varying = frozenset(i for i, x in enumerate(inputs) if x is None)
        for some, found in case.in_doubles.in_batches(at, varying, points):
            value, error, inside, outside = found
            value = NUMPY["accurate"](value, error, case.tolerance)
            out[some] = value = value + np.where(inside, 0, np.nan)
            if len(some := some[_each(~(NUMPY["is_known"](value) | outside), some)]):
                self._repair(out, case, at, some, data)

    @progress("evaluating")
    def _repair(
        self, out: Any, case: _Case, at: Callable[[Any], list[Any]], points: Any, data: int
    ) -> None:
        may_hold: Any = np.ones(len(points), bool)
        if case.in_double_doubles:
            value, inside = case.in_double_doubles(*at(points))
            out[points] = value = value + np.where(inside, 0, np.nan)
            is_left = _each(~NUMPY["is_known"](value), points)
            points, may_hold = points[is_left], _each(inside, points)[is_left]
        allowance = STEPS_FOR_A_POINT + _STEPS_FOR_A_DATUM_IN_BALLS * min(data, 10**5)
        for point, is_likely in zip(points, may_hold, strict=True):
            values = [x[0] if np.ndim(x) == 3 else x for x in at(point[None])]
            values = [x.reshape(())[()] if i in case.scalars else x for i, x in enumerate(values)]
            try:
                with own_arb_precision(), Budget(allowance if is_likely else _STEPS_FOR_A_DOUBT):
                    value, inside = case.in_balls(*values)
                out[point] = value + np.where(inside, 0, np.nan)
            except AccuracyError as error:
                if is_likely:
                    raise AccuracyError(
                        f"The formula cannot be evaluated accurately: {error}."
                    ) from None

    def precisely(self, values: dict[str, Any], bits: int) -> Any:
        """Gives the value at one exact point as balls."""
        inputs = list(values.values())
        case, shape = self.for_sizes(tuple(values), inputs)
        data, found = sum(map(np.size, inputs)), None
        is_finite = not any(x is sp.nan for value in inputs for x in np.ravel(value))
        if is_finite and case.region.contains_exactly([inputs[i] for i in case.scalars]):
            steps = (4 * STEPS_FOR_A_POINT + _STEPS_FOR_A_DATUM * data) * max(1, bits / 110) ** 2
            with Budget(steps, "The formula needs more work than is allowed for one point."):
                found = case.precisely(inputs, bits * 3 // 4 if case.is_open else bits)
        entries = np.full(shape, arb("nan")) if found is None else found
        return entries.reshape(result_shape(self._result.expr, shape))


class _Stack:
    """An argument as a table of its distinct values, and the row of each point."""

    def __init__(self, value: Any, axes: int, batch: tuple[int, ...]) -> None:
        leading, own = (value.shape[:-2], value.shape[-2:]) if axes else (value.shape, (1, 1))
        self.axes, self.table = axes, np.asarray(value, float).reshape(math.prod(leading), *own)
        self.shared = None
        if len(self.table) == 1:
            self.shared = self.table[0] if axes else self.table[0, 0, 0]
        else:
            self._rows = np.broadcast_to(np.arange(len(self.table)).reshape(leading), batch).ravel()

    def lies_within(self, interval: Interval) -> Any:
        """Tests each distinct value. Neither nan nor an infinity passes."""
        low, high = interval.clipped(0, LARGEST)
        least, most = self.table.min((1, 2), initial=high), self.table.max((1, 2), initial=low)
        return (least >= low) & (most <= high)

    def rows(self, points: Any) -> Any:
        return self._rows[points] if self.shared is None else 0

    def at(self, points: Any) -> Any:
        return self.table[self._rows[points]]

    def scalars(self, points: Any) -> Any:
        return self.table[self.rows(points), 0, 0]


def _solved(out: Any, point: int, case: _Case, stacks: Sequence[_Stack]) -> bool:
    assert case.quick
    pairs = zip(stacks, case.quick.ranks, strict=True)
    found = case.quick(*(with_rank(x.table[x.rows(point)], rank) for x, rank in pairs))
    if found is not None:
        out[point] = np.reshape(found, out.shape[1:])
    return found is not None


def _each(flags: Any, points: Any) -> Any:
    return np.broadcast_to(np.ravel(flags), points.shape)


def _order(size: float) -> int:
    """Rounds a size up, so that calls with similar sizes share their programs."""
    return next((n for n in (8, LARGE, 256, 4096, _LONGEST_AT_ONCE) if size <= n), 10**6)
