"""An interval as the image of the real line, and what can be located on it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from flint import arb, ctx

from symfisher.check.effort import Effort, Undefined, Unresolved, log_size

End = Callable[[], arb]  # a position, to the working precision
Curve = Callable[[arb], list[arb]]

MODERATE = 100  # a logarithm; far from 1, only a total below it is refuted by a divergence
_MOST_PRECISION = 4200
_FAR = (5.5, 7.5, 10.0, 14.0, 20.0, 30.0)


def fixed(position: arb | float) -> End:
    exact = arb(position)
    return lambda: exact


def remembered(end: End) -> End:
    known: dict[int, arb] = {}

    def position() -> arb:
        if ctx.prec not in known:
            known[ctx.prec] = end().mid()
        return known[ctx.prec]

    return position


@dataclass(frozen=True)
class MappedLine:
    """An interval, with None for an infinite end.

    Its coordinate u is the logarithm of the distance to an end, up to sign, when near that end.
    """

    lower: End | None
    upper: End | None

    @property
    def is_whole(self) -> bool:
        return not (self.lower or self.upper)

    @property
    def bounds(self) -> tuple[float, float]:
        lower, upper = self.lower, self.upper
        return float(lower()) if lower else -math.inf, float(upper()) if upper else math.inf

    def place(self, u: arb) -> tuple[End, arb, arb]:
        """The nearer end, the offset from it, and dx/du."""
        if self.lower and self.upper:
            small = (-abs(u)).exp()
            offset = (self.upper() - self.lower()) * small / (1 + small)
            slope = offset / (1 + small)
            return (self.lower, offset, slope) if u < 0 else (self.upper, -offset, slope)
        if self.lower:
            offset = u.exp()
            return self.lower, offset, offset
        if self.upper:
            offset = (-u).exp()
            return self.upper, -offset, offset
        return arb, *u.sinh_cosh()

    def position(self, u: float) -> arb:
        end, offset, _ = self.place(arb(u))
        return (end() + offset).mid()

    def split(self, cuts: list[End]) -> list[MappedLine]:
        return [MappedLine(*ends) for ends in pairwise([self.lower, *cuts, self.upper])]


def grid(step: float) -> list[float]:
    """Coordinates that reach near both ends and miss round numbers."""
    near = [step * k for k in range(-int(4 / step), int(4 / step) + 1)]
    return [u + 0.0371 for u in (*(-u for u in reversed(_FAR)), *near, *_FAR)]


def sample(curve: Curve, end: End, offset: arb, floor: arb, effort: Effort) -> list[arb]:
    """The values at end + offset, with the precision that they need unless they are below `floor`.

    The first value is a factor of the others.
    """
    start, wanted, best = ctx.prec, effort.bits + 2, -math.inf
    offset = offset.mid()
    try:
        while ctx.prec <= _MOST_PRECISION:
            anchor = end()
            x = anchor + offset
            if offset.is_zero() or (x - anchor).rel_accuracy_bits() > wanted + 16:
                values = curve(x.mid())
                size = sum(map(abs, values), arb(0))
                accuracy = size.rel_accuracy_bits()
                if size.is_finite():
                    if accuracy >= wanted or size < floor or 0 < accuracy <= best + 4:
                        return values
                    if 2 * ctx.prec > _MOST_PRECISION:
                        return values
                    best = accuracy
                elif values[0].is_zero() or abs(values[0]) * arb(2) ** 400 < floor:
                    # Far from 1, so small a term may be all of the information in a parameter.
                    lost = values[0].abs_upper() * 2**200 if effort.far else 0
                    return [arb(0, lost)] * len(values)
                elif ctx.prec > 4 * start and abs(log_size(offset)) < ctx.prec / 8:
                    break  # no cancellation explains it
            ctx.prec *= 2
    finally:
        ctx.prec = start
    raise Undefined(f"the integrand has no value near {float(end() + offset):.6g}")


def grows(curve: Curve, line: MappedLine, side: int, effort: Effort, integer: bool = False) -> bool:
    """Whether some value clearly fails to be integrable at one end of the line.

    Near the end, value * dx/du is like exp(a u) u^k. Each doubling of u then adds k log 2 to its
    logarithm, and a further amount that itself doubles and has the sign of a.
    """

    def sizes(u: float) -> list[float]:
        end, offset, slope = line.place(arb(side * u))
        values = sample(curve, end, offset.mid().floor() if integer else offset, arb(0), effort)
        return [log_size(value * slope) for value in values]

    def rises(*coordinates: float) -> list[list[float]]:
        """For each value, the changes of its logarithm from one coordinate to the next."""
        columns = zip(*map(sizes, coordinates), strict=True)
        return [[b - a for a, b in pairwise(column)] for column in columns]

    def is_vast(u: int) -> bool:
        """Far from 1, a rise may be the flank of a distant peak, unless it has gone too high."""
        return not effort.far or max(sizes(u)) > 2 * MODERATE

    with suppress(Unresolved):
        # However little mass lies around a pole, it is still a pole.
        is_finite_end = line.upper if side == 1 else line.lower
        if (size := max(sizes(40))) < -1000 and not (is_finite_end and max(sizes(50)) > size - 1):
            return False
        near = rises(40, 80, 160)
        if any(math.inf > second > 100 * first > 1e5 for first, second in near):
            return is_vast(160)
        if any(second > -0.01 for _, second in near):
            far = rises(200, 400, 800, 1600)
            # While the first value has yet to die out, the others may still turn and fall.
            told = far if far[0][-1] < -15 else far[:1]
            # A wave moves the logarithm even over the least step, and so blurs the bend.
            blurs = (
                sum(map(abs, changes)) for changes in rises(*(200 + k / 2**30 for k in range(6)))
            )
            pairs = zip(told, blurs, strict=False)
            return any(_keeps_rising(changes, blur) for changes, blur in pairs) and is_vast(1600)
    return False


def _keeps_rising(changes: list[float], blur: float) -> bool:
    """Whether changes over doubling distances show no fall, nor a bend toward a far peak."""
    first, second, third = changes
    rising = all(b > max(a, 0) - 0.01 for a, b in pairwise((0, first, second, third)))
    return rising and third - second > 2 * (second - first) - 0.1 - 4 * blur


def roots(curve: Curve, probes: Iterable[arb]) -> Iterator[End]:
    """The places where a curve's first value changes sign from one probe to the next."""

    def function(x: arb) -> arb:
        return curve(x)[0]

    signs = [(x, function(x)) for x in sorted(probes)]
    signs = [(x, value) for x, value in signs if value > 0 or value < 0]
    for (left, at_left), (right, at_right) in pairwise(signs):
        if (at_left > 0) != (at_right > 0):
            for _ in range(36):
                middle = ((left + right) / 2).mid()
                if (function(middle) > 0) == (at_left > 0):
                    left = middle
                else:
                    right = middle
            yield _polished(function, left, right)


