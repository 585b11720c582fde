"""The peaks that the terms of a sum bring to an integrand, found numerically.

A narrow peak can hide between nodes, under another term's tail. The integrand times one term's
share of its sum has no such tail, so a coarse scan of its logarithm leads to the peak. This holds
wherever the common factors of the terms were put.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symfisher.evaluate.accuracy.extended_range import numbers as w
from symfisher.evaluate.accuracy.extended_range.interpreter import run_extended
from symfisher.evaluate.accuracy.extended_range.numbers import Extended
from symfisher.evaluate.integrate.nodes import Runner, on_grid, sample
from symfisher.program.loops import Total

GRID = 10 * np.sinh(np.arange(-24, 25) / 8) + 0.0371
_STEPS = np.linspace(0, 1, 17)
_POINTS_AT_ONCE = 256
_MOST_ROUNDS = 18
_MOST_ON_A_CURVE = 3
_SPIKE = 5e-3  # a width that the nodes can miss
_REMOTE = 12  # the logarithm of a distance at which even a broad peak can be missed
_MARGIN = 100  # bits, as the scan gives only a rough idea of the total

Path = tuple[tuple[sp.Expr, sp.Expr], ...]
"""The choice of a term in each of some nested sums, as pairs of the term and the sum."""


class _Brackets(NamedTuple):
    """Intervals of the coordinate, each around a maximum of one curve at one point."""

    point: Any
    curve: Any
    low: Any
    high: Any


def _is_steep(expr: sp.Basic, x: sp.Symbol) -> bool:
    """Whether an expression can change by many orders of magnitude over a short way."""
    powers = (p for p in expr.atoms(sp.Pow) if not (p.exp.is_Rational and abs(p.exp) < 20))
    calls = (f for f in expr.atoms(sp.Function) if not isinstance(f, sp.log | sp.sin | sp.cos))
    return any(part.has(x) and part.as_base_exp()[0] != -1 for part in (*powers, *calls))


def _recurs(term: sp.Expr, x: sp.Symbol) -> bool:
    """Whether a factor is an exponential or a high power of something periodic."""
    factors = (f for f in sp.Mul.make_args(term) if isinstance(f, sp.exp) or f.is_Pow)
    steep = sp.Tuple(*(f for f in factors if not f.exp.is_Rational or abs(f.exp) >= 20))
    return any(wave.has(x) for wave in steep.atoms(sp.sin, sp.cos))


def _paths(expr: sp.Expr, x: sp.Symbol) -> Iterator[Path]:
    if expr.is_Add:
        for term in expr.args:
            if _is_steep(term, x):
                yield from (((term, expr), *rest) for rest in list(_paths(term, x)) or [()])
    elif expr.is_Mul or expr.is_Pow or isinstance(expr, sp.log | sp.Abs):
        for part in expr.args if expr.is_Mul else expr.args[:1]:
            yield from _paths(part, x)
    elif isinstance(expr, sp.Piecewise | sp.Max | sp.Min):
        for part in expr.args:
            yield from _paths(part.expr if isinstance(expr, sp.Piecewise) else part, x)


class Peaks:
    """The search on one range. `known` are the places that need not be found, such as its ends."""

    def __init__(self, whole: Total, known: Sequence[sp.Expr]) -> None:
        x, inputs, lower = whole.variable, whole.inputs, whole.lower
        ends, integer = (whole.start, whole.end), whole.kind is sp.Sum
        plain = [body for body in whole.bodies if not body.has(sp.Integral, sp.Sum)]
        curves = [(body, path) for body in plain for path in dict.fromkeys(_paths(body, x))]
        curves += [(body, ()) for body in plain if _recurs(body, x) and not integer]
        terms = (path[-1][0] if path else body for body, path in curves)
        self._recurs = np.array([_recurs(term, x) and not integer for term in terms], bool)
        sums = dict.fromkeys(total for _, path in curves for _, total in path)
        parts = list(dict.fromkeys([*plain, *(term for total in sums for term in total.args)]))
        row = {part: i for i, part in enumerate(parts)}
        self._sums = [[row[term] for term in total.args] for total in sums]
        below = {total: len(parts) + i for i, total in enumerate(sums)}
        self._curves = [
            (row[body], [(row[term], below[total]) for term, total in path])
            for body, path in curves
        ]
        self._integer, self._finite = integer, [not end.is_infinite for end in ends]
        if curves:
            self._parts = lower(parts, [*inputs, x])
            self._places = lower([sp.S.Zero if e.is_infinite else e for e in ends], inputs)
            self._known = lower(known, inputs)

    def find(self, inputs: Sequence[Extended], size: int, bits: int) -> Any:
        """The places, shaped (peaks, points). A point with fewer than the others ends in nan.

        An infinite place stands for more spikes than the scan can follow.
        """
        if not self._curves:
            return np.empty((0, size))
        tables = []
        for start in range(0, size, _POINTS_AT_ONCE):
            batch = np.arange(start, min(start + _POINTS_AT_ONCE, size))
            tables += self._at([values.take(batch) for values in inputs], len(batch), bits)
        return np.array(list(zip_longest(*tables, fillvalue=np.nan))).reshape(-1, size)

    def _at(self, inputs: Sequence[Extended], size: int, bits: int) -> list[list[float]]:
        with np.errstate(all="ignore"):
            ends, known = (
                np.array([value.double for value in run_extended(program, inputs, size)])
                for program in (self._places, self._known)
            )
            brackets, totals = self._scan(inputs, ends, size)
            x, width, height = self._refined(inputs, ends, brackets)
            point, body = brackets.point, np.array([row for row, _ in self._curves])[brackets.curve]
            mass = height + np.log2(width)
            np.fmax.at(totals, (body, point), mass)
            distance = np.fmin.reduce(abs(x - known[:, point]), axis=0, initial=np.inf)
            remote = (abs(np.log(distance)) > _REMOTE) & (4 * distance > width)
            hidden = self._integer | remote | (distance > 3 * width)
            kept = hidden & (mass > totals[body, point] - bits - _MARGIN)
            # On a finite range, the crests of one period are among the known places.
            is_spike = (hidden | (not all(self._finite))) & (width < _SPIKE * (1 + abs(x)))
        columns = _distinct(point[kept], x[kept], width[kept], size)
        for i in np.unique(point[is_spike & self._recurs[brackets.curve]]):
            columns[i].append(np.inf)
        return columns

    def _logarithms(self, inputs: Sequence[Extended], point: Any, x: Any, run: Runner) -> Any:
        """The binary logarithms of the parts, then of the sums, at x shaped (points, nodes)."""
        values = on_grid(self._parts, inputs, point, x, run)
        known = values.error < 2 + 1e-3 * abs(values.log2)
        known &= ~(values.loose & (values.exponent > w.OVERFLOW))
        parts = np.where(known | (values.mantissa == 0), values.log2, np.nan)
        sums = [np.logaddexp2.reduce(parts[rows]) for rows in self._sums]
        return np.stack([*parts, *sums])

    def _heights(self, logarithms: Any, curve: int) -> Any:
        body, shares = self._curves[curve]
        found = logarithms[body] + sum(logarithms[term] - logarithms[s] for term, s in shares)
        return np.where(logarithms[body] == -np.inf, -np.inf, found)

    def _scan(self, inputs: Sequence[Extended], ends: Any, size: int) -> tuple[_Brackets, Any]:
        """The maxima on a grid, and roughly the logarithm of each part's total."""
        u = GRID[GRID > 0] if self._integer else GRID
        x = position(self._finite, ends[..., None], u, self._integer)
        logarithms, found = self._logarithms(inputs, np.arange(size), x, run_extended), []
        for curve in range(len(self._curves)):
            heights = self._heights(logarithms, curve)
            before, after = _known_neighbours(heights)
            heights = np.where(np.isnan(heights), -np.inf, heights)
            left, right = (np.take_along_axis(heights, cells, 1) for cells in (before, after))
            middle = heights[:, 1:-1]
            sharp = self._integer | (2 * middle - left - right > 6) | (abs(u[1:-1]) > _REMOTE)
            tops = np.where((middle > left) & (middle > right) & sharp, middle, -np.inf)
            best = np.argsort(-tops, axis=1)[:, :_MOST_ON_A_CURVE]
            point, rank = np.nonzero(np.take_along_axis(tops, best, 1) > -np.inf)
            cell = point, best[point, rank]
            found.append((point, np.full(len(point), curve), u[before[cell]], u[after[cell]]))
        totals = np.fmax.reduce(logarithms[..., 1:] + np.log2(abs(np.diff(x))), axis=-1)
        return _Brackets(*map(np.concatenate, zip(*found, strict=True))), totals

    def _refined(self, inputs: Sequence[Extended], ends: Any, brackets: _Brackets) -> Any:
        """The place, the width and the height of each maximum, by ever finer scans around it."""
        point, curve, low, high = brackets
        found, todo = np.full((3, len(point)), np.nan), np.arange(len(point))
        for _ in range(_MOST_ROUNDS):
            if not len(todo):
                break
            # Curves that peak together share their nodes.
            spans, shared = np.unique([point[todo], low, high], axis=1, return_inverse=True)
            owner, shared = spans[0].astype(int), shared.ravel()
            u = spans[1][:, None] + (spans[2] - spans[1])[:, None] * _STEPS
            x = position(self._finite, ends[:, owner, None], u, self._integer)
            logarithms = self._logarithms(inputs, owner, x, partial(sample, worst=0.1))
            heights = np.empty((len(todo), len(_STEPS)))
            for one in np.unique(curve[todo]):
                rows = curve[todo] == one
                heights[rows] = self._heights(logarithms, one)[shared[rows]]
            best = np.where(np.isnan(heights), -np.inf, heights)[:, 1:-1].argmax(axis=1)
            around = best[:, None] + np.arange(3)
            u, x, heights = (
                np.take_along_axis(a, around, 1) for a in (u[shared], x[shared], heights)
            )
            step = abs(x[:, 2] - x[:, 0]) / 2
            fall = heights[:, 1] - (heights[:, 0] + heights[:, 2]) / 2
            width = step / np.sqrt(np.clip(2 * w.LN2 * np.nan_to_num(fall), 1 / 64, 1))
            found[:, todo] = x[:, 1], np.maximum(width, self._integer), heights[:, 1]
            going = (fall > 1) & (step > np.maximum(self._integer, 1e-15 * abs(x[:, 1])))
            todo, low, high = todo[going], u[going, 0], u[going, 2]
        return found


