"""Text to tokens, and errors that point at a place in the text."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

from symfisher.declare.limits import MAX_LENGTH, Refusal
from symfisher.errors import DeclarationError

_CONTEXT = 45
_NUMBER = re.compile(r"(?:[0-9]+(?:\.(?!\.)[0-9]*)?|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?")
_SUPERSCRIPT = re.compile("[⁺⁻]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_SIGN = re.compile(r"\*\*|\.\.|[<>=!]=|&&|[-+*/^()\[\]{},<>=!|&.~√ᵀ]")
_WORDS = ("in", "and", "or", "not")
_SPELLINGS = MappingProxyType(
    {
        **dict.fromkeys("−–‐‑", "-"),
        **dict.fromkeys("×·⋅∗∙@", "*"),
        **dict.fromkeys("÷∕⁄", "/"),
        **dict.fromkeys("≤⩽", "<="),
        **dict.fromkeys("≥⩾", ">="),
        **dict.fromkeys(("&", "&&"), "and"),
        "**": "^",
        "≠": "!=",
        "∈": "in",
        "~": "not",
    }
)


@dataclass(frozen=True)
class UserInput:
    """What the user wrote for the argument `what`. A SymPy object has no text."""

    what: str
    text: str | None = None

    def error(self, message: str, position: int = 0) -> DeclarationError:
        if self.text is None:
            return DeclarationError(f"In {self.what}: {message}")
        start = max(0, position - _CONTEXT)
        shown = "".join(
            char if char.isprintable() else " " for char in self.text[start : position + _CONTEXT]
        )
        lead = "... " if start else ""
        tail = " ..." if position + _CONTEXT < len(self.text) else ""
        caret = " " * (len(lead) + position - start) + "^"
        return DeclarationError(
            f"In {self.what}, at position {position + 1}: {message}\n"
            f"    {lead}{shown}{tail}\n    {caret}"
        )

    @contextmanager
    def reporting(self, position: int = 0) -> Iterator[None]:
        """Report a refusal as an error at this position."""
        try:
            yield
        except Refusal as refusal:
            raise self.error(str(refusal), position) from None


class Token(NamedTuple):
    """`kind` is "number", "name", "superscript", "end", or a sign in its plain spelling."""

    kind: str
    text: str
    start: int
    end: int


def tokenize(source: UserInput) -> list[Token]:
    text = source.text or ""
    if len(text) > MAX_LENGTH:
        message = f"the text is longer than {MAX_LENGTH} characters. Shorten it with Sum or given=."
        raise source.error(message, MAX_LENGTH)
    tokens = []
    position = 0
    while position < len(text):
        if text[position].isspace() or unicodedata.category(text[position]) == "Cf":
            position += 1
        else:
            tokens.append(_token_at(source, text, position))
            position = tokens[-1].end
    return [*tokens, Token("end", "", len(text), len(text))]


def _token_at(source: UserInput, text: str, start: int) -> Token:
    char = text[start]
    if match := _NUMBER.match(text, start):
        if text[match.end() : match.end() + 2].lower() in ("e-", "e+", "e−"):
            number = match[0]
            raise source.error(
                f"this is ambiguous. Write {number}*exp(-x) for an exponential, {number}*e - x "
                f"for a difference, or {number}e-3 for a number.",
                start,
            )
        return Token("number", match[0].replace("−", "-"), start, match.end())
    if match := _SUPERSCRIPT.match(text, start):
        digits = unicodedata.normalize("NFKC", match[0]).replace("−", "-")
        return Token("superscript", digits, start, match.end())
    if match := _SIGN.match(text, start):
        return Token(_SPELLINGS.get(match[0], match[0]), match[0], start, match.end())
    if char in _SPELLINGS:
        return Token(_SPELLINGS[char], char, start, start + 1)
    if char == "∞":
        return Token("name", "oo", start, start + 1)
    if _is_letter(char):
        return _name_at(text, start)
    raise source.error(_unreadable(char), start)


def _is_letter(char: str) -> bool:
    return char == "_" or unicodedata.category(char) in ("Lu", "Ll", "Lo")


def _name_at(text: str, start: int) -> Token:
    end = start + 1
    while end < len(text) and (
        _is_letter(text[end])
        or text[end] in "0123456789₀₁₂₃₄₅₆₇₈₉"
        or unicodedata.combining(text[end])
    ):
        end += 1
    # Python folds keyword arguments the same way, so a name can always be passed by keyword.
    name = unicodedata.normalize("NFKC", text[start:end])
    return Token(name if name in _WORDS else "name", name, start, end)


def _unreadable(char: str) -> str:
    if char == "\\":
        return "a domain takes only the names and signs of LaTeX. Write the rest as plain text."
    if char in "'’′":
        return "a prime or quote is not read. Write A.T for a transpose, and x1 for a second name."
    if char in ";:":
        return f"{char} is not read. Separate items with commas, and write a range as 0..n."
    if unicodedata.category(char) == "Lm":
        return "a raised or lowered letter is not read. Write x^n for a power, x_i for a name."
    return f"the character {char!r} is not read. Write with numbers, names and + - * / ^ ( )."
