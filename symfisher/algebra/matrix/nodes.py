"""The matrices of vec calculus that SymPy lacks. vec stacks columns; vech, the lower triangle."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp

MOST_WRITTEN_ROWS = 150


class SymmetricSymbol(sp.MatrixSymbol):
    """A matrix symbol that is symmetric whatever the domain."""


class Direction(sp.MatrixSymbol):
    """The step of a vector or a matrix in a differential."""


class SymmetricDirection(Direction, SymmetricSymbol):
    """The step of a symmetric matrix."""


class Printed:
    """Prints as a call of `label`, and in LaTeX by `template`, with the parts filled in."""

    label: str
    template: str
    args: tuple[Any, ...]

    @property
    def printed_parts(self) -> tuple[sp.Basic, ...]:
        return self.args

    def _sympystr(self, printer: Any) -> str:
        return f"{self.label}({', '.join(map(printer._print, self.printed_parts))})"

    def _pretty(self, printer: Any) -> Any:
        return printer._print(sp.Symbol(str(self)))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        plain = self.template % tuple(map(printer._print, self.printed_parts))
        return plain if exp is None else rf"\left({plain}\right)^{{{exp}}}"


class KnownByEntries(Printed, sp.MatrixExpr):
    """A matrix that `doit` writes out as soon as it is small and has no matrix symbol."""

    def __new__(cls, *args: Any) -> Any:
        return sp.Basic.__new__(cls, *(sp.sympify(arg, strict=True) for arg in args))

    def doit(self, **hints: Any) -> sp.MatrixExpr:
        node = self.func(*(arg.doit(**hints) for arg in self.args))
        return node.as_explicit() if can_write_out(node) else node


class Vec(KnownByEntries):
    """The columns of a matrix, one under the other."""

    label, template = "vec", r"\operatorname{vec}\left(%s\right)"

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.args[0].rows * self.args[0].cols, sp.S.One

    def _entry(self, i: sp.Expr, j: sp.Expr, **hints: Any) -> sp.Expr:
        column, row = divmod(sp.S(i), self.args[0].rows)
        return self.args[0][row, column]


class Unvec(KnownByEntries):
    """Unvec(v, rows, columns) is the matrix whose vec is v."""

    label, template = "unvec", r"\operatorname{vec}^{-1}\left(%s\right)"

    @property
    def printed_parts(self) -> tuple[sp.Basic, ...]:
        return self.args[:1]

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.args[1], self.args[2]

    def _entry(self, i: sp.Expr, j: sp.Expr, **hints: Any) -> sp.Expr:
        return self.args[0][i + j * self.rows, 0]


class Unit(KnownByEntries):
    """Unit(size, i) is column i of the identity matrix."""

    label, template = "unit", r"\mathbf{e}_{%s}"

    @property
    def printed_parts(self) -> tuple[sp.Basic, ...]:
        return self.args[1:]

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.args[0], sp.S.One

    def _entry(self, i: sp.Expr, j: sp.Expr, **hints: Any) -> sp.Expr:
        return sp.KroneckerDelta(i, self.args[1])


class Commutation(KnownByEntries):
    """Commutation(rows, columns) turns vec(X) into vec(Xᵀ), for X of that shape."""

    label, template = "commutation", "K_{%s,%s}"

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return (self.args[0] * self.args[1],) * 2

    def _entry(self, i: sp.Expr, j: sp.Expr, **hints: Any) -> sp.Expr:
        column, row = divmod(sp.S(j), self.args[0])
        return sp.KroneckerDelta(i, column + row * self.args[1])

    def _eval_transpose(self) -> Commutation:
        return Commutation(*reversed(self.args))


class Symmetrizer(KnownByEntries):
    """(I + K)/2, which turns vec(X) into vec((X + Xᵀ)/2)."""

    label, template = "symmetrizer", r"\frac{I + K_{%s}}{2}"

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return (self.args[0] ** 2,) * 2

    def _entry(self, i: sp.Expr, j: sp.Expr, **hints: Any) -> sp.Expr:
        return (sp.KroneckerDelta(i, j) + Commutation(*self.args * 2)._entry(i, j)) / 2

    def _eval_transpose(self) -> Symmetrizer:
        return self


class Duplication(KnownByEntries):
    """Turns vech(X) into vec(X), for symmetric X."""

    label, template = "duplication", r"\mathcal{D}_{%s}"

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        size = self.args[0]
        return size**2, sp.binomial(size + 1, 2) if size.is_Integer else size * (size + 1) / 2

    def _entry(self, i: sp.Expr, j: sp.Expr, **hints: Any) -> sp.Expr:
        size = self.args[0]
        place = divmod(sp.S(i), size)
        column, row = sp.Min(*place), sp.Max(*place)
        return sp.KroneckerDelta(j, column * size - column * (column + 1) / 2 + row)


class DuplicationInverse(KnownByEntries):
    """The pseudoinverse of the duplication matrix: it turns vec(X) into vech((X + Xᵀ)/2)."""

    label, template = "duplication_pinv", r"\mathcal{D}_{%s}^{+}"

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return Duplication(*self.args).shape[::-1]

    def _entry(self, i: sp.Expr, j: sp.Expr, **hints: Any) -> sp.Expr:
        on_diagonal = sp.KroneckerDelta(*divmod(sp.S(j), self.args[0]))
        return Duplication(*self.args)._entry(j, i) * (1 + on_diagonal) / 2


class RealForm(KnownByEntries):
    """[[A, -B], [B, A]], where A is the symmetric part of a matrix and B the rest.

    It acts on real and imaginary parts as the Hermitian matrix A + iB does on complex vectors.
    """

    label, template = "real_form", r"\mathcal{R}\left(%s\right)"

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return (2 * self.args[0].rows,) * 2

    @property
    def in_blocks(self) -> sp.MatrixExpr:
        x, turned = self.args[0], sp.Transpose(self.args[0])
        even, odd = total(x, turned), difference(x, turned)
        return product(sp.S.Half, sp.BlockMatrix([[even, difference(turned, x)], [odd, even]]))

    def _entry(self, i: sp.Expr, j: sp.Expr, **hints: Any) -> sp.Expr:
        (a, i), (b, j) = (divmod(sp.S(k), self.args[0].rows) for k in (i, j))
        here, across = self.args[0][i, j], self.args[0][j, i]
        return ((1 - (a - b) ** 2) * (here + across) + (a - b) * (here - across)) / 2

    def _eval_transpose(self) -> RealForm:
        return self


class Packed(KnownByEntries):
    """The matrix whose real form is nearest to the argument."""

    label, template = "packed", r"\mathcal{R}^{-1}\left(%s\right)"

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return (self.args[0].rows / 2,) * 2

    @property
    def in_blocks(self) -> sp.MatrixExpr:
        one, zero = sp.Identity(self.rows), sp.ZeroMatrix(*self.shape)
        halves = (([one, one], [one, zero]), ([product(-1, one), one], [zero, one]))
        even = total(self.args[0], sp.Transpose(self.args[0]))
        terms = (
            product(sp.BlockMatrix([row]), even, sp.BlockMatrix([[x] for x in column]))
            for row, column in halves
        )
        return product(sp.Rational(1, 4), total(*terms))

    def _entry(self, i: sp.Expr, j: sp.Expr, **hints: Any) -> sp.Expr:
        m, d = self.args[0], self.rows
        places = ((i, j, 1), (i + d, j + d, 1), (i + d, j, 1), (i, j + d, -1))
        return sp.Add(*(sign * (m[a, b] + m[b, a]) for a, b, sign in places)) / 4


class Written(KnownByEntries):
    """Stands for a matrix that SymPy's own `doit` would not write out, such as the identity."""

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.args[0].shape

    def _entry(self, i: sp.Expr, j: sp.Expr, **hints: Any) -> sp.Expr:
        return self.args[0][i, j]

    def _sympystr(self, printer: Any) -> str:
        """SymPy prints the matrix of ones like the number, and the identity like √-1."""
        if not isinstance(matrix := self.args[0], sp.Identity | sp.OneMatrix):
            return printer._print(matrix)
        name = "identity" if isinstance(matrix, sp.Identity) else "ones"
        return f"{name}({', '.join(map(printer._print, dict.fromkeys(matrix.shape)))})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return printer._print(self.args[0])


