"""Values of expressions in matrices, for a batch of points at once.

A scalar is an array over the batch, and a matrix has two more axes. The index of a sum adds an
axis in front. Each node is computed once, in the outermost scope that has all its symbols.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce, singledispatchmethod
from typing import Any

import numpy as np
import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix import nodes
from symfisher.algebra.matrix.definite import PositiveDefinite, Rank
from symfisher.algebra.matrix.pencil import Eigenvalues, Interior, Least
from symfisher.errors import ArgumentError
from symfisher.evaluate.matrices import solvers
from symfisher.evaluate.matrices.cancellation import guarded
from symfisher.evaluate.matrices.entries import constant_matrix
from symfisher.evaluate.matrices.factorisations import Array, Doubles, Solver, each, transposed
from symfisher.evaluate.matrices.plan import Plan
from symfisher.result import Alias

MOST_ENTRIES = 2 * 10**8


class Scope:
    """Values for some symbols, inside a scope that has values for the others."""

    def __init__(
        self,
        plan: Plan,
        backend: Doubles,
        values: Mapping[sp.Basic, Array],
        parent: Scope | None = None,
        axes: int = 1,
    ) -> None:
        self.plan, self.backend, self._parent, self._axes = plan, backend, parent, axes
        self._own = frozenset(values)
        self._known: dict[Any, Any] = dict(values)

    def inner(self, values: Mapping[sp.Basic, Array], new_axes: int = 0) -> Scope:
        return Scope(self.plan, self.backend, values, self, self._axes + new_axes)

    def __call__(self, node: sp.Basic) -> Any:
        return self._once(node, node, lambda scope, x: scope._value(x))

    def _once(self, key: Any, node: sp.Basic, compute: Callable[[Scope, sp.Basic], Any]) -> Any:
        scope, symbols = self, self.plan.reach(node)
        while scope._parent is not None and scope._own.isdisjoint(symbols):
            scope = scope._parent
        if key not in scope._known:
            scope._known[key] = compute(scope, node)
        return scope._known[key]

    def integer(self, size: sp.Expr) -> int:
        return int(np.asarray(self(sp.S(size))).flat[0])

    def shape(self, matrix: sp.MatrixExpr) -> tuple[int, int]:
        rows, columns = map(self.integer, matrix.shape)
        self._require_room(rows * columns, matrix)
        return rows, columns

    def _require_room(self, count: int, node: sp.Basic) -> None:
        if count > MOST_ENTRIES:
            raise ArgumentError(f"{node} has {count:.3g} entries at this size, which is too many.")

    def _solver(self, base: sp.MatrixExpr) -> Solver:
        def factorise(scope: Scope, matrix: sp.MatrixExpr) -> Solver:
            if pair := scope.plan.kronecker_pair(matrix):
                return solvers.pair_solver(scope(pair[0]), scope(pair[1]), scope.backend)
            return scope.backend.solver(scope(matrix))

        return self._once(("solver", base), base, factorise)

    def _signed_log(self, matrix: sp.MatrixExpr) -> tuple[Array, Array]:
        return self._once(
            ("logdet", matrix), matrix, lambda s, x: s.backend.signed_log_determinant(s(x))
        )

    @singledispatchmethod
    def _value(self, node: sp.Basic) -> Any:
        if node in self.plan.definitions:
            return self._defined(node)
        if node.is_Matrix:
            return constant_matrix(node, self)
        if node in (sp.true, sp.false):
            return np.bool_(bool(node))
        if node.is_Atom:
            return np.asarray(self.backend.number(node))
        if isinstance(node, sp.log) and isinstance(node.args[0], sp.Determinant):
            sign, size = self._signed_log(node.args[0].arg)
            return np.where(np.asarray(sign > 0, dtype=bool), size, np.nan)
        return self.plan.function(node, self.backend)(*map(self, node.args))

    def _defined(self, symbol: sp.Basic) -> Array:
        definition = self.plan.definitions[symbol]
        if isinstance(definition, Alias):
            return self(definition.expr)
        from symfisher.evaluate.matrices.newton import root_of  # it makes scopes of this class

        self._known.update(root_of(definition, self))
        return self._known[symbol]

    @_value.register(sp.Add)
    @_value.register(sp.MatAdd)
    def _sum(self, node: sp.Add) -> Array:
        total = np.asarray(reduce(operator.add, map(self, node.args)))
        return total if node.is_Matrix else guarded(node, total, self)

    @_value.register(sp.Mul)
    def _product(self, node: sp.Mul) -> Array:
        return np.asarray(reduce(operator.mul, map(self, node.args)))

    @_value.register(sp.Pow)
    def _power(self, node: sp.Pow) -> Array:
        base, exponent = node.args
        if exponent.is_Integer and exponent < -1:
            return self.backend.power(self(base**-exponent), -1)
        return self.backend.power(
            self(base), int(exponent) if exponent.is_Integer else self(exponent)
        )

    @_value.register(sp.MatMul)
    def _chain(self, node: sp.MatMul) -> Array:
        """From the end that is a vector, if one is, and with solves in place of inverses."""
        factors = [factor for factor in node.args if factor.is_Matrix]
        if scalars := [factor for factor in node.args if not factor.is_Matrix]:
            return np.asarray(self(sp.Mul(*scalars)))[..., None, None] * self(
                nodes.product(*factors)
            )
        if len(factors) == 1:
            return self(factors[0])
        if isinstance(factors[-1], sp.Inverse) and self.plan.is_symmetric(factors[-1].arg):
            rest = transposed(self(nodes.product(*factors[:-1])))
            return transposed(self._solver(factors[-1].arg)(rest))
        rest = self(nodes.product(*factors[1:]))
        if isinstance(factors[0], sp.Inverse):
            return self._solver(factors[0].arg)(rest)
        return self(factors[0]) @ rest

    @_value.register(sp.MatPow)
    def _matrix_power(self, node: sp.MatPow) -> Array:
        base, exponent = node.base, node.exp
        if not exponent.is_Integer:
            return solvers.fractional_power(self(base), self.backend.number(exponent), self.backend)
        if exponent == -1:
            return self._solver(base)(self(sp.Identity(base.rows)))
        return solvers.whole_power(
            self(base if exponent > 0 else sp.Inverse(base)), abs(exponent.p)
        )

    @_value.register(sp.Transpose)
    def _transpose(self, node: sp.Transpose) -> Array:
        return transposed(self(node.arg))

    @_value.register(sp.KroneckerProduct)
    def _kronecker(self, node: sp.KroneckerProduct) -> Array:
        def pair(left: Array, right: Array) -> Array:
            blocks = left[..., :, None, :, None] * right[..., None, :, None, :]
            return blocks.reshape(*blocks.shape[:-4], left.shape[-2] * right.shape[-2], -1)

        self.shape(node)
        return reduce(pair, map(self, node.args))

    @_value.register(nodes.Vec)
    def _vec(self, node: nodes.Vec) -> Array:
        return solvers.vec(self(node.args[0]))

    @_value.register(nodes.Unvec)
    def _unvec(self, node: nodes.Unvec) -> Array:
        return solvers.unvec(self(node.args[0]), self.integer(node.rows))

    @_value.register(sp.Trace)
    def _trace(self, node: sp.Trace) -> Array:
        if isinstance(node.arg, sp.MatPow) and node.arg.exp == 2:
            half = self(node.arg.base)
            return np.asarray((half * transposed(half)).sum(axis=(-1, -2)))
        return np.asarray(np.trace(self(node.arg), axis1=-2, axis2=-1))

    @_value.register(sp.Determinant)
    def _determinant(self, node: sp.Determinant) -> Array:
        sign, size = self._signed_log(node.arg)
        return sign * self.backend.power(self(sp.E), size)

    @_value.register(MatrixElement)
    def _entry(self, node: MatrixElement) -> Array:
        return self._picked(self(node.parent), self(node.i), self(node.j))

    @_value.register(sp.Indexed)
    def _item(self, node: sp.Indexed) -> Array:
        return self._picked(self(node.base), self(node.indices[0]), 0)

    def _picked(self, stack: Array, row: Array, column: Array) -> Array:
        row, column = (np.asarray(index).astype(int) for index in (row, column))
        inside = (row >= 0) & (row < stack.shape[-2]) & (column >= 0) & (column < stack.shape[-1])
        batch = np.indices(stack.shape[:-2], sparse=True)
        return np.where(inside, stack[(*batch, row * inside, column * inside)], np.nan)

    def over(self, ranges: Sequence[Sequence[sp.Expr]], parts: Sequence[sp.Basic]) -> list[Array]:
        """Scalars at every value of some indices, which run along one new first axis."""
        ends = [(self.integer(low), self.integer(high) + 1) for _, low, high in ranges]
        self._require_room(math.prod(high - low for low, high in ends), parts[0])
        grids = np.meshgrid(*(np.arange(*span) for span in ends), indexing="ij")
        columns = [self.backend.array(g.reshape(g.size, *[1] * self._axes)) for g in grids]
        inner = self.inner({r[0]: x for r, x in zip(ranges, columns, strict=True)}, new_axes=1)
        found = np.broadcast_arrays(columns[0], *map(inner, parts))[1:]
        return list(found)

    @_value.register(sp.Sum)
    def _series(self, node: sp.Sum) -> Array:
        return self.over(node.limits, [node.function])[0].sum(axis=0)

    @_value.register(Least)
    def _least(self, node: Least) -> Array:
        values, tests = self.over(node.args[2], node.args[:2])
        counted = tests > 16 * self.backend.rounding * abs(tests).max(axis=0)
        return np.where(np.asarray(counted, dtype=bool), values, np.inf).min(axis=0)

    @_value.register(Eigenvalues)
    def _eigenvalues(self, node: Eigenvalues) -> Array:
        def solve(direction: Array, base: Array) -> Array:
            return solvers.pencil_eigenvalues(direction, base, self.backend)

        return each(solve, self.shape(node), *map(self, node.args))

    @_value.register(Interior)
    def _interior(self, node: Interior) -> Array:
        return each(
            partial(solvers.interior_point, backend=self.backend), (), *map(self, node.args)
        )

    @_value.register(PositiveDefinite)
    def _definite(self, node: PositiveDefinite) -> Array:
        return solvers.is_surely_definite(self(node.args[0]), self.backend)

    def rounded_eigenvalues(self, matrix: sp.MatrixExpr) -> Array:
        """With 0 for those that may be rounding in data that came as doubles."""
        values = self._once(("spectrum", matrix), matrix, lambda s, x: s.backend.eigh(s(x))[0])
        noise = 4 * values.shape[-1] * Doubles.rounding * abs(values).max(axis=-1, keepdims=True)
        return np.where(np.asarray(abs(values) <= noise, dtype=bool), 0, values)

    @_value.register(Rank)
    def _rank(self, node: Rank) -> Array:
        return (self.rounded_eigenvalues(node.args[0]) != 0).sum(axis=-1)

    @_value.register(sp.Piecewise)
    def _cases(self, node: sp.Piecewise) -> Array:
        chosen = np.asarray(np.nan)
        for value, condition in reversed(node.args):
            chosen = np.where(self(condition), self(value), chosen)
        return chosen

    @_value.register(sp.Rel)
    def _relation(self, node: sp.Rel) -> Array:
        names = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}
        return np.asarray(getattr(operator, names[node.rel_op])(*map(self, node.args)), dtype=bool)

    @_value.register(sp.And)
    @_value.register(sp.Or)
    def _logic(self, node: sp.And | sp.Or) -> Array:
        return reduce(
            operator.and_ if isinstance(node, sp.And) else operator.or_, map(self, node.args)
        )

    @_value.register(sp.Max)
    @_value.register(sp.Min)
    def _extreme(self, node: sp.Max | sp.Min) -> Array:
        return reduce(np.maximum if isinstance(node, sp.Max) else np.minimum, map(self, node.args))

    @_value.register(sp.Mod)
    def _remainder(self, node: sp.Mod) -> Array:
        return np.asarray(self(node.args[0]) % self(node.args[1]))
