"""Points at which doubles are likely to fail: extreme ones, and those where a sum cancels.

An array of points has a row for each input.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np
import sympy as sp

from symfisher.evaluate.accuracy.ranges import LARGEST
from symfisher.evaluate.accuracy.variants import Input
from symfisher.evaluate.region import Region
from symfisher.export.short.unguarded import all_values, as_printed, outputs
from symfisher.program.instructions import Program

LEVELS = (290, 150, 100, 75, 50, 30)
"""The powers of ten at which extreme inputs are tried, and may be limited."""

_COUNT = 600
_ORDINARY = 12  # decades
_SPREADS = (0.3, 0.3, 1, 1, 3, 6, _ORDINARY)
_ROUND_NUMBERS = (-1, -0.5, 0, 0, 0.5, 1, 2, 3)
_HALVINGS, _ZOOMS, _GRID = 16, 14, np.linspace(0, 1, 17)
_NEARBY = np.outer([-1, 1], 10.0 ** np.arange(-15, 0.1)).ravel() + 1
_ANYWHERE = np.outer([-1, 1], 10.0 ** np.arange(-_ORDINARY, _ORDINARY + 0.1, 0.75)).ravel()
_LARGEST_COUNT, _MARGIN = 2.0**52, 2.0**-39


@np.errstate(divide="ignore")
def is_ordinary(points: Any, decades: int = _ORDINARY + 4) -> Any:
    """Such a point must give a number. At any other, nan will do."""
    return ((points == 0) | (abs(np.log10(abs(points))) <= decades)).all(axis=0)


def is_covered(program: Program, points: Any) -> bool:
    """Whether enough ordinary points had a value, and enough of them met each equality."""
    points = points[:, is_ordinary(points)]
    values = all_values(program, points)
    ties = (
        values[p] == (s.detail == "==")
        for p, s in program.floating
        if s.op == "compare" and s.detail in ("==", "!=")
    )
    return points.shape[1] > _COUNT and all(np.sum(tie) > _COUNT / 20 for tie in ties)


def on_log_scale(exprs: Sequence[sp.Expr], symbols: Sequence[sp.Basic]) -> Any:
    """Which of the symbols stand by themselves in an exponent, and so are extreme at 100."""
    terms = (term for e in exprs for call in e.atoms(sp.exp) for term in sp.Add.make_args(call.exp))
    found = {term.as_coeff_Mul()[1] for term in terms}
    return np.array([x in found and not x.is_nonnegative for x in symbols])


def _ties(whole: sp.Basic, symbols: Sequence[sp.Basic]) -> list[tuple[int, Program]]:
    """Each input that a comparison lets equal a value, as a censored x equals c; and that value."""
    return [
        (symbols.index(x), as_printed([value], symbols))
        for test in sp.ordered(whole.atoms(sp.Eq, sp.Ne, sp.Ge, sp.Le))
        for x, value in (test.args, test.args[::-1])
        if x in symbols and not value.has(x, sp.Function) and value.free_symbols <= {*symbols}
    ]


class Sampler:
    """Draws the same points in every run."""

    def __init__(
        self,
        inputs: Sequence[Input],
        region: Region,
        exprs: Sequence[sp.Expr],
        conditions: Sequence[sp.Basic],
    ) -> None:
        symbols = [x.symbol for x in inputs]
        self._inputs, self._region, self._is_logarithm = (
            inputs,
            region,
            on_log_scale(exprs, symbols),
        )
        self._ties = _ties(sp.Tuple(*exprs, *conditions), symbols)
        self._is_count = np.array([bool(x.symbol.is_integer) for x in inputs])
        self._random = np.random.default_rng(0)

    def of_every_kind(self, program: Program) -> Any:
        extreme = (self._extreme(level, _COUNT // 3) for level in LEVELS)
        exact = self._exact(np.hstack([self.moderate(_COUNT // 3), self._ordinary(_COUNT // 6)]))
        return np.hstack([exact, *extreme, self.cancelling(program), self._ordinary(_COUNT)])

    def cancelling(self, program: Program) -> Any:
        """Where one of the program's values nearly vanishes, and where a second does as well."""
        starts = np.hstack([self._ordinary(_COUNT // 2), self.moderate(_COUNT // 6)])
        once = self._towards_zeros(program, starts)
        return np.hstack([once, self._towards_zeros(program, once)])

    @np.errstate(all="ignore")
    def overflowing(self, program: Program, level: int) -> Any:
        """Extreme points, and those at which one more value has just become 0 or infinite."""

        def lost(points: Any) -> Any:
            values = all_values(program, points).values()
            return sum((x == 0) | np.isinf(x) for x in values if np.result_type(x).kind == "f")

        starts = self._extreme(level, 4 * _COUNT)
        axes = self._random.integers(len(starts), size=starts.shape[1])
        others = self._random.permuted(abs(starts), axis=1) * np.sign(starts)
        ends = np.where(np.arange(len(starts))[:, None] == axes, others, starts)
        is_pair = self._contains(ends) & (lost(ends) != lost(starts))
        pair = starts[:, is_pair], ends[:, is_pair]
        worse, better = np.where(lost(pair[0]) > lost(pair[1]), pair, pair[::-1])
        fewest = lost(better)
        for _ in range(_HALVINGS):
            middle = np.sign(worse) * np.sqrt(abs(worse)) * np.sqrt(abs(better))
            middle = self._whole(np.where(worse == better, worse, middle))
            worse, better = np.where(lost(middle) > fewest, (middle, better), (worse, middle))
        return np.hstack([starts[:, : 2 * _COUNT], self._kept(worse)])

    def moderate(self, count: int) -> Any:
        return self._valid(lambda shape: self._random.uniform(-0.7, 0.7, shape), count)

    def _ordinary(self, count: int) -> Any:
        def decades(shape: tuple[int, int]) -> Any:
            return self._random.choice(_SPREADS, shape) * self._random.uniform(-1, 1, shape)

        return self._valid(decades, count)

    def _extreme(self, level: int, count: int) -> Any:
        """Most coordinates are near 1 or 10**±level, since a box's corners overflow first."""

        def decades(shape: tuple[int, int]) -> Any:
            anywhere = self._random.uniform(-LEVELS[0], LEVELS[0], shape)
            corners = self._random.choice([-level, 0, level], shape)
            blur = self._random.uniform(0, 0.5, shape) * np.where(corners > 0, -1, 1)
            return np.where(self._random.random(shape) < 0.35, anywhere, corners + blur)

        return self._valid(decades, count)

    def _exact(self, points: Any) -> Any:
        """With round numbers and ties among the coordinates, where a divisor may be zero."""
        ends = [end for x in self._inputs for end in x.interval if abs(end) < LARGEST]
        numbers = self._random.choice([*_ROUND_NUMBERS, *ends], points.shape)
        others = self._random.permuted(points, axis=0)
        kind = self._random.random(points.shape)
        moved = np.where(kind < 0.3, numbers, np.where(kind < 0.5, others, points))
        return self._kept(self._whole(np.where(abs(moved) < 1e-300, 0, moved)))

    def _towards_zeros(self, program: Program, starts: Any) -> Any:
        """Moves each point along one axis, to where one of the program's values nearly vanishes.

        Half of them stop part of the way, so that every depth of cancellation is met.
        """
        steps = dict(program.floating)
        nodes = [
            p
            for p, s in steps.items()
            if s.op not in ("input", "const", "named", "mul", "div", "neg")
        ]
        nodes += [p for p in program.outputs if steps[p].op in ("add", "sub")] * 3
        if not (nodes and (size := starts.shape[1])):
            return starts[:, :0]
        targets, each = self._random.choice(nodes, size), np.arange(size)
        axes = self._random.integers(len(starts), size=size)
        stops = self._random.integers(2 * _ZOOMS, size=size)
        is_moved = (np.arange(len(starts))[:, None] == axes)[..., None]
        found, anywhere = starts.copy(), np.tile(_ANYWHERE, (size, 1))
        grid = np.sort(np.hstack([starts[axes, each, None] * _NEARBY, anywhere]))
        for zoom in range(_ZOOMS):
            trials = self._whole(np.where(is_moved, grid, starts[..., None]))
            is_usable = self._contains(trials.reshape(len(trials), -1)).reshape(grid.shape)
            is_usable &= (abs(grid) < 10**_ORDINARY) & (abs(grid) >= 10**-_ORDINARY)
            trials = np.where(is_usable, trials, starts[..., None])
            values, left = all_values(program, trials), np.full(grid.shape, np.inf)
            for node in set(targets.tolist()):
                rows = targets == node
                value, *args = (
                    np.broadcast_to(values[p], grid.shape)[rows] for p in (node, *steps[node].args)
                )
                left[rows] = _share_left(value, args if steps[node].op in ("add", "sub") else [1])
            best = np.where(is_usable, left, np.inf).argmin(axis=1)
            found = np.where(zoom <= stops, trials[:, each, best], found)
            low, high = (grid[each, np.clip(best + s, 0, grid.shape[1] - 1)] for s in (-1, 1))
            grid = low[:, None] + (high - low)[:, None] * _GRID
        return self._well_inside(found)

    def _valid(self, decades: Callable[[tuple[int, int]], Any], count: int) -> Any:
        """Draws many more than are wanted, since conditions may tie the inputs together."""
        distances = 10.0 ** decades((len(self._inputs), 16 * count))
        is_moved = self._is_logarithm[:, None] & (self._random.random(distances.shape) < 0.5)
        distances = np.where(is_moved, abs(np.log(distances)), distances)
        rows = [self._placed(x, row) for x, row in zip(self._inputs, distances, strict=True)]
        points = self._whole(np.array(rows))
        choices = self._random.integers(4 * len(self._ties) + 1, size=points.shape[1])
        for k, (row, value) in enumerate(self._ties):
            points[row] = np.where(choices == k, outputs(value, points)[0], points[row])
        return self._well_inside(self._kept(points)[:, : 2 * count])[:, :count]

    def _placed(self, x: Input, distances: Any) -> Any:
        """At these distances from an end of the interval or, less often, from 0 or ±1."""
        low, high = x.interval
        ends = [(end, side) for end, side in ((low, 1), (high, -1)) if abs(end) < LARGEST]
        inner = [(at, side) for at in (0, 0, 0, 0, -1, 1) if low < at < high for side in (1, -1)]
        origins, sides = self._random.choice([*ends * 8, *inner], len(distances)).T
        if len(ends) == 2 and not x.symbol.is_integer:
            distances = (high - low) * (distances / (1 + distances))
        return np.where(abs(origins) < 1e-300, 0, origins) + sides * distances

    def _whole(self, points: Any) -> Any:
        counts = points[self._is_count]
        points[self._is_count] = np.clip(np.round(counts), -_LARGEST_COUNT, _LARGEST_COUNT) + 0.0
        return points

    def _well_inside(self, points: Any) -> Any:
        """Very near a boundary, rounding decides which side a point is on, unless it is tied."""
        is_kept = np.ones(points.shape[1], bool)
        for row, side in product(np.eye(len(points))[~self._is_count], (1, -1)):
            is_kept &= self._contains(points * (1 + side * _MARGIN * row[:, None]))
        for row, value in self._ties:
            is_kept |= points[row] == outputs(value, points)[0]
        return self._kept(points[:, is_kept])

    def _contains(self, points: Any) -> Any:
        return self._region.contains(points) & np.isfinite(points[0])

    def _kept(self, points: Any) -> Any:
        return points[:, self._contains(points)]


@np.errstate(all="ignore")
def _share_left(value: Any, terms: Sequence[Any]) -> Any:
    size = abs(np.asarray(value, float))
    return np.nan_to_num(size / (size + sum(abs(term) for term in terms)), nan=np.inf)
