"""Models of an observation that is seen only in part."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import sympy as sp

from symfisher import check
from symfisher.declare import Law, Scope, names
from symfisher.declare.sources import free_names, tree_of
from symfisher.errors import DeclarationError
from symfisher.model.reading.arguments import Input, scalar
from symfisher.model.sources.scalar.law import ScalarLaw


def restricted(
    source: ScalarLaw, restrict: Callable[..., Law], lower: Input, upper: Input, given: Input
) -> ScalarLaw:
    law = source.law
    if not law.has_density or len(law.support.symbols) != 1:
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
        source.scope.with_given(given), lower, "lower", variable.lower, variable.upper
    )
    scope, stop = _limit(
        scope, upper, "upper", variable.lower if lower is None else start, variable.upper
    )
    law = restrict(replace(law, domain=scope.domain), start, stop)
    check.require_density(law)
    return source.with_law(replace(scope, domain=law.domain, support=law.support), law)


def _limit(
    scope: Scope, source: Input, what: str, lowest: sp.Expr, highest: sp.Expr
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
    return scope, scalar(scope, source, what)
