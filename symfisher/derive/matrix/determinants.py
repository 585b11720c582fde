"""The determinant of a matrix in blocks, such as an information."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix.blocks import join_blocks
from symfisher.algebra.matrix.entrywise.nodes import INDEX, Diagonal
from symfisher.algebra.matrix.nodes import Duplication, DuplicationInverse, product
from symfisher.algebra.matrix.words import Word, Words, WordSum, word_product


def determinant_of(grid: Sequence[Sequence[sp.Basic]], words: Words) -> sp.Expr:
    """The product over the groups of blocks that nothing joins."""
    joins = [[x != 0 and not isinstance(x, sp.ZeroMatrix) for x in row] for row in grid]
    groups = map(sorted, sp.Matrix([list(map(int, row)) for row in joins]).connected_components())
    factors = (
        _of_block(grid[first][first], words)
        if not others
        else sp.Determinant(
            join_blocks([[grid[i][j] for j in (first, *others)] for i in (first, *others)])
        )
        for first, *others in groups
    )
    return words.normal(sp.Mul(*factors))


def _of_block(block: sp.Basic, words: Words) -> sp.Expr:
    if not block.is_Matrix:
        return block
    terms = words.expand(block).terms
    diagonal = {w: c for w, c in terms.items() if all(isinstance(x.base, Diagonal) for x in w)}
    rest = {word: c for word, c in terms.items() if word not in diagonal}
    if diagonal and len(rest) <= 1 and all(map(_has_rank_one, rest)) and any(diagonal):
        # det(D + u vᵀ) = det(D) (1 + vᵀ D⁻¹ u)
        main, update = (words.written(WordSum(block.shape, x)) for x in (diagonal, rest))
        entry = words.normal(MatrixElement(main, INDEX, INDEX))
        whole = sp.Product(entry, (INDEX, 0, block.rows - 1))
        return whole * (1 + words.normal(sp.Trace(product(sp.Inverse(main), update))))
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
        return scalar**block.rows * sp.Determinant(word_product(word))
    return sp.Determinant(block)


def _has_rank_one(word: Word) -> bool:
    return any(1 in letter.shape or isinstance(letter.base, sp.OneMatrix) for letter in word)
