"""G M⁻¹ Gᵀ for a positive definite M, by the route that keeps it readable."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.names import unused_name
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.linear import solve_linear
from symfisher.algebra.scalar.tidy import is_zero, length, tidy
from symfisher.derive.shapes import symmetric, upper_triangle
from symfisher.result import Alias

Inverses = Mapping[sp.Basic, sp.Basic]  # of diagonal blocks

MOST_EXACT_TERMS = 60
LONGEST_ENTRY = 160
LONGEST_UNNAMED = 8
_MOST_TIDIED_ROWS = 7  # of a known inverse


class Inversion:
    """Inverts block by block, and names parts where a written-out inverse would be unreadable."""

    def __init__(
        self, domain: Domain, taken: Iterable[sp.Basic], known: Inverses | None = None
    ) -> None:
        self._domain, self._known = domain, known or {}
        self._taken = [*domain.symbols, *taken]
        self.aliases: list[Alias] = []
        self.routes: list[str] = []
        self._is_vast = False

    def sandwich(self, outer: sp.Matrix, matrix: sp.Matrix) -> sp.ImmutableMatrix:
        total = sp.zeros(outer.rows)
        for block in matrix.connected_components():
            block = sorted(block)
            if not outer[:, block].is_zero_matrix:
                total += self._of_block(
                    outer[:, block], matrix[block, block], [i + 1 for i in block]
                )
        total = sp.ImmutableMatrix(total)
        return total if self.aliases or self._is_vast else tidy(total, self._domain)

    def _of_block(self, outer: sp.Matrix, matrix: sp.Matrix, labels: list[int]) -> sp.Matrix:
        if (inverse := self._known.get(sp.ImmutableMatrix(matrix))) is not None:
            self.routes.append("the form that the model gives it")
            self._is_vast |= outer.rows > _MOST_TIDIED_ROWS
            return outer * inverse * outer.T
        for route in (self._by_rank_one, self._by_elimination):
            if (found := route(outer, matrix)) is not None:
                return found
        size = matrix.rows
        entries = [
            self._named(f"I_{labels[i]}{labels[j]}", matrix[i, j]) for i, j in upper_triangle(size)
        ]
        outer = sp.Matrix(
            *outer.shape,
            lambda i, j: self._named(f"g_{i + 1}{labels[j]}", tidy(outer[i, j], self._domain)),
        )
        named = self._by_cofactors if size <= 3 and outer.rows >= size else self._by_triangles
        return named(outer, symmetric(size, entries), labels)

    def _by_rank_one(self, outer: sp.Matrix, matrix: sp.Matrix) -> sp.Matrix | None:
        """Sherman and Morrison's formula, for a diagonal plus v vᵀ/c with special functions."""
        size, domain = matrix.rows, self._domain
        if size < 4 or not matrix.has(sp.polygamma) or matrix[1, 2] == 0:
            return None
        scale = tidy(matrix[0, 1] * matrix[0, 2] / matrix[1, 2], domain)
        vector = sp.Matrix([scale, *matrix[0, 1:]])
        rest = matrix - vector * vector.T / scale
        if scale == 0 or not all(
            is_zero(rest[i, j], domain) for i, j in upper_triangle(size) if i < j
        ):
            return None
        diagonal = [tidy(entry, domain) for entry in rest.diagonal()]
        if 0 in diagonal:
            return None
        self.routes.append("a diagonal plus rank one")
        shares = sp.Matrix(
            [tidy(v / scale / d, domain) for v, d in zip(vector, diagonal, strict=True)]
        )
        total = self._named(
            "Delta", 1 / scale + sp.Add(*(d * s**2 for d, s in zip(diagonal, shares, strict=True)))
        )
        along = outer * shares
        return outer * sp.diag(*(1 / d for d in diagonal)) * outer.T - along * along.T / total

    def _by_elimination(self, outer: sp.Matrix, matrix: sp.Matrix) -> sp.Matrix | None:
        if len(matrix.atoms(sp.Sum)) > MOST_EXACT_TERMS:  # each one would be a term of the result
            return None
        entries = []
        with suppress(TooLargeError):
            exact = outer * solve_linear(matrix, outer.T, self._domain, MOST_EXACT_TERMS)
            for place in upper_triangle(outer.rows):
                entries.append(tidy(exact[place], self._domain))
                if matrix.rows > 1 and length(entries[-1]) > LONGEST_ENTRY:
                    return None
            self.routes.append("reciprocal" if matrix.rows == 1 else "elimination")
            return symmetric(outer.rows, entries)
        return None

    def _by_cofactors(self, outer: sp.Matrix, matrix: sp.Matrix, labels: list[int]) -> sp.Matrix:
        self.routes.append("cofactors")
        adjugate = matrix.adjugate(method="laplace") if matrix.rows > 1 else sp.eye(1)
        determinant = self._named("Delta", (matrix[0, :] * adjugate[:, 0])[0])
        return outer * adjugate * outer.T / determinant

    def _by_triangles(self, outer: sp.Matrix, matrix: sp.Matrix, labels: list[int]) -> sp.Matrix:
        """M = L D Lᵀ, so the result is a sum of squares over the pivots."""
        self.routes.append("triangular factors")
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
