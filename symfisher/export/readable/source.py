"""Prints a short form as the portable function `evaluate`.

It assigns `valid` and then the values, and returns `valid` and the distinct entries. Beyond the
subset that the routines use, it has powers, the constants `pi()` and `euler_gamma()`, the tests
`is_finite`, `is_infinite` and `is_missing`, and sums, which start from 0 and have the form

    for i in over(first, last, *the scalars that the terms use):
        total += term
"""

from __future__ import annotations

import ast
import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import sympy as sp

from symfisher.evaluate.accuracy.error_bounds import COMPARISONS
from symfisher.evaluate.accuracy.ranges import LARGEST, Interval, interval_of
from symfisher.evaluate.accuracy.variants import Input
from symfisher.evaluate.matrices.arrays.nodes import rank_of
from symfisher.evaluate.portable.source import REAL, block, function_source
from symfisher.export.readable.lowering import LONGEST_WHOLE, ReadableLowering
from symfisher.export.readable.naming import Names, as_name, noun, parameter, phrase, region
from symfisher.program.constants import as_double
from symfisher.program.instructions import Instruction, Program
from symfisher.result import Alias

if TYPE_CHECKING:
    from symfisher.export.short.form import ShortForm

LONGEST_ENTRY, _LONGEST_BRANCH, _LONGEST_STATEMENT = 26, 44, 170
_CONSTANTS = {sp.pi: "pi", sp.EulerGamma: "euler_gamma"}
_ARITHMETIC = {"add": "{} + {}", "sub": "{} - {}", "mul": "{} * {}", "div": "{} / {}", "neg": "-{}"}
_TEMPLATES = _ARITHMETIC | {
    "both": "{} & {}",
    "either": "{} | {}",
    "pow": "{} ** {}",
    "select": "where({}, {}, {})",
    "midpoint": "{}",
    "from_one": "{}",
    "whole": "floor({} + 0.5)",
    "quotient": "floor(({} + 0.5) / {})",
    "remainder": "{0} - {1} * floor(({0} + 0.5) / {1})",
    **{op: f"{{}} {sign} 0" for op, sign in COMPARISONS.items()},
}
_FOR_POSITIVES = ("digamma", "trigamma")
_USUAL_FROM = {"zeta": 1, "uppergamma": math.ulp(0), "lowergamma": 0}
"""Languages have these functions only from this value of the first argument on."""


def portable_source(
    form: ShortForm,
    inputs: Sequence[Input],
    conditions: Sequence[sp.Basic] = (),
    *,
    entries: Sequence[str] = (),
    columns: Sequence[int] = (),
    reserved: Collection[str] = (),
    constants: Collection[str] = (),
    first: Sequence[str] = (),
    sizes: Collection[str] = (),
) -> str:
    """`entries` are names for the long ones, and `columns` gives the entry in each cell.

    No value takes a `reserved` name. The language spells the `constants` itself. The lines `first`
    come before all others, and take the inputs `sizes` from arrays.
    """
    spans = [form.limits.get(x.symbol, Interval()) for x in inputs]
    ranges = [_range_tests(x, span) for x, span in zip(inputs, spans, strict=True)]
    limited = dict(zip((x.symbol for x in inputs), spans, strict=True))
    conditions = [c for c in dict.fromkeys(conditions) if not _is_implied(c, limited)]
    conditions += [test for d in form.where for test in _limits_of(d.symbol, form)]
    names = Names({*reserved, *form.functions, *(x.name for x in inputs)})
    body = _body([*conditions, *form.exprs], form.where, inputs, names, constants)
    for condition, place in zip(conditions, body.outputs, strict=False):
        used = [k for k, x in enumerate(inputs) if x.name in body.value(place).symbols]
        absent = [inputs[k].name for k in used if not inputs[k].is_needed]
        test = _unless_absent(body.value(place).code, absent, condition)
        # Last come the observations, so that most tests are on single numbers.
        ranges[max(used, default=0)].append(test)
    finite = [*sizes, *(x.name for x in inputs if _is_limited_by_a_part(x, form))]
    lines = [*first, *body.taken(), f"valid = {_all(inputs, ranges, finite)}"]
    places = body.outputs[len(conditions) :]
    for k, (place, name) in enumerate(zip(places, entries or ["value"] * len(places), strict=True)):
        body.name_if_long(place, LONGEST_ENTRY - 8 * (columns.count(k) > 1), name)
    lines += body.taken()
    lines.append(f"return ({', '.join(['valid', *(body.value(p).code for p in places)])})")
    head = f"def evaluate({', '.join(x.parameter() for x in inputs)}):"
    return "\n".join(block(head, lines)) + "\n" + "".join(form.functions.values())


