"""A derivation, told step by step."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

import sympy as sp

from symfisher.present import wording
from symfisher.present.gaps import gaps
from symfisher.present.latex.display import ARTICLE_WIDTH, Typesetter, declared_symbols
from symfisher.present.layout import Line, definitions
from symfisher.present.notation import Latex, Markdown, Notation, Text
from symfisher.present.steps.order import arranged, parts_of, sides
from symfisher.result import Result, Step

_HEADINGS = {"moment": "moments used", "series": "sums used"}


class Steps(tuple[Step, ...]):
    """The steps of a derivation. Printed, they end with its conditions and its check."""

    result: Result
    provisos: tuple[sp.Basic, ...]
    verdict: str

    @classmethod
    def of(
        cls,
        result: Result,
        verdict: str,
        provisos: tuple[sp.Basic, ...],
        own_symbols: Mapping[sp.Basic, sp.Basic],
    ) -> Steps:
        """`provisos` are conditions that the result's domain does not hold."""
        steps = cls(s.substituted(own_symbols) for s in arranged(result))
        steps.result, steps.provisos, steps.verdict = result, provisos, verdict
        return steps

    def markdown(self, symbols: Mapping[object, str] | None = None) -> str:
        """With its formulas between dollar signs."""
        return self.told(Markdown(self._setter(symbols, 1.5 * ARTICLE_WIDTH)))

    def latex(self, symbols: Mapping[object, str] | None = None) -> str:
        """Paragraphs for the body of a document that loads amsmath and amssymb."""
        return self.told(Latex(self._setter(symbols, ARTICLE_WIDTH)))

    def told(self, notation: Notation) -> str:
        items = list(numbered(self, self.result, notation))
        conditions = self.conditions_in_words(notation)
        closing = (f"Conditions. {conditions}", f"Check. {self.check_in_words(notation)}")
        ends = (notation.item(n, words, "") for n, words in enumerate(closing, len(items) + 1))
        return notation.joined([*items, *ends])

    def conditions_in_words(self, notation: Notation) -> str:
        found = wording.validity(self.result, notation.math, self.provisos)
        if places := list(map(notation.math, gaps(self.result))):
            found += f" At {' and at '.join(places)} it holds only as a limit."
        return found

    def check_in_words(self, notation: Notation) -> str:
        verb = "" if self.verdict.startswith("agrees") else "is not confirmed: the check was "
        return notation.prose(f"The result {verb}{self.verdict.rstrip('.')}.")

    @property
    def parts(self) -> list[sp.Basic]:
        """All the mathematics that is printed."""
        where = (part for pair in definitions(self.result) for part in pair)
        return [self.result.expr, *where, *(part for s in self for part in parts_of(s))]

    def _setter(self, symbols: Mapping[object, str] | None, room: float) -> Typesetter:
        return Typesetter(declared_symbols(self.result), self.parts, symbols, room)

    def _repr_markdown_(self) -> str:
        return self.markdown()

    def __repr__(self) -> str:
        return self.told(Text())


def numbered(steps: Sequence[Step], result: Result, notation: Notation) -> Iterator[str]:
    """One item for each run of steps by one rule. A symbol is defined where it is first used."""
    undefined = definitions(result)
    runs = groupby(steps, key=lambda s: (s.rule, s.case))
    for number, ((rule, case), run) in enumerate(runs, start=1):
        lines = [Line(sides(s), s.axes) for s in run]
        where = _needed(undefined, [side for line in lines for side in line.sides[1:]])
        defined = {line.sides[0] for line in lines}
        undefined = [pair for pair in undefined if pair not in where and pair[0] not in defined]
        lead = wording.capitalised(notation.prose(_HEADINGS.get(rule, rule)))
        if case:
            lead += f", for {wording.listed(map(notation.math, wording.chained(case)))}"
        exact = result.exact or lines[-1].sides[-1] != result.expr
        where = [pair for pair in where if pair[0] not in defined]
        yield notation.item(number, lead + ":", notation.display(lines, where, exact))


def _needed(
    where: Sequence[tuple[sp.Basic, sp.Basic]], users: list[sp.Basic]
) -> list[tuple[sp.Basic, sp.Basic]]:
    """Equations are left out: the steps themselves say what a root solves."""
    found: list[tuple[sp.Basic, sp.Basic]] = []
    for symbol, meaning in reversed(where):
        parts = sp.Tuple(*users, *(other for _, other in found))
        if parts.has(getattr(symbol, "base", symbol)) and not isinstance(meaning, sp.Equality):
            found.insert(0, (symbol, meaning))
    return found
