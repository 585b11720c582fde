"""The normal form for diagonal matrices plus terms of rank one, which is closed under inversion."""

from __future__ import annotations

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.entrywise.calculus import sum_of_logs
from symfisher.algebra.matrix.entrywise.nodes import (
    INDEX,
    Diagonal,
    Entries,
    Indexwise,
    at_index,
    covers,
    entry_of,
    over_entries,
)
from symfisher.algebra.matrix.nodes import Direction, Unit, inner, product
from symfisher.algebra.matrix.words import (
    Letter,
    Rules,
    Word,
    Words,
    WordSum,
    hide_matrices,
    is_positive,
    mask_with_signs,
    monomial,
)
from symfisher.algebra.scalar.linear import inverse
from symfisher.algebra.scalar.parts import Parts, parts
from symfisher.algebra.scalar.tidy import length

_HIGHEST_RANK = 4
_HIGHEST_EXPANDED_POWER = 4
_MOST_WRITTEN_TERMS = 40


def _sum_over_entries(words: Words, expr: sp.Basic) -> sp.Expr | None:
    if isinstance(expr, sp.Product) and is_positive(expr.function, words.domain):
        return sp.exp(words.scalar(sum_of_logs(expr)))
    if isinstance(expr, sp.Sum) and _runs_over_entries(expr):
        ((index, _, last),) = expr.limits
        return _total(words, words.scalar(at_index(expr.function, INDEX, index)), last + 1)
    if isinstance(expr, sp.Sum) and not expr.has(sp.MatrixExpr):
        factor, term = expr.function.as_independent(*expr.variables, as_Add=False)
        return factor * sp.Sum(term, *expr.limits)
    return None if _named_column(expr) is None else expr


def _total(words: Words, body: sp.Expr, size: sp.Expr) -> sp.Expr:
    """A sum over the entries of directions becomes a product with them."""
    found = sum_over_index(body, size, words.domain)
    products = {s: _as_product(s) for s in found.atoms(sp.Sum)}
    return found.xreplace({s: words.scalar(x) for s, x in products.items() if x is not None})


def _term_by_term(words: Words, matrix: sp.MatrixExpr) -> WordSum | None:
    if isinstance(matrix, sp.OneMatrix) and 1 not in matrix.shape:
        column, row = (Letter(sp.OneMatrix(size, 1)) for size in matrix.shape)
        return monomial([column, row._replace(transposed=True)])
    if isinstance(matrix, sp.DiagMatrix) and matrix.args[0].cols == 1:
        return words.expand(Diagonal(*matrix.shape, entry_of(matrix.args[0])))
    if not isinstance(matrix, Indexwise):
        return None
    parts = separate_index(words.scalar(matrix.body), words.domain).items()
    terms = {_word_of(matrix.func(*matrix.args[:-1], part)): c for part, c in parts}
    return words.add(WordSum(matrix.shape, terms))


def _absorb_diagonal(words: Words, word: Word) -> tuple[Word, sp.Expr] | None:
    """Multiply a diagonal matrix into a neighbour whose entries are known."""
    for place, letter in enumerate(word):
        if not isinstance(letter.base, Diagonal):
            continue
        if letter.power != 1:
            raised = Diagonal(*letter.shape, letter.base.body**letter.power)
            return (*word[:place], Letter(raised), *word[place + 1 :]), sp.S.One
        for turned, start in ((False, place), (True, place - 1)):
            pair = word[start : start + 2] if start >= 0 else ()
            if len(pair) == 2 and (found := _applied(*words.reversed(pair) if turned else pair)):
                middle = words.reversed(found[0]) if turned else found[0]
                return (*word[:start], *middle, *word[start + 2 :]), found[1]
    return None


