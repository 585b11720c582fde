"""Aliases: the frequencies that evenly spaced times cannot tell apart."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symfisher.fit.arrays import ArrayFunction
from symfisher.fit.coordinates import Coordinates
from symfisher.fit.data import Data
from symfisher.fit.likelihood import Likelihood
from symfisher.fit.starts.tones import Wave

_ROWS, _STEPS, _CANDIDATES, _PHASES = 100, 60, 4, 4
_FINEST = 12  # the times may be on a grid that is this much finer than their smallest gap
_OFF_GRID = 1e-3  # in steps; times in single precision stray less
_NEAR_GRID = 0.25  # in steps; times that are rounded to a few decimals stray less
_SAME_HEIGHT = 0.01  # in the log-likelihood, which allows for straying


class Grid(NamedTuple):
    """`times` has the nearest grid point to each time, and `stray` is the most steps to one."""

    step: float
    times: Any
    stray: float


class Frequency(NamedTuple):
    """An angle's slope in `time`, whose aliases are ±rate + k*shift for every whole k."""

    angle: sp.Expr
    rate: sp.Expr
    time: sp.Expr
    shift: float
    grid: Grid


def frequencies_in(likelihood: Likelihood, observations: Sequence[sp.Basic]) -> list[Frequency]:
    """Those that parameters set, and whose times lie on or near a grid, which may have gaps."""
    expr, data = likelihood.observed.expr, likelihood.data
    # A power, a modulus or a product of two waves may halve the period.
    folded = {node.args[0] for node in expr.atoms(sp.Pow, sp.Abs)}
    products = [set(product.args) for product in expr.atoms(sp.Mul)]
    found: dict[tuple[Any, ...], Frequency] = {}
    for wave in sp.ordered(expr.atoms(sp.sin, sp.cos)):
        angle = wave.args[0]
        is_folded = wave in folded or any({sp.sin(angle), sp.cos(angle)} <= p for p in products)
        terms = sp.Add.make_args(sp.expand_mul(sp.expand_multinomial(angle)))
        parts = [term.as_independent(*data.varying, as_Add=False) for term in terms]
        for time in sp.ordered({time for _, time in parts}):
            rate = sp.Add(*(factor for factor, other in parts if other == time))
            is_time = time.has(*data.varying) and not time.has(*likelihood.params, *observations)
            if is_time and rate.has(*likelihood.params):
                [times] = ArrayFunction([time], list(data.columns))(*data.columns.values())
                for grid in _grids(times, _NEAR_GRID if time in data.columns else 0):
                    shift = np.pi * (1 if is_folded else 2) / grid.step
                    found[angle, rate, time, grid.step] = Frequency(angle, rate, time, shift, grid)
    return list(found.values())


def _grids(times: Any, near: float) -> Iterator[Grid]:
    """The coarsest grid that the times are near, and the coarsest that they are on."""
    first, span = times.min(), np.ptp(times)
    gaps = np.diff(np.unique(times))
    gaps = gaps[gaps > 1e-9 * span]
    for parts in range(1, _FINEST + 1) if len(gaps) > 1 else ():
        shortest = gaps[gaps < gaps.min() * (1 + 0.5 / parts)].mean()
        step = float(span / np.rint(gaps / shortest * parts).sum())
        nearest = first + step * np.rint((times - first) / step)
        stray = float(abs(times - nearest).max() / step)
        if stray < max(_OFF_GRID / parts, near / parts**2):
            yield Grid(step, nearest, stray)
            near = 0
        if stray < _OFF_GRID / parts:
            return


