"""The routines as syntax trees, with the arithmetic on long numbers spelt out as calls."""

from __future__ import annotations

import ast
import copy
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from importlib import resources
from types import MappingProxyType

_DOUBLES = ("doubles",)
_LONG = tuple(f"double_double/{name}" for name in ("arithmetic", "elementary", "gamma", "special"))
_OPERATORS = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide"}
_FLAGS = ("negated", "some", "every", "within")

Definitions = Mapping[str, ast.FunctionDef]


def parsed(source: str) -> list[ast.FunctionDef]:
    return [node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)]


@cache
def routines(long: bool = True) -> Definitions:
    return _read(_DOUBLES + _LONG if long else _DOUBLES)


@cache
def simd_routines() -> Definitions:
    return _read(["simd"])


def _read(modules: Iterable[str]) -> Definitions:
    folder = resources.files("symfisher.program.routines")
    sources = ((folder / f"{module}.py").read_text(encoding="utf-8") for module in modules)
    return MappingProxyType({node.name: node for text in sources for node in parsed(text)})


def called(tree: ast.AST) -> list[str]:
    calls = (node.func for node in ast.walk(tree) if isinstance(node, ast.Call))
    return list(dict.fromkeys(name.id for name in calls if isinstance(name, ast.Name)))


def linked(
    source: str, native: Collection[str] = (), more: Definitions | None = None
) -> list[ast.FunctionDef]:
    """The functions of `source` and the routines that they need, each after those that it calls."""
    own = parsed(source)
    is_long = "Long" in source or "exact(" in source
    known = {**routines(is_long), **(more or {}), **{node.name: node for node in own}}
    done: dict[str, ast.FunctionDef] = {}

    def include(names: Iterable[str]) -> None:
        for name in names:
            if name in known and name not in done and name not in native:
                function = known[name] if known[name] in own else copy.deepcopy(known[name])
                if is_long:
                    _Widener(Kinds(function, known)).visit(function)
                include(called(function))
                done[name] = function

    include(node.name for node in own)
    return list(done.values())


def kind_of(annotation: ast.expr | None) -> str:
    return annotation.id if isinstance(annotation, ast.Name) else "Real"


def returned_kinds(function: ast.FunctionDef) -> list[str]:
    returns = function.returns
    return [
        kind_of(part) for part in (returns.elts if isinstance(returns, ast.Tuple) else [returns])
    ]


class Kinds:
    """Whether each value of a function is a Real, a Flag, a Long or a Sequence."""

    def __init__(self, function: ast.FunctionDef, known: Definitions) -> None:
        self.known = known
        self.names = {arg.arg: kind_of(arg.annotation) for arg in function.args.args}

    def assign(self, statement: ast.Assign) -> None:
        target, value = statement.targets[0], statement.value
        if isinstance(target, ast.Name):
            self.names.setdefault(target.id, self.of(value))
        elif isinstance(target, ast.Tuple) and isinstance(value, ast.Call):
            kinds = returned_kinds(self.known[ast.unparse(value.func)])
            for name, kind in zip(target.elts, kinds, strict=True):
                self.names.setdefault(ast.unparse(name), kind)

    def of(self, node: ast.expr) -> str:
        match node:
            case ast.Name(id=name):
                return self.names.get(name, "Real")
            case ast.Compare() | ast.BinOp(op=ast.BitAnd() | ast.BitOr()) | ast.Constant(bool()):
                return "Flag"
            case ast.BinOp():
                return "Long" if "Long" in (self.of(node.left), self.of(node.right)) else "Real"
            case ast.UnaryOp():
                return self.of(node.operand)
            case ast.Call(func=ast.Name(id=name)):
                if name in ("where", "abs"):
                    kinds = [self.of(argument) for argument in node.args[name == "where" :]]
                    return "Long" if "Long" in kinds else kinds[0]
                if name in self.known:
                    return returned_kinds(self.known[name])[0]
                return "Long" if name == "Parts" else "Flag" if name in _FLAGS else "Real"
        return "Real"


def call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


class _Widener(ast.NodeTransformer):
    def __init__(self, kinds: Kinds) -> None:
        self.kinds = kinds

    def _is_long(self, *nodes: ast.expr) -> bool:
        return any(self.kinds.of(node) == "Long" for node in nodes)

    def _long(self, node: ast.expr) -> ast.expr:
        return node if self._is_long(node) else call("exact", node)

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        self.generic_visit(node)
        self.kinds.assign(node)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if not self._is_long(node.left, node.right):
            return node
        return call(_OPERATORS[type(node.op)], self._long(node.left), self._long(node.right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return call("opposite", node.operand) if self._is_long(node.operand) else node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        sides = (node.left, node.comparators[0])
        left, right = (call("rounded", side) if self._is_long(side) else side for side in sides)
        return ast.Compare(left, node.ops, [right])

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        name = ast.unparse(node.func)
        if name == "abs" and self._is_long(*node.args):
            return call("magnitude", *node.args)
        if name == "where" and self._is_long(*node.args):
            name = "chosen"
        if name not in self.kinds.known:
            return node
        wanted = (kind_of(arg.annotation) for arg in self.kinds.known[name].args.args)
        pairs = zip(node.args, wanted, strict=True)
        return call(name, *(self._long(x) if kind == "Long" else x for x, kind in pairs))
