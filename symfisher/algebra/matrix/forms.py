"""Bilinear forms in the directions of coordinates: their matrices, and their inverses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import sympy as sp

from symfisher.algebra.matrix import nodes
from symfisher.algebra.matrix.calculus import Coordinate, cofactor, gradient, linear_terms
from symfisher.algebra.matrix.definite import definite_sign
from symfisher.algebra.matrix.hermitian import in_packed_matrices, inverse_of_congruence
from symfisher.algebra.matrix.nodes import SymmetricSymbol, difference, inner, product, total
from symfisher.algebra.matrix.words import Letter, Word, Words, WordSum, monomial
from symfisher.errors import NoClosedFormError


@dataclass(frozen=True)
class Form:
    """A symmetric bilinear form: a scalar, linear in the left and in the right directions."""

    expr: sp.Expr
    coordinates: tuple[Coordinate, ...]

    def at(self, left: Sequence[sp.Basic], right: Sequence[sp.Basic]) -> sp.Expr:
        """Return the value on two lists of directions, not yet in normal form."""
        places = {c.left: value for c, value in zip(self.coordinates, left, strict=True)}
        places |= {c.right: value for c, value in zip(self.coordinates, right, strict=True)}
        return self.expr.xreplace(places)

    def part(self, row: Coordinate, column: Coordinate, words: Words) -> sp.Expr:
        left = [c.left if c == row else c.zero for c in self.coordinates]
        right = [c.right if c == column else c.zero for c in self.coordinates]
        return in_packed_matrices(words.normal(self.at(left, right)), words)

    def block(self, row: Coordinate, column: Coordinate, words: Words) -> WordSum:
        """Return M with form = vec(left)ᵀ M vec(right), short for symmetric matrices."""
        return block_of(self.part(row, column, words), row.left, column.right, words)


def block_of(part: sp.Expr, left: sp.Basic, right: sp.Basic, words: Words) -> WordSum:
    if not left.is_Matrix:
        return words.transpose(_column(gradient(part, left, words), right, words))
    if not right.is_Matrix:
        return _column(gradient(part, right, words), left, words)
    terms = [WordSum((_length(left), _length(right)), {})]
    for coefficient, word in linear_terms(part, left, words):
        if any(letter.base.has(right) for letter in word):
            terms.append(_within_trace(word, left, right, words).times(coefficient))
        else:
            row = words.transpose(_column(coefficient, right, words))
            terms.append(words.multiply(_column_of_word(word, left, words), row))
    return words.add(*terms)


def _length(direction: sp.Basic) -> sp.Expr:
    return direction.rows * direction.cols if direction.is_Matrix else sp.S.One


def _column(linear: sp.Expr, direction: sp.Basic, words: Words) -> WordSum:
    """The g with linear = gᵀ vec(direction)."""
    if not direction.is_Matrix:
        return words.add(monomial(()).times(gradient(linear, direction, words)))
    terms = linear_terms(words.scalar(linear), direction, words)
    parts = [_column_of_word(word, direction, words).times(c) for c, word in terms]
    return words.add(WordSum((_length(direction), sp.S.One), {}), *parts)


def _column_of_word(word: Word, direction: sp.Basic, words: Words) -> WordSum:
    if not _is_stacked(word, direction):
        return words.vec(cofactor(word, direction, words))
    rest, lifted = _split_at(_as_chain(word, direction, words), direction, words)
    return words.transpose(words.multiply(monomial(rest), lifted))


def _within_trace(word: Word, left: sp.Basic, right: sp.Basic, words: Words) -> WordSum:
    if _is_stacked(word, left) or _is_stacked(word, right):
        rest, second = _split_at(_as_chain(word, right, words), right, words)
        middle, first = _split_at(words.reversed(rest), left, words)
        between = words.transpose(monomial(middle, first.shape[0]))
        return words.multiply(words.transpose(first), between, second)
    if not {left, right} <= {letter.base for letter in word}:
        raise NoClosedFormError("No rule gives the matrix of a form in an unknown diagonal matrix.")
    readings = [_read(turned, left, right, words) for turned in (word, words.reversed(word))]
    found = [reading for reading in readings if reading is not None]
    if not isinstance(right, SymmetricSymbol):
        found = [min(found, key=lambda reading: max(map(len, reading.terms)))]
    return words.add(*found).times(sp.Rational(1, len(found)))


def _read(word: Word, left: sp.Basic, right: sp.Basic, words: Words) -> WordSum | None:
    """tr(uᵀ A v B) = vec(u)ᵀ (Bᵀ ⊗ A) vec(v). None if the word has u in place of uᵀ."""
    start = next(i for i, letter in enumerate(word) if letter.base == left)
    if not word[start].transposed and not isinstance(left, SymmetricSymbol):
        return None
    return _lifted(word[start + 1 :] + word[:start], right, words)


def _lifted(word: Word, direction: sp.Basic, words: Words) -> WordSum:
    """The L with vec(word) = L vec(direction)."""
    place = next(i for i, letter in enumerate(word) if letter.base == direction)
    rows, columns = word[place].shape
    after = words.transpose(monomial(word[place + 1 :], columns))
    lifted = words.kron(after, monomial(word[:place], rows))
    if word[place].transposed and 1 not in direction.shape:
        return words.multiply(lifted, monomial([Letter(nodes.Commutation(*direction.shape))]))
    return lifted


def _is_stacked(word: Word, direction: sp.Basic) -> bool:
    return any(isinstance(x.base, nodes.Vec) and x.base.has(direction) for x in word)


def _as_chain(word: Word, last: sp.Basic, words: Words) -> Word:
    """The word turned into a row times matrices times a column, with `last` the later direction."""
    start = next(i for i, letter in enumerate(word) if letter.shape[0] == 1)
    chain = word[start:] + word[:start]
    ends_well = chain[-1].base.has(last) or (
        not chain[0].base.has(last) and not chain[-1].base.has(nodes.Direction)
    )
    return chain if ends_well else words.reversed(chain)


def _split_at(chain: Word, direction: sp.Basic, words: Words) -> tuple[Word, WordSum]:
    """The letters before the one that holds the direction, and the map that gives the others."""
    place = next(i for i, letter in enumerate(chain) if letter.base.has(direction))
    if not isinstance(chain[place].base, nodes.Vec):
        return chain[:place], _lifted(chain[place:], direction, words)
    (stacked,) = words.expand(chain[place].base.args[0]).terms
    return chain[:place], _lifted(stacked, direction, words)


def inverse_form(form: Form, words: Words) -> Form:
    """Return the form of the inverse matrix, by eliminating one coordinate after another.

    Its directions stand for gradients. A block that vanishes raises ZeroDivisionError.
    """
    if (whole := _hermitian_inverse(form, words)) is not None:
        return Form(whole, form.coordinates)
    matrices = [c for c in form.coordinates if c.symbol.is_Matrix]
    # A lone matrix goes before scalars, while its block is still one Kronecker product.
    is_lone = len(matrices) == 1 and _is_rectangle(matrices[0].symbol)
    first = matrices[0] if is_lone else min(form.coordinates, key=lambda c: _is_rectangle(c.symbol))
    others = tuple(c for c in form.coordinates if c != first)
    inverse = _inverse_block(form.block(first, first, words), first, words)
    own = _paired_by(inverse, first, words)
    if not others:
        return Form(words.normal(own), form.coordinates)
    everything = form.coordinates
    left = [c.zero if c == first else c.left for c in everything]
    cross = form.at(left, [c.right if c == first else c.zero for c in everything])
    schur = form.at(left, [c.zero if c == first else c.right for c in everything])
    moved = {c: c.left for c in others}
    if words.normal(cross) != 0:
        pull = _applied(inverse, gradient(cross, first.right, words), words)
        schur -= cross.xreplace({first.right: _mirrored(pull, everything)})
        shift = cross.xreplace({first.right: _applied(inverse, first.left, words)})
        moved = {c: difference(c.left, gradient(shift, c.left, words)) for c in others}
    rest = inverse_form(Form(words.normal(schur), others), words)
    mirrored = [_mirrored(value, everything) for value in moved.values()]
    return Form(words.normal(own + rest.at(list(moved.values()), mirrored)), everything)


def solve_form(form: Form, target: sp.Basic, words: Words) -> sp.Basic:
    """Return the direction W with form(W, v) = <target, v> for every v, in a single coordinate."""
    (only,) = form.coordinates
    if (whole := _hermitian_inverse(form, words)) is not None:
        return words.normal(gradient(whole, only.left, words).xreplace({only.right: target}))
    return _applied(_inverse_block(form.block(only, only, words), only, words), target, words)


def _hermitian_inverse(form: Form, words: Words) -> sp.Expr | None:
    only, *others = form.coordinates
    if others or not (only.symbol.is_Matrix and form.expr.has(nodes.RealForm)):
        return None
    found = inverse_of_congruence(words.normal(form.expr), only.left, only.right)
    return None if found is None else words.normal(found)


def _is_rectangle(symbol: sp.Basic) -> bool:
    return bool(symbol.is_Matrix) and 1 not in symbol.shape


def _mirrored(expr: sp.Basic, coordinates: Sequence[Coordinate]) -> sp.Basic:
    return expr.xreplace({c.left: c.right for c in coordinates})


def _inverse_block(block: WordSum, coordinate: Coordinate, words: Words) -> WordSum:
    """The inverse on the coordinate's own directions: for a symmetric matrix, symmetric ones."""
    if not block.terms:
        raise ZeroDivisionError(f"The form vanishes in {coordinate.symbol}.")
    is_plain = _single_product(block) or kronecker_pair(words.written(block), words)
    if is_plain or not coordinate.symmetric:
        return words.power(block, sp.S.NegativeOne)
    spread = nodes.Duplication(coordinate.symbol.rows)
    core = sp.Inverse(product(sp.Transpose(spread), words.written(block), spread))
    return words.expand(product(spread, core, sp.Transpose(spread)))


