"""A pass that turns a program into one in doubles, with a running bound on its rounding error.

In units of the roundoff, the bound on a value v is ulps·|v| + excess. The count `ulps` is worked
out while compiling. The `excess` takes instructions, which appear only after an operation that can
cancel, so most formulas pay nothing for it.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symfisher.evaluate.accuracy.ranges import Interval, interval_of, size_limits
from symfisher.evaluate.portable.source import REAL, SEQUENCE
from symfisher.program.constants import as_double
from symfisher.program.instructions import ROUNDOFF, Instruction, Program
from symfisher.program.operations import FUNCTIONS
from symfisher.program.terms import Term, Writer

COMPARISONS = {"positive": ">", "nonnegative": ">=", "zero": "==", "nonzero": "!="}
STILL_LINEAR = 1e12  # an error, in roundoffs, that a first derivative accounts for
_MOST_STATIC = 200
_ULPS_OF_A_SUM = 4  # it is compensated, or taken in pairs
# The ulps of each, and a bound on how much it magnifies a relative error.
_REMAINDERS = {
    "trigamma_rest": (12, 3),
    "trigamma_gap": (24, 4),
    "digamma_gap": (16, 2),
    "erfc_rest": (4, 1),
    "upper_moment": (32, 8),
}
_DATA = ("input", "item", "entry", "part")


class Ratio(NamedTuple):
    """An excess, the size that it is compared with, and how often it enters a product."""

    excess: Term
    size: Term
    weight: float = 1


@dataclass(frozen=True)
class Value:
    """The bound holds if all `needs` do. `factors` trace a product's excess to its sources."""

    term: Term
    interval: Interval = Interval()  # noqa: RUF009
    ulps: float = 0
    excess: Term | None = None
    factors: tuple[Ratio, ...] = ()
    needs: frozenset[Term | Ratio] = frozenset()
    may_fail: bool = False
    is_power_of_two: bool = False
    is_whole: bool = False
    sides: tuple[Term, Term] | None = None  # of a difference


def plus(*terms: Any) -> Any:
    """Adds the terms that are present, and gives None if there is none."""
    present = [term for term in terms if term]
    return reduce(operator.add, present) if present else None


def _short(number: float, digits: int = 3) -> float:
    return float(f"{number:.{digits}g}")


def is_whole(step: Instruction, args: Sequence[bool], has_power_of_two: bool) -> bool:
    """Counts are small enough for their sums to be exact."""
    if step.op == "const":
        return bool(step.detail.is_integer and abs(step.detail) < 2**20)
    is_linear = step.op in ("add", "sub", "neg", "abs") or (step.op == "mul" and has_power_of_two)
    return step.op in ("quotient", "remainder", "whole") or (is_linear and all(args))


