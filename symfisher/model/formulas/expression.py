"""Any expression in formulas and symbols, as a formula."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.domain import Domain, MatrixVariable, Variable
from symfisher.algebra.names import internal_name
from symfisher.declare import Scope
from symfisher.declare.sources import free_names, readable_trees
from symfisher.derive.shapes import label
from symfisher.errors import DeclarationError
from symfisher.model.formulas import arithmetic
from symfisher.model.formulas.formula import Formula, constant, made
from symfisher.model.formulas.operands import Workspace, scope_of
from symfisher.model.reading.arguments import Input
from symfisher.public import guarded

_METHODS: dict[type, Callable[..., Formula]] = {
    sp.MatAdd: lambda *terms: reduce(operator.add, terms),
    sp.MatMul: lambda *factors: reduce(operator.mul, factors),
    sp.Inverse: lambda base, *_: base.inv(),
    sp.MatPow: operator.pow,
    sp.Transpose: lambda matrix: matrix.T,
    sp.Trace: Formula.trace,
    sp.Determinant: Formula.det,
    MatrixElement: lambda matrix, i, j: matrix[int(float(i)), int(float(j))],
}


@guarded
def formula(expr: Input, /, *, given: Input = None, **parts: Input) -> Formula:
    """An expression as a formula. Each keyword names a formula, a number or an array in it.

    It may use the symbols of those formulas, and `given` declares any other.

    >>> from symfisher import families
    >>> formula("z*sqrt(trace(B))", B=families.normal().crlb(n="n"), given="z > 0")
    sqrt(6)*sigma*z/(2*sqrt(n))
    """
    formulas = [part for part in (expr, *parts.values()) if isinstance(part, Formula)]
    scope = scope_of(Workspace([part._claim for part in formulas]).first) if formulas else Scope()
    scope = scope.with_given(given, [] if isinstance(expr, Formula) else [expr])
    named = {k: x if isinstance(x, Formula) else constant(x, scope) for k, x in parts.items()}
    if isinstance(expr, Formula):
        named, expr = {"whole": expr}, "whole"
    operands = {_placeholder(name, part): part for name, part in named.items()}
    added = Domain(
        tuple(Variable(s) for s in operands if not s.is_Matrix),
        matrices=tuple(MatrixVariable(s) for s in operands if s.is_Matrix),
    )
    hidden = [symbol for symbol in scope.symbols if symbol.name in named]
    template = replace(scope, domain=scope.domain.without(hidden) + added).read(expr, "formula")
    if not isinstance(template, sp.Expr):
        raise DeclarationError("A formula is a scalar or a matrix, not a condition.")
    if unused := set(named) - {name for tree in readable_trees(expr) for name in free_names(tree)}:
        raise DeclarationError(f"The expression does not use {min(unused)}. Check its spelling.")
    if any(total.has(*operands) for total in template.atoms(sp.Integral, sp.Sum, sp.Product)):
        raise DeclarationError(
            "A formula cannot stand inside a sum or an integral, which might leave its conditions. "
            "Write its expression there."
        )
    return _formula_of(template, operands, scope)


def _placeholder(name: str, part: Formula) -> sp.Basic:
    expr = part._result.expr
    if isinstance(expr, sp.Tuple):
        raise DeclarationError(f"{name} is a tuple. Pass each of its parts, as in f[0].")
    return label(name, expr)


def _formula_of(template: sp.Basic, operands: dict[sp.Basic, Formula], scope: Scope) -> Formula:
    """Matrix operations are done one by one, so that their rows are matched by name."""
    found: dict[sp.Basic, Formula] = {}

    def value(node: Any) -> Formula:
        return operands[node] if node in operands else _formula_of(node, operands, scope)

    def reduced(node: sp.Basic) -> sp.Basic:
        if node in operands:
            part = operands[node]
        elif not node.has(*operands):
            return node
        elif type(node) in _METHODS and not (
            isinstance(node, MatrixElement) and sp.Tuple(*node.indices).free_symbols
        ):
            part = _METHODS[type(node)](*map(value, node.args))
        else:
            return node.func(*map(reduced, node.args))
        symbol = label(internal_name(str(len(found))), part._result.expr)
        found[symbol] = part
        return symbol

    rest = reduced(template)
    declared = constant(0, scope)
    return made(partial(arithmetic.applied, rest, list(found)), [*found.values(), declared])
