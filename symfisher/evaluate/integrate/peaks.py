"""The peaks that the terms of a sum bring to an integrand, found numerically.

A narrow peak can hide between nodes, under another term's tail. The integrand times one term's
share of its sum has no such tail, so a coarse scan of its logarithm leads to the peak. This holds
wherever the common factors of the terms were put.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symfisher.evaluate.accuracy.extended_range import numbers as w
from symfisher.evaluate.accuracy.extended_range.interpreter import run_extended
from symfisher.evaluate.integrate.nodes import GRID, ZOOM, Axis, Runner, on_grid, sample
from symfisher.program.loops import Total

_GENTLE = (sp.log, sp.sin, sp.cos, sp.polygamma)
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
    calls = (f for f in expr.atoms(sp.Function) if not isinstance(f, _GENTLE))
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
    def __init__(self, whole: Total, known: Sequence[sp.Expr]) -> None:
        x, inputs, integer = whole.variable, whole.inputs, whole.kind is sp.Sum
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
        self.is_needed = bool(curves)
        if curves:
            self._parts, self._known = whole.lower(parts, [*inputs, x]), whole.lower(known, inputs)

    def find(self, axis: Axis, bits: int) -> Iterator[tuple[int, float]]:
        """Gives each point with a place. The narrowest peak stands for those within its reach."""
        brackets, totals = self._scan(axis)
        x, width, height = self._refined(axis, brackets)
        point, body = brackets.point, np.array([row for row, _ in self._curves])[brackets.curve]
        mass = height + np.log2(width)
        np.fmax.at(totals, (body, point), mass)
        known = axis.doubles(self._known)[:, point]
        distance = np.fmin.reduce(abs(x - known), axis=0, initial=np.inf)
        remote = (abs(np.log(distance)) > _REMOTE) & (4 * distance > width)
        hidden = axis.is_whole | remote | (distance > 3 * width)
        kept = np.flatnonzero(hidden & (mass > totals[body, point] - bits - _MARGIN))
        places: list[list[float]] = [[] for _ in range(axis.size)]
        for i in kept[np.argsort(width[kept])]:
            if all(abs(x[i] - other) > 4 * width[i] for other in places[point[i]]):
                places[point[i]].append(x[i])
                yield point[i], x[i]
        # On a finite range, the crests of a few periods are among the known places.
        is_spike = (hidden | (not all(axis.has_ends))) & (width < _SPIKE * (1 + abs(x)))
        yield from ((i, np.inf) for i in point[is_spike & self._recurs[brackets.curve]])

    def _logarithms(self, axis: Axis, point: Any, x: Any, run: Runner) -> Any:
        """The binary logarithms of the parts, then of the sums, at x shaped (points, nodes)."""
        values = on_grid(self._parts, axis.inputs, point, x, run)
        known = values.error < 2 + 1e-3 * abs(values.log2)
        known &= ~(values.loose & (values.exponent > w.OVERFLOW))
        parts = np.where(known | (values.mantissa == 0), values.log2, np.nan)
        sums = [np.logaddexp2.reduce(parts[rows]) for rows in self._sums]
        return np.stack([*parts, *sums])

    def _heights(self, logarithms: Any, curve: int) -> Any:
        body, shares = self._curves[curve]
        found = logarithms[body] + sum(logarithms[term] - logarithms[s] for term, s in shares)
        return np.where(logarithms[body] == -np.inf, -np.inf, found)

    def _scan(self, axis: Axis) -> tuple[_Brackets, Any]:
        """The maxima on a grid, and roughly the logarithm of each part's total."""
        every, u = np.arange(axis.size), GRID[GRID > 0] if axis.is_whole else GRID
        x = axis.position(every, u)
        logarithms, found = self._logarithms(axis, every, x, run_extended), []
        for curve in range(len(self._curves)):
            heights = self._heights(logarithms, curve)
            before, after = _known_neighbours(heights)
            heights = np.where(np.isnan(heights), -np.inf, heights)
            left, right = (np.take_along_axis(heights, cells, 1) for cells in (before, after))
            middle = heights[:, 1:-1]
            sharp = axis.is_whole | (2 * middle - left - right > 6) | (abs(u[1:-1]) > _REMOTE)
            tops = np.where((middle > left) & (middle > right) & sharp, middle, -np.inf)
            best = np.argsort(-tops, axis=1)[:, :_MOST_ON_A_CURVE]
            point, rank = np.nonzero(np.take_along_axis(tops, best, 1) > -np.inf)
            cell = point, best[point, rank]
            found.append((point, np.full(len(point), curve), u[before[cell]], u[after[cell]]))
        totals = np.fmax.reduce(logarithms[..., 1:] + np.log2(abs(np.diff(x))), axis=-1)
        return _Brackets(*map(np.concatenate, zip(*found, strict=True))), totals

    def _refined(self, axis: Axis, brackets: _Brackets) -> Any:
        """The place, the width and the height of each maximum, by ever finer scans around it."""
        point, curve, low, high = brackets
        found, todo = np.full((3, len(point)), np.nan), np.arange(len(point))
        for _ in range(_MOST_ROUNDS):
            if not len(todo):
                break
            # Curves that peak together share their nodes.
            spans, shared = np.unique([point[todo], low, high], axis=1, return_inverse=True)
            owner, shared = spans[0].astype(int), shared.ravel()
            u = spans[1][:, None] + (spans[2] - spans[1])[:, None] * ZOOM
            x = axis.position(owner, u)
            logarithms = self._logarithms(axis, owner, x, partial(sample, worst=0.1))
            heights = np.empty((len(todo), len(ZOOM)))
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
            found[:, todo] = x[:, 1], np.maximum(width, axis.is_whole), heights[:, 1]
            going = (fall > 1) & (step > np.maximum(axis.is_whole, 1e-15 * abs(x[:, 1])))
            todo, low, high = todo[going], u[going, 0], u[going, 2]
        return found


def _known_neighbours(heights: Any) -> tuple[Any, Any]:
    """For each inner node, the nearest on either side that has a value, or else the end."""
    nodes, unknown = np.arange(heights.shape[1]), np.isnan(heights)
    before = np.maximum.accumulate(np.where(unknown, 0, nodes), axis=1)
    after = np.minimum.accumulate(np.where(unknown, nodes[-1], nodes)[:, ::-1], axis=1)[:, ::-1]
    return before[:, :-2], after[:, 2:]
