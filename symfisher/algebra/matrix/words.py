"""A normal form for matrix expressions: sums of products of letters, with canonical traces.

SymPy cannot see that tr(AB) = tr(BA), and its assumptions about products of matrices are unsound,
so symmetry is tracked here.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cmp_to_key, lru_cache, reduce
from itertools import islice, pairwise
from typing import Any, NamedTuple, TypeVar

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix import nodes
from symfisher.algebra.matrix.entrywise.nodes import Diagonal
from symfisher.algebra.matrix.nodes import SymmetricSymbol, product, total
from symfisher.algebra.matrix.structured import Structured
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.parts import gather
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.algebra.sets import MatrixSet
from symfisher.errors import NoClosedFormError

MOST_TERMS, _MOST_TIDYING, _MOST_NODES = 2000, 50_000, 60_000
T = TypeVar("T")
SCALARS_OF_MATRICES = (sp.Trace, sp.Determinant, MatrixElement)


class Mask(sp.Symbol):
    """A symbol that hides a trace, a determinant, an entry or a sum from the scalar algebra."""


class Letter(NamedTuple):
    """A power of a matrix that is not taken apart, perhaps transposed."""

    base: sp.MatrixExpr
    power: sp.Expr = sp.S.One
    transposed: bool = False

    @property
    def shape(self) -> tuple[sp.Expr, ...]:
        return self.base.shape[::-1] if self.transposed else self.base.shape

    @property
    def expr(self) -> sp.MatrixExpr:
        if self.power == -1:
            raised = sp.Inverse(self.base)
        else:
            raised = self.base if self.power == 1 else sp.MatPow(self.base, self.power)
        return sp.Transpose(raised) if self.transposed else raised


Word = tuple[Letter, ...]


class WordSum(NamedTuple):
    """A sum of words with scalar coefficients. The empty word is the identity."""

    shape: tuple[sp.Expr, ...]
    terms: dict[Word, sp.Expr]

    def times(self, factor: sp.Expr) -> WordSum:
        return WordSum(self.shape, {word: factor * c for word, c in self.terms.items()})

    @property
    def expr(self) -> sp.MatrixExpr:
        pairs = [(_with_squares_of_ones(word), c) for word, c in self.terms.items()]
        pairs.sort(key=lambda pair: (len(pair[0]), order(pair[0])))
        terms = [product(c, word_product(word, self.shape[0])) for word, c in pairs]
        return total(*terms) if terms else sp.ZeroMatrix(*self.shape)


def monomial(word: Sequence[Letter], size: sp.Expr = sp.S.One) -> WordSum:
    """Make a sum of one word. `size` is that of the identity, if the word is empty."""
    shape = (word[0].shape[0], word[-1].shape[1]) if word else (size, size)
    return WordSum(shape, {tuple(word): sp.S.One})


def word_product(word: Word, size: sp.Expr = sp.S.One) -> sp.MatrixExpr:
    return product(*(letter.expr for letter in word)) if word else sp.Identity(size)


def letters_of(matrix: sp.MatrixExpr) -> Word:
    """Return the word of a product in normal form, such as that in a canonical trace."""
    if isinstance(matrix, sp.MatMul):
        return tuple(letter for factor in matrix.args for letter in letters_of(factor))
    if isinstance(matrix, sp.Transpose):
        return (letters_of(matrix.arg)[0]._replace(transposed=True),)
    if not isinstance(matrix, sp.MatPow):
        return (Letter(matrix),)
    if isinstance(matrix.base, sp.MatMul) and matrix.exp.is_Integer and matrix.exp > 1:
        return letters_of(matrix.base) * int(matrix.exp)
    return (Letter(matrix.base, matrix.exp),)


@lru_cache(maxsize=8192)
def order(word: Word) -> tuple[tuple[bool, str, str, bool], ...]:
    return tuple((bool(x.power < 0), _spelling(x.base), str(x.power), x.transposed) for x in word)


_spelling = lru_cache(maxsize=4096)(str)


def hide_matrices(expr: sp.Basic) -> tuple[sp.Basic, dict[sp.Basic, sp.Basic]]:
    """Put symbols for what a scalar takes from matrices, and return the way back too."""
    found, walk = set(), sp.preorder_traversal(expr)
    for node in walk:
        if isinstance(node, (*SCALARS_OF_MATRICES, sp.Sum, sp.Product, sp.Derivative)):
            found.add(node)
            walk.skip()
    atoms = sorted(found, key=cmp_to_key(sp.Basic.compare))
    masks = {atom: Mask(str(i), real=True) for i, atom in enumerate(atoms)}
    return expr.xreplace(masks), {mask: node for node, mask in masks.items()}


def mask_with_signs(expr: sp.Basic, domain: Domain) -> tuple[sp.Basic, dict[sp.Basic, sp.Basic]]:
    """Mask as `hide_matrices` does, by a positive symbol where a declared set gives that sign."""
    plain, back = hide_matrices(expr)
    positive = {
        mask: Mask(mask.name, positive=True)
        for mask, atom in back.items()
        if _is_positive_part(atom, domain)
    }
    return plain.xreplace(positive), {positive.get(mask, mask): x for mask, x in back.items()}


def is_positive(expr: sp.Expr, domain: Domain) -> bool:
    return sign_of(mask_with_signs(expr, domain)[0], domain) == 1


def _is_positive_part(atom: sp.Basic, domain: Domain) -> bool:
    if isinstance(atom, MatrixElement):
        return domain.set_of(atom.parent).has_positive_entries
    if isinstance(atom, sp.Determinant):
        return domain.set_of(atom.arg) is MatrixSet.POSITIVE_DEFINITE
    return isinstance(atom, sp.Sum) and is_positive(atom.function, domain)


class Rules(NamedTuple):
    """Identities beyond those of all matrices, by the step of `Words` at which they are tried.

    A rule takes the `Words` and the thing to rewrite, and returns None where it does not apply.
    """

    scalars: tuple[Callable[[Words, sp.Basic], sp.Expr | None], ...] = ()
    matrices: tuple[Callable[[Words, sp.MatrixExpr], WordSum | None], ...] = ()
    products: tuple[Callable[[Words, Word], tuple[Word, sp.Expr] | None], ...] = ()
    inverses: tuple[Callable[[Words, WordSum], WordSum | None], ...] = ()
    inner_products: tuple[Callable[[Words, Word], sp.Expr | None], ...] = ()
    traces: tuple[Callable[[Words, Word], sp.Expr | None], ...] = ()
    spellings: tuple[Callable[[Words, WordSum], sp.MatrixExpr | None], ...] = ()


NO_RULES = Rules()


class Words:
    """Arithmetic in the normal form, over a domain that says which symbols are symmetric."""

    def __init__(self, domain: Domain, rules: Rules = NO_RULES) -> None:
        self.domain, self.rules = domain, rules
        self._traces: dict[sp.Trace, sp.Expr] = {}
        self._symmetric = {matrix.symbol: matrix.symmetric for matrix in domain.matrices}
        self._expanded: dict[sp.Basic, WordSum] = {}

    def _first(self, rules: Iterable[Callable[[Words, Any], T | None]], subject: Any) -> T | None:
        return next((found for rule in rules if (found := rule(self, subject)) is not None), None)

    def normal(self, expr: sp.Basic) -> sp.Basic:
        """Return the normal form of a scalar or a matrix."""
        if next(islice(sp.preorder_traversal(expr), _MOST_NODES, None), None) is not None:
            raise TooLargeError
        return self.written(self.expand(expr)) if expr.is_Matrix else self.tidy(self.scalar(expr))

    def tidy(self, expr: sp.Expr) -> sp.Expr:
        if not expr.has(sp.Add):
            return expr
        plain, back = mask_with_signs(expr, self.domain)
        # The search for a short form grows steeply with the length, and the number of symbols.
        is_short = (
            plain.has(sp.Add) and length(plain) * len(plain.free_symbols) ** 2 <= _MOST_TIDYING
        )
        return tidy(plain, self.domain).xreplace(back) if is_short else expr

    def is_symmetric(self, matrix: sp.MatrixExpr) -> bool:
        if matrix.rows != matrix.cols:
            return False
        polynomial = self.expand(matrix)
        return not self.add(polynomial, self.transpose(polynomial).times(-1)).terms

    def written(self, polynomial: WordSum) -> sp.MatrixExpr:
        found = self._first(self.rules.spellings, polynomial)
        return polynomial.expr if found is None else found

    def scalar(self, expr: sp.Basic) -> sp.Expr:
        """Return the scalar with each trace, determinant and entry in it made canonical."""
        if (found := self._first(self.rules.scalars, expr)) is not None:
            return found
        if isinstance(expr, sp.Trace | MatrixElement):
            return self.trace(self.expand(trace_argument(expr)))
        if isinstance(expr, sp.Determinant):
            return sp.Determinant(self.normal(expr.arg))
        if not expr.has(*SCALARS_OF_MATRICES):
            return expr
        return expr.func(*map(self.scalar, expr.args))

    def expand(self, matrix: sp.MatrixExpr) -> WordSum:
        if matrix not in self._expanded:
            self._expanded[matrix] = self._first(self.rules.matrices, matrix) or self._expand(
                matrix
            )
        return self._expanded[matrix]

    def _expand(self, matrix: sp.MatrixExpr) -> WordSum:
        if isinstance(matrix, sp.Identity):
            return monomial((), matrix.rows)
        if isinstance(matrix, sp.ZeroMatrix) or _is_written_zero(matrix):
            return WordSum(matrix.shape, {})
        if isinstance(matrix, sp.MatAdd):
            return self.add(*map(self.expand, matrix.args))
        if isinstance(matrix, sp.MatMul):
            factors = [self.expand(arg) for arg in matrix.args if arg.is_Matrix]
            scalar = sp.Mul(*(self.scalar(arg) for arg in matrix.args if not arg.is_Matrix))
            return self.add(self.multiply(*factors).times(scalar))
        if isinstance(matrix, sp.Transpose):
            return self.transpose(self.expand(matrix.arg))
        if isinstance(matrix, sp.MatPow):
            return self.power(self.expand(matrix.base), matrix.exp)
        if isinstance(matrix, sp.KroneckerProduct):
            return reduce(self.kron, map(self.expand, matrix.args))
        if isinstance(matrix, nodes.Vec):
            return self.vec(self.expand(matrix.args[0]))
        if isinstance(matrix, nodes.RealForm | nodes.Packed):
            return self._converted(matrix)
        if isinstance(matrix, sp.MatrixSymbol) and matrix.shape == (1, 1):
            return monomial(()).times(sp.Trace(matrix))
        if isinstance(matrix, sp.OneMatrix) and matrix.rows == 1 != matrix.cols:
            return monomial([Letter(sp.OneMatrix(matrix.cols, 1), transposed=True)])
        return monomial([Letter(matrix)])

    def _converted(self, node: nodes.RealForm | nodes.Packed) -> WordSum:
        """Both maps are linear, keep the identity, and undo each other on Hermitian matrices."""
        parts = [WordSum(node.shape, {})]
        for word, c in self.expand(node.args[0]).terms.items():
            inside = word_product(word)
            is_undone = {type(node), type(inside)} == {nodes.RealForm, nodes.Packed}
            if not word:
                parts.append(monomial((), node.rows).times(c))
            elif is_undone and isinstance(node, nodes.Packed):
                parts.append(self.expand(inside.args[0]).times(c))
            elif is_undone and is_complex_linear(whole := inside.args[0]):
                parts.append(self.expand(total(whole, sp.Transpose(whole))).times(c / 2))
            else:
                parts.append(monomial([Letter(node.func(inside))]).times(c))
        return self.add(*parts)

    def add(self, *parts: WordSum) -> WordSum:
        terms = gather(pair for part in parts for pair in part.terms.items())
        tidied = {word: self.tidy(coefficient) for word, coefficient in terms.items()}
        return WordSum(parts[0].shape, {word: c for word, c in tidied.items() if c != 0})

    def multiply(self, *factors: WordSum) -> WordSum:
        return reduce(self._multiply, factors)

    def _multiply(self, left: WordSum, right: WordSum) -> WordSum:
        if len(left.terms) * len(right.terms) > MOST_TERMS:
            raise NoClosedFormError(
                f"A product of matrices here has more than {MOST_TERMS} terms. "
                "Declare a matrix symbol for the longest known part of it."
            )
        shape = (left.shape[0], right.shape[1])
        parts = [WordSum(shape, {})]
        for first, a in left.terms.items():
            for second, b in right.terms.items():
                word, scalar = self._without_scalars(_merged(first + second))
                parts.append(WordSum(shape, {word: a * b * scalar}))
        return self.add(*parts)

    def _without_scalars(self, word: Word) -> tuple[Word, sp.Expr]:
        """A run of letters whose product is 1 × 1 commutes with everything, so it is taken out."""
        factor = sp.S.One
        while found := self._first(self.rules.products, word):
            word, factor = found[0], factor * found[1]
        cuts = [i for i, letter in enumerate(word) if letter.shape[0] == 1]
        cuts += [len(word)] if word and word[-1].shape[1] == 1 else []
        if len(cuts) < 2:
            return word, factor
        scalars = (self._sandwich(word[start:end]) for start, end in pairwise(cuts))
        return word[: cuts[0]] + word[cuts[-1] :], sp.Mul(factor, *scalars)

    def transpose(self, polynomial: WordSum) -> WordSum:
        terms = {self.reversed(word): c for word, c in polynomial.terms.items()}
        return WordSum(polynomial.shape[::-1], terms)

    def reversed(self, word: Word) -> Word:
        return tuple(self._transposed(letter) for letter in reversed(word))

    def _transposed(self, letter: Letter) -> Letter:
        base = letter.base
        if isinstance(base, sp.KroneckerProduct):
            factors = (self.normal(sp.Transpose(factor)) for factor in base.args)
            return letter._replace(base=sp.KroneckerProduct(*factors))
        if isinstance(base, sp.MatrixBase | nodes.Commutation | Diagonal):
            return letter._replace(base=base.T)
        if base not in self._symmetric:
            self._symmetric[base] = self._is_symmetric_base(base)
        return letter._replace(transposed=not (self._symmetric[base] or letter.transposed))

    def _is_symmetric_base(self, base: sp.MatrixExpr) -> bool:
        if isinstance(base, sp.MatAdd | sp.MatMul | sp.MatPow):
            return self.is_symmetric(base)
        always = (
            SymmetricSymbol,
            Structured,
            sp.OneMatrix,
            nodes.Symmetrizer,
            sp.DiagMatrix,
            nodes.RealForm,
        )
        return base.rows == base.cols and isinstance(base, always)

    def power(self, polynomial: WordSum, exponent: sp.Expr) -> WordSum:
        if exponent == -1 and (inverse := self._first(self.rules.inverses, polynomial)):
            return inverse
        if exponent == 0:
            return monomial((), polynomial.shape[0])
        if not exponent.is_Integer:
            return monomial([Letter(self.written(polynomial), exponent)])
        if exponent > 0 and (exponent <= 2 or len(polynomial.terms) <= 1):
            return self.multiply(*[polynomial] * int(exponent))
        if not polynomial.terms:
            raise ZeroDivisionError("The zero matrix has no inverse.")
        scalar, word = self._as_one_word(polynomial)
        if len(word) > 1 and any(letter.shape[0] != letter.shape[1] for letter in word):
            word = (Letter(word_product(word)),)
        if len(word) == 1 and not isinstance(word[0].base, sp.KroneckerProduct):
            raised = monomial([word[0]._replace(power=word[0].power * exponent)])
        else:
            inverses = [self._inverse(letter) for letter in reversed(word)]
            raised = self.multiply(monomial((), polynomial.shape[0]), *inverses * int(-exponent))
        return raised.times(scalar**exponent)

    def _inverse(self, letter: Letter) -> WordSum:
        base = letter.base
        if isinstance(base, sp.KroneckerProduct) and all(f.rows == f.cols for f in base.args):
            return self.expand(
                sp.KroneckerProduct(*(sp.MatPow(f, -letter.power) for f in base.args))
            )
        return monomial([letter._replace(power=-letter.power)])

    def _as_one_word(self, polynomial: WordSum) -> tuple[sp.Expr, Word]:
        """A scalar and a word. A sum becomes one letter, with its common factor taken out."""
        if len(polynomial.terms) == 1:
            ((word, scalar),) = polynomial.terms.items()
            return scalar, _with_squares_of_ones(word)
        words = sorted(polynomial.terms, key=lambda word: (len(word), order(word)))
        if self._is_transposed(polynomial):
            scalar, word = self._as_one_word(self.transpose(polynomial))
            return scalar, self.reversed(word)
        if all(_is_in_vech(word) for word in words):
            inside = {word[1:-1]: c for word, c in polynomial.terms.items()}
            scalar, middle = self._as_one_word(WordSum((words[0][0].shape[1],) * 2, inside))
            return scalar, (words[0][0], *middle, words[0][-1])
        plain, back = hide_matrices(sp.Tuple(*(polynomial.terms[word] for word in words)))
        tags = [sp.Dummy() for _ in words]
        tagged = sp.factor_terms(sp.Add(*(c * tag for c, tag in zip(plain, tags, strict=True))))
        common = tagged.as_independent(*tags, as_Add=False)[0].xreplace(back)
        if (polynomial.terms[words[0]] / common).could_extract_minus_sign():
            common = -common
        return common, (Letter(self.written(self.add(polynomial.times(1 / common)))),)

    def _is_transposed(self, polynomial: WordSum) -> bool:
        """Of a sum and its transpose only one becomes a letter, so that the two can be matched."""
        own, other = (
            sorted((order(word), str(c)) for word, c in side.terms.items())
            for side in (polynomial, self.transpose(polynomial))
        )
        return polynomial.shape[0] == polynomial.shape[1] and other < own

    def kron(self, left: WordSum, right: WordSum) -> WordSum:
        shape = tuple(a * b for a, b in zip(left.shape, right.shape, strict=True))
        if not left.terms or not right.terms:
            return WordSum(shape, {})
        for small, other in ((left, right), (right, left)):
            if small.shape == (1, 1):
                return other.times(self.trace(small))
        (a, first), (b, second) = self._as_one_word(left), self._as_one_word(right)
        base = sp.KroneckerProduct(
            word_product(first, left.shape[0]), word_product(second, right.shape[0])
        )
        return WordSum(shape, {(Letter(base),) if first or second else (): a * b})

    def vec(self, polynomial: WordSum) -> WordSum:
        rows, columns = polynomial.shape
        if 1 in (rows, columns):
            return polynomial if columns == 1 else self.transpose(polynomial)
        terms: dict[Word, sp.Expr] = {
            (Letter(nodes.Vec(word_product(w, rows))),): c for w, c in polynomial.terms.items()
        }
        return WordSum((rows * columns, sp.S.One), terms)

    def trace(self, polynomial: WordSum) -> sp.Expr:
        size = polynomial.shape[0]
        return sp.Add(*(c * self._trace(word, size) for word, c in polynomial.terms.items()))

    def _trace(self, word: Word, size: sp.Expr) -> sp.Expr:
        while len(word) > 1 and len(_merged((word[-1], word[0]))) < 2:
            size = word[-1].shape[0]
            word = _merged(word[-1:] + word[:-1])
        if not word:
            return size
        if (converted := _inner_product_of_hermitian(word)) is not None:
            return self.scalar(converted)
        turns = [word[i:] + word[:i] for i in range(len(word))]
        for turn in turns:
            if turn[0].shape[0] == 1:
                return self._without_scalars(turn)[1]
        best = min([*turns, *map(self.reversed, turns)], key=order)
        period = next(k for k in range(1, len(best) + 1) if best == best[k:] + best[:k])
        if period < len(best):
            return self._by_rules(
                sp.Trace(sp.MatPow(word_product(best[:period]), len(best) // period))
            )
        trace = sp.Trace(word_product(best))
        is_plain = (
            len(best) == 1 and best[0].power == 1 and not trace.has(sp.MatrixSymbol, Diagonal)
        )
        return self._by_rules(trace.doit() if is_plain else trace)

    def _by_rules(self, trace: sp.Expr) -> sp.Expr:
        if isinstance(trace, sp.Trace) and trace not in self._traces:
            self._traces[trace] = trace  # a rule may meet this trace again
            if (found := self._first(self.rules.traces, letters_of(trace.arg))) is not None:
                self._traces[trace] = self.scalar(found)
        return self._traces.get(trace, trace)

    def _sandwich(self, word: Word) -> sp.Expr:
        """A 1 × 1 product as a scalar: an entry, if it has unit vectors at its ends."""
        if (found := self._first(self.rules.inner_products, word)) is not None:
            return found
        word = min(word, self.reversed(word), key=order)
        if isinstance(word[-1].base, nodes.Unit) and not isinstance(word[0].base, nodes.Unit):
            word = self.reversed(word)
        if not isinstance(word[0].base, nodes.Unit):
            return self._by_rules(sp.Trace(word_product(word)))
        row = word[0].base.args[1]
        if not isinstance(word[-1].base, nodes.Unit):
            return MatrixElement(word_product(word[1:]), row, 0)
        column = word[-1].base.args[1]
        if len(word) == 2:
            return sp.KroneckerDelta(row, column)
        if len(word) == 3 and word[1].transposed:
            word, row, column = self.reversed(word), column, row
        return MatrixElement(word_product(word[1:-1]), row, column)


def trace_argument(scalar: sp.Trace | MatrixElement) -> sp.MatrixExpr:
    """Return the matrix whose trace is this trace or entry."""
    if isinstance(scalar, sp.Trace):
        return scalar.arg
    matrix, row, column = scalar.args
    left = [sp.Transpose(nodes.Unit(matrix.rows, row))] if matrix.rows != 1 else []
    right = [nodes.Unit(matrix.cols, column)] if matrix.cols != 1 else []
    return product(*left, matrix, *right)


def is_complex_linear(matrix: sp.Basic) -> bool:
    """Say whether the matrix is built from real forms alone."""
    if isinstance(matrix, sp.MatAdd | sp.MatMul | sp.MatPow):
        return all(is_complex_linear(x) for x in matrix.args if x.is_Matrix)
    return isinstance(matrix, nodes.RealForm | sp.Identity)


def _inner_product_of_hermitian(word: Word) -> sp.Expr | None:
    """That of two matrices is half that of their real forms, in which an inverse can cancel."""
    if len(word) > 2:
        return None
    if all(isinstance(x.base, nodes.RealForm) and x.power in (1, 2) for x in word):
        parts = [x.base.args[0] for x in word for _ in range(x.power)]
        if len(parts) <= 2 and not sp.Tuple(*parts).has(nodes.Packed):
            return 2 * (nodes.inner(*parts) if parts[1:] else sp.Trace(parts[0]))
    for k, (base, power, turned) in enumerate(word):
        if isinstance(base, nodes.Packed) and power == 1 and is_complex_linear(base.args[0]):
            rest = word_product(word[:k] + word[k + 1 :], base.rows)
            return (
                sp.Trace(
                    product(
                        nodes.RealForm(base), nodes.RealForm(rest if turned else sp.Transpose(rest))
                    )
                )
                / 2
            )
    return None


def _with_squares_of_ones(word: Sequence[Letter]) -> Word:
    letters: list[Letter] = []
    for letter in word:
        is_row_of_ones = letter.transposed and isinstance(letter.base, sp.OneMatrix)
        if is_row_of_ones and letters[-1:] == [Letter(letter.base)]:
            letters[-1] = Letter(sp.OneMatrix(letter.base.rows, letter.base.rows))
        else:
            letters.append(letter)
    return tuple(letters)


def _is_in_vech(word: Word) -> bool:
    return len(word) > 1 and all(isinstance(word[i].base, nodes.Duplication) for i in (0, -1))


def _is_written_zero(matrix: sp.MatrixExpr) -> bool:
    return isinstance(matrix, sp.MatrixBase) and all(entry == 0 for entry in matrix)


def _merged(letters: Iterable[Letter]) -> Word:
    """Neighbours that are powers of one matrix become one letter, or cancel."""
    word: list[Letter] = []
    for letter in letters:
        if word and (word[-1].base, word[-1].transposed) == (letter.base, letter.transposed):
            if power := word.pop().power + letter.power:
                word.append(letter._replace(power=power))
        elif word and (_undoes(word[-1], letter, False) or _undoes(letter, word[-1], True)):
            word.pop()
        else:
            word.append(letter)
    return tuple(word)


def _undoes(first: Letter, second: Letter, transposed: bool) -> bool:
    return (
        isinstance(first.base, nodes.DuplicationInverse)
        and isinstance(second.base, nodes.Duplication)
        and first.transposed == second.transposed == transposed
    )
