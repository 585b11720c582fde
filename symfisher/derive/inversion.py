"""G M⁻¹ Gᵀ for a positive definite M, by the route that keeps it readable."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.field import TooLargeError
from symfisher.algebra.linear import solve_linear
from symfisher.algebra.tidy import length, tidy
from symfisher.derive.shapes import symmetric, unused_name, upper_triangle
from symfisher.result import Alias

MOST_EXACT_TERMS = 60
LONGEST_ENTRY = 160
LONGEST_UNNAMED = 8


class Inversion:
    """Inverts block by block, and names parts where a written-out inverse would be unreadable."""

    def __init__(self, domain: Domain, taken: Iterable[sp.Basic]) -> None:
        self._domain = domain
        self._taken = [*domain.symbols, *taken]
        self.aliases: list[Alias] = []
        self.routes: list[str] = []

    def sandwich(self, outer: sp.Matrix, matrix: sp.Matrix) -> sp.ImmutableMatrix:
        total = sp.zeros(outer.rows)
        for block in matrix.connected_components():
            block = sorted(block)
            if not outer[:, block].is_zero_matrix:
                total += self._of_block(
                    outer[:, block], matrix[block, block], [i + 1 for i in block]
                )
        total = sp.ImmutableMatrix(total)
        return total if self.aliases else tidy(total, self._domain)

    def _of_block(self, outer: sp.Matrix, matrix: sp.Matrix, labels: list[int]) -> sp.Matrix:
        size = matrix.rows
        with suppress(TooLargeError):
            solution = solve_linear(matrix, outer.T, self._domain, MOST_EXACT_TERMS)
            exact = tidy(sp.ImmutableMatrix(outer * solution), self._domain)
            if size == 1 or max(map(length, exact)) <= LONGEST_ENTRY:
                self.routes.append("reciprocal" if size == 1 else "elimination")
                return exact
        entries = [
            self._named(f"I_{labels[i]}{labels[j]}", matrix[i, j]) for i, j in upper_triangle(size)
        ]
        outer = sp.Matrix(
            *outer.shape,
            lambda i, j: self._named(f"g_{i + 1}{labels[j]}", tidy(outer[i, j], self._domain)),
        )
        route = self._by_cofactors if size <= 3 and outer.rows >= size else self._by_triangles
        return route(outer, symmetric(size, entries), labels)

    def _by_cofactors(self, outer: sp.Matrix, matrix: sp.Matrix, labels: list[int]) -> sp.Matrix:
        self.routes.append("cofactors")
        adjugate = matrix.adjugate(method="laplace") if matrix.rows > 1 else sp.eye(1)
        determinant = self._named("Delta", (matrix[0, :] * adjugate[:, 0])[0])
        return outer * adjugate * outer.T / determinant

    def _by_triangles(self, outer: sp.Matrix, matrix: sp.Matrix, labels: list[int]) -> sp.Matrix:
        """M = L D Lᵀ, so the result is a sum of squares over the pivots."""
        self.routes.append("L D Lᵀ factors")
        scaled: dict[tuple[int, int], sp.Expr] = {}  # the entries of L D
        columns: list[sp.Matrix] = []
        for j, label in enumerate(labels):
            for i in range(j, matrix.rows):
                rest = sp.Add(*(scaled[i, k] * scaled[j, k] / scaled[k, k] for k in range(j)))
                name = f"d_{label}" if i == j else f"c_{labels[i]}{label}"
                scaled[i, j] = self._named(name, matrix[i, j] - rest)
            column = outer[:, j] - sum(
                (columns[k] * scaled[j, k] / scaled[k, k] for k in range(j)),
                sp.zeros(outer.rows, 1),
            )
            columns.append(
                sp.Matrix([self._named(f"w_{i + 1}{label}", e) for i, e in enumerate(column)])
            )
        return sum((c * c.T / scaled[j, j] for j, c in enumerate(columns)), sp.zeros(outer.rows))

    def _named(self, name: str, expr: sp.Expr) -> sp.Expr:
        if length(expr) <= LONGEST_UNNAMED:
            return expr
        symbol = sp.Symbol(unused_name(name, self._taken), real=True)
        self._taken.append(symbol)
        self.aliases.append(Alias(symbol, expr))
        return symbol
