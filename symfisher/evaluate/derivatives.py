"""Derivatives that SymPy leaves unevaluated, such as zeta's, or Bessel's in the order."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import sympy as sp
from flint import acb, arb, ctx

from symfisher.evaluate.accuracy.extended_range.interpreter import pointwise
from symfisher.evaluate.accuracy.extended_range.numbers import Extended
from symfisher.program.balls import run_balls, widened
from symfisher.program.loops import Derivative


class Differences:
    """Finds a derivative by central differences in raised precision."""

    def __init__(self, derivative: Derivative) -> None:
        self.order, body = derivative.order, derivative.body
        if self.order and isinstance(body, sp.zeta) and len(body.args) == 1:
            body = sp.Function("zeta")(*body.args, 2)  # the first term, 1, would drown the others
        self.program = replace(derivative, body=body).function

    def on_arrays(self, inputs: Sequence[Extended], size: int) -> list[Extended]:
        return pointwise(self.on_balls, inputs, 1)

    def on_balls(self, inputs: Sequence[acb]) -> list[acb]:
        if self.order == 0:
            return run_balls(self.program, inputs)
        depth = ctx.prec // 2
        with ctx.workprec(ctx.prec + depth * self.order + 20):
            centre = [z.mid() for z in inputs]
            value = self._difference(centre, depth)
            # A second step, at the edge of the inputs' balls, shows both kinds of error.
            edge = [z.mid() + z.rad() * (1 + i / 7) for i, z in enumerate(inputs)]
            other = self._difference([z.mid() for z in edge], depth - 1)
            return [widened(value, 2 * abs(other - value))]

    def _difference(self, point: list[acb], depth: int) -> acb:
        n, step, total = self.order, arb(2) ** -depth, acb(0)
        for j in range(n + 1):
            moved = [point[0] + (n / 2 - j) * step, *point[1:]]
            total += (-1) ** j * math.comb(n, j) * run_balls(self.program, moved)[0]
        return total / step**n
