"""Proofs that a matrix is positive or negative definite, and conditions that say so."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix.entrywise.nodes import Diagonal
from symfisher.algebra.matrix.nodes import Printed, RealForm, product
from symfisher.algebra.matrix.structured import AR1, Banded
from symfisher.algebra.matrix.words import (
    Letter,
    Mask,
    Word,
    Words,
    hide_matrices,
    letters_of,
    word_product,
)
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.signs import holds, sign_of
from symfisher.algebra.sets import MatrixSet


class PositiveDefinite(Printed, Boolean):
    """The condition that a symmetric matrix is positive definite."""

    label, template = "positive_definite", r"%s \succ 0"


class OnSymmetricDirections(Printed, Boolean):
    """The proviso of a short Kronecker form: it holds between the vecs of symmetric matrices."""

    label, template = "acts_on_symmetric_directions", r"\mathrm{d}%s \text{ symmetric}"


class Rank(Printed, sp.Expr):
    """The rank of a positive semi-definite matrix."""

    label, template = "rank", r"\operatorname{rank}\left(%s\right)"
    is_commutative = is_integer = True


class Sign(NamedTuple):
    """A matrix times `sign` is positive definite if `strict`, and else semi-definite."""

    sign: int
    strict: bool


def definiteness(matrix: sp.MatrixExpr, words: Words) -> Sign | None:
    """Return the sign that the matrix is proved to have, or None."""
    signs = []
    for word, coefficient in words.expand(matrix).terms.items():
        scalar, found = scalar_sign(coefficient, words), _of_word(word, words)
        if not scalar or found is None:
            return None
        signs.append(Sign(scalar * found.sign, found.strict))
    if len({found.sign for found in signs}) > 1:
        return None
    return Sign(signs[0].sign if signs else 1, any(found.strict for found in signs))


def scalar_sign(expr: sp.Expr, words: Words) -> int | None:
    """Prove a sign as `sign_of` does, knowing those of traces, determinants, entries and sums."""
    return sign_of(with_signed_masks([expr], words)[0][0], words.domain)


def with_signed_masks(
    exprs: Sequence[sp.Basic], words: Words
) -> tuple[list[sp.Basic], dict[sp.Basic, sp.Basic]]:
    """Mask each part whose sign is known by a multiple of a positive symbol."""
    forth, back = {}, {}
    for mask, atom in hide_matrices(sp.Tuple(*exprs))[1].items():
        sign = _of_atom(atom, words)
        mask = Mask(mask.name, positive=True) if sign else mask
        forth[atom], back[mask] = (sign or 1) * mask, (sign or 1) * atom
    return [replace_symbols(expr, forth) for expr in exprs], back


def _of_atom(atom: sp.Expr, words: Words) -> int | None:
    if isinstance(atom, sp.Trace):
        normal = words.scalar(atom)
        return (
            _of_trace(letters_of(atom.arg), words)
            if normal.has(atom)
            else scalar_sign(normal, words)
        )
    if isinstance(atom, sp.Determinant):
        return 1 if definite_sign(atom.arg, words) == 1 else None
    if isinstance(atom, MatrixElement):
        if words.domain.set_of(atom.parent).has_positive_entries:
            return 1
        is_diagonal = atom.parent.is_square and atom.i == atom.j
        return definite_sign(atom.parent, words) if is_diagonal else None
    sign = scalar_sign(atom.function, words) if isinstance(atom, sp.Sum | sp.Product) else None
    return sign if sign == 1 or isinstance(atom, sp.Sum) else None


def _of_trace(word: Word, words: Words) -> int | None:
    """The trace of the product of two semi-definite matrices has a sign."""
    for start in range(len(word)):
        turn = word[start:] + word[:start]
        for cut in range(len(turn)):
            first, second = _of_word(turn[:cut], words), _of_word(turn[cut:], words)
            if first and second:
                return first.sign * second.sign
    return None


def definite_form(value: sp.MatrixExpr, within: MatrixSet) -> sp.MatrixExpr | None:
    """Return the matrix that is positive definite when the value lies in such a set."""
    if within.hermitian_sign:
        return product(within.hermitian_sign, RealForm(value))
    return product(within.sign, value) if within.definite else None


def definite_sign(matrix: sp.MatrixExpr, words: Words) -> int | None:
    """Return 1 or -1 for a matrix that is proved definite."""
    found = definiteness(matrix, words)
    return found.sign if found and found.strict else None


def positive_definite(matrix: sp.MatrixExpr, words: Words) -> sp.Basic:
    """State that the matrix is definite, without inverses and positive factors, or decide it."""
    if sign := definite_sign(matrix, words):
        return sp.true if sign > 0 else sp.false
    terms = words.expand(matrix).terms
    if len(terms) == 1:
        ((word, coefficient),) = terms.items()
        sign = scalar_sign(coefficient, words)
        if sign and len(word) == 1 and word[0].power == -1:
            word = (Letter(word[0].base),)
        if sign:
            return PositiveDefinite(words.normal(product(sign, word_product(word, matrix.rows))))
    return PositiveDefinite(matrix)


def _of_word(word: Word, words: Words) -> Sign | None:
    if word != words.reversed(word):
        return None
    half = len(word) // 2
    middle = _of_letter(word[half], words) if len(word) % 2 else Sign(1, True)
    if middle is None:
        return None
    invertible = all(x.power < 0 or definite_sign(x.base, words) for x in word[:half])
    return Sign(middle.sign, middle.strict and invertible)


def _of_letter(letter: Letter, words: Words) -> Sign | None:
    found = _of_base(letter.base, words)
    strict = bool(letter.power < 0) or (found is not None and found.strict)
    if letter.power.is_even or not letter.power.is_integer:
        return Sign(1, strict)
    return found and Sign(found.sign, strict)


def _of_base(base: sp.MatrixExpr, words: Words) -> Sign | None:
    if isinstance(base, sp.MatAdd | sp.MatMul | sp.MatPow):
        return definiteness(base, words)
    if isinstance(base, sp.KroneckerProduct):
        left, right = (definiteness(factor, words) for factor in base.args)
        return left and right and Sign(left.sign * right.sign, left.strict and right.strict)
    if isinstance(base, Diagonal) and base.is_square:
        (body,), _ = with_signed_masks([base.body], words)
        return Sign(1, bool(body.is_positive)) if sign_of(body, words.domain) == 1 else None
    if isinstance(base, sp.OneMatrix):
        return Sign(1, False)
    if isinstance(base, AR1) and holds(base.rho**2 < 1, words.domain):
        return Sign(1, True)
    if isinstance(base, Banded):  # by diagonal dominance
        margin = base.bands[0] - 2 * sum(map(abs, base.bands[1:]))
        is_dominant = holds(margin >= 0, words.domain)
        return Sign(1, bool(holds(margin > 0, words.domain))) if is_dominant else None
    if isinstance(base, RealForm):
        (inside,) = base.args
        if sign := words.domain.set_of(inside).hermitian_sign:
            return Sign(sign, True)
        return definiteness(inside, words)
    within = words.domain.set_of(base)
    return Sign(within.sign, within.definite) if within.sign else None
