"""Domains as papers write them, such as \\lambda_{1} > 0 and x \\in \\{0, 1, \\ldots, n\\}."""

from __future__ import annotations

import re

_SIGNS = {"le": "≤", "leq": "≤", "ge": "≥", "geq": "≥", "ne": "≠", "neq": "≠", "in": "∈"}
_SIGNS |= {"leqslant": "≤", "geqslant": "≥", "infty": "∞", "cdot": "*", "times": "*"}
_SPELLINGS = (
    (r"\$|\\(?:left|right|q?quad)(?![a-zA-Z])|\\[,;! ]", " "),
    (r"\\mathbb\s*\{?([RZC])\}?", r"\1"),
    (r"\\[lc]?dots|…", "..."),
    (r"\\([{}])", r"\1"),
    (r"_\{(\w+)\}", r"_\1"),
)
_COMMAND = re.compile(r"\\([a-zA-Z]+)(?![a-zA-Z{])")
_RUN = re.compile(r"\{((?:\s*-?\d{1,9}\s*,){1,9})\s*\.\.\.\s*(?:,([^{},]+))?\}")


def plain_domain(text: str) -> str:
    for pattern, plain in _SPELLINGS:
        text = re.sub(pattern, plain, text)
    return _RUN.sub(_as_range, _COMMAND.sub(_as_word, text))


def _as_word(command: re.Match[str]) -> str:
    """A command ends a name, as in \\alpha\\beta."""
    before = command.string[: command.start()][-1:]
    return " " * before.isalpha() + _SIGNS.get(command[1], command[1])


def _as_range(run: re.Match[str]) -> str:
    first, *others = map(int, run[1].split(",")[:-1])
    is_whole = others == list(range(first + 1, first + 1 + len(others)))
    return f"{first}..{run[2] or 'oo'}" if is_whole else run[0]
