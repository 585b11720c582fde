"""A formula as a function of its symbols."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from symfisher.evaluate.arguments import Arguments, result_shape
from symfisher.evaluate.domain import symbols_taken
from symfisher.evaluate.matrices.evaluator import MatrixEvaluator
from symfisher.evaluate.matrices.integrals import IntegralsOfArrays, integrals_of_arrays
from symfisher.evaluate.preparation import has_matrices
from symfisher.evaluate.scalars import ScalarEvaluator
from symfisher.precision import own_arb_precision
from symfisher.program.constants import to_mpf
from symfisher.progress import progress
from symfisher.result import Result

Engine = Callable[[dict[str, Any], tuple[int, ...]], Any]
"""Computes one expression, from the arguments that have been read and the shape of the points."""


def engine_for(result: Result, arguments: Arguments) -> Any:
    if integrals_of_arrays(result.expr):
        return IntegralsOfArrays(result, engine_for)
    has_arrays = result.index is not None or has_matrices(result)
    return (MatrixEvaluator if has_arrays else ScalarEvaluator)(result, arguments)


class CompiledFormula:
    """Call it with a value or an array for each symbol, by keyword.

    A matrix has the last two axes of its array, and a vector or a sequence the last one. The axes
    in front of those broadcast.
    """

    def __init__(
        self, result: Result, backend: str, make: Callable[[Result, Arguments], Engine] = engine_for
    ) -> None:
        self._result, self._backend = result, backend
        self._arguments = Arguments(*symbols_taken(result), result.domain, result.index)
        self.__signature__, self._as_numbers = self._arguments.signature, self._arguments.as_reals
        self._is_tuple = isinstance(result.expr, sp.Tuple)
        parts = result.expr if self._is_tuple else [result.expr]
        self._engines: list[Any] = [
            make(replace(result, expr=part), self._arguments) for part in parts
        ]
        first = self._engines[0]
        is_scalar = isinstance(first, ScalarEvaluator) and not self._is_tuple
        self._shortcuts: Mapping[Sequence[str], Callable[..., Any]] = (
            first.shortcuts if is_scalar else {}
        )
        self._on_arrays = None if self._is_tuple else getattr(first, "on_arrays", None)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._result, self._backend)

    def __repr__(self) -> str:
        expr, shape = self._result.expr, ""
        if not self._is_tuple:
            sizes = result_shape(expr)
            shape = f" -> shape ({', '.join(['...', *map(str, sizes)])})"
        return f"<compiled formula ({self._arguments}){shape}, {self._backend}>"

    def __call__(self, /, *positional: Any, **keywords: Any) -> Any:
        shortcut = self._shortcuts.get(tuple(keywords))
        if shortcut and not positional and (found := shortcut(*keywords.values())) is not None:
            return found
        on_arrays = None if positional or self._backend == "mpmath" else self._on_arrays
        if on_arrays and (found := on_arrays.shortcut(keywords)) is not None:
            return found
        arguments = self._arguments
        passed = arguments.bind(positional, keywords)
        if self._backend == "mpmath":
            parts = self._precisely(passed)
            return tuple(parts) if self._is_tuple else parts[0]
        values = arguments.read(passed, self._as_numbers)
        batch = arguments.batch_shape(values)
        if on_arrays and not batch:
            on_arrays.remember(keywords, values)
        if self._is_tuple:
            return tuple(engine(values, batch) for engine in self._engines)
        return self._engines[0](values, batch)

    def _precisely(self, passed: dict[str, Any]) -> list[Any]:
        arguments, bits = self._arguments, mpmath.mp.prec + 4
        with own_arb_precision(), progress("evaluating"), np.errstate(all="ignore"):
            values = arguments.read(passed, arguments.as_exact_entries)
            found = [engine.precisely(values, bits) for engine in self._engines]
            rounded = [np.frompyfunc(lambda x: to_mpf(x, mpmath.mp), 1, 1)(x) for x in found]
        return [mpmath.matrix(x.tolist()) if np.ndim(x) else x for x in rounded]
