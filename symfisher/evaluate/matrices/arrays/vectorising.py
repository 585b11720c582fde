"""From matrices, entries and sums over an index to the operations of `nodes`."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import reduce, singledispatchmethod
from typing import Any

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix.definite import PositiveDefinite, Rank
from symfisher.algebra.matrix.entrywise.nodes import INDEX, Diagonal, Entries
from symfisher.algebra.matrix.nodes import Data, Packed, RealForm, Unvec, Vec, Written, product
from symfisher.algebra.matrix.pencil import Eigenvalues, Least
from symfisher.algebra.matrix.structured import AR1, Tridiagonal
from symfisher.algebra.matrix.words import Words, hide_matrices
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.parts import parts
from symfisher.algebra.scalar.sequences import size_of
from symfisher.derive.matrix.definitions import auxiliary_domain
from symfisher.errors import NotPortableError
from symfisher.evaluate.domain import from_zero
from symfisher.evaluate.matrices.arrays import nodes as on
from symfisher.evaluate.matrices.arrays.nodes import rank_of, symbol_of_rank
from symfisher.evaluate.matrices.stable import with_weights_joined
from symfisher.evaluate.matrices.structure import Bands, Facts, Formed, Matrix, Structure, turned
from symfisher.program.matrices import OF_MATRICES, BeyondRounding, SameShape
from symfisher.program.patterns import entry_of
from symfisher.result import Alias, Result

_ROW, _COLUMN = sp.symbols("i j", cls=sp.Dummy, integer=True)
_MOST_DATA = 400
Grid = Mapping[sp.Basic, sp.Expr]
"""The array of the values that each running index takes."""


def vectorised(
    result: Result,
    exprs: Sequence[sp.Basic],
    sizes: Mapping[sp.Basic, int],
    most_rows: float = math.inf,
) -> tuple[list[sp.Basic], list[Alias]]:
    """Writes values or conditions of the result, and gives the named parts that they use.

    Their sequences count from 0. `sizes` has typical values. No square with over `most_rows`
    rows is formed.
    """
    where = from_zero(result.where, result)
    aliases = {d.symbol: d.expr for d in where if isinstance(d, Alias)}
    if len(aliases) < len(where):
        raise NotPortableError("it holds the root of an equation among its arrays")
    definite = {c.args[0] for c in exprs if isinstance(c, PositiveDefinite)}
    facts = Facts(Words(result.domain + auxiliary_domain(where)), definite, sizes)
    write = _Vectorising(facts, aliases, result.index and size_of(result.index), most_rows)
    return list(map(write, exprs)), [Alias(*x) for x in write.named.items()]


class Innovations(SameShape):
    """The bidiagonal L for which Lᵀ L is the inverse of an AR(1) matrix."""


def as_symbol(x: sp.Basic) -> sp.Symbol:
    """Gives the symbol that stands for a declared or named array."""
    if isinstance(x, sp.IndexedBase):
        return symbol_of_rank(1, x.name, **{"real": True} | x.assumptions0)
    return symbol_of_rank(_rank(x), x.name, real=True) if x.is_Matrix else x


def _rank(matrix: Matrix) -> int:
    return sum(size != 1 for size in matrix.shape)


def _unknown(node: sp.Basic) -> NotPortableError:
    return NotPortableError(f"there is no operation on arrays for its {type(node).__name__}")


def _nested() -> NotPortableError:
    return NotPortableError("each term of one of its sums needs an array of its own")


def _transposed(x: sp.Expr) -> sp.Expr:
    if rank_of(x) < 2:
        return x
    return x.args[0] if isinstance(x, on.transposed) else on.transposed(x)


def _filled(x: sp.Expr, *shape: sp.Expr) -> sp.Expr:
    """Repeats a scalar, and leaves an array as it is."""
    sizes = [size for size in shape if size != 1]
    return x if rank_of(x) or not sizes else (on.filled if sizes[1:] else on.repeated)(x, *sizes)


def apart(x: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Splits a product into its scalars and its arrays, without any that is all ones."""
    factors = (
        f.args[0] if isinstance(f, on.repeated | on.filled) else f for f in sp.Mul.make_args(x)
    )
    arrays, scalars = sp.sift(factors, lambda f: rank_of(f) > 0, binary=True)
    return sp.Mul(*scalars), sp.Mul(*arrays)


