"""Exact arithmetic on small complex matrices."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

import sympy as sp

from symfisher.algebra.complex_parts import complex_parts
from symfisher.algebra.scalar.field import Field, Fraction, TooLargeError, collect

Grid = list[list[Fraction]]

_MOST_WORK = 3_000_000  # products of two terms
_MOST_TERMS = 600


class Arithmetic:
    """Rational functions of the atoms of some matrices, in which I² is -1.

    A phase stays an exponential until the end, so that no identity of sines is needed.
    """

    def __init__(self, *matrices: Iterable[sp.Expr]) -> None:
        self._field = field = Field(sp.I, *(entry for matrix in matrices for entry in matrix))
        self._unit, self._work = field.generators.index(sp.I), 0
        self._complex = [k for k, generator in enumerate(field.generators) if generator.has(sp.I)]
        self.number = field.number

    def of(self, matrix: sp.MatrixBase) -> Grid:
        return [[self._reduced(self._field(entry)) for entry in row] for row in matrix.tolist()]

    def product(self, *grids: Grid) -> Grid:
        def times(left: Grid, right: Grid) -> Grid:
            return [[self._dot(row, column) for column in zip(*right, strict=True)] for row in left]

        return reduce(times, grids)

    def trace(self, left: Grid, right: Grid) -> Fraction:
        """That of their product."""
        turned = (x for column in zip(*right, strict=True) for x in column)
        return self._dot((x for row in left for x in row), turned)

    def adjugate(self, grid: Grid) -> tuple[Grid, list[Fraction]]:
        """By Faddeev and LeVerrier, with the sums of the products of 1, 2, ... eigenvalues.

        If those are real, all are positive exactly if all the sums are. The last is their product.
        """
        places, sums = range(len(grid)), list[Fraction]()
        found = [[self.number(int(i == j)) for j in places] for i in places]
        for order in range(1, len(grid)):
            sums.append(self.trace(grid, found) / self.number(order))
            found = self.product(grid, found)
            found = [
                [sums[-1] - x if i == j else -x for j, x in enumerate(found[i])] for i in places
            ]
        return found, [*sums, self.trace(grid, found) / self.number(len(grid))]

    def parts(self, value: Fraction) -> tuple[sp.Expr, sp.Expr]:
        """The real and the imaginary part."""
        field, value = self._field, self._reduced(value)
        if value.size > _MOST_TERMS:
            raise TooLargeError
        below = field.factored(field.whole(value.bottom) ** -1)
        scale, turn = below.as_independent(sp.I, as_Add=False)
        terms = [
            (field.expanded(top), complex_parts(field.monomial(powers, self._complex) * turn))
            for powers, top in collect(value.top, self._complex).items()
        ]
        x, y = (scale * sp.Add(*(c * pair[k] for c, pair in terms)) for k in (0, 1))
        return x, y

    def _dot(self, left: Iterable[Fraction], right: Iterable[Fraction]) -> Fraction:
        pairs = [(a, b) for a, b in zip(left, right, strict=True) if a and b]
        self._work += sum(a.size * b.size for a, b in pairs)
        if self._work > _MOST_WORK:
            raise TooLargeError
        return self._reduced(sum((a * b for a, b in pairs), self.number(0)))

    def _reduced(self, value: Fraction) -> Fraction:
        top, bottom = (
            self._field.lowered(part, self._unit, 2, self.number(-1))
            for part in (value.top, value.bottom)
        )
        return top / bottom
