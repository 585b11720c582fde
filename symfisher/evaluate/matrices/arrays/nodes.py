"""Arrays inside scalar expressions.

A value has 0, 1 or 2 axes, which is its rank. A side whose size is written as 1 has no axis, so
rows and columns are both vectors. Sums, products and functions act on each entry, between arrays
of one shape or with a scalar. Places count from 0. Every other operation is one of the nodes here.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import sympy as sp


class VectorSymbol(sp.Symbol):
    """A symbol with one axis."""


class TableSymbol(sp.Symbol):
    """A symbol with two axes."""


class _NewVector(sp.Dummy, VectorSymbol):
    pass


class _NewTable(sp.Dummy, TableSymbol):
    pass


class Operation(sp.Function):
    """Its value has the rank that `ranked` gives for those of the arguments."""

    ranked: Callable[..., int]
    is_real, is_number = True, False

    @property
    def spelling(self) -> str:
        """The name that a language knows it by."""
        name = type(self).__name__
        if name == "repeated" and self.args[0] in (0, 1):
            return "ones" if self.args[0] else "zeros"
        return (
            f"{name}_{rank_of(self.args[0])}{rank_of(self.args[1])}" if name == "matmul" else name
        )

    def _eval_evalf(self, precision: int) -> None:
        """SymPy would look for a function of this name in mpmath."""


@lru_cache(maxsize=4096)
def rank_of(expr: sp.Basic) -> int:
    if expr.is_Atom:
        return 2 if isinstance(expr, TableSymbol) else int(isinstance(expr, VectorSymbol))
    ranks = list(map(rank_of, expr.args))
    return type(expr).ranked(*ranks) if isinstance(expr, Operation) else max(ranks, default=0)


def symbol_of_rank(rank: int, name: str, is_new: bool = False, **facts: bool) -> sp.Symbol:
    """One that `is_new` differs from every other, whatever its name."""
    kinds = (sp.Dummy, _NewVector, _NewTable) if is_new else (sp.Symbol, VectorSymbol, TableSymbol)
    return kinds[rank](name, **facts)


def _operation(name: str, rank: int | Callable[..., int]) -> Any:
    ranked = rank if callable(rank) else lambda *_: rank
    return type(name, (Operation,), {"ranked": staticmethod(ranked), "__module__": __name__})


# Making arrays. repeated(x, n) and filled(x, m, n) have x in each place. The entries of
# row_places(m, n) and column_places(m, n) are i and j. `rows` takes nodes `row` of scalars.
places, repeated, vector, row = (_operation(x, 1) for x in ("places", "repeated", "vector", "row"))
filled, eye, diag, rows = (_operation(name, 2) for name in ("filled", "eye", "diag", "rows"))
row_places, column_places = _operation("row_places", 2), _operation("column_places", 2)

# Moving entries. `joined` takes scalars and vectors, and `blocks` nodes `beside` of matrices.
transposed, as_row, as_column = (_operation(x, 2) for x in ("transposed", "as_row", "as_column"))
joined, vec, diagonal, column = (_operation(x, 1) for x in ("joined", "vec", "diagonal", "column"))
blocks, beside, unvec = (_operation(name, 2) for name in ("blocks", "beside", "unvec"))
item = _operation("item", lambda _, i: i)
entry = _operation("entry", lambda _, i, j: max(i, j))

# Products. scaled_rows(w, X) is diag(w) X, gram(X) is XᵀX, and weighted_gram(X, w) is Xᵀ diag(w) X.
total, trace, smallest = (_operation(name, 0) for name in ("total", "trace", "smallest"))
matmul = _operation("matmul", lambda left, right: left + right - 2)
outer, kron, scaled_rows = (_operation(name, 2) for name in ("outer", "kron", "scaled_rows"))
gram, weighted_gram = _operation("gram", 2), _operation("weighted_gram", 2)

# Factorisations. definite(A) is 1 or 0, and eigenvalues(C, D) are those of D⁻¹ C.
det, logdet, definite = (_operation(name, 0) for name in ("det", "logdet", "definite"))
inverse, square_root = _operation("inverse", 2), _operation("square_root", 2)
solve, eigenvalues = _operation("solve", lambda _, right: right), _operation("eigenvalues", 1)

# Series. innovations(X, r) whitens AR(1) noise down the rows. The others multiply X by a symmetric
# tridiagonal matrix, or solve with a definite one, from its diagonal d and its side e.
innovations = _operation("innovations", lambda x, _: x)
banded, banded_solve = (_operation(x, lambda d, e, x: x) for x in ("banded", "banded_solve"))
banded_definite = _operation("banded_definite", 0)

# Only compiled code has angle(x, a, b, s, m, t, n, ...): 2π (a + b) s^m t^n ... x, modulo 2π.
angle = _operation("angle", 1)

# Only exported code has these. inverse_root(X) is some T for which T Tᵀ is the inverse of XᵀX.
at_all_rows, is_symmetric = _operation("at_all_rows", 0), _operation("is_symmetric", 0)
inverse_root, summed_along = _operation("inverse_root", 2), _operation("summed_along", 0)
row_of = _operation("row_of", 1)

TESTS = (definite, banded_definite, at_all_rows, is_symmetric)
"""A condition states that one of these is positive."""
