"""Displays in LaTeX: matrices whole or by entries, names for repeated parts, and broken lines."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import sympy as sp

from symfisher.algebra.records import replace_symbols
from symfisher.declare import names
from symfisher.errors import DeclarationError
from symfisher.present.latex.brackets import environment
from symfisher.present.latex.breaks import Piece, filled, pieces_of, prefixed
from symfisher.present.latex.names import spellings
from symfisher.present.latex.printer import MOST_COLUMNS, PaperPrinter
from symfisher.present.latex.width import width
from symfisher.present.layout import (
    Definitions,
    Line,
    common_factor,
    definitions,
    distinct_entries,
    held,
    label_of,
    labels_for,
    named_symbols,
    symbols_of_connection,
)
from symfisher.present.shortening.names import abbreviated, names_for
from symfisher.result import Expectation, Result

ARTICLE_WIDTH = 345.0  # in points, of the standard class at 10 pt
_INDENT = 24
_MOST_ZEROS, _MOST_ROWS, _MOST_IN_ONE_COLUMN = 3, 24, 5
_WHERE, _UNDER_WHERE = r"\text{where}\quad ", r"\hphantom{\text{where}}\quad "


def as_latex(
    result: Result, symbols: Mapping[object, str] | None = None, room: float = ARTICLE_WIDTH
) -> str:
    """The formula, with its auxiliary symbols defined underneath."""
    where = definitions(result)
    lines = symbols_of_connection(result) or [Line((result.expr,), result.about.axes)]
    parts = (*(x for line in lines for x in line.sides), *(x for pair in where for x in pair))
    setter = Typesetter(declared_symbols(result), parts, symbols, room)
    rows = setter.rows(lines, where, unnamed=label_of(result))
    if len(rows) == 1:
        return rows[0].removeprefix("&")
    return environment("aligned", rows, "[t]")


def declared_symbols(result: Result) -> tuple[sp.Basic, ...]:
    return (*result.domain.symbols, *result.about.support.symbols)


class _Row(NamedTuple):
    """One equation before it is broken. The first side may be LaTeX already."""

    left: str | sp.Basic | None
    rights: tuple[sp.Basic, ...]
    lead: str = ""
    relation: str = "="


class Typesetter:
    """Sets the formulas of one text, so that a name means one thing throughout."""

    def __init__(
        self,
        declared: Sequence[sp.Basic],
        parts: Iterable[sp.Basic],
        symbols: Mapping[object, str] | None = None,
        room: float = ARTICLE_WIDTH,
    ) -> None:
        used = [symbol.name for symbol in (*named_symbols(declared), *named_symbols(parts))]
        self._printer = PaperPrinter(spellings(used, _chosen(symbols or {}, used)))
        self.own_spellings = {s.name: self.spellings[s.name] for s in named_symbols(declared)}
        self._room, self._taken = room, list(map(sp.Symbol, used))

    @property
    def spellings(self) -> dict[str, str]:
        return self._printer.names

    def inline(self, expr: sp.Basic) -> str:
        """For running text, where TeX chooses the breaks."""
        pieces = pieces_of(held(expr), self._room * 0.6, self._printer)
        return r" \allowbreak ".join(piece.tex for piece in pieces)

    def rows(
        self,
        lines: Sequence[Line],
        where: Definitions = (),
        relation: str = "=",
        unnamed: sp.Basic | None = None,
    ) -> list[str]:
        """The rows of an alignment. `unnamed` labels the entries of a matrix with no left side."""
        lines = [replace(line, sides=tuple(map(held, line.sides))) for line in lines]
        where = [(symbol, held(meaning)) for symbol, meaning in where]
        if not all(map(self._fits, [*lines, *(Line(pair) for pair in where)])):
            lines, where = self._abbreviated(lines, where)
        found = [row for line in lines for row in self._spread(line, relation, unnamed)]
        for place, (symbol, meaning) in enumerate(where):
            verbs = {sp.Eq: r"\text{ solves }", sp.Ge: r"\text{ is the least that solves }"}
            verb = verbs.get(type(meaning), "=")
            first, *rest = self._spread(Line((symbol, meaning)), verb, None)
            found += [first._replace(lead=_UNDER_WHERE if place else _WHERE), *rest]
        lefts = [width(_WHERE * (row.lead == _WHERE) + self._tex(row.left)) for row in found]
        is_narrow = max(lefts) <= 0.45 * self._room and all(row.left is not None for row in found)
        if is_narrow and len(lines) > _MOST_IN_ONE_COLUMN and (pairs := self._paired(found)):
            return pairs
        if is_narrow:
            return [tex for row in found for tex in self._at_relation(row, max(lefts))]
        return [tex for row in found for tex in self._flush_left(row)]

    def _paired(self, rows: list[_Row]) -> list[str] | None:
        """Many short equations in two columns, if they fit."""
        cells = [self._at_relation(row, 0) for row in rows]
        if any(cell[1:] for cell in cells) or any(row.lead for row in rows):
            return None
        half = (len(cells) + 1) // 2
        pairs = [" & ".join(cell[0] for cell in cells[row::half]) for row in range(half)]
        return pairs if width(environment("aligned", pairs)) <= self._room else None

    def _tex(self, part: str | sp.Basic | None) -> str:
        return self._printer.doprint(part) if isinstance(part, sp.Basic) else part or ""

    def _width(self, expr: sp.Basic) -> float:
        return width(self._tex(expr))

    def _fits(self, line: Line) -> bool:
        """On one line; what stands between the first and the last side may have its own."""
        *first, last = line.sides
        if isinstance(last, sp.MatrixBase) and (last.cols > MOST_COLUMNS or last.rows > _MOST_ROWS):
            return False
        left = max(self._width(first[0]), 40) + 14 + _INDENT if first else 0
        return left + self._width(_factored(last)) <= self._room

    def _abbreviated(
        self, lines: Sequence[Line], where: Definitions
    ) -> tuple[list[Line], Definitions]:
        exprs = [*(line.sides[-1] for line in lines), *(meaning for _, meaning in where)]
        marked, parts = abbreviated(exprs, self._width)
        letters = (spelling.partition("_")[0].lstrip("\\") for spelling in self.spellings.values())
        named = names_for(parts, [*self._taken, *map(sp.Symbol, letters)])
        self._taken += named.values()
        short = [replace_symbols(expr, named) for expr in marked]
        new = [(named[part], replace_symbols(x, named)) for part, x in parts.items()]
        shorter = [
            replace(line, sides=(*line.sides[:-1], expr))
            for line, expr in zip(lines, short, strict=False)
        ]
        old = [(symbol, e) for (symbol, _), e in zip(where, short[len(lines) :], strict=True)]
        return shorter, [*new, *old]

    def _spread(self, line: Line, relation: str, unnamed: sp.Basic | None) -> list[_Row]:
        """The line as one row, or as one for each entry of a large matrix."""
        *first, last = line.sides
        left = first[0] if first else None
        if not isinstance(last, sp.MatrixBase) or self._fits(line):
            return [_Row(left, (*first[1:], _factored(last)), relation=relation)]
        name = next(label for label in (left, unnamed, sp.Symbol("M")) if label is not None)
        entries = distinct_entries(last)
        drops_zeros = sum(entry == 0 for _, entry in entries) > _MOST_ZEROS
        labels = labels_for(last, line.axes, first=1)
        rows = [_Row(left, tuple(first[1:]))] if first[1:] else []
        rows += [
            _Row(self._entry(name, place, labels), (entry,), relation=relation)
            for place, entry in entries
            if entry != 0 or not drops_zeros
        ]
        return rows + [_Row(r"\text{other entries}", (sp.S.Zero,))] * drops_zeros

    def _entry(self, name: sp.Basic, place: tuple[int, ...], labels: Sequence[sp.Basic]) -> str:
        if isinstance(name, Expectation) and isinstance(name.args[0], sp.MatrixBase):
            return self._tex(Expectation(name.args[0][place if place[1:] else place[0]]))
        tex = self._tex(name)
        subscript = ",".join(self._tex(labels[index]) for index in place)
        return f"{f'({tex})' if '_' in tex else tex}_{{{subscript}}}"

    def _right_pieces(self, row: _Row, room: float) -> list[list[Piece]]:
        signs = [*["="] * (len(row.rights) - 1), row.relation]
        return [
            prefixed(f"{sign} ", pieces_of(right, room, self._printer))
            for sign, right in zip(signs, row.rights, strict=True)
        ]

    def _at_relation(self, row: _Row, left_width: float) -> list[str]:
        room = self._room - left_width - _INDENT
        sides = self._right_pieces(row, room)
        if all(len(side) == 1 for side in sides):
            lines = filled([piece for side in sides for piece in side], room + _INDENT / 2)
        else:
            lines = [line for side in sides for line in filled(side, room)]
        rest = (f"&{line}" if line[0] == "=" else rf"&\qquad {line}" for line in lines[1:])
        return [f"{_WHERE * (row.lead == _WHERE)}{self._tex(row.left)} &{lines[0]}", *rest]

    def _flush_left(self, row: _Row) -> list[str]:
        room, left = self._room - _INDENT, row.lead + self._tex(row.left)
        if row.left is None and self._width(row.rights[0]) <= self._room:
            pieces = [Piece(self._tex(row.rights[0]))]
        elif row.left is None:
            pieces = pieces_of(row.rights[0], room, self._printer)
        elif width(left) < room / 3 or isinstance(row.left, str):
            right = chain.from_iterable(self._right_pieces(row, room - width(left)))
            pieces = prefixed(f"{left} ", list(right))
        else:
            pieces = prefixed(row.lead, pieces_of(row.left, room, self._printer))
            pieces += chain.from_iterable(self._right_pieces(row, room))
        first, *rest = filled(pieces, room)
        return [f"&{first}", *(rf"&\qquad {line}" for line in rest)]


def _factored(expr: sp.Basic) -> sp.Basic:
    if not isinstance(expr, sp.MatrixBase):
        return expr
    factor, rest = common_factor(expr)
    return expr if factor == 1 else sp.MatMul(factor, rest)


def _chosen(symbols: Mapping[object, str], used: Sequence[str]) -> dict[str, str]:
    chosen = {}
    for symbol, spelling in symbols.items():
        written = str(getattr(symbol, "name", symbol))
        name = names.find(written, used)
        if name is None:
            raise DeclarationError(
                f"symbols= names {written}, which does not occur.{names.suggestion(written, used)} "
                f"The symbols are {', '.join(dict.fromkeys(used))}."
            )
        if not _is_balanced(spelling):
            raise DeclarationError(
                f"The spelling of {name} must be one piece of LaTeX without dollar signs, "
                f'as in r"\\sigma_0", not {spelling!r}.'
            )
        chosen[name] = f"{{{spelling}}}" if "^" in spelling or "'" in spelling else spelling
    return chosen


def _is_balanced(spelling: object) -> bool:
    if not isinstance(spelling, str) or not spelling.strip() or not spelling.isprintable():
        return False
    return spelling.count("{") == spelling.count("}") and not set(spelling) & set("$%&#")
