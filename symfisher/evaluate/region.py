"""The test of whether scalars meet some conditions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp

from symfisher.evaluate.accuracy.extended_range.interpreter import run_extended
from symfisher.evaluate.accuracy.extended_range.numbers import extended
from symfisher.evaluate.accuracy.variants import numbered, validity
from symfisher.evaluate.portable.python import ARRAYS, runs_on_arrays
from symfisher.precision import own_arb_precision
from symfisher.program import balls
from symfisher.program.constants import as_ball
from symfisher.program.instructions import Program


class Region:
    """The finite points at which each output of a program is true."""

    def __init__(self, program: Program) -> None:
        self._program, self._is_quick = program, runs_on_arrays(program)
        source = validity(program if self._is_quick else program.only([]), numbered(program.inputs))
        self._is_valid = np.errstate(all="ignore")(ARRAYS.load(source)["is_valid"])

    def contains(self, values: Sequence[Any]) -> Any:
        """Gives a mask, for vectors or scalars of doubles. Bounds are rounded as those were."""
        inside = np.asarray(self._is_valid(*values))
        if not self._is_quick:
            size = max(map(np.size, values), default=1)
            for test in run_extended(self._program, list(map(extended, values)), size):
                inside = inside & (test.mantissa > 0)
        return inside

    @own_arb_precision()
    def contains_exactly(self, values: Sequence[sp.Expr]) -> bool:
        return sp.nan not in values and holds(self._program, lambda: list(map(as_ball, values)))


def holds(tests: Program, point: balls.Point, most_bits: int = 4096, start: int = 0) -> bool:
    """Whether ball arithmetic shows every output to be true."""
    found = balls.settled(tests, point, balls.Goal(10, most_bits), start)
    return all(z is not None and z.real > 0 for z in found)
