"""Traces and quadratic forms that close, from what structured matrices know of themselves."""

from __future__ import annotations

import sympy as sp

from symfisher.algebra.matrix.entrywise.nodes import Diagonal
from symfisher.algebra.matrix.entrywise.words import ENTRYWISE_RULES
from symfisher.algebra.matrix.explicit import MOST_EXACT_ROWS, as_entries
from symfisher.algebra.matrix.nodes import (
    Direction,
    Symmetrizer,
    Vec,
    can_write_out,
    inner,
    product,
)
from symfisher.algebra.matrix.spectra import by_joint_spectrum
from symfisher.algebra.matrix.structured import AR1, AR1Slope, Tridiagonal
from symfisher.algebra.matrix.words import Letter, Word, Words, WordSum, letters_of, word_product
from symfisher.algebra.names import numbered_names
from symfisher.algebra.scalar.calculus import log_of
from symfisher.errors import NoClosedFormError

_TOEPLITZ = (AR1, AR1Slope, Tridiagonal, sp.OneMatrix, sp.Identity)


def _multiplied_out(words: Words, polynomial: WordSum) -> sp.MatrixExpr | None:
    """Give the entries, if one of the matrices is written out and all are small."""
    if not all(sp.S(size).is_Integer for size in polynomial.shape):
        return None
    matrix = polynomial.expr
    is_known = sp.Tuple(matrix).has(sp.ImmutableMatrix) and can_write_out(matrix)
    whole = as_entries(matrix, words.domain) if is_known else None
    return None if whole is None else whole.applyfunc(words.tidy)


def _refuse_unknown_diagonal(words: Words, word: Word) -> None:
    if any(diagonal.has(Direction) for letter in word for diagonal in letter.base.atoms(Diagonal)):
        raise NoClosedFormError(
            "An unknown diagonal matrix stands beside a full one, and there is no rule for "
            "that at a symbolic size. Write the diagonal out, as in diag([v1, v2, v3])."
        )


def _without_inverse_pair(words: Words, word: Word) -> tuple[Word, sp.Expr] | None:
    """The inverse of a product such as XᵀX cancels against that product beside it."""
    for place, letter in enumerate(word):
        if letter.power == -1 and letter.base.is_MatMul and not letter.transposed:
            inside = letters_of(letter.base)
            for start in (place + 1, place - len(inside)):
                if start >= 0 and word[start : start + len(inside)] == inside:
                    first, last = min(start, place), max(start + len(inside), place + 1)
                    return word[:first] + word[last:], sp.S.One
    return None


def _by_cycling(words: Words, word: Word) -> sp.Expr | None:
    """Within a trace, such a pair may lie across the ends."""
    for turn in (word[k:] + word[:k] for k in range(len(word))):
        if found := _without_inverse_pair(words, turn):
            return words.scalar(sp.Trace(word_product(found[0], turn[0].shape[0])))
    return None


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


def _with_symmetrizer(words: Words, word: Word) -> sp.Expr | None:
    """With P = (I + K)/2: tr(P (A ⊗ B)) = (tr A tr B + tr(A B))/2, and P symmetrises a vec."""
    places = [k for k, letter in enumerate(word) if isinstance(letter.base, Symmetrizer)]
    if len(places) != 1:
        return None
    before, after = word[: places[0]], word[places[0] + 1 :]
    one = sp.Identity(word[places[0]].base.args[0])

    def halves(letters: Word) -> tuple[sp.MatrixExpr, ...] | None:
        pairs = [(one, one), *map(_halves, letters)]
        if any(pair is None or pair[0].shape != one.shape for pair in pairs):
            return None
        return tuple(product(*factors) for factors in zip(*pairs, strict=True))

    if word[0].shape[0] != 1:
        pair = halves(after + before)
        return pair and words.scalar(
            (sp.Trace(pair[0]) * sp.Trace(pair[1]) + sp.Trace(product(*pair))) / 2
        )
    sides = []
    for *letters, end in (words.reversed(before), after):
        pair, matrix = halves(tuple(letters)), _unstacked(end.base, one.rows, one.rows)
        if pair is None or matrix is None:
            return None
        sides.append(product(pair[1], matrix, sp.Transpose(pair[0])))
    return words.scalar((inner(*sides) + sp.Trace(product(*sides))) / 2)


def _by_entries(words: Words, word: Word) -> sp.Expr | None:
    """Beside a matrix that is written out, a vector is written in its entries too."""
    if sp.Tuple(*(letter.base for letter in word)).has(sp.ImmutableMatrix):
        word = tuple(map(_in_entries, word))
    whole = as_entries(word_product(word), words.domain)
    return None if whole is None else words.tidy(whole.trace())


def _in_entries(letter: Letter) -> Letter:
    base = letter.base
    is_vector = (
        isinstance(base, sp.MatrixSymbol) and base.cols == 1 and not isinstance(base, Direction)
    )
    is_short = is_vector and base.rows.is_Integer and base.rows <= MOST_EXACT_ROWS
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


def _by_spectrum(words: Words, word: Word) -> sp.Expr | None:
    matrix = word_product(_with_ones_joined(word))
    if matrix.has(sp.MatrixSymbol, sp.ImmutableMatrix) or matrix.rows == 1:
        return None
    return by_joint_spectrum(sp.Trace(matrix), matrix.rows, numbered_names("j"))


# Under these, traces and inverses are worked out as soon as the structure of their letters allows.
STRUCTURE_RULES = ENTRYWISE_RULES._replace(
    products=(*ENTRYWISE_RULES.products, _without_inverse_pair),
    traces=(
        *ENTRYWISE_RULES.traces,
        _refuse_unknown_diagonal,
        _by_cycling,
        _by_factors,
        _with_symmetrizer,
        _of_autoregression,
        _by_spectrum,
        _by_entries,
    ),
    spellings=(_multiplied_out, *ENTRYWISE_RULES.spellings),
)

# A form in many directions keeps an unknown diagonal matrix, which it opens as a sum.
RULES_FOR_MANY_DIRECTIONS = STRUCTURE_RULES._replace(
    traces=tuple(rule for rule in STRUCTURE_RULES.traces if rule is not _refuse_unknown_diagonal)
)
