"""Programs as functions that return their values, and whether those can be trusted."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import sympy as sp

from symfisher.evaluate.accuracy.error_bounds import (
    COMPARISONS,
    CONNECTIVES,
    BoundsWriter,
    Ratio,
    Value,
    is_finite,
)
from symfisher.evaluate.accuracy.ranges import Interval, assumed_interval
from symfisher.evaluate.portable.listing import Listing, function_source
from symfisher.program.constants import as_fraction
from symfisher.program.instructions import ROUNDOFF, Instruction, Program

TOLERANCE = 5e-13
MOST_TERMS = 2**25
_LONGEST_CHAIN = 32
_SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "div": "/", **CONNECTIVES}
_SUM = """def {name}({parameters}) -> (Real, Real, Flag):
    "A compensated sum, and a bound on its error."
    total = 0
    carry = 0
    error = 0
    good = last - first < {most}
    for step in range(trips(where(good, last - first + 1, 0))):
        used = first + step <= last
        term, term_error, term_good = {name}_term({arguments}first + step)
        term = where(used, term, 0) - carry
        grown = total + term
        carry = grown - total - term
        total = grown
        error = error + where(used, term_error + 2 * abs(term), 0)
        good = good & (term_good | negated(used))
    return total, error, good
"""
_LONG_SUM = """def {name}({parameters}) -> Long:
    total = exact(where(last - first < {most}, 0, nan))
    for step in range(trips(where(last - first < {most}, rounded(last - first) + 1, 0))):
        total = total + where(first + step <= last, {name}_term({arguments}first + step), 0)
    return total
"""


@dataclass(frozen=True)
class Input:
    name: str
    interval: Interval = Interval()  # noqa: RUF009
    is_sequence: bool = False

    def parameter(self, kind: str = "Real") -> str:
        return f"{self.name}: {'Sequence' if self.is_sequence else kind}"


@dataclass(frozen=True)
class Form:
    """One way to compute a formula: `source` defines `name`, which returns the values and a flag.

    The form is tried only where the code in `region` holds. One that `is_safe` can fail only
    outside the domain, at a pole, or for inputs of extreme size.
    """

    name: str
    source: str
    region: str | None = None
    is_safe: bool = False
    is_long: bool = False


def value_names(count: int) -> list[str]:
    return [f"v{i + 1}" for i in range(count)]


def all_of(tests: Sequence[str]) -> str:
    """In groups if they are many, as a long chain is too deep a tree to walk."""
    if len(tests) > _LONGEST_CHAIN:
        starts = range(0, len(tests), _LONGEST_CHAIN)
        return all_of([f"({all_of(tests[i : i + _LONGEST_CHAIN])})" for i in starts])
    return " & ".join(tests) or "True"


def condition_code(program: Program, inputs: Sequence[Input]) -> list[str]:
    """Each of the program's conditions as one expression, with no regard to rounding."""
    listing = Listing()
    writer = BoundsWriter(listing, [(x.name, Interval()) for x in inputs])
    return [listing.expression(value.code) for value in writer.outputs(program, limited=False)]


class _Writer(BoundsWriter):
    def __init__(self, name: str, inputs: Sequence[Input]) -> None:
        super().__init__(Listing(), [(x.name, x.interval) for x in inputs])
        self.name, self.declared = name, inputs
        self.helpers: list[str] = []

    def _sum(self, step: Instruction, span: Interval, *args: Value) -> Value:
        name, (first, last, *outer) = f"{self.name}_sum{len(self.helpers) + 1}", args
        index = Interval(first.interval.low, last.interval.high)
        inputs = _term_inputs(step, [*(value.interval for value in outer), index])
        source = estimate(f"{name}_term", step.detail.program, inputs)
        self.helpers.append(source + _sum_source(_SUM, name, inputs, "Real"))
        self.has_range_checks = True
        call = f"{name}({', '.join(arg.code for arg in args)})"
        total, error, good = self.listing.unpacked(call, "tet")
        return Value(total, excess=error, needs=frozenset({good}), may_fail=True)

    def function(self, note: str, results: Mapping[str, str], tests: Sequence[str]) -> str:
        flags = [self.listing.named(" & ".join(tests[i : i + 3])) for i in range(0, len(tests), 3)]
        lines = self.listing.body([*results.items(), ("good", all_of(flags))])
        kinds = dict.fromkeys(results, "Real") | {"good": "Flag"}
        parameters = [x.parameter() for x in self.declared]
        return "".join(self.helpers) + function_source(self.name, parameters, note, lines, kinds)

    def input_tests(self, every: bool) -> list[str]:
        """Of the inputs' sizes; with `every`, of their declared limits too."""
        tests = []
        for x in (x for x in self.declared if not x.is_sequence):
            ends = zip(self.narrowed.get(x.name, x.interval), x.interval, Interval(), strict=True)
            low, high = (end if every or end != stated else free for end, stated, free in ends)
            if (low, high) != Interval():
                tests.append(f"within({x.name}, {low!r}, {high!r})")
        return tests


