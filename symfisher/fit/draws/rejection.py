"""Random draws of several variables together, by rejection from an envelope that adapts to them.

Each variable is mapped from between its limits to the line. The envelope there has a bell for each
mode, whose tails are heavier than any power. Modes are sought in ways that ignore their mass: each
term or piece of the density is followed to its own, and so is any rise on a ray from the first.
The height is the largest ratio of the density to the envelope that has been seen, and the mass
that it covers must be 1.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from math import lgamma
from typing import NamedTuple

import numpy as np
import sympy as sp

from symfisher.errors import AccuracyError
from symfisher.fit.arrays import Array
from symfisher.fit.draws.base import Generator

LogDensity = Callable[..., Array]  # of an array for each variable
Limits = Callable[[Sequence[Array]], Sequence[Array]]  # of a variable, from the earlier ones

_FREEDOM, _WIDTH = 4, 0.9
_PASSES, _TRIALS, _LEADERS = 60, 4000, 200
_FURTHEST, _RINGS = 1e12, 6  # of the rays, in widths of the first bell
_MOST_BELLS, _BLOCK, _SHIFTS = 10, 2**18, 12
_MASS_ERROR, _LIGHTEST = 1e-4, 1e-6  # beside a pole, doubles may lose that much of the mass
_MARGIN, _GOOD_HEIGHT, _MOST_HEIGHT = 1.1, 40, 1000


class _Bell(NamedTuple):
    """The law of centre + root sinh(y), where y follows a Student law."""

    centre: Array
    root: Array

    def at(self, y: Array) -> Array:
        return self.centre + np.sinh(y) @ self.root.T

    def standardised(self, u: Array) -> Array:
        return np.arcsinh((u - self.centre) @ np.linalg.inv(self.root).T)

    def log_density(self, u: Array) -> Array:
        y = self.standardised(u)
        return _log_student(y) - np.log(np.cosh(y) * self.root.diagonal()).sum(axis=1)

    def towards(self, u: Array, logs: Array) -> _Bell:
        """It takes the moments of these points, among which the leaders have equal weights."""
        if len(u) <= 4 * len(self.root):
            return self
        weights = np.exp(np.minimum(logs - np.sort(logs)[-min(_LEADERS, len(u))], 0))
        y = self.standardised(u)
        mean, spread = np.average(y, 0, weights), np.linalg.cholesky(np.cov(y.T, aweights=weights))
        return _Bell(self.at(mean), self.root * np.cosh(mean) @ spread)


class Envelope:
    """`components` are the terms and pieces of the density, if it has several.

    `limits` is None for a whole number, which is rounded. `pilot` points set the height.
    """

    def __init__(
        self,
        log_density: LogDensity,
        components: Sequence[LogDensity],
        limits: Sequence[Limits | None],
        pilot: int,
    ) -> None:
        self._log_density, self._limits, self._pilot = log_density, limits, pilot
        rng, standard = np.random.default_rng(0), _Bell(np.zeros(len(limits)), np.eye(len(limits)))
        self._bells = bells = [self._adapted(log_density, [], standard, rng)]
        for component in components:
            self._follow(component, standard, rng)
        for start in self._rises(rng):
            self._follow(log_density, start, rng)
        is_whole, worst = self._measure(pilot, rng)
        for _ in range(len(bells), _MOST_BELLS):
            if self._height < _GOOD_HEIGHT:
                break
            bells.append(self._adapted(log_density, bells, worst, rng))
            is_whole, worst = self._measure(pilot, rng)
        # Among many laws, one may fail the first test by chance.
        if not (is_whole or self._measure(4 * pilot, rng)[0]) or self._height > _MOST_HEIGHT:
            raise _out_of_reach()

    def _on_line(self, log_density: LogDensity, points: Array) -> tuple[Array, Array]:
        """The images of the points, and the logarithm of the density on the line."""
        images: list[Array] = []
        logs = np.zeros(len(points))
        for u, limits in zip(points.T, self._limits, strict=True):
            image, slope = _between(u, *limits(images)) if limits else (np.rint(u), 1)
            images.append(image)
            logs += np.log(slope)
        return np.column_stack(images), logs + log_density(*images)

    def _rated(
        self, log_density: LogDensity, bells: list[_Bell], points: Array
    ) -> tuple[Array, Array, Array]:
        """The images, the logarithms of the ratios, and the highest bell at each point."""
        images, logs = self._on_line(log_density, points)
        heights = np.array([bell.log_density(points) for bell in bells])
        logs += np.log(len(bells)) - np.logaddexp.reduce(heights)
        return images, np.where(np.isfinite(logs), logs, -np.inf), heights.argmax(axis=0)

    def _adapted(
        self, log_density: LogDensity, others: list[_Bell], bell: _Bell, rng: Generator
    ) -> _Bell:
        """Moves the bell, among the points at which it is highest, until it fits them."""
        settled = 0
        for _ in range(_PASSES):
            points = _drawn(bells := [*others, bell], _TRIALS * len(bells), rng)
            _, logs, owners = self._rated(log_density, bells, points)
            own = (owners == len(others)) & np.isfinite(logs)
            bell = bell.towards(points[own], logs[own])
            ratios = np.exp(logs[own] - logs[own].max(initial=-np.inf))
            if (settled := settled + (ratios.sum() ** 2 > 2 * _LEADERS * ratios @ ratios)) == 3:
                break
        return bell

    def _follow(self, log_density: LogDensity, start: _Bell, rng: Generator) -> None:
        """Adds a bell for the mode that this start leads to, unless the envelope covers it."""
        with suppress(np.linalg.LinAlgError):  # a term of a sum need not have a finite mass
            bell, bells = self._adapted(log_density, [], start, rng), self._bells
            if self._rated(self._log_density, bells, bell.centre[None])[1] > np.log(2 * len(bells)):
                bells.append(bell)

    def _rises(self, rng: Generator) -> Iterator[_Bell]:
        """In each ring about the first bell, one where the density rises most, if it does."""
        (centre, root), count = self._bells[0], self._pilot // 6
        radii = np.geomspace(2, _FURTHEST, count)
        steps = radii[:, None] * rng.normal(size=(count, len(root))) @ root.T
        near, far = (self._on_line(self._log_density, centre + k * steps)[1] for k in (0.8, 1))
        for ring in np.array_split(np.arange(count), _RINGS):
            if len(rising := ring[far[ring] > near[ring]]):
                best = rising[np.argmax((far - near)[rising])]
                yield _Bell(centre + steps[best], root * radii[best] / 30)

    def _measure(self, count: int, rng: Generator) -> tuple[bool, _Bell]:
        """Sets the height. It gives whether the mass is 1, and a bell for the highest ratio."""
        bells = self._bells
        y, weights = _lattices(count // _SHIFTS // len(bells), len(self._limits), rng)
        points = np.vstack([bell.at(y) for bell in bells])
        _, logs, owners = self._rated(self._log_density, bells, points)
        parts = np.exp(logs).reshape(len(bells), -1) * weights / len(bells)
        if bells[1:] and parts.ravel()[owners == len(bells) - 1].sum() < _LIGHTEST * _SHIFTS:
            bells.pop()  # it has found nothing
            return self._measure(count, rng)
        self._height, worst = _MARGIN * np.exp(logs.max()), np.argmax(logs)
        masses = parts.reshape(len(bells), _SHIFTS, -1).sum(axis=(0, 2))
        doubt = max(5 * masses.std() / np.sqrt(_SHIFTS - 1), _MASS_ERROR)
        return abs(masses.mean() - 1) < doubt, _Bell(points[worst], bells[owners[worst]].root)

    def draws(self, count: int, rng: Generator) -> Array:
        """A row for each draw. An envelope that proves too low rises, and thins earlier draws."""
        kept, heights = np.empty((0, len(self._limits))), np.empty(0)
        while len(kept) < count:
            size = min(_BLOCK, int(1.2 * self._height * (count - len(kept))) + 20)
            points = _drawn(self._bells, size, rng)
            images, logs, _ = self._rated(self._log_density, self._bells, points)
            self._height = max(self._height, np.exp(logs.max()))
            if self._height > _MOST_HEIGHT:
                raise _out_of_reach()
            heights = np.r_[heights, np.exp(logs) / rng.random(size)]  # below which each is kept
            is_kept = heights > self._height
            kept, heights = np.vstack([kept, images])[is_kept], heights[is_kept]
        return kept[:count]


def _log_student(y: Array) -> Array:
    size, square = y.shape[1], _FREEDOM * _WIDTH**2
    power = (_FREEDOM + size) / 2
    constant = lgamma(power) - lgamma(_FREEDOM / 2) - size / 2 * np.log(np.pi * square)
    return constant - power * np.log1p((y**2).sum(axis=1) / square)


def _drawn(bells: list[_Bell], count: int, rng: Generator) -> Array:
    spreads = _WIDTH * np.sqrt(_FREEDOM / rng.chisquare(_FREEDOM, (count, 1)))
    y = spreads * rng.normal(size=(count, len(bells[0].root)))
    centres, roots = (np.array(part) for part in zip(*bells, strict=True))
    chosen = rng.integers(len(bells), size=count)
    return centres[chosen] + np.einsum("nij,nj->ni", roots[chosen], np.sinh(y))


def _lattices(count: int, size: int, rng: Generator) -> tuple[Array, Array]:
    """The nodes and weights of several rules for a mean under the Student law, one after another.

    Each is a shifted Kronecker sequence in the unit cube, whose faces stand for infinity. What
    fades there is periodic, so with weights that fade too, the mean converges very quickly.
    """
    steps = np.tile(np.arange(1, count + 1), _SHIFTS)
    roots = np.sqrt([float(sp.prime(k + 1)) for k in range(size)])
    levels = (np.outer(steps, roots) + rng.random((_SHIFTS, size)).repeat(count, axis=0)) % 1
    spreads = np.sqrt(levels * (1 - levels))
    y, slopes = (2 * levels - 1) / spreads, 1 / (2 * spreads**3)
    fading = 2 * np.sin(np.pi * steps / (count + 1)) ** 2 / (count + 1)
    return y, fading * slopes.prod(axis=1) * np.exp(_log_student(y))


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
