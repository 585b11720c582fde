"""The points of a Poisson process."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Variable
from symfisher.algebra.names import unused_name
from symfisher.algebra.scalar.calculus import jacobian, log_of, with_own_bound_symbols
from symfisher.algebra.scalar.signs import holds
from symfisher.algebra.scalar.tidy import tidy
from symfisher.check.references.totals import PointSlopes
from symfisher.declare import Law, Scope
from symfisher.derive.divergences import is_below_one, raised
from symfisher.derive.indexed import regions, totals
from symfisher.derive.shapes import as_matrix, squeeze
from symfisher.errors import NoClosedFormError
from symfisher.model.claims import Claim
from symfisher.model.fitting.base import Draws, HasRecords, Record
from symfisher.model.fitting.points import PointRow
from symfisher.model.formulas.formula import Formula
from symfisher.model.pairs import zeros_of
from symfisher.model.sources.base import HasExpectations, HasMoments, HasScore
from symfisher.model.sources.regions.base import Profile
from symfisher.model.sources.versus import Versus, infinite
from symfisher.result import Declaration, Label, Result, step


class Points(Profile, HasMoments, HasExpectations, HasScore, HasRecords):
    """Its one part is the intensity. Moments are those of totals over the points."""

    subject, kind = "intensity", "a point process"

    @property
    def intensity(self) -> sp.Expr:
        return self.parts[0]

    @property
    def declaration(self) -> Declaration:
        return ((Label.INTENSITY, self.intensity),)

    def stated(self) -> list[sp.Basic]:
        return [*super().stated(), sp.Ge(self.intensity, 0, evaluate=False)]

    def complaint(self, condition: sp.Basic) -> str:
        if condition.args != (self.intensity, 0):
            return super().complaint(condition)
        return (
            f"The intensity {self.intensity} is negative somewhere in {self.region}, for every "
            "declared value. Check its signs, and the range of index=."
        )

    @cached_property
    def information_of_one(self) -> Result:
        return regions.of_intensity(self.intensity, self.scope.params, self.local.domain)

    def as_family(self) -> tuple[Callable[[sp.Expr], sp.Expr], Sequence[sp.Expr]]:
        return sp.exp, [sp.log(self.intensity)]

    def reference_of_information(self) -> check.Reference:
        return self.squared_slopes(self.parts, None)

    def mean(self) -> Claim:
        return self.mean_of(sp.S.One, self.scope)

    def covariance(self, coordinates: str) -> Claim:
        return self.mean()

    def mean_of(self, statistic: sp.Basic, scope: Scope) -> Claim:
        expr = statistic * self.intensity
        first = step("by Campbell's theorem, the mean at one place", sp.Symbol("M_local"), expr)
        return self.total_of(Result(expr, scope.opened().domain, steps=(first,)), None, "mean")

    def divergence(self, versus: Versus) -> Claim:
        own, other = self.intensity, versus.renamed(versus.second(self).intensity)
        order, inside = versus.order, self.for_both(versus).domain
        gaps = (
            x for x in zeros_of(other) if x not in zeros_of(own) and holds(x, inside) is not False
        )
        for gap in () if is_below_one(order, inside) else gaps:
            raise infinite(f"The first process may have points where {gap}, and the second none.")
        if order == 1:
            local = own * sp.log(sp.powsimp(own / other)) - own + other
            empty = ((other, gap) for gap in zeros_of(own))
            return self.divergence_from(sp.Piecewise(*empty, (local, True)), versus)
        mixed = sp.powsimp(raised(own, order, inside) * raised(other, 1 - order, inside))
        return self.divergence_from((mixed - order * own) / (order - 1) + other, versus)

    def score(self) -> Claim:
        return self._of_the_record(1)

    def observed_information(self, coordinates: str) -> Claim:
        return self._of_the_record(2)

    def _of_the_record(self, order: int) -> Claim:
        """The score, or for order 2 the observed information, in the places t[k] of the points."""
        params, count = self.scope.params, self._count
        taken = self.scope.symbols
        n = sp.Symbol(unused_name("n", taken), integer=True, positive=True)
        k = sp.Symbol(unused_name("k", taken), integer=True, nonnegative=True)
        index, places = Variable(k, sp.S.Zero, n - 1, True, True, True), self.indices.symbols
        domain = count.domain.extended(
            Variable(n, sp.S.One, lower_closed=True, integer=True), index
        )
        scope = Scope(domain + self.indices, params, index=index, sequences=places)
        typed = (
            sp.log(self.intensity, evaluate=False),
            with_own_bound_symbols(count.expr, scope.symbols),
        )
        each, whole = (_slopes(f, params, order) for f in (log_of(self.intensity), typed[1]))
        one = Result(squeeze(tidy(each, scope.domain)), scope.domain, count.conditions)
        added = totals.total(one, index, places)
        expr = squeeze(as_matrix(added.expr) - whole.applyfunc(lambda x: regions.neat(x, domain)))
        rule = "the slopes of the log-intensity at the points, less those of their mean number"
        last = step(rule, sp.Symbol("UJ"[order - 1]), expr, axes=params)
        reference = PointSlopes(*typed, params, order, index, places)
        return Claim(replace(added, expr=expr, steps=(last,)), reference).described(scope)

    @cached_property
    def _count(self) -> Result:
        """The mean number of points, checked."""
        if self.scope.index is not None:
            raise NoClosedFormError("The points of a process with sequences cannot be listed.")
        try:
            return Formula(self.mean())._result
        except NoClosedFormError:
            raise NoClosedFormError(
                f"This process has infinitely many points in {self.region}, so they cannot be "
                "listed. Give index= a bounded window."
            ) from None

    @cached_property
    def _row(self) -> PointRow:
        return PointRow.of(self, self.intensity, self._count)

    @property
    def row_law(self) -> Law:
        return self._row.law

    def records(
        self, data: Any, given: Mapping[str, Any], weights: Any, event: Any
    ) -> list[Record]:
        return [self._row.record(data, given, weights, event)]

    def draws(self, at: Mapping[str, Any]) -> Draws:
        return self._row.draws(at)


def _slopes(function: sp.Expr, params: Sequence[sp.Basic], order: int) -> sp.ImmutableMatrix:
    """The gradient, or for order 2 minus the Hessian."""
    gradient = jacobian([function], params).T
    return gradient if order == 1 else -jacobian(list(gradient), params)