def portable_function(
    name: str, form: ShortForm, inputs: Sequence[Input], names: Names, constants: Collection[str]
) -> str:
    """A private function that gives the form's two entries, a value and its magnitude."""
    results = [names.new("value"), names.new("magnitude")]
    body = _body(form.exprs, form.where, inputs, names, constants)
    for place, result in zip(body.outputs, results, strict=True):
        body.assign(place, result)
    parameters = [x.parameter() for x in inputs]
    return function_source(name, parameters, "", body.lines, dict.fromkeys(results, REAL))


def _body(
    exprs: Sequence[sp.Basic],
    where: Sequence[Alias],
    inputs: Sequence[Input],
    names: Names,
    constants: Collection[str],
) -> Body:
    lowering = ReadableLowering(exprs, [x.symbol for x in inputs], where, tabulates=True)
    program = lowering.program()
    aliases = {lowering.places.get(d.symbol): d.symbol.name for d in reversed(where)}
    known = [Value(x.name, x.name, x.interval, (x.name,), x.is_sequence) for x in inputs]
    return Body(program, known, names, constants, aliases)


def _range_tests(x: Input, limits: Interval) -> list[str]:
    """Those of the limits that are narrower than the doubles."""
    if x.is_sequence or not x.is_needed:
        return []
    low, high = (number(end) if abs(end) < LARGEST else None for end in limits)
    if low and limits.low == -limits.high:
        return [f"abs({x.name}) <= {high}"]
    ends = ((low, ">=", limits.low > x.interval.low), (high, "<=", limits.high < x.interval.high))
    return [f"{x.name} {sign} {end}" for end, sign, is_narrower in ends if end and is_narrower]


def _limits_of(named: sp.Basic, form: ShortForm) -> Iterator[sp.Basic]:
    if (limits := form.limits.get(named)) is not None:
        size = named if limits.low >= 0 else sp.Abs(named, evaluate=False)
        for order, end in ((sp.Ge, limits.least), (sp.Le, limits.most)):
            if math.ulp(0) < end < LARGEST:
                yield order(size, sp.Rational(f"{end:g}"), evaluate=False)


def _is_limited_by_a_part(x: Input, form: ShortForm) -> bool:
    """As x and loc are by a limit on (x - loc)/scale."""
    parts = (d.expr for d in form.where if form.limits.get(d.symbol, Interval()).most < LARGEST)
    return x.kind == "scalar" and any(
        part.has(x.symbol) and part.is_polynomial(x.symbol) and not part.has(sp.MatrixExpr)
        for part in parts
    )


def _is_implied(condition: sp.Basic, limits: dict[sp.Basic, Interval]) -> bool:
    """Whether it is a bound on a symbol that lies well outside the symbol's limits."""
    if not isinstance(condition, sp.Gt | sp.Ge | sp.Lt | sp.Le):
        return False
    large, small = condition.gts, condition.lts
    if large in limits and small.is_Rational:
        return bool(math.nextafter(float(small), math.inf) < limits[large].low)
    is_bound = small in limits and large.is_Rational
    return bool(is_bound and limits[small].high < math.nextafter(float(large), -math.inf))


