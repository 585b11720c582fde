"""A matrix as a diagonal plus columns times rows, each of which is known by its general entry."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix.entrywise.nodes import (
    INDEX,
    Diagonal,
    Entries,
    at_index,
    entry_of,
    general_entry,
)
from symfisher.algebra.scalar.calculus import derivative
from symfisher.algebra.scalar.parts import gather

Total = Callable[[sp.Expr, sp.Expr], sp.Expr]  # of a general entry, over so many places
Term = tuple[sp.Expr, sp.Expr, sp.Expr]  # a coefficient, a column and a row

_ONE, _ZERO = sp.S.One, sp.S.Zero
_MOST_TERMS = 200


class NoStructure(Exception):
    """The matrix is not of this form."""


class Along(sp.Function):
    """Along(i, stride, length) is the place of entry i on one axis of a grid."""

    is_integer = True


@dataclass(frozen=True)
class LowRank:
    """`terms` has the coefficient of each column times a row. A vector has the row 1."""

    diagonal: sp.Expr
    terms: dict[tuple[sp.Expr, sp.Expr], sp.Expr]

    @staticmethod
    def of(diagonal: sp.Expr, terms: Iterable[Term] = ()) -> LowRank:
        """Constant factors go into the coefficients, so that multiples of a vector are one."""
        found = gather(
            ((column, row), c * a * b)
            for c, u, v in terms
            for (a, column), (b, row) in [(_apart(u), _apart(v))]
        )
        if len(found) > _MOST_TERMS:
            raise NoStructure
        return LowRank(diagonal, {pair: c for pair, c in found.items() if c != 0})

    @property
    def listed(self) -> list[Term]:
        return [(c, u, v) for (u, v), c in self.terms.items()]

    @property
    def columns(self) -> list[sp.Expr]:
        return list(dict.fromkeys(u for u, _ in self.terms))

    @property
    def rows(self) -> list[sp.Expr]:
        return list(dict.fromkeys(v for _, v in self.terms))

    def core(self, columns: Sequence[sp.Expr], rows: Sequence[sp.Expr]) -> sp.Matrix:
        """The matrix of coefficients, between these columns and these rows."""
        return sp.Matrix(
            len(columns), len(rows), [self.terms.get((u, v), 0) for u in columns for v in rows]
        )

    def slope(self, x: sp.Symbol) -> LowRank:
        moved = (
            (*term[:k], derivative(term[k], x), *term[k + 1 :])
            for term in self.listed
            for k in range(3)
        )
        return LowRank.of(derivative(self.diagonal, x), moved)


def _apart(entry: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    factors = sp.Mul.make_args(sp.factor_terms(entry) if entry.is_Add else entry)
    moving, constant = sp.sift(factors, lambda x: INDEX in x.free_symbols, binary=True)
    return sp.Mul(*constant), sp.Mul(*moving)


def as_low_rank(matrix: sp.MatrixExpr, params: Sequence[sp.Basic], total: Total) -> LowRank:
    """Raises NoStructure if it is none, or if SymPy could not differentiate its entries."""
    matrix = matrix.replace(_is_entry_of_formula, lambda x: at_index(general_entry(x.parent), x.i))
    if any(x.has(*params) for x in matrix.atoms(MatrixElement, sp.Trace, sp.Determinant)):
        raise NoStructure

    def of(node: sp.MatrixExpr) -> LowRank:
        match node:
            case sp.ZeroMatrix():
                return LowRank.of(_ZERO)
            case sp.Identity():
                return LowRank.of(_ONE)
            case Diagonal() if node.rows == node.cols:
                return LowRank.of(node.body)
            case Entries() | sp.OneMatrix():
                return LowRank.of(_ZERO, [(_ONE, getattr(node, "body", _ONE), _ONE)])
            case sp.MatrixBase():
                places = ((i, j) for i in range(node.rows) for j in range(node.cols))
                terms = ((node[i, j], _unit(i, node.rows), _unit(j, node.cols)) for i, j in places)
                return LowRank.of(_ZERO, terms)
            case sp.Transpose():
                inner = of(node.arg)
                return LowRank.of(inner.diagonal, ((c, v, u) for c, u, v in inner.listed))
            case sp.MatAdd():
                parts = list(map(of, node.args))
                return LowRank.of(sum(x.diagonal for x in parts), chain(*(x.listed for x in parts)))
            case sp.MatMul():
                scalar, factors = node.as_coeff_matrices()
                return reduce(times, factors, LowRank.of(scalar))
            case sp.KroneckerProduct():
                first, *others = node.args
                start, (rows, columns) = of(first), first.shape
                terms = (
                    (c, _on_grid(_ONE, u, rows), _on_grid(_ONE, v, columns))
                    for c, u, v in start.listed
                )
                return reduce(beside, others, LowRank.of(start.diagonal, terms))
        if node.cols == 1 and not node.has(sp.I, *params):
            return LowRank.of(_ZERO, [(_ONE, entry_of(node), _ONE)])
        raise NoStructure

    def times(left: LowRank, matrix: sp.MatrixExpr) -> LowRank:
        right, size = of(matrix), sp.S(matrix.rows)
        d, e = left.diagonal, right.diagonal
        inner = {(v, x): total(v * x, size) for v in left.rows for x in right.columns}
        terms = chain(
            ((c, d * u, v) for c, u, v in right.listed),
            ((c, u, v * e) for c, u, v in left.listed),
            ((a * b * inner[v, x], u, y) for a, u, v in left.listed for b, x, y in right.listed),
        )
        return LowRank.of(d * e, terms)

    def beside(left: LowRank, matrix: sp.MatrixExpr) -> LowRank:
        """The Kronecker product. The factors so far take steps of this matrix's size."""
        right, (rows, columns) = of(matrix), matrix.shape
        is_mixed = (left.diagonal and right.terms) or (left.terms and right.diagonal)
        if is_mixed or sp.Tuple(left.diagonal, right.diagonal).has(INDEX):
            raise NoStructure
        terms = (
            (a * b, _on_grid(u, x, rows), _on_grid(v, y, columns))
            for a, u, v in left.listed
            for b, x, y in right.listed
        )
        return LowRank.of(left.diagonal * right.diagonal, terms)

    return of(matrix)


def _is_entry_of_formula(node: sp.Basic) -> bool:
    return isinstance(node, MatrixElement) and node.parent.cols == 1 and node.parent.has(Entries)


def _on_grid(outer: sp.Expr, inner: sp.Expr, length: sp.Expr) -> sp.Expr:
    """The general entry of a Kronecker product. The `outer` one is on axes already."""
    axes = {x: Along(INDEX, x.args[1] * length, x.args[2]) for x in outer.atoms(Along)}
    own = inner if inner.has(Along) else at_index(inner, Along(INDEX, 1, length))
    return outer.xreplace(axes) * own


def _unit(place: int, size: int) -> sp.Expr:
    return _ONE if size == 1 else sp.KroneckerDelta(INDEX, place)
