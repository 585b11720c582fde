"""The law of a row that is a Gaussian vector, given by its moments."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import sympy as sp

from symfisher.algebra.matrix.nodes import difference, inner, product
from symfisher.declare import Law
from symfisher.errors import DataError, DeclarationError
from symfisher.fit.adjusted.adjustment import CumulantsOfRows
from symfisher.fit.arrays import Array
from symfisher.fit.coordinates import Coordinates
from symfisher.fit.data import Rows
from symfisher.fit.draws.base import Generator, RowSampler
from symfisher.fit.likelihoods.gaussian import GaussianLikelihood, MomentFunctions, roots_of
from symfisher.fit.search.maximum import NearestSearch, Search
from symfisher.model.fitting import cumulants
from symfisher.model.fitting.base import RowLaw
from symfisher.model.sources.base import Source
from symfisher.model.sources.matrix.by_moments import ByMoments


@dataclass(frozen=True)
class GaussianRow(RowLaw):
    functions: MomentFunctions
    source: Source

    @staticmethod
    def of(source: ByMoments) -> GaussianRow:
        scope, real = source.scope, source.moments.as_real()
        gap = difference(sp.BlockMatrix([[y] for y in scope.support.symbols]), real.mean)
        kernel = sp.exp(-inner(gap, product(sp.Inverse(real.cov), gap)) / 2, evaluate=False)
        law = Law(kernel, scope.support, scope.params, source.valid_domain, normalize=True)
        return GaussianRow(law, MomentFunctions(source.moments, scope.params, scope.domain), source)

    def likelihood(self, rows: Rows) -> GaussianLikelihood:
        if not rows.observed.all():
            raise DeclarationError("event= needs a scalar observation, as a vector has no order.")
        observations = self.law.support.symbols
        return GaussianLikelihood(self.parameters(rows), observations, rows, self.functions)

    def search(self, rows: Rows) -> Search:
        likelihood = self.likelihood(rows)
        coordinates = Coordinates(likelihood.parameters, self.law.domain, rows.columns)
        return NearestSearch(likelihood, coordinates)

    def sampler(self, plan: Rows) -> RowSampler:
        return _Sampler(plan, self)

    def information(self, rows: Rows) -> Array:
        known = {s: x for s, x in rows.columns.items() if s not in self.law.support.symbols}
        is_alike = known.keys().isdisjoint(rows.varying)
        weights = rows.weights.sum(keepdims=True) if is_alike else rows.weights
        _, *slopes = self.functions.whitened(known, np.eye(len(self.law.params)), len(weights))
        return self.functions.information(slopes[0], slopes[1], weights)

    def cumulants(self, rows: Rows) -> CumulantsOfRows:
        return cumulants.of_matrices(self.source, self.parameters(rows), rows)

    def is_regular(self, rows: Rows) -> bool:
        return True


class _Sampler(RowSampler):
    def __init__(self, plan: Rows, one: GaussianRow) -> None:
        super().__init__(plan, one.law.support)
        self._mean, cov = one.functions.values(plan.columns)
        self._root, self._parts = roots_of(cov), one.functions.parts
        if not (np.isfinite(self._root).all() and np.isfinite(self._mean).all()):
            raise DataError(
                "These values break the model, which needs a finite mean and a positive definite "
                "covariance."
            )

    def _drawn(self, count: int, rng: Generator) -> list[Array]:
        noise = rng.normal(size=(self._parts, count, len(self.plan), self._root.shape[-1], 1))
        whole = sum(1j**k * part for k, part in enumerate(noise)) / np.sqrt(self._parts)
        found = self._mean + self._root @ whole
        return [found.real, found.imag][: self._parts]
