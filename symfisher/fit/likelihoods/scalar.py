"""The log-likelihood of scalar observations, with its score and Hessian compiled together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from itertools import islice
from operator import add
from typing import Self

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.calculus import derivative
from symfisher.algebra.scalar.long_numbers import NEVER
from symfisher.declare import Law
from symfisher.derive.likelihood import log_density
from symfisher.derive.shapes import upper_triangle
from symfisher.fit.arrays import Array, ArrayFunction, truth_of
from symfisher.fit.data import Rows
from symfisher.fit.likelihoods import forms
from symfisher.fit.likelihoods.base import BLOCK, Local, LogLikelihood, Terms
from symfisher.fit.parameters import Parameters


class RowTerm:
    """What one row adds to the log-likelihood, provided that `conditions` hold.

    Its functions take the parameters and then the `known` symbols. Of those, `varying` differ by
    row, and `zeros` are 0 in some row.
    """

    def __init__(
        self,
        expr: sp.Expr,
        conditions: Sequence[sp.Basic],
        params: Sequence[sp.Basic],
        known: Sequence[sp.Basic],
        varying: Sequence[sp.Basic],
        zeros: Sequence[sp.Basic],
    ) -> None:
        self.expr, inputs = expr, [*params, *known]
        expr = forms.with_zeros(forms.stable(expr), zeros, params)
        self.value = ArrayFunction([expr], inputs, varying=varying, with_errors=True)
        self.holds = truth_of([c for c in conditions if c.has(*params)], inputs)

        expr, predictors = forms.with_predictors(expr, params, known)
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
        found, direct = iter(self.derivatives(*values)), len(self._direct)
        value = (weights * next(found)).sum()
        slopes = _table(list(islice(found, self._axes)), len(weights))
        curvatures = list(islice(found, len(self._pairs)))
        # For each predictor, its slope in each parameter at each row.
        designs = _table(list(found), len(weights)).reshape(-1, len(basis), len(weights))

        moves = [*basis[self._direct], *(basis.T @ design for design in designs)]
        scores = basis[self._direct].T @ slopes[:direct]
        for slope, move in zip(slopes[direct:], moves[direct:], strict=True):
            scores += move * slope
        half = np.zeros((basis.shape[1],) * 2)
        for (i, j), curvature in zip(self._pairs, curvatures, strict=True):
            half += _contracted(moves[i], weights * curvature, moves[j]) / (1 + (i == j))
        return value, scores @ weights, half + half.T, (scores * weights) @ scores.T


_row_term = lru_cache(maxsize=32)(RowTerm)  # a simulation asks for the same ones again and again


def _term_for(expr: sp.Expr, conditions: Sequence[sp.Basic], law: Law, data: Rows) -> RowTerm:
    zeros = tuple(symbol for symbol, column in data.columns.items() if not column.all())
    symbols = law.params, tuple(data.columns), tuple(data.varying), zeros
    return _row_term(expr, tuple(conditions), *symbols)


def _table(entries: list[Array], rows: int) -> Array:
    table = np.empty((len(entries), rows))
    for line, entry in zip(table, entries, strict=True):
        line[:] = entry
    return table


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
    cured: RowTerm | None = None  # for the rows whose observation is infinite
    least_information = 1e-25

    @staticmethod
    def of(law: Law, expr: sp.Expr, data: Rows, survival: sp.Expr | None) -> ScalarLikelihood:
        """`survival` is the chance of exceeding the observation, if a row is censored."""
        known = {*law.params, *data.columns}
        limits = [c for c in law.domain.conditions if c.free_symbols <= known]
        cured = None
        for test in (test for test, place in law.point_masses.items() if place == NEVER):
            exists = forms.outside_zero_pieces(law.on_point_mass(test, law.density))
            cured = _term_for(law.on_point_mass(test, expr), [*limits, *exists], law, data)
            expr = expr.xreplace({test: sp.false})
            law = replace(law, density=law.density.xreplace({test: sp.false}))
        observed, censored = _term_for(expr, [*limits, *where_possible(law)], law, data), None
        if survival is not None:
            [x] = law.support.variables
            expr = log_density(survival, law)
            if x.lower.has(*law.params):  # below the support, survival is certain
                above = sp.And(*_inequalities(Domain((replace(x, upper=sp.oo),))))
                expr = sp.Piecewise((expr, above), (0, True))
            limits += forms.outside_zero_pieces(survival)
            limits += _inequalities(Domain((replace(x, lower=-sp.oo),)))
            censored = _term_for(expr, limits, law, data)
        parameters = Parameters(law.params, law.domain, {})
        return ScalarLikelihood(parameters, law.support.symbols, data, observed, censored, cured)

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

    def _blocks(self) -> Iterator[tuple[RowTerm, Array | slice, list[Array]]]:
        """Rows that share a term, few enough to stay in cache: the term, their places, the data."""
        columns = self.data.columns.values()
        for start in range(0, len(self.data), BLOCK):
            block = slice(start, start + BLOCK)
            parts: list[tuple[RowTerm, Array | slice]] = [(self.observed, block)]
            if self.censored or self.cured:
                seen = self.data.observed[block]
                never = np.isinf(self.data.columns[self.observations[0]][block]) & bool(self.cured)
                masks = seen & ~never, ~seen & ~never, never
                pairs = zip((self.observed, self.censored, self.cured), masks, strict=True)
                parts = [(t, start + np.flatnonzero(mask)) for t, mask in pairs if t and mask.any()]
            for term, rows in parts:
                yield term, rows, [column[rows] if column.ndim else column for column in columns]

    def local(self, point: Array, basis: Array) -> Local | None:
        parts = []
        for term, rows, known in self._blocks():
            if not term.holds(*point, *known).all():
                return None
            parts.append(term.local([*point, *known], self.data.weights[rows], basis))
        value, gradient, hessian, outer = (reduce(add, x) for x in zip(*parts, strict=True))
        total = Local(value, gradient, hessian, lambda: outer)
        return total if total.is_finite and np.isfinite(outer).all() else None

    def terms(self, points: Array, repair: bool = True) -> Iterator[Terms]:
        params = points.T[..., None] if points.ndim > 1 else points
        for term, rows, known in self._blocks():
            inside = term.holds(*params, *known)
            is_worthwhile = repair and bool(np.atleast_1d(inside).all(axis=-1).any())
            values, errors = term.value(*params, *known, repair=is_worthwhile)
            yield Terms(rows, self.data.weights[rows], np.where(inside, values, -np.inf), errors)

    def inside(self, point: Array) -> Array:
        mask = np.empty(len(self.data), bool)
        for term, rows, known in self._blocks():
            mask[rows] = term.holds(*point, *known)
        return mask


def where_possible(law: Law) -> list[sp.Basic]:
    """The conditions for the observation to have a positive density."""
    return [*_inequalities(law.support), *forms.outside_zero_pieces(law.density)]


def censoring_limits(law: Law) -> list[sp.Basic]:
    """A censored model records nothing beyond its limits."""
    x = law.support.symbols[0]
    return [
        (sp.Le if isinstance(clamp, sp.Min) else sp.Ge)(x, limit, evaluate=False)
        for clamp in sp.Tuple(law.recorded or 0).atoms(sp.Min, sp.Max)
        for limit in clamp.args
        if clamp.has(x) and not limit.has(x)
    ]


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
