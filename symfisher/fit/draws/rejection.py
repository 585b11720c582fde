"""Random draws of several variables together, by rejection from an envelope that adapts to them.

Each variable is mapped from between its limits to the line. The envelope there has a bell for each
mode, whose tails are heavier than any power. Its height is the largest ratio of the density to it
that has been seen, and the mean ratio must be 1, which shows that no mass is missed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import lgamma
from typing import NamedTuple

import numpy as np

from symfisher.errors import AccuracyError
from symfisher.fit.arrays import Array
from symfisher.fit.draws.base import Generator

LogDensity = Callable[[Sequence[Array]], Array]
Limits = Callable[[Sequence[Array]], Sequence[Array]]  # of a variable, from the earlier ones

_FREEDOM, _WIDTH = 4, 0.9
_PASSES, _TRIALS, _LEADERS = 60, 4000, 200
_WIDENINGS = (10, 10, 100, 100, 1e4, 1e4, 1e8)  # of the first bell, to look for another mode
_MOST_BELLS, _BLOCK = 10, 2**18
_MARGIN, _GOOD_HEIGHT, _MOST_HEIGHT = 1.1, 40, 1000


class _Bell(NamedTuple):
    """The law of centre + root sinh(y), where y follows a Student law."""

    centre: Array
    root: Array

    def drawn(self, count: int, rng: Generator) -> Array:
        spreads = _WIDTH * np.sqrt(_FREEDOM / rng.chisquare(_FREEDOM, (count, 1)))
        y = spreads * rng.normal(size=(count, len(self.root)))
        return self.centre + np.sinh(y) @ self.root.T

    def standardised(self, u: Array) -> Array:
        return np.arcsinh((u - self.centre) @ np.linalg.inv(self.root).T)

    def log_density(self, u: Array) -> Array:
        y, size, square = self.standardised(u), len(self.root), _FREEDOM * _WIDTH**2
        power = (_FREEDOM + size) / 2
        constant = lgamma(power) - lgamma(_FREEDOM / 2) - size / 2 * np.log(np.pi * square)
        slopes = np.log(np.cosh(y) * self.root.diagonal()).sum(axis=1)
        return constant - power * np.log1p((y**2).sum(axis=1) / square) - slopes

    def towards(self, u: Array, logs: Array) -> _Bell:
        """It takes the moments of these points, among which the leaders have equal weights."""
        if len(u) <= 4 * len(self.root):
            return self
        weights = np.exp(np.minimum(logs - np.sort(logs)[-min(_LEADERS, len(u))], 0))
        y = self.standardised(u)
        mean, spread = np.average(y, 0, weights), np.linalg.cholesky(np.cov(y.T, aweights=weights))
        return _Bell(self.centre + self.root @ np.sinh(mean), self.root * np.cosh(mean) @ spread)


class Envelope:
    """`limits` is None for a whole number, which is rounded. `pilot` points set the height."""

    def __init__(
        self, log_density: LogDensity, limits: Sequence[Limits | None], pilot: int
    ) -> None:
        self._log_density, self._limits, self._pilot = log_density, limits, pilot
        self._bells: list[_Bell] = []
        bell = _Bell(np.zeros(len(limits)), np.eye(len(limits)))
        rng, widenings = np.random.default_rng(0), iter(_WIDENINGS)
        for _ in range(_MOST_BELLS):
            self._bells.append(bell)
            self._adapt(rng)
            is_whole, bell = self._measure(rng)
            if self._height < _GOOD_HEIGHT:
                if is_whole or not (widening := next(widenings, 0)):
                    break
                bell = _Bell(self._bells[0].centre, widening * self._bells[0].root)
        if not is_whole or self._height > _MOST_HEIGHT:
            raise _out_of_reach()

    def _proposed(self, count: int, rng: Generator) -> tuple[Array, Array, Array, Array]:
        """Points, their images, the logarithms of the ratios, and the highest bell at each."""
        counts = rng.multinomial(count, np.ones(len(self._bells)) / len(self._bells))
        parts = [bell.drawn(n, rng) for bell, n in zip(self._bells, counts, strict=True)]
        points = np.vstack(parts)[rng.permutation(count)]
        heights = np.array([bell.log_density(points) for bell in self._bells])
        logs = np.log(len(heights)) - np.logaddexp.reduce(heights)
        images: list[Array] = []
        for u, limits in zip(points.T, self._limits, strict=True):
            image, slope = _between(u, *limits(images)) if limits else (np.rint(u), 1)
            images.append(image)
            logs += np.log(slope)
        logs += self._log_density(images)
        logs[~np.isfinite(logs)] = -np.inf
        return points, np.column_stack(images), logs, heights.argmax(axis=0)

    def _adapt(self, rng: Generator) -> None:
        """Moves the last bell, among the points at which it is highest, until it fits them."""
        settled = 0
        for _ in range(_PASSES):
            points, _, logs, owners = self._proposed(_TRIALS * len(self._bells), rng)
            own = (owners == len(self._bells) - 1) & np.isfinite(logs)
            self._bells[-1] = self._bells[-1].towards(points[own], logs[own])
            ratios = np.exp(logs[own] - logs[own].max(initial=-np.inf))
            if (settled := settled + (ratios.sum() ** 2 > 2 * _LEADERS * ratios @ ratios)) == 3:
                return

    def _measure(self, rng: Generator) -> tuple[bool, _Bell]:
        """Sets the height. It gives whether the mass is 1, and a bell for the highest ratio."""
        points, _, logs, owners = self._proposed(self._pilot, rng)
        ratios, last, worst = np.exp(logs), len(self._bells) - 1, np.argmax(logs)
        if last and np.mean(ratios * (owners == last)) < 1e-5:  # it has found nothing
            self._bells.pop()
            return self._measure(rng)
        self._height = _MARGIN * ratios.max()
        is_whole = abs(ratios.mean() - 1) < 5 * ratios.std() / np.sqrt(self._pilot)
        return is_whole, _Bell(points[worst], self._bells[owners[worst]].root)

    def draws(self, count: int, rng: Generator) -> Array:
        """A row for each draw. An envelope that proves too low rises, and thins earlier draws."""
        kept, heights = np.empty((0, len(self._limits))), np.empty(0)
        while len(kept) < count:
            size = min(_BLOCK, int(1.2 * self._height * (count - len(kept))) + 20)
            _, images, logs, _ = self._proposed(size, rng)
            self._height = max(self._height, np.exp(logs.max()))
            if self._height > _MOST_HEIGHT:
                raise _out_of_reach()
            heights = np.r_[heights, np.exp(logs) / rng.random(size)]  # below which each is kept
            is_kept = heights > self._height
            kept, heights = np.vstack([kept, images])[is_kept], heights[is_kept]
        return kept[:count]


def _between(u: Array, lower: Array, upper: Array) -> tuple[Array, Array]:
    """The point that u stands for, and its slope. A limit beyond 1e300 is none."""
    has_lower, has_upper, rising, width = lower > -1e300, upper < 1e300, np.exp(u), upper - lower
    cases = [has_lower & has_upper, has_lower, has_upper]
    return (
        np.select(cases, [lower + width / (1 + 1 / rising), lower + rising, upper - rising], u),
        np.select(cases, [width / (2 + 2 * np.cosh(u)), rising, rising], 1),
    )


def _out_of_reach() -> AccuracyError:
    return AccuracyError(
        "The law cannot be sampled at these values, because its mass lies in narrow or distant "
        "parts, or too close to a pole. Choose less extreme values."
    )
