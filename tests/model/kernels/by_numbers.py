"""Information by plain NumPy, from a mean and a covariance or from a list of probabilities."""

from itertools import product

import numpy as np
from scipy import stats

STEP = 1e-5


def slopes(function, point):
    point = np.asarray(point, dtype=float)
    return [
        (np.asarray(function(*(point + h))) - np.asarray(function(*(point - h)))) / (2 * STEP)
        for h in STEP * np.eye(len(point))
    ]


def gaussian_information(mean, cov, point):
    """Minus the Hessian of the expected log-density, by differences of the divergence."""
    point, step = np.asarray(point, dtype=float), 1e-4

    def divergence(other):
        back, gap = np.linalg.inv(cov(*other)), mean(*other) - mean(*point)
        ratio = back @ cov(*point)
        return (np.trace(ratio) + gap @ back @ gap - np.linalg.slogdet(ratio)[1]) / 2

    axes = step * np.eye(len(point))
    return np.array(
        [
            [
                sum(a * b * divergence(point + a * u + b * v) for a in (1, -1) for b in (1, -1))
                for v in axes
            ]
            for u in axes
        ]
    ) / (4 * step**2)


def multinomial_information(n, probabilities, point):
    """The mean square of the score, over every table of counts."""
    cells = len(probabilities(*point))
    tables = [x for x in product(range(n + 1), repeat=cells) if sum(x) == n]
    scores = np.array(
        slopes(lambda *t: stats.multinomial.logpmf(tables, n, probabilities(*t)), point)
    )
    return scores * stats.multinomial.pmf(tables, n, probabilities(*point)) @ scores.T


def ar1(size, rho):
    return rho ** abs(np.subtract.outer(np.arange(size), np.arange(size)))


def definite(size, seed):
    noise = np.random.default_rng(seed).normal(size=(size, size))
    return noise @ noise.T + np.eye(size)
