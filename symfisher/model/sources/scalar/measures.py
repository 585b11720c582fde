"""Means of logarithms of the density of scalar observations: the entropy and the divergence."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Protocol

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.calculus import substitute
from symfisher.algebra.scalar.conditions import narrow
from symfisher.check.declarations.ends import ends_of_law
from symfisher.declare import Law, Scope
from symfisher.derive import likelihood
from symfisher.derive.pullback import carried
from symfisher.errors import NoClosedFormError
from symfisher.model.claims import Claim
from symfisher.model.formulas.formula import Formula
from symfisher.model.sources.base import HasDensity, HasMass


class Measured(Protocol):
    scope: Scope
    law: Law

    @property
    def log_likelihood(self) -> sp.Expr: ...

    def expectation(self, statistic: sp.Basic, domain: Domain) -> Claim: ...

    def total(self, claim: Claim) -> Claim: ...

    def of_any_one(self, claim: Claim) -> Claim: ...


@dataclass(frozen=True)
class Density(HasDensity, HasMass):
    source: Measured

    def entropy(self) -> Claim:
        source = self.source
        typed = -sp.log(typed_density(source), evaluate=False)
        return _mean_of_logarithm(source, -source.log_likelihood, typed, source.scope.domain, {})

    def mass(self) -> Claim:
        law = self.source.law
        return self.source.of_any_one(Claim(likelihood.normalise(law)[1], check.mass_of(law)))


def divergence(source: Measured, scope: Scope, second: dict[sp.Basic, sp.Expr]) -> Claim:
    domain = narrow(scope.domain, *carried(_containment(source.law, second), {}, scope.domain))
    ratio = source.log_likelihood - substitute(source.log_likelihood, second)
    density = typed_density(source)
    logs = [sp.log(f, evaluate=False) for f in (density, substitute(density, second))]
    return _mean_of_logarithm(source, ratio, logs[0] - logs[1], domain, second)


def typed_density(source: Measured) -> sp.Expr:
    """A derived constant enters it, so that is checked by itself."""
    if not source.law.normalize:
        return source.law.density
    return source.law.density / Formula(Density(source).mass())._result.expr


def _mean_of_logarithm(
    source: Measured,
    split: sp.Expr,
    typed: sp.Expr,
    domain: Domain,
    second: dict[sp.Basic, sp.Expr],
) -> Claim:
    """The rules take the logarithm apart, and the check takes it as it stands.

    For counts it extends to the ends of the parameters at which the numerics confirm it.
    """
    claim, law, ends = source.expectation(split, domain), source.law, []
    claim = replace(claim, result=replace(claim.result, is_mean_of_logarithm=True))
    if law.has_density:
        claim = replace(claim, reference=check.expectation_of(replace(law, domain=domain), typed))
        if all(variable.integer for variable in law.support.variables):
            ends = ends_of_law(claim.result, claim.reference, law, second)
    total = source.total(claim)
    closed = total.result.domain.with_closed(ends)
    return replace(total, result=replace(total.result, domain=closed, is_mean_of_logarithm=True))


def _containment(law: Law, second: dict[sp.Basic, sp.Expr]) -> list[sp.Basic]:
    """The divergence is finite only if the second support holds the first."""
    for cases in law.density.atoms(sp.Piecewise):
        tests = sp.Tuple(*(test for _, test in cases.args))
        if any(form == 0 for form, _ in cases.args) and tests.has(*second):
            raise NoClosedFormError(
                "Where this density is 0 depends on a parameter, so the divergence may be "
                "infinite. Leave that piece out, and put its limits in over=."
            )
    conditions = []
    for variable in law.support.variables:
        for end, compare in ((variable.lower, sp.Le), (variable.upper, sp.Ge)):
            if end.has(sp.Piecewise) and end.has(*second):
                raise NoClosedFormError(
                    "Which end of the support moves depends on the sign of a parameter. "
                    "Declare that sign, so that the two supports can be compared."
                )
            if end.has(*second):
                conditions.append(compare(end.xreplace(second), end, evaluate=False))
    return conditions
