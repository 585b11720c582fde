"""Exact linear algebra for small matrices whose entries are formulas."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.field import Field, Fraction
from symfisher.algebra.normal import with_normal_atoms
from symfisher.algebra.recurrences import aligned


@dataclass(frozen=True)
class Echelon:
    """A reduced row echelon form: `rows[j]` is the row whose leading 1 is in column j."""

    field: Field
    rows: dict[int, list[Fraction]]

    def entry(self, pivot: int, column: int) -> sp.Expr:
        return self.field.factored(self.rows[pivot][column])


def echelon(matrix: Sequence[Sequence[sp.Expr]], domain: Domain) -> Echelon:
    """Gauss-Jordan elimination, at generic values of the symbols."""
    width = len(matrix[0])
    entries = sp.Tuple(*(entry for row in matrix for entry in row))
    entries = aligned(with_normal_atoms(entries, domain), domain)
    field = Field(*entries)
    waiting = [[field(e) for e in entries[i : i + width]] for i in range(0, len(entries), width)]
    rows: dict[int, list[Fraction]] = {}
    for column in range(width):
        candidates = [row for row in waiting if row[column]]
        if not candidates:
            continue
        chosen = min(candidates, key=lambda row: sum(entry.size for entry in row))
        waiting = [row for row in waiting if row is not chosen]
        leading = [field.reduced(entry / chosen[column]) for entry in chosen]
        for row in (*waiting, *rows.values()):
            if multiple := row[column]:
                row[:] = [
                    field.reduced(own - multiple * other) if other else own
                    for own, other in zip(row, leading, strict=True)
                ]
        rows[column] = leading
    return Echelon(field, rows)


def solve_linear(matrix: sp.Matrix, right: sp.Matrix, domain: Domain) -> sp.Matrix | None:
    """Some X with matrix*X = right, or None if there is none."""
    reduced = echelon(sp.Matrix.hstack(sp.Matrix(matrix), sp.Matrix(right)).tolist(), domain)
    if any(column >= matrix.cols for column in reduced.rows):
        return None
    return sp.ImmutableMatrix(
        matrix.cols,
        right.cols,
        lambda i, j: reduced.entry(i, matrix.cols + j) if i in reduced.rows else 0,
    )


def inverse(matrix: sp.Matrix, domain: Domain) -> sp.Matrix | None:
    """The inverse, or None if the matrix is singular."""
    return solve_linear(matrix, sp.eye(matrix.rows), domain)


def null_space(matrix: sp.Matrix, domain: Domain) -> list[sp.Matrix]:
    """A basis of the vectors that the matrix sends to zero."""
    reduced = echelon(matrix.tolist(), domain)
    return [
        sp.ImmutableMatrix(
            [
                -reduced.entry(i, free) if i in reduced.rows else int(i == free)
                for i in range(matrix.cols)
            ]
        )
        for free in range(matrix.cols)
        if free not in reduced.rows
    ]
