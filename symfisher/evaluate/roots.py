"""The point where a convex function has a given gradient, by Newton's method with a line search."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any, Protocol

import numpy as np
from flint import acb, acb_mat, arb, ctx

from symfisher.evaluate.accuracy.extended_range import numbers as w
from symfisher.evaluate.accuracy.extended_range.interpreter import run_extended
from symfisher.evaluate.accuracy.extended_range.numbers import Extended
from symfisher.evaluate.integrate.nodes import sample
from symfisher.evaluate.region import Region
from symfisher.program import balls
from symfisher.program.constants import log2_of
from symfisher.program.instructions import ROUNDOFF
from symfisher.program.loops import Solution

_MOST_STEPS = 100
_FIRST_TRIES = 200


class Equations(Protocol):
    """The gradient that is to vanish, at points x that are the rows of an array.

    Each input has `take`, which gives its values at some of the points.
    """

    def start(self, inputs: Sequence[Any], size: int) -> Any: ...

    def is_inside(self, inputs: Sequence[Any], x: Any) -> Any: ...

    def gradient(self, inputs: Sequence[Any], x: Any) -> Extended: ...

    def curvature(self, inputs: Sequence[Any], x: Any) -> Extended: ...

    def rough(self, inputs: Sequence[Any]) -> Sequence[Any]:
        """Turns balls into the inputs of one point."""

    def in_balls(self, inputs: Sequence[Any], x: Sequence[acb]) -> tuple[list[acb], list[acb]]:
        """Gives the gradient, and the entries of the curvature."""


class ScalarEquations:
    def __init__(self, solution: Solution) -> None:
        root, lower = solution.root, solution.lower
        unknowns = root.unknowns.symbols
        slopes = [root.potential.diff(unknown) for unknown in unknowns]
        excess = [g - m for g, m in zip(slopes, root.targets, strict=True)]
        curvature = [slope.diff(unknown) for slope in slopes for unknown in unknowns]
        everything = [*solution.inputs, *unknowns]
        self.count = len(unknowns)
        self._excess, self._curvature = lower(excess, everything), lower(curvature, everything)
        self.limits = [lower([v.lower, v.upper], everything) for v in root.unknowns.variables]
        self.region = Region(lower(root.unknowns.conditions, everything))

    def start(self, inputs: Sequence[Extended], size: int) -> Any:
        """A point within the limits, and drawn again where it is excluded or has no slope."""
        x, todo = np.full((size, self.count), np.nan), np.arange(size)
        random = np.random.default_rng(0)
        for attempt in range(_FIRST_TRIES):
            at, trial = [values.take(todo) for values in inputs], np.zeros((len(todo), self.count))
            for j, limits in enumerate(self.limits):
                low, high = (v.double for v in run_extended(limits, _point(at, trial), len(todo)))
                spread, share = np.exp(random.normal() * attempt / 20), random.uniform(-1, 1)
                share *= attempt > 0
                trial[:, j] = np.select(
                    [np.isfinite(high - low), np.isfinite(low), np.isfinite(high)],
                    [
                        low + (high - low) * (1 + share) / 2,
                        low + spread * (1 + abs(low) / 8),
                        high - spread * (1 + abs(high) / 8),
                    ],
                    spread * share,
                )
            inside = self.is_inside(at, trial)
            slopes = self.gradient(at, np.where(inside[:, None], trial, np.nan))
            inside &= np.isfinite(slopes.mantissa).all(axis=0)
            x[todo[inside]], todo = trial[inside], todo[~inside]
            if not len(todo):
                break
        return x

    def is_inside(self, inputs: Sequence[Extended], x: Any) -> Any:
        return self.region.contains([*(values.double for values in inputs), *x.T])

    def gradient(self, inputs: Sequence[Extended], x: Any) -> Extended:
        return w.stacked(sample(self._excess, _point(inputs, x), len(x)))

    def curvature(self, inputs: Sequence[Extended], x: Any) -> Extended:
        return w.stacked(sample(self._curvature, _point(inputs, x), len(x), worst=1e-9))

    def rough(self, inputs: Sequence[acb]) -> list[Extended]:
        return [w.from_balls([z]).filled(1) for z in inputs]

    def in_balls(self, inputs: Sequence[acb], x: Sequence[acb]) -> tuple[list[acb], list[acb]]:
        point = [*inputs, *x]
        return balls.run_balls(self._excess, point), balls.run_balls(self._curvature, point)


class Newton:
    """A loop whose values are the unknowns of a Root; nan where there is no solution."""

    def __init__(self, equations: Equations) -> None:
        self._equations = equations

    def on_arrays(self, inputs: Sequence[Extended], size: int) -> list[Extended]:
        x, radius = self.solve(inputs, size)
        return list(map(w.with_radius, x.T, radius.T))

    def solve(self, inputs: Sequence[Any], size: int) -> tuple[Any, Any]:
        """The roots as rows, and bounds on their errors."""
        x = self._equations.start(inputs, size)
        radius = np.full(x.shape, np.nan)
        todo = np.flatnonzero(np.isfinite(x).all(axis=1))
        for _ in range(_MOST_STEPS):
            if not len(todo):
                break
            at = [values.take(todo) for values in inputs]
            step, doubt = self._step(at, x[todo])
            over = (abs(step) <= 2 * doubt).all(axis=1)
            radius[todo[over]] = (abs(step) + doubt)[over]
            moving = ~over & np.isfinite(step).all(axis=1)
            todo, step = todo[moving], step[moving]
            if not len(todo):
                break
            length = self._length([values.take(moving) for values in at], x[todo], step)
            x[todo] += length[:, None] * step
            todo = todo[length > 0]
        return x, radius

    def _step(self, inputs: Sequence[Extended], x: Any) -> tuple[Any, Any]:
        """Newton's step, and how much of it may be rounding error."""
        gradient = self._equations.gradient(inputs, x)
        entries = self._equations.curvature(inputs, x)
        # Scaling the diagonal to about one keeps every entry within the range of doubles.
        scale = -np.floor(entries.exponent[:: x.shape[1] + 1].T / 2)
        shape = (len(x), x.shape[1], x.shape[1])
        exponents = entries.exponent.T.reshape(shape) + scale[:, :, None] + scale[:, None, :]
        matrix = entries.mantissa.T.reshape(shape) * np.exp2(exponents)
        usable = np.isfinite(matrix).all(axis=(1, 2))
        spectrum, axes = np.linalg.eigh(np.where(usable[:, None, None], matrix, 1))
        inverse = axes / np.maximum(spectrum, 1e-15)[:, None, :] @ axes.swapaxes(1, 2)
        scaled = gradient._replace(exponent=gradient.exponent + scale.T)
        excess, noise = np.where(scaled.loose, 0, scaled.double).T, np.exp2(scaled.log2_error).T
        scale = np.where(usable[:, None], np.exp2(scale), np.nan)
        step = -scale * (inverse @ excess[..., None])[..., 0]
        doubt = 2 * scale * (abs(inverse) @ noise[..., None])[..., 0]
        return step, doubt + ROUNDOFF * abs(x)

    def _slope(self, inputs: Sequence[Extended], x: Any, step: Any) -> Extended:
        """The function's slope along the step; nan outside the domain."""
        inside = self._equations.is_inside(inputs, x)
        gradient = self._equations.gradient(inputs, np.where(inside[:, None], x, np.nan))
        terms = (w.multiply(gradient.take(j), w.extended(step[:, j])) for j in range(x.shape[1]))
        slope = reduce(w.add, terms)
        return w.extended(
            np.where(inside, slope.mantissa * np.logical_not(slope.loose), np.nan), slope.exponent
        )

    def _length(self, inputs: Sequence[Extended], x: Any, step: Any) -> Any:
        """A multiple of the step that stays inside, and nearly flattens the slope along it."""
        start, rows = self._slope(inputs, x, step), np.arange(len(x))
        short, long, trial = np.zeros(len(x)), np.full(len(x), np.inf), np.ones(len(x))
        for attempt in range(_MOST_STEPS):
            at, moved = [v.take(rows) for v in inputs], x[rows] + trial[:, None] * step[rows]
            slope = self._slope(at, moved, step[rows])
            left = w.divide(slope, start.take(rows)).double
            left = np.where(start.mantissa[rows] < 0, left, 0 * slope.mantissa)  # lost in rounding
            # A full step may overshoot a little, which keeps the convergence quadratic.
            falling = left >= (0 if attempt else -0.05)
            short[rows[falling]], long[rows[~falling]] = trial[falling], trial[~falling]
            stretching = (trial > 1) & (long[rows] == np.inf) & (left > 0)
            over = falling & (left < 0.2) & ~stretching
            over |= short[rows] > np.minimum(0.999 * long[rows], 4000)
            rows = rows[~over & (long[rows] > 0)]
            if not len(rows):
                break
            low, high = short[rows], long[rows]
            trial = np.where(low == 0, high * 0.5 ** (attempt + 1), np.sqrt(low) * np.sqrt(high))
            trial = np.where(high == np.inf, 8 * low, trial)
        return short

    def on_balls(self, inputs: Sequence[acb]) -> list[acb]:
        with np.errstate(all="ignore"):
            rough = self._equations.rough(inputs)
            start, radius = self.solve(rough, 1)
        if not np.isfinite(radius).all():
            raise balls.Undefined
        x, n = [acb(value) for value in start[0].tolist()], start.shape[1]
        for _ in range(20 + ctx.prec.bit_length()):
            gradient, curvature = self._equations.in_balls(inputs, x)
            step = acb_mat(n, n, curvature).solve(acb_mat(n, 1, gradient), nonstop=True).entries()
            floors = [s.rad() + abs(z) * arb(2) ** -ctx.prec for z, s in zip(x, step, strict=True)]
            if all(log2_of(s.mid()) <= log2_of(f) + 2 for s, f in zip(step, floors, strict=True)):
                return [balls.widened(z, 2 * abs(s)) for z, s in zip(x, step, strict=True)]
            x = [(z - s).mid() for z, s in zip(x, step, strict=True)]
            if not self._equations.is_inside(rough, np.array([[float(z.real) for z in x]]))[0]:
                break
        raise balls.Undefined


def _point(inputs: Sequence[Extended], x: Any) -> list[Extended]:
    return [*inputs, *map(w.extended, x.T)]
