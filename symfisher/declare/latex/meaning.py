"""A tree of LaTeX to the language of declarations. Declared names tell a product from a call."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from lark import Token
from lark.exceptions import VisitError
from lark.visitors import Transformer_NonRecursive

from symfisher.declare import names
from symfisher.declare.functions import ALIASES, FUNCTIONS
from symfisher.declare.latex.grammar import parse_latex
from symfisher.declare.limits import Refusal

_FONTS = re.compile(r"\\(?:math(?:rm|it|bf|sf)|boldsymbol|text|operatorname)|[\\{}\s_,]")
_CONSTANTS = {"pi": "pi", "e": "E", "gamma": "EulerGamma", "infty": "oo"}
_CONSTANTS |= dict.fromkeys(("gammaE", "gammaEuler"), "EulerGamma")
_RELATIONS = {"=": "==", "≠": "!="}
# By the letters of the name, whether it has a subscript, and the number of arguments.
_CALLS = {
    ("Gamma", False, 1): "gamma({0})",
    ("Gamma", False, 2): "uppergamma({0}, {1})",
    ("gamma", False, 2): "lowergamma({0}, {1})",
    ("B", False, 2): "beta({0}, {1})",
    ("Phi", False, 3): "lerchphi({0}, {1}, {2})",
    ("Phi", False, 1): "(erfc(-({0})/sqrt(2))/2)",
    ("phi", False, 1): "(exp(-({0})^2/2)/sqrt(2*pi))",
    ("log", True, 1): "log({0}, {sub})",
    ("Li", True, 1): "polylog({sub}, {0})",
    ("E", True, 1): "expint({sub}, {0})",
    ("I", True, 1): "besseli({sub}, {0})",
    ("K", True, 1): "besselk({sub}, {0})",
    ("J", True, 1): "besselj({sub}, {0})",
}
_OPERATORS = ("det", "tr", "trace", "hyper", "psi", "zeta")


def key_of(tex: str) -> str:
    """Strip a name of its fonts and braces, so that \\sigma_1 matches sigma1."""
    return names.in_latin(_FONTS.sub("", tex))


def translate(tex: str, known: Mapping[str, str]) -> str:
    """`known` gives the name for the key of each symbol."""
    try:
        return _Translator(known).transform(parse_latex(tex)).text
    except VisitError as error:
        raise error.orig_exc from None


class _Order(str):
    """An exponent in brackets, which on a function is the order of a derivative."""


@dataclass(frozen=True)
class _Item:
    """A factor with its scripts. Brackets have `inside`, and a name has no text yet."""

    text: str = ""
    name: str = ""
    inside: tuple[str, ...] = ()
    sub: str = ""
    marks: tuple[str, ...] = ()

    def with_marks(self, text: str) -> str:
        for mark in self.marks:
            plain = {"!": f"factorial({text})", "ᵀ": f"transpose({text})", "ᴴ": f"adjoint({text})"}
            if mark == "'":
                raise Refusal(
                    r"a prime is read only on \psi and \zeta. Write a transpose as ^\top."
                )
            text = plain.get(mark, f"({text})^{mark}")
        return text


class _Translator(Transformer_NonRecursive):
    def __init__(self, known: Mapping[str, str]) -> None:
        super().__init__()
        self._known = known

    def start(self, parts: list[_Item]) -> _Item:
        return parts[0]

    def number(self, parts: list[Token]) -> _Item:
        return _Item(str(parts[0]))

    def name(self, parts: list[Token]) -> _Item:
        return _Item(name=str(parts[0]))

    def items(self, parts: list[Any]) -> tuple[str, ...]:
        return tuple(str(p) if isinstance(p, Token) else p.text for p in parts if p != ",")

    def brackets(self, parts: list[tuple[str, ...]]) -> _Item:
        return _Item(f"({', '.join(parts[0])})", inside=parts[0])

    def braces(self, parts: list[_Item]) -> _Item:
        return replace(parts[0], text=f"({parts[0].text})")

    def size(self, parts: list[_Item]) -> _Item:
        return _Item(f"Abs({parts[0].text})")

    def fraction(self, parts: list[_Item]) -> _Item:
        return _Item("(({})/({}))".format(*map(self._alone, parts)))

    def binomial(self, parts: list[_Item]) -> _Item:
        return _Item("binomial({}, {})".format(*map(self._alone, parts)))

    def root(self, parts: list[_Item]) -> _Item:
        return _Item("(({1})^(1/{0}))".format(*map(self._alone, parts)))

    def integral(self, parts: list[Any]) -> _Item:
        lower, upper, body, differential = parts
        variable = self._alone(_Item(name=differential[1:]))
        return _Item(f"Integral({body.text}, ({variable}, {self._text(lower[1:])}, {upper}))")

    def row(self, parts: list[_Item]) -> str:
        return f"[{', '.join(part.text for part in parts)}]"

    def matrix(self, rows: list[str]) -> _Item:
        return _Item(f"[{', '.join(rows)}]")

    def test(self, parts: list[Any]) -> str:
        return "({})".format(
            " ".join(_RELATIONS.get(p, p) if isinstance(p, Token) else p.text for p in parts)
        )

    def case(self, parts: list[Any]) -> str:
        condition = " ".join(parts[1:]).replace("∧", "and").replace("∨", "or")
        return f"({parts[0].text}, {condition or True})"

    def cases(self, rows: list[str]) -> _Item:
        return _Item(f"Piecewise({', '.join(rows)})")

    def power(self, parts: list[_Item]) -> str:
        text = f"({self._alone(parts[0])})"
        return _Order(text) if parts[0].inside else text

    def factor(self, parts: list[Any]) -> _Item:
        item, *scripts = parts
        subs = [s[1:] for s in scripts if getattr(s, "type", "") == "SUBSCRIPT"]
        if subs[1:] or (subs and not item.name):
            raise Refusal(f"the subscript {subs[-1]} belongs to no name.")
        marks = tuple(s for s in scripts if getattr(s, "type", "") != "SUBSCRIPT")
        return replace(item, sub="".join(subs), marks=marks)

    def term(self, parts: list[Any]) -> _Item:
        is_one_bracket = len(parts) == 1 and not parts[0].marks
        return _Item(self._product(list(parts)), inside=parts[0].inside if is_one_bracket else ())

    def kron(self, parts: list[_Item]) -> _Item:
        found = parts[0]
        for part in parts[1:]:
            found = _Item(f"kron({found.text}, {part.text})")
        return found

    def sum(self, parts: list[Any]) -> _Item:
        texts = (str(p) if isinstance(p, Token) else p.text for p in parts)
        return parts[0] if len(parts) == 1 else _Item(" ".join(texts))

    def _text(self, tex: str) -> str:
        return translate(tex, self._known)

    def _alone(self, item: _Item) -> str:
        return self._next([item])

    def _product(self, items: list[Any]) -> str:
        text, divides = self._next(items), False
        while items:
            operation = str(items.pop(0)) if isinstance(items[0], Token) else ""
            if divides and not operation:
                raise Refusal(r"a product after a slash is ambiguous. Use \frac, or brackets.")
            text, divides = text + (operation or "*") + self._next(items), operation == "/"
        return text

    def _next(self, items: list[Any]) -> str:
        """Takes one factor off the list, which for a function includes its argument."""
        item = items.pop(0)
        if not item.name:
            return item.with_marks(item.text)
        letters, after = key_of(item.name), items[0] if items else None
        inside = after.inside if isinstance(after, _Item) else ()
        if letters in ("sum", "prod"):
            return self._series(item, items)
        if "'" not in item.marks and len(inside) < 2 and (symbol := self._symbol(item)):
            return item.with_marks(symbol)
        if inside and self._is_function(item, len(inside)):
            return items.pop(0).with_marks(self._call(item, inside))
        if (constant := _CONSTANTS.get(letters + key_of(item.sub))) is not None:
            return item.with_marks(constant)
        if letters == "I" and item.sub:
            return item.with_marks(f"identity({self._text(item.sub)})")
        if isinstance(after, _Item) and len(letters) > 1 and self._is_function(item, 1):
            return self._without_brackets(item, items)
        written = item.name + (item.sub and f"_{item.sub}") + "'" * item.marks.count("'")
        listed = ", ".join(dict.fromkeys(self._known.values()))
        raise Refusal(f"{written} is not a known function or symbol. The symbols are {listed}.")

    def _symbol(self, item: _Item) -> str | None:
        letters = key_of(item.name)
        if item.name in (r"\mathrm{e}", r"\boldsymbol{\pi}") or item.sub == r"{\mathrm{E}}":
            return None
        for key in (letters, letters.removeprefix("var"), f"var{letters}"):
            if (found := self._known.get(key + key_of(item.sub))) is not None:
                return found
        if item.sub and f"{letters}[]" in self._known:
            indices = self._text(f"({item.sub.removeprefix('{').removesuffix('}')})")
            return f"{self._known[f'{letters}[]']}[{indices[1:-1]}]"
        return None

    def _is_function(self, item: _Item, count: int) -> bool:
        letters = key_of(item.name).removeprefix("var")
        is_named = letters in (*FUNCTIONS, *ALIASES, *_OPERATORS) and letters not in (
            "gamma",
            "beta",
        )
        return is_named or (letters, bool(item.sub), count) in _CALLS

    def _without_brackets(self, item: _Item, items: list[Any]) -> str:
        argument = self._next(items)
        if items and isinstance(items[0], _Item) and not self._is_function(items[0], 1):
            raise Refusal(f"it is unclear where the argument of {item.name} ends. Use brackets.")
        return self._call(item, (argument,))

    def _call(self, item: _Item, inside: tuple[str, ...]) -> str:
        letters = key_of(item.name).removeprefix("var")
        sub = item.sub and self._text(item.sub)
        orders = [mark for mark in item.marks if isinstance(mark, _Order)]
        order = orders[0] if orders else sub or str(item.marks.count("'"))
        if letters in ("psi", "zeta"):
            item = replace(item, marks=tuple(m for m in item.marks if m not in ("'", *orders)))
        if any(re.match(r"\(*-", mark) for mark in item.marks):
            raise Refusal(f"a negative power of {item.name} may mean its inverse. Use a fraction.")
        if letters == "psi":
            call = f"polygamma({order}, {', '.join(inside)})"
        elif letters == "zeta" and order != "0":
            function = f"zeta({', '.join(('s__', *inside[1:]))})"
            call = f"Subs(Derivative({function}, (s__, {order})), s__, {inside[0]})"
        elif letters == "hyper":
            *lists, argument = (part.strip(", ") for part in ", ".join(inside).split(";"))
            call = f"hyper({''.join(f'[{part}], ' for part in lists)}{argument})"
        elif template := _CALLS.get((letters, bool(sub), len(inside))):
            call = template.format(*inside, sub=sub)
        elif sub:
            raise Refusal(f"{item.name} takes no subscript.")
        else:
            call = f"{letters}({', '.join(inside)})"
        return item.with_marks(call)

    def _series(self, item: _Item, items: list[Any]) -> str:
        index, equals, lower = item.sub.removeprefix("{").removesuffix("}").partition("=")
        if not (equals and len(item.marks) == 1 and items and isinstance(items[0], _Item)):
            raise Refusal(rf"write this as {item.name}_{{k=0}}^{{n}} followed by its term.")
        kind = "Sum" if item.name == r"\sum" else "Product"
        limits = f"({self._text(index)}, {self._text(lower)}, {item.marks[0]})"
        return f"{kind}({self._product(items)}, {limits})"
