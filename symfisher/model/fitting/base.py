"""What fits and simulations need of a model: the law of one row of data."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

from symfisher.declare import Law
from symfisher.fit import design
from symfisher.fit.arrays import Array
from symfisher.fit.data import Rows
from symfisher.fit.draws.base import RowSampler
from symfisher.fit.parameters import Parameters
from symfisher.fit.search.maximum import Search
from symfisher.fit.targets import TargetReader


@dataclass(frozen=True)
class RowLaw(ABC):
    """The rows that its methods take hold the parameters too, except for a search."""

    law: Law

    @abstractmethod
    def search(self, rows: Rows) -> Search: ...

    @abstractmethod
    def sampler(self, plan: Rows) -> RowSampler: ...

    @abstractmethod
    def information(self, rows: Rows) -> Array:
        """The expected information in all the rows, about the free entries of the parameters."""

    @abstractmethod
    def is_regular(self, rows: Rows) -> bool:
        """Whether the usual theory holds at the parameters in these rows."""

    def expected_root(self, rows: Rows) -> Array:
        """A square root of the inverse information."""
        return design.root_of_inverse(self.information(rows))

    def parameters(self, rows: Rows) -> Parameters:
        return Parameters(self.law.params, self.law.domain, rows.columns)

    def targets(self, rows: Rows) -> TargetReader:
        return TargetReader(self.parameters(rows), self.law.domain, rows.steady)
