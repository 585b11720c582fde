"""An independent observation at each value of integer indices, which are infinite or several."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NoReturn

import sympy as sp

from symfisher import check
from symfisher.algebra.indices import Index
from symfisher.check.references.totals import TotalOf
from symfisher.declare import Law, Scope
from symfisher.derive.indexed.conditions import where_valid
from symfisher.derive.pullback import Change
from symfisher.errors import DeclarationError, NoClosedFormError
from symfisher.model.claims import Claim
from symfisher.model.fitting import images
from symfisher.model.fitting.base import Draws, HasRecords, Record
from symfisher.model.sources.base import (
    HasDensity,
    HasDivergence,
    HasExpectations,
    HasJointCumulants,
    HasMoments,
    HasScore,
    Source,
)
from symfisher.model.sources.regions.base import OverRegion
from symfisher.model.sources.scalar.base import ScalarSource
from symfisher.model.sources.scalar.indexed import over_index
from symfisher.model.sources.scalar.law import ScalarLaw
from symfisher.model.sources.versus import Versus
from symfisher.result import Declaration, Result


def over_indices(one: ScalarLaw) -> Source:
    """The source of all the observations, from that of one."""
    return Cells(one) if one.scope.indices else over_index(one)


class Cells(
    OverRegion, HasMoments, HasExpectations, HasScore, HasDensity, HasRecords, HasJointCumulants
):
    """It totals the answers of `one`, the source of one observation. Moments stay those of one."""

    kind = "a law at each of several indices"

    def __init__(self, one: Source) -> None:
        super().__init__(one.scope)
        self.one = one.ability(ScalarSource, "index=")
        for index in (v for v in self.indices.variables if not v.integer):
            raise DeclarationError(
                f"{index.symbol} is continuous, and a law with independent values at each "
                f"{index.symbol} has infinite information. Use a range of integers, Gaussian for "
                "white noise, or PoissonProcess for points."
            )
        self.conditions()

    @property
    def declaration(self) -> Declaration:
        return self.one.declaration

    def stated(self) -> list[sp.Basic]:
        laws = [self.one.law] if isinstance(self.one, ScalarLaw) else []
        valid = (c for law in laws for v in self.indices.variables for c in where_valid(law, v))
        return [*super().stated(), *valid]

    @cached_property
    def information_of_one(self) -> Result:
        return self.one.information.result

    def reference_of_information(self) -> check.Reference:
        one = self.one.information
        return TotalOf(self.indices, not self.conditions(one.result), one.result, one.reference)

    def pulled_back(self, scope: Scope, change: Change) -> Source:
        return Cells(self.one.pulled_back(scope, change))

    def for_each_row(self, change: Callable[[Source], Source]) -> Source:
        return Cells(self.one.for_each_row(change))

    def mean(self) -> Claim:
        return self._of_one(self.one.ability(HasMoments, "mean").mean())

    def covariance(self, coordinates: str) -> Claim:
        return self._of_one(self.one.ability(HasMoments, "variance").covariance(coordinates))

    def mean_of(self, statistic: sp.Basic, scope: Scope) -> Claim:
        one = self.one.ability(HasExpectations, "expect")
        return self._of_one(one.mean_of(statistic, scope.opened()))

    def _of_one(self, claim: Claim) -> Claim:
        conditions = tuple(dict.fromkeys((*claim.result.conditions, *self.conditions())))
        return Claim(replace(claim.result, conditions=conditions), claim.reference)

    def joint_cumulants(self, indices: Sequence[Index]) -> Claim:
        one = self.one.ability(HasJointCumulants, "joint_cumulant").joint_cumulants(indices)
        return self.total_of(one.result, one.reference, "joint cumulant")

    def entropy(self) -> Claim:
        one = self.one.ability(HasDensity, "entropy").entropy()
        return self.total_of(one.result, one.reference, "entropy")

    def divergence(self, versus: Versus) -> Claim:
        other = versus.other and versus.other.one.ability(HasDivergence, "kl")
        local = replace(versus, scope=self.for_both(versus), other=other)
        one = self.one.ability(HasDivergence, "kl").divergence(local)
        return self.total_of(one.result, one.reference, "divergence")

    def _refuse(self, *args: Any, **options: Any) -> NoReturn:
        raise NoClosedFormError(
            f"A formula in the data needs them as one sequence, and these lie over {self.region}. "
            'Number the observations with index="k in 0..K-1", and declare their places in given=.'
        )

    score = observed_information = _refuse

    @property
    def row_law(self) -> Law:
        return self.one.ability(ScalarLaw, "fit").law

    def records(
        self, data: Any, given: Mapping[str, Any], weights: Any, event: Any
    ) -> list[Record]:
        return images.records(self.one, self.local, data, given, weights, event)

    def draws(self, at: Mapping[str, Any]) -> Draws:
        return images.draws(self.one, self.local, at)
