"""Small tables of numbers, for a terminal and for a notebook."""

from __future__ import annotations

import html
import math
from collections.abc import Sequence
from typing import NamedTuple

_MOST_LISTED = 12


class Summary(NamedTuple):
    """The first row is the header, and the first column holds names."""

    title: str
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()

    def text(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.rows, strict=True)]
        lines = [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
            for name, *cells in self.rows
        ]
        return "\n".join(filter(None, [self.title, *lines, *self.notes]))

    def html(self) -> str:
        def line(cells: Sequence[str], tag: str) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

        header, *body = self.rows
        return (
            f"<table><caption>{html.escape(self.title)}</caption>"
            f"<thead>{line(header, 'th')}</thead>"
            f"<tbody>{''.join(line(row, 'td') for row in body)}</tbody></table>"
        ) + "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)


class Summarised:
    """A result that shows itself as a table."""

    def _summary(self) -> Summary:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._summary().text()

    def _repr_html_(self) -> str:
        return self._summary().html()


def figure(value: float, error: float = math.inf, digits: int = 6) -> str:
    """The value to `digits` digits, or to as many more as it takes to show two of its error."""
    if math.isnan(value):
        return "-"
    if value and 0 < error < abs(value) < math.inf:
        digits = min(16, max(digits, 3 + int(math.log10(abs(value) / error))))
    return f"{value:.{digits}g}"


def listed(items: Sequence[str], last: str = " and ") -> str:
    """The items as a part of a sentence. Of many, the first few stand for all."""
    if len(items) > _MOST_LISTED:
        return f"{', '.join(items[: _MOST_LISTED - 2])} and {len(items) - _MOST_LISTED + 2} more"
    return last.join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
