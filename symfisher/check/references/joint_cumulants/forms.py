"""Joint cumulants as multilinear forms, in directions that are symbols of their own."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import sympy as sp

from symfisher.check.effort import Effort, Point, key
from symfisher.check.numbers.rows import free_entries
from symfisher.check.references.joint_cumulants.quantities import OfTable


@dataclass(frozen=True)
class InDirections(OfTable):
    """A column with an entry for each of `patterns`. A slot has a symbol for each parameter."""

    patterns: str
    slots: tuple[tuple[sp.Basic, ...], ...]

    def sources(self) -> tuple[sp.Basic, ...]:
        found = self.table.sources()
        return (*found, *(x for slot in self.slots for x in slot)) if found else ()

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        ways = [[point[key(symbol)] for symbol in slot] for slot in self.slots]
        steps, found = free_entries(ways, self.table.own.coordinates), []
        for tensor in self.cumulants(self.patterns, point, effort):
            for step in steps[: tensor.ndim]:
                tensor = np.tensordot(step, tensor, 1)
            found.append([tensor.item()])
        return np.array(found, dtype=object)
