"""Sums over the integers: outward from the mode, with Gregory's formula for a long smooth tail."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count, pairwise

from flint import arb

from symfisher.check.effort import Divergent, Effort, Unresolved, log_size
from symfisher.check.integrate.line import MappedLine, climb, fixed, grows, sample
from symfisher.check.integrate.quadrature import Integrand, Tally, column_sums, integrate

SHORT_SUM = 2000  # a careful sum of fewer terms adds them all
_BLOCK = 6
_MOST_TERMS = 50_000


def find_mode(integrand: Integrand, first: float, last: float, start: float) -> int:
    def height(x: float) -> float:
        if not first <= round(x) <= last:
            return -math.inf
        return log_size(integrand.weight(arb(round(x)))[0])

    return int(min(max(round(climb(height, start, 1e15, 1.0).centre), first), last))


class Summation:
    """Adds terms to a tally. `smooth` says that they have a meaning between the integers too."""

    def __init__(self, integrand: Integrand, smooth: bool, tally: Tally, effort: Effort) -> None:
        self._integrand, self._smooth, self._tally, self._effort = integrand, smooth, tally, effort

    def add(self, first: float, last: float) -> None:
        """Add the terms from `first` to `last`, either of which may be infinite."""
        if last - first < (SHORT_SUM if self._effort.careful else 40):
            self._add_each(range(int(first), int(last) + 1))
        elif not self._effort.careful or first == -last == -math.inf:
            self._add_from(min(max(0, first), last), first, last)
        elif math.isinf(last - first):
            self._add_from(last if math.isinf(first) else first, first, last)
        else:  # either end may be the flank of a peak
            middle = (first + last) // 2
            self._add_from(first, first, middle)
            self._add_from(last, middle + 1, last)

    def _add_from(self, start: float, first: float, last: float) -> None:
        mode = find_mode(self._integrand, first, last, start)
        self._walk(mode, last, 1)
        self._walk(mode - 1, first, -1)

    def _terms(self, indices: Iterable[int]) -> list[list[arb]]:
        floor = self._tally.floor
        return [sample(self._integrand.values, arb, arb(k), floor, self._effort) for k in indices]

    def _add_each(self, indices: range) -> list[arb]:
        """Add some terms, and give the sums of their absolute values."""
        nothing = [arb(0)] * self._integrand.count
        rows = [nothing, *self._terms(indices)]
        sizes = [sum(map(abs, column)) for column in zip(*rows, strict=True)]
        self._tally.weigh(sizes)
        self._tally.add(column_sums(rows), nothing)
        return sizes

    def _walk(self, start: int, end: float, side: int) -> None:
        if self._effort.careful:
            self._require_summable(end, side)
        checkpoint, before = 3 * self._effort.bits, math.inf
        for done in range(0, _MOST_TERMS, _BLOCK):
            here = start + side * done
            left = (end - here) * side + 1
            if done >= checkpoint and left > 4 * checkpoint:
                checkpoint *= 3
                self._require_summable(end, side)
                if self._smooth and self._add_tail(here, end, side):
                    return
            sizes = self._add_each(range(here, here + side * int(min(left, _BLOCK)), side))
            if left <= _BLOCK:
                return
            seen = done > 40 or any(size > 0 for size in self._tally.sizes)
            # Terms that are tiny but hardly fall still add up, as beside a very wide peak.
            fall, before = before - log_size(sizes[0]), log_size(sizes[0])
            blocks = min(left, _BLOCK / max(fall, 1e-300)) if done and math.isfinite(fall) else 0
            is_known = done > 0 or sizes[0].is_zero()
            if seen and is_known and self._tally.negligible(sizes, 16 * max(done + _BLOCK, blocks)):
                rest = [size * self._tally.tolerance / 16 for size in self._tally.sizes]
                self._tally.add([arb(0)] * len(rest), rest)
                return
        raise Unresolved("the sum did not converge")

    def _alternates(self, index: int) -> bool:
        return self._integrand.weight(arb(index))[0] * self._integrand.weight(arb(index + 1))[0] < 0

    def _require_summable(self, end: float, side: int) -> None:
        if math.isfinite(end) or self._alternates(side * 1000):
            return
        if grows(self._integrand.values, MappedLine(None, None), side, self._effort, True):
            raise Divergent("the sum diverges")

    def _add_tail(self, start: int, end: float, side: int) -> bool:
        """Add all that is left as an integral with end corrections, if those converge."""
        if math.isinf(end) and self._alternates(start):  # Euler's transformation
            tail = self._differences(start, side, (arb(0.5) ** k for k in count(1)), 1)
            if tail:
                self._tally.add(*tail)
            return tail is not None
        margin = 3 * self._effort.bits
        stop = None if math.isinf(end) else int(end) - side * margin
        corrections = [self._differences(start, side, _gregory_weights(), -1)]
        if stop is not None:
            corrections.append(self._differences(stop, -side, _gregory_weights(), -1))
        if None in corrections:
            return False
        ends = (fixed(start), None if stop is None else fixed(stop))
        with suppress(Unresolved):  # the terms may have no value between the integers
            integrate(self._integrand, [MappedLine(*ends[::side])], self._tally, self._effort)
            for correction in filter(None, corrections):
                self._tally.add(*correction)
            if stop is not None:
                self._add_each(range(stop + side, int(end) + side, side))
            return True
        return False

    def _differences(
        self, start: int, side: int, weights: Iterator[arb], sign: int
    ) -> tuple[list[arb], list[arb]] | None:
        """A series in the repeated differences (or, for sign 1, sums) of terms, with its error."""
        rows = self._terms(range(start, start + side * (self._effort.bits // 3 + 4), side))
        terms = []
        for weight in weights:
            terms.append([weight * value for value in rows[0]])
            if len(terms) > 2 and all(self._tally.negligible(term) for term in terms[-2:]):
                return column_sums(terms), [4 * term for term in terms[-2]]
            rows = [[b + sign * a for a, b in zip(*pair, strict=True)] for pair in pairwise(rows)]
            if not rows:
                break
        return None


def _gregory_weights() -> Iterator[arb]:
    """The coefficients of z / log(1 + z) after the first."""
    known = [arb(1)]
    while True:
        known.append(sum(g * (-1) ** k / (k + 2) for k, g in enumerate(reversed(known))))
        yield known[-1]
