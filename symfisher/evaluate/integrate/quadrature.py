"""Integrals over one range, for many parameter points at once.

The range is cut at the integrands' breakpoints and peaks, and halfway between them. Each piece is
integrated in the logarithm of the distance from its breakpoint, where a peak of any width is a bump
of width about one, and where a power at an end or in a tail decays exponentially.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import takewhile
from typing import Any

import numpy as np
import sympy as sp
from flint import acb, arb, ctx

from symfisher.errors import AccuracyError
from symfisher.evaluate.accuracy.extended_range import numbers as w
from symfisher.evaluate.accuracy.extended_range.interpreter import run_extended
from symfisher.evaluate.accuracy.extended_range.numbers import Extended
from symfisher.evaluate.integrate import panels
from symfisher.evaluate.integrate.breakpoints import shifted_to
from symfisher.evaluate.integrate.complements import either_way
from symfisher.evaluate.integrate.cuts import Cuts, Pieces
from symfisher.evaluate.integrate.kernel import Kernel
from symfisher.evaluate.integrate.logarithms import in_logarithms
from symfisher.evaluate.integrate.nodes import (
    NEGLIGIBLE,
    at_node,
    batches,
    is_gap,
    require_real,
    sample,
    sample_with_gaps,
    wanted_bits,
)
from symfisher.evaluate.integrate.panels import Estimates, Spans
from symfisher.evaluate.integrate.product_rule import ProductRule
from symfisher.evaluate.integrate.scan import Scan
from symfisher.evaluate.integrate.trapezoid import Trapezoid
from symfisher.program import balls
from symfisher.program.budget import spend
from symfisher.program.instructions import Program
from symfisher.program.loops import Total
from symfisher.program.rewrites import stable_form

_BITS = 42
_EXTRA_SPANS = 1000
_STEPS_FOR_A_ROUND = 600


class Quadrature:
    """Finds the values of a Total of integrals."""

    def __init__(self, total: Total) -> None:
        self._count, self._rule = len(total.bodies), cache(partial(_Rule, total))
        self._total = total
        self._product = ProductRule(total) if ProductRule.takes(total) else None

    @cached_property
    def _scan(self) -> Scan:
        return Scan(self._total, self._rule(0).cuts.anchors)

    @cached_property
    def _quick_scan(self) -> Scan:
        """A sum such as 1 - exp(t) is one factor, and a lone peak cannot hide from this rule."""
        self._rule(0).in_doubles(0)  # it may refuse, which saves the scan
        bodies = (b.replace(lambda part: part.is_Add, stable_form) for b in self._total.bodies)
        return Scan(replace(self._total, bodies=tuple(bodies)), self._rule(0).cuts.anchors)

    def on_arrays(self, inputs: Sequence[Extended], size: int) -> list[Extended]:
        if self._product:
            each = (self._product.at(w.taken(inputs, k), _BITS) for k in range(size))
            if len(quick := list(filter(None, takewhile(bool, each)))) == size:
                return [w.stacked(quick).take((..., j)) for j in range(2 * self._count)]
        return self._by_peaks(_Rule.on_arrays, self._scan, inputs, size)

    def quickly(self, inputs: Sequence[Extended], size: int) -> list[Extended]:
        return self._by_peaks(_Rule.quickly, self._quick_scan, inputs, size)

    def _by_peaks(
        self, method: Callable[..., Extended], scan: Scan, inputs: Sequence[Extended], size: int
    ) -> list[Extended]:
        found = w.extended(np.nan).filled((2 * self._count, size))
        places = scan.places(inputs, size, _BITS)
        counts, converges = np.isfinite(places).sum(axis=0), ~np.isinf(places).any(axis=0)
        for count in np.unique(counts[converges]).tolist():
            some = np.flatnonzero(converges & (counts == count))
            at = w.taken([*inputs, *map(w.extended, places[:count])], some)
            found.put((..., some), method(self._rule(count), at, len(some)))
        return [found.take(j) for j in range(len(found.mantissa))]

    @np.errstate(all="ignore")
    def on_balls(self, inputs: Sequence[acb]) -> list[acb]:
        places = self._scan.places(w.at_one_point([z.mid() for z in inputs]), 1, wanted_bits())
        if np.isinf(places).any():
            raise AccuracyError("an integral has a pole inside its range, or a train of spikes")
        cuts = places[np.isfinite(places)].tolist()
        return self._rule(len(cuts)).on_balls([*inputs, *map(acb, cuts)])


class _Rule:
    """The integrals, given the places of so many peaks after the other inputs."""

    def __init__(self, total: Total, peaks: int) -> None:
        self._places = [sp.Dummy("peak", real=True) for _ in range(peaks)]
        self._total, self.bodies, self.cuts = total, total.bodies, Cuts(total, self._places)
        self._program = cache(self._from_anchor)
        self.in_doubles = cache(self._in_doubles)

    def _from_anchor(self, anchor: int, form: Callable[[Any], Any] = lambda body: body) -> Program:
        total, t = self._total, sp.Dummy("t", real=True)
        moved = shifted_to(sp.Tuple(*self.bodies), total.variable, self.cuts.anchors[anchor], t)
        bodies = [form(either_way(body)) for body in moved]
        return total.lower(bodies, [*total.inputs, *self._places, t])

    def _in_doubles(self, anchor: int) -> tuple[Program, Kernel]:
        program = self._from_anchor(anchor, in_logarithms)
        return program, Kernel(program, is_integrand=True)

    def quickly(self, inputs: Sequence[Extended], size: int) -> Extended:
        geometry = w.stacked(run_extended(self.cuts.geometry, inputs, size))
        is_rough = (np.isfinite(geometry.mantissa) & (geometry.error > 1e-13)).any(axis=0)
        if len(rough := np.flatnonzero(is_rough)):
            redone = sample(self.cuts.geometry, w.taken(inputs, rough), len(rough), worst=1e-13)
            geometry.put((..., rough), w.stacked(redone))
        pieces, valid = self.cuts.pieces(geometry)
        gaps = geometry.take(slice(len(self.cuts.pairs) + 1))
        rule = Trapezoid(self.in_doubles, inputs, pieces, gaps)
        return rule.totals(len(self.bodies), valid, _BITS)

    def on_arrays(self, inputs: Sequence[Extended], size: int) -> Extended:
        found = w.extended(np.nan).filled((2 * len(self.bodies), size))
        # Nesting multiplies the cost, so an inner integral first tries its range in one span.
        first = [self._at_once] if self._total.is_inner and self.cuts.ends == 2 else []
        for method in (*first, self._adaptively):
            for batch in batches(np.flatnonzero(np.isnan(found.mantissa).any(axis=0))):
                at = w.taken(inputs, batch)
                geometry = w.stacked(sample(self.cuts.geometry, at, len(batch), worst=1e-13))
                found.put((..., batch), method(at, geometry, *self.cuts.pieces(geometry)))
        return found

    def _at_once(
        self, inputs: Sequence[Extended], geometry: Extended, pieces: Pieces, valid: Any
    ) -> Extended:
        plain = valid & (np.bincount(pieces.point, minlength=len(valid)) == 2)
        whole = panels.rows(pieces, plain[pieces.point] & (pieces.anchor == 0))
        whole, zeros = whole._replace(growth=0 * whole.growth), np.zeros(len(whole.point))
        spans = Spans(np.arange(len(zeros)), zeros, zeros + 1, zeros > 0)
        found = self._estimates(inputs, geometry, whole, spans)
        plain[whole.point] = (found.error <= found.mass - _BITS).all(axis=1)
        return _added_up(whole.point, found, plain)

    def _adaptively(
        self, inputs: Sequence[Extended], geometry: Extended, pieces: Pieces, valid: Any
    ) -> Extended:
        estimate = partial(self._estimates, inputs, geometry, pieces)
        point, found, good = panels.refine(estimate, pieces, len(valid), _BITS, _EXTRA_SPANS)
        return _added_up(point, found, good & valid)

    def _estimates(
        self, inputs: Sequence[Extended], geometry: Extended, pieces: Pieces, spans: Spans
    ) -> Estimates:
        found = Estimates(*np.empty((len(Estimates._fields), len(spans.piece), len(self.bodies))))
        anchors = pieces.anchor[spans.piece]
        for anchor in np.unique(anchors):
            for some in batches(np.flatnonzero(anchors == anchor)):
                chosen = panels.rows(spans, some)
                samples = self._samples(self._program(anchor), inputs, geometry, pieces, chosen)
                estimates = panels.estimates_of_extended(*samples, chosen)
                for part, new in zip(found, estimates, strict=True):
                    part[some] = new
        return found

    def _samples(
        self,
        program: Program,
        inputs: Sequence[Extended],
        geometry: Extended,
        pieces: Pieces,
        spans: Spans,
    ) -> tuple[Extended, Any]:
        """The weighted integrands and their gaps, shaped (spans, integrands, nodes)."""
        nodes = panels.rule_in_doubles()[0]
        s = (spans.start[:, None] + (spans.end - spans.start)[:, None] * nodes).ravel()
        at = panels.rows(pieces, np.repeat(spans.piece, len(nodes)))
        length = w.absolute(geometry.take((at.gap, at.point)))
        scale = w.multiply(w.exp(w.extended(at.growth * s)), length)
        is_whole = at.growth == 0
        t = w.multiply(scale, w.extended(at.side * np.where(is_whole, s, 0.5)))
        weight = w.multiply(scale, w.extended(at.sign * np.where(is_whole, 1, 0.5)))
        spend(_STEPS_FOR_A_ROUND + len(s) * (1 + len(self.bodies)) / 5)
        found, gaps = sample_with_gaps(program, [*w.taken(inputs, at.point), t], len(s))
        values = w.multiply(w.stacked(found), weight)
        shape = (len(self.bodies), len(spans.piece), len(nodes))
        *parts, gaps = (part.reshape(shape).swapaxes(0, 1) for part in (*values, gaps))
        samples = Extended(*parts)
        if program.has_loops:
            gaps = _lost_in_tail(samples, s.reshape(-1, 1, len(nodes)), spans.piece, pieces)
        return samples, gaps

    def on_balls(self, inputs: Sequence[acb]) -> list[acb]:
        bits, exact = wanted_bits(), [z.mid() for z in inputs]
        geometry = at_node(self.cuts.geometry, exact, bits + 20)
        rough = w.from_balls(geometry).filled(len(geometry))
        pieces, valid = self.cuts.pieces(rough.take((..., None)))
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

        _, found, converged = panels.refine(estimate, pieces, 1, bits, 200 + bits)
        if not converged[0]:
            raise AccuracyError("an integral diverges, oscillates too fast or has no value")
        errors = np.logaddexp2.reduce(found.error)
        totals = zip(found.value.sum(axis=0), errors, strict=True)
        masses = [acb(balls.power_of_two(mass)) for mass in np.logaddexp2.reduce(found.mass)]
        return [balls.widened(z, balls.power_of_two(error)) for z, error in totals] + masses

    def _ball_samples(
        self, inputs: list[acb], piece: Pieces, length: arb, start: float, end: float
    ) -> list[list[acb]]:
        bits, program, rows = wanted_bits(), self._program(piece.anchor), []
        for node in panels.rule(min(2 * (bits // 2), 400), ctx.prec)[0]:
            s = node * (arb(end) - start) + start
            distance = (length / 2 * (piece.growth * s).exp()).mid()
            point = [*inputs, acb(piece.side * distance)]
            spend(30 * (1 + len(self.bodies)))
            values = require_real(program, at_node(program, point, bits + 8))
            if program.has_loops and not all(z.is_finite() for z in values):
                raise AccuracyError("an inner integral or sum has no value")
            if not program.has_loops:
                values = [acb("nan") if is_gap(z) else z for z in values]
            rows.append([z * distance * piece.sign for z in values])
        return [list(column) for column in zip(*rows, strict=True)]


def _lost_in_tail(samples: Extended, s: Any, piece: Any, pieces: Pieces) -> Any:
    """The nodes at which an inner total is out of reach, after an infinite tail has died away."""
    is_faint = (samples.mantissa != 0) & (samples.log2 < NEGLIGIBLE)
    first = np.full((len(pieces.point), is_faint.shape[1]), np.inf)
    np.minimum.at(first, piece, np.where(is_faint, s, np.inf).min(axis=-1))
    first[pieces.growth <= 0] = np.inf
    return np.isnan(samples.mantissa) & (s > first[piece, :, None])


def _added_up(point: Any, found: Estimates, good: Any) -> Extended:
    order = np.argsort(point, kind="stable")
    value, exponent, mass, error, noise, _ = (part[order].T for part in found)
    radius = np.exp2(np.logaddexp2(error, noise) - exponent)
    mass = np.exp2(mass - exponent)
    terms = [*map(w.with_radius, value, radius, exponent), *map(w.extended, mass, exponent)]
    sums = w.stacked([w.totals(column, point[order], len(good)) for column in terms])
    return sums._replace(mantissa=np.where(good, sums.mantissa, np.nan))
