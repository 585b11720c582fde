"""The log-likelihood of several sets of rows, each under a law of its own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import sympy as sp

from symfisher.fit.arrays import Array
from symfisher.fit.data import Rows
from symfisher.fit.likelihoods.base import Local, LogLikelihood, Terms
from symfisher.fit.parameters import Parameters

_POSITION = sp.Symbol("position")


@dataclass(frozen=True)
class JointLikelihood(LogLikelihood):
    """Its `data` are some of the rows of all the parts, numbered through."""

    whole: tuple[LogLikelihood, ...]
    least_information = 1e-14

    @staticmethod
    def of(parameters: Parameters, parts: Sequence[LogLikelihood]) -> JointLikelihood:
        weights = np.concatenate([part.data.weights for part in parts])
        labels = np.concatenate([part.data.labels.astype(object) for part in parts])
        columns = {_POSITION: np.arange(len(weights))}
        rows = Rows(columns, weights, np.ones(len(weights), bool), labels)
        return JointLikelihood(parameters, (), rows, tuple(parts))

    @cached_property
    def _parts(self) -> list[tuple[LogLikelihood, Array, Array]]:
        """Each part on its chosen rows, with the places of those rows and of its parameters."""
        found, start, names = [], 0, self.parameters.names
        for part in self.whole:
            positions, count = self.data.columns[_POSITION] - start, len(part.data)
            rows, start = np.flatnonzero((positions >= 0) & (positions < count)), start + count
            if rows.size:
                own = part if rows.size == count else part.on(part.data.take(positions[rows]))
                found.append((own, rows, np.array(list(map(names.index, part.parameters.names)))))
        return found

    def local(self, point: Array, basis: Array) -> Local | None:
        found = []
        for part, _, places in self._parts:
            if (local := part.local(point[places], basis[places])) is None:
                return None
            found.append(local)
        *sums, outers = zip(*found, strict=True)
        value, gradient, hessian = (np.sum(terms, axis=0) for terms in sums)
        return Local(value, gradient, hessian, lambda: np.sum([f() for f in outers], axis=0))

    def terms(self, points: Array, repair: bool = True) -> Iterator[Terms]:
        for part, rows, places in self._parts:
            for terms in part.terms(points[..., places], repair):
                yield terms._replace(rows=rows[terms.rows])

    def inside(self, point: Array) -> Array:
        return np.concatenate([part.inside(point[places]) for part, _, places in self._parts])

    def thinned(self, size: int) -> Self:
        """A small experiment keeps all its rows, since it may be what settles a parameter."""
        if all(len(part) <= size for part, _, _ in self._parts):
            return self
        rng = np.random.default_rng(0)
        chosen = (rng.permutation(rows)[:size] for _, rows, _ in self._parts)
        return self.on(self.data.take(np.sort(np.concatenate(list(chosen)))))

    def columns(self) -> tuple[list[Array], list[Array]]:
        observed, covariates = zip(*(part.columns() for part, _, _ in self._parts), strict=True)
        return [x for xs in observed for x in xs], [z for zs in covariates for z in zs]

    @property
    def is_quick(self) -> bool:
        return all(part.is_quick for part in self.whole)

    @property
    def has_kinks(self) -> bool:
        return any(part.has_kinks for part in self.whole)

    @property
    def is_rugged(self) -> bool:
        return any(part.is_rugged for part in self.whole)
