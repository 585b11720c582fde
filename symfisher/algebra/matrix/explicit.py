"""Exact values of traces and products whose matrices are small and written out."""

from __future__ import annotations

import operator
from functools import reduce

import sympy as sp
from sympy.polys.matrices import DomainMatrix
from sympy.polys.matrices.exceptions import DMNonInvertibleMatrixError

from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.nodes import Data
from symfisher.algebra.matrix.words import masked, traced
from symfisher.algebra.scalar.tidy import tidy

MOST_EXACT_ROWS = 12
_MOST_SYMBOLIC_ROWS = 4


class _TooHard(Exception):
    pass


def written_out(expr: sp.Basic) -> sp.Basic:
    """With each trace, or the matrix itself, computed where that is quick."""
    if expr.is_Matrix:
        found = _attempt(expr)
        return expr if found is None else tidy(found, Domain())
    plain, back = masked(expr)
    for mask, atom in back.items():
        if isinstance(atom, sp.Trace) and (found := _attempt(traced(atom))) is not None:
            back[mask] = found.trace()
    return plain.xreplace(back)


def _attempt(matrix: sp.MatrixExpr) -> sp.ImmutableMatrix | None:
    sizes = [sp.S(size) for part in matrix.atoms(sp.MatrixExpr) for size in part.shape]
    if matrix.has(sp.MatrixSymbol, Data) or not all(
        n.is_Integer and n <= MOST_EXACT_ROWS for n in sizes
    ):
        return None
    try:
        return sp.ImmutableMatrix(_value(matrix).to_Matrix())
    except _TooHard:
        return None
    except DMNonInvertibleMatrixError:
        raise ZeroDivisionError("A singular matrix has no inverse.") from None


def _value(matrix: sp.MatrixExpr) -> DomainMatrix:
    if isinstance(matrix, sp.MatAdd):
        return reduce(operator.add, map(_value, matrix.args))
    if isinstance(matrix, sp.MatMul):
        scalars = [sp.eye(matrix.rows) * written_out(x) for x in matrix.args if not x.is_Matrix]
        return reduce(
            operator.mul, map(_value, [*scalars, *(x for x in matrix.args if x.is_Matrix)])
        )
    if isinstance(matrix, sp.Transpose):
        return _value(matrix.arg).transpose()
    if not isinstance(matrix, sp.MatPow):
        return DomainMatrix.from_Matrix(sp.Matrix(matrix)).to_dense()
    base = _value(matrix.base)
    is_quick = base.domain.is_Numerical or (
        matrix.rows <= _MOST_SYMBOLIC_ROWS and len(matrix.free_symbols) <= 3
    )
    if not matrix.exp.is_Integer or (matrix.exp < 0 and (base.domain.is_EX or not is_quick)):
        raise _TooHard
    return (base.to_field().inv() if matrix.exp < 0 else base) ** abs(int(matrix.exp))
