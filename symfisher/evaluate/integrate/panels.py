"""Adaptive Clenshaw-Curtis quadrature over 0 <= s < oo, on many pieces at once."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from flint import acb, arb, ctx

from symfisher.evaluate.accuracy.extended_range import numbers as w
from symfisher.evaluate.integrate.cuts import Pieces
from symfisher.program.constants import log2_of
from symfisher.program.instructions import ROUNDOFF

ORDER = 32
_FIRST_EDGES = (0.0, 2.0, 6.0, 16.0, 40.0)
_WIDEST = 32  # within reach of a scale, where a bump could hide between the nodes
_FARTHEST = 1e8
_LARGEST = 2.0**45  # a binary exponent; beyond it, comparing logarithms means little
_NARROWEST = 2.0**-48


class Spans(NamedTuple):
    """Intervals of s. The outermost one of a piece is `open`, as more lies beyond it."""

    piece: Any
    start: Any
    end: Any
    open: Any


class Estimates(NamedTuple):
    """One row for each span and one column for each integrand.

    The integral is value·2**exponent. The others are binary logarithms: `mass` of the integral of
    the absolute value, `error` of the rule's error, `noise` of the error in the integrand's
    values, and `tail` of what may lie beyond the span.
    """

    value: Any
    exponent: Any
    mass: Any
    error: Any
    noise: Any
    tail: Any


def rows(record: Any, index: Any) -> Any:
    return type(record)(*(part[index] for part in record))


def _joined(*records: Any) -> Any:
    return type(records[0])(*map(np.concatenate, zip(*records, strict=True)))


def refine(
    estimate: Callable[[Spans], Estimates], pieces: Pieces, count: int, bits: int, budget: int
) -> tuple[Any, Estimates, Any]:
    """Split and extend spans until each is `bits` below its integral's mass, or lost in noise.

    Each piece belongs to one of `count` points. Returns the point of each span, its
    estimates with the tail included in the error, and which points converged.
    """
    owners, edges = pieces.point, np.array(_FIRST_EDGES)
    piece, slot = np.divmod(np.arange(len(owners) * (len(edges) - 1)), len(edges) - 1)
    spans = Spans(piece, edges[slot], edges[slot + 1], slot == len(edges) - 2)
    found, failed = estimate(spans), np.zeros(count, bool)
    allowance = budget + 16 * np.bincount(owners, minlength=count)
    while True:
        point = owners[spans.piece]
        mass = np.full((count, found.mass.shape[1]), -np.inf)
        np.logaddexp2.at(mass, point, np.maximum(found.mass, found.noise))
        target = mass[point] - bits
        split = (found.error > np.maximum(target, found.noise + 2)).any(axis=1)
        split |= (spans.start < pieces.reach[spans.piece] + 8) & (spans.end - spans.start > _WIDEST)
        is_short = spans.end < pieces.reach[spans.piece] + 8
        extend = spans.open & (is_short | (found.tail > target).any(axis=1))
        stuck = ~(np.maximum(found.mass, found.noise) < _LARGEST).all(axis=1)
        stuck |= np.isnan(found.error).any(axis=1)
        stuck |= split & (spans.end - spans.start < _NARROWEST * spans.end)
        failed[point[stuck | (extend & (spans.end > _FARTHEST))]] = True
        failed |= np.bincount(point, minlength=count) > allowance
        is_noise = (found.noise > w.OVERFLOW) & (found.noise > mass[point] - 4)
        failed[point[is_noise.any(axis=1)]] = True
        split, extend = split & ~failed[point], extend & ~failed[point]
        if not (split | extend).any():
            tail = np.where(spans.open[:, None], found.tail, -np.inf)
            return point, found._replace(error=np.logaddexp2(found.error, tail)), ~failed
        spans = spans._replace(open=spans.open & ~extend)
        fresh = _successors(rows(spans, split), rows(spans, extend))
        spans = _joined(rows(spans, ~split), fresh)
        found = _joined(rows(found, ~split), estimate(fresh))


def _successors(split: Spans, extended: Spans) -> Spans:
    middle = (split.start + split.end) / 2
    return _joined(
        split._replace(end=middle, open=np.zeros_like(split.open)),
        split._replace(start=middle),
        Spans(extended.piece, extended.end, 2.5 * extended.end, np.ones_like(extended.open)),
    )


@lru_cache(maxsize=16)
def rule(order: int, precision: int) -> tuple[list[arb], list[list[arb]]]:
    """Nodes on [0, 1], and rows of weights: the integral's, then four last Chebyshev terms'."""
    with ctx.workprec(precision):
        cosines = [(arb(j) / order).cos_pi() for j in range(2 * order)]

        def coefficient(k: int) -> list[arb]:
            row = [2 * cosines[j * k % (2 * order)] / order for j in range(order + 1)]
            return [row[0] / 2, *row[1:-1], row[-1] / 2]

        weights = [arb(0)] * (order + 1)
        for k in range(0, order + 1, 2):
            share = arb(1) / (1 - k * k) / (2 if k in (0, order) else 1)
            weights = [total + share * c for total, c in zip(weights, coefficient(k), strict=True)]
        nodes = [((1 - cosine) / 2).mid() for cosine in cosines[: order + 1]]
        return nodes, [weights, *(coefficient(order - k) for k in range(4))]


@lru_cache(maxsize=1)
def rule_in_doubles() -> tuple[Any, Any]:
    nodes, weights = rule(ORDER, 100)
    return np.array(nodes, dtype=float), np.array(weights, dtype=float)


def _tail(upper_bounds: Any, least_last: Any, start: Any, end: Any) -> Any:
    """A bound on the rest if it falls at least as 1/s².

    It is infinite unless the integrand falls faster than 1/s, as a divergence may be very faint.
    """
    last = upper_bounds[..., -4:].max(axis=-1)
    fall = 1.1 * np.log2(np.divide(end, start))
    diverging = least_last > upper_bounds[..., :-4].max(axis=-1) - fall
    return np.where(diverging, np.inf, last + np.log2(end))


def _lost_in_gaps(upper_bounds: Any, gaps: Any, start: Any, end: Any) -> Any:
    """The error of taking gaps as zero, which is small only where the integrand has died away.

    A span that is all gaps is answered for by its neighbour, with which it shares a node.
    """
    beside = np.zeros_like(gaps)
    for shift in (1, 2, 3):
        beside[..., shift:] |= gaps[..., :-shift]
        beside[..., :-shift] |= gaps[..., shift:]
    lost = np.where(beside, upper_bounds, -np.inf).max(axis=-1) + np.log2(16 * end)
    return np.where(gaps[..., 0] & (start == 0), np.nan, lost)


def estimates_of_extended(samples: w.Extended, gaps: Any, spans: Spans) -> Estimates:
    """`samples` and `gaps` have the shape (spans, integrands, nodes)."""
    samples = w.choose(gaps, w.extended(0.0), samples) if gaps.any() else samples
    ends = spans.start[:, None], spans.end[:, None]
    weights = rule_in_doubles()[1]
    width = (spans.end - spans.start)[:, None]
    reach = samples.exponent + samples.error / w.LN2
    top = np.ceil(reach.max(axis=-1))
    values = w.shifted(samples.mantissa, samples.exponent - top[..., None])
    noise = samples.error_below(top[..., None]) + 4 * ROUNDOFF * abs(values)
    sums = values @ weights.T
    sizes = abs(values) @ weights[0], abs(sums[..., 1:]).max(axis=-1), noise @ weights[0]
    bounds = samples.log2 + samples.error / w.LN2
    mass, error, noise = (np.log2(size * width) + top for size in sizes)
    last = samples.take((..., -1))
    least = np.where(last.loose, -np.inf, last.log2 - last.error / w.LN2)
    if gaps.any():
        error = np.maximum(error, _lost_in_gaps(bounds, gaps, *ends))
    return Estimates(sums[..., 0] * width, top, mass, error, noise, _tail(bounds, least, *ends))


def estimates_of_balls(samples: list[acb], start: float, end: float) -> tuple[Any, ...]:
    """One entry of Estimates. A sample that is not finite is a gap."""
    gaps = np.array([not z.is_finite() for z in samples])
    samples = [z if z.is_finite() else acb(0) for z in samples]
    width, weights = arb(end) - start, rule(len(samples) - 1, ctx.prec)[1]
    value, *last = (
        width * sum(c * z for c, z in zip(row, samples, strict=True)) for row in weights
    )
    mass = width * sum(c * abs(z.mid()) for c, z in zip(weights[0], samples, strict=True))
    bounds = np.array([log2_of(abs(z)) for z in samples])
    errors = [_lost_in_gaps(bounds, gaps, start, end), *(log2_of(abs(c.mid())) for c in last)]
    tail = _tail(bounds, log2_of(samples[-1].abs_lower()), start, end)
    return value, 0, log2_of(mass), np.max(errors), log2_of(value.rad()), tail