def _polished(function: Callable[[arb], arb], left: arb, right: arb) -> End:
    def secant() -> arb:
        if left <= 0 <= right and function(arb(0)).contains(0):
            return arb(0)
        a, b = left, right
        at_a, at_b = function(a), function(b)
        for _ in range(14):
            c = (b - at_b * (b - a) / (at_b - at_a)).mid()
            if at_b.contains(0) or not abs(c - left) < 2 * (right - left):
                break
            a, at_a, b, at_b = b, at_b, c, function(c)
        return b

    return remembered(secant)


@dataclass(frozen=True)
class Peak:
    centre: float
    width: float
    height: float


def climb(height: Callable[[float], float], start: float, reach: float, finest: float) -> Peak:
    """A local maximum of a logarithm, and the distance over which it falls by about a half."""
    points = [(u, height(u)) for u in (start - 1, start, start + 1)]
    if max(h for _, h in points) == -math.inf:
        start = max((start + u for u in grid(1.0)), key=height)
        points = [(u, height(u)) for u in (start - 1, start, start + 1)]
    (a, at_a), (b, at_b), (c, at_c) = points
    if max(at_a, at_b, at_c) == -math.inf:
        return Peak(start, 1.0, -math.inf)
    while max(at_a, at_c) > at_b or min(at_a, at_c) > at_b - 0.05:
        if c - a > reach:
            return Peak(start, 1.0, at_b)
        if max(at_a, at_c) <= at_b:
            a, c = b - 3 * (b - a), b + 3 * (c - b)
            at_a, at_c = height(a), height(c)
        elif at_c > at_a:
            a, at_a, b, at_b, c = b, at_b, c, at_c, c + 2 * (c - b)
            at_c = height(c)
        else:
            c, at_c, b, at_b, a = b, at_b, a, at_a, a - 2 * (b - a)
            at_a = height(a)
    for _ in range(200):
        if at_a > at_c:
            a, at_a, c, at_c = c, at_c, a, at_a
        if at_a > at_b - 2:
            break
        if abs(a - b) <= max(finest, 1e-14 * abs(b)):  # a cliff: look on the other side
            a, at_a, c, at_c = c, at_c, a, at_a
            if at_a > at_b - 2 or abs(a - b) <= max(finest, 1e-14 * abs(b)):
                break
        middle = (a + b) / 2
        if (at_middle := height(middle)) > at_b:
            c, at_c, b, at_b = b, at_b, middle, at_middle
        else:
            a, at_a = middle, at_middle
    bend = 2 * ((at_b - at_a) / abs(b - a) + (at_b - at_c) / abs(b - c)) / abs(c - a)
    return Peak(b, bend**-0.5 if 0 < bend < math.inf else abs(c - a), at_b)
