"""G M⁻¹ Gᵀ for a positive definite M, by the route that keeps it readable."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import product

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
_LONGEST_MULTIPLIED = 1500
_MOST_BY_COFACTORS = 4  # rows
_MOST_TERMS_APART = 12  # entries of a gradient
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
        self._targets: list[str] = []

    def sandwich(
        self,
        outer: sp.Matrix,
        matrix: sp.Matrix,
        params: Sequence[sp.Basic] = (),
        targets: Sequence[sp.Basic] = (),
    ) -> sp.ImmutableMatrix:
        """Parts are named after the `params` and the `targets`, or else by their places."""
        total, labels = sp.zeros(outer.rows), _labels(params, matrix.rows)
        self._targets = _labels(targets, outer.rows)
        for block in matrix.connected_components():
            block = sorted(block)
            if not outer[:, block].is_zero_matrix:
                total += self._of_block(
                    outer[:, block], matrix[block, block], [labels[i] for i in block]
                )
        total = sp.ImmutableMatrix(total)
        return total if self.aliases or self._is_vast else tidy(total, self._domain)

    def between(
        self, matrix: sp.Matrix, middle: sp.Matrix, params: Sequence[sp.Basic]
    ) -> sp.ImmutableMatrix:
        """M⁻¹ K M⁻¹, with names for the entries of its factors if it would be long."""
        size, labels = matrix.rows, _labels(params, matrix.rows)
        inverse = self.sandwich(sp.eye(size), matrix, params, params)
        whole = sp.ImmutableMatrix(inverse * middle * inverse)
        if not self.aliases and max(map(length, whole)) < _LONGEST_MULTIPLIED:
            whole = tidy(whole, self._domain)
            if size == 1 or max(map(length, whole)) < LONGEST_ENTRY:
                return whole
        inverse, middle = (
            symmetric(
                size,
                [
                    self._named(f"{x}_{labels[i]}_{labels[j]}", m[i, j])
                    for i, j in upper_triangle(size)
                ],
            )
            for x, m in (("W", inverse), ("K", middle))
        )
        return sp.ImmutableMatrix(_quadratic_form(inverse, middle))

    def _of_block(self, outer: sp.Matrix, matrix: sp.Matrix, labels: list[str]) -> sp.Matrix:
        if (inverse := self._known.get(sp.ImmutableMatrix(matrix))) is not None:
            self.routes.append("the form that the model gives it")
            self._is_vast |= outer.rows > _MOST_TIDIED_ROWS
            return outer * inverse * outer.T
        for route in (self._by_rank_one, self._by_elimination):
            if (found := route(outer, matrix)) is not None:
                return found
        size = matrix.rows
        entries = [
            self._named(f"I_{labels[i]}_{labels[j]}", matrix[i, j], 1)
            for i, j in upper_triangle(size)
        ]
        outer = sp.Matrix(
            *outer.shape,
            lambda i, j: self._named(self._slope(i, labels[j]), tidy(outer[i, j], self._domain), 4),
        )
        named = self._by_cofactors if size <= _MOST_BY_COFACTORS else self._by_triangles
        return named(outer, symmetric(size, entries), labels)

    def _slope(self, target: int, label: str) -> str:
        return f"g_{self._targets[target]}_{label}" if self._targets[1:] else f"g_{label}"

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

    def _by_cofactors(self, outer: sp.Matrix, matrix: sp.Matrix, labels: list[str]) -> sp.Matrix:
        self.routes.append("cofactors")
        used = [j for j in range(matrix.rows) if not outer[:, j].is_zero_matrix]
        cofactors = sp.zeros(matrix.rows)
        for i, j in upper_triangle(matrix.rows):
            if i == used[0] or j == used[0] or {i, j} <= set(used):
                minor = (-1) ** (i + j) * _determinant(matrix.minor_submatrix(i, j))
                name = f"C_{labels[i]}_{labels[j]}"
                is_short = matrix.rows < 3 or (matrix.rows == 3 and not {i, j} <= set(used))
                cofactors[i, j] = cofactors[j, i] = (
                    minor if is_short else self._named(name, minor, 4)
                )
        determinant = self._named("Delta", (matrix[used[0], :] * cofactors[:, used[0]])[0], 4)
        return _quadratic_form(outer, cofactors) / determinant

    def _by_triangles(self, outer: sp.Matrix, matrix: sp.Matrix, labels: list[str]) -> sp.Matrix:
        """M = L D Lᵀ, with each nuisance first, and then the inverse from its last row upwards."""
        self.routes.append(
            "elimination, in which P is the information that the parameters before leave, and V "
            "its inverse"
        )
        order = sorted(range(matrix.rows), key=lambda j: not outer[:, j].is_zero_matrix)
        outer, matrix, labels = outer[:, order], matrix[order, order], [labels[j] for j in order]
        size, left, inverse = matrix.rows, sp.zeros(matrix.rows), sp.zeros(matrix.rows)
        for i, j in upper_triangle(size):
            taken = sp.Add(*(left[k, i] * left[k, j] / left[k, k] for k in range(i)))
            left[i, j] = self._named(f"P_{labels[i]}_{labels[j]}", matrix[i, j] - taken, 4)
        for i, j in reversed(upper_triangle(size)):
            if not outer[:, i].is_zero_matrix:
                later = sp.Add(*(left[i, k] * inverse[k, j] for k in range(i + 1, size)))
                entry = (int(i == j) - later) / left[i, i]
                inverse[i, j] = inverse[j, i] = self._named(f"V_{labels[i]}_{labels[j]}", entry, 4)
        return _quadratic_form(outer, inverse)

    def _named(self, name: str, expr: sp.Expr, longest: int = LONGEST_UNNAMED) -> sp.Expr:
        if length(expr) <= longest:
            return expr
        symbol = sp.Symbol(unused_name(name, self._taken), real=True)
        self._taken.append(symbol)
        self.aliases.append(Alias(symbol, expr))
        return symbol


def _labels(symbols: Sequence[sp.Basic], count: int) -> list[str]:
    names = [symbol.name for symbol in symbols if symbol.is_Symbol and symbol.name.isidentifier()]
    return names if len(set(names)) == count else [str(n + 1) for n in range(count)]


def _quadratic_form(outer: sp.Matrix, matrix: sp.Matrix) -> sp.Matrix:
    def entry(a: int, b: int) -> sp.Expr:
        pairs = product(range(matrix.rows), repeat=2)
        return sp.Add(*(outer[a, i] * matrix[i, j] * outer[b, j] for i, j in pairs))

    if outer.rows * matrix.rows > _MOST_TERMS_APART:
        return outer * matrix * outer.T
    return sp.Matrix(outer.rows, outer.rows, entry)


def _determinant(matrix: sp.Matrix) -> sp.Expr:
    """By its first row, and not multiplied out."""
    minors = (_determinant(matrix.minor_submatrix(0, j)) for j in range(matrix.cols))
    terms = ((-1) ** j * matrix[0, j] * minor for j, minor in enumerate(minors))
    return sp.Add(*terms) if matrix.rows else sp.S.One
