"""Estimators of the position on a segment of means."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from symfisher.algebra.matrix.bindings import with_sizes
from symfisher.algebra.matrix.nodes import product
from symfisher.check.references import matrices, segments
from symfisher.derive.matrix.definitions import needed
from symfisher.derive.matrix.family import is_affine, value_conditions
from symfisher.derive.matrix.segments import estimators
from symfisher.derive.matrix.segments.line import Line
from symfisher.errors import ArgumentError, NoClosedFormError
from symfisher.evaluate.arguments import doubles_of
from symfisher.matrix.formula import MatrixFormula
from symfisher.matrix.model import counted
from symfisher.matrix.reading import fitted
from symfisher.matrix.state import State
from symfisher.matrix.weights import read_weight, require_gain
from symfisher.model.base import Source
from symfisher.public import Public
from symfisher.result import About, Result


class SegmentEstimator(Public):
    """An estimator of the position that is affine in the sample mean. Call it on data.

    `expr` is written in `Xbar`, the mean of the sample; or, if the data are vectors x and the
    statistic is a multiple of x xᵀ, in the mean `S` of those.
    """

    def __init__(self, state: State, line: Line, weight: Source, n: Source, given: Source) -> None:
        if not is_affine(line.parent.mean, line.parent):
            raise NoClosedFormError(
                f"The mean is not linear in {line.param}, so no weight gives an unbiased "
                "estimator. Take the segment of by_mean()."
            )
        state, count = counted(state, n, given)
        state, line, chosen = read_weight(state, line, weight)
        name = next(
            line.within(state.family.domain).fresh(
                "Xbar" if state.square_scale is None else "S Sbar"
            )
        )
        within: Any = "Sym" if line.parent.coordinates[0].symmetric else "R"
        scope, average = state.scope.introduce(
            name, "n", shape=with_sizes(line.param).shape, within=within
        )
        self._state, self._sample_state = state, state.within(scope)
        self._linear = estimators.Linear(
            line.within(state.family.domain),
            chosen,
            state.bindings.general(average),
            state.square_scale or sp.S.One,
            count,
        )
        require_gain(self._linear, state.bindings)
        result = replace(self._linear.expr(), domain=self._sample_state.family.domain)
        self.formula = self._checked("expr", result, self._sample_state)

    @property
    def expr(self) -> sp.Basic:
        return self.formula.expr

    def latex(self) -> str:
        return self.formula.latex()

    def compile(self, backend: str = "numpy") -> Callable[..., Any]:
        """The estimate as a function of the sample mean, by its name in `expr`."""
        return self.formula.compile(backend)

    def mean(self) -> MatrixFormula:
        """Its mean, which is the parameter."""
        return self._checked("mean", self._linear.mean())

    def bias(self, target: Source = None) -> MatrixFormula:
        """Its mean less `target`, which is by default the parameter."""
        line, scope, mean = self._linear.line, self._state.scope, self.mean()._general
        aim = line.theta if target is None else scope.read(target, "target")
        aim = self._state.bindings.general(fitted(aim, "target", line.theta, False, scope))
        conditions = (*mean.conditions, *value_conditions([aim], line.domain))
        return self._state.formula(
            replace(mean, expr=line.words.tidy(mean.expr - aim), conditions=conditions),
            matrices.Same(line.theta - aim),
            About("bias of the estimator", size=self._linear.count),
        )

    def variance(self, form: str | None = None) -> MatrixFormula:
        """Its variance; with form="eigenvalues", by the eigenvalues of the segment."""
        return self._checked("variance", self._linear.variance(_is_by_eigenvalues(form)))

    def bound(self, form: str | None = None) -> MatrixFormula:
        """The Cramér-Rao bound for the parameter."""
        return self._checked("bound", self._linear.bound(_is_by_eigenvalues(form)))

    def efficiency(self, form: str | None = None) -> MatrixFormula:
        """The bound over the variance: 1 where the estimator is efficient."""
        return self._checked("efficiency", self._linear.efficiency(_is_by_eigenvalues(form)))

    def __call__(self, data: Any, /, **values: Any) -> Any:
        """Its value on a sample, whose first axis runs over the observations."""
        return self._compiled(**{self._linear.average.name: self._average(data)}, **values)

    def _sympy_(self) -> sp.Basic:
        return self.expr

    def __repr__(self) -> str:
        return repr(self.formula)

    def _repr_latex_(self) -> str:
        return self.formula._repr_latex_()

    @cached_property
    def _compiled(self) -> Any:
        return self.formula.compile()

    def _average(self, data: Any) -> np.ndarray:
        is_square, like = self._state.square_scale is not None, with_sizes(self._linear.average)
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
        return sample.T @ sample / len(sample) if is_square else sample.mean(axis=0)

    def _checked(self, quantity: Any, result: Result, state: State | None = None) -> MatrixFormula:
        linear = self._linear
        reference = segments.OfEstimator(
            self._state.declared,
            quantity,
            linear.matrix,
            product(linear.scale, linear.average),
            linear.count,
        )
        names = {"expr": "estimator", "bound": "Cramér-Rao bound"}
        about = About(names.get(quantity, f"{quantity} of the estimator"), size=linear.count)
        known = dict.fromkeys((*linear.line.family.where, *linear.weight.where, *result.where))
        where = needed(list(known), result.expr, linear.matrix, *result.conditions)
        return (state or self._state).formula(
            replace(result, where=where), reference, about, exact=linear.line.is_exact
        )


def _is_by_eigenvalues(form: str | None) -> bool:
    if form not in (None, "eigenvalues"):
        raise NoClosedFormError(
            f'There is no form {form!r} here. Choose "eigenvalues", or leave form= out.'
        )
    return form is not None
