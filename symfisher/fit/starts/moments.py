"""Start values for vectors and matrices, from the moments of the sample."""

from __future__ import annotations

import numpy as np

from symfisher.fit.coordinates import Coordinates
from symfisher.fit.likelihoods.family import FamilyLikelihood
from symfisher.fit.starts.trials import Proposal


def moments(likelihood: FamilyLikelihood, coordinates: Coordinates) -> Proposal:
    """The mean, the covariance and least squares, with their usual multiples and inverses."""
    data, shapes = likelihood.data, {piece.shape for piece in likelihood.parameters.pieces}
    found, sizes = [], []
    for column in (data.columns[symbol] for symbol in likelihood.observations):
        mean = np.average(column, 0, data.weights)
        found += [mean, mean / mean.sum()]
        sizes += [column.var(), np.mean(column**2)]
        if (mean.size, mean.size) in shapes:
            centred = (column - mean).reshape(len(data), -1)
            cov = (centred.T * data.weights) @ centred / data.weights.sum()
            found += [cov, 2 * cov, cov + np.outer(mean, mean), np.diag(cov.diagonal())]
        for design in (x for x in data.steady.values() if x.ndim and mean.ndim):
            if len(design) == len(mean) and (design.shape[1], mean.shape[1]) in shapes:
                found += [np.linalg.lstsq(design, y)[0] for y in (mean, 0 * mean + mean.mean())]
        if (mean.size, 1) in shapes:
            found += [np.average((column - mean) ** 2, 0, data.weights).reshape(-1, 1)]
    found = [x for x in found if x.ndim and x.shape in shapes and np.isfinite(x).all()]
    found += [np.linalg.pinv(x) for x in found if x.shape == x.shape[::-1]]
    return Proposal({}, [size for size in sizes if size], [*found, *(-x for x in found)])
