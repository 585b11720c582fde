"""A program as source in doubles, with a running bound on its rounding error.

In units of the roundoff, the bound on a value v is ulps·|v| + excess. The count `ulps` is worked
out while compiling. The `excess` is code, which appears only after an operation that can cancel,
so most formulas pay nothing for it.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from symfisher.evaluate.accuracy.ranges import LARGEST, Interval, interval_of, size_limits
from symfisher.evaluate.portable.listing import Listing
from symfisher.program.constants import as_double
from symfisher.program.instructions import ROUNDOFF, Instruction, Program
from symfisher.program.operations import FUNCTIONS

COMPARISONS = {"positive": ">", "nonnegative": ">=", "zero": "==", "nonzero": "!="}
CONNECTIVES = {"both": "&", "either": "|"}
_STILL_LINEAR = 1e12  # an error, in roundoffs, that a first derivative accounts for
_MOST_STATIC = 200
_ON_POSITIVES = ("gamma", "loggamma", "digamma", "trigamma", "trigamma_rest", "trigamma_gap")
_TOTAL = ("exp", "expm1", "sin", "cos", "atan", "tanh", "asinh", "erf", "erfc", "floor")
# The ulps of each, and a bound on how much it magnifies a relative error.
_REMAINDERS = {"trigamma_rest": (12, 3), "trigamma_gap": (24, 4), "erfc_rest": (4, 1)}
_ROUGH_ARGUMENT = ("gamma", "erfc")  # some libraries round a function of it along the way


class Ratio(NamedTuple):
    """An excess, the size that it is compared with, and how often it enters a product."""

    excess: str
    size: str
    weight: float = 1


@dataclass(frozen=True)
class Value:
    """The bound holds if all `needs` do. `factors` trace a product's excess to its sources."""

    code: str
    interval: Interval = Interval()  # noqa: RUF009
    ulps: float = 0
    excess: str | None = None
    factors: tuple[Ratio, ...] = ()
    needs: frozenset[str | Ratio] = frozenset()
    may_fail: bool = False
    is_power_of_two: bool = False
    is_whole: bool = False
    sides: tuple[str, str] | None = None  # of a difference


def plus(*terms: object) -> str | None:
    present = [str(term) for term in terms if term]
    return f"({' + '.join(present)})" if present else None


def times(factor: float, code: str) -> str | None:
    return None if not factor else code if factor == 1 else f"{math.ceil(factor)} * {code}"


def _is_whole(step: Instruction, args: Sequence[Value], program: Program) -> bool:
    """Counts are small enough for their sums to be exact."""
    if step.op in ("input", "const"):
        source = program.inputs[step.detail] if step.op == "input" else step.detail
        return bool(source.is_integer) and (step.op == "input" or abs(source) < 2**20)
    is_linear = step.op in ("add", "sub", "neg") or (
        step.op == "mul" and any(arg.is_power_of_two for arg in args)
    )
    return is_linear and all(arg.is_whole for arg in args)


