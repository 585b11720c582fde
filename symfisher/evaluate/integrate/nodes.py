"""Values of an integrand or a summand at many nodes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import sympy as sp
from flint import acb, ctx

from symfisher.evaluate.accuracy.extended_range.interpreter import run_extended
from symfisher.evaluate.accuracy.extended_range.numbers import (
    LN2,
    Extended,
    extended,
    from_balls,
    stacked,
)
from symfisher.program import balls
from symfisher.program.budget import spend
from symfisher.program.constants import log2_of
from symfisher.program.instructions import Program
from symfisher.program.loops import Total

NEGLIGIBLE = -1e7  # a binary exponent so low that an upper bound will do
GRID = 10 * np.sinh(np.arange(-24, 25) / 8) + 0.0371  # where a scan starts, on an `Axis`
ZOOM = np.linspace(0, 1, 17)  # the nodes of each finer scan
_AT_ONCE = 256
_FAINT = -500
_PATIENCE = 20
_STEPS_TO_CONVERT = 100

Runner = Callable[[Program, Sequence[Extended], int], list[Extended]]


def batches(numbers: Any) -> Iterator[Any]:
    """Gives so many points or spans at a time that all their nodes fit in the cache."""
    return (numbers[start : start + _AT_ONCE] for start in range(0, len(numbers), _AT_ONCE))


def sample(
    program: Program, inputs: Sequence[Extended], size: int, worst: float = np.inf
) -> list[Extended]:
    """As run_extended, but nodes that give nan or an error above `worst` are redone in balls."""
    return sample_with_gaps(program, inputs, size, worst)[0]


def sample_with_gaps(
    program: Program, inputs: Sequence[Extended], size: int, worst: float = np.inf
) -> tuple[list[Extended], Any]:
    """The samples, and for each output the nodes at which it is a gap."""
    found = run_extended(program, inputs, size)
    gaps = np.zeros((len(found), size), bool)
    if program.has_loops:
        return found, gaps
    poor = np.zeros(size, bool)
    for values in found:
        poor |= ~np.isfinite(values.mantissa) | ~(values.error <= worst)
        # Huge exponents that cancel leave a bound which says nothing.
        poor |= (values.error > 30) & (values.exponent + values.error / LN2 > -2000)
    for values in inputs:
        poor &= np.isfinite(values.mantissa)
    failures = 0
    for index in np.flatnonzero(poor):
        spend(_STEPS_TO_CONVERT + 8 * len(found))
        exact = [values.take(index).midpoint() for values in inputs]
        with np.errstate(all="ignore"), ctx.workprec(128):
            redone = from_balls(precise := at_node(program, exact, 53))
        for j, values in enumerate(found):
            values.put(index, redone.take(j))
        gaps[:, index] = list(map(is_gap, precise))
        failures += bool((np.isnan(redone.mantissa) & ~gaps[:, index]).all())
        if failures > _PATIENCE:
            break
    return found, gaps


def is_gap(value: acb) -> bool:
    """Whether cancellation has left nothing of a value, at the highest precision that is tried."""
    return not value.is_finite() or (value.contains(0) and log2_of(value.rad()) > _FAINT)


def on_grid(
    program: Program, inputs: Sequence[Extended], point: Any, x: Any, run: Runner = sample
) -> Extended:
    """The outputs, shaped (outputs, *x.shape). Row i of x holds the last input at point[i]."""
    at = [*(values.take(np.repeat(point, x.shape[1])) for values in inputs), extended(x.ravel())]
    return Extended(*(part.reshape(-1, *x.shape) for part in stacked(run(program, at, x.size))))


class Axis:
    """The range of a total at `size` points.

    Near an end, its coordinate u is the logarithm of the distance to that end, up to sign.
    """

    def __init__(self, total: Total, inputs: Sequence[Extended], size: int) -> None:
        self.inputs, self.size, self.is_whole = inputs, size, total.kind is sp.Sum
        self.has_ends = not total.start.is_infinite, not total.end.is_infinite
        self._ends = self.doubles(total.limits)

    def doubles(self, program: Program) -> Any:
        """The outputs of a program of the inputs, shaped (outputs, points)."""
        return np.array([x.double for x in run_extended(program, self.inputs, self.size)])

    def position(self, point: Any, u: Any) -> Any:
        """Row i is for point[i]."""
        start, end, u = np.broadcast_arrays(*self._ends[:, point, None], u)
        match self.has_ends:
            case True, True:
                offset = (end - start) / (1 + np.exp(abs(u)))
                x = np.where(u < 0, start + offset, end - offset)
                return np.where((x == start) | (x == end), np.nan, x)  # an end may be singular
            case True, False:
                return start + (np.floor(np.exp(u)) if self.is_whole else np.exp(u))
            case False, True:
                return end - np.exp(-u)
        return np.sinh(u)


def require_real(program: Program, values: list[acb]) -> list[acb]:
    """A term that is not real leaves the total without a value, however small it is."""
    if any(z.is_finite() and not z.imag.contains(0) for z in values) and not program.is_complex:
        raise balls.NotReal
    return values


def at_node(program: Program, point: Sequence[acb], bits: int) -> list[acb]:
    """The outputs to about `bits` bits, or as near as a bounded effort gets."""
    most = bits + 64 if program.has_loops else 2048 + 4 * bits
    try:
        return balls.sharpened(program, lambda: point, balls.Goal(bits, most, NEGLIGIBLE))
    except balls.Undefined:
        if len(program.outputs) == 1:
            return [acb("nan")]
    return [at_node(program.only([j]), point, bits)[0] for j in range(len(program.outputs))]


def wanted_bits() -> int:
    """The accuracy that a loop aims for at the current working precision."""
    return max(ctx.prec - 56, 40)
