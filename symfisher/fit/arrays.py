"""Expressions on arrays at full speed.

A compiled formula vouches for 12 digits of every entry. A sum over rows needs far less of each
term, so it runs the same programs without that cost.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from operator import and_
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from symfisher.evaluate.accuracy.error_bounds import Bounds
from symfisher.evaluate.accuracy.extended_range.interpreter import run_extended
from symfisher.evaluate.accuracy.extended_range.numbers import extended
from symfisher.evaluate.accuracy.ranges import assumed_interval
from symfisher.evaluate.matrices.machine import OPERATORS, Machine
from symfisher.evaluate.methods import runnable
from symfisher.evaluate.portable.python import ARRAYS, runs_on_arrays
from symfisher.program.instructions import ROUNDOFF, Program
from symfisher.program.operations import FUNCTIONS
from symfisher.result import Alias

Array = NDArray[Any]
Values = dict[sp.Basic, Any]  # an array or a NumPy scalar for each symbol

_COSTLY = (sp.Integral, sp.Sum, sp.Derivative, sp.Subs)
_ON_ARRAYS = {**ARRAYS.names, **OPERATORS, "select": ARRAYS.names["where"]}
_ON_ARRAYS |= {op: function.array for op, function in FUNCTIONS.items()}


class ArrayFunction:
    """Expressions or conditions as a function of `inputs`, whose values broadcast.

    Integrals and sums that mention none of `varying` are computed once, not once for each row.
    `with_errors` puts a bound on the rounding error of each value after all the values.
    """

    def __init__(
        self,
        exprs: Sequence[sp.Basic],
        inputs: Sequence[sp.Basic],
        where: Sequence[Alias] = (),
        varying: Sequence[sp.Basic] = (),
        with_errors: bool = False,
    ) -> None:
        self._steady = [i for i, symbol in enumerate(inputs) if symbol not in varying]
        steady = [inputs[i] for i in self._steady]
        loops = sp.Tuple(*exprs).atoms(*_COSTLY) if varying else ()
        shared = list(sp.ordered(loop for loop in loops if loop.free_symbols <= set(steady)))
        self._shared = ArrayFunction(shared, steady) if shared else None
        self._program, self._with_errors = runnable(exprs, [*inputs, *shared], where), with_errors
        self._machine = _in_doubles(self._program, with_errors)

    @property
    def is_quick(self) -> bool:
        """False if a value takes quadrature or ball arithmetic."""
        return self._machine is not None and (self._shared is None or self._shared.is_quick)

    def __call__(self, *values: Array, repair: bool = True) -> Sequence[Array]:
        """With `repair`, points at which doubles overflow are redone with unlimited exponents."""
        if self._shared is not None:
            values += (*self._shared(*(values[i] for i in self._steady)),)
        if self._machine is None:
            return self._widely(values)
        found = self._machine(*values)
        if not repair or np.isfinite(sum(entry.sum() for entry in found)):
            return found
        shape = np.broadcast_shapes(*map(np.shape, values))
        entries = [np.full(shape, entry, float) for entry in found]
        if (lost := ~np.isfinite(entries).all(axis=0)).any():
            some = [np.broadcast_to(v, shape)[lost] if np.ndim(v) else v for v in values]
            for entry, better in zip(entries, self._widely(some), strict=True):
                entry[lost] = better
        return entries

    def _widely(self, values: Sequence[Array]) -> list[Array]:
        shape = np.broadcast_shapes(*map(np.shape, values))
        flat = [np.broadcast_to(v, shape).ravel() if np.ndim(v) else v for v in values]
        found = run_extended(self._program, [extended(v) for v in flat], int(np.prod(shape)))
        entries = [np.where(x.loose, 0.0, x.double) for x in found]
        if self._with_errors:
            entries += [np.exp2(np.where(x.loose, x.log2, x.log2_error)) for x in found]
        return [entry.reshape(shape) for entry in entries]


def _in_doubles(program: Program, with_errors: bool) -> Machine | None:
    """None if the program needs quadrature, or a function that SciPy lacks."""
    if not runs_on_arrays(program):
        return None
    bounds = Bounds()
    inputs = [bounds.input(symbol, assumed_interval(symbol)) for symbol in program.inputs]
    found = bounds.run(program, inputs, limited=False)
    errors = [ROUNDOFF * bounds.guarded_error(value) for value in found if with_errors]
    return Machine(bounds.write.program([*(value.term for value in found), *errors]), _ON_ARRAYS)


def truth_of(
    conditions: Sequence[sp.Basic], inputs: Sequence[sp.Basic], where: Sequence[Alias] = ()
) -> Callable[..., Any]:
    """A function that gives the mask of the points at which every condition holds."""
    tests = ArrayFunction(conditions, inputs, where)
    return lambda *values: reduce(and_, (test > 0 for test in tests(*values)), np.True_)


def value_of(expr: sp.Basic, values: Values) -> Array:
    """An expression or a condition in scalars, at these values."""
    return _function_of(expr, tuple(values))(*values.values())[0]


@lru_cache(maxsize=256)
def _function_of(expr: sp.Basic, inputs: tuple[sp.Basic, ...]) -> ArrayFunction:
    return ArrayFunction([expr], inputs)
