"""The search for the highest maximum: several starts on a small sample, then on larger ones."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symfisher import present
from symfisher.errors import FitError
from symfisher.fit import forms
from symfisher.fit.aliases import Aliases, Frequency, frequencies_in
from symfisher.fit.climbing import Climb, climbed, without_slopes
from symfisher.fit.coordinates import Coordinates
from symfisher.fit.diagnosis import Failure, diagnosed, for_want_of_digits
from symfisher.fit.likelihood import Likelihood
from symfisher.fit.local_maximum import LocalMaximum, polished
from symfisher.fit.starts.magnitudes import Starts
from symfisher.fit.starts.pulses import Bumps, bumps_in
from symfisher.fit.starts.tones import Wave, waves_in, wrapped

_TRIAL_ROWS, _FIRST_ROWS, _GROWTH = 200, 1000, 20
_STARTS = 12
_FINER = 5  # times as many rows are needed where only a few may show a bump
_AGREEMENT = 5  # the number of climbs that settle it by all ending at one height
_RIVALRY = 10  # a maximum this far behind in a subsample may still win in the whole sample
_CLEARLY = 6  # by chance, the best of many aliases at rounded times leads by less than this
_EXACT = 1e-9  # times that stray fewer steps than this from their grid favour no alias


class Maximum(NamedTuple):
    peak: LocalMaximum
    notes: tuple[str, ...]


class _Outcome(NamedTuple):
    """How a start ended. A larger sample goes on from `resume`, a point in the parameters."""

    value: float
    resume: Any
    basis: Any
    peak: LocalMaximum | None = None
    climb: Climb | None = None


@dataclass(frozen=True)
class Search:
    likelihood: Likelihood
    coordinates: Coordinates
    observations: list[sp.Basic]

    def maximum(self, guesses: Mapping[int, float]) -> Maximum:
        """`guesses` holds start values, by the position of the parameter."""
        data, size = self.likelihood.data, _FIRST_ROWS * (_FINER if self._bumps else 1)
        outcomes: list[_Outcome] = []
        while True:
            is_last = len(data) < size * (5 if outcomes else 2)
            part = self.likelihood.on(data if is_last else data.thinned(size))
            outcomes = self._resumed(part, outcomes) or self._started(part, guesses)
            if is_last:
                peak, notes = self._without_aliases(self._best(outcomes, guesses), guesses)
                free = {i: wave for i, wave in self._waves.items() if i not in guesses}
                return Maximum(peak._replace(point=wrapped(part, free, peak.point)), notes)
            size *= _GROWTH

    def _without_aliases(self, maximum: Maximum, guesses: Mapping[int, float]) -> Maximum:
        """The lowest of equally likely frequencies, unless a start value has chosen another."""
        (peak, notes), params = maximum, self.likelihood.params
        if not (frequencies := frequencies_in(self.likelihood, self.observations)):
            return maximum
        aliases = Aliases(
            self.likelihood, self.coordinates, self.observations, self._waves, frequencies
        )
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
        return Maximum(peak, notes)

    def _preferred_alias(
        self, aliases: Aliases, frequency: Frequency, peak: LocalMaximum, chosen: dict[int, float]
    ) -> LocalMaximum:
        """The nearest to the start values, or else the lowest that no other clearly outdoes."""
        start = np.array([chosen.get(i, value) for i, value in enumerate(peak.point)])
        found = aliases.of(peak.point, frequency, start if chosen else None)
        if chosen or frequency.grid.stray < _EXACT:
            alias, is_before = next(found, (None, False))
            return self._peak_at_alias(alias, peak) if is_before else peak
        rivals = [(self._peak_at_alias(alias, peak), is_lower) for alias, is_lower in found]
        ranked = [s for s, is_lower in rivals if is_lower] + [peak] + [s for s, _ in rivals]
        highest = max(s.value for s in ranked)
        return next(s for s in ranked if s.value >= highest - _CLEARLY)

    def _peak_at_alias(self, alias: Any, peak: LocalMaximum) -> LocalMaximum:
        if peak.root is None:
            return LocalMaximum(alias, self.likelihood.value(alias), None)
        outcome = self._from(self.likelihood, alias, peak.root)
        return outcome.peak if outcome and outcome.peak else peak

    @cached_property
    def _waves(self) -> dict[int, Wave]:
        return waves_in(self.likelihood, self.coordinates, self.observations)

    @cached_property
    def _bumps(self) -> Bumps | None:
        return bumps_in(self.likelihood, self.observations[0])

    def near(self, point: Any) -> Any:
        """The parameters at the maximum that is reached from a good guess."""
        outcome = self._from(self.likelihood, point, np.eye(len(point)))
        return self._best([outcome] if outcome else [], {}).peak.point

    def _started(self, part: Likelihood, guesses: Mapping[int, float]) -> list[_Outcome]:
        trial = part.on(part.data.thinned(_TRIAL_ROWS))
        count = _STARTS if part.observed.value.is_quick else 1
        if part.censored and not part.censored.value.is_quick:
            trial = replace(trial, censored=None)
        # A guess of exactly 0 is often a removable singularity.
        choices = {i: [value or 1e-3, value] for i, value in guesses.items()}
        choices = {i: wave.values for i, wave in self._waves.items()} | choices
        points = Starts(trial, self.coordinates, self.observations, choices).best(count)
        outcomes: list[_Outcome] = []
        for u in points:
            point = self.coordinates.to_params(u)
            if outcome := self._from(part, point, None):
                outcomes.append(outcome)
            if self._are_enough(outcomes):
                break
        outcomes += self._at_bumps(part, choices, count // 2)
        best = max(outcomes, key=lambda outcome: outcome.value, default=None)
        if best and best.climb:  # it may have stalled at an inflection or a saddle, so look beyond
            beyond = self.coordinates.to_params(2 * best.climb.end - best.climb.first_within(0.5))
            beyond += 0.01 * best.climb.basis.sum(axis=1)
            outcomes += [o for o in [self._from(part, beyond, None)] if o and o.peak]
        return outcomes

    def _at_bumps(self, part: Likelihood, choices: dict[int, Any], count: int) -> list[_Outcome]:
        if not (count and part.is_quick and self._bumps) or set(self._bumps.places) <= set(choices):
            return []
        places, sizes = self._bumps
        trial = part.on(part.data.thinned(_FINER * _TRIAL_ROWS))
        starts = Starts(trial, self.coordinates, self.observations, places | choices, sizes)
        found = (self._from(part, self.coordinates.to_params(u), None) for u in starts.best(count))
        return [outcome for outcome in found if outcome]

    def _are_enough(self, outcomes: list[_Outcome]) -> bool:
        if not self.likelihood.is_quick:
            return len(outcomes) > 1 or any(outcome.peak for outcome in outcomes)
        heights = [outcome.value for outcome in outcomes]
        return len(heights) >= _AGREEMENT and np.ptp(heights) < 1e-4 and not self._is_rugged

    @property
    def _is_rugged(self) -> bool:
        """Whether many maxima are likely: there are waves, or the logarithm of a sum of laws."""
        expr, params = self.likelihood.observed.expr, self.likelihood.params
        return bool(self._waves) or any(
            sum(term.has(*params) for term in sp.Add.make_args(log.args[0])) > 1
            for log in expr.atoms(sp.log)
        )

    def _resumed(self, part: Likelihood, earlier: list[_Outcome]) -> list[_Outcome]:
        """Go on from each distinct maximum that might win, and from the best failure."""
        ranked = sorted(earlier, key=lambda outcome: -outcome.value)
        kept: list[_Outcome] = []
        for outcome in (o for o in ranked if o.peak):
            if not kept or 1e-4 < kept[-1].value - outcome.value < _RIVALRY:
                kept.append(outcome)
        kept += [o for o in ranked[:1] if not o.peak]
        found = (self._from(part, o.resume, o.basis if o.peak else None) for o in kept)
        return [outcome for outcome in found if outcome]

    def _from(self, part: Likelihood, point: Any, basis: Any) -> _Outcome | None:
        """With a basis, the point is thought to be close enough for Newton's method alone."""
        if basis is not None and (peak := self._peak(part, point, basis)):
            return _Outcome(peak.value, peak.point, peak.root, peak)
        u = _possible_near(part, self.coordinates, self.coordinates.from_params(point))
        if u is None or (climb := climbed(part, self.coordinates, u)) is None:
            return None
        end = self.coordinates.to_params(climb.end)
        if peak := self._peak(part, end, climb.basis):
            return _Outcome(peak.value, peak.point, peak.root, peak)
        resume = self.coordinates.to_params(climb.first_within(2))
        return _Outcome(climb.value, resume, climb.basis, climb=climb)

    def _peak(self, part: Likelihood, point: Any, basis: Any) -> LocalMaximum | None:
        """Far towards a limit, rounding can fake both a zero score and a steady Hessian.

        So the fall over half a unit in any logarithm must exceed the likelihood's rounding error.
        """
        if (peak := polished(part, point, basis)) is None or not part.is_quick:
            return peak
        units = self.coordinates.jacobian(self.coordinates.from_params(peak.point)).diagonal()
        errors = np.hypot.reduce(peak.root, axis=1) / abs(units)
        widest = errors[self.coordinates.limits > 0].max(initial=0)
        rounding = part.on(part.data.thinned(_TRIAL_ROWS)).mean_error(peak.point)
        return None if 8 * widest**2 * rounding * part.data.weights.sum() > 1 else peak

    def _best(self, outcomes: list[_Outcome], guesses: Mapping[int, float]) -> Maximum:
        if not outcomes:
            raise FitError(
                "No parameter values were found at which every row has a finite log-likelihood "
                "and score. Check that the model allows these data, and pass "
                f"{'other values' if guesses else 'such values'} as start=."
            )
        peak = max((o.peak for o in outcomes if o.peak), key=lambda s: s.value, default=None)
        floor = peak.value + 1e-4 if peak else -np.inf
        climbs = [o.climb for o in outcomes if o.climb and o.value > floor]
        climbs.sort(key=lambda climb: -climb.value)
        failures = [diagnosed(self.likelihood, self.coordinates, climb) for climb in climbs]
        if corner := self._corner(climbs, failures):
            return Maximum(corner, ("The maximum is at a corner, so it may not be unique.",))
        if peak and all(failure.spike for failure in failures):
            return Maximum(peak, _notes(peak, outcomes, failures))
        rivals = [
            failure
            for climb, failure in zip(climbs, failures, strict=True)
            if (not failure.spike if peak else failure.spike or climb.value > climbs[0].value - 1)
        ]
        failure = max(rivals, key=lambda failure: failure.is_explained)
        narrow = for_want_of_digits(self.likelihood.data, self.observations)
        raise FitError(narrow if narrow and failure.may_be_rounding else failure.message)

    def _corner(self, climbs: list[Climb], failures: list[Failure]) -> LocalMaximum | None:
        """Newton's method stalls at a kink, such as the median of a Laplace law."""
        likelihood = self.likelihood
        if not forms.has_kinks(likelihood.observed.expr, likelihood.params):
            return None
        if not failures or failures[0].is_explained:
            return None
        ends = (
            without_slopes(likelihood, self.coordinates.to_params(c.end), c.basis) for c in climbs
        )
        found = [LocalMaximum(end, likelihood.value(end), None) for end in ends if end is not None]
        return max(found, key=lambda peak: peak.value, default=None)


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


