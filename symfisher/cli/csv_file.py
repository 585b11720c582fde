"""Columns of numbers from a CSV file. A file that has two readings is refused."""

from __future__ import annotations

import csv
import io
import re
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from symfisher.errors import DataError

_DELIMITERS = ";\t,"
_MOST_TITLES = 50
_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|true|false", re.IGNORECASE)
_COULD_BE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_NAME = re.compile(
    r"(?!\W*(true|false|n/?a|nan|null|none|inf|infinity)\W*$)(# |[^\w#<>]*)[^\W\d].*|[%#]", re.I
)
_ROW_NAME = re.compile(rf'"[^"]*"([{_DELIMITERS}])')
_ROW_NUMBER = re.compile(r"(\d+),(?!0\d)")
_SUMMARY = re.compile(r"\b(grand |sub-?)?(totals?|sum|mean|average|avg)\b[.:]?|^all\b", re.I)


class Row(NamedTuple):
    """`text` holds the lines of the file from `line` on: several, if a quoted field spans them."""

    line: int
    cells: list[str]
    text: list[str]


@dataclass(frozen=True)
class Sheet:
    """The names of the columns, the place of each wanted one, and the rows that are not empty."""

    header: list[str]
    places: dict[str, int]
    rows: list[Row]
    delimiter: str

    def numbers(self, name: str, decimal: str | None) -> list[float]:
        place = self.places[name]
        name, cells = self.header[place] or name, [row.cells[place] for row in self.rows]
        mark = decimal or self._decimal_mark(name, cells)
        values = [_number(row.cells[place], mark, name, row.line) for row in self.rows]
        _refuse_summaries(self.rows, values)
        return values

    def _decimal_mark(self, name: str, cells: list[str]) -> str:
        """The first number that can have no thousands mark settles it.

        Columns that are not fitted may hold dates or codes, so they only confirm the usual mark.
        """
        fitted = [row.cells[place] for place in self.places.values() for row in self.rows]
        if marks := _sure_marks(cells) or _sure_marks(fitted):
            return marks[0]
        if not (unsure := list(filter(_COULD_BE_THOUSANDS.fullmatch, cells))):
            return "."
        usual = "," if self.delimiter == ";" else "."
        marks = _sure_marks([cell for row in self.rows for cell in row.cells])
        # A program that pads 1.25 to 1.250 would not write a bare 750.
        is_uneven = any(cell.endswith("0") for cell in unsure) and any(map(str.isdigit, cells))
        if {unsure[0][-4], *(marks or ".")} == {usual} and not is_uneven:
            return usual
        raise DataError(
            f'{name} is "{unsure[0]}" in line {self.rows[cells.index(unsure[0])].line}, where the '
            "mark could be a decimal one or one for thousands. If it is a decimal one, pass "
            f'--decimal "{unsure[0][-4]}". Otherwise save the numbers without thousands marks.'
        )


def read_sheet(
    path: str, encoding: str, wanted: Collection[str], decimal: str | None, any_name: bool
) -> Sheet:
    """The header is the first line that names every `wanted` column; titles may precede it.

    With `any_name`, the file's only column serves as the wanted one, even without a header.
    """
    lines = _lines(path, encoding)
    openings = {
        delimiter: list(islice((r for r in _rows(lines, delimiter) if any(r.cells)), _MOST_TITLES))
        for delimiter in _DELIMITERS
    }
    if not all(openings.values()):
        raise DataError(f"{path} is empty, or is no CSV file.")
    headers = [
        (len(row.cells) == 1, row.line, delimiter, row)
        for delimiter, rows in openings.items()
        for row in rows
        if all(_places(name, row.cells) for name in wanted)
    ]
    if headers:
        *_, delimiter, head = min(headers)
    else:
        delimiter = max(_DELIMITERS, key=lambda d: len(openings[d][0].cells))
        head = _only_heading(openings[delimiter], path, wanted, any_name)

    header, start = head.cells, head.line - 1 + len(head.text)
    is_quoted = "".join(head.text).startswith('"')
    row_name = _ROW_NAME.match("".join(lines[start : start + 1])) if is_quoted else None
    if len(header) == 1:  # under a header of one field, a comma is part of a number
        delimiter = row_name[1] if row_name else "\t"
    # In a lone column, "" is how pandas writes a missing value.
    body = _rows(lines, delimiter, start, strict=True)
    rows = [r for r in body if any(r.cells) or (len(header) == 1 and '"' in r.text[0])]
    if row_name and all(len(r.cells) == len(header) + 1 and r.text[0][0] == '"' for r in rows):
        header = ["", *header]  # R's write.table gives its quoted row names no heading
    found = {name: _places(name, header) if headers else [_width(header) - 1] for name in wanted}
    places = {name: place for name, (place, *_) in found.items()}
    for name, (place, *others) in found.items():
        if others:
            raise DataError(f'Two columns are called "{name}". Rename one.')
        if header[place] != name and list(places.values()).count(place) > 1:
            raise _no_header(path, [name], head)
    sheet = Sheet(header, places, rows, delimiter)
    _refuse_lost_rows(sheet, head, [row for row in openings[delimiter] if row.line < head.line])
    title = "".join(header) or next(iter(wanted))
    if all(sum(map(bool, row.cells)) <= 1 for row in (head, *rows)):
        _refuse_gaps(head, rows, title)
    if len(header) == 1 and not decimal:
        _refuse_row_numbers(rows, title)
    return sheet


