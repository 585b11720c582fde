"""True values of a declaration at a point: inf if it diverges, nan if that was not settled."""

from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
from flint import arb

from .numerics import NAME, gradient, hessian, integral, series, slopes, value


def second(point, params):
    """The point of the second law in a divergence."""
    return point | {name: point[f"{name}_2"] for name in params}


def scalars(point, i=None):
    """The numbers of a point, with entry i of each sequence."""
    found = {k: v for k, v in point.items() if np.ndim(v) == 0}
    if i is None:
        return found
    return found | {k: v[i] for k, v in point.items() if np.ndim(v) == 1} | {"i": i}


@dataclass(frozen=True)
class Density:
    """A law of x. `cuts` are the ends of its support, with any kinks and limits between them.

    `kept` is the piece between the limits. The others are dropped, or are atoms if `is_censored`.
    """

    pdf: str
    cuts: tuple[str, ...]
    params: tuple[str, ...]
    is_discrete: bool = False
    kept: int | None = None
    is_censored: bool = False

    def fisher(self, point):
        k = len(self.params)

        def statistics(x, density, score):
            return [*score, *(a * b for a, b in product(score, score))]

        pieces = self._integrals(point, statistics, k + k * k, self.params)
        mean, square = pieces[:, 1 : k + 1].sum(0), pieces[:, k + 1 :].sum(0).reshape(k, k)
        # A score whose mean is not zero shows that mass crosses a moving end or jump.
        if (abs(mean) > 1e-4 * np.sqrt(square.diagonal()) + 1e-12).any():
            return np.full((k, k), np.inf)
        if self.kept is None:
            return square
        mass, scores = pieces[:, 0], pieces[:, 1 : k + 1]
        square = pieces[self.kept, k + 1 :].reshape(k, k)
        atoms = [np.outer(s, s) / m for m, s in zip(mass, scores, strict=True)]
        if self.is_censored:
            return square + sum(atom for j, atom in enumerate(atoms) if j != self.kept)
        return self._difference(square, atoms[self.kept]) / mass[self.kept]

    def mean(self, point):
        return self._moment(point, 1)

    def variance(self, point):
        square = self._moment(point, 2)
        return square if np.isinf(square) else self._difference(square, self.mean(point) ** 2)

    def entropy(self, point):
        return -self._integrals(point, lambda x, density, _: [density.log()], 1)[:, 1].sum()

    def kl(self, point):
        other = second(scalars(point), self.params)

        def log_ratio(x, density, _):
            found = slopes(self.pdf, other | {"x": x}, (), 0)
            return [(density / found[0]).log()] if found and found[0] > 0 else None

        return self._integrals(point, log_ratio, 1)[:, 1].sum()

    def score(self, point):
        found = slopes(self.pdf, scalars(point), self.params)
        return np.array([float(s / found[0]) for s in found[1]]) if found else np.nan

    @staticmethod
    def _difference(a, b):
        return a - b if np.all(np.diag(np.atleast_2d(a - b > 1e-4 * a))) else a * np.nan

    def _moment(self, point, power):
        def statistic(x, density, _):
            return [arb(x() if callable(x) else x) ** power]

        mass, moment = self._integrals(point, statistic, 1).T
        if self.kept is None:
            # What is left of huge pieces of both signs is rounding.
            is_lost = 1e7 * max(abs(moment.sum()), 1) < abs(moment).sum() < np.inf
            return np.nan if is_lost else moment.sum()
        if not self.is_censored:
            return moment[self.kept] / mass[self.kept]
        low, high = (float(value(cut, scalars(point))) for cut in self.cuts[self.kept :][:2])
        ends = [(low - self.is_discrete, mass[: self.kept]), (high, mass[self.kept + 1 :])]
        return moment[self.kept] + sum(end**power * m for end, atom in ends for m in atom)

    def _integrals(self, point, statistics, size, params=()):
        """For each piece, its mass and the integrals of the statistics against the density."""
        point = scalars(point)
        is_moving = any(name in params for cut in self.cuts for name in NAME.findall(cut))

        def integrand(x, distance):
            bits = (60 + int(1.5 * distance) * is_moving) if params else 0
            found = slopes(self.pdf, point | {"x": x}, params, bits)
            if found is None or found[0].is_zero():
                return found and [arb(0)] * (size + 1)
            density, slope = found
            values = statistics(x, density, [s / density for s in slope])
            return values and [density, *(density * v for v in values)]

        def end(cut):
            return (lambda: value(cut, point)) if abs(float(value(cut, point))) < 1e15 else None

        def piece(low, high):
            if self.is_discrete:  # The upper cut of a count is the first value left out.
                ends = float(value(low, point)), float(value(high, point)) - 1
                return series(integrand, *ends, size + 1)
            return integral(integrand, end(low), end(high), size + 1)

        pieces = np.array([piece(low, high) for low, high in pairwise(self.cuts)])
        return pieces if abs(pieces[:, 0].sum() - 1) < 1e-8 else pieces * np.nan


