"""Formulas in matrices for the numba backend, which fuses the passes over a narrow design."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from symfisher.evaluate.compiled import CompiledFormula
from symfisher.evaluate.matrices.evaluator import MatrixEvaluator
from symfisher.evaluate.matrices.quick import ROUTINES, routines
from symfisher.progress import progress
from symfisher.result import Result

_MOST_COLUMNS = 16  # BLAS is quicker on more
_FEWEST_ENTRIES = 2**12  # that repay a second of compiling
_BLOCK = 1024  # rows, after which the sums start again so that errors do not pile up
_jitted = partial(numba.njit, error_model="numpy", nogil=True)


def _add_rows(width: int, context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Writes a loop that keeps the upper triangle in vector registers, which numba would not."""
    pairs = zip(signature.args, arguments, strict=True)
    out, x, w = (context.make_array(kind)(context, builder, value) for kind, value in pairs)
    whole, lanes = x.nitems.type, [(j, k) for j in range(width) for k in range(width, j, -8)]

    def place(start: Any, end: int) -> Any:
        """Gives the address of up to 8 entries, which stop at `end`."""
        kind = ir.VectorType(ir.DoubleType(), min(end, 8))
        return builder.bitcast(builder.gep(start, [whole(end - kind.count)]), kind.as_pointer())

    def in_each_lane(number: Any, like: Any) -> Any:
        first = builder.insert_element(like, number, ir.IntType(32)(0))
        return builder.shuffle_vector(
            first, first, ir.VectorType(ir.IntType(32), like.type.count)(None)
        )

    zeros = (ir.VectorType(ir.DoubleType(), min(k, 8))(None) for _, k in lanes)
    sums = [cgutils.alloca_once_value(builder, zero) for zero in zeros]
    with cgutils.for_range(builder, w.nitems) as loop:
        row = builder.gep(x.data, [builder.mul(loop.index, whole(width))])
        weight = builder.load(builder.gep(w.data, [loop.index]))
        for (j, k), total in zip(lanes, sums, strict=True):
            entries = builder.load(place(row, k), align=8)
            weighted = builder.fmul(entries, in_each_lane(weight, entries))
            factor = in_each_lane(builder.load(builder.gep(row, [whole(j)])), entries)
            term = builder.fmul(factor, weighted, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
    for (j, k), total in zip(lanes, sums, strict=True):
        target = place(builder.gep(out.data, [whole(j * width)]), k)
        added = builder.fadd(builder.load(target, align=8), builder.load(total))
        builder.store(added, target, align=8)
    return context.get_dummy_value()


@cache
@progress("compiling")
def _gram_of_width(width: int) -> Callable[..., Any]:
    @intrinsic
    def add_rows(_: Any, out: Any, x: Any, w: Any) -> Any:
        return numba.void(out, x, w), partial(_add_rows, width)

    def gram(x: Any, w: Any) -> Any:
        out = np.zeros((width, width))
        for start in range(0, len(w), _BLOCK):
            add_rows(out, x[start * width :], w[start : start + _BLOCK])
        for j in range(width):
            for k in range(j):
                out[j, k] = out[k, j]
        return out

    column = numba.types.Array(numba.float64, 1, "C", readonly=True)
    return _jitted((column, column))(gram)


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
