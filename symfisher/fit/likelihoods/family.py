"""The log-likelihood of an exponential family of vectors or matrices."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp

from symfisher.fit.arrays import Array, Values
from symfisher.fit.likelihoods.base import Local, LogLikelihood, Terms
from symfisher.fit.likelihoods.mean_row import MeanRow, Place

_MOST_QUICK_ENTRIES = 100  # in the parameters and the observation together


@dataclass(frozen=True)
class FamilyLikelihood(LogLikelihood):
    """The rows are pooled into one, unless a known symbol varies."""

    term: MeanRow
    least_information = 1e-14

    def __len__(self) -> int:
        is_alike = set(self.data.varying) <= set(self.observations)
        return 1 if is_alike and self.term.can_pool else len(self.data)

    @property
    def is_quick(self) -> bool:
        entries = sum(self.data.columns[x][0].size for x in self.observations)
        return len(self) * (self.parameters.size + entries) <= _MOST_QUICK_ENTRIES

    @property
    def why_unbounded(self) -> str | None:
        """A free covariance collapses if the residuals can lie in a subspace."""
        term, params = self.term, self.term.family.params
        if not term.locations or len(self) > 1:
            return None
        if not (free := [x for x in params if x in (term.family.canonical[-1], term.covariance)]):
            return None
        *averages, spread = (self._pooled[0][symbol] for symbol in term.inputs)
        unsettled = 0  # each mean that is neither 0 nor free may add a dimension
        for average, mean in zip(averages, term.family.mean, strict=False):
            if isinstance(mean, sp.ZeroMatrix):
                spread = np.hstack([spread, average[0]])
            elif mean not in params:
                unsettled += 1
        spread = np.nan_to_num(spread / abs(spread).max(axis=1, keepdims=True))
        if (rank := np.linalg.matrix_rank(spread, rtol=1e-10)) + unsettled >= len(spread):
            return None
        return (
            f"The likelihood is unbounded in {free[0]}, as the observations vary in only {rank} of "
            f"their {len(spread)} dimensions. Use more of them, drop an entry that the others "
            "determine, or give the covariance a structure."
        )

    @cached_property
    def _pooled(self) -> tuple[Values, Array, Array]:
        """The values of the term's symbols, the weights, and the logarithm of the base measure."""
        data, term, weights = self.data, self.term, self.data.weights
        *statistics, base = term.statistics(data.columns)
        shares, scatter = weights / weights.sum(), np.zeros((*statistics[0].shape[1:2], 1))
        if len(self) < len(data):
            means = [np.average(x, 0, shares, keepdims=True) for x in statistics]
            if term.locations:
                gaps = np.vstack([*map(np.subtract, statistics, means)])[..., 0]
                gaps *= np.tile(np.sqrt(shares), len(means))[:, None]
                scatter = np.transpose(np.linalg.qr(gaps, "r"))
            statistics, base, weights = means, base @ shares, weights.sum(keepdims=True)
        known = {s: x for s, x in data.columns.items() if s not in self.observations}
        return known | dict(zip(term.inputs, [*statistics, scatter], strict=False)), weights, base

    def terms(self, points: Array, repair: bool = True) -> Iterator[Terms]:
        known, weights, base = self._pooled
        values, errors = self.term.value(known | self.parameters.values(points[..., None, :]))
        yield Terms(slice(None), weights, values + base, errors)

    def local(self, point: Array, basis: Array) -> Local | None:
        (known, weights, base), term = self._pooled, self.term
        at = Place(self.parameters, known | self.parameters.values(point), weights, basis)
        value, gradient, hessian = term.derivatives(at)
        value += (weights * base).sum()
        found = Local(value, gradient, hessian, lambda: term.information(at))
        return found if found.is_finite else None
