"""A formula in matrices as portable source for one point, in the calls that the languages map."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import cache, reduce, singledispatchmethod
from typing import Any

import numpy as np
import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.domain import MatrixVariable
from symfisher.algebra.matrix import nodes
from symfisher.algebra.matrix.definite import PositiveDefinite, Rank
from symfisher.algebra.matrix.pencil import Eigenvalues, Interior, Least
from symfisher.errors import NotPortableError
from symfisher.evaluate.accuracy.variants import Input, condition_code
from symfisher.evaluate.fast_path import is_whole
from symfisher.evaluate.matrices.arguments import ASYMMETRY
from symfisher.evaluate.matrices.plan import Plan
from symfisher.evaluate.portable.lowering import lower_portably
from symfisher.evaluate.portable.python import runs_everywhere
from symfisher.evaluate.portable.source import function_source
from symfisher.evaluate.standalone import in_declared_order
from symfisher.export.interface import Argument, Interface, Kind
from symfisher.export.names import identifiers
from symfisher.export.patterns import entry_of
from symfisher.present.text import text_of
from symfisher.result import Alias, Result

_OF_ONE_MATRIX = (sp.Trace, sp.Determinant, PositiveDefinite, Rank)
_OF_MATRICES = (*_OF_ONE_MATRIX, MatrixElement, sp.Indexed, sp.Sum, Least, Interior)


def of_matrices(result: Result, reserved: Collection[str]) -> Interface:
    plan, domain = Plan(result), result.domain
    expr = sp.ImmutableMatrix(result.expr) if isinstance(result.expr, sp.Tuple) else result.expr
    shape = sp.Tuple(*expr.shape) if expr.is_Matrix else sp.Tuple()
    needed = (plan.reach(expr) | shape.free_symbols) & set(domain.symbols)
    matrices = [m for m in domain.matrices if m.symbol in needed]
    implied = {size for m in matrices for size in m.symbol.shape if size.is_Symbol}
    symbols = sorted(in_declared_order(result, domain.symbols), key=lambda s: s in implied)
    names = dict(zip(symbols, identifiers([s.name for s in symbols], reserved), strict=True))
    writer = _Writer(plan, names)
    writer.lines += _size_checks(matrices, writer)
    failure = "nan" if not shape else "filled(nan, {}, {})".format(*map(writer.code, shape))
    scalars = {v.symbol for v in domain.variables}

    def require(test: str) -> None:
        writer.lines += [f"if every(negated({test})):", f"    return {failure}"]

    for symbol in (s for s in symbols if s in needed & scalars):
        require(f"abs({names[symbol]}) < inf")
    for matrix in matrices:
        for test in _tests_of(matrix, writer):
            require(test)
    whole = (is_whole(v.symbol) for v in domain.variables if v.integer)
    for condition in (*whole, *domain.conditions, *result.conditions):
        involved = plan.reach(condition) & set(symbols) - needed - implied
        if involved <= scalars and (not involved or not condition.has(*_OF_MATRICES)):
            absent = (f"negated({names[s]} == {names[s]})" for s in sp.ordered(involved))
            require(" | ".join([writer.code(condition), *absent]))
    lines = [*writer.lines_for(expr, "v1")]
    note = "The formula at one point."
    source = function_source("evaluate", list(names.values()), note, lines, {"v1": "Real"})
    arguments = [Argument(s.name, names[s], _kind(s), s in needed - implied) for s in symbols]
    rank = ("scalar", "vector", "matrix").index(_kind(expr))
    return Interface(source, "evaluate", arguments, None, rank=rank)


def _kind(node: sp.Basic) -> Kind:
    return "scalar" if not node.is_Matrix else "vector" if node.cols == 1 != node.rows else "matrix"


def _size_checks(matrices: Sequence[MatrixVariable], writer: _Writer) -> Iterator[str]:
    sides = [
        (f"{side}_of({writer.code(m.symbol)})", size, m.symbol)
        for m in matrices
        for side, size in zip(("rows", "columns"), m.symbol.shape, strict=True)
    ]
    for size, count in {size: count for count, size, _ in sides[::-1] if size.is_Symbol}.items():
        name = writer.code(size)
        yield f"{name} = where({name} == {name}, {name}, {count})"
    for count, size, symbol in sides:
        yield f"if some({count} != {writer.scalar(size)}):"
        yield f"    refuse('{writer.code(symbol)} does not have the size that the formula needs')"


def _tests_of(matrix: MatrixVariable, writer: _Writer) -> Iterator[str]:
    x, within = writer.code(matrix.symbol), matrix.within
    size = f"largest(abs({x}))"
    yield f"every(abs({x}) < inf)"
    if matrix.symmetric:
        yield f"largest(abs({x} - transposed({x}))) <= {ASYMMETRY} * {size}"
    if within in ("PD", "-PD"):
        yield f"is_definite({'-' * (within == '-PD')}{x})"
    if within == "PSD":
        yield f"every(spectrum({x}) >= -1e-15 * rows_of({x}) * {size})"
    if within in ("Positive", "Simplex"):
        yield f"every({x} {'>=' if matrix.closed else '>'} 0)"
    if within == "Positive" and matrix.closed:
        yield f"total_of({x}) > 0"
    if within == "Simplex":
        yield f"abs(total_of({x}) - 1) < 1e-9"
    if within == "Counts":
        yield f"every(({x} >= 0) & ({x} == floor({x})))"
        yield f"total_of({x}) == {writer.scalar(sp.S(matrix.total))}"


class _Writer:
    """Each matrix gets a line of its own, unless it depends on the index of an enclosing sum."""

    def __init__(self, plan: Plan, names: dict[sp.Basic, str]) -> None:
        self.plan, self.names = plan, dict(names)
        self.lines: list[str] = []
        self.indices: dict[sp.Basic, str] = {}
        self.temporary = cache(self._temporary)

    def lines_for(self, node: sp.Basic, name: str) -> list[str]:
        code = self.code(node)
        return [*self.lines, f"{name} = {code}"]

    def _temporary(self, code: str) -> str:
        name = f"t{self.temporary.cache_info().currsize + 1}"
        self.lines.append(f"{name} = {code}")
        return name

    def code(self, node: sp.Basic) -> str:
        if node in self.indices or node in self.names:
            return self.indices.get(node) or self.names[node]
        if (definition := self.plan.definitions.get(node)) is not None:
            if not isinstance(definition, Alias):
                raise NotPortableError(f"{node} is defined only as the root of an equation")
            return self.code(definition.expr)
        code = self._code(node)
        is_simple = not node.is_Matrix and not isinstance(node, _OF_MATRICES)
        is_inner = not self.plan.reach(node).isdisjoint(self.indices)
        return f"({code})" if is_simple or is_inner else self.temporary(code)

    def scalar(self, node: sp.Basic) -> str:
        """The scalar operations are lowered as in any formula, with the rest as their inputs."""
        leaves = list(dict.fromkeys(_leaves(node)))
        program = lower_portably([node], leaves)
        if not runs_everywhere(program):
            raise NotPortableError(f"there is no routine for {text_of(node)} beside matrices")
        holes = [Input(f"hole{i}_") for i in range(len(leaves))]
        (code,) = condition_code(program, holes)
        for hole, leaf in zip(holes, leaves, strict=True):
            code = code.replace(hole.name, self._leaf(leaf))
        return code

    def _leaf(self, leaf: sp.Basic) -> str:
        if isinstance(leaf, sp.CRootOf):
            return f"({float(leaf)!r})"
        return (
            f"logdet({self.code(leaf.args[0].arg)})"
            if isinstance(leaf, sp.log)
            else self.code(leaf)
        )

    def _function(self, indices: Sequence[sp.Basic], body: sp.Basic) -> str:
        outer = dict(self.indices)
        self.indices |= {index: f"index{len(outer) + k + 1}" for k, index in enumerate(indices)}
        code = f"lambda {', '.join(self.indices[index] for index in indices)}: {self.code(body)}"
        self.indices = outer
        return code

    def _call(self, name: str, *arguments: Any) -> str:
        return f"{name}({', '.join(self.code(sp.S(x)) for x in arguments)})"

    @singledispatchmethod
    def _code(self, node: sp.Basic) -> str:
        if isinstance(node, Interior | sp.Symbol | sp.MatrixSymbol):
            raise NotPortableError(f"there is no routine for {text_of(node)}")
        if not node.is_Matrix:
            return self.scalar(node)
        if isinstance(node, sp.Identity):
            return self._call("eye", node.rows)
        if isinstance(node, sp.ZeroMatrix | sp.OneMatrix):
            return self._call("filled", int(isinstance(node, sp.OneMatrix)), *node.shape)
        if isinstance(node, nodes.Data):
            values = tuple(np.asarray(node.values, float).ravel("F").tolist())
            return f"unvec({values!r}, {node.rows})"
        if isinstance(node, sp.BlockMatrix | sp.MatrixBase):
            return self._joined(getattr(node, "blocks", node).tolist())
        i, j = sp.Dummy("i", integer=True), sp.Dummy("j", integer=True)
        entry = entry_of(node, i, j)
        if entry.has(node):
            raise NotPortableError(f"there is no routine for {text_of(node)}")
        rows, columns = map(self.code, node.shape)
        return f"tabulated({self._function([i, j], entry)}, {rows}, {columns})"

    def _joined(self, grid: list[list[sp.Basic]]) -> str:
        def block(x: sp.Basic) -> str:
            return self.code(x) if x.is_Matrix else self._call("filled", x, 1, 1)

        rows = [reduce("beside({}, {})".format, map(block, row)) for row in grid]
        return reduce("above({}, {})".format, rows)

    @_code.register(sp.MatAdd)
    def _sum(self, node: sp.MatAdd) -> str:
        return " + ".join(map(self.code, node.args))

    @_code.register(sp.MatMul)
    def _chain(self, node: sp.MatMul) -> str:
        """From the right, with solves in place of inverses."""
        factors, scalars = sp.sift(node.args, lambda factor: factor.is_Matrix, binary=True)
        code = self.code(factors[-1])
        for factor in factors[-2::-1]:
            is_inverse = isinstance(factor, sp.Inverse)
            code = (
                f"solve({self.code(factor.arg)}, {code})"
                if is_inverse
                else f"matmul({self.code(factor)}, {code})"
            )
        return f"{self.code(sp.Mul(*scalars))} * {code}" if scalars else code

    @_code.register(sp.MatPow)
    def _power(self, node: sp.MatPow) -> str:
        base, exponent = node.base, node.exp
        if exponent == -1:
            return self._call("solve", base, sp.Identity(base.rows))
        if not exponent.is_Integer or not 0 < abs(exponent) <= 16:
            return self._call("root_power", base, exponent)
        factor = self.code(base if exponent > 0 else sp.Inverse(base))
        return reduce("matmul({}, {})".format, [factor] * abs(exponent))

    @_code.register(sp.Transpose)
    @_code.register(sp.Trace)
    @_code.register(sp.Determinant)
    @_code.register(PositiveDefinite)
    @_code.register(Rank)
    def _of_one_matrix(self, node: sp.Basic) -> str:
        names = {sp.Transpose: "transposed", sp.Trace: "trace", sp.Determinant: "det"}
        names |= {PositiveDefinite: "is_definite", Rank: "rank"}
        return self._call(next(v for k, v in names.items() if isinstance(node, k)), node.args[0])

    @_code.register(sp.KroneckerProduct)
    def _kronecker(self, node: sp.KroneckerProduct) -> str:
        return reduce("kron({}, {})".format, map(self.code, node.args))

    @_code.register(nodes.Vec)
    @_code.register(nodes.Unvec)
    def _reshaped(self, node: sp.MatrixExpr) -> str:
        return self._call("unvec", node.args[0], node.rows)

    @_code.register(nodes.Written)
    def _written(self, node: nodes.Written) -> str:
        return self.code(node.args[0])

    @_code.register(MatrixElement)
    def _entry(self, node: MatrixElement) -> str:
        return self._call("entry", *node.args)

    @_code.register(sp.Indexed)
    def _item(self, node: sp.Indexed) -> str:
        return self._call("entry", node.base, node.indices[0], 0)

    @_code.register(sp.Sum)
    def _series(self, node: sp.Sum) -> str:
        *inner, (index, first, last) = node.limits
        if last.is_infinite or first.is_infinite:
            raise NotPortableError("it holds an infinite sum")
        term = self._function([index], sp.Sum(node.function, *inner) if inner else node.function)
        return f"sum_over({term}, {self.code(first)}, {self.code(last)})"

    @_code.register(Least)
    def _least(self, node: Least) -> str:
        value, test, ranges = node.args
        if len(ranges) != 1:
            raise NotPortableError(f"there is no routine for {text_of(node)}")
        index, first, last = ranges[0]
        counted = sp.Piecewise(
            (value, sp.Gt(test, 0, evaluate=False)), (sp.oo, True), evaluate=False
        )
        return (
            f"least_over({self._function([index], counted)}, {self.code(first)}, {self.code(last)})"
        )

    @_code.register(Eigenvalues)
    def _eigenvalues(self, node: Eigenvalues) -> str:
        root = self.temporary(self._call("lower_root", node.args[1]))
        return f"spectrum(solve({root}, transposed(solve({root}, {self.code(node.args[0])}))))"


def _leaves(node: sp.Basic) -> Iterator[sp.Basic]:
    is_logdet = isinstance(node, sp.log) and isinstance(node.args[0], sp.Determinant)
    if is_logdet or isinstance(node, (sp.Symbol, sp.CRootOf, *_OF_MATRICES)):
        yield node
    else:
        for argument in node.args:
            yield from _leaves(argument)
