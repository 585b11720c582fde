"""What results about an exponential family of matrices should be, by finite differences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

import sympy as sp
from flint import arb, arb_mat

from symfisher.algebra.matrix.bindings import Chart
from symfisher.algebra.matrix.blocks import Layout
from symfisher.algebra.matrix.calculus import Coordinate, coordinates_of
from symfisher.check.matrices import numbers
from symfisher.check.matrices.checks import MatrixReference
from symfisher.check.matrices.numbers import Invalid, Outside, Value, dot, real, stacked
from symfisher.check.matrices.values import At
from symfisher.check.points.matrices import draw_direction
from symfisher.declare.records import Cumulant

Move = dict[sp.Basic, Value]
Pairs = list[tuple[Value, Value]]


@dataclass(frozen=True)
class Declared:
    """A cumulant, and the charts that lead to it from the parameters in `coordinates`."""

    cumulant: Cumulant
    charts: tuple[Chart, ...]
    coordinates: tuple[Coordinate, ...]

    @property
    def statistics(self) -> tuple[Coordinate, ...]:
        return coordinates_of(self.cumulant.params, self.cumulant.domain)

    def canonical(self, at: At) -> At:
        for chart in reversed(self.charts):
            values = map(at.defining(chart.where), chart.typed or chart.values)
            at = at.moved(dict(zip(chart.params, values, strict=True)))
        return at.defining(())

    def inside(self, at: At) -> At:
        """The canonical point, which must lie in the cumulant's domain."""
        point = self.canonical(at)
        if not point.contains(self.cumulant.domain):
            raise Invalid
        return point

    def function(self, point: At) -> arb:
        return real(point(self.cumulant.function))

    def velocity(self, at: At, move: Move) -> Move:
        """How the canonical parameters move when the model's own do."""
        step = numbers.step()
        ahead, behind = (self.canonical(at.along(move, arb(h))) for h in (step, -step))
        return {s: (ahead(s) - behind(s)) / (2 * step) for s in self.cumulant.params}

    def information(self, at: At, first: Move, second: Move) -> arb:
        moves = [self.velocity(at, first)]
        moves.append(moves[0] if second is first else self.velocity(at, second))
        return self.inside(at).curvature(self.function, *moves)

    def hessian(self, point: At, moves: Sequence[Move]) -> arb_mat:
        """The second differences of the cumulant, between each two canonical moves."""
        lower = [
            [point.curvature(self.function, u, v) for v in moves[: i + 1]]
            for i, u in enumerate(moves)
        ]
        return numbers.table(len(moves), len(moves), lambda i, j: lower[max(i, j)][min(i, j)])

    def information_matrix(self, at: At, axes: Sequence[Move] | None = None) -> arb_mat:
        """In these moves of the model's own parameters, or else in all its free entries."""
        moves = [self.velocity(at, axis) for axis in axes or axes_of(self.coordinates, at)]
        return self.hessian(self.inside(at), moves)

    def is_convex(self, point: At, moves: Sequence[Move] | None = None) -> bool:
        """Whether the cumulant curves downwards, beyond rounding, in no direction at this point."""
        values = numbers.eigenvalues(self.hessian(point, moves or axes_of(self.statistics, point)))
        noise = 1e-15 * abs(values[-1]) + 1e-50 * (1 + abs(self.function(point)))
        return not values[0] < -noise

    def is_valid(self, at: At) -> bool:
        try:
            return self.is_convex(self.inside(at))
        except Outside:
            return False

    def any_move(self, at: At, random: Random) -> Move:
        return {c.symbol: draw_direction(c, at, random) for c in self.statistics}

    def chart_pairs(self, at: At, random: Random) -> Pairs:
        """A chart by the mean was derived, not declared, so it is held to the cumulant."""
        if not self.charts or not self.charts[0].means:
            return []
        means = Declared(self.cumulant, self.charts[1:], self.coordinates).canonical(at)
        return [self.mean_pair([means(m) for m in self.charts[0].means], self.inside(at), random)]

    def mean_pair(self, means: Sequence[Value], point: At, random: Random) -> tuple[Value, Value]:
        move = self.any_move(point, random)
        claimed = sum(dot(mean, step) for mean, step in zip(means, move.values(), strict=True))
        return claimed, point.slope(self.function, move)


