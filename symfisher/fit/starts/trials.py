"""Points from which to climb: the best of many trials, each improved a parameter at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from symfisher.fit.arrays import Array
from symfisher.fit.coordinates import Coordinates
from symfisher.fit.likelihoods.base import LogLikelihood
from symfisher.fit.parameters import PointPiece
from symfisher.fit.starts.magnitudes import NOUGHT, magnitudes

_TRIALS = 80  # for each start
_SWEEPS = 3
_MOST_WORK = 12_000  # in one sweep: the points that are rated, times the parameters in each
_WORTHWHILE = 0.01  # a gain for each observation that justifies leaving a moderate value


class Proposal(NamedTuple):
    """`choices` holds, by place, the only values that some entries may start from.

    `sizes` are magnitudes that the others are likely to have, and `matrices` are likely values for
    a parameter of their shape. With a `density`, trials need that many times the usual rows.
    """

    choices: dict[int, Array]
    sizes: Sequence[float] = ()
    matrices: Sequence[Array] = ()
    density: int = 1


def best_trials(
    likelihood: LogLikelihood, coordinates: Coordinates, proposal: Proposal, count: int
) -> list[Array]:
    """Up to `count` coordinates at which the data are possible, the most promising first."""
    trials = _Trials(likelihood, coordinates, proposal)
    return trials.best(count, repair=False) or trials.best(min(count, 4), repair=True)


@dataclass(frozen=True)
class _Trials:
    likelihood: LogLikelihood
    coordinates: Coordinates
    proposal: Proposal

    def best(self, count: int, repair: bool) -> list[Array]:
        rng = np.random.default_rng(0)
        pool = self._pool(_TRIALS * count, rng)
        values = self.likelihood.values(self.coordinates.to_params(pool), repair)
        ranked = np.argsort(-values)[: max(count, np.isfinite(values).sum() // 4)]
        # Points from further down the ranking lie in other basins.
        places = ranked[np.geomspace(1, len(ranked), count).astype(int) - 1]
        swept = (self._swept(pool[i], values[i], rng, repair) for i in places)
        heights = {tuple(u): value for u, value in swept if np.isfinite(value)}
        return [np.array(u) for u in sorted(heights, key=lambda u: -heights[u])]

    @cached_property
    def _menus(self) -> dict[PointPiece, list[Array]]:
        """The coordinates that are worth trying for each parameter, and the likeliest of them."""
        kinds, menus = magnitudes(self.likelihood, self.proposal.sizes), {}
        for piece in self.coordinates.parameters.pieces:
            limits = self.coordinates.limits[piece.places]
            fitting = (x for x in self.proposal.matrices if x.shape == piece.shape)
            whole = [u for x in fitting if np.isfinite(u := piece.to_line(piece.entries(x))).all()]
            menus[piece] = [
                np.vstack([np.outer(values, limits == limits.max()), *whole])
                for values in kinds[limits.max()]
            ]
        return menus

    def _pool(self, size: int, rng: np.random.Generator) -> Array:
        """Many entries are moderate, as most parameters are shapes or small effects."""
        limits, menus = self.coordinates.limits, self._menus
        moderate = rng.normal(size=(size, len(limits))) * np.where(limits, 1, 0.3)
        moderate[rng.random(size) < 0.5] *= np.where(limits, 1, NOUGHT)
        full, short = (
            np.hstack([rng.choice(values, size) for values in kind])
            for kind in zip(*menus.values(), strict=True)
        )
        drawn = np.where(rng.random((size, 1)) < 0.5, full, short)
        is_drawn = rng.random((size, len(menus))) < rng.random((size, 1)) ** 0.5
        pool = np.where(is_drawn.repeat([len(p.places) for p in menus], axis=1), drawn, moderate)
        for places in (piece.places for piece in self.coordinates.pieces):
            if places[0] in self.proposal.choices:
                points = self.coordinates.to_params(pool)
                for i in places.tolist():
                    points[:, i] = rng.choice(self.proposal.choices[i], size)
                pool[:, places] = self.coordinates.from_params(points)[:, places]
        return pool

    def _swept(
        self, u: Array, value: float, rng: np.random.Generator, repair: bool
    ) -> tuple[Array, float]:
        margin = _WORTHWHILE * self.likelihood.data.weights.sum()
        free = [piece for piece in self._menus if piece.places[0] not in self.proposal.choices]
        for _ in range(_SWEEPS):
            before = value
            for piece in (free[i] for i in rng.permutation(len(free))):
                own, is_log = u[piece.places], self.coordinates.limits[piece.places] > 0
                steps = np.outer([-3, -1, 1, 3], is_log)
                nearby = own + steps if any(is_log) else np.outer([0.5, 2], own)
                menu, most = self._menus[piece][0], max(_MOST_WORK // len(free) ** 2, 4)
                menu = menu if len(menu) <= most else rng.choice(menu, most, replace=False)
                options = np.tile(u, (len(menu) + len(nearby), 1))
                options[:, piece.places] = np.vstack([menu, nearby])
                ratings = self.likelihood.values(self.coordinates.to_params(options), repair)
                if ratings.max() > value + margin * (not piece.shape):
                    u, value = options[np.argmax(ratings)], ratings.max()
            if not value > before:
                break
        return u, value
