"""A formula in LaTeX to SymPy, with its left side, its entries and its "where" clause.

It is translated to the language of declarations, so it meets the same limits and is never run.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product

import sympy as sp

from symfisher.algebra.names import GREEK_ALIASES
from symfisher.declare import names
from symfisher.declare.functions import ALIASES, FUNCTIONS
from symfisher.declare.latex.meaning import key_of, translate
from symfisher.declare.limits import MAX_LENGTH, Refusal
from symfisher.declare.sources import read
from symfisher.declare.syntax.tokens import UserInput
from symfisher.declare.table import Table

_WRAPPERS = re.compile(
    r"\\(?:begin|end)\{(?:aligned|align|gathered|gather|equation|split|multline)\*?\}(?:\[[tb]\])?"
    r"|\\h?phantom\{(?:[^{}]|\{[^{}]*\})*\}|\\label\{[^{}]*\}|\\no(?:tag|number)|\$|(?<!\\)\\[\[\]()]"
)
_WHERE = re.compile(r"\\(?:text|mbox|mathrm)\{\s*(?:where|with)\s*\}")
_BLANK = r"(?:\s|\\q?quad|\\[,;: ])"
_LETTER = r"\s*(\\[a-zA-Z]+|[a-zA-Z])"
_NAME = re.compile(r"\\?\w+(?:\{.*\})?\s*")
_TOKEN = re.compile(r"\\\\(?:\[[\d.]+[a-z]{2}\])?|\\(?:begin|end)\{\w+\}|\\[a-zA-Z]+|\\.|.", re.S)


def read_latex(
    tex: str,
    table: Table,
    what: str,
    spellings: Mapping[str, str] | None = None,
    axes: Sequence[str] = (),
    shape: tuple[int, int] = (1, 1),
) -> sp.Basic:
    """`what` names the argument in errors, and `spellings` gives the LaTeX of the table's names.

    A matrix of this `shape` may come entry by entry, labelled from 1 or by the LaTeX in `axes`.
    """
    with UserInput(what).reporting():
        if len(tex) > MAX_LENGTH:
            raise Refusal(f"the text is longer than {MAX_LENGTH} characters.")
        main, *rest = _WHERE.split(_WRAPPERS.sub(" ", tex).replace(r"\approx", "="))
        if re.search(r"solves|\{eig\}", "".join(rest)):
            raise Refusal(
                "a root or an eigenvalue cannot be defined here. "
                "Leave the definition out, and the result's own is meant."
            )
        where = r" \\ ".join(rest).replace(r"\text{and}", ",")
        definitions = list(_equations(where, ","))
        reader = _Reader(table, what, spellings or {}, definitions)
        equations = list(_equations(main))
        if len(equations) > 1:
            return _from_entries(equations, reader, axes, shape)
        return reader.value(equations[0][-1] if equations else "")


def _equations(tex: str, also: str = "") -> Iterator[list[str]]:
    """The sides of each equation. A row without a left side goes on with the one before it."""
    rows, depth, brackets = [[""]], 0, 0
    for token in _TOKEN.findall(tex):
        depth += token.startswith(("{", r"\begin")) - token.startswith(("}", r"\end"))
        brackets += (token in ("(", "[", r"\{")) - (token in (")", "]", r"\}"))
        if depth == 0 and (token.startswith("\\\\") or (token == also and not brackets)):
            rows.append([""])
        elif depth == 0 and token == "=":
            rows[-1].append("")
        elif depth or token != "&":
            rows[-1][-1] += token
    current: list[str] = []
    rows = [[re.sub(rf"^{_BLANK}+", "", side) for side in row] for row in rows]
    for (first, *others), following in zip(rows, [*rows[1:], [""]], strict=True):
        is_a_left_side = following[1:] and not following[0] and _NAME.fullmatch(first)
        if current and first and (others or is_a_left_side):
            yield current
            current = []
        current = [*current[:-1], f"{''.join(current[-1:])} {first}", *others]
    if "".join(current).strip():
        yield current


class _Reader:
    def __init__(
        self, table: Table, what: str, spellings: Mapping[str, str], definitions: list[list[str]]
    ) -> None:
        if unnamed := [sides[0] for sides in definitions if len(sides) < 2]:
            raise Refusal(
                f'"{unnamed[0].strip()}" after "where" is no definition such as A = x + 1.'
            )
        self._table, self._what = table, what
        self._values: dict[str, sp.Basic] = {}
        self._known: dict[str, str] = {}
        self._pending: dict[str, str] = {}
        for name, symbol in table.symbols.items():
            safe = _safe(name)
            self._values[safe] = symbol
            has_entries = symbol.is_Matrix or isinstance(symbol, sp.IndexedBase)
            keys = [key_of(name), key_of(spellings.get(name) or _in_full(name, table))]
            keys += [f"{key}[]" for key in keys if has_entries or symbol in table.sequences]
            self._known |= dict.fromkeys(keys, safe)
        self._known |= {key_of(name): name for name in table.unread}
        for sides in definitions:
            safe = self._known.setdefault(key_of(sides[0]), _safe(key_of(sides[0])))
            self._pending[safe] = sides[-1]

    def value(self, tex: str) -> sp.Basic:
        tex = self._marked(re.sub(rf"(?:{_BLANK}|[.,;])+$", "", tex))
        text = translate(tex, self._with_bound(tex))
        for name in [name for name in self._pending if re.search(rf"\b{name}\b", text)]:
            if name in self._pending:
                self._values[name] = self.value(self._pending.pop(name))
        return read(
            text, f"{self._what}, as translated", replace(self._table, symbols=self._values)
        )

    def _marked(self, tex: str) -> str:
        """With differentials, transposes and names that are words as one token each."""
        if r"\int" in tex:
            bare = "" if "d" in self._known else r"|(?<![a-zA-Z\\{])d"
            tex = re.sub(rf"(?:\\mathrm\{{d\}}|\\, ?d{bare})(?={_LETTER})", "ⅆ", tex)
        if "T" not in self._known:
            tex = re.sub(r"\^(?:T|\{T\})", r"^\\top ", tex)
        if "H" not in self._known:
            tex = re.sub(r"\^(?:H|\{H\})", r"^\\dagger ", tex)
        return re.sub(
            r"\\(?:math..|text|operatorname|begin|end)\{[^{}]*\}|\\[a-zA-Z]+|([a-zA-Z]{2,})",
            lambda word: rf"\mathrm{{{word[1]}}}" if word[1] in self._known else word[0],
            tex,
        )

    def _with_bound(self, tex: str) -> dict[str, str]:
        bound = re.findall(rf"(?:ⅆ|\\(?:sum|prod)(?:\\limits)?_\{{){_LETTER}", tex)
        return {key_of(letter): _safe(key_of(letter)) for letter in bound} | self._known


def _in_full(name: str, table: Table) -> str:
    """The name lam1 is written as lambda1, unless that is declared too."""
    full = re.sub(r"^[^\W\d_]+", lambda stem: GREEK_ALIASES.get(stem[0], stem[0]), name)
    return name if full in table else full


def _safe(name: str) -> str:
    """A name that the translation cannot take for a function or a constant."""
    name = re.sub(r"\W", "_", name)
    is_taken = name in (*FUNCTIONS, *ALIASES, *names.CONSTANTS) or not name.isidentifier()
    return f"_{name}" if is_taken else name


def _from_entries(
    equations: list[list[str]], reader: _Reader, axes: Sequence[str], shape: tuple[int, int]
) -> sp.ImmutableMatrix:
    places = list(product(*map(range, shape)))
    labels = {}
    for spelt in ([str(n + 1) for n in range(max(shape))], axes if len(axes) == shape[0] else ()):
        for place in places if spelt else ():
            labels[key_of("".join(spelt[i] for i in place[: 1 + (shape[1] > 1)]))] = place
    found, default = {}, None
    for *lefts, right in equations:
        value = reader.value(right)
        for left in lefts:
            label = next(
                (k for m in re.finditer("_", left) if (k := key_of(left[m.end() :])) in labels),
                None,
            )
            if "other entries" in left:
                default = value
            elif label is None:
                raise Refusal(
                    f"{left.strip()} is no entry of the result. Label entries as in I_{{1,2}}, "
                    r"and put definitions after \text{where}."
                )
            else:
                found[labels[label]] = value
    entries = [found.get(place, found.get(place[::-1], default)) for place in places]
    if None in entries:
        row, column = places[entries.index(None)]
        raise Refusal(f"the entry in row {row + 1} and column {column + 1} is missing.")
    return sp.ImmutableMatrix(*shape, entries)
