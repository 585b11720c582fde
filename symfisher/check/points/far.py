"""Points away from the usual ones near 1, where one symbol at a time takes a telling value."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

import sympy as sp
from flint import arb

from symfisher.check.effort import Budget, Effort, Exhausted, Point, Unresolved, key
from symfisher.check.integrate.features import switches
from symfisher.check.integrate.line import roots
from symfisher.check.numbers.lowering import TapeLowering
from symfisher.check.numbers.tape import Outputs, Tape
from symfisher.check.points.sampler import Draw, Pin, Range, Sampler

# Far from 1, a limit or an index can also leave the range of doubles.
NO_VERDICT = (Unresolved, Exhausted, OverflowError, ZeroDivisionError)

_BITS, _PRECISION = 22, 128
_SCALES = (1037.1, 1 / 1037.1, 1.0371e6, 1 / 1.0371e6)
_LARGEST_SIZE = 8  # of a matrix
_USUAL = 3.2  # the usual points cover the magnitudes between this and its reciprocal
_BESIDE_CONSTANT, _BESIDE_THRESHOLD = 1.371, 0.0371
_PROBES = tuple(1.0371 * 10 ** (k / 2) for k in range(-18, 19))
_KINKED = (sp.Rel, sp.Min, sp.Max, sp.Abs, sp.sign, sp.Heaviside, sp.KroneckerDelta)


@dataclass(frozen=True, kw_only=True)
class Allowance:
    """The work for one point, for all that the expressions point to, and for the fixed scales."""

    each: float
    own: float
    scales: float


def far_effort(work: float) -> Effort:
    return Effort(_BITS, _PRECISION, False, Budget(work), far=True)


class FarPoints:
    """The thresholds and constants of some expressions, and the scales 10^±3 and 10^±6.

    `place` makes a point of a draw, if that takes more than the sampler. The points at which the
    conditions in `ties` turn come first, and before them any `draws`.
    """

    def __init__(
        self,
        sampler: Sampler,
        exprs: Iterable[sp.Basic],
        place: Callable[[Draw, Effort], Point] | None = None,
        ties: Iterable[sp.Basic] = (),
        draws: Sequence[Draw] = (),
    ) -> None:
        self._draws = draws
        self._place = place or sampler.draw
        self._own: list[Pin] = []
        self._scales: list[Pin] = []
        whole, effort = sp.Tuple(*exprs), far_effort(3e5)
        with suppress(*NO_VERDICT):
            base = self._place(Draw(0), effort)
            ranges = [
                span._replace(upper=min(span.upper, _LARGEST_SIZE))
                if span.name in sampler.sizes
                else span
                for span in sampler.ranges(base, effort)
            ]
            self._scales = _pins(ranges, _at_scales)
            constants = _constants(whole)
            own = _pins(ranges, _lowest) + _pins(ranges, lambda r: _at_constants(r, constants))
            own = _at_thresholds(whole, ranges, base, effort, _beside) + own
            on = _at_thresholds(sp.Tuple(*ties), ranges, base, effort, lambda at, _: [at])
            self._own = list(dict.fromkeys(on + own))

    def visits(self, allowance: Allowance) -> Iterator[tuple[Point, Effort]]:
        """Each point with the effort to spend on it, for as long as the allowance lasts."""
        own, scales = ([Draw(0, pin=pin) for pin in pins] for pins in (self._own, self._scales))
        for draws, left in (
            (self._draws, math.inf),
            (own, allowance.own),
            (scales, allowance.scales),
        ):
            for draw in draws:
                if left <= 0:
                    break
                effort = far_effort(allowance.each)
                try:
                    point = self._place(draw, effort)
                except NO_VERDICT:
                    pass
                else:
                    yield point, effort
                left -= allowance.each - max(effort.budget.left, 0)


def kinks(exprs: Iterable[sp.Basic]) -> list[sp.Basic]:
    """The conditions in some expressions, and the functions that choose between cases."""
    return list(sp.ordered(sp.Tuple(*exprs).atoms(*_KINKED)))


def second_look(effort: Effort) -> Effort:
    """The effort for a point that looks wrong, which is rare enough to be worth much work."""
    return replace(effort, budget=Budget(1.5e6))


def _pins(ranges: Sequence[Range], values: Callable[[Range], Iterable[float]]) -> list[Pin]:
    """The values that lie in their ranges. The symbols take turns, so none uses up the work."""
    columns = [_within(r, values(r)) for r in ranges]
    return [pin for pin in chain(*zip_longest(*columns)) if pin]


def _within(span: Range, values: Iterable[float]) -> list[Pin]:
    rounded = dict.fromkeys(round(v) if span.integer else v for v in values if math.isfinite(v))
    return [Pin(span.name, float(value)) for value in rounded if span.holds(value)]


def _at_distance(span: Range, distance: float) -> list[float]:
    """The values at a distance from each end, and from 0 if that is inside."""
    if span.integer and distance < 1:
        return []
    around_zero = [distance, -distance] if span.lower < 0 < span.upper else []
    return [span.lower + distance, span.upper - distance, *around_zero]


def _at_scales(span: Range) -> list[float]:
    return [value for scale in _SCALES for value in _at_distance(span, scale)]


def _lowest(span: Range) -> list[float]:
    return [span.lower + k for k in range(3)] if span.integer else []


def _constants(whole: sp.Basic) -> list[float]:
    """The unusual magnitudes among the numbers, each as the larger of it and its reciprocal."""
    numbers = (abs(float(n)) for n in whole.atoms(sp.Rational, sp.Float))
    sizes = {max(n, 1 / n) for n in numbers if 1e-100 < n < 1e100}
    return sorted((size for size in sizes if size > _USUAL), reverse=True)


def _at_constants(span: Range, constants: Sequence[float]) -> Iterator[float]:
    for size in constants if span.integer else ():
        yield from (size, -size)
    for power in (1, -1):
        for size in constants:
            for beside in (size * _BESIDE_CONSTANT, size / _BESIDE_CONSTANT):
                if power > 0 or not span.integer:
                    yield from (beside**power, -(beside**power))


def _at_thresholds(
    whole: sp.Basic,
    ranges: Sequence[Range],
    base: Point,
    effort: Effort,
    near: Callable[[float, bool], list[float]],
) -> list[Pin]:
    """The values that are `near` to where a condition turns."""
    lower = TapeLowering(Tape())
    parts = [
        part
        for part in kinks([whole])
        if all(key(symbol) in base for symbol in part.free_symbols)
        and not part.has(sp.Integral, sp.Sum, sp.MatrixExpr)
    ]
    nodes = switches(lower.tape, [lower(part) for part in parts])

    def values(span: Range) -> Iterator[float]:
        moved = [node for node in nodes if lower.tape.depends(node, lower.tape.input(span.name))]
        for node in moved:
            with suppress(*NO_VERDICT):
                curve = Outputs(lower.tape, [node]).along(span.name, base, effort)
                for root in roots(curve, _probes(span)):
                    yield from near(float(root()), span.integer)

    return _pins(ranges, values)


def _probes(span: Range) -> list[arb]:
    whole = span._replace(integer=False)
    values = (value for distance in _PROBES for value in _at_distance(whole, distance))
    return [arb(pin.value) for pin in _within(whole, values)]


def _beside(threshold: float, integer: bool) -> list[float]:
    if integer:
        return [threshold, threshold + 1, threshold - 1]
    step = _BESIDE_THRESHOLD * (abs(threshold) or 1)
    return [threshold + step, threshold - step]
