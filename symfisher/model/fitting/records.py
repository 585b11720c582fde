"""The data of any source: read into parts for a fit, or drawn at random."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.declare import Law
from symfisher.errors import ArgumentError, FitError, NoClosedFormError, NotRegularError
from symfisher.evaluate.arguments import with_values
from symfisher.fit import design
from symfisher.fit.adjusted.adjustment import Adjustment
from symfisher.fit.arrays import Array
from symfisher.fit.coordinates import Coordinates
from symfisher.fit.data import Rows, by_symbol, complex_name, named, only
from symfisher.fit.draws.base import Generator, require_room
from symfisher.fit.likelihoods.base import LogLikelihood
from symfisher.fit.likelihoods.joint import JointLikelihood
from symfisher.fit.parameters import Parameters
from symfisher.fit.search.maximum import Search
from symfisher.fit.targets import TargetReader
from symfisher.model.fitting.base import Draws, HasRecords, Part, Record, RowLaw
from symfisher.model.fitting.family import FamilyRow, with_implicit_mean
from symfisher.model.fitting.gaussian import GaussianRow
from symfisher.model.fitting.scalar import ScalarRow
from symfisher.model.formulas.formula import checked
from symfisher.model.higher_order.cumulants import require_free_entries
from symfisher.model.sources.base import HasDensity, HasJointCumulants, HasScore, Source
from symfisher.model.sources.matrix.base import MatrixSource
from symfisher.model.sources.matrix.by_moments import ByMoments
from symfisher.model.sources.matrix.cumulant import MatrixCumulant
from symfisher.model.sources.scalar.cumulant import ImplicitMean
from symfisher.model.sources.scalar.law import ScalarLaw

_NO_MATRIX_DENSITY = (
    "needs the whole density, which this model lacks. In vectors or matrices, pdf= and logpdf= "
    "take only normal, gamma, Dirichlet, multinomial, central and inverse Wishart laws. Draw any "
    "other from those: a noncentral Wishart matrix is Y @ Y.T, where the 2p columns of Y are "
    "Gaussian with covariance sigma/2, and their means M have M @ M.T = sigma @ a @ sigma."
)


@lru_cache(maxsize=16)
def row_law(source: Source, method: str, needs_density: bool = False) -> RowLaw:
    """By the density if there is one, and otherwise by the log-likelihood."""
    for own in source.abilities(ByMoments):
        return GaussianRow.of(own)
    if not needs_density and source.has(ImplicitMean):
        return FamilyRow.of(with_implicit_mean(source.ability(ImplicitMean, method)), source)
    is_of_matrices = any(isinstance(x, MatrixSource) for x in source.abilities(HasScore))
    if needs_density and is_of_matrices and not source.has(HasDensity):
        raise NoClosedFormError(f"{method}() {_NO_MATRIX_DENSITY}")
    try:
        found: object = source.ability(HasDensity, method)
    except NoClosedFormError:
        if needs_density:
            raise
        found = source.ability(HasScore, method)
    if isinstance(found, MatrixCumulant):  # without a density, its statistic is what is observed
        found = MatrixCumulant(replace(found.state, observation=None))
    if isinstance(found, MatrixSource):
        return FamilyRow.of(found.with_kernel(found.scope), source)
    return ScalarRow.of(source.ability(ScalarLaw, method))


def part_of(source: Source, data: Any, given: Any, weights: Any = None, event: Any = None) -> Part:
    """The data as rows of the source's one law."""
    one = row_law(source, "fit")
    return Part(one, design.observed_data(one.law, data, given, weights, event))


def records_of(
    source: Source, data: Any, given: Any, weights: Any = None, event: Any = None
) -> list[Record]:
    for own in source.abilities(HasRecords):
        by_symbol(given, source.scope.domain.symbols, "given")
        return own.records(data, named(given, "given"), weights, event)
    return [Record([part_of(source, data, given, weights, event)])]


def replicated_records(source: Source, data: Any, given: Any, *more: Any) -> list[Record]:
    """Rows that differ, by an index or by a known array, may come several times over."""
    if source.has(HasRecords) or not isinstance(data, np.ndarray | np.number | float | int):
        return records_of(source, data, given, *more)
    scalars = only(given, [v.symbol for v in source.scope.domain.variables])
    has_design = source.scope.index or any(map(np.ndim, scalars.values()))
    is_stacked = has_design and np.ndim(data) > axes_of_rows(source.scope.support)
    replicates = np.asarray(data) if is_stacked else [np.atleast_1d(data)]
    return [record for one in replicates for record in records_of(source, one, given, *more)]


def draws_of(source: Source, at: Any) -> Draws:
    """With arrays in `at`, each replicate of a plain law has a row for each of their entries."""
    for own in source.abilities(HasRecords):
        by_symbol(at, source.scope.domain.symbols, "at")
        return own.draws(named(at, "at"))
    one = row_law(source, "sample", needs_density=True)
    return draws_by(one, design.planned_data(one.law, at))


def draws_by(one: RowLaw, plan: Rows) -> Draws:
    sampler, rows = one.sampler(plan), (len(plan),) * bool(plan.varying)

    def draws(n: int, count: int, rng: Generator) -> Any:
        require_room(n * count * sampler.entries, "size")
        return sampler.for_user(sampler.draw(n * count, rng), (count, n, *rows))

    return draws


def axes_of_rows(support: Domain) -> int:
    """How many axes an array of observations has."""
    first, *others = observed = support.symbols
    own = 1 + (first.cols != 1) if first.is_Matrix else 0
    return 1 + own + bool(others and not complex_name(observed))


