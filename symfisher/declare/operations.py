"""Arithmetic on scalars and matrices, with shapes checked. A 1 × 1 product is a scalar."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from types import MappingProxyType
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix import nodes, structured
from symfisher.algebra.matrix.entrywise.nodes import (
    INDEX,
    Diagonal,
    Entries,
    at_index,
    entry_of,
    general_entry,
)
from symfisher.algebra.matrix.nodes import RealForm
from symfisher.declare import limits
from symfisher.declare.limits import MAX_INVERTED_SIZE, MAX_MATRIX_ENTRIES, MAX_ORDER, Refusal


def is_matrix(value: sp.Basic) -> bool:
    return isinstance(value, sp.MatrixExpr)


def quantity(value: sp.Basic) -> sp.Expr:
    if not isinstance(value, sp.Expr):
        raise Refusal(
            "a condition stands where a value is needed. "
            "For an indicator write Piecewise((1, condition), (0, True))."
        )
    return value


def scalar(value: sp.Basic) -> sp.Expr:
    value = _collapsed(quantity(value))
    if is_matrix(value):
        raise Refusal(
            f"{_described(value)} stands where a scalar is needed. "
            "Use an entry, trace(), det() or logdet()."
        )
    return value


def size(value: sp.Basic) -> sp.Expr:
    value = scalar(value)
    if value.is_Symbol and not value.is_integer:
        raise Refusal(f"{value} is a real number here, so it is no size. Choose another name.")
    if not value.is_integer or value.is_nonpositive:
        raise Refusal(f"{value} is no size. Use a positive integer, or a name for one.")
    return value


def condition(value: sp.Basic) -> sp.Basic:
    if isinstance(value, sp.Expr) or not isinstance(value, Boolean):
        raise Refusal(f"{value} is no condition. Write a comparison such as x < 1, or True.")
    return value


def is_column(value: sp.Basic) -> bool:
    return is_matrix(value) and value.cols == 1 != value.rows


def entrywise(function: Callable[..., sp.Expr], args: Sequence[sp.Basic]) -> sp.Expr:
    """Apply a function of scalars to them, or to each entry of the columns among them."""
    columns = [arg for arg in args if is_column(arg)]
    args = [arg if is_column(arg) else scalar(arg) for arg in args]
    if not columns:
        return function(*args)
    if other := [column for column in columns if column.rows != columns[0].rows]:
        raise Refusal(
            f"{_described(columns[0])} and {_described(other[0])} differ in length. "
            "Declare both with one size."
        )
    if all(isinstance(column, sp.MatrixBase) for column in columns):
        rows = ([arg[k] if is_matrix(arg) else arg for arg in args] for k in range(columns[0].rows))
        return sp.ImmutableMatrix([function(*row) for row in rows])
    if INDEX in sp.Tuple(*args).free_symbols:
        raise Refusal(
            f"a vector has an index {INDEX} of its own. Give that of the sum another name."
        )
    entries = (general_entry(arg) if is_matrix(arg) else arg for arg in args)
    return Entries(columns[0].rows, function(*entries))


def add(terms: Sequence[sp.Basic]) -> sp.Expr:
    terms = [_collapsed(quantity(term)) for term in terms]
    first = next(filter(is_matrix, terms), None)
    if first is None:
        return limits.total(terms)
    if is_column(first) and not all(map(is_matrix, terms)):
        return entrywise(lambda *entries: limits.total(entries), terms)
    for term in terms:
        if not is_matrix(term) or term.shape != first.shape:
            raise Refusal(
                f"{_described(first)} and {_described(term)} cannot be added. Give them one "
                "shape; c*identity(d) adds c to a diagonal."
            )
    return nodes.total(*terms) if _has_formula(*terms) else reduce(operator.add, terms)


def multiply(factors: Sequence[sp.Basic]) -> sp.Expr:
    scalars, matrix = [], None
    for factor in map(quantity, factors):
        if is_column(factor) and is_column(matrix):
            factor, matrix = entrywise(lambda *pair: limits.product(pair), [matrix, factor]), None
        if is_matrix(factor) and matrix is not None:
            if matrix.cols != factor.rows:
                raise Refusal(
                    f"{_described(matrix)} and {_described(factor)} cannot be multiplied. "
                    "Check their order, and transpose with .T where needed."
                )
            factor, matrix = _times(matrix, factor), None
        factor = _collapsed(factor)
        if is_matrix(factor):
            matrix = factor
        else:
            scalars.append(factor)
    coefficient = limits.product(scalars)
    return coefficient if matrix is None else _times(coefficient, matrix)


def _times(left: sp.Expr, right: sp.Expr) -> sp.Expr:
    return nodes.product(left, right) if _has_formula(left, right) else left * right


def _has_formula(*values: sp.Basic) -> bool:
    """SymPy's operators would write out a vector that is known by its general entry.

    In a sum, they would write an entry of a product as another sum.
    """
    whole = sp.Tuple(*values)
    is_in_sum = any(total.has(sp.MatMul) for total in whole.atoms(sp.Sum))
    return is_in_sum or any(map(nodes.can_write_out, whole.atoms(Entries)))


def power(base: sp.Basic, exponent: sp.Basic) -> sp.Expr:
    base = _collapsed(quantity(base))
    if is_column(base) or not is_matrix(base):
        return entrywise(limits.power, [base, exponent])
    exponent = scalar(exponent)
    if not exponent.is_Integer:
        raise Refusal(f"{_described(base)} has only whole powers. Did you mean det(A)^p?")
    limits.require_at_most(exponent, MAX_ORDER, "this power of a matrix")
    base = _inverse(base) if exponent < 0 else _square(base)
    if abs(exponent) == 1:
        return base
    if isinstance(base, sp.MatrixBase) and abs(exponent) <= MAX_INVERTED_SIZE:
        return (base ** abs(exponent)).applyfunc(limits.require_real)
    return sp.MatPow(base, abs(exponent))


def entry(matrix: sp.Basic, indices: Sequence[sp.Basic]) -> sp.Expr:
    if not is_matrix(matrix):
        raise Refusal(
            f"{matrix} is a scalar and has no entries. Declare a vector as a in R(k), "
            "or write a product with * and round brackets."
        )
    place = [scalar(index) for index in indices]
    if len(place) == 1 and 1 in matrix.shape:
        place.insert(1 if matrix.cols == 1 else 0, sp.S.Zero)
    if len(place) != 2:
        raise Refusal(f"an entry of {_described(matrix)} needs two indices, as in C[i, j].")
    for index, length in zip(place, matrix.shape, strict=True):
        if not index.is_integer or index.is_negative or (index - length).is_nonnegative:
            raise Refusal(
                f"{index} is no index of {_described(matrix)}. Use an integer in 0..{length - 1}."
            )
    products = (x for x in matrix.atoms(sp.MatMul) if len(x.as_coeff_matrices()[1]) > 1)
    if matrix.has(sp.MatrixSymbol) and (matrix.has(sp.MatPow) or list(products)):
        return MatrixElement(matrix, *place)  # SymPy would write it as a sum
    return matrix[place[0], place[1]]


def literal(rows: Sequence[Any]) -> sp.ImmutableMatrix:
    """Return a column from scalars, or a matrix from lists of them."""
    table = [row if isinstance(row, list) else [row] for row in rows]
    if len({len(row) for row in table}) != 1 or not table[0]:
        raise Refusal("the rows of a matrix must have one length, and at least one entry.")
    return sp.ImmutableMatrix([[scalar(value) for value in row] for row in table])


def vector(entry: sp.Expr, index: sp.Symbol, first: sp.Expr, last: sp.Expr) -> sp.Expr:
    """Return the column that has this entry for each value of the index."""
    if INDEX in sp.Tuple(entry, first, last).free_symbols - {index}:
        raise Refusal(
            f"a vector has an index {INDEX} of its own. Give that of the sum another name."
        )
    return Entries(size(last - first + 1), at_index(entry, INDEX + first, index))


def require_few_entries(count: int) -> None:
    if count > MAX_MATRIX_ENTRIES:
        raise Refusal(
            f"this matrix has more than {MAX_MATRIX_ENTRIES} entries. "
            "Declare a matrix symbol in given= for it."
        )


def _collapsed(value: sp.Expr) -> sp.Expr:
    if not is_matrix(value) or value.shape != (1, 1):
        return value
    if isinstance(value, sp.MatrixBase):
        return value[0, 0]
    coefficient, matrices = value.as_coeff_matrices() if value.is_MatMul else (1, [value])
    whole = reduce(lambda left, right: left * right, matrices)
    return coefficient * (sp.Trace(whole) if whole.has(sp.MatrixSymbol) else whole[0, 0])


def _described(value: sp.Expr) -> str:
    text = str(value.tolist() if isinstance(value, sp.MatrixBase) else value)
    name = text if len(text) <= 60 else text[:60] + " ..."
    return f"{name} ({value.rows} × {value.cols})" if is_matrix(value) else f"the scalar {name}"


def _square(matrix: sp.Expr) -> sp.Expr:
    if matrix.rows != matrix.cols:
        raise Refusal(f"{_described(matrix)} is not square. Check its declaration.")
    return matrix


def _is_small(matrix: sp.Expr) -> bool:
    return isinstance(matrix, sp.MatrixBase) and matrix.rows <= MAX_INVERTED_SIZE


def _determinant(matrix: sp.Expr) -> sp.Expr:
    if _is_small(_square(matrix)):
        return _by_cofactors(matrix)
    return sp.Determinant(matrix)


def _by_cofactors(matrix: sp.ImmutableMatrix) -> sp.Expr:
    """SymPy's own determinants simplify as they go, which has no bound."""
    if matrix.rows == 1:
        return matrix[0, 0]
    return limits.total(
        [value * _cofactor(matrix, 0, j) for j, value in enumerate(matrix.row(0)) if value != 0]
    )