def axes_of(coordinates: Sequence[Coordinate], at: At) -> list[Move]:
    """The direction of each free entry."""
    shapes = {c: arb_mat(*at.shape(c.symbol)) if c.symbol.is_Matrix else None for c in coordinates}
    return [{c.symbol: x} for c, like in shapes.items() for x in numbers.basis(c, like)]


def laid_out(coordinates: Sequence[Coordinate], move: Move, layout: Layout) -> arb_mat:
    """A direction as the column that a matrix in this layout acts on."""
    column = []
    for coordinate, value in zip(coordinates, move.values(), strict=True):
        if coordinate.symmetric and layout.endswith("vech"):
            places = numbers.lower_triangle(value.nrows())
            twice = layout == "dual vech"
            column += [value[i, j] * (1 + (twice and i != j)) for i, j in places]
        else:
            column += stacked(value)
    return arb_mat([[entry] for entry in column])


def form_pairs(
    claim: Value,
    coordinates: Sequence[Coordinate],
    layout: Layout,
    truth: Callable[[Move, Move], arb],
    at: At,
    random: Random,
    any_sign: bool = False,
) -> Pairs:
    """A claimed matrix between two random directions, and the true form on them.

    Unless it may have `any_sign`, it must not be negative on the first direction.
    """
    general = layout == "symmetrized"
    moves = [
        {c.symbol: draw_direction(c, at, random, not general) for c in coordinates} for _ in "uv"
    ]
    left, right = (laid_out(coordinates, move, layout) for move in moves)
    matrix = claim if isinstance(claim, arb_mat) else real(claim)
    for move in moves:
        move |= {
            c.symbol: (move[c.symbol] + move[c.symbol].transpose()) / 2
            for c in coordinates
            if c.symmetric
        }
    between, square = (real((left.transpose() * matrix * side)[0, 0]) for side in (right, left))
    return [(between, truth(*moves)), (square, square if any_sign else max(square, arb(0)))]


@dataclass(frozen=True)
class OfFamily:
    family: Declared

    @property
    def route(self) -> str:
        return "finite differences of the cumulant"


@dataclass(frozen=True)
class Information(OfFamily):
    layout: Layout = "short"
    count: sp.Expr = sp.S.One

    def pairs(self, claim: sp.Basic, at: At, random: Random) -> Pairs:
        def truth(first: Move, second: Move) -> arb:
            return at(self.count) * self.family.information(at, first, second)

        found = self.family.chart_pairs(at, random)
        return [
            *found,
            *form_pairs(at(claim), self.family.coordinates, self.layout, truth, at, random),
        ]

    def is_valid(self, at: At) -> bool:
        return self.family.is_valid(at)


@dataclass(frozen=True)
class Covariance(OfFamily):
    layout: Layout

    def pairs(self, claim: sp.Basic, at: At, random: Random) -> Pairs:
        point = self.family.inside(at)

        def truth(first: Move, second: Move) -> arb:
            return point.curvature(self.family.function, first, second)

        found = self.family.chart_pairs(at, random)
        return [
            *found,
            *form_pairs(at(claim), self.family.statistics, self.layout, truth, at, random),
        ]


@dataclass(frozen=True)
class Mean(OfFamily):
    def pairs(self, claim: sp.Basic, at: At, random: Random) -> Pairs:
        point, means = self.family.inside(at), _as_parts(at(claim))
        found = [self.family.mean_pair(means, point, random)]
        for c, mean in zip(self.family.statistics, means, strict=True):
            if c.symmetric:
                probe = draw_direction(c, at, random, symmetric=False)
                found.append((dot(mean, probe), dot(mean.transpose(), probe)))
        return [*found, *self.family.chart_pairs(at, random)]


