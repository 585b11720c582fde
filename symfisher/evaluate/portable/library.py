"""The routines as syntax trees, with the arithmetic on double-doubles spelt out as calls."""

from __future__ import annotations

import ast
import copy
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from importlib import resources
from types import MappingProxyType

from symfisher.evaluate.portable.source import DOUBLE_DOUBLE, FLAG, REAL
from symfisher.program.routines import series

_MODULES = (
    "doubles",
    "special",
    "remainders",
    "matrices",
    *(
        f"double_double/{name}"
        for name in ("arithmetic", "elementary", "gamma", "special", "matrices")
    ),
)
_OPERATORS = {ast.Add: "dd_add", ast.Sub: "dd_sub", ast.Mult: "dd_mul", ast.Div: "dd_div"}
_FLAGS = ("negated", "some", "every", "within", "is_finite", "is_infinite", "is_missing")

Definitions = Mapping[str, ast.FunctionDef]


def parsed(source: str) -> list[ast.FunctionDef]:
    return [node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)]


@cache
def routines() -> Definitions:
    return MappingProxyType({**_in_both_precisions(_source("series")), **_read(_MODULES)})


@cache
def simd_routines() -> Definitions:
    return _read(["simd"])


def _source(module: str) -> str:
    return (resources.files("symfisher.program.routines") / f"{module}.py").read_text("utf-8")


def _read(modules: Iterable[str]) -> Definitions:
    return MappingProxyType({f.name: f for module in modules for f in parsed(_source(module))})


def _in_both_precisions(source: str) -> Definitions:
    """Each function as it is written, and with double-doubles for its numbers."""
    longer = source = source[source.index("\ndef ") :]
    for name, (short, long) in series.SPELLINGS.items():
        source, longer = source.replace(name, short), longer.replace(name, long)
    longer = longer.replace("def ", "def dd_").replace(REAL, DOUBLE_DOUBLE)
    return {f.name: f for f in parsed(source + longer)}


def called(tree: ast.AST) -> list[str]:
    calls = (node.func for node in ast.walk(tree) if isinstance(node, ast.Call))
    return list(dict.fromkeys(name.id for name in calls if isinstance(name, ast.Name)))


def linked(
    source: str,
    native: Collection[str] = (),
    more: Definitions | None = None,
    wanted: Sequence[str] = (),
) -> list[ast.FunctionDef]:
    """Gives the functions of `source`, those `wanted` and all that they call, callees first."""
    own = parsed(source)
    known = {**routines(), **(more or {}), **{node.name: node for node in own}}
    done: dict[str, ast.FunctionDef] = {}

    def include(names: Iterable[str]) -> None:
        for name in names:
            if name in known and name not in done and name not in native:
                function = known[name] if known[name] in own else copy.deepcopy(known[name])
                if _has_double_doubles(function, known):
                    _DoubleDoubleCalls(Kinds(function, known)).visit(function)
                include(called(function))
                done[name] = function

    include([*wanted, *(node.name for node in own)])
    return list(done.values())


def _has_double_doubles(function: ast.FunctionDef, known: Definitions) -> bool:
    involved = [function, *(known[name] for name in called(function) if name in known)]
    kinds = (kind_of(x.annotation) for other in involved for x in other.args.args)
    return DOUBLE_DOUBLE in (*kinds, *(kind for f in involved for kind in returned_kinds(f)))


def kind_of(annotation: ast.expr | None) -> str:
    return annotation.id if isinstance(annotation, ast.Name) else REAL


def returned_kinds(function: ast.FunctionDef) -> list[str]:
    returns = function.returns
    return [
        kind_of(part) for part in (returns.elts if isinstance(returns, ast.Tuple) else [returns])
    ]


class Kinds:
    """Whether each value of a function is a Real, a Flag, a DoubleDouble or a Sequence."""

    def __init__(self, function: ast.FunctionDef, known: Definitions) -> None:
        self.known = known
        self.names = {arg.arg: kind_of(arg.annotation) for arg in function.args.args}

    def assign(self, statement: ast.Assign) -> None:
        target, value = statement.targets[0], statement.value
        if isinstance(target, ast.Name):
            self.names.setdefault(target.id, self.of(value))
        elif isinstance(target, ast.Tuple) and isinstance(value, ast.Call):
            function = self.known.get(ast.unparse(value.func))  # or a language's own helper
            for name, kind in zip(
                target.elts, returned_kinds(function) if function else (), strict=False
            ):
                self.names.setdefault(ast.unparse(name), kind)

    def of(self, node: ast.expr) -> str:
        match node:
            case ast.Name(id=name):
                return self.names.get(name, REAL)
            case ast.Compare() | ast.BinOp(op=ast.BitAnd() | ast.BitOr()) | ast.Constant(bool()):
                return FLAG
            case ast.BinOp():
                return (
                    DOUBLE_DOUBLE
                    if DOUBLE_DOUBLE in (self.of(node.left), self.of(node.right))
                    else REAL
                )
            case ast.UnaryOp():
                return self.of(node.operand)
            case ast.Call(func=ast.Name(id=name)):
                if name in ("where", "abs"):
                    kinds = [self.of(argument) for argument in node.args[name == "where" :]]
                    return DOUBLE_DOUBLE if DOUBLE_DOUBLE in kinds else kinds[0]
                if name in self.known:
                    return returned_kinds(self.known[name])[0]
                return DOUBLE_DOUBLE if name == "Parts" else FLAG if name in _FLAGS else REAL
        return REAL


def call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


class _DoubleDoubleCalls(ast.NodeTransformer):
    def __init__(self, kinds: Kinds) -> None:
        self.kinds = kinds

    def _is_precise(self, *nodes: ast.expr) -> bool:
        return any(self.kinds.of(node) == DOUBLE_DOUBLE for node in nodes)

    def _lifted(self, node: ast.expr) -> ast.expr:
        return node if self._is_precise(node) else call("exact", node)

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        self.generic_visit(node)
        self.kinds.assign(node)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if not self._is_precise(node.left, node.right):
            return node
        return call(_OPERATORS[type(node.op)], self._lifted(node.left), self._lifted(node.right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return call("dd_neg", node.operand) if self._is_precise(node.operand) else node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        sides = (node.left, node.comparators[0])
        left, right = (call("rounded", side) if self._is_precise(side) else side for side in sides)
        return ast.Compare(left, node.ops, [right])

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        name = ast.unparse(node.func)
        if name == "trips" and self._is_precise(*node.args):
            return call(name, call("rounded", *node.args))
        longer = "dd_select" if name == "where" else f"dd_{name}"
        if longer in self.kinds.known and self._is_precise(*node.args):
            name = longer
        if name not in self.kinds.known:
            return node
        wanted = (kind_of(arg.annotation) for arg in self.kinds.known[name].args.args)
        pairs = zip(node.args, wanted, strict=True)
        return call(name, *(self._lifted(x) if kind == DOUBLE_DOUBLE else x for x, kind in pairs))
