"""The interpreter of a program that has been through a pass, on stacks of matrices."""

from __future__ import annotations

import importlib
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from symfisher.errors import ArgumentError
from symfisher.evaluate.portable.python import ARRAYS, Dialect
from symfisher.evaluate.portable.source import one_turn
from symfisher.program.budget import spend
from symfisher.program.functions.pencils import interior
from symfisher.program.instructions import Instruction, Program
from symfisher.program.routines import stacks
from symfisher.program.routines.primitives import Parts

MOST_ENTRIES = 2 * 10**8
ENTRIES_AT_ONCE = 2**17
_POINTS_AT_ONCE = 2**11
_FEWEST_AT_ONCE = 32
_TERMS_AT_ONCE = 2**14
_SIGNS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}
OPERATORS: Mapping[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "abs")},
    "div": operator.truediv,
    "both": operator.and_,
    "either": operator.or_,
}


def require_room(rows: float, columns: float = 1) -> None:
    if rows * columns > MOST_ENTRIES:
        raise ArgumentError(
            f"At this size a matrix has {rows * columns:.3g} entries, which is too many."
        )


def _matmul(left: Any, right: Any) -> Any:
    require_room(left.shape[-2], right.shape[-1])
    return stacks.matmul(left, right)


def _diag(column: Any) -> Any:
    require_room(column.shape[-2], column.shape[-2])
    return stacks.diag(column)


def _filled(x: Any, rows: float, columns: float) -> Any:
    require_room(rows, columns)
    return stacks.filled(x, rows, columns)


def _inverse_triangle(lapack: Any, root: Any) -> Any:
    return lapack.dtrtri(root.T)[0].T


def _inverse_norm(lapack: Any, root: Any) -> Any:
    return 1 / np.float64(lapack.dpocon(root.T, 1.0)[0] + 0 * root[-1, -1])


def _relative_spectrum(lapack: Any, m: Any, root: Any) -> Any:
    plain = lapack.dsygst(m.T, root.T)[0]
    values, _, failed = lapack.dsyev(plain, False, overwrite_a=True)
    return values[:, None] + (np.nan if failed else 0)


def _cholesky(lapack: Any, m: Any) -> Any:
    upper, failed = lapack.dpotrf(m.T)
    return np.nan * m if failed else upper.T


def _if_large(direct: Callable[..., Any], usual: str) -> Callable[..., Any]:
    """For one large matrix, it pays to import SciPy and to call LAPACK directly."""

    def call(*args: Any) -> Any:
        if any(m.ndim == 3 or len(m) < 32 or not np.isfinite(m.sum()) for m in args):
            return _PORTABLE[usual](*args)
        return direct(importlib.import_module("scipy.linalg.lapack"), *args)

    return call


_NAMES = {
    **OPERATORS,
    **ARRAYS.names,
    **{name: x for name, x in vars(stacks).items() if callable(x) and name.islower()},
    "matmul": _matmul,
    "diag": _diag,
    "filled": _filled,
    "interior": interior,
    "select": ARRAYS.names["where"],
}
_DIRECT: dict[str, Callable[..., Any]] = {
    "cholesky": _cholesky,
    "inverse_triangle": _inverse_triangle,
    "inverse_norm": _inverse_norm,
    "relative_spectrum": _relative_spectrum,
}
_PORTABLE = Dialect(ARRAYS.passes, _NAMES)
NUMPY = Dialect(ARRAYS.passes, _NAMES | {n: _if_large(f, n) for n, f in _DIRECT.items()})


class _Step(NamedTuple):
    place: int
    function: Callable[..., Any]
    args: tuple[int, ...]
    finished: tuple[int, ...]


def _run(steps: Sequence[_Step], known: dict[int, Any]) -> dict[int, Any]:
    for place, function, args, finished in steps:
        known[place] = function(*[known[arg] for arg in args])
        for arg in finished:
            del known[arg]
    return known


def _most_entries(steps: Sequence[_Step], known: dict[int, Any]) -> int:
    """Counts the entries that one point has in any value, by a run on no point."""
    found = _run([step._replace(finished=()) for step in steps], dict(known)).values()
    return max([1, *(x.shape[1] * x.shape[2] for x in found if getattr(x, "ndim", 0) == 3)])


