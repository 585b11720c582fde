"""The supremum of a function of one step, by a scan and then by parabolas."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import sympy as sp
from flint import arb, ctx

from symfisher.algebra.scalar.supremum import Supremum
from symfisher.check.effort import Effort, Point, Unresolved, Value, Where, key, widened
from symfisher.check.numbers.lowering import outputs_of
from symfisher.check.numbers.tape import Outputs
from symfisher.result import Root

_DENSE = (*(k / 4 for k in range(-16, 16)), *range(4, 12), *range(-12, -4), -16, -24, -36, 16, 24)
_SPARSE = (-7, -3, -1.5, 0, 1.5, 4)  # where each value takes a quadrature
_MOST_STEPS, _GOLDEN = 120, 0.382


class Highest:
    """Places are the logarithm of the step, or its logit in a finite range."""

    def __init__(self, root: Root, aliases: Where) -> None:
        assert isinstance(root.potential, Supremum)
        body, self._step, upper = root.potential.args
        self._name = key(root.unknowns.symbols[0])
        self._body: Outputs = outputs_of((body,), aliases)
        self._upper = outputs_of((upper,), aliases)
        self._is_open = body.has(sp.Integral, sp.Sum)

    def root(self, targets: Sequence[Value], known: Point, effort: Effort) -> Point:
        upper, is_count = self._upper.real(known, effort)[0], bool(self._step.is_integer)
        if not upper > int(is_count):
            return {self._name: arb(0)}
        values: dict[object, arb] = {}

        def value(place: arb) -> arb:
            step = (upper / (1 + (-place).exp()) if upper.is_finite() else place.exp()).mid()
            step = max(step.floor(), arb(1)) if is_count else step
            name = step.mid().man_exp()
            if name not in values:
                found = self._body.real(known | {key(self._step): step}, effort)[0]
                values[name] = found if found.is_finite() and step < upper else arb(0)
            return values[name]

        # The sum that cancels near h = 0 needs more digits than the value keeps.
        with ctx.workprec(ctx.prec + 128):
            places = (
                (*_SPARSE, *[effort.bits] * upper.is_finite())
                if self._is_open
                else (*_DENSE, 40, 3 * effort.bits / 2)
            )
            return {self._name: _climbed(value, sorted(set(places)), effort, is_count)}


def _climbed(
    value: Callable[[arb], arb], places: Sequence[float], effort: Effort, is_count: bool
) -> arb:
    def height(place: arb) -> arb:
        return value(place).lower()

    nodes = list(map(arb, places))
    best = max(range(len(nodes)), key=lambda k: height(nodes[k]))
    if best == 0:  # the limit at 0 is given apart
        return value(nodes[0])
    if best == len(nodes) - 1:
        if value(nodes[-1] + 4) > value(nodes[-1]) * (1 + effort.tolerance):
            raise Unresolved("the supremum may be infinite")
        return value(nodes[-1])
    a, x, b = nodes[best - 1 : best + 2]
    for count in range(_MOST_STEPS):
        rise, fall = height(x) - height(a), height(x) - height(b)
        if max(rise, fall) <= height(x) * effort.tolerance / 16 + 4 * value(x).rad():
            return widened(value(x), max(rise, fall))
        left, right = (x - a) * fall, (b - x) * rise
        trial = x + ((b - x) * right - (x - a) * left) / (2 * (left + right))
        near = arb(2) ** -(effort.bits // 2 + 4)
        if is_count or count % 3 == 2 or not a < trial < b:
            trial = x + _GOLDEN * ((b if b - x > x - a else a) - x)
        elif abs(trial - x) < near:  # the peak is found, and this closes the bracket around it
            trial = x + (near if b - x > x - a else -near)
        trial = trial.mid()
        if is_count and b - a < math.ldexp(1, -40):
            return value(x)
        if height(trial) > height(x):
            a, x, b = (x, trial, b) if trial > x else (a, trial, x)
        else:
            a, b = (a, trial) if trial > x else (trial, b)
    raise Unresolved("the supremum was not found")
