"""What the sources of a series share: the information is a rate, and the data are in time order."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.declare import Law, Scope, names
from symfisher.errors import DataError, NoClosedFormError
from symfisher.fit import design
from symfisher.fit.arrays import Array, Values
from symfisher.fit.data import DataTable, Rows, as_array, named
from symfisher.fit.draws.base import Generator, require_room
from symfisher.model.claims import Claim
from symfisher.model.fitting.base import Draws, HasRecords, Record
from symfisher.model.sources.base import HasDensity, HasScore
from symfisher.model.sources.scalar.base import ScalarSource
from symfisher.result import step


class SeriesSource(ScalarSource, HasRecords, HasScore, HasDensity):
    """The replicates of `HasRecords` are the observations of one series."""

    instead = (
        "Its observations depend on each other. Ask for the information, a bound or a fit, or for "
        "expect() of a chain."
    )

    def __init__(self, scope: Scope) -> None:
        super().__init__(replace(scope, is_rate=True))

    @property
    def name(self) -> str:
        """That of the series in a table."""
        return str(self.scope.support.symbols[-1])

    @abstractmethod
    def record(self, series: Array, known: Values) -> Record:
        """`series` has a row for each independent series."""

    @abstractmethod
    def sampler(self, values: Values, n: int) -> Callable[[int, Generator], Array]:
        """From a count and a generator to that many series of length n."""

    def score(self) -> Claim:
        raise NoClosedFormError(
            "A series has no score and no observed information for each observation. fit() gives "
            "the observed information in a whole series."
        )

    def observed_information(self, coordinates: str) -> Claim:
        return self.score()

    def records(
        self, data: Any, given: Mapping[str, Any], weights: Any, event: Any
    ) -> list[Record]:
        if weights is not None or event is not None:
            raise DataError(
                "The observations of a series depend on each other, so they take no weights= and "
                "no event=."
            )
        scope, name = self.scope, self.name
        for param in (p for p in scope.params if names.find(p.name, given)):
            raise DataError(
                f"{param} is a parameter, so the fit would estimate it and not use your value. To "
                f'make it known, fit model.fix("{param}") instead.'
            )
        if isinstance(data, Mapping) or hasattr(data, "columns"):
            columns = named({key: data[key] for key in data}, "data")
            name = next(iter(columns)) if len(columns) == 1 else name
            data = DataTable(columns, 0).numbers(name)
        series = DataTable({name: as_array(data, "The data")}, 0).numbers(name)
        series = series.T if series.shape[1:] == (1,) else np.atleast_2d(series)
        if series.ndim > 2 or not len(series) or series.shape[1] < 3:
            raise DataError(
                "The data are one series of three or more values in time order, or a row for each "
                f"of several such series, but have the shape {np.shape(data)}."
            )
        known = scope.domain.without(scope.params)
        return [self.record(series, self._values(replace(scope, domain=known, params=()), given))]

    def draws(self, at: Mapping[str, Any]) -> Draws:
        values = self._values(replace(self.scope, domain=self.valid_domain), at)
        samplers: dict[int, Callable[[int, Generator], Array]] = {}

        def draws(n: int, count: int, rng: Generator) -> Array:
            require_room(n * count, "size")
            if n not in samplers:
                samplers[n] = self.sampler(values, n)
            return samplers[n](count, rng)

        return draws

    def _values(self, scope: Scope, values: Mapping[str, Any]) -> Values:
        """One checked number for each symbol of the scope that the declaration uses."""
        used = sp.Tuple(*(part for _, part in self.declaration), *self.scope.support.conditions)
        law = Law(used, Domain(), scope.params, scope.domain)
        for symbol in design.needed_in_data(law):
            if not names.find(symbol.name, values):
                raise DataError(
                    f"There is no value for {symbol}. Pass it by name, in at= or given=."
                )
        plan = design.planned_data(law, values)
        for symbol in plan.varying:
            raise DataError(
                f"{symbol} takes one value, as a stationary series has one law throughout."
            )
        return plan.columns


def rows_of(columns: Values, weights: Array) -> Rows:
    return Rows(columns, weights, np.ones(len(weights), bool), np.arange(len(weights)))


def concluded(claim: Claim, rule: str, label: str) -> Claim:
    last = step(rule, sp.Symbol(label), claim.result.expr)
    return replace(claim, result=replace(claim.result, steps=(*claim.result.steps, last)))
