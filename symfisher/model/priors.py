"""Jeffreys' prior, normalised where its mass is finite."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import sympy as sp

from symfisher import check
from symfisher.algebra.matrix.bindings import SizeSymbol
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.declare import Law
from symfisher.derive import likelihood, priors
from symfisher.errors import DeclarationError
from symfisher.model.formulas.formula import Formula, checked
from symfisher.model.sources.base import Source
from symfisher.result import About, Quantity, Result, step, superseded

_LONGEST_TOTAL = 50
_LARGEST_CONSTANT = {False: 10**9, True: 200}  # an open formula is measured nearer to 1


class Prior(Formula):
    """`is_proper` says whether its mass is finite, and is None if that was not decided.

    It `is_normalized` if it has been divided by that mass.
    """

    def __init__(self, prior: Formula, is_proper: bool | None, is_normalized: bool) -> None:
        super().__init__(prior._claim, prior._own_symbols, [prior], is_literal=True)
        self.is_proper, self.is_normalized = is_proper, is_normalized


def jeffreys(source: Source) -> Prior:
    scope = source.scope
    claim = source.information_in(scope).root_determinant()
    result = claim.result
    # No rule integrates the long closed sums of a signal model, and the search takes minutes.
    is_long = scope.index is not None and length(result.expr) > _LONGEST_TOTAL
    has_matrices = result.domain.matrices or result.written.has(sp.MatrixExpr, SizeSymbol)
    law = None if is_long or has_matrices else priors.as_law(result, scope.params)
    is_proper, mass = _decided(result, scope.params, law)
    cases = priors.special_cases(law) if law and is_proper is not None else ()
    verdicts = (_decided(c, scope.params, priors.as_law(c, scope.params))[0] for c in cases)
    if any(verdict is not is_proper for verdict in verdicts):
        is_proper, mass = None, None
    if mass is not None:
        expr, label = tidy(result.expr / mass.expr, result.valid_domain), sp.Symbol("prior")
        earlier, kernel = superseded(superseded(result.steps, likelihood.MASS)[0], label)
        last = step("normalised", label, expr, via=kernel / likelihood.MASS)
        result = replace(result, expr=expr, steps=(*earlier, *mass.steps, last))
        reference = check.scaled(claim.reference, 1 / mass.expr)
        claim = replace(claim, result=result, reference=reference, computed_as=None)
    about = About(Quantity.PRIOR, declaration=source.declaration)
    return Prior(checked(claim, scope, about), is_proper, mass is not None)


def _decided(
    prior: Result, params: tuple[sp.Basic, ...], law: Law | None
) -> tuple[bool | None, Result | None]:
    """Whether the prior is proper, and its mass if that was found."""
    if priors.is_homogeneous_on_a_cone(prior, params):
        return False, None
    verdicts = {}
    for end in priors.approaches(prior, params):
        verdicts[end] = _at_an_end(end, _can_be_measured(end, params))
        if verdicts[end] is False:
            return False, None
    if law is None:
        return None, None
    is_open = prior.expr.has(sp.Integral, sp.Sum, sp.Derivative)
    is_proper, mass = (None, None) if is_open else _mass(law)
    is_shown = bool(verdicts) and all(verdicts.values()) and priors.is_bounded_inside(law)
    if mass is not None and likelihood.is_open(mass.expr):
        # Quadrature can overlook a tail, and it sees only a few values of a known symbol.
        if not is_shown and (
            priors.shaping_symbols(law)
            or not all(verdict or _at_an_end(end, True) for end, verdict in verdicts.items())
        ):
            return None, None
    elif is_shown:
        return None if is_proper is False else True, mass
    return is_proper, mass


def _mass(law: Law) -> tuple[bool | None, Result | None]:
    """Whether the kernel's mass is finite, and that mass if it is and the numerics agree."""
    reference = check.mass_of(law)
    with suppress(DeclarationError):
        mass = likelihood.normalise(law)[1]
        if not likelihood.is_open(mass.expr) or check.is_finite(reference, law.domain) is not False:
            settled = not mass.conditions and check.quick(mass, reference).ok
            return (True, mass) if settled else (None, None)
        if priors.shaping_symbols(law):  # the mass was seen to be infinite only at a few values
            return None, None
    return False, None


def _at_an_end(end: priors.Approach, may_measure: bool) -> bool | None:
    """Whether the mass near it is finite. An expansion must not be contradicted by the numbers."""
    derived = end.by_expansion()
    if derived is None and not may_measure:
        return None
    seen = check.is_finite_near_zero(end.in_tails, end.places, end.small, end.others)
    found = {derived, seen} - {None}
    return found.pop() if len(found) == 1 else None


def _can_be_measured(end: priors.Approach, params: tuple[sp.Basic, ...]) -> bool:
    """A few points cannot show an order that a known symbol may move, or a constant far from 1."""
    known = {s for s in end.others.symbols if s not in params and not s.is_Dummy}
    most = _LARGEST_CONSTANT[likelihood.is_open(end.integrand)]
    numbers = (
        x
        for x in sp.preorder_traversal(end.integrand)
        if isinstance(x, sp.Rational | sp.exp | sp.Pow) and not x.has(sp.Symbol)
    )
    sizes = (max(abs(x.p), x.q) if x.is_Rational else max(abs(x), 1 / abs(x)) for x in numbers)
    return known.isdisjoint(end.integrand.free_symbols) and all(size <= most for size in sizes)
