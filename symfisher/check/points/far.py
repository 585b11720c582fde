"""Points away from the usual ones near 1, where one symbol at a time takes a telling value."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

import sympy as sp
from flint import arb, arb_mat

from symfisher.algebra.domain import Domain
from symfisher.check.effort import NO_VERDICT, Budget, Effort, Point, far_effort, key, tentative
from symfisher.check.integrate.features import switches
from symfisher.check.integrate.line import roots
from symfisher.check.numbers.lowering import TapeLowering
from symfisher.check.numbers.tape import Outputs, Tape
from symfisher.check.points.sampler import DomainSampler, Draw, Pin, Range

_SCALES = (1037.1, 1 / 1037.1, 1.0371e6, 1 / 1.0371e6)
_LARGEST_SIZE = 8  # of a matrix
_USUAL = 3.2  # the usual points cover the magnitudes between this and its reciprocal
_BESIDE_CONSTANT, _BESIDE_THRESHOLD = 1.371, (0.0371, -0.0371)
_KINKED = (sp.Rel, sp.Min, sp.Max, sp.Abs, sp.sign, sp.Heaviside, sp.KroneckerDelta)


@dataclass(frozen=True, kw_only=True)
class Allowance:
    """The work for one point, for all that the expressions point to, and for the fixed scales."""

    each: float
    own: float
    scales: float


class FarPoints:
    """The thresholds and constants of some expressions, and the scales 10^±3 and 10^±6.

    `place` makes a point of a draw, if that takes more than the sampler. The points at which the
    conditions in `ties` turn come first, and before them any `draws`.
    """

    def __init__(
        self,
        sampler: DomainSampler,
        exprs: Iterable[sp.Basic],
        place: Callable[[Draw, Effort], Point] | None = None,
        ties: Iterable[sp.Basic] = (),
        draws: Sequence[Draw] = (),
    ) -> None:
        self.sampler, self._draws, self._place = sampler, draws, place or sampler.draw
        self._own, self._scales, whole = list[Pin](), list[Pin](), sp.Tuple(*exprs)
        with tentative(far_effort(3e5)) as effort:
            base = self._place(Draw(0), effort)
            ranges = sampler.ranges(base, effort, dict.fromkeys(sampler.sizes, _LARGEST_SIZE))
            self._scales = pins_for(ranges, lambda span: at_distances(span, _SCALES))
            constants, turns = _constants(whole), thresholds([whole], base, effort)
            own = pins_for(ranges, lambda span: beside(span, turns(span), _BESIDE_THRESHOLD))
            own += pins_for(ranges, lambda span: lowest(span, 3))
            own += pins_for(ranges, lambda span: _at_constants(span, constants))
            on = pins_for(ranges, thresholds(ties, base, effort))
            self._own = list(dict.fromkeys(on + own))

    @classmethod
    def of(cls, domain: Domain, *exprs: sp.Basic) -> FarPoints:
        return cls(DomainSampler(domain), (*exprs, *domain.conditions))

    def visits(self, allowance: Allowance) -> Iterator[tuple[Point, Effort]]:
        """Each point with the effort to spend on it, for as long as the allowance lasts."""
        own, scales = ([Draw(0, pin=pin) for pin in pins] for pins in (self._own, self._scales))
        shares = (math.inf, allowance.own, allowance.scales)
        for draws, left in zip((self._draws, own, scales), shares, strict=True):
            for draw in draws:
                if left <= 0:
                    break
                point = None
                with tentative(far_effort(allowance.each)) as effort:
                    point = self._place(draw, effort)
                if point is not None:
                    yield point, effort
                left -= allowance.each - max(effort.budget.left, 0)


def kinks(exprs: Iterable[sp.Basic]) -> list[sp.Basic]:
    """The conditions in some expressions, and the functions that choose between cases."""
    return list(sp.ordered(sp.Tuple(*exprs).atoms(*_KINKED)))


def second_look(effort: Effort) -> Effort:
    """The effort for a point that looks wrong, which is rare enough to be worth much work."""
    return replace(effort, budget=Budget(1.5e6))


def pins_for(ranges: Sequence[Range], values: Callable[[Range], Iterable[float]]) -> list[Pin]:
    """The values that lie in their ranges. The symbols take turns, so none uses up the work."""
    columns = [_within(r, values(r)) for r in ranges]
    return [pin for pin in chain(*zip_longest(*columns)) if pin]


def _within(span: Range, values: Iterable[float]) -> list[Pin]:
    rounded = dict.fromkeys(round(v) if span.integer else v for v in values if math.isfinite(v))
    return [Pin(span.name, float(value)) for value in rounded if span.holds(value)]


def at_distances(span: Range, distances: Iterable[float]) -> Iterator[float]:
    """The values at some distances from each end, and from 0 if that is inside."""
    for distance in (d for d in distances if d >= 1 or not span.integer):
        yield from (span.lower + distance, span.upper - distance)
        yield from (distance, -distance) if span.lower < 0 < span.upper else ()


def lowest(span: Range, count: int) -> list[float]:
    first = span.lower if math.isfinite(span.lower) else 0
    return [first + k for k in range(count)] if span.integer else []


def beside(span: Range, places: Iterable[float], shares: Sequence[float]) -> Iterator[float]:
    """Values next to some places: integers, or else those further by these shares."""
    for place in places:
        steps = (0, 1, -1) if span.integer else (share * (abs(place) or 1) for share in shares)
        yield from (place + step for step in steps)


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
            for near in (size * _BESIDE_CONSTANT, size / _BESIDE_CONSTANT):
                if power > 0 or not span.integer:
                    yield from (near**power, -(near**power))


def thresholds(
    exprs: Iterable[sp.Basic], base: Point, effort: Effort, decades: int = 9
) -> Callable[[Range], Iterator[float]]:
    """The values of one symbol at which a condition turns, up to 10^±decades from its ends."""
    lower = TapeLowering(Tape())
    parts = [
        lower(part)
        for part in kinks(exprs)
        # One row of a regression may have a scalar with the name of a vector of the whole.
        if all(key(x) in base and not isinstance(base[key(x)], arb_mat) for x in part.free_symbols)
        and not part.has(sp.Integral, sp.Sum, sp.MatrixExpr)
    ]
    tape, nodes = lower.tape, switches(lower.tape, parts)
    distances = [1.0371 * 10 ** (k / 2) for k in range(-2 * decades, 2 * decades + 1)]

    def values(span: Range) -> Iterator[float]:
        whole = span._replace(integer=False)
        for node in (node for node in nodes if tape.depends(node, tape.input(span.name))):
            with suppress(*NO_VERDICT):
                probes = [arb(pin.value) for pin in _within(whole, at_distances(whole, distances))]
                curve = Outputs(tape, [node]).along(span.name, base, effort)
                yield from (float(root()) for root in roots(curve, probes))

    return values
