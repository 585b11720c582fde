"""The supremum of a function of one step: a scan over all scales, and then ever finer ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from flint import acb, arb, ctx

from symfisher.errors import NotPortableError
from symfisher.evaluate.accuracy.extended_range import numbers as w
from symfisher.evaluate.accuracy.extended_range.interpreter import run_extended
from symfisher.evaluate.accuracy.extended_range.numbers import Extended
from symfisher.evaluate.integrate.nodes import sample
from symfisher.program import balls
from symfisher.program.instructions import Program
from symfisher.program.loops import Solution

# Places are the logarithm of the step, or its logit in a finite range.
_FINE = np.unique(np.r_[-4 : 4 : 1 / 64, -40 : 40 : 1 / 8, -700:701:4]) + 1e-3  # off round poles
_COARSE = np.concatenate([np.arange(-8, 8, 1 / 2), np.arange(-20, 21, 2), [26, 32]])
_AROUND = np.array([0, -1, 1, -2, 2, -3, 3, -4, 4]) / 4
_WIDTHS = 16 * 4.0 ** -np.arange(22)
_WORST, _STILL_GROWING, _LONGEST_POLISH = 5e-14, 1e-9, 1e-4
_NEAR, _VERY_NEAR, _FLAT, _MOST_RIVALS = 1e-4, 1e-9, 1e-10, 4
_FAR = {True: 32, False: 690}  # by whether the range is finite


class Highest:
    """A loop whose value is a Supremum. It is nan at a pole, and if the far end still rises."""

    def __init__(self, solution: Solution, quicker: Callable[[Program], Program | None]) -> None:
        body, step, upper = solution.root.potential.args
        self._is_count = bool(step.is_integer)
        self._body: Program = solution.lower([body], [*solution.inputs, step])
        self._quick = quicker(self._body)
        self._upper = solution.lower([upper], list(solution.inputs))

    def on_arrays(self, inputs: Sequence[Extended], size: int) -> list[Extended]:
        steps = self._best_steps(inputs, size)
        found = sample(self._body, [*inputs, w.extended(steps)], size, _WORST)[0].filled(size)
        found.put(steps == 0, w.extended(np.zeros(1)))
        return [found]

    @np.errstate(all="ignore")
    def on_balls(self, inputs: Sequence[acb]) -> list[acb]:
        if np.isnan(step := self._best_steps(w.at_one_point(inputs), 1).item()):
            raise balls.Undefined
        if not step:
            return [acb(0)]

        def value(h: arb) -> acb:
            return balls.run_balls(self._body, [*inputs, acb(h.mid())])[0]

        # Each of Newton's steps doubles the digits of a peak. At an end they lead nowhere.
        h, shift = arb(step), step * arb(2) ** -(ctx.prec // 3)
        for _ in range(0 if self._is_count or self._body.has_loops else ctx.prec.bit_length() - 4):
            below, here, above = (value(h + k * shift).real for k in (-1, 0, 1))
            move = shift * (above - below) / (2 * (2 * here - above - below))
            if not abs(move) < _LONGEST_POLISH * h:
                break
            h = (h + move).mid()
        return [value(h)]

    def _best_steps(self, inputs: Sequence[Extended], size: int) -> Any:
        upper = np.broadcast_to(run_extended(self._upper, inputs, size)[0].double, size)[:, None]
        every = np.arange(size)

        def heights(rows: Any, places: Any, is_careful: bool = True) -> Any:
            """The binary logarithm of a value that is surely reached."""
            steps = self._steps(places, upper[rows])
            point = [*w.taken(inputs, np.repeat(rows, steps.shape[1])), w.extended(steps.ravel())]
            found = self._values(point, steps.size, is_careful)
            is_known = (found.mantissa > 0) & ~found.loose & (found.error < 0.01)
            least = np.where(is_known, found.log2 - found.error / w.LN2, -np.inf)
            return np.where(steps > 0, least.reshape(steps.shape), -np.inf)

        def climbed(rows: Any, places: Any, widths: Any) -> Any:
            left = np.arange(len(rows))
            for width in widths:
                found = heights(rows[left], places[left, None] + width * _AROUND)
                places[left] += (move := width * _AROUND[found.argmax(axis=1)])
                # Where it rises all the way to h = 0, each value cancels, and adds nothing.
                is_flat = np.ptp(found, axis=1) < (_FLAT if has_loops else _WORST)
                if not len(left := left[~(is_flat & (not self._is_count) | (move == -_WIDTHS[0]))]):
                    break
            return places

        has_loops = self._body.has_loops
        grid, near = (_COARSE, _NEAR) if has_loops else (_FINE, _VERY_NEAR)
        scan = heights(every, grid[None, :], False)
        best = climbed(every, grid[scan.argmax(axis=1)], _WIDTHS[2:14] if has_loops else _WIDTHS)
        # A narrow peak shows in the scan only by its steep flanks, far below the highest value.
        rise, fall = (scan[:, 1:-1] - side for side in (scan[:, :-2], scan[:, 2:]))
        is_peak = (rise > 0) & (fall >= 0) & (rise + fall > 1) & (rise + fall < np.inf)
        for _ in range(0 if has_loops else _MOST_RIVALS):
            if len(rows := np.flatnonzero(is_peak.any(axis=1))):
                nodes = np.where(is_peak, scan[:, 1:-1], -np.inf)[rows].argmax(axis=1)
                is_peak[rows, nodes] = False
                both = np.column_stack([best[rows], climbed(rows, grid[nodes + 1], _WIDTHS[3:])])
                best[rows] = both[np.arange(len(rows)), heights(rows, both).argmax(axis=1)]
        top, before, *beside = heights(every, best[:, None] + np.array([0, -1, -near, near])).T
        is_pole = (top - np.maximum(*beside) > _NEAR) & (not self._is_count)
        far = np.where(np.isfinite(upper[:, 0]), _FAR[True], _FAR[False])
        is_far = best > (np.minimum(far, grid.max()) if self._body.has_loops else far)
        steps = self._steps(best[:, None], upper)[:, 0]
        is_empty = ~(upper[:, 0] > self._is_count)  # it is nan where two cuts cancel to 0
        is_lost = (is_far & (top - before > _STILL_GROWING)) | is_pole | (top == -np.inf)
        return np.where(is_empty, 0, np.where(is_lost, np.nan, steps))

    def _values(self, point: Sequence[Extended], size: int, is_careful: bool) -> Extended:
        """An integral is first tried in doubles."""
        with suppress(NotPortableError):
            if self._quick:
                found = run_extended(self._quick, point, size)[0].filled(size)
                if len(left := np.flatnonzero(np.isnan(found.mantissa) & (point[-1].mantissa > 0))):
                    found.put(left, run_extended(self._body, w.taken(point, left), len(left))[0])
                return found
        run = partial(sample, worst=_WORST) if is_careful else run_extended
        return run(self._body, point, size)[0].filled(size)

    def _steps(self, places: Any, upper: Any) -> Any:
        """A place beyond the range gives 0."""
        steps = np.where(np.isfinite(upper), upper / (1 + np.exp(-places)), np.exp(places))
        steps = np.floor(steps) if self._is_count else steps
        return np.where(steps < upper, steps, 0)
