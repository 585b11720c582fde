"""A scalar exponential family that is declared by its variance function."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symfisher import check
from symfisher.algebra.scalar.conditions import narrow
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import tidy
from symfisher.declare import Cumulant, Scope
from symfisher.derive import exponential, variance_function
from symfisher.derive.special_values import at_values
from symfisher.model.claims import Claim
from symfisher.model.formulas.formula import Formula, checked
from symfisher.model.reading.arguments import Input
from symfisher.model.sources.base import HasCumulant, Source, Values
from symfisher.model.sources.scalar.law import Declared
from symfisher.result import About, Declaration, Quantity, Result


class ByVariance(Declared, HasCumulant):
    """Its parameter is the mean. That a law with this variance function exists is not tested."""

    def __init__(self, scope: Scope, variance: sp.Expr) -> None:
        check.require_positive(variance, scope.domain)
        self._as_declared, self._variance, (self._mean,) = scope, variance, scope.params
        if sign_of(variance, scope.domain) != 1:
            is_positive = sp.Gt(variance, 0, evaluate=False)
            scope = replace(scope, domain=narrow(scope.domain, is_positive))
        self._link = variance_function.link(variance, self._mean, scope.domain)
        self._in_mean = variance_function.cumulant_in_the_mean(variance, self._mean, scope.domain)
        function = Cumulant(self._in_mean.expr, scope.params, scope.domain)
        law = exponential.canonical_law(function, scope.support, [self._link.expr])
        super().__init__(scope, law)

    @property
    def declaration(self) -> Declaration:
        return (("variance function", self._variance),)

    def derive_information(self) -> Claim:
        # The curvature of an unsolved integral is beyond the checker's finite differences.
        is_solved = not self.law.density.has(sp.Integral)
        return Claim(
            variance_function.information(self._variance, self.law.domain),
            check.information_of(self.law) if is_solved else check.value_of(1 / self._variance),
        )

    def fixed(self, scope: Scope, values: Values) -> Source:
        """A value for a known symbol needs a new derivation: m**p has a logarithm at p = 1."""
        # The sign is settled anew, as the old condition may be 0/0 at these values.
        declared = self._as_declared
        known = replace(declared, domain=declared.domain.without(list(values)))
        scope, change = Declared(declared, self.law).change_to(known, values)
        exact, old = change.values_for(self._variance), declared.domain
        variance = at_values(self._variance, exact, old, scope.domain, "variance function")
        return ByVariance(scope, variance)

    def cumulant(self, name: Input, in_the_mean: bool) -> Formula:
        """Like the canonical parameter, it is fixed only up to an added constant."""
        mean = self._mean
        reference = check.from_variance_function(self._variance, mean, "cumulant")
        at_mean = self._checked(Claim(self._in_mean, reference), Quantity.CUMULANT_AT_THE_MEAN)
        if in_the_mean:
            return at_mean
        scope, s = self.scope.introduce(name or "s", "name")
        self.inverse_mean(None)  # the composition is right only if both of its parts are
        inverse = variance_function.inverse_link(self._link, mean, s)
        result, constant = variance_function.cumulant(self._in_mean, inverse, mean, s)
        at_inverse = check.value_of(self._in_mean.expr - constant)
        claim = Claim(result, check.substituted(at_inverse, {mean: inverse.expr}))
        scope = replace(scope, domain=scope.domain.without([mean]), params=(s,))
        return checked(claim, scope, About(Quantity.CUMULANT, declaration=self.declaration))

    def mean_times_canonical(self) -> Formula:
        expr, domain = self._mean * self.inverse_mean(None)._result.expr, self.scope.domain
        claim = Claim(Result(tidy(expr, domain), domain), check.value_of(expr))
        return self._checked(claim, Quantity.PAIRING)

    def inverse_mean(self, name: Input) -> Formula:
        family = self.by_mean(name)
        reference = check.from_variance_function(family._variance, family._mean, "link")
        return family._checked(Claim(family._link, reference), Quantity.CANONICAL_PARAMETER)

    def variance_function(self, name: Input, coordinates: str) -> Formula:
        family = self.by_mean(name)
        return family._checked(family.covariance(coordinates), Quantity.VARIANCE_FUNCTION)

    def by_mean(self, name: Input) -> ByVariance:
        """The parameter is the mean already, so `name` only renames it."""
        if name is None or str(name) == self._mean.name:
            return self
        limits = self.scope.domain.variable(self._mean)
        scope, new = self.scope.introduce(name, "name", lower=limits.lower, upper=limits.upper)
        scope = replace(scope, domain=scope.domain.without([self._mean]), params=(new,))
        return ByVariance(scope, self._variance.xreplace({self._mean: new}))

    def _checked(self, claim: Claim, quantity: Quantity) -> Formula:
        return checked(claim, self.scope, About(quantity, declaration=self.declaration))
