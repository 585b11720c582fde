"""References that are functions of a numerical information matrix."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import sympy as sp
from flint import arb_mat

from symfisher.check.effort import Effort, Point, key
from symfisher.check.numbers.derivatives import Field, jacobian
from symfisher.check.points.domain import Draw
from symfisher.check.reference import Reference


@dataclass(frozen=True)
class RootDeterminant(Reference):
    information: Reference

    @property
    def route(self) -> str:
        return f"{self.information.route}, then a numerical determinant"

    def sources(self) -> tuple[sp.Basic, ...] | None:
        return self.information.sources()

    def seed(self, draw: Draw, effort: Effort) -> Point:
        return self.information.seed(draw, effort)

    def field(self) -> Field:
        matrix = self.information.field()
        return lambda point, effort: np.array(
            [[arb_mat(matrix(point, effort).tolist()).det().sqrt()]]
        )


@dataclass(frozen=True)
class OrthogonalSlopes(Reference):
    """A function is orthogonal to the parameter `kept` when its slopes are as the other's row."""

    information: Reference
    params: tuple[sp.Basic, ...]
    kept: int

    @property
    def route(self) -> str:
        return f"{self.information.route}, against the formula's numerical slopes"

    def field(self) -> Field:
        matrix, other = self.information.field(), 1 - self.kept

        def ratio(point: Point, effort: Effort) -> np.ndarray:
            row = matrix(point, effort)[other]
            return np.array([[row[self.kept] / row[other], row[other] / row[other]]])

        return ratio

    def measured(self, formula: Field) -> Field:
        names, other = [key(param) for param in self.params], 1 - self.kept

        def ratio(point: Point, effort: Effort) -> np.ndarray:
            row = jacobian(formula, names, point, effort)[0]
            return np.array([[row[self.kept] / row[other], row[other] / row[other]]])

        return ratio
