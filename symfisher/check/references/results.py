"""References for a result that is made from another one, which was checked by itself."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import sympy as sp
from flint import arb, ctx

from symfisher.check.driver import formula_field
from symfisher.check.effort import Divergent, Effort, Point, Unresolved, key, widened
from symfisher.check.numbers.derivatives import Field, jacobian
from symfisher.check.numbers.lowering import field
from symfisher.check.points.far import kinks
from symfisher.check.reference import Reference
from symfisher.result import Result

_APPROACHES = ((1, 0.3), (-1, 0.3), (1, -1.7), (-1, -1.7))  # a shift, and its ratio to the next


@dataclass(frozen=True)
class SameAs(Reference):
    other: Result

    @property
    def route(self) -> str:
        return "the formulas that it was made from"

    def sources(self) -> tuple[sp.Basic, ...]:
        return tuple(kinks([self.other.written]))

    def field(self) -> Field:
        return formula_field(self.other)


@dataclass(frozen=True)
class SlopeOf(SameAs):
    symbol: sp.Basic

    @property
    def route(self) -> str:
        return "finite differences of the formula that it was made from"

    def field(self) -> Field:
        other, names = formula_field(self.other), [key(self.symbol)]
        return lambda point, effort: jacobian(other, names, point, effort).reshape(
            other(point, effort).shape
        )


@dataclass(frozen=True)
class LimitOf(SameAs):
    values: tuple[tuple[sp.Basic, sp.Basic], ...]

    def field(self) -> Field:
        other = formula_field(self.other)
        images = {key(old): field(new) for old, new in self.values}
        matrices = {key(old) for old, _ in self.values if old.is_Matrix}
        movable = [key(old) for old, _ in self.values if not (old.is_Matrix or old.is_integer)]
        stated = [*self.other.domain.conditions, *self.other.conditions]
        inside = field(
            [
                c
                for c in stated
                if {*map(key, c.free_symbols)} <= {*map(key, self.other.domain.symbols)}
                and {*map(key, c.free_symbols)} & {*movable}
                and not c.has(sp.Indexed)
            ]
            or [sp.true]
        )

        def moved(point: Point, effort: Effort) -> Point:
            from flint import arb_mat

            found = {name: image(point, effort) for name, image in images.items()}
            return point | {
                k: arb_mat(x.tolist()) if k in matrices else x[0, 0] for k, x in found.items()
            }

        def approach(point: Point, first: int, ratio: float, effort: Effort) -> np.ndarray | None:
            found = []
            for depth in (2, 3, 4):
                near, gap = dict(point), arb(2) ** -(depth * (effort.bits + 20))
                for place, name in enumerate(movable):
                    x, shift = point[name], gap * first * ratio**place
                    near[name] = (x + shift if x.is_finite() else x.sgn() / abs(shift)).mid()
                if not all(holds == 1 for holds in inside(near, effort).flat):
                    return None
                found.append(other(near, effort))
            return np.frompyfunc(_settled, 3, 1)(*found)

        def value(point: Point, effort: Effort) -> np.ndarray:
            try:
                found = other(moved(point, effort), effort)
                if all(entry.is_finite() for entry in found.flat):
                    return found
            except Unresolved:
                pass
            if effort.far:
                raise Unresolved("a limit may be approached too slowly")
            with ctx.workprec(12 * ctx.prec):
                there = moved(point, effort)
                limits = (approach(there, *way, effort) for way in _APPROACHES[: 2 * len(movable)])
                sides = [limit for limit in limits if limit is not None]
            if not sides:
                raise Unresolved("the formula has no value there")
            for side in sides[1:]:
                if any(abs(gap) > 0 for gap in (side - sides[0]).flat):
                    raise Divergent("the formula has no one limit")
            return sides[0]

        return value


def _settled(far: arb, near: arb, nearer: arb) -> arb:
    if abs(nearer - near) > 0.9 * abs(near - far) + arb(2) ** -40 * abs(far):
        raise Divergent("the formula has a pole")
    return widened(nearer, 16 * (nearer - near))


def same_as(other: Result) -> Reference:
    """The value of another result at the same point."""
    return SameAs(other)


def slope_of(other: Result, symbol: sp.Basic) -> Reference:
    """The derivative of another result in one scalar symbol, entry by entry."""
    return SlopeOf(other, symbol)


def limit_of(other: Result, values: Mapping[sp.Basic, sp.Basic]) -> Reference:
    """The value of another result where some symbols have these values, or its limit there."""
    return LimitOf(other, tuple((old, sp.S(new)) for old, new in values.items()))
