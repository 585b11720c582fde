"""What results about a kernel should be, by finite differences and values of its normaliser."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import sympy as sp
from flint import arb, arb_mat

from symfisher.algebra.matrix.blocks import Layout
from symfisher.algebra.matrix.calculus import Coordinate
from symfisher.check.matrices import numbers
from symfisher.check.matrices.checks import trials
from symfisher.check.matrices.numbers import Value, real, stacked
from symfisher.check.matrices.values import At
from symfisher.check.points.matrices import draw_direction, draw_matrix
from symfisher.check.references.matrices import (
    Declared,
    Move,
    Pairs,
    axes_of,
    bound_along,
    form_pairs,
)
from symfisher.declare.kernels import Kernel
from symfisher.result import Result


@dataclass(frozen=True)
class Free:
    """A family with its free coordinates: a simplex has one entry fewer than its parameter."""

    family: Declared
    coordinates: tuple[Coordinate, ...]

    @property
    def route(self) -> str:
        return "finite differences of the logarithm of the normaliser"

    @property
    def kernel(self) -> Kernel:
        assert isinstance(self.family.cumulant, Kernel)
        return self.family.cumulant

    def lifted(self, move: Move) -> Move:
        whole = {c.symbol.name: c.symbol for c in self.family.coordinates}
        return {
            whole[s.name]: x
            if whole[s.name] == s
            else arb_mat([[entry] for entry in (*x.entries(), -sum(x.entries()))])
            for s, x in move.items()
        }

    def axes(self, at: At) -> list[Move]:
        return list(map(self.lifted, axes_of(self.coordinates, at)))

    def information(self, at: At) -> arb_mat:
        return self.family.information_matrix(at, self.axes(at))

    def log_density(self, at: At) -> arb:
        return real(self.family.inside(at)(self.kernel.log_density))

    def mean_along(self, point: At, values: Sequence[Value]) -> arb:
        """The mean of <values, statistics>."""
        return point.slope(
            self.family.function, dict(zip(self.kernel.params, values, strict=False))
        )


@dataclass(frozen=True)
class Information:
    """The expected information, or with `observed` that of the observation at the point."""

    free: Free
    layout: Layout
    count: sp.Expr = sp.S.One
    observed: bool = False

    @property
    def route(self) -> str:
        return "finite differences of the log-density" if self.observed else self.free.route

    def pairs(self, claim: sp.Basic, at: At, random: Random) -> Pairs:
        def truth(*moves: Move) -> arb:
            first, second = map(self.free.lifted, moves)
            if self.observed:
                return -at.curvature(self.free.log_density, first, second)
            return at(self.count) * self.free.family.information(at, first, second)

        coordinates = self.free.coordinates
        return form_pairs(at(claim), coordinates, self.layout, truth, at, random, self.observed)

    def is_valid(self, at: At) -> bool:
        return self.free.family.is_valid(at)


@dataclass(frozen=True)
class Score(Free):
    @property
    def route(self) -> str:
        return "finite differences of the log-density"

    def pairs(self, claim: sp.Basic, at: At, random: Random) -> Pairs:
        move = {c.symbol: draw_direction(c, at, random) for c in self.coordinates}
        steps = [x for step in move.values() for x in stacked(step)]
        claimed = sum(a * b for a, b in zip(_entries(at(claim)), steps, strict=True))
        return [(claimed, at.slope(self.log_density, self.lifted(move)))]


def _entries(value: Value) -> list[arb]:
    return [x for part in (value if isinstance(value, tuple) else [value]) for x in stacked(part)]


@dataclass(frozen=True)
class Bound:
    """With `inverted`, the efficient information: the inverse of the bound."""

    free: Free
    targets: tuple[tuple[Coordinate, sp.Basic], ...]
    layout: Layout
    count: sp.Expr
    inverted: bool = False

    @property
    def route(self) -> str:
        return self.free.route

    def pairs(self, claim: sp.Basic, at: At, random: Random) -> Pairs:
        value, functions = at(claim), sp.Tuple(*(expr for _, expr in self.targets))
        if self.inverted:
            value = numbers.inverse(value) if isinstance(value, arb_mat) else 1 / value
        inverse = _inverse_on_its_range(self.free.information(at))
        slopes = [
            [at.slope(lambda near, f=function: near(f), axis) for function in functions]  # type: ignore[misc]
            for axis in self.free.axes(at)
        ]
        truth = bound_along(slopes, inverse, at, self.count)
        coordinates = [coordinate for coordinate, _ in self.targets]
        return form_pairs(value, coordinates, self.layout, truth, at, random)


def _inverse_on_its_range(matrix: arb_mat) -> arb_mat:
    """By a tiny ridge and one refinement. It is enormous on a null direction."""
    size, tiny = matrix.nrows(), numbers.step()
    scales = [abs(matrix[i, i]) + tiny**2 for i in range(size)]
    ridge = numbers.table(size, size, lambda i, j: (i == j) * tiny * scales[i])
    rough = numbers.inverse(matrix + ridge)
    return rough * 2 - rough * matrix * rough


@dataclass(frozen=True)
class RootDeterminant(Free):
    def pairs(self, claim: sp.Basic, at: At, random: Random) -> Pairs:
        return [(at(claim), self.information(at).det().sqrt())]


@dataclass(frozen=True)
class Entropy(Free):
    def pairs(self, claim: sp.Basic, at: At, random: Random) -> Pairs:
        point = self.family.inside(at)
        weights = (self.kernel.params, self.kernel.offsets)
        linear = sum(self.mean_along(point, list(map(point, group))) for group in weights)
        return [(at(claim), self.family.function(point) - linear)]


@dataclass(frozen=True)
class Divergence(Free):
    """The gap between the normaliser's logarithm at the second law and its tangent at the first."""

    second: tuple[tuple[sp.Basic, sp.Basic], ...]

    def pairs(self, claim: sp.Basic, at: At, random: Random) -> Pairs:
        near = self.family.inside(at)
        far = self.family.inside(at.moved({own: at(other) for own, other in self.second}))
        tangent = self.mean_along(near, [far(s) - near(s) for s in self.kernel.params])
        return [(at(claim), self.family.function(far) - self.family.function(near) - tangent)]