def _term_inputs(step: Instruction, spans: Sequence[Interval]) -> list[Input]:
    symbols = step.detail.symbols
    names = [*(f"x{i + 1}" for i in range(len(symbols) - 1)), "k"]
    is_sequence = [isinstance(symbol, sp.IndexedBase) for symbol in symbols]
    return [Input(*fields) for fields in zip(names, spans, is_sequence, strict=True)]


def _sum_source(template: str, name: str, inputs: Sequence[Input], kind: str) -> str:
    parameters = [x.parameter(kind) for x in (Input("first"), Input("last"), *inputs[:-1])]
    arguments = "".join(f"{x.name}, " for x in inputs[:-1])
    return template.format(
        name=name, parameters=", ".join(parameters), arguments=arguments, most=MOST_TERMS
    )


def estimate(name: str, program: Program, inputs: Sequence[Input]) -> str:
    """A function for each value and its error in roundoffs, and whether those bounds hold."""
    writer = _Writer(name, inputs)
    values = writer.outputs(program)
    results: dict[str, str] = {}
    for label, value in zip(value_names(len(values)), values, strict=True):
        results |= {label: value.code, f"{label}_error": writer.error(value) or "0"}
    needs = set().union(*(value.needs for value in values))
    tests = [*writer.input_tests(every=False), *writer.holding(needs)]
    return writer.function("With a bound on the error, in roundoffs.", results, tests)


def in_doubles(
    name: str,
    note: str,
    program: Program,
    inputs: Sequence[Input],
    error_scales: Sequence[tuple[int, int]],
    conditions: Sequence[str] | None = None,
    allows_underflow: bool = False,
) -> Form:
    """With `conditions`, the flag also says that those and the inputs' limits hold."""
    writer = _Writer(name, inputs)
    writer.allows_underflow = allows_underflow
    values = writer.outputs(program)
    needs = set().union(*(value.needs for value in values))
    alone = [value for i, value in enumerate(values) if error_scales[i] == (i, i)]
    for value in alone:
        share = _budget(value) / max(len(value.factors), 1)
        needs |= {ratio._replace(weight=share / ratio.weight) for ratio in value.factors}
    judged = {ratio[:2] for value in alone for ratio in value.factors}
    for value, pair in zip(values, error_scales, strict=True):
        if len(value.factors) > 1 or not judged.issuperset(r[:2] for r in value.factors):
            needs |= _beside_diagonal(writer, value, [values[i] for i in pair])
        if _budget(value) <= 0:
            needs.add("False")
    is_safe = not writer.has_range_checks and not any(value.excess for value in values)
    is_safe = is_safe and not any(isinstance(need, Ratio) or "False" in need for need in needs)
    needs |= {is_finite(value.code) for value in values if value.may_fail}
    tests = [
        *writer.input_tests(conditions is not None),
        *(conditions or ()),
        *writer.holding(needs),
    ]
    results = dict(zip(value_names(len(values)), (value.code for value in values), strict=True))
    return Form(name, writer.function(note, results, tests), is_safe=is_safe)


def _budget(value: Value) -> float:
    return math.floor(TOLERANCE / ROUNDOFF - value.ulps)


