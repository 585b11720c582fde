"""Breaks long lines of code at their weakest joints."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

WIDTH = 96
_TOKEN = re.compile(
    r"""'[^']*'|"[^"]*"|[(\[{]|[)\]}]|, | (?:\|\|?|&&?|[?:]|[-+]|\.?[*/]) | (?:=|<-) """
)
_STRENGTHS = {",": 0, "?": 1, ":": 1, "|": 2, "&": 3, "+": 4, "-": 4}
_FARTHEST_MARGIN, _SHORTEST_PART = 44, 24


class _Joint(NamedTuple):
    """The line may end at `end` and go on at `start`. `brackets` begin at these places."""

    strength: int
    end: int
    start: int
    brackets: tuple[int, ...]

    @property
    def depth(self) -> int:
        return len(self.brackets)


def _joints(line: str, leads: bool) -> Iterator[_Joint]:
    brackets: list[int] = []
    for token in _TOKEN.finditer(line):
        text = token[0].strip()
        if text in "([{":
            brackets.append(token.end())
        elif text in ")]}":
            del brackets[-1:]
        elif text[0] not in "'\"=<":
            gap = token.start() if leads and text != "," else token.end() - 1
            yield _Joint(_STRENGTHS.get(text[0], 5), gap, gap + 1, tuple(brackets))


def wrapped(
    line: str, ending: str = "", leads: bool = True, encloses: bool = False, width: int = WIDTH
) -> list[str]:
    """A line that goes on has this `ending`. With `leads`, the next starts with the operator.

    With `encloses`, a line is broken only within brackets, and gets a pair if it needs one.
    """
    indent = len(line) - len(line.lstrip())
    head = re.match(r" *(?:return |if |[\w\[\], *]+? (?:\+?=|<-) )", line)
    joints = list(_joints(line, leads))
    if len(line) <= width or not joints:
        return [line]
    if encloses and head and any(x.depth == 0 and x.end > head.end() for x in joints):
        rest, colon = line[head.end() :].removesuffix(":"), ":" * line.endswith(":")
        line = f"{head[0]}({rest}){colon}"
    elif encloses and head and len(head[0]) > WIDTH / 2 and "," in head[0]:
        line = f"{' ' * indent}({head[0][indent:-3]}) = {line[head.end() :]}"
    joints = [x for x in _joints(line, leads) if x.depth or not encloses]
    outermost = head.end() if head and head.end() <= _FARTHEST_MARGIN else indent + 4
    columns: dict[int, int] = {}
    parts, start, margin = [], 0, 0
    while joint := _best(
        line, [x for x in joints if x.end > start], start, width - margin, len(ending)
    ):
        parts.append(" " * margin + line[start : joint.end] + ending)
        for opened in joint.brackets:
            columns.setdefault(opened, margin + opened - start)
        start, margin = joint.start, indent + 4 if joint.brackets else outermost
        for column in map(columns.__getitem__, joint.brackets):
            margin = column if column <= _FARTHEST_MARGIN else margin + 4
    return [*parts, " " * margin + line[start:]]


def _best(line: str, joints: list[_Joint], start: int, room: int, spare: int) -> _Joint | None:
    """The last of the weakest joints that fit. Each row of a matrix gets a line."""
    room -= spare
    fitting = [x for x in joints if x.end - start <= room]
    rows = [x for x in fitting if line[x.end - 2 : x.start + 1] == "], ["]
    if rows:
        return rows[0]
    if len(line) - start <= room + spare or not fitting:
        return None
    worthwhile = [x for x in fitting if x.end - start >= _SHORTEST_PART] or fitting
    return min(worthwhile, key=lambda x: (x.depth, x.strength, -x.end))