class Bounds:
    """Writes the new program. With `allows_underflow`, a tiny value counts as an error."""

    def __init__(self, allows_underflow: bool = False) -> None:
        self.write, self.allows_underflow = Writer(), allows_underflow
        self.has_range_checks = self._is_limited = False
        self.narrowed: dict[Term, Interval] | None = None
        """If it is set, the limits on the inputs' sizes go here, and not among the needs."""
        self.implied_by: dict[Term, Term] = {}

    def input(self, symbol: Any, interval: Interval) -> Value:
        is_array = isinstance(symbol, sp.IndexedBase | sp.MatrixExpr)
        term = self.write.input(SEQUENCE if is_array else REAL)
        return Value(term, interval, is_whole=not is_array and bool(symbol.is_integer))

    def run(self, program: Program, inputs: Sequence[Value], limited: bool = True) -> list[Value]:
        """Without `limited`, nothing guards against overflow and underflow."""
        limits, self._is_limited = size_limits(program) if limited else {}, limited
        values: dict[int, Any] = {}
        for place, step in program.floating:
            args = [values[arg] for arg in step.args]
            value = inputs[step.detail] if step.op == "input" else self.operation(step, args)
            if isinstance(value, Value):
                if value.excess and not value.factors:
                    value = replace(value, factors=(Ratio(value.excess, self.size(value)),))
                value = self._limited(value, step, *limits[place]) if place in limits else value
            values[place] = value
        return [values[place] for place in program.outputs]

    def inner(self) -> Bounds:
        """Starts the inner program of a sum."""
        return Bounds(self.allows_underflow)

    def rounded(self, constant: sp.Expr) -> Term:
        return self.write.term(as_double(constant)[0])

    def size(self, value: Value) -> Term:
        if value.interval.sign > 0:
            return value.term
        is_number = value.interval.low == value.interval.high
        return self.write.term(value.interval.most) if is_number else abs(value.term)

    def error(self, value: Value) -> Term | None:
        if value.interval.low == value.interval.high and not value.excess:
            size = _short(1.01 * value.ulps * value.interval.most)
            return self.write.term(size) if value.ulps else None
        ulps = math.ceil(value.ulps)
        own = ulps and (self.size(value) if ulps == 1 else ulps * self.size(value))
        return plus(own, value.excess)

    def guarded_error(self, value: Value, more_ulps: float = 0) -> Term:
        """Gives the error in the shape of the value, and nan wherever a need fails."""
        error = self.error(replace(value, ulps=value.ulps + more_ulps)) or 0 * value.term
        if not value.needs:
            return error
        return error + self.write("select", self.write.all_of(self.tests(value.needs)), 0, math.nan)

    def with_needs_as_errors(self, value: Value) -> Value:
        """Prepares a matrix whose entries are about to move or mix."""
        if not (value.excess or value.needs):
            return value
        return Value(value.term, value.interval, excess=self.guarded_error(value))

    def tests(self, needs: Iterable[Term | Ratio]) -> list[Term]:
        """Of two limits on one ratio, the stricter stays."""
        tests = {need for need in needs if isinstance(need, Term)}
        limits: dict[tuple[int, int], Ratio] = {}
        for need in sorted((x for x in needs if isinstance(x, Ratio)), key=lambda x: -x.weight):
            limits[need.excess.place, need.size.place] = need
        tests.update(e <= _short(most, 4) * size for _, (e, size, most) in sorted(limits.items()))
        return sorted(tests, key=lambda test: test.place)

    def within(self, term: Term, low: float, high: float) -> Term:
        return self.write("within", term, detail=(float(low), float(high)))

    def _limited(self, value: Value, step: Instruction, least: float, most: float) -> Value:
        span, kept = value.interval, value.interval.clipped(least, most)
        is_data, tests = step.op in _DATA, set()
        is_declared = step.op == "input" and self.narrowed is not None
        if is_declared and self.narrowed is not None:
            self.narrowed[value.term] = kept
        is_computed = not is_data or value.ulps or value.excess
        if self.allows_underflow and is_computed and span.least < least:
            return self._limited(self._underflowing(value, least), step, 0, most)
        if least > 0 and span.least == 0 and not (is_data and value.is_whole):
            test = self.within(self.size(value), least, most)
            tests.add(test := test | value.term.equals(0) if is_data else test)
            if kept == (-most, most):
                self.implied_by[self.within(value.term, *kept)] = test
            kept = kept if is_data or span.sign < 1 else Interval(least, kept.high)
        elif kept != span and not is_declared:
            tests.add(self.within(value.term, *kept))
        self.has_range_checks |= bool(tests) and not is_data
        return replace(value, interval=kept, needs=value.needs | tests)

    def _underflowing(self, value: Value, least: float) -> Value:
        """A value below `least` is taken to be unknown, which is harmless in a larger sum."""
        is_known = self.within(self.size(value), least, math.inf)
        excess = plus(value.excess, self.write("select", is_known, 0, _short(least / ROUNDOFF, 2)))
        ratio = Ratio(excess, self.size(value))
        return replace(value, ulps=max(value.ulps, 1), excess=excess, factors=(ratio,))

    def operation(self, step: Instruction, args: list[Any]) -> Value | list[Value]:
        if step.op == "part":
            return args[0][step.detail]
        if step.op == "select":
            return self._select(interval_of(step, [arg.interval for arg in args]), *args)
        if step.op in ("sum", "table"):
            return self._over_an_index(step, args)
        needs = frozenset().union(*(arg.needs for arg in args))
        value = self._own_part(step, args)
        may_fail = value.may_fail or any(arg.may_fail for arg in args)
        value = replace(value, needs=value.needs | needs, may_fail=may_fail)
        if step.op == "sub":
            value = replace(value, sides=(args[0].term, args[1].term))
        if is_whole(step, [x.is_whole for x in args], any(x.is_power_of_two for x in args)):
            value = replace(value, ulps=0, excess=None, factors=(), is_whole=True)
        return value

    def _own_part(self, step: Instruction, args: list[Value]) -> Value:
        op, terms = step.op, [arg.term for arg in args]
        if op == "same":
            return args[0]
        if op in COMPARISONS:
            return self._comparison(op, args[0])
        if op in ("both", "either", "item"):
            return Value(self.write(op, *terms), args[0].interval)
        if op in ("quotient", "remainder", "whole"):
            return Value(whole_number(op, *terms))
        span = interval_of(step, [arg.interval for arg in args])
        if op in ("const", "number"):
            number, exact = as_double(step.detail) if op == "const" else (step.detail, True)
            halves = exact and abs(math.frexp(number)[0]) == 0.5
            term = self.write.term(number) if exact else self.rounded(step.detail)
            return Value(term, span, 1 - exact, may_fail=math.isnan(number), is_power_of_two=halves)
        return getattr(self, f"_{op}", self._function)(step, span, *args)

    def _over_an_index(self, step: Instruction, args: list[Value]) -> list[Value]:
        (first, last, *outer), body = args, step.detail
        inner = self.inner()
        span = Interval(first.interval.low, last.interval.high)
        inputs = [replace(inner.input(body.inputs[0], span), is_whole=True)]
        passed, needs = [first.term, last.term], first.needs | last.needs
        for symbol, value in zip(body.inputs[1:], outer, strict=True):
            if symbol.is_Matrix or isinstance(symbol, sp.IndexedBase):
                value = self.with_needs_as_errors(value)
            needs |= value.needs
            own = replace(
                inner.input(symbol, value.interval), ulps=value.ulps, is_whole=value.is_whole
            )
            inputs.append(replace(own, excess=value.excess and inner.write.input(REAL)))
            passed += filter(None, [value.term, value.excess])
        terms = inner.run(body, inputs, self._is_limited)
        more = _ULPS_OF_A_SUM * (step.op == "sum")
        outputs = [x for term in terms for x in (term.term, inner.guarded_error(term, more))]
        found = self.write(step.op, *passed, detail=inner.write.program(outputs, body.is_entrywise))
        self.has_range_checks = True
        return [
            Value(found.part(2 * k), excess=found.part(2 * k + 1), needs=needs, may_fail=True)
            for k in range(len(terms))
        ]

    def _comparison(self, op: str, x: Value) -> Value:
        sure = {Ratio(x.excess, self.size(x), 2.0**52)} if x.excess else set()
        term = self.write("compare", *x.sides or (x.term, 0), detail=COMPARISONS[op])
        return Value(term, needs=frozenset(sure))

    def _select(self, span: Interval, test: Value, yes: Value, no: Value) -> Value:
        excess = (yes.excess or no.excess) and (
            self.write("select", test.term, yes.excess or 0, no.excess or 0)
        )
        needs = test.needs | (yes.needs & no.needs)
        for branch, skip in ((yes, ~test.term), (no, test.term)):
            if own := self.tests(branch.needs - needs):
                needs |= {skip | self.write.all_of(own)}
        term = self.write("select", test.term, yes.term, no.term)
        may_fail, is_count = yes.may_fail or no.may_fail, yes.is_whole and no.is_whole
        return Value(
            term, span, max(yes.ulps, no.ulps), excess, (), needs, may_fail, False, is_count
        )

    def _from_one(self, _: Instruction, span: Interval, x: Value) -> Value:
        """Gives the same value, in a variant that is only for where it is at least 1."""
        return replace(x, interval=span, needs=frozenset({x.term >= 1}))

    def _neg(self, step: Instruction, span: Interval, x: Value) -> Value:
        return Value(self.write(step.op, x.term), span, x.ulps, x.excess, x.factors)

    _abs = _neg

    def _add(self, step: Instruction, span: Interval, a: Value, b: Value) -> Value:
        term = self.write(step.op, a.term, b.term)
        if a.interval.sign * b.interval.sign == (1 if step.op == "add" else -1):
            ulps = max(a.ulps, b.ulps)
        elif span.least and (a.ulps or b.ulps):
            # Each term is at most the sum plus the other term.
            pairs = ((a, b), (b, a))
            ulps = min(x.ulps + (a.ulps + b.ulps) * y.interval.most / span.least for x, y in pairs)
        else:
            ulps = math.inf
        if ulps <= max(_MOST_STATIC, a.ulps, b.ulps):
            return Value(term, span, ulps + 1, plus(a.excess, b.excess))
        return Value(term, span, 1, plus(self.error(a), self.error(b)))

    _sub = _add

    def _mul(self, step: Instruction, span: Interval, a: Value, b: Value) -> Value:
        ulps = a.ulps + b.ulps + (not (a.is_power_of_two or b.is_power_of_two))
        excess = plus(*(x.excess and x.excess * self.size(y) for x, y in ((a, b), (b, a))))
        if a.excess and b.excess:
            excess += _short(ROUNDOFF, 2) * a.excess * b.excess
        return Value(a.term * b.term, span, ulps, excess, a.factors + b.factors)

    def _div(self, step: Instruction, span: Interval, a: Value, b: Value) -> Value:
        made = Value(a.term / b.term, span, a.ulps + b.ulps + 1)
        spread = plus(a.excess, b.excess and b.excess * self.size(made))
        return replace(
            made,
            excess=spread and spread / self.size(b),
            factors=a.factors + b.factors,
            needs=self._nearly_right(b),
            may_fail=not b.interval.least,
        )

    def _nearly_right(self, x: Value) -> frozenset[Ratio]:
        return frozenset(ratio._replace(weight=STILL_LINEAR) for ratio in x.factors)

    def _powi(self, step: Instruction, span: Interval, x: Value) -> Value:
        def raised(term: Term, n: int) -> Term:
            if n == 1:
                return term
            square = raised(term, n // 2) * raised(term, n // 2)
            return square * term if n % 2 else square

        n, excess = step.detail, None
        if x.excess:
            excess = n * x.excess * raised(self.size(x) + _short(ROUNDOFF, 2) * x.excess, n - 1)
        factors = tuple(ratio._replace(weight=n * ratio.weight) for ratio in x.factors)
        return Value(raised(x.term, n), span, n * x.ulps + n - 1, excess, factors)

    def _pow(self, step: Instruction, span: Interval, x: Value, y: Value) -> Value:
        made = Value(self.write("pow", x.term, y.term), span, 2, may_fail=True)
        relative = plus(math.ceil(x.ulps), x.excess and x.excess / self.size(x))
        error = self.error(y)
        spread = plus(
            relative and relative * self.size(y), error and error * abs(np.log(self.size(x)))
        )
        if not spread:
            return made
        needs = self._nearly_right(x) | {spread <= STILL_LINEAR}
        return replace(made, excess=spread * self.size(made), needs=needs)

    def _polynomial(self, step: Instruction, span: Interval, x: Value) -> Value:
        coefficients, radius = step.detail
        terms = [abs(c) * radius**k for k, c in enumerate(reversed(coefficients))]
        slope = sum(k * term for k, term in enumerate(terms)) / radius
        slack = 6 * sum(terms) + (2 + x.ulps) * slope * radius
        term = self.write("polynomial", x.term, detail=step.detail)
        moved = x.excess and _short(1.01 * slope) * x.excess
        if slack <= 4 * _MOST_STATIC * span.least:
            return Value(term, span, slack / span.least, moved)
        return Value(term, span, 0, plus(self.write.term(_short(1.01 * slack)), moved))

    def _function(self, step: Instruction, span: Interval, *args: Value) -> Value:
        op, x, function = step.op, args[0], FUNCTIONS.get(step.op)
        needs: set[Term | Ratio] = set()
        if (function.is_for_positives if function else op != "erfc_rest") and x.interval.low < 0:
            x = replace(x, term=self.write("select", x.term > 0, x.term, math.nan))
            args = (x, *args[1:])
        made = Value(self.write(op, *(arg.term for arg in args)), span)
        ulps, gain = (function.ulps, function.gain) if function else _REMAINDERS[op]
        if op == "log":  # its error is the relative error of its argument
            needs.update(self._nearly_right(x))
            if (x.ulps or x.excess) and not 1e-300 <= x.interval.low <= x.interval.high <= 1e300:
                needs.add(self.within(x.term, 1e-300, 1e300))
            excess = plus(
                x.ulps and self.write.term(math.ceil(x.ulps)), x.excess and x.excess / self.size(x)
            )
        elif gain is not None:
            needs = needs.union(*map(self._nearly_right, args))
            ulps += gain * sum(arg.ulps for arg in args)
            relative = plus(*(a.excess and a.excess / self.size(a) for a in args))
            excess = relative and gain * relative * self.size(made)
        else:
            excess = self._through_slopes(op, made, args, needs)
        start = function.defined_above if function else math.inf
        is_safe = start < x.interval.low or start == -math.inf
        return replace(made, ulps=ulps, excess=excess, needs=frozenset(needs), may_fail=not is_safe)

    def _through_slopes(
        self, op: str, made: Value, args: Sequence[Value], needs: set[Term | Ratio]
    ) -> Term | None:
        """Multiplies the error of each argument by a bound on the slope."""
        function, terms = FUNCTIONS[op], []
        for arg, slope in zip(args, function.slopes, strict=True):
            arg = replace(arg, ulps=arg.ulps + function.argument_ulps)
            if error := self.error(arg):
                factor = slope(made.term, args[-1].term, args[0].term)
                terms.append(error if factor == 1 else error * factor)
                if function.linear_while == "relative error":
                    needs |= self._nearly_right(arg)
                elif function.linear_while:
                    small = error if function.linear_while == "error" else terms[-1]
                    needs.add(small <= STILL_LINEAR)
        return plus(
            *terms, function.slack and self.write.term(math.ceil(function.slack / ROUNDOFF))
        )


def whole_number(op: str, x: Term, size: Term | None = None) -> Term:
    """Writes quotient, remainder or whole in operations that every language has."""
    if size is None:
        return x.write("floor", x + 0.5)
    quotient = x.write("floor", (x + 0.5) / size)
    return quotient if op == "quotient" else x - size * quotient
