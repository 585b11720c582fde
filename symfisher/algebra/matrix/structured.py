"""Matrices that are known by a rule for their entries, so that their size may be a symbol."""

from __future__ import annotations

import math
import numbers
import re
from collections.abc import Iterable
from typing import Any

import sympy as sp

from symfisher.algebra.matrix.nodes import Printed
from symfisher.errors import DeclarationError

_NUMBER = re.compile(r"-?\d{1,30}(\.\d{1,30}|/[1-9]\d{0,29})?")


class Structured(Printed, sp.MatrixExpr):
    """A symmetric matrix whose first argument is its size."""

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.args[0], self.args[0]

    @property
    def conditions(self) -> tuple[sp.Basic, ...]:
        """What the rule for the entries takes for granted."""
        return ()

    def doit(self, **hints: Any) -> Structured:
        return self

    def _eval_transpose(self) -> Structured:
        return self

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        values = ", ".join(printer._print(value) for value in sp.flatten(self.args[1:]))
        size = printer._print(self.rows)
        return rf"\operatorname{{{self.label}}}_{{{size}}}\left({values}\right)"


class Banded(Structured):
    """A matrix with one value on the diagonal, the next beside it, and so on."""

    label = "banded"

    @property
    def bands(self) -> tuple[sp.Expr, ...]:
        return tuple(self.args[1])

    def offsets(self, band: int) -> set[sp.Expr]:
        """Return the values of i - j at which the band lies."""
        return {sp.Integer(band), sp.Integer(-band)}

    def _entry(self, i: sp.Expr, j: sp.Expr, **hints: Any) -> sp.Expr:
        return sp.Add(
            *(
                value * sp.KroneckerDelta(i, j + offset)
                for band, value in enumerate(self.bands)
                for offset in self.offsets(band)
            )
        )

    def _eval_trace(self) -> sp.Expr:
        return self.rows * self.bands[0]


class Tridiagonal(Banded):
    """A symmetric tridiagonal Toeplitz matrix."""

    label = "tridiagonal"


class Circulant(Banded):
    """A symmetric circulant matrix: its bands wrap round at the corners."""

    label = "circulant"

    @property
    def conditions(self) -> tuple[sp.Basic, ...]:
        room = self.rows >= 2 * len(self.bands) - 1
        return () if room is sp.true else (room,)

    def offsets(self, band: int) -> set[sp.Expr]:
        wrapped = {self.rows - band, band - self.rows} if band else set()
        return super().offsets(band) | wrapped


class AR1(Structured):
    """The correlation matrix of a first-order autoregression."""

    label = "ar1"

    @property
    def rho(self) -> sp.Expr:
        return self.args[1]

    def _entry(self, i: sp.Expr, j: sp.Expr, **hints: Any) -> sp.Expr:
        return self.rho ** sp.Abs(i - j)

    def _eval_trace(self) -> sp.Expr:
        return self.rows

    def _eval_determinant(self) -> sp.Expr:
        return (1 - self.rho**2) ** (self.rows - 1)


class AR1Slope(Structured):
    """AR1Slope(size, rho, order) is that derivative of the AR1 matrix in rho."""

    label = "ar1_derivative"

    def _entry(self, i: sp.Expr, j: sp.Expr, **hints: Any) -> sp.Expr:
        _, rho, order = self.args
        lag = sp.Abs(i - j)
        return sp.prod(lag - k for k in range(order)) * rho ** sp.Max(lag - order, 0)

    def _eval_trace(self) -> sp.Expr:
        return sp.S.Zero


def identity(d: Any) -> sp.MatrixExpr:
    """Return the d × d identity matrix."""
    return sp.Identity(read_size(d))


def ones(d: Any) -> sp.MatrixExpr:
    """Return the d × d matrix whose entries are all 1."""
    size = read_size(d)
    return sp.OneMatrix(size, size)


def outer(u: Any) -> sp.MatrixExpr:
    """Return the matrix u uᵀ of a vector u."""
    column = read_matrix(u)
    if column.cols != 1:
        raise DeclarationError(f"outer() takes a column vector, not one of shape {column.shape}.")
    return column * column.T


def kron(left: Any, right: Any) -> sp.MatrixExpr:
    """Return the Kronecker product of two matrices."""
    return sp.KroneckerProduct(read_matrix(left), read_matrix(right))


def ar1(d: Any, rho: Any) -> sp.MatrixExpr:
    """Return the d × d matrix with entries rho^|i - j|."""
    return AR1(read_size(d), read_scalar(rho))


