"""What fits and simulations need of a model: its data as rows, and the law of each row."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from symfisher.declare import Law
from symfisher.fit.adjusted.adjustment import CumulantsOfRows
from symfisher.fit.arrays import Array, Values
from symfisher.fit.coordinates import Coordinates
from symfisher.fit.data import Rows
from symfisher.fit.draws.base import Generator, RowSampler
from symfisher.fit.likelihoods.base import LogLikelihood
from symfisher.fit.likelihoods.scalar import ScalarLikelihood
from symfisher.fit.parameters import Parameters
from symfisher.fit.search.aliases import AliasSearch
from symfisher.fit.search.maximum import Search
from symfisher.fit.targets import TargetReader
from symfisher.model.sources.base import Ability, Source

# From the number of replicates, the number of samples and a generator, to those samples.
Draws = Callable[[int, int, Generator], Any]


@dataclass(frozen=True)
class RowLaw(ABC):
    """The rows that its methods take hold the parameters too, except for a search."""

    law: Law

    @abstractmethod
    def likelihood(self, rows: Rows) -> LogLikelihood: ...

    def search(self, rows: Rows) -> Search:
        likelihood = self.likelihood(rows)
        kind = AliasSearch if isinstance(likelihood, ScalarLikelihood) else Search
        return kind(likelihood, Coordinates(likelihood.parameters, self.law.domain, rows.columns))

    @abstractmethod
    def sampler(self, plan: Rows) -> RowSampler: ...

    @abstractmethod
    def information(self, rows: Rows) -> Array:
        """The expected information in all the rows, about the free entries of the parameters."""

    @abstractmethod
    def is_regular(self, rows: Rows) -> bool:
        """Whether the usual theory holds at the parameters in these rows."""

    @abstractmethod
    def cumulants(self, rows: Rows) -> CumulantsOfRows:
        """What an adjusted score needs. As for a search, the rows lack the parameters."""

    def parameters(self, rows: Rows) -> Parameters:
        return Parameters(self.law.params, self.law.domain, rows.columns)

    def targets(self, rows: Rows) -> TargetReader:
        return TargetReader(self.parameters(rows), self.law.domain, rows.steady)


class Part(NamedTuple):
    """Rows whose log-likelihoods add up. The parameters of their law are matched by name."""

    one: RowLaw
    rows: Rows


@dataclass(frozen=True)
class Record:
    """The data of one experiment. `values` has the known symbols that its parts lack.

    The expected information is `n` times that of `source`, or without one, that of the parts.
    If values vary by row, `n` has a count for each.
    `size` is the number of observations, if the weights of the rows do not count them.
    """

    parts: Sequence[Part]
    values: Values = field(default_factory=dict)
    source: Source | None = None
    n: float | Array = 1
    size: float | None = None


class HasRecords(Ability):
    """A source whose data are more than rows of one law. Values come by name, as given."""

    needs = "observations that can be written down"
    remedy = "Declare the record that is kept of the experiment."
    axes_of_table: int | None = None  # if its data are one table, with a row for each replicate

    @abstractmethod
    def records(
        self, data: Any, given: Mapping[str, Any], weights: Any, event: Any
    ) -> list[Record]:
        """The data, as `fit` takes them. One replicate may come without its axis."""

    @abstractmethod
    def draws(self, at: Mapping[str, Any]) -> Draws:
        """Each sample is data for `records`, with the replicates along its first axis."""

    def lone(self, sample: Any) -> Any:
        """A sample of one replicate, without that axis."""
        return sample[0]
