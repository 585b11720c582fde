"""The point where a convex function has a given gradient, by Newton's method with a line search."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, reduce
from typing import Any, Protocol

import numpy as np
from flint import acb, acb_mat, arb, ctx

from symfisher.algebra.scalar.calculus import derivative
from symfisher.algebra.scalar.implicit import Antiderivative
from symfisher.errors import NotPortableError
from symfisher.evaluate.accuracy.across_poles import last_resort
from symfisher.evaluate.accuracy.error_bounds import COMPARISONS
from symfisher.evaluate.accuracy.extended_range import numbers as w
from symfisher.evaluate.accuracy.extended_range.interpreter import run_extended
from symfisher.evaluate.accuracy.extended_range.numbers import Extended
from symfisher.evaluate.accuracy.variants import numbered
from symfisher.evaluate.integrate.kernel import Kernel, as_doubles
from symfisher.evaluate.integrate.nodes import sample
from symfisher.evaluate.portable.library import routines
from symfisher.evaluate.portable.python import ARRAYS
from symfisher.evaluate.region import Region
from symfisher.precision import guarded_property
from symfisher.program import balls
from symfisher.program.constants import log2_of
from symfisher.program.instructions import ROUNDOFF
from symfisher.program.loops import Solution

_MOST_STEPS = 100
_FEWEST_TO_POLISH = 8


class Equations(Protocol):
    """The gradient that is to vanish, at points x that are the rows of an array.

    Each input has `take`, which gives its values at some of the points.
    """

    tries: int

    def start(self, inputs: Sequence[Any], size: int, attempt: int) -> Any:
        """Proposes a first point, which is another one at each of the `tries`."""

    def gradient(self, inputs: Sequence[Any], x: Any) -> Extended:
        """It is nan outside the domain."""

    def curvature(self, inputs: Sequence[Any], x: Any) -> Extended: ...

    def rough(self, inputs: Sequence[Any]) -> Sequence[Any]:
        """Turns balls into the inputs of one point."""

    def in_balls(self, inputs: Sequence[Any], x: Sequence[acb]) -> list[acb]:
        """Gives the gradient, and then the entries of the curvature."""


class ScalarEquations:
    tries = 200

    def __init__(self, solution: Solution) -> None:
        root, lower = solution.root, solution.lower
        unknowns = self.unknowns = root.unknowns.symbols
        slopes = [root.potential.diff(unknown) for unknown in unknowns]
        excess = [g - m for g, m in zip(slopes, root.targets, strict=True)]
        curvature = [derivative(slope, unknown) for slope in slopes for unknown in unknowns]
        everything = [*solution.inputs, *unknowns]
        self._excess, self._curvature = lower(excess, everything), lower(curvature, everything)
        self._kernel = cache(lambda: Kernel(lower([*excess, *curvature], everything)))
        self._exprs = excess
        self._limits = [lower([v.lower, v.upper], everything) for v in root.unknowns.variables]
        self._region = Region(lower(root.unknowns.conditions, everything))

    def start(self, inputs: Sequence[Extended], size: int, attempt: int) -> Any:
        """The middle of the limits at first, and then random points ever farther from it."""
        x, random = np.zeros((size, len(self._limits))), np.random.default_rng(attempt)
        for j, limits in enumerate(self._limits):
            low, high = (v.double for v in run_extended(limits, _point(inputs, x), size))
            spread = np.exp(random.normal() * attempt / 20)
            share = random.uniform(-1, 1) if attempt else 0
            x[:, j] = np.select(
                [np.isfinite(high - low), np.isfinite(low), np.isfinite(high)],
                [
                    low + (high - low) * (1 + share) / 2,
                    low + spread * (1 + abs(low) / 8),
                    high - spread * (1 + abs(high) / 8),
                ],
                spread * share,
            )
        return x

    def gradient(self, inputs: Sequence[Extended], x: Any) -> Extended:
        inside = self._region.contains([*(values.double for values in inputs), *x.T])
        point = _point(inputs, np.where(inside[:, None], x, np.nan))
        return w.stacked(sample(self._excess, point, len(x)))

    def curvature(self, inputs: Sequence[Extended], x: Any) -> Extended:
        return w.stacked(sample(self._curvature, _point(inputs, x), len(x), worst=1e-9))

    def in_doubles(self, inputs: Sequence[Any], ulps: tuple[int, ...], x: Any) -> tuple[Any, Any]:
        """As a Kernel gives them: the gradient, and then the entries of the curvature."""
        table, is_known = self._kernel()([*inputs, *x], ulps)
        return table, is_known & self._region.contains([*inputs, *x])

    @guarded_property
    def in_double_double(self) -> Callable[..., Any] | None:
        """Gives the gradient to three digits, however much of it cancels, and then a flag."""
        operations = self._excess.operations - {"input", "const", "same", *COMPARISONS}
        if self._excess.is_complex or any(f"dd_{op}" not in routines() for op in operations):
            return None
        inputs, alone = numbered(self._excess.inputs), [(k, k) for k in range(len(self._exprs))]
        source = last_resort(self._exprs, self._excess, inputs, alone, 1e-3)
        return ARRAYS.load(source)["last_resort"]

    def rough(self, inputs: Sequence[acb]) -> list[Extended]:
        return w.at_one_point(inputs)

    def in_balls(self, inputs: Sequence[acb], x: Sequence[acb]) -> list[acb]:
        point = [*inputs, *x]
        return balls.run_balls(self._excess, point) + balls.run_balls(self._curvature, point)


class RisingEquation(ScalarEquations):
    """Newton's method is lost in the flat tails of a cdf, so bisection finds its start."""

    tries = 1

    def __init__(self, solution: Solution) -> None:
        super().__init__(solution)
        self._level = solution.lower(list(solution.root.targets), list(solution.inputs))

    def start(self, inputs: Sequence[Extended], size: int, attempt: int) -> Any:
        if attempt:
            return super().start(inputs, size, 0)
        origin = _point(inputs, np.zeros((size, 1)))
        low, high = (
            np.broadcast_to(v.double, size) for v in run_extended(self._limits[0], origin, size)
        )
        level = np.broadcast_to(run_extended(self._level, inputs, size)[0].double, size)
        u, x, rows = np.zeros(size), np.full((size, 1), np.nan), np.arange(size)
        below, above = np.full(size, -np.inf), np.full(size, np.inf)
        for _ in range(_MOST_STEPS):
            x[rows, 0] = _between(low[rows], high[rows], u[rows])
            excess = self.gradient(w.taken(inputs, rows), x[rows]).double[0]
            is_above = np.where(np.isnan(excess), u[rows] > 0, excess > 0)
            above[rows[is_above]], below[rows[~is_above]] = u[rows[is_above]], u[rows[~is_above]]
            is_near = abs(excess) < 0.05 * np.minimum(abs(level), abs(1 - level))[rows]
            rows = rows[~is_near & ((above - below)[rows] > 4 * np.spacing(abs(u[rows])))]
            if not len(rows):
                break
            middle = (below + above)[rows] / 2
            u[rows] = np.where(np.isinf(middle), 2 * u[rows] + np.sign(middle), middle)
        return x


