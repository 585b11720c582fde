"""Sources that have the law of scalar observations, by its density or its log-likelihood."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.indices import Index
from symfisher.algebra.scalar.calculus import is_undefined, substitute
from symfisher.algebra.scalar.conditions import narrow, where_real
from symfisher.algebra.scalar.tidy import tidy
from symfisher.declare import Law, Scope
from symfisher.derive import hazards, likelihood, moments, own_parameters
from symfisher.derive.distribution import cancelled
from symfisher.derive.pullback import Change, pullback
from symfisher.derive.special_values import is_special
from symfisher.errors import DeclarationError, NoClosedFormError, NotRegularError
from symfisher.model.claims import Claim
from symfisher.model.reading.arguments import together
from symfisher.model.sources.base import (
    A,
    HasExpectations,
    HasJointCumulants,
    HasMoments,
    HasScore,
    Values,
)
from symfisher.model.sources.scalar import conditions, joint_cumulants, measures
from symfisher.model.sources.scalar.base import PulledBack, ScalarSource
from symfisher.model.sources.versus import Versus
from symfisher.result import Declaration, Label, Result


class ScalarObservations(ScalarSource, HasMoments, HasExpectations):
    """A source that can take the mean of some functions of its scalar observations."""

    def __init__(self, scope: Scope, law: Law) -> None:
        super().__init__(scope)
        self.law = law

    @abstractmethod
    def expectation(self, statistic: sp.Basic, domain: Domain) -> Claim: ...

    @abstractmethod
    def covariance_of(self, statistic: sp.Basic, domain: Domain) -> Claim: ...

    def mean_of(self, statistic: sp.Basic, scope: Scope) -> Claim:
        if isinstance(statistic, sp.MatrixExpr) and not isinstance(statistic, sp.MatrixBase):
            raise DeclarationError(
                f"g is a function or a list of them, so it cannot be {statistic}."
            )
        return self.expectation(statistic, scope.domain)

    def mean(self) -> Claim:
        return self.expectation(together(self.scope.support.symbols), self.scope.domain)

    def covariance(self, coordinates: str) -> Claim:
        return self.covariance_of(together(self.scope.support.symbols), self.scope.domain)


class ScalarLaw(ScalarObservations, HasScore, HasJointCumulants):
    """A source that has an explicit log-likelihood for each of its scalar observations."""

    needs = "an explicit log-likelihood of scalar observations and parameters"
    remedy = ScalarSource.remedy
    takes_integers = True
    kind = "a law of scalars"

    cuts: tuple[sp.Expr, ...] = ()  # if only the group between two of them is recorded

    @cached_property
    def log_likelihood(self) -> sp.Expr:
        """That of one observation, normalised where the model has a density."""
        law, mass = likelihood.normalise(self.law)
        density = law.density / mass.expr if law.normalize else law.density
        return likelihood.log_density(density, law)

    @property
    def declaration(self) -> Declaration:
        law = self.law
        if law.recorded is not None:
            return (Label.RECORDED, law.recorded), ("likelihood", law.density)
        if not law.has_density:
            return (("log-likelihood", sp.expand_log(sp.log(law.density))),)
        variables, density = law.support.variables, cancelled(law.density, law)
        if variables and all(v.integer for v in variables):
            return ((Label.MASS_KERNEL if law.normalize else Label.MASS_FUNCTION, density),)
        return ((Label.DENSITY_KERNEL if law.normalize else Label.DENSITY, density),)

    def abilities(self, kind: type[A]) -> Iterator[A]:
        yield from super().abilities(kind)
        if self.law.has_density and isinstance(density := measures.Density(self), kind):
            yield density

    def score(self) -> Claim:
        result = conditions.with_special_counts(likelihood.score, self.law)
        return Claim(result, check.score_of(self.law))

    def observed_information(self, coordinates: str) -> Claim:
        result = conditions.with_special_counts(likelihood.observed_information, self.law)
        return Claim(result, check.observed_information_of(self.law))

    @property
    def frame(self) -> sp.Basic:
        law, ends = self.law, self.scope.index.conditions if self.scope.index else ()
        return sp.Tuple(law.recorded or 0, *law.point_masses.values(), *ends, *self.cuts)

    @property
    def origin(self) -> tuple[Law, Values]:
        """The widest law without a density that this is part of, and its symbols' values."""
        return self.law, {}

    def divergence(self, versus: Versus) -> Claim:
        self.require_same_cuts(versus.renamed(versus.other.cuts) if versus.other else ())
        return measures.divergence(self, versus)

    def require_same_cuts(self, cuts: tuple[sp.Expr, ...]) -> None:
        if self.cuts and cuts and cuts != self.cuts:
            raise DeclarationError(
                "The two laws are grouped at different cuts, so they do not observe the same."
            )

    def total(self, claim: Claim) -> Claim:
        """A quantity that adds over independent observations, from that of one."""
        return claim

    def of_any_one(self, claim: Claim) -> Claim:
        """A quantity that belongs to each observation by itself."""
        return claim

    def with_law(self, scope: Scope, law: Law) -> ScalarLaw:
        """A source that is like this one but for the law of its observation."""
        return Declared(scope, law)

    @abstractmethod
    def pulled_back(self, scope: Scope, change: Change) -> ScalarLaw: ...


