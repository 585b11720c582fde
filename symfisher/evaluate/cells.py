"""The distinct entries of a scalar, vector or matrix formula, and where each of them goes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from symfisher.present.layout import is_symmetric


@dataclass(frozen=True)
class Cells:
    """Cell j, counted by rows, holds entry columns[j].

    The error of entry i is judged against the geometric mean of the entries `error_scales[i]`.
    """

    entries: list[sp.Expr]
    columns: list[int]
    shape: tuple[int, ...]
    error_scales: list[tuple[int, int]]

    def assembled(self, entries: Any) -> Any:
        return np.array([entries[i] for i in self.columns]).reshape(self.shape)

    @staticmethod
    def of(expr: sp.Basic) -> Cells:
        if not isinstance(expr, sp.MatrixBase):
            return Cells([expr], [0], (), [(0, 0)])
        shape = (expr.rows,) if expr.cols == 1 and expr.rows > 1 else expr.shape
        places = {cell: i for i, cell in enumerate(dict.fromkeys(expr))}
        columns = [places[cell] for cell in expr]
        return Cells(list(places), columns, shape, _error_scales(expr, places))


def _error_scales(matrix: sp.MatrixBase, places: dict[sp.Expr, int]) -> list[tuple[int, int]]:
    """In a symmetric matrix, entry (i, j) is judged against the diagonal entries i and j."""
    found: dict[int, set[tuple[int, int]]] = {place: set() for place in places.values()}
    diagonal = [places[matrix[i, i]] for i in range(matrix.rows)] if is_symmetric(matrix) else []
    for i, first in enumerate(diagonal):
        for j, second in enumerate(diagonal[: i + 1]):
            found[places[matrix[i, j]]].add((first, second))
    return [pairs.pop() if len(pairs) == 1 else (k, k) for k, pairs in found.items()]
