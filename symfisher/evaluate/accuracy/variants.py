"""Programs as functions that return their values, and whether those can be trusted."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.long_numbers import release
from symfisher.evaluate.accuracy.dialects import DOUBLES, LONG_DOUBLES
from symfisher.evaluate.accuracy.double_double import Number, on_double_doubles
from symfisher.evaluate.accuracy.error_bounds import Bounds, Ratio, Value
from symfisher.evaluate.accuracy.ranges import LARGEST, Interval, intervals_in
from symfisher.evaluate.portable.python import ARRAYS, POINT, Dialect
from symfisher.evaluate.portable.source import (
    DOUBLE_DOUBLE,
    FLAG,
    REAL,
    SEQUENCE,
    Function,
    as_expression,
    value_names,
)
from symfisher.program.constants import as_double, as_fraction
from symfisher.program.functions.long_doubles import LONG_ROUNDOFF
from symfisher.program.instructions import ROUNDOFF, Instruction, Program
from symfisher.program.terms import Term, Writer

TOLERANCE = 5e-13

Target = Literal["any", "simd", "long"]
"""What a variant is written for: any doubles, doubles in vector registers, or long doubles."""
_AS_EXPONENTIALS = {"any": (), "simd": ("pow",), "long": ("pow", "gamma")}  # which is quicker there


@dataclass(frozen=True)
class Input:
    """A symbol, with its name in the source. One that is not needed may be nan, for no value."""

    symbol: sp.Basic
    name: str
    interval: Interval
    is_needed: bool = True

    @property
    def is_sequence(self) -> bool:
        return isinstance(self.symbol, sp.IndexedBase)

    @property
    def kind(self) -> Literal["scalar", "sequence", "vector", "matrix"]:
        if not self.symbol.is_Matrix:
            return "sequence" if self.is_sequence else "scalar"
        return "vector" if self.symbol.cols == 1 != self.symbol.rows else "matrix"

    def parameter(self, kind: str = REAL) -> str:
        return f"{self.name}: {SEQUENCE if self.is_sequence else kind}"


def numbered(symbols: Sequence[sp.Basic], domain: Domain | None = None) -> list[Input]:
    intervals = intervals_in(domain or Domain(), symbols)
    return [Input(symbol, f"x{i}", intervals[i]) for i, symbol in enumerate(symbols)]


def listed(inputs: Sequence[Input]) -> str:
    return ", ".join(x.name for x in inputs)


@dataclass(frozen=True, eq=False)
class Variant:
    """One way to compute a formula: `source` defines `name`, which returns the values and a flag.

    It is tried only where the code in `region` holds. One that `is_safe` can fail only outside the
    domain, at a pole, or for inputs of extreme size. One that is not portable needs SciPy, even for
    a single point. One that `is_long` needs NumPy's long doubles.
    """

    name: str
    inputs: Sequence[Input]
    source: str
    region: str | None = None
    is_safe: bool = False
    is_portable: bool = True
    is_long: bool = False

    @property
    def with_region(self) -> str:
        """The source, with `region` as a function."""
        head = f"def region({listed(self.inputs)}) -> Flag"
        return f"{self.source}{head}: return {self.region or True}"

    def loaded(self, dialect: Dialect) -> tuple[Callable[..., Any], Callable[..., Any]]:
        namespace = dialect.load(self.with_region)
        return namespace["region"], namespace[self.name]

    @cached_property
    def on_arrays(self) -> tuple[Callable[..., Any], Callable[..., Any]]:
        if not self.is_long:
            return self.loaded(DOUBLES)
        region, function = self.loaded(LONG_DOUBLES)
        return region, lambda *values: function(*map(np.longdouble, values))

    @cached_property
    def on_point(self) -> tuple[Callable[..., Any], Callable[..., Any]]:
        if self.is_portable:
            return self.loaded(POINT)
        region, function = self.on_arrays
        return region, np.errstate(all="ignore")(lambda *x: function(*map(np.float64, x)))


class _Draft(Bounds):
    """A function of `inputs` that is being written."""

    def __init__(
        self, inputs: Sequence[Input], allows_underflow: bool = False, target: Target = "any"
    ) -> None:
        super().__init__(allows_underflow)
        self.declared, self.narrowed, self.target = inputs, {}, target
        self.values = [self.input(x.symbol, x.interval) for x in inputs]

    def rounded(self, constant: sp.Expr) -> Term:
        high = super().rounded(constant)
        if self.target != "long":
            return high
        return high + float(release(constant).evalf(40) - as_fraction(as_double(constant)[0]))

    def operation(self, step: Instruction, args: list[Any]) -> Any:
        if step.op not in _AS_EXPONENTIALS[self.target] or step.detail:
            return super().operation(step, args)
        exponent = self.operation(Instruction("log" if args[1:] else "loggamma"), args[:1])
        if args[1:]:
            exponent = self.operation(Instruction("mul"), [args[1], exponent])
        return self.operation(Instruction("exp"), [exponent])

    def budget(self, value: Value) -> float:
        """How many roundoffs of the value its excess may come to."""
        return math.floor(
            TOLERANCE / (LONG_ROUNDOFF if self.target == "long" else ROUNDOFF) - value.ulps
        )

    def plainly(self, program: Program) -> list[Term]:
        """Writes the outputs with no regard to rounding, or to the limits of the inputs."""
        anywhere = [Value(value.term) for value in self.values]
        return [value.term for value in self.run(program, anywhere, limited=False)]

    def input_tests(self, every: bool) -> list[Term]:
        """Tests the inputs' sizes; with `every`, their declared limits too."""
        tests, narrowed = [], self.narrowed or {}
        for x, value in zip(self.declared, self.values, strict=True):
            ends = zip(narrowed.get(value.term, x.interval), x.interval, Interval(), strict=True)
            low, high = (end if every or end != stated else free for end, stated, free in ends)
            if (low, high) != Interval() and not x.is_sequence:
                tests.append(self.within(value.term, low, high))
        return tests

    def source(
        self, name: str, note: str, results: dict[str, Term], tests: Sequence[Term] | None = None
    ) -> str:
        flag = {} if tests is None else {"good": self.write.all_of(tests)}
        kinds = dict.fromkeys(results, REAL) | dict.fromkeys(flag, FLAG)
        program = self.write.program([*results.values(), *flag.values()])
        return Function(name, program, [x.name for x in self.declared], kinds, note).source


