"""A formula in matrices as a function of its symbols."""

from __future__ import annotations

import math
from contextlib import nullcontext
from functools import reduce
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from symfisher.algebra.matrix.pencil import Least
from symfisher.evaluate.arguments import Arguments
from symfisher.evaluate.matrices.arguments import as_values
from symfisher.evaluate.matrices.evaluator import Scope
from symfisher.evaluate.matrices.factorisations import Array, Digits, Doubles, finite
from symfisher.evaluate.matrices.plan import Plan
from symfisher.evaluate.matrices.sets import lies_in
from symfisher.precision import own_arb_precision, private_mp
from symfisher.progress import progress
from symfisher.result import Result

_CHUNK_ENTRIES = 2**17
_GUARD_DIGITS = 25


def compile_matrix_result(result: Result, backend: str = "numpy") -> CompiledMatrixFormula:
    """A function that takes the symbols by keyword, and is nan outside the conditions."""
    return CompiledMatrixFormula(result.for_numbers(), backend)


class CompiledMatrixFormula:
    """A formula with matrices. Leading axes of its arguments broadcast; a vector has one axis."""

    def __init__(self, result: Result, backend: str) -> None:
        self._result, self._backend, self._plan = result, backend, Plan(result)
        self._parts = tuple(result.expr) if isinstance(result.expr, sp.Tuple) else (result.expr,)
        declared = result.domain.symbols
        self._needed = self._plan.reach(sp.Tuple(*self._parts)) & set(declared)
        for symbol in [s for s in self._needed if s.is_Matrix]:
            self._needed -= {size for size in symbol.shape if size.is_Symbol}
        implied = {size for m in result.domain.matrices for size in m.symbol.shape}
        self._arguments = Arguments(declared, self._needed - implied)
        self.__signature__ = self._arguments.signature

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledMatrixFormula, (self._result, self._backend)

    def __repr__(self) -> str:
        return f"<compiled formula ({self._arguments}), {self._backend}>"

    def __call__(self, /, *positional: Any, **keywords: Any) -> Any:
        passed = self._arguments.bind(positional, keywords)
        if self._backend == "numpy":
            with np.errstate(all="ignore"):
                found = [
                    part[()] if part.ndim else float(part) for part in self._run(passed, Doubles())
                ]
        else:
            with own_arb_precision(), progress("evaluating"), np.errstate(all="ignore"):
                with private_mp.workdps(mpmath.mp.dps + _GUARD_DIGITS):
                    precise = self._run(passed, Digits())
                found = [_in_mpmath(part) for part in precise]
        return tuple(found) if isinstance(self._result.expr, sp.Tuple) else found[0]

    def _run(self, passed: dict[str, Any], backend: Doubles) -> list[Array]:
        values = as_values(passed, self._arguments, self._result.domain, backend)
        if missing := sorted(map(str, self._needed - values.keys())):
            raise self._arguments.error(f"No value was given for {', '.join(missing)}")
        leading = {s: x.shape[:-2] if s.is_Matrix else x.shape for s, x in values.items()}
        batch = self._arguments.common_shape({s.name: shape for s, shape in leading.items()})
        own = {s: x.shape[len(leading[s]) :] for s, x in values.items()}
        varying = {
            s: np.broadcast_to(x, batch + own[s]).reshape(-1, *own[s])
            for s, x in values.items()
            if math.prod(leading[s]) != 1
        }
        shared = Scope(
            self._plan,
            backend,
            {s: x.reshape(own[s]) for s, x in values.items() if s not in varying},
        )
        count, step = math.prod(batch), self._chunk_length(shared, set(varying))
        size = max((x.max(initial=1) for s, x in values.items() if s.is_integer), default=1)
        # Showing progress has a cost, which a small call would notice.
        with progress("evaluating") if count * size**2 > _CHUNK_ENTRIES else nullcontext():
            chunks = [
                self._chunk(
                    shared,
                    {s: x[i : i + step] for s, x in varying.items()},
                    set(values),
                    min(step, count - i),
                )
                for i in range(0, max(count, 1), step)
            ]
        joined = (np.concatenate(parts) for parts in zip(*chunks, strict=True))
        return [part.reshape(batch + part.shape[1:]) for part in joined]

    def _chunk_length(self, shared: Scope, varying: set[sp.Basic]) -> int:
        """As many points as keep the largest array small. Sizes that vary go one by one."""
        largest = 1
        for node, extents in self._plan.extents:
            if not self._plan.reach(extents).isdisjoint(varying):
                return 1
            if not self._plan.reach(node).isdisjoint(varying) and np.all(finite(shared(extents))):
                largest = max(largest, shared.integer(extents))
        return max(1, _CHUNK_ENTRIES // largest)

    def _chunk(
        self, shared: Scope, points: dict[sp.Basic, Array], passed: set[sp.Basic], count: int
    ) -> list[Array]:
        scope = shared.inner(points)
        inside = self._is_inside(scope, passed)
        if np.any(inside) and not np.all(inside):
            # Functions and root finders can be very slow outside, so a valid point stands in.
            places = np.where(inside, np.arange(count), np.argmax(inside))
            scope = shared.inner({s: x[places] for s, x in points.items()})
        found = []
        for part in self._parts:
            if not part.is_Matrix:
                value = scope(part) if np.any(inside) else np.nan
                found.append(np.broadcast_to(np.where(inside, value, np.nan), (count,)))
                continue
            shape = scope.shape(part)
            value = scope(part) if np.any(inside) else np.nan
            value = np.broadcast_to(
                np.where(inside[..., None, None], value, np.nan), (count, *shape)
            )
            found.append(value[..., 0] if part.cols == 1 != part.rows else value)
        return found

    def _is_inside(self, scope: Scope, passed: set[sp.Basic]) -> Array:
        """By every condition whose symbols were passed. Sizes come first, as the rest need them."""
        domain, plan = self._result.domain, self._plan
        scalars = [v for v in domain.variables if v.symbol in passed]
        tests = [finite(scope(v.symbol)) for v in scalars]
        tests += [np.asarray(scope(v.symbol) % 1 == 0, dtype=bool) for v in scalars if v.integer]
        inside = reduce(np.logical_and, tests, np.True_)
        for condition in (*domain.conditions, *self._result.conditions):
            if (
                np.any(inside)
                and plan.reach(condition) <= passed | plan.definitions.keys() | plan.indices
            ):
                inside = inside & scope(condition)
        for matrix in domain.matrices:
            if matrix.symbol in passed:
                inside = inside & lies_in(matrix, scope)
        return np.asarray(inside)


def needs_matrices(result: Result) -> bool:
    """Whether something in the result is beyond the compiler of scalar formulas."""
    defined = [part for definition in result.where for part in definition.meanings.values()]
    whole = sp.Tuple(result.expr, *defined, *result.conditions, *result.domain.constraints)
    return (
        isinstance(result.expr, sp.Tuple)
        or whole.has(Least)
        or any(
            not isinstance(matrix, sp.MatrixBase) or matrix != result.expr
            for matrix in whole.atoms(sp.MatrixExpr)
        )
    )


def _in_mpmath(array: Array) -> Any:
    rounded = np.frompyfunc(mpmath.mpf, 1, 1)(array)
    return mpmath.matrix(rounded.tolist()) if array.ndim in (1, 2) else rounded
