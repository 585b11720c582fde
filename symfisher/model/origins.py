"""Where a model's answers come from. Each is a derivation paired with its numerical reference."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.calculus import is_undefined, jacobian
from symfisher.algebra.scalar.conditions import narrowed, where_real
from symfisher.algebra.scalar.tidy import tidy
from symfisher.declare import Law
from symfisher.derive import likelihood, moments
from symfisher.derive.pullback import Change, pullback
from symfisher.derive.shapes import as_matrix
from symfisher.derive.special_values import is_special
from symfisher.errors import NoClosedFormError, NotRegularError, SymfisherError
from symfisher.model import conditions
from symfisher.result import Result


class Claim(NamedTuple):
    result: Result
    reference: check.Reference


class Origin(Protocol):
    @property
    def law(self) -> Law: ...

    @property
    def log_likelihood(self) -> sp.Expr:
        """Of one observation, normalised where the model has a density."""

    @property
    def information(self) -> Claim: ...

    def score(self) -> Claim: ...

    def observed_information(self) -> Claim: ...

    def expectation(self, statistic: sp.Basic, domain: Domain) -> Claim: ...

    def covariance(self, statistic: sp.Basic, domain: Domain) -> Claim: ...

    def changed(self, change: Change) -> Origin: ...

    def redeclared(self, law: Law) -> Origin:
        """The origin of a model that is like this one but for the law of its observation."""


class _OfOneObservation:
    def redeclared(self, law: Law) -> Origin:
        return Declared(law)


@dataclass(frozen=True)
class Declared(_OfOneObservation):
    """A law; `parent` is the one that it came from by a change of parameters, if any."""

    law: Law
    parent: tuple[Declared, Change] | None = None

    def __post_init__(self) -> None:
        recorded = self.law.recorded
        if recorded is not None and (moving := [p for p in self.law.params if recorded.has(p)]):
            raise NotRegularError(
                f"A censoring limit moves with the parameter {moving[0]}, so the recorded value "
                "would give it away. Censor at a number, or at a new name for a known limit."
            )

    @cached_property
    def log_likelihood(self) -> sp.Expr:
        law, mass = likelihood.normalised(self.law)
        return likelihood.log_density(
            law.density / mass.expr if law.normalize else law.density, law
        )

    @cached_property
    def information(self) -> Claim:
        reference = check.information_of(self.law)
        try:
            result = self._pulled_back() or conditions.with_special_counts(
                likelihood.information, self.law
            )
        except NotRegularError:
            check.require_regular(self.law)  # which can say more about the cause
            # Terms that diverge one by one can still add up to something finite.
            if check.is_finite(reference, self.law.domain, afar=False) is False:
                raise
            result = likelihood.information_as_integrals(self.law)
        except NoClosedFormError:
            check.require_regular(self.law)
            raise
        result = conditions.borne_out(
            result, reference, lambda: likelihood.information_as_integrals(self.law)
        )
        check.require_regular(replace(self.law, domain=result.valid_domain))
        if self.law.declared_by == "loglik":
            check.require_semidefinite(result)
        return Claim(result, reference)

    def _pulled_back(self) -> Result | None:
        """None where the submodel may do better than its parent: it may be regular, or closed."""
        if self.parent is None:
            return None
        parent, change = self.parent
        with suppress(NotRegularError, NoClosedFormError):
            inherited = parent.information.result
            if not (likelihood.is_open(inherited.expr) or inherited.conditions):
                result = pullback(inherited, change)
                return None if is_undefined(result.expr) else result
        return None

    def score(self) -> Claim:
        return Claim(
            conditions.with_special_counts(likelihood.score, self.law), check.score_of(self.law)
        )

    def observed_information(self) -> Claim:
        return Claim(
            conditions.with_special_counts(likelihood.observed_information, self.law),
            check.observed_information_of(self.law),
        )

    def expectation(self, statistic: sp.Basic, domain: Domain) -> Claim:
        law, statistic = self._for_statistic(statistic, domain)
        reference = check.expectation_of(law, statistic)
        return Claim(conditions.moment(moments.expectation, law, statistic, reference), reference)

    def covariance(self, statistic: sp.Basic, domain: Domain) -> Claim:
        law, statistic = self._for_statistic(statistic, domain)
        reference = check.covariance_of(law, statistic)
        return Claim(conditions.moment(moments.covariance, law, statistic, reference), reference)

    def _for_statistic(self, statistic: sp.Basic, domain: Domain) -> tuple[Law, sp.Basic]:
        """The law where the statistic's constants are real, and the statistic of what is seen."""
        if sp.false in (real := where_real(statistic, domain)):
            raise NoClosedFormError(f"E[{statistic}] does not exist, as it is never real.")
        law, statistic = (
            replace(self.law, domain=narrowed(domain, *real)),
            self._as_recorded(statistic),
        )
        may_be_complex = statistic.has(sp.Piecewise) or where_real(
            statistic, law.domain + law.support
        )
        if law.declared_by != "loglik" and may_be_complex:
            check.require_real(law, statistic)
        return law, statistic

    def _as_recorded(self, statistic: sp.Basic) -> sp.Basic:
        recorded = self.law.recorded
        return (
            statistic
            if recorded is None
            else statistic.xreplace({self.law.support.symbols[0]: recorded})
        )

    def changed(self, change: Change) -> Origin:
        if limit := _in_the_limit(self.law, change):
            return limit
        law = change.of_law(self.law)
        if law.declared_by == "loglik":
            return Submodel(Declared(law), self, change)
        # Fixing parameters only drops rows, and deriving what remains is the shorter way.
        only_fixes = not any(value.has(*change.params) for value in change.values.values())
        return Declared(law, None if only_fixes else (self, change))


