"""What a formula is compared with."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
import sympy as sp

from symfisher.check.effort import Effort, Field, Point
from symfisher.check.numbers.rows import Direction, Rows
from symfisher.check.points.sampler import Draw

Along = Callable[[Point, Sequence[Direction], Effort], np.ndarray]


class Reference(Protocol):
    """The true value of a result, by a route that is independent of its derivation.

    Only `route` and `field` have to be written.
    """

    @property
    def route(self) -> str:
        """The route, in words."""

    def field(self) -> Field:
        """The value at a point, as a two-dimensional array of balls."""

    def measured(self, formula: Field) -> Field:
        """The function of the formula that is to equal the value."""
        return formula

    def whole(self) -> Field:
        """All the entries, where `field` gives only a few combinations of them."""
        return self.field()

    def rows(self) -> Rows | None:
        """What the rows belong to. Without this, each belongs to one scalar."""
        return None

    def sources(self) -> tuple[sp.Basic, ...]:
        """The expressions that the value comes from. Without any, it is trusted only near 1."""
        return ()

    def seed(self, draw: Draw, effort: Effort) -> Point:
        """Values of the symbols that the reference can draw better than the result's domain."""
        return {}

    def total(self) -> Reference | None:
        """A reference that is finite exactly where the formula's conditions are to hold."""
        return None

    @property
    def is_variance(self) -> bool:
        """Whether the value is positive semidefinite, as an information and a bound are too."""
        return False


class Tensor(Reference):
    """A vector, or for `order` 2 a square matrix, that is known by its values along directions.

    If a row belongs to an entry of a matrix, two random directions are compared in place of all
    the entries, so that the work does not grow with their number.
    """

    order = 2

    @abstractmethod
    def rows(self) -> Rows: ...

    @abstractmethod
    def along(self) -> Along:
        """A column with the value on each direction, or a matrix with that on each two."""

    def whole(self) -> Field:
        along, rows = self.along(), self.rows()
        return lambda point, effort: along(point, rows.units(point, effort), effort)

    def field(self) -> Field:
        if (rows := self.rows()).is_scalar:
            return self.whole()
        along = self.along()
        return lambda point, effort: along(point, rows.probes(point, effort)[0], effort)

    def measured(self, formula: Field) -> Field:
        if (rows := self.rows()).is_scalar:
            return formula

        def value(point: Point, effort: Effort) -> np.ndarray:
            probes, claim = rows.probes(point, effort)[1], formula(point, effort)
            return probes @ (claim @ probes.T if self.order == 2 else claim.T.reshape(-1, 1))

        return value
