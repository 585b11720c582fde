"""The lowering of matrices, and of the scalars and conditions that are made from them.

A value in a program is a scalar or a matrix, and a vector is a column. Sizes and indices are
scalars, and indices count from 0. add, sub and neg take matrices of one shape, mul and div also
take a scalar with a matrix, and select may choose between matrices. The other operations are:

- data (`detail` is a Data node), filled(x, rows, columns), diag(column)
- transposed, reshaped(m, rows), which keeps the order of vec, beside(a, b), above(a, b)
- entry(m, i, j), item(column, i), diagonal(m), which is a column, total(m), least(m)
- matmul, inverse, det, logdet, which is nan unless det > 0, definite, which gives 1 or 0
- square_root(m), of a positive definite matrix
- eigenvalues(C, D), those of D⁻¹ C as a rising column; interior(C, D), some t with t C + D definite
- rank(m), of a symmetric matrix; beyond_rounding(column), with 0 for its negligible entries
- sum(first, last, *values) and table(first, last, *values), whose `detail` is an inner Program
  from the index and those values. Their part k is the sum, or the column, of its output k.
- quotient(k, n), remainder(k, n) and whole(x), for whole numbers, which have no rounding error
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce, singledispatchmethod
from typing import Any, Protocol

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix import nodes
from symfisher.algebra.matrix.definite import PositiveDefinite, Rank
from symfisher.algebra.matrix.entrywise.nodes import INDEX, Diagonal, Entries
from symfisher.algebra.matrix.pencil import Eigenvalues, Interior, Least
from symfisher.errors import SymfisherError
from symfisher.program.patterns import divided, element, entry_of

OF_MATRICES = (MatrixElement, sp.Indexed, sp.Trace, sp.Determinant, Rank, Interior, Least)
"""The scalars that are made from matrices."""

_PLACE = sp.Dummy("k", integer=True)
_BEYOND_ALL = 2**400


class Scalars(Protocol):
    """The lowering that the matrices are part of."""

    aliases: dict[sp.Basic, sp.Basic]

    def emit(self, op: str, *args: int, detail: Any = None) -> int: ...

    def place(self, expr: sp.Basic) -> int: ...

    def fold(self, op: str, places: list[int]) -> int: ...

    def times(self, factor: sp.Expr, place: int) -> int: ...

    def table(self, body: sp.Expr, index: sp.Symbol, count: sp.Expr) -> int: ...


class Tabulated(nodes.KnownByEntries):
    """Tabulated(size, g) is the column of the values of g at each place."""

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.args[0], sp.S.One

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return sp.Tuple(*self.args).free_symbols - {_PLACE}

    def _entry(self, i: sp.Expr, j: sp.Expr, **hints: Any) -> sp.Expr:
        return self.args[1]


class SameShape(nodes.KnownByEntries):
    """A matrix that has the shape of its argument."""

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.args[0].shape


class BeyondRounding(SameShape):
    """A column, with 0 for each entry that may be rounding beside the largest."""


_PLAIN = {
    sp.Transpose: "transposed",
    sp.Adjoint: "transposed",
    Eigenvalues: "eigenvalues",
    Interior: "interior",
    BeyondRounding: "beyond_rounding",
    Rank: "rank",
    sp.Indexed: "item",
}
"""The nodes that are one operation on their arguments."""


def is_of_matrices(expr: sp.Basic) -> bool:
    is_logdet = isinstance(expr, sp.log) and isinstance(expr.args[0], sp.Determinant)
    return is_logdet or expr.is_Matrix or isinstance(expr, (*OF_MATRICES, PositiveDefinite))


class Matrices:
    """Forms each matrix in full, and multiplies from the right."""

    def __init__(self, scalars: Scalars) -> None:
        self.aliases, self.emit, self.fold = scalars.aliases, scalars.emit, scalars.fold
        self._place, self.times, self.table = scalars.place, scalars.times, scalars.table

    def place(self, expr: sp.Basic | int) -> int:
        return self._place(sp.S(expr))

    def call(self, op: str, *exprs: sp.Basic | int) -> int:
        return self.emit(op, *map(self.place, exprs))

    def chain(self, factors: Sequence[sp.MatrixExpr]) -> int:
        places = [self.place(factor) for factor in factors]
        return reduce(lambda right, left: self.emit("matmul", left, right), reversed(places))

    def inverse(self, matrix: sp.MatrixExpr) -> int:
        return self.call("inverse", matrix)

    def trace(self, matrix: sp.MatrixExpr) -> int:
        return self.emit("total", self.call("diagonal", matrix))

    def entry(self, matrix: sp.MatrixExpr, i: sp.Expr, j: sp.Expr) -> int:
        return self.call("entry", matrix, i, j)

    def determinant(self, matrix: sp.MatrixExpr) -> int:
        return self.call("det", matrix)

    def logdet(self, matrix: sp.MatrixExpr) -> int:
        return self.call("logdet", matrix)

    def definite(self, matrix: sp.MatrixExpr) -> int:
        return self.call("definite", matrix)

    @singledispatchmethod
    def lowered(self, node: sp.Basic) -> int:
        op = _PLAIN.get(type(node))
        return self.call(op, *node.args) if op else self.tabulated(node)

    def tabulated(self, node: sp.MatrixExpr) -> int:
        """Makes a matrix that has no rule of its own, from the formula for its entries."""
        if isinstance(node, sp.MatrixSymbol):
            raise SymfisherError(f"{node} cannot be compiled: it is no declared symbol.")
        column, row = divided(_PLACE, node.rows) if node.cols != 1 else (sp.S.Zero, _PLACE)
        entry = entry_of(node, row, column)
        if entry.has(node):
            raise SymfisherError(f"{node} cannot be compiled: it is no known kind of matrix.")
        entries = self.table(entry, _PLACE, node.rows * node.cols)
        return entries if node.cols == 1 else self.emit("reshaped", entries, self.place(node.rows))

    @lowered.register
    def _(self, node: nodes.Data) -> int:
        return self.emit("data", detail=node)

    @lowered.register
    def _(self, node: nodes.Written) -> int:
        return self.place(node.args[0])

    @lowered.register
    def _(self, node: nodes.RealForm | nodes.Packed) -> int:
        return self.place(node.in_blocks)

    @lowered.register
    def _(self, node: sp.ZeroMatrix | sp.OneMatrix) -> int:
        return self.call("filled", int(isinstance(node, sp.OneMatrix)), *node.shape)

    @lowered.register
    def _(self, node: sp.Identity) -> int:
        return self.call("diag", sp.OneMatrix(node.rows, 1))

    @lowered.register
    def _(self, node: Entries) -> int:
        return self.table(node.body, INDEX, node.rows)

    @lowered.register
    def _(self, node: Diagonal) -> int:
        square = self.call("diag", Entries(node.length, node.body))
        if node.rows == node.cols:
            return square
        if node.length == node.cols:
            return self.emit(
                "above", square, self.call("filled", 0, node.rows - node.cols, node.cols)
            )
        return self.emit("beside", square, self.call("filled", 0, node.rows, node.cols - node.rows))

    @lowered.register(sp.BlockMatrix)
    @lowered.register(sp.ImmutableMatrix)
    def _(self, node: sp.MatrixExpr) -> int:
        def block(x: sp.Expr) -> int:
            return self.place(x) if x.is_Matrix else self.call("filled", x, 1, 1)

        grid = (node.blocks if isinstance(node, sp.BlockMatrix) else node).tolist()
        return self.fold("above", [self.fold("beside", list(map(block, row))) for row in grid])

    @lowered.register
    def _(self, node: sp.MatAdd) -> int:
        return self.fold("add", list(map(self.place, node.args)))

    @lowered.register
    def _(self, node: sp.MatMul) -> int:
        factors, scalars = sp.sift(node.args, lambda factor: factor.is_Matrix, binary=True)
        product, scale = self.chain(factors), sp.Mul(*scalars)
        return self.emit("neg", product) if scale == -1 else self.times(scale, product)

    @lowered.register
    def _(self, node: sp.MatPow) -> int:
        base, exponent = node.base, node.exp
        if not (exponent.is_Rational and exponent.q <= 2):
            raise SymfisherError(f"{node} cannot be compiled: only whole and half powers can.")
        if exponent == -1:
            return self.inverse(base)
        if exponent == sp.S.Half:
            return self.call("square_root", base)
        if exponent in (0, 1):
            return self.place(base if exponent else sp.Identity(base.rows))
        if exponent.q == 2:
            return self.place(sp.MatPow(sp.MatPow(base, sp.S.Half), exponent.p))
        if exponent < 0:
            return self.place(sp.MatPow(sp.Inverse(base), -exponent))
        half = sp.MatPow(base, exponent // 2) if exponent > 3 else base
        return self.chain([half, half, *[base] * (exponent.p % 2)])

    @lowered.register
    def _(self, node: nodes.Vec | nodes.Unvec) -> int:
        return self.call("reshaped", node.args[0], node.rows)

    @lowered.register
    def _(self, node: MatrixElement) -> int:
        return self.entry(*node.args)

    @lowered.register
    def _(self, node: sp.Trace) -> int:
        return self.trace(node.arg)

    @lowered.register
    def _(self, node: sp.Determinant) -> int:
        return self.determinant(node.arg)

    @lowered.register
    def _(self, node: sp.log) -> int:
        return self.logdet(node.args[0].arg)

    @lowered.register
    def _(self, node: PositiveDefinite) -> int:
        return self.definite(node.args[0])

    @lowered.register
    def _(self, node: Least) -> int:
        value, test, ranges = node.args
        indices, place, count = {}, _PLACE, sp.S.One
        for index, first, last in ranges:
            place, offset = divided(place, last - first + 1)
            indices[index], count = first + offset, count * (last - first + 1)
        value, test = value.xreplace(indices), test.xreplace(indices)
        if test.is_positive:
            return self.call("least", Tabulated(count, value))
        counted = sp.Gt(
            element(BeyondRounding(Tabulated(count, test)), _PLACE, 0), 0, evaluate=False
        )
        # A finite number stands for none, since an error bound cannot be taken from infinity.
        value = sp.Piecewise((value, counted), (_BEYOND_ALL, True), evaluate=False)
        least = self.call("least", Tabulated(count, value))
        is_none = self.emit("positive", self.emit("sub", least, self.place(_BEYOND_ALL // 2)))
        return self.emit("select", is_none, self.place(sp.oo), least)