def _total(x: sp.Expr, count: sp.Expr) -> sp.Expr:
    scale, terms = apart(x)
    return scale * (count if terms == 1 else on.total(terms))


def _split_whitening(expr: sp.Basic) -> sp.Basic:
    """Puts Lᵀ L for the inverse of an AR(1) matrix between two factors."""
    changes = {}
    for x in expr.atoms(sp.MatMul):
        scale, factors = x.as_coeff_matrices()
        inner = [f for f in factors[1:-1] if isinstance(f, sp.Inverse) and isinstance(f.arg, AR1)]
        if len(inner) == 1 and len(factors) == 3:
            root = Innovations(inner[0].arg)
            changes[x] = sp.MatMul(scale, factors[0], sp.Transpose(root), root, factors[2])
    return replace_symbols(expr, changes)


class _Vectorising:
    """Raises NotPortableError for what it cannot write, or a square with over `most_rows` rows.

    `named` collects the meanings of the named parts that were met, in order.
    """

    def __init__(
        self,
        facts: Facts,
        aliases: Mapping[sp.Basic, sp.Basic],
        length: sp.Expr | None,
        most_rows: float = math.inf,
    ) -> None:
        self._aliases = {
            name: _split_whitening(with_weights_joined(x)) for name, x in aliases.items()
        }
        self._facts, self._structure = facts, Structure(facts, self._aliases)
        self._length, self._most_rows = length, most_rows
        self._known: dict[sp.Basic, sp.Expr] = {}
        self.named: dict[sp.Symbol, sp.Expr] = {}

    def __call__(self, expr: sp.Basic) -> sp.Basic:
        return self._value(_split_whitening(with_weights_joined(expr)))

    def _value(self, expr: Any) -> sp.Expr:
        if (expr := sp.S(expr)) not in self._known:
            if expr in self._aliases:
                self.named[as_symbol(expr)] = self._value(self._aliases[expr])
                self._known[expr] = as_symbol(expr)
            else:
                self._known[expr] = self._matrix(expr) if expr.is_Matrix else self._scalar(expr, {})
        return self._known[expr]

    def _scalar(self, expr: sp.Basic, grid: Grid) -> sp.Basic:
        if grid and not self._depends(expr, grid):
            return self._value(expr)
        if expr in grid or expr in self._aliases:
            return grid[expr] if expr in grid else self._scalar(self._aliases[expr], grid)
        if isinstance(expr, MatrixElement | sp.Indexed):
            return self._element(expr, grid)
        if isinstance(expr, sp.Sum) and len(grid) == len(expr.limits) == 1:
            return self._inner_sum(expr, grid)
        is_logdet = isinstance(expr, sp.log) and isinstance(expr.args[0], sp.Determinant)
        if is_logdet or isinstance(expr, (*OF_MATRICES, PositiveDefinite, sp.Sum, sp.Product)):
            if grid:
                raise _nested()
            return self._logdet(expr.args[0].arg) if is_logdet else self._reduced(expr)
        if isinstance(expr, sp.Integral | sp.Derivative | sp.Subs):
            raise NotPortableError("it holds an integral or a derivative among its arrays")
        args = tuple(self._scalar(x, grid) if grid else self._value(x) for x in expr.args)
        if args == expr.args:
            return expr
        is_held = expr.is_Relational or isinstance(expr, sp.Piecewise | sp.KroneckerDelta)
        return expr.func(*args, evaluate=False) if is_held else expr.func(*args)

    def _depends(self, expr: sp.Basic, grid: Grid) -> bool:
        free = expr.free_symbols
        named = (self._aliases[x] for x in free & self._aliases.keys())
        return not free.isdisjoint(grid) or any(self._depends(x, grid) for x in named)

    def _element(self, node: MatrixElement | sp.Indexed, grid: Grid) -> sp.Expr:
        parent, *indices = node.args
        if self._depends(parent, grid):
            raise _nested()
        shape = parent.shape if parent.is_Matrix else (self._length,)
        is_diagonal = parent.is_MatMul and len({*indices}) == len({*shape}) == 1 and 1 not in shape
        if is_diagonal and grid.get(indices[0]) == on.places(shape[0]):
            return self._diagonal(parent)
        if parent in self._aliases and not parent.is_Matrix:
            shape = self._aliases[parent].shape[:1]
        array = (
            self._value(parent)
            if parent.is_Matrix or parent in self._aliases
            else as_symbol(parent)
        )
        pairs = zip(indices, shape, strict=True)
        axes = [(self._scalar(i, grid), n) for i, n in pairs if n != 1 or not parent.is_Matrix]
        if not axes or (len(axes) == 1 and axes[0][0] == on.places(axes[0][1])):
            return array
        if axes[0][0] == on.places(axes[0][1]) and not rank_of(axes[1][0]):
            return on.column(array, axes[1][0])
        return (on.entry if axes[1:] else on.item)(array, *(i for i, _ in axes))

    def _diagonal(self, whole: sp.MatMul) -> sp.Expr:
        """That of a product, such as the leverages, from two halves that meet where it is thin."""
        scale, factors = self._structure.factors(whole)
        cuts = reversed(range(1, len(factors)))
        if (cut := min(cuts, key=lambda k: self._facts.size(factors[k].rows), default=0)) == 0:
            return on.diagonal(self._value(whole))
        flipped, inner = [turned(x) for x in reversed(factors[cut:])], factors[cut].rows
        both = self._chain(factors[:cut]) * self._chain(flipped)
        return self._value(scale) * (both if inner == 1 else on.matmul(both, on.repeated(1, inner)))

    def _inner_sum(self, total: sp.Sum, grid: Grid) -> sp.Expr:
        """Where only powers of entries hold both indices, it is those powers times a vector."""
        ((i, places),), ((j, first, last),) = grid.items(), total.limits
        count, rest = last + 1, {j: on.places(last + 1)}
        plain, back = hide_matrices(total.function)
        own = {mask: x for mask, x in back.items() if i in x.free_symbols and j in x.free_symbols}
        is_whole = isinstance(places, on.places) and first == 0 and 1 not in (count, *places.args)
        tables = {}
        for mask, x in own.items():
            if is_whole and isinstance(x, MatrixElement) and {*x.indices} == {i, j}:
                table = x.parent if x.i == i else sp.Transpose(x.parent)
                if table.shape == (places.args[0], count) and not self._depends(
                    table, rest | {**grid}
                ):
                    tables[mask] = self._value(table)
        if not own or len(tables) < len(own):
            raise _nested()
        moving = [j, *(mask for mask, x in back.items() if j in x.free_symbols)]
        terms = []
        for part, outer in parts(plain, moving).items():
            weight, coupled = part.as_independent(*own, as_Add=False)
            weight = weight.xreplace(back)
            if self._depends(weight, grid) or not coupled.free_symbols <= {*own}:
                raise _nested()
            weights = self._scalar(weight, rest)
            if coupled == 1:
                summed = _total(weights, count)
            else:
                summed = on.matmul(coupled.xreplace(tables), _filled(weights, count))
            terms.append(self._scalar(outer.xreplace(back), grid) * summed)
        return sp.Add(*terms)

    def _entries(self, body: sp.Expr, size: sp.Expr) -> sp.Expr:
        """Gives a scalar if the body is the same in each place."""
        return self._scalar(body, {INDEX: sp.S.Zero if size == 1 else on.places(size)})

    @singledispatchmethod
    def _reduced(self, node: sp.Basic) -> sp.Basic:
        raise _unknown(node)

    @_reduced.register
    def _(self, node: sp.Sum) -> sp.Expr:
        *others, (index, first, last) = node.limits
        if others[1:] or not ((count := last - first + 1).is_nonnegative and count.is_finite):
            raise _unknown(node)
        body = sp.Sum(node.function, *others) if others else node.function
        return _total(self._scalar(body, {index: first + on.places(count)}), count)

    @_reduced.register
    def _(self, node: sp.Trace) -> sp.Expr:
        scale, factors = self._structure.factors(node.arg)
        sizes = [self._facts.size(x.rows) for x in factors]
        ranks = [(n, not isinstance(x, sp.Inverse)) for n, x in zip(sizes, factors, strict=True)]
        start = ranks.index(min(ranks))
        matrix = product(*factors[start:], *factors[:start])
        if matrix.rows != 1 and (bands := self._structure.bands(matrix)):
            return self._value(scale) * _total(self._entries(bands[0], matrix.rows), matrix.rows)
        found = self._value(matrix)
        return self._value(scale) * (on.trace(found) if rank_of(found) else found)

    @_reduced.register
    def _(self, node: sp.Determinant) -> sp.Expr:
        return on.det(self._value(node.arg)) if _rank(node.arg) else self._value(node.arg)

    @_reduced.register
    def _(self, node: Rank) -> sp.Expr:
        (matrix,), size = node.args, node.args[0].rows
        values = self._value(BeyondRounding(Eigenvalues(matrix, sp.Identity(size))))
        return _total(sp.Abs(sp.sign(values), evaluate=False), size)

    @_reduced.register
    def _(self, node: Least) -> sp.Expr:
        value, test, ((index, first, last), *others) = node.args
        if others or not test.is_positive:
            raise _unknown(node)
        count = last - first + 1
        return on.smallest(_filled(self._scalar(value, {index: first + on.places(count)}), count))

    def _logdet(self, matrix: Matrix) -> sp.Expr:
        if (simpler := self._structure.logdet_by_parts(matrix)) is not None:
            return self._value(simpler)
        return (on.logdet if _rank(matrix) else sp.log)(self._value(matrix))

    @_reduced.register
    def _(self, node: PositiveDefinite) -> sp.Basic:
        (matrix,), size = node.args, node.args[0].rows
        margins = []
        if size == 1:
            margins = [self._value(matrix)]
        elif isinstance(matrix, sp.MatrixBase) and size == 2:
            a, b, _, d = map(self._value, matrix)
            margins = [a, a * d - b**2]
        elif isinstance(matrix, AR1):
            return sp.Or(sp.Lt(self._value(matrix.rho) ** 2, 1), sp.Lt(size, 2), evaluate=False)
        elif (bands := self._structure.bands(matrix)) and bands[1] == 0:
            margins = [on.smallest(_filled(self._entries(bands[0], size), size))]
        elif bands:
            margins = [on.banded_definite(*self._bands(size, *bands))]
        margins = margins or [on.definite(self._value(matrix))]
        return sp.And(*(sp.Gt(x, 0, evaluate=False) for x in margins), evaluate=False)

    def _bands(self, size: sp.Expr, middle: sp.Expr, side: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        if INDEX in side.free_symbols:
            raise NotPortableError("the side of one of its tridiagonal matrices varies")
        return _filled(self._entries(middle, size), size), self._value(side)

    def _require_room(self, matrix: Matrix) -> None:
        if min(map(self._facts.size, matrix.shape)) > self._most_rows:
            raise NotPortableError("one of its matrices is too large to form")

    @singledispatchmethod
    def _matrix(self, node: Matrix) -> sp.Expr:
        """Makes a matrix that has no rule of its own, from the formula for its entries."""
        self._require_room(node)
        rows, columns = node.shape
        i, j = (sp.S.Zero if n == 1 else k for k, n in ((_ROW, rows), (_COLUMN, columns)))
        if (body := entry_of(node, i, j)).has(node):
            raise _unknown(node)
        grid = dict.fromkeys((_ROW, _COLUMN), on.places(rows * columns))
        if _rank(node) == 2:
            grid = {_ROW: on.row_places(rows, columns), _COLUMN: on.column_places(rows, columns)}
        return _filled(self._scalar(body, grid), rows, columns)

    @_matrix.register
    def _(self, node: sp.MatrixSymbol) -> sp.Expr:
        return as_symbol(node)

    @_matrix.register(Written)
    @_matrix.register(Formed)
    def _(self, node: Matrix) -> sp.Expr:
        return self._value(node.args[0])

    @_matrix.register
    def _(self, node: RealForm | Packed) -> sp.Expr:
        return self._value(node.in_blocks)

    @_matrix.register
    def _(self, node: BeyondRounding) -> sp.Expr:
        size = sp.Abs(x := self._value(node.args[0]))
        noise = -(2 + sp.sqrt(node.rows)) * on.smallest(-size) / (5 * 10**14) if rank_of(x) else 0
        return sp.Piecewise((x, sp.Gt(size, noise, evaluate=False)), (0, True), evaluate=False)

    @_matrix.register
    def _(self, node: sp.Transpose | sp.Adjoint) -> sp.Expr:
        return _transposed(self._value(node.args[0]))

    @_matrix.register
    def _(self, node: Entries) -> sp.Expr:
        return _filled(self._entries(node.body, node.rows), node.rows)

    @_matrix.register
    def _(self, node: sp.Identity | Diagonal | Bands) -> sp.Expr:
        self._require_room(node)
        if (size := node.rows) != node.cols:
            raise NotPortableError("it holds a diagonal matrix that is not square")
        if isinstance(node, Bands):
            return self._applied(node, on.eye(size), size)
        body = sp.S.One if node.is_Identity else self._entries(node.body, size)
        return on.diag(body) if rank_of(body) else body * (1 if size == 1 else on.eye(size))

    @_matrix.register
    def _(self, node: Data) -> sp.Expr:
        if node.rows * node.cols > _MOST_DATA:
            raise NotPortableError("it holds a large table of numbers")
        return self._value(sp.ImmutableMatrix(node.values.tolist()).applyfunc(sp.Rational))

    @_matrix.register
    def _(self, node: sp.ImmutableMatrix) -> sp.Expr:
        entries = list(map(self._value, node))
        if _rank(node) == 2:
            return on.rows(*(on.row(*map(self._value, row)) for row in node.tolist()))
        return on.vector(*entries) if entries[1:] else entries[0]

    @_matrix.register
    def _(self, node: sp.BlockMatrix) -> sp.Expr:
        if _rank(node) < 2 or len(node.blocks) == 1:
            cells = list(map(self._value, node.blocks))
            return on.joined(*cells) if cells[1:] else cells[0]
        rows = (on.beside(*map(self._with_two_axes, row)) for row in node.blocks.tolist())
        return on.blocks(*rows)

    def _with_two_axes(self, matrix: Matrix) -> sp.Expr:
        x = self._value(matrix)
        if rank_of(x) == 1:
            return on.as_row(x) if matrix.rows == 1 else on.as_column(x)
        return x if rank_of(x) else on.rows(on.row(x))

    @_matrix.register
    def _(self, node: sp.KroneckerProduct) -> sp.Expr:
        self._require_room(node)
        found = reduce(on.kron, map(self._with_two_axes, node.args))
        return found if _rank(node) == 2 else on.vec(found) if _rank(node) else on.total(found)

    @_matrix.register
    def _(self, node: Vec | Unvec) -> sp.Expr:
        x = self._value(node.args[0])
        if rank_of(x) == _rank(node):
            return x
        return on.vec(x) if isinstance(node, Vec) else on.unvec(x, node.rows)

    @_matrix.register
    def _(self, node: Eigenvalues) -> sp.Expr:
        top, bottom = map(self._value, node.args)
        return on.eigenvalues(top, bottom) if rank_of(top) else top / bottom

    @_matrix.register
    def _(self, node: sp.MatAdd) -> sp.Expr:
        terms = (sp.Mul(*apart(self._value(x))) for x in node.args)
        return _filled(sp.Add(*terms), *node.shape)

    @_matrix.register
    def _(self, node: sp.MatPow) -> sp.Expr:
        base, exponent = node.base, node.exp
        if node.rows == 1:
            return self._value(base) ** self._value(exponent)
        if not (exponent.is_Rational and exponent.q <= 2 and 0 < abs(exponent.p) <= 8):
            raise _unknown(node)
        if exponent == -1 and (simpler := self._structure.inverted(base)) is not None:
            return self._value(simpler)
        if exponent in (-1, sp.S.Half):
            return (on.inverse if exponent == -1 else on.square_root)(self._value(base))
        if exponent.q == 2:
            return self._value(sp.MatPow(sp.MatPow(base, sp.S.Half), exponent.p))
        return self._chain([base if exponent > 0 else sp.Inverse(base)] * abs(exponent.p))

    @_matrix.register
    def _(self, node: sp.MatMul) -> sp.Expr:
        scale, factors = self._structure.factors(node)
        return self._value(scale) * self._chain(factors)

    def _chain(self, factors: Sequence[Matrix]) -> sp.Expr:
        """Starts where the product is narrowest, and works outwards."""
        if len(factors) == 1:
            return self._value(factors[0])
        whole, flipped = sp.MatMul(*factors), [turned(x) for x in reversed(factors)]
        sizes = [self._facts.size(n) for n in (whole.rows, *(x.cols for x in factors))]
        cut = min(reversed(range(len(sizes))), key=sizes.__getitem__)
        half, middle = len(factors) // 2, factors[len(factors) // 2]
        if 0 < cut < len(factors):
            self._require_room(whole)
        elif flipped == list(factors) and not len(factors) % 2:
            return self._gram(factors[half:], sp.S.One)
        elif flipped == list(factors) and isinstance(middle, Diagonal):
            return self._gram(factors[half + 1 :], self._entries(middle.body, middle.rows))
        elif roots := [k for k, x in enumerate(factors) if k and isinstance(x, Innovations)]:
            cut = roots[0]
        elif cut:
            return self._multiplied(factors[:-1], self._value(factors[-1]), whole.cols)
        else:
            return _transposed(self._chain(flipped))
        left, right = _transposed(self._chain(flipped[-cut:])), self._chain(factors[cut:])
        return self._times(left, right, whole.rows, factors[cut].rows, whole.cols)

    def _gram(self, factors: Sequence[Matrix], weight: sp.Expr) -> sp.Expr:
        x, (scale, weight), inner = self._chain(factors), apart(weight), factors[0].rows
        if factors[-1].cols == 1:
            return scale * _total(weight * sp.Mul(*apart(x)) ** 2, inner)
        if inner == 1:
            return scale * on.outer(x, x)
        return scale * (on.gram(x) if weight == 1 else on.weighted_gram(x, weight))

    def _times(self, left: sp.Expr, right: sp.Expr, *sizes: sp.Expr) -> sp.Expr:
        """`sizes` are those of the rows, of the inner axis, and of the columns."""
        if sizes[1] == 1:
            return on.outer(left, right) if rank_of(left) and rank_of(right) else left * right
        if sizes[0] == sizes[2] == 1:
            return _total(left * right, sizes[1])
        if isinstance(left, on.transposed) and sizes[2] == 1:
            return on.matmul(right, left.args[0])
        return on.matmul(left, right)

    def _multiplied(self, factors: Sequence[Matrix], x: sp.Expr, width: sp.Expr) -> sp.Expr:
        for factor in reversed(factors):
            scale, parts = self._structure.factors(factor)
            for part in reversed(parts):
                x = self._applied(part, x, width)
            x *= self._value(scale)
        return x

    def _applied(self, matrix: Matrix, x: sp.Expr, width: sp.Expr) -> sp.Expr:
        """Multiplies an array that has `width` columns by the matrix."""
        size, inverted = matrix.rows, matrix.arg if isinstance(matrix, sp.Inverse) else None
        if isinstance(matrix, sp.Identity | Diagonal) and size == matrix.cols:
            weight = sp.S.One if matrix.is_Identity else self._entries(matrix.body, size)
            return on.scaled_rows(weight, x) if rank_of(weight) and rank_of(x) == 2 else weight * x
        if size != 1:
            if isinstance(matrix, Innovations):
                return on.innovations(x, self._value(matrix.args[0].rho))
            if isinstance(matrix, Bands | Tridiagonal):
                bands = matrix.args[1:] if isinstance(matrix, Bands) else matrix.bands
                return on.banded(*self._bands(size, *bands), x)
            if isinstance(inverted, Bands):
                return on.banded_solve(*self._bands(*inverted.args), x)
            if inverted is not None and self._structure.inverted(inverted) is None:
                return on.solve(self._value(inverted), x)
        is_thin = self._facts.is_narrow(width, size)
        if isinstance(matrix, sp.MatAdd) and is_thin and self._structure.is_implicit(matrix):
            return sp.Add(*(self._multiplied([term], x, width) for term in matrix.args))
        return self._times(self._value(matrix), x, size, matrix.cols, width)
