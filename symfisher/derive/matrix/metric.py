"""An information in vectors, matrices and scalars, whatever model it comes from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.calculus import Coordinate
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.matrix.traces import STRUCTURE_RULES
from symfisher.algebra.matrix.words import Words
from symfisher.algebra.records import replace_symbols
from symfisher.derive.matrix.definitions import auxiliary_domain, defined_symbols, names, needed
from symfisher.derive.shapes import label
from symfisher.result import Definition, Result, Step


@dataclass(frozen=True)
class Metric:
    """`information` is a bilinear form in the directions of the parameters."""

    domain: Domain
    information: Form
    conditions: tuple[sp.Basic, ...] = ()
    where: tuple[Definition, ...] = ()
    steps: tuple[Step, ...] = ()

    @property
    def coordinates(self) -> tuple[Coordinate, ...]:
        return self.information.coordinates

    @property
    def params(self) -> tuple[sp.Basic, ...]:
        return tuple(coordinate.symbol for coordinate in self.coordinates)

    @property
    def symbols(self) -> list[sp.Basic]:
        return [*self.domain.symbols, *defined_symbols(self.where)]

    @property
    def known_inverse(self) -> Form | None:
        """The inverse of the information, where it takes no elimination."""
        return None

    @cached_property
    def words(self) -> Words:
        return Words(self.domain + auxiliary_domain(self.where), STRUCTURE_RULES)

    def result(self, expr: sp.Basic, *steps: Step) -> Result:
        where = needed(self.where, expr, *self.conditions)
        return Result(expr, self.domain, self.conditions, where, self.steps + steps)

    def at(self, values: Mapping[sp.Basic, sp.Basic]) -> Self:
        """With symbols replaced in all that is a function of the parameters."""
        return replace(
            self,
            information=replace(self.information, expr=self.information.expr.xreplace(values)),
            conditions=replace_symbols(self.conditions, values),
            where=replace_symbols(self.where, values),
        )

    def within(self, domain: Domain) -> Self:
        """Over a domain with other symbols. Auxiliary symbols give way to their names."""
        taken = {symbol.name for symbol in domain.symbols}
        fresh = names("tau omega zeta", [*domain.symbols, *self.symbols])
        clashing = [symbol for symbol in defined_symbols(self.where) if symbol.name in taken]
        renamed = {symbol: label(next(fresh), symbol) for symbol in clashing}
        return replace(self.at(renamed) if renamed else self, domain=domain)