class Declared(ScalarLaw):
    """A law as it was declared, or as a change of parameters made it from its `parent`."""

    def __init__(
        self, scope: Scope, law: Law, parent: tuple[Declared, Change] | None = None
    ) -> None:
        super().__init__(scope, law)
        self.parent = parent
        if law.recorded is not None and (moving := [p for p in law.params if law.recorded.has(p)]):
            raise NotRegularError(
                f"A censoring limit moves with the parameter {moving[0]}, so the recorded value "
                "would give it away. Censor at a number, or at a new name for a known limit."
            )

        if moving := [p for p in law.params if sp.Tuple(*law.point_masses.values()).has(p)]:
            raise NotRegularError(
                f"A point mass moves with the parameter {moving[0]}, so an observation there would "
                "give it away. Declare its place in given=."
            )

    @staticmethod
    def of(law: Law) -> Declared:
        """The source of a law that no user has declared."""
        return Declared(Scope(law.domain, law.params, law.support), law)

    def derive_information(self) -> Claim:
        reference = check.information_of(self.law)
        is_by_hazard = self.law.declared_by == "hazard" and not self.law.support.symbols[1:]
        derive = hazards.information if is_by_hazard else own_parameters.information
        try:
            result = self._inherited() or conditions.with_special_counts(derive, self.law)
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
            result,
            reference,
            lambda: likelihood.information_as_integrals(self.law),
        )
        check.require_regular(replace(self.law, domain=result.valid_domain))
        if not self.law.has_density:
            check.require_semidefinite(result)
        return Claim(result, reference)

    def _inherited(self) -> Result | None:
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

    def joint_cumulants(self, indices: Sequence[Index]) -> Claim:
        """As with the information, a submodel may do better than a parent that is not closed."""
        information = self.information.result
        if self.parent is not None:
            with suppress(NotRegularError, NoClosedFormError):
                claim = joint_cumulants.inherited(*self.parent, indices)
                result, own = claim.result, self.parent[0].information.result
                is_lost = likelihood.is_open(result.expr) or is_undefined(result.expr)
                if not (is_lost or result.conditions or own.conditions):
                    return claim
        return joint_cumulants.of_law(self.law, information, indices)

    def expectation(self, statistic: sp.Basic, domain: Domain) -> Claim:
        law, statistic = self._for_statistic(statistic, domain)
        reference = check.expectation_of(law, statistic)
        return Claim(conditions.moment(moments.expectation, law, statistic, reference), reference)

    def covariance_of(self, statistic: sp.Basic, domain: Domain) -> Claim:
        law, statistic = self._for_statistic(statistic, domain)
        reference = check.covariance_of(law, statistic)
        return Claim(conditions.moment(moments.covariance, law, statistic, reference), reference)

    def _for_statistic(self, statistic: sp.Basic, domain: Domain) -> tuple[Law, sp.Basic]:
        """The law where the statistic's constants are real, and the statistic of what is seen."""
        if sp.false in (real := where_real(statistic, domain)):
            raise NoClosedFormError(f"E[{statistic}] does not exist, as it is never real.")
        law, statistic = (
            replace(self.law, domain=narrow(domain, *real)),
            self._as_recorded(statistic),
        )
        may_be_complex = statistic.has(sp.Piecewise) or where_real(
            statistic, law.domain + law.support
        )
        if law.has_density and may_be_complex:
            check.require_real(law, statistic)
        return law, statistic

    def _as_recorded(self, statistic: sp.Basic) -> sp.Basic:
        recorded = self.law.recorded
        return (
            statistic
            if recorded is None
            else statistic.xreplace({self.law.support.symbols[0]: recorded})
        )

    def pulled_back(self, scope: Scope, change: Change) -> ScalarLaw:
        if limit := _in_the_limit(self.law, scope, change):
            return limit
        if not self.law.has_density:
            return Submodel(scope, self, change)
        # Fixing parameters only drops rows, and deriving what remains is the shorter way.
        only_fixes = not any(value.has(*change.params) for value in change.values.values())
        return Declared(scope, change.of_law(self.law), None if only_fixes else (self, change))


