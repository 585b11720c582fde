"""Values of an integrand or a summand at many nodes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from flint import acb, ctx

from symfisher.emit import balls
from symfisher.emit.program import Program
from symfisher.emit.wide import LN2, Wide, from_balls
from symfisher.emit.wide_machine import run_wide

_NEGLIGIBLE = -1e7  # a binary exponent so low that an upper bound will do
_PATIENCE = 20


def sample(
    program: Program, inputs: Sequence[Wide], size: int, worst: float = np.inf
) -> list[Wide]:
    """As run_wide, but nodes that give nan or an error above `worst` are redone in balls."""
    found = run_wide(program, inputs, size)
    if program.has_loops:
        return found
    poor = np.zeros(size, bool)
    for values in found:
        poor |= ~np.isfinite(values.mantissa) | ~(values.error <= worst)
        # Huge exponents that cancel leave a bound which says nothing.
        poor |= (values.error > 30) & (values.exponent + values.error / LN2 > -2000)
    for values in inputs:
        poor &= np.isfinite(values.mantissa)
    failures = 0
    for index in np.flatnonzero(poor):
        exact = [values.take(index).midpoint() for values in inputs]
        with np.errstate(all="ignore"), ctx.workprec(128):
            redone = from_balls(at_node(program, exact, 53))
        for j, values in enumerate(found):
            values.put(index, redone.take(j))
        failures += bool(np.isnan(redone.mantissa).all())
        if failures > _PATIENCE:
            break
    return found


def at_node(program: Program, point: Sequence[acb], bits: int) -> list[acb]:
    """The outputs to about `bits` bits, or as near as a bounded effort gets."""
    most = bits + 64 if program.has_loops else 2048 + 4 * bits
    goal = balls.Goal(bits, balls.own_sizes(len(program.outputs)), _NEGLIGIBLE, most)
    try:
        return balls.sharpened(program, lambda: point, goal)
    except balls.Undefined:
        if len(program.outputs) == 1:
            return [acb("nan")]
    return [at_node(program.only([j]), point, bits)[0] for j in range(len(program.outputs))]


def wanted_bits() -> int:
    """The accuracy that a loop aims for at the current working precision."""
    return max(ctx.prec - 56, 40)
