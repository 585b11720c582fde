"""What a regression consists of, and how a formula for one observation gets to its rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import sympy as sp

from symfisher.algebra.matrix.bindings import Bindings
from symfisher.algebra.matrix.calculus import Coordinate, coordinates_of
from symfisher.check.references.experiments import InEachRow
from symfisher.declare import Scope
from symfisher.derive.regression import Rowwise, column_of, varies
from symfisher.model.claims import Claim
from symfisher.model.sources.base import Source, Values


class Carried(NamedTuple):
    """The claim for one observation, its derivation and its reference by row, in general form."""

    one: Claim
    rows: Rowwise
    each: InEachRow
    bindings: Bindings


@dataclass(frozen=True)
class Design:
    """`values` gives symbols of `base` at a general row. Its other symbols are those of `scope`.

    `arrays` are the matrices of numbers that were given for known symbols.
    """

    scope: Scope
    base: Source
    values: dict[sp.Basic, sp.Basic]
    size: sp.Expr
    arrays: dict[sp.Basic, sp.Basic]

    def coordinates(self, bindings: Bindings) -> tuple[Coordinate, ...]:
        return coordinates_of(*bindings.to_symbols((self.scope.params, self.scope.domain)))

    def carried(self, one: Claim, scope: Scope, more: Values | None = None) -> Carried:
        """`more` has values for the symbols that only this claim has."""
        named = {s.name: x for s, x in (self.values | dict(more or {})).items()}
        bindings = (one.bindings or Bindings()).allow_for(*named.values())
        bindings = replace(bindings, values={**bindings.values, **self.arrays})
        one = bindings.resize(one) if one.bindings else one
        size = bindings.to_symbols(sp.Identity(self.size)).rows
        symbols = one.result.domain.symbols
        values = {s: bindings.to_symbols(named[s.name]) for s in symbols if s.name in named}
        every = (values.get(s, s) for s in symbols)
        columns = tuple(column_of(x, size) if varies(x) else x for x in every)
        rows = Rowwise(one.result, values, bindings.to_symbols(scope.domain), size)
        return Carried(one, rows, InEachRow(one.reference, symbols, columns, size), bindings)