class Submodel(ScalarLaw):
    """Part of a model without a density, whose fewer identities settle less than its parent's."""

    def __init__(self, scope: Scope, parent: ScalarLaw, change: Change) -> None:
        super().__init__(scope, change.of_law(parent.law))
        self.own, self.parent, self.change = Declared(scope, self.law), parent, change

    @property
    def origin(self) -> tuple[Law, Values]:
        (law, values), later = self.parent.origin, self.change.values
        return law, {s: substitute(values.get(s, s), later) for s in law.domain.symbols}

    def derive_information(self) -> Claim:
        with suppress(NoClosedFormError):
            claim = PulledBack(self.scope, self.parent, self.change).information
            if not is_undefined(claim.result.expr):
                return claim
        return self.own.information

    def joint_cumulants(self, indices: Sequence[Index]) -> Claim:
        with suppress(NoClosedFormError):
            claim = joint_cumulants.inherited(self.parent, self.change, indices)
            if not is_undefined(claim.result.expr):
                return claim
        return self.own.joint_cumulants(indices)

    def expectation(self, statistic: sp.Basic, domain: Domain) -> Claim:
        claim = self._from_parent(self.parent.expectation, statistic, domain)
        return self.own.expectation(statistic, domain) if is_undefined(claim.result.expr) else claim

    def covariance_of(self, statistic: sp.Basic, domain: Domain) -> Claim:
        claim = self._from_parent(self.parent.covariance_of, statistic, domain)
        is_lost = is_undefined(claim.result.expr)
        return self.own.covariance_of(statistic, domain) if is_lost else claim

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
        return moved(claim, replace(self.change, values=values, domain=domain))

    def pulled_back(self, scope: Scope, change: Change) -> ScalarLaw:
        return _in_the_limit(self.law, scope, change) or Submodel(scope, self, change)


def moved(claim: Claim, change: Change) -> Claim:
    """The same quantity, written in the new parameters."""
    result = change.of_result(claim.result)
    result = replace(result, expr=tidy(result.expr, result.valid_domain))
    return Claim(result, check.substituted(claim.reference, change.values))


def _in_the_limit(law: Law, scope: Scope, change: Change) -> Declared | None:
    """Where the change makes the density 0/0, nothing is inherited from the law before it."""
    if not is_special(law.density, change.values_for(law.density)):
        return None
    limit = change.of_law(law)
    check.require_limit(law, change.values, limit)
    return Declared(scope, limit)
