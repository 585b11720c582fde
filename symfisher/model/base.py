"""What every model holds: its symbols, and the origin of its answers."""

from __future__ import annotations

from typing import Any, Self

import sympy as sp

from symfisher.algebra.signs import sign_of
from symfisher.declare import Scope
from symfisher.declare.clauses import bare_name
from symfisher.declare.sources import tree_of
from symfisher.errors import DeclarationError
from symfisher.formula import Formula
from symfisher.model.origins import Claim, Origin

Source = Any  # a string, a SymPy object, a number, or a list of those


class ModelBase:
    _scope: Scope
    _origin: Origin

    @classmethod
    def _of(cls, scope: Scope, origin: Origin) -> Self:
        model = object.__new__(cls)
        model._scope, model._origin = scope, origin
        return model

    @property
    def params(self) -> tuple[sp.Basic, ...]:
        """The unknowns, in the order of the information matrix."""
        return tuple(self.symbol(param) for param in self._scope.params)

    def symbol(self, name: str | sp.Basic) -> sp.Basic:
        """The SymPy symbol that results use for this name."""
        symbol = self._scope.symbol(name)
        return self._scope.own_symbols.get(symbol, symbol)


def checked(claim: Claim, scope: Scope) -> Formula:
    return Formula(claim.result, claim.reference, scope.own_symbols)


def sample_size(scope: Scope, n: Source) -> tuple[Scope, sp.Expr]:
    """A number, an expression in known symbols, or a new name, which joins the scope."""
    if isinstance(n, sp.Symbol) or (isinstance(n, str) and bare_name(tree_of(n, "n")[0])):
        return scope.introduce(n, "n", lower=sp.S.Zero, integer=True)
    size = scope.read(n, "n", observations=False)
    unusable = size.is_Matrix or size.has(*scope.params, sp.oo)
    if unusable or sign_of(size, scope.domain) in (0, -1):
        raise DeclarationError(
            f"n is the number of observations, so it cannot be {size}. "
            'Pass a positive number, or a new name such as n="N".'
        )
    return scope, size
