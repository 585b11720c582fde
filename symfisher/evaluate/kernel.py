"""Any program without loops as a NumPy function, with a bound on its rounding errors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from symfisher.evaluate.accuracy import forms
from symfisher.evaluate.accuracy.ranges import assumed_interval
from symfisher.evaluate.accuracy.scheme import runs_on_arrays
from symfisher.evaluate.portable.python import ARRAYS
from symfisher.program.functions import doubles
from symfisher.program.instructions import ROUNDOFF, Program


def build_kernel(program: Program, guarded: bool = True) -> Callable[..., Any] | None:
    """A function from the inputs to (values, error bounds), or None if NumPy cannot do it all.

    A bound that cannot be trusted is nan. Without `guarded` there are no bounds.
    """
    if not runs_on_arrays(program):
        return None
    inputs = [forms.Input(f"x{i}", assumed_interval(x)) for i, x in enumerate(program.inputs)]
    if not guarded:
        plain = ARRAYS.load(forms.unguarded("kernel", "", program, inputs).source)["kernel"]
        listed = plain if len(program.outputs) != 1 else lambda *values: [plain(*values)]
        return lambda *values: ([np.asarray(x)[()] for x in listed(*values)], ())
    function = ARRAYS.load(forms.estimate("kernel", program, inputs))["kernel"]

    def kernel(*values: Any) -> tuple[Any, Any]:
        *found, good = function(*values)
        unit = doubles.where(good, ROUNDOFF, np.nan)
        return [np.asarray(x)[()] for x in found[::2]], [unit * error for error in found[1::2]]

    return kernel