class Data(Printed, sp.MatrixExpr):
    """A matrix of numbers that is held as an array: of doubles, or of exact SymPy numbers."""

    values: np.ndarray

    def __new__(cls, values: np.ndarray) -> Any:
        node = sp.Basic.__new__(cls)
        node.values = values.copy()
        node.values.flags.writeable = False
        node._content = (values.shape, values.astype(float).tobytes())
        return node

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return Data, (self.values,)

    def _hashable_content(self) -> tuple[Any, ...]:
        return self._content

    @property
    def func(self) -> Any:
        """SymPy rebuilds a node from its arguments, and this one has none."""
        return lambda: self

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return tuple(map(sp.Integer, self.values.shape))

    def _entry(self, i: sp.Expr, j: sp.Expr, **hints: Any) -> sp.Expr:
        if sp.S(i).is_Integer and sp.S(j).is_Integer:
            return sp.sympify(self.values[int(i), int(j)], strict=True)
        return sp.matrices.expressions.matexpr.MatrixElement(self, i, j)

    def doit(self, **hints: Any) -> sp.MatrixExpr:
        return self.as_explicit() if can_write_out(self) else self

    def _sympystr(self, printer: Any) -> str:
        return f"the given {self.rows} × {self.cols} array"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return rf"\text{{the given }} {self.rows} \times {self.cols} \text{{ array}}"


