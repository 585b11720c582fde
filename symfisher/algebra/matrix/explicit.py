"""Exact values of traces and products whose matrices are small and written out."""

from __future__ import annotations

import operator
from functools import lru_cache, reduce

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.entrywise.nodes import Indexwise
from symfisher.algebra.matrix.nodes import Data
from symfisher.algebra.matrix.words import hide_matrices
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.linear import solve_linear
from symfisher.algebra.scalar.tidy import length, tidy

MOST_EXACT_ROWS = 12
# An information goes through the entries of the inverse once for each pair of its symbols.
_LONGEST_INVERSE, _MOST_INVERSE_TERMS = 40_000, 120
_MOST_CALLS = 4  # a formula such as cos(i*w) gives each entry a function of its own


def multiply_out(expr: sp.Basic) -> sp.Basic:
    """Compute each trace, or the matrix itself, where that is quick."""
    if expr.is_Matrix:
        found = as_entries(expr, Domain())
        return expr if found is None else tidy(found, Domain())
    plain, back = hide_matrices(expr)
    for mask, atom in back.items():
        if isinstance(atom, sp.Trace) and (found := as_entries(atom.arg, Domain())) is not None:
            back[mask] = tidy(found.trace(), Domain())
    return plain.xreplace(back)


@lru_cache(maxsize=256)
def as_entries(matrix: sp.MatrixExpr, domain: Domain) -> sp.ImmutableMatrix | None:
    """Return the matrix entry by entry, if it is small and they are known and short."""
    if not all(sp.S(size).is_Integer and size <= MOST_EXACT_ROWS for size in matrix.shape):
        return None
    if not isinstance(matrix, sp.MatAdd | sp.MatMul | sp.Transpose | sp.MatPow):
        is_known = isinstance(matrix, sp.MatrixBase) or not matrix.has(sp.MatrixSymbol, Data)
        if not is_known:
            return None
        found = sp.ImmutableMatrix(matrix.as_explicit())
        calls = [call for call in found.atoms(sp.Function) if call.free_symbols]
        return None if isinstance(matrix, Indexwise) and len(calls) > _MOST_CALLS else found
    parts = [as_entries(x, domain) if x.is_Matrix else multiply_out(x) for x in matrix.args]
    if (first := parts[0]) is None or None in parts:
        return None
    if not isinstance(matrix, sp.MatPow):
        whole = reduce(operator.add if matrix.is_MatAdd else operator.mul, parts)
        return first.T if isinstance(matrix, sp.Transpose) else whole
    if not matrix.exp.is_Integer or first.has(sp.MatrixSymbol):
        return None
    base = _inverse(first, domain) if matrix.exp < 0 else first
    return (
        None
        if base is None
        else sp.prod([base] * abs(int(matrix.exp)), sp.eye(first.rows).as_immutable())
    )


def _inverse(matrix: sp.ImmutableMatrix, domain: Domain) -> sp.ImmutableMatrix | None:
    try:
        found = solve_linear(matrix, sp.eye(matrix.rows), domain, _MOST_INVERSE_TERMS)
    except TooLargeError:
        return None
    if found is None:
        raise ZeroDivisionError("A singular matrix has no inverse.")
    is_short = sum(map(length, found)) * len(found.free_symbols) ** 2 <= _LONGEST_INVERSE
    return found if is_short else None
