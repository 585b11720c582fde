"""Limits on the sizes of the inputs, beyond which an overflow could give a wrong number."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from itertools import product
from typing import Any

import numpy as np
import sympy as sp

from symfisher.evaluate.accuracy.ranges import Interval
from symfisher.export.short.points import LEVELS

_UNLIMITED = 999


class Overflows:
    """Points with a wrong number. `sizes` has a row for each symbol of `intervals`.

    A symbol that may be 0 is limited only from above. One that is `observed` keeps
    the widest limit below, since a law with a small shape gives observations such as 1e-200.
    """

    @np.errstate(all="ignore")
    def __init__(
        self, sizes: Any, intervals: Mapping[sp.Basic, Interval], observed: Collection[sp.Basic]
    ) -> None:
        self._intervals = intervals
        decades = np.nan_to_num(np.log10(abs(sizes)), nan=400, posinf=400, neginf=-400)
        has_least = np.array([[x.least > 0] for x in intervals.values()])
        has_least = has_least & ((decades < -LEVELS[0]) | [[x not in observed] for x in intervals])
        self._sides = np.stack([np.where(has_least, -decades, 0), decades], axis=1)

    @property
    def reach(self) -> int:
        """The widest limits that serve for all symbols alike, as a power of ten; or else 0."""
        nearest = self._sides.max(axis=(0, 1)).min(initial=np.inf)
        return next((level for level in LEVELS if level < nearest), 0)

    def limits(self) -> dict[sp.Basic, Interval]:
        """Each is widened or dropped in turn, if the others keep out every wrong number."""
        levels = np.full(self._sides.shape[:2], self.reach)
        for wider, side in product((LEVELS[0], _UNLIMITED), np.ndindex(levels.shape)):
            before, levels[side] = levels[side], wider
            if not (self._sides > levels[..., None]).any(axis=(0, 1)).all():
                levels[side] = before
        found = {
            symbol: span.clipped(float(f"1e-{least}"), float(f"1e{most}"))
            for (symbol, span), (least, most) in zip(self._intervals.items(), levels, strict=True)
        }
        return {symbol: span for symbol, span in found.items() if span != self._intervals[symbol]}
