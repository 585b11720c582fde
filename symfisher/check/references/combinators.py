"""References that are made from expressions and from other references, of whatever shape."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp
from flint import arb, arb_mat

from symfisher.algebra.domain import Variable
from symfisher.algebra.equalities import gap_of
from symfisher.check.effort import Divergent, Effort, Field, Point, Unresolved, key, widened
from symfisher.check.numbers.derivatives import jacobian
from symfisher.check.numbers.lowering import entries, field, outputs_of
from symfisher.check.numbers.matrices import stacked
from symfisher.check.numbers.results import field_near, field_with_roots, over_index
from symfisher.check.numbers.rows import Direction, Rows, as_rows
from symfisher.check.points.sampler import Draw
from symfisher.check.reference import Reference, Tensor
from symfisher.check.references.laws import Information
from symfisher.result import Result


@dataclass(frozen=True)
class _Value(Reference):
    expr: sp.Basic
    route: str = "direct evaluation"

    def sources(self) -> tuple[sp.Basic, ...]:
        return tuple(entries(self.expr).flat)

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        return field_with_roots(self.expr)(point, effort)


@dataclass(frozen=True)
class Combined(Reference):
    """`expr`, in which each symbol of `parts` stands for an entry of a reference."""

    expr: sp.Basic
    parts: tuple[tuple[sp.ImmutableMatrix, Reference], ...]

    @property
    def route(self) -> str:
        return " and ".join(dict.fromkeys(reference.route for _, reference in self.parts))

    def seed(self, draw: Draw, effort: Effort) -> Point:
        return {k: v for _, part in self.parts for k, v in part.seed(draw, effort).items()}

    def premises(self) -> tuple[tuple[Result, Reference], ...]:
        return tuple(premise for _, part in self.parts for premise in part.premises())

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        found = dict(point)
        for symbols, part in self.parts:
            found.update(zip(map(key, symbols), part.whole(point, effort).flat, strict=True))
        return field(self.expr)(found, effort)


@dataclass(frozen=True)
class _Derived(Reference):
    """A reference that rests on `inner`, and on the expressions that `_parts` gives."""

    inner: Reference
    then = ""

    @property
    def route(self) -> str:
        return self.inner.route + self.then

    @property
    def is_variance(self) -> bool:
        return self.inner.is_variance

    def _parts(self) -> Sequence[sp.Basic]:
        return ()

    def sources(self) -> tuple[sp.Basic, ...]:
        return (*found, *self._parts()) if (found := self.inner.sources()) else ()

    def seed(self, draw: Draw, effort: Effort) -> Point:
        return self.inner.seed(draw, effort)

    def premises(self) -> tuple[tuple[Result, Reference], ...]:
        return self.inner.premises()

    def _finite_inner(self, point: Point, effort: Effort) -> np.ndarray:
        """An infinite entry need not make what is made of it infinite."""
        try:
            return self.inner.whole(point, effort)
        except Divergent as error:
            raise Unresolved(*error.args) from error


@dataclass(frozen=True)
class _Entrywise(_Derived):
    """A reference that changes each entry of `inner` alike, and so keeps its layout."""

    @abstractmethod
    def _changed(self, inner: Field, point: Point, effort: Effort) -> np.ndarray: ...

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        return self._changed(self.inner.value, point, effort)

    def whole(self, point: Point, effort: Effort) -> np.ndarray:
        return self._changed(self.inner.whole, point, effort)

    def measured(self, formula: Field, point: Point, effort: Effort) -> np.ndarray:
        return self.inner.measured(formula, point, effort)

    def rows(self) -> Rows | None:
        return self.inner.rows()


@dataclass(frozen=True)
class Resting(_Entrywise):
    """`inner`, which takes these results on trust. Each is checked by itself."""

    trusted: tuple[tuple[Result, Reference], ...]

    def premises(self) -> tuple[tuple[Result, Reference], ...]:
        return (*self.trusted, *self.inner.premises())

    def _changed(self, inner: Field, point: Point, effort: Effort) -> np.ndarray:
        return inner(point, effort)


@dataclass(frozen=True)
class _Scaled(_Entrywise):
    factor: sp.Expr

    def total(self) -> Reference | None:
        return self.inner.total()

    def _changed(self, inner: Field, point: Point, effort: Effort) -> np.ndarray:
        return inner(point, effort) * field(self.factor)(point, effort)


@dataclass(frozen=True)
class _Substituted(_Entrywise):
    mapping: tuple[tuple[sp.Basic, sp.Basic], ...]

    def _parts(self) -> tuple[sp.Basic, ...]:
        return tuple(new for _, new in self.mapping)

    def seed(self, draw: Draw, effort: Effort) -> Point:
        replaced = {key(old) for old, new in self.mapping if old != new}
        return {k: v for k, v in self.inner.seed(draw, effort).items() if k not in replaced}

    def _changed(self, inner: Field, point: Point, effort: Effort) -> np.ndarray:
        images = outputs_of(self._parts()).real(point, effort)

        def shifted(radii: int) -> np.ndarray:
            moved = dict(point)
            for (old, _), image in zip(self.mapping, images, strict=True):
                if not all(entry.is_finite() for entry in stacked([image])):
                    raise Unresolved(f"{old} has no real value")
                there = image if old.is_Matrix else image.mid() + radii * image.rad()
                moved[key(old)] = there.mid()
            return inner(moved, effort)

        if not (effort.far and effort.careful):
            return shifted(0)
        # Far from 1, an image may be within rounding of the end of its range.
        below, above = shifted(-4), shifted(4)
        return widened(below, above - below)


@dataclass(frozen=True)
class _PulledBack(_Derived):
    """`inner` is the information at the mapped point, where its parameters equal `images`."""

    params: tuple[sp.Basic, ...]
    images: tuple[sp.Basic, ...]
    then = ", then a numerical Jacobian"

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        slopes = jacobian(field(self.images), list(map(key, self.params)), point, effort)
        return slopes.T @ self._finite_inner(point, effort) @ slopes


@dataclass(frozen=True)
class _Bound(_Derived, Tensor):
    """The rows `own` belong to `targets`, and those of `inner` to `params`.

    The parameters move only in the directions that leave the `gaps` as they are.
    """

    own: Rows
    params: Rows
    targets: tuple[sp.Basic, ...]
    gaps: tuple[sp.Basic, ...] = ()
    then = ", then a numerical inverse"

    def rows(self) -> Rows:
        return self.own

    def _parts(self) -> Sequence[sp.Basic]:
        return (*self.targets, *self.gaps)

    def along(self, point: Point, ways: Sequence[Direction], effort: Effort) -> np.ndarray:
        units = self.params.units(point, effort)
        slopes = self.params.slopes(*field_near(self.targets, point, effort), units, effort)
        information = self._finite_inner(point, effort)
        if self.gaps:
            free = _null_space(self.params.slopes(field(self.gaps), point, units, effort))
            slopes, information = slopes @ free, free.T @ information @ free
        return _sandwich(as_rows(ways) @ slopes, information)


@dataclass(frozen=True)
class Stiffened(_Derived):
    """An information plus FᵀF, for the slopes F of the `gaps`. Its rank is that under them."""

    params: Rows
    gaps: tuple[sp.Basic, ...]

    def _parts(self) -> Sequence[sp.Basic]:
        return self.gaps

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        units = self.params.units(point, effort)
        slopes = self.params.slopes(field(self.gaps), point, units, effort)
        return self.inner.whole(point, effort) + slopes.T @ slopes


def _null_space(matrix: np.ndarray) -> np.ndarray:
    """Its basis as columns, for independent rows."""
    basis = np.eye(matrix.shape[1], dtype=int).astype(object) * arb(1)
    for row in matrix:
        along = row @ basis
        pivot = max(range(len(along)), key=lambda k: along[k].abs_lower(), default=None)
        if pivot is None or along[pivot].contains(0):
            raise Unresolved("the constraints are dependent")
        basis = np.delete(basis - np.outer(basis[:, pivot], along / along[pivot]), pivot, axis=1)
    return basis


def _certainty(pivot: arb) -> float:
    return pivot.rel_accuracy_bits() if pivot > 0 else -math.inf


def _sandwich(slopes: np.ndarray, information: np.ndarray) -> np.ndarray:
    """G I⁻ Gᵀ by symmetric elimination, which passes over the pivots that vanish."""
    bound = np.full((len(slopes), len(slopes)), arb(0), dtype=object)
    while len(information):
        index = max(range(len(information)), key=lambda i: _certainty(information[i, i]))
        if not (pivot := information[index, index]) > 0:
            break
        rest = np.delete(np.arange(len(information)), index)
        row, column = information[[index]][:, rest], slopes[:, [index]]
        bound = bound + column * (column.T / pivot)
        slopes = slopes[:, rest] - column * (row / pivot)
        information = information[np.ix_(rest, rest)] - row.T * (row / pivot)
    if not all(entry.contains(0) for entry in slopes.flat):
        raise Unresolved("the information is singular to the accuracy reached")
    return bound


@dataclass(frozen=True)
class _OverIndex(_Derived):
    index: Variable
    sequences: tuple[sp.Symbol, ...]

    @property
    def route(self) -> str:
        return f"{self.inner.route}, added over {self.index.symbol}"

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        return over_index(self.inner.whole, self.index, self.sequences, point, effort)


@dataclass(frozen=True)
class RootDeterminant(_Derived):
    then = ", then a numerical determinant"

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        return np.array([[arb_mat(self.inner.whole(point, effort).tolist()).det().sqrt()]])


@dataclass(frozen=True)
class OrthogonalSlopes(Reference):
    """A function is orthogonal to the parameter `kept` when its slopes are as the other's row."""

    information: Reference
    params: tuple[sp.Basic, ...]
    kept: int

    @property
    def route(self) -> str:
        return f"{self.information.route}, against the formula's numerical slopes"

    def _ratios(self, row: np.ndarray) -> np.ndarray:
        return np.array([[row[self.kept], row[1 - self.kept]]]) / row[1 - self.kept]

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        return self._ratios(self.information.whole(point, effort)[1 - self.kept])

    def measured(self, formula: Field, point: Point, effort: Effort) -> np.ndarray:
        return self._ratios(jacobian(formula, list(map(key, self.params)), point, effort)[0])