def _single_product(block: WordSum) -> tuple[sp.Expr, sp.Basic, sp.Basic] | None:
    """(c, A, B) if the block is c A ⊗ B; for a multiple of the identity A and B are 1."""
    if len(block.terms) != 1:
        return None
    ((word, coefficient),) = block.terms.items()
    if not word:
        return coefficient, sp.S.One, sp.S.One
    is_product = len(word) == 1 and isinstance(word[0].base, sp.KroneckerProduct)
    return (coefficient, *word[0].base.args) if is_product and word[0].power == 1 else None


def _applied(operator: WordSum, value: sp.Basic, words: Words) -> sp.Basic:
    """The matrix whose vec is the operator times vec(value)."""
    if not value.is_Matrix:
        return words.trace(operator) * value
    if value.cols == 1:
        return words.normal(product(words.written(operator), value))
    if single := _single_product(operator):
        scalar, outer, near = single
        return words.normal(
            product(scalar, near, value, sp.Transpose(outer) if outer.is_Matrix else 1)
        )
    return nodes.Unvec(product(words.written(operator), nodes.Vec(value)), *value.shape)


def _paired_by(operator: WordSum, coordinate: Coordinate, words: Words) -> sp.Expr:
    left, right = coordinate.left, coordinate.right
    if _is_rectangle(left) and not _single_product(operator):
        return inner(nodes.Vec(left), product(words.written(operator), nodes.Vec(right)))
    return inner(left, _applied(operator, right, words))


def kronecker_pair(
    matrix: sp.MatrixExpr, words: Words
) -> tuple[sp.MatrixExpr, sp.MatrixExpr] | None:
    """Find symmetric X and positive definite Y with matrix = X ⊗ Y + Y ⊗ X, if there are such.

    One generalised eigensolve of X and Y inverts such a matrix.
    """
    terms = {}
    for word, coefficient in words.expand(matrix).terms.items():
        single = _single_product(WordSum((), {word: coefficient}))
        if single is None or not word:
            return None
        terms[single[1:]] = coefficient
    for common in next(iter(terms), ()):
        sign = common.rows == common.cols and definite_sign(common, words)
        if sign and all(common in pair and terms.get(pair[::-1]) == terms[pair] for pair in terms):
            parts = [
                product(sign * c / (1 + (a == b)), a) for (a, b), c in terms.items() if b == common
            ]
            if words.is_symmetric(total(*parts)):
                return total(*parts), product(sign, common)
    return None