def _unless_absent(test: str, absent: Sequence[str], condition: sp.Basic) -> str:
    """A condition on an input that has no value, which is nan, is not tested."""
    node = ast.parse(test, mode="eval").body
    if absent and isinstance(node, ast.Compare) and all(x.is_Atom for x in condition.args):
        opposite = {">": "<=", ">=": "<", "<": ">=", "<=": ">"}.get(condition.rel_op)
        if opposite and not condition.lhs.is_number:
            left, right = ast.unparse(node.left), ast.unparse(node.comparators[0])
            return f"negated({left} {opposite} {right})"
    return " | ".join([f"({test})", *(f"is_missing({name})" for name in absent)])


def _all(inputs: Sequence[Input], tests: Sequence[list[str]], finite: Collection[str]) -> str:
    """Joins the tests, with one that each scalar is finite unless they or `finite` say so."""

    def with_finite(x: Input, own: list[str]) -> Iterator[str]:
        bounds = [ast.unparse(ast.parse(test)).split() for test in own]
        signs = {t[1][0] for t in bounds if len(t) == 3 and t[0] == x.name and t[2] != "inf"}
        yield from sorted(own, key=lambda test: not re.match(rf"\W*{x.name} >", test))
        if rank_of(x.symbol) or x.name in finite:
            is_limited = any(f"((abs({x.name})) <=" in test for test in own)
            yield from [f"is_finite_all({x.name})"] * (x.name not in finite and not is_limited)
            return
        if x.is_sequence or signs >= {"<", ">"} or any(t[0] == f"abs({x.name})" for t in bounds):
            return
        yield f"is_finite({x.name})" if x.is_needed else f"negated(is_infinite({x.name}))"

    # Those that may be left out come first, since NumPy is slow to join an array and one flag.
    pairs = sorted(zip(inputs, tests, strict=True), key=lambda pair: pair[0].is_needed)
    found = (f"({t})" for x, own in pairs for t in with_finite(x, own))
    return " & ".join(dict.fromkeys(found)) or "True"


def number(value: sp.Expr | float) -> str:
    """As a whole number, a short decimal or a fraction, if it is one of these."""
    double = float(as_double(value)[0]) if isinstance(value, sp.Basic) else float(value)
    if double.is_integer() and abs(double) < LONGEST_WHOLE:
        return str(int(double))
    is_fraction = isinstance(value, sp.Rational) and max(abs(value.p), value.q) < LONGEST_WHOLE
    if is_fraction and len(repr(abs(double))) > 7:
        return f"{value.p} / {value.q}"  # type: ignore[union-attr]
    return repr(double)


@dataclass(frozen=True)
class Value:
    """`code` needs no brackets, and `words` describe the value. It depends on the `symbols`.

    `cost` counts the operations in the code, if they are cheap, and `names` holds its variables.
    """

    code: str
    words: str | None
    interval: Interval = Interval()  # noqa: RUF009
    symbols: tuple[str, ...] = ()
    is_sequence: bool = False
    cost: float = 0
    names: frozenset[str] = frozenset()

    @property
    def length(self) -> int:
        return len(ast.unparse(ast.parse(self.code)))


