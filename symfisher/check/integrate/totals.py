"""Totals of functions of any sign. In a plane, or over many waves, doubles are tried first."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
from flint import arb

from symfisher.check.effort import Effort, Point, Unresolved
from symfisher.check.integrate.doubles import Doubles
from symfisher.check.integrate.grid import Grid, Interval, Observed
from symfisher.check.integrate.region import Axis, Integrator
from symfisher.check.numbers.derivatives import ChainRule
from symfisher.check.numbers.tape import Node, Tape

_GAUSS = np.polynomial.legendre.leggauss(24)
_PANELS = (1, 2, 3, 4, 6, 9, 14, 24, 48, 128, 256, 1024, 2048, 8192, 16384)
_MOST_NODES, _NODES_AT_ONCE, _FEWEST_TERMS = 1_100_000, 50_000, 1000
_FINEST = 1e-13
_GAUSSIAN_REACH, _EXPONENTIAL_REACH = 10, 60  # in widths


def totals_of(
    tape: Tape,
    axes: Sequence[Axis],
    nodes: Sequence[Node],
    weight: Node | None = None,
    has_one_hump: bool = False,
) -> Callable[[Point, Effort], list[arb]]:
    """`weight` is not negative, and is large where any node is."""
    region = Integrator(tape, axes, nodes if weight is None else [weight, *nodes], oriented=True)
    has_waves = any(
        tape.steps[node][0] in ("sin", "cos") and tape.is_observed(node)
        for node in tape.needed(nodes)
    )
    quick: list[Callable[[Point, Effort], list[arb]]] = []
    if has_one_hump:
        quick.append(partial(_by_trapezoids, tape, axes, nodes))
    if axes[1:] or (has_waves and not axes[0].integer):
        quick.append(_ProductOfPanels(tape, region, nodes))
    if axes[1:] and not any(axis.integer for axis in axes):
        weight = tape.add(*(tape.mul(node, node) for node in nodes)) if weight is None else weight
        shares = [tape.mul(node, tape.inverse(weight)) for node in nodes]
        quick.append(Grid(tape, region, weight, shares).integrate)

    def totals(point: Point, effort: Effort) -> list[arb]:
        for route in quick if effort.on_grid else ():
            with suppress(Unresolved):
                return route(point, effort)[-len(nodes) :]
        return region.integrate(point, effort)[-len(nodes) :]

    return totals


@np.errstate(all="ignore")
def _by_trapezoids(
    tape: Tape, axes: Sequence[Axis], nodes: Sequence[Node], point: Point, effort: Effort
) -> list[arb]:
    """The double-exponential rule. Beside a node without a value, the terms must vanish."""
    tolerance, values = max(2.0**-effort.bits, _FINEST), Doubles(tape, nodes, point, effort)
    for count in (65, 129, 257, 513):
        observed: Observed = {}
        t, weights = np.linspace(-4, 4, count), np.ones(())
        for axis in axes:
            observed = {name: x[..., None] for name, x in observed.items()}
            ends = Doubles(tape, [axis.lower, axis.upper], point, effort)(observed)
            x, slope = Interval(*map(np.asarray, ends)).place(3 * np.sinh(t))
            observed[axis.name] = x
            weights = weights[..., None] * np.exp(slope) * 3 * np.cosh(t) * (t[1] - t[0])
        terms = np.array([weights * x for x in values(observed)])
        lost = np.pad(~np.isfinite(terms), ((0, 0), (1, 1), (1, 1)), constant_values=True)
        beside = lost[:, :-2, 1:-1] | lost[:, 2:, 1:-1] | lost[:, 1:-1, :-2] | lost[:, 1:-1, 2:]
        terms[~np.isfinite(terms)] = 0
        totals, sizes, missed = (x.sum((1, 2)) for x in (terms, abs(terms), abs(terms * beside)))
        changes = abs(totals - 4 * terms[:, ::2, ::2].sum((1, 2)))
        if (changes + missed < tolerance * sizes).all():
            return [arb(x, tolerance * size) for x, size in zip(totals, sizes, strict=True)]
    raise Unresolved("the trapezoids did not converge")


class _Bump(NamedTuple):
    """Where an exponential is large along one axis. A plain decay has an infinite `centre`."""

    centre: float
    width: float
    reach: float


class _ProductOfPanels:
    """Gauss's rule on ever more panels, until two results agree; or every term of a long sum.

    The nodes crowd round the exponentials, so that a spot on a wide background is not missed.
    """

    def __init__(self, tape: Tape, region: Integrator, nodes: Sequence[Node]) -> None:
        self._tape, self._nodes, levels = tape, nodes, [region]
        while inner := levels[-1].inner:
            levels.append(inner)
        self._axes = [level.axis for level in levels]
        self._is_smooth = not any(level.switches for level in levels if not level.axis.integer)
        rules = [ChainRule(tape, tape.input(axis.name)) for axis in self._axes]
        steps = (tape.steps[node] for node in tape.needed(nodes) if tape.is_observed(node))
        slopes = ([rule.slope(args[0]) for rule in rules] for name, args in steps if name == "exp")
        found = ([*own, *(rule.slope(x) for x in own for rule in rules)] for own in slopes)
        self._quadratics = [x for x in found if not any(map(tape.is_observed, x[len(rules) :]))]

    @np.errstate(all="ignore")
    def __call__(self, point: Point, effort: Effort) -> list[arb]:
        # In a plane, balls would take too long over more digits than doubles have.
        is_too_fine = 2.0**-effort.bits < _FINEST and not self._axes[1:]
        if is_too_fine or not self._is_smooth or (effort.far and effort.careful):
            raise Unresolved("the integral needs balls")
        tolerance, earlier = max(2.0**-effort.bits, _FINEST), np.array(np.nan)
        is_sum, bumps = all(axis.integer for axis in self._axes), self._bumps(point, effort)
        for panels in _PANELS[2 * effort.careful :]:
            if (grid := self._grid(panels, bumps, point, effort)) is None:
                continue
            totals, sizes, rims = sum(self._sums(*grid, point, effort), np.zeros(()))
            if not (1e-200 < sizes.max() < math.inf) or (rims > tolerance * sizes).any():
                break
            if is_sum or (abs(totals - earlier) <= tolerance * sizes).all():
                return [arb(x, tolerance * size) for x, size in zip(totals, sizes, strict=True)]
            earlier = totals
        raise Unresolved("Gauss's rule did not converge")

    def _bumps(self, point: Point, effort: Effort) -> list[list[_Bump]]:
        count = len(self._axes)
        found: list[list[_Bump]] = [[] for _ in self._axes]
        for nodes in self._quadratics:
            origin = {axis.name: np.zeros(()) for axis in self._axes}
            values = np.array(Doubles(self._tape, nodes, point, effort)(origin))
            slopes, bends = values[:count], -values[count:].reshape(count, count)
            curved = np.flatnonzero(bends.diagonal() > 0)
            if not (np.isfinite(values).all() and np.linalg.det(bends[np.ix_(curved, curved)]) > 0):
                raise Unresolved("an exponential has a ridge")
            spread = np.linalg.inv(bends[np.ix_(curved, curved)])
            for k, centre, variance in zip(
                curved, spread @ slopes[curved], spread.diagonal(), strict=True
            ):
                found[k].append(_Bump(centre, bends[k, k] ** -0.5, _GAUSSIAN_REACH * variance**0.5))
            for k in np.flatnonzero((bends.diagonal() == 0) & (slopes != 0)):
                width = 1 / abs(slopes[k])
                found[k].append(_Bump(slopes[k] * math.inf, width, _EXPONENTIAL_REACH * width))
        return found

    def _grid(
        self, panels: int, bumps: list[list[_Bump]], point: Point, effort: Effort
    ) -> tuple[Observed, np.ndarray, np.ndarray] | None:
        """The nodes, their weights, and which lie where a tail was cut off. None if too coarse."""
        observed: Observed = {}
        weights, rim = np.ones(()), np.zeros((), bool)
        for axis, own in zip(self._axes, bumps, strict=True):
            observed = {name: x[..., None] for name, x in observed.items()}
            lower, upper = Doubles(self._tape, [axis.lower, axis.upper], point, effort)(observed)
            count = np.max(upper - lower) + 1 if axis.integer else panels * len(_GAUSS[0])
            if not 0 < weights.size * count <= _MOST_NODES:
                raise Unresolved("there are too many nodes")
            if axis.integer:
                x = lower + np.arange(count)
                shares, edge = x <= upper, np.zeros((), bool)
            elif placed := _placed(lower, upper, panels, own):
                x, shares, edge = placed
            else:
                return None
            observed[axis.name] = x
            weights, rim = weights[..., None] * shares, rim[..., None] | edge
        if all(axis.integer for axis in self._axes) and weights.size < _FEWEST_TERMS:
            raise Unresolved("a short sum is exact in balls")
        return observed, weights, np.broadcast_to(rim, weights.shape)

    def _sums(
        self, observed: Observed, weights: np.ndarray, rim: np.ndarray, point: Point, effort: Effort
    ) -> Iterator[np.ndarray]:
        """For some rows at a time: the totals, those of absolute values, and those on the rim."""
        values = Doubles(self._tape, self._nodes, point, effort)
        step = max(_NODES_AT_ONCE * len(weights) // weights.size, 1)
        for start in range(0, len(weights), step):
            rows = slice(start, start + step)
            here = {
                k: x[rows] if x.ndim == weights.ndim and len(x) > 1 else x
                for k, x in observed.items()
            }
            terms = [np.where(weights[rows] != 0, weights[rows] * x, 0) for x in values(here)]
            yield np.array([[x.sum(), abs(x).sum(), abs(x[rim[rows]]).sum()] for x in terms]).T


def _placed(
    lower: np.ndarray, upper: np.ndarray, panels: int, bumps: Sequence[_Bump]
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The nodes of one axis with their weights and its rim, unless they would miss a bump."""
    places = ((np.arange(panels)[:, None] + (_GAUSS[0] + 1) / 2) / panels).ravel()
    shares = np.tile(_GAUSS[1], panels) / (2 * panels)
    rim = np.isinf(lower) & (places < 0.01) | np.isinf(upper) & (places > 0.99)
    centres = [np.clip(bump.centre, lower, upper) for bump in bumps]
    seen = [(c, bump) for c, bump in zip(centres, bumps, strict=True) if np.isfinite(c).all()]
    if seen and np.isinf(lower).all():
        lower = np.min([centre - bump.reach for centre, bump in seen], axis=0)
    if seen and np.isinf(upper).all():
        upper = np.max([centre + bump.reach for centre, bump in seen], axis=0)
    if not np.all(np.isfinite(upper - lower) & (lower <= upper)):
        raise Unresolved("the range is not bounded")
    middle, width = (lower + upper) / 2, 100 * (upper - lower)
    if seen:
        middle, bump = min(seen, key=lambda pair: pair[1].width)
        width = 3 * bump.width
    first, last = (np.arcsinh((end - middle) / width) for end in (lower, upper))
    for centre, bump in seen:
        if np.any(np.hypot(width, centre - middle) * (last - first) * shares.max() > bump.width):
            return None
    u = first + (last - first) * places
    return middle + width * np.sinh(u), width * np.cosh(u) * (last - first) * shares, rim
