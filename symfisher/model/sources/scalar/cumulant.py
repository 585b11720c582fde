"""An exponential family in scalars that is declared by its cumulant function."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symfisher import check
from symfisher.algebra.convexity import where_convex
from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.names import unused_name
from symfisher.algebra.scalar.calculus import jacobian
from symfisher.algebra.scalar.conditions import narrow
from symfisher.algebra.scalar.tidy import tidy
from symfisher.declare import Cumulant, Law, Scope
from symfisher.derive import exponential
from symfisher.derive.pullback import Change
from symfisher.derive.shapes import as_matrix, squeeze
from symfisher.errors import NoClosedFormError, SymfisherError
from symfisher.model.claims import Claim
from symfisher.model.formulas.formula import Formula, checked
from symfisher.model.reading.arguments import Input, names_of_means, numbered
from symfisher.model.sources.base import HasCumulant, Source, Values, Wrapper
from symfisher.model.sources.scalar.base import PulledBack
from symfisher.model.sources.scalar.law import Declared, ScalarObservations, moved
from symfisher.result import About, Declaration, Quantity, Result


def source_of(declared: Cumulant, scope: Scope) -> Source:
    check.require_convex(declared)
    convex = where_convex(declared.function, declared.params, declared.domain)
    cumulant = replace(declared, domain=narrow(declared.domain, *convex))
    scope = with_statistic(replace(scope, domain=narrow(scope.domain, *convex)))
    canonical = Declared(scope, exponential.canonical_law(cumulant, scope.support))
    return ScalarCumulant(canonical, cumulant, canonical)


def with_statistic(scope: Scope) -> Scope:
    """The scope with the sufficient statistic as its observation."""
    names = [unused_name(name, scope.symbols) for name in numbered("x", len(scope.params))]
    return replace(scope, support=Domain(tuple(Variable(sp.Symbol(n, real=True)) for n in names)))


class ScalarCumulant(Wrapper, HasCumulant):
    """`inner` is the family in any parameters, and `canonical` is it in the cumulant's own."""

    def __init__(self, inner: Source, cumulant: Cumulant, canonical: Declared) -> None:
        super().__init__(inner)
        self._cumulant, self._canonical = cumulant, canonical

    def changed(self, scope: Scope, values: Values) -> Source:
        """It stays a family if the change keeps its dimension."""
        inner = super().changed(scope, values)
        return self._around(inner) if len(scope.params) == len(self.scope.params) else inner

    def cumulant(self, name: Input, in_the_mean: bool) -> Formula:
        cumulant, scope = self._cumulant, self._canonical.scope
        claim = Claim(Result(cumulant.function, cumulant.domain), check.value_of(cumulant.function))
        return checked(claim, scope, self._about(Quantity.CUMULANT))

    def mean_times_canonical(self) -> Formula:
        means = as_matrix(checked(self._canonical.mean(), self._canonical.scope)._result.expr)
        cumulant = self._cumulant
        expr = means.dot(sp.ImmutableMatrix(cumulant.params))
        claim = Claim(Result(tidy(expr, cumulant.domain), cumulant.domain), check.value_of(expr))
        return checked(claim, self._canonical.scope, self._about(Quantity.PAIRING))

    def inverse_mean(self, name: Input) -> Formula:
        scope, inverse = self._in_the_mean(name)
        claim = Claim(inverse, check.in_the_mean(self._cumulant, scope.params, "canonical"))
        return checked(claim, scope, self._about(Quantity.CANONICAL_PARAMETER))

    def variance_function(self, name: Input, coordinates: str) -> Formula:
        scope, inverse = self._in_the_mean(name)
        claim = self._variance_function(scope, inverse)
        return checked(claim, scope, self._about(Quantity.VARIANCE_FUNCTION))

    def by_mean(self, name: Input) -> Source:
        (scope, inverse), cumulant = self._in_the_mean(name), self._cumulant
        if not inverse.where:
            values = dict(zip(cumulant.params, as_matrix(inverse.expr), strict=True))
            change = Change(cumulant.params, values, scope.params, scope.domain)
            return self._around(self._canonical.pulled_back(scope, change))
        variance = self._variance_function(scope, inverse)
        information = Claim(
            exponential.information_in_the_mean(variance.result),
            check.in_the_mean(cumulant, scope.params, "information"),
        )
        means, law = sp.ImmutableMatrix(scope.params), self._canonical.law
        return self._around(ImplicitMean(scope, law, means, information, variance))

    def _around(self, inner: Source) -> Source:
        return ScalarCumulant(inner, self._cumulant, self._canonical)

    def _about(self, quantity: Quantity) -> About:
        return About(quantity, declaration=(("cumulant function", self._cumulant.function),))

    def _variance_function(self, scope: Scope, inverse: Result) -> Claim:
        result = exponential.variance_function(self._cumulant, inverse)
        return Claim(result, check.in_the_mean(self._cumulant, scope.params, "variance"))

    def _in_the_mean(self, name: Input) -> tuple[Scope, Result]:
        scope, means = self._canonical.scope, []
        names = names_of_means(name, len(scope.params))
        for one, (lower, upper) in zip(names, exponential.mean_ranges(self._cumulant), strict=True):
            scope, symbol = scope.introduce(one, "name", lower=lower, upper=upper)
            means.append(scope.domain.variable(symbol))
        inverse = exponential.inverse_mean(self._cumulant, means)
        return replace(scope, domain=inverse.domain, params=tuple(m.symbol for m in means)), inverse


class ImplicitMean(ScalarObservations):
    """A family whose mean is `means`, where the inverse mean map is only a root.

    Its `law` is still written in the canonical parameters.
    """

    def __init__(
        self, scope: Scope, law: Law, means: sp.ImmutableMatrix, information: Claim, variance: Claim
    ) -> None:
        super().__init__(scope, law)
        self._means, self._information, self._variance = means, information, variance

    @property
    def declaration(self) -> Declaration:
        return (("mean", squeeze(self._means)),)

    def derive_information(self) -> Claim:
        return self._information

    def expectation(self, statistic: sp.Basic, domain: Domain) -> Claim:
        observations = self.law.support.symbols
        if jacobian(as_matrix(statistic), observations).has(*observations):
            raise _only_two_moments(f"mean of {statistic}")
        value = statistic.xreplace(dict(zip(observations, self._means, strict=True)))
        return Claim(Result(tidy(value, domain), domain), check.value_of(value))

    def covariance_of(self, statistic: sp.Basic, domain: Domain) -> Claim:
        if tuple(as_matrix(statistic)) != self.law.support.symbols:
            raise _only_two_moments(f"variance of {statistic}")
        return self._variance

    def pulled_back(self, scope: Scope, change: Change) -> Source:
        return ImplicitMean(
            scope,
            change.of_law(self.law),
            self._means.xreplace(change.values),
            PulledBack(scope, self, change).information,
            moved(self._variance, change),
        )


def _only_two_moments(what: str) -> SymfisherError:
    return NoClosedFormError(
        f"The {what} is not available in the mean, since the mean map has no explicit inverse. "
        "Ask the family in its canonical parameters."
    )