def undefined_by_events(what: str, remedy: str) -> str:
    return (
        f"These data do not define {what}: it depends on when the observed rows would have been "
        f"censored. {remedy} If every row has a known limit c, fit "
        'model.censored(upper="c") without event=.'
    )


def lone(source: Source, sample: Any) -> Any:
    for own in source.abilities(HasRecords):
        return own.lone(sample)
    return sample[0]


@dataclass(frozen=True)
class Sample:
    """All the data of a fit. A point lists the free entries of the source's parameters."""

    source: Source
    records: Sequence[Record]

    @property
    def parts(self) -> list[Part]:
        return [part for record in self.records for part in record.parts if len(part.rows)]

    @property
    def is_plain(self) -> bool:
        return not self.source.has(HasRecords)

    @property
    def size(self) -> float:
        counts = ((r.size, sum(part.rows.weights.sum() for part in r.parts)) for r in self.records)
        return float(sum(rows if size is None else size for size, rows in counts))

    @property
    def censored(self) -> float:
        return float(sum(rows.weights @ ~rows.observed for _, rows in self.parts))

    @cached_property
    def whole(self) -> tuple[Law, Rows]:
        """The source's symbols, with the values that are the same throughout."""
        if self.is_plain:
            return self.parts[0].one.law, self.parts[0].rows
        scope = self.source.scope
        found: dict[str, Any] = {}
        for values in (*(rows.steady for _, rows in self.parts), *(r.values for r in self.records)):
            found |= {symbol.name: x for symbol, x in values.items() if not np.ndim(x) % 2}
        own = (s for s in scope.domain.symbols if s.name in found and s not in scope.params)
        rows = Rows({s: found[s.name] for s in own}, np.ones(1), np.ones(1, bool), np.zeros(1))
        return Law(sp.S.One, scope.support, scope.params, scope.domain), rows

    @cached_property
    def parameters(self) -> Parameters:
        law, rows = self.whole
        return Parameters(law.params, law.domain, rows.columns)

    @property
    def targets(self) -> TargetReader:
        law, rows = self.whole
        return TargetReader(
            self.parameters, law.domain, rows.steady, self.source.scope.abbreviations
        )

    def likelihood(self) -> LogLikelihood:
        found = [one.likelihood(rows) for one, rows in self.parts if one.law.params]
        return found[0] if self._is_single else JointLikelihood.of(self.parameters, found)

    def search(self) -> Search:
        if self._is_single:
            return self.parts[0].one.search(self.parts[0].rows)
        law, rows = self.whole
        return Search(self.likelihood(), Coordinates(self.parameters, law.domain, rows.columns))

    @property
    def _is_single(self) -> bool:
        (one, rows), *others = self.parts
        return not others and one.parameters(rows).names == self.parameters.names

    def adjustment(self, kind: Any) -> Adjustment | None:
        if kind is None:
            return None
        if not isinstance(kind, str) or kind not in ("mean", "median"):
            raise ArgumentError(f'adjust is "mean", "median" or None, not {kind!r}.')
        try:
            self.source.ability(HasJointCumulants, "adjusted_score")
        except NoClosedFormError as error:
            raise NoClosedFormError(f"This model has no adjusted fit, as {error}") from None
        if self.censored:
            raise FitError(undefined_by_events("the adjustment", "Leave adjust= out."))
        require_free_entries(self.source.scope, self.source.scope.params)
        parts = [one.cumulants(rows) for one, rows in self.parts if one.law.params]
        return Adjustment(kind, {name: k for k, name in enumerate(self.parameters.names)}, parts)

    def is_regular(self, point: Array) -> bool:
        return all(part.one.is_regular(self._at(part, point)[0]) for part in self.parts)

    def information(self, point: Array) -> Array:
        """The expected information in all the data."""
        total = np.zeros((len(point),) * 2)
        for record in self.records:
            if record.source is not None and record.source.scope.params:
                places, found = self._by_formula(record.source, record, point)
                total[np.ix_(places, places)] += np.tensordot(record.n, found, np.ndim(record.n))
            for part in (x for x in record.parts if record.source is None and x.one.law.params):
                rows, places = self._at(part, point)
                total[np.ix_(places, places)] += part.one.information(rows)
        return total

    def _at(self, part: Part, point: Array) -> tuple[Rows, list[int]]:
        """The rows with the values of their parameters, and the places of those in the point."""
        own = part.one.parameters(part.rows)
        places = list(map(self.parameters.names.index, own.names))
        return replace(part.rows, columns=part.rows.columns | own.values(point[places])), places

    def _by_formula(self, source: Source, record: Record, point: Array) -> tuple[list[int], Array]:
        scope, known = source.scope, record.values
        own = Parameters(scope.params, scope.domain, known)
        places = list(map(self.parameters.names.index, own.names))
        values = {s.name: x for s, x in (known | own.values(point[places])).items()}
        formula = checked(source.information_in(scope).matrix(sp.S.One, "vech"), scope)
        entries = [s.name for s in scope.domain.symbols if not s.name.isidentifier()]  # as b[0] is
        found = with_values(formula.compile(), values)(**{name: values[name] for name in entries})
        rows, square = np.shape(record.n), (len(places),) * 2
        found = np.broadcast_to(np.reshape(found, (-1,) * len(rows) + square), rows + square)
        if not np.isfinite(found).all():
            raise NotRegularError("The expected information is not finite at these values.")
        return places, found
