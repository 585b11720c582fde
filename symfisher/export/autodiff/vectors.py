"""A pass that writes each sum and each table as arithmetic on a column of indices."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import sympy as sp

from symfisher.algebra.domain import Variable
from symfisher.errors import NotPortableError
from symfisher.evaluate.accuracy.ranges import Interval, interval_of
from symfisher.evaluate.accuracy.variants import Input
from symfisher.evaluate.arguments import is_array, shape_of
from symfisher.evaluate.autodiff.libraries import SIZES
from symfisher.program.instructions import InOrder, Instruction, Program
from symfisher.program.operations import FACTORISATIONS, REARRANGEMENTS

_WITH_ROOTS = ("log", "loggamma", "digamma", "sin", "cos", "tan", "acos", "acosh", "asin", "atanh")
_MAGNIFYING = (*_WITH_ROOTS, *FACTORISATIONS)
_EXACT = (*REARRANGEMENTS, "only", "neg", "abs", "select", "same")
_RATIONAL = ("add", "sub", "mul", "div", "neg", "abs", "powi", "select")
_WHOLE = ("quotient", "remainder", "whole", "floor")


class _Value(NamedTuple):
    """`indices` are the places of those that it varies with. A `count` is exact."""

    place: int
    interval: Interval = Interval()
    indices: frozenset[int] = frozenset()
    is_rounded: bool = False
    is_count: bool = False
    is_shift: bool = False  # which keeps values small, and cancels from the result
    shape: tuple[sp.Expr, ...] = ()


class OnVectors(InOrder):
    """With `may_check`, rough(x) marks each rounded value whose error an operation may magnify.

    `sizes` are the positions of the inputs that must be Python's numbers.
    """

    def __init__(
        self, program: Program, inputs: Sequence[Input], index: Variable | None, may_check: bool
    ) -> None:
        super().__init__()
        self._inputs, self._index, self._may_check = inputs, index, may_check
        self.sizes: set[int] = set()
        self._counts: dict[int, int] = {}  # of each index that is a column and starts from 0
        known = [
            _Value(self.emit("input", detail=k), x.interval, is_count=_is_count(x.symbol))
            for k, x in enumerate(inputs)
        ]
        self.places = {old: x.place for old, x in self._run(program, known, 0).items()}
        outputs = tuple(self.places[place] for place in program.outputs)
        self.program = replace(program, instructions=tuple(self.instructions), outputs=outputs)
        self.is_rough = "rough" in self.program.operations

    def _run(self, program: Program, inputs: Sequence[_Value], depth: int) -> dict[int, _Value]:
        found: dict[int, _Value] = {}
        counted = set(program.outputs)  # the values whose errors count
        for place, step in reversed(program.floating):
            counted.update(step.args if place in counted and step.op != "midpoint" else ())
        for place, step in program.floating:
            args = [found[arg] for arg in step.args]
            args = args if place in counted else [x._replace(is_rounded=False) for x in args]
            if step.op == "input":
                found[place] = inputs[step.detail]
            elif isinstance(step.detail, Program):  # which has one output, so its part is itself
                found[place] = self._over_an_index(step, args, depth)
            else:
                found[place] = args[0] if step.op in ("part", "same") else self._step(step, args)
        return found

    def _number(self, value: int) -> int:
        return self.emit("const", detail=sp.Integer(value))

    def _as_size(self, place: int) -> Any:
        """Notes the inputs that it needs, and gives it as an expression if it is a simple one."""
        op, args, detail = self.instructions[place]
        if op == "input" and not is_array(self._inputs[detail].symbol):
            self.sizes.add(detail)
            return self._inputs[detail].symbol
        if op in ("input", "index"):
            raise NotPortableError("the limits of one of its sums depend on an index or an array")
        parts = list(map(self._as_size, args))
        if op in ("add", "sub"):
            return parts[0] + parts[1] * (1 if op == "add" else -1)
        return detail if op == "const" else sp.Dummy()

    def _count(self, first: int, last: int) -> int:
        op, args, _ = self.instructions[last]
        if first == self._number(0) and op == "sub" and args[1] == self._number(1):
            return args[0]
        if first in (self._number(0), self._number(1)):
            return last if first == self._number(1) else self.emit("add", last, self._number(1))
        return self.emit("add", self.emit("sub", last, first), self._number(1))

    def _over_an_index(self, step: Instruction, args: list[_Value], depth: int) -> _Value:
        (first, last, *outer), inner = args, step.detail
        if not inner.is_entrywise or (depth and step.op == "table"):
            raise NotPortableError("each term of one of its sums needs a matrix of its own")
        self._as_size(count := self._count(first.place, last.place))
        base = self.emit("index", count, *[self._number(depth + 1)] * bool(depth))
        index = base if first.place == self._number(0) else self.emit("add", base, first.place)
        if not depth:
            self._counts[base] = count
        span = Interval(first.interval.low, last.interval.high)
        own = _Value(index, span, frozenset({index}), is_count=True)
        for k, meaning in enumerate(inner.inputs[1:]):
            if isinstance(meaning, sp.MatrixExpr) or (self._index and is_array(meaning)):
                outer[k] = outer[k]._replace(shape=tuple(shape_of(meaning, self._index)))
        term = self._run(inner, [own, *outer], depth + 1)[inner.outputs[0]]
        others, is_varying = term.indices - {index}, index in term.indices
        if step.op == "table":
            whole = (
                term.place
                if is_varying
                else self.emit("filled", term.place, count, self._number(1))
            )
            return term._replace(place=whole, indices=others)
        signs = Interval(*(0 if term.interval.sign == -side else side * sp.oo for side in (-1, 1)))
        terms = term.place if term.interval.sign else self._rough(term).place
        if not is_varying:
            total = self.emit("mul", count, term.place)
        else:
            total = (
                self.emit("total_along", terms, self._number(0))
                if others
                else self.emit("total", terms)
            )
        return _Value(total, Interval(*map(float, signs)), others, not term.is_count)

    def _rough(self, x: _Value) -> _Value:
        is_constant = self.instructions[x.place].op in ("const", "named")
        is_needed = self._may_check and x.is_rounded and not is_constant
        return x._replace(place=self.emit("rough", x.place)) if is_needed else x

    def emit(self, op: str, *args: int, detail: Any = None) -> int:
        """With what only undoes a step left out. cells(*x) is a matrix of `detail` columns."""
        inner = [self.instructions[arg] for arg in args]
        if op == "transposed" == inner[0].op:
            return inner[0].args[0]
        if op == "sub" and inner[0].op == "add" and inner[0].args[1] == args[1]:
            return (
                inner[0].args[0]
                if self.instructions[inner[0].args[0]].op == "index"
                else super().emit(op, *args)
            )
        if op == "filled" and args[1] == args[2] == self._number(1):
            return self.emit("cells", args[0], detail=1)
        if op in ("beside", "above") and inner[0].op == inner[1].op == "cells":
            cells = (*inner[0].args, *inner[1].args)
            if op == "above" or len(cells) == inner[0].detail + inner[1].detail:
                return self.emit(
                    "cells", *cells, detail=inner[0].detail if op == "above" else len(cells)
                )
        if op == "tridiagonal_solve":
            return super().emit("tridiagonal", args[0], args[1], args[-1])
        if op == "compare" and detail == "==" and inner[0].op == "total":
            terms = self.instructions[inner[0].args[0]]
            zero, one = self._number(0), self._number(1)
            if terms.op == "select" and (*terms.args[1:], args[1]) == (zero, one, zero):
                return super().emit("every", terms.args[0])
        is_first = op == "item" and args[1] == self._number(0)
        return (
            super().emit("first", args[0]) if is_first else super().emit(op, *args, detail=detail)
        )

    def _is_whole_column(self, column: _Value, index: _Value) -> bool:
        """Whether the index runs over all its entries."""
        count = self._counts.get(index.place)
        return count is not None and column.shape == (self._as_size(count), 1)

    def _is_integer(self, place: int) -> bool:
        op, args, detail = self.instructions[place]
        if op in ("const", "input"):
            return (
                bool(detail.is_Integer) if op == "const" else _is_count(self._inputs[detail].symbol)
            )
        is_closed = op in _RATIONAL and op != "div"
        return op in (*_WHOLE, "index") or (
            is_closed and all(map(self._is_integer, args[op == "select" :]))
        )

    def _step(self, step: Instruction, args: list[_Value]) -> _Value:
        op, detail = step.op, step.detail
        if op == "interior":
            raise NotPortableError("there is no routine that finds a point of the segment")
        for position in SIZES.get(op, ()):
            self._as_size(args[position].place)
        indices = frozenset().union(*(x.indices for x in args))
        if op in ("item", "entry") and self._is_whole_column(*args[:2]):
            return args[0]._replace(indices=indices, shape=())
        if op in FACTORISATIONS:  # whose own errors show only if its argument is disturbed
            args[0] = args[0]._replace(is_rounded=True)
        if op in ("midpoint", "largest"):
            shift = self.emit("constant" if op == "midpoint" else op, args[0].place)
            return _Value(shift, indices=indices, is_shift=True)
        spans, is_shift = [x.interval for x in args], any(x.is_shift for x in args)
        side = {"add": 1, "sub": -1}.get(op)
        may_cancel = side and spans[0].sign * spans[1].sign != side and not is_shift
        if may_cancel or op in _MAGNIFYING or (op == "total" and not spans[0].sign):
            order = reversed(range(len(args))) if side else range(1)
            k = next((k for k in order if self._rough(args[k]) != args[k]), 0)
            args[k] = self._rough(args[k])
        if op == "pow" and args[1].indices and self._is_integer(args[1].place):
            # JAX has no slope for 0.0**0.0.
            args[1] = args[1]._replace(place=self.emit("integer", args[1].place))
        is_count = op in _WHOLE or (op == "const" and detail.is_Rational)
        is_count |= op in _RATIONAL and all(x.is_count for x in args[op == "select" :])
        is_kept = is_count or (op in _EXACT and not any(x.is_rounded for x in args))
        if op in (*REARRANGEMENTS, "only"):
            span = (
                spans[-1]
                if op == "only"
                else spans[0]
                if op in ("item", "entry", "transposed")
                else Interval()
            )
        else:
            span = interval_of(Instruction(op, (), detail), spans) if op != "named" else Interval()
        place = self.emit(op, *(x.place for x in args), detail=detail)
        return _Value(
            place, span, indices, not is_kept, is_count, is_shift and op in ("mul", "neg")
        )


def _is_count(symbol: sp.Basic) -> bool:
    return not is_array(symbol) and bool(symbol.is_integer)
