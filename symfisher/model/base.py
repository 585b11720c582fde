"""What every model holds: its symbols, and the origin of its answers."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import sympy as sp

from symfisher.algebra.scalar.calculus import with_own_bound_symbols
from symfisher.algebra.scalar.conditions import essential, narrowed, positive
from symfisher.algebra.scalar.long_numbers import released
from symfisher.algebra.scalar.signs import sign_of
from symfisher.declare import Scope
from symfisher.declare.sources import tree_of
from symfisher.declare.syntax.clauses import bare_name
from symfisher.derive.shapes import squeezed
from symfisher.errors import DeclarationError
from symfisher.model.formula import Formula
from symfisher.model.indexed import as_shown, over_index
from symfisher.model.origins import Claim, ImplicitMean, Origin
from symfisher.public import Public
from symfisher.result import About, Declaration, Result

Source = Any  # a string, a SymPy object, a number, or a list of those


class ModelBase(Public):
    _scope: Scope
    _origin: Origin

    @classmethod
    def _of(cls, scope: Scope, origin: Origin) -> Self:
        model = object.__new__(cls)
        model._scope, model._origin = scope, over_index(origin, scope)
        return model

    @property
    def params(self) -> tuple[sp.Basic, ...]:
        """The unknowns, in the order of the information matrix."""
        return tuple(self.symbol(param) for param in self._scope.params)

    def symbol(self, name: str | sp.Basic) -> sp.Basic:
        """The SymPy symbol that results use for this name."""
        symbol = self._scope.symbol(name)
        own = self._scope.own_symbols.get(symbol, symbol)
        return sp.IndexedBase(own) if symbol in self._scope.sequences else own

    def _about(
        self, quantity: str, of: sp.Basic | None = None, size: sp.Expr | None = None
    ) -> About:
        return About(quantity, of, size, self._declaration())

    def _declaration(self) -> Declaration:
        if isinstance(self._origin, ImplicitMean):
            return (("mean", squeezed(self._origin.means)),)
        law = self._origin.law
        if law.recorded is not None:
            return ("recorded value", law.recorded), ("likelihood", law.density)
        if law.declared_by == "loglik":
            return (("log-likelihood", sp.expand_log(sp.log(law.density))),)
        variables = law.support.variables
        kind = "mass function" if variables and all(v.integer for v in variables) else "density"
        return ((kind + " proportional to" * law.normalize, law.density),)


def checked(claim: Claim, scope: Scope, about: About | None = None) -> Formula:
    return Formula(described(claim.result, scope, about), claim.reference, scope.own_symbols)


def described(result: Result, scope: Scope, about: About | None) -> Result:
    """The result, saying what it is and which symbols are its parameters."""
    about = about or result.about
    known = tuple(s for s in scope.domain.symbols if s not in (*scope.params, about.size))
    about = replace(about, support=scope.support, params=scope.params, known=known)
    result = as_shown(replace(result, expr=released(result.expr), about=about), scope)
    if result.index is not None:  # its sums are known by the index that they run over
        return result
    return replace(result, expr=with_own_bound_symbols(result.expr, result.expr.free_symbols))


def sample_size(scope: Scope, n: Source) -> tuple[Scope, sp.Expr]:
    """A number, an expression in known symbols, or a new name, which joins the scope."""
    if isinstance(n, sp.Symbol) or (isinstance(n, str) and bare_name(tree_of(n, "n")[0])):
        return scope.introduce(n, "n", lower=sp.S.Zero, integer=True)
    size = scope.read(n, "n", observations=False)
    unusable = size.is_Matrix or not isinstance(size, sp.Expr) or size.has(*scope.params, sp.oo)
    if unusable or sign_of(size, scope.domain) in (0, -1):
        raise DeclarationError(
            f"n is the number of observations, so it cannot be {size}. "
            'Pass a positive number, or a new name such as n="N".'
        )
    needs = essential([positive(size, scope.domain)], scope.domain)
    return replace(scope, domain=narrowed(scope.domain, *needs)), size