def position(finite: Sequence[bool], ends: Any, u: Any, integer: bool = False) -> Any:
    """Near an end, the coordinate u is the logarithm of the distance to it, up to sign."""
    start, end = ends
    match finite:
        case True, True:
            offset = (end - start) / (1 + np.exp(abs(u)))
            x = np.where(u < 0, start + offset, end - offset)
            return np.where((x == start) | (x == end), np.nan, x)  # an end may be singular
        case True, False:
            return start + (np.floor(np.exp(u)) if integer else np.exp(u))
        case False, True:
            return end - np.exp(-u)
    return np.sinh(u) + start


def _known_neighbours(heights: Any) -> tuple[Any, Any]:
    """For each inner node, the nearest on either side that has a value, or else the end."""
    nodes, unknown = np.arange(heights.shape[1]), np.isnan(heights)
    before = np.maximum.accumulate(np.where(unknown, 0, nodes), axis=1)
    after = np.minimum.accumulate(np.where(unknown, nodes[-1], nodes)[:, ::-1], axis=1)[:, ::-1]
    return before[:, :-2], after[:, 2:]


def _distinct(point: Any, x: Any, width: Any, size: int) -> list[list[float]]:
    """The places at each point, where the narrowest stands for those within its reach."""
    columns: list[list[float]] = [[] for _ in range(size)]
    for i in np.argsort(width):
        if all(abs(x[i] - other) > 4 * width[i] for other in columns[point[i]]):
            columns[point[i]].append(x[i])
    return columns
