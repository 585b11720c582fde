"""Integrals over several variables in doubles, on a product grid that follows the mass.

The range is cut at its linear kinks. Each axis is centred and scaled anew for every value of the
axes outside it. What this quick route cannot settle is left to nested quadrature in balls.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from flint import arb

from symfisher.check.effort import Effort, Point, Unresolved
from symfisher.check.integrate.doubles import Doubles, logarithm
from symfisher.check.integrate.quadrature import column_sums
from symfisher.check.integrate.region import Axis, Integrator
from symfisher.check.numbers.derivatives import ChainRule
from symfisher.check.numbers.tape import Node, Tape

Observed = dict[Hashable, np.ndarray]

_MOST_BITS, _SHORT_SUM = 44, 16
_MOST_NODES = 1_200_000
_STENCIL = np.array([-1.0, 0.0, 1.0])


@dataclass(frozen=True)
class _Piece:
    """The limits of one piece of an axis. `parts` gives the axis's limits, then its kinks."""

    name: Hashable
    parts: Doubles
    index: int

    def __call__(self, outer: Observed) -> list[np.ndarray]:
        lower, upper, *cuts = np.broadcast_arrays(*self.parts(outer | {self.name: np.zeros(())}))
        ends = [lower, *np.sort([np.clip(cut, lower, upper) for cut in cuts], axis=0), upper]
        return ends[self.index : self.index + 2]


class Grid:
    """The totals of a region that holds a density, then its products with some quantities."""

    def __init__(
        self, tape: Tape, region: Integrator, density: Node, quantities: Sequence[Node]
    ) -> None:
        self._tape, self._levels, self._quantities = tape, [region], quantities
        while inner := self._levels[-1].inner:
            self._levels.append(inner)
        self._logarithm = logarithm(tape, density)

    def integrate(self, point: Point, effort: Effort) -> list[arb]:
        if effort.bits > _MOST_BITS:
            raise Unresolved("doubles are too coarse")
        region = self._levels[0]
        if (effort.careful and region.is_mixture) or region.may_miss_a_peak(effort):
            raise Unresolved("the grid follows one peak, and may miss another")
        axes = [level.axis for level in self._levels]
        pieces = [self._pieces(level, point, effort) for level in self._levels]
        if all(axis.integer for axis in axes) and np.ptp(pieces[0][0]({})) < _SHORT_SUM:
            raise Unresolved("a short sum is exact in balls, and needs no SciPy")
        height = Doubles(self._tape, [self._logarithm], point, effort)
        values = Doubles(self._tape, [self._logarithm, *self._quantities], point, effort)
        with np.errstate(all="ignore"):
            rules = (_ProductRule(axes, limits, height, values) for limits in product(*pieces))
            totals = column_sums([rule.converge(effort) for rule in rules])
        if not totals[0] > 0:
            raise Unresolved("the grid found no mass")
        return totals

    def _pieces(self, level: Integrator, point: Point, effort: Effort) -> list[_Piece]:
        tape, axis = self._tape, level.axis
        variable = tape.input(axis.name)
        slopes = [ChainRule(tape, variable).slope(node) for node in level.switches]
        if any(axis.integer or tape.depends(slope, variable) for slope in slopes):
            raise Unresolved("a kink is not linear")
        cuts = [
            tape.neg(tape.mul(node, tape.inverse(slope)))
            for node, slope in zip(level.switches, slopes, strict=True)
        ]
        parts = Doubles(tape, [axis.lower, axis.upper, *cuts], point, effort)
        return [_Piece(axis.name, parts, index) for index in range(len(cuts) + 1)]


@dataclass(frozen=True)
class _Span:
    """The nodes of an axis: steps `first` to `last` from its centre."""

    first: int
    last: int
    step: float

    @property
    def indices(self) -> np.ndarray:
        return np.arange(self.first, self.last + 1)