def _between(low: Any, high: Any, u: Any) -> Any:
    """A rising map of the line onto the range, which reaches all scales beside each end."""
    near = (high - low) / (1 + np.exp(abs(u)))
    return np.select(
        [np.isfinite(near), np.isfinite(low), np.isfinite(high)],
        [np.where(u < 0, low + near, high - near), low + np.exp(u), high - np.exp(-u)],
        np.sinh(u),
    )


class LeastInteger:
    """A loop whose value is the first integer at which a rising function reaches its target."""

    def __init__(self, solution: Solution) -> None:
        root, [x] = solution.root, solution.root.unknowns.variables
        excess = root.potential.diff(x.symbol) - root.targets[0]
        self._excess = solution.lower([excess], [*solution.inputs, x.symbol])
        self._ends = solution.lower([x.lower - 1, x.upper], list(solution.inputs))

    def on_arrays(self, inputs: Sequence[Extended], size: int) -> list[Extended]:
        below, above = (np.full(size, v.double) for v in run_extended(self._ends, inputs, size))
        for doublings in range(_MOST_STEPS):
            if not len(rows := np.flatnonzero(~(above - below <= 1) & ~np.isnan(above))):
                break
            trials = np.array([(below + above) / 2, below + 2.0**doublings, above - 2.0**doublings])
            trial = np.floor(np.select(list(np.isfinite(trials)), list(trials), 0))[rows]
            point = [*w.taken(inputs, rows), w.extended(trial)]
            [excess] = sample(self._excess, point, len(rows))
            is_short = np.array(np.broadcast_to(excess.mantissa < 0, len(rows)))
            for k in np.flatnonzero(np.broadcast_to(excess.loose, len(rows))):
                exact = [values.take(k).midpoint() for values in point]
                with ctx.workprec(256):
                    is_short[k] = balls.run_balls(self._excess, exact)[0].real < 0
            below[rows[is_short]], above[rows[~is_short]] = trial[is_short], trial[~is_short]
            above[rows[np.isnan(excess.mantissa) | (abs(trial) > 2**52)]] = np.nan
        return [w.extended(np.where(above - below <= 1, above, np.nan))]

    @np.errstate(all="ignore")
    def on_balls(self, inputs: Sequence[acb]) -> list[acb]:
        if np.isnan(found := self.on_arrays(w.at_one_point(inputs), 1)[0].double.item()):
            raise balls.Undefined
        return [acb(found)]


