"""The normal form for diagonal matrices plus terms of rank one, which is closed under inversion."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix.entrywise.calculus import sum_of_logs
from symfisher.algebra.matrix.entrywise.nodes import (
    INDEX,
    Diagonal,
    Entries,
    Indexwise,
    at_index,
    covers,
    entry_of,
    is_direction,
)
from symfisher.algebra.matrix.entrywise.sums import is_positive, separated, signed, summed
from symfisher.algebra.matrix.nodes import Unit, inner, product
from symfisher.algebra.matrix.words import (
    Letter,
    Polynomial,
    Word,
    Words,
    is_worth_tidying,
    masked,
    monomial,
)
from symfisher.algebra.scalar.linear import inverse
from symfisher.algebra.scalar.tidy import length, tidy

_HIGHEST_RANK = 4


class DiagonalWords(Words):
    """Words in which diagonal matrices, vectors of entries and the matrix of ones multiply out."""

    def tidy(self, expr: sp.Expr) -> sp.Expr:
        plain, back = signed(expr, self.domain)
        return (tidy(plain, self.domain) if is_worth_tidying(plain) else plain).xreplace(back)

    def scalar(self, expr: sp.Basic) -> sp.Expr:
        if isinstance(expr, sp.Product) and is_positive(expr.function, self.domain):
            return sp.exp(self.scalar(sum_of_logs(expr)))
        if isinstance(expr, sp.Sum) and _runs_over_entries(expr):
            ((index, _, last),) = expr.limits
            body = self.scalar(at_index(expr.function, INDEX, index))
            return self._summed(body, last + 1)
        if isinstance(expr, sp.Sum) and not expr.has(sp.MatrixExpr):
            factor, term = expr.function.as_independent(*expr.variables, as_Add=False)
            return factor * sp.Sum(term, *expr.limits)
        return expr if _named_column(expr) is not None else super().scalar(expr)

    def written(self, polynomial: Polynomial) -> sp.MatrixExpr:
        terms = {_with_squares_of_ones(word): c for word, c in polynomial.terms.items()}
        diagonal = {
            w: c for w, c in terms.items() if len(w) == 1 and isinstance(w[0].base, Diagonal)
        }
        body = sp.Add(*(c * w[0].base.body ** w[0].power for w, c in diagonal.items()))
        if any(w[0].base.body.has(sp.Add) for w in diagonal) and length(self.tidy(body)) < length(
            body
        ):
            terms = {word: c for word, c in terms.items() if word not in diagonal}
            terms[Letter(Diagonal(*polynomial.shape, self.tidy(body))),] = sp.S.One
        return super().written(Polynomial(polynomial.shape, terms))

    def _summed(self, body: sp.Expr, size: sp.Expr) -> sp.Expr:
        """A sum over the entries of directions becomes a product with them."""
        found = summed(body, size, self.domain)
        products = {s: _as_product(s) for s in found.atoms(sp.Sum)}
        return found.xreplace({s: self.scalar(x) for s, x in products.items() if x is not None})

    def _as_one_word(self, polynomial: Polynomial) -> tuple[sp.Expr, Word]:
        scalar, word = super()._as_one_word(polynomial)
        return scalar, _with_squares_of_ones(word)

    def _expand(self, matrix: sp.MatrixExpr) -> Polynomial:
        if isinstance(matrix, sp.OneMatrix) and 1 not in matrix.shape:
            column, row = (Letter(sp.OneMatrix(size, 1)) for size in matrix.shape)
            return monomial([column, row._replace(transposed=True)])
        if isinstance(matrix, sp.DiagMatrix) and matrix.args[0].cols == 1:
            return self.expand(Diagonal(*matrix.shape, entry_of(matrix.args[0])))
        if not isinstance(matrix, Indexwise):
            return super()._expand(matrix)
        terms = separated(self.scalar(matrix.body), self.domain).items()
        words = {_word_of(matrix.func(*matrix.args[:-1], part)): c for part, c in terms}
        return self.add(Polynomial(matrix.shape, words))

    def _without_scalars(self, word: Word) -> tuple[Word, sp.Expr]:
        word, factor = self._folded(word)
        word, scalar = super()._without_scalars(word)
        return word, factor * scalar

    def _folded(self, word: Word) -> tuple[Word, sp.Expr]:
        """With each diagonal matrix multiplied into the neighbours whose entries are known."""
        for place, letter in enumerate(word):
            if not isinstance(letter.base, Diagonal):
                continue
            if letter.power != 1:
                raised = Diagonal(*letter.shape, letter.base.body**letter.power)
                return self._folded((*word[:place], Letter(raised), *word[place + 1 :]))
            for turned, start in ((False, place), (True, place - 1)):
                pair = word[start : start + 2] if start >= 0 else ()
                if len(pair) == 2 and (found := _applied(*self.reversed(pair) if turned else pair)):
                    middle = self.reversed(found[0]) if turned else found[0]
                    rest, factor = self._folded((*word[:start], *middle, *word[start + 2 :]))
                    return rest, factor * found[1]
        return word, sp.S.One

    def _trace(self, word: Word, size: sp.Expr) -> sp.Expr:
        if len(word) == 1 and isinstance(word[0].base, Diagonal):
            return self._summed(word[0].base.body ** word[0].power, size)
        return super()._trace(word, size)

    def _sandwich(self, word: Word) -> sp.Expr:
        if len(word) == 1 and (entry := _entries_of(word[0].base)) is not None:
            return at_index(entry, 0)
        if len(word) == 1 and isinstance(word[0].base, Diagonal):
            return at_index(word[0].base.body, 0)
        if len(word) != 2 or word[0].shape[1] == 1:
            return super()._sandwich(word)
        first, second = sorted((x.base for x in word), key=lambda x: not isinstance(x, Unit))
        left, right = _entries_of(first), _entries_of(second)
        if isinstance(first, Unit) and right is not None:
            return at_index(right, first.args[1])
        if _has_direction(first) or _has_direction(second):
            left, right = (
                entry_of(x) if e is None else e for x, e in ((first, left), (second, right))
            )
        is_plain = all(isinstance(x, sp.MatrixSymbol) for x in (first, second))
        if left is None or right is None or is_plain:
            return super()._sandwich(word)
        return self._summed(left * right, first.rows)

    def power(self, polynomial: Polynomial, exponent: sp.Expr) -> Polynomial:
        parts = _diagonal_and_rest(polynomial) if exponent == -1 else None
        return self._by_woodbury(*parts) if parts else super().power(polynomial, exponent)

    def _by_woodbury(
        self, diagonal: Diagonal, rest: dict[tuple[Word, Word], sp.Expr]
    ) -> Polynomial:
        """(D + U M V)⁻¹ = D⁻¹ - D⁻¹ U M (1 + V D⁻¹ U M)⁻¹ V D⁻¹: for rank one, Sherman-Morrison."""
        back = self.expand(Diagonal(*diagonal.shape, 1 / self.tidy(diagonal.body)))
        if not rest:
            return back
        columns, rows = (list(dict.fromkeys(pair[side] for pair in rest)) for side in (0, 1))
        weights = sp.Matrix([[rest.get((u, v), 0) for v in rows] for u in columns])
        lefts = [self.multiply(back, monomial(u)) for u in columns]
        rights = [self.multiply(monomial(v), back) for v in rows]
        overlaps = [[self.trace(self.multiply(monomial(v), u)) for u in lefts] for v in rows]
        core = weights * self._small_inverse(sp.eye(len(rows)) + sp.Matrix(overlaps) * weights)
        corrections = (
            self.multiply(u, v).times(-core[a, b])
            for a, u in enumerate(lefts)
            for b, v in enumerate(rights)
        )
        return self.add(back, *corrections)

    def _small_inverse(self, matrix: sp.MatrixBase) -> sp.MatrixBase:
        plain, back = signed(sp.Tuple(*matrix), self.domain)
        found = inverse(sp.Matrix(*matrix.shape, list(plain)), self.domain)
        if found is None:
            raise ZeroDivisionError("A singular matrix has no inverse.")
        return found.xreplace(back)


def _runs_over_entries(series: sp.Sum) -> bool:
    """Whether it starts at 0, and has entries at its index but no sum that depends on it."""
    (index, first, _), *outer = series.limits
    moving = [x for x in masked(series.function)[1].values() if index in x.free_symbols]
    is_plain = not outer and first == 0 and INDEX.name not in map(str, series.free_symbols)
    is_constant = index not in series.function.free_symbols
    return is_plain and (is_constant or {type(x) for x in moving} == {MatrixElement})


def _named_column(entry: sp.Basic) -> sp.MatrixSymbol | None:
    """The vector of which this is an entry."""
    is_named = isinstance(entry, MatrixElement) and isinstance(entry.parent, sp.MatrixSymbol)
    return entry.parent if is_named and entry.parent.cols == 1 != entry.parent.rows else None


def _direction_entries(body: sp.Expr) -> list[MatrixElement]:
    factors = (x for x in sp.Mul.make_args(body) if _named_column(x) is not None)
    return [x for x in factors if is_direction(x.parent) and x.i == INDEX]


def _has_direction(vector: sp.MatrixExpr) -> bool:
    return isinstance(vector, Entries) and bool(_direction_entries(vector.body))


def _as_product(series: sp.Sum) -> sp.Expr | None:
    """Σ g[i] u[i] v[i] = uᵀ diag(g) v, for directions u and v; one of them may be missing."""
    entries, size = _direction_entries(series.function), series.limits[0][2] + 1
    if not entries or any(entry.parent.rows != size for entry in entries):
        return None
    left, right, *_ = (*(entry.parent for entry in entries), sp.OneMatrix(size, 1))
    weights = Diagonal(size, size, series.function / sp.Mul(*entries))
    return inner(left, product(weights, right))


def _entries_of(vector: sp.MatrixExpr) -> sp.Expr | None:
    """Entry INDEX of a column. A direction has none, so that forms stay products with it."""
    if vector.cols != 1 or INDEX in vector.free_symbols:
        return None
    if isinstance(vector, Entries | sp.OneMatrix):
        return vector.body if isinstance(vector, Entries) else sp.S.One
    is_named = isinstance(vector, sp.MatrixSymbol) and not is_direction(vector)
    return entry_of(vector) if is_named or isinstance(vector, sp.ImmutableMatrix) else None


def _word_of(node: Indexwise) -> Word:
    """The plainest spelling."""
    body = node.body
    if isinstance(node, Diagonal):
        return () if body == 1 and node.rows == node.cols else (Letter(node),)
    column = _named_column(body)
    if column is not None and body.i == INDEX and column.shape == node.shape:
        return (Letter(column),)
    return (Letter(sp.OneMatrix(*node.shape) if body == 1 else node),)


def _applied(first: Letter, second: Letter) -> tuple[Word, sp.Expr] | None:
    """A diagonal matrix times the next letter, as a word and a scalar."""
    (rows, columns), body, other = first.shape, first.base.body, second.base
    if second.transposed:
        return None
    if isinstance(other, Diagonal) and (covers(columns, rows) or covers(columns, other.cols)):
        return _word_of(Diagonal(rows, other.cols, body * other.body**second.power)), sp.S.One
    if isinstance(other, Unit):
        place = other.args[1]
        if covers(rows, columns) or covers(rows - 1, place):
            return (Letter(Unit(rows, place)),), at_index(body, place)
        return ((Letter(Unit(rows, 0)),), sp.S.Zero) if covers(place, rows) else None
    entry = _entries_of(other)
    if entry is None or not covers(columns, rows) or second.power != 1:
        return None
    return _word_of(Entries(rows, body * entry)), sp.S.One


def _diagonal_and_rest(
    polynomial: Polynomial,
) -> tuple[Diagonal, dict[tuple[Word, Word], sp.Expr]] | None:
    """The diagonal part, and the coefficient of each column times a row, if that is all."""
    diagonal, rest = [], {}
    for word, coefficient in polynomial.terms.items():
        cut = next((k + 1 for k, letter in enumerate(word[:-1]) if letter.shape[1] == 1), None)
        if cut:
            rest[word[:cut], word[cut:]] = coefficient
        elif all(isinstance(x.base, Diagonal) and x.shape == polynomial.shape for x in word):
            diagonal.append(coefficient * sp.Mul(*(x.base.body**x.power for x in word)))
        else:
            return None
    if not diagonal or len({column for column, _ in rest}) > _HIGHEST_RANK:
        return None
    return Diagonal(*polynomial.shape, sp.Add(*diagonal)), rest


def _with_squares_of_ones(word: Sequence[Letter]) -> Word:
    letters: list[Letter] = []
    for letter in word:
        is_row_of_ones = letter.transposed and isinstance(letter.base, sp.OneMatrix)
        if is_row_of_ones and letters[-1:] == [Letter(letter.base)]:
            letters[-1] = Letter(sp.OneMatrix(letter.base.rows, letter.base.rows))
        else:
            letters.append(letter)
    return tuple(letters)
