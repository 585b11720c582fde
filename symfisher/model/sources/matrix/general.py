"""An information in general form, with symbols for large sizes and for matrices of numbers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import sympy as sp

from symfisher.algebra.matrix.bindings import Bindings
from symfisher.algebra.matrix.blocks import Blocks
from symfisher.check import Reference, Rows
from symfisher.declare import Scope
from symfisher.derive.matrix.metric import Metric
from symfisher.model.claims import Claim, described, without_exact
from symfisher.result import Result


@dataclass(frozen=True)
class General(ABC):
    """`scope` has the symbols as declared, and `bindings` leads from them to those of `family`."""

    scope: Scope
    family: Metric
    bindings: Bindings

    @abstractmethod
    def reference(self, rows: Rows) -> Reference:
        """That of the information about these free coordinates, while the others stay still."""

    @property
    def blank(self) -> Result:
        """A result without a formula, which says where the family is to be tried."""
        return described(self.family.result(sp.S.Zero), self.scope)

    def provided(self, *conditions: sp.Basic) -> Self:
        """With more conditions, in general form, for what is derived from the family."""
        stated = tuple(dict.fromkeys((*self.family.conditions, *conditions)))
        return replace(self, family=replace(self.family, conditions=stated))

    def allow_for(self, *exprs: sp.Basic) -> Self:
        """With size symbols that suit these expressions too."""
        bindings = self.bindings.allow_for(*exprs)
        if bindings == self.bindings:
            return self
        return replace(self, family=bindings.resize(self.family), bindings=bindings)

    def within(self, scope: Scope) -> Self:
        """With more known symbols."""
        return replace(
            self, scope=scope, family=self.family.within(self.bindings.to_symbols(scope.domain))
        )

    def claim(
        self, result: Result, reference: Any, blocks: Blocks | None = None, exact: bool = False
    ) -> Claim:
        """An `exact` result was worked out for the matrices' numbers, and is checked on them."""
        bindings = self.bindings
        if not exact:
            return Claim(result, reference, bindings, blocks)
        reference, blocks = bindings.to_numbers((reference, blocks))
        rigid = replace(bindings, keeps_sizes=True)
        return Claim(without_exact(result, bindings), reference, rigid, blocks)
