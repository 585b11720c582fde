"""Any program without loops as a NumPy function, with a bound on its rounding errors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from symfisher.evaluate.accuracy import variants
from symfisher.evaluate.accuracy.extended_range.interpreter import run_extended
from symfisher.evaluate.accuracy.extended_range.numbers import extended
from symfisher.evaluate.accuracy.ranges import assumed_interval
from symfisher.evaluate.portable.python import ARRAYS, runs_on_arrays
from symfisher.program.functions import doubles
from symfisher.program.instructions import ROUNDOFF, Program


def build_kernel(program: Program, guarded: bool = True) -> Callable[..., Any] | None:
    """A function from the inputs to (values, error bounds), or None if NumPy cannot do it all.

    A bound that cannot be trusted is nan. Without `guarded` there are no bounds.
    """
    if not runs_on_arrays(program):
        return None
    inputs = [variants.Input(f"x{i}", assumed_interval(x)) for i, x in enumerate(program.inputs)]
    if not guarded:
        plain = ARRAYS.load(variants.unguarded("kernel", "", program, inputs).source)["kernel"]
        listed = plain if len(program.outputs) != 1 else lambda *values: [plain(*values)]
        return lambda *values: ([np.asarray(x)[()] for x in listed(*values)], ())
    function = ARRAYS.load(variants.estimate("kernel", program, inputs))["kernel"]

    def kernel(*values: Any) -> tuple[Any, Any]:
        *found, good = function(*values)
        unit = doubles.where(good, ROUNDOFF, np.nan)
        return [np.asarray(x)[()] for x in found[::2]], [unit * error for error in found[1::2]]

    return kernel


class PointTest:
    """The conditions of a program, on vectors or scalars of doubles.

    Each value must also be finite, and a whole number at the positions `whole`.
    """

    def __init__(self, program: Program, whole: Sequence[int] = ()) -> None:
        self.program, self.whole = program, whole
        self.kernel = build_kernel(program, guarded=False)

    def contains(self, values: Sequence[Any]) -> Any:
        """Gives a mask. Bounds are rounded as the values were."""
        tests = [abs(value) < np.inf for value in values]
        tests += [values[i] == np.rint(values[i]) for i in self.whole]
        tests += self._tests(values)
        inside: Any = np.True_
        for test in tests:
            if isinstance(test, np.ndarray):
                inside = test if inside is np.True_ else inside & test
            elif not test:
                return np.False_
        return inside

    def _tests(self, values: Sequence[Any]) -> Sequence[Any]:
        if self.kernel is not None:
            with np.errstate(all="ignore"):
                return self.kernel(*values)[0]
        size = max(map(np.size, values), default=1)
        found = run_extended(self.program, [extended(value) for value in values], size)
        return [test.mantissa[0 if size == 1 else ...] > 0 for test in found]