class Machine:
    """Runs a program with these functions. A sum takes its terms in blocks, unless `is_nested`.

    What depends on no input is computed once, and kept.
    """

    def __init__(
        self,
        program: Program,
        functions: Any = NUMPY,
        block: float = _TERMS_AT_ONCE,
        is_nested: bool = False,
    ) -> None:
        self.program, self._functions, self._block = program, functions, block
        self._is_nested = is_nested
        self._inputs = {p: s.detail for p, s in program.floating if s.op == "input"}
        self._bound = {p: self._function(s) for p, s in program.floating if s.op != "input"}
        self._plans: dict[frozenset[int], list[list[_Step]]] = {}
        self._last: tuple[Any, int] = (None, 1)

    def __call__(self, *inputs: Any) -> list[Any]:
        found = _run(self._plan(frozenset())[1], self._constants | self._placed(inputs))
        return [found[place] for place in self.program.outputs]

    def in_batches(
        self, inputs_at: Callable[[Any], list[Any]], varying: frozenset[int], points: Any
    ) -> Iterator[tuple[Any, list[Any]]]:
        """Gives some of the points at a time, with the outputs there.

        The inputs at the positions `varying` have one value for each point. What does not depend
        on those is computed once.
        """
        (_, first, rest), empty = self._plan(varying), inputs_at(points[:0])
        shared = _run(first, self._constants | self._placed(empty))
        layout, length = [np.shape(x) or float(x) for x in empty], 1
        if len(points) > 1:
            if (last := self._last)[0] != layout:  # calls in a loop mostly share it
                last = self._last = layout, _most_entries(rest, shared)
            length = max(1, min(ENTRIES_AT_ONCE // last[1], _POINTS_AT_ONCE))
        for some in (points[start : start + length] for start in range(0, len(points), length)):
            found = _run(rest, shared | self._placed(inputs_at(some)))
            yield some, [found[place] for place in self.program.outputs]

    def _placed(self, inputs: Sequence[Any]) -> dict[int, Any]:
        return {place: inputs[i] for place, i in self._inputs.items()}

    @cached_property
    def _constants(self) -> dict[int, Any]:
        return _run(self._plan(frozenset())[0], {})

    def _plan(self, varying: frozenset[int]) -> list[list[_Step]]:
        """Sorts the steps by what they depend on: nothing, shared inputs or varying ones."""
        if varying not in self._plans:
            stages = {place: 1 + (i in varying) for place, i in self._inputs.items()}
            steps = [(place, step) for place, step in self.program.floating if step.op != "input"]
            for place, step in steps:
                stages[place] = max((stages[arg] for arg in step.args), default=0)
            steps.sort(key=lambda pair: stages[pair[0]])
            last = {arg: place for place, step in steps for arg in step.args}
            last |= dict.fromkeys(self.program.outputs, -1)
            plan: list[list[_Step]] = [[], [], []]
            for place, step in steps:
                finished = tuple(arg for arg in set(step.args) if last[arg] == place)
                plan[stages[place]].append(_Step(place, self._bound[place], step.args, finished))
            self._plans[varying] = plan
        return self._plans[varying]

    def _function(self, step: Instruction) -> Callable[..., Any]:
        op, detail = step.op, step.detail
        if op in ("number", "flag", "data"):
            value = np.asarray(detail.values, float) if op == "data" else np.asarray(detail)[()]
            return lambda: value
        if op in ("part", "field"):
            return (operator.itemgetter if op == "part" else operator.attrgetter)(detail)
        if op == "compare":
            return getattr(operator, _SIGNS[detail])
        if op == "within":
            return lambda x: self._functions["within"](x, *detail)
        if op == "item":
            return lambda column, i: self._functions["entry"](column, i, 0)
        if op == "loop":
            return lambda *args: detail.on_stacks(args[: len(args) // 2], args[len(args) // 2 :])
        if not isinstance(detail, Program):
            return self._functions[op]
        at_once = detail.is_entrywise and not self._is_nested
        if (
            at_once
            and op == "table"
            and any(isinstance(x.detail, Program) for x in detail.instructions)
        ):
            ways = [Machine(detail, self._functions, self._block, x) for x in (False, True)]
            return partial(self._with_inner_sum, ways)
        if at_once or op == "table":
            inner = Machine(detail, self._functions, self._block, self._is_nested or at_once)
            return partial(self._in_blocks, op, inner, detail.is_entrywise)
        inner = Machine(one_turn(step), self._functions, self._block, self._is_nested)
        return partial(self._in_turn, op, inner)

    def _with_inner_sum(self, ways: list[Machine], first: float, last: float, *args: Any) -> Any:
        """Only one of the two indices can run at once, which for few entries is that of the sum."""
        at_once = last - first >= _FEWEST_AT_ONCE
        return self._in_blocks("table", ways[int(at_once)], at_once, first, last, *args)

    def _in_blocks(
        self, op: str, inner: Machine, at_once: bool, first: float, last: float, *args: Any
    ) -> list[Any]:
        count, call = max(int(last - first + 1), 0), self._functions
        arrays = (x.high if isinstance(x, Parts) else x for x in args)
        points = max((len(x) for x in arrays if np.ndim(x) == 3), default=1)
        if not points:
            return [np.zeros((0, count if op == "table" else 1, 1))] * len(inner.program.outputs)
        length = int(max(min(self._block / points, count), 8)) if at_once else 1
        require_room(count * (op == "table"))
        filled, total = (call["dd_" * (op == "dd_sum") + name] for name in ("filled", "total"))
        blocks = []
        for start in range(0, count or 1, length):
            size = min(length, count - start)
            spend(size * points * len(inner._bound) * (30 if op == "dd_sum" else 1) / 1000)
            index = first + start + (stacks.indices(size) if at_once else 0)
            terms = [filled(x, size, 1) for x in inner(index, *args)]
            blocks.append(terms if op == "table" else list(map(total, terms)))
        if len(blocks) == 1:
            return blocks[0]
        join = (lambda *x: Parts(*map(call["above"], *x))) if op == "dd_sum" else call["above"]
        columns = list(map(join, *blocks))
        return columns if op == "table" else list(map(total, columns))

    def _in_turn(self, op: str, inner: Machine, first: Any, last: Any, *args: Any) -> list[Any]:
        """Adds term by term. The limits may differ between the terms of an enclosing sum."""
        zero = self._functions["exact"](np.float64(0)) if op == "dd_sum" else np.float64(0)
        state = [zero] * len(inner.program.outputs)
        for step in range(int(np.max(last - first, initial=-1)) + 1):
            spend(len(inner._bound) * (60 if op == "dd_sum" else 2))
            state = inner(first + step, *args, last, *state)
        return state