def _named(values: Sequence[Value]) -> dict[str, Term]:
    return dict(zip(value_names(len(values)), (value.term for value in values), strict=True))


def as_one_expression(program: Program, inputs: Sequence[Input]) -> str:
    """Prints the output with no regard to rounding."""
    draft = _Draft(inputs)
    return as_expression(draft.write.program(draft.plainly(program)), [x.name for x in inputs])


def is_poor(program: Program, x: Input) -> Callable[[Any], Any]:
    """Gives a test, on arrays, of whether a function of x fails to be well within the tolerance."""
    draft = _Draft([x])
    (value,) = draft.run(program, draft.values)
    size, error = abs(value.term), 3 * ROUNDOFF * draft.guarded_error(value)
    is_good = [*draft.input_tests(False), size < math.inf, error <= TOLERANCE * size]
    source = draft.source("test", "", {}, [~draft.write.all_of(is_good)])
    return np.errstate(all="ignore")(ARRAYS.load(source)["test"])


def in_doubles(
    name: str,
    note: str,
    program: Program,
    inputs: Sequence[Input],
    error_scales: Sequence[tuple[int, int]],
    conditions: Program | None = None,
    allows_underflow: bool = False,
    target: Target = "any",
) -> Variant:
    """With `conditions`, which take all the inputs, the flag says that they and the limits hold."""
    draft = _Draft(inputs, allows_underflow, target)
    values = draft.run(program, draft.values)
    needs = set().union(*(value.needs for value in values))
    alone = [value for i, value in enumerate(values) if error_scales[i] == (i, i)]
    for value in alone:
        share = draft.budget(value) / max(len(value.factors), 1)
        needs |= {ratio._replace(weight=share / ratio.weight) for ratio in value.factors}
    judged = {ratio[:2] for value in alone for ratio in value.factors}
    for value, pair in zip(values, error_scales, strict=True):
        if len(value.factors) > 1 or not judged.issuperset(r[:2] for r in value.factors):
            needs |= _beside_diagonal(draft, value, [values[i] for i in pair])
    is_hopeless = any(draft.budget(value) <= 0 for value in values)
    is_safe = not (is_hopeless or draft.has_range_checks or any(value.excess for value in values))
    is_safe = is_safe and not any(isinstance(need, Ratio) for need in needs)
    needs |= {draft.within(value.term, -LARGEST, LARGEST) for value in values if value.may_fail}
    tests = [*draft.input_tests(conditions is not None), *[draft.write.term(False)] * is_hopeless]
    tests += [*(draft.plainly(conditions) if conditions else ()), *draft.tests(needs)]
    tests = [test for test in tests if draft.implied_by.get(test) not in needs]
    source = draft.source(name, note, _named(values), tests)
    return Variant(name, inputs, source, None, is_safe, target != "long", target == "long")


def _beside_diagonal(draft: _Draft, value: Value, diagonal: Sequence[Value]) -> set[Ratio]:
    if value is diagonal[0] or not value.excess:
        return set()
    first, second = (draft.write("sqrt", draft.size(entry)) for entry in diagonal)
    return {Ratio(value.excess, first * second, draft.budget(value))}


def unguarded(name: str, note: str, program: Program, inputs: Sequence[Input]) -> str:
    """Gives the values alone, for a program in which nothing can cancel."""
    draft = _Draft(inputs)
    values = draft.run(program, draft.values, limited=False)
    return draft.source(name, note, _named(values))


def validity(program: Program, inputs: Sequence[Input]) -> str:
    """Defines `is_valid`, which tests that the scalars are finite and the conditions hold.

    A condition on an input that has no value is not tested.
    """
    draft, tests = _Draft(inputs), []
    terms = [value.term for value in draft.values]
    for term, x in zip(terms, inputs, strict=True):
        if not x.is_sequence:
            tests.append(abs(term) < math.inf if x.is_needed else ~abs(term).equals(math.inf))
    for k, test in enumerate(draft.plainly(program)):
        for _, step in program.only([k]).floating:
            if step.op == "input" and not inputs[step.detail].is_needed:
                test |= ~terms[step.detail].equals(terms[step.detail])
        tests.append(test)
    return draft.source("is_valid", "Whether the formula holds at the point.", {}, tests)


def in_double_double(name: str, program: Program, inputs: Sequence[Input]) -> str:
    """Prints a function from double-doubles to double-doubles."""
    write = Writer()
    kinds = [SEQUENCE if x.is_sequence else DOUBLE_DOUBLE for x in inputs]
    found = on_double_doubles(write, program, [Number(write.input(kind), kind) for kind in kinds])
    results = dict.fromkeys(value_names(len(found)), DOUBLE_DOUBLE)
    whole, note = write.program([x.precise for x in found]), "The formula on double-doubles."
    return Function(name, whole, [x.name for x in inputs], results, note).source
