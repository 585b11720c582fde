"""The forms of a formula that has no short one, each with a bound on its error in any type."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import sympy as sp

from symfisher.errors import NotPortableError
from symfisher.evaluate.accuracy.error_bounds import STILL_LINEAR, Bounds, Ratio, Value, plus
from symfisher.evaluate.accuracy.ranges import LARGEST, Interval
from symfisher.evaluate.accuracy.scheme import Scheme
from symfisher.evaluate.accuracy.variants import Input, Variant
from symfisher.evaluate.autodiff.branches import differentiable
from symfisher.evaluate.autodiff.libraries import SPECIAL
from symfisher.evaluate.cells import Cells
from symfisher.evaluate.portable.lowering import lower_portably
from symfisher.evaluate.portable.python import lacking
from symfisher.evaluate.portable.source import REAL, Function, value_names
from symfisher.export.names import identifiers
from symfisher.program.instructions import ROUNDOFF, Instruction, Program
from symfisher.program.terms import Term, Writer
from symfisher.result import Result

_MORE = (*SPECIAL, "besseli")
_MOST_LINES = 1200  # XLA takes about 4 ms for each


def bounded_forms(
    result: Result, cells: Cells, inputs: Sequence[Input], reserved: Collection[str]
) -> tuple[list[str], str]:
    """Gives code for, and the source of, functions that return the values, then the errors."""
    named = identifiers([x.name for x in inputs], reserved)
    inputs = [replace(x, name=name) for x, name in zip(inputs, named, strict=True)]
    scheme, names, source = _Recording(result, cells, inputs), [], ""
    for form in scheme.forms():
        program, note, allows_underflow = scheme.found[form.name]
        if not lacking(program, *_MORE) and source.count("\n") < _MOST_LINES:
            source += _function(form, program, note, allows_underflow)
            names.append(f"function({form.name})")
    if missing := lacking(scheme.program, *_MORE):
        raise NotPortableError(f"there is no routine for {' or '.join(sorted(missing))}")
    return names, source


class _Recording(Scheme):
    """Keeps the program of each form, and does not print it."""

    def __init__(self, result: Result, cells: Cells, inputs: Sequence[Input]) -> None:
        super().__init__(result, cells, inputs)
        self.found: dict[str, tuple[Program, str, bool]] = {}
        self.has_direct = not lacking(self.program, *_MORE)

    def direct(self) -> Variant:
        self.found["direct"] = self.program, "The formula as it is written.", False
        return Variant("direct", self.inputs, "")

    def _in_doubles(
        self, name: str, note: str, exprs: Sequence[sp.Expr], allows_underflow: bool = False
    ) -> Variant:
        program = lower_portably(exprs, [x.symbol for x in self.inputs])
        self.found[name] = program, note or "For where a term underflows.", allows_underflow
        return Variant(name, self.inputs, "")


def _function(form: Variant, program: Program, note: str, allows_underflow: bool) -> str:
    bounds, inputs = _InAnyType(allows_underflow), form.inputs
    values = bounds.run(program, [bounds.input(x.symbol, x.interval) for x in inputs])
    outputs = [*(x.term for x in values), *map(bounds.guarded_error, values)]
    whole = bounds.write.program(outputs)
    real = [k for k, x in enumerate(inputs) if not x.symbol.is_integer]
    names = value_names(len(values))
    results = dict.fromkeys([*names, *(f"{name}_error" for name in names)], REAL)
    own = [x.name for x in inputs]
    function = Function(form.name, differentiable(whole, real, len(values))[0], own, results, note)
    *lines, last = function.source.splitlines()
    if form.region:
        lines += [f"    in_region = {form.region}"]
        lines += [f"    {x}_error = where(in_region, {x}_error, nan)" for x in names]
    return "\n".join([*lines, last, ""])


class _Scaling(Writer):
    """Puts the type's own roundoff in the numbers that are made from that of doubles."""

    def roundoff(self) -> Term:
        return self("roundoff", Term(self, 0))

    def limit(self, size: float) -> Term:
        return self("limit", Term(self, 0), size)

    def term(self, value: Term | float) -> Term:
        if not isinstance(value, Term) and value in (STILL_LINEAR, 4.504e15):
            return (1e-2 if value == STILL_LINEAR else 0.5) / self.roundoff()
        is_roundoff = not isinstance(value, Term) and value == float(f"{ROUNDOFF:.2g}")
        return self.roundoff() if is_roundoff else super().term(value)


class _InAnyType(Bounds):
    def __init__(self, allows_underflow: bool) -> None:
        super().__init__(allows_underflow)
        self.write: _Scaling = _Scaling()
        self._limits: tuple[float, ...] = ()

    def _limited(self, value: Value, step: Instruction, least: float, most: float) -> Value:
        self._limits = least, most
        return super()._limited(value, step, least, most)

    def within(self, term: Term, low: float, high: float) -> Term:
        """An end that is no limit on the size follows from the conditions."""

        def end(x: float) -> Term:
            size = self.write.term(math.inf) if abs(x) == LARGEST else self.write.limit(abs(x))
            return size if x > 0 else -size

        tests = [term > end(low)] if low and abs(low) in self._limits else []
        return self.write.all_of(
            tests + ([term < end(high)] if high and abs(high) in self._limits else [])
        )

    def _select(self, span: Interval, test: Value, yes: Value, no: Value) -> Value:
        """Where rounding may have decided the test, the gap between the branches is an error."""
        doubts = {x for x in test.needs if isinstance(x, Ratio) and x.weight > STILL_LINEAR}
        value = super()._select(span, replace(test, needs=test.needs - doubts), yes, no)
        if not doubts:
            return value
        gap = abs(yes.term - no.term) / self.write.roundoff()
        either = gap + self.guarded_error(yes) + self.guarded_error(no)
        doubt = self.write("select", self.write.all_of(self.tests(doubts)), 0, either)
        return replace(value, excess=plus(value.excess, doubt))

    def _underflowing(self, value: Value, least: float) -> Value:
        size, limit = self.size(value), self.write.limit(least)
        excess = plus(
            value.excess, self.write("select", size > limit, 0, limit / self.write.roundoff())
        )
        return replace(
            value, ulps=max(value.ulps, 1), excess=excess, factors=(Ratio(excess, size),)
        )
