"""The entropy of scalar observations, and the divergences between two laws of them."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.calculus import substitute
from symfisher.algebra.scalar.conditions import narrow
from symfisher.algebra.scalar.signs import holds
from symfisher.check.declarations.ends import ends_of_law
from symfisher.check.references.divergences import OfAffinity, OfProportion
from symfisher.declare import Law, Scope
from symfisher.derive import divergences, likelihood, moments
from symfisher.derive.pullback import carried
from symfisher.errors import NoClosedFormError
from symfisher.model.claims import Claim
from symfisher.model.formulas.formula import Formula
from symfisher.model.pairs import OutsideSupportError, within, zeros_of
from symfisher.model.sources.base import HasDensity, HasMass, Values
from symfisher.model.sources.scalar import conditions
from symfisher.model.sources.versus import Versus, infinite, lacks_density
from symfisher.result import Result


class Measured(Protocol):
    scope: Scope
    law: Law

    @property
    def log_likelihood(self) -> sp.Expr: ...

    @property
    def origin(self) -> tuple[Law, Values]: ...

    def expectation(self, statistic: sp.Basic, domain: Domain) -> Claim: ...

    def total(self, claim: Claim) -> Claim: ...

    def of_any_one(self, claim: Claim) -> Claim: ...


@dataclass(frozen=True)
class Density(HasDensity, HasMass):
    source: Measured

    def entropy(self) -> Claim:
        source = self.source
        typed = -sp.log(typed_density(source), evaluate=False)
        one = _mean_of_logarithm(source, -source.log_likelihood, typed, source.scope.domain)
        return _total(source, one, {})

    def mass(self) -> Claim:
        law = self.source.law
        return self.source.of_any_one(Claim(likelihood.normalise(law)[1], check.mass_of(law)))


def divergence(source: Measured, versus: Versus) -> Claim:
    other = versus.second(source)
    if versus.other and not (source.law.has_density and other.law.has_density):
        raise lacks_density()
    blank = Result(sp.S.Zero, other.law.domain, likelihood.normalise(other.law)[1].conditions)
    exists = other.of_any_one(Claim.as_stated(blank)).result.conditions
    domain = versus.scope.domain
    domain = narrow(domain, *carried(exists, versus.renaming, domain))
    try:
        if versus.order == 1:
            twins = None if versus.other else versus.renaming
            return _total(source, _of_order_one(source, other, versus, domain), twins)
        if not source.law.has_density:
            return source.total(source.of_any_one(_within_a_family(source, versus, domain)))
        return source.total(source.of_any_one(_where_finite(source, other, versus, domain)))
    except OutsideSupportError as error:
        raise infinite(f"{error} Only renyi() of an order below 1 allows that.") from None
    except moments.NoMeanError:
        raise infinite(
            "Its integral or sum diverges for every declared value: somewhere the second density "
            "is too small beside the first."
        ) from None


def _of_second(expr: sp.Expr, first: Law, second: Law, versus: Versus) -> sp.Expr:
    """The first law does not see a point mass that only the second has."""
    unseen = {test: sp.false for test in second.point_masses if test not in first.point_masses}
    return substitute(expr, versus.renaming).xreplace(unseen)


def _of_order_one(source: Measured, other: Measured, versus: Versus, domain: Domain) -> Claim:
    first, second = source.law, versus.second_law(other.law)
    domain = narrow(domain, *within(first, second, domain))
    logarithm, density = (
        _of_second(x, first, second, versus) for x in (other.log_likelihood, typed_density(other))
    )
    typed = sp.log(typed_density(source), evaluate=False) - sp.log(density, evaluate=False)
    return _mean_of_logarithm(source, source.log_likelihood - logarithm, typed, domain)


def _where_finite(source: Measured, other: Measured, versus: Versus, domain: Domain) -> Claim:
    """Below the order 1 it is finite, even if the rules cannot tell that it never is above."""
    order = versus.order
    if not order.is_Symbol or divergences.is_below_one(order, domain):
        return _by_affinity(source, other, versus, domain)
    with suppress(moments.NoMeanError):
        claim = _by_affinity(source, other, versus, domain)
        result = claim.result
        if not likelihood.is_open(result.expr) or divergences.is_below_one(
            order, result.valid_domain
        ):
            return claim
        above = narrow(result.valid_domain, sp.Gt(order, 1, evaluate=False))
        if check.is_finite(claim.reference, above, afar=False) is not False:
            return claim
    return _by_affinity(source, other, versus, narrow(domain, sp.Lt(order, 1, evaluate=False)))


def _by_affinity(source: Measured, other: Measured, versus: Versus, domain: Domain) -> Claim:
    first, second, order = source.law, versus.second_law(other.law), versus.order
    f, g = typed_density(source), _of_second(typed_density(other), first, second, versus)
    try:
        needs = within(first, second, domain)
        is_nested = not (needs and divergences.is_below_one(order, domain))
    except OutsideSupportError:
        if order.is_number and order > 1:
            raise
        is_nested = False
    if is_nested:
        domain = narrow(domain, *needs)
    elif order.is_Symbol:
        domain = narrow(domain, sp.Lt(order, 1, evaluate=False))
    inside = domain + first.support
    mixed = divergences.raised(f, order, inside) * divergences.raised(
        g, 1 - order, domain + second.support
    )
    # An exponential gets its power at once, since its value may be too small even for a ball.
    typed = sp.Mul(
        *(sp.expand_power_base(x, deep=False) for x in (f ** (order - 1), g ** (1 - order)))
    )
    if not is_nested:
        mixed, typed = (_where_both_lie(x, first, second, g) for x in (mixed, typed))
    law = replace(first, domain=domain, index=None, sequences=())
    mean = check.expectation_of(law, typed)
    with_poles = sp.S.One if divergences.is_below_one(order, domain) else typed
    found = conditions.moment(
        lambda law, _, *route: divergences.affinity(law, mixed, *route), law, with_poles, mean
    )
    needs = (*likelihood.normalise(first)[1].conditions, *found.conditions)
    result = divergences.from_affinity(replace(found, conditions=needs), order)
    reference = OfAffinity(mean, order)
    if likelihood.is_open(result.expr) and not versus.other:
        own = likelihood.normalise(first)[0]
        tilted = None if own.normalize else _tilt(own, {}, versus, domain)[0]
        # A domain that is declared narrow would give conditions that are too strong.
        if tilted and not check.false_conditions(tilted.result, reference):
            return Claim(tilted.result, reference)
    is_below = divergences.is_below_one(order, result.valid_domain)
    if order.is_Symbol and not is_below and likelihood.is_open(result.expr):
        return _with_limit(result, reference, partial(_of_order_one, source, other, versus, domain))
    return Claim(result, reference)


def _with_limit(result: Result, reference: OfAffinity, at_one: Callable[[], Claim]) -> Claim:
    """At the order 1, compiled code finds the limit of a closed form but not of an integral."""
    elsewhere = sp.Ne(reference.order, 1)
    try:
        limit = at_one()
    except moments.NoMeanError:
        return Claim(replace(result, conditions=(*result.conditions, elsewhere)), reference)
    result = replace(
        result,
        expr=sp.Piecewise((result.expr, elsewhere), (limit.result.expr, True)),
        conditions=(*result.conditions, *(elsewhere | c for c in limit.result.conditions)),
    )
    return Claim(result, replace(reference, limit=((limit.result, limit.reference),)))


def _where_both_lie(expr: sp.Expr, first: Law, second: Law, density: sp.Expr) -> sp.Expr:
    """Below the order 1, what lies outside either support adds nothing."""
    lone = [(0, test) for test in first.point_masses if test not in second.point_masses]
    limits = [c for c in second.support.conditions if not holds(c, first.domain + first.support)]
    gaps = [(0, gap) for gap in zeros_of(density)]
    return sp.Piecewise(*lone, *gaps, (expr, sp.And(*limits)), (0, True))


def _tilt(
    law: Law, values: Values, versus: Versus, domain: Domain
) -> tuple[divergences.Tilt | None, tuple[Values, Values]]:
    own = {s: values.get(s, s) for s in law.domain.symbols}
    ends = own, {s: versus.renamed(x) for s, x in own.items()}
    return divergences.tilt(law, ends, versus.order, domain), ends


def _within_a_family(source: Measured, versus: Versus, domain: Domain) -> Claim:
    law, values = source.origin
    found, ends = _tilt(law, values, versus, domain)
    if found is None:
        raise NoClosedFormError(
            "Without a density, renyi() needs a full exponential family whose canonical parameters "
            "can be solved for its own. Declare the model with pdf=, or by its cumulant."
        )
    third = {**ends[0], **dict(zip(law.params, found.between, strict=True))}
    f, g, h = (substitute(law.density, x) for x in (*ends, third))
    return Claim(found.result, OfProportion((f, g, h), source.law.support, versus.order))


def typed_density(source: Measured) -> sp.Expr:
    """A derived constant enters it, so that is checked by itself."""
    if not source.law.normalize:
        return source.law.density
    return source.law.density / Formula(Density(source).mass())._result.expr


def _mean_of_logarithm(source: Measured, split: sp.Expr, typed: sp.Expr, domain: Domain) -> Claim:
    """The rules take the logarithm apart, and the check takes it as it stands."""
    claim, law = source.expectation(split, domain), source.law
    claim = replace(claim, result=replace(claim.result, is_mean_of_logarithm=True))
    if not law.has_density:
        return claim
    return replace(claim, reference=check.expectation_of(replace(law, domain=domain), typed))


def _total(source: Measured, claim: Claim, twins: Values | None) -> Claim:
    """For counts it extends to the ends of the parameters at which the numerics confirm it.

    `twins` names the second law's parameters. Without it, that law is of another family.
    """
    law, ends = source.law, []
    if twins is not None and law.has_density and all(v.integer for v in law.support.variables):
        ends = ends_of_law(claim.result, claim.reference, law, twins)
    total = source.total(claim)
    closed = total.result.domain.with_closed(ends)
    return replace(total, result=replace(total.result, domain=closed, is_mean_of_logarithm=True))
