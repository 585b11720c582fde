"""The data of several experiments: a list with those of each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sympy as sp

from symfisher.errors import DataError
from symfisher.fit.data import DataTable, only
from symfisher.fit.draws.base import Generator, whole_number
from symfisher.model.fitting.base import Draws, HasRecords, Record
from symfisher.model.fitting.records import draws_of, lone, replicated_records
from symfisher.model.reading.values import with_lists
from symfisher.model.sources.base import Source


@dataclass(frozen=True)
class JointData(HasRecords):
    """The data tell how many observations each experiment has, so `sizes` serve only for draws."""

    parts: Sequence[Source]
    sizes: Sequence[sp.Expr]

    def records(
        self, data: Any, given: Mapping[str, Any], weights: Any, event: Any
    ) -> list[Record]:
        lists = (self._listed(x, what) for x, what in ((weights, "weights"), (event, "event")))
        each = enumerate(zip(self.parts, self._listed(data, "data"), *lists, strict=True), start=1)
        found, sizes = list[Record](), dict[str, Any]()
        for k, (part, own, *more) in sorted(each, key=lambda pair: len(_untold(pair[1][0]))):
            known = only(sizes, _untold(part)) | _values_of(part, given)
            try:
                found += replicated_records(part, own, known, *more)
            except DataError as error:
                raise DataError(f"In experiment {k}: {error}") from None
            for values in (found[-1].values, *(rows.steady for _, rows in found[-1].parts)):
                sizes |= {symbol.name: value for symbol, value in values.items()}
        return found

    def draws(self, at: Mapping[str, Any]) -> Draws:
        table, each = DataTable(dict(at), 1, "at="), []
        for part, size in zip(self.parts, self.sizes, strict=True):
            count = size.xreplace({s: sp.Rational(table.column(s.name)) for s in size.free_symbols})
            each.append((draws_of(part, _values_of(part, at)), whole_number(count, str(size), 1)))

        def draws(n: int, count: int, rng: Generator) -> list[Any]:
            by_part = (one(n * size, count, rng) for one, size in each)
            return [list(sample) for sample in zip(*by_part, strict=True)]

        return draws

    def lone(self, sample: Any) -> Any:
        parts = zip(self.parts, self.sizes, sample, strict=True)
        return [lone(part, own) if size == 1 else own for part, size, own in parts]

    def _listed(self, values: Any, what: str) -> Sequence[Any]:
        if values is None and what != "data":
            return [None] * len(self.parts)
        if not isinstance(values, list | tuple) or len(values) != len(self.parts):
            raise DataError(
                f"{what} is a list with one part for each of the {len(self.parts)} experiments."
            )
        return values


def _untold(part: Source) -> set[sp.Basic]:
    """The sizes that only parameters have, so that the data of another experiment must tell."""
    scope = part.scope
    seen = (x for x in scope.symbols if x.is_Matrix and x not in scope.params)
    own, told = (
        sp.Tuple(*(n for x in group if x.is_Matrix for n in x.shape)).free_symbols
        for group in (scope.params, seen)
    )
    return own - told


def _values_of(part: Source, values: Mapping[str, Any]) -> dict[str, Any]:
    symbols = [symbol for symbol in part.scope.domain.symbols if symbol not in part.arrays]
    return with_lists(part.scope, only(values, symbols))
