"""Aliases: the frequencies that evenly spaced times cannot tell apart."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import sympy as sp

from symfisher import present
from symfisher.fit.arrays import Array, ArrayFunction, value_of
from symfisher.fit.coordinates import Coordinates
from symfisher.fit.data import Rows
from symfisher.fit.likelihoods.scalar import ScalarLikelihood
from symfisher.fit.search.local_maximum import LocalMaximum
from symfisher.fit.search.maximum import Guesses, Search
from symfisher.fit.starts.tones import PHASES, phases_in

_ROWS, _STEPS, _CANDIDATES, _PHASES = 100, 60, 4, 4
_FINEST = 12  # the times may be on a grid that is this much finer than their smallest gap
_OFF_GRID = 1e-3  # in steps; times in single precision stray less
_NEAR_GRID = 0.25  # in steps; times that are rounded to a few decimals stray less
_SAME_HEIGHT = 0.01  # in the log-likelihood, which allows for straying
_CLEARLY = 6  # by chance, the best of many aliases at rounded times leads by less than this
_EXACT = 1e-9  # times that stray fewer steps than this from their grid favour no alias

OfPoint = Callable[[Array], Array]


class AliasSearch(Search):
    """A search in scalars, which chooses among the frequencies and phases that fit alike."""

    likelihood: ScalarLikelihood

    def maximum(self, guesses: Guesses) -> LocalMaximum:
        peak, value = (
            self._without_aliases(super().maximum(guesses), guesses),
            self.likelihood.value,
        )
        for i, period in phases_in(self.likelihood).items():
            if i not in guesses and (turns := np.rint(peak.point[i] / period)):
                moved = peak.point - turns * period * (np.arange(len(peak.point)) == i)
                if abs(value(moved) - value(peak.point)) < 1e-6:
                    peak = peak._replace(point=moved)
        return peak

    def _without_aliases(self, peak: LocalMaximum, guesses: Guesses) -> LocalMaximum:
        """The lowest of equally likely frequencies, unless a start value has chosen another."""
        notes, params = peak.notes, self.likelihood.params
        frequencies = frequencies_in(self.likelihood)
        aliases = Aliases(self.likelihood, self.coordinates, frequencies)
        noted: set[tuple[int, float]] = set()
        for frequency in frequencies:
            movers = [i for i, param in enumerate(params) if frequency.rate.has(param)]
            settled = {(i, frequency.grid.step) for i in movers}
            if noted >= settled:  # a harmonic has moved with its fundamental
                continue
            chosen = {i: guesses[i] for i in movers if i in guesses}
            peak = self._preferred_alias(aliases, frequency, peak, chosen)
            other, is_lower = next(aliases.of(peak.point, frequency), (None, False))
            if other is not None:
                noted |= settled
                values = ", ".join(f"{params[i]} = {other[i]:.6g}" for i in movers)
                notes += (_alias_note(frequency, values, bool(chosen), is_lower),)
        return peak._replace(notes=notes)

    def _preferred_alias(
        self, aliases: Aliases, frequency: Frequency, peak: LocalMaximum, chosen: dict[int, float]
    ) -> LocalMaximum:
        """The nearest to the start values, or else the lowest that no other clearly outdoes."""
        start = np.array([chosen.get(i, value) for i, value in enumerate(peak.point)])
        found = aliases.of(peak.point, frequency, start if chosen else None)
        if chosen or frequency.grid.stray < _EXACT:
            alias, is_before = next(found, (peak.point, False))
            return self._peak_at_alias(alias, peak) if is_before else peak
        rivals = [(self._peak_at_alias(alias, peak), is_lower) for alias, is_lower in found]
        ranked = [s for s, is_lower in rivals if is_lower] + [peak] + [s for s, _ in rivals]
        highest = max(s.value for s in ranked)
        return next(s for s in ranked if s.value >= highest - _CLEARLY)

    def _peak_at_alias(self, alias: Array, peak: LocalMaximum) -> LocalMaximum:
        if peak.root is None:
            return LocalMaximum(alias, self.likelihood.value(alias), None)
        outcome = self._from(self.likelihood, alias, peak.root)
        return outcome if isinstance(outcome, LocalMaximum) else peak


def _alias_note(frequency: Frequency, values: str, is_chosen: bool, is_lower: bool) -> str:
    if frequency.grid.stray < _EXACT:
        cause = f"on an even grid, so aliases such as {values} fit equally well."
        choice = ""
    else:
        cause = f"near an even grid, so aliases such as {values} may fit about as well."
        choice = " The lower ones are clearly less likely."
    if is_chosen or not is_lower:
        choice = f" This is the {'one near your start' if is_chosen else 'lowest frequency'}."
    return f"The values of {present.text_of(frequency.time)} lie {cause}{choice}"


class TimeGrid(NamedTuple):
    """`times` has the nearest grid point to each time, and `stray` is the most steps to one."""

    step: float
    times: Array
    stray: float


class Frequency(NamedTuple):
    """An angle's slope in `time`, whose aliases are ±rate + k*shift for every whole k."""

    angle: sp.Expr
    rate: sp.Expr
    time: sp.Expr
    shift: float
    grid: TimeGrid


