"""Columns of numbers from a CSV file, as people and spreadsheets save it."""

from __future__ import annotations

import csv
import io
import re
import sys
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from symfisher.errors import DataError

_DELIMITERS = ";\t,"
_MOST_TITLE_LINES = 50
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_COULD_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average):?", re.IGNORECASE)
_FLAGS = {"true": 1.0, "false": 0.0}


@dataclass(frozen=True)
class Sheet:
    """The header's names, and each later row that is not empty with its line number."""

    header: list[str]
    rows: list[tuple[int, list[str]]]
    delimiter: str

    def numbers(self, name: str, decimal: str | None) -> list[float]:
        if self.header.count(name) > 1:
            raise DataError(f'Two columns are called "{name}". Rename one.')
        place = self.header.index(name)
        cells = [(line, row[place] if place < len(row) else "") for line, row in self.rows]
        mark = decimal or self._decimal_mark(name, cells)
        return [_number(cell, mark, name, line) for line, cell in cells]

    def _decimal_mark(self, name: str, cells: list[tuple[int, str]]) -> str:
        """Where commas do not separate the fields, the file may use either mark."""
        marked = [(line, cell) for line, cell in cells if "," in cell or "." in cell]
        has_comma = any("," in cell for _, cell in marked)
        if not marked or (self.delimiter != ";" and not has_comma):
            return "."
        everything = (cell for _, row in self.rows for cell in row if "," in cell or "." in cell)
        for cell in (*(cell for _, cell in marked), *everything):
            if _NUMBER.fullmatch(cell.replace(",", ".")) and not _COULD_BE_THOUSANDS.fullmatch(
                cell
            ):
                return "," if "," in cell else "."
        line, cell = marked[0]
        if not _COULD_BE_THOUSANDS.fullmatch(cell):
            return "."
        raise DataError(
            f'{name} is "{cell}" in line {line}, where the mark could be a decimal one or one for '
            "thousands. Give the decimal mark, as in --decimal , or save the numbers without "
            "thousands marks."
        )


def _number(cell: str, mark: str, name: str, line: int) -> float:
    plain = cell.replace("−", "-")
    if mark == ",":
        plain = plain.translate({ord(","): ".", ord("."): ","})
    if _NUMBER.fullmatch(plain):
        return float(plain)
    if cell.lower() in _FLAGS:
        return _FLAGS[cell.lower()]
    if not cell:
        raise DataError(f"{name} is missing in line {line}. Fill it in, or delete that line.")
    raise DataError(
        f'{name} is "{cell}" in line {line}, which is not a plain number with the decimal mark '
        f'"{mark}". Correct it, or delete that line.'
    )


def read_sheet(path: str, encoding: str, wanted: Collection[str]) -> Sheet:
    """The header is the first line that names every `wanted` column; titles may precede it.

    If one column is wanted and the file has only one, that is it, with or without a header.
    """
    text = _text(path, encoding)
    for delimiter in _DELIMITERS:
        opening = _rows(text, delimiter, _MOST_TITLE_LINES)
        for place, (_, cells) in enumerate(opening):
            if set(wanted) <= set(cells) and len(cells) > 1:
                return _checked(Sheet(cells, _rows(text, delimiter)[place + 1 :], delimiter))
    if not (rows := _rows(text, "\t")):
        raise DataError(f"{path} is empty.")
    if len(wanted) == 1 and (lone := _lone_column(rows, *wanted)):
        return lone
    line, cells = max(rows[:_MOST_TITLE_LINES], key=lambda row: _width(",".join(row[1])))
    raise DataError(
        f"{path} has no header that names {', '.join(wanted)}; line {line} reads "
        f'"{",".join(cells)[:200]}". Say which column holds a symbol, as in --column x=height, or '
        "give a constant, as in --at n=10."
    )


def _lone_column(rows: list[tuple[int, list[str]]], name: str) -> Sheet | None:
    """Under a header of one field, a comma is part of a number."""
    opening = [cells for _, cells in rows[:_MOST_TITLE_LINES]]
    if [name] in opening:
        return _without_gaps(rows[opening.index([name]) :], name, has_header=True)
    if any(len(cells) > 1 for cells in opening) or _width(opening[0][0]) > 1:
        return None
    has_header = not _NUMBER.fullmatch(opening[0][0].replace("−", "-"))
    if has_header and rows[1:] and _is_text(second := rows[1][1][0]):
        raise DataError(
            f'{name} is "{second}" in line {rows[1][0]}, which is not a number. If that line is '
            f'the header, pass --column "{second}". Otherwise correct it, or delete it.'
        )
    return _without_gaps(rows, name, has_header)


def _is_text(cell: str) -> bool:
    return cell[:1].isalpha() and cell.lower() not in _FLAGS


def _without_gaps(rows: list[tuple[int, list[str]]], name: str, has_header: bool) -> Sheet:
    """A lone column's empty cell is saved as an empty line, so only even spacing is harmless."""
    steps = {line: after - line for (line, _), (after, _) in pairwise(rows)}
    gaps = [line + 1 for line, step in steps.items() if step > 1]
    if gaps and (len(gaps) == 1 or len(set(steps.values())) > 1):
        raise DataError(
            f"{rows[0][1][0] if has_header else name} is missing in line {gaps[0]}: in a file of "
            "one column, an empty row cannot be told from a missing value. Fill it in, or delete "
            "the empty lines."
        )
    return _checked(Sheet([name], rows[has_header:], "\t"))


def _width(line: str) -> int:
    return len([field for field in re.split(f"[{_DELIMITERS}]", line) if field])


def _text(path: str, encoding: str) -> str:
    try:
        return (sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()).decode(
            encoding
        )
    except (UnicodeError, LookupError) as error:
        raise DataError(
            f"{path} cannot be read as text ({error}). Save it as CSV in UTF-8, or name its "
            "encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from None


def _rows(text: str, delimiter: str, most: int | None = None) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows: list[tuple[int, list[str]]] = []
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                rows.append((reader.line_num, cells))
            if len(rows) == most:
                break
    except csv.Error as error:
        raise DataError(f"Line {reader.line_num} is not CSV: {error}.") from None
    return rows


def _checked(sheet: Sheet) -> Sheet:
    """Refuse the rows that would be misread: those with shifted fields, and totals."""
    width = max(place + 1 for place, name in enumerate(sheet.header) if name)
    for line, cells in sheet.rows:
        if any(cells[len(sheet.header) :]) or len(cells) < width:
            raise DataError(
                f"The header has {width} field{'s' * (width > 1)}, but line {line} has "
                f"{len(cells)}. Correct or delete it; a number with a comma needs quotes in a "
                "file that is separated by commas."
            )
        if _SUMMARY.fullmatch(cells[0]):
            raise DataError(f"Line {line} looks like a summary, not an observation. Delete it.")
    return sheet
