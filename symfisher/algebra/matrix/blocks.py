"""The matrix of a bilinear form, in vec or vech coordinates, whole or in parts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import sympy as sp

from symfisher.algebra.matrix import nodes
from symfisher.algebra.matrix.calculus import Coordinate
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.matrix.nodes import product, total
from symfisher.algebra.matrix.words import Words, WordSum
from symfisher.errors import DeclarationError

# How the vec of a symmetric matrix is treated on each side of the form's short matrix H:
#   "short"       H, which holds on symmetric directions only
#   "symmetrized" P H P, with P = (I + K)/2: a covariance that is true entry by entry
#   "vech"        Dᵀ H D, an information in vech coordinates
#   "dual vech"   D⁺ H D⁺ᵀ, a covariance in vech coordinates
Layout = Literal["short", "symmetrized", "vech", "dual vech"]


def layout_for(coordinates: str, in_vec: Layout, in_vech: Layout) -> Layout:
    """Return the layout that the user's `coordinates=` asks for."""
    if coordinates not in ("vec", "vech"):
        raise DeclarationError(f'coordinates= is "vec" or "vech", not {coordinates!r}.')
    return in_vec if coordinates == "vec" else in_vech


@dataclass(frozen=True)
class Blocks:
    """A form, with the way in which its symmetric coordinates are laid out."""

    form: Form
    layout: Layout

    def matrix(self, words: Words) -> sp.Basic:
        """Return the whole: a scalar, a matrix of scalars, one block, or a BlockMatrix."""
        grid = self.grid(words)
        return grid[0][0] if len(grid) == 1 else join_blocks(grid)

    def grid(self, words: Words) -> list[list[sp.Basic]]:
        """Return every block. The terms of a row are picked out once, as there may be many."""
        coordinates = self.form.coordinates
        grid: list[list[sp.Basic]] = []
        for row in coordinates:
            others = {c.left: c.zero for c in coordinates if c != row}
            own = Blocks(Form(self.form.expr.xreplace(others), coordinates), self.layout)
            place = len(grid)
            mirrored = {
                column: above[place]
                for column, above in zip(coordinates, grid, strict=False)
                if not above[place].is_Matrix
            }
            grid.append(
                [mirrored[c] if c in mirrored else own.block(row, c, words) for c in coordinates]
            )
        return grid

    def block(self, row: Coordinate, column: Coordinate, words: Words) -> sp.Basic:
        short = self.form.block(row, column, words)
        if not (row.symbol.is_Matrix or column.symbol.is_Matrix):
            return words.tidy(words.trace(short))
        before = self._side(row)
        after = [words.normal(sp.Transpose(side)) for side in self._side(column)]
        if self.layout == "symmetrized":
            # A diagonal block commutes with the symmetrizer, so one is enough.
            after = [] if row == column else after
            before = [] if _starts_symmetric(short) else before
        if len(short.terms) == 1:
            return words.normal(product(*before, words.written(short), *after))
        return product(*before, words.written(short), *after)

    def entry(
        self, row: tuple[Coordinate, ...], column: tuple[Coordinate, ...], words: Words
    ) -> sp.Expr:
        """Return one entry. Each side is a coordinate, then the indices of an entry of it."""
        (first, *at_first), (second, *at_second) = row, column
        part = Form(self.form.part(first, second, words), self.form.coordinates)
        left, right = self._unit(first, at_first), self._unit(second, at_second)
        if self.layout == "short" and (first.symmetric or second.symmetric):
            return _short_entry(part.block(first, second, words), left, right, words)
        return words.normal(part.expr.xreplace({first.left: left, second.right: right}))

    def _side(self, coordinate: Coordinate) -> list[sp.MatrixExpr]:
        if not coordinate.symmetric or self.layout == "short":
            return []
        size = coordinate.symbol.rows
        if self.layout == "vech":
            return [sp.Transpose(nodes.Duplication(size))]
        return [
            (nodes.Symmetrizer if self.layout == "symmetrized" else nodes.DuplicationInverse)(size)
        ]

    def _unit(self, coordinate: Coordinate, indices: list[sp.Expr]) -> sp.Basic:
        """The direction that picks an entry."""
        if not coordinate.symbol.is_Matrix:
            return sp.S.One
        places = zip(coordinate.symbol.shape, indices, strict=True)
        row, column = (nodes.Unit(n, i) if n != 1 else sp.Identity(1) for n, i in places)
        unit = product(row, sp.Transpose(column))
        if not coordinate.symmetric or self.layout == "short":
            return unit
        copies = 2 - sp.KroneckerDelta(*indices) if self.layout == "vech" else sp.S.One
        return product(copies / 2, total(unit, sp.Transpose(unit)))


def join_blocks(grid: list[list[sp.Basic]]) -> sp.MatrixExpr:
    """Return one matrix from a grid of matrices and scalars."""
    if not any(part.is_Matrix for row in grid for part in row):
        return sp.ImmutableMatrix(grid)
    blocks = [[x if x.is_Matrix else sp.ImmutableMatrix([[x]]) for x in row] for row in grid]
    return sp.BlockMatrix(blocks) if len(grid) * len(grid[0]) > 1 else blocks[0][0]


def _starts_symmetric(short: WordSum) -> bool:
    return all(word and isinstance(word[0].base, nodes.Duplication) for word in short.terms)


def _short_entry(short: WordSum, left: sp.Basic, right: sp.Basic, words: Words) -> sp.Expr:
    """vec(left)ᵀ M vec(right), where the directions need not be symmetric."""
    left, right = (x if x.is_Matrix else sp.Identity(1) for x in (left, right))
    terms = []
    for word, coefficient in short.terms.items():
        base = word[0].base if len(word) == 1 and word[0].power == 1 else None
        if isinstance(base, sp.KroneckerProduct) and base.args[1].shape == (left.rows, right.rows):
            value = nodes.inner(left, product(base.args[1], right, sp.Transpose(base.args[0])))
        elif word and all(isinstance(letter.base, nodes.Vec) for letter in word):
            sides = [x for x in (left, right) if x.shape != (1, 1)]
            value = sp.Mul(
                *(nodes.inner(x, y.base.args[0]) for x, y in zip(sides, word, strict=True))
            )
        else:
            operator = words.written(WordSum(short.shape, {word: sp.S.One}))
            value = nodes.inner(nodes.Vec(left), product(operator, nodes.Vec(right)))
        terms.append(coefficient * value)
    return words.normal(sp.Add(*terms))
