"""The determinant of a matrix in blocks, such as an information."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symfisher.algebra.matrix.blocks import joined
from symfisher.algebra.matrix.nodes import Duplication, DuplicationInverse
from symfisher.algebra.matrix.words import Words, spelt


def determinant_of(grid: Sequence[Sequence[sp.Basic]], words: Words) -> sp.Expr:
    """The product over the groups of blocks that nothing joins."""
    joins = [[x != 0 and not isinstance(x, sp.ZeroMatrix) for x in row] for row in grid]
    groups = map(sorted, sp.Matrix([list(map(int, row)) for row in joins]).connected_components())
    factors = (
        _of_block(grid[first][first], words)
        if not others
        else sp.Determinant(
            joined([[grid[i][j] for j in (first, *others)] for i in (first, *others)])
        )
        for first, *others in groups
    )
    return words.normal(sp.Mul(*factors))


def _of_block(block: sp.Basic, words: Words) -> sp.Expr:
    if not block.is_Matrix:
        return block
    terms = words.expand(block).terms
    if len(terms) == 1:
        ((word, scalar),) = terms.items()
        letters = [letter.base for letter in word]
        if len(letters) == 3 and isinstance(square := letters[1], sp.KroneckerProduct):
            half, size = square.args[0], square.args[0].rows
            sign = {Duplication: 1, DuplicationInverse: -1}.get(type(letters[0]))
            if sign and letters[0] == letters[2] and square.args == (half, half):
                # det(Dᵀ (A ⊗ A) D) = 2^(d(d - 1)/2) det(A)^(d + 1)
                constant = scalar**block.rows * 2 ** (sign * size * (size - 1) / 2)
                return constant * _of_block(half, words) ** (word[1].power * (size + 1))
        if all(letter.shape == block.shape for letter in word):
            parts = (sp.Determinant(letter.base) ** letter.power for letter in word)
            return scalar**block.rows * sp.Mul(*parts)
        return scalar**block.rows * sp.Determinant(spelt(word))
    return sp.Determinant(block)