@dataclass(frozen=True)
class Independent:
    """One observation from each law."""

    laws: tuple[Density, ...]

    def fisher(self, point):
        return sum(law.fisher(point) for law in self.laws)


@dataclass(frozen=True)
class Indexed:
    """N independent observations, whose law may use i and the entries of sequences."""

    one: Density

    def fisher(self, point):
        return sum(self.one.fisher(scalars(point, i)) for i in range(point["N"]))

    def entropy(self, point):
        return sum(self.one.entropy(scalars(point, i)) for i in range(point["N"]))

    def kl(self, point):
        return sum(self.one.kl(scalars(point, i)) for i in range(point["N"]))


@dataclass(frozen=True)
class Normal:
    """Independent normal vectors of length N, one for each mean, by their entries i and (i, j)."""

    means: tuple[str, ...]
    cov: str
    params: tuple[str, ...]

    def _moments(self, point):
        """The means and the covariance; the first axis holds the value, then each derivative."""
        rows = [scalars(point, i) for i in range(point["N"])]
        means = [[gradient(mean, row, self.params) for mean in self.means] for row in rows]
        cov = [[gradient(self.cov, a | {"j": b["i"]}, self.params) for b in rows] for a in rows]
        return np.moveaxis(means, 2, 0), np.moveaxis(cov, 2, 0)

    def fisher(self, point):
        means, cov = self._moments(point)
        least = np.linalg.eigvalsh(cov[0])[0] / abs(cov[0]).max()
        if least < 1e-6:
            return np.full((len(self.params),) * 2, np.inf if least < -1e-6 else np.nan)
        inverse = np.linalg.inv(cov[0])
        ratios = inverse @ cov[1:]
        of_cov = np.einsum("aij,bji->ab", ratios, ratios) * len(self.means) / 2
        return np.einsum("aim,ij,bjm->ab", means[1:], inverse, means[1:]) + of_cov

    def entropy(self, point):
        spectrum = np.linalg.eigvalsh(self._moments(point)[1][0])
        return len(self.means) * np.log(2 * np.pi * np.e * spectrum).sum() / 2

    def kl(self, point):
        (mean, *_), (cov, *_) = self._moments(point)
        (mean_2, *_), (cov_2, *_) = self._moments(second(point, self.params))
        logs = np.log(np.linalg.eigvalsh(cov_2)).sum() - np.log(np.linalg.eigvalsh(cov)).sum()
        spread = np.trace(np.linalg.solve(cov_2, cov)) - len(cov) + logs
        shift = np.sum((mean - mean_2) * np.linalg.solve(cov_2, mean - mean_2))
        return (len(self.means) * spread + shift) / 2


@dataclass(frozen=True)
class Cumulant:
    """A family in its canonical parameters, or in others of which `canonical` are functions."""

    cumulant: str
    params: tuple[str, ...]
    canonical: dict | None = None

    def fisher(self, point):
        maps = self.canonical or {name: name for name in self.params}
        rows = np.array([gradient(text, scalars(point), self.params) for text in maps.values()])
        at, slopes = scalars(point) | dict(zip(maps, rows[:, 0], strict=True)), rows[:, 1:]
        return slopes.T @ hessian(self.cumulant, at, list(maps)) @ slopes

    def mean(self, point):
        return gradient(self.cumulant, scalars(point), self.params)[1:]
