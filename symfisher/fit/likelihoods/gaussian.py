"""The log-likelihood of a Gaussian vector, real or complex, from its mean and its covariance."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
import sympy as sp

from symfisher.algebra.complex_parts import complex_parts
from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.moments import Moments
from symfisher.fit.arrays import Array, Values
from symfisher.fit.likelihoods.base import Local, LogLikelihood, Terms
from symfisher.fit.parameters import shape_of
from symfisher.fit.stacks import StackFunction
from symfisher.program.instructions import ROUNDOFF
from symfisher.result import Result

_MOST_QUICK_ENTRIES = 20_000  # in the covariances of all the rows that differ
_MOST_ENTRIES_AT_ONCE = 2_000_000


class ComplexFunction:
    """Some matrices, each as a complex array. A part that is 0 is not computed."""

    def __init__(self, matrices: Sequence[sp.MatrixExpr], domain: Domain) -> None:
        self._pairs = list(map(complex_parts, matrices))
        own = (part for pair in self._pairs for part in pair if not part.is_ZeroMatrix)
        self._parts = list(dict.fromkeys(own))
        self._function = StackFunction(Result(sp.Tuple(*self._parts), domain))

    def __call__(self, values: Values) -> list[Array]:
        found = dict(zip(self._parts, self._function(values) if self._parts else (), strict=True))
        return [
            np.zeros(shape_of(x, values)) + found.get(x, 0) + 1j * found.get(y, 0)
            for x, y in self._pairs
        ]


class MomentFunctions:
    """The mean and the covariance on arrays, with their first and second derivatives."""

    def __init__(self, moments: Moments, params: Sequence[sp.Symbol], domain: Domain) -> None:
        self.moments, self._params, self.domain = moments, params, domain
        self.parts = 1 + moments.is_complex
        self.values = ComplexFunction(moments.written, domain)

    @cached_property
    def slopes(self) -> ComplexFunction:
        return self._of([self.moments.slope(p) for p in self._params])

    @cached_property
    def curvatures(self) -> ComplexFunction:
        pairs = combinations_with_replacement(self._params, 2)
        return self._of([self.moments.slope(p).slope(q) for p, q in pairs])

    def _of(self, moved: Sequence[Moments]) -> ComplexFunction:
        return ComplexFunction([x for moments in moved for x in moments.written], self.domain)

    def whitened(self, values: Values, basis: Array, rows: int) -> tuple[Array, Array, Array]:
        """L⁻¹ for the covariance L Lᴴ, with L⁻¹ dm and L⁻¹ dR L⁻ᴴ along each basis vector."""
        back, found = np.linalg.inv(roots_of(self.values(values)[1])), self.slopes(values)
        shifts, moves = (np.tensordot(basis, _stack(found[k::2], rows), (0, 0)) for k in (0, 1))
        return back, back @ shifts, back @ moves @ back.conj().mT

    def information(self, shifts: Array, moves: Array, weights: Array) -> Array:
        return self.parts * (_gram(shifts, shifts, weights) + _gram(moves, moves, weights) / 2)


def roots_of(covariances: Array) -> Array:
    """Cholesky's factors, which are nan where there is none."""
    with suppress(np.linalg.LinAlgError):
        return np.linalg.cholesky(covariances)
    if covariances.ndim == 2:
        return np.full_like(covariances, np.nan)
    return np.array(list(map(roots_of, covariances)))


def _stack(matrices: Sequence[Array], rows: int) -> Array:
    return np.array([np.broadcast_to(x, (rows, *x.shape[-2:])) for x in matrices])


def _gram(left: Array, right: Array, weights: Array) -> Array:
    """Re tr(AᴴB) for each A and B of two lists, added over the rows."""
    weighted = left.conj() * weights[:, None, None]
    return (weighted.reshape(len(left), -1) @ right.reshape(len(right), -1).T).real


