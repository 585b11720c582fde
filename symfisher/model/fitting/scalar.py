"""The law of a row whose observations and parameters are scalars."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import sympy as sp

from symfisher import check, present
from symfisher.algebra.domain import Domain, Variable
from symfisher.check.references.laws import ChanceBeyond
from symfisher.declare import Law
from symfisher.derive import distribution
from symfisher.errors import DeclarationError, NoClosedFormError, NotRegularError
from symfisher.fit import design
from symfisher.fit.adjusted.adjustment import CumulantsOfRows
from symfisher.fit.arrays import Array
from symfisher.fit.data import Rows
from symfisher.fit.draws.base import RowSampler
from symfisher.fit.draws.many_laws import ByBisection, BySummation
from symfisher.fit.draws.scalars import OneVariable, SeveralVariables, WithPointMasses
from symfisher.fit.likelihoods.scalar import ScalarLikelihood
from symfisher.model.claims import Claim
from symfisher.model.fitting import cumulants
from symfisher.model.fitting.base import RowLaw
from symfisher.model.formulas.formula import Formula
from symfisher.model.sources.scalar.indexed import Indexed
from symfisher.model.sources.scalar.law import ScalarLaw

_MOST_MESHES = 200


@dataclass(frozen=True)
class ScalarRow(RowLaw):
    source: ScalarLaw
    log_likelihood: sp.Expr

    @staticmethod
    def of(whole: ScalarLaw) -> ScalarRow:
        one = whole.one if isinstance(whole, Indexed) else whole
        return ScalarRow(whole.law, one, whole.log_likelihood)

    def likelihood(self, rows: Rows) -> ScalarLikelihood:
        chance = None if rows.observed.all() else survival(self.law)
        return ScalarLikelihood.of(self.law, self.log_likelihood, rows, chance)

    def sampler(self, plan: Rows) -> RowSampler:
        if (together := self._for_many_laws(plan)) and together.works:
            return together
        kind: Callable[..., RowSampler] = (
            SeveralVariables if self.law.support.symbols[1:] else OneVariable
        )
        kind = WithPointMasses if self.law.point_masses else kind
        return kind(self.law, self.log_likelihood, plan)

    def _for_many_laws(self, plan: Rows) -> BySummation | ByBisection | None:
        law, (x, *others) = self.law, self.law.support.variables
        if others or law.point_masses or law.recorded is not None or not plan.varying:
            return None
        rows = np.column_stack([plan.columns[symbol] for symbol in plan.varying])
        if len(np.unique(rows, axis=0)) <= _MOST_MESHES:
            return None
        if x.integer:
            return BySummation(law, self.log_likelihood, plan) if x.lower_closed else None
        with suppress(NoClosedFormError):
            return ByBisection(law, survival(law), plan)
        return None

    def information(self, rows: Rows) -> Array:
        result = Formula(self.source.information)._result
        total = design.total_information(result, rows.columns, rows.weights)
        if not np.isfinite(total).all():
            needs = ", ".join(map(present.text_of, result.conditions))
            raise NotRegularError(
                f"The expected information is not finite at {rows.values_in(0, self.law.params)}"
                f"{f': it needs {needs}' if needs else ''}. The usual theory does not apply there."
            )
        return total

    def cumulants(self, rows: Rows) -> CumulantsOfRows:
        return cumulants.of_scalars(self.source, rows)

    def is_regular(self, rows: Rows) -> bool:
        """The rows with the extremes of each covariate stand for all."""
        used = {s: column for s, column in rows.columns.items() if s in self.law.domain.symbols}
        columns = np.broadcast_arrays(*replace(rows, columns=used).thinned(2).columns.values())
        points = [
            Domain(tuple(map(_only_value, used, values)))
            for values in np.unique(np.column_stack(columns), axis=0)
        ]
        laws = [replace(self.law, domain=point) for point in points]
        try:
            for law in laws:
                check.require_regular(law)
        except NotRegularError:
            return False
        if any(variable.integer for variable in self.law.support.variables):
            return True  # a long sum of special functions can cost far more than the fit
        return check.is_finite(check.information_of(laws[0]), points[0]) is not False


def _only_value(symbol: sp.Symbol, value: float) -> Variable:
    exact = sp.Rational(*float(value).as_integer_ratio())
    return Variable(symbol, exact, exact, True, True)


@lru_cache(maxsize=16)
def survival(law: Law) -> sp.Expr:
    """The chance of exceeding the observation. Without a closed form it is an integral or a sum."""
    if not law.has_density or len(law.support.symbols) != 1 or law.recorded is not None:
        raise DeclarationError(
            "event= needs the whole density of one scalar observation that is not censored "
            "already. Declare it with pdf=, logpdf= or cdf=."
        )
    if law.cdf is not None and not law.normalize:
        return 1 - law.cdf
    return Formula(
        Claim(distribution.cumulative(law, sp.Gt), ChanceBeyond(law, sp.Gt))
    )._result.expr
