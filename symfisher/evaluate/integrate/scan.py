"""The places in a range that a numerical search finds, at many parameter points at once."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
import sympy as sp

from symfisher.evaluate.accuracy.extended_range.numbers import Extended, taken
from symfisher.evaluate.integrate.nodes import Axis, batches
from symfisher.evaluate.integrate.peaks import Peaks
from symfisher.evaluate.integrate.zeros import Zeros
from symfisher.program.loops import Total


class Scan:
    """`known` are the places that need not be found, such as the ends of the range."""

    def __init__(self, total: Total, known: Sequence[sp.Expr]) -> None:
        searches: list[Peaks | Zeros] = [Peaks(total, known)]
        searches += [Zeros(total)] if total.kind is not sp.Sum else []
        self._total, self._searches = total, [search for search in searches if search.is_needed]

    @np.errstate(all="ignore")
    def places(self, inputs: Sequence[Extended], size: int, bits: int) -> Any:
        """They rise along the first axis, and a point with fewer than the others ends in nan.

        An infinite place stands for a pole, or for more spikes than the scan can follow.
        """
        if not self._searches:
            return np.empty((0, size))
        columns: list[list[float]] = [[] for _ in range(size)]
        for batch in batches(np.arange(size)):
            axis = Axis(self._total, taken(inputs, batch), len(batch))
            for search in self._searches:
                for point, x in search.find(axis, bits):
                    columns[batch[point]].append(x)
        return np.sort(np.reshape(list(zip_longest(*columns, fillvalue=np.nan)), (-1, size)), 0)