def _by_woodbury(words: Words, polynomial: WordSum) -> WordSum | None:
    """(D + U M V)⁻¹ = D⁻¹ - D⁻¹ U M (1 + V D⁻¹ U M)⁻¹ V D⁻¹: for rank one, Sherman-Morrison."""
    if not (parts := _diagonal_and_rest(polynomial)):
        return None
    diagonal, rest = parts
    back = words.expand(Diagonal(*diagonal.shape, 1 / words.tidy(diagonal.body)))
    if not rest:
        return back
    columns, rows = (list(dict.fromkeys(pair[side] for pair in rest)) for side in (0, 1))
    weights = sp.Matrix([[rest.get((u, v), 0) for v in rows] for u in columns])
    lefts = [words.multiply(back, monomial(u)) for u in columns]
    rights = [words.multiply(monomial(v), back) for v in rows]
    overlaps = [[words.trace(words.multiply(monomial(v), u)) for u in lefts] for v in rows]
    small = sp.eye(len(rows)) + sp.Matrix(overlaps) * weights
    plain, meanings = mask_with_signs(sp.Tuple(*small), words.domain)
    if (found := inverse(sp.Matrix(*small.shape, list(plain)), words.domain)) is None:
        raise ZeroDivisionError("A singular matrix has no inverse.")
    core = weights * found.xreplace(meanings)
    corrections = (
        words.multiply(u, v).times(-core[a, b])
        for a, u in enumerate(lefts)
        for b, v in enumerate(rights)
    )
    return words.add(back, *corrections)


def _inner_product(words: Words, word: Word) -> sp.Expr | None:
    if len(word) == 1:
        base = word[0].base
        entry = base.body if isinstance(base, Diagonal) else _entries_of(base)
        return None if entry is None else at_index(entry, 0) ** word[0].power
    if len(word) != 2 or word[0].shape[1] == 1:
        return None
    first, second = sorted((x.base for x in word), key=lambda x: not isinstance(x, Unit))
    left, right = _entries_of(first), _entries_of(second)
    if isinstance(first, Unit) and right is not None:
        return at_index(right, first.args[1])
    if _has_direction(first) or _has_direction(second):
        left, right = (entry_of(x) if e is None else e for x, e in ((first, left), (second, right)))
    is_plain = all(isinstance(x, sp.MatrixSymbol) for x in (first, second))
    if left is None or right is None or is_plain:
        return None
    return _total(words, left * right, first.rows)


def _trace_of_diagonal(words: Words, word: Word) -> sp.Expr | None:
    base, power, _ = word[0]
    is_diagonal = len(word) == 1 and isinstance(base, Diagonal)
    return _total(words, base.body**power, base.rows) if is_diagonal else None


def _with_one_diagonal(words: Words, polynomial: WordSum) -> sp.MatrixExpr | None:
    """Add up the diagonal terms entry by entry, if that is shorter."""
    own = {
        w: c for w, c in polynomial.terms.items() if len(w) == 1 and isinstance(w[0].base, Diagonal)
    }
    if not any(word[0].base.body.has(sp.Add) for word in own):
        return None
    body = sp.Add(*(c * w[0].base.body ** w[0].power for w, c in own.items()))
    if length(short := words.tidy(body)) >= length(body):
        return None
    terms = {word: c for word, c in polynomial.terms.items() if word not in own}
    terms[Letter(Diagonal(*polynomial.shape, short)),] = sp.S.One
    return WordSum(polynomial.shape, terms).expr


# Under these, diagonal matrices, vectors of entries and the matrix of ones multiply out.
ENTRYWISE_RULES = Rules(
    scalars=(_sum_over_entries,),
    matrices=(_term_by_term,),
    products=(_absorb_diagonal,),
    inverses=(_by_woodbury,),
    inner_products=(_inner_product,),
    traces=(_trace_of_diagonal,),
    spellings=(_with_one_diagonal,),
)


def _runs_over_entries(series: sp.Sum) -> bool:
    """Whether it starts at 0, and has entries at its index but no sum that depends on it."""
    (index, first, _), *outer = series.limits
    moving = [x for x in hide_matrices(series.function)[1].values() if index in x.free_symbols]
    is_plain = not outer and first == 0 and INDEX.name not in map(str, series.free_symbols)
    is_constant = index not in series.function.free_symbols
    return is_plain and (is_constant or {type(x) for x in moving} == {MatrixElement})


