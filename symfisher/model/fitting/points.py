"""The data of a Poisson process: the places of its points."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.declare import Law
from symfisher.derive.indexed.everywhere import at_some_places
from symfisher.derive.likelihood import log_density
from symfisher.errors import DataError, NotRegularError
from symfisher.fit import design
from symfisher.fit.adjusted.adjustment import CumulantsOfRows
from symfisher.fit.arrays import Array, value_of
from symfisher.fit.data import Rows
from symfisher.fit.draws.base import Generator, RowSampler, require_room
from symfisher.fit.draws.scalars import OneVariable, SeveralVariables
from symfisher.fit.likelihoods.scalar import ScalarLikelihood
from symfisher.model.fitting import cumulants
from symfisher.model.fitting.base import Draws, Part, Record, RowLaw
from symfisher.model.formulas.formula import Formula
from symfisher.model.sources.scalar.base import ScalarSource
from symfisher.result import Result

_SHARE = sp.Dummy("share", positive=True)
_NOTHING, _COUNT = sp.Symbol("no point", real=True), sp.Dummy("count", positive=True)


@dataclass(frozen=True)
class PointRow(RowLaw):
    """A row is a point. It adds its log-intensity, less its share of the expected `count`."""

    source: ScalarSource
    count: sp.Expr
    valid_domain: Domain

    @staticmethod
    def of(source: ScalarSource, intensity: sp.Expr, count: Result) -> PointRow:
        scope, whole = source.scope, count.valid_domain
        quick = tuple(one for condition in whole.constraints for one in at_some_places(condition))
        domain = replace(whole, constraints=quick)
        law = Law(intensity, Domain(scope.indices), scope.params, domain, normalize=True)
        return PointRow(law, source, count.expr, whole)

    def record(self, data: Any, given: Mapping[str, Any], weights: Any, event: Any) -> Record:
        if event is not None:
            raise DataError("The points of a process are not censored, so leave event= out.")
        records = data if self._is_list_of_records(data) else [data]
        if weights is not None and len(records) > 1:
            raise DataError(
                "weights= counts the points of one record, and these data have several."
            )
        found = [
            design.observed_data(self.law, one, given, weights, None)
            for one in records
            if not isinstance(one, list | tuple) or one
        ]
        if not (found := [rows for rows in found if len(rows)]):
            return self._without_points(given, len(records))
        places = self.law.support.symbols
        for symbol in (s for rows in found for s in rows.varying if s not in places):
            raise DataError(f"{symbol} is the same for the whole record, so it takes one number.")
        columns = {x: np.concatenate([rows.columns[x] for rows in found]) for x in places}
        counts = np.concatenate([rows.weights for rows in found])
        columns = found[0].columns | columns | {_SHARE: np.asarray(len(records) / counts.sum())}
        rows = Rows(columns, counts, np.ones(len(counts), bool), np.arange(len(counts)), "point")
        return Record([Part(self, rows)])

    def _without_points(self, given: Mapping[str, Any], records: int) -> Record:
        """Seeing nothing is evidence too. One row carries it, and counts as no observation."""
        blank = replace(self.law, density=sp.S.One, support=Domain((Variable(_NOTHING),)))
        law = replace(blank, density=self.count)  # which says what must be known
        rows = design.observed_data(law, [0.0], given, None, None)
        columns = rows.columns | {_SHARE: np.asarray(float(records))}
        part = Part(replace(self, law=blank), replace(rows, columns=columns))
        return Record([part], size=0)

    def _is_list_of_records(self, data: Any) -> bool:
        """In a plane, a list of pairs is one record."""
        if not isinstance(data, list | tuple | np.ndarray) or not len(data):
            return False
        depth = 1 + (len(self.law.support.symbols) > 1)
        if isinstance(data, np.ndarray) and data.dtype != object:
            return data.ndim > depth and data.shape[1:] != (1,)
        first = data[0]
        for _ in range(depth - 1):
            if isinstance(first, list | tuple | np.ndarray) and len(first):
                first = first[0]
        return not np.isscalar(first)

    def likelihood(self, rows: Rows) -> ScalarLikelihood:
        term = log_density(self.law.density, self.law) - _SHARE * self.count
        return ScalarLikelihood.of(self.law, term, rows, None)

    def sampler(self, plan: Rows) -> RowSampler:
        term = log_density(self.law.density, self.law) - sp.log(_COUNT)
        kind = SeveralVariables if self.law.support.symbols[1:] else OneVariable
        return kind(self.law, term, plan)

    def draws(self, at: Mapping[str, Any]) -> Draws:
        plan = design.planned_data(replace(self.law, domain=self.valid_domain), at)
        for symbol in plan.varying:
            raise DataError(f"{symbol} is the same for the whole record, so it takes one number.")
        mean = float(value_of(self.count, plan.columns))
        if not 0 < mean < np.inf:
            raise DataError(f"The mean number of points is {mean:g} at these values.")
        sampler = self.sampler(replace(plan, columns=plan.columns | {_COUNT: np.float64(mean)}))

        def draws(n: int, count: int, rng: Generator) -> list[list[Array]]:
            require_room(n * count * mean, "size")
            sizes = rng.poisson(mean, n * count)
            total = int(sizes.sum())
            points = sampler.for_user(sampler.draw(max(total, 1), rng), (max(total, 1),))[:total]
            found = np.split(points, np.cumsum(sizes)[:-1])
            found = [np.sort(one) if one.ndim == 1 else one for one in found]
            return [found[k * n : (k + 1) * n] for k in range(count)]

        return draws

    def information(self, rows: Rows) -> Array:
        records = rows.weights.sum() * rows.columns[_SHARE]
        result = Formula(self.source.information)._result
        return design.total_information(result, rows.steady, np.array([records]))

    def cumulants(self, rows: Rows) -> CumulantsOfRows:
        records = np.array([rows.weights.sum() * rows.columns[_SHARE]])
        whole = Rows(rows.steady, records, np.ones(1, bool), np.zeros(1))
        return cumulants.of_scalars(self.source, whole)

    def is_regular(self, rows: Rows) -> bool:
        try:
            return self.source.information is not None
        except NotRegularError:
            return False
