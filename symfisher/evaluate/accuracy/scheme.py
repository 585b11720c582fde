"""The forms in which a formula is computed. At each point, the first that is accurate is used."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import sympy as sp

from symfisher.evaluate.accuracy import variants
from symfisher.evaluate.accuracy.across_poles import last_resort
from symfisher.evaluate.accuracy.imaginary import past_branch_point
from symfisher.evaluate.accuracy.parts import Split, splits
from symfisher.evaluate.accuracy.patches import IsPoor, Patch, patches
from symfisher.evaluate.accuracy.ranges import Interval, assumed_interval
from symfisher.evaluate.accuracy.remainders import with_remainders
from symfisher.evaluate.accuracy.tails import in_tails
from symfisher.evaluate.accuracy.variants import TOLERANCE, Input, Variant
from symfisher.evaluate.portable.lowering import lower_portably
from symfisher.evaluate.portable.python import (
    ARRAYS,
    runs_everywhere,
    runs_on_arrays,
)
from symfisher.present.text import text_of
from symfisher.program.budget import Budget
from symfisher.program.instructions import ROUNDOFF, Program

_STEPS_FOR_PATCHES = 4e6


class Scheme:
    """`exprs` as functions of `inputs`. Raises NotPortableError if some part has no routine.

    The error of entry i is judged against the geometric mean of the entries `error_scales[i]`.
    Expressions that keep `aliases` are too long to rearrange.
    """

    def __init__(
        self,
        exprs: Sequence[sp.Expr],
        inputs: Mapping[sp.Basic, Input],
        error_scales: Sequence[tuple[int, int]],
        aliases: dict[sp.Basic, sp.Basic] | None = None,
    ) -> None:
        self.exprs, self.inputs, self.error_scales = list(exprs), dict(inputs), error_scales
        self.program = lower_portably(self.exprs, list(inputs), aliases)
        self.is_whole, self._budget = not aliases, Budget(_STEPS_FOR_PATCHES)
        self.has_direct = runs_everywhere(self.program)
        self.has_scipy = runs_on_arrays(self.program)

    def direct(self, others: Sequence[Input] = (), conditions: Program | None = None) -> Variant:
        """The formula as it is written. Only `conditions` use the `others` among the inputs."""
        inputs = [*self.inputs.values(), *others]
        note = "The formula as it is written, and whether its rounding errors are harmless."
        return variants.in_doubles(
            "direct", note, self.program, inputs, self.error_scales, conditions
        )

    def rearranged(self) -> Iterator[Variant]:
        """Other forms in doubles, for the points where the direct one fails."""
        if not self.is_whole:
            return
        count = 0
        is_alone = [pair == (i, i) for i, pair in enumerate(self.error_scales)]
        for split in splits(self.exprs, is_alone):
            for patch in self._patches(split):
                count += 1
                yield self._patched(f"patch{count}", patch)
        if self.has_direct and (exprs := with_remainders(self.exprs)):
            note = "With the leading terms of trigamma taken out, so that they cancel exactly."
            yield self._in_doubles("by_remainders", note, exprs)
        for count, tail in enumerate(in_tails(self.exprs) if self.has_direct else (), start=1):
            note = "Far in the tail of erfc, whose leading terms are taken out to cancel exactly."
            form = self._in_doubles(f"tail{count}", note, tail.exprs, allows_underflow=True)
            steps = pairwise(["1", *map(self._code, tail.arguments)])
            yield replace(form, region=" & ".join(f"({b} >= {a})" for a, b in steps))
        if self.has_direct and self.imaginary:
            radicand, exprs = self.imaginary
            note = f"For {text_of(radicand)} < 0, where its square root is imaginary."
            form = self._in_doubles("past_branch_point", note, exprs)
            yield replace(form, region=f"({self._code(radicand)} < 0)")

    @cached_property
    def imaginary(self) -> tuple[sp.Expr, list[sp.Expr]] | None:
        """A radicand, and the expressions for where it is negative."""
        if not self.is_whole:
            return None
        return past_branch_point(self.exprs, {s: x.interval for s, x in self.inputs.items()})

    def underflowing(self) -> Iterator[Variant]:
        """The direct form again, if it has exponentials that may be too small to matter."""
        if self.has_direct and self.is_whole and self.program.operations & {"exp", "erfc", "pow"}:
            yield self._in_doubles("with_underflow", "", self.exprs, allows_underflow=True)

    def double_double(self, tolerance: float = TOLERANCE) -> Variant:
        """In 31 digits and with unlimited exponents. An entry that is still unsure is nan."""
        program = self.program
        if self.imaginary:  # then it serves both sides of the branch point
            test = sp.Lt(self.imaginary[0], 0, evaluate=False)
            pairs = zip(self.imaginary[1], self.exprs, strict=True)
            both = [sp.Piecewise((a, test), (b, True), evaluate=False) for a, b in pairs]
            program = lower_portably(both, list(self.inputs))
        source = last_resort(self.exprs, program, self.inputs, self.error_scales, tolerance)
        return Variant("last_resort", source, is_double_double=True)

    def _in_doubles(
        self, name: str, note: str, exprs: Sequence[sp.Expr], allows_underflow: bool = False
    ) -> Variant:
        program, inputs = lower_portably(exprs, list(self.inputs)), list(self.inputs.values())
        return variants.in_doubles(
            name, note, program, inputs, self.error_scales, None, allows_underflow
        )

    def _patches(self, split: Split) -> Iterator[Patch]:
        symbols = [*self.inputs, split.symbol, *split.parts]
        outer = lower_portably(split.outer, list(dict.fromkeys(symbols)))
        if split.parts and runs_everywhere(outer):
            known = self.inputs.get(split.symbol)
            span = known.interval if known else assumed_interval(split.meaning)
            tests = {name: _is_poor(f, split.symbol, span) for name, f in split.parts.items()}
            found = patches(split, span, tests)
            while patch := self._within_budget(found):
                yield patch

    def _within_budget(self, found: Iterator[Patch]) -> Patch | None:
        with self._budget:
            return next(found, None)

    def _code(self, expr: sp.Expr) -> str:
        program = lower_portably([expr], list(self.inputs))
        return variants.condition_code(program, list(self.inputs.values()))[0]

    def _patched(self, name: str, patch: Patch) -> Variant:
        code = self._code(patch.variable)
        ends = [(patch.low, ">="), (patch.high, "<=")]
        tests = [f"({code} {sign} {end!r})" for end, sign in ends if math.isfinite(end)]
        note = (
            f"For {text_of(patch.variable)} from {patch.low:.4g} to {patch.high:.4g}, "
            "with polynomials in place of the parts that are hard to compute."
        )
        return replace(self._in_doubles(name, note, patch.exprs), region=" & ".join(tests))


def _is_poor(part: sp.Expr, symbol: sp.Symbol, span: Interval) -> IsPoor | None:
    program = lower_portably([part], [symbol])
    if not runs_everywhere(program):
        return None
    function = ARRAYS.load(variants.estimate("part", program, [Input("x", span)]))["part"]

    def test(points: Any) -> Any:
        with np.errstate(all="ignore"):
            value, error, good = function(points)
            return ~(good & np.isfinite(value) & (3 * ROUNDOFF * error <= TOLERANCE * abs(value)))

    return test
