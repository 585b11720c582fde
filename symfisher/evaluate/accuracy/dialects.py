"""How the variants run on NumPy arrays, of doubles or of long doubles."""

from __future__ import annotations

import ast
from types import MappingProxyType
from typing import Any

import numpy as np

from symfisher.evaluate.portable.library import call
from symfisher.evaluate.portable.python import ARRAYS, Dialect
from symfisher.program.functions import long_doubles
from symfisher.program.operations import FUNCTIONS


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
        return call("or_else", node.left, ast.Lambda(_NO_ARGUMENTS, node.right))


class _Long(ast.NodeTransformer):
    """With each number as a long double, except the limits of `within`."""

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        return ast.Subscript(ast.Name("long"), node) if type(node.value) is float else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if ast.unparse(node.func) != "within":
            return self.generic_visit(node)
        return call("within", self.visit(node.args[0]), *node.args[1:])


class _LongNumbers(dict[float, Any]):
    """NumPy takes an array without axes sooner than it takes a scalar."""

    def __missing__(self, number: float) -> Any:
        return self.setdefault(number, np.array(number, np.longdouble))


_NO_ARGUMENTS = ast.arguments([], [], None, [], [], None, [])
_NAMES = {**ARRAYS.names, "or_else": lambda a, b: a if a is np.True_ else a | b()}
DOUBLES = Dialect((*ARRAYS.passes, _Frugal), MappingProxyType(_NAMES))

BY_BALLS = frozenset(
    op
    for op, function in FUNCTIONS.items()
    if function.array and getattr(function.array, "nin", None) is None
) - {*long_doubles.OWN, "re"}
"""The functions that take long doubles only one point at a time."""


def long_dialect() -> Dialect:
    slow = {op: long_doubles.by_balls(FUNCTIONS[op].ball, FUNCTIONS[op].array) for op in BY_BALLS}
    names = {**_NAMES, **slow, **long_doubles.OWN, "long": _LongNumbers()}
    return Dialect((*DOUBLES.passes, _Long), names)
