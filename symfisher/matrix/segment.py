"""The submodel in which a matrix parameter runs along a straight line."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import sympy as sp

from symfisher import present
from symfisher.algebra.matrix.blocks import layout_for
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.matrix.structured import Structured
from symfisher.check.references import matrices, segments
from symfisher.derive.matrix.segments import closed, extent, information
from symfisher.derive.matrix.segments.line import Line
from symfisher.errors import DeclarationError, NoClosedFormError
from symfisher.matrix import changes
from symfisher.matrix.estimator import SegmentEstimator
from symfisher.matrix.formula import MatrixFormula
from symfisher.matrix.model import MatrixModel, bound_of, counted, shown
from symfisher.matrix.state import State
from symfisher.matrix.weights import BestWeight, best_weight, read_point
from symfisher.model.base import Source
from symfisher.model.changes import remaining
from symfisher.result import About, Result

_LARGEST_SOLVED = 3000


def _by_eigenvalues(line: Line) -> Result:
    pair = (line.direction, line.base)
    is_structured = all(
        x.has(Structured, sp.OneMatrix) and not x.has(sp.MatrixSymbol) for x in pair
    )
    if is_structured and not line.spectrum and line.bindings.particular(line.size).free_symbols:
        raise NoClosedFormError(
            f"The direction {line.direction} and the base {line.base} have no common eigenvectors, "
            'so there is no sum of cosines. Use form="trace".'
        )
    return information.by_eigenvalues(line, line.sketch)


def _in_form(line: Line, form: str | None) -> Result:
    forms: dict[str | None, Callable[[Line], Result]] = {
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


class MatrixSegment(MatrixModel):
    """The model in which the parent's parameter is theta*direction + base.

    >>> from symfisher import families, identity, ones
    >>> line = families.wishart("d", "p").segment(ones("d") - identity("d"), identity("d"))
    >>> line.interval()
    Interval.open(-1/(d - 1), 1)
    """

    _line: Line
    _parent: State

    @classmethod
    def _along(cls, state: State, line: Line) -> MatrixSegment:
        segment = cls._holding(
            replace(state, family=replace(line.family, conditions=line.conditions))
        )
        segment._line, segment._parent = line, state
        if segment._is_empty():
            kind = "positive" if line.sign == 1 else "negative"
            raise DeclarationError(
                f"The interval is empty: {line.param} = {shown(line.point(line.theta), state)} is "
                f"not {kind} definite for any {line.theta}. Check the direction and the base."
            )
        return segment

    def fisher(
        self,
        n: Source = 1,
        *,
        given: Source = None,
        form: str | None = None,
        coordinates: str = "vec",
    ) -> MatrixFormula:
        """The information about the position on the line, from `n` observations.

        `form` is "trace", "logdet", "eigenvalues" or "closed"; by default the plainest is chosen.
        """
        layout_for(coordinates, "short", "vech")  # either is the same for a scalar
        state, count = counted(self._state, n, given)
        line = self._line.within(state.family.domain)
        reference = matrices.Information(state.declared, count=count)
        exact = line.is_exact or (form == "closed" and not line.spectrum)

        def checked(result: Result, **options: Any) -> MatrixFormula:
            result = replace(result, expr=count * result.expr)
            about = About("expected information", size=count)
            return state.formula(result, reference, about, exact=exact, **options)

        found = _in_form(line, form)
        quickest = found if form == "closed" else closed.quickest(line)
        return checked(
            found, computed_as=None if quickest.expr == found.expr else lambda: checked(quickest)
        )

    def crlb(
        self,
        target: Source = None,
        n: Source = 1,
        *,
        bias: Source = None,
        given: Source = None,
        coordinates: str = "vec",
    ) -> MatrixFormula:
        """The least variance of an estimator of the position, or of functions of it."""

        def bound(found: Result, **options: Any) -> MatrixFormula:
            family = self._state.family
            (theta,) = family.coordinates
            form = Form(found.expr * theta.left * theta.right, (theta,))
            family = replace(
                family,
                information=form,
                where=found.where,
                conditions=found.conditions,
                steps=found.steps,
            )
            return bound_of(
                replace(self._state, family=family),
                target,
                n,
                given,
                coordinates,
                bias,
                exact=self._line.is_exact,
                **options,
            )

        plainest, quickest = closed.plainest(self._line), closed.quickest(self._line)
        return bound(
            plainest,
            computed_as=None if quickest.expr == plainest.expr else lambda: bound(quickest),
        )

    def fix(self, /, *names: str | sp.Basic, **values: Source) -> MatrixSegment:
        """The segment in which known symbols take values."""
        remaining(self._scope, names, values)  # refuses the position itself
        return self._along(*changes.fixed_on_line(self._parent, self._line, values))

    def limit(self) -> MatrixFormula:
        """The limit of fisher()/d as the size d grows, where that is valid for every d."""
        reference = segments.Growth(self._state.declared, self._line.size)
        bindings = replace(self._state.bindings, existence=())
        return replace(self._state, bindings=bindings).formula(
            closed.per_dimension(self._line),
            reference,
            About("limit of the information per dimension"),
        )

    def interval(self) -> sp.Interval:
        """The valid values of the parameter: exact, unless that takes a numerical eigensolve."""
        if self._numeric_ends:
            return sp.Interval.open(*self._numeric_ends)
        return sp.Interval.open(*map(present.with_named_ones, extent.searched(self._ends.expr)))

    def best_weight(self, at: Source = None) -> BestWeight:
        """The weight whose estimator attains the bound at this value of the parameter."""
        state, point = read_point(self._state, self._line, at)
        line = self._line.within(state.family.domain)
        return best_weight(state, line, point)

    def estimator(  # type: ignore[override]
        self, weight: Source = None, n: Source = "n", *, given: Source = None
    ) -> SegmentEstimator:
        """The unbiased estimator <Xbar - B, weight>/<A, weight>, where the mean is theta*A + B.

        The weight is by default the inverse of A, or else the best weight at the base.
        """
        return SegmentEstimator(self._state, self._line, weight, n, given)

    def _is_empty(self) -> bool:
        line = self._line
        if line.ends or line.rational or not line.sign:
            return extent.is_empty(line)
        return line.origin != 0 and math.isnan(sum(self._numeric_ends or ()))

    @cached_property
    def _ends(self) -> MatrixFormula:
        line, reference = self._line, segments.ValidRange(self._state.declared)
        return self._state.formula(
            extent.interval(line), reference, About("interval"), exact=line.rational is not None
        )

    @cached_property
    def _numeric_ends(self) -> tuple[float, float] | None:
        """By an eigensolve, if there are only numbers and no exact way."""
        line = self._line
        pair = line.bindings.particular(sp.Tuple(line.direction, line.base))
        size = line.bindings.particular(line.size)
        is_solvable = size.is_Integer and size <= _LARGEST_SOLVED
        if line.ends or line.rational or not line.sign or not is_solvable:
            return None
        return None if pair.free_symbols - line.bindings.values.keys() else self._ends.compile()()
