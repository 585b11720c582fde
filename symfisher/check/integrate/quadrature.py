"""Double-exponential quadrature, centred and scaled on the mass."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from flint import arb

from symfisher.check.effort import Divergent, Effort, Unresolved, log_size, widened
from symfisher.check.integrate.line import (
    Curve,
    End,
    MappedLine,
    Peak,
    climb,
    fixed,
    grid,
    grows,
    sample,
)


@dataclass(frozen=True)
class Integrand:
    """Several functions of one variable. `weight` gives the first alone: it locates the mass."""

    values: Curve
    weight: Curve
    count: int


class Tally:
    """Running totals, with the totals of absolute values that errors are measured against."""

    def __init__(self, count: int, effort: Effort) -> None:
        self.totals = [arb(0)] * count
        self.sizes = [arb(0)] * count
        self.tolerance = effort.tolerance

    @property
    def floor(self) -> arb:
        return (sum(self.sizes) * self.tolerance / 4096).mid()

    def weigh(self, terms: Sequence[arb]) -> None:
        self.sizes = [size + abs(term.mid()) for size, term in zip(self.sizes, terms, strict=True)]

    def add(self, terms: Sequence[arb], errors: Sequence[arb]) -> None:
        self.totals = [
            widened(total + term, error)
            for total, term, error in zip(self.totals, terms, errors, strict=True)
        ]

    def share(self, terms: Sequence[arb]) -> arb:
        """The largest ratio of a term to its total, leaving out what is mere rounding."""
        ratios = [
            (term.abs_lower() / size).mid() if size > 0 else arb(1)
            for term, size in zip(terms, self.sizes, strict=True)
            if not term.contains(0)
        ]
        return max(ratios, default=arb(0))

    def negligible(self, terms: Sequence[arb], factor: float = 64) -> bool:
        return self.share(terms) * factor < self.tolerance


def column_sums(rows: Sequence[Sequence[arb]]) -> list[arb]:
    return [sum(column) for column in zip(*rows, strict=True)]


def integrate(
    integrand: Integrand, lines: Sequence[MappedLine], tally: Tally, effort: Effort
) -> None:
    """Add the integrals over some intervals, the heaviest first so that the others can be rough."""
    rules = [_Rule(integrand, line, tally, effort) for line in lines]
    for rule in sorted(rules, key=lambda rule: -rule.peak.height):
        rule.run()


def _height(weight: Curve, line: MappedLine, u: float) -> float:
    """The logarithm of the mass per unit of the line's coordinate, or of x if there is no end."""
    end, offset, slope = (arb, arb(u), arb(1)) if line.is_whole else line.place(arb(u))
    return log_size(weight((end() + offset).mid())[0] * slope)


def find_peak(weight: Curve, line: MappedLine, start: float) -> Peak:
    return climb(partial(_height, weight, line), start, 1e30 if line.is_whole else 600, 0)


class _Rule:
    """The trapezoid rule in t, where the line's coordinate is linear in sinh t."""

    def __init__(
        self, integrand: Integrand, line: MappedLine, tally: Tally, effort: Effort
    ) -> None:
        self._integrand, self._line, self._tally, self._effort = integrand, line, tally, effort
        self._whole = line.is_whole
        heavy = self._scan() if effort.careful and not self._whole else [0.0371]
        self.peak = find_peak(integrand.weight, line, heavy[0])
        self._centre = arb(self.peak.centre)
        self._covered = (min(heavy), max(heavy)) if len(heavy) > 1 else (math.inf, -math.inf)
        self._width = arb(3 * self.peak.width if self._whole else min(2 * self.peak.width, 2.0))
        self._origin = fixed(self._centre)
        self._floor = tally.floor

    def _scan(self) -> list[float]:
        """The coordinates on a grid where the mass counts, the heaviest first."""
        heights = {u: _height(self._integrand.weight, self._line, u) for u in grid(1.0)}
        lowest = max(heights.values()) - self._effort.bits
        return sorted((u for u in heights if heights[u] >= lowest), key=lambda u: -heights[u])

    def run(self) -> None:
        if self._effort.careful:
            for side in (-1, 1):
                self._require_integrable(side)
        step = 0.5
        rows = [self._term(0.0)]
        self._tally.weigh(rows[0])
        first, last = (self._walk(side, rows) for side in (-step, step))
        estimate = [total * step for total in column_sums(rows)]
        for level in range(9):
            rows = [self._term(first + step * (k + 0.5)) for k in range(int((last - first) / step))]
            step /= 2
            changes = [
                new * step - old / 2 for new, old in zip(column_sums(rows), estimate, strict=True)
            ]
            estimate = [old + change for old, change in zip(estimate, changes, strict=True)]
            share = self._tally.share(changes)
            # Halving the step about doubles the correct digits.
            error = share if self._effort.careful else share * share.sqrt()
            if error < self._tally.tolerance and (level or share < self._tally.tolerance):
                error = error + self._tally.tolerance / 64
                self._tally.add(estimate, [error * size for size in self._tally.sizes])
                return
            if level > 4 and share > 1e-3:
                break
            first, last = self._trimmed(first, last, rows, step)
        raise Unresolved("the quadrature did not converge")

    def _trimmed(
        self, first: float, last: float, rows: list[list[arb]], step: float
    ) -> tuple[float, float]:
        if self._effort.careful:
            return first, last
        if first < -1 and self._tally.negligible(rows[0]):
            first += step
        if last > 1 and self._tally.negligible(rows[-1]):
            last -= step
        return first, last

    def _walk(self, step: float, rows: list[list[arb]]) -> float:
        """Go outward until the terms no longer count."""
        tested = self._effort.careful
        for k in range(1, 2 * self._effort.bits + 20):
            u = float(self._coordinate(arb(k * step).sinh()))
            if not tested and abs(u - float(self._coordinate(arb(0)))) > 60:
                tested = True
                self._require_integrable(1 if step > 0 else -1)
            rows.append(self._term(k * step))
            self._tally.weigh(rows[-1])
            self._floor = self._tally.floor
            beyond = u > self._covered[1] if step > 0 else u < self._covered[0]
            if k >= 3 and beyond and self._tally.negligible(rows[-1]):
                return k * step
        raise Unresolved("the integrand decays too slowly")

    def _require_integrable(self, side: int) -> None:
        if grows(self._integrand.values, self._line, side, self._effort):
            raise Divergent("the integral diverges")

    def _coordinate(self, stretch: arb) -> arb:
        return stretch / 2 if self._whole else self._centre + self._width * stretch

    def _place(self, t: float) -> tuple[End, arb, arb]:
        stretch, rate = arb(t).sinh_cosh()
        end, offset, slope = self._line.place(self._coordinate(stretch))
        if self._whole:
            return self._origin, offset * self._width, slope * self._width * rate / 2
        return end, offset, slope * self._width * rate

    def _term(self, t: float) -> list[arb]:
        end, offset, slope = self._place(t)
        values = sample(self._integrand.values, end, offset, self._floor / slope, self._effort)
        return [value * slope for value in values]
