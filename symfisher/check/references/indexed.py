"""The reference for a total over an index, and the test of a density late in a design."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product

import sympy as sp
from flint import ctx

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.probe import value_at
from symfisher.check.declarations.validity import PRECISION, require_sign
from symfisher.check.effort import Field, Unresolved
from symfisher.check.integrate.means import Density
from symfisher.check.numbers.results import over_index
from symfisher.check.points.far import FarPoints
from symfisher.check.points.sampler import Sampler
from symfisher.check.reference import Reference
from symfisher.declare.records import Law

_LATE_SIZES = (40, 1000, 10**6)


def require_late_densities(law: Law, index: Variable, conditions: Sequence[sp.Basic]) -> None:
    """Refuse a density that turns negative in a long design, where the conditions hold."""
    ends = sp.Tuple(index.lower, index.upper)
    if not law.has_density or not ends.free_symbols:
        return
    for size, end in product(_LATE_SIZES, (end for end in ends if end.free_symbols)):
        at = {s: sp.Integer(size) for s in ends.free_symbols}
        at[index.symbol] = end.xreplace(at)
        rough = {symbol: sp.Float(value) for symbol, value in at.items()}
        if any(value_at(c.gts - c.lts, rough) < 0 for c in conditions if c.rel_op != "!="):
            continue
        variables = (
            Variable(v.symbol, at[v.symbol], at[v.symbol], True, True, True)
            if v.symbol in at
            else v
            for v in law.domain.variables
        )
        stated = (*law.domain.conditions, *conditions)
        late = replace(law, domain=Domain(tuple(variables), stated))
        with ctx.workprec(PRECISION), suppress(Unresolved):
            require_sign(Density(late), FarPoints(Sampler(late.domain), ()))


@dataclass(frozen=True)
class Total(Reference):
    """The sum over the index of the reference for one observation."""

    one: Reference
    index: Variable
    sequences: tuple[sp.Symbol, ...]

    @property
    def route(self) -> str:
        return f"{self.one.route}, added over {self.index.symbol}"

    def sources(self) -> tuple[sp.Basic, ...]:
        return self.one.sources()

    def field(self) -> Field:
        return over_index(self.one.field(), self.index, self.sequences)