def tridiagonal(d: Any, bands: Any) -> sp.MatrixExpr:
    """Return the d × d matrix with bands[0] on the diagonal and bands[1] on either side of it.

    >>> tridiagonal(3, bands=(2, 1)).as_explicit().tolist()
    [[2, 1, 0], [1, 2, 1], [0, 1, 2]]
    """
    values = _as_bands(bands)
    if len(values) != 2:
        raise DeclarationError(
            "tridiagonal() takes two bands, the diagonal and the one beside it, "
            f"not {len(values)}. For more, use banded()."
        )
    return Tridiagonal(read_size(d), values)


def banded(d: Any, bands: Any) -> sp.MatrixExpr:
    """Return the symmetric d × d Toeplitz matrix with bands[k] at distance k from the diagonal.

    >>> banded(4, bands=(6, 2, 1)).as_explicit().tolist()
    [[6, 2, 1, 0], [2, 6, 2, 1], [1, 2, 6, 2], [0, 1, 2, 6]]
    """
    values = _as_bands(bands)
    return (Tridiagonal if len(values) == 2 else Banded)(read_size(d), values)


def circulant(d: Any, bands: Any) -> sp.MatrixExpr:
    """Return the symmetric d × d circulant with bands[k] at distance k from the diagonal.

    The bands must not meet as they wrap round, so d is at least 2 len(bands) - 1.

    >>> circulant(4, bands=(2, 1)).as_explicit().tolist()
    [[2, 1, 0, 1], [1, 2, 1, 0], [0, 1, 2, 1], [1, 0, 1, 2]]
    """
    matrix = Circulant(read_size(d), _as_bands(bands))
    if sp.false in matrix.conditions:
        raise DeclarationError(
            f"The bands of {matrix} overlap: {len(matrix.bands)} bands need a size of at least "
            f"{2 * len(matrix.bands) - 1}. Write so small a matrix out in full."
        )
    return matrix


def read_size(d: Any) -> sp.Expr:
    """Read a positive integer, or an expression whose symbols are."""
    size = read_scalar(d)
    size = size.xreplace(
        {
            symbol: sp.Symbol(symbol.name, integer=True, positive=True)
            for symbol in size.free_symbols
            if not symbol.is_integer
        }
    )
    if size.is_integer is False or size.is_positive is False:
        raise DeclarationError(f"The size of a matrix must be a positive integer, not {d}.")
    return size


def read_scalar(value: Any) -> sp.Expr:
    """Read a number, name or SymPy scalar. A float stands for the decimal that it prints as."""
    if isinstance(value, sp.Expr) and not value.is_Matrix:
        return value.xreplace({f: sp.Rational(repr(float(f))) for f in value.atoms(sp.Float)})
    if isinstance(value, numbers.Rational) and not isinstance(value, bool):
        return sp.Rational(int(value.numerator), int(value.denominator))
    if isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value):
        return sp.Rational(repr(float(value)))
    if isinstance(value, str) and value.isidentifier():
        return sp.Symbol(value)
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        return sp.Rational(value)
    raise DeclarationError(f"Expected a finite number, a name or a SymPy scalar, not {value!r}.")


def read_matrix(value: Any) -> sp.MatrixExpr:
    """Read a SymPy matrix, or rows of scalars. A flat sequence is a column."""
    if isinstance(value, sp.MatrixBase):
        return sp.ImmutableMatrix(value).applyfunc(read_scalar)
    if isinstance(value, sp.MatrixExpr):
        return value
    if not _is_sequence(value):
        raise DeclarationError(f"Expected a matrix or a list of its rows, not {value!r}.")
    rows = [
        [read_scalar(x) for x in row] if _is_sequence(row) else [read_scalar(row)] for row in value
    ]
    if len({len(row) for row in rows}) != 1 or not rows[0]:
        raise DeclarationError("The rows of a matrix must all have the same, non-zero length.")
    return sp.ImmutableMatrix(rows)


def _as_bands(bands: Any) -> sp.Tuple:
    values = [read_scalar(value) for value in bands] if _is_sequence(bands) else []
    if not values:
        raise DeclarationError(
            "bands lists the value on the diagonal, then on each off-diagonal, "
            f"as in bands=(0, 1); got {bands!r}."
        )
    return sp.Tuple(*values)


def _is_sequence(value: Any) -> bool:
    return isinstance(value, Iterable | sp.Tuple | sp.MatrixBase) and not isinstance(value, str)
