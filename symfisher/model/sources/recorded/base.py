"""A way to record items that is no law of one observation."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import sympy as sp

from symfisher.algebra.scalar.conditions import essential
from symfisher.declare import Law, Scope
from symfisher.derive.indexed import rank
from symfisher.derive.pullback import Change
from symfisher.derive.recorded.lifetimes import Lifetime
from symfisher.fit import design
from symfisher.fit.arrays import Array, value_of
from symfisher.fit.data import Rows
from symfisher.model.claims import Claim
from symfisher.model.fitting.base import HasRecords, Part, Record
from symfisher.model.fitting.scalar import ScalarRow
from symfisher.model.sources.recorded.items import lifetime_of, plain_law
from symfisher.model.sources.scalar.base import ScalarSource
from symfisher.model.sources.scalar.indexed import Indexed
from symfisher.model.sources.scalar.law import Declared, ScalarLaw
from symfisher.result import Result


class Scheme(ScalarSource, HasRecords):
    """The scope of `item` holds the scheme's symbols too. `kept` says what is recorded."""

    kept: ClassVar[str]
    instead = "It is a scheme for recording items, so ask the law of one item."

    def __init__(self, item: ScalarLaw) -> None:
        super().__init__(item.scope)
        self.item = item

    @abstractmethod
    def derive_one(self) -> Claim:
        """The information at one value of the index, if there is one."""

    @abstractmethod
    def on(self, item: ScalarLaw, change: Change | None = None) -> Scheme:
        """The same scheme for other items, whose symbols may have changed."""

    def derive_information(self) -> Claim:
        return self.item.total(self.item.of_any_one(self._one))

    def showing_rank(self, information: Result) -> Result:
        if (index := self.scope.index) is None:
            return information
        return rank.with_rank_and_size(information, self._one.result, index, self.scope.sequences)

    def pulled_back(self, scope: Scope, change: Change) -> Scheme:
        return self.on(self.item.pulled_back(scope, change), change)

    @cached_property
    def _one(self) -> Claim:
        return self.derive_one()

    @property
    def life(self) -> Lifetime:
        return lifetime_of(self.item.law)[0]

    @property
    def survival(self) -> Claim:
        return lifetime_of(self.item.law)[1]

    @property
    def of_one_item(self) -> Claim:
        """The information in an item that is seen whole."""
        return (self.item.one if isinstance(self.item, Indexed) else self.item).information

    def where_regular(self, result: Result) -> Result:
        """A record has less information than its items, so it has a finite one where they do."""
        whole = self.of_one_item
        needs = (*whole.result.conditions, *self.survival.result.conditions, *result.conditions)
        return replace(result, conditions=essential(needs, result.domain))

    # Data

    @cached_property
    def row(self) -> ScalarRow:
        law = replace(plain_law(self.item.law), index=None)
        return ScalarRow.of(Declared.of(law))

    def read(self, law: Law, data: Any, given: Mapping[str, Any], weights: Any, event: Any) -> Rows:
        """An item that gets as far as the last value is known to have it."""
        if self.has_replicates(data, given, 1):
            events = event if np.ndim(event) == 2 else [event] * len(data)
            each = [self.read(law, x, given, weights, e) for x, e in zip(data, events, strict=True)]
            rows, x = (
                each[0].take(np.tile(np.arange(len(each[0])), len(each))),
                law.support.symbols[0],
            )
            columns = rows.columns | {x: np.concatenate([one.columns[x] for one in each])}
            return replace(
                rows, columns=columns, observed=np.concatenate([r.observed for r in each])
            )
        rows = design.observed_data(law, data, given, weights, event)
        return replace(rows, observed=rows.observed | self.is_last(rows.columns))

    def has_replicates(self, data: Any, given: Mapping[str, Any], axes: int) -> bool:
        """Whether rows that differ come several times, along one more axis in front."""
        has_rows = self.scope.index is not None or any(map(np.ndim, given.values()))
        return has_rows and isinstance(data, np.ndarray) and data.ndim == axes + 1

    def is_last(self, columns: dict[sp.Basic, Array]) -> Array:
        if (last := self.life.last) is None:
            return np.zeros((), bool)
        return columns[self.life.variable.symbol] >= value_of(last, columns)

    def record(self, parts: list[Part], replicates: Rows) -> list[Record]:
        """`replicates` has a row for each, with its known symbols."""
        known = {s: x for s, x in replicates.columns.items() if s in self.scope.domain.symbols}
        is_steady = not any(x.ndim for x in known.values())
        counts = float(replicates.weights.sum()) if is_steady else replicates.weights
        return [Record(parts, known, self._of_one_row, counts)]

    @cached_property
    def _of_one_row(self) -> Scheme:
        if not isinstance(self.item, Indexed):
            return self
        scope = replace(self.scope, index=None, sequences=(), listed={})
        return self.on(Declared(scope, self.item.one.law))
