"""Quantities made from the density and the information: entropy, divergence, Jeffreys' prior."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.calculus import substituted
from symfisher.algebra.scalar.conditions import narrowed
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.check.declarations.ends import ends_of_law
from symfisher.check.references.information import RootDeterminant
from symfisher.declare import Law, Scope
from symfisher.derive import likelihood, priors
from symfisher.derive.pullback import carried
from symfisher.errors import DeclarationError, NoClosedFormError
from symfisher.model.base import ModelBase, checked, described
from symfisher.model.formula import Formula
from symfisher.model.indexed import invertible, totalled
from symfisher.model.origins import Claim
from symfisher.result import Result, step, superseded

_LONGEST_TOTAL = 50


class Prior(Formula):
    """`is_proper` is True once it is normalised, False if its mass is infinite, else None."""

    is_proper: bool | None = None


class Measuring(ModelBase):
    def normalizing_constant(self) -> Formula:
        """The mass of the density as it was declared, by which `normalize=True` divides."""
        law = self._with_density("normalising constant")
        claim = Claim(likelihood.normalised(law)[1], check.mass_of(law))
        return checked(claim, self._scope, self._about("normalising constant"))

    def entropy(self) -> Formula:
        """-E[log f] for one observation, in nats."""
        self._with_density("entropy")
        typed = -sp.log(self._typed_density(), evaluate=False)
        claim = self._mean_of_logarithm(-self._origin.log_likelihood, typed, self._scope.domain)
        return self._measure(claim, self._scope, {}, "entropy")

    def kl(self, suffix: str = "_2") -> Formula:
        """E[log f - log f_2] under the first law. The second one's parameters carry the suffix."""
        law, log_likelihood = self._origin.law, self._origin.log_likelihood
        scope, second = with_second_parameters(self._scope, suffix)
        domain = narrowed(scope.domain, *carried(_containment(law, second), {}, scope.domain))
        ratio = log_likelihood - substituted(log_likelihood, second)
        density = self._typed_density()
        logs = [sp.log(f, evaluate=False) for f in (density, substituted(density, second))]
        claim = self._mean_of_logarithm(ratio, logs[0] - logs[1], domain)
        return self._measure(claim, scope, second, "Kullback-Leibler divergence")

    def _measure(
        self, claim: Claim, scope: Scope, second: dict[sp.Basic, sp.Expr], quantity: str
    ) -> Formula:
        """For counts it extends to the ends of the parameters at which the numerics confirm it."""
        one, law = replace(claim.result, is_mean_of_logarithm=True), self._origin.law
        is_discrete = all(v.integer for v in law.support.variables) and law.declared_by != "loglik"
        ends = ends_of_law(one, claim.reference, law, second) if is_discrete else []
        result, reference = totalled(Claim(one, claim.reference), scope)
        result = replace(result, domain=result.domain.with_closed(ends), is_mean_of_logarithm=True)
        return checked(Claim(result, reference), scope, self._about(quantity, size=sp.S.One))

    def _typed_density(self) -> sp.Expr:
        """A derived constant enters it, so that is checked by itself."""
        law = self._origin.law
        return law.density / (self.normalizing_constant()._result.expr if law.normalize else 1)

    def _mean_of_logarithm(self, split: sp.Expr, typed: sp.Expr, domain: Domain) -> Claim:
        """The rules take the logarithm apart, and the check takes it as it stands."""
        claim, law = self._origin.expectation(split, domain), self._origin.law
        if law.declared_by == "loglik":
            return claim
        return Claim(claim.result, check.expectation_of(replace(law, domain=domain), typed))

    def jeffreys(self) -> Prior:
        """sqrt(det(information)), divided by its mass where that is finite."""
        information, reference = invertible(self._origin.information, self._origin)
        result, reference = priors.root_determinant(information), RootDeterminant(reference)
        # No rule integrates the long closed sums of a signal model, and the search takes minutes.
        is_long = self._scope.index is not None and length(result.expr) > _LONGEST_TOTAL
        is_hopeless = is_long or likelihood.is_open(result.expr)
        law = None if is_hopeless else priors.as_law(result, self._scope.params)
        is_proper, mass = (None, None) if law is None else _mass(law)
        if mass is not None:
            expr = tidy(result.expr / mass.expr, result.valid_domain)
            label = sp.Symbol("prior")
            earlier, kernel = superseded(superseded(result.steps, likelihood.MASS)[0], label)
            last = step("normalised", label, expr, via=kernel / likelihood.MASS)
            steps = (*earlier, *mass.steps, last)
            result = replace(result, expr=expr, steps=steps)
            reference = check.scaled(reference, 1 / mass.expr)
        result = described(result, self._scope, self._about("Jeffreys prior"))
        prior = Prior(result, reference, self._scope.own_symbols)
        prior.is_proper = is_proper
        return prior

    def _with_density(self, what: str) -> Law:
        if self._origin.law.declared_by == "loglik":
            raise NoClosedFormError(
                f"The {what} needs the whole density, and this model may lack terms that are "
                "free of the parameters. Declare it with pdf= or logpdf=."
            )
        return self._origin.law


def _mass(law: Law) -> tuple[bool | None, Result | None]:
    """Whether the kernel's mass is finite, and that mass if it is and the numerics agree."""
    reference = check.mass_of(law)
    with suppress(DeclarationError):
        mass = likelihood.normalised(law)[1]
        if not likelihood.is_open(mass.expr) or check.is_finite(reference, law.domain) is not False:
            settled = not mass.conditions and check.quick(mass, reference).ok
            return (True, mass) if settled else (None, None)
    return False, None


def with_second_parameters(scope: Scope, suffix: str) -> tuple[Scope, dict[sp.Basic, sp.Expr]]:
    if not isinstance(suffix, str):
        raise DeclarationError(
            'kl() compares two laws of one family, and takes only a suffix such as "_2" for the '
            "second one's parameters. For another family, pass log(f/g) to expect()."
        )
    first = scope.domain
    second: dict[sp.Basic, sp.Expr] = {}
    for variable in first.variables:
        if variable.symbol in scope.params:
            moved = variable.substituted(second)
            scope, second[variable.symbol] = scope.introduce(
                variable.symbol.name + suffix,
                "suffix",
                lower=moved.lower,
                upper=moved.upper,
                lower_closed=moved.lower_closed,
                upper_closed=moved.upper_closed,
            )
    conditions = carried([c for c in first.conditions if c.has(*second)], second, scope.domain)
    return replace(scope, domain=narrowed(scope.domain, *conditions)), second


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
