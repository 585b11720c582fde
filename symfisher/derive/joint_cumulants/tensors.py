"""Tensors over the parameters, which contract exactly if they can, and else in named parts."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain, product, repeat
from operator import add
from typing import Any

import sympy as sp

from symfisher.algebra.matrix.calculus import Coordinate
from symfisher.algebra.matrix.multilinear import direction
from symfisher.algebra.matrix.nodes import Direction
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.tidy import length
from symfisher.derive.joint_cumulants.arithmetic import Arithmetic, Exact, InParts, Place
from symfisher.derive.joint_cumulants.naming import with_named_repeats
from symfisher.derive.matrix.definitions import needed
from symfisher.result import Result

Entries = Mapping[Place, sp.Expr]  # whose directions are marked with the number of their axis

_LONGEST_PLAIN = 160


@dataclass(frozen=True)
class Tensor:
    """It has a letter for each axis, and an entry for each coordinate of each, unless that is 0.

    A product adds over the letters that both factors have. Calling a tensor gives it new letters.
    """

    axes: str
    entries: Mapping[Place, Any]
    arithmetic: Arithmetic

    def __call__(self, axes: str) -> Tensor:
        pairs = list(zip(self.axes, axes, strict=False))
        entries = {
            place: self.arithmetic.renamed(x, self._directions(place, pairs))
            for place, x in self.entries.items()
        }
        return replace(self, axes=axes, entries=entries)

    def __add__(self, other: Tensor) -> Tensor:
        order = [other.axes.index(axis) for axis in self.axes]
        turned = ((tuple(place[k] for k in order), x) for place, x in other.entries.items())
        return self._gathered(self.axes, (*self.entries.items(), *turned))

    def __sub__(self, other: Tensor) -> Tensor:
        return self + other * -1

    def __truediv__(self, other: Tensor | int) -> Tensor:
        """A tensor that divides has no axes."""
        if not isinstance(other, Tensor):
            return self * sp.Rational(1, other)
        return self * other._mapped(lambda _, x: self.arithmetic.reciprocal(x))

    def __mul__(self, other: Tensor | sp.Rational | int) -> Tensor:
        arithmetic = self.arithmetic
        if not isinstance(other, Tensor):
            other = Tensor("", {(): arithmetic.of(sp.S(other))}, arithmetic)
        shared = [axis for axis in self.axes if axis in other.axes]
        other = other("".join(x.upper() if x in shared else x for x in other.axes))
        mine, theirs = ([t.axes.lower().index(x) for x in shared] for t in (self, other))
        left, right = (
            [k for k, x in enumerate(t.axes.lower()) if x not in shared] for t in (self, other)
        )
        partners: dict[Place, list[tuple[Place, Any]]] = {}
        for place, y in other.entries.items():
            partners.setdefault(_at(place, theirs), []).append((_at(place, right), y))
        terms = []
        for place, x in self.entries.items():
            pairs = self._directions(_at(place, mine), [(a, a.upper()) for a in shared])
            for rest, y in partners.get(_at(place, mine), ()):
                terms.append((_at(place, left) + rest, arithmetic.traced(x * y, pairs)))
        return self._gathered("".join(_at(self.axes, left) + _at(other.axes, right)), terms)

    def symmetrised(self, *swaps: str) -> Tensor:
        """The average over each exchange in turn, which maps its letters to their reverse."""

        def averaged(tensor: Tensor, swap: str) -> Tensor:
            return (tensor + tensor(tensor.axes.translate(str.maketrans(swap, swap[::-1])))) / 2

        return reduce(averaged, swaps, self)

    def named(self, stem: str) -> Tensor:
        """With a name for each long coefficient."""
        return self._mapped(lambda place, x: self.arithmetic.named(x, stem, place))

    def in_blocks(self, stem: str) -> Tensor:
        """With a name for each block of a vector or a matrix."""

        def block(place: Place, x: Any) -> Any:
            steps = self._directions(place, list(zip(self.axes, self.axes, strict=True)))
            return self.arithmetic.block(x, stem, place, list(steps))

        return self._mapped(block)

    def over_entries(self) -> Tensor:
        """Added over the free index of the entry of a vector."""
        return self._mapped(lambda _, x: self.arithmetic.over_entries(x))

    def components(self) -> list[Tensor]:
        """Each entry by itself, with the last axis running fastest."""
        places = product(range(len(self.arithmetic.coordinates)), repeat=len(self.axes))
        own = ([((), self.entries[p])] if p in self.entries else [] for p in places)
        return [self._gathered("", terms) for terms in own]

    @property
    def expr(self) -> sp.Expr:
        """The value of one that has no axes."""
        return self.arithmetic.expr(self.entries[()]) if self.entries else sp.S.Zero

    def _mapped(self, change: Callable[[Place, Any], Any]) -> Tensor:
        return self._gathered(
            self.axes, ((p, change(p, x)) for p, x in sorted(self.entries.items()))
        )

    def _gathered(self, axes: str, terms: Iterable[tuple[Place, Any]]) -> Tensor:
        groups: dict[Place, list[Any]] = {}
        for place, x in terms:
            groups.setdefault(place, []).append(x)
        totals = ((place, reduce(add, xs)) for place, xs in groups.items())
        return Tensor(axes, {p: self.arithmetic.kept(x) for p, x in totals if x}, self.arithmetic)

    def _directions(
        self, place: Place, pairs: Sequence[tuple[str, str]]
    ) -> dict[sp.Basic, sp.Basic]:
        """For each vector or matrix in this place, its direction under one letter and another."""
        own = (self.arithmetic.coordinates[k] for k in place)
        return {
            direction(c, first): direction(c, second)
            for c, (first, second) in zip(own, pairs, strict=True)
            if c.symbol.is_Matrix
        }


def _at(values: Sequence[Any], places: Sequence[int]) -> tuple[Any, ...]:
    return tuple(values[k] for k in places)


Contraction = Callable[..., Sequence[Tensor]]


def contracted(
    contraction: Contraction,
    inputs: Sequence[Entries],
    coordinates: Sequence[Coordinate],
    setting: Result,
    probes: Sequence[sp.Basic] = (),
) -> Result:
    """The values that a function of tensors gives, as a tuple. `setting` has their symbols.

    A value that is linear in a direction, which is its entry of `probes`, becomes its gradient.
    """

    def run(arithmetic: Arithmetic) -> Result:
        def tensor(entries: Entries) -> Tensor:
            values = {place: arithmetic.of(x) for place, x in entries.items() if x != 0}
            return Tensor("0123"[: len(next(iter(entries), ()))], values, arithmetic)

        found = zip(
            contraction(*map(tensor, inputs)), chain(probes, repeat(sp.S.One)), strict=False
        )
        values = [arithmetic.shortest(x.expr, probe) for x, probe in found]
        where = needed([*setting.where, *arithmetic.aliases], *values, *setting.conditions)
        return with_named_repeats(replace(setting, expr=sp.Tuple(*values), where=where))

    exprs, found = [x for entries in inputs for x in entries.values()], list[Result]()
    if not sp.Tuple(*exprs).has(Direction):
        with suppress(TooLargeError):
            found.append(run(Exact(coordinates, setting, exprs)))
    if not found or any(length(x) > _LONGEST_PLAIN for x in found[0].expr):
        found.append(run(InParts(coordinates, setting)))
    return min(found, key=lambda result: length(result.written))
