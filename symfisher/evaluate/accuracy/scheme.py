"""The forms in which a formula is computed. At each point, the first that is accurate is used."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count, pairwise

import sympy as sp

from symfisher.evaluate.accuracy import variants
from symfisher.evaluate.accuracy.across_poles import last_resort
from symfisher.evaluate.accuracy.imaginary import past_branch_point
from symfisher.evaluate.accuracy.merging import merged, with_digamma_gaps
from symfisher.evaluate.accuracy.parts import splits
from symfisher.evaluate.accuracy.patches import IsPoor, Patch, patches
from symfisher.evaluate.accuracy.ranges import Interval, assumed_interval
from symfisher.evaluate.accuracy.remainders import with_remainders
from symfisher.evaluate.accuracy.tails import Tail, in_tails
from symfisher.evaluate.accuracy.upper_tails import upper_tails, where_far
from symfisher.evaluate.accuracy.variants import TOLERANCE, Input, Target, Variant
from symfisher.evaluate.cells import Cells
from symfisher.evaluate.domain import from_zero
from symfisher.evaluate.portable.lowering import code_of, lower_portably, written_out
from symfisher.evaluate.portable.python import BY_SERIES, runs_everywhere, runs_on_arrays
from symfisher.precision import guarded_property, own_arb_precision
from symfisher.present.text import text_of
from symfisher.program.budget import Budget
from symfisher.program.functions.long_doubles import IS_LONGER
from symfisher.program.instructions import Program
from symfisher.progress import progress
from symfisher.result import Result

_STEPS_FOR_PATCHES = 4e6


class Scheme:
    """The distinct entries of a result. Raises NotPortableError if some part has no routine."""

    def __init__(self, result: Result, cells: Cells, inputs: Sequence[Input]) -> None:
        self.inputs, self.error_scales = inputs, cells.error_scales
        self._intervals = {x.symbol: x.interval for x in inputs}
        exprs, aliases = written_out(cells.entries, result.where)
        self.exprs, self._symbols = from_zero(exprs, result), list(self._intervals)
        self.program = lower_portably(
            list(map(merged, self.exprs)), self._symbols, from_zero(aliases, result)
        )
        self._can_rearrange = not aliases  # which stay only in expressions that are too long
        # Alone, exp1 is better served by patches and by SciPy than by its routine.
        more = (*BY_SERIES, "exp1") if self.program.operations.intersection(BY_SERIES) else ()
        self.has_direct = runs_everywhere(self.program, *more)
        self.has_scipy = runs_on_arrays(self.program)
        self._budget = Budget(_STEPS_FOR_PATCHES)
        self._built: list[Variant] = []
        self._unbuilt = self._forms()

    def _forms(self) -> Iterator[Variant]:
        if self.has_direct:
            yield self.direct()
        yield from self.rearranged()
        has_exponentials = self.program.operations & {"exp", "erfc", "pow"}
        if self.has_direct and self._can_rearrange and has_exponentials:  # they may not matter
            yield self._in_doubles("with_underflow", "", self.exprs, allows_underflow=True)
        if self.has_scipy and not self.has_direct:
            yield replace(self.direct(), is_portable=False)

    def forms(self, skip: int = 0) -> Iterator[Variant]:
        """Those in doubles. Each is built when a point first needs it."""
        for position in count(skip):
            if position >= len(self._built):
                with own_arb_precision(), progress("compiling"):
                    while position >= len(self._built):
                        if (form := next(self._unbuilt, None)) is None:
                            return
                        self._built.append(form)
            yield self._built[position]

    def direct(self) -> Variant:
        note = "The formula as it is written, and whether its rounding errors are harmless."
        return variants.in_doubles("direct", note, self.program, self.inputs, self.error_scales)

    def first(self, others: Sequence[Input], conditions: Program, target: Target) -> Variant:
        """As `direct`, but it tests the `conditions` too. Only they use the `others` as inputs."""
        inputs, program = [*self.inputs, *others], self.program
        if self._can_rearrange and "digamma" in program.operations:
            program = lower_portably(
                [with_digamma_gaps(merged(x)) for x in self.exprs], self._symbols
            )
        return variants.in_doubles(
            "direct", "", program, inputs, self.error_scales, conditions, target=target
        )

    def rearranged(self) -> Iterator[Variant]:
        """Other forms in doubles, for the points where the direct one fails."""
        if not self._can_rearrange:
            return
        is_alone = [pair == (i, i) for i, pair in enumerate(self.error_scales)]
        found = patches_of(self.exprs, is_alone, self._intervals, self._budget)
        yield from (self._patched(f"patch{n}", patch) for n, patch in enumerate(found, start=1))
        for n, tail in enumerate(self.upper_tails, start=1):
            if runs_everywhere(lower_portably(tail.exprs, self._symbols), *BY_SERIES, "exp1"):
                note = "With incomplete gamma functions as wholes, which cancel, less their tails."
                form = self._in_doubles(f"upper{n}", note, tail.exprs, allows_underflow=True)
                tests = (f"({code_of(x, self.inputs)} >= 1)" for x in tail.arguments)
                yield replace(form, region=" & ".join(tests))
        if not self.has_direct:
            return
        if exprs := with_remainders(self.exprs):
            note = "With the leading terms of trigamma taken out, so that they cancel exactly."
            yield self._in_doubles("by_remainders", note, exprs)
        for n, tail in enumerate(in_tails(self.exprs), start=1):
            note = "Far in the tail of erfc, whose leading terms are taken out to cancel exactly."
            form = self._in_doubles(f"tail{n}", note, tail.exprs, allows_underflow=True)
            steps = pairwise(["1", *(code_of(x, self.inputs) for x in tail.arguments)])
            yield replace(form, region=" & ".join(f"({b} >= {a})" for a, b in steps))
        if self._imaginary:
            radicand, exprs = self._imaginary
            note = f"For {text_of(radicand)} < 0, where its square root is imaginary."
            form = self._in_doubles("past_branch_point", note, exprs)
            yield replace(form, region=f"({code_of(radicand, self.inputs)} < 0)")

    @guarded_property
    def upper_tails(self) -> list[Tail]:
        return list(upper_tails(self.exprs)) if self._can_rearrange else []

    @cached_property
    def _imaginary(self) -> tuple[sp.Expr, list[sp.Expr]] | None:
        """A radicand, and the expressions for where it is negative."""
        return past_branch_point(self.exprs, self._intervals) if self._can_rearrange else None

    @guarded_property
    def long_double(self) -> Variant | None:
        """The formula as it is written, with three more digits. They serve close to a root."""
        if not (IS_LONGER and self.has_scipy):
            return None
        return variants.in_doubles(
            "long_double", "", self.program, self.inputs, self.error_scales, target="long"
        )

    @guarded_property
    def double_double(self) -> Variant:
        return self.last_resort(TOLERANCE, is_final=False)

    def last_resort(self, tolerance: float, is_final: bool = True) -> Variant:
        """In 31 digits and with unlimited exponents. An entry that is still unsure is nan."""
        program = self.program
        if self._imaginary:  # then it serves both sides of the branch point
            test = sp.Lt(self._imaginary[0], 0, evaluate=False)
            pairs = zip(self._imaginary[1], self.exprs, strict=True)
            both = [sp.Piecewise((a, test), (b, True), evaluate=False) for a, b in pairs]
            program = lower_portably(both, self._symbols)
        elif self.upper_tails:
            program = lower_portably(
                where_far(self.upper_tails, self.exprs, in_balls=False), self._symbols
            )
        source = last_resort(
            self.exprs, program, self.inputs, self.error_scales, tolerance, is_final
        )
        return Variant("last_resort", self.inputs, source)

    def _in_doubles(
        self, name: str, note: str, exprs: Sequence[sp.Expr], allows_underflow: bool = False
    ) -> Variant:
        program = lower_portably(exprs, self._symbols)
        return variants.in_doubles(
            name, note, program, self.inputs, self.error_scales, None, allows_underflow
        )

    def _patched(self, name: str, patch: Patch) -> Variant:
        code = code_of(patch.variable, self.inputs)
        ends = [(patch.low, ">="), (patch.high, "<=")]
        tests = [f"({code} {sign} {end!r})" for end, sign in ends if math.isfinite(end)]
        note = (
            f"For {text_of(patch.variable)} from {patch.low:.4g} to {patch.high:.4g}, "
            "with polynomials in place of the parts that are hard to compute."
        )
        return replace(self._in_doubles(name, note, patch.exprs), region=" & ".join(tests))


def patches_of(
    exprs: Sequence[sp.Expr],
    is_alone: Sequence[bool],
    intervals: Mapping[sp.Basic, Interval],
    budget: Budget,
) -> Iterator[Patch]:
    """An entry that `is_alone` is judged against its own size."""
    for split in splits(exprs, is_alone):
        symbols = [*intervals, split.symbol, *split.parts]
        outer = lower_portably(split.outer, list(dict.fromkeys(symbols)))
        if split.parts and runs_everywhere(outer):
            span = intervals.get(split.symbol) or assumed_interval(split.meaning)
            tests = {name: _test_of(f, split.symbol, span) for name, f in split.parts.items()}
            found = patches(split, span, tests)
            while patch := _next_within(budget, found):
                yield patch


def _next_within(budget: Budget, found: Iterator[Patch]) -> Patch | None:
    with budget:
        return next(found, None)


def _test_of(part: sp.Expr, symbol: sp.Symbol, span: Interval) -> IsPoor | None:
    program = lower_portably([part], [symbol])
    has_doubles = runs_everywhere(program, *BY_SERIES)
    return variants.is_poor(program, Input(symbol, "x", span)) if has_doubles else None
