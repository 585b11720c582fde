"""Brackets, environments and the spaces between factors in LaTeX."""

from __future__ import annotations

import re
from collections.abc import Sequence

from symfisher.present.latex.width import TALL

_SIZED = re.compile(r"(\\left(?![a-z])|\s*\\right(?![a-z]))")
TIMES = "\1"  # stands between factors until the whole is printed
_BESIDE_A_WORD = re.compile(r"(\\mathrm\{\w\w+\})\x01(?!\\left)|\x01(?=\\mathrm\{\w\w)")


def environment(name: str, lines: Sequence[str], option: str = "") -> str:
    between = r" \\[2ex] " if name == "pmatrix" and TALL.search("".join(lines)) else r" \\ "
    return rf"\begin{{{name}}}{option}" + between.join(lines) + rf"\end{{{name}}}"


def raised(base: str, exponent: str | None) -> str:
    return base if exponent is None else f"{base}^{{{exponent}}}"


def bracketed(inside: str) -> str:
    return rf"\left({inside}\right)"


def raised_whole(base: str, exponent: str | None) -> str:
    """For a base such as log x, of which a bare exponent would seem to raise only a part."""
    return base if exponent is None else raised(bracketed(base), exponent)


def _spaced(tex: str) -> str:
    """A thin space keeps a name that is a word apart from the next factor."""
    return _BESIDE_A_WORD.sub(r"\1 \\, ", tex).replace(TIMES, " ")


def finished(tex: str) -> str:
    """Brackets grow only around something tall, and nest as { [ ( ) ] }."""
    parts, opened = _SIZED.split(_spaced(tex)), []
    for end in range(1, len(parts), 2):
        if parts[end] == r"\left":
            opened.append(end)
            continue
        start = opened.pop()
        inside = "".join(parts[start + 1 : end])
        if "\0" in inside:  # a line may break here, which \left does not allow
            parts[start], parts[end] = r"\Bigl", r"\Bigr"
        if inside[0] not in "([" or "\0" in inside:
            continue
        follows_nothing = re.search(
            r"(^|[ (]|\}\{|\\frac\{|matrix\})$", "".join(parts[:start])[-9:]
        )
        if follows_nothing and re.fullmatch(r"\([^,]*\([^,]*", inside.replace(r"\,", "")):
            left, right = (r"\{", r"\}") if "[" in inside.replace("[2ex]", "") else "[]"
            parts[start + 1], parts[end + 1] = (
                left + parts[start + 1][1:],
                right + parts[end + 1][1:],
            )
        if not TALL.search(inside.replace(r"^{\frac", "")):
            parts[start] = parts[end] = ""
    return "".join(parts)
