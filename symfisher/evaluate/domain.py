"""The test of whether points lie where a formula holds."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.evaluate.kernel import PointTest
from symfisher.evaluate.methods import runnable
from symfisher.precision import own_arb_precision
from symfisher.program import balls
from symfisher.program.constants import as_ball
from symfisher.result import Alias, Definition, Root


def needed_symbols(expr: sp.Basic, where: Sequence[Definition]) -> set[sp.Basic]:
    """The free symbols, with each auxiliary one replaced by those that define it."""
    needed = set(expr.free_symbols)
    for definition in reversed(where):
        meanings = definition.meanings
        if needed & meanings.keys():
            parts = [definition.expr] if isinstance(definition, Alias) else [*meanings.values()]
            if isinstance(definition, Root):
                parts += [definition.potential, *definition.targets]
                parts += definition.unknowns.conditions
            needed = needed.union(*(part.free_symbols for part in parts)) - meanings.keys()
    return needed


class Region(PointTest):
    """The points that meet every condition which mentions only `inputs`."""

    @own_arb_precision()
    def __init__(
        self,
        domain: Domain,
        conditions: Iterable[sp.Basic],
        inputs: Sequence[sp.Basic],
        where: Sequence[Definition] = (),
    ) -> None:
        whole = {variable.symbol for variable in domain.variables if variable.integer}
        stated = (*domain.conditions, *conditions)
        testable = [c for c in stated if needed_symbols(c, where) <= set(inputs)]
        positions = [i for i, symbol in enumerate(inputs) if symbol in whole]
        super().__init__(runnable(testable, inputs, where), positions)

    def contains_exactly(self, values: Sequence[sp.Expr]) -> bool:
        if sp.nan in values or not all(values[i].is_integer for i in self.whole):
            return False
        goal = balls.Goal(10, balls.own_sizes(len(self.program.outputs)), -np.inf, 4096)
        found = balls.settled(self.program, lambda: [as_ball(value) for value in values], goal)
        return all(test is not None and not test.is_zero() for test in found)
