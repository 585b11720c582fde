"""References that are made from other references."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp
from flint import arb

from symfisher.check.effort import Divergent, Effort, Point, Unresolved, key, widened
from symfisher.check.numbers.derivatives import Field, jacobian
from symfisher.check.numbers.lowering import entries, field
from symfisher.check.points.domain import Draw
from symfisher.check.reference import Reference
from symfisher.check.references.laws import Information


@dataclass(frozen=True)
class Value(Reference):
    expr: sp.Basic

    @property
    def route(self) -> str:
        return "direct evaluation"

    def sources(self) -> tuple[sp.Basic, ...]:
        return tuple(entries(self.expr).flat)

    def field(self) -> Field:
        return field(self.expr)


@dataclass(frozen=True)
class _Derived(Reference):
    inner: Reference

    @property
    def route(self) -> str:
        return self.inner.route

    def sources(self) -> tuple[sp.Basic, ...] | None:
        return self.inner.sources()

    def seed(self, draw: Draw, effort: Effort) -> Point:
        return self.inner.seed(draw, effort)

    @property
    def is_variance(self) -> bool:
        return self.inner.is_variance

    def measured(self, formula: Field) -> Field:
        return self.inner.measured(formula)


@dataclass(frozen=True)
class Scaled(_Derived):
    factor: sp.Expr

    def total(self) -> Reference | None:
        return self.inner.total()

    def field(self) -> Field:
        inner, factor = self.inner.field(), field(self.factor)
        return lambda point, effort: inner(point, effort) * factor(point, effort)


@dataclass(frozen=True)
class Substituted(_Derived):
    mapping: tuple[tuple[sp.Basic, sp.Basic], ...]

    def sources(self) -> tuple[sp.Basic, ...] | None:
        inner = self.inner.sources()
        return None if inner is None else (*inner, *(sp.S(new) for _, new in self.mapping))

    def seed(self, draw: Draw, effort: Effort) -> Point:
        replaced = {key(old) for old, new in self.mapping if old != new}
        return {k: v for k, v in self.inner.seed(draw, effort).items() if k not in replaced}

    def field(self) -> Field:
        inner, images = self.inner.field(), field([new for _, new in self.mapping])

        def at_images(point: Point, effort: Effort, radii: int) -> np.ndarray:
            moved = dict(point)
            for (old, _), image in zip(self.mapping, images(point, effort).flat, strict=True):
                if not (isinstance(image, arb) and image.is_finite()):
                    raise Unresolved(f"{old} has no real value")
                moved[key(old)] = (image.mid() + radii * image.rad()).mid()
            return inner(moved, effort)

        def value(point: Point, effort: Effort) -> np.ndarray:
            if not (effort.far and effort.careful):
                return at_images(point, effort, 0)
            # Far from 1, an image may be within rounding of the end of its range.
            below, above = (at_images(point, effort, radii) for radii in (-4, 4))
            return np.frompyfunc(widened, 2, 1)(below, above - below)

        return value


def _finite_part(information: Field, point: Point, effort: Effort) -> np.ndarray:
    """The information, where an infinite entry need not make what is made of it infinite."""
    try:
        return information(point, effort)
    except Divergent as error:
        raise Unresolved(*error.args) from error


@dataclass(frozen=True)
class PulledBack(_Derived):
    """`inner` is the old information at the mapped point, and `images` are the old parameters."""

    images: tuple[sp.Basic, ...]
    params: tuple[sp.Basic, ...]

    @property
    def route(self) -> str:
        return f"{self.inner.route}, then a numerical Jacobian"

    def field(self) -> Field:
        inner, images = self.inner.field(), field(self.images)

        def value(point: Point, effort: Effort) -> np.ndarray:
            slopes = jacobian(images, [key(param) for param in self.params], point, effort)
            return slopes.T @ _finite_part(inner, point, effort) @ slopes

        return value


@dataclass(frozen=True)
class Bound(_Derived):
    params: tuple[sp.Basic, ...]
    targets: tuple[sp.Basic, ...]

    @property
    def route(self) -> str:
        return f"{self.inner.route}, then a numerical inverse"

    def field(self) -> Field:
        inner, targets = self.inner.field(), field(self.targets)

        def value(point: Point, effort: Effort) -> np.ndarray:
            slopes = jacobian(targets, [key(param) for param in self.params], point, effort)
            return _sandwich(slopes, _finite_part(inner, point, effort))

        return value


def _certainty(pivot: arb) -> float:
    return pivot.rel_accuracy_bits() if pivot > 0 else -math.inf


def _sandwich(slopes: np.ndarray, information: np.ndarray) -> np.ndarray:
    """G I⁻ Gᵀ by symmetric elimination, which passes over the pivots that vanish."""
    bound = np.full((len(slopes), len(slopes)), arb(0), dtype=object)
    left = list(range(len(information)))
    while left:
        index = max(left, key=lambda i: _certainty(information[i, i]))
        pivot, row, column = information[index, index], information[[index]], slopes[:, [index]]
        if not pivot > 0:
            break
        left.remove(index)
        bound = bound + column * column.T / pivot
        slopes, information = slopes - column * row / pivot, information - row.T * row / pivot
    if not all(entry.contains(0) for entry in slopes[:, left].flat):
        raise Unresolved("the information is singular to the accuracy reached")
    return bound


def value_of(expr: sp.Basic) -> Reference:
    return Value(expr)


def scaled(reference: Reference, factor: sp.Expr | int) -> Reference:
    return Scaled(reference, sp.S(factor))


def substituted(reference: Reference, mapping: Mapping[sp.Basic, sp.Basic]) -> Reference:
    """The same value at the point where each old symbol equals its expression."""
    return Substituted(reference, tuple(mapping.items()))


def pulled_back(
    reference: Reference,
    mapping: Mapping[sp.Basic, sp.Basic],
    old_params: Sequence[sp.Basic],
    new_params: Sequence[sp.Basic],
) -> Reference:
    """Jᵀ I J. An old parameter that is not in `mapping` stays itself, known or not."""
    images = {old: sp.S(mapping.get(old, old)) for old in old_params}
    if isinstance(reference, Information):  # a known parameter may have infinite information
        names = set(map(key, new_params))
        images = {p: e for p, e in images.items() if names & set(map(key, e.free_symbols))}
        reference = Information(replace(reference.law, params=tuple(images)))
    return PulledBack(substituted(reference, mapping), tuple(images.values()), tuple(new_params))


def bound_from(
    information_reference: Reference,
    params: Sequence[sp.Basic],
    targets: Sequence[sp.Basic],
    n: sp.Expr | int = 1,
) -> Reference:
    """G I⁻¹ Gᵀ / n, where G is the Jacobian of the targets, with a generalised inverse."""
    return scaled(Bound(information_reference, tuple(params), tuple(targets)), 1 / sp.S(n))
