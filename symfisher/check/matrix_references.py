"""What results about an exponential family of matrices should be, by finite differences."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

import sympy as sp
from flint import arb, arb_mat

from symfisher.algebra.matrix.bindings import Chart
from symfisher.algebra.matrix.blocks import Layout
from symfisher.algebra.matrix.calculus import Coordinate, coordinates_of
from symfisher.check import matrix_numbers as numbers
from symfisher.check.matrix_checks import MatrixReference, trials
from symfisher.check.matrix_numbers import Outside, Value, dot, real, stacked
from symfisher.check.matrix_sampling import draw_direction
from symfisher.check.matrix_values import At
from symfisher.declare.records import Cumulant
from symfisher.errors import DeclarationError
from symfisher.result import Result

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
            inner = at.defining(chart.where)
            at = at.moved(
                {s: inner(value) for s, value in zip(chart.params, chart.values, strict=True)}
            )
        return at.defining(())

    def inside(self, at: At) -> At:
        """The canonical point, which must lie in the cumulant's domain."""
        point = self.canonical(at)
        if not point.contains(self.cumulant.domain):
            raise Outside
        return point

    def function(self, point: At) -> arb:
        return real(point(self.cumulant.function))

    def velocity(self, at: At, move: Move) -> Move:
        """How the canonical parameters move when the model's own do."""
        ahead, behind = (
            self.canonical(at.along(move, arb(h))) for h in (numbers.STEP, -numbers.STEP)
        )
        return {s: (ahead(s) - behind(s)) / (2 * numbers.STEP) for s in self.cumulant.params}

    def information(self, at: At, first: Move, second: Move) -> arb:
        moves = [self.velocity(at, first)]
        moves.append(moves[0] if second is first else self.velocity(at, second))
        return self.inside(at).curvature(self.function, *moves)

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


def form_pair(
    claim: Value,
    coordinates: Sequence[Coordinate],
    layout: Layout,
    truth: Callable[[Move, Move], arb],
    at: At,
    random: Random,
) -> tuple[Value, Value]:
    """A claimed matrix between two random directions, and the true form on them."""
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
    return (left.transpose() * matrix * right)[0, 0], truth(*moves)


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
            form_pair(at(claim), self.family.coordinates, self.layout, truth, at, random),
        ]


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
            form_pair(at(claim), self.family.statistics, self.layout, truth, at, random),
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
        axes, information = information_matrix(self.family, at)
        inverse = numbers.inverse(information)
        slopes = [[at.slope(lambda x, t=t: x(t), axis) for _, t in self.targets] for axis in axes]  # type: ignore[misc]
        truth = bound_along(slopes, inverse, at, self.count)
        coordinates = [coordinate for coordinate, _ in self.targets]
        found = self.family.chart_pairs(at, random)
        return [*found, form_pair(at(claim), coordinates, self.layout, truth, at, random)]


def information_matrix(family: Declared, at: At) -> tuple[list[Move], arb_mat]:
    """The free directions of the parameters, and the information in them."""
    axes = [{c.symbol: x} for c in family.coordinates for x in numbers.basis(c, at(c.symbol))]
    point, moves = family.inside(at), [family.velocity(at, axis) for axis in axes]
    lower = [
        [point.curvature(family.function, u, v) for v in moves[: i + 1]]
        for i, u in enumerate(moves)
    ]
    return axes, numbers.table(len(axes), len(axes), lambda i, j: lower[max(i, j)][min(i, j)])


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


def require_convex(family: Declared, result: Result) -> None:
    """Refuse a cumulant that is real nowhere, or that curves downwards wherever it is tried."""

    def bend(at: At, random: Random) -> float:
        moves = [family.any_move(at, random) for _ in range(3)]
        try:
            return min(float(at.curvature(family.function, move, move)) for move in moves)
        except Outside:
            return math.nan

    bends = list(trials(result, family, bend, sizes=(3,) * 6 + (2,) * 2))
    if bends and all(map(math.isnan, bends[:6])):
        raise DeclarationError(
            "The cumulant is not a real number on its domain. Check the signs inside logdet and "
            'log, and the sets in params=, such as "s in -PD(d)".'
        )
    if bends and not any(value > -1e-20 for value in bends):
        raise DeclarationError(
            "The cumulant is not convex, so it gives a negative variance. Check its signs, and "
            "the sets in params= and given=."
        )


def is_singular(family: Declared, result: Result) -> bool:
    """Whether the information has no inverse wherever it is tried."""

    def fails(at: At, random: Random) -> bool:
        information = information_matrix(family, at)[1]
        sizes = [abs(x) for x in numbers.eigenvalues(information)]
        return bool(min(sizes) <= 1e-25 * max(sizes))

    found = list(trials(result, family, fails))
    return bool(found) and all(found)


@dataclass(frozen=True)
class Pairing(OfFamily):
    """<m, s> is the slope of the cumulant along s itself."""

    def pairs(self, claim: sp.Basic, at: At, random: Random) -> Pairs:
        outwards = {s: at(s) for s in self.family.cumulant.params}
        return [(at(claim), at.slope(self.family.function, outwards))]
