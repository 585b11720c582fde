"""What the search needs of a log-likelihood."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
import sympy as sp

from symfisher.fit.arrays import Array
from symfisher.fit.data import Rows
from symfisher.fit.parameters import Parameters


class Local(NamedTuple):
    """A log-likelihood near a point, in the coordinates of a basis of parameter space.

    `score` is the gradient in the parameters themselves. `outer` gives the covariance of the
    gradient, or an estimate of it.
    """

    value: float
    gradient: Array
    hessian: Array
    score: Array
    outer: Callable[[], Array]

    @property
    def is_finite(self) -> bool:
        parts = self.value, self.gradient, self.hessian, self.score
        return all(np.isfinite(part).all() for part in parts)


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
    def by_row(self, point: Array) -> Array:
        """What each row adds, for each unit of its weight."""

    @abstractmethod
    def values(self, points: Array, repair: bool = False) -> Array:
        """`value` for each row of `points`. Without `repair`, what overflows may be impossible."""

    @property
    @abstractmethod
    def is_quick(self) -> bool:
        """Whether the search can afford many climbs."""

    @abstractmethod
    def mean_error(self, point: Array) -> float:
        """The rounding error in the log-likelihood of an average row."""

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

    def on(self, data: Rows) -> Self:
        return replace(self, data=data)

    def thinned(self, size: int) -> Self:
        return self if len(self) <= size else self.on(self.data.thinned(size))

    def rough(self, size: int) -> Self:
        """A stand-in of about this length, by which many trial points can be rated."""
        return self.thinned(size)

    def value(self, point: Array) -> float:
        return float(self.by_row(point) @ self.data.weights)
