"""How the range of an integral is cut into pieces, each measured from one anchor."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symfisher.evaluate.accuracy.extended_range.numbers import LN2, Extended
from symfisher.evaluate.integrate.breakpoints import breakpoints, crests, is_zero
from symfisher.program.loops import Total

_WIDEST = 1100  # the binary logarithm of a gap that is still a double
_UNBOUNDED_GAP = sp.Rational(19, 8)  # arbitrary, but unlikely to put a node on a special point


class Pieces(NamedTuple):
    """x = anchor + side·|gap|/2·exp(growth·s) for s >= 0. `sign` is -1 for a reversed range.

    Where growth is 0, the piece is the whole gap: x = anchor + side·|gap|·s for 0 <= s <= 1.
    Up to s = `reach`, the distance from the anchor has not yet passed the scale of every gap.
    """

    point: Any
    anchor: Any
    side: Any
    gap: Any
    growth: Any
    sign: Any
    reach: Any


class Cuts:
    """The anchors are the range's finite ends, then the breakpoints, then the `peaks`.

    The program `geometry` gives the gap between each pair of them, cancelled symbolically. Then
    come a stand-in for an infinite gap, and the anchors themselves, to tell which are real.
    """

    def __init__(self, total: Total, peaks: Sequence[sp.Symbol] = ()) -> None:
        bodies, x, start, end = total.bodies, total.variable, total.start, total.end
        ends = [limit for limit in (start, end) if not limit.is_infinite]
        marks = breakpoints(bodies, x) + (crests(bodies, x, start, end) if len(ends) == 2 else [])
        inner = [p for p in marks if not any(is_zero(p - e) for e in ends)]
        self.ends, self.has_start = len(ends), start != -sp.oo
        self.anchors = [*ends, *inner]
        if not ends and not any(anchor.is_real for anchor in inner):
            self.anchors.append(sp.S.Zero)
        self.anchors += peaks
        self.pairs = list(combinations(range(len(self.anchors)), 2))
        gaps = [self.anchors[j] - self.anchors[i] for i, j in self.pairs]
        self.geometry = total.lower([*gaps, _UNBOUNDED_GAP, *self.anchors], [*total.inputs, *peaks])

    def pieces(self, geometry: Extended) -> tuple[Pieces, Any]:
        """The pieces, and which points have a range. `geometry` is shaped (outputs, points)."""
        beyond, gap = self._order(geometry)
        real = np.isfinite(geometry.mantissa[-len(self.anchors) :])
        sign = beyond[0, 1] if self.ends == 2 else np.ones(real.shape[1])
        inward = [sign, -sign] if self.has_start else [-sign]
        valid = real[: self.ends].all(axis=0) & real.any(axis=0)
        active = real & valid & (sign != 0)
        for j, i in self.pairs:  # drop repeats, and what lies outside the range
            outside = beyond[j, i] != inward[j] if j < self.ends else beyond[j, i] == 0
            active[i] &= ~(outside & active[j])
        distance, found = geometry.log2[gap], []
        gaps = geometry.log2[: len(self.pairs) + 1]
        known = np.where(abs(gaps) < _WIDEST, gaps, 0)
        scales = {-1: known.min(axis=0), 1: known.max(axis=0)}
        for i, side in product(range(len(self.anchors)), (-1, 1)):
            used = active[i] & (inward[i] == side) if i < self.ends else active[i]
            ahead = active & (beyond[i] == side)
            nearest = gap[i, np.where(ahead, distance[i], np.inf).argmin(axis=0)]
            is_last = ~ahead.any(axis=0)
            which = np.where(is_last, len(self.pairs), nearest)
            for growth, mask in ((-1, used), (1, used & is_last)):
                at = np.flatnonzero(mask)
                reach = np.ceil(abs(scales[growth][at] - known[which[at], at]) * LN2)
                found.append(np.broadcast_arrays(at, i, side, which[at], growth, sign[at], reach))
        return Pieces(*map(np.concatenate, zip(*found, strict=True))), valid

    def _order(self, geometry: Extended) -> tuple[Any, Any]:
        """At [i, j]: the sign of anchor j minus anchor i, and the place of that gap."""
        count, size = len(self.anchors), geometry.mantissa.shape[1]
        signs = np.where(geometry.loose, 0, np.nan_to_num(np.sign(geometry.mantissa)))
        beyond, gap = np.zeros((count, count, size)), np.zeros((count, count), int)
        for pair, (i, j) in enumerate(self.pairs):
            beyond[i, j], beyond[j, i] = signs[pair], -signs[pair]
            gap[i, j] = gap[j, i] = pair
        return beyond, gap
