"""Estimators of the position on a segment of means."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.bindings import with_sizes
from symfisher.algebra.matrix.definite import definite_sign
from symfisher.algebra.matrix.explicit import written_out
from symfisher.algebra.matrix.nodes import Data, product
from symfisher.check import matrix_references, matrix_segments
from symfisher.declare.clauses import bare_name
from symfisher.declare.sources import tree_of
from symfisher.derive.matrix import estimators, information
from symfisher.derive.matrix.definitions import label, needed
from symfisher.derive.matrix.extent import decided
from symfisher.derive.matrix.family import is_affine
from symfisher.derive.matrix.line import Line
from symfisher.emit.matrix_compile import compile_matrix_result
from symfisher.errors import ArgumentError, DeclarationError, NoClosedFormError
from symfisher.matrix import reading
from symfisher.matrix.formula import MatrixFormula
from symfisher.matrix.model import counted
from symfisher.matrix.state import State
from symfisher.model.base import Source
from symfisher.result import About, Result, step


class BestWeight(MatrixFormula):
    """The weight that is best at `point`. Pass it to `estimator`."""

    point: sp.Expr

    @classmethod
    def derived(cls, state: State, line: Line, point: sp.Expr) -> BestWeight:
        weight = estimators.best_weight(line, point)
        if False in map(decided, state.bindings.particular(weight.conditions)):
            raise DeclarationError(f"{line.theta} = {point} lies outside the segment's interval.")
        expr = line.plainly(weight.sketch)
        result = information.on_line(
            line, expr, step("the best weight", label("W", expr), expr), where=weight.where
        )
        result = replace(result, conditions=(*result.conditions, *weight.conditions))
        if line.is_exact:
            result = replace(result, expr=written_out(state.bindings.particular(expr)))
        made = state.formula(
            result,
            matrix_segments.BestWeight(state.declared, point),
            About("best weight"),
            exact=line.is_exact,
        )
        made.__class__, made.point = cls, point  # type: ignore[attr-defined]
        return made  # type: ignore[return-value]


def read_point(state: State, line: Line, at: Source) -> tuple[State, sp.Expr]:
    """A value of the segment's parameter: a number, an expression, or a new name."""
    if at is None:
        return state, line.theta
    name = at.name if isinstance(at, sp.Symbol) else bare_name(tree_of(at, "at")[0])
    if name and name not in {symbol.name for symbol in state.scope.symbols}:
        scope, point = state.scope.introduce(at, "at")
        return state.within(scope), point
    point = state.scope.read(at, "at")
    if point.is_Matrix:
        raise DeclarationError(f"at= is a value of {line.theta}, so it cannot be a matrix.")
    return state, point


