"""The joint cumulants of a law, by quadrature of the products of its derivatives."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from random import Random

import numpy as np
import sympy as sp
from flint import arb

from symfisher.algebra.domain import Domain
from symfisher.algebra.indices import Block, Index, partitions
from symfisher.algebra.names import internal_name
from symfisher.algebra.records import replace_symbols
from symfisher.check.effort import Effort, Field, Point
from symfisher.check.integrate.means import Density
from symfisher.check.numbers.tape import Node
from symfisher.check.reference import Reference
from symfisher.check.references.combinators import substituted
from symfisher.check.references.laws import Average

_MOST_ENTRIES = 60


@dataclass(frozen=True)
class OfDensity(Average):
    """A column of cumulants, from the moments of the derivatives as they are defined."""

    indices: tuple[Index, ...] = ()
    averaged = "products of the derivatives of the log-density"

    def whole(self, point: Point, effort: Effort) -> np.ndarray:
        return super().value(point, effort)

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        return self._sketch[0].whole(point, effort) if self._sketch else self.whole(point, effort)

    def measured(self, formula: Field, point: Point, effort: Effort) -> np.ndarray:
        found = formula(point, effort)
        return self._sketch[1] @ found if self._sketch else found

    @cached_property
    def _sketch(self) -> tuple[Reference, np.ndarray] | None:
        """Many cumulants are compared in one row for each shape, with seeded directions.

        This is the reference for those, and the weight that each row gives to each cumulant.
        """
        law, shapes = self.law, list(dict.fromkeys(index.shape for index in self.indices))
        names, places = [p.name for p in law.params], {x: k for k, x in enumerate(self.indices)}
        if len(places) <= _MOST_ENTRIES or any(
            x not in places for s in shapes for x in s.over(names)
        ):
            return None
        random, count = Random(0), max(len(shape.groups) for shape in shapes)
        steps = [sp.Symbol(internal_name(f"t{k}"), real=True) for k in range(count)]
        ways = {t.name: {x: random.randint(16, 64) for x in names} for t in steps}
        moved = {p: p + sum(t * ways[t.name][p.name] for t in steps) for p in law.params}
        support = Domain(
            tuple(v.substituted(moved) for v in law.support.variables),
            replace_symbols(law.support.constraints, moved),
        )
        along = [
            s.filled([steps[k].name for k, own in enumerate(s.groups) for _ in own]) for s in shapes
        ]
        weights = np.zeros((len(shapes), len(places)), dtype=object)
        for row, index in zip(weights, along, strict=True):
            for own in product(names, repeat=len(index.slots)):
                weight = math.prod(ways[t][x] for t, x in zip(index.slots, own, strict=True))
                row[places[index.filled(own).ordered()[0]]] += weight
        law = replace(
            law, density=law.density.xreplace(moved), support=support, params=tuple(steps)
        )
        return substituted(OfDensity(law, indices=tuple(along)), dict.fromkeys(steps, 0)), weights

    def _field_of(self, density: Density) -> Field:
        rules = {p.name: rule for p, rule in zip(self.law.params, density.rules, strict=True)}

        def slope(block: Block) -> Node:
            rule = rules[block[-1]]
            return rule.slope(slope(block[:-1])) if block[1:] else rule.log_slope(density.node)

        asked: dict[tuple[Block, ...], int] = {}
        self._column(lambda blocks: asked.setdefault(blocks, 1))
        nodes = [density.tape.mul(*map(slope, blocks)) for blocks in asked]
        means = density.means(nodes, order=max(len(index.slots) for index in self.indices))

        def value(point: Point, effort: Effort) -> np.ndarray:
            return self._column(dict(zip(asked, means(point, effort), strict=True)).__getitem__)

        return value

    def _column(self, moment: Callable[[tuple[Block, ...]], arb | int]) -> np.ndarray:
        @cache
        def cumulant(blocks: tuple[Block, ...]) -> arb | int:
            ways = (way for way in partitions(blocks) if way[1:])
            return moment(blocks) - sum(math.prod(map(cumulant, way)) for way in ways)

        def entry(blocks: tuple[Block, ...]) -> arb | int:
            if blocks[1:] or not self.law.normalize:
                return cumulant(tuple(sorted(blocks)))
            return -sum(entry(way) for way in partitions(blocks[0]) if way[1:])

        totals = (sum(entry(x.blocks) for x in index.without_under()) for index in self.indices)
        return np.array([[total] for total in totals], dtype=object)
