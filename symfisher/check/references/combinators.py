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
from symfisher.check.effort import Divergent, Effort, Field, Point, Unresolved, key, widened
from symfisher.check.numbers.derivatives import jacobian
from symfisher.check.numbers.lowering import entries, field, outputs_of
from symfisher.check.numbers.matrices import stacked
from symfisher.check.numbers.results import over_index
from symfisher.check.numbers.rows import Direction, Rows, as_rows, unstacked
from symfisher.check.points.sampler import Draw
from symfisher.check.reference import Along, Reference, Tensor
from symfisher.check.references.laws import Information


@dataclass(frozen=True)
class _Value(Reference):
    expr: sp.Basic
    route: str = "direct evaluation"

    def sources(self) -> tuple[sp.Basic, ...]:
        return tuple(entries(self.expr).flat)

    def field(self) -> Field:
        return field(self.expr)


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

    def field(self) -> Field:
        fields = [(list(map(key, symbols)), part.whole()) for symbols, part in self.parts]
        combine = field(self.expr)

        def value(point: Point, effort: Effort) -> np.ndarray:
            found = dict(point)
            for names, part in fields:
                found.update(zip(names, part(point, effort).flat, strict=True))
            return combine(found, effort)

        return value


@dataclass(frozen=True)
class _Derived(Reference):
    """A reference that rests on `inner`, and on the expressions that `_parts` gives."""

    inner: Reference
    then = ""

    @property
    def route(self) -> str:
        return self.inner.route + self.then

    def _parts(self) -> Sequence[sp.Basic]:
        return ()

    def sources(self) -> tuple[sp.Basic, ...]:
        return (*found, *self._parts()) if (found := self.inner.sources()) else ()

    def seed(self, draw: Draw, effort: Effort) -> Point:
        return self.inner.seed(draw, effort)


@dataclass(frozen=True)
class _Entrywise(_Derived):
    """A reference that changes each entry of `inner` alike, and so keeps its layout."""

    @abstractmethod
    def _changed(self, inner: Field) -> Field: ...

    def field(self) -> Field:
        return self._changed(self.inner.field())

    def whole(self) -> Field:
        return self._changed(self.inner.whole())

    def measured(self, formula: Field) -> Field:
        return self.inner.measured(formula)

    def rows(self) -> Rows | None:
        return self.inner.rows()

    @property
    def is_variance(self) -> bool:
        return self.inner.is_variance


@dataclass(frozen=True)
class _Scaled(_Entrywise):
    factor: sp.Expr

    def total(self) -> Reference | None:
        return self.inner.total()

    def _changed(self, inner: Field) -> Field:
        factor = field(self.factor)
        return lambda point, effort: inner(point, effort) * factor(point, effort)


@dataclass(frozen=True)
class _Substituted(_Entrywise):
    mapping: tuple[tuple[sp.Basic, sp.Basic], ...]

    def _parts(self) -> Sequence[sp.Basic]:
        return [new for _, new in self.mapping]

    def seed(self, draw: Draw, effort: Effort) -> Point:
        replaced = {key(old) for old, new in self.mapping if old != new}
        return {k: v for k, v in self.inner.seed(draw, effort).items() if k not in replaced}

    def _changed(self, inner: Field) -> Field:
        images = outputs_of(tuple(self._parts()))

        def at_images(point: Point, effort: Effort, radii: int) -> np.ndarray:
            moved = dict(point)
            for (old, _), image in zip(self.mapping, images.real(point, effort), strict=True):
                if not all(entry.is_finite() for entry in stacked([image])):
                    raise Unresolved(f"{old} has no real value")
                shifted = image if old.is_Matrix else image.mid() + radii * image.rad()
                moved[key(old)] = shifted.mid()
            return inner(moved, effort)

        def value(point: Point, effort: Effort) -> np.ndarray:
            if not (effort.far and effort.careful):
                return at_images(point, effort, 0)
            # Far from 1, an image may be within rounding of the end of its range.
            below, above = (at_images(point, effort, radii) for radii in (-4, 4))
            return widened(below, above - below)

        return value


@dataclass(frozen=True)
class _OfVariance(_Derived, Tensor):
    """A matrix over the rows `own`, which is a function of the whole of `inner`."""

    own: Rows

    @property
    def is_variance(self) -> bool:
        return self.inner.is_variance

    def rows(self) -> Rows:
        return self.own

    def _finite_inner(self) -> Field:
        """An infinite entry need not make what is made of it infinite."""
        inner = self.inner.whole()

        def value(point: Point, effort: Effort) -> np.ndarray:
            try:
                return inner(point, effort)
            except Divergent as error:
                raise Unresolved(*error.args) from error

        return value


