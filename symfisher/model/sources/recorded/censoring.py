"""Censoring at a random time, and at a quantile of the sample."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.names import unused_name
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.implicit import ImplicitRoot
from symfisher.algebra.scalar.tidy import tidy
from symfisher.check.references import recorded
from symfisher.declare import Law
from symfisher.derive import distribution, restrictions
from symfisher.derive.pullback import Change, carried
from symfisher.derive.recorded.lifetimes import on_the_line, with_random_limit
from symfisher.derive.shapes import renamed
from symfisher.errors import DataError
from symfisher.fit import design
from symfisher.fit.arrays import Array, value_of
from symfisher.fit.data import as_array, require_inside
from symfisher.fit.draws.base import Generator
from symfisher.model import functions
from symfisher.model.claims import Claim
from symfisher.model.fitting.base import Draws, Part, Record
from symfisher.model.fitting.records import draws_by
from symfisher.model.fitting.scalar import ScalarRow
from symfisher.model.sources.recorded.base import Scheme
from symfisher.model.sources.recorded.items import chance_of, premises
from symfisher.model.sources.scalar.law import Declared, ScalarLaw
from symfisher.result import Declaration, Label, Result, step


class RandomlyCensored(Scheme):
    """The lesser of a lifetime and an independent `limit` is recorded, and which of them it is."""

    kept, axes_of_table = "randomly censored times", 2

    def __init__(self, item: ScalarLaw, limit: Law) -> None:
        super().__init__(item)
        self.limit = limit

    @property
    def declaration(self) -> Declaration:
        [c] = self.limit.support.variables
        density = sp.Piecewise((self.limit.density, sp.And(*c.conditions)), (0, True))
        return (f"random limit {c.symbol} with the law", density), *self.item.declaration

    def on(self, item: ScalarLaw, change: Change | None = None) -> Scheme:
        limit = self.limit
        if change and sp.Tuple(limit.density, limit.support.conditions).has(*change.values):
            limit = replace(change.of_law(limit), params=())
        return RandomlyCensored(item, replace(limit, domain=item.scope.domain))

    def derive_one(self) -> Claim:
        life, limit = self.life, self.limit
        [c], reached = limit.support.variables, chance_of(limit, sp.Ge)
        watched = on_the_line(reached.result.expr, c, life.variable, is_strict=False)
        survival = on_the_line(life.survival, life.variable, c, is_strict=True)
        terms = recorded.randomly_censored(life.law, watched, limit, survival, life.last)
        result = with_random_limit(life, watched)
        needs = (*result.conditions, *reached.result.conditions)
        result = self.where_regular(replace(result, conditions=needs))
        return Claim(result, recorded.Recorded(terms, premises(self.survival, reached)))

    def records(
        self, data: Any, given: Mapping[str, Any], weights: Any, event: Any
    ) -> list[Record]:
        name = self.scope.support.symbols[0].name
        is_table = isinstance(data, Mapping) or hasattr(data, "columns")
        if event is None and (is_table or getattr(getattr(data, "dtype", 0), "names", None)):
            event = "event"
        elif event is None:
            if (pairs := as_array(data, "The data")).ndim < 2 or pairs.shape[-1] != 2:
                raise DataError(
                    f"Randomly censored data are two columns: {name}, and 1 for an observed value "
                    "or 0 for a censored one. Or pass the second as event=."
                )
            data, event = np.moveaxis(pairs, -1, 0)
        # A limit may come before the support starts, or between two values of a count.
        [x], anywhere = (
            self.life.law.support.variables,
            Domain((Variable(self.life.variable.symbol),)),
        )
        law = replace(self.item.law, support=anywhere, recorded=None)
        every = self.read(law, data, given, weights, event)
        if not every.observed.any():
            raise DataError("Every row is censored, so there is nothing to fit.")
        times = every.columns[x.symbol]
        times = np.where(every.observed, times, np.floor(times)) if x.integer else times
        rows = replace(every, columns=every.columns | {x.symbol: times})
        if not x.lower.has(*law.params):
            begun = sp.And(*replace(x, upper=sp.oo).conditions)
            rows = rows.take(rows.observed | (value_of(begun, rows.columns) > 0))
        require_inside(rows, self.life.law.support)
        return self.record([Part(self.row, rows)], every)

    def draws(self, at: Mapping[str, Any]) -> Draws:
        law, life = self.item.law, self.life
        plan = design.planned_data(replace(law, density=law.density * self._named_by_limit), at)
        lives, ends = (
            draws_by(ScalarRow.of(source), plan) for source in (self.item, Declared.of(self.limit))
        )
        is_ever = life.last is None or (life.variable.integer and law.recorded is None)
        last = np.inf if is_ever else value_of(life.last, plan.columns)

        def draws(n: int, count: int, rng: Generator) -> Array:
            x, c = lives(n, count, rng), ends(n, count, rng)
            return np.stack([np.minimum(x, c), (x <= c) & (x < last)], axis=-1)

        return draws

    @property
    def _named_by_limit(self) -> sp.Expr:
        used = sp.Tuple(self.limit.density, *self.limit.support.conditions).free_symbols
        return sp.Mul(*(used - set(self.limit.support.symbols)))


class CensoredAtQuantile(Scheme):
    """A test that stops when the share `level` of its items has failed, for many items."""

    kept = "a sample that is censored at its quantile"

    def __init__(self, item: ScalarLaw, level: sp.Expr) -> None:
        super().__init__(item)
        self.scope, self.level = replace(self.scope, is_rate=True), level

    @property
    def declaration(self) -> Declaration:
        return (Label.QUANTILE, self.level), *self.item.declaration

    def on(self, item: ScalarLaw, change: Change | None = None) -> Scheme:
        return CensoredAtQuantile(
            item, replace_symbols(self.level, change.values if change else {})
        )

    def derive_one(self) -> Claim:
        """The sample quantile tends to the true one, which then acts as a known limit."""
        law = self.life.law
        [x], one = law.support.variables, Declared.of(law)
        quantile = functions.quantile(one, one.scope, self.level)
        place = distribution.within(quantile.result.expr, quantile.result.valid_domain)
        c = renamed(x.symbol, unused_name("c", self.scope.symbols))
        domain = law.domain.extended(replace(x, symbol=c, lower_closed=False, upper_closed=False))
        fixed = Declared.of(restrictions.censor(replace(law, domain=domain), -sp.oo, c)).information
        expr = fixed.result.expr.xreplace({c: place})
        if not place.has(ImplicitRoot):
            domain = quantile.result.valid_domain
            ends = (end for total in expr.atoms(sp.Integral) for end in total.limits[-1][1:])
            expr = tidy(expr.xreplace({end: tidy(end, domain) for end in ends}), domain)
        needs = carried(fixed.result.conditions, {c: place}, law.domain)
        steps = (
            *fixed.result.steps,
            step("the limit, where the distribution function reaches the level", c, place),
            step("information at that limit", sp.Symbol("I_p"), expr, axes=law.params),
        )
        result = Result(expr, law.domain, (*quantile.result.conditions, *needs), steps=steps)
        named = replace(quantile, result=quantile.result.with_named_roots())
        route = f"{fixed.reference.route}, with the limit at the quantile"
        return Claim(
            result, recorded.Recorded((fixed.reference,), premises(named), route, (c, place))
        )

    def records(
        self, data: Any, given: Mapping[str, Any], weights: Any, event: Any
    ) -> list[Record]:
        """Without `event`, the highest value of each law is one failure, and censored items."""
        rows = self.read(self.item.law, data, given, weights, event)
        if event is not None:
            return self.record([Part(self.row, rows)], rows)
        x = rows.columns[self.life.variable.symbol]
        known = [rows.columns[s] for s in rows.varying if s in self.scope.domain.symbols]
        laws = np.unique(np.column_stack([0 * rows.weights, *known]), axis=0, return_inverse=True)
        tops = np.full(len(laws[0]), -np.inf)
        np.maximum.at(tops, groups := laws[1].ravel(), x)
        at_top = np.flatnonzero((x == tops[groups]) & ~self.is_last(rows.columns))
        failed = rows.take(at_top[np.unique(groups[at_top], return_index=True)[1]])
        observed, counts = np.ones(len(rows), bool), rows.weights.copy()
        observed[at_top] = False
        counts[at_top[np.unique(groups[at_top], return_index=True)[1]]] -= 1
        rest = replace(rows, weights=counts, observed=observed).take(counts > 0)
        failed = replace(failed, weights=np.ones(len(failed)))
        return self.record([Part(self.row, rest), Part(self.row, failed)], rows)

    def draws(self, at: Mapping[str, Any]) -> Draws:
        law = self.item.law
        plan = design.planned_data(replace(law, density=law.density * self.level), at)
        lives, level = draws_by(ScalarRow.of(self.item), plan), value_of(self.level, plan.columns)

        def draws(n: int, count: int, rng: Generator) -> Array:
            x = lives(n, count, rng)
            place = np.ceil(n * level * (1 - 1e-15)).astype(int) - 1
            place = np.broadcast_to(place, x[:, :1].shape)
            return np.minimum(x, np.take_along_axis(np.sort(x, axis=1), place, axis=1))

        return draws
