"""Tells Python's numbers from arrays, since PyTorch's functions take only the latter."""

from __future__ import annotations

import ast

from symfisher.errors import NotPortableError
from symfisher.evaluate.autodiff.libraries import SIZES
from symfisher.evaluate.portable.library import call

SIZE = "Size"
"""The annotation of an argument that is no array."""

_PLAIN = ("sqrt", "exp", "expm1", "log", "log1p", "floor", "sin", "cos", "tan", "atan", "gamma")
IN_MATH = {name: name for name in _PLAIN} | {"loggamma": "lgamma", "is_finite": "isfinite"}
_GIVE_NUMBERS = ("pi", "size", "rows_of", "columns_of", "limit", "roundoff")
_TAKE_ANYTHING = frozenset(
    {*_GIVE_NUMBERS, "arrays", "like", "polynomial", "pow", "total_along", "within", "in_range"}
    | {"at_each_point", "most_accurate", "checked", "abs", "range", "function"}
)


def with_arrays(function: ast.FunctionDef) -> ast.FunctionDef:
    """Calls `math` on numbers, and turns a number into an array where one is needed."""
    return _Lifting(function).visit(function)


def _has_routine(name: str, order: ast.expr) -> bool:
    if not isinstance(order, ast.Constant):
        return False
    return order.value in (0, 1) if name.startswith("besseli") else name == "polygamma"


def _is_row(node: ast.AST) -> bool:
    return isinstance(node, ast.Tuple) and not isinstance(node.elts[0], ast.Tuple)


class _Lifting(ast.NodeTransformer):
    def __init__(self, function: ast.FunctionDef) -> None:
        kinds = {x.arg: x.annotation and ast.unparse(x.annotation) for x in function.args.args}
        self.numbers = {name for name, kind in kinds.items() if kind == SIZE} | {"nan", "inf"}
        self.model = next((name for name in kinds if name not in self.numbers), "one")

    def _is_number(self, node: ast.expr) -> bool:
        match node:
            case ast.Name(id=name):
                return name in self.numbers
            case ast.Call(func=ast.Name(id=name), args=args):
                is_either = name in ("abs", "pow", "polynomial") and all(map(self._is_number, args))
                return is_either or name in _GIVE_NUMBERS or name.startswith("math_")
        parts = (x for x in ast.iter_child_nodes(node) if isinstance(x, ast.expr))
        return all(map(self._is_number, parts))

    def _lifted(self, node: ast.expr, is_test: bool = False) -> ast.expr:
        if not self._is_number(node):
            return node
        array = call("like", ast.Name(self.model), node)
        return ast.Compare(array, [ast.Gt()], [ast.Constant(0)]) if is_test else array

    def visit_For(self, node: ast.For) -> ast.AST:
        self.numbers.add(ast.unparse(node.target))
        return self.generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        self.generic_visit(node)
        names = [x.id for x in ast.walk(node.targets[0]) if isinstance(x, ast.Name)]
        if isinstance(node.value, ast.Call) and ast.unparse(node.value.func) == "arrays":
            self.model = names[0]
        if names == ["valid"]:
            node.value = self._lifted(node.value, is_test=True)
        (self.numbers.update if self._is_number(node.value) else self.numbers.difference_update)(
            names
        )
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        name, args = ast.unparse(node.func), node.args
        if name.startswith(("bessel", "polygamma")) and not _has_routine(name, args[0]):
            raise NotPortableError(f"there is no routine for {name.split('_')[0]} of its order")
        if name == "index":
            return call("indices", ast.Name(self.model), *args)
        if name in _TAKE_ANYTHING:
            return node
        if name in (*IN_MATH, "where", "negated") and all(map(self._is_number, args)):
            return call(f"math_{name}", *args)
        if name in ("vector", "matrix", "cells"):  # one entry is enough to set the type
            row = next(x for x in ast.walk(args[-1]) if _is_row(x))
            assert isinstance(row, ast.Tuple)
            row.elts[0] = self._lifted(row.elts[0]) if self._is_number(args[-1]) else row.elts[0]
            return node
        kept = set(SIZES.get(name, ()))
        if name == "where":
            kept = {2} if all(map(self._is_number, args[1:])) else {1, 2}
        has_test = name in ("where", "only", "known")
        node.args = [
            x if k in kept else self._lifted(x, has_test and not k) for k, x in enumerate(args)
        ]
        return node
