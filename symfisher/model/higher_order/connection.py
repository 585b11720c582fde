"""A formula with three axes, which is stored as a matrix with a row for each of the first two."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mpmath as mp
import numpy as np
import sympy as sp

from symfisher.errors import ArgumentError
from symfisher.model.formulas.formula import Formula
from symfisher.model.formulas.operands import Operation
from symfisher.public import guarded


@dataclass(frozen=True)
class _WithThreeAxes:
    function: Callable[..., Any]

    @property
    def __signature__(self) -> Any:
        return self.function.__signature__  # type: ignore[attr-defined]

    def __call__(self, /, *positional: Any, **keywords: Any) -> Any:
        found = self.function(*positional, **keywords)
        if isinstance(found, mp.matrix):  # which has two axes at most
            found = np.array(found.tolist(), dtype=object)
        return found.reshape(*found.shape[:-2], *[found.shape[-1]] * 3)


class Connection(Formula):
    """The symbols of a connection, with the axes (i, j, k). `[i, j, k]` takes names or numbers."""

    def __init__(self, flat: Formula, params: tuple[sp.Basic, ...]) -> None:
        super().__init__(flat._claim, flat._own_symbols, [flat], is_literal=True)
        self._flat, self._axes = flat, params

    @property
    def expr(self) -> sp.Basic:
        return sp.ImmutableDenseNDimArray(list(self._flat.expr), self.shape)

    @property
    def shape(self) -> tuple[Any, ...]:
        return (len(self._axes),) * 3

    @guarded
    def __getitem__(self, place: Any) -> Formula:
        names = [param.name for param in self._axes]
        known = {x: k for k, name in enumerate(names) for x in (name, k, k - len(names))}
        keys = [getattr(x, "name", x) for x in (place if isinstance(place, tuple) else [place])]
        if len(keys) != 3 or not all(x in list(known) for x in keys):
            raise ArgumentError(f"A symbol takes three of {', '.join(names)}, or their places.")
        i, j, k = (known[x] for x in keys)
        return self._flat[i * len(names) + j, k]

    def compile(self, backend: str = "numpy") -> Callable[..., Any]:
        return _WithThreeAxes(self._flat.compile(backend))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.asarray(self._flat, dtype).reshape(self.shape)

    def _made(self, operation: Operation, operands: list[Formula]) -> Formula:
        flat = [getattr(operand, "_flat", operand) for operand in operands]
        found = self._flat._made(operation, flat)
        return Connection(found, self._axes) if found.shape == self._flat.shape else found
