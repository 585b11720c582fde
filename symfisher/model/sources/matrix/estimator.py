"""Estimators of the position on a segment of means, which are affine in the sample mean."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import sympy as sp

from symfisher import check
from symfisher.algebra.matrix.bindings import with_sizes
from symfisher.algebra.matrix.nodes import product
from symfisher.algebra.sets import MatrixSet
from symfisher.check.references import cumulants, segments
from symfisher.derive.matrix.definitions import needed
from symfisher.derive.matrix.family import is_affine
from symfisher.derive.matrix.segments import estimators
from symfisher.derive.matrix.segments.line import Segment
from symfisher.errors import ArgumentError, NoClosedFormError
from symfisher.evaluate.arguments import doubles_of
from symfisher.model.estimators.estimator import Estimator, SamplingLaw
from symfisher.model.formulas.formula import Formula
from symfisher.model.reading.arguments import Input
from symfisher.model.sources.matrix.state import State
from symfisher.model.sources.matrix.weights import read_weight, require_gain
from symfisher.result import About, Quantity, Result


def linear_estimator(state: State, line: Segment, weight: Input, size: sp.Expr) -> Estimator:
    """It is written in Xbar, the mean of the sample, or for vectors x in the mean S of x xᵀ."""
    if not is_affine(line.parent.mean, line.parent):
        raise NoClosedFormError(
            f"The mean is not linear in {line.param}, so no weight gives an unbiased "
            "estimator. Take the segment of by_mean()."
        )
    state, line, chosen = read_weight(state, line, weight)
    line, seen = line.within(state.family.domain), state.observation
    is_square = seen is not None and seen.symbol != seen.statistic
    scope, average = state.scope.introduce(
        next(line.fresh("S Sbar" if is_square else "Xbar")),
        "n",
        shape=with_sizes(line.param).shape,
        within=MatrixSet.narrowest(line.parent.coordinates[0].symmetric),
    )
    scale = seen.statistic.as_coeff_mmul()[0] if seen else sp.S.One
    linear = estimators.Linear(line, chosen, state.bindings.to_symbols(average), scale, size)
    require_gain(linear, state.bindings)
    law, sampled = _Linear(state, linear, is_square), state.within(scope)
    result = replace(linear.expr(), domain=sampled.family.domain)
    return Estimator(law.checked("expr", result, About(Quantity.ESTIMATOR), sampled), law)


class _Linear(SamplingLaw):
    def __init__(
        self, state: State, linear: estimators.Linear, is_square: bool, by_eigenvalues: bool = False
    ) -> None:
        super().__init__(state.scope, linear.count)
        self._state, self._linear, self._is_square = state, linear, is_square
        self._by_eigenvalues = by_eigenvalues

    def in_form(self, form: str | None) -> SamplingLaw:
        if form == "eigenvalues":
            return _Linear(self._state, self._linear, self._is_square, True)
        return super().in_form(form)

    def mean(self) -> Formula:
        return self.checked("mean", self._linear.mean(), self.about(Quantity.MEAN))

    def variance(self) -> Formula:
        result = self._linear.variance(self._by_eigenvalues)
        return self.checked("variance", result, self.about(Quantity.VARIANCE))

    def bound(self) -> Formula:
        return self.checked(
            "bound", self._linear.bound(self._by_eigenvalues), About(Quantity.BOUND)
        )

    def arguments(self, data: Any) -> dict[str, Any]:
        """The first axis of the data runs over the observations."""
        is_square, like = self._is_square, with_sizes(self._linear.average)
        axes = like.shape[:1] if is_square or like.cols == 1 != like.rows else like.shape
        try:
            sample = doubles_of(data)
        except (TypeError, ValueError):
            raise ArgumentError("The data must be an array of real numbers.") from None
        sample = sample[None] if sample.ndim == len(axes) else sample
        if (
            sample.ndim != len(axes) + 1
            or not len(sample)
            or any(n.is_Integer and n != k for n, k in zip(axes, sample.shape[1:], strict=True))
        ):
            wanted = ", ".join(map(str, axes))
            raise ArgumentError(f"The data have shape {sample.shape}, but need (n, {wanted}).")
        average = sample.T @ sample / len(sample) if is_square else sample.mean(axis=0)
        return {like.name: average}

    def checked(
        self, part: Any, result: Result, about: About, state: State | None = None
    ) -> Formula:
        linear, state = self._linear, state or self._state
        known = dict.fromkeys((*linear.line.family.where, *linear.weight.where, *result.where))
        where = needed(list(known), result.expr, linear.matrix, *result.conditions)
        average, theta = product(linear.scale, linear.average), [linear.line.theta]
        if part == "mean":
            reference = check.value_of(linear.line.theta)
        elif part == "bound":
            information = cumulants.Information(state.declared)
            reference = check.bound_from(information, theta, theta, self.size)
        else:
            reference = segments.OfEstimator(
                state.declared, part, linear.matrix, average, self.size, where
            )
        claim = state.claim(replace(result, where=where), reference, exact=linear.line.is_exact)
        return state.checked(claim, replace(about, size=self.size))