def can_write_out(matrix: sp.MatrixExpr) -> bool:
    small = all(sp.S(size).is_Integer and size <= MOST_WRITTEN_ROWS for size in matrix.shape)
    return small and not matrix.has(sp.MatrixSymbol)


def product(*factors: Any) -> sp.MatrixExpr:
    """Multiply scalars and matrices as they stand. SymPy's operators would rearrange them."""
    flat = [x for f in factors for x in (f.args if isinstance(f, sp.MatMul) else [sp.S(f)])]
    matrices = [factor for factor in flat if factor.is_Matrix]
    scalar = sp.Mul(*(factor for factor in flat if not factor.is_Matrix))
    if scalar == 0 or any(isinstance(matrix, sp.ZeroMatrix) for matrix in matrices):
        return sp.ZeroMatrix(matrices[0].rows, matrices[-1].cols)
    kept = [matrix for matrix in matrices if not isinstance(matrix, sp.Identity)] or matrices[:1]
    parts = kept if scalar == 1 else [scalar, *kept]
    return parts[0] if len(parts) == 1 else sp.MatMul(*parts)


def total(*terms: sp.MatrixExpr) -> sp.MatrixExpr:
    """Add matrices as they stand."""
    flat = [x for term in terms for x in (term.args if isinstance(term, sp.MatAdd) else [term])]
    kept = [term for term in flat if not isinstance(term, sp.ZeroMatrix)] or flat[:1]
    return kept[0] if len(kept) == 1 else sp.MatAdd(*kept)


def scalar_multiple(factor: Any, value: sp.Expr) -> sp.Expr:
    return product(factor, value) if value.is_Matrix else factor * value


def difference(left: sp.Expr, right: sp.Expr) -> sp.Expr:
    return total(left, product(-1, right)) if left.is_Matrix else left - right


def inner(left: sp.Expr, right: sp.Expr) -> sp.Expr:
    """Return the scalar product tr(leftᵀ right), of two matrices or two scalars."""
    return sp.Trace(product(sp.Transpose(left), right)) if left.is_Matrix else left * right


def with_scalar_blocks(matrix: sp.BlockMatrix) -> sp.MatrixBase:
    """Return the grid of blocks, with its entry in place of each 1 × 1 one."""
    return matrix.blocks.applyfunc(
        lambda x: x[0, 0] if isinstance(x, sp.MatrixBase) and x.shape == (1, 1) else x
    )