@dataclass(frozen=True)
class InverseMean(OfFamily):
    def pairs(self, claim: sp.Basic, at: At, random: Random) -> Pairs:
        cumulant = self.family.cumulant
        point = at.moved(dict(zip(cumulant.params, _as_parts(at(claim)), strict=True)))
        if not point.contains(cumulant.domain):
            return [(arb(0), arb(1))]
        means = [at(c.symbol) for c in self.family.coordinates]
        return [self.family.mean_pair(means, point, random)]


def bound_along(
    slopes: Sequence[Sequence[Value]], inverse: arb_mat, at: At, count: sp.Expr
) -> Callable[..., arb]:
    """The bound as a form in two moves of the targets, whose slopes have a row for each axis."""

    def truth(*moves: Move) -> arb:
        left, right = (
            arb_mat([[sum(map(dot, row, move.values()))] for row in slopes]) for move in moves
        )
        return (left.transpose() * inverse * right)[0, 0] / at(count)

    return truth


@dataclass(frozen=True)
class Bound(OfFamily):
    """`targets` pairs each function of the parameters with a coordinate of its shape."""

    targets: tuple[tuple[Coordinate, sp.Basic], ...]
    layout: Layout
    count: sp.Expr

    def pairs(self, claim: sp.Basic, at: At, random: Random) -> Pairs:
        axes = axes_of(self.family.coordinates, at)
        inverse = numbers.inverse(self.family.information_matrix(at))
        slopes = [[at.slope(lambda x, t=t: x(t), axis) for _, t in self.targets] for axis in axes]  # type: ignore[misc]
        truth = bound_along(slopes, inverse, at, self.count)
        coordinates = [coordinate for coordinate, _ in self.targets]
        found = self.family.chart_pairs(at, random)
        return [*found, *form_pairs(at(claim), coordinates, self.layout, truth, at, random)]


def _as_parts(value: Value) -> tuple[Value, ...]:
    return value if isinstance(value, tuple) else (value,)


@dataclass(frozen=True)
class Same:
    """The claim is an expression of the declaration itself."""

    expr: sp.Basic
    route = "the declaration"

    def pairs(self, claim: sp.Basic, at: At, random: Random) -> Pairs:
        return [(at(claim), at(self.expr))]


@dataclass(frozen=True)
class Part:
    """A block or an entry of `whole`. Each side is a coordinate, with indices for an entry."""

    reference: MatrixReference
    whole: sp.Basic
    coordinates: tuple[Coordinate, ...]
    layout: Layout
    sides: tuple[tuple[Coordinate, tuple[sp.Expr, ...] | None], ...]

    @property
    def route(self) -> str:
        return self.reference.route

    def pairs(self, claim: sp.Basic, at: At, random: Random) -> Pairs:
        whole = at(self.whole)
        whole = whole if isinstance(whole, arb_mat) else arb_mat([[real(whole)]])
        rows, columns = (self._places(*side, at) for side in self.sides)
        truth = [whole[i, j] for j in columns for i in rows]
        return [
            *zip(stacked(at(claim)), truth, strict=True),
            *self.reference.pairs(self.whole, at, random),
        ]

    def _places(self, chosen: Coordinate, indices: tuple[sp.Expr, ...] | None, at: At) -> list[int]:
        wanted = None if indices is None else tuple(map(at.integer, indices))
        in_vech, labels = self.layout.endswith("vech"), []
        for c in self.coordinates:
            rows, columns = at.shape(c.symbol) if c.symbol.is_Matrix else (1, 1)
            if c.symmetric and in_vech:
                labels += [(c, {place, place[::-1]}) for place in numbers.lower_triangle(rows)]
            else:
                labels += [(c, {(i, j)}) for j in range(columns) for i in range(rows)]
        found = [
            k for k, (c, at_) in enumerate(labels) if c == chosen and (not wanted or wanted in at_)
        ]
        if not found:
            raise numbers.TooSmall
        return found


@dataclass(frozen=True)
class Pairing(OfFamily):
    """<m, s> is the slope of the cumulant along s itself."""

    def pairs(self, claim: sp.Basic, at: At, random: Random) -> Pairs:
        outwards = {s: at(s) for s in self.family.cumulant.params}
        return [(at(claim), at.slope(self.family.function, outwards))]
