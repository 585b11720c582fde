"""Models of an observation that is seen only in part."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import sympy as sp

from symfisher import check
from symfisher.declare import Law, Scope, names
from symfisher.declare.sources import free_names, tree_of
from symfisher.derive import restrictions
from symfisher.errors import DeclarationError
from symfisher.model import changes
from symfisher.model.base import ModelBase, Source

if TYPE_CHECKING:
    from symfisher.model.model import Model


class Restricting(ModelBase):
    def truncated(
        self, lower: Source = None, upper: Source = None, *, given: Source = None
    ) -> Model:
        """The model of an observation that is kept only between the limits, which are inclusive.

        A new name in a limit becomes a known symbol, inside the support.
        """
        return self._restricted(restrictions.truncated, lower, upper, given)

    def censored(
        self, lower: Source = None, upper: Source = None, *, given: Source = None
    ) -> Model:
        """The model in which an observation beyond a limit is recorded as that limit."""
        return self._restricted(restrictions.censored, lower, upper, given)

    def _restricted(
        self, restrict: Callable[..., Law], lower: Source, upper: Source, given: Source
    ) -> Model:
        from symfisher.model.model import Model  # which is built on this class

        law = self._origin.law
        if law.declared_by == "loglik" or len(law.support.symbols) != 1 or law.support.matrices:
            raise DeclarationError(
                "Truncation and censoring need the whole density of one scalar observation. "
                "Declare it with pdf=, logpdf= or cdf=."
            )
        if lower is None and upper is None:
            raise DeclarationError("Give a limit, as lower= or upper=.")
        if law.recorded is not None:
            raise DeclarationError(
                "This model is censored already. Truncate first, and censor once with both limits."
            )
        [variable] = law.support.variables
        scope, start = _limit(
            self._scope.with_given(given), lower, "lower", variable.lower, variable.upper
        )
        scope, stop = _limit(
            scope, upper, "upper", variable.lower if lower is None else start, variable.upper
        )
        law = restrict(replace(law, domain=scope.domain), start, stop)
        check.require_density(law)
        return Model._of(
            replace(scope, domain=law.domain, support=law.support), self._origin.redeclared(law)
        )


def _limit(
    scope: Scope, source: Source, what: str, lowest: sp.Expr, highest: sp.Expr
) -> tuple[Scope, sp.Expr]:
    if source is None:
        return scope, -sp.oo if what == "lower" else sp.oo
    integer = scope.support.variables[0].integer
    tree = tree_of(source, what)[0]
    known = [symbol.name for symbol in scope.symbols]
    new = [n for n in free_names(tree) if not names.find(n, known) and n not in names.CONSTANTS]
    for name in new:
        bare = isinstance(source, sp.Symbol) or str(source).strip() == name
        inside = {"lower": lowest, "upper": highest} if bare else {}
        inside[f"{what}_closed"] = integer
        scope, _ = scope.introduce(source if bare else name, what, integer=integer, **inside)
    scope = scope.including(source)
    return scope, changes.scalar(scope, source, what)
