"""The test of whether an expression, computed in doubles, meets the accuracy rule."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from flint import acb

from symfisher.errors import AccuracyError
from symfisher.evaluate.accuracy.across_poles import zeros_of_divisors
from symfisher.evaluate.accuracy.variants import TOLERANCE, Input, in_double_double
from symfisher.evaluate.cells import Cells
from symfisher.evaluate.evaluator import SMALLEST, Evaluator
from symfisher.evaluate.portable.lowering import lower_portably
from symfisher.evaluate.portable.python import ARRAYS
from symfisher.export.short.points import is_ordinary
from symfisher.export.short.unguarded import outputs
from symfisher.program.budget import Budget
from symfisher.program.instructions import Program

_NUDGE = 2.0**-42  # so that rounding noise, taken for a slope, cannot excuse itself
_TINY, _HUGE = 1e-250, 1e250  # beyond these, a value may underflow or overflow
_MOST_IN_BALLS, _STEPS_IN_BALLS = 100, 3e4


class Verdict(NamedTuple):
    """Masks of the ordinary points that fail, the extreme ones that are wrong, and the infinite.

    `gaps` counts the points at which it is nan, and may be.
    """

    failures: Any
    overflows: Any
    is_infinite: Any
    gaps: int
    has_poles: bool


class Probe:
    """Holds the true entries at a growing set of points."""

    def __init__(self, cells: Cells, inputs: Sequence[Input], params: Collection[sp.Basic]) -> None:
        self.cells, self.symbols = cells, [x.symbol for x in inputs]
        self.params = params
        self._may_be_tiny = np.array(
            [[x.interval.least > 0 and x.symbol not in params] for x in inputs]
        )
        source = in_double_double("precisely", lower_portably(cells.entries, self.symbols), inputs)
        self._precisely = ARRAYS.load(source)["precisely"]
        self._evaluator = Evaluator(cells, self.symbols, ())
        rows = {x.name: row for row, x in enumerate(inputs)}
        zeros = zeros_of_divisors(cells.entries, inputs)
        self._zeros = [(rows[name], np.array(roots, float)) for name, roots in zeros]
        self.points = np.empty((len(inputs), 0))
        self._truth = np.empty((len(cells.entries), 0))
        self._is_ordinary, self._needs_number = np.empty((2, 0), bool)

    def add(self, points: Any) -> None:
        """Leaves out those whose entries are too costly to find."""
        truth, is_sure = self._in_double_doubles(points)
        ordinary = is_ordinary(
            np.where(self._may_be_tiny & (points > 1e-270), np.fmax(points, 1), points)
        )
        # Where the formula has only a limit, that is needed at the zero of a divisor such as xi.
        needs_number = ~np.isnan(truth).any(axis=0)
        for row, roots in self._zeros:
            needs_number |= np.isin(points[row], roots)
        unsure = (np.flatnonzero(~is_sure & kind) for kind in (ordinary, ~ordinary))
        for k in np.hstack([places[:: len(places) // _MOST_IN_BALLS + 1] for places in unsure]):
            with suppress(AccuracyError), Budget(_STEPS_IN_BALLS):
                point, every = list(map(acb, points[:, k])), np.ones(len(truth), bool)
                found = self._evaluator.in_balls(every, point.copy, (53, 53), SMALLEST)
                truth[list(found), k], is_sure[k] = list(map(float, found.values())), True
        self.points = np.hstack([self.points, points[:, is_sure]])
        self._truth = np.hstack([self._truth, truth[:, is_sure]])
        self._is_ordinary = np.append(self._is_ordinary, ordinary[is_sure])
        self._needs_number = np.append(self._needs_number, (ordinary & needs_number)[is_sure])

    @np.errstate(all="ignore")
    def _in_double_doubles(self, points: Any) -> tuple[Any, Any]:
        found = self._precisely(*map(ARRAYS["exact"], points))
        found = found if len(self._truth) > 1 else [found]
        values, is_sure = [], np.ones(points.shape[1], bool)
        for x in found:
            value = np.where(x.error < np.inf, ARRAYS["rounded"](x), np.nan)
            is_sure &= ((x.error <= 1e-15 * abs(x.high)) | (x.scale < -1000)) & ~np.isnan(value)
            values.append(np.broadcast_to(value, is_sure.shape))
        return np.array(values), is_sure

    @np.errstate(all="ignore")
    def verdict(self, entry: int, program: Program) -> Verdict:
        (found,), truth = outputs(program, self.points), self._truth[entry]
        first, second = np.sqrt(abs(self._truth[list(self.cells.error_scales[entry])]))
        scale = np.nan_to_num(np.fmax(abs(truth), first * second), posinf=_HUGE)
        excess = abs(found - truth) - TOLERANCE * scale - _TINY
        if (doubtful := np.flatnonzero((excess > 0) & (excess < np.inf))).size:
            at = self.points[:, doubtful]
            # Merely rounding the logarithm of 1e12 is like moving that input by 8 ulps.
            ulps = np.where(is_ordinary(at, 6), 8, 16)
            excess[doubtful] -= ulps * 2.0**-52 * _sensitivity(program, at)
        is_huge, is_pole = abs(truth) > _HUGE, np.isnan(truth)
        # The slope of a huge value overflows, so it cannot be allowed for.
        is_close = ~(abs(np.log(found / truth)) > 1e-10) | np.isinf(found - truth)
        is_right = (excess <= 0) | (is_huge & (found * np.sign(truth) > _HUGE) & is_close)
        is_right |= is_pole & ~np.isfinite(found)
        is_gap = np.isnan(found) & ~is_pole & (is_huge | ~self._needs_number)
        is_wrong = ~(is_right | is_gap)
        has_poles = bool((is_pole & np.isinf(found)).any())
        failures, overflows = is_wrong & self._is_ordinary, is_wrong & ~self._is_ordinary
        return Verdict(failures, overflows, np.isinf(found), is_gap.sum(), has_poles)


def _sensitivity(program: Program, points: Any) -> Any:
    """The change in the value for a relative change in each real input, added up."""
    axes = np.eye(len(points))[[not symbol.is_integer for symbol in program.inputs]]
    factors = 1 + _NUDGE * np.multiply.outer(axes.T, [0, 1, -1])
    (values,) = outputs(program, factors[..., None] * points[:, None, None, :])
    changes = np.fmin.reduce(abs(values[:, 1:] - values[:, :1]), axis=1)
    return np.nan_to_num(changes, posinf=0).sum(axis=0) / _NUDGE
