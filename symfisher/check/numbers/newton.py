"""The point where the gradient of a function takes a given value, and the function is convex."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import sympy as sp
from flint import arb, arb_mat

from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.calculus import coordinates_of
from symfisher.check.effort import Effort, Point, Unresolved, Value, widened
from symfisher.check.numbers.derivatives import ChainRule
from symfisher.check.numbers.lowering import TapeLowering
from symfisher.check.numbers.matrices import dot, has_negative_direction, largest, stacked
from symfisher.check.numbers.rows import Rows, as_rows, unstacked
from symfisher.check.numbers.tape import Outputs, Tape
from symfisher.check.points.sampler import DomainSampler, Draw
from symfisher.result import Definition

_MOST_STARTS, _MOST_STEPS, _MOST_HALVINGS = 30, 80, 30


class Potential:
    """A function of some unknowns in a domain. For matrices, its `gradients` are passed too."""

    def __init__(
        self,
        function: sp.Expr,
        unknowns: Sequence[sp.Basic],
        domain: Domain,
        gradients: Sequence[sp.Basic] = (),
        aliases: Sequence[Definition] = (),
    ) -> None:
        lower = TapeLowering(Tape(), aliases)
        self.rows, self.sampler = (
            Rows(coordinates_of(unknowns, domain)),
            DomainSampler(domain, (), aliases),
        )
        rules = [] if gradients else [ChainRule(lower.tape, lower(symbol)) for symbol in unknowns]
        slopes = [*map(lower, gradients), *(rule.slope(lower(function)) for rule in rules)]
        self.value = Outputs(lower.tape, [lower(function)])
        self.gradient = Outputs(lower.tape, slopes)
        self._hessian = Outputs(lower.tape, [rule.slope(s) for s in slopes for rule in rules])

    def hessian(self, point: Point, effort: Effort) -> arb_mat:
        """In the free entries of the unknowns."""
        if entries := self._hessian(point, effort):
            return arb_mat(len(self.rows.names), len(self.rows.names), entries)
        units = self.rows.units(point, effort)
        slopes = self.rows.slopes(
            lambda *at: np.array(stacked(self.gradient(*at)), dtype=object), point, units, effort
        )
        return arb_mat(as_rows(units).tolist()) * arb_mat(slopes.tolist())

    def root(self, targets: Sequence[Value], known: Point, effort: Effort) -> Point:
        """The unknowns as balls, by Newton's method with steps halved until they descend."""
        names, small = self.rows.names, arb(2) ** -(effort.bits + 16)
        point = self._start(known, effort)
        units = arb_mat(as_rows(self.rows.units(point, effort)).tolist())
        for _ in range(_MOST_STEPS):
            pairs = zip(stacked(targets), stacked(self.gradient(point, effort)), strict=True)
            gaps = units * arb_mat([[target - slope] for target, slope in pairs])
            hessian = self.hessian(point, effort)
            step = units.transpose() * (convex := _convex(hessian)).solve(gaps, nonstop=True)
            values = [point[name] for name in names]
            moves = list(zip(stacked(values), step.entries(), strict=True))
            if not all(move.is_finite() for _, move in moves):
                raise Unresolved("the Hessian is singular")
            if convex is hessian and all(move.abs_lower() <= small * abs(x) for x, move in moves):
                found = (widened(x + move, move) for x, move in moves)
                return dict(zip(names, unstacked(found, values), strict=True))
            # A flat tail gives a huge step, which would land where the function is flatter still.
            reach = max(abs(move.mid()) / (abs(x) + 1) for x, move in moves)
            way = unstacked((step if reach < 4 else step * (4 / reach)).mid().entries(), values)
            point = self._descend(point, way, targets, effort)
        raise Unresolved("Newton's method did not converge")

    def _start(self, known: Point, effort: Effort) -> Point:
        """The values that the point has for the unknowns are tried first."""
        names, zeros = self.rows.names, self.rows.zeros(known, effort)
        hints = [known.get(name) for name in names]
        fits = list(map(_shape, hints)) == list(map(_shape, zeros))
        if fits and self.sampler.admits(known, effort) and self.value(known, effort)[0].is_finite():
            return known | {name: known[name].mid() for name in names}
        known = {name: x for name, x in known.items() if name not in names}
        for attempt in range(_MOST_STARTS):
            point = self.sampler.draw(Draw(attempt % 2, attempt), effort, known)
            if self.value(point, effort)[0].is_finite():
                return point
        raise Unresolved("no start was found for Newton's method")

    def _descend(
        self, point: Point, way: Sequence[Value], targets: Sequence[Value], effort: Effort
    ) -> Point:
        def objective(at: Point) -> arb:
            return self.value(at, effort)[0] - dot([at[name] for name in self.rows.names], targets)

        level = objective(point)
        for halvings in range(_MOST_HALVINGS):
            moved = self.rows.moved(point, way, arb(2) ** -halvings)
            moved |= {name: moved[name].mid() for name in self.rows.names}
            if self.sampler.admits(moved, effort):
                found = objective(moved)
                if found.is_finite() and not found > level:
                    return moved
        raise Unresolved("Newton's method did not converge")


def _shape(value: Value | None) -> object:
    return (value.nrows(), value.ncols()) if isinstance(value, arb_mat) else type(value)


def _convex(hessian: arb_mat) -> arb_mat:
    """The Hessian with its diagonal raised, as far as a step needs that to descend."""
    while has_negative_direction(hessian):
        floor, hessian = largest(hessian) / 1000, hessian.mid()
        for k in range(hessian.nrows()):
            hessian[k, k] = (2 * abs(hessian[k, k]) + floor).mid()
    return hessian
