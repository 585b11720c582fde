"""What every group of questions needs of a model."""

from __future__ import annotations

import sympy as sp

from symfisher.algebra.matrix.blocks import layout_for
from symfisher.declare import Scope
from symfisher.model.claims import Claim
from symfisher.model.formulas.formula import Formula, checked
from symfisher.model.reading.arguments import Input, listed, with_symbols_of
from symfisher.model.sources.base import Source
from symfisher.public import Public
from symfisher.result import About, Declaration, Quantity


class Questions(Public):
    """A part of `Model`."""

    _source: Source
    _line: Declaration = ()  # only shown: how a segment of scalars lies in its parent

    @property
    def _scope(self) -> Scope:
        return self._source.scope

    @property
    def _declaration(self) -> Declaration:
        return (*self._source.declaration, *self._line)

    def _with_given(self, given: Input, *sources: Input) -> Scope:
        return self._scope.with_given(
            given, [part for source in sources for part in listed(source)]
        )

    def _for_targets(self, given: Input, *sources: Input) -> Scope:
        parts = [part for source in sources for part in listed(source)]
        return with_symbols_of(self._scope.with_given(given), parts).including(*parts)

    def _checked(
        self,
        claim: Claim,
        scope: Scope,
        quantity: Quantity,
        of: sp.Basic | None = None,
        size: sp.Expr | None = None,
        more: Declaration = (),
    ) -> Formula:
        return checked(claim, scope, About(quantity, of, size, (*self._declaration, *more)))


def valid_coordinates(coordinates: str) -> str:
    layout_for(coordinates, "short", "vech")
    return coordinates
