"""The point where the gradient of a convex function takes a given value."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp
from flint import arb, arb_mat, ctx

from symfisher.algebra.domain import Domain
from symfisher.check.effort import Effort, Point, Unresolved, key, widened
from symfisher.check.numbers.derivatives import ChainRule
from symfisher.check.numbers.lowering import Lowering
from symfisher.check.numbers.tape import Program, Tape
from symfisher.check.points.domain import Draw, Sampler


class Potential:
    """A function of some unknowns in a domain, with its first two derivatives."""

    def __init__(self, function: sp.Expr, unknowns: Sequence[sp.Basic], domain: Domain) -> None:
        lower = Lowering(Tape())
        self.names = [key(symbol) for symbol in unknowns]
        self.sampler = Sampler(domain)
        rules = [ChainRule(lower.tape, lower(symbol)) for symbol in unknowns]
        slopes = [rule.slope(lower(function)) for rule in rules]
        self.value = Program(lower.tape, [lower(function)])
        self.gradient = Program(lower.tape, slopes)
        self._hessian = Program(lower.tape, [rule.slope(s) for s in slopes for rule in rules])

    def hessian(self, point: Point, effort: Effort) -> arb_mat:
        return arb_mat(len(self.names), len(self.names), self._hessian(point, effort))

    def root(self, targets: Sequence[arb], known: Point, effort: Effort) -> Point:
        """The unknowns as balls, by Newton's method with steps halved until they descend."""
        known = {name: value for name, value in known.items() if name not in self.names}
        point = self.sampler.draw(Draw(0), effort, known)
        small = arb(2) ** -(effort.bits + 16)
        for _ in range(80):
            step = self._newton_step(point, targets, effort)
            moves = list(zip(self.names, step, strict=True))
            if all(move.abs_lower() <= small * abs(point[name]) for name, move in moves):
                return {name: widened(point[name] + move, move) for name, move in moves}
            point = self._descend(point, step, targets, effort)
        raise Unresolved("the mean map was not inverted")

    def _newton_step(self, point: Point, targets: Sequence[arb], effort: Effort) -> list[arb]:
        slopes = self.gradient(point, effort)
        gaps = arb_mat([[target - slope] for target, slope in zip(targets, slopes, strict=True)])
        step = self.hessian(point, effort).solve(gaps, nonstop=True).entries()
        if not all(move.is_finite() for move in step):
            raise Unresolved("the Hessian is singular")
        return step

    def _descend(
        self, point: Point, step: list[arb], targets: Sequence[arb], effort: Effort
    ) -> Point:
        def objective(at: Point) -> arb:
            tilt = sum(at[name] * target for name, target in zip(self.names, targets, strict=True))
            return self.value(at, effort)[0] - tilt

        level = objective(point)
        # A flat tail gives a huge step, which would land where the function is flatter still.
        reach = max(
            abs(m.mid()) / (abs(point[n]) + 1) for n, m in zip(self.names, step, strict=True)
        )
        share = arb(1) if reach < 4 else 4 / reach
        for _ in range(ctx.prec // 2):
            moves = zip(self.names, step, strict=True)
            moved = {**point, **{name: (point[name] + share * move).mid() for name, move in moves}}
            if self.sampler.admits(moved, effort):
                found = objective(moved)
                if found.is_finite() and not found > level:
                    return moved
            share /= 2
        raise Unresolved("the mean map was not inverted")