@dataclass(frozen=True)
class Moments(Free):
    """The mean of the observation; with `axes` for it, its covariance."""

    own: tuple[Coordinate, ...]
    layout: Layout | None = None

    def pairs(self, claim: sp.Basic, at: At, random: Random) -> Pairs:
        point = self.family.inside(at)
        if self.layout:

            def truth(*moves: Move) -> arb:
                return self._covariance(point, *moves)

            return form_pairs(at(claim), self.own, self.layout, truth, at, random)
        move = {c.symbol: draw_direction(c, at, random) for c in self.own}
        steps = [x for step in move.values() for x in stacked(step)]
        claimed = sum(a * b for a, b in zip(_entries(at(claim)), steps, strict=True))
        return [(claimed, self._mean(point, move))]

    def _canonical(self, move: Move) -> Move:
        places = zip(self.kernel.observed.items(), move.values(), strict=True)
        return {self.kernel.params[k]: step * sign for (k, sign), step in places}

    def _mean(self, point: At, move: Move) -> arb:
        if self.kernel.observed:
            return point.slope(self.family.function, self._canonical(move))
        return sum(weight * ratio for weight, ratio, _ in self._raised(point, move))

    def _covariance(self, point: At, first: Move, second: Move) -> arb:
        if self.kernel.observed:
            return point.curvature(self.family.function, *map(self._canonical, (first, second)))
        square = sum(
            w * ratio * self._mean(up, second) for w, ratio, up in self._raised(point, first)
        )
        return square - self._mean(point, first) * self._mean(point, second)

    def _raised(self, point: At, move: Move) -> list[tuple[arb, arb, At]]:
        """Where the statistic is log x, a factor x[j] raises canonical entry j by 1."""
        (weights,), symbol = move.values(), self.kernel.params[0]
        ups = [point.along({symbol: x}, arb(1)) for x in numbers.basis(Coordinate(symbol), weights)]
        ratios = [(self.family.function(up) - self.family.function(point)).exp() for up in ups]
        return list(zip(weights.entries(), ratios, ups, strict=True))


def masses(free: Free, density: sp.Expr, result: Result) -> list[tuple[arb, arb, At]]:
    """At some points, the ratio of a typed density to the kernel's, for two observations."""

    def ratios(at: At, random: Random) -> tuple[arb, arb, At]:
        from_draw = {m.symbol: draw_matrix(m, at, random) for m in free.kernel.support.matrices}
        first, second = (
            real(x(density)) / free.log_density(x).exp() for x in (at, at.moved(from_draw))
        )
        return first, second, at

    return list(trials(result, free, ratios, (2, 3, 4), 5e4))
