"""A positive definite matrix in factors, which give its determinant and say when it is definite."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from symfisher.algebra.matrix.definite import PositiveDefinite, definite_sign, scalar_sign
from symfisher.algebra.matrix.entrywise.nodes import (
    INDEX,
    Diagonal,
    at_index,
    entry_of,
    over_entries,
)
from symfisher.algebra.matrix.explicit import as_entries
from symfisher.algebra.matrix.nodes import product
from symfisher.algebra.matrix.spectra import joint_spectrum
from symfisher.algebra.matrix.structured import AR1
from symfisher.algebra.matrix.words import Letter, Words, is_positive
from symfisher.algebra.names import numbered_names
from symfisher.algebra.scalar.conditions import positive
from symfisher.algebra.scalar.linear import determinant

Factor = tuple[sp.Expr, sp.Expr]
_MOST_MINORS = 5


def factors(matrix: sp.MatrixExpr, words: Words) -> Iterator[Factor]:
    """Yield scalars that must be positive and matrices that must be definite, each with its power.

    The determinant is the product of the powers of the scalars and of the matrices' determinants.
    """
    terms = words.expand(matrix).terms
    word, scalar = next(iter(terms.items())) if len(terms) == 1 else (None, sp.S.One)
    if not terms or (word and any(letter.shape[1] == 1 != matrix.rows for letter in word)):
        yield sp.S.Zero, sp.S.One
    elif word == ():
        yield scalar, matrix.rows
    elif word and len(word) == 1 and word[0].power in (1, -1):
        yield from _of_multiple(scalar, word[0], words)
    else:
        yield from _of_whole(words.written(words.expand(matrix)), words)


def _of_multiple(scalar: sp.Expr, letter: Letter, words: Words) -> Iterator[Factor]:
    base, sign = letter.base, scalar_sign(scalar, words)
    sign = sign or (
        1 if isinstance(base, AR1 | sp.KroneckerProduct) else definite_sign(base, words)
    )
    if not sign:
        yield from _of_whole(product(scalar**letter.power, base), words, letter.power)
        return
    yield sign * scalar, base.rows
    if sign == 1 and isinstance(base, AR1):
        yield 1 - base.rho**2, (base.rows - 1) * letter.power
    elif (
        sign == 1 and isinstance(base, sp.KroneckerProduct) and all(f.is_square for f in base.args)
    ):
        for half in base.args:
            copies = letter.power * base.rows / half.rows
            yield from ((part, power * copies) for part, power in factors(half, words))
    else:
        yield from _of_whole(words.normal(product(sign, base)), words, letter.power)


def _of_whole(matrix: sp.MatrixExpr, words: Words, power: sp.Expr = sp.S.One) -> Iterator[Factor]:
    """By its eigenvalues if it has few, or by its leading minors if it is small."""
    spectrum = joint_spectrum([matrix], matrix.rows, numbered_names("j"))
    if spectrum and not any(space.spans for space in spectrum):
        yield from ((space.value(matrix), space.multiplicity * power) for space in spectrum)
    elif (entries := as_entries(matrix, words.domain)) is not None and entries.is_diagonal():
        yield from ((words.tidy(entry), power) for entry in entries.diagonal())
    elif entries is not None and entries.rows <= _MOST_MINORS:
        for size in range(1, entries.rows + 1):
            yield words.tidy(determinant(entries[:size, :size])), power * (size // entries.rows)
    else:
        yield matrix, power


def with_plain_determinants(expr: sp.Expr, words: Words) -> sp.Expr:
    """Write each log det of a positive definite matrix as a sum over its factors."""

    def logarithm(part: sp.Expr) -> sp.Expr:
        if isinstance(part, Diagonal):
            return over_entries(sp.log(part.body), part.rows)
        return sp.log(sp.Determinant(part) if part.is_Matrix else part)

    plain = Words(words.domain)
    return expr.xreplace(
        {
            log: sp.Add(*(k * logarithm(part) for part, k in factors(log.args[0].arg, plain) if k))
            for log in expr.atoms(sp.log)
            if isinstance(log.args[0], sp.Determinant)
        }
    )


def plain_conditions(condition: sp.Basic, words: Words) -> Iterator[sp.Basic]:
    """Yield the condition as limits on scalars, as far as it goes. One may be true or false."""
    if isinstance(condition, sp.Gt) and not condition.has(sp.MatrixExpr):
        yield positive(condition.lhs - condition.rhs, words.domain)
    elif not isinstance(condition, PositiveDefinite):
        yield condition
    elif isinstance(matrix := condition.args[0], sp.DiagMatrix | Diagonal):
        entry = matrix.body if isinstance(matrix, Diagonal) else entry_of(matrix.args[0])
        yield from _all_positive(words.normal(entry), sp.S(matrix.rows), words) or [condition]
    else:
        for part, _ in factors(matrix, Words(words.domain)):
            yield _being_positive(part, words)


def _all_positive(entry: sp.Expr, size: sp.Expr, words: Words) -> list[sp.Basic]:
    if INDEX not in entry.free_symbols or is_positive(entry, words.domain):
        return [_being_positive(entry, words)]
    if is_positive(-entry, words.domain):
        return [sp.false]
    places = range(size) if size.is_Integer and not entry.has(sp.MatrixSymbol) else ()
    return [_being_positive(words.normal(at_index(entry, place)), words) for place in places]


def _being_positive(part: sp.Expr, words: Words) -> sp.Basic:
    if isinstance(part, Diagonal) and is_positive(part.body, words.domain):
        return sp.true
    if part.is_Matrix:
        sign = definite_sign(part, Words(words.domain))
        return sp.S(sign == 1) if sign else PositiveDefinite(part)
    if not part.has(sp.MatrixExpr):
        return positive(part, words.domain)
    return sp.true if is_positive(part, words.domain) else sp.Gt(part, 0, evaluate=False)
