"""Exact linear algebra for small matrices whose entries are formulas."""

from __future__ import annotations

import random
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce

import flint
import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.field import Field, Fraction, TooLargeError, collect
from symfisher.algebra.scalar.normal import with_normal_atoms
from symfisher.algebra.scalar.probe import probes
from symfisher.algebra.scalar.recurrences import align

Row = list[Fraction]

LARGEST_ENTRY = 2000
_LONGEST_FOR_SYMPY, _MOST_DETERMINANT_TERMS = 150, 400
_DIGITS, _ROUNDING = 60, 1e-40  # for a rank in numbers; what is relatively smaller is 0


def common_field(exprs: Iterable[sp.Expr], domain: Domain) -> tuple[Field, list[Fraction]]:
    entries = align(with_normal_atoms(sp.Tuple(*exprs), domain), domain)
    field = Field(*entries)
    return field, [field(entry) for entry in entries]


def eliminate(
    rows: list[Row], columns: int, field: Field, largest: int = LARGEST_ENTRY
) -> tuple[dict[int, Row], list[Row]]:
    """Run Gauss-Jordan on the first `columns`. Return each one's pivot row, and the other rows."""
    pivots: dict[int, Row] = {}
    for column in range(columns):
        if any(entry.size > largest for row in rows for entry in row):
            raise TooLargeError
        candidates = [row for row in rows if row[column]]
        if not candidates:
            continue
        chosen = min(candidates, key=lambda row: sum(entry.size for entry in row))
        rows = [row for row in rows if row is not chosen]
        leading = [field.reduced(entry / chosen[column]) for entry in chosen]
        for row in (*rows, *pivots.values()):
            if multiple := row[column]:
                row[:] = [
                    field.reduced(own - multiple * other) if other else own
                    for own, other in zip(row, leading, strict=True)
                ]
        pivots[column] = leading
        if any(entry.size > largest for row in (*rows, *pivots.values()) for entry in row):
            raise TooLargeError
    return pivots, rows


def _rows(matrix: sp.Matrix, domain: Domain) -> tuple[Field, list[Row]]:
    field, entries = common_field(matrix, domain)
    return field, [entries[i : i + matrix.cols] for i in range(0, len(entries), matrix.cols)]


def solve_linear(
    matrix: sp.Matrix, right: sp.Matrix, domain: Domain, largest: int = LARGEST_ENTRY
) -> sp.Matrix | None:
    """Return some X with matrix*X = right at generic values, or None if there is none."""
    field, rows = _rows(sp.Matrix(matrix).row_join(sp.Matrix(right)), domain)
    pivots, rest = eliminate(rows, matrix.cols, field, largest)
    if any(any(row) for row in rest):
        return None
    columns = [Weights(field, pivots, matrix.cols + j) for j in range(right.cols)]
    return sp.ImmutableMatrix(matrix.cols, right.cols, lambda i, j: columns[j][i])


def inverse(matrix: sp.Matrix, domain: Domain) -> sp.Matrix | None:
    """Return the inverse, or None if the matrix is singular."""
    return solve_linear(matrix, sp.eye(matrix.rows), domain)


def determinant(matrix: sp.Matrix) -> sp.Expr:
    """Expand in minors, which needs no division and suits the few rows of an information."""
    total = sp.S.One
    for block in matrix.connected_components():
        part = matrix[block, block]
        is_short = part.rows < 6 and sp.count_ops(part) < _LONGEST_FOR_SYMPY
        total *= part.det(method="laplace") if is_short else _long_determinant(part)
    return total


def _long_determinant(matrix: sp.Matrix) -> sp.Expr:
    """SymPy simplifies each minor, which takes minutes unless the entries are hidden from it."""
    with suppress(TooLargeError):
        field, rows = _rows(matrix, Domain())
        return field.factored(product_of_pivots(rows, field, _MOST_DETERMINANT_TERMS))
    if matrix.rows > 7:
        raise TooLargeError
    masks = {entry: sp.Dummy() for entry in matrix if entry != 0}
    hidden = matrix.applyfunc(lambda entry: masks.get(entry, entry)).det(method="laplace")
    return hidden.xreplace({mask: entry for entry, mask in masks.items()})


