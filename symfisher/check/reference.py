"""What a formula is compared with."""

from __future__ import annotations

from typing import Protocol

import sympy as sp

from symfisher.check.effort import Effort, Point
from symfisher.check.numbers.derivatives import Field
from symfisher.check.points.domain import Draw


class Reference(Protocol):
    """The true value of a result, by a route that is independent of its derivation."""

    @property
    def route(self) -> str:
        """The route, in words."""

    def field(self) -> Field:
        """The value at a point, as a two-dimensional array of balls."""

    def sources(self) -> tuple[sp.Basic, ...] | None:
        """The expressions that the value comes from; None if it is reliable only near 1."""
        return None

    def seed(self, draw: Draw, effort: Effort) -> Point:
        """Values of the symbols that the reference can draw better than the result's domain."""
        return {}

    def total(self) -> Reference | None:
        """The integral or sum whose convergence the formula's conditions are to state."""
        return None

    @property
    def is_variance(self) -> bool:
        """Whether the value is positive semidefinite, as an information and a bound are too."""
        return False

    def measured(self, formula: Field) -> Field:
        """The function of the formula that is to equal the value."""
        return formula
