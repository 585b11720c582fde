"""The equations of a root whose unknowns are matrices, in vech coordinates, for Newton's method."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from flint import acb

from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix import nodes
from symfisher.algebra.matrix.blocks import Blocks, join_blocks
from symfisher.algebra.matrix.calculus import coordinates_of, second_differential
from symfisher.algebra.matrix.entrywise.nodes import INDEX, Entries
from symfisher.algebra.matrix.entrywise.words import ENTRYWISE_RULES
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.matrix.words import Words
from symfisher.evaluate.accuracy.extended_range import numbers as w
from symfisher.evaluate.domain import set_conditions
from symfisher.evaluate.matrices.machine import Machine
from symfisher.evaluate.matrices.problem import Problem
from symfisher.evaluate.roots import Newton
from symfisher.program import balls
from symfisher.program.functions.ball_matrices import as_doubles
from symfisher.program.instructions import ROUNDOFF
from symfisher.program.loops import Solution
from symfisher.program.patterns import element
from symfisher.result import Alias

_LEVELS = (0, -1, 1, -10, 10)  # the entries of a free matrix at the starts that are tried
_LEVEL = sp.Dummy("level", real=True)


class _Input(NamedTuple):
    """A value that all points share, or a stack with one for each."""

    array: Any

    def take(self, points: Any) -> _Input:
        return _Input(self.array[points]) if np.ndim(self.array) == 3 else self


class MatrixEquations:
    """The values of a Solution. `known` is the domain of its inputs."""

    tries = len(_LEVELS)

    def __init__(self, solution: Solution, known: Domain) -> None:
        root, inputs = solution.root, solution.inputs
        domain = known + root.unknowns
        coordinates = coordinates_of(root.unknowns.symbols, root.unknowns)
        words = Words(domain, ENTRYWISE_RULES) if root.potential.has(sp.Sum) else Words(domain)
        form = Form(second_differential(root.potential, coordinates, words), coordinates)
        sizes = [c.spread.cols if c.symbol.is_Matrix else sp.S.One for c in coordinates]
        x = sp.MatrixSymbol("unknown entries", sp.Add(*sizes), 1)
        gaps, unknowns, starts = [], [], []
        for n, c in enumerate(coordinates):
            gap = nodes.difference(root.gradients[n], root.targets[n])
            offset, symbol = sp.Add(*sizes[:n]), c.symbol
            if symbol.is_Matrix:
                part = Entries(sizes[n], element(x, INDEX + offset, 0))
                value = nodes.Unvec(nodes.product(c.spread, part), *symbol.shape)
                gap = nodes.product(sp.Transpose(c.spread), nodes.Vec(gap))
                back = nodes.DuplicationInverse(symbol.rows) if c.symmetric else 1
            gaps.append([gap])
            unknowns.append(Alias(symbol, value if symbol.is_Matrix else element(x, offset, 0)))
            starts.append([nodes.product(back, nodes.Vec(symbol)) if symbol.is_Matrix else symbol])
        tests = [*root.unknowns.conditions]
        tests += [c for m in root.unknowns.matrices for c in set_conditions(m)]
        tests.append(sp.Lt(root.potential, 2**400, evaluate=False))  # which fails where it is nan
        self._problems = [
            Problem(exprs, conditions, [*inputs, x], domain, unknowns)
            for exprs, conditions in (
                ([join_blocks(gaps)], tests),
                ([join_blocks([[Blocks(form, "vech").matrix(words)]])], []),
                (root.unknowns.symbols, []),
            )
        ]
        first = [Alias(symbol, _start(symbol, root.unknowns)) for symbol in root.unknowns.symbols]
        self._problems.append(Problem([join_blocks(starts)], [], [*inputs, _LEVEL], domain, first))
        self._excess, self._curvature, self._unknowns, self._start = (
            Machine(problem.in_doubles(problem.lowered)) for problem in self._problems
        )
        self._newton = Newton(self)

    def on_stacks(self, values: Sequence[Any], errors: Sequence[Any]) -> list[Any]:
        counts = [len(value) for value in values if np.ndim(value) == 3]
        if 0 in counts:
            x = radius = np.zeros((0, self._start(*values, np.float64(0))[0].shape[-2]))
        else:
            x, radius = self._newton.solve(list(map(_Input, values)), counts[0] if counts else 1)
        found, spread = (
            self._unknowns(*values, column[..., None] if counts else column.T)[:-2:2]
            for column in (x + 0 * radius, radius / ROUNDOFF)
        )
        return [part for pair in zip(found, spread, strict=True) for part in pair]

    def on_balls(self, inputs: Sequence[Any]) -> list[Any]:
        column = np.array(self._newton.on_balls(inputs), object)[:, None]
        return balls.outputs(self._problems[2].in_balls, [*inputs, column])

    def rough(self, inputs: Sequence[Any]) -> list[_Input]:
        return [_Input(as_doubles(value)) for value in inputs]

    def start(self, inputs: Sequence[_Input], size: int, attempt: int) -> Any:
        level = np.float64(_LEVELS[attempt % self.tries])
        return self._start(*(value.array for value in inputs), level)[0][..., 0] + np.zeros(
            (size, 1)
        )

    def _at(self, machine: Machine, inputs: Sequence[_Input], x: Any) -> list[Any]:
        found = machine(*(value.array for value in inputs), x[..., None])
        return [(part + np.zeros((len(x), 1, 1))).reshape(len(x), -1).T for part in found]

    def gradient(self, inputs: Sequence[_Input], x: Any) -> w.Extended:
        value, error, inside, _ = self._at(self._excess, inputs, x)
        return w.with_radius(np.where(inside, value, np.nan), error).filled()

    def curvature(self, inputs: Sequence[_Input], x: Any) -> w.Extended:
        return w.extended(self._at(self._curvature, inputs, x)[0])

    def in_balls(self, inputs: Sequence[Any], x: Sequence[acb]) -> list[acb]:
        point = [*inputs, np.array(x, object)[:, None]]
        return [z for p in self._problems[:2] for z in balls.run_balls(p.in_balls.only([0]), point)]


def _start(symbol: sp.Basic, domain: Domain) -> sp.Expr:
    if not symbol.is_Matrix:
        low, high = domain.variable(symbol).lower, domain.variable(symbol).upper
        inside = (low + high) / 2 if high != sp.oo else low + 1
        return inside if low != -sp.oo else high - 1 if high != sp.oo else sp.S.Zero
    within = next(m.within for m in domain.matrices if m.symbol == symbol)
    shape = sp.Identity(symbol.rows) if within.symmetric else sp.OneMatrix(*symbol.shape)
    return nodes.product(within.sign or int(within.has_positive_entries) or _LEVEL, shape)