class Newton:
    """A loop whose values are the unknowns of a Root; nan where there is no solution."""

    def __init__(self, equations: Equations) -> None:
        self._equations = equations

    def on_arrays(self, inputs: Sequence[Extended], size: int) -> list[Extended]:
        x, radius = self.solve(inputs, size)
        return list(map(w.with_radius, x.T, radius.T))

    def solve(self, inputs: Sequence[Any], size: int) -> tuple[Any, Any]:
        """The roots as rows, and bounds on their errors."""
        x = self._start(inputs, size)
        radius = np.full(x.shape, np.nan)
        todo = np.flatnonzero(np.isfinite(x).all(axis=1))
        for _ in range(_MOST_STEPS):
            if not len(todo):
                break
            step, doubt = self._step(w.taken(inputs, todo), x[todo])
            over = (abs(step) <= 2 * doubt).all(axis=1)
            radius[todo[over]] = (abs(step) + doubt)[over]
            moving = ~over & np.isfinite(step).all(axis=1)
            todo, step = todo[moving], step[moving]
            if not len(todo):
                break
            length = self._length(w.taken(inputs, todo), x[todo], step)
            x[todo] += length[:, None] * step
            todo = todo[length > 0]
        return x, radius

    def _start(self, inputs: Sequence[Any], size: int) -> Any:
        """The first proposal at which the function has a slope, and nan if there is none."""
        equations = self._equations
        x, todo = equations.start(inputs, size, 0), np.arange(size)
        for attempt in range(1, equations.tries + 1):
            todo = todo[~self._has_slope(w.taken(inputs, todo), x[todo])]
            if not len(todo):
                break
            x[todo] = equations.start(w.taken(inputs, todo), len(todo), attempt)
        x[todo] = np.nan
        return x

    def _has_slope(self, inputs: Sequence[Any], x: Any) -> Any:
        return np.isfinite(self._equations.gradient(inputs, x).mantissa).all(axis=0)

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
        gradient = self._equations.gradient(inputs, x)
        terms = (w.multiply(gradient.take(j), w.extended(step[:, j])) for j in range(x.shape[1]))
        slope = reduce(w.add, terms)
        return w.extended(slope.mantissa * np.logical_not(slope.loose), slope.exponent)

    def _length(self, inputs: Sequence[Extended], x: Any, step: Any) -> Any:
        """A multiple of the step that stays inside, and nearly flattens the slope along it."""
        start, rows = self._slope(inputs, x, step), np.arange(len(x))
        short, long, trial = np.zeros(len(x)), np.full(len(x), np.inf), np.ones(len(x))
        for attempt in range(_MOST_STEPS):
            moved = x[rows] + trial[:, None] * step[rows]
            slope = self._slope(w.taken(inputs, rows), moved, step[rows])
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

    @np.errstate(all="ignore")
    def on_balls(self, inputs: Sequence[acb]) -> list[acb]:
        rough = self._equations.rough(inputs)
        start, radius = self.solve(rough, 1)
        if not np.isfinite(radius).all():
            raise balls.Undefined
        x, n = [acb(value) for value in start[0].tolist()], start.shape[1]
        for _ in range(20 + ctx.prec.bit_length()):
            found = self._equations.in_balls(inputs, x)
            step = acb_mat(n, n, found[n:]).solve(acb_mat(n, 1, found[:n]), nonstop=True).entries()
            floors = [s.rad() + abs(z) * arb(2) ** -ctx.prec for z, s in zip(x, step, strict=True)]
            if all(log2_of(s.mid()) <= log2_of(f) + 2 for s, f in zip(step, floors, strict=True)):
                return [balls.widened(z, 2 * abs(s)) for z, s in zip(x, step, strict=True)]
            x = [(z - s).mid() for z, s in zip(x, step, strict=True)]
            if not self._has_slope(rough, np.array([[float(z.real) for z in x]]))[0]:
                break
        raise balls.Undefined


