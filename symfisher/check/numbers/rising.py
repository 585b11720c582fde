"""The place where a rising function of one unknown reaches a level."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import sympy as sp
from flint import arb

from symfisher.algebra.domain import Variable
from symfisher.check.effort import Effort, Point, Value, key, widened
from symfisher.check.numbers.derivatives import ChainRule
from symfisher.check.numbers.lowering import TapeLowering
from symfisher.check.numbers.tape import Outputs, Tape
from symfisher.result import Definition

_MOST_STEPS, _ROUGH_BITS = 80, 14


class Rising:
    """Each value may cost a quadrature, so the root is first found roughly.

    It is nan where the level is not reached, which may be in a branch that is not taken.
    """

    def __init__(self, function: sp.Expr, x: Variable, aliases: Sequence[Definition]) -> None:
        lower, self._name = TapeLowering(Tape(), aliases), key(x.symbol)
        self._is_count, node = x.integer, lower(function)
        slope = [] if x.integer else [ChainRule(lower.tape, lower(x.symbol)).slope(node)]
        self._values = Outputs(lower.tape, [node, *slope])
        self._ends = Outputs(lower.tape, [lower(x.lower), lower(x.upper)])

    def root(self, targets: Sequence[Value], known: Point, effort: Effort) -> Point:
        ends, [level] = [end.mid() for end in self._ends(known, effort)], targets
        if self._is_count:
            return {
                self._name: self._least(float(ends[0]) - 1, float(ends[1]), level, known, effort)
            }
        rough = replace(effort, bits=_ROUGH_BITS, careful=False)
        start = self._newton(_between(*ends), ends, level, known, rough).mid()
        return {self._name: self._newton(start, ends, level, known, effort)}

    def _newton(self, x: arb, ends: list[arb], level: arb, known: Point, effort: Effort) -> arb:
        """A step that leaves the bracket, or runs far along a flat tail, gives way to bisection."""
        below, above = ends
        for _ in range(_MOST_STEPS):
            value, slope = self._values(known | {self._name: x}, effort)
            step = (level - value) / slope
            if not value.is_finite():
                break
            is_inside = step.is_finite() and below <= (x + step).mid() <= above
            if is_inside and step.abs_lower() <= abs(x) * arb(2) ** -(effort.bits + 16):
                return widened(x + step, step)
            if not (value - level).contains(0):
                below, above = (x, above) if value < level else (below, x)
            is_safe = is_inside and abs(step) < 4 * (abs(x) + 1)
            x = (x + step).mid() if is_safe else _between(below, above)
        return arb.nan()

    def _least(self, below: float, above: float, level: arb, known: Point, effort: Effort) -> arb:
        for doublings in range(_MOST_STEPS):
            if above - below <= 1:
                return arb(above)
            trials = ((below + above) / 2, below + 2**doublings, above - 2**doublings, 0)
            trial = math.floor(next(filter(math.isfinite, trials)))
            if not (value := self._values(known | {self._name: arb(trial)}, effort)[0]).is_finite():
                break
            below, above = (trial, above) if value < level else (below, trial)
        return arb.nan()


def _between(below: arb, above: arb) -> arb:
    trials = ((below + above) / 2, below + 2 * abs(below) + 1, above - 2 * abs(above) - 1, arb(0))
    return next(trial.mid() for trial in trials if trial.is_finite())
