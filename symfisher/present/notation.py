"""The three notations in which prose and formulas are set together."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import sympy as sp

from symfisher.present.latex.display import Typesetter
from symfisher.present.latex.names import escaped
from symfisher.present.layout import Definitions, Line
from symfisher.present.prose import with_symbols_set
from symfisher.present.text import inline, text_of, text_rows


class Notation(Protocol):
    def words(self, text: str) -> str:
        """Any text, so that it reads as it stands."""

    def prose(self, text: str) -> str:
        """A sentence, in which the symbols of the model are set as mathematics."""
        return self.words(text)

    def math(self, expr: sp.Basic) -> str:
        """A formula in running text."""

    def display(self, lines: Sequence[Line], where: Definitions = (), exact: bool = True) -> str:
        """Formulas on lines of their own."""

    def item(self, number: int, lead: str, display: str) -> str:
        """One numbered step."""

    def joined(self, blocks: Sequence[str]) -> str:
        return "\n\n".join(blocks)


class Text(Notation):
    def words(self, text: str) -> str:
        return text

    def math(self, expr: sp.Basic) -> str:
        return text_of(expr) if isinstance(expr, sp.Equality) else inline(expr)

    def display(self, lines: Sequence[Line], where: Definitions = (), exact: bool = True) -> str:
        return "\n".join(text_rows(lines, where, "=" if exact else "≈"))

    def item(self, number: int, lead: str, display: str) -> str:
        return f"{number}. {lead}\n{textwrap.indent(display, '     ')}".rstrip()

    def joined(self, blocks: Sequence[str]) -> str:
        return "\n".join(blocks)


@dataclass(frozen=True)
class _Typeset(Notation):
    setter: Typesetter

    def prose(self, text: str) -> str:
        return with_symbols_set(text, self.setter.own_spellings, self.words, self._code)

    def _code(self, text: str) -> str:
        return self.words(text)

    def math(self, expr: sp.Basic) -> str:
        return f"${self.setter.inline(expr)}$"

    def _rows(self, lines: Sequence[Line], where: Definitions, exact: bool) -> str:
        return " \\\\\n".join(self.setter.rows(lines, where, "=" if exact else r"\approx"))


class Markdown(_Typeset):
    def words(self, text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>$#])", r"\\\1", text)

    def display(self, lines: Sequence[Line], where: Definitions = (), exact: bool = True) -> str:
        return f"$$\n\\begin{{aligned}}\n{self._rows(lines, where, exact)}\n\\end{{aligned}}\n$$"

    def item(self, number: int, lead: str, display: str) -> str:
        return f"**{number}.** {lead}\n\n{display}".rstrip()


class Latex(_Typeset):
    def words(self, text: str) -> str:
        return escaped(text)

    def _code(self, text: str) -> str:
        upright = r"\char34{}".join(map(escaped, text.split('"')))
        return rf"\texttt{{{upright}}}"

    def display(self, lines: Sequence[Line], where: Definitions = (), exact: bool = True) -> str:
        rows = self._rows(lines, where, exact)
        rows = rows if "\n" in rows else rows.removeprefix("&")
        return f"\\begin{{align*}}\n{rows}\n\\end{{align*}}"

    def item(self, number: int, lead: str, display: str) -> str:
        return f"\\noindent\\textbf{{{number}.}}~{lead}\n{display}".rstrip()