def _cofactor(matrix: sp.ImmutableMatrix, i: int, j: int) -> sp.Expr:
    return (-1) ** (i + j) * _by_cofactors(matrix.minor_submatrix(i, j))


def _inverse(matrix: sp.Expr) -> sp.Expr:
    if not _is_small(_square(matrix)):
        return sp.Inverse(matrix)
    determinant = _by_cofactors(matrix)
    if determinant == 0:
        raise Refusal(f"{_described(matrix)} is singular. Check its entries.")
    return sp.ImmutableMatrix(*matrix.shape, lambda i, j: _cofactor(matrix, j, i) / determinant)


def _trace(matrix: sp.Expr) -> sp.Expr:
    return matrix.trace() if isinstance(_square(matrix), sp.MatrixBase) else sp.Trace(matrix)


def _diagonal(vector: sp.Expr) -> sp.Expr:
    if vector.cols != 1:
        raise Refusal(f"diag() takes a column, as in diag([a, b]), not {_described(vector)}.")
    if isinstance(vector, sp.MatrixBase):
        return sp.ImmutableMatrix(sp.diag(*vector))
    if INDEX in vector.free_symbols:
        raise Refusal(f"diag() has an index {INDEX} of its own. Give that of the sum another name.")
    return Diagonal(vector.rows, vector.rows, entry_of(vector))


