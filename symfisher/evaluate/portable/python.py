"""Portable source as Python functions: on NumPy arrays, or on one point at a time."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from symfisher.evaluate.portable.library import call, linked, routines
from symfisher.program.functions import doubles
from symfisher.program.instructions import Program
from symfisher.program.operations import FUNCTIONS
from symfisher.program.routines import primitives

_INVERSES = ("asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh")
_PLAIN = ("sqrt", "exp", "expm1", "log", "log1p", "sin", "cos", "tan", "sinh", "cosh", "tanh")
SPECIAL = MappingProxyType({"gamma": "gamma", "loggamma": "gammaln", "erf": "erf", "erfc": "erfc"})
NATIVE = (*_PLAIN, *_INVERSES, *SPECIAL, "pow", "floor")
"""The functions that every language has, in doubles. Routines also use those of `NUMPY_NAMES`."""

NUMPY_NAMES = MappingProxyType(
    {name: name for name in (*_PLAIN, "floor", "log2", "minimum", "maximum")}
    | {name: "arc" + name[1:] for name in _INVERSES}
    | {"pow": "power"}
)


_IN_DOUBLES = (*NATIVE, "digamma", "trigamma")
BY_SERIES = ("repeated_hyper", "lerchphi", "dilog", "Si", "Ci")
"""The functions whose routines in doubles have loops or branches, and are not for tracing."""
_WITHOUT_DOUBLES = frozenset({*FUNCTIONS, "loop", "foreign", "slow_hyper", "besselk_slope"}) - {
    *_IN_DOUBLES
}


def lacking(program: Program, *more: str) -> frozenset[str]:
    """The operations that some language cannot run in doubles, given `more` functions."""
    return _WITHOUT_DOUBLES.difference(more) & program.operations


def runs_everywhere(program: Program, *more: str) -> bool:
    return not lacking(program, *more)


def has_array_form(op: str) -> bool:
    """Whether the operation runs in doubles with SciPy's help."""
    return op not in _WITHOUT_DOUBLES or (op in FUNCTIONS and bool(FUNCTIONS[op].slopes))


def runs_on_arrays(program: Program) -> bool:
    return all(map(has_array_form, program.operations))


class Expanded(ast.NodeTransformer):
    """With `within` and `polynomial` written out."""

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        name = ast.unparse(node.func)
        if name == "within":
            return _between(*node.args)
        if name == "polynomial" and isinstance(node.args[1], ast.Tuple):
            total, *rest = node.args[1].elts
            for coefficient in rest:
                total = ast.BinOp(
                    ast.BinOp(total, ast.Mult(), node.args[0]), ast.Add(), coefficient
                )
            return total
        return node


def _between(x: ast.expr, low: ast.expr, high: ast.expr) -> ast.expr:
    tests: list[ast.expr] = []
    for end, closed, strict, side in ((low, ast.GtE, ast.Gt, -1), (high, ast.LtE, ast.Lt, 1)):
        limit = float(ast.unparse(end))
        beyond = math.nextafter(limit, side * math.inf) + 0.0
        if len(repr(beyond)) + 2 < len(repr(limit)):  # x > 0 reads better than x >= 5e-324
            tests.append(ast.Compare(x, [strict()], [ast.parse(repr(beyond), mode="eval").body]))
        elif math.isfinite(limit):
            tests.append(ast.Compare(x, [closed()], [end]))
    return ast.BinOp(tests[0], ast.BitAnd(), tests[1]) if tests[1:] else tests[0]


class Floats(ast.NodeTransformer):
    """With every whole number as a float, except the counts of loops."""

    def visit_Constant(self, node: ast.Constant) -> ast.Constant:
        return ast.Constant(float(node.value)) if type(node.value) is int else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        is_count = ast.unparse(node.func) == "range" and isinstance(node.args[0], ast.Constant)
        return node if is_count else self.generic_visit(node)


class OnePoint(Expanded):
    def visit_Call(self, node: ast.Call) -> ast.expr:
        match found := super().visit_Call(node):
            case ast.Call(func=ast.Name(id="where"), args=[test, yes, no]):
                return ast.IfExp(test, yes, no)
            case ast.Call(func=ast.Name(id="negated"), args=[test]):
                return ast.UnaryOp(ast.Not(), test)
            case ast.Call(func=ast.Name(id="some" | "every"), args=[test]):
                return test
        return found


def masked_call(node: ast.If) -> tuple[ast.Tuple, ast.Call] | None:
    """The results and the call of `if test: a, b = f(x)`, which runs where the test holds."""
    is_skip = isinstance(node.test, ast.Call) and ast.unparse(node.test.func) in ("some", "every")
    match node.body:
        case [ast.Assign(targets=[ast.Tuple() as results], value=ast.Call() as found)] if (
            not is_skip
        ):
            return results, found
    return None


class _Conjunctions(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        return call("both", node.left, node.right) if isinstance(node.op, ast.BitAnd) else node


def bare(function: ast.FunctionDef, *passes: Callable[[], ast.NodeTransformer]) -> str:
    """The function's source after these passes, without its annotations."""
    for make in passes:
        function = make().visit(function)
    rest = function.args.vararg and ast.arg(function.args.vararg.arg)
    arguments = ast.arguments(
        [], [ast.arg(x.arg) for x in function.args.args], rest, [], [], None, []
    )
    return ast.unparse(ast.FunctionDef(function.name, arguments, function.body, [], lineno=0))


class Dialect:
    """A way to run the source: passes on its syntax, and the functions that it may call by name.

    A routine is loaded when it is first asked for.
    """

    def __init__(
        self, passes: Sequence[Callable[[], ast.NodeTransformer]], names: Mapping[str, Any]
    ) -> None:
        self.passes, self.names = passes, names
        self._loaded = {"nan": math.nan, "inf": math.inf, "Parts": primitives.Parts, **names}

    def __contains__(self, name: str) -> bool:
        return name in self._loaded or name in routines()

    def __getitem__(self, name: str) -> Any:
        if name not in self._loaded:
            self._loaded = self.load("", name)
        return self._loaded[name]

    def load(self, source: str, *wanted: str, **names: Any) -> dict[str, Any]:
        """The functions of `source`, which holds only names made here and printed numbers."""
        namespace = self._loaded | names
        for function in linked(source, namespace, None, wanted):
            define(bare(function, *self.passes), namespace)
        return namespace


def define(source: str, namespace: dict[str, Any]) -> dict[str, Any]:
    """Runs the definitions that a printer wrote. No text of a user is ever among them."""
    exec(source, namespace)
    return namespace


_PRIMITIVES = ("where", "negated", "some", "every", "trips", "item", "binade", "power_of_two")
ARRAYS = Dialect(
    (Floats, _Conjunctions),
    MappingProxyType(
        {op: f.array for op, f in FUNCTIONS.items() if op not in ("digamma", "trigamma")}
        | {name: doubles.scipy(theirs) for name, theirs in SPECIAL.items()}
        | {name: getattr(np, theirs) for name, theirs in NUMPY_NAMES.items()}
        | {name: getattr(primitives, name) for name in (*_PRIMITIVES, "within", "polynomial")}
        | {"both": doubles.both}
    ),
)
POINT = Dialect(
    (OnePoint, Floats),
    MappingProxyType(
        {name: getattr(math, "lgamma" if name == "loggamma" else name) for name in NATIVE}
        | {"trips": lambda count: int(count) if count > 0 else 0}
    ),
)
