"""Formulas in matrices for the numba backend, which fuses the passes over a narrow design."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numba
import numpy as np

from symfisher.evaluate.compiled import CompiledFormula
from symfisher.evaluate.matrices.evaluator import MatrixEvaluator
from symfisher.evaluate.matrices.quick import ROUTINES, routines
from symfisher.evaluate.portable.python import define
from symfisher.progress import progress
from symfisher.result import Result

_MOST_COLUMNS = 16  # BLAS is quicker on more
_FEWEST_ENTRIES = 2**12  # that repay a second of compiling
# Each entry has a sum of its own, which restarts for each block so that errors do not pile up.
_GRAM = """def run(x, w):
    out = np.zeros(({width}, {width}))
    for start in range(0, len(w), 1024):
        weights, rows = w[start : start + 1024], x[start * {width} :]
        {zeros}
        for i in range(len(weights)):
            {loads}
            {terms}
        {stores}
    return out
"""
_jitted = partial(numba.njit, fastmath={"reassoc", "contract"}, error_model="numpy", nogil=True)


@cache
@progress("compiling")
def _gram_of_width(width: int) -> Callable[..., Any]:
    pairs = [(j, k) for j in range(width) for k in range(j, width)]
    source = _GRAM.format(
        width=width,
        zeros="; ".join(f"s{j}_{k} = 0.0" for j, k in pairs),
        loads="; ".join(f"x{j} = rows[i * {width} + {j}]" for j in range(width)),
        terms="; ".join(f"s{j}_{k} += weights[i] * x{j} * x{k}" for j, k in pairs),
        stores="; ".join(
            f"out[{j}, {k}] = out[{k}, {j}] = out[{j}, {k}] + s{j}_{k}" for j, k in pairs
        ),
    )
    column = numba.types.Array(numba.float64, 1, "C", readonly=True)
    return _jitted((column, column))(define(source, {"np": np})["run"])


@_jitted
def _most(x: Any) -> Any:
    """Sizes are in the order of their bits, with nan last, and integers compare quickly."""
    bits, found = x.view(np.int64), 0
    for i in range(len(bits)):
        found = max(found, bits[i] & 0x7FFFFFFFFFFFFFFF)
    return np.int64(found).view(np.float64)


def _is_large(x: Any) -> bool:
    return bool(x.size >= _FEWEST_ENTRIES and x.flags.c_contiguous)


def most(x: Any) -> Any:
    return np.float64(_most(x.ravel())) if _is_large(x) else routines.most(x)


def weighted_gram(x: Any, weights: Any) -> Any:
    if x.shape[1] > _MOST_COLUMNS or not _is_large(x):
        return routines.weighted_gram(x, weights)
    return _gram_of_width(x.shape[1])(x.ravel(), weights.ravel())


class OnMatrices(CompiledFormula):
    def __init__(self, result: Result, backend: str = "numba") -> None:
        functions = {**ROUTINES, "most": most, "weighted_gram": weighted_gram}
        super().__init__(result, backend, partial(MatrixEvaluator, functions=functions))
