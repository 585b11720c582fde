"""Traces and quadratic forms that close, from what structured matrices know of themselves."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import count

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.entrywise.nodes import Diagonal
from symfisher.algebra.matrix.entrywise.words import ENTRYWISE_RULES
from symfisher.algebra.matrix.nodes import Data, Direction, Vec, can_write_out, inner, product
from symfisher.algebra.matrix.spectra import joint_spectrum, trace_over
from symfisher.algebra.matrix.structured import AR1, AR1Slope, Tridiagonal
from symfisher.algebra.matrix.words import Letter, Polynomial, Word, Words, spelt
from symfisher.algebra.scalar.calculus import log_of
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.linear import solve_linear
from symfisher.algebra.scalar.tidy import length
from symfisher.errors import NoClosedFormError

MOST_WRITTEN_ROWS = 12
# An information goes through the entries of the inverse once for each pair of its symbols.
_LONGEST_INVERSE, _MOST_INVERSE_TERMS = 40_000, 120
_TOEPLITZ = (AR1, AR1Slope, Tridiagonal, sp.OneMatrix, sp.Identity)


def _multiplied_out(words: Words, polynomial: Polynomial) -> sp.MatrixExpr | None:
    """Give the entries, if one of the matrices is written out and all are small."""
    parts = sp.Tuple(
        *(x.base for word in polynomial.terms for x in word), *polynomial.terms.values()
    )
    if not parts.has(sp.ImmutableMatrix) or not can_write_out(polynomial.expr):
        return None
    whole = sp.zeros(*polynomial.shape)
    for word, coefficient in polynomial.terms.items():
        term = _multiplied(word or (Letter(sp.Identity(whole.rows)),), words.domain)
        if term is None:
            return None
        whole += coefficient * term
    return sp.ImmutableMatrix(whole).applyfunc(words.tidy)


def _refuse_unknown_diagonal(words: Words, word: Word) -> None:
    if any(diagonal.has(Direction) for letter in word for diagonal in letter.base.atoms(Diagonal)):
        raise NoClosedFormError(
            "An unknown diagonal matrix stands beside a full one, and there is no rule for "
            "that at a symbolic size. Write the diagonal out, as in diag([v1, v2, v3])."
        )


def _by_factors(words: Words, word: Word) -> sp.Expr | None:
    """tr(A ⊗ B) = tr A tr B, and vec(X)ᵀ (A ⊗ B) vec(Y) = tr(Xᵀ B Y Aᵀ)."""
    is_form = word[0].shape[0] == 1
    halves = [_halves(letter) for letter in (word[1:-1] if is_form else word)]
    pairs = [pair for pair in halves if pair]
    if len(pairs) < len(halves) or len({(a.shape, b.shape) for a, b in pairs}) > 1:
        return None
    if not pairs:
        ends = [x.base.args[0] for x in word if isinstance(x.base, Vec)]
        is_inner = len(ends) == 2 and ends[0].shape == ends[1].shape
        return words.scalar(inner(*ends)) if is_inner else None
    outer, near = (product(*factors) for factors in zip(*pairs, strict=True))
    if not is_form:
        return words.scalar(sp.Trace(outer) * sp.Trace(near))
    left, right = (_unstacked(x.base, near.rows, outer.rows) for x in (word[0], word[-1]))
    if left is None or right is None:
        return None
    return words.scalar(inner(left, product(near, right, sp.Transpose(outer))))


def _by_entries(words: Words, word: Word) -> sp.Expr | None:
    """Beside a matrix that is written out, a vector is written in its entries too."""
    if sp.Tuple(*(letter.base for letter in word)).has(sp.ImmutableMatrix):
        word = tuple(map(_in_entries, word))
    whole = _multiplied(word, words.domain)
    return None if whole is None else words.tidy(whole.trace())


def _multiplied(word: Word, domain: Domain) -> sp.ImmutableMatrix | None:
    factors = [written(letter, domain) for letter in word]
    return None if None in factors else sp.prod(factors[1:], start=factors[0])


@lru_cache(maxsize=256)
def written(letter: Letter, domain: Domain) -> sp.ImmutableMatrix | None:
    """A small matrix of scalars, entry by entry."""
    base = letter.base
    is_small = all(sp.S(size).is_Integer and size <= MOST_WRITTEN_ROWS for size in base.shape)
    is_plain = isinstance(base, sp.MatrixBase) and letter.power == 1
    is_known = is_plain or not base.has(sp.MatrixSymbol, Data, sp.MatPow)
    if not (is_small and is_known and letter.power.is_Integer):
        return None
    matrix = sp.ImmutableMatrix(base.as_explicit())
    if letter.power < 0:
        try:
            matrix = solve_linear(matrix, sp.eye(matrix.rows), domain, _MOST_INVERSE_TERMS)
        except TooLargeError:
            return None
        if matrix is None:
            raise ZeroDivisionError("A singular matrix has no inverse.")
        if sum(map(length, matrix)) * len(matrix.free_symbols) ** 2 > _LONGEST_INVERSE:
            return None
    matrix = sp.prod([matrix] * (abs(int(letter.power)) - 1), start=matrix)
    return matrix.T if letter.transposed else matrix


def _in_entries(letter: Letter) -> Letter:
    base = letter.base
    is_vector = (
        isinstance(base, sp.MatrixSymbol) and base.cols == 1 and not isinstance(base, Direction)
    )
    is_short = is_vector and base.rows.is_Integer and base.rows <= MOST_WRITTEN_ROWS
    return letter._replace(base=sp.ImmutableMatrix(base.as_explicit())) if is_short else letter


def _halves(letter: Letter) -> tuple[sp.MatrixExpr, sp.MatrixExpr] | None:
    base = letter.base
    if not isinstance(base, sp.KroneckerProduct) or any(f.rows != f.cols for f in base.args):
        return None
    first, *rest = (f if letter.power == 1 else sp.MatPow(f, letter.power) for f in base.args)
    return first, sp.KroneckerProduct(*rest) if rest[1:] else rest[0]


def _unstacked(vector: sp.MatrixExpr, rows: sp.Expr, columns: sp.Expr) -> sp.MatrixExpr | None:
    if isinstance(vector, sp.OneMatrix):
        return sp.OneMatrix(rows, columns)
    fits = isinstance(vector, Vec) and vector.args[0].shape == (rows, columns)
    return vector.args[0] if fits else None


def _with_ones_joined(word: Word) -> Word:
    """1ᵀ A 1 is the trace of A times the matrix of ones."""
    is_total = len(word) > 2 and word[0].shape[0] == 1
    if is_total and all(isinstance(word[k].base, sp.OneMatrix) for k in (0, -1)):
        return (*word[1:-1], Letter(sp.OneMatrix(*word[1].shape)))
    return word


def _of_autoregression(words: Words, word: Word) -> sp.Expr | None:
    """The inverse Q of R is tridiagonal, so tr(Q T) takes only two bands of a Toeplitz matrix T.

    R is linear in rho on those bands, so tr(Q R'') = 0 and tr((Q R')²) = -(log det R)''.
    """
    word = _with_ones_joined(word)
    back = next((x for x in word if isinstance(x.base, AR1) and x.power == -1), None)
    if back is None:
        return None
    (size, rho), others = back.base.args, [x for x in word if x != back]
    if len(word) == 4 and others == [Letter(AR1Slope(size, rho, sp.S.One))] * 2:
        t = sp.Dummy()
        return -log_of(AR1(size, t)._eval_determinant()).diff(t, 2).xreplace({t: rho})
    other = others[0].expr if others else sp.Identity(size)
    if len(word) > 2 or not isinstance(other, _TOEPLITZ) or other.shape != back.shape:
        return None
    diagonal, beside = (other._entry(sp.S.Zero, sp.Integer(lag)) for lag in (0, 1))
    return ((size + (size - 2) * rho**2) * diagonal - 2 * (size - 1) * rho * beside) / (1 - rho**2)


def index_names() -> Iterator[str]:
    return (f"j{n or ''}" for n in count())


def _by_spectrum(words: Words, word: Word) -> sp.Expr | None:
    matrix = spelt(_with_ones_joined(word))
    if matrix.has(sp.MatrixSymbol, sp.ImmutableMatrix) or matrix.rows == 1:
        return None
    spectrum = joint_spectrum([matrix], matrix.rows, index_names())
    return spectrum and trace_over(matrix, spectrum)


# Under these, traces and inverses are worked out as soon as the structure of their letters allows.
STRUCTURE_RULES = ENTRYWISE_RULES._replace(
    traces=(
        *ENTRYWISE_RULES.traces,
        _refuse_unknown_diagonal,
        _by_factors,
        _of_autoregression,
        _by_spectrum,
        _by_entries,
    ),
    spellings=(_multiplied_out, *ENTRYWISE_RULES.spellings),
)
