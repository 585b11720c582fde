"""The log-likelihood of scalar observations, with its score and Hessian compiled together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Self

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.calculus import derivative
from symfisher.declare import Law
from symfisher.derive.likelihood import log_density
from symfisher.derive.shapes import upper_triangle
from symfisher.fit.arrays import Array, ArrayFunction, truth_of
from symfisher.fit.data import Rows
from symfisher.fit.likelihoods import forms
from symfisher.fit.likelihoods.base import Local, LogLikelihood
from symfisher.fit.parameters import Parameters

BLOCK = 16000  # rows at once; longer arrays would each be mapped afresh by the allocator


class RowTerm:
    """What one row adds to the log-likelihood, provided that `conditions` hold.

    Its functions take the parameters and then the `known` symbols.
    """

    def __init__(
        self,
        expr: sp.Expr,
        conditions: Sequence[sp.Basic],
        params: Sequence[sp.Basic],
        data: Rows,
    ) -> None:
        self.expr, self._size = expr, len(params)
        inputs, varying = [*params, *data.columns], data.varying
        zeros = [symbol for symbol, column in data.columns.items() if not column.all()]
        expr = forms.with_zeros(forms.stable(expr), zeros, params)
        self.value = ArrayFunction([expr], inputs, varying=varying, with_errors=True)
        self.holds = truth_of([c for c in conditions if c.has(*params)], inputs)

        expr, predictors = forms.with_predictors(expr, params, list(data.columns))
        self._direct = [i for i, param in enumerate(params) if expr.has(param)]
        axes = [params[i] for i in self._direct] + [p.symbol for p in predictors]
        self._axes, self._pairs = len(axes), upper_triangle(len(axes))
        slopes = [derivative(expr, axis) for axis in axes]
        curvatures = [derivative(slopes[i], axes[j]) for i, j in self._pairs]
        designs = [p.expr.diff(param) for p in predictors for param in params]
        self.derivatives = ArrayFunction(
            [expr, *slopes, *curvatures, *designs], inputs, predictors, varying
        )

    def local(self, values: Sequence[Array], weights: Array, basis: Array) -> tuple[Array, ...]:
        """The parts of a `Local`, for these rows."""
        found = iter(self.derivatives(*values))
        value = (weights * next(found)).sum()
        slopes = np.empty((self._axes, len(weights)))
        for slope in slopes:
            slope[:] = next(found)
        curvatures = [next(found) for _ in self._pairs]
        designs = self._designs(list(found), len(weights))

        direct, totals = len(self._direct), slopes @ weights
        moves = [*basis[self._direct], *(basis.T @ design for design in designs)]
        scores, score = basis[self._direct].T @ slopes[:direct], np.zeros(self._size)
        score[self._direct] = totals[:direct]
        for slope, design, move in zip(slopes[direct:], designs, moves[direct:], strict=True):
            scores += move * slope
            score += design @ (weights * slope)
        half = np.zeros((basis.shape[1],) * 2)
        for (i, j), curvature in zip(self._pairs, curvatures, strict=True):
            half += _contracted(moves[i], weights * curvature, moves[j]) / (1 + (i == j))
        return value, scores @ weights, half + half.T, score, (scores * weights) @ scores.T

    def _designs(self, entries: list[Array], rows: int) -> Array:
        """For each predictor, its slope in each parameter at each row."""
        designs = np.empty((len(entries), rows))
        for design, entry in zip(designs, entries, strict=True):
            design[:] = entry
        return designs.reshape(-1, self._size, rows)


def _contracted(left: Array, weights: Array, right: Array) -> Array:
    """The weighted sum of outer products, where a side is one vector or has one for each row."""
    if left.ndim > right.ndim:
        return _contracted(right, weights, left).T
    if left.ndim == 2:
        return (left * weights) @ right.T
    return np.outer(left, right @ weights if right.ndim == 2 else right * weights.sum())


@dataclass(frozen=True)
class ScalarLikelihood(LogLikelihood):
    """The term of an observed row and that of a censored one, summed over `data`."""

    observed: RowTerm
    censored: RowTerm | None
    least_information = 1e-25

    @staticmethod
    def of(law: Law, expr: sp.Expr, data: Rows, survival: sp.Expr | None) -> ScalarLikelihood:
        """`survival` is the chance of exceeding the observation, if a row is censored."""
        known = {*law.params, *data.columns}
        limits = [c for c in law.domain.conditions if c.free_symbols <= known]
        observed, censored = RowTerm(expr, [*limits, *where_possible(law)], law.params, data), None
        if survival is not None:
            [x] = law.support.variables
            expr = log_density(survival, law)
            if x.lower.has(*law.params):  # below the support, survival is certain
                above = sp.And(*_inequalities(Domain((replace(x, upper=sp.oo),))))
                expr = sp.Piecewise((expr, above), (0, True))
            limits += forms.outside_zero_pieces(survival)
            limits += _inequalities(Domain((replace(x, lower=-sp.oo),)))
            censored = RowTerm(expr, limits, law.params, data)
        parameters = Parameters(law.params, law.domain, {})
        return ScalarLikelihood(parameters, law.support.symbols, data, observed, censored)

    @property
    def params(self) -> tuple[sp.Basic, ...]:
        return self.parameters.symbols

    @property
    def is_quick(self) -> bool:
        terms = [term for term in (self.observed, self.censored) if term]
        return all(term.value.is_quick and term.derivatives.is_quick for term in terms)

    @property
    def has_kinks(self) -> bool:
        return forms.has_kinks(self.observed.expr, self.params)

    @cached_property
    def is_rugged(self) -> bool:
        """So it is with waves, and with the logarithm of a sum of laws."""
        expr, params = self.observed.expr, self.params
        return any(wave.has(*params) for wave in expr.atoms(sp.sin, sp.cos)) or any(
            sum(term.has(*params) for term in sp.Add.make_args(log.args[0])) > 1
            for log in expr.atoms(sp.log)
        )

    def rough(self, size: int) -> Self:
        is_slow = self.censored and not self.censored.value.is_quick
        return replace(self.thinned(size), censored=None) if is_slow else self.thinned(size)

    def blocks(self, size: int = BLOCK) -> Iterator[tuple[RowTerm, Array | slice, list[Array]]]:
        """Rows that share a term, few enough to stay in cache: the term, their places, the data."""
        columns = self.data.columns.values()
        for start in range(0, len(self.data), size):
            parts: list[tuple[RowTerm, Array | slice]] = [
                (self.observed, slice(start, start + size))
            ]
            if self.censored is not None:
                seen = self.data.observed[start : start + size]
                masks = (self.observed, seen), (self.censored, ~seen)
                parts = [(term, start + np.flatnonzero(mask)) for term, mask in masks if mask.any()]
            for term, rows in parts:
                yield term, rows, [column[rows] if column.ndim else column for column in columns]

    def local(self, point: Array, basis: Array) -> Local | None:
        parts = []
        for term, rows, known in self.blocks():
            if not term.holds(*point, *known).all():
                return None
            parts.append(term.local([*point, *known], self.data.weights[rows], basis))
        value, gradient, hessian, score, outer = (reduce(add, x) for x in zip(*parts, strict=True))
        total = Local(value, gradient, hessian, score, lambda: outer)
        return total if total.is_finite and np.isfinite(outer).all() else None

    def by_row(self, point: Array) -> Array:
        """Rounding errors are taken off, so that no search is drawn to where digits are lost."""
        values = np.empty(len(self.data))
        for term, rows, known in self.blocks():
            inside = term.holds(*point, *known)
            found = np.subtract(*term.value(*point, *known, repair=bool(inside.all())))
            values[rows] = np.where(inside & np.isfinite(found), found, -np.inf)
        return values

    def mean_error(self, point: Array) -> float:
        errors = np.empty(len(self.data))
        for term, rows, known in self.blocks():
            errors[rows] = term.value(*point, *known)[1]
        return float(np.average(errors, weights=self.data.weights))

    def inside(self, point: Array) -> Array:
        mask = np.empty(len(self.data), bool)
        for term, rows, known in self.blocks():
            mask[rows] = term.holds(*point, *known)
        return mask

    def values(self, points: Array, repair: bool = False) -> Array:
        totals = np.zeros(len(points))
        for term, rows, known in self.blocks():
            weights = self.data.weights[rows]
            step = max(1, 2 * BLOCK // len(weights))
            for start in range(0, len(points), step):
                values = [*points[start : start + step].T[:, :, None], *known]
                found = np.subtract(*term.value(*values, repair=repair))
                found = np.where(term.holds(*values), found, -np.inf)
                totals[start : start + step] += (found * weights).sum(axis=-1)
        return np.where(np.isfinite(totals), totals, -np.inf)


def where_possible(law: Law) -> list[sp.Basic]:
    """The conditions for the observation to have a positive density."""
    return [*_inequalities(law.support), *forms.outside_zero_pieces(law.density)]


def _inequalities(support: Domain) -> list[sp.Basic]:
    """The conditions, with a limit that is finite only in some cases written out for those."""
    found = []
    for condition in support.conditions:
        if not (condition.is_Relational and isinstance(condition.rhs, sp.Piecewise)):
            found.append(condition)
            continue
        earlier: list[sp.Basic] = []
        for limit, case in condition.rhs.args:
            if not limit.is_infinite:
                holds = condition.func(condition.lhs, limit, evaluate=False)
                found.append(sp.Or(*earlier, ~case, holds))
            earlier.append(case)
    return found
