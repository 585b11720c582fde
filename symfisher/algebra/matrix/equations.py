"""Solving equations in matrices: by isolating an unknown, and the quadratic p X + X A X = M."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import sympy as sp

from symfisher.algebra.domain import Domain, MatrixVariable
from symfisher.algebra.matrix.definite import Sign, definite_sign, definiteness
from symfisher.algebra.matrix.nodes import Packed, RealForm, difference, product, total
from symfisher.algebra.matrix.words import (
    Word,
    Words,
    WordSum,
    hide_matrices,
    monomial,
    word_product,
)
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.sets import MatrixSet


def solve_by_isolation(
    equations: Sequence[tuple[sp.Basic, sp.Basic]],
    unknowns: Sequence[sp.Basic],
    words: Words,
    any_factor: bool = False,
) -> dict[sp.Basic, sp.Basic] | None:
    """Solve by isolating the unknowns one after another, each in one equation, if that works.

    With `any_factor`, a square matrix is divided by even if it is not proved to have an inverse.
    """
    if not unknowns:
        return {}
    for place, (left, right) in enumerate(equations):
        for unknown in unknowns:
            value = _isolated(words.normal(difference(left, right)), unknown, words, any_factor)
            if value is None:
                continue
            others = [*equations[:place], *equations[place + 1 :]]
            known = [
                (a.xreplace({unknown: value}), b.xreplace({unknown: value})) for a, b in others
            ]
            rest = solve_by_isolation(
                known, [x for x in unknowns if x != unknown], words, any_factor
            )
            return None if rest is None else {unknown: words.normal(value.xreplace(rest)), **rest}
    return None


def _isolated(zero: sp.Basic, unknown: sp.Basic, words: Words, any_factor: bool) -> sp.Basic | None:
    if not zero.has(unknown) or zero.is_Matrix != unknown.is_Matrix:
        return None
    if not zero.is_Matrix:
        return _isolated_scalar(zero, unknown, words)
    if any(x.has(unknown) and x.shape == zero.shape for x in zero.atoms(Packed)):
        zero = RealForm(zero)
    terms = words.expand(zero).terms
    if any(coefficient.has(unknown) for coefficient in terms.values()):
        return None
    moving = {w: c for w, c in terms.items() if any(letter.base.has(unknown) for letter in w)}
    known = WordSum(zero.shape, {w: -c for w, c in terms.items() if w not in moving})
    around = _surroundings(moving, unknown, words)
    if around is None or not known.terms:
        return None
    before, letter, after = around
    is_usable = _is_square if any_factor else partial(_is_invertible, words=words)
    if not (is_usable(before) and is_usable(after)):
        return None
    inverses = [words.power(side, sp.S.NegativeOne) for side in (before, after)]
    value = words.power(words.multiply(inverses[0], known, inverses[1]), letter.power)
    value = words.written(words.transpose(value) if letter.transposed else value)
    if letter.base == unknown:
        return value
    if letter.base == RealForm(unknown):
        return words.normal(Packed(value))
    return _isolated(words.normal(difference(letter.base, value)), unknown, words, any_factor)


def _surroundings(moving: dict[Word, sp.Expr], unknown: sp.Basic, words: Words) -> tuple | None:
    """(L, letter, R) if the words add up to L letter R."""
    splits = []
    for word, coefficient in moving.items():
        places = [i for i, letter in enumerate(word) if letter.base.has(unknown)]
        if len(places) != 1:
            return None
        splits.append((word[: places[0]], word[places[0]], word[places[0] + 1 :], coefficient))
    _, letter, tail, _ = splits[0]
    can_open = letter.base in (unknown, RealForm(unknown)) or isinstance(letter.base, sp.MatAdd)
    if abs(letter.power) != 1 or not can_open or any(s[1:3] != (letter, tail) for s in splits):
        return None
    before = words.add(*(monomial(head, letter.shape[0]).times(c) for head, _, _, c in splits))
    return before, letter, monomial(tail, letter.shape[1])


def _is_square(factor: WordSum) -> bool:
    """A sum is left alone: its inverse would hide the scalars in it from later equations."""
    word, *others = factor.terms
    return not others and all(letter.shape == factor.shape for letter in word)


def _is_invertible(factor: WordSum, words: Words) -> bool:
    if len(factor.terms) > 1:
        return bool(definite_sign(words.written(factor), words))
    (word,) = factor.terms
    return all(letter.power < 0 or definite_sign(letter.base, words) for letter in word)


def _isolated_scalar(zero: sp.Expr, unknown: sp.Symbol, words: Words) -> sp.Expr | None:
    plain, back = hide_matrices(zero)
    top = sp.numer(sp.together(plain))
    slope = top.diff(unknown)
    if slope.has(unknown) or any(atom.has(unknown) for atom in back.values()):
        return None
    return words.tidy((-top.xreplace({unknown: 0}) / slope).xreplace(back))


@dataclass(frozen=True)
class Quadratic:
    """The equation p X + X A X = M, with p > 0 and A positive semi-definite.

    It has one positive definite root exactly when M is positive definite.
    """

    root: sp.MatrixSymbol
    linear: sp.Expr
    middle: sp.MatrixExpr
    target: sp.MatrixExpr

    @property
    def solution(self) -> sp.MatrixExpr:
        """For any A: with R = M^(1/2), Y = R X⁻¹ R solves Y² - p Y = R A R."""
        half = sp.MatPow(self.target, sp.S.Half)
        shift = product(self.linear / 2, sp.Identity(self.root.rows))
        return product(half, sp.Inverse(total(shift, self._completed(half, self.middle))), half)

    @property
    def solution_by_inverse(self) -> sp.MatrixExpr:
        """For invertible A: Y = A^(1/2) X A^(1/2) solves Y² + p Y = A^(1/2) M A^(1/2)."""
        half, back = (sp.MatPow(self.middle, power) for power in (sp.S.Half, -sp.S.Half))
        if isinstance(self.middle, sp.Identity):
            half = back = self.middle
        shift = product(-self.linear / 2, back if back == half else sp.Inverse(self.middle))
        return total(shift, product(back, self._completed(half, self.target), back))

    def _completed(self, outside: sp.MatrixExpr, inside: sp.MatrixExpr) -> sp.MatrixExpr:
        corner = product(self.linear**2 / 4, sp.Identity(self.root.rows))
        return sp.MatPow(total(product(outside, inside, outside), corner), sp.S.Half)

    def reduced(self, expr: sp.Basic) -> sp.Basic:
        """Put M - p X in place of X A X, where A is a multiple of one symbol."""
        scalar, symbol = self.middle.as_coeff_mmul()
        if len(symbol.args) != 1 or not isinstance(symbol.args[0], sp.MatrixSymbol):
            return expr
        inverse, rest = sp.Inverse(self.root), total(self.target, product(-self.linear, self.root))
        return expr.xreplace({symbol.args[0]: product(1 / scalar, inverse, rest, inverse)})


def as_quadratic(
    left: sp.MatrixExpr, right: sp.MatrixExpr, unknown: sp.MatrixSymbol, name: str, words: Words
) -> tuple[Quadratic, sp.MatrixExpr] | None:
    """Write the equation as a quadratic in the definite unknown or its inverse."""
    sign = definite_sign(unknown, words)
    root = sp.MatrixSymbol(name, *unknown.shape)
    words = Words(
        words.domain + Domain(matrices=(MatrixVariable(root, MatrixSet.POSITIVE_DEFINITE),))
    )
    for value in (sp.Inverse(root), root) if sign else ():
        value = product(sign, value)
        zero = words.expand(difference(left.xreplace({unknown: value}), right))
        if found := _read_quadratic(zero, root, words):
            return found, value
    return None


def _read_quadratic(zero: WordSum, root: sp.MatrixSymbol, words: Words) -> Quadratic | None:
    alone = words.expand(root)
    linear = zero.terms.get(next(iter(alone.terms)), sp.S.Zero)
    sign = sign_of(hide_matrices(linear)[0], words.domain)
    if not sign or linear.has(root):
        return None
    moving = {w: c for w, c in zero.terms.items() if product(c, word_product(w)).has(root)}
    known = WordSum(zero.shape, {w: -sign * c for w, c in zero.terms.items() if w not in moving})
    square = words.add(WordSum(zero.shape, moving), alone.times(-linear)).times(sign)
    inverse = words.expand(sp.Inverse(root))
    middle = words.written(words.multiply(inverse, square, inverse))
    if middle.has(root) or definiteness(middle, words) not in (Sign(1, True), Sign(1, False)):
        return None
    return Quadratic(root, sign * linear, middle, words.written(known))