def _of_matrix(
    of_matrix: Callable[[sp.Expr], sp.Expr], of_scalar: Callable[[sp.Expr], sp.Expr] = lambda x: x
) -> Callable[[sp.Expr], sp.Expr]:
    """A scalar counts as a 1 × 1 matrix, since a 1 × 1 product has become one."""

    def build(value: sp.Expr) -> sp.Expr:
        value = _collapsed(quantity(value))
        return of_matrix(value) if is_matrix(value) else of_scalar(value)

    return build


def _real_form(matrix: sp.Expr) -> sp.Expr:
    if matrix.rows != matrix.cols:
        raise limits.Refusal(f"real_form() takes a square matrix, and {matrix} is not one.")
    return RealForm(matrix)


_det = _of_matrix(_determinant)

# Each with the names of its arguments.
MATRIX_FUNCTIONS = MappingProxyType[str, tuple[Callable[..., sp.Expr], tuple[str, ...]]](
    {
        "transpose": (_of_matrix(lambda a: a.T), ("A",)),
        "inv": (_of_matrix(_inverse, lambda x: limits.power(x, sp.S.NegativeOne)), ("A",)),
        "det": (_det, ("A",)),
        "logdet": (lambda a: limits.require_real(sp.log(_det(a))), ("A",)),
        "trace": (_of_matrix(_trace), ("A",)),
        "real_form": (_of_matrix(_real_form, lambda x: x * sp.Identity(2)), ("A",)),
        "identity": (structured.identity, ("d",)),
        "ones": (structured.ones, ("d",)),
        "diag": (_of_matrix(_diagonal), ("u",)),
        "OneMatrix": (sp.OneMatrix, ("d", "d")),
        "outer": (structured.outer, ("u",)),
        "kron": (structured.kron, ("A", "B")),
        "ar1": (structured.ar1, ("d", "rho")),
        "tridiagonal": (structured.tridiagonal, ("d", "bands")),
        "banded": (structured.banded, ("d", "bands")),
        "circulant": (structured.circulant, ("d", "bands")),
    }
)
