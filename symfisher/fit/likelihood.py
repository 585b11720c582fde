"""The log-likelihood of a sample, with its score and Hessian compiled together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symfisher.algebra.scalar.calculus import derivative
from symfisher.derive.shapes import upper_triangle
from symfisher.fit import forms
from symfisher.fit.arrays import ArrayFunction, truth_of
from symfisher.fit.data import Data

BLOCK = 16000  # rows at once; longer arrays would each be mapped afresh by the allocator


class Local(NamedTuple):
    """A log-likelihood near a point, in the coordinates of a basis of parameter space.

    `outer` sums the outer products of the rows' scores. `score` is in the parameters themselves.
    """

    value: float
    gradient: Any
    hessian: Any
    outer: Any
    score: Any

    @property
    def is_finite(self) -> bool:
        return all(np.isfinite(part).all() for part in self)


class Term:
    """What one row adds to the log-likelihood, provided that `conditions` hold.

    Its functions take the parameters and then the `known` symbols.
    """

    def __init__(
        self,
        expr: sp.Expr,
        conditions: Sequence[sp.Basic],
        params: Sequence[sp.Basic],
        data: Data,
    ) -> None:
        self.expr, self._size = expr, len(params)
        inputs, varying = [*params, *data.columns], data.varying
        zeros = [symbol for symbol, column in data.columns.items() if not column.all()]
        expr = forms.with_zeros(forms.stable(expr), zeros, params)
        self.value = ArrayFunction([expr], inputs, varying=varying)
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

    def local(self, values: Sequence[Any], weights: Any, basis: Any) -> Local:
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
        return Local(value, scores @ weights, half + half.T, (scores * weights) @ scores.T, score)

    def _designs(self, entries: list[Any], rows: int) -> Any:
        """For each predictor, its slope in each parameter at each row."""
        designs = np.empty((len(entries), rows))
        for design, entry in zip(designs, entries, strict=True):
            design[:] = entry
        return designs.reshape(-1, self._size, rows)


def _contracted(left: Any, weights: Any, right: Any) -> Any:
    """The weighted sum of outer products, where a side is one vector or has one for each row."""
    if left.ndim > right.ndim:
        return _contracted(right, weights, left).T
    if left.ndim == 2:
        return (left * weights) @ right.T
    return np.outer(left, right @ weights if right.ndim == 2 else right * weights.sum())


@dataclass(frozen=True)
class Likelihood:
    """The term of an observed row and that of a censored one, summed over `data`."""

    params: tuple[sp.Basic, ...]
    observed: Term
    censored: Term | None
    data: Data

    @property
    def is_quick(self) -> bool:
        terms = [term for term in (self.observed, self.censored) if term]
        return all(term.value.is_quick and term.derivatives.is_quick for term in terms)

    def on(self, data: Data) -> Likelihood:
        return replace(self, data=data)

    def blocks(self, size: int = BLOCK) -> Iterator[tuple[Term, Any, list[Any]]]:
        """Rows that share a term, few enough to stay in cache: the term, their places, the data."""
        columns = self.data.columns.values()
        for start in range(0, len(self.data), size):
            parts: list[tuple[Term, Any]] = [(self.observed, slice(start, start + size))]
            if self.censored is not None:
                seen = self.data.observed[start : start + size]
                masks = (self.observed, seen), (self.censored, ~seen)
                parts = [(term, start + np.flatnonzero(mask)) for term, mask in masks if mask.any()]
            for term, rows in parts:
                yield term, rows, [column[rows] if column.ndim else column for column in columns]

    def local(self, point: Any, basis: Any) -> Local | None:
        """None where the data are impossible, or a derivative has no value."""
        parts = []
        for term, rows, known in self.blocks():
            if not term.holds(*point, *known).all():
                return None
            parts.append(term.local([*point, *known], self.data.weights[rows], basis))
        total = parts[0] if len(parts) == 1 else Local(*map(sum, zip(*parts, strict=True)))
        return total if total.is_finite else None

    def by_row(self, point: Any) -> Any:
        """Each row's log-likelihood, or -inf where the row is impossible.

        Its rounding error is taken off, so that no search is drawn to where the digits are lost.
        """
        values = np.empty(len(self.data))
        for term, rows, known in self.blocks():
            inside = term.holds(*point, *known)
            found = np.subtract(*term.value.with_error(*point, *known, repair=inside.all()))
            values[rows] = np.where(inside & np.isfinite(found), found, -np.inf)
        return values

    def value(self, point: Any) -> float:
        return float(self.by_row(point) @ self.data.weights)

    def mean_error(self, point: Any) -> float:
        """The rounding error in the log-likelihood of an average row."""
        errors = np.empty(len(self.data))
        for term, rows, known in self.blocks():
            errors[rows] = term.value.with_error(*point, *known)[1]
        return float(np.average(errors, weights=self.data.weights))

    def inside(self, point: Any) -> Any:
        """Which rows lie in the support that this point gives."""
        mask = np.empty(len(self.data), bool)
        for term, rows, known in self.blocks():
            mask[rows] = term.holds(*point, *known)
        return mask

    def values(self, points: Any, repair: bool = False) -> Any:
        """`value` for each row of `points`. Without `repair`, what overflows is impossible."""
        totals = np.zeros(len(points))
        for term, rows, known in self.blocks():
            weights = self.data.weights[rows]
            step = max(1, 2 * BLOCK // len(weights))
            for start in range(0, len(points), step):
                values = [*points[start : start + step].T[:, :, None], *known]
                found = np.subtract(*term.value.with_error(*values, repair=repair))
                found = np.where(term.holds(*values), found, -np.inf)
                totals[start : start + step] += (found * weights).sum(axis=-1)
        return np.where(np.isfinite(totals), totals, -np.inf)
