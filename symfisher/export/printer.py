"""The translation of portable source, as far as it is the same for every language."""

from __future__ import annotations

import ast
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import ClassVar

from symfisher.evaluate.portable.library import Kinds, linked, routines
from symfisher.evaluate.portable.python import Expanded, masked_call
from symfisher.export.interface import Interface
from symfisher.export.names import escaped, is_generated

WIDTH = 96
_OR, _AND, _COMPARISON, _SUM, _PRODUCT, _SIGN, _ATOM = range(7)
_OPERATORS: Mapping[type, tuple[str, int]] = {
    ast.BitOr: ("|", _OR),
    ast.BitAnd: ("&", _AND),
    ast.Add: ("+", _SUM),
    ast.Sub: ("-", _SUM),
    ast.Mult: ("*", _PRODUCT),
    ast.Div: ("/", _PRODUCT),
}
_COMPARISONS = {
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
_CALLED = r"(?<![\w.])(?!f\()(\w+)\("  # f is what the helpers call a function that they are given
_BREAK = re.compile(r"(?<=,) |(?<= [-+*/&|?:]) |(?<= \.[*/]) |(?<= &&) |(?<= \|\|) ")


class Printer:
    """A language is a subclass with these tables, and with the statements that it spells its way.

    `calls` holds a new name for a function, or a template for its arguments. `helpers` holds the
    source of those that the language lacks. `spellings` replaces operators and constants.
    """

    title: ClassVar[str]
    keywords: ClassVar[frozenset[str]]
    calls: ClassVar[Mapping[str, str]]
    helpers: ClassVar[Mapping[str, str]]
    spellings: ClassVar[Mapping[str, str]]
    remark: ClassVar[str] = "# "
    indent: ClassVar[str] = "  "
    continuation: ClassVar[str] = ""
    assignment: ClassVar[str] = "{} = {}"
    block_end: ClassVar[str] = "}"
    prefixes_routines: ClassVar[bool] = False
    has_integers: ClassVar[bool] = False  # whether 2 is one, and so may overflow or be truncated

    def __init__(self, name: str, interface: Interface) -> None:
        self.name, self.interface = name, interface
        self.functions = {f.name: f for f in linked(interface.source, self.calls)}
        self.main = self.function_name("evaluate")
        self.used_helpers: dict[str, None] = {}

    @classmethod
    def reserved(cls) -> frozenset[str]:
        """The words that a variable must not be called."""
        used = (word for text in cls.calls.values() for word in re.findall(_CALLED, f"{text}("))
        return cls.keywords.union(cls.calls, cls.helpers, used)

    @classmethod
    def is_taken(cls, name: str) -> bool:
        """Whether the exported function must not have this name."""
        texts = (*cls.helpers.values(), *cls.calls.values())
        called = {word for text in texts for word in re.findall(_CALLED, text)}
        return name in cls.reserved() | called or is_generated(name)

    def module(self, header: Sequence[str]) -> str:
        raise NotImplementedError

    def opening(self, function: ast.FunctionDef, note: str | None) -> list[str]:
        raise NotImplementedError

    def returning(self, values: Sequence[ast.expr]) -> list[str]:
        raise NotImplementedError

    def unpacking(self, names: Sequence[str], call: ast.Call) -> list[str]:
        raise NotImplementedError

    def masked(self, test: ast.expr, names: Sequence[str], call: ast.Call) -> list[str]:
        """Calls a function for the points that pass the test."""
        raise NotImplementedError

    def loop(self, variable: str, count: str) -> str:
        raise NotImplementedError

    def branch(self, test: str) -> str:
        return f"if ({test}) {{"

    def assigning(self, name: str, value: ast.expr) -> str:
        return self.assignment.format(name, self.expression(value))

    def number(self, value: float) -> str:
        text = f"{value:g}" if float(f"{value:g}") == value else repr(value)
        return f"{text}.0" if self.has_integers and text.isdigit() else text

    def spelt(self, word: str) -> str:
        return self.spellings.get(word, word)

    def function_name(self, name: str) -> str:
        """Those that belong to this formula carry its name, so that two files can be joined."""
        is_shared = name in routines() or name in self.helpers
        return name if is_shared and not self.prefixes_routines else f"{self.name}_{name}"

    def helper(self, name: str) -> str:
        self.used_helpers[name] = None
        for other in self.helpers:
            if other not in self.used_helpers and re.search(
                rf"(?<![\w.]){other}\(", self.helpers[name]
            ):
                self.helper(other)
        return self.function_name(name)

    def comment(self, lines: Iterable[str], indent: str = "") -> list[str]:
        width = WIDTH - len(indent + self.remark)
        wrapped = (part for line in lines for part in textwrap.wrap(line, width) or [""])
        return [f"{indent}{self.remark}{part}".rstrip() for part in wrapped]

    def definitions(self) -> list[str]:
        """The formula's functions, each before those that it calls, and then the routines."""
        callers_first = reversed(self.functions)
        names = sorted(callers_first, key=lambda name: name in routines())
        return [self.definition(self.functions[name]) for name in names]

    def definition(self, function: ast.FunctionDef) -> str:
        note = ast.get_docstring(function)
        self.kinds = Kinds(function, self.functions)
        opening = self.opening(function, note and " ".join(note.split()))
        body = self.block(function.body[note is not None :])
        return self.joined([*opening, *body, self.block_end])

    def joined(self, lines: Iterable[str]) -> str:
        return "\n".join(part for line in lines if line for part in self._wrapped(line))

    def _wrapped(self, line: str) -> Iterator[str]:
        margin = line[: len(line) - len(line.lstrip())] + "    "
        while len(line) > WIDTH and not line.lstrip().startswith((self.remark, '"""')):
            gaps = [gap.start() for gap in _BREAK.finditer(line, len(margin) + 1, WIDTH - 4)]
            if not gaps:
                break
            yield line[: gaps[-1]] + self.continuation
            line = margin + line[gaps[-1] + 1 :]
        yield line

    def block(self, statements: Sequence[ast.stmt]) -> list[str]:
        return [self.indent + line for node in statements for line in self.statement(node) if line]

    def statement(self, node: ast.stmt) -> list[str]:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                self.kinds.assign(node)
                return [self.assigning(name, value)]
            case ast.Assign(targets=[ast.Tuple(elts=names)], value=ast.Call() as call):
                self.kinds.assign(node)
                return self.unpacking(list(map(ast.unparse, names)), call)
            case ast.AugAssign(target=ast.Name(id=name) as target, op=op, value=value):
                return [self.assigning(name, ast.BinOp(target, op, value))]
            case ast.For(target=ast.Name(id=name), iter=ast.Call(args=[count])):
                head = self.loop("pass_" if name == "_" else name, self.expression(count))
                return [head, *self.block(node.body), self.block_end]
            case ast.If() if found := masked_call(node):
                return self.masked(node.test, list(map(ast.unparse, found[0].elts)), found[1])
            case ast.If(test=test):
                return [self.branch(self.expression(test)), *self.block(node.body), self.block_end]
            case ast.Return(value=ast.expr() as value):
                return self.returning(value.elts if isinstance(value, ast.Tuple) else [value])
            case ast.Break():
                return [self.spelt("break")]
        assert isinstance(node, ast.Expr)
        return [self.expression(node.value)]

    def expression(self, node: ast.expr, least: int = _OR) -> str:
        """In brackets, unless it binds at least as tightly as `least`."""
        text, strength = self._with_strength(node)
        return text if strength >= least else f"({text})"

    def operand(self, node: ast.expr) -> str:
        return self.expression(node, _ATOM)

    def listed(self, nodes: Iterable[ast.expr]) -> str:
        return ", ".join(map(self.expression, nodes))

    def _with_strength(self, node: ast.expr) -> tuple[str, int]:
        match node:
            case ast.Constant(value=bool(value)):
                return self.spelt(str(value)), _ATOM
            case ast.Constant(value=int(value) | float(value)):
                return self.number(value), _ATOM
            case ast.Constant(value=str(text)):
                return f"'{text}'", _ATOM
            case ast.Name(id=name):
                return self.spelt(name) if name in ("nan", "inf") else name, _ATOM
            case ast.Attribute(value=value, attr=field):
                return self.field(value, field), _ATOM
            case ast.UnaryOp(operand=operand):
                return f"-{self.operand(operand)}", _SIGN
            case ast.Compare(left=left, ops=[op], comparators=[right]):
                sides = (self.expression(side, _SUM) for side in (left, right))
                return f" {self.spelt(_COMPARISONS[type(op)])} ".join(sides), _COMPARISON
            case ast.BinOp():
                return self._operation(node)
            case ast.Tuple(elts=items):
                return self.spelt("tuple").format(self.listed(items)), _ATOM
        assert isinstance(node, ast.Call)
        if ast.unparse(node.func) == "within":
            return self._with_strength(Expanded().visit(node))
        return self.call(ast.unparse(node.func), node.args), _ATOM

    def _operation(self, node: ast.BinOp) -> tuple[str, int]:
        sign, strength = _OPERATORS[type(node.op)]
        sides, least = (node.left, node.right), [strength, strength + 1]
        if strength <= _AND:  # languages differ in how tightly these bind
            least = [strength if _is_like(side, node) else _SUM for side in sides]
        return f" {self.spelt(sign)} ".join(map(self.expression, sides, least)), strength

    def field(self, value: ast.expr, name: str) -> str:
        return f"{self.operand(value)}{self.spelt('.')}{name}"

    def call(self, name: str, arguments: Sequence[ast.expr]) -> str:
        if name in self.functions:
            return f"{self.function_name(name)}({self.listed(arguments)})"
        if name not in self.calls and name in self.helpers:
            return f"{self.helper(name)}({self.listed(arguments)})"
        template = self.calls[name]
        if "{" not in template:
            return f"{template}({self.listed(arguments)})"
        # An argument needs no brackets where it is only ever an argument of a call.
        outside = re.sub(r"(?<=\(|(?<=,) ){\d}(?=[,)])", "", template)
        texts = (
            self.expression(x, _ATOM if f"{{{i}}}" in outside else _OR)
            for i, x in enumerate(arguments)
        )
        return template.format(*texts)

    def usage(self, names: Sequence[str]) -> list[str]:
        """Sentences on the arguments, which go by these names."""
        pairs = list(zip(self.interface.arguments, names, strict=True))
        lines = [
            f"{new} stands for {escaped(x.symbol.name)}."
            for x, new in pairs
            if new != x.symbol.name
        ]
        lines += [f"{new} is a {x.kind}." for x, new in pairs if x.kind != "scalar"]
        return [" ".join([*lines, "The result is NaN where the formula does not hold."])]


def _is_like(side: ast.expr, whole: ast.BinOp) -> bool:
    return isinstance(side, ast.BinOp) and type(side.op) is type(whole.op)


def by_columns(cells: Sequence[int], shape: tuple[int, ...]) -> list[int]:
    """Cells that are listed by rows, in the order in which R and Octave store them."""
    width = shape[1] if shape[1:] else 1
    return [cell for column in range(width) for cell in cells[column::width]]