def _beside_diagonal(writer: _Writer, value: Value, diagonal: Sequence[Value]) -> set[Ratio]:
    if value is diagonal[0] or not value.excess:
        return set()
    roots = (writer.listing.named(f"sqrt({writer.size(entry)})") for entry in diagonal)
    return {Ratio(value.excess, "{} * {}".format(*roots), _budget(value))}


def unguarded(name: str, note: str, program: Program, inputs: Sequence[Input]) -> Form:
    """The values alone, for a program in which nothing can cancel."""
    writer = _Writer(name, inputs)
    codes = [value.code for value in writer.outputs(program, limited=False)]
    names = value_names(len(codes))
    lines = writer.listing.body(list(zip(names, codes, strict=True)))
    parameters = [x.parameter() for x in inputs]
    source = function_source(name, parameters, note, lines, dict.fromkeys(names, "Real"))
    return Form(name, "".join(writer.helpers) + source, is_safe=True)


def validity(
    name: str,
    program: Program,
    inputs: Sequence[Input],
    excuses: Sequence[Sequence[str]],
    tests: Sequence[str],
) -> str:
    """Whether `tests` hold, and each of the conditions unless one of its `excuses` is nan."""
    writer = _Writer(name, [replace(x, interval=Interval()) for x in inputs])
    tests = list(tests)
    for value, absent in zip(writer.outputs(program, limited=False), excuses, strict=True):
        tests.append(f"({' | '.join([value.code, *(f'negated({x} == {x})' for x in absent)])})")
    lines = writer.listing.body([("valid", all_of(tests))])
    note, parameters = "Whether the formula holds at the point.", [x.parameter() for x in inputs]
    return "".join(writer.helpers) + function_source(
        name, parameters, note, lines, {"valid": "Flag"}
    )


def in_long(name: str, program: Program, inputs: Sequence[Input]) -> str:
    """A function from long numbers to long numbers."""
    listing = Listing()
    helpers: list[str] = []
    codes: dict[int, str] = {}
    for place, step in program.floating:
        args = [codes[arg] for arg in step.args]
        if step.op == "input":
            codes[place] = inputs[step.detail].name
        elif step.op == "sum":
            total = f"{name}_sum{len(helpers) + 1}"
            inner = _term_inputs(step, [assumed_interval(s) for s in step.detail.symbols])
            term = in_long(f"{total}_term", step.detail.program, inner)
            helpers.append(term + _sum_source(_LONG_SUM, total, inner, "Long"))
            codes[place] = listing.named(f"{total}({', '.join(args)})")
        else:
            codes[place] = listing.named(_long_code(step, args))
    names = value_names(len(program.outputs))
    lines = listing.body([(v, codes[i]) for v, i in zip(names, program.outputs, strict=True)])
    parameters = [x.parameter("Long") for x in inputs]
    note, kinds = "The formula on long numbers.", dict.fromkeys(names, "Long")
    return "".join(helpers) + function_source(name, parameters, note, lines, kinds)


def _long_code(step: Instruction, args: list[str]) -> str:
    op = step.op
    if op == "const":
        return _long_constant(step.detail)
    if op in _SYMBOLS:
        return f"{args[0]} {_SYMBOLS[op]} {args[1]}"
    if op in COMPARISONS:
        return f"{args[0]}.high {COMPARISONS[op]} 0"
    special = {
        "neg": "-{}",
        "abs": "abs({})",
        "powi": f"whole_power({{}}, {step.detail})",
        "select": "where({}, {}, {})",
        "item": "exact(item({}, rounded({})))",
    }
    return special[op].format(*args) if op in special else f"long_{op}({', '.join(args)})"


def _long_constant(number: sp.Expr) -> str:
    if not number.is_finite:
        return "exact(nan)"
    fraction = number if number.is_Rational else sp.Rational(number.evalf(40))
    scale = abs(fraction.p).bit_length() - fraction.q.bit_length()
    if abs(scale) < 900 and as_fraction(float(fraction)) == number:
        return f"exact({float(fraction)!r})"
    mantissa = fraction / sp.Integer(2) ** scale
    low = mantissa - as_fraction(float(mantissa))
    return f"Parts({float(mantissa)!r}, {float(low)!r}, {scale}, 3e-32)"
