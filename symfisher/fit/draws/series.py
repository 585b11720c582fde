"""Random series: Gaussian ones from their spectrum, and chains step by step."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import sympy as sp
from scipy.special import ndtr

from symfisher.declare import Law
from symfisher.errors import AccuracyError
from symfisher.fit.arrays import Array, ArrayFunction, Values, value_of
from symfisher.fit.draws.base import Generator

Step = Callable[[Array, Generator], Array]  # from the states of some chains to their next ones

_LEAST_CELLS, _MOST_ROUGH_CELLS = 2**17, 100
_SCORES = np.linspace(-6.5, 6.5, 2601)  # normal scores of the levels at which quantiles are kept
_MOST_KNOTS, _MISPLACED = 600, 2e-6  # and the chance that one cell between knots may misplace


@np.errstate(all="ignore")
def gaussian_series(law: Law, values: Values, n: int) -> Callable[[int, Generator], Array]:
    """Draws by circulant embedding. The density of `law` is the spectrum on (0, π)."""
    cells = max(_LEAST_CELLS, 2 ** (8 * n).bit_length())
    covariances = np.fft.irfft(_cell_means(law, values, cells))
    # The whole circle has no negative eigenvalue, and a far shorter one seldom has.
    for half in (2**k for k in range(n.bit_length(), cells.bit_length())):
        eigenvalues = np.fft.rfft(
            np.r_[covariances[: half + 1], covariances[half - 1 : 0 : -1]]
        ).real
        if eigenvalues.min() > -1e-12 * eigenvalues.max():
            break
    gains = np.sqrt(eigenvalues.clip(0))

    def draws(count: int, rng: Generator) -> Array:
        found = np.empty((count, n))
        for series in found:
            series[:] = np.fft.irfft(gains * np.fft.rfft(rng.standard_normal(2 * half)))[:n]
        return found

    return draws


def _cell_means(law: Law, values: Values, cells: int) -> Array:
    """The mean of the spectrum around each multiple of π/cells. Near a pole it is an integral."""
    [w], width = law.support.symbols, np.pi / cells
    centres = np.linspace(0, np.pi, cells + 1)
    found = np.array(np.broadcast_to(value_of(law.density, values | {w: centres}), centres.shape))
    bends = abs(np.diff(np.r_[found[1], found, found[-2]], 2))
    bends[~np.isfinite(bends)] = np.inf
    rough = np.argsort(-bends)[:_MOST_ROUGH_CELLS]
    rough = rough[
        bends[rough] > 1e-2 * np.nanmedian(found) + 1e-3 * np.nan_to_num(found[rough], posinf=0)
    ]
    if rough.size:
        ends = [sp.Dummy(nonnegative=True) for _ in range(2)]
        total = ArrayFunction([sp.Integral(law.density, (w, *ends))], [*ends, *values])
        low, high = ((centres[rough] + side * width / 2).clip(0, np.pi) for side in (-1, 1))
        found[rough] = total(low, high, *values.values())[0] / (high - low)
    if not np.isfinite(found).all():
        raise AccuracyError(
            "The series cannot be sampled at these values, where its variance is infinite or too "
            "large for double precision."
        )
    return found


def walks(starts: Array, step: Step, n: int, rng: Generator) -> Array:
    """A row of n states for each start, which is the first of them."""
    found = np.empty((len(starts), n), starts.dtype)
    for time in range(n):
        found[:, time] = step(found[:, time - 1], rng) if time else starts
    return found


def finite_step(chances: Array) -> Step:
    totals = np.cumsum(chances, axis=1)
    totals /= totals[:, -1:]
    return lambda states, rng: (rng.random((len(states), 1)) >= totals[states]).sum(axis=1)


def step_by_state(sampler_at: Callable[[float], Callable[[int, Generator], Array]]) -> Step:
    """Each state that is met gets a sampler of its own, which suits counts."""
    samplers: dict[float, Callable[[int, Generator], Array]] = {}

    def step(states: Array, rng: Generator) -> Array:
        found = np.empty_like(states)
        for state in np.unique(states).tolist():
            if state not in samplers:
                samplers[state] = sampler_at(state)
            found[states == state] = samplers[state](int((states == state).sum()), rng)
        return found

    return step


@np.errstate(all="ignore")
def interpolated_step(stationary: Callable[[Array], Array], after: Callable[..., Array]) -> Step:
    """The quantiles of a step are interpolated between previous values, the knots.

    `stationary(levels)` gives the quantiles of those, and `after(knots, levels)` a row for each.
    A cell is halved while what the interpolation misplaces, times the cell's chance, matters.
    """
    levels, scores = ndtr(_SCORES), np.linspace(-6.5, 6.5, 14)
    knots = stationary(ndtr(scores))
    table, cells = after(knots, levels), np.arange(len(knots) - 1)
    while cells.size:
        if len(knots) > _MOST_KNOTS:
            raise AccuracyError(
                "The chain cannot be sampled at these values: the law of its step changes too "
                "sharply with the previous value."
            )
        between = (scores[cells] + scores[cells + 1]) / 2
        rows = after(middles := stationary(ndtr(between)), levels)
        shares = np.nan_to_num((middles - knots[cells]) / (knots[cells + 1] - knots[cells]))
        guesses = table[cells] + shares[:, None] * (table[cells + 1] - table[cells])
        errors = [
            abs(np.interp(g, row, levels) - levels).max()
            for g, row in zip(guesses, rows, strict=True)
        ]
        is_rough = errors * (ndtr(scores[cells + 1]) - ndtr(scores[cells])) > _MISPLACED
        scores, knots = np.insert(scores, cells + 1, between), np.insert(knots, cells + 1, middles)
        table = np.insert(table, cells + 1, rows, axis=0)
        lefts = (cells + np.arange(len(cells)))[is_rough]
        cells = np.sort(np.r_[lefts, lefts + 1])

    def step(states: Array, rng: Generator) -> Array:
        row, down = _place(states, knots)
        column, across = _place(rng.standard_normal(len(states)), _SCORES)
        left, right = (
            table[row, k] + down * (table[row + 1, k] - table[row, k]) for k in (column, column + 1)
        )
        return left + across * (right - left)

    return step


def _place(values: Array, grid: Array) -> tuple[Array, Array]:
    """The cell of each value, and how far into it the value lies."""
    places = np.interp(values, grid, np.arange(len(grid)))
    cells = np.minimum(places.astype(int), len(grid) - 2)
    return cells, places - cells