def product_of_pivots(rows: list[Row], field: Field, largest: int = LARGEST_ENTRY) -> Fraction:
    """The determinant, by elimination."""
    total = field.number(1)
    while rows:
        place = next((k for k, row in enumerate(rows) if row[0]), None)
        if place is None:
            return field.number(0)
        pivot, *rest = rows.pop(place)
        if (total := total * pivot * field.number((-1) ** place)).size > largest:
            raise TooLargeError
        rows = [
            [a - row[0] / pivot * b for a, b in zip(row[1:], rest, strict=True)]
            if row[0]
            else row[1:]
            for row in rows
        ]
    return field.reduced(total)


def null_space(matrix: sp.Matrix, domain: Domain) -> list[sp.Matrix]:
    """Return a basis of the vectors that the matrix sends to zero."""
    field, rows = _rows(matrix, domain)
    pivots, _ = eliminate(rows, matrix.cols, field)
    places = range(matrix.cols)
    free = (Weights(field, pivots, column) for column in places if column not in pivots)
    return [sp.ImmutableMatrix([int(i == w.column) - w[i] for i in places]) for w in free]


def combinations_of(
    basis: Sequence[sp.Expr],
    targets: Sequence[sp.Expr],
    symbols: Sequence[sp.Basic],
    domain: Domain,
) -> list[Weights | None]:
    """Find for each target weights free of `symbols` that make it of the basis, if any exist."""
    field, fractions = common_field([*basis, *targets], domain)
    places = field.places(*symbols)
    bottom = reduce(lambda a, b: a * (b / a.gcd(b)), (f.bottom for f in fractions))
    columns = [collect(f.top * (bottom / f.bottom), places) for f in fractions]
    zero = field.context.constant(0)
    rows = [
        [field.whole(column.get(monomial, zero)) for column in columns]
        for monomial in sorted({monomial for column in columns for monomial in column})
    ]
    pivots, rest = eliminate(rows, len(basis), field)
    return [
        None if any(row[place] for row in rest) else Weights(field, pivots, place)
        for place in range(len(basis), len(fractions))
    ]


@dataclass(frozen=True)
class Weights:
    """One column of a solved system. Entries become SymPy expressions only when they are read."""

    field: Field
    pivots: dict[int, Row]
    column: int

    def __getitem__(self, place: int) -> sp.Expr:
        row = self.pivots.get(place)
        return sp.S.Zero if row is None else self.field.factored(row[self.column])


def independent_columns(matrix: sp.Matrix, domain: Domain) -> list[int]:
    """Return the pivot columns. They are found at random values of the atoms, which is quick."""
    try:
        field, rows = _rows(matrix, domain)
    except TooLargeError:
        return _independent_in_numbers(matrix, domain)
    draws = random.Random(0)
    values = [flint.fmpz(draws.randrange(2, 10**12)) for _ in range(field.context.nvars())]
    numbers = [[flint.fmpq(e.top(*values), e.bottom(*values)) for e in row] for row in rows]
    reduced, rank = flint.fmpq_mat(numbers).rref()
    return [next(j for j, entry in enumerate(row) if entry) for row in reduced.tolist()[:rank]]


def _independent_in_numbers(matrix: sp.Matrix, domain: Domain) -> list[int]:
    point = {s: sp.Float(v, _DIGITS) if v.is_Float else v for s, v in probes(domain)[0].items()}
    numbers = matrix.xreplace(point).evalf(_DIGITS)
    return list(numbers.rref(iszerofunc=lambda x: abs(x) < _ROUNDING * max(map(abs, numbers)))[1])