@dataclass(frozen=True)
class Aliases:
    """Moves one frequency to an alias, and solves for the other parameters so that no law changes.

    A row's law is compared at three values of its observation, its own and those of other rows.
    """

    likelihood: Likelihood
    coordinates: Coordinates
    observations: Sequence[sp.Basic]
    waves: dict[int, Wave]
    frequencies: Sequence[Frequency]

    def of(self, point: Any, frequency: Frequency, start: Any = None) -> Iterator[tuple[Any, bool]]:
        """Points that are equally likely on the grid, and whether each ranks before `point`.

        They come from the lowest frequency up, or else from the one that is nearest to `start`.
        """
        rates, origin = self._rates(), self.coordinates.from_params(point)
        place, now = [f is frequency for f in self.frequencies].index(True), rates(origin)
        own, shift = now[place], frequency.shift
        nudged = np.array([rates(origin + 1e-6 * step) for step in np.eye(len(origin))])
        movers = np.argmax(np.nan_to_num(abs(nudged - now)), axis=0)

        def with_rate(k: int, rate: float, u: Any) -> Any:
            return _solved(
                lambda v: (rates(v)[[k]] - rate) / self.frequencies[k].shift, u, [movers[k]]
            )

        goal = 0 if start is None else rates(self.coordinates.from_params(start))[place]
        closest, tried = rates(with_rate(place, goal, origin))[place], 0
        targets = [
            (sign * own + shift * (np.rint((closest - sign * own) / shift) + turns), sign)
            for sign in (1, -1)
            for turns in range(-2, 3)
        ]
        for target, sign in sorted(targets, key=lambda pair: _rank(pair[0] - goal, shift)):
            is_before = _rank(target - goal, shift) < _rank(own - goal, shift) - 1e-7 * shift
            if abs(abs(target) - abs(own)) < 1e-6 * shift and not is_before:
                continue
            moved = with_rate(place, target, origin)
            if tried == _CANDIDATES or not abs(rates(moved)[place] - target) < 1e-7 * shift:
                continue
            tried += 1
            for k, other in enumerate(self.frequencies):  # a mirror turns the whole angle round
                if sign < 0 and other.angle == frequency.angle and movers[k] != movers[place]:
                    moved = with_rate(k, -now[k], moved)
            if (alias := self._matching(point, moved, rates, frequency)) is not None:
                yield alias, is_before

    def _rates(self) -> Any:
        steady = {
            s: column for s, column in self.likelihood.data.columns.items() if not column.ndim
        }
        inputs = [*self.likelihood.params, *steady]
        rates = ArrayFunction([frequency.rate for frequency in self.frequencies], inputs)
        return lambda u: np.array(rates(*self.coordinates.to_params(u), *steady.values()))

    def _matching(self, point: Any, moved: Any, rates: Any, frequency: Frequency) -> Any:
        """The point with the rates of `moved` and the laws of `point`, if there is one."""
        likelihood, to_params = self.likelihood, self.coordinates.to_params
        if frequency.time in (data := likelihood.data).columns:
            on_grid = data.columns | {frequency.time: frequency.grid.times}
            likelihood = likelihood.on(replace(data, columns=on_grid))
        params, height = likelihood.params, likelihood.value(point)
        probe = likelihood.on(_with_exchanges(likelihood.data.thinned(_ROWS), self.observations))
        probe = probe.on(probe.data.take(np.isfinite(probe.by_row(point))))
        goal, targets = probe.by_row(point), rates(moved)
        scale, shifts = np.std(goal) + 1, np.array([f.shift for f in self.frequencies])
        setters = [f.rate.free_symbols & set(params) for f in self.frequencies]
        free = [i for i, param in enumerate(params) if {param} not in setters]

        def misfit(u: Any) -> Any:
            laws = (probe.by_row(to_params(u)) - goal) / scale
            return np.r_[laws, 1e3 * (rates(u) - targets) / shifts]

        for start in self._with_phases(moved, misfit, free):
            u = _solved(misfit, start, free)
            if abs(likelihood.value(to_params(u)) - height) < _SAME_HEIGHT:
                return to_params(u)
        return None

    def _with_phases(self, u: Any, misfit: Any, free: Collection[int]) -> list[Any]:
        """The likeliest starts among u and its changes in one phase or one sign."""
        point, starts = self.coordinates.to_params(u), [u]
        for i in free:
            phases, period = self.waves.get(i, ((), None))
            for value in phases if period else [-point[i]]:
                moved = self.coordinates.from_params(np.where(np.arange(len(u)) == i, value, point))
                starts += [moved] if np.isfinite(moved).all() else []
        return sorted(starts, key=lambda start: np.linalg.norm(misfit(start)))[:_PHASES]


def _rank(rate: float, shift: float) -> float:
    """Low before high, and of two opposite rates the positive one first."""
    return abs(rate) + 1e-6 * shift * (rate < 0)


def _with_exchanges(data: Data, observations: Sequence[sp.Basic]) -> Data:
    rows, rng = np.arange(len(data)), np.random.default_rng(0)
    others = np.r_[rows, rng.permutation(rows), rng.permutation(rows)]
    tripled = data.take(np.tile(rows, 3))
    exchanged = {symbol: data.columns[symbol][others] for symbol in observations}
    return replace(tripled, columns=tripled.columns | exchanged)


def _solved(misfit: Any, start: Any, free: list[int]) -> Any:
    """The point of least misfit that differs from `start` only in the `free` coordinates."""
    from scipy.optimize import least_squares

    def placed(values: Any) -> Any:
        u = start.copy()
        u[free] = values
        return u

    def bounded(values: Any) -> Any:
        return np.nan_to_num(misfit(placed(values)), nan=1e50).clip(-1e50, 1e50)

    if not free:
        return start
    options = {"x_scale": "jac", "xtol": 1e-15, "gtol": None, "max_nfev": _STEPS}
    return placed(least_squares(bounded, start[free], **options).x)
