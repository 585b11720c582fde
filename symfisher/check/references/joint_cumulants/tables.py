"""Joint cumulants in numbers: as listed, of an exponential family, and added or pulled back."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
import sympy as sp
from flint import arb

from symfisher.algebra.indices import Index
from symfisher.algebra.matrix.calculus import Coordinate
from symfisher.check.effort import Effort, Point
from symfisher.check.numbers.lattice import Steps, derivatives, lattice_at
from symfisher.check.numbers.lowering import outputs_of
from symfisher.check.numbers.rows import Rows, free_entries
from symfisher.check.reference import Reference
from symfisher.check.references.cumulants import DeclaredFamily, OfFamily
from symfisher.check.references.experiments import InEachRow
from symfisher.result import Result

Tensors = dict[Index, np.ndarray]  # by shape, with an axis over the free coordinates for each slot


@dataclass(frozen=True)
class Table(Reference):
    """Cumulants of the shapes of `indices`. In scalars, its value is a column of those."""

    own: Rows
    indices: tuple[Index, ...]

    @abstractmethod
    def tensors(self, point: Point, effort: Effort) -> Tensors: ...

    @property
    def shapes(self) -> list[Index]:
        return list(dict.fromkeys(index.shape for index in self.indices))

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        found, names = self.tensors(point, effort), self.own.names
        entries = (found[x.shape][tuple(map(names.index, x.slots))] for x in self.indices)
        return np.array([[entry] for entry in entries], dtype=object)


def filled(shape: Index, size: int, entry: Callable[[Index], arb]) -> np.ndarray:
    """From the entry for each index, in its one spelling by the numbers of the coordinates."""
    found = list(map(cache(entry), _spellings(shape, size)))
    return np.array(found, dtype=object).reshape([size] * len(shape.slots))


@cache
def _spellings(shape: Index, size: int) -> list[Index]:
    return [shape.filled(x).ordered()[0] for x in product(range(size), repeat=len(shape.slots))]


@dataclass(frozen=True)
class Listed(Table):
    """From a column. The cumulants that it leaves out must have no weight."""

    column: Reference

    @property
    def route(self) -> str:
        return self.column.route

    def sources(self) -> tuple[sp.Basic, ...]:
        return self.column.sources()

    def premises(self) -> tuple[tuple[Result, Reference], ...]:
        return self.column.premises()

    def tensors(self, point: Point, effort: Effort) -> Tensors:
        names, values = self.own.names, self.column.whole(point, effort).flat
        numbered = (x.filled(list(map(names.index, x.slots))).ordered()[0] for x in self.indices)
        known = dict(zip(numbered, values, strict=True))
        return {s: filled(s, len(names), lambda x: known.get(x, arb(0))) for s in self.shapes}


def as_table(reference: Reference, params: Sequence[sp.Basic], indices: Sequence[Index]) -> Table:
    return (
        reference
        if isinstance(reference, Table)
        else Listed(Rows.of(params), (*indices,), reference)
    )


@dataclass(frozen=True)
class OfCumulant(Table):
    """Differences of the cumulant function, at a canonical point that each block moves a little."""

    family: DeclaredFamily
    route = OfFamily.route

    def sources(self) -> tuple[sp.Basic, ...]:
        return OfFamily(self.family).sources()  # type: ignore[abstract]

    def tensors(self, point: Point, effort: Effort) -> Tensors:
        family, names = self.family, self.family.statistics.names
        point = family.inside(point, effort) | point
        order = max(
            len(s.slots) + sum(len(b) > 1 for b in s.blocks) + bool(s.under) for s in self.shapes
        )
        with lattice_at(self.own, point, effort, order) as lattice:
            effort.budget.spend(sum(lattice.size ** len(s.slots) for s in self.shapes) * 100)
            canonical = cache(lambda steps: family.canonical(lattice.at(steps), lattice.effort))

            @cache
            def value(start: Steps, *moves: tuple[Steps, bool]) -> arb:
                """A move that is damped acts only through its first power."""
                there = dict(canonical(start))
                for (steps, is_damped), name in product(moves, names):
                    shift = canonical(steps)[name] - canonical(())[name]
                    there[name] = there[name] + shift * lattice.step**is_damped
                return family.value(there, lattice.effort)

            def entry(index: Index) -> arb:
                damped = [len(block) > 1 or not index.blocks[1:] for block in index.blocks]

                def moved(start: Steps, *ends: Steps) -> arb:
                    moves = sorted(pair for pair in zip(ends, damped, strict=True) if pair[0])
                    return value(start, *moves)

                found = lattice.difference(moved, [index.under, *index.blocks])
                found /= lattice.step ** sum(damped)
                is_mean = not (index.under or index.blocks[1:])
                return found - lattice.difference(value, index.blocks) if is_mean else found

            # The information gives the scale of the errors, even if all the rest is 0.
            found = [filled(s, lattice.size, entry) for s in (Index.read("r,s"), *self.shapes)]
            return dict(zip(self.shapes, lattice.with_errors(found)[1:], strict=True))


@dataclass(frozen=True)
class PulledBack(Table):
    """The total over the rows of `each`, whose reference is a table about `coordinates`."""

    each: InEachRow
    coordinates: tuple[Coordinate, ...]

    @property
    def route(self) -> str:
        return f"{self.each.one.route}, then the chain rule in numbers"

    def sources(self) -> tuple[sp.Basic, ...]:
        return self.each.sources()

    def premises(self) -> tuple[tuple[Result, Reference], ...]:
        return self.each.premises()

    def tensors(self, point: Point, effort: Effort) -> Tensors:
        each, values = self.each, outputs_of(self.each.values)
        points = list(each.points(point, effort))

        def images(near: Point, finer: Effort) -> np.ndarray:
            found = values.real(near, finer)
            rows = (each.in_row(found, row) for row in range(len(points)))
            return each.free_in_rows(rows, self.coordinates)

        order = max(len(group) for s in self.shapes for group in s.groups)
        slopes = [
            np.split(x, len(points)) for x in derivatives(images, self.own, point, effort, order)
        ]
        size = slopes[1][0].shape[1]
        total = {s: np.full([size] * len(s.slots), arb(0), dtype=object) for s in self.shapes}
        assert isinstance(each.one, Table)
        for row, there in enumerate(points):
            old = each.one.tensors(there, effort)
            for shape, found in total.items():
                effort.budget.spend(found.size * len(slopes[0][0]))
                for term in shape.by_chain_rule():
                    found += _term(term, old, [x[row] for x in slopes])
        return total


def _term(term: Index, old: Tensors, slopes: Sequence[np.ndarray]) -> np.ndarray | int:
    """Each old axis gives way to the new ones of its group."""
    parent, slots = term.shape.ordered()
    groups = [term.slots[k] for k in slots]
    is_still = any(all(x.is_zero() for x in slopes[len(group)].flat) for group in groups)
    if is_still or (found := old.get(parent.shape)) is None:
        return 0
    for group in groups:
        found = np.tensordot(found, slopes[len(group)], (0, 0))
    return found.transpose(np.argsort([slot for group in groups for slot in group]))


def pulled_back(
    parent: Table, own: Rows, indices: Sequence[Index], values: dict[sp.Basic, sp.Basic]
) -> Table:
    """`values` has those of the parent's symbols that change."""
    coordinates = parent.own.coordinates
    whole = {c.symbol: c.symbol for c in coordinates} | values
    each = InEachRow(parent, tuple(whole), tuple(map(sp.S, whole.values())), sp.S.One)
    return PulledBack(own, tuple(indices), each, coordinates)


@dataclass(frozen=True)
class Added(Table):
    """Those of independent experiments, each with its size."""

    parts: tuple[tuple[Table, sp.Expr], ...]

    @property
    def route(self) -> str:
        return " and ".join(dict.fromkeys(part.route for part, _ in self.parts))

    def sources(self) -> tuple[sp.Basic, ...]:
        return tuple(x for part, _ in self.parts for x in part.sources())

    def premises(self) -> tuple[tuple[Result, Reference], ...]:
        return tuple(premise for part, _ in self.parts for premise in part.premises())

    def tensors(self, point: Point, effort: Effort) -> Tensors:
        units = self.own.units(point, effort)
        total = {s: np.full([len(units)] * len(s.slots), arb(0), dtype=object) for s in self.shapes}
        for part, size in self.parts:
            places = [self.own.names.index(name) for name in part.own.names]
            moves = free_entries(
                [[unit[k] for k in places] for unit in units], part.own.coordinates
            )
            own = [[x.is_zero() for x in column].index(False) for column in moves.T]
            (count,) = outputs_of((size,)).real(point, effort)
            for shape, found in part.tensors(point, effort).items():
                total[shape][np.ix_(*[own] * found.ndim)] += found * count
        return total
