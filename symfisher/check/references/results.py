"""References for a result that is made from another one, which was checked by itself."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy as sp
from flint import arb, ctx

from symfisher.check.effort import (
    Effort,
    Field,
    Point,
    Refuted,
    Unresolved,
    bound_to,
    key,
    rough_effort,
    tentative,
    widened,
)
from symfisher.check.numbers.derivatives import partial_slope
from symfisher.check.numbers.lowering import entries, outputs_of
from symfisher.check.numbers.results import formula_field
from symfisher.check.points.results import ResultSampler
from symfisher.check.points.sampler import Draw
from symfisher.check.reference import Reference
from symfisher.result import Result

_APPROACHES = ((1, 0.3), (-1, 0.3), (1, -1.7), (-1, -1.7))  # a shift, and its ratio to the next
_GAPS = (2.0**-30, -(2.0**-30), 2.0**-24, -(2.0**-24))
_SIZE_BITS, _NEGLIGIBLE_BITS = 200, 80


def approaches(point: Point, names: Sequence[Hashable], gap: arb) -> list[Point]:
    """Points from which some scalars come near to their values, from all sides."""

    def near(x: arb, shift: arb) -> arb:
        return (x + shift if x.is_finite() else x.sgn() / abs(shift)).mid()

    return [
        point | {name: near(point[name], gap * first * ratio**k) for k, name in enumerate(names)}
        for first, ratio in _APPROACHES[: 2 * len(names)]
    ]


@dataclass(frozen=True)
class _SameAs(Reference):
    other: Result
    route = "the formulas that it was made from"

    def sources(self) -> tuple[sp.Basic, ...]:
        return tuple(self.other.written)

    @cached_property
    def _other(self) -> Field:
        return formula_field(self.other)

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        return self._other(point, effort)


@dataclass(frozen=True)
class _CheckedApart(_SameAs):
    reference: Reference
    checked: Result

    route = "the formulas for its parts"

    @property
    def is_variance(self) -> bool:
        return self.reference.is_variance

    def premises(self) -> tuple[tuple[Result, Reference], ...]:
        return ((self.checked, self.reference),)


@dataclass(frozen=True)
class _SlopeOf(_SameAs):
    symbol: sp.Basic
    route = "finite differences of the formula that it was made from"

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        return partial_slope(self._other, key(self.symbol), point, effort)


@dataclass(frozen=True)
class _LimitOf(_SameAs):
    old: tuple[sp.Basic, ...]
    new: tuple[sp.Basic, ...]

    def sources(self) -> tuple[sp.Basic, ...]:
        return (*self.other.written, *self.new)

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        with suppress(Unresolved):
            found = self._other(self._moved(point, effort), effort)
            if all(entry.is_finite() for entry in found.flat):
                return found
        if effort.far:
            raise Unresolved("a limit may be approached too slowly")
        with ctx.workprec(12 * ctx.prec):
            sides = self._limits(self._moved(point, effort), effort)
        if not sides:
            raise Unresolved("the formula that it was made from has no value there")
        if any(abs(gap) > 0 for side in sides[1:] for gap in (side - sides[0]).flat):
            raise Refuted("the formula that it was made from has no one limit")
        return sides[0]

    def _moved(self, point: Point, effort: Effort) -> Point:
        return point | bound_to(self.old, outputs_of(self.new).real(point, effort))

    def _limits(self, point: Point, effort: Effort) -> list[np.ndarray]:
        movable = [key(old) for old in self.old if not (old.is_Matrix or old.is_integer)]
        gaps = (arb(2) ** -(depth * (effort.bits + 20)) for depth in (2, 3, 4))
        paths = zip(*(approaches(point, movable, gap) for gap in gaps), strict=True)
        inside = ResultSampler(self.other, any_length=True)
        return [
            np.frompyfunc(_settled, 3, 1)(*(self._other(near, effort) for near in path))
            for path in paths
            if inside.admits(path[0], effort)
        ]


def _settled(far: arb, near: arb, nearer: arb) -> arb:
    if abs(nearer - near) > 0.9 * abs(near - far) + arb(2) ** -40 * abs(far):
        raise Refuted("the formula that it was made from has a pole")
    return widened(nearer, 16 * (nearer - near))


@dataclass(frozen=True)
class AtLargeSize(Reference):
    """The reference for a leading term. Where that is 0, `exact` must be small by its diagonal."""

    exact: Result
    leading: sp.Basic
    size: sp.Symbol

    @property
    def route(self) -> str:
        return f"the exact formula at {self.size} = 2^{_SIZE_BITS}"

    @cached_property
    def _exact(self) -> Field:
        return formula_field(self.exact)

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        found = self.measured(self._exact, point, effort)
        for (i, j), leading in np.ndenumerate(entries(self.leading)):
            if leading == 0 and i != j and found.shape[0] == found.shape[1]:
                scale = arb.sqrt(abs(found[i, i] * found[j, j]))
                found[i, j] = widened(found[i, j], scale * arb(2) ** -_NEGLIGIBLE_BITS)
        return found

    def measured(self, formula: Field, point: Point, effort: Effort) -> np.ndarray:
        # Terms of every power of the size may cancel, and sines need all its digits.
        with ctx.workprec(ctx.prec + 10 * _SIZE_BITS):
            return formula(point | {key(self.size): arb(2**_SIZE_BITS + 1)}, effort)


def has_limit(result: Result, symbol: sp.Symbol, value: sp.Expr) -> bool:
    """Say whether the formula is seen to settle on finite values as the symbol nears this one."""
    sampler, formula = ResultSampler(result), formula_field(result)
    with tentative(replace(rough_effort(1e6), bits=150, precision=400)) as effort:
        point = sampler.draw(Draw(0), effort, {})
        there = outputs_of((value,)).real(point, effort)[0]
        sides = [point | {key(symbol): (there + gap).mid()} for gap in _GAPS]
        found = [formula(side, effort) for side in sides if sampler.holds_at(side, effort)]
        return bool(found[1:]) and all(
            abs(a - b) < 1e-3 * (1e-3 + abs(b))
            for other in found[1:]
            for a, b in zip(other.flat, found[0].flat, strict=True)
        )
    return False


def same_as(other: Result) -> Reference:
    """The value of another result at the same point."""
    return _SameAs(other)


def checked_apart(other: Result, reference: Reference, checked: Result | None = None) -> Reference:
    """The value of a result that is compared with its own reference first, at its own points.

    `checked` is the same result in the symbols that the reference has, if those are others.
    """
    return _CheckedApart(other, reference, checked or other)


def slope_of(other: Result, symbol: sp.Basic) -> Reference:
    """The derivative of another result in one scalar symbol, entry by entry."""
    return _SlopeOf(other, symbol)


def limit_of(other: Result, values: Mapping[sp.Basic, sp.Basic]) -> Reference:
    """The value of another result where some symbols have these values, or its limit there."""
    return _LimitOf(other, tuple(values), tuple(map(sp.S, values.values())))
