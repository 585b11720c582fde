"""Means under a law: by quadrature, or by signed weights when there is no density."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import sympy as sp
from flint import arb, ctx
from numpy.typing import ArrayLike

from symfisher.algebra.scalar.long_numbers import NEVER
from symfisher.check.effort import Divergent, Effort, Field, Point, Unresolved, key
from symfisher.check.integrate.features import switches
from symfisher.check.integrate.grid import Grid
from symfisher.check.integrate.region import Integrator
from symfisher.check.numbers.derivatives import ChainRule
from symfisher.check.numbers.lowering import TapeLowering, evaluate
from symfisher.check.numbers.tape import Node, Outputs, Tape
from symfisher.check.points.sampler import DomainSampler, Draw
from symfisher.declare.records import Law

Means = Callable[[Point, Effort], list[arb]]

_FAR_OFF = (arb(2) ** 500, arb(2) ** 1000)
_MOST_ORDERS = 8  # of identities, shared between the parameters


def sources_of(law: Law) -> tuple[sp.Basic, ...]:
    """The expressions in which a law was declared."""
    return (law.density, *law.support.conditions, *law.domain.conditions)


@dataclass(frozen=True)
class _AtPointMass:
    """A test that fails all through a quadrature, even at a node that falls on the point."""

    test: sp.Basic
    cost = 1

    def __call__(self, effort: Effort) -> arb:
        return arb(effort.point_mass == self.test)


class Density:
    """A law on a tape, to which the quantities to be averaged are added."""

    def __init__(self, law: Law) -> None:
        self.law = law
        self.tape = Tape(key(symbol) for symbol in law.support.symbols)
        tests = {test: self.tape.apply(_AtPointMass(test)) for test in law.point_masses}
        self.lower = TapeLowering(self.tape, bound=tests)
        self.node = self.lower(law.density)
        if law.support.constraints:
            inside = self.lower(sp.And(*law.support.constraints))
            self.node = self.tape.apply("select", inside, self.node, self.tape.zero)
        self.axes = self.lower.axes(law.support.variables)
        self.rules = [ChainRule(self.tape, self.lower(param)) for param in law.params]

    @property
    def scores(self) -> list[Node]:
        return [rule.log_slope(self.node) for rule in self.rules]

    @property
    def hessian(self) -> np.ndarray:
        """The second derivatives of the log-density."""
        scores = self.scores
        return _symmetric(len(scores), lambda i, j: self.rules[j].slope(scores[i]))

    @property
    def has_moving_kink(self) -> bool:
        """If so, the mean of the Hessian is not minus the information."""
        kinks = filter(self.tape.is_observed, switches(self.tape, [self.node]))
        return any(map(self.movers, kinks))

    def movers(self, node: Node) -> list[Hashable]:
        """The parameters that a node depends on."""
        return [key(p) for p in self.law.params if self.tape.depends(node, self.lower(p))]

    def products(self, nodes: Sequence[Node]) -> np.ndarray:
        """The outer product."""
        return _symmetric(len(nodes), lambda i, j: self.tape.mul(nodes[i], nodes[j]))

    def region(self, quantities: Sequence[Node]) -> Integrator:
        """The mass, then the total of each quantity against the density."""
        weighted = [self.tape.mul(self.node, quantity) for quantity in quantities]
        return Integrator(self.tape, self.axes, [self.node, *weighted])

    def at_point_masses(self, nodes: Sequence[Node]) -> Callable[..., Iterator[list[arb]]]:
        """The values of the nodes at each point mass. The first of them is the density."""
        places, program = self.law.point_masses, Outputs(self.tape, nodes)

        def values(point: Point, effort: Effort) -> Iterator[list[arb]]:
            for test, place in places.items():
                xs = _FAR_OFF if place == NEVER else [evaluate(place, point, effort)]
                there = replace(effort, point_mass=test)
                rows = [program(point | {self.axes[0].name: x}, there) for x in xs]
                pairs = zip(rows[0], rows[-1], strict=True)
                if not rows[0][0].is_zero() and any(abs(b) > 1.1 * abs(a) for a, b in pairs):
                    raise Divergent("the quantity is infinite where the event never happens")
                yield rows[-1]

        return values

    def totals(self, quantities: Sequence[Node]) -> Means:
        """What the region gives, from the faster grid where that serves, and the point masses."""
        region = self.region(quantities)
        if self.law.point_masses:
            masses = self.at_point_masses([self.node, *quantities])

            def with_masses(point: Point, effort: Effort) -> list[arb]:
                found = (
                    [m, *(m * g for g in gs)] for m, *gs in masses(point, effort) if not m.is_zero()
                )
                return list(np.sum([region.integrate(point, effort), *found], axis=0))

            return with_masses
        if len(self.axes) == 1:
            return region.integrate
        grid = Grid(self.tape, region, self.node, quantities)

        def totals(point: Point, effort: Effort) -> list[arb]:
            if effort.on_grid:
                with suppress(Unresolved):
                    return grid.integrate(point, effort)
            return region.integrate(point, effort)

        return totals

    def identities(self, order: int) -> list[Node]:
        """1, then the derivatives of the density over the density, whose means are 0."""
        tape, latest = self.tape, [(0, self.tape.one)]
        found = [tape.one]
        for _ in range(1 if self.has_moving_kink else order):
            latest = [
                (j, tape.add(self.rules[j].slope(node), tape.mul(self.scores[j], node)))
                for first, node in latest
                for j in range(first, len(self.rules))
            ]
            found += [node for _, node in latest]
        return found

    def means(self, quantities: ArrayLike, order: int = 2) -> Field:
        """The mean of each node in an array.

        Without a density, the means must follow from identities, tried from this `order` up.
        """
        table = np.array(quantities, dtype=object)
        nodes = list(dict.fromkeys(table.flat))
        places = np.reshape(list(map(nodes.index, table.flat)), table.shape).astype(int)
        if self.law.has_density:
            means: Means = partial(self._over_mass, self.totals(nodes))
        else:
            means = _SignedWeights(self, nodes, order)
        return lambda point, effort: np.array(means(point, effort), dtype=object)[places]

    def _over_mass(self, integrate: Means, point: Point, effort: Effort) -> list[arb]:
        try:
            mass, *totals = integrate(point, effort)
        except Divergent as error:
            if effort.far and self.law.normalize:  # the size of a kernel says nothing
                raise Unresolved(*error.args) from error
            if not self.law.normalize:
                self._require_mass_within_reach(point, effort)
            raise
        if self.law.normalize:
            return [total / mass for total in totals]
        if not abs(mass - 1).abs_lower() < 16 * effort.tolerance:
            raise Unresolved("the quadrature did not find a mass of 1")
        return totals

    def _require_mass_within_reach(self, point: Point, effort: Effort) -> None:
        """The mass is 1, so if it seems to diverge as well, it only lies very far out."""
        try:
            self.totals([])(point, replace(effort, bits=8))
        except Divergent as error:
            raise Unresolved("the mass lies too far out") from error
        except Unresolved:
            return


def _symmetric(size: int, lower: Callable[[int, int], Node]) -> np.ndarray:
    rows = [[lower(max(i, j), min(i, j)) for j in range(size)] for i in range(size)]
    return np.array(rows, dtype=object).reshape(size, size)


class _SignedWeights:
    """Means that follow from E[1] = 1, E[score] = 0 and E[Hessian + score scoreᵀ] = 0.

    All weights on a few observations that meet these give such a quantity the same mean. It is
    found by elimination, which also shows when the identities leave the mean open.
    """

    def __init__(self, density: Density, quantities: Sequence[Node], order: int) -> None:
        self._density, self._quantities, self._order = density, quantities, order
        shared = _MOST_ORDERS // max(len(density.law.params), 1)
        self._highest = order if density.has_moving_kink else max(order, shared)
        self._programs: dict[int, Outputs] = {}
        self._sampler, self._drawn = DomainSampler(density.law.support), dict[int, Point]()
        support = density.law.support
        self._is_fixed = sp.Tuple(*support.conditions).free_symbols <= {*support.symbols}

    def __call__(self, point: Point, effort: Effort) -> list[arb]:
        for order in range(self._order, self._highest + 1):
            self._order = order  # what one point needed, the next will need too
            with ctx.workprec(2 * ctx.prec):
                left = self._reduced(order, point, effort)
            if all(value.is_finite() and value.contains(0) for row in left for value in row[:-1]):
                return [-row[-1] for row in left]
        raise Unresolved("the mean does not follow from E[score] = 0")

    def _reduced(self, order: int, point: Point, effort: Effort) -> list[list[arb]]:
        """A row for each quantity: what the identities leave of its values, and minus its mean."""
        if order not in self._programs:
            nodes = [*self._density.identities(order), *self._quantities]
            self._programs[order] = Outputs(self._density.tape, nodes)
        program = self._programs[order]
        count = len(program.outputs) - len(self._quantities)
        known = {name: x for name, x in point.items() if name not in self._sampler.names}
        seen = (known | self._observation(slot, known, effort) for slot in range(2 * count + 10))
        columns = [program(place, effort) for place in seen]
        columns = [column for column in columns if all(x.is_finite() for x in column)]
        if len(columns) <= count:
            raise Unresolved("the log-likelihood has no value at most observations")
        rows = [[*row, arb(i == 0)] for i, row in enumerate(zip(*columns, strict=True))]
        for index in range(count):
            _eliminate(rows[index], rows[index + 1 :])
        return rows[count:]

    def _observation(self, slot: int, known: Point, effort: Effort) -> Point:
        """A support that does not move is drawn from once, since that costs more than the rest."""
        if not (self._is_fixed and slot in self._drawn):
            point = self._sampler.draw(Draw(slot, 0, 1.2 + slot / 16), effort, known)
            self._drawn[slot] = {name: point[name] for name in self._sampler.names}
        return self._drawn[slot]


def _eliminate(pivot_row: list[arb], rows: list[list[arb]]) -> None:
    column = max(range(len(pivot_row) - 1), key=lambda j: pivot_row[j].abs_lower())
    if not pivot_row[column].contains(0):
        for row in rows:
            ratio = row[column] / pivot_row[column]
            row[:] = [a - ratio * b for a, b in zip(row, pivot_row, strict=True)]
    elif not pivot_row[-1].contains(0):  # an identity that follows from the others has 0 there
        raise Unresolved("the observations are lost in rounding beside their mean")