def _in_the_limit(law: Law, change: Change) -> Declared | None:
    """Where the change makes the density 0/0, nothing is inherited from the law before it."""
    if not is_special(law.density, change.values_for(law.density)):
        return None
    limit = change.of_law(law)
    check.require_limit(law, change.values, limit)
    return Declared(limit)


def _pulled_back(information: Claim, change: Change) -> Claim:
    reference = check.pulled_back(
        information.reference, change.values, change.old_params, change.params
    )
    return Claim(pullback(information.result, change), reference)


def _moved(claim: Claim, change: Change) -> Claim:
    result = change.of_result(claim.result)
    result = replace(result, expr=tidy(result.expr, result.valid_domain))
    return Claim(result, check.substituted(claim.reference, change.values))


@dataclass(frozen=True)
class Submodel(_OfOneObservation):
    """Part of a model without a density, whose fewer identities settle less than its parent's."""

    own: Declared
    parent: Origin
    change: Change

    @property
    def law(self) -> Law:
        return self.own.law

    @property
    def log_likelihood(self) -> sp.Expr:
        return self.own.log_likelihood

    @cached_property
    def information(self) -> Claim:
        with suppress(NoClosedFormError):
            claim = _pulled_back(self.parent.information, self.change)
            if not is_undefined(claim.result.expr):
                return claim
        return self.own.information

    def score(self) -> Claim:
        return self.own.score()

    def observed_information(self) -> Claim:
        return self.own.observed_information()

    def expectation(self, statistic: sp.Basic, domain: Domain) -> Claim:
        claim = self._from_parent(self.parent.expectation, statistic, domain)
        return self.own.expectation(statistic, domain) if is_undefined(claim.result.expr) else claim

    def covariance(self, statistic: sp.Basic, domain: Domain) -> Claim:
        claim = self._from_parent(self.parent.covariance, statistic, domain)
        return self.own.covariance(statistic, domain) if is_undefined(claim.result.expr) else claim

    def _from_parent(
        self, moment: Callable[..., Claim], statistic: sp.Basic, domain: Domain
    ) -> Claim:
        """The statistic's own symbols are mere constants to the parent, whatever their names."""
        constants = {
            s: sp.Symbol(f"{s}'", **s.assumptions0) for s in domain.symbols if statistic.has(s)
        }
        parents = self.parent.law.domain.extended(*map(Variable, constants.values()))
        values = {**self.change.values, **{new: old for old, new in constants.items()}}
        claim = moment(statistic.xreplace(constants), parents)
        return _moved(claim, replace(self.change, values=values, domain=domain))

    def changed(self, change: Change) -> Origin:
        limit = _in_the_limit(self.law, change)
        return limit or Submodel(Declared(change.of_law(self.law)), self, change)


@dataclass(frozen=True)
class ImplicitMean(_OfOneObservation):
    """An exponential family whose mean is `means`, where the inverse mean map is only a root.

    Its `law` is still written in the canonical parameters.
    """

    means: sp.ImmutableMatrix
    law: Law
    information: Claim
    variance: Claim

    @property
    def log_likelihood(self) -> sp.Expr:
        raise self._only_moments("log-likelihood")

    def score(self) -> Claim:
        raise self._only_moments("score")

    def observed_information(self) -> Claim:
        raise self._only_moments("observed information")

    def expectation(self, statistic: sp.Basic, domain: Domain) -> Claim:
        observations = self.law.support.symbols
        if jacobian(as_matrix(statistic), observations).has(*observations):
            raise self._only_moments(f"mean of {statistic}")
        value = statistic.xreplace(dict(zip(observations, self.means, strict=True)))
        return Claim(Result(tidy(value, domain), domain), check.value_of(value))

    def covariance(self, statistic: sp.Basic, domain: Domain) -> Claim:
        if tuple(as_matrix(statistic)) != self.law.support.symbols:
            raise self._only_moments(f"variance of {statistic}")
        return self.variance

    def changed(self, change: Change) -> Origin:
        means = self.means.xreplace(change.values)
        information, variance = (
            _pulled_back(self.information, change),
            _moved(self.variance, change),
        )
        return ImplicitMean(means, change.of_law(self.law), information, variance)

    def _only_moments(self, what: str) -> SymfisherError:
        return NoClosedFormError(
            f"The {what} is not available in the mean, since the mean map has no explicit inverse. "
            "Ask the family in its canonical parameters."
        )
