"""Values of expressions in matrices at one point, entry by entry and to many digits."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce, singledispatchmethod
from typing import Any

import sympy as sp
from flint import acb, arb, arb_mat
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix import nodes
from symfisher.algebra.matrix.definite import PositiveDefinite
from symfisher.algebra.matrix.entrywise.nodes import Indexwise
from symfisher.algebra.matrix.equations import MatrixRoot
from symfisher.algebra.matrix.pencil import Eigenvalues, Interior, Least, approximated
from symfisher.algebra.matrix.structured import AR1, Banded, Circulant
from symfisher.check.effort import Budget
from symfisher.check.matrices import numbers
from symfisher.check.matrices.numbers import STEP, Outside, TooSmall, Value, real, table
from symfisher.result import Alias, Definition

MOST_ROWS = 160
_RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class At:
    """A point: values for symbols, and definitions for auxiliary ones. Call it on expressions."""

    def __init__(
        self, values: Mapping[sp.Basic, Value], work: Budget, where: Sequence[Definition] = ()
    ) -> None:
        self.values, self.work, self.where = dict(values), work, tuple(where)
        self._known: dict[sp.Basic, Any] = dict(values)

    def moved(self, changes: Mapping[sp.Basic, Value]) -> At:
        return At({**self.values, **changes}, self.work, self.where)

    def defining(self, where: Sequence[Definition]) -> At:
        defined = {symbol for definition in where for symbol in definition.meanings}
        return At({s: x for s, x in self.values.items() if s not in defined}, self.work, where)

    def along(self, directions: Mapping[sp.Basic, Value], length: arb) -> At:
        return self.moved({s: self(s) + step * length for s, step in directions.items()})

    def slope(self, function: Callable[[At], Value], directions: Mapping[sp.Basic, Value]) -> Value:
        """A directional derivative, by a central difference."""
        step = numbers.step()
        ahead, behind = (function(self.along(directions, arb(h))) for h in (step, -step))
        return (ahead - behind) / (2 * step)

    def curvature(
        self,
        function: Callable[[At], Value],
        first: Mapping[sp.Basic, Value],
        second: Mapping[sp.Basic, Value],
    ) -> Value:
        return self.slope(lambda near: near.slope(function, second), first)

    def integer(self, expr: sp.Expr) -> int:
        return round(float(real(self(sp.S(expr)))))

    def shape(self, matrix: sp.MatrixExpr) -> tuple[int, int]:
        rows, columns = map(self.integer, matrix.shape)
        if min(rows, columns) < 1:
            raise TooSmall
        self.work.spend(rows * columns / 8 if max(rows, columns) <= MOST_ROWS else float("inf"))
        return rows, columns

    def contains(self, domain: Domain) -> bool:
        """Whether the point lies in the domain, as far as its open conditions go."""
        return all(map(self, domain.conditions)) and all(
            numbers.lies_in(self(matrix.symbol), matrix.within) for matrix in domain.matrices
        )

    def __call__(self, expr: sp.Basic) -> Any:
        if expr not in self._known:
            self.work.spend(1)
            self._known[expr] = self._value(expr)
        return self._known[expr]

    @singledispatchmethod
    def _value(self, node: sp.Basic) -> Any:
        if node.is_Rational:
            return arb(node.p) / node.q
        if node in (sp.true, sp.false):
            return bool(node)
        if isinstance(node, sp.Symbol | sp.MatrixSymbol | sp.IndexedBase):
            return self._defined(node)
        if node.is_Matrix:
            return table(*self.shape(node), self._entries(node))
        if isinstance(node, sp.CRootOf):
            return self(approximated(node))
        if node.is_Atom:
            return numbers.from_sympy(node)
        return numbers.apply(node.func, [self(arg) for arg in node.args])

    def _defined(self, symbol: sp.Basic) -> Value:
        definition = next(d for d in self.where if symbol in d.meanings)
        if isinstance(definition, Alias):
            return self(definition.expr)
        from symfisher.check.matrices.roots import root_of  # it moves points of this class

        assert isinstance(definition, MatrixRoot)
        self._known.update(root_of(definition, self))
        return self._known[symbol]

    def _entries(self, node: sp.MatrixExpr) -> Callable[[int, int], Any]:
        """The rule for the entries of a matrix that is not made by arithmetic."""
        rows = self.integer(node.rows)
        if isinstance(node, sp.Identity | sp.ZeroMatrix | sp.OneMatrix):
            is_one = isinstance(node, sp.OneMatrix)
            return lambda i, j: int(is_one or (i == j and isinstance(node, sp.Identity)))
        if isinstance(node, Banded):
            bands = [*(real(self(band)) for band in node.bands), *[0] * rows]
            reach = rows if isinstance(node, Circulant) else 2 * rows
            return lambda i, j: bands[min(abs(i - j), reach - abs(i - j))]
        if isinstance(node, AR1):
            return lambda i, j: real(self(node.rho)) ** abs(i - j)
        if isinstance(node, nodes.Unit):
            place = self._place(node.args[1], rows)
            return lambda i, j: int(i == place)
        if isinstance(node, nodes.Vec | nodes.Unvec):
            source = self(node.args[0])
            stacked = source.transpose().entries()
            return lambda i, j: stacked[i + j * rows]
        if isinstance(node, nodes.ByEntries) and not isinstance(node, Indexwise):
            return numbers.rearrangement(node, [self.integer(size) for size in node.args])
        if isinstance(node, sp.DiagMatrix):
            diagonal = self(node.args[0]).entries()
            return lambda i, j: diagonal[i] if i == j else 0
        if isinstance(node, sp.MatrixBase | nodes.Data):
            return lambda i, j: real(self(node[i, j]))
        row, column = sp.Dummy(integer=True), sp.Dummy(integer=True)
        entry = node[row, column]
        return lambda i, j: real(self._indexed({row: i, column: j})(entry))

    def _place(self, index: sp.Expr, size: int) -> int:
        place = self.integer(index)
        if not 0 <= place < size:
            raise TooSmall
        return place

    def _indexed(self, indices: Mapping[sp.Basic, int]) -> At:
        """With values for bound variables, on which no definition depends."""
        inner = self.moved({index: arb(value) for index, value in indices.items()})
        inner._known |= {
            s: self._known[s] for d in self.where for s in d.meanings if s in self._known
        }
        return inner

    def _over(self, ranges: Sequence[sp.Tuple], body: sp.Basic) -> Iterator[At]:
        for definition in self.where:
            for symbol in definition.meanings:
                if body.has(symbol):
                    self(symbol)
        spans = [range(self.integer(low), self.integer(high) + 1) for _, low, high in ranges]
        for place in itertools.product(*spans):
            yield self._indexed({limits[0]: i for limits, i in zip(ranges, place, strict=True)})

    @_value.register(sp.Add)
    def _sum(self, node: sp.Add) -> Value:
        return reduce(operator.add, map(self, node.args))

    @_value.register(sp.Mul)
    def _product(self, node: sp.Mul) -> Value:
        factors = [
            real(self(x)) if node.is_Matrix and not x.is_Matrix else self(x) for x in node.args
        ]
        return reduce(operator.mul, factors)

    _value.register(sp.MatAdd, _sum)
    _value.register(sp.MatMul, _product)

    @_value.register(sp.Pow)
    def _power(self, node: sp.Pow) -> Value:
        base = self(node.base)
        if node.exp.is_integer:
            return base ** self.integer(node.exp)
        return acb(base) ** self(node.exp)

    @_value.register(sp.MatPow)
    def _matrix_power(self, node: sp.MatPow) -> arb_mat:
        base = self(node.base)
        self.work.spend(base.nrows() ** 3 / 50)
        base = base if node.exp.is_Integer else numbers.square_root(base)
        return (numbers.inverse(base) if node.exp < 0 else base) ** abs(node.exp.p)

    @_value.register(sp.Transpose)
    def _transpose(self, node: sp.Transpose) -> arb_mat:
        return self(node.arg).transpose()

    @_value.register(sp.KroneckerProduct)
    def _kronecker(self, node: sp.KroneckerProduct) -> arb_mat:
        self.shape(node)
        return reduce(numbers.kronecker, map(self, node.args))

    @_value.register(sp.BlockMatrix)
    def _blocks(self, node: sp.BlockMatrix) -> arb_mat:
        grid = [[self(block).tolist() for block in row] for row in node.blocks.tolist()]
        return arb_mat([list(itertools.chain(*x)) for row in grid for x in zip(*row, strict=True)])

    @_value.register(sp.Trace)
    def _trace(self, node: sp.Trace) -> arb:
        return self(node.arg).trace()

    @_value.register(sp.Determinant)
    def _determinant(self, node: sp.Determinant) -> arb:
        return self(node.arg).det().mid()

    @_value.register(MatrixElement)
    def _entry(self, node: MatrixElement) -> arb:
        matrix = self(node.parent)
        return matrix[self._place(node.i, matrix.nrows()), self._place(node.j, matrix.ncols())]

    @_value.register(sp.Indexed)
    def _item(self, node: sp.Indexed) -> arb:
        return self(node.base)[self.integer(node.indices[0]), 0]

    @_value.register(sp.Sum)
    def _series(self, node: sp.Sum) -> Value:
        return sum((at(node.function) for at in self._over(node.limits, node)), arb(0))

    @_value.register(sp.Product)
    def _factors(self, node: sp.Product) -> Value:
        return reduce(operator.mul, (at(node.function) for at in self._over(node.limits, node)), 1)

    @_value.register(Least)
    def _least(self, node: Least) -> arb:
        value, test, ranges = node.args
        found = [real(at(value)) for at in self._over(ranges, node) if real(at(test)) > STEP]
        return min(found, default=arb.pos_inf())

    @_value.register(sp.Derivative)
    def _derivative(self, node: sp.Derivative) -> Value:
        *earlier, last = node.variables
        inner = sp.Derivative(node.expr, *earlier) if earlier else node.expr
        return self.slope(lambda near: near(inner), {last: arb(1)})

    @_value.register(Eigenvalues)
    def _eigenvalues(self, node: Eigenvalues) -> arb_mat:
        direction, base = map(self, node.args)
        return arb_mat([[x] for x in numbers.eigenvalues(numbers.inverse(base) * direction)])

    @_value.register(Interior)
    def _interior(self, node: Interior) -> arb:
        return numbers.definite_point(*map(self, node.args))

    @_value.register(sp.Piecewise)
    def _cases(self, node: sp.Piecewise) -> Value:
        for value, condition in node.args:
            if self(condition):
                return self(value)
        raise Outside

    @_value.register(sp.Rel)
    def _relation(self, node: sp.Rel) -> bool:
        left, right = real(self(node.lhs)), real(self(node.rhs))
        if node.rel_op in ("==", "!="):
            return bool(abs(left - right) < STEP) == (node.rel_op == "==")
        is_tie = abs(left - right) < STEP**2
        return node.rel_op.endswith("=") if is_tie else bool(_RELATIONS[node.rel_op](left, right))

    @_value.register(sp.And)
    @_value.register(sp.Or)
    def _logic(self, node: sp.And | sp.Or) -> bool:
        return (all if isinstance(node, sp.And) else any)(map(self, node.args))

    @_value.register(PositiveDefinite)
    def _definite(self, node: PositiveDefinite) -> bool:
        return numbers.lies_in(self(node.args[0]), "PD")

    @_value.register(sp.Tuple)
    def _parts(self, node: sp.Tuple) -> tuple[Value, ...]:
        return tuple(map(self, node))