def _lines(path: str, encoding: str) -> list[str]:
    try:
        text = (sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()).decode(
            encoding
        )
    except (UnicodeError, LookupError) as error:
        raise DataError(
            f"{path} cannot be read as text ({error}). Save it as CSV in UTF-8, or name its "
            "encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from None
    return list(io.StringIO(text.removeprefix("\ufeff"), newline=""))


def _rows(lines: list[str], delimiter: str, start: int = 0, strict: bool = False) -> Iterator[Row]:
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=strict)
    done = start
    try:
        for fields in reader:
            end = start + reader.line_num
            yield Row(done + 1, [field.strip() for field in fields], lines[done:end])
            done = end
    except csv.Error:
        if strict:
            raise DataError(
                f"Line {done + 1} is not CSV. Close or remove its quotes, and separate the fields "
                "by commas, semicolons or tabs."
            ) from None


def _places(name: str, cells: list[str]) -> list[int]:
    """The columns of this name, or failing that of this name in other capitals."""
    alike = [place for place, cell in enumerate(cells) if cell.casefold() == name.casefold()]
    return [place for place in alike if cells[place] == name] or alike


def _width(cells: list[str]) -> int:
    """Without the empty fields at the end, but at least 1."""
    return max((place + 1 for place, cell in enumerate(cells) if cell), default=1)


def _only_heading(rows: list[Row], path: str, wanted: Collection[str], any_name: bool) -> Row:
    """The header of a file's one column, beside which pandas and R write unnamed row labels."""
    first, width = rows[0], _width(rows[0].cells)
    name, is_labelled = first.cells[width - 1], width > 1
    is_wider = len(first.cells) > 1 and any(_width(row.cells) > width for row in rows)
    if not any_name or width > 2 or (is_labelled and first.cells[0]) or is_wider:
        raise _no_header(path, wanted, max(rows, key=lambda row: _width(row.cells)))
    # pandas heads a nameless column 0, but would not write a bare 0 among floats or truth values.
    is_pandas = name == "0" and {r.cells[0].lstrip("-").isdigit() for r in rows[1:]} == {False}
    if _NUMBER.fullmatch(name) and not is_labelled and not is_pandas:
        return Row(first.line, [""] * len(first.cells), [])
    is_name = _NAME.fullmatch(name) or (is_labelled and name == "0")
    if is_name and not (rows[1:] and _NAME.fullmatch(rows[1].cells[-1])):
        return first
    doubtful = rows[1] if is_name else first
    raise DataError(
        f'Line {doubtful.line} reads "{doubtful.text[0].strip()[:200]}", which could be a header '
        "or a value. If it is a value, write one number on each line, under a first line that "
        f"reads {', '.join(wanted)}. If it is the header, pass "
        f'--column "{doubtful.cells[-1][:200]}".'
    )


def _no_header(path: str, wanted: Collection[str], likeliest: Row) -> DataError:
    missing = [name for name in wanted if not _places(name, likeliest.cells)] or wanted
    return DataError(
        f"{path} has no header that names {', '.join(missing)}; line {likeliest.line} reads "
        f'"{likeliest.text[0].strip()[:200]}". Give the file a header if it has none, say which '
        "column holds a symbol, as in --column x=height, or give a constant, as in --at n=10."
    )