class BoundsWriter:
    """Writes each instruction once. `inputs` are names, with the intervals that they lie in."""

    def __init__(self, listing: Listing, inputs: Sequence[tuple[str, Interval]]) -> None:
        self.listing, self.inputs = listing, inputs
        self.narrowed: dict[str, Interval] = {}
        self.has_range_checks = False
        self.allows_underflow = False

    def outputs(self, program: Program, limited: bool = True) -> list[Value]:
        limits = size_limits(program) if limited else {}
        values: dict[int, Value] = {}
        for place, step in program.floating:
            args = [values[arg] for arg in step.args]
            value = self._operation(step, args)
            if step.op != "select":
                needs = value.needs.union(*(arg.needs for arg in args))
                may_fail = value.may_fail or any(arg.may_fail for arg in args)
                value = replace(value, needs=needs, may_fail=may_fail)
            if step.op == "sub":
                value = replace(value, sides=(args[0].code, args[1].code))
            if _is_whole(step, args, program):
                value = replace(value, ulps=0, excess=None, factors=(), is_whole=True)
            if value.excess and not value.factors:
                value = replace(value, factors=(Ratio(value.excess, self.size(value)),))
            values[place] = self._limited(value, step, *limits[place]) if place in limits else value
        return [values[place] for place in program.outputs]

    def size(self, value: Value) -> str:
        if value.interval.sign > 0:
            return value.code
        is_number = value.interval.low == value.interval.high
        return repr(value.interval.most) if is_number else self.listing.named(f"abs({value.code})")

    def error(self, value: Value) -> str | None:
        if value.interval.low == value.interval.high and not value.excess:
            return f"{1.01 * value.ulps * value.interval.most:.3g}" if value.ulps else None
        return plus(times(value.ulps, self.size(value)), value.excess)

    def holding(self, needs: Iterable[str | Ratio]) -> list[str]:
        """The conditions as code. Of two limits on one ratio, the stricter stays."""
        tests = {need for need in needs if isinstance(need, str)}
        limits: dict[tuple[str, str], float] = {}
        for need in needs:
            if isinstance(need, Ratio):
                limits[need[:2]] = min(need.weight, limits.get(need[:2], math.inf))
        tests |= {f"({e} <= {limit:.4g} * {size})" for (e, size), limit in limits.items()}
        return sorted(tests)

    def _limited(self, value: Value, step: Instruction, least: float, most: float) -> Value:
        span, kept = value.interval, value.interval.clipped(least, most)
        is_data = step.op in ("input", "item", "sum")
        if step.op == "input":
            self.narrowed[value.code] = kept
        tests = set()
        if self.allows_underflow and not is_data and span.least < least:
            return self._limited(self._underflowing(value, least), step, 0, most)
        if least > 0 and span.least == 0:
            test = f"within({self.size(value)}, {least!r}, {most!r})"
            tests.add(f"({test} | ({value.code} == 0))" if is_data else test)
            kept = kept if is_data or span.sign < 1 else Interval(least, kept.high)
        elif kept != span and step.op != "input":
            tests.add(f"within({value.code}, {kept.low!r}, {kept.high!r})")
        self.has_range_checks |= bool(tests) and not is_data
        return replace(value, interval=kept, needs=value.needs | tests)

    def _underflowing(self, value: Value, least: float) -> Value:
        """A value below `least` is taken to be unknown, which is harmless in a larger sum."""
        lost = f"where({self.size(value)} < {least!r}, {least / ROUNDOFF:.1e}, 0)"
        excess = self.listing.named(f"{plus(value.excess, lost)}", "e")
        return replace(value, excess=excess, factors=(Ratio(excess, self.size(value)),))

    def _operation(self, step: Instruction, args: list[Value]) -> Value:
        op = step.op
        if op == "input":
            return Value(*self.inputs[step.detail])
        if op == "same":
            return args[0]
        if op in COMPARISONS:
            return self._comparison(op, args[0])
        if op in CONNECTIVES:
            return Value(self.listing.named(f"{args[0].code} {CONNECTIVES[op]} {args[1].code}"))
        if op == "item":
            code = self.listing.named(f"item({args[0].code}, {args[1].code})")
            return Value(code, args[0].interval)
        span = interval_of(step, [arg.interval for arg in args])
        if op == "const":
            number, exact = as_double(step.detail)
            code = f"({float(number)!r})" if number < 0 else repr(float(number))
            halves = exact and abs(math.frexp(number)[0]) == 0.5
            return Value(code, span, 1 - exact, may_fail=code == "nan", is_power_of_two=halves)
        method = getattr(self, f"_{op}", self._function)
        return method(step, span, *args)

    def _made(self, code: str, span: Interval, ulps: float, excess: str | None = None) -> Value:
        excess = excess and self.listing.named(excess, "e")
        return Value(self.listing.named(code), span, ulps, excess)

    def _comparison(self, op: str, x: Value) -> Value:
        sure = {Ratio(x.excess, self.size(x), 2.0**52)} if x.excess else set()
        left, right = x.sides or (x.code, "0")
        code = self.listing.named(f"{left} {COMPARISONS[op]} {right}")
        return Value(code, needs=frozenset(sure))

    def _select(self, _: Instruction, span: Interval, test: Value, yes: Value, no: Value) -> Value:
        excess = (yes.excess or no.excess) and (
            f"where({test.code}, {yes.excess or 0}, {no.excess or 0})"
        )
        code = f"where({test.code}, {yes.code}, {no.code})"
        needs = test.needs | (yes.needs & no.needs)
        for branch, skip in ((yes, f"negated({test.code})"), (no, test.code)):
            if own := self.holding(branch.needs - needs):
                needs |= {f"({skip} | {self.listing.named(' & '.join(own))})"}
        made = self._made(code, span, max(yes.ulps, no.ulps), excess)
        return replace(made, needs=needs, may_fail=yes.may_fail or no.may_fail)

    def _from_one(self, _: Instruction, span: Interval, x: Value) -> Value:
        """The same value, in a form that is only for where it is at least 1."""
        return replace(x, interval=span, needs=frozenset({f"({x.code} >= 1)"}))

    def _neg(self, step: Instruction, span: Interval, x: Value) -> Value:
        code = f"-{x.code}" if step.op == "neg" else f"abs({x.code})"
        return Value(self.listing.named(code), span, x.ulps, x.excess, x.factors)

    _abs = _neg

    def _add(self, step: Instruction, span: Interval, a: Value, b: Value) -> Value:
        code = f"{a.code} {'+' if step.op == 'add' else '-'} {b.code}"
        if a.interval.sign * b.interval.sign == (1 if step.op == "add" else -1):
            ulps = max(a.ulps, b.ulps)
        elif span.least and (a.ulps or b.ulps):
            # Each term is at most the sum plus the other term.
            pairs = ((a, b), (b, a))
            ulps = min(x.ulps + (a.ulps + b.ulps) * y.interval.most / span.least for x, y in pairs)
        else:
            ulps = math.inf
        if ulps <= max(_MOST_STATIC, a.ulps, b.ulps):
            return self._made(code, span, ulps + 1, plus(a.excess, b.excess))
        return self._made(code, span, 1, plus(self.error(a), self.error(b)))

    _sub = _add

    def _mul(self, step: Instruction, span: Interval, a: Value, b: Value) -> Value:
        ulps = a.ulps + b.ulps + (not (a.is_power_of_two or b.is_power_of_two))
        excess = plus(*(x.excess and f"{x.excess} * {self.size(y)}" for x, y in ((a, b), (b, a))))
        if a.excess and b.excess:
            excess = f"{excess} + {ROUNDOFF:.2g} * {a.excess} * {b.excess}"
        code = f"{b.code} * {a.code}" if b.code[0] in "(0123456789" else f"{a.code} * {b.code}"
        return replace(self._made(code, span, ulps, excess), factors=a.factors + b.factors)

    def _div(self, step: Instruction, span: Interval, a: Value, b: Value) -> Value:
        made = self._made(f"{a.code} / {b.code}", span, a.ulps + b.ulps + 1)
        spread = plus(a.excess, b.excess and f"{b.excess} * {self.size(made)}")
        return replace(
            made,
            excess=spread and self.listing.named(f"{spread} / {self.size(b)}", "e"),
            factors=a.factors + b.factors,
            needs=self._nearly_right(b),
            may_fail=not b.interval.least,
        )

    def _nearly_right(self, x: Value) -> frozenset[Ratio]:
        return frozenset(ratio._replace(weight=_STILL_LINEAR) for ratio in x.factors)

    def _powi(self, step: Instruction, span: Interval, x: Value) -> Value:
        def raised(code: str, n: int) -> str:
            if n <= 3:
                return " * ".join([code] * n)
            half = self.listing.named(raised(code, n // 2))
            return f"{half} * {half}" + f" * {code}" * (n % 2)

        n, excess = step.detail, None
        if x.excess:
            bound = self.listing.named(f"{self.size(x)} + {ROUNDOFF:.2g} * {x.excess}")
            excess = f"{n} * {x.excess} * {raised(bound, n - 1)}"
        factors = tuple(ratio._replace(weight=n * ratio.weight) for ratio in x.factors)
        made = self._made(raised(x.code, n), span, n * x.ulps + n - 1, excess)
        return replace(made, factors=factors)

    def _pow(self, step: Instruction, span: Interval, x: Value, y: Value) -> Value:
        made = self._made(f"pow({x.code}, {y.code})", span, 2)
        relative = plus(math.ceil(x.ulps), x.excess and f"{x.excess} / {self.size(x)}")
        spread = plus(
            relative and f"{relative} * {self.size(y)}",
            self.error(y) and f"{self.error(y)} * abs(log({self.size(x)}))",
        )
        if not spread:
            return replace(made, may_fail=True)
        spread = self.listing.named(spread, "e")
        excess = self.listing.named(f"{spread} * {self.size(made)}", "e")
        needs = self._nearly_right(x) | {f"({spread} <= {_STILL_LINEAR:g})"}
        return replace(made, excess=excess, needs=needs, may_fail=True)

    def _polynomial(self, step: Instruction, span: Interval, x: Value) -> Value:
        coefficients, radius = step.detail
        terms = [abs(c) * radius**k for k, c in enumerate(reversed(coefficients))]
        slope = sum(k * term for k, term in enumerate(terms)) / radius
        slack = 6 * sum(terms) + (2 + x.ulps) * slope * radius
        code = f"polynomial({x.code}, {coefficients!r})"
        moved = x.excess and f"{1.01 * slope:.3g} * {x.excess}"
        if slack <= 4 * _MOST_STATIC * span.least:
            return self._made(code, span, slack / span.least, moved)
        return self._made(code, span, 0, plus(f"{1.01 * slack:.3g}", moved))

    def _function(self, step: Instruction, span: Interval, *args: Value) -> Value:
        op, x = step.op, args[0]
        needs: set[str | Ratio] = set()
        if op in _ON_POSITIVES and x.interval.low < 0:
            x = replace(x, code=self.listing.named(f"where({x.code} > 0, {x.code}, nan)"))
            args = (x, *args[1:])
        made = self._made(f"{op}({', '.join(arg.code for arg in args)})", span, 0)
        ulps, gain = _REMAINDERS.get(op) or (FUNCTIONS[op].ulps, FUNCTIONS[op].gain)
        if gain is not None:
            needs = needs.union(*map(self._nearly_right, args))
            ulps += gain * sum(arg.ulps for arg in args)
            relative = plus(*(a.excess and f"{a.excess} / {self.size(a)}" for a in args))
            excess = relative and f"{gain} * {relative} * {self.size(made)}"
        else:
            if op in _ROUGH_ARGUMENT:
                args = (replace(x, ulps=x.ulps + 2),)
            excess = self._spread(op, made, args, needs)
        is_safe = op in _TOTAL or (op in ("sqrt", "log", "log1p") and x.interval.low > 0)
        return replace(
            made,
            ulps=ulps,
            excess=excess and self.listing.named(excess, "e"),
            needs=frozenset(needs),
            may_fail=not is_safe,
        )

    def _spread(
        self, op: str, made: Value, args: Sequence[Value], needs: set[str | Ratio]
    ) -> str | None:
        """The errors of the arguments, each times a bound on the slope."""
        function = FUNCTIONS[op]
        names: Mapping[str, str] = {"v": made.code, "x": args[-1].code, "n": args[0].code}
        terms = []
        for arg, slope in zip(args, function.slopes, strict=True):
            if error := self.error(arg):
                error = self.listing.named(error, "e")
                slope = re.sub(r"\b[vxn]\b", lambda found: names[found[0]], slope)
                terms.append(error if slope == "1" else f"{error} * ({slope})")
                if function.is_steep:
                    needs.add(f"({error} <= {_STILL_LINEAR:g})")
                elif op in ("log1p", "atanh", "asin", "acos", "acosh", "tan"):
                    needs.add(f"({terms[-1]} <= {_STILL_LINEAR:g})")
                elif op not in ("sin", "cos"):
                    needs |= self._nearly_right(arg)
        return plus(*terms, function.slack and math.ceil(function.slack / ROUNDOFF))


def is_finite(code: str) -> str:
    return f"within({code}, {-LARGEST!r}, {LARGEST!r})"
