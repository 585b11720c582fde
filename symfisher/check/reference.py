"""What a formula is compared with."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, Protocol

import numpy as np
import sympy as sp

from symfisher.check.effort import Effort, Field, Point
from symfisher.check.numbers.rows import Direction, Rows
from symfisher.check.points.sampler import Draw
from symfisher.result import Result


class Reference(Protocol):
    """The true value of a result, by a route that is independent of its derivation.

    It is a frozen dataclass, of which only `route` and `value` have to be written.
    """

    @property
    def route(self) -> str:
        """The route, in words."""

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        """The value at a point, as a two-dimensional array of balls."""

    def measured(self, formula: Field, point: Point, effort: Effort) -> np.ndarray:
        """The function of the formula that is to equal the value."""
        return formula(point, effort)

    def whole(self, point: Point, effort: Effort) -> np.ndarray:
        """All the entries, where `value` gives only a few combinations of them."""
        return self.value(point, effort)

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

    def premises(self) -> tuple[tuple[Result, Reference], ...]:
        """Results that the value takes on trust, each with its own reference."""
        return ()

    @property
    def is_variance(self) -> bool:
        """Whether the value is positive semidefinite, as an information and a bound are too."""
        return False

    def __getstate__(self: Any) -> dict[str, Any]:
        """Cached programs cannot be pickled, and are made again."""
        return {part.name: getattr(self, part.name) for part in fields(self)}


class Tensor(Reference):
    """A vector, or for `order` 2 a square matrix, that is known by its values along directions.

    If a row belongs to an entry of a matrix, two random directions are compared in place of all
    the entries, so that the work does not grow with their number.
    """

    order = 2

    @abstractmethod
    def rows(self) -> Rows: ...

    @abstractmethod
    def along(self, point: Point, ways: Sequence[Direction], effort: Effort) -> np.ndarray:
        """A column with the value on each direction, or a matrix with that on each two."""

    def whole(self, point: Point, effort: Effort) -> np.ndarray:
        return self.along(point, self.rows().units(point, effort), effort)

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        if (rows := self.rows()).is_scalar:
            return self.whole(point, effort)
        return self.along(point, rows.probes(point, effort)[0], effort)

    def measured(self, formula: Field, point: Point, effort: Effort) -> np.ndarray:
        if (rows := self.rows()).is_scalar:
            return formula(point, effort)
        probes, claim = rows.probes(point, effort)[1], formula(point, effort)
        return probes @ (claim @ probes.T if self.order == 2 else claim.T.reshape(-1, 1))
