"""Jeffreys' prior, normalised where its mass is finite."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import sympy as sp

from symfisher import check
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.declare import Law
from symfisher.derive import likelihood, priors
from symfisher.errors import DeclarationError
from symfisher.model.claims import Claim
from symfisher.model.formulas.formula import Formula, checked
from symfisher.model.sources.base import Source
from symfisher.result import About, Quantity, Result, step, superseded

_LONGEST_TOTAL = 50


class Prior(Formula):
    """`is_proper` is True once it is normalised, False if its mass is infinite, else None."""

    def __init__(self, prior: Formula, is_proper: bool | None) -> None:
        super().__init__(prior._claim, prior._own_symbols, [prior], is_literal=True)
        self.is_proper = is_proper


def jeffreys(source: Source) -> Prior:
    scope = source.scope
    claim = source.information_in(scope).root_determinant()
    result = claim.result
    # No rule integrates the long closed sums of a signal model, and the search takes minutes.
    is_long = scope.index is not None and length(result.expr) > _LONGEST_TOTAL
    is_hopeless = is_long or claim.bindings or likelihood.is_open(result.expr)
    law = None if is_hopeless else priors.as_law(result, scope.params)
    is_proper, mass = (None, None) if law is None else _mass(law)
    if mass is not None:
        expr, label = tidy(result.expr / mass.expr, result.valid_domain), sp.Symbol("prior")
        earlier, kernel = superseded(superseded(result.steps, likelihood.MASS)[0], label)
        last = step("normalised", label, expr, via=kernel / likelihood.MASS)
        result = replace(result, expr=expr, steps=(*earlier, *mass.steps, last))
        claim = Claim(result, check.scaled(claim.reference, 1 / mass.expr))
    about = About(Quantity.PRIOR, declaration=source.declaration)
    return Prior(checked(claim, scope, about), is_proper)


def _mass(law: Law) -> tuple[bool | None, Result | None]:
    """Whether the kernel's mass is finite, and that mass if it is and the numerics agree."""
    reference = check.mass_of(law)
    with suppress(DeclarationError):
        mass = likelihood.normalise(law)[1]
        if not likelihood.is_open(mass.expr) or check.is_finite(reference, law.domain) is not False:
            settled = not mass.conditions and check.quick(mass, reference).ok
            return (True, mass) if settled else (None, None)
    return False, None
