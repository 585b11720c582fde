"""Order statistics of a sample: the first few, chosen ranks, or a progressive plan."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.implicit import ImplicitRoot
from symfisher.check.references import recorded
from symfisher.check.references.laws import ChanceBeyond, LevelReached
from symfisher.declare import Law
from symfisher.declare.plans import Plan
from symfisher.derive import bounds, distribution
from symfisher.derive.pullback import Change
from symfisher.derive.recorded import orders
from symfisher.derive.recorded.standard import LEVEL
from symfisher.errors import DataError, NoClosedFormError
from symfisher.fit import design
from symfisher.fit.arrays import Array, Values, value_of
from symfisher.fit.data import DataTable, Rows
from symfisher.fit.draws.base import Generator
from symfisher.model.claims import Claim
from symfisher.model.fitting.base import Draws, Part, Record
from symfisher.model.fitting.records import draws_by
from symfisher.model.fitting.scalar import ScalarRow
from symfisher.model.sources.recorded.base import Scheme
from symfisher.model.sources.recorded.items import premises
from symfisher.model.sources.scalar.law import Declared, ScalarLaw
from symfisher.result import Declaration, Result

_NEXT = sp.Symbol("the next value", real=True)
_AT_RISK, _TIED = (sp.Symbol(f"the number {x}", positive=True) for x in ("at risk", "tied"))
_OUTCOME = sp.Symbol("the outcome", integer=True, nonnegative=True)


class OrderStatistics(Scheme):
    kept = "order statistics"

    def __init__(self, item: ScalarLaw, plan: Plan) -> None:
        super().__init__(item)
        self.plan, life = plan, self.life
        if self.scope.index is None:
            self.scope = replace(self.scope, unit="experiment")
        self.has_ties = bool(life.variable.integer or life.early_masses)
        if (self.has_ties and plan.removals) or (
            plan.gaps and (life.last is not None or self.has_ties)
        ):
            raise NoClosedFormError(
                "Items of this law can tie, which is derived for first=, for one rank, and for "
                "removals= where they tie only at the highest value. Use one of those."
            )

    @property
    def declaration(self) -> Declaration:
        plan, firsts = self.plan, [first for first, _ in self.plan.runs]
        if plan.removals:
            label, rows = "removals at each failure", [plan.removals]
        elif plan.count == len(firsts):
            label, rows = "recorded ranks", [tuple(firsts)]
        else:
            label, rows = "recorded ranks from and to", list(plan.runs)
        return ("sample size", plan.n), (label, sp.ImmutableMatrix(rows)), *self.item.declaration

    def on(self, item: ScalarLaw, change: Change | None = None) -> Scheme:
        return OrderStatistics(item, replace_symbols(self.plan, change.values if change else {}))

    def derive_one(self) -> Claim:
        life, plan = self.life, self.plan.with_long_numbers_held()
        if plan.count == plan.n:  # the order of a whole sample tells nothing
            one = self.of_one_item
            return Claim(bounds.times(one.result, plan.n), check.scaled(one.reference, plan.n))
        self.where_regular(Result(sp.S.Zero, life.law.domain))  # or else nothing need be derived
        result = self.where_regular(orders.information(life, plan))
        terms = (recorded.tied if self.has_ties else recorded.ordered)(
            life.law, life.survival, plan, life.last
        )
        trusted = [self.survival]
        if inner := [(a, b) for a, b in plan.gaps if a != 0]:
            level, law = LEVEL.symbol, life.law
            place = distribution.inverse(life.survival, life.variable, level, law.domain)
            quantile = None if place.has(ImplicitRoot) else sp.Lambda(level, place)
            terms += tuple(
                recorded.between(law, life.survival, quantile, plan.n, *x) for x in inner
            )
            reached = LevelReached(ChanceBeyond(law, sp.Gt), level)
            trusted += [Claim(Result(place, law.domain.extended(LEVEL)), reached)] * bool(quantile)
        return Claim(result, recorded.Recorded(terms, premises(*trusted)))

    # Data

    def records(
        self, data: Any, given: Mapping[str, Any], weights: Any, event: Any
    ) -> list[Record]:
        """Each replicate is a row of values in rising order."""
        if event is not None:
            raise DataError("The plan says which items are censored, so leave event= out.")
        if self.has_replicates(data, given, 2):
            return [record for one in data for record in self.records(one, given, weights, None)]
        x = self.life.variable.symbol
        values, given, weights = self._table(data, given, weights)
        count = values.shape[1]
        whole = design.observed_data(self._with_plan, values[:, -1], given, weights, None)
        values = values[whole.labels]
        hidden = self._hidden(whole.columns, count)
        if (falls := (values[:, 1:] < values[:, :-1]).any(axis=1)).any():
            raise DataError(
                f"The values of replicate {whole.labels[falls][0]} are not in rising order. Sort "
                "them, and put each replicate in a row of its own."
            )
        rows = whole.take(np.repeat(np.arange(len(whole)), count))
        known = {s.name: column for s, column in rows.columns.items() if s != x}
        seen = design.observed_data(
            replace(self.item.law, index=None), values.ravel(), known, None, None
        )
        rows = replace(rows, columns=seen.columns)
        is_last = np.broadcast_to(self.is_last(rows.columns), len(rows))
        before, after = (np.broadcast_to(h, values.shape).ravel() * rows.weights for h in hidden)
        parts = [
            Part(self.row, rows),
            Part(self.row, replace(rows, weights=after, observed=is_last).take(after > 0)),
        ]
        if self.has_ties:
            parts = self._with_ties(rows, whole, count, parts[1].rows)
        if before.any():
            is_first = np.arange(len(rows)) % count == 0
            earlier = np.roll(rows.columns[x], 1)
            outcome = {x: earlier, _NEXT: rows.columns[x], _OUTCOME: np.ones(len(rows))}
            gaps = replace(rows, columns=rows.columns | outcome, weights=before)
            for one, chosen in zip(self._gap_rows, (is_first, ~is_first), strict=True):
                parts.append(Part(one, gaps.take(chosen & (before > 0))))
        return self.record([part for part in parts if len(part.rows)], whole)

    def _table(self, data: Any, given: Mapping[str, Any], weights: Any) -> tuple[Array, dict, Any]:
        """The values by replicate, and the known symbols, of which the data may settle one."""
        name, known = self.life.variable.symbol.name, dict(given)
        if isinstance(data, Mapping) or name in getattr(data, "columns", ()):
            known |= {str(key): data[key] for key in data}
            data = known.pop(name, None)
            weights = known.pop(weights, None) if isinstance(weights, str) else weights
        table = DataTable({} if data is None else {name: data}, 0, may_be_infinite=name)
        if (values := np.atleast_2d(table.numbers(name))).ndim != 2 or not values.size:
            raise DataError(
                f"{name} needs the recorded values in a list, or such a row for each replicate, "
                f"but has the shape {values.shape}."
            )
        if self.plan.count == 1:
            values = values.reshape(-1, 1)
        if self.plan.count.is_Symbol:
            known.setdefault(self.plan.count.name, values.shape[1])
        return values, known, weights

    def _hidden(self, values: Values, count: int) -> tuple[Array, Array]:
        """For each recorded value, the items passed over just before it, and removed just after."""
        ranks, removals = self._ranks(values), self._removals(values)
        if ranks.shape[-1] != count:
            raise DataError(
                f"The plan records {ranks.shape[-1]} values of each replicate, and the data have "
                f"{count}."
            )
        return np.diff(ranks, prepend=0) - 1, removals

    def _ranks(self, values: Values) -> Array:
        """A row of them, or one for each row of a design."""
        runs = []
        for first, last in self.plan.runs:
            start, lengths = value_of(first, values), np.unique(value_of(last - first + 1, values))
            if len(lengths) > 1:
                raise DataError("Each replicate must record as many values as the others.")
            runs.append(
                np.add.outer(start + 0 * value_of(self.plan.n, values), np.arange(lengths[0]))
            )
        return np.concatenate(runs, axis=-1).astype(int)

    def _removals(self, values: Values) -> Array:
        if self.plan.removals:
            counts = np.broadcast_arrays(*(value_of(x, values) for x in self.plan.removals))
            return np.stack(counts, axis=-1)
        ranks = self._ranks(values)
        left = np.zeros(ranks.shape)
        left[..., -1] = value_of(self.plan.n, values) - ranks[..., -1]
        return left

    def _with_ties(self, rows: Rows, whole: Rows, count: int, removed: Rows) -> list[Part]:
        """If the last recorded value is a point mass, it is known only that enough items tie."""
        x = self.life.variable.symbol
        values = rows.columns[x].reshape(-1, count)
        top, parts = values[:, -1], []
        tied = (values == top[:, None]).sum(axis=1)
        columns = whole.columns | {x: top, _TIED: 1.0 * tied, _OUTCOME: np.ones(len(whole))}
        columns[_AT_RISK] = value_of(self.plan.n, columns) - count + tied
        is_open = np.zeros(len(whole), bool)
        for place, one in self._tie_rows.items():
            here = (top == value_of(place, columns)) & ~self.is_last(columns)
            parts.append(Part(one, replace(whole, columns=columns).take(here)))
            is_open |= here
        is_exact = ~(is_open[:, None] & (values == top[:, None])).ravel()
        removed = removed.take(~np.isin(removed.labels, whole.labels[is_open]))
        return [Part(self.row, rows.take(is_exact)), Part(self.row, removed), *parts]

    @cached_property
    def _gap_rows(self) -> list[ScalarRow]:
        later = self.life.at(self.life.survival, _NEXT)
        return [self._row_of(start - later, _NEXT) for start in (1, self.life.survival)]

    @cached_property
    def _tie_rows(self) -> dict[sp.Expr, ScalarRow]:
        life, rows = self.life, {}
        x, rest = life.variable, _AT_RISK - _TIED + 1
        for place, mass in ({x.symbol: life.density} if x.integer else life.early_masses).items():
            reach = mass + life.at(life.survival, place)
            enough = sp.betainc(_TIED, rest, 0, mass / reach) / sp.beta(_TIED, rest)
            rows[place] = self._row_of(reach**_AT_RISK * enough, _AT_RISK, _TIED)
        return rows

    def _row_of(self, chance: sp.Expr, *known: sp.Symbol) -> ScalarRow:
        """The law of whether an event came about."""
        law = self.life.law
        domain = law.domain.extended(*map(Variable, (*law.support.symbols, *known)))
        support = Domain((Variable(_OUTCOME, sp.S.Zero, sp.S.One, True, True, True),))
        density = sp.Piecewise((1 - chance, sp.Eq(_OUTCOME, 0)), (chance, True))
        return ScalarRow.of(Declared.of(Law(density, support, law.params, domain)))

    @property
    def _with_plan(self) -> Law:
        """The law of an item, for which the symbols of the plan need values too."""
        law, plan = self.item.law, self.plan
        symbols = sp.Tuple(plan.n, *plan.runs, *plan.removals).free_symbols
        return replace(law, density=law.density * sp.Mul(*symbols))

    def draws(self, at: Mapping[str, Any]) -> Draws:
        rows = design.planned_data(self._with_plan, at)
        lives = draws_by(ScalarRow.of(self.item), rows)
        sizes = np.broadcast_to(value_of(self.plan.n, rows.columns), len(rows)).astype(int)
        ranks, removals = self._ranks(rows.columns), self._removals(rows.columns)

        def draws(n: int, count: int, rng: Generator) -> Array:
            x = lives(sizes.max(), n * count, rng).reshape(n * count, sizes.max(), len(rows))
            x = x.transpose(0, 2, 1)
            alive = np.broadcast_to(np.arange(sizes.max()) < sizes[:, None], x.shape)
            if self.plan.removals:
                found = _progressively(x, alive.copy(), removals)
            else:
                ordered = np.sort(np.where(alive, x, x.max(initial=0)), axis=-1)
                places = np.broadcast_to(ranks - 1, (*x.shape[:2], ranks.shape[-1]))
                found = np.take_along_axis(ordered, places, axis=-1)
            return found.reshape(count, n, *(len(rows),) * bool(rows.varying), ranks.shape[-1])

        return draws


def _progressively(x: Array, alive: Array, removals: Array) -> Array:
    """The items are exchangeable, so the first of the living are a random choice."""
    found = []
    order = np.argsort(np.argsort(x, axis=-1), axis=-1)
    for count in np.moveaxis(removals, -1, 0):
        first = np.where(alive, order, x.shape[-1]).argmin(axis=-1)[..., None]
        found.append(np.take_along_axis(x, first, axis=-1))
        np.put_along_axis(alive, first, False, axis=-1)
        alive &= alive.cumsum(axis=-1) > count[..., None]
    return np.concatenate(found, axis=-1)