def _named_column(entry: sp.Basic) -> sp.MatrixSymbol | None:
    """The vector of which this is an entry."""
    is_named = isinstance(entry, MatrixElement) and isinstance(entry.parent, sp.MatrixSymbol)
    return entry.parent if is_named and entry.parent.cols == 1 != entry.parent.rows else None


def _direction_entries(body: sp.Expr) -> list[MatrixElement]:
    factors = (x for x in sp.Mul.make_args(body) if _named_column(x) is not None)
    return [x for x in factors if isinstance(x.parent, Direction) and x.i == INDEX]


def _has_direction(vector: sp.MatrixExpr) -> bool:
    return isinstance(vector, Entries) and bool(_direction_entries(vector.body))


def _as_product(series: sp.Sum) -> sp.Expr | None:
    """Σ g[i] u[i] v[i] = uᵀ diag(g) v, for the first two directions; one may be missing."""
    entries, size = _direction_entries(series.function), series.limits[0][2] + 1
    if not entries or any(entry.parent.rows != size for entry in entries):
        return None
    left, right, *_ = (*(entry.parent for entry in entries), sp.OneMatrix(size, 1))
    weights = Diagonal(size, size, series.function / sp.Mul(*entries[:2]))
    return inner(left, product(weights, right))


def _entries_of(vector: sp.MatrixExpr) -> sp.Expr | None:
    """Entry INDEX of a column. A direction has none, so that forms stay products with it."""
    if vector.cols != 1 or INDEX in vector.free_symbols:
        return None
    if isinstance(vector, Entries | sp.OneMatrix):
        return vector.body if isinstance(vector, Entries) else sp.S.One
    is_named = isinstance(vector, sp.MatrixSymbol) and not isinstance(vector, Direction)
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
    polynomial: WordSum,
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


def separate_index(body: sp.Expr, domain: Domain) -> Parts:
    """Return the factor, free of the index, of each function of the index in `body`."""
    plain, back = mask_with_signs(body, domain)
    moving = [INDEX, *(mask for mask, atom in back.items() if INDEX in atom.free_symbols)]
    terms = terms_in(sp.expand_log(plain), moving)
    return {part.xreplace(back): c.xreplace(back) for part, c in terms.items() if c != 0}


def terms_in(expr: sp.Expr, moving: list[sp.Basic]) -> Parts:
    return parts(expr, moving, highest_power=_HIGHEST_EXPANDED_POWER)


def sum_over_index(body: sp.Expr, size: sp.Expr, domain: Domain) -> sp.Expr:
    """Return the sum of `body` over the first `size` values of the index."""
    terms = separate_index(body, domain).items()
    return sp.Add(*(coefficient * _sum_of_part(part, size, domain) for part, coefficient in terms))


def _sum_of_part(part: sp.Expr, size: sp.Expr, domain: Domain) -> sp.Expr:
    if part == 1:
        return size
    is_written = part.has(sp.ImmutableMatrix, sp.KroneckerDelta) or size == 1
    if is_written and size.is_Integer and size <= _MOST_WRITTEN_TERMS:
        return sp.Add(*(at_index(part, place) for place in range(size)))
    entries = [x for x in hide_matrices(part)[1].values() if INDEX in x.free_symbols]
    if entries and all(isinstance(x, MatrixElement) and x.parent.rows == size + 1 for x in entries):
        return _sum_of_part(part, size + 1, domain) - at_index(part, size)
    for matrix in domain.matrices:
        is_whole = matrix.within.has_fixed_total and matrix.symbol.rows == size
        if is_whole and part == entry_of(matrix.symbol):
            return sp.S.One if matrix.total is None else matrix.total
    return over_entries(part, size)
