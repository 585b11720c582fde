"""Mixed derivatives of any order, as forward differences on one lattice of points."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import combinations_with_replacement, permutations, product
from typing import Any

import numpy as np
from flint import arb, ctx

from symfisher.check.effort import Effort, Field, Point, widened
from symfisher.check.numbers.rows import Rows

Steps = tuple[int, ...]  # the free coordinates that a node has moved along, in rising order


class Lattice:
    """The points that lie a few tiny steps from one. `effort` has the digits that cancel."""

    def __init__(self, rows: Rows, point: Point, effort: Effort, lost: int, order: int) -> None:
        self._rows, self._units = rows, rows.units(point, effort)
        self.size, self.step = len(self._units), arb(2) ** -lost
        self.effort, self._error = effort.finer(lost * order), arb(2) ** -(effort.bits + 8)
        self._points: dict[Steps, Point] = {(): point}

    def at(self, steps: Steps) -> Point:
        if steps not in self._points:
            earlier = self.at(steps[:-1])
            self._points[steps] = self._rows.moved(earlier, self._units[steps[-1]], self.step)
        return self._points[steps]

    def difference(self, function: Callable[..., Any], groups: Sequence[Steps]) -> Any:
        """The function takes one node for each group, and is differentiated in all its steps."""
        total = 0
        for chosen in product(*map(_subsets, groups)):
            value, left_out = function(*(own for own, _ in chosen)), sum(n for _, n in chosen)
            total = total - value if left_out % 2 else total + value
        return total / self.step ** sum(map(len, groups))

    def with_errors(self, found: Sequence[np.ndarray]) -> list[np.ndarray]:
        """That of a difference is as the next derivative, for which the largest here stands in."""
        error = self._error * max(abs(x.mid()) for array in found for x in array.flat)
        widen = np.frompyfunc(lambda x: x if x.is_zero() else widened(x, error), 1, 1)
        return list(map(widen, found))


@cache
def _subsets(steps: Steps) -> list[tuple[Steps, int]]:
    """Each with the number of steps that it leaves out."""
    masks = product((True, False), repeat=len(steps))
    return [
        (tuple(s for s, keep in zip(steps, m, strict=True) if keep), m.count(False)) for m in masks
    ]


@contextmanager
def lattice_at(rows: Rows, point: Point, effort: Effort, order: int) -> Iterator[Lattice]:
    # Far from 1, a value may be tiny, or huge beside its distance from the end of its range.
    lost = effort.bits + (96 if effort.far else 28)
    with ctx.workprec(ctx.prec + lost * order):
        yield Lattice(rows, point, effort, lost, order)


def derivatives(
    function: Field, rows: Rows, point: Point, effort: Effort, order: int
) -> list[np.ndarray]:
    """For each order from 0, an array with an axis for the entries and one for each derivative."""
    with lattice_at(rows, point, effort, order) as lattice:
        value = cache(lambda steps: function(lattice.at(steps), lattice.effort).ravel())
        found: list[np.ndarray] = [value(())]
        for count in range(1, order + 1):
            array: Any = np.empty((len(found[0]), *[lattice.size] * count), dtype=object)
            for steps in combinations_with_replacement(range(lattice.size), count):
                slope = lattice.difference(value, [steps])
                for place in set(permutations(steps)):
                    array[(slice(None), *place)] = slope
            found.append(array)
        each = (lattice.with_errors(own) for own in zip(*found[1:], strict=True))
        return [found[0], *map(np.array, zip(*each, strict=True))]
