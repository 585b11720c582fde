"""Matrices and conditions in which nothing is unknown, worked out in numbers."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.bindings import with_sizes
from symfisher.algebra.records import replace_symbols
from symfisher.derive.matrix.segments.extent import decide
from symfisher.evaluate import compile_result
from symfisher.result import Result

_LARGEST_EVALUATED = 2000


def value_of(matrix: sp.MatrixExpr, arrays: Mapping[sp.Basic, sp.Basic]) -> np.ndarray | None:
    """The numbers of a square matrix in which nothing is unknown, unless it is very large."""
    matrix = replace_symbols(with_sizes(matrix), arrays)
    if matrix.free_symbols or matrix.rows > _LARGEST_EVALUATED:
        return None
    return np.atleast_2d(compile_result(Result(sp.MatAdd(matrix), Domain()))())


def is_met(condition: sp.Basic, arrays: Mapping[sp.Basic, sp.Basic]) -> bool | None:
    """Whether a condition holds, if nothing in it is unknown and no matrix is very large."""
    condition = replace_symbols(with_sizes(condition), arrays)
    if condition.free_symbols or not condition.has(sp.MatrixExpr):
        return decide(condition)
    if any(min(matrix.shape) > _LARGEST_EVALUATED for matrix in condition.atoms(sp.MatrixExpr)):
        return None
    return compile_result(Result(sp.S.One, Domain(), (condition,)))() == 1
