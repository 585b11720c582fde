"""Random vectors and matrices: a method for each kind of kernel, on NumPy's generators."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.definite import definite_sign
from symfisher.algebra.matrix.entrywise.nodes import Diagonal, Entries
from symfisher.algebra.matrix.nodes import product
from symfisher.algebra.matrix.structured import AR1
from symfisher.algebra.sets import MatrixSet
from symfisher.errors import AccuracyError
from symfisher.fit.arrays import Array
from symfisher.fit.data import Rows
from symfisher.fit.draws.base import Generator, RowSampler
from symfisher.fit.likelihoods.mean_row import FamilyFunctions
from symfisher.fit.parameters import shape_of

Method = Callable[[int, Generator], list[Array]]

_TINY = np.finfo(float).tiny  # a draw that underflows stays inside the support


class KernelSampler(RowSampler):
    def __init__(self, functions: FamilyFunctions, plan: Rows, support: Domain) -> None:
        super().__init__(plan, support)
        self._functions, self._canonical = functions, functions.family.canonical
        # The set of the observation settles the kind of its kernel.
        self._method: Method = {
            MatrixSet.REAL: self._normal,
            MatrixSet.POSITIVE_DEFINITE: self._matrix_gamma,
            MatrixSet.SIMPLEX: self._beta,
            MatrixSet.POSITIVE: self._gamma,
            MatrixSet.COUNTS: self._multinomial,
        }[support.matrices[0].within]()

    def _drawn(self, count: int, rng: Generator) -> list[Array]:
        return self._method(count, rng)

    def _at(self, *exprs: sp.Basic) -> list[Array]:
        """The values, with a first axis for the rows of the plan."""
        found = self._functions.compiled(exprs)(self.plan.columns)
        if not all(np.isfinite(x).all() for x in found):
            raise AccuracyError("The law cannot be sampled at these values, as they overflow.")
        return found if self.plan.varying else [x[None] for x in found]

    def _normal(self) -> Method:
        means = self._at(*self._functions.family.mean[: self._functions.locations])
        spread = self._root(self._functions.covariance)
        shape = shape_of(self.support.symbols[0], self.plan.columns)

        def method(count: int, rng: Generator) -> list[Array]:
            stacked = (m + spread(rng.standard_normal((*m.shape[:2], count))) for m in means)
            return [np.moveaxis(x, 2, 0).reshape(count, len(x), *shape[::-1]).mT for x in stacked]

        return method

    def _root(self, cov: sp.MatrixExpr) -> Callable[[Array], Array]:
        """Multiplies by the Cholesky factor, which is not formed if its structure is known."""
        (factor, matrix), words = cov.as_coeff_mmul(), self._functions.family.words
        [matrix] = matrix.args if len(matrix.args) == 1 else [matrix]
        if isinstance(matrix, sp.Identity | Diagonal):
            entry = matrix.body if isinstance(matrix, Diagonal) else 1
            return np.sqrt(self._at(Entries(cov.rows, factor * entry))[0]).__mul__
        factors = list(matrix.args) if isinstance(matrix, sp.KroneckerProduct) else []
        if len(factors) == 2 and all(definite_sign(x, words) == 1 for x in factors):
            return self._kronecker_root(product(factor, factors[0]), factors[1])
        if not isinstance(matrix, AR1):
            return np.linalg.cholesky(self._at(cov)[0]).__matmul__
        variance, rho = (x[:, None] for x in self._at(factor, matrix.rho))

        def autoregression(noise: Array) -> Array:
            noise[:, 1:] *= np.sqrt(1 - rho**2)[..., None]
            for t in range(1, noise.shape[1]):
                noise[:, t] += rho * noise[:, t - 1]
            return np.sqrt(variance)[..., None] * noise

        return autoregression

    def _kronecker_root(self, *factors: sp.MatrixExpr) -> Callable[[Array], Array]:
        outer, inner = map(self._root, factors)
        (m, _), (n, _) = (shape_of(factor, self.plan.columns) for factor in factors)

        def in_turn(noise: Array) -> Array:
            rows, _, count = noise.shape
            half = outer(noise.reshape(rows, m, -1)).reshape(rows, m, n, count).swapaxes(1, 2)
            whole = inner(half.reshape(rows, n, -1)).reshape(rows, n, m, count).swapaxes(1, 2)
            return whole.reshape(noise.shape)

        return in_turn

    def _matrix_gamma(self) -> Method:
        """By Bartlett's decomposition."""
        rate, power = self._at(*self._canonical)
        root, size = np.linalg.inv(np.linalg.cholesky(-rate)).mT, rate.shape[-1]
        is_inverse = not self._functions.kernel.observed

        def method(count: int, rng: Generator) -> list[Array]:
            lower = np.tril(rng.normal(0, 0.5**0.5, (count, *rate.shape)), -1)
            squares = rng.gamma(power[:, None] - np.arange(size) / 2, size=lower.shape[:-1])
            triangle = lower + np.sqrt(squares)[..., None] * np.eye(size)
            if is_inverse and squares.min(initial=1) < _TINY:
                raise AccuracyError("The law cannot be sampled here, as its draws overflow.")
            # The transpose is upper triangular, so its inverse needs no pivot and cannot fail.
            half = (
                np.linalg.inv(root).mT @ np.linalg.inv(triangle.mT)
                if is_inverse
                else root @ triangle
            )
            return [half @ half.mT]

        return method

    def _beta(self) -> Method:
        """Gamma draws over their total, in logarithms. NumPy's own method loses small shares."""
        [powers] = self._at(*self._canonical)

        def method(count: int, rng: Generator) -> list[Array]:
            shape = (count, *powers.shape)
            logs = np.log(rng.gamma(powers + 1, size=shape)) - rng.exponential(size=shape) / powers
            return [_shares(logs).clip(_TINY)]

        return method

    def _gamma(self) -> Method:
        powers, rates = self._at(*self._canonical)
        return lambda count, rng: [rng.gamma(powers, 1 / rates, (count, *rates.shape)).clip(_TINY)]

    def _multinomial(self) -> Method:
        logits, total = self._at(*self._canonical, sp.S(self.support.matrices[0].total))
        shares, total = _shares(logits)[..., 0], total.astype(int)
        return lambda count, rng: [rng.multinomial(total, shares, (count, len(total)))[..., None]]


def _shares(logits: Array) -> Array:
    odds = np.exp(logits - logits.max(axis=-2, keepdims=True))
    return odds / odds.sum(axis=-2, keepdims=True)