def frequencies_in(likelihood: ScalarLikelihood) -> list[Frequency]:
    """Those that parameters set, and whose times lie on or near a grid, which may have gaps."""
    expr, data, observations = likelihood.observed.expr, likelihood.data, likelihood.observations
    # A power, a modulus or a product of two waves may halve the period.
    folded = {node.args[0] for node in expr.atoms(sp.Pow, sp.Abs)}
    products = [set(product.args) for product in expr.atoms(sp.Mul)]
    found: dict[tuple[object, ...], Frequency] = {}
    for wave in sp.ordered(expr.atoms(sp.sin, sp.cos)):
        angle = wave.args[0]
        is_folded = wave in folded or any({sp.sin(angle), sp.cos(angle)} <= p for p in products)
        terms = sp.Add.make_args(sp.expand_mul(sp.expand_multinomial(angle)))
        parts = [term.as_independent(*data.varying, as_Add=False) for term in terms]
        for time in sp.ordered({time for _, time in parts}):
            rate = sp.Add(*(factor for factor, other in parts if other == time))
            is_time = time.has(*data.varying) and not time.has(*likelihood.params, *observations)
            if is_time and rate.has(*likelihood.params):
                times = value_of(time, data.columns)
                for grid in _grids(times, _NEAR_GRID if time in data.columns else 0):
                    shift = np.pi * (1 if is_folded else 2) / grid.step
                    found[angle, rate, time, grid.step] = Frequency(angle, rate, time, shift, grid)
    return list(found.values())


def _grids(times: Array, near: float) -> Iterator[TimeGrid]:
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
            yield TimeGrid(step, nearest, stray)
            near = 0
        if stray < _OFF_GRID / parts:
            return


@dataclass(frozen=True)
class Aliases:
    """Moves one frequency to an alias, and solves for the other parameters so that no law changes.

    A row's law is compared at three values of its observation, its own and those of other rows.
    """

    likelihood: ScalarLikelihood
    coordinates: Coordinates
    frequencies: Sequence[Frequency]

    def of(
        self, point: Array, frequency: Frequency, start: Array | None = None
    ) -> Iterator[tuple[Array, bool]]:
        """Points that are equally likely on the grid, and whether each ranks before `point`.

        They come from the lowest frequency up, or else from the one that is nearest to `start`.
        """
        rates, origin = self._rates(), self.coordinates.from_params(point)
        place, now = [f is frequency for f in self.frequencies].index(True), rates(origin)
        own, shift = now[place], frequency.shift
        nudged = np.array([rates(origin + 1e-6 * step) for step in np.eye(len(origin))])
        movers = np.argmax(np.nan_to_num(abs(nudged - now)), axis=0)

        def with_rate(k: int, rate: float, u: Array) -> Array:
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

    def _rates(self) -> OfPoint:
        steady = self.likelihood.data.steady
        inputs = [*self.likelihood.params, *steady]
        rates = ArrayFunction([frequency.rate for frequency in self.frequencies], inputs)
        return lambda u: np.array(rates(*self.coordinates.to_params(u), *steady.values()))

    def _matching(
        self, point: Array, moved: Array, rates: OfPoint, frequency: Frequency
    ) -> Array | None:
        """The point with the rates of `moved` and the laws of `point`, if there is one."""
        likelihood, to_params = self.likelihood, self.coordinates.to_params
        if frequency.time in (data := likelihood.data).columns:
            on_grid = data.columns | {frequency.time: frequency.grid.times}
            likelihood = likelihood.on(replace(data, columns=on_grid))
        params, height = likelihood.params, likelihood.value(point)
        exchanged = _with_exchanges(likelihood.data.thinned(_ROWS), likelihood.observations)
        probe = likelihood.on(exchanged)
        probe = probe.on(probe.data.take(np.isfinite(probe.by_row(point))))
        goal, targets = probe.by_row(point), rates(moved)
        scale, shifts = np.std(goal) + 1, np.array([f.shift for f in self.frequencies])
        setters = [f.rate.free_symbols & set(params) for f in self.frequencies]
        free = [i for i, param in enumerate(params) if {param} not in setters]

        def misfit(u: Array) -> Array:
            laws = (probe.by_row(to_params(u)) - goal) / scale
            return np.r_[laws, 1e3 * (rates(u) - targets) / shifts]

        for start in self._with_phases(moved, misfit, free):
            u = _solved(misfit, start, free)
            if abs(likelihood.value(to_params(u)) - height) < _SAME_HEIGHT:
                return to_params(u)
        return None

    def _with_phases(self, u: Array, misfit: OfPoint, free: Collection[int]) -> list[Array]:
        """The likeliest starts among u and its changes in one phase or one sign."""
        point, starts, periods = self.coordinates.to_params(u), [u], phases_in(self.likelihood)
        for i in free:
            for value in PHASES * periods[i] if i in periods else [-point[i]]:
                moved = self.coordinates.from_params(np.where(np.arange(len(u)) == i, value, point))
                starts += [moved] if np.isfinite(moved).all() else []
        return sorted(starts, key=lambda start: np.linalg.norm(misfit(start)))[:_PHASES]


def _rank(rate: float, shift: float) -> float:
    """Low before high, and of two opposite rates the positive one first."""
    return abs(rate) + 1e-6 * shift * (rate < 0)


def _with_exchanges(data: Rows, observations: Sequence[sp.Basic]) -> Rows:
    rows, rng = np.arange(len(data)), np.random.default_rng(0)
    others = np.r_[rows, rng.permutation(rows), rng.permutation(rows)]
    tripled = data.take(np.tile(rows, 3))
    exchanged = {symbol: data.columns[symbol][others] for symbol in observations}
    return replace(tripled, columns=tripled.columns | exchanged)


def _solved(misfit: OfPoint, start: Array, free: list[int]) -> Array:
    """The point of least misfit that differs from `start` only in the `free` coordinates."""
    from scipy.optimize import least_squares

    def placed(values: Array) -> Array:
        u = start.copy()
        u[free] = values
        return u

    def bounded(values: Array) -> Array:
        return np.nan_to_num(misfit(placed(values)), nan=1e50).clip(-1e50, 1e50)

    if not free:
        return start
    options = {"x_scale": "jac", "xtol": 1e-15, "gtol": None, "max_nfev": _STEPS}
    return placed(least_squares(bounded, start[free], **options).x)
