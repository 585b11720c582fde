"""The translation of portable source, as far as it is the same for every language."""

from __future__ import annotations

import ast
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import ClassVar, NamedTuple, Self

from symfisher.errors import NotPortableError
from symfisher.evaluate.portable.library import Kinds, call, linked, parsed, routines
from symfisher.evaluate.portable.python import Expanded, masked_call
from symfisher.export.interface import Interface
from symfisher.export.matrices.spellings import Spelling
from symfisher.export.names import escaped, is_generated
from symfisher.export.wrapping import WIDTH, wrapped

_OR, _AND, _COMPARISON, _SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(8)
OPERATORS: Mapping[type, tuple[str, int]] = {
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


class Body(NamedTuple):
    """Short code: its lines, and the code of each cell of the result, by rows."""

    lines: list[str]
    cells: list[str]


class Printer:
    """A language is a subclass with these tables, and with the statements that it spells its way.

    `calls` holds a new name for a function, or a template for its arguments. `helpers` holds the
    source of those that the language lacks. `spellings` replaces operators and constants.
    `short_calls` are for short code alone, whose accuracy does not rest on bounds of our routines.
    """

    title: ClassVar[str]
    keywords: ClassVar[frozenset[str]]
    calls: Mapping[str, str]
    short_calls: ClassVar[Mapping[str, str]] = {}
    helpers: Mapping[str, str]
    arrays: ClassVar[Spelling | None] = None
    spellings: ClassVar[Mapping[str, str]]
    remark: ClassVar[str] = "# "
    indent: ClassVar[str] = "  "
    continuation: ClassVar[str] = ""  # ends a line that goes on
    leads_with_operators: ClassVar[bool] = True
    breaks_in_brackets: ClassVar[bool] = False
    assignment: ClassVar[str] = "{} = {}"
    block_end: ClassVar[str] = "}"
    knows_lengths: ClassVar[bool] = True  # of the arrays that it is given
    has_integers: ClassVar[bool] = False  # whether 2 is one, and so may overflow or be truncated

    def __init__(
        self, name: str, interface: Interface, header: Sequence[str] = (), prefix: str = ""
    ) -> None:
        """`prefix` is the name of the whole file, if that has several functions."""
        self.name, self.interface, self.header = name, interface, header
        self.prefix, source = prefix or name, interface.source
        if interface.is_short:
            self.calls = {**self.calls, **self.short_calls}
            if interface.on_arrays and self.arrays:
                self.calls = {**self.calls, **self.arrays.calls}
                self.helpers = {**self.helpers, **self.arrays.helpers}
            source = "\n".join(map(ast.unparse, map(self._supplied, parsed(source))))
        self.functions = {f.name: f for f in linked(source, self.calls)}
        self.short = self.functions.pop("evaluate") if interface.is_short else None
        self.main = self.function_name("evaluate")
        self.used_helpers: dict[str, None] = {}
        self.is_in_body = self.is_in_doubles = False
        self.read: set[str] = set()  # the names that the function being printed reads

    def _supplied(self, function: ast.FunctionDef) -> ast.FunctionDef:
        """With a routine on double-doubles for each function that there is none for in doubles."""
        known = {*self.calls, *self.helpers, *routines()}
        for node in [x for x in ast.walk(function) if isinstance(x, ast.Call)]:
            name = ast.unparse(node.func)
            has_quicker = name not in self.calls and f"low_{name}" in known  # for low orders
            if has_quicker and ast.unparse(node.args[0]) in ("0", "1"):
                node.func = ast.Name(f"low_{name}")
            elif name not in known and f"dd_{name}" in known:
                node.func, node.args = ast.Name("in_doubles"), [call(f"dd_{name}", *node.args)]
        return function

    @classmethod
    def reserved(cls) -> frozenset[str]:
        """The words that a variable must not be called."""
        used = (word for text in cls.calls.values() for word in re.findall(_CALLED, f"{text}("))
        return cls.keywords.union(cls.calls, cls.helpers, used)

    @classmethod
    def reserved_in_short(cls) -> frozenset[str]:
        """The same for short code, which has few names of its own."""
        texts = (*cls.calls.values(), *cls.short_calls.values())
        used = (word for text in texts for word in re.findall(_CALLED, f"{text}("))
        return cls.keywords.union(cls.helpers, used, routines())

    @classmethod
    def reserved_on_arrays(cls) -> frozenset[str]:
        """The same for short code on whole arrays."""
        return cls.reserved_in_short()

    @classmethod
    def constants(cls, names: Sequence[str]) -> list[str]:
        """Those that the language has, unless an argument with one of the names hides it."""
        spelt = ((name, cls.short_calls.get(name)) for name in ("pi", "euler_gamma"))
        return [name for name, spelling in spelt if spelling and spelling not in names]

    @classmethod
    def is_taken(cls, name: str) -> bool:
        """Whether the exported function must not have this name."""
        texts = (
            *cls.helpers.values(),
            *(f"{x}(" for x in cls.short_calls.values()),
            *cls.calls.values(),
        )
        called = {word for text in texts for word in re.findall(_CALLED, text)}
        return name in cls.reserved() | called or is_generated(name)

    @classmethod
    def module(cls, printers: Sequence[Self], header: Sequence[str] = ()) -> str:
        """A whole file. If it has several functions, it starts with a `header` of its own."""
        publics = {x.name: x.public() for x in printers}
        # Where both have a routine, that of long code serves short code too.
        ordered = sorted(printers, key=lambda x: not x.interface.is_short)
        private = {name: text for x in ordered for name, text in x.private().items()}
        notes = ["\n".join(x.comment([*x.header, "", *x.usage()])) for x in printers]
        if printers[1:]:
            publics = {
                x.name: f"{n}\n{publics[x.name]}" for x, n in zip(printers, notes, strict=True)
            }
            notes = ["\n".join(printers[0].comment(header))]
        return printers[0].file(notes[0], publics, private)

    def file(self, head: str, publics: Mapping[str, str], private: Mapping[str, str]) -> str:
        """Joins the comment at the top and the functions, which are given by name."""
        raise NotImplementedError

    def public(self) -> str:
        """The exported function. It reads its arguments, and calls `main` or holds `body()`."""
        raise NotImplementedError

    def summation(
        self, index: str, over: Sequence[ast.expr], lines: list[str], terms: Mapping[str, ast.expr]
    ) -> list[str]:
        """Assigns the sums of the `terms`, which need the `lines`.

        `over` holds the first index, the last, and the scalars that the terms use.
        """
        raise NotImplementedError

    def opening(self, function: ast.FunctionDef, note: str | None) -> list[str]:
        raise NotImplementedError

    def returning(self, values: Sequence[ast.expr]) -> list[str]:
        return [f"return {self.listed(values)}"]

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
        if (self.is_in_body or self.is_in_doubles) and isinstance(value, int):
            return str(value)
        text = f"{value:g}" if float(f"{value:g}") == value else repr(value)
        text = re.sub(r"e\+?(-?)0*", r"e\1", text)
        return f"{text}.0" if self.has_integers and text.isdigit() else text

    def spelt(self, word: str) -> str:
        return self.spellings.get(word, word)

    def function_name(self, name: str) -> str:
        """Those that belong to this formula carry its name, so that two files can be joined."""
        is_shared = name in routines() or name in self.helpers
        return name if is_shared else f"{self.name}_{name}"

    def helper(self, name: str) -> str:
        if name not in self.used_helpers:
            self.used_helpers[name] = None
            self._with_helpers(self.helpers[name])
        return self.function_name(name)

    def _with_helpers(self, text: str) -> str:
        """With the helpers that it calls under their private names."""

        def private(found: re.Match[str]) -> str:
            return f"{self.helper(found[1])}(" if found[1] in self.helpers else found[0]

        return re.sub(_CALLED, private, text)

    def comment(self, lines: Iterable[str], indent: str = "") -> list[str]:
        width = WIDTH - len(indent + self.remark)

        def parts(line: str) -> list[str]:
            if line.startswith(("Model:", "Support:")):  # which are formulas
                broken = wrapped(line, width=width)
                return [x for part in broken for x in textwrap.wrap(part, width)]
            return textwrap.wrap(line, width) or [""]

        return [f"{indent}{self.remark}{part}".rstrip() for line in lines for part in parts(line)]

    def private(self) -> dict[str, str]:
        """The formula's functions, each before those that it calls; the routines; the helpers."""
        callers_first = reversed(self.functions)
        names = sorted(callers_first, key=lambda name: name in routines())
        found = {name: self.definition(self.functions[name]) for name in names}
        found |= {name: self._with_helpers(self.helpers[name]) for name in self.used_helpers}
        return {self.function_name(name): text for name, text in found.items()}

    def body(self) -> Body:
        """The lines are indented, and assign `valid`."""
        assert self.short is not None
        *statements, last = self.short.body
        self.kinds, self.is_in_body = Kinds(self.short, self.functions), True
        self.read = _names_read(self.short)
        lines = self.block(statements)
        entries = [self.expression(x) for x in last.value.elts[1:]]  # type: ignore[attr-defined]
        self.is_in_body = False
        return Body(lines, [entries[k] for k in self.interface.columns or [0]])

    def definition(self, function: ast.FunctionDef) -> str:
        note = ast.get_docstring(function)
        self.kinds = Kinds(function, self.functions)
        self.read = _names_read(function)
        self.is_in_doubles = self.interface.is_short and "DoubleDouble" not in ast.dump(function)
        opening = self.opening(function, note and " ".join(note.split()))
        self.is_in_body = bool(self.short) and function.name not in routines()
        body = self.block(function.body[note is not None :])
        return self.joined([*opening, *body, self.block_end])

    def joined(self, lines: Iterable[str]) -> str:
        return "\n".join(part for line in lines if line for part in self._wrapped(line))

    def _wrapped(self, line: str) -> list[str]:
        if line.lstrip().startswith((self.remark, '"""')):
            return [line]
        return wrapped(line, self.continuation, self.leads_with_operators, self.breaks_in_brackets)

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
            case ast.For(target=ast.Name(id=name), iter=ast.Call(ast.Name(id="over"), over)):
                added = [x for x in node.body if isinstance(x, ast.AugAssign)]
                lines = [line for x in node.body if x not in added for line in self.statement(x)]
                return self.summation(
                    name, over, lines, {ast.unparse(x.target): x.value for x in added}
                )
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

    def alone(self, node: ast.expr) -> str:
        """For languages that spell a choice `(a ? b : c)`: alone, it needs no brackets."""
        is_choice = isinstance(node, ast.Call) and ast.unparse(node.func) == "where"
        return self.expression(node)[1:-1] if is_choice else self.expression(node)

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
                text, strength = self._with_strength(operand)
                if strength < _PRODUCT or text.startswith("-"):
                    return f"-({text})", _SIGN
                return f"-{text}", min(strength, _SIGN)
            case ast.Compare(left=left, ops=[op], comparators=[right]):
                sides = (self.expression(side, _SUM) for side in (left, right))
                return f" {self.spelt(_COMPARISONS[type(op)])} ".join(sides), _COMPARISON
            case ast.BinOp(left=base, op=ast.Pow(), right=exponent):
                return self.power(base, exponent), _POWER
            case ast.BinOp():
                return self._operation(node)
            case ast.Call(
                ast.Name(id="negated"),
                [ast.Compare(ast.Name(id=a) as x, [ast.Eq()], [ast.Name(id=b)])],
            ) if a == b:
                return self.call("is_missing", [x]), _ATOM
            case ast.Tuple(elts=items):
                return self.spelt("tuple").format(self.listed(items)), _ATOM
        assert isinstance(node, ast.Call)
        if ast.unparse(node.func) == "within":
            return self._with_strength(Expanded().visit(node))
        name = ast.unparse(node.func)
        return self.call(name, node.args), _SUM if has_operator(self.calls.get(name, "")) else _ATOM

    def power(self, base: ast.expr, exponent: ast.expr) -> str:
        return f"{self.operand(base)}{self.spelt('**')}{self.operand(exponent)}"

    def _operation(self, node: ast.BinOp) -> tuple[str, int]:
        sign, strength = OPERATORS[type(node.op)]
        sides, least = (node.left, node.right), [strength, strength + 1]
        if strength <= _AND:  # languages differ in how tightly these bind
            least = [strength if _is_like(side, node) else _SUM for side in sides]
        return f" {self.operator(sign, node)} ".join(map(self.expression, sides, least)), strength

    def operator(self, sign: str, node: ast.BinOp) -> str:
        return self.spelt(sign)

    def field(self, value: ast.expr, name: str) -> str:
        return f"{self.operand(value)}{self.spelt('.')}{name}"

    def call(self, name: str, arguments: Sequence[ast.expr]) -> str:
        if name == "bundle":
            return self.spelt(name).format(self.listed(arguments))
        if name == "handle":
            name = ast.unparse(arguments[0])
            named = self.helper if name in self.helpers else self.function_name
            return self.spelt("@") + named(name)
        if name in self.functions:
            return f"{self.function_name(name)}({self.listed(arguments)})"
        if name not in self.calls and name in self.helpers:
            return f"{self.helper(name)}({self.listed(arguments)})"
        if name not in self.calls:
            raise NotPortableError(f"there is no routine for {name}")
        if not arguments:
            return self.calls[name]
        template = self.calls[name]
        if "{" not in template:
            return f"{self._with_helpers(f'{template}(')}{self.listed(arguments)})"
        template = self._with_helpers(template)
        if "{*}" in template:
            return template.replace("{*}", self.listed(arguments))
        # An argument needs no brackets where it is only ever an argument of a call.
        outside = re.sub(r"(?<=\(|(?<=,) ){\d}(?=[,)])", "", template)
        texts = (
            self.expression(x, _ATOM if f"{{{i}}}" in outside else _OR)
            for i, x in enumerate(arguments)
        )
        return template.format(*texts)

    def argument_names(self) -> list[str]:
        """As the caller knows them."""
        return [x.name for x in self.interface.arguments]

    def usage(self) -> list[str]:
        """Sentences on how to call the function."""
        pairs = list(zip(self.interface.arguments, self.argument_names(), strict=True))
        lines = [
            f"{new} stands for {escaped(x.symbol.name)}."
            for x, new in pairs
            if new != x.symbol.name
        ]
        lines += [f"{new} is a {x.kind}." for x, new in pairs if x.kind != "scalar"]
        return [" ".join([*lines, "The result is NaN where the formula does not hold."])]


def has_operator(template: str) -> bool:
    """Whether it has a space outside all brackets."""
    depths = accumulate((char in "([") - (char in ")]") for char in template)
    return any(char == " " and not depth for char, depth in zip(template, depths, strict=True))


def _names_read(function: ast.FunctionDef) -> set[str]:
    names = (x for x in ast.walk(function) if isinstance(x, ast.Name))
    return {x.id for x in names if not isinstance(getattr(x, "ctx", None), ast.Store)}


def _is_like(side: ast.expr, whole: ast.BinOp) -> bool:
    return isinstance(side, ast.BinOp) and type(side.op) is type(whole.op)


def by_columns(cells: Sequence[int], shape: tuple[int, ...]) -> list[int]:
    """Cells that are listed by rows, in the order in which R and Octave store them."""
    width = shape[1] if shape[1:] else 1
    return [cell for column in range(width) for cell in cells[column::width]]