@dataclass(frozen=True)
class GaussianLikelihood(LogLikelihood):
    """The rows are pooled into one, unless a known symbol varies."""

    functions: MomentFunctions
    least_information = 1e-14

    def __len__(self) -> int:
        return 1 if set(self.data.varying) <= set(self.observations) else len(self.data)

    @cached_property
    def vectors(self) -> Array:
        real, *imaginary = (self.data.columns[x] for x in self.observations)
        return real + 1j * sum(imaginary)

    @property
    def is_quick(self) -> bool:
        return len(self) * self.vectors.shape[1] ** 2 <= _MOST_QUICK_ENTRIES

    @property
    def is_rugged(self) -> bool:
        return self.functions.moments.written.has(sp.I, sp.sin, sp.cos)

    @cached_property
    def _pooled(self) -> tuple[Values, Array, Array, Array]:
        """The known values, the weights, the mean of each pool, and a root of its scatter."""
        weights, vectors = self.data.weights, self.vectors
        known = {s: x for s, x in self.data.columns.items() if s not in self.observations}
        if len(self) > 1:
            return known, weights, vectors, vectors[..., :0]
        centre = np.average(vectors, 0, weights, keepdims=True)
        gaps = (vectors - centre)[..., 0] * np.sqrt(weights / weights.sum())[:, None]
        return (
            known,
            weights.sum(keepdims=True),
            centre,
            np.transpose(np.linalg.qr(gaps, "r"))[None],
        )

    def _residuals(self, mean: Array, root: Array) -> tuple[Array, Array, Array]:
        """The whitened ones, whose first column is that of the mean; a row's value; its error."""
        _, _, centres, scatter = self._pooled
        gaps, is_valid = centres - mean, np.isfinite(root).all(axis=(-1, -2), keepdims=True)
        scatter = np.broadcast_to(scatter, (*gaps.shape[:-1], scatter.shape[-1]))
        size = root.shape[-1]
        back = np.linalg.inv(np.where(is_valid, root, np.eye(size)))
        found = back @ np.concatenate([gaps, scatter], axis=-1)
        parts, squares = self.functions.parts, (abs(found) ** 2).sum(axis=(-1, -2))
        logs = 2 * np.log(np.diagonal(root, 0, -2, -1).real).sum(axis=-1)
        value = -parts / 2 * (size * np.log(2 * np.pi / parts) + logs + squares)
        condition = (abs(root).max(axis=(-1, -2)) * abs(back).max(axis=(-1, -2))) ** 2
        return found, value, ROUNDOFF * (abs(value) + condition * (size + squares))

    def terms(self, points: Array, repair: bool = True) -> Iterator[Terms]:
        known, weights, centres, _ = self._pooled
        flat, found = points.reshape(-1, 1, points.shape[-1]), []
        step = 1 + _MOST_ENTRIES_AT_ONCE // (len(self) * centres.shape[1] ** 2)
        for block in np.split(flat, range(step, len(flat), step)):
            mean, cov = self.functions.values(known | self.parameters.values(block))
            mean = np.broadcast_to(mean, (len(block), *centres.shape))
            found.append(self._residuals(mean, roots_of(cov))[1:])
        shape = (*points.shape[:-1], len(self))
        values, errors = (np.concatenate(side).reshape(shape) for side in zip(*found, strict=True))
        yield Terms(slice(None), weights, values, errors)

    def local(self, point: Array, basis: Array) -> Local | None:
        (known, weights, *_), functions, rows = self._pooled, self.functions, len(self)
        mean, cov = functions.values(values := known | self.parameters.values(point))
        if not np.isfinite(root := roots_of(cov)).all():
            return None
        residuals, value, _ = self._residuals(mean, root)
        back, shifts, moves = functions.whitened(values, basis, rows)
        gap, spread = residuals[..., :1], residuals @ residuals.conj().mT
        excess = (spread - np.eye(cov.shape[-1])) / 2

        def slope(shifts: Array, moves: Array, gap: Array, excess: Array) -> Array:
            return (_gram(shifts, gap[None], weights) + _gram(moves, excess[None], weights))[:, 0]

        second, bent = functions.curvatures(values), np.zeros((len(point),) * 2)
        bends = _stack(second[::2], rows), _stack(second[1::2], rows)
        pulls = back.conj().mT @ gap, back.conj().mT @ excess @ back
        bent[np.triu_indices(len(point))] = slope(*bends, *pulls)
        mixed = _gram(shifts, moves @ gap, weights)
        hessian = basis.T @ (bent + np.triu(bent, 1).T) @ basis - mixed - mixed.T
        hessian -= (
            _gram(shifts, shifts, weights)
            + _gram(moves, moves @ (spread + 2 * excess), weights) / 2
        )
        found = Local(
            float(weights @ value),
            functions.parts * slope(shifts, moves, gap, excess),
            functions.parts * hessian,
            lambda: functions.information(shifts, moves, weights),
        )
        return found if found.is_finite else None
