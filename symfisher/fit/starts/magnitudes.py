"""The magnitudes that the data themselves suggest for a parameter."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from symfisher.fit.arrays import Array
from symfisher.fit.likelihoods.base import LogLikelihood

NOUGHT = 1e-30  # no effect at any scale, and yet no removable singularity


def magnitudes(likelihood: LogLikelihood, hints: Sequence[float]) -> list[tuple[Array, Array]]:
    """What a location, a scale, a rate, a shape or a slope might be.

    For a coordinate with no limit, with one and with two, it gives all the values that are worth
    trying, and the likeliest.
    """
    observed, covariates = likelihood.columns()
    logs = [np.log(column[column > 0]) for column in observed if (column > 0).any()]
    own, others = _sizes([*observed, *logs]), _sizes(covariates)
    slopes = np.outer([1, *own[:2]], 1 / others).ravel()
    small = [0.1, -0.1, NOUGHT]

    places = [*_places([*observed, *logs, *covariates]), *small, 1, -1, *(-1 / own[:2])]
    free = np.concatenate([places, slopes, -slopes]), np.array([*_places(observed), *small])
    sizes = np.log(np.concatenate([[0.3, 1, 3], own, 1 / own, own**2, own**-2, others, slopes]))
    sizes = sizes[np.unique(np.round(2 * sizes), return_index=True)[1]]
    distances = (
        np.append(sizes, np.log(np.abs(_places(observed)))),
        np.log([1, *own[[0, 0, 1]]]),
    )
    odds = np.array([-5, -2.5, -1, 0.1, 1, 2.5, 5]), np.array([-1, 0.1, 1])
    signed = np.r_[hints, np.negative(hints)]
    kinds = (
        [np.r_[values, signed] for values in free],
        [np.r_[values, np.log(hints)] for values in distances],
        odds,
    )
    return [(full[np.isfinite(full)], short[np.isfinite(short)]) for full, short in kinds]


def _spread(column: Array) -> float:
    low, high = np.quantile(column, [0.1, 0.9])
    return (high - low) / 2.5 or column.std()


def _sizes(columns: list[Array]) -> Array:
    """The spread and the mean magnitude of each."""
    return np.array([size for column in columns for size in (_spread(column), abs(column).mean())])


def _places(columns: list[Array]) -> list[float]:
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
