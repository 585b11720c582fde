"""Functions of a sample, which are written in sample means."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix.nodes import KnownByEntries, scalar_multiple
from symfisher.declare import names, operations
from symfisher.declare.limits import Refusal
from symfisher.declare.scope import Scope
from symfisher.declare.sources import tree_of
from symfisher.declare.syntax.build import build, is_range
from symfisher.declare.syntax.clauses import bare_name
from symfisher.declare.syntax.parser import Node
from symfisher.declare.syntax.tokens import UserInput
from symfisher.declare.table import Table
from symfisher.errors import DeclarationError

mean = sp.Function("mean")


class MatrixMean(KnownByEntries):
    """The sample mean of a vector or a matrix."""

    label, template = "mean", r"\overline{%s}"

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.args[0].shape

    def _entry(self, i: sp.Expr, j: sp.Expr, **hints: Any) -> sp.Expr:
        return MatrixElement(self, i, j)


MEANS, _AVERAGES = (mean, MatrixMean), ("mean", "sum")


def mean_of(term: sp.Basic) -> sp.Basic:
    return MatrixMean(term) if term.is_Matrix else mean(term)


def means_in(statistic: sp.Basic) -> list[sp.Basic]:
    """Return the sample means, inner ones first."""
    return list(dict.fromkeys(x for x in sp.postorder_traversal(statistic) if x.func in MEANS))


def read_statistic(source: Any, scope: Scope, size: sp.Expr, n: sp.Symbol) -> sp.Basic:
    """Read a function of sample means, or a list of them, with `n` for the sample size."""
    if isinstance(source, list | tuple):
        parts = [read_statistic(item, scope, size, n) for item in source]
        if scope.support.matrices and any(map(operations.is_matrix, parts)):
            return sp.Tuple(*parts) if parts[1:] else parts[0]
        with UserInput("estimator").reporting():
            return operations.literal(parts)
    tree, text = tree_of(source, "estimator")
    symbols = {symbol.name: symbol for symbol in scope.symbols}
    symbols[n.name] = n
    reader = _Reader(text, symbols, scope.support.symbols, size, n)
    with text.reporting():
        found = operations.quantity(reader.built(tree))
        if operations.is_matrix(found) and found.shape == (1, 1):
            found = operations.scalar(found)
        if operations.is_matrix(found) and found.cols != 1 and not scope.support.matrices:
            raise Refusal("an estimator is a scalar or a list of scalars, not a matrix.")
    statistic = found.xreplace(reader.averages)
    _require_statistic(statistic, found, scope)
    if statistic.xreplace({n: size}).has(sp.zoo, sp.nan):
        raise DeclarationError(f"{statistic} has no value for {n} = {size}. Take a larger sample.")
    return statistic


def _require_statistic(statistic: sp.Basic, outside: sp.Basic, scope: Scope) -> None:
    if unknown := [param for param in scope.params if statistic.has(param)]:
        raise DeclarationError(
            f"An estimator is computed from the data alone, so it cannot use the unknown "
            f'{unknown[0]}. Estimate that too, or make it known with fix("{unknown[0]}").'
        )
    if bare := [x for x in scope.support.symbols if outside.has(x)]:
        raise DeclarationError(
            f"{bare[0]} stands outside a mean, where it could be any of the observations. "
            f"Write the estimator in sample means, such as mean({bare[0]}) or sum({bare[0]}^2)."
        )
    if not means_in(statistic):
        raise DeclarationError(
            f"{statistic} does not depend on the data. "
            f"Write the estimator in sample means, such as mean({scope.support.symbols[0]})."
        )


@dataclass
class _Reader:
    """Puts a symbol for each mean or sum, innermost first, so that the usual reader applies."""

    text: UserInput
    symbols: dict[str, sp.Basic]
    observations: tuple[sp.Basic, ...]
    size: sp.Expr
    n: sp.Symbol
    averages: dict[sp.Basic, sp.Expr] = field(default_factory=dict)

    def built(self, node: Node, index: str | None = None) -> sp.Basic:
        return build(self._node(node, index), self.text, Table(self.symbols))

    def _node(self, node: Node, index: str | None) -> Node:
        args = node.args
        with self.text.reporting(node.start):
            if node.kind == "entry" and self._observed(args[0]):
                self._require_index(args[0].value, list(map(bare_name, args[1:])), index)
                return args[0]
            if node.kind == "call" and node.value in (*_AVERAGES, "Sum") and self._has_data(node):
                kind, inner = node.value, None
                if kind != "mean" and len(args) == 2 and is_range(args[1]):
                    self._require_whole(*map(self.built, args[1].args[1:]))
                    inner = args[1].args[0].value
                elif len(args) != 1 or kind == "Sum":
                    raise Refusal("write this as mean(x), sum(x) or Sum(x[i], (i, 0, n - 1)).")
                symbol = self._average(kind, self.built(args[0], inner))
                return Node("name", node.start, value=symbol.name)
        return replace(node, args=tuple(self._node(arg, index) for arg in args))

    def _has_data(self, call: Node) -> bool:
        return call.value in _AVERAGES or any(map(self._observed, call.walk()))

    def _observed(self, node: Node) -> bool:
        name = names.find(bare_name(node) or "", self.symbols)
        symbol = self.symbols.get(name or "")
        return symbol in self.observations and isinstance(symbol, sp.Symbol)  # a vector has entries

    def _require_index(self, name: str, indices: list[Any], index: str | None) -> None:
        if index is None or indices != [index]:
            raise Refusal(
                f"{name} may be indexed only by the counter of the nearest Sum. Single "
                f"observations and pairs are not supported: write the estimator in mean({name})."
            )

    def _require_whole(self, first: sp.Basic, last: sp.Basic) -> None:
        if (count := operations.scalar(last) - operations.scalar(first) + 1) not in (
            self.size,
            self.n,
        ):
            raise Refusal(
                f"this Sum has {count} terms, but the sample has {self.size} observations. "
                "Sum over all of them, and pass their number as n=."
            )

    def _average(self, kind: str, term: sp.Basic) -> sp.Basic:
        name = f"{kind}(…)" + "'" * len(self.averages)
        takes_matrices = any(x.is_Matrix for x in self.observations)
        if takes_matrices and operations.is_matrix(term) and term.shape != (1, 1):
            symbol = sp.MatrixSymbol(name, *term.shape)
        else:
            symbol, term = sp.Symbol(name, real=True), operations.scalar(term)
        average = term.xreplace(self.averages)
        average = mean_of(average) if term.has(*self.observations) else average
        self.symbols[name] = symbol
        self.averages[symbol] = average if kind == "mean" else scalar_multiple(self.n, average)
        return symbol
