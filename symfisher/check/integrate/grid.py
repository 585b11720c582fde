"""Integrals over several variables in doubles, in pieces between their linear kinks."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from flint import arb

from symfisher.check.effort import Effort, Point, Unresolved
from symfisher.check.integrate.mesh import Mesh, Observed
from symfisher.check.integrate.quadrature import column_sums
from symfisher.check.integrate.region import Region
from symfisher.check.numbers.derivatives import ChainRule
from symfisher.check.numbers.doubles import Doubles, logarithm
from symfisher.check.numbers.tape import Node, Tape

_MOST_BITS = 44
_SHORT_SUM = 16


@dataclass(frozen=True)
class _Piece:
    """The limits of one piece of an axis. `parts` gives the axis's limits, then its kinks."""

    name: Hashable
    parts: Doubles
    index: int

    def __call__(self, outer: Observed) -> list[np.ndarray]:
        lower, upper, *cuts = np.broadcast_arrays(*self.parts(outer | {self.name: np.zeros(())}))
        ends = [lower, *np.sort([np.clip(cut, lower, upper) for cut in cuts], axis=0), upper]
        return ends[self.index : self.index + 2]


class Grid:
    """The totals of a region that holds a density, then its products with some quantities."""

    def __init__(
        self, tape: Tape, region: Region, density: Node, quantities: Sequence[Node]
    ) -> None:
        self._tape, self._levels, self._quantities = tape, [region], quantities
        while inner := self._levels[-1].inner:
            self._levels.append(inner)
        self._logarithm = logarithm(tape, density)

    def integrate(self, point: Point, effort: Effort) -> list[arb]:
        if effort.bits > _MOST_BITS:
            raise Unresolved("doubles are too coarse")
        if (effort.careful and self._levels[0].is_mixture) or self._levels[0].may_miss_a_peak(
            effort
        ):
            raise Unresolved("the grid follows one peak, and may miss another")
        axes = [level.axis for level in self._levels]
        pieces = [self._pieces(level, point, effort) for level in self._levels]
        if all(axis.integer for axis in axes) and np.ptp(pieces[0][0]({})) < _SHORT_SUM:
            raise Unresolved("a short sum is exact in balls, and needs no SciPy")
        height = Doubles(self._tape, [self._logarithm], point, effort)
        values = Doubles(self._tape, [self._logarithm, *self._quantities], point, effort)
        with np.errstate(all="ignore"):
            meshes = (Mesh(axes, limits, height, values) for limits in product(*pieces))
            totals = column_sums([mesh.converge(effort) for mesh in meshes])
        if not totals[0] > 0:
            raise Unresolved("the grid found no mass")
        return totals

    def _pieces(self, level: Region, point: Point, effort: Effort) -> list[_Piece]:
        tape, axis = self._tape, level.axis
        variable = tape.input(axis.name)
        slopes = [ChainRule(tape, variable).slope(node) for node in level.switches]
        if any(axis.integer or tape.depends(slope, variable) for slope in slopes):
            raise Unresolved("a kink is not linear")
        cuts = [
            tape.neg(tape.mul(node, tape.inverse(slope)))
            for node, slope in zip(level.switches, slopes, strict=True)
        ]
        parts = Doubles(tape, [axis.lower, axis.upper, *cuts], point, effort)
        return [_Piece(axis.name, parts, index) for index in range(len(cuts) + 1)]