class SegmentEstimator:
    """An estimator of the position that is affine in the sample mean. Call it on data.

    `expr` is written in `Xbar`, the mean of the sample; or, if the data are vectors x and the
    statistic is a multiple of x xᵀ, in the mean `S` of those.
    """

    def __init__(self, state: State, line: Line, weight: Source, n: Source, given: Source) -> None:
        if not is_affine(line.parent.mean, line.parent):
            raise NoClosedFormError(
                f"The mean is not linear in {line.param}, so no weight gives an unbiased estimator. "
                "Take the segment of by_mean()."
            )
        state, count = counted(state, n, given)
        state, line, chosen = _read_weight(state, line, weight)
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
        self._require_gain()
        result = replace(self._linear.expr(), domain=self._sample_state.family.domain)
        self.formula = self._checked("expr", result, self._sample_state)

    @property
    def expr(self) -> sp.Basic:
        return self.formula.expr

    def latex(self) -> str:
        return self.formula.latex()

    def mean(self) -> MatrixFormula:
        """Its mean, which is the parameter."""
        return self._checked("mean", self._linear.mean())

    def bias(self, target: Source = None) -> MatrixFormula:
        """Its mean less `target`, which is by default the parameter."""
        aim = (
            self._linear.line.theta if target is None else self._state.scope.read(target, "target")
        )
        mean = self.mean()._general
        bias = replace(
            mean, expr=self._linear.line.words.tidy(mean.expr - self._state.bindings.general(aim))
        )
        return self._state.formula(
            bias,
            matrix_references.Same(self._linear.line.theta - self._state.bindings.general(aim)),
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
            sample = np.asarray(data, dtype=float)
        except (TypeError, ValueError):
            raise ArgumentError("The data must be an array of real numbers.") from None
        sample = sample[None] if sample.ndim == len(axes) else sample
        if (
            sample.ndim != len(axes) + 1
            or not len(sample)
            or any(n.is_Integer and n != k for n, k in zip(axes, sample.shape[1:], strict=True))
        ):
            raise ArgumentError(
                f"The data have shape {sample.shape}, but must have shape (n, {', '.join(map(str, axes))})."
            )
        return sample.T @ sample / len(sample) if is_square else sample.mean(axis=0)

    def _require_gain(self) -> None:
        linear, bindings = self._linear, self._state.bindings
        line = linear.line
        try:
            gain = written_out(bindings.particular(linear.gain))
        except ZeroDivisionError:
            raise DeclarationError(
                "The weight inverts a singular matrix. Pass another weight."
            ) from None
        arrays = {s: x for s, x in bindings.values.items() if isinstance(x, Data)}
        direction, weight = bindings.particular((line.direction, linear.matrix))
        is_zero = line.words.tidy(gain) == 0
        if (
            gain.has(*arrays)
            and sp.Tuple(direction, weight).free_symbols <= arrays.keys()
            and linear.weight.value is not None
        ):
            a, w = (
                compile_matrix_result(Result(x.xreplace(arrays), Domain()))()
                for x in (direction, weight)
            )
            is_zero = abs((a * w).sum()) <= 1e-13 * abs(a * w).sum()
        if is_zero:
            raise DeclarationError(
                f"The weight is orthogonal to the direction, so <weight, Xbar> says nothing about {line.theta}. "
                "Pass another, such as the direction itself or best_weight()."
            )

    def _checked(self, quantity: Any, result: Result, state: State | None = None) -> MatrixFormula:
        linear = self._linear
        reference = matrix_segments.OfEstimator(
            self._state.declared,
            quantity,
            linear.matrix,
            product(linear.scale, linear.average),
            linear.count,
        )
        where = needed(
            [
                *linear.line.family.where,
                *linear.weight.where,
                *(
                    d
                    for d in result.where
                    if d not in (*linear.line.family.where, *linear.weight.where)
                ),
            ],
            result.expr,
            linear.matrix,
            *result.conditions,
        )
        names = {"expr": "estimator", "bound": "Cramér-Rao bound"}
        about = About(names.get(quantity, f"{quantity} of the estimator"), size=linear.count)
        return (state or self._state).formula(
            replace(result, where=where), reference, about, exact=linear.line.is_exact
        )


def _is_by_eigenvalues(form: str | None) -> bool:
    if form not in (None, "eigenvalues"):
        raise NoClosedFormError(
            f'There is no form {form!r} here. Choose "eigenvalues", or leave form= out.'
        )
    return form is not None


def _read_weight(state: State, line: Line, source: Source) -> tuple[State, Line, estimators.Weight]:
    if source is None:
        return state, line, _default_weight(state, line)
    if isinstance(source, BestWeight) and source.point != line.theta:
        state, point = read_point(state, line, source.point)
        line = line.within(state.family.domain)
        return state, line, estimators.best_weight(line, point)
    like, symmetric = with_sizes(line.param), line.parent.coordinates[0].symmetric
    source = source.expr if isinstance(source, MatrixFormula) else source
    scope = reading.declaring(state.scope, source, like, "Sym" if symmetric else "R")
    value = reading.fitted(
        reading.read_value(source, "weight", scope), "weight", like, False, scope
    )
    if value.has(line.theta):
        raise DeclarationError(
            f"The weight depends on the unknown {line.theta}. Choose a value, as in best_weight(at=0)."
        )
    if symmetric:  # only the symmetric part of a weight acts on a symmetric statistic
        value = reading.symmetric_part(value, scope)
    state, scope, value = state.naming(value, "W", symmetric, scope)
    state = state.admitting(value).within(scope)
    line = state.bindings.refitted(line.within(state.family.domain))
    return (
        state,
        replace(line, bindings=state.bindings),
        estimators.given_weight(line, state.bindings.general(value)),
    )


def _default_weight(state: State, line: Line) -> estimators.Weight:
    if line.param.rows == line.param.cols and _is_invertible(state, line):
        return estimators.inverse_weight(line)
    return estimators.best_weight(line, line.origin if line.sign else sp.S.Zero)


def _is_invertible(state: State, line: Line) -> bool:
    """A matrix of symbols is taken to be, unless its structure says that it may not be."""
    direction = with_sizes(line.direction)
    if line.sign and (counts := reading.inertia(state.bindings.values.get(direction, direction))):
        return sum(counts) == direction.rows
    if line.spectrum and not definite_sign(line.direction, line.words):
        return all(not space.spans and space.value(line.slope) != 0 for space in line.spectrum)
    return True
