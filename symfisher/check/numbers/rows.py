"""The rows of a result as directions in which scalars and matrices move."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from random import Random

import numpy as np
import sympy as sp
from flint import arb, arb_mat, ctx

from symfisher.algebra.matrix.blocks import Layout
from symfisher.algebra.matrix.calculus import Coordinate
from symfisher.check.effort import Effort, Field, Point, Value, key, widened
from symfisher.check.numbers.derivatives import difference, jacobian
from symfisher.check.numbers.functions import real_part
from symfisher.check.numbers.lowering import outputs_of
from symfisher.check.numbers.matrices import MOST_ROWS, lower_triangle, stacked, table, whole_number

Direction = Sequence[Value]  # a step for each coordinate


@dataclass(frozen=True)
class Rows:
    """A row for each scalar coordinate, and for each entry of a matrix in this layout."""

    coordinates: tuple[Coordinate, ...]
    layout: Layout = "short"

    @classmethod
    def of(cls, exprs: Iterable[sp.Basic]) -> Rows:
        """Rows for the entries of some expressions, none of which is taken to be symmetric."""
        return cls(tuple(map(Coordinate, exprs)))

    @property
    def is_scalar(self) -> bool:
        return not any(c.symbol.is_Matrix for c in self.coordinates)

    @property
    def names(self) -> list[Hashable]:
        return [key(c.symbol) for c in self.coordinates]

    def zeros(self, point: Point, effort: Effort) -> list[Value]:
        return [zero_like(c.symbol, point, effort) for c in self.coordinates]

    def units(self, point: Point, effort: Effort) -> list[Direction]:
        """The direction of each free entry, which in a symmetric matrix moves its mirror too."""
        zeros = self.zeros(point, effort)
        effort.budget.spend(len(stacked(zeros)) ** 2)
        return [
            [*zeros[:k], _unit(zero, place, c.symmetric), *zeros[k + 1 :]]
            for k, (c, zero) in enumerate(zip(self.coordinates, zeros, strict=True))
            for place in places_in(zero, c.symmetric)
        ]

    def probes(self, point: Point, effort: Effort) -> tuple[list[Direction], np.ndarray]:
        """Two seeded directions, and each as the row by which this layout is multiplied.

        A layout that is true entry by entry is tried on matrices that are not symmetric.
        """
        random, zeros = Random(0), self.zeros(point, effort)
        directions, rows = list[Direction](), []
        for _ in range(2):
            direction, row = [], []
            for c, zero in zip(self.coordinates, zeros, strict=True):
                drawn = noise(zero, random)
                step = (drawn + drawn.transpose()) / 2 if c.symmetric else drawn
                direction.append(step)
                if c.symmetric and self.layout.endswith("vech"):
                    twice = self.layout == "dual vech"
                    row += [step[i, j] * (1 + twice * (i != j)) for i, j in places_in(zero, True)]
                else:
                    row += stacked([drawn if self.layout == "symmetrized" else step])
            directions.append(direction)
            rows.append(row)
        return directions, np.array(rows, dtype=object)

    def placed(self, point: Point, entries: Iterable[arb], effort: Effort) -> Point:
        """The point at which the coordinates have these vecs, without their radii."""
        values = unstacked(entries, self.zeros(point, effort))
        return point | {name: x.mid() for name, x in zip(self.names, values, strict=True)}

    def moved(self, point: Point, direction: Direction, length: arb) -> Point:
        """A vector on a simplex has one entry more than its step, and that keeps the sum."""
        point = dict(point)
        for name, step in zip(self.names, direction, strict=True):
            if isinstance(step, arb_mat) and step.nrows() < point[name].nrows():
                step = arb_mat([[entry] for entry in (*step.entries(), -sum(step.entries()))])
            point[name] = point[name] + step * length
        return point

    def slopes(
        self, function: Field, point: Point, directions: Sequence[Direction], effort: Effort
    ) -> np.ndarray:
        """Finite differences of a column, with a column for each direction."""
        if self.is_scalar:
            return jacobian(function, self.names, point, effort) @ as_rows(directions).T

        def slope(direction: Direction) -> np.ndarray:
            def value(length: arb, finer: Effort) -> np.ndarray:
                return function(self.moved(point, direction, length), finer).ravel()

            return difference(value, arb(0), effort.bits + 8, effort)

        return np.array(list(map(slope, directions)), dtype=object).T

    def hessian(
        self, function: Field, point: Point, directions: Sequence[Direction], effort: Effort
    ) -> np.ndarray:
        """Second differences of a scalar, between each two directions."""
        bits = effort.bits + 12
        lost = bits // 2 + (80 if effort.far else 16)
        with ctx.workprec(ctx.prec + 2 * lost):
            step, finer = arb(2) ** -lost, effort.finer(2 * lost)
            centre = real_part(function(point, finer)[0, 0])

            def bend(*parts: Direction) -> arb:
                way = [sum(steps[1:], steps[0]).mid() for steps in zip(*parts, strict=True)]
                ends = (function(self.moved(point, way, h), finer)[0, 0] for h in (step, -step))
                return (real_part(sum(ends)) - 2 * centre) / step**2

            own = list(map(bend, directions))
            sizes = [size.abs_upper().sqrt() * arb(2) ** -(bits // 2) for size in own]
            found = np.empty((len(own), len(own)), dtype=object)
            for i, j in lower_triangle(len(own)):
                both = own[i] * 4 if i == j else bend(directions[i], directions[j])
                mixed = (both - own[i] - own[j]) / 2
                found[i, j] = found[j, i] = widened(mixed, sizes[i] * sizes[j])
        return found


def zero_like(expr: sp.Basic, point: Point, effort: Effort) -> Value:
    if not expr.is_Matrix:
        return arb(0)
    shape = outputs_of(sp.Tuple(*expr.shape).args)(point, effort)
    return arb_mat(*(whole_number(size, MOST_ROWS, least=1) for size in shape))


def places_in(like: Value, symmetric: bool) -> Sequence[tuple[int, ...]]:
    """The places of the free entries: in the order of vec, or of vech if it is symmetric."""
    if not isinstance(like, arb_mat):
        return [()]
    if symmetric:
        return lower_triangle(like.nrows())
    return [(i, j) for j in range(like.ncols()) for i in range(like.nrows())]


def _unit(zero: Value, place: tuple[int, ...], symmetric: bool) -> Value:
    if not place:
        return arb(1)
    unit = arb_mat(zero)
    unit[place] = unit[place[::-1] if symmetric else place] = 1
    return unit


def noise(like: Value, random: Random) -> Value:
    if not isinstance(like, arb_mat):
        return arb(random.uniform(0.5, 1.5))
    return table(like.nrows(), like.ncols(), lambda i, j: random.uniform(-1, 1))


def as_rows(directions: Sequence[Direction]) -> np.ndarray:
    return np.array(list(map(stacked, directions)), dtype=object)


def unstacked(entries: Iterable[arb], likes: Sequence[Value]) -> list[Value]:
    """The values, shaped as `likes` are, whose vecs are listed."""
    left = map(real_part, entries)
    return [
        table(like.ncols(), like.nrows(), lambda i, j: next(left)).transpose()
        if isinstance(like, arb_mat)
        else next(left)
        for like in likes
    ]


def free_entries(ways: Sequence[Direction], coordinates: Sequence[Coordinate]) -> np.ndarray:
    """The steps of the free entries of these coordinates, with a row for each direction."""

    def entries(step: Value, coordinate: Coordinate) -> list[arb]:
        if not isinstance(step, arb_mat):
            return [step]
        return [step[place] for place in places_in(step, coordinate.symmetric)]

    rows = [
        [x for pair in zip(way, coordinates, strict=True) for x in entries(*pair)] for way in ways
    ]
    return np.array(rows, dtype=object)
