"""The submodel in which a matrix parameter runs along a straight line."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from symfisher import check, present
from symfisher.algebra.indices import Index
from symfisher.algebra.matrix.bindings import with_sizes
from symfisher.algebra.matrix.explicit import multiply_out
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.matrix.structured import Structured
from symfisher.algebra.matrix.traces import STRUCTURE_RULES
from symfisher.algebra.matrix.words import Words
from symfisher.algebra.records import replace_symbols
from symfisher.check.references import cumulants, segments
from symfisher.declare import Scope
from symfisher.declare.kernels import Kernel
from symfisher.derive.matrix.segments import closed, extent, information, limit
from symfisher.derive.matrix.segments.line import Segment
from symfisher.errors import DeclarationError, NoClosedFormError
from symfisher.model.claims import Claim
from symfisher.model.estimators.estimator import Estimator
from symfisher.model.formulas.formula import Formula
from symfisher.model.reading.arguments import Input, Targets
from symfisher.model.reading.values import require_moving
from symfisher.model.sources.base import (
    HasJointCumulants,
    HasLine,
    Information,
    Source,
    Values,
    Wrapper,
)
from symfisher.model.sources.matrix.estimator import linear_estimator
from symfisher.model.sources.matrix.form import InformationInWords
from symfisher.model.sources.matrix.state import State
from symfisher.model.sources.matrix.weights import best_weight
from symfisher.result import About, Quantity, Result

_LARGEST_SOLVED, _LARGEST_WRITTEN = 3000, 4


class AlongLine(Wrapper, HasJointCumulants, HasLine):
    """The parameter of the family of `parent` is theta*direction + base.

    The scope of `parent` is already that of theta. `kind` makes a source of a state.
    """

    def __init__(
        self, kind: Callable[[State], Source], parent: State, direction: sp.Basic, base: sp.Basic
    ) -> None:
        parent = parent.allow_for(direction, base)
        scope, bindings = parent.scope, parent.bindings
        domain, direction, base = bindings.to_symbols((scope.domain, direction, base))
        family = replace(parent.family.within(domain), domain=parent.family.domain)
        line = Segment(family, domain, scope.params[0], direction, base, bindings)
        if line.spectrum:
            require_moving([space.value(line.slope) for space in line.spectrum], scope)
        self._kind, self._parent, self._line = kind, parent, line
        self.state = replace(parent, family=replace(line.family, conditions=line.conditions))
        # The ends that were found for exact matrices do not hold for the symbols in their place.
        super().__init__(kind(replace(parent, family=line.family) if line.is_exact else self.state))
        if self._is_empty():
            sign = "positive" if line.sign == 1 else "negative"
            point = present.text_of(bindings.to_numbers(line.point(line.theta)))
            raise DeclarationError(
                f"The interval is empty: {line.param} = {point} is not {sign} definite for any "
                f"{line.theta}. Check the direction and the base."
            )

    def information_in(self, scope: Scope, form: str | None = None) -> Information:
        state = self.state.within(scope)
        return _AlongLine(state, self._line.within(state.family.domain), form)

    def fixed(self, scope: Scope, values: Values) -> Source:
        parent = replace(self._parent, scope=scope).with_values(values)
        written = {s: x for s, x in values.items() if s not in parent.bindings.values}
        pair = replace_symbols(with_sizes((self._line.direction, self._line.base)), written)
        return AlongLine(self._kind, parent.with_room_for(sp.Tuple(*pair)), *pair)

    def joint_cumulants(self, indices: Sequence[Index]) -> Claim:
        """As the information does, they hold exact matrices, and small ones are written out."""
        claim = self.inner.ability(HasJointCumulants, "joint_cumulant").joint_cumulants(indices)
        if not self._line.is_exact:
            return claim
        exact = self.state.claim(claim.result, claim.reference, exact=True)
        if self._line.bindings.to_numbers(self._line.size) > _LARGEST_WRITTEN:
            return exact
        words = Words(exact.result.domain, STRUCTURE_RULES)
        expr = exact.result.expr.applyfunc(lambda x: words.normal(multiply_out(x)))
        return replace(exact, result=replace(exact.result, expr=expr))

    def limit(self) -> Formula:
        state = replace(self.state, bindings=replace(self.state.bindings, existence=()))
        line, shares = self._line, limit.in_equal_shares(self._line)
        kind = segments.Growth if shares else segments.OverFrequencies
        claim = state.claim(shares or limit.by_spectra(line), kind(state.declared, line.size))
        return state.checked(claim, About(Quantity.INFORMATION_PER_DIMENSION))

    def interval(self) -> sp.Interval:
        if self._numeric_ends:
            return sp.Interval.open(*self._numeric_ends)
        return sp.Interval.open(*map(present.with_named_ones, extent.run_searches(self._ends.expr)))

    def best_weight(self, at: Input) -> Formula:
        return best_weight(self.state, self._of_one_statistic, at)

    def estimator(self, weight: Input, scope: Scope, size: sp.Expr) -> Estimator:
        return linear_estimator(self.state.within(scope), self._of_one_statistic, weight, size)

    @property
    def _of_one_statistic(self) -> Segment:
        if isinstance(self._line.parent.cumulant, Kernel):
            raise NoClosedFormError(
                "Estimators along a segment are found for a family with one sufficient statistic. "
                "Use families.gaussian_covariance, families.wishart or ExponentialFamily."
            )
        return self._line

    def _is_empty(self) -> bool:
        line = self._line
        if line.ends or line.rational or not line.sign:
            return extent.is_empty(line)
        return line.origin != 0 and math.isnan(sum(self._numeric_ends or ()))

    @cached_property
    def _ends(self) -> Formula:
        line, reference = self._line, segments.ValidRange(self.state.declared)
        claim = self.state.claim(extent.interval(line), reference, exact=line.rational is not None)
        return self.state.checked(claim, About(Quantity.INTERVAL))

    @cached_property
    def _numeric_ends(self) -> tuple[float, float] | None:
        """By an eigensolve, if there are only numbers and no exact way."""
        line = self._line
        pair = line.bindings.to_numbers(sp.Tuple(line.direction, line.base))
        size = line.bindings.to_numbers(line.size)
        is_solvable = size.is_Integer and size <= _LARGEST_SOLVED
        if line.ends or line.rational or not line.sign or not is_solvable:
            return None
        return None if pair.free_symbols - line.bindings.values.keys() else self._ends.compile()()


@dataclass(frozen=True)
class _AlongLine(Information):
    """The information in the `form` that was asked for, and computed in the quickest."""

    state: State
    line: Segment
    form: str | None

    def matrix(self, size: sp.Expr, coordinates: str) -> Claim:
        reference = check.scaled(cumulants.Information(self.state.declared), size)
        exact = self.line.is_exact or (self.form == "closed" and not self.line.spectrum)
        return self._both(
            lambda one: self.state.claim(replace(one, expr=size * one.expr), reference, exact=exact)
        )

    def bound(self, targets: Targets, size: sp.Expr, coordinates: str) -> Claim:
        return self._both(lambda one: self._holding(one).bound(targets, size, coordinates))

    def root_determinant(self) -> Claim:
        return self._both(lambda one: self._holding(one).root_determinant())

    def _both(self, claim_from: Callable[[Result], Claim]) -> Claim:
        found = _in_form(self.line, self.form)
        quickest = found if self.form == "closed" else closed.quickest(self.line)
        if quickest.expr == found.expr:
            return claim_from(found)
        return replace(claim_from(found), computed_as=lambda: claim_from(quickest))

    def _holding(self, one: Result) -> Information:
        (theta,) = self.state.family.coordinates
        family = replace(
            self.state.family,
            information=Form(one.expr * theta.left * theta.right, (theta,)),
            where=one.where,
            conditions=one.conditions,
            steps=one.steps,
        )
        return InformationInWords(replace(self.state, family=family), self.line.is_exact, False)


def _by_eigenvalues(line: Segment) -> Result:
    pair = (line.direction, line.base)
    is_structured = all(
        x.has(Structured, sp.OneMatrix) and not x.has(sp.MatrixSymbol) for x in pair
    )
    if is_structured and not line.spectrum and line.bindings.to_numbers(line.size).free_symbols:
        raise NoClosedFormError(
            f"The direction {line.direction} and the base {line.base} have no common eigenvectors, "
            'so there is no sum of cosines. Use form="trace".'
        )
    return information.by_eigenvalues(line, line.sketch)


def _in_form(line: Segment, form: str | None) -> Result:
    forms: dict[str | None, Callable[[Segment], Result]] = {
        None: closed.plainest,
        "trace": lambda line: information.as_trace(line, line.sketch),
        "logdet": information.as_log_determinant,
        "eigenvalues": _by_eigenvalues,
        "closed": closed.in_closed_form,
    }
    if form not in list(forms):
        raise NoClosedFormError(
            f'There is no form {form!r}. Choose "trace", "logdet", "eigenvalues" or "closed".'
        )
    return forms[form](line)
