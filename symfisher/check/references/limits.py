"""The reference for a leading term: the exact formula, at an enormous size."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import sympy as sp
from flint import arb, ctx

from symfisher.check.driver import formula_field
from symfisher.check.effort import Effort, Point, key, widened
from symfisher.check.numbers.derivatives import Field
from symfisher.check.numbers.lowering import entries
from symfisher.check.reference import Reference
from symfisher.result import Result

_SIZE_BITS = 200
_NEGLIGIBLE_BITS = 80


@dataclass(frozen=True)
class AtLargeSize(Reference):
    """`exact` was checked by itself. Where `leading` is 0, it must be small by its diagonal."""

    exact: Result
    leading: sp.Basic
    size: sp.Symbol

    @property
    def route(self) -> str:
        return f"the exact formula at {self.size} = 2^{_SIZE_BITS}"

    def field(self) -> Field:
        exact = self.measured(formula_field(self.exact))
        dropped = [
            (i, j) for (i, j), e in np.ndenumerate(entries(self.leading)) if e == 0 and i != j
        ]

        def value(point: Point, effort: Effort) -> np.ndarray:
            found = exact(point, effort)
            for i, j in dropped if found.shape[0] == found.shape[1] else ():
                scale = arb.sqrt(abs(found[i, i] * found[j, j]))
                found[i, j] = widened(found[i, j], scale * arb(2) ** -_NEGLIGIBLE_BITS)
            return found

        return value

    def measured(self, formula: Field) -> Field:
        def value(point: Point, effort: Effort) -> np.ndarray:
            # Terms of every power of the size may cancel, and sines need all its digits.
            with ctx.workprec(ctx.prec + 10 * _SIZE_BITS):
                return formula(point | {key(self.size): arb(2**_SIZE_BITS + 1)}, effort)

        return value
