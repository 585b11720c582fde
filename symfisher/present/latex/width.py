"""How wide a formula is set, in points of 10 pt Computer Modern. It errs on the wide side."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

TALL = re.compile(r"\\(?:frac|int|iint|sum|prod|binom|begin)(?![a-z])")

_TOKEN = re.compile(r"\\(?:begin|end)\{\w+\}(?:\[t\])?|\\\\(?:\[\w+\])?|\\[a-zA-Z]+|\\.|\S")
_SCRIPT, _OPERATION, _RELATION, _THIN = 0.8, 4.5, 5.6, 1.7
_WRAPPERS = (
    "hat tilde bar overline widehat acute grave breve dot ddot check mathring mathrel hphantom"
)
_FONTS = "mathrm mathbf mathbb mathcal boldsymbol"
_WIDTHS = {
    **dict.fromkeys([f"\\{name}" for name in f"{_WRAPPERS} {_FONTS}".split()], 0.0),
    **dict.fromkeys(
        (r"\displaystyle", r"\textstyle", r"\limits", r"\!", r"\allowbreak", r"\middle"), 0.0
    ),
    **dict.fromkeys(("'", "!", "|", r"\ ", r"\,"), 2.8),
    **dict.fromkeys("()[]ijl", 3.9),
    **dict.fromkeys(",;crstez", 4.7),
    **dict.fromkeys("0123456789", 5.0),
    **dict.fromkeys((r"\quad", "M", "W", r"\infty", r"\sqrt"), 10.8),
    **dict.fromkeys(("m", "w"), 8.6),
    **dict.fromkeys((r"\sum", r"\prod", r"\int"), 16.0),
    **dict.fromkeys((r"\Bigl", r"\Bigr", r"\biggl", r"\biggr"), 2.2),
    r"\qquad": 20.0,
}
_OPERATIONS = ("+", "-", r"\times", r"\otimes", r"\cdot", r"\pm")
_RELATIONS = ("=", "<", ">", r"\leq", r"\geq", r"\le", r"\neq", r"\approx", r"\in", r"\succ")
_OPERATORS = re.compile(r"\\(?:log|exp|det|min|max|(?:arc)?(?:sin|cos|tan|cot|sec|csc)h?)$")


@lru_cache(maxsize=16384)
def width(tex: str) -> float:
    tokens = iter(_TOKEN.findall(re.sub(r"\\text\{[^{}]*\}", _with_hard_spaces, tex)))
    return _Line(tokens, 1.0).table()


def _with_hard_spaces(match: re.Match[str]) -> str:
    return match[0].replace(" ", r"\ ")


class _Line:
    """Consumes tokens up to the end of a group. `size` is 1, or less in a script."""

    def __init__(self, tokens: Iterator[str], size: float) -> None:
        self._tokens, self._size = tokens, size

    def table(self, gap: float = 0.0) -> float:
        """The width of a group, which may have rows and columns."""
        columns, place, script = [0.0], 0, 0.0
        cell = 0.0
        for token in self._tokens:
            if token == "}" or token.startswith(r"\end"):
                break
            if token == "&" or token.startswith("\\\\"):
                place, cell = place + 1 if token == "&" else 0, 0.0
                columns += [0.0] * (place + 1 - len(columns))
            elif token in "_^":  # a subscript and a superscript share their room
                own = self._argument(max(self._size * _SCRIPT, 0.68)) + 0.5
                cell, script = cell + max(own - script, 0), own
            else:
                cell, script = cell + self._of(token), 0.0
            columns[place] = max(columns[place], cell)
        return sum(columns) + gap * (len(columns) - 1)

    def _argument(self, size: float) -> float:
        return _Line(self._tokens, size)._of(next(self._tokens, ""))

    def _of(self, token: str) -> float:
        size, is_spaced = self._size, self._size == 1
        if token == "{":
            return _Line(self._tokens, size).table()
        if token.startswith(r"\begin"):
            return _Line(self._tokens, size).table(10) + 20 * ("aligned" not in token)
        if token in (r"\frac", r"\binom"):
            inside = max(self._argument(size), self._argument(size))
            return inside + (2.4 if token == r"\frac" else 15)
        if token in (r"\left", r"\right"):
            next(self._tokens, "")
            return 8.5 * size
        if token in (r"\text", r"\operatorname"):
            return 2 * _THIN * (token != r"\text")
        if token in _OPERATIONS or token in _RELATIONS:
            return 7.8 * size + is_spaced * (_OPERATION if token in _OPERATIONS else _RELATION)
        if _OPERATORS.match(token):
            return 4.8 * size * (len(token) - 1) + _THIN
        is_capital = token.lstrip("\\")[:1].isupper()
        return size * _WIDTHS.get(token, 8.3 if is_capital else 5.9)
