"""Observations that are independent but not identical."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain
from symfisher.algebra.indices import Index
from symfisher.algebra.scalar.sequences import size_of
from symfisher.check.points.results import with_small_covariates
from symfisher.declare import Law, Scope
from symfisher.derive.indexed import rank, totals
from symfisher.derive.indexed.conditions import where_valid
from symfisher.derive.indexed.gaps import at_every_observation, short_of_poles
from symfisher.derive.indexed.predictor import in_its_predictor, through_predictor
from symfisher.derive.pullback import Change
from symfisher.derive.shapes import as_matrix
from symfisher.errors import SymfisherError
from symfisher.model.claims import Claim
from symfisher.model.sources.scalar.law import Declared, ScalarLaw
from symfisher.result import Result

MOST_QUADRATURES = 100  # over the entries and the observations, at one point
TYPICAL_SIZE = 6


def over_index(one: ScalarLaw) -> ScalarLaw:
    """The source of the observations along one finite range, from that of one."""
    return Indexed(one) if one.scope.index else one


class Indexed(ScalarLaw):
    """It totals the answers of `one`, the source of one observation. Moments stay those of one."""

    def __init__(self, one: ScalarLaw) -> None:
        scope = one.scope
        assert scope.index is not None
        super().__init__(scope, replace(one.law, index=scope.index, sequences=scope.sequences))
        self.one, self.index, self.cuts = one, scope.index, one.cuts

    def derive_information(self) -> Claim:
        return self.total(self._where_valid(self._information_of_one))

    def showing_rank(self, information: Result) -> Result:
        one = self._information_of_one.result
        return rank.with_rank_and_size(information, one, self.index, self.scope.sequences)

    def score(self) -> Claim:
        return self.total(self._where_valid(self.one.score()), self.law.support.symbols)

    def observed_information(self, coordinates: str) -> Claim:
        one = self.one.observed_information(coordinates)
        return self.total(self._where_valid(one), self.law.support.symbols)

    def joint_cumulants(self, indices: Sequence[Index]) -> Claim:
        return self.total(self._where_valid(self.one.joint_cumulants(indices)))

    def expectation(self, statistic: sp.Basic, domain: Domain) -> Claim:
        return self.of_any_one(self.one.expectation(statistic, domain))

    def covariance_of(self, statistic: sp.Basic, domain: Domain) -> Claim:
        return self.of_any_one(self.one.covariance_of(statistic, domain))

    def of_any_one(self, claim: Claim) -> Claim:
        """A result that is the same at every index is shown without it, and checked at the last."""
        claim = self._where_valid(claim)
        if claim.result.written.has(self.index.symbol, *self.scope.sequences):
            return claim
        last = {self.index.symbol: self.index.upper}
        return replace(claim, reference=check.substituted(claim.reference, last))

    def pulled_back(self, scope: Scope, change: Change) -> ScalarLaw:
        return Indexed(self.one.pulled_back(scope, change))

    def with_law(self, scope: Scope, law: Law) -> ScalarLaw:
        return Indexed(self.one.with_law(scope, replace(law, index=None, sequences=())))

    def total(self, claim: Claim, observed: tuple[sp.Basic, ...] = ()) -> Claim:
        one, reference, index = claim.result, claim.reference, self.index
        sequences = (*self.scope.sequences, *observed)
        size = size_of(index) if size_of(index).is_Integer else TYPICAL_SIZE
        # Past this much work, the formula for one observation is checked, and then added up itself.
        if size * len(as_matrix(one.expr)) > MOST_QUADRATURES:
            each = at_every_observation(one, index)
            tried = replace(each, domain=with_small_covariates(one.domain, sequences))
            if check.quick(tried, reference).ok:
                route = f"the formula for one observation (which agrees with {reference.route})"
                reference = check.value_of(each.expr, route)
        return Claim(
            totals.total(one, index, sequences), check.added_over(reference, index, sequences)
        )

    @cached_property
    def _information_of_one(self) -> Claim:
        if isinstance(self.one, Declared) and (found := in_its_predictor(self.one.law)):
            with suppress(SymfisherError):  # the model may need narrower limits on its predictor
                check.require_density(found[0])
                result = through_predictor(Declared.of(found[0]).information.result, found[1])
                return Claim(result, check.information_of(self.one.law))
        return self.one.information

    @cached_property
    def _validity(self) -> tuple[sp.Basic, ...]:
        """A declaration is tested at the first indices only, so the later ones are seen to here."""
        law = self.one.law
        poles = short_of_poles(law, self.index)
        # A change of parameters has carried over the limits of the law that it started from.
        source = (
            self.one.parent[0] if isinstance(self.one, Declared) and self.one.parent else self.one
        )
        if not sp.Tuple(source.law.density, *source.law.support.conditions).has(self.index.symbol):
            return poles
        conditions = (*where_valid(law, self.index), *poles)
        check.require_late_densities(law, self.index, conditions)
        return conditions

    def _where_valid(self, claim: Claim) -> Claim:
        conditions = tuple(dict.fromkeys((*claim.result.conditions, *self._validity)))
        return Claim(replace(claim.result, conditions=conditions), claim.reference)
