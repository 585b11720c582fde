"""What the search needs of a log-likelihood."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
import sympy as sp

from symfisher.fit.arrays import Array
from symfisher.fit.data import Rows
from symfisher.fit.parameters import Parameters

BLOCK = 16000  # rows at once; longer arrays would each be mapped afresh by the allocator


class Local(NamedTuple):
    """A log-likelihood near a point, in the coordinates of a basis of parameter space.

    `outer` gives the covariance of the gradient, or an estimate of it.
    """

    value: float
    gradient: Array
    hessian: Array
    outer: Callable[[], Array]

    @property
    def is_finite(self) -> bool:
        return all(np.isfinite(x).all() for x in (self.value, self.gradient, self.hessian))


class Terms(NamedTuple):
    """What some rows add for each unit of their weight, with the rounding errors.

    The terms run along the last axis, and one may stand for all the rows.
    """

    rows: Array | slice
    weights: Array
    values: Array
    errors: Array

    @property
    def assured(self) -> Array:
        """The errors are taken off, so that no search is drawn to where digits are lost."""
        found = self.values - self.errors
        return np.where(np.isfinite(found), found, -np.inf)


@dataclass(frozen=True)
class LogLikelihood(ABC):
    """A function of the flat point of the parameters, which is -inf where the data are impossible.

    Its length is the number of terms that a value takes.
    """

    parameters: Parameters
    observations: tuple[sp.Basic, ...]
    data: Rows
    least_information: ClassVar[float]  # the share of `outer` that is not lost in its rounding

    @abstractmethod
    def local(self, point: Array, basis: Array) -> Local | None:
        """None where the data are impossible, or a derivative has no value."""

    @abstractmethod
    def terms(self, points: Array, repair: bool = True) -> Iterator[Terms]:
        """At one point or a row of them. Without `repair`, what overflows may be impossible."""

    @property
    @abstractmethod
    def is_quick(self) -> bool:
        """Whether the search can afford many climbs."""

    def inside(self, point: Array) -> Array:
        """Which rows lie in the support that this point gives."""
        return np.ones(len(self.data), bool)

    @property
    def why_unbounded(self) -> str | None:
        """The reason, where it is plain without a search."""
        return None

    @property
    def has_kinks(self) -> bool:
        return False

    @property
    def is_rugged(self) -> bool:
        """Whether many maxima are likely."""
        return False

    def __len__(self) -> int:
        return len(self.data)

    def columns(self) -> tuple[list[Array], list[Array]]:
        """The finite values of each observed symbol, and those of each covariate."""
        columns = self.data.columns
        known = (column for s, column in columns.items() if s not in self.observations)
        observed = [columns[s][np.isfinite(columns[s])] for s in self.observations]
        return [x for x in observed if x.size], [column.ravel() for column in known if column.ndim]

    def on(self, data: Rows) -> Self:
        return replace(self, data=data)

    def thinned(self, size: int) -> Self:
        return self if len(self) <= size else self.on(self.data.thinned(size))

    def rough(self, size: int) -> Self:
        """A stand-in of about this length, by which many trial points can be rated."""
        return self.thinned(size)

    def value(self, point: Array) -> float:
        return float(self._total(point, repair=True))

    def values(self, points: Array, repair: bool = False) -> Array:
        step = 2 * BLOCK // min(len(self), BLOCK)
        blocks = (points[start : start + step] for start in range(0, len(points), step))
        return np.concatenate([self._total(block, repair) for block in blocks])

    def _total(self, points: Array, repair: bool) -> Array:
        found = ((x.assured * x.weights).sum(axis=-1) for x in self.terms(points, repair))
        return sum(found, np.zeros(points.shape[:-1]))

    def by_row(self, point: Array) -> Array:
        found = np.empty(len(self.data))
        for terms in self.terms(point):
            found[terms.rows] = terms.assured
        return found

    def mean_error(self, point: Array) -> float:
        """The rounding error in the log-likelihood of an average row."""
        total = sum((terms.errors * terms.weights).sum() for terms in self.terms(point))
        return float(total / self.data.weights.sum())