class ScalarNewton(Newton):
    _equations: ScalarEquations

    def __init__(self, solution: Solution) -> None:
        is_rising = isinstance(solution.root.potential, Antiderivative)
        super().__init__((RisingEquation if is_rising else ScalarEquations)(solution))

    def quickly(self, inputs: Sequence[Extended], size: int) -> list[Extended]:
        return list(map(w.with_radius, *self._in_doubles(inputs, size)))

    def solve(self, inputs: Sequence[Extended], size: int) -> tuple[Any, Any]:
        found = np.full((2, len(self._equations.unknowns), size), np.nan)
        with suppress(NotPortableError):
            found = self._in_doubles(inputs, size)
        if len(left := np.flatnonzero(np.isnan(found).any(axis=(0, 1)))):
            found[..., left] = np.swapaxes(super().solve(w.taken(inputs, left), len(left)), 1, 2)
        x, radius = self._polished(inputs, *found) if size >= _FEWEST_TO_POLISH else found
        return x.T, radius.T

    def _polished(self, inputs: Sequence[Extended], x: Any, radius: Any) -> Any:
        """One more step, from a gradient in double-doubles, gives every digit."""
        values, ulps = as_doubles(inputs)
        if any(ulps) or not (precisely := self._equations.in_double_double):
            return x, radius
        gradient = np.reshape(precisely(*values, *x)[:-1], x.shape)
        inverse = _inverse(self._equations.curvature(inputs, x.T).double.reshape(-1, *x.shape))
        sharper = 0.002 * _dot(abs(inverse), abs(gradient)) + ROUNDOFF * abs(x)
        is_better = ((sharper < radius) & (radius < 1e-9 * abs(x))).all(axis=0)
        return np.where(is_better, [x - _dot(inverse, gradient), sharper], [x, radius])

    def _in_doubles(self, inputs: Sequence[Extended], size: int) -> Any:
        """The roots and their errors. A step is halved until the next one would be shorter."""
        equations, (values, ulps) = self._equations, as_doubles(inputs)
        x = ScalarEquations.start(equations, inputs, size, 0).T
        n, todo = len(x), np.arange(size)
        found, step, inverse = np.full((2, n, size), np.nan), 0 * x, np.zeros((n, n, size))
        decrement = np.full(size, np.inf)
        for _ in range(_MOST_STEPS // 2):
            at = [column.take(todo) for column in values]
            (slopes, errors), is_known = equations.in_doubles(at, ulps, x + step)
            gradient = slopes[:n]
            is_better = is_known & (_dot(gradient, _dot(inverse, gradient)) <= decrement)
            fresh = _inverse(slopes[n:].reshape(n, n, -1))
            full, noise = -_dot(fresh, gradient), ROUNDOFF * _dot(abs(fresh), errors[:n])
            x, inverse = np.where(is_better, x + step, x), np.where(is_better, fresh, inverse)
            decrement = np.where(is_better, -_dot(gradient, full), decrement)
            stretch = np.maximum((abs(full) / (2 + 2 * abs(x))).max(axis=0), 1)
            step = np.where(is_better, full / stretch, step / 2)
            doubt = ROUNDOFF * _dot(abs(fresh), errors[n:].reshape(n, n, -1).sum(axis=1))
            over = is_better & ((abs(full) <= noise + ROUNDOFF * abs(x)) & (doubt < 0.01)).all(
                axis=0
            )
            found[..., todo[over]] = (
                (x + full)[:, over],
                (1.05 * noise + ROUNDOFF * abs(x))[:, over],
            )
            rest = np.flatnonzero(~over & (decrement < np.inf))
            if not len(rest):
                break
            state: tuple[Any, ...] = todo, x, step, inverse, decrement
            todo, x, step, inverse, decrement = (part.take(rest, axis=-1) for part in state)
        return found


def _dot(a: Any, b: Any) -> Any:
    """The product with a vector. The last axis of each is that of the points."""
    return (a * b).sum(axis=-2)


def _inverse(matrix: Any) -> Any:
    """By elimination, and nan unless the matrix is definite. The points come last."""
    found = matrix.copy()
    for k in range(len(found)):
        pivot, column = np.where(found[k, k] > 0, found[k, k], np.nan), found[:, k].copy()
        found[:, k], found[k, k] = 0, 1
        row = found[k] / pivot
        found -= column[:, None] * row
        found[k] = row
    return found


def _point(inputs: Sequence[Extended], x: Any) -> list[Extended]:
    return [*inputs, *map(w.extended, x.T)]
