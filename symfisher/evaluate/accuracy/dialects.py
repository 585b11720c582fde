"""How the variants run on NumPy arrays, of doubles or of long doubles."""

from __future__ import annotations

import ast
from functools import partial
from types import MappingProxyType
from typing import Any

import numpy as np

from symfisher.evaluate.portable.library import call
from symfisher.evaluate.portable.python import ARRAYS, Dialect
from symfisher.program.functions import long_doubles
from symfisher.program.operations import FUNCTIONS

BY_BALLS = frozenset(
    op for op, f in FUNCTIONS.items() if f.array and not isinstance(f.array, np.ufunc)
) - {*long_doubles.OWN, "gamma", "re"}
"""The functions that take long doubles only one point at a time."""


class _Frugal(ast.NodeTransformer):
    """Frees each array after its last use, so that the next one takes its place in the cache.

    The second side of `|` is computed only if the first is not known to hold everywhere.
    """

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        self.generic_visit(node)
        names = [[x for x in ast.walk(line) if isinstance(x, ast.Name)] for line in node.body]
        last = {x.id: i for i, found in enumerate(names) for x in found}
        assigned = (line.targets[0] for line in node.body if isinstance(line, ast.Assign))
        own = {x.id for x in assigned if isinstance(x, ast.Name)}
        for i in reversed(range(len(names) - 1)):
            if finished := sorted({x.id for x in names[i] if x.id in own and last[x.id] == i}):
                node.body.insert(i + 1, ast.Delete([ast.Name(name) for name in finished]))
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node.op, ast.BitOr):
            return node
        later = ast.Lambda(ast.arguments([], [], None, [], [], None, []), node.right)
        return call("or_else", node.left, later)


class _Typed(ast.NodeTransformer):
    """With numbers as arrays without axes, which NumPy takes sooner than it takes scalars.

    In doubles that is for the operands of arithmetic. In long doubles it also sets the precision.
    """

    def __init__(self, is_long: bool) -> None:
        self._is_long = is_long

    def _typed(self, node: ast.expr) -> ast.expr:
        number = node.operand if isinstance(node, ast.UnaryOp) else node
        is_number = isinstance(number, ast.Constant) and type(number.value) is float
        return ast.Subscript(ast.Name("typed"), node) if is_number else node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        return ast.BinOp(self._typed(node.left), node.op, self._typed(node.right))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if self._is_long and ast.unparse(node.func) != "within":
            node.args = list(map(self._typed, node.args))
        return node


class _Numbers(dict[float, Any]):
    def __init__(self, kind: type) -> None:
        self._kind = kind

    def __missing__(self, number: float) -> Any:
        return self.setdefault(number, np.array(number, self._kind))


def _dialect(kind: type, functions: dict[str, Any]) -> Dialect:
    names = {**ARRAYS.names, **functions, "or_else": lambda a, b: a if a is np.True_ else a | b()}
    names["typed"] = _Numbers(kind)
    passes: Any = (*ARRAYS.passes, _Frugal, partial(_Typed, kind is np.longdouble))
    return Dialect(passes, MappingProxyType(names))


DOUBLES = _dialect(np.float64, {})
LONG_DOUBLES = _dialect(
    np.longdouble,
    {op: long_doubles.by_balls(FUNCTIONS[op].ball, FUNCTIONS[op].array) for op in BY_BALLS}
    | long_doubles.OWN,
)
