"""The symbols of a model in running text, which are to be set as mathematics."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from symfisher.present.latex.names import latex_name

_OPERAND = r"(?:[^\W\d]\w*|\d+(?:\.\d+)?)"
_SIGN = r"(?:\*\*|[*/^]| ?[+=] ?| - | ?[<>]=? ?)"
_CODE = r"""\b\w+(?:\((?:"[^"]*")?\)|="[^"]*"|=(?![\w-]))"""
_FORMULA = rf"(?<![\w'’.\\])(?:(?<=[ (])-)?{_OPERAND}(?:{_SIGN}-?{_OPERAND})*(?![\w(]|\.\w|['’]\w)"
_PIECES = re.compile(rf"({_CODE})|({_FORMULA})")
# These are English too, as in "a maximum" and "the gamma kernel", unless no noun follows.
_ALSO_WORDS = {"a", "A", "I", "beta", "gamma", "delta", "zeta", "chi", "psi", "kappa"}
_NO_NOUN = re.compile(
    r"$|[,.:;)]| (?:is|are|has|have|and|or|to|from|in|at|by|for|of|as|with|if|that|known|acts)\b"
)
_SIGNS = {"*": r"\,", "<=": r"\le ", ">=": r"\ge "}


def with_symbols_set(
    text: str, spellings: Mapping[str, str], plain: Callable[[str], str], code: Callable[[str], str]
) -> str:
    """`plain` escapes words, and `code` sets a call or a keyword that the reader may type."""
    text, found, end = " ".join(text.split()), [], 0
    for match in _PIECES.finditer(text):
        piece = code(match[1]) if match[1] else _formula(match[2], text[match.end() :], spellings)
        if piece:
            found += [_between(text[end : match.start()], plain), piece]
            end = match.end()
    return "".join([*found, _between(text[end:], plain)])


def _between(words: str, plain: Callable[[str], str]) -> str:
    return " ".join(map(plain, words.split(" ")))


def _formula(run: str, after: str, spellings: Mapping[str, str]) -> str | None:
    names = re.findall(r"[^\W\d]\w*", run)
    if not names or not all(name in spellings for name in names):
        return None
    if [run] == names:
        is_word = run.isalpha() and latex_name(run).startswith(r"\mathrm")  # such as scale
        if is_word or (run in _ALSO_WORDS and not _NO_NOUN.match(after)):
            return None
    run = re.sub(rf"(?:\*\*|\^)(-?{_OPERAND})", r"^{\1}", run)
    tokens = re.findall(r"[^\W\d]\w*|[<>]=|.", run)
    tex = "".join(f"{{{spellings[t]}}}" if t in names else _SIGNS.get(t, t) for t in tokens)
    return f"${spellings[run] if [run] == names else tex}$"
