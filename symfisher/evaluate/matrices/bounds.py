"""The pass that bounds rounding errors, extended to matrices and to loops among them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from flint import acb

from symfisher.evaluate.accuracy.error_bounds import Bounds, Value, plus
from symfisher.evaluate.accuracy.extended_range import numbers as w
from symfisher.evaluate.accuracy.extended_range.interpreter import apply_extended
from symfisher.evaluate.accuracy.ranges import Interval
from symfisher.evaluate.portable.python import has_array_form
from symfisher.program.instructions import ROUNDOFF, Instruction
from symfisher.program.operations import FACTORISATIONS, FUNCTIONS, REARRANGEMENTS, ROUGH
from symfisher.program.terms import Term

_UNDERFLOW = 1e-300


@dataclass(frozen=True)
class Entrywise:
    """A loop in scalars, or a function that only extended numbers have, on arrays of any shape."""

    step: Instruction

    def on_stacks(self, values: Sequence[Any], errors: Sequence[Any]) -> Any:
        """Gives each value and then its error. Errors are counted in roundoffs."""
        zero, *spread = np.broadcast_arrays(0.0, *values, *errors)
        given = zip(spread[: len(values)], spread[len(values) :], strict=True)
        inputs = [w.with_radius(x.ravel(), ROUNDOFF * e.ravel()).filled() for x, e in given]
        if not zero.size:
            return defaultdict(lambda: zero)
        found, pairs = apply_extended(self.step, inputs, zero.size), []
        for x in (x.filled(zero.size) for x in (found if isinstance(found, list) else [found])):
            error = np.exp2(x.log2_error + 53) + x.loose * abs(x.double) / ROUNDOFF
            pairs += [x.double, error + _UNDERFLOW * (x.mantissa != 0)]
        return [part.reshape(zero.shape) for part in pairs]

    def on_balls(self, inputs: Sequence[acb]) -> list[acb]:
        return self.step.detail.on_balls(inputs)


def _by_sign(intervals: Sequence[Interval]) -> Interval:
    signs = {interval.sign for interval in intervals}
    return Interval(0 if signs == {1} else -math.inf, 0 if signs == {-1} else math.inf)


class MatrixBounds(Bounds):
    """Where entries move or mix, the needs of each go into its error, as nan."""

    def __init__(self) -> None:
        super().__init__(allows_underflow=True)
        self._full: set[Term | None] = set()  # errors that are known to have their value's shape

    def inner(self) -> Bounds:
        return MatrixBounds()

    def verdicts(self, test: Value) -> tuple[Term, Term]:
        """Gives whether a condition surely holds, and whether it surely fails."""
        is_sure = self.write.all_of(self.tests(test.needs))
        return test.term & is_sure, ~test.term & is_sure

    def operation(self, step: Instruction, args: list[Any]) -> Value | list[Value]:
        op = step.op
        if op == "part" and isinstance(args[0], Term):
            value, error = (args[0].part(2 * step.detail + k) for k in range(2))
            return Value(value, excess=error)
        if op in REARRANGEMENTS:
            return self._rearranged(op, args)
        if op in ROUGH or op in FACTORISATIONS or op == "data":
            return Value(self.write(op, *(x.term for x in args), detail=step.detail))
        if op in ("loop", "foreign") or (op in FUNCTIONS and not has_array_form(op)):
            method = step.detail if op == "loop" else Entrywise(step._replace(args=()))
            terms = [*(x.term for x in args), *map(self.guarded_error, args)]
            found: Any = self.write("loop", *terms, detail=method)
            return found if op == "loop" else Value(found.part(0), excess=found.part(1))
        if op == "select" and any(x.interval.least == math.inf for x in args[1:]):
            # An infinite end of an interval is exact, so it must not share the other branch's ulps.
            args = [args[0], *(replace(x, ulps=0, excess=self.error(x)) for x in args[1:])]
        if op in ("both", "either"):
            return self._connective(op, *args)
        if op in ("midpoint", "radius", "widened", "spread", "matmul", "total"):
            return getattr(self, f"_{op}")(*args)
        return super().operation(step, args)

    def _connective(self, op: str, a: Value, b: Value) -> Value:
        term = self.write(op, a.term, b.term)
        if not (a.needs or b.needs):
            return Value(term)
        (a_holds, a_fails), (b_holds, b_fails) = self.verdicts(a), self.verdicts(b)
        if op == "both":
            return Value(term, needs=frozenset({(a_holds & b_holds) | a_fails | b_fails}))
        return Value(term, needs=frozenset({(a_fails & b_fails) | a_holds | b_holds}))

    def _rearranged(self, op: str, args: list[Value]) -> Value:
        parts, others = args[: REARRANGEMENTS[op]], [x.term for x in args[REARRANGEMENTS[op] :]]
        moved = Value(self.write(op, *(x.term for x in parts), *others))
        moved = replace(moved, interval=_by_sign([x.interval for x in parts]))
        if not any(x.excess or x.needs for x in parts):
            return replace(moved, ulps=max(x.ulps for x in parts))
        return replace(moved, excess=self.write(op, *map(self.guarded_error, parts), *others))

    def _midpoint(self, x: Value) -> Value:
        return Value(x.term)

    def _radius(self, x: Value) -> Value:
        return Value(ROUNDOFF * self.guarded_error(x), Interval(0))

    def _widened(self, x: Value, radius: Value) -> Value:
        excess = plus(x.excess, radius.term * (1 / ROUNDOFF))
        return Value(x.term, x.interval, x.ulps + 1, excess, needs=x.needs)

    def _spread(self, a: Value, errors: Value) -> Value:
        return Value(self.write("spread", a.term, errors.term), Interval(0))

    def _total(self, x: Value) -> Value:
        error = self.write("total_error", self.guarded_error(x, 4))
        return Value(self.write("total", x.term), _by_sign([x.interval]), excess=error)

    def _matmul(self, a: Value, b: Value) -> Value:
        a, b = (
            x if x.excess in self._full and not x.needs else self.with_needs_as_errors(x)
            for x in (a, b)
        )
        left, right = a.excess, b.excess
        ulps = plus(self.write("product_ulps", a.term, b.term), a.ulps + b.ulps)
        size = self.size(a) + ROUNDOFF * left if left and right else self.size(a)
        excess = self.write("spread", size, plus(right, ulps * self.size(b)))
        if left:
            excess += self.write("spread", self.size(b).T, left.T).T
        self._full.add(excess)
        return Value(a.term @ b.term, ulps=2, excess=excess)