class Body:
    """Writes each value when it is first needed. One that is used once is written in place."""

    def __init__(
        self,
        program: Program,
        inputs: Sequence[Value],
        names: Names,
        constants: Collection[str],
        aliases: dict[int | None, str],
    ) -> None:
        self.inputs, self.names, self.constants, self.aliases = inputs, names, constants, aliases
        self.steps, self.outputs = dict(program.floating), program.outputs
        self.uses = Counter([*self.outputs, *(x for s in self.steps.values() for x in s.args)])
        self.values: dict[int, Value] = {}
        self.totals: dict[int, list[str]] = {}
        self.lines: list[str] = []

    def taken(self) -> list[str]:
        lines, self.lines = self.lines, []
        return lines

    def value(self, wanted: int, wish: str | None = None) -> Value:
        """`wish` is its name, if it needs one."""
        waiting = [wanted]
        while waiting:  # and not by recursion, since a sum may have thousands of terms
            place = waiting[-1]
            if missing := [x for x in self.steps[place].args if x not in self.values]:
                waiting += reversed(missing)
            elif waiting.pop() not in self.values:
                self.values[place] = found = self._computed(place, self.steps[place])
                is_cheap = found.cost <= 2 and len(found.names) <= 1 and found.length <= 20
                if place in self.aliases or (self.uses[place] > 1 and not is_cheap):
                    self._name(place, wish if place == wanted else None)
                elif self.steps[place].op == "horner":
                    self._name(place)
        return self.values[wanted]

    def assign(self, place: int, name: str) -> None:
        self.uses[place] = 1  # so that it gets no other name
        value = self.value(place)
        self.lines.append(f"{name} = {value.code}")
        self.values[place] = replace(value, code=name, words=name, cost=0)

    def name_if_long(self, place: int, longest: int, wish: str, insists: bool = False) -> None:
        """If it `insists`, a name that is taken gets a number, and no other is tried."""
        if self.value(place, wish).length > longest:
            self._name(place, self.names.free(wish) if insists else wish)

    def _holds_series(self, place: int, depth: int = 3) -> bool:
        step = self.steps[place]
        inner = step.args if step.op in _ARITHMETIC and depth else ()
        return step.op == "horner" or any(self._holds_series(x, depth - 1) for x in inner)

    def _name(self, place: int, wish: str | None = None) -> None:
        value = self.values[place]
        if value.cost:
            name = self.names.new(self.aliases.get(place), wish, *self._wishes(place))
            self.lines.append(f"{name} = {value.code}")
            self.values[place] = replace(value, code=name, words=name, cost=0)

    def _wishes(self, place: int) -> Iterator[str | None]:
        step, value = self.steps[place], self.values[place]
        top = self.steps[step.args[0]]
        if step.op == "div" and top.op == "sub":
            parts = (self.steps[x].op for x in (*top.args, step.args[1]))
            yield "z" if set(parts) == {"input"} else None
        if step.op == "horner":
            yield "series"
            return
        yield value.words and as_name(value.words)
        if bounds := self._bounds(place):
            yield region(bounds)
            return
        users = [s for s in self.steps.values() if place in s.args]
        yield from (parameter(s.op, s.args.index(place)) for s in users)
        if users and all(s.op == "div" and s.args[1] == place for s in users):
            yield "denominator"
        while step.op in ("neg", "select") and self.steps[step.args[-1]].args:
            step = self.steps[step.args[-1]]
        is_plain = step.op in ("neg", "select")
        yield "value" if is_plain else noun(step, self.values[step.args[0]].words)

    def _bounds(self, place: int) -> list[tuple[str, float]]:
        """The signs and the numbers of a test that only compares with numbers."""
        step = self.steps[place]
        if step.op == "both":
            first, second = map(self._bounds, step.args)
            return first + second if first and second else []
        is_bound = step.op == "compare" and step.detail[0] in "<>"
        if is_bound and not (end := self.values[step.args[1]]).symbols:
            return [(step.detail, end.interval.low)] if math.isfinite(end.interval.low) else []
        return []

    def _computed(self, place: int, step: Instruction) -> Value:
        if step.op == "input":
            return self.inputs[step.detail]
        if step.op in ("const", "named"):
            return self._constant(step)
        if step.op == "sum":
            return self._sum(place, step)
        if step.op == "call":
            (template, *wishes), args = step.detail, [self.values[x] for x in step.args]
            self.totals[place] = names = [self.names.new(wish) for wish in wishes]
            self.lines.append(f"{', '.join(names)} = {template.format(*(x.code for x in args))}")
            return Value("", None, symbols=tuple(dict.fromkeys(s for x in args for s in x.symbols)))
        if step.op == "part":
            name = self.totals[step.args[0]][step.detail]
            return replace(self.values[step.args[0]], code=name, words=name)
        if step.op == "select":
            has_series = self._holds_series(step.args[1])
            wishes = ("by_series", "elsewhere") if has_series else ("if_true", "if_false")
            for branch, wish in zip(step.args[1:], wishes, strict=True):
                self.name_if_long(branch, _LONGEST_BRANCH, wish, insists=True)
        room = _LONGEST_STATEMENT * (1.5 if step.op in ("add", "sub") else 1)  # sums break well
        if sum(self.values[x].length for x in step.args) > room:
            longest = max(step.args, key=lambda x: self.values[x].length)
            self._name(
                longest, "numerator" if step.op == "div" and longest == step.args[0] else None
            )
        args = [self.values[x] for x in step.args]
        is_cheap = step.op in (*_ARITHMETIC, "compare") or (step.op, step.detail) == ("powi", 2)
        return Value(
            f"({_code(step, args)})",
            phrase(step, [x.words for x in args]),
            interval_of(step, [x.interval for x in args]),
            tuple(dict.fromkeys(symbol for x in args for symbol in x.symbols)),
            cost=1 + sum(x.cost for x in args) if is_cheap else math.inf,
            names=frozenset().union(
                *(x.names if x.cost else [x.code] * bool(x.symbols) for x in args)
            ),
        )

    def _constant(self, step: Instruction) -> Value:
        expr, double = step.detail if step.op == "named" else (step.detail, None)
        double = float(as_double(expr)[0]) if double is None else double
        span, name = Interval(double, double), _CONSTANTS.get(expr)
        if expr.is_Number or not math.isfinite(double):
            code = number(expr if expr.is_Number else double)
            return Value(f"({code})", code if code.isdigit() else {"0.5": "half"}.get(code), span)
        if name in self.constants:
            return Value(f"{name}()", name, span)
        is_short = len(str(expr)) <= 12 and str(expr)[0].isalpha() and not expr.is_Add
        name = self.names.new(name or (str(expr).lower() if is_short else None), "constant")
        self.lines.append(f"{name} = {double!r}")
        return Value(name, name, span)

    def _sum(self, place: int, step: Instruction) -> Value:
        for outer in step.args[2:]:  # so that the loop does not compute it again
            self._name(outer)
        first, last, *known = (self.values[x] for x in step.args)
        program: Program = step.detail
        name = self.names.new(program.inputs[0].name)
        index = Value(name, name, Interval(first.interval.low, last.interval.high), (name,))
        inner = Body(program, [index, *known], self.names, self.constants, {})
        terms = [inner.value(output) for output in program.outputs]
        self.totals[place] = totals = [
            self.names.new(x.words and f"sum_{x.words.replace(f'_{name}', '')}", "total")
            for x in terms
        ]
        scalars = [x.code for x in known if x.symbols and not x.is_sequence]
        added = (f"{total} += {x.code}" for total, x in zip(totals, terms, strict=True))
        head = f"for {name} in over({', '.join([first.code, last.code, *scalars])}):"
        self.lines += block(head, [*inner.lines, *added])
        symbols = (symbol for x in (first, last, *known) for symbol in x.symbols)
        return Value("", None, symbols=tuple(dict.fromkeys(symbols)))


def _code(step: Instruction, args: Sequence[Value]) -> str:
    op, codes = step.op, [x.code for x in args]
    if op == "select":  # whose result must not be an integer
        codes = [
            f"{x[1:-1]}.0" if x[1:-1].lstrip("-").isdigit() and x[0] == "(" else x for x in codes
        ]
    if op in _TEMPLATES:
        return _TEMPLATES[op].format(*codes)
    if op in ("compare", "powi"):
        return f" {step.detail} ".join(codes) if op == "compare" else f"{codes[0]} ** {step.detail}"
    if op == "horner":
        return f"polynomial({codes[0]}, ({', '.join(map(number, step.detail))},))"
    if op in _USUAL_FROM and not args[0].interval.low >= _USUAL_FROM[op]:
        return f"in_doubles(dd_{op}({', '.join(codes)}))"
    is_signed = op in _FOR_POSITIVES and not args[0].interval.low >= 0
    return f"{'signed_' * is_signed}{op}({', '.join(codes)})"
