"""The test of whether points lie where a formula holds."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.evaluate.accuracy.extended_range.interpreter import run_extended
from symfisher.evaluate.accuracy.extended_range.numbers import extended
from symfisher.evaluate.kernel import build_kernel
from symfisher.precision import own_arb_precision
from symfisher.program import balls
from symfisher.program.constants import as_ball
from symfisher.program.lowering import lower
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


class Region:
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
        self.whole = [symbol in whole for symbol in inputs]
        stated = (*domain.conditions, *conditions)
        testable = [c for c in stated if needed_symbols(c, where) <= set(inputs)]
        self.program = lower(testable, inputs, where)
        self.kernel = build_kernel(self.program, guarded=False)

    def contains(self, values: Sequence[Any]) -> Any:
        """A mask for vectors or scalars of doubles. Bounds are rounded as the values were."""
        tests = [abs(value) < np.inf for value in values]
        tests += [v == np.rint(v) for v, whole in zip(values, self.whole, strict=True) if whole]
        tests += self._tests(values)
        inside: Any = np.True_
        for test in tests:
            if isinstance(test, np.ndarray):
                inside = test if inside is np.True_ else inside & test
            elif not test:
                return np.False_
        return inside

    def _tests(self, values: Sequence[Any]) -> Sequence[Any]:
        if self.kernel is not None:
            with np.errstate(all="ignore"):
                return self.kernel(*values)[0]
        size = max(map(np.size, values), default=1)
        found = run_extended(self.program, [extended(value) for value in values], size)
        return [test.mantissa[0 if size == 1 else ...] > 0 for test in found]

    def contains_exactly(self, values: Sequence[sp.Expr]) -> bool:
        pairs = zip(values, self.whole, strict=True)
        if any(value is sp.nan or (whole and not value.is_integer) for value, whole in pairs):
            return False
        goal = balls.Goal(10, balls.own_sizes(len(self.program.outputs)), -np.inf, 4096)
        found = balls.settled(self.program, lambda: [as_ball(value) for value in values], goal)
        return all(test is not None and not test.is_zero() for test in found)
