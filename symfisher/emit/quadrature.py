"""Integrals over one range, for many parameter points at once.

The range is cut at the integrands' landmarks and halfway between them. Each piece is integrated
in the logarithm of the distance from its landmark, where a peak of any width is a bump of width
about one, and where a power at an end or in a tail decays exponentially.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from flint import acb, arb, ctx

from symfisher.emit import balls, panels
from symfisher.emit import wide as w
from symfisher.emit.landmarks import is_zero, landmarks, shifted_to
from symfisher.emit.lowering import lower
from symfisher.emit.panels import Estimates, Spans
from symfisher.emit.program import Program
from symfisher.emit.sampling import at_node, sample, wanted_bits
from symfisher.emit.wide import Wide
from symfisher.errors import AccuracyError

_BITS = 42
_POINTS_AT_ONCE = 256
_SPANS_AT_ONCE = 256
_EXTRA_SPANS = 1000
_UNBOUNDED_GAP = 2.375  # arbitrary, but unlikely to put a node on a special point


class Pieces(NamedTuple):
    """x = anchor + side·|gap|/2·exp(growth·s) for s >= 0. `sign` is -1 for a reversed range."""

    point: Any
    anchor: Any
    side: Any
    gap: Any
    growth: Any
    sign: Any


class Quadrature:
    """A loop whose values are the integrals of `bodies`, then those of their absolute values."""

    def __init__(
        self,
        bodies: Sequence[sp.Expr],
        x: sp.Symbol,
        start: sp.Expr,
        end: sp.Expr,
        inputs: Sequence[sp.Basic],
    ) -> None:
        self.bodies, self.x, self.inputs = bodies, x, inputs
        self.bounded = (start != -sp.oo, end != sp.oo)
        ends = [limit for limit in (start, end) if not limit.is_infinite]
        inner = [p for p in landmarks(bodies, x) if not any(is_zero(p - e) for e in ends)]
        self.anchors = [*ends, *inner]
        if not ends and not any(anchor.is_real for anchor in inner):
            self.anchors.append(sp.S.Zero)
        self.pairs = list(combinations(range(len(self.anchors)), 2))
        gaps = [self.anchors[j] - self.anchors[i] for i, j in self.pairs]
        # The anchors themselves come last, to tell which of them are real.
        self.geometry = lower([*gaps, sp.Rational(_UNBOUNDED_GAP), *self.anchors], inputs)
        self._programs: dict[int, Program] = {}

    def _program(self, anchor: int) -> Program:
        if anchor not in self._programs:
            t = sp.Dummy("t", real=True)
            moved = shifted_to(sp.Tuple(*self.bodies), self.x, self.anchors[anchor], t)
            self._programs[anchor] = lower(list(moved), [*self.inputs, t])
        return self._programs[anchor]

    def _pieces(self, geometry: Wide) -> tuple[Pieces, Any]:
        """The pieces, and which points have a range. `geometry` is shaped (outputs, points)."""
        count, ends = len(self.anchors), sum(self.bounded)
        real = np.isfinite(geometry.mantissa[-count:])
        order = np.where(geometry.loose, 0, np.nan_to_num(np.sign(geometry.mantissa)))
        beyond = np.zeros((count, *real.shape))  # [i, j] is the sign of anchor j - anchor i
        gap = np.zeros((count, count), int)
        for pair, (i, j) in enumerate(self.pairs):
            beyond[i, j], beyond[j, i] = order[pair], -order[pair]
            gap[i, j] = gap[j, i] = pair
        sign = beyond[0, 1] if ends == 2 else np.ones(real.shape[1])
        inward = [sign, -sign] if ends == 2 else [sign if self.bounded[0] else -sign] * ends
        valid = real[:ends].all(axis=0) & real.any(axis=0)
        active = real & valid & (sign != 0)
        for i in range(count):
            for j in range(i):  # drop repeats, and what lies outside the range
                outside = beyond[j, i] != inward[j] if j < ends else beyond[j, i] == 0
                active[i] &= ~(outside & active[j])
        distance = geometry.log2[gap]
        found = []
        for i, side in np.ndindex(count, 2):
            side = 2 * side - 1
            used = active[i] & (inward[i] == side) if i < ends else active[i]
            ahead = active & (beyond[i] == side)
            nearest = gap[i, np.where(ahead, distance[i], np.inf).argmin(axis=0)]
            is_last = ~ahead.any(axis=0)
            which = np.where(is_last, len(self.pairs), nearest)
            for growth, mask in ((-1, used), (1, used & is_last)):
                at = np.flatnonzero(mask)
                found.append(np.broadcast_arrays(at, i, side, which[at], growth, sign[at]))
        return Pieces(*map(np.concatenate, zip(*found, strict=True))), valid

    def on_arrays(self, inputs: Sequence[Wide], size: int) -> list[Wide]:
        found = [w.wide(np.nan).filled(size) for _ in range(2 * len(self.bodies))]
        for start in range(0, size, _POINTS_AT_ONCE):
            batch = np.arange(start, min(start + _POINTS_AT_ONCE, size))
            parts = self._batch([values.take(batch) for values in inputs], len(batch))
            for values, part in zip(found, parts, strict=True):
                values.put(batch, part)
        return found

    def _batch(self, inputs: Sequence[Wide], size: int) -> list[Wide]:
        geometry = w.stacked(sample(self.geometry, inputs, size, worst=1e-13))
        pieces, valid = self._pieces(geometry)
        if not len(pieces.point):
            return [w.wide(np.where(valid, 0.0, np.nan))] * (2 * len(self.bodies))
        lengths = w.absolute(geometry.take((pieces.gap, pieces.point)))

        def estimate(spans: Spans) -> Estimates:
            shape = (len(spans.piece), len(self.bodies))
            found = Estimates(*np.empty((len(Estimates._fields), *shape)))
            anchors = pieces.anchor[spans.piece]
            for anchor in np.unique(anchors):
                rows = np.flatnonzero(anchors == anchor)
                for some in np.array_split(rows, -(-len(rows) // _SPANS_AT_ONCE)):
                    chosen = Spans(*(part[some] for part in spans))
                    samples = self._samples(self._program(anchor), inputs, pieces, lengths, chosen)
                    for part, new in zip(
                        found, panels.estimates_of_wide(samples, chosen), strict=True
                    ):
                        part[some] = new
            return found

        point, found, converged = panels.refine(estimate, pieces.point, size, _BITS, _EXTRA_SPANS)
        return _added_up(point, found, converged & valid)

    def _samples(
        self, program: Program, inputs: Sequence[Wide], pieces: Pieces, lengths: Wide, spans: Spans
    ) -> Wide:
        nodes = panels.rule_in_doubles()[0]
        s = (spans.start[:, None] + (spans.end - spans.start)[:, None] * nodes).ravel()
        piece = np.repeat(spans.piece, len(nodes))
        half = w.multiply(w.exp(w.wide(pieces.growth[piece] * s)), lengths.take(piece))
        t = Wide(half.mantissa * pieces.side[piece], half.exponent - 1, half.error)
        weight = t._replace(mantissa=half.mantissa * pieces.sign[piece])
        at = [values.take(pieces.point[piece]) for values in inputs]
        values = w.multiply(w.stacked(sample(program, [*at, t], len(s))), weight)
        shape = (len(self.bodies), len(spans.piece), len(nodes))
        return Wide(*(part.reshape(shape).swapaxes(0, 1) for part in values))

    def on_balls(self, inputs: Sequence[acb]) -> list[acb]:
        bits, exact = wanted_bits(), [z.mid() for z in inputs]
        geometry = at_node(self.geometry, exact, bits + 20)
        with np.errstate(all="ignore"):
            pieces, valid = self._pieces(
                w.from_balls(geometry).filled(len(geometry)).take((..., None))
            )
            if not (valid[0] and all(z.is_finite() for z in inputs)):
                raise balls.Undefined
            if not len(pieces.point):
                return [acb(0)] * (2 * len(self.bodies))

            def estimate(spans: Spans) -> Estimates:
                table = np.empty((len(spans.piece), len(self.bodies), 6), object)
                for row, piece, start, end in zip(table, *spans[:3], strict=True):
                    one = Pieces(*(int(part[piece]) for part in pieces))
                    samples = self._ball_samples(exact, one, abs(geometry[one.gap]), start, end)
                    row[:] = [panels.estimates_of_balls(z, start, end) for z in samples]
                return Estimates(table[..., 0], *np.moveaxis(table[..., 1:].astype(float), -1, 0))

            _, found, converged = panels.refine(estimate, pieces.point, 1, bits, 200 + bits)
        if not converged[0]:
            raise AccuracyError("an integral diverges, oscillates too fast or has no value")
        errors = np.logaddexp2.reduce(found.error)
        totals = zip(found.value.sum(axis=0), errors, strict=True)
        masses = [acb(balls.power_of_two(mass)) for mass in np.logaddexp2.reduce(found.mass)]
        return [balls.widened(z, balls.power_of_two(error)) for z, error in totals] + masses

    def _ball_samples(
        self, inputs: list[acb], piece: Pieces, length: arb, start: float, end: float
    ) -> list[list[acb]]:
        bits = wanted_bits()
        rows = []
        for node in panels.rule(min(2 * (bits // 2), 400), ctx.prec)[0]:
            s = node * (arb(end) - start) + start
            distance = (length / 2 * (piece.growth * s).exp()).mid()
            point = [*inputs, acb(piece.side * distance)]
            values = at_node(self._program(piece.anchor), point, bits + 8)
            rows.append([value * distance * piece.sign for value in values])
        return [list(column) for column in zip(*rows, strict=True)]


def _added_up(point: Any, found: Estimates, good: Any) -> list[Wide]:
    order = np.argsort(point, kind="stable")
    value, exponent, mass, error, noise, _ = (part[order].T for part in found)
    radius = np.exp2(np.logaddexp2(error, noise) - exponent)
    mass = np.exp2(mass - exponent)
    terms = [*map(w.with_radius, value, radius, exponent), *map(w.wide, mass, exponent)]
    sums = (w.totals(column, point[order], len(good)) for column in terms)
    return [total._replace(mantissa=np.where(good, total.mantissa, np.nan)) for total in sums]