def _notes(best: LocalMaximum, outcomes: list[_Outcome], spikes: list[Failure]) -> tuple[str, ...]:
    notes = [f"Elsewhere the likelihood shoots up, {spike.spike}." for spike in spikes[:1]]
    lower = best.value - 1e-4 - 1e-13 * abs(best.value)
    if gaps := [best.value - o.value for o in outcomes if o.peak and o.value < lower]:
        notes += [f"Another maximum is lower by only {min(gaps):.2g}."] * (min(gaps) < _RIVALRY)
    return ("This is the highest regular maximum that was found.", *notes) if notes else ()


def _possible_near(likelihood: Likelihood, coordinates: Coordinates, u: Any) -> Any:
    """u, or the best point around it that allows the rows which it rules out.

    The support that suits a subsample may just miss other rows, and a start may be a removable
    singularity.
    """
    lost = ~np.isfinite(likelihood.by_row(coordinates.to_params(u)))
    if not lost.any():
        return u
    sample = likelihood.on(likelihood.data.thinned(_TRIAL_ROWS))
    missed = likelihood.on(likelihood.data.take(lost).thinned(_TRIAL_ROWS))
    rng, shape = np.random.default_rng(0), (600, len(u))
    sizes = np.where((coordinates.limits > 0) | (u == 0), 1, abs(u)) * (rng.random(shape) < 0.5)
    nearby = u + sizes * rng.normal(size=shape) * np.geomspace(1e-2, 3, len(sizes))[:, None]
    points = coordinates.to_params(nearby)
    ratings = sample.values(points) + missed.values(points)
    best = np.argsort(-ratings)[:5]
    return next((nearby[i] for i in best if np.isfinite(likelihood.value(points[i]))), None)
