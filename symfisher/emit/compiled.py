"""A formula as a function of its symbols."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from symfisher.emit.arguments import Arguments, keyword_for
from symfisher.emit.evaluator import BLOCK, Evaluator
from symfisher.emit.layout import definitions, is_symmetric
from symfisher.emit.region import Region, needed_symbols
from symfisher.errors import ArgumentError
from symfisher.result import Result

BACKENDS = ("numpy", "mpmath")


def compile_result(result: Result, backend: str = "numpy") -> Callable[..., Any]:
    """A function that takes the symbols by keyword, and is nan outside the conditions."""
    if backend not in BACKENDS:
        raise ArgumentError(f"There is no backend {backend!r}. Choose {' or '.join(BACKENDS)}.")
    if result.index is not None:
        from symfisher.emit.sequences import SequenceFormula

        return SequenceFormula(result, backend)
    if _has_matrix_symbols(result):
        from symfisher.emit.matrix_compile import compile_matrix_result

        return compile_matrix_result(result, backend)
    return CompiledFormula(result, backend)


def _has_matrix_symbols(result: Result) -> bool:
    entries = list(result.expr) if isinstance(result.expr, sp.MatrixBase) else [result.expr]
    entries += [part for pair in definitions(result) for part in pair]
    return bool(result.domain.matrices) or any(
        not isinstance(entry, sp.Basic) or entry.has(sp.MatrixExpr, sp.Indexed) for entry in entries
    )


class CompiledFormula:
    """A formula in scalar symbols. Call it with a value or an array for each, by keyword."""

    def __init__(self, result: Result, backend: str) -> None:
        self._result, self._backend = result, backend
        needed = needed_symbols(result.expr, result.where)
        declared = result.domain.symbols
        declared += tuple(sorted(needed.difference(declared), key=str))
        self._arguments = Arguments(declared, needed)
        self.__signature__ = self._arguments.signature
        self._regions: dict[tuple[str, ...], Region] = {}

        matrix = result.expr if isinstance(result.expr, sp.MatrixBase) else None
        cells = [result.expr] if matrix is None else list(matrix)
        self._shape = () if matrix is None else matrix.shape
        if matrix is not None and matrix.cols == 1 and matrix.rows > 1:
            self._shape = (matrix.rows,)
        places = {cell: i for i, cell in enumerate(dict.fromkeys(cells))}
        self._columns = [places[cell] for cell in cells]
        inputs = [symbol for symbol in declared if symbol in needed]
        self._evaluator = Evaluator(list(places), inputs, result.where, _yardsticks(matrix, places))

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledFormula, (self._result, self._backend)

    def __repr__(self) -> str:
        shape = ", ".join(["...", *map(str, self._shape)])
        return f"<compiled formula ({self._arguments}) -> shape ({shape}), {self._backend}>"

    def __call__(self, /, *positional: Any, **keywords: Any) -> Any:
        passed = self._arguments.bind(positional, keywords)
        if self._backend == "mpmath":
            return self._in_mpmath(passed)
        values = {name: self._arguments.as_doubles(name, value) for name, value in passed.items()}
        if any(value.ndim for value in values.values()):
            return self._on_arrays(values)
        if not self._region(values).contains(list(values.values())):
            return np.full(self._shape, np.nan) if self._shape else math.nan
        entries = self._evaluator.at_point([values[name] for name in self._arguments.required])
        if not self._shape:
            return float(entries[0])
        return np.array([entries[i] for i in self._columns]).reshape(self._shape)

    def _region(self, passed: dict[str, Any]) -> Region:
        names, result = tuple(passed), self._result
        if names not in self._regions:
            symbols = [self._arguments.symbols[keyword_for(name)] for name in names]
            self._regions[names] = Region(result.domain, result.conditions, symbols, result.where)
        return self._regions[names]

    def _on_arrays(self, values: dict[str, Any]) -> Any:
        shape = self._arguments.common_shape({name: v.shape for name, v in values.items()})
        flat = {
            name: v.flat[0] if v.size == 1 else np.broadcast_to(v, shape).reshape(-1)
            for name, v in values.items()
        }
        out = np.empty((math.prod(shape), len(self._columns)))
        for start in range(0, len(out), BLOCK):
            block = slice(start, start + BLOCK)
            self._fill(out[block], {name: v[block] if v.ndim else v for name, v in flat.items()})
        return out.reshape(shape + self._shape)

    def _fill(self, out: Any, values: dict[str, Any]) -> None:
        inside = self._region(values).contains(list(values.values()))
        used = [values[name] for name in self._arguments.required]
        if inside.all():
            self._evaluator.fill(out, used, self._columns)
            return
        out[:] = np.nan
        if inside.any():
            kept = out[inside]
            self._evaluator.fill(kept, [v[inside] if v.ndim else v for v in used], self._columns)
            out[inside] = kept

    def _in_mpmath(self, passed: dict[str, Any]) -> Any:
        values = {name: self._arguments.as_exact(name, value) for name, value in passed.items()}
        if self._region(values).contains_exactly(list(values.values())):
            entries = self._evaluator.precisely([values[n] for n in self._arguments.required])
        else:
            entries = [mpmath.nan] * self._evaluator.count
        if not self._shape:
            return entries[0]
        cells = np.array([entries[i] for i in self._columns], dtype=object)
        return mpmath.matrix(cells.reshape(self._shape).tolist())


def _yardsticks(
    matrix: sp.MatrixBase | None, places: dict[sp.Expr, int]
) -> list[tuple[int, int]] | None:
    """In a symmetric matrix, entry (i, j) is judged against the diagonal entries i and j."""
    if matrix is None or not is_symmetric(matrix):
        return None
    diagonal = [places[matrix[i, i]] for i in range(matrix.rows)]
    found: dict[int, set[tuple[int, int]]] = {place: set() for place in places.values()}
    for i, first in enumerate(diagonal):
        for j, second in enumerate(diagonal[: i + 1]):
            found[places[matrix[i, j]]].add((first, second))
    return [pairs.pop() if len(pairs) == 1 else (k, k) for k, pairs in found.items()]
