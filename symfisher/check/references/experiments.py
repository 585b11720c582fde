"""References for experiments that are made of others, from the references of those."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import sympy as sp
from flint import arb, arb_mat

from symfisher.algebra.matrix.calculus import Coordinate
from symfisher.check.effort import Effort, Point, Unresolved, Value, bound_to, key
from symfisher.check.numbers.lowering import evaluate, field, outputs_of
from symfisher.check.numbers.matrices import stacked
from symfisher.check.numbers.rows import Direction, Rows, free_entries, unstacked, zero_like
from symfisher.check.reference import Reference, Tensor
from symfisher.result import Result


@dataclass(frozen=True)
class Composed(Tensor):
    """A tensor in the coordinates `own`. Other parameters stay still."""

    own: Rows

    def rows(self) -> Rows:
        return self.own


@dataclass(frozen=True)
class Added(Composed):
    """The sum of informations, each about some coordinates, which are matched by name."""

    parts: tuple[tuple[Reference, tuple[Coordinate, ...]], ...]
    is_variance = True

    @property
    def route(self) -> str:
        return " and ".join(dict.fromkeys(part.route for part, _ in self.parts))

    def sources(self) -> tuple[sp.Basic, ...]:
        return tuple(x for part, _ in self.parts for x in part.sources())

    def premises(self) -> tuple[tuple[Result, Reference], ...]:
        return tuple(premise for part, _ in self.parts for premise in part.premises())

    def along(self, point: Point, ways: Sequence[Direction], effort: Effort) -> np.ndarray:
        found = []
        for part, coordinates in self.parts:
            zeros = {key(c.symbol): zero_like(c.symbol, point, effort) for c in coordinates}
            steps = (zeros | dict(zip(self.own.names, way, strict=True)) for way in ways)
            moves = free_entries([[own[name] for name in zeros] for own in steps], coordinates)
            found.append(moves @ part.whole(point, effort) @ moves.T)
        return sum(found[1:], found[0])


@dataclass(frozen=True)
class InEachRow(Reference):
    """A column of the values of `one`, in which each of `symbols` takes its entry of `values`.

    A value for a scalar that is a scalar itself, or any for a matrix, is the same in all rows.
    """

    one: Reference
    symbols: tuple[sp.Basic, ...]
    values: tuple[sp.Basic, ...]
    size: sp.Expr
    layout: Literal["column", "diagonal", "sum"] = "column"

    @property
    def route(self) -> str:
        return f"{self.one.route}, row by row"

    def sources(self) -> tuple[sp.Basic, ...]:
        return (*self.values, *self.one.sources())

    def premises(self) -> tuple[tuple[Result, Reference], ...]:
        return self.one.premises()

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        column = np.array([x.ravel() for x in self.each(point, effort)], dtype=object)
        if self.layout == "diagonal":
            return column * np.eye(len(column), dtype=int).astype(object)
        return column.sum(axis=0, keepdims=True) if self.layout == "sum" else column

    def each(self, point: Point, effort: Effort) -> Iterator[np.ndarray]:
        return (self.one.whole(there, effort) for there in self.points(point, effort))

    def points(self, point: Point, effort: Effort) -> Iterator[Point]:
        values = outputs_of(self.values).real(point, effort)
        if not all(entry.is_finite() for entry in stacked(values)):
            raise Unresolved("a predictor has no real value")
        for row in range(round(float(evaluate(self.size, point, effort)))):
            yield point | bound_to(self.symbols, self.in_row(values, row))

    def in_row(self, values: Sequence[Value], row: int) -> list[Value]:
        return [
            x[row, 0] if isinstance(x, arb_mat) and not symbol.is_Matrix else x
            for symbol, x in zip(self.symbols, values, strict=True)
        ]

    def free_in_rows(
        self, rows: Iterable[Sequence[Value]], coordinates: Sequence[Coordinate]
    ) -> np.ndarray:
        """The free entries of these coordinates, from rows with a value for each symbol."""
        places = [list(map(key, self.symbols)).index(key(c.symbol)) for c in coordinates]
        return free_entries([[row[k] for k in places] for row in rows], coordinates)


@dataclass(frozen=True)
class OverRows(Composed):
    """The sum of Jᵀ I J, where each row's I is about `coordinates`, and J is numerical."""

    each: InEachRow
    coordinates: tuple[Coordinate, ...]
    is_variance = True

    @property
    def route(self) -> str:
        return f"{self.each.route}, with numerical Jacobians"

    def sources(self) -> tuple[sp.Basic, ...]:
        return self.each.sources()

    def premises(self) -> tuple[tuple[Result, Reference], ...]:
        return self.each.premises()

    def along(self, point: Point, ways: Sequence[Direction], effort: Effort) -> np.ndarray:
        each = self.each
        slopes = self.own.slopes(field(each.values), point, ways, effort)
        zeros = [zero_like(x, point, effort) for x in each.values]
        velocities = [unstacked(column, zeros) for column in slopes.T]
        total = np.full((len(ways),) * 2, arb(0), dtype=object)
        for row, information in enumerate(each.each(point, effort)):
            steps = (each.in_row(velocity, row) for velocity in velocities)
            moves = each.free_in_rows(steps, self.coordinates)
            total = total + moves @ information @ moves.T
        return total


@dataclass(frozen=True)
class SlopesOf(Composed):
    """The gradient of a scalar function, or with `order` 2 its Hessian."""

    function: sp.Expr
    order: int = 1
    route = "finite differences of the log-likelihood"

    def sources(self) -> tuple[sp.Basic, ...]:
        return (self.function,)

    def along(self, point: Point, ways: Sequence[Direction], effort: Effort) -> np.ndarray:
        if self.order == 1:
            return self.own.slopes(field(self.function), point, ways, effort).T
        return self.own.hessian(field(self.function), point, ways, effort)
