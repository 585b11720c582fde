"""Where a model's answers come from. Each is a derivation paired with its numerical reference."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import sympy as sp

from symfisher import check
from symfisher.algebra.calculus import jacobian
from symfisher.algebra.domain import Domain
from symfisher.algebra.tidy import tidy
from symfisher.declare import Law
from symfisher.derive import likelihood, moments
from symfisher.derive.pullback import Change, pullback
from symfisher.derive.shapes import as_matrix, squeezed
from symfisher.errors import NoClosedFormError, NotRegularError, SymfisherError
from symfisher.result import Result


class Claim(NamedTuple):
    result: Result
    reference: check.Reference


class Origin(Protocol):
    @property
    def function(self) -> sp.Basic:
        """What the parameters enter through."""

    @property
    def information(self) -> Claim: ...

    def score(self) -> Claim: ...

    def observed_information(self) -> Claim: ...

    def expectation(self, statistic: sp.Basic, domain: Domain) -> Claim: ...

    def covariance(self, statistic: sp.Basic, domain: Domain) -> Claim: ...

    def changed(self, change: Change) -> Origin: ...


@dataclass(frozen=True)
class Declared:
    """A law; `parent` is the one that it came from by a change of parameters, if any."""

    law: Law
    parent: tuple[Declared, Change] | None = None

    @property
    def function(self) -> sp.Basic:
        return self.law.density

    @cached_property
    def information(self) -> Claim:
        check.require_regular(self.law)
        result = self._pulled_back() or likelihood.information(self.law)
        return Claim(result, check.information_of(self.law))

    def _pulled_back(self) -> Result | None:
        """None where the submodel may do better than its parent: it may be regular, or closed."""
        if self.parent is None:
            return None
        parent, change = self.parent
        with suppress(NotRegularError, NoClosedFormError):
            inherited = parent.information.result
            if not (likelihood.is_open(inherited.expr) or inherited.conditions):
                result = pullback(inherited, change)
                return None if result.expr.has(sp.nan, sp.zoo, sp.oo) else result
        return None

    def score(self) -> Claim:
        return Claim(likelihood.score(self.law), check.score_of(self.law))

    def observed_information(self) -> Claim:
        return Claim(
            likelihood.observed_information(self.law), check.observed_information_of(self.law)
        )

    def expectation(self, statistic: sp.Basic, domain: Domain) -> Claim:
        law = replace(self.law, domain=domain)
        return _finite(
            moments.expectation(law, statistic), check.expectation_of(law, statistic), statistic
        )

    def covariance(self, statistic: sp.Basic, domain: Domain) -> Claim:
        law = replace(self.law, domain=domain)
        squares = squeezed(as_matrix(statistic).applyfunc(lambda entry: entry**2))
        return _finite(
            moments.covariance(law, statistic), check.covariance_of(law, statistic), squares
        )

    def changed(self, change: Change) -> Declared:
        # Fixing parameters only drops rows, and deriving what remains is the shorter way.
        only_fixes = not any(value.has(*change.params) for value in change.values.values())
        return Declared(change.of_law(self.law), None if only_fixes else (self, change))


def _finite(result: Result, reference: check.Reference, statistic: sp.Basic) -> Claim:
    if likelihood.is_open(result.expr) and check.diverges(reference, result.domain):
        raise moments.no_mean(statistic)
    return Claim(result, reference)


@dataclass(frozen=True)
class ImplicitMean:
    """An exponential family whose mean is `means`, where the inverse mean map is only a root."""

    means: sp.ImmutableMatrix
    params: tuple[sp.Basic, ...]
    support: Domain
    information: Claim
    variance: Claim

    @property
    def function(self) -> sp.Basic:
        return self.means

    def score(self) -> Claim:
        raise self._only_moments("score")

    def observed_information(self) -> Claim:
        raise self._only_moments("observed information")

    def expectation(self, statistic: sp.Basic, domain: Domain) -> Claim:
        observations = self.support.symbols
        if jacobian(as_matrix(statistic), observations).has(*observations):
            raise self._only_moments(f"mean of {statistic}")
        value = statistic.xreplace(dict(zip(observations, self.means, strict=True)))
        return Claim(Result(tidy(value, domain), domain), check.value_of(value))

    def covariance(self, statistic: sp.Basic, domain: Domain) -> Claim:
        if tuple(as_matrix(statistic)) != self.support.symbols:
            raise self._only_moments(f"variance of {statistic}")
        return self.variance

    def changed(self, change: Change) -> ImplicitMean:
        reference = check.pulled_back(
            self.information.reference, change.values, change.old_params, change.params
        )
        return ImplicitMean(
            self.means.xreplace(change.values),
            change.params,
            self.support,
            Claim(pullback(self.information.result, change), reference),
            Claim(
                change.of_result(self.variance.result),
                check.substituted(self.variance.reference, change.values),
            ),
        )

    def _only_moments(self, what: str) -> SymfisherError:
        return NoClosedFormError(
            f"The {what} is not available in the mean, since the mean map has no explicit inverse. "
            "Ask the family in its canonical parameters."
        )