@dataclass(frozen=True)
class _PulledBack(_OfVariance):
    """`inner` is the information about `old` at the mapped point, where they equal `images`."""

    old: Rows
    images: tuple[sp.Basic, ...]
    then = ", then a numerical Jacobian"

    def along(self) -> Along:
        inner, images, values = self._finite_inner(), field(self.images), outputs_of(self.images)

        def value(point: Point, directions: Sequence[Direction], effort: Effort) -> np.ndarray:
            slopes = self.own.slopes(images, point, directions, effort)
            if not self.old.is_scalar:
                likes, zeros = values(point, effort), self.old.zeros(point, effort)
                moves = [self.old.free_entries(unstacked(x, likes), zeros) for x in slopes.T]
                slopes = np.array(moves, dtype=object).T
            return slopes.T @ inner(point, effort) @ slopes

        return value


@dataclass(frozen=True)
class _Bound(_OfVariance):
    params: Rows
    targets: tuple[sp.Basic, ...]
    then = ", then a numerical inverse"

    def _parts(self) -> Sequence[sp.Basic]:
        return self.targets

    def along(self) -> Along:
        inner, targets = self._finite_inner(), field(self.targets)

        def value(point: Point, directions: Sequence[Direction], effort: Effort) -> np.ndarray:
            slopes = self.params.slopes(targets, point, self.params.units(point, effort), effort)
            return _sandwich(as_rows(directions) @ slopes, inner(point, effort))

        return value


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
class _OverIndex(Reference):
    inner: Reference
    index: Variable
    sequences: tuple[sp.Symbol, ...]

    @property
    def route(self) -> str:
        return f"{self.inner.route}, added over {self.index.symbol}"

    def sources(self) -> tuple[sp.Basic, ...]:
        return self.inner.sources()

    def field(self) -> Field:
        return over_index(self.inner.field(), self.index, self.sequences)


@dataclass(frozen=True)
class RootDeterminant(_Derived):
    then = ", then a numerical determinant"

    def field(self) -> Field:
        matrix = self.inner.whole()
        return lambda point, effort: np.array(
            [[arb_mat(matrix(point, effort).tolist()).det().sqrt()]]
        )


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

    def field(self) -> Field:
        matrix = self.information.whole()
        return lambda point, effort: self._ratios(matrix(point, effort)[1 - self.kept])

    def measured(self, formula: Field) -> Field:
        names = [key(param) for param in self.params]
        return lambda point, effort: self._ratios(jacobian(formula, names, point, effort)[0])


def value_of(expr: sp.Basic, route: str = "direct evaluation") -> Reference:
    """The value of a scalar or a matrix, in which integrals, sums and derivatives may stand."""
    return _Value(expr, route)


def integral_of(integrand: sp.Basic, *over: tuple[sp.Symbol, sp.Basic, sp.Basic]) -> Reference:
    """The integral of a scalar, or of each entry of a matrix, over ranges as SymPy writes them."""
    table = sp.ImmutableMatrix(entries(integrand).tolist())
    return value_of(table.applyfunc(lambda entry: sp.Integral(entry, *over)), "quadrature")


def scaled(reference: Reference, factor: sp.Expr | int) -> Reference:
    return reference if factor == 1 else _Scaled(reference, sp.S(factor))


def added_over(one: Reference, index: Variable, sequences: Sequence[sp.Symbol]) -> Reference:
    """The sum over the index of the reference for one observation."""
    return _OverIndex(one, index, tuple(sequences))


def substituted(reference: Reference, mapping: Mapping[sp.Basic, sp.Basic]) -> Reference:
    """The same value at the point where each old symbol equals its expression."""
    return _Substituted(reference, tuple((old, sp.S(new)) for old, new in mapping.items()))


def pulled_back(
    reference: Reference,
    mapping: Mapping[sp.Basic, sp.Basic],
    old_params: Sequence[sp.Basic],
    new_params: Sequence[sp.Basic] | Rows,
) -> Reference:
    """Jᵀ I J. An old parameter that is not in `mapping` stays itself, known or not."""
    new = new_params if isinstance(new_params, Rows) else Rows.of(new_params)
    images = {old: sp.S(mapping.get(old, old)) for old in old_params}
    if isinstance(reference, Information):  # a known parameter may have infinite information
        images = {p: e for p, e in images.items() if {*new.names} & {*map(key, e.free_symbols)}}
        reference = Information(replace(reference.law, params=tuple(images)))
    old = reference.rows() or Rows.of(images)
    return _PulledBack(substituted(reference, mapping), new, old, tuple(images.values()))


def bound_from(
    information: Reference,
    params: Sequence[sp.Basic],
    targets: Sequence[sp.Basic],
    n: sp.Expr | int = 1,
    rows: Rows | None = None,
) -> Reference:
    """G I⁻¹ Gᵀ / n, where G is the Jacobian of the targets, with a generalised inverse.

    `rows` lays the targets out, if some of them are symmetric matrices.
    """
    moved = information.rows() or Rows.of(params)
    return scaled(_Bound(information, rows or Rows.of(targets), moved, tuple(targets)), 1 / sp.S(n))
