"""The first try at a point: the plain formula on whole arrays, with a cheap bound on its error."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import count
from typing import Any

import numpy as np
import sympy as sp

from symfisher.evaluate.accuracy.ranges import LARGEST, intervals_in
from symfisher.evaluate.accuracy.variants import TOLERANCE
from symfisher.evaluate.domain import from_zero, testable_conditions
from symfisher.evaluate.matrices.arrays.nodes import Operation, angle, rank_of
from symfisher.evaluate.matrices.arrays.vectorising import as_symbol, vectorised
from symfisher.evaluate.matrices.quick import routines
from symfisher.evaluate.matrices.quick.bounds import QuickBounds
from symfisher.evaluate.matrices.quick.centring import centred
from symfisher.evaluate.matrices.stable import with_differences_joined
from symfisher.evaluate.portable.lowering import written_out
from symfisher.evaluate.portable.python import ARRAYS, define
from symfisher.evaluate.portable.source import step_code
from symfisher.precision import own_arb_precision
from symfisher.program.constants import as_double, as_fraction
from symfisher.program.instructions import ROUNDOFF, Program
from symfisher.program.lowering import Lowering, is_constant
from symfisher.result import Result

MOST_ROWS = 256
_SKIPS = 16  # calls that start with the finer bounds, once those were needed
_FAILURES = (ArithmeticError, IndexError, ValueError)  # the last two for arrays that are too short
ROUTINES: Mapping[str, Any] = {**vars(routines), "inf": np.inf, "nan": np.nan}


class Quick:
    """Call it with a vector, a matrix or a NumPy double for each input.

    It gives None unless the value is surely accurate and the conditions surely hold.
    """

    def __init__(
        self,
        result: Result,
        inputs: Sequence[sp.Basic],
        sizes: Mapping[sp.Basic, int],
        functions: Mapping[str, Any] = ROUTINES,
        most_rows: float = MOST_ROWS,
    ) -> None:
        on_arrays, on_scalars = testable_conditions(result, inputs)
        value, *conditions = centred([*from_zero([result.expr], result), *on_arrays])
        arrays = vectorised(result, [value, *conditions, *on_scalars], sizes, most_rows)
        exprs, where = written_out(*arrays)
        self._symbols = list(map(as_symbol, inputs))
        self.ranks, self.rank = list(map(rank_of, self._symbols)), rank_of(exprs[0])
        self._program = _OnArrays(
            list(map(with_differences_joined, exprs)), self._symbols, where
        ).program()
        self._intervals = [x.clipped(0, LARGEST) for x in intervals_in(result.domain, inputs)]
        self._functions, self._built = functions, cache(self._build)
        self._first, self._skips = self._built(False), 0

    def __call__(self, *inputs: Any) -> Any:
        """Both kinds of bound come with the same value, so the order of the two tries is free."""
        if self._skips <= 0:
            try:
                if (found := self._first(*inputs)) is not None:
                    return found
            except _FAILURES:
                pass
            self._skips = _SKIPS
        self._skips -= 1
        with suppress(*_FAILURES):
            if (found := self._built(True)(*inputs)) is not None:
                return found
        was_skipped, self._skips = self._skips < _SKIPS - 1, 0
        return self(*inputs) if was_skipped else None

    def bounded(self, is_fine: bool) -> Program:
        """Gives the value, and then the tests that it has to pass."""
        bounds = QuickBounds(is_fine)
        inputs = [
            bounds.input(rank_of(x), span, bool(x.is_integer and not rank_of(x)))
            for x, span in zip(self._symbols, self._intervals, strict=True)
        ]
        (value, *conditions), write = bounds.run(self._program, inputs), bounds.write
        test = bounds.is_accurate(value, TOLERANCE / ROUNDOFF)
        return write.program([value.term, *bounds.needs, *(x.term for x in conditions), test])

    @own_arb_precision()
    def _build(self, is_fine: bool) -> Callable[..., Any]:
        program = self.bounded(is_fine)
        ops = {"where", *program.operations}
        names = {op: ARRAYS[op] for op in ops if op in ARRAYS} | dict(self._functions)
        function = define(source_of(program), names)["quickly"]
        return np.errstate(all="raise", under="ignore" if is_fine else "raise")(function)


def source_of(program: Program) -> str:
    """A name is used again once its value is done with, which frees the array."""
    value, *tests = program.outputs
    last = {arg: place for place, step in program.floating for arg in step.args} | {value: -1}
    codes, lines, free, fresh = dict[int, str](), [], list[str](), (f"t{k}" for k in count(1))
    for place, step in program.floating:
        if step.op in ("input", "number"):
            codes[place] = f"x{step.detail}" if step.op == "input" else f"({step.detail!r})"
            continue
        args = [codes[arg] for arg in step.args]
        code = step_code(step, args)
        free += {codes[x]: 0 for x in step.args if last[x] == place and codes[x][0] == "t"}
        if place in last:
            codes[place] = free.pop() if free else next(fresh)
            lines.append(f"{codes[place]} = {code}")
        if place in tests:
            lines += [f"if not ({codes.get(place, code)}):", "    return None"]
    parameters = ", ".join(f"x{k}" for k in range(len(program.inputs)))
    return "\n    ".join([f"def quickly({parameters}):", *lines, f"return {codes[value]}"])


class _OnArrays(Lowering):
    def _product(self, product: sp.Expr) -> int:
        """The scalars are multiplied first."""
        arrays, scalars = sp.sift(sp.Mul.make_args(product), lambda x: rank_of(x) > 0, binary=True)
        if arrays and scalars:
            return self.times(sp.Mul(*scalars), self.place(sp.Mul(*arrays)))
        return super()._product(product)

    def _call(self, call: sp.Basic) -> int:
        if isinstance(call, Operation):
            return self.emit(type(call).__name__, *map(self.place, call.args))
        return super()._call(call)

    def _rewritten(self, expr: sp.Basic) -> sp.Basic:
        """The phase of a wave, such as w x + phi, keeps its digits however many turns it makes."""
        if isinstance(expr, sp.sin | sp.cos) and expr.args[0].is_Add | expr.args[0].is_Mul:
            terms = (self._angle(term) or term for term in sp.Add.make_args(expr.args[0]))
            return expr.func(sp.Add(*terms), evaluate=False)
        return super()._rewritten(expr)

    def _angle(self, term: sp.Expr) -> sp.Expr | None:
        constants, others = sp.sift(sp.Mul.make_args(term), is_constant, binary=True)
        data, powers = sp.sift(others, lambda x: rank_of(x) > 0, binary=True)
        pairs = [x.as_base_exp() for x in powers]
        is_exact = all(base in self.inputs and n.is_Integer and abs(n) < 4 for base, n in pairs)
        if not (is_exact and len(data) == 1 and rank_of(term) == 1 and data[0] in self.inputs):
            return None
        turns = sp.Mul(*constants) / (2 * sp.pi)
        high = as_fraction(float(as_double(turns)[0]))
        low = as_fraction(float(as_double(turns - high)[0]))
        return angle(data[0], high, low, *(x for pair in pairs for x in pair))
