"""Seeded points inside a domain."""

from __future__ import annotations

import math
import random
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import sympy as sp
from flint import arb

from symfisher.algebra.domain import Domain, Variable
from symfisher.check.effort import Effort, Point, Unresolved, key
from symfisher.check.numbers.lowering import Lowering
from symfisher.check.numbers.tape import Program, Tape


class Pin(NamedTuple):
    """The value that one symbol is to have."""

    name: Hashable
    value: float


class Range(NamedTuple):
    """The limits of one symbol at a point. Those of an integer are its first and last value."""

    name: Hashable
    lower: float
    upper: float
    integer: bool

    def holds(self, value: float) -> bool:
        ends = (self.lower, self.upper) if self.integer else ()
        return self.lower < value < self.upper or value in ends


@dataclass(frozen=True)
class Draw:
    """Which point to draw. Each symbol's range has a low and a high part, cut at 0 or 1.

    Slot 0 takes all the high parts and slot 1 all the low ones; later slots mix them.
    Magnitudes reach exp(±spread).
    """

    slot: int
    attempt: int = 0
    spread: float = 1.2
    pin: Pin | None = None

    def is_high(self, index: int) -> bool:
        if self.slot < 2:
            return self.slot == 0
        return (index >> (self.slot - 2) // 2 % 3) % 2 == self.slot % 2


class Sampler:
    """Draws the scalars of a domain under further conditions."""

    def __init__(self, domain: Domain, conditions: Sequence[sp.Basic] = ()) -> None:
        lower = Lowering(Tape())
        self._variables = [_narrowed(variable, conditions) for variable in domain.variables]
        self._limits = [Program(lower.tape, lower.limits(v)) for v in self._variables]
        stated = (*domain.conditions, *conditions)
        self._tests = Program(lower.tape, [lower(condition) for condition in stated])

    def admits(self, point: Point, effort: Effort) -> bool:
        return all(holds == 1 for holds in self._tests(point, effort))

    def ranges(self, point: Point, effort: Effort) -> list[Range]:
        return [self._range(index, point, effort) for index in range(len(self._variables))]

    def _range(self, index: int, point: Point, effort: Effort) -> Range:
        variable = self._variables[index]
        lower, upper = map(float, self._limits[index](point, effort))
        return Range(key(variable.symbol), lower, upper, variable.integer)

    def draw(self, draw: Draw, effort: Effort, known: Point | None = None) -> Point:
        """A point that extends the known values."""
        generator = random.Random(1000 * draw.slot + draw.attempt)
        for failures in range(0, 300, 30 if draw.pin else 1):
            point = dict(known or {})
            spread = draw.spread + min(failures / 20, 5)
            for index, variable in enumerate(self._variables):
                pin = draw.pin if draw.pin and draw.pin.name == key(variable.symbol) else None
                if key(variable.symbol) in point and not pin:
                    continue
                name, lower, upper, _ = span = self._range(index, point, effort)
                if not lower <= upper or (pin and not span.holds(pin.value)):
                    break
                flipped = generator.random() < min(failures / 30, 0.5)
                pick = _integer if variable.integer else _real
                value = pick(lower, upper, draw.is_high(index) != flipped, spread, generator)
                point[name] = arb(pin.value if pin else value)
            else:
                if self.admits(point, effort):
                    return point
        raise Unresolved("no point was found that meets the conditions")


def _narrowed(variable: Variable, conditions: Sequence[sp.Basic]) -> Variable:
    """The variable with the conditions that compare it with a number taken as limits."""
    for condition in conditions:
        if not isinstance(condition, sp.Lt | sp.Le | sp.Gt | sp.Ge):
            continue
        low, high = condition.lts, condition.gts
        if high == variable.symbol and _below(variable.lower, low):
            variable = replace(variable, lower=low, lower_closed=True)
        elif low == variable.symbol and _below(high, variable.upper):
            variable = replace(variable, upper=high, upper_closed=True)
    return variable


def _below(left: sp.Expr, right: sp.Expr) -> bool:
    return left.is_Number and right.is_Number and left < right


def _real(lower: float, upper: float, high: bool, spread: float, source: random.Random) -> float:
    if lower < 0 < upper:
        cut = 0.0
    elif lower < 1 < upper and upper > 1.5:
        cut = max(1.0, lower + 0.5)
    elif lower < -1 < upper and lower < -1.5:
        cut = min(-1.0, upper - 0.5)
    elif math.isinf(upper - lower):
        cut = lower + 1 if math.isinf(upper) else upper - 1
    else:
        cut = (lower + upper) / 2
    start, end = (cut, upper) if high else (cut, lower)
    if abs(end - start) > 30 * math.exp(spread):
        return start + math.copysign(math.exp(source.uniform(-spread, spread)), end - start)
    return end + (start - end) * math.exp(source.uniform(-spread * 1.1, -0.15))


def _integer(lower: float, upper: float, high: bool, spread: float, source: random.Random) -> float:
    step = source.randint(3, int(2.5 * math.exp(spread))) if high else source.randint(1, 2)
    if lower < 0 < upper or math.isinf(lower):
        origin = min(upper, 0)
        return max(lower, min(upper, origin + (step if high and upper > 0 else -step)))
    if not high and source.random() < 0.4:
        return lower
    return min(upper, lower + step)
