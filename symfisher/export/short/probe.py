"""The test of whether an expression, computed in doubles, meets the accuracy rule."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from flint import acb

from symfisher.errors import AccuracyError
from symfisher.evaluate.accuracy.across_poles import zeros_of_divisors
from symfisher.evaluate.accuracy.variants import Input, in_double_double
from symfisher.evaluate.cells import Cells
from symfisher.evaluate.evaluator import SMALLEST, Evaluator
from symfisher.evaluate.portable.lowering import lower_portably
from symfisher.evaluate.portable.python import ARRAYS
from symfisher.export.short.points import is_ordinary, on_log_scale
from symfisher.export.short.unguarded import outputs
from symfisher.program.budget import Budget
from symfisher.program.instructions import Program
from symfisher.result import About

_TOLERANCE = 2.5e-13  # a quarter of the rule, since a sample misses the very worst point
_NUDGE = 2.0**-42  # so that rounding noise, taken for a slope, cannot excuse itself
_TINY, _HUGE = 1e-250, 1e250  # beyond these, a value may underflow or overflow
_LARGEST_LOGARITHM = 60
_MOST_IN_BALLS, _STEPS_IN_BALLS = 100, 3e4


class Verdict(NamedTuple):
    """Masks of the points at which an expression falls short.

    `flaws` are the ordinary points without a right number, and `failures` those of them that the
    rule cannot excuse. `overflows` are the others with a wrong number, and `gaps` those with nan.
    """

    flaws: Any
    failures: Any
    overflows: Any
    gaps: Any
    is_infinite: Any
    has_poles: bool


class Probe:
    """Holds the true entries at a growing set of points."""

    def __init__(self, cells: Cells, inputs: Sequence[Input], about: About) -> None:
        self.cells, self.symbols, self.inputs = cells, [x.symbol for x in inputs], inputs
        source = in_double_double("precisely", lower_portably(cells.entries, self.symbols), inputs)
        self._precisely = ARRAYS.load(source)["precisely"]
        self._evaluator = Evaluator(cells, self.symbols, ())
        self._is_real = np.array([not x.is_integer for x in self.symbols])
        self.is_observed = np.array([x in about.support.symbols for x in self.symbols])
        self.is_logarithm = on_log_scale(cells.entries, self.symbols)
        self._may_be_tiny = np.c_[self.is_observed & [x.interval.least > 0 for x in inputs]]
        self.points, self._truth = np.empty((len(inputs), 0)), np.empty((len(cells.entries), 0))
        self._is_ordinary, self._needs_number = np.empty((2, 0), bool)

    def add(self, points: Any) -> None:
        """Leaves out those whose entries are too costly to find."""
        truth, is_sure = self._in_double_doubles(points)
        # A law with a small shape gives observations such as 1e-200.
        ordinary = is_ordinary(np.where(self._may_be_tiny & (points > 1e-270), points + 1, points))
        # Where the formula has only a limit, that is needed at the zero of a divisor such as xi.
        needs_number = ~np.isnan(truth).any(axis=0)
        rows = dict(zip((x.name for x in self.inputs), points, strict=True))
        for name, roots in zeros_of_divisors(self.cells.entries, self.inputs):
            needs_number |= np.isin(rows[name], np.array(roots, float))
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
        values, is_sure = [], np.ones(points.shape[1], bool)
        for x in found if len(self._truth) > 1 else [found]:
            value = np.where(x.error < np.inf, ARRAYS["rounded"](x), np.nan)
            is_sure &= ((x.error <= 1e-15 * abs(x.high)) | (x.scale < -1000)) & ~np.isnan(value)
            values.append(np.broadcast_to(value, is_sure.shape))
        return np.array(values), is_sure

    @np.errstate(all="ignore")
    def verdict(self, entry: int, program: Program) -> Verdict:
        (found,), truth = outputs(program, self.points), self._truth[entry]
        is_right, is_excused = self._is_accurate(entry, program, found)
        is_huge, is_pole = abs(truth) > _HUGE, np.isnan(truth)
        # The slope of a huge value overflows, so it cannot be allowed for.
        is_close = ~(abs(np.log(found / truth)) > 1e-10) | np.isinf(found - truth)
        is_right |= is_huge & (found * np.sign(truth) > _HUGE) & is_close
        is_right |= is_pole & ~np.isfinite(found)
        is_nan = np.isnan(found) & ~is_right
        flaws = self._is_ordinary & ~(is_right | (is_nan & (is_huge | ~self._needs_number)))
        is_far = (abs(self.points[self.is_logarithm]) > _LARGEST_LOGARITHM).any(axis=0)
        # That excuses only a root at which exp(e) is near 1, as x - exp(e) has. It hides no tail.
        is_excused &= (abs(self.points[self.is_logarithm]) < 1).any(axis=0)
        failures = flaws & ~is_excused & ~is_far
        overflows = ~(is_right | is_excused | is_nan | failures)
        has_poles = bool((is_pole & np.isinf(found)).any())
        return Verdict(flaws, failures, overflows, is_nan, np.isinf(found), has_poles)

    def _is_accurate(self, entry: int, program: Program, found: Any) -> Any:
        """Masks for when counts are exact, and for when an observed one is rounded as any input."""
        truth = self._truth[entry]
        first, second = np.sqrt(abs(self._truth[list(self.cells.error_scales[entry])]))
        scale = np.nan_to_num(np.fmax(abs(truth), first * second), posinf=_HUGE)
        excess = np.tile(abs(found - truth) - _TOLERANCE * scale - _TINY, (2, 1))
        if (doubtful := np.flatnonzero((excess[0] > 0) & (excess[0] < np.inf))).size:
            at = self.points[:, doubtful]
            # Merely rounding the logarithm of 1e12 is like moving that input by 8 ulps.
            changes = np.where(is_ordinary(at, 6), 8, 16) * 2.0**-52 * _slopes(program, at)
            is_smooth = program.operations.isdisjoint(("select", "floor"))
            for k, rows in enumerate([self._is_real, self._is_real | self.is_observed & is_smooth]):
                excess[k, doubtful] -= changes[rows].sum(axis=0)
        return excess <= 0


def _slopes(program: Program, points: Any) -> Any:
    """The change in the value for a relative change in each input.

    Both values are from beside the point, or the jump to another branch would count as a slope.
    """
    factors = 1 + _NUDGE * np.multiply.outer(np.eye(len(points)), [1, -1, 2, -2])
    (values,) = outputs(program, factors[..., None] * points[:, None, None, :])
    changes = np.fmin.reduce(abs(values[:, 2:] - values[:, :2]), axis=1)
    return np.nan_to_num(changes, posinf=0) / _NUDGE
