"""Points from which to climb, found by trying the magnitudes that the data themselves suggest."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symfisher.fit.coordinates import Coordinates
from symfisher.fit.likelihood import Likelihood

_TRIALS = 80  # for each start
_SWEEPS = 3
_WORTHWHILE = 0.01  # a gain for each observation that justifies leaving a moderate value
_NOUGHT = 1e-30  # no effect at any scale, and yet no removable singularity


class _Menu(NamedTuple):
    """Values of a coordinate: all that are worth trying, and the likeliest."""

    full: Any
    short: Any


@dataclass(frozen=True)
class Starts:
    """`choices` holds, by position, the only values that some parameters may start from.

    `hints` are magnitudes that the other parameters are likely to have.
    """

    likelihood: Likelihood
    coordinates: Coordinates
    observations: list[sp.Basic]
    choices: Mapping[int, Any]
    hints: Any = ()

    def best(self, count: int) -> list[Any]:
        """Up to `count` coordinates at which the data are possible, the most promising first."""
        return self._found(count, repair=False) or self._found(min(count, 4), repair=True)

    def _found(self, count: int, repair: bool) -> list[Any]:
        rng, menus = np.random.default_rng(0), self._menus()
        pool = self._pool(menus, _TRIALS * count, rng)
        values = self.likelihood.values(self.coordinates.to_params(pool), repair)
        ranked = np.argsort(-values)[: max(count, np.isfinite(values).sum() // 4)]
        # Points from further down the ranking lie in other basins.
        places = ranked[np.geomspace(1, len(ranked), count).astype(int) - 1]
        swept = (self._swept(pool[i], values[i], menus, rng, repair) for i in places)
        heights = {tuple(u): value for u, value in swept if np.isfinite(value)}
        return [np.array(u) for u in sorted(heights, key=lambda u: -heights[u])]

    def _pool(self, menus: list[_Menu], size: int, rng: Any) -> Any:
        """Many entries are moderate, as most parameters are shapes or small effects."""
        limits, shape = self.coordinates.limits, (size, len(menus))
        moderate = rng.normal(size=shape) * np.where(limits, 1, 0.3)
        moderate[rng.random(size) < 0.5] *= np.where(limits, 1, _NOUGHT)
        full, short = (
            np.column_stack([rng.choice(values, size) for values in kind])
            for kind in zip(*menus, strict=True)
        )
        drawn = np.where(rng.random((size, 1)) < 0.5, full, short)
        pool = np.where(rng.random(shape) < rng.random((size, 1)) ** 0.5, drawn, moderate)
        for i in self.coordinates.order:
            if i in self.choices:
                points = self.coordinates.to_params(pool)
                points[:, i] = rng.choice(self.choices[i], size)
                pool[:, i] = self.coordinates.from_params(points)[:, i]
        return pool

    def _swept(
        self, u: Any, value: float, menus: list[_Menu], rng: Any, repair: bool
    ) -> tuple[Any, float]:
        """Improved one coordinate at a time."""
        margin = _WORTHWHILE * self.likelihood.data.weights.sum()
        free = [i for i in range(len(u)) if i not in self.choices]
        for _ in range(_SWEEPS):
            before = value
            for i in rng.permutation(free):
                is_log = self.coordinates.limits[i]
                nearby = u[i] + np.array([-3, -1, 1, 3]) if is_log else u[i] * np.array([0.5, 2])
                options = np.tile(u, (len(menus[i].full) + len(nearby), 1))
                options[:, i] = np.concatenate([menus[i].full, nearby])
                ratings = self.likelihood.values(self.coordinates.to_params(options), repair)
                if ratings.max() > value + margin:
                    u, value = options[np.argmax(ratings)], ratings.max()
            if not value > before:
                break
        return u, value

    def _menus(self) -> list[_Menu]:
        """What a location, a scale, a rate, a shape or a slope might be."""
        data = self.likelihood.data
        observed = [data.columns[symbol] for symbol in self.observations]
        logs = [np.log(column[column > 0]) for column in observed if (column > 0).any()]
        covariates = [data.columns[s] for s in data.varying if s not in self.observations]
        own, others = _sizes([*observed, *logs]), _sizes(covariates)
        slopes = np.outer([1, *own[:2]], 1 / others).ravel()
        small = [0.1, -0.1, _NOUGHT]

        places = [*_places([*observed, *logs, *covariates]), *small, 1, -1, *(-1 / own[:2])]
        free = np.concatenate([places, slopes, -slopes]), np.array([*_places(observed), *small])
        sizes = np.log(np.concatenate([[0.3, 1, 3], own, 1 / own, own**2, own**-2, others, slopes]))
        sizes = sizes[np.unique(np.round(2 * sizes), return_index=True)[1]]
        distances = (
            np.append(sizes, np.log(np.abs(_places(observed)))),
            np.log([1, *own[[0, 0, 1]]]),
        )
        odds = np.array([-5, -2.5, -1, 0.1, 1, 2.5, 5]), np.array([-1, 0.1, 1])
        signed = np.r_[self.hints, np.negative(self.hints)]
        kinds = (
            [np.r_[values, signed] for values in free],
            [np.r_[values, np.log(self.hints)] for values in distances],
            odds,
        )
        return [
            _Menu(*(values[np.isfinite(values)] for values in kinds[kind]))
            for kind in self.coordinates.limits
        ]


def _spread(column: Any) -> float:
    low, high = np.quantile(column, [0.1, 0.9])
    return (high - low) / 2.5 or column.std()


def _sizes(columns: list[Any]) -> Any:
    """The spread and the mean magnitude of each."""
    return np.array([size for column in columns for size in (_spread(column), abs(column).mean())])


def _places(columns: list[Any]) -> list[float]:
    """Points within each column, and just beyond its ends."""
    return [
        place
        for column in columns
        for place in (
            *np.quantile(column, [0.1, 0.3, 0.5, 0.7, 0.9]),
            column.min() - _spread(column),
            column.max() + _spread(column),
        )
    ]
