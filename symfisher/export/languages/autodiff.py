"""Modules for JAX and PyTorch, whose functions can be differentiated, mapped and compiled."""

from __future__ import annotations

import ast
import keyword
import re
from collections.abc import Mapping, Sequence
from typing import ClassVar

from symfisher.evaluate.autodiff.libraries import JAX, TORCH, Library
from symfisher.export.autodiff.numbers import IN_MATH, with_arrays
from symfisher.export.languages.python import Python
from symfisher.export.printer import Printer

_MODULES = ("math", "itertools")
_OWN = ("rough", "one", "is_known", "in_region", "abs", "len", "int")
_ON_NUMBERS = {
    **{f"math_{name}": f"math.{theirs}" for name, theirs in IN_MATH.items()},
    "math_where": "({1} if {0} else {2})",
    "math_negated": "(not {0})",
    "abs": "abs",
    "rough": "rough",
    "pi": "math.pi",
    "rows_of": "len",
    "columns_of": "{0}.shape[1]",
    "roundoff": "(xp.finfo({0}.dtype).eps / 2)",
    "every": "{0}.all()",
    "first": "{0}[0, 0]",
    "flattened": "{0}.reshape(-1)",
    "total_along": "xp.sum",
}


class Tensors(Python):
    """Its source is as `export.autodiff` describes."""

    library: ClassVar[Library]
    decorators, short_calls = (), {}

    def __init_subclass__(cls, library: Library) -> None:
        def own(text: str) -> str:
            return re.sub(r"\bxp\.", f"{library.xp}.", text)

        cls.library, cls.title = library, library.title
        cls.keywords = frozenset({*keyword.kwlist, *library.imports, *_MODULES, *_OWN})
        cls.helpers = {name: own(text) for name, text in library.helpers.items()}
        calls = {
            **library.calls,
            "integer": library.calls["whole"],
            **_ON_NUMBERS,
            **{name: name for name in cls.helpers},
        }
        cls.calls = {name: own(text) for name, text in calls.items()}
        cls.spellings = {"nan": own("xp.nan"), "inf": own("xp.inf"), "tuple": "[{}]"}

    def _supplied(self, function: ast.FunctionDef) -> ast.FunctionDef:
        """There are no double-doubles to supply."""
        return function

    def definition(self, function: ast.FunctionDef) -> str:
        return super().definition(with_arrays(function))

    def _with_strength(self, node: ast.expr) -> tuple[str, int]:
        match node:
            case ast.Call(func=ast.Name(id="function"), args=[ast.Name(id=name)]):
                return super()._with_strength(ast.Name(self.function_name(name)))
            case ast.Call(func=ast.Name(id="pow"), args=[base, exponent]):
                return super()._with_strength(ast.BinOp(base, ast.Pow(), exponent))
            case ast.Call(func=ast.Name(id="matmul"), args=[left, right]):
                strength = super()._with_strength(
                    ast.BinOp(ast.Name("a"), ast.Mult(), ast.Name("b"))
                )[1]
                return f"{self.expression(left, strength)} @ {self.operand(right)}", strength
        return super()._with_strength(node)

    def number(self, value: float) -> str:
        """A large whole number would overflow the library's integers."""
        return (
            str(value) if isinstance(value, int) and value < 10**7 else super().number(1.0 * value)
        )

    def loop(self, variable: str, count: str) -> str:
        return f"for {variable} in range({count}):"

    def statement(self, node: ast.stmt) -> list[str]:
        match node:
            case ast.Assign(targets=[ast.List(elts=names)], value=value):
                targets = self.listed(names) if names[1:] else f"[{self.listed(names)}]"
                return [f"{targets} = {self.expression(value)}"]
            case ast.Assign(targets=[ast.Tuple(elts=names)], value=ast.Tuple(elts=values)):
                return [f"{self.listed(names)} = {self.listed(values)}"]
        return super().statement(node)

    def short_lines(self) -> list[str]:
        assert self.short is not None
        lines = self.definition(self.short).splitlines()
        return lines[next(k for k, line in enumerate(lines) if line.endswith("):")) + 1 :]

    def file(self, head: str, publics: Mapping[str, str], private: Mapping[str, str]) -> str:
        text = "\n\n\n".join([*publics.values(), *private.values()])
        code = re.sub('#[^\n]*|""".*?"""', "", text, flags=re.DOTALL)

        def used(lines: Mapping[str, str]) -> list[str]:
            return [x for name, x in lines.items() if re.search(rf"(?<![\w.]){name}\.", code)]

        groups = (used({x: f"import {x}" for x in sorted(_MODULES)}), used(self.library.imports))
        imports = "\n\n".join("\n".join(lines) for lines in groups if lines)
        if re.search(r"\b[lIO]\b", code):
            imports = f"# ruff: noqa: E741\n{imports}"  # which forbids the user's own name
        return "\n".join([head, "", imports, "", "", text, ""])

    def usage(self) -> Sequence[str]:  # type: ignore[override]
        shape = "(..., " + ", ".join(map(str, self.interface.shape)) + ")"
        usage = "Scalar arguments broadcast. The result has their floating type"
        usage += f", and the shape {shape}." if self.interface.shape else "."
        return [usage, *Printer.usage(self)]


class Jax(Tensors, library=JAX):
    pass


class Torch(Tensors, library=TORCH):
    pass