@dataclass(frozen=True)
class Interval:
    """The limits of an axis, for each value of the axes outside it."""

    lower: np.ndarray
    upper: np.ndarray

    @property
    def is_whole(self) -> bool:
        return bool(np.isinf(self.lower).all() and np.isinf(self.upper).all())

    def place(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """x and log dx/du, where u is x itself or the logarithm of the distance to an end."""
        if self.is_whole:
            return u, np.zeros(u.shape)
        if np.isinf(self.upper).all():
            return self.lower + np.exp(u), u
        if np.isinf(self.lower).all():
            return self.upper - np.exp(-u), -u
        small = np.exp(-np.abs(u))
        offset = (self.upper - self.lower) * small / (1 + small)
        x = np.where(u < 0, self.lower + offset, self.upper - offset)
        return x, np.log(offset / (1 + small))


class _ProductRule:
    """`height` gives the log-density, and `values` gives it and then the quantities."""

    def __init__(
        self, axes: Sequence[Axis], limits: Sequence[_Piece], height: Doubles, values: Doubles
    ) -> None:
        self._axes, self._limits, self._height, self._values = axes, limits, height, values
        self._outermost = self._locate(0, {}, ())

    def converge(self, effort: Effort) -> list[arb]:
        """Widen, trim and refine the axes until each meets the tolerance."""
        tolerance = max(2.0**-effort.bits, 3e-10)
        reach = 80 if effort.careful and len(self._axes) == 2 else 10
        spans = [
            _Span(-24, 24, 1) if a.integer else _Span(-reach, reach, 5 / reach) for a in self._axes
        ]
        for _ in range(9):
            if math.prod(len(span.indices) for span in spans) > _MOST_NODES:
                break
            terms, blurred, shift = self._terms(spans)
            if shift == -math.inf and not self._outermost[2] > -1e299:  # an empty piece
                return [arb(0)] * len(terms)
            profiles = [_profiles(term) for term in terms]
            sizes = np.array([profile[0][1].sum() for profile in profiles])
            if not (np.isfinite(sizes).all() and sizes[0] > 0):
                break
            sizes[sizes == 0] = 1e-300
            if ([np.abs(term[blurred]).sum() for term in terms] > tolerance * sizes).any():
                break
            shares = (np.array(own) / sizes[:, None, None] for own in zip(*profiles, strict=True))
            verdicts = [
                _adjusted(span, axis.integer, share, tolerance, effort.careful)
                for span, axis, share in zip(spans, self._axes, shares, strict=True)
            ]
            spans = [span for span, _ in verdicts]
            if all(done for _, done in verdicts):
                scale = arb(shift).exp()
                totals = (profile[0][0].sum() for profile in profiles)
                return [arb(t, tolerance * s) * scale for t, s in zip(totals, sizes, strict=True)]
        raise Unresolved("the grid did not converge")

    def _interval(self, k: int, outer: Observed) -> Interval:
        lower, upper = map(np.asarray, self._limits[k](outer))
        margin = 0.5 * self._axes[k].integer
        return Interval(lower - margin, upper + margin)

    def _locate(
        self, k: int, outer: Observed, shape: tuple[int, ...]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The centre, width and rough log mass of axis k, from parabolas in a trust region."""
        outer = {name: x[..., None] for name, x in outer.items()}
        interval = self._interval(k, outer)
        centre, width = np.full((*shape, 1), 0.0371), np.ones((*shape, 1))
        for _ in range(40):
            x, slope = interval.place(centre + width * _STENCIL)
            at = outer | {self._axes[k].name: x}
            last = k + 1 == len(self._axes)
            heights = slope + (self._height(at)[0] if last else self._locate(k + 1, at, x.shape)[2])
            left, middle, right = np.split(np.fmax(heights, -1e300), 3, axis=-1)
            bend, tilt = 2 * middle - left - right, (right - left) / 2
            move = np.clip(np.where(bend > 0, tilt / bend, 4 * np.sign(tilt)), -4, 4)
            factor = np.clip(np.where(bend > 0, bend**-0.5, 4), 0.05, 4)
            flat = np.abs(bend) + np.abs(tilt) < 1e-7
            move, factor = np.where(flat, 0, move), np.where(flat, 1000, factor)
            mass = middle + np.log(width)
            settled = (np.abs(move) < 0.4) & (np.abs(np.log(factor)) < 0.5)
            centre = centre + width * move
            width = width * np.where(np.abs(move) > 1, np.maximum(factor, np.abs(move) / 2), factor)
            if not interval.is_whole:
                centre, width = np.clip(centre, -300, 300), np.minimum(width, 30)
            if (settled | (middle < -1e299) | (mass < mass.max() - 200)).all():
                break
        return centre[..., 0], width[..., 0], mass[..., 0]

    def _terms(self, spans: Sequence[_Span]) -> tuple[list[np.ndarray], np.ndarray, float]:
        """The terms over exp(shift), where doubles cannot be trusted, and the shift."""
        observed: Observed = {}
        weight, blurred = np.zeros(()), np.zeros((), dtype=bool)
        for k, (axis, span) in enumerate(zip(self._axes, spans, strict=True)):
            centre, width, _ = self._locate(k, observed, weight.shape) if k else self._outermost
            observed = {name: x[..., None] for name, x in observed.items()}
            interval = self._interval(k, observed)
            x, slope = _nodes(axis.integer, interval, span, centre[..., None], width[..., None])
            gap = np.minimum(x - interval.lower, interval.upper - x)
            weight = weight[..., None] + np.where(gap > 0, slope, -np.inf)
            blurred = blurred[..., None] | (gap < 1e-13 * np.abs(x) + 1e-80) | (np.abs(x) > 1e80)
            observed[axis.name] = x
        height, *quantities = self._values(observed)
        weight = weight + height
        weight[~np.isfinite(weight)] = -np.inf
        mass = np.exp(weight - weight.max())
        terms = [mass, *(mass * quantity for quantity in quantities)]
        faint = mass < 1e-40
        for term in terms[1:]:
            term[faint & ~np.isfinite(term)] = 0
        return terms, blurred, float(weight.max())


def _nodes(
    integer: bool, interval: Interval, span: _Span, centre: np.ndarray, width: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The nodes of an axis, and the logarithms of their weights."""
    t = span.indices * span.step
    if integer:
        return np.round(interval.place(centre)[0]) + t, np.zeros(t.shape)
    rate = np.log(span.step * np.cosh(t))
    if interval.is_whole:
        u = np.sinh(t) / 3
        return centre + 6 * width * np.sinh(u), np.log(2 * width * np.cosh(u)) + rate
    width = np.minimum(2 * width, 2)
    x, slope = interval.place(centre + width * np.sinh(t))
    return x, slope + np.log(width) + rate


def _profiles(term: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each axis, the sums over all the others of a term and of its absolute value."""
    size = np.abs(term)
    others = [tuple(j for j in range(term.ndim) if j != k) for k in range(term.ndim)]
    return [(term.sum(axes), size.sum(axes)) for axes in others]


def _adjusted(
    span: _Span, integer: bool, profiles: np.ndarray, tolerance: float, careful: bool
) -> tuple[_Span, bool]:
    """A better span, and whether this one was good enough, from the relative profiles."""
    counts = span.indices[profiles[:, 1].max(axis=0) > tolerance / (1000 if integer else 30)]
    first, last = int(counts[0]) - 1, int(counts[-1]) + 1
    if first < span.first or last > span.last:
        more = len(span.indices) if integer else round(1 / span.step)
        first, last = first - more * (first < span.first), last + more * (last > span.last)
        return replace(span, first=first, last=last), False
    change = 0 if integer else np.abs(profiles[:, 0] @ (-1.0) ** span.indices).max()
    if change ** (1.2 if careful else 1.5) < tolerance:
        return replace(span, first=first, last=last), True
    return _Span(2 * first, 2 * last, span.step / 2), False