def _refuse_lost_rows(sheet: Sheet, head: Row, titles: list[Row]) -> None:
    """Refuse observations above the header or inside quotes, and rows with shifted fields."""
    width = _width(sheet.header)

    def holds_data(cells: list[str]) -> bool:
        numbers = (_NUMBER.fullmatch(cells[place].strip()) for place in sheet.places.values())
        return width <= len(cells) <= len(sheet.header) and all(numbers)

    for line, cells, _ in titles:
        if holds_data(cells) and (line + 1 == head.line or all(map(_NUMBER.fullmatch, cells))):
            raise DataError(
                f"Line {line} looks like an observation, but the header is line {head.line}. "
                "Move it below the header, or delete it."
            )
    for line, cells, text in (head, *sheet.rows):
        own = line > head.line or not head.text
        if text[1:] and sum(holds_data(part.split(sheet.delimiter)) for part in text) > own:
            raise DataError(
                f"A quote in line {line} stays open until line {line + len(text) - 1}, and hides "
                "what look like observations. Close or remove the quotes in those lines."
            )
        if own and (any(cells[len(sheet.header) :]) or len(cells) < width):
            raise DataError(
                f"The header has {width} field{'s' * (width > 1)}, but line {line} has "
                f"{len(cells)}. Correct the one or the other; a number with a comma needs quotes "
                "in a file that is separated by commas."
            )


def _refuse_gaps(head: Row, rows: list[Row], name: str) -> None:
    """A lone column's empty cell is saved as an empty line, so only even spacing is harmless."""
    numbers = [row.line for row in ([head, *rows] if head.text else rows)]
    steps = {line: after - line for line, after in pairwise(numbers)}
    gaps = [line + 1 for line, step in steps.items() if step > 1]
    if gaps and (len(gaps) == 1 or len(set(steps.values())) > 1):
        raise DataError(
            f"{name} is missing in line {gaps[0]}: in a file of one column, an empty row cannot "
            "be told from a missing value. Fill it in, or delete the empty lines."
        )


def _refuse_row_numbers(rows: list[Row], name: str) -> None:
    """Row numbers without a heading all differ, or count from 0 in each of some joined tables."""
    labels = [match[1] for row in rows if (match := _ROW_NUMBER.match(row.text[0]))]
    if 0 < len(labels) == len(rows) and (len(set(labels)) == len(rows) or labels[:3] == [*"012"]):
        raise DataError(
            f'{name} is "{rows[0].cells[0]}" in line {rows[0].line}, and the numbers before the '
            'commas could label the rows. If those are decimal commas, pass --decimal ",". '
            f'Otherwise change the header to "row,{name}".'
        )


def _refuse_summaries(rows: list[Row], values: list[float]) -> None:
    """A category such as "average" recurs, and a name such as "Total Recall" sums nothing up."""
    labelled = defaultdict(list)
    for position, row in enumerate(rows):
        for label in filter(_SUMMARY.search, row.cells):
            labelled[label].append(position)
    marked = sorted({position for positions in labelled.values() for position in positions})
    blocks = [values[start + 1 : end] for start, end in pairwise([-1, *marked, len(rows)])]
    sums = [(sum(block), len(block)) for block in blocks]
    whole = sum(total for total, _ in sums), len(rows) - len(marked)
    around = {position: (whole, *sums[k : k + 2]) for k, position in enumerate(marked)}

    def sums_up(position: int) -> bool:
        value = values[position]
        last_digit = 0.1 ** len(f"{value:.9f}".rstrip("0").partition(".")[2])
        summaries = (total / n for total, size in around[position] if size > 1 for n in (1, size))
        return any(abs(value - s) <= min(1.5 * last_digit, abs(s) / 20) for s in summaries)

    for label, positions in labelled.items():
        is_bare = _SUMMARY.fullmatch(label) and label != "ALL"  # ALL is a leukaemia
        if label.lower().startswith("all") and not is_bare:
            is_summary = False
        elif len(positions) == 1:
            is_summary = bool(is_bare) or positions[0] in (0, len(rows) - 1)
        else:
            is_summary = bool(is_bare) and not label.islower() and label.lower() != "average"
        if is_summary or 2 * sum(map(sums_up, positions)) >= len(positions):
            raise DataError(
                f"Line {rows[positions[0]].line} looks like a summary, not an observation. "
                f'Delete it, or if it is an observation, use another word than "{label}".'
            )


def _sure_marks(cells: list[str]) -> list[str]:
    sure = (c for c in cells if _NUMBER.fullmatch(c) and not _COULD_BE_THOUSANDS.fullmatch(c))
    return [mark for cell in sure for mark in ".," if mark in cell]


def _number(cell: str, mark: str, name: str, line: int) -> float:
    if not cell:
        raise DataError(f"{name} is missing in line {line}. Fill it in, or delete that line.")
    if not _NUMBER.fullmatch(cell) or ("." if mark == "," else ",") in cell:
        raise DataError(
            f'{name} is "{cell}" in line {line}, which is not a plain number with the decimal mark '
            f'"{mark}". Correct it, or delete that line.'
        )
    if cell.isalpha():
        return float(cell.lower() == "true")
    return float(cell.replace("−", "-").replace(",", "."))
