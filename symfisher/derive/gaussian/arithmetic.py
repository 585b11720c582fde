"""Exact arithmetic on small complex matrices, and the names that keep its results short."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

import sympy as sp

from symfisher.algebra.complex_parts import complex_parts
from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.matrix.entrywise.nodes import INDEX, at_index, over_entries
from symfisher.algebra.matrix.words import hide_matrices
from symfisher.algebra.names import unused_name
from symfisher.algebra.scalar.field import Field, Fraction, TooLargeError, collect
from symfisher.algebra.scalar.parts import parts
from symfisher.algebra.scalar.sums import closed_sum
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.result import Alias

Grid = list[list[Fraction]]

_MOST_WORK = 3_000_000  # products of two terms
_MOST_TERMS = 600
_LONGEST_TIDIED, _MOST_WRITTEN_TERMS = 250, 200
# Once many parts have names, a long formula in them is no easier to read than one more name.
_FEW_NAMES, _LONGEST_ALONE, _LONGEST_AMONG_NAMES = 3, 70, 10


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


class Notebook:
    """Tidies real scalars and names the long ones. It notes the conditions of its sums."""

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.conditions: list[sp.Basic] = []
        self._names: dict[sp.Expr, sp.Symbol] = {}
        self._sums: dict[tuple[sp.Expr, sp.Expr], sp.Expr] = {}

    @property
    def aliases(self) -> list[Alias]:
        return [Alias(symbol, meaning) for meaning, symbol in self._names.items()]

    def tidied(self, value: sp.Expr) -> sp.Expr:
        plain, back = hide_matrices(value)
        return tidy(plain, self.domain).xreplace(back) if length(plain) < _LONGEST_TIDIED else value

    def short(self, value: sp.Expr, stem: str) -> sp.Expr:
        sign, value = sp.signsimp(value).as_coeff_Mul()
        value = self.tidied(value)
        longest = _LONGEST_AMONG_NAMES if len(self._names) > _FEW_NAMES else _LONGEST_ALONE
        return sign * (self.named(value, stem) if length(value) > longest else value)

    def matrix(
        self, exact: Arithmetic, grid: Grid, stem: str, below: sp.Expr = sp.S.One
    ) -> sp.Matrix:
        """The complex matrix over a real divisor, in short parts."""
        pairs = [exact.parts(entry) for row in grid for entry in row]
        entries = [
            self.short(x / below, stem) + sp.I * self.short(y / below, stem) for x, y in pairs
        ]
        return sp.Matrix(len(grid), len(entries) // max(len(grid), 1), entries)

    def named(self, value: sp.Expr, stem: str) -> sp.Expr:
        if -value in self._names:
            return -self._names[-value]
        if value not in self._names:
            count = sum(symbol.name.startswith(stem + "_") for symbol in self._names.values())
            name = unused_name(f"{stem}_{count + 1}", [*self.domain.symbols, *self._names.values()])
            self._names[value] = sp.Symbol(name, real=True)
        return self._names[value]

    def total(self, entry: sp.Expr, size: sp.Expr) -> sp.Expr:
        """The sum of a complex general entry over a vector."""
        plain, back = hide_matrices(entry)
        moving = [INDEX, *(mask for mask, atom in back.items() if INDEX in atom.free_symbols)]
        return sp.Add(
            *(
                factor.xreplace(back) * unit * self._real_total(real, size)
                for part, factor in parts(plain, moving).items()
                for unit, real in zip((1, sp.I), complex_parts(part.xreplace(back)), strict=True)
            )
        )

    def _real_total(self, entry: sp.Expr, size: sp.Expr) -> sp.Expr:
        number, entry = entry.as_coeff_Mul()
        if number and (entry, size) not in self._sums:
            self._sums[entry, size] = self._new_total(entry, size)
        return number and number * self._sums[entry, size]

    def _new_total(self, entry: sp.Expr, size: sp.Expr) -> sp.Expr:
        index = Variable(INDEX, sp.S.Zero, size - 1, True, True, True)
        is_written = size == 1 or entry.has(sp.ImmutableMatrix, sp.KroneckerDelta)
        if is_written and size.is_Integer and size <= _MOST_WRITTEN_TERMS:
            found = sp.Add(*(at_index(entry, place) for place in range(size)))
            if entry.has(sp.KroneckerDelta) or size == 1:
                return found
        elif not entry.has(sp.MatrixExpr) and (closed := closed_sum(entry, index, self.domain)):
            self.conditions += closed[1]
            found = sp.Add(*map(self.tidied, closed[0]))
        else:
            return self.named(over_entries(entry, size), "s")
        is_plain = found.is_polynomial(*size.free_symbols) and not found.has(sp.sin, sp.cos)
        return found if is_plain else self.named(found, "s")
