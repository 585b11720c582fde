"""Expressions on arrays at full speed.

A compiled formula vouches for 12 digits of every entry. A sum over rows needs far less of each
term, so it runs the same programs without that cost.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from symfisher.evaluate.accuracy.extended_range.interpreter import run_extended
from symfisher.evaluate.accuracy.extended_range.numbers import extended
from symfisher.evaluate.methods import runnable
from symfisher.fit.machine import Machine
from symfisher.result import Alias

Array = NDArray[Any]
Values = dict[sp.Basic, Any]  # an array or a NumPy scalar for each symbol

_COSTLY = (sp.Integral, sp.Sum, sp.Derivative, sp.Subs)


class ArrayFunction:
    """Expressions or conditions as a function of `inputs`, whose values broadcast.

    Integrals and sums that mention none of `varying` are computed once, not once for each row.
    """

    def __init__(
        self,
        exprs: Sequence[sp.Basic],
        inputs: Sequence[sp.Basic],
        where: Sequence[Alias] = (),
        varying: Sequence[sp.Basic] = (),
    ) -> None:
        self._steady = [i for i, symbol in enumerate(inputs) if symbol not in varying]
        steady = [inputs[i] for i in self._steady]
        loops = sp.Tuple(*exprs).atoms(*_COSTLY) if varying else ()
        shared = list(sp.ordered(loop for loop in loops if loop.free_symbols <= set(steady)))
        self._shared = ArrayFunction(shared, steady) if shared else None
        self._program = runnable(exprs, [*inputs, *shared], where)
        self._machine = Machine(self._program)

    @property
    def is_quick(self) -> bool:
        """False if a value takes quadrature or ball arithmetic."""
        return self._machine.can_run and (self._shared is None or self._shared.is_quick)

    def __call__(self, *values: Array) -> Sequence[Array]:
        """The values. Points at which doubles overflow are redone with unlimited exponents."""
        values = self._completed(values)
        if not self._machine.can_run:
            return self._widely(values)[0]
        found = self._machine.values(values)
        if np.isfinite(sum(entry.sum() for entry in found)):
            return found
        return self._repaired(values, found, lambda some: self._widely(some)[0])

    def with_error(self, *values: Array, repair: bool = True) -> Sequence[Array]:
        """The first expression, and an estimate of its rounding error."""

        def widely(some: Sequence[Array]) -> list[Array]:
            return [part[0] for part in self._widely(some)]

        values = self._completed(values)
        if not self._machine.can_run:
            return widely(values)
        found = self._machine.first_with_error(values)
        if not repair or np.isfinite(found[0] + found[1]).all():
            return found
        return self._repaired(values, found, widely)

    def _completed(self, values: Sequence[Array]) -> tuple[Array, ...]:
        if self._shared is None:
            return tuple(values)
        return (*values, *self._shared(*(values[i] for i in self._steady)))

    def _widely(self, values: Sequence[Array]) -> tuple[list[Array], list[Array]]:
        shape = np.broadcast_shapes(*map(np.shape, values))
        flat = [np.broadcast_to(v, shape).ravel() if np.ndim(v) else v for v in values]
        found = run_extended(self._program, [extended(v) for v in flat], int(np.prod(shape)))
        entries = [np.where(entry.loose, 0.0, entry.double).reshape(shape) for entry in found]
        errors = (np.where(entry.loose, entry.log2, entry.log2_error) for entry in found)
        return entries, [np.exp2(error).reshape(shape) for error in errors]

    @staticmethod
    def _repaired(
        values: Sequence[Array],
        found: Sequence[Array],
        redo: Callable[[Sequence[Array]], Sequence[Array]],
    ) -> list[Array]:
        shape = np.broadcast_shapes(*map(np.shape, values))
        entries = [np.full(shape, entry, float) for entry in found]
        lost = ~np.isfinite(entries).all(axis=0)
        if lost.any():
            some = [np.broadcast_to(v, shape)[lost] if np.ndim(v) else v for v in values]
            for entry, better in zip(entries, redo(some), strict=True):
                entry[lost] = better
        return entries


def truth_of(conditions: Sequence[sp.Basic], inputs: Sequence[sp.Basic]) -> Callable[..., Array]:
    """A function that gives the mask of the points at which every condition holds."""
    tests = ArrayFunction(conditions, inputs)

    def holds(*values: Array) -> Array:
        mask: Any = np.True_
        for test in tests(*values):
            mask = mask & (test > 0)
        return mask

    return holds