def value_of(expr: sp.Basic, route: str = "direct evaluation") -> Reference:
    """The value of a scalar or a matrix, in which integrals, sums and derivatives may stand."""
    return _Value(expr, route)


def added_over(one: Reference, index: Variable, sequences: Sequence[sp.Symbol]) -> Reference:
    """The sum over the index of the reference for one observation."""
    return _OverIndex(one, index, tuple(sequences))


def scaled(reference: Reference, factor: sp.Expr | int) -> Reference:
    return reference if factor == 1 else _Scaled(reference, sp.S(factor))


def substituted(reference: Reference, mapping: Mapping[sp.Basic, sp.Basic]) -> Reference:
    """The same value at the point where each old symbol equals its expression."""
    return _Substituted(reference, tuple((old, sp.S(new)) for old, new in mapping.items()))


def pulled_back(
    reference: Reference,
    mapping: Mapping[sp.Basic, sp.Basic],
    old_params: Sequence[sp.Basic],
    new_params: Sequence[sp.Basic],
) -> Reference:
    """Jᵀ I J, for scalars. An old parameter that is not in `mapping` stays itself, known or not."""
    new = {*map(key, new_params)}
    images = {old: sp.S(mapping.get(old, old)) for old in old_params}
    if isinstance(reference, Information):  # a known parameter may have infinite information
        images = {p: e for p, e in images.items() if new & {*map(key, e.free_symbols)}}
        reference = Information(replace(reference.law, params=tuple(images)))
    return _PulledBack(substituted(reference, mapping), tuple(new_params), tuple(images.values()))


def bound_from(
    information: Reference,
    params: Sequence[sp.Basic],
    targets: Sequence[sp.Basic],
    n: sp.Expr | int = 1,
    rows: Rows | None = None,
    constraints: Sequence[sp.Eq] = (),
) -> Reference:
    """G I⁻¹ Gᵀ / n, where G is the Jacobian of the targets, with a generalised inverse.

    `rows` lays the targets out, if some of them are symmetric matrices.
    """
    moved = information.rows() or Rows.of(params)
    own, gaps = rows or Rows.of(targets), tuple(map(gap_of, constraints))
    return scaled(_Bound(information, own, moved, tuple(targets), gaps), 1 / sp.S(n))
