"""References for a Fisher-Rao distance. Each starts from an information that is checked apart."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp
from flint import arb, ctx

from symfisher.check.effort import Effort, Field, Point, key
from symfisher.check.numbers.results import formula_field
from symfisher.check.numbers.rows import Rows
from symfisher.check.points.results import ResultSampler
from symfisher.check.points.sampler import Draw
from symfisher.check.reference import Reference
from symfisher.check.references.combinators import _sandwich
from symfisher.result import Result

_STOPS = 16


def _between(point: Point, twins: Mapping[sp.Basic, sp.Basic], share: arb) -> Point:
    """The second law, moved along the straight way until it has this share of its distance."""
    pairs = ((point[key(own)], key(twin)) for own, twin in twins.items())
    return point | {name: (x + (point[name] - x) * share).mid() for x, name in pairs}


@dataclass(frozen=True)
class _OfInformation(Reference):
    information: Result
    reference: Reference

    def sources(self) -> tuple[sp.Basic, ...]:
        return tuple(self.information.written)

    def premises(self) -> tuple[tuple[Result, Reference], ...]:
        return ((self.information, self.reference),)


@dataclass(frozen=True)
class Length(_OfInformation):
    integral: Result
    route = "quadrature of the root of the information"

    @cached_property
    def _integral(self) -> Field:
        return formula_field(self.integral)

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        return self._integral(point, effort)


@dataclass(frozen=True)
class Eikonal(_OfInformation):
    """A smooth function is the distance from a point if it is 0 there, and its gradient has norm 1.

    The first shows in that its value at a very close law halves when the gap does.
    """

    coordinates: Rows
    twins: tuple[tuple[sp.Basic, sp.Basic], ...]
    route = "the eikonal equation, by finite differences and a numerical inverse of the information"

    @cached_property
    def _information(self) -> Field:
        return formula_field(self.information)

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        return np.array([[arb(1), arb(1)]])

    def measured(self, formula: Field, point: Point, effort: Effort) -> np.ndarray:
        rows, bits = self.coordinates, effort.bits + 16
        slopes = rows.slopes(formula, point, rows.units(point, effort), effort)
        norm = _sandwich(slopes, self._information(point, effort))[0, 0]
        if effort.far:  # there, no step is known to be short in the metric
            return np.array([[norm, arb(1)]])
        with ctx.workprec(ctx.prec + 2 * bits):
            near, nearer = (
                formula(_between(point, dict(self.twins), arb(2) ** -n), effort.finer(8))[0, 0]
                for n in (bits, bits + 1)
            )
        return np.array([[norm, near / (2 * abs(nearer))]])


def leaves_its_range(distance: Result, twins: Mapping[sp.Basic, sp.Basic]) -> Point | None:
    """Two values of one parameter between which there is no model, if such are met."""
    sampler = ResultSampler(distance)

    def gap(point: Point, effort: Effort) -> Point | None:
        stops = (_between(point, twins, arb(k) / (_STOPS + 0.3)) for k in range(1, _STOPS + 1))
        return None if all(sampler.holds_at(stop, effort) for stop in stops) else point

    draws = (Draw(slot, attempt) for slot in range(8) for attempt in (0, 50))
    return next(filter(None, sampler.measure(gap, draws, attempts=2, bits=32)), None)
