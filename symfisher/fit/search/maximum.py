"""The search for the highest maximum: several starts on a small sample, then on larger ones."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symfisher.errors import FitError
from symfisher.fit.arrays import Array
from symfisher.fit.coordinates import Coordinates
from symfisher.fit.likelihoods.base import LogLikelihood
from symfisher.fit.search.climbing import MANY_ENTRIES, Climb, climbed, without_slopes
from symfisher.fit.search.diagnosis import Failure, diagnosed, for_want_of_digits
from symfisher.fit.search.local_maximum import LocalMaximum, polished
from symfisher.fit.starts import proposals
from symfisher.fit.starts.trials import Proposal, best_trials

_TRIAL_ROWS, _FIRST_ROWS, _GROWTH = 200, 1000, 20
_STARTS = 12
_AGREEMENT = 5  # the number of climbs that settle it by all ending at one height
_RIVALRY = 10  # a maximum this far behind in a subsample may still win in the whole sample

Guesses = Mapping[int, float]  # start values, by their place in the point
_Outcome = LocalMaximum | Climb  # a start ends at a maximum, or its climb has found none


@dataclass(frozen=True)
class Search:
    likelihood: LogLikelihood
    coordinates: Coordinates

    def maximum(self, guesses: Guesses) -> LocalMaximum:
        if reason := (whole := self.likelihood).why_unbounded:
            raise FitError(reason)
        size = _FIRST_ROWS * max(proposal.density for proposal in self._proposals)
        outcomes: list[_Outcome] = []
        while True:
            is_last = len(whole) < size * (5 if outcomes else 2)
            part = whole if is_last else whole.thinned(size)
            outcomes = self._resumed(part, outcomes) or self._started(part, guesses)
            if is_last:
                return self._best(outcomes, guesses)
            size *= _GROWTH

    def near(self, point: Array) -> Array:
        """The point of the maximum that is reached from a good guess."""
        outcome = self._from(self.likelihood, point, np.eye(len(point)))
        return self._best([outcome] if outcome else [], {}).point

    def trials(self, guesses: Guesses, count: int) -> list[Array]:
        """The coordinates of some promising points."""
        proposal, choices = self._proposals[0], {i: np.array([x]) for i, x in guesses.items()}
        trial = self.likelihood.rough(proposal.density * _TRIAL_ROWS)
        proposal = proposal._replace(choices=proposal.choices | choices)
        return best_trials(trial, self.coordinates, proposal, count)

    @cached_property
    def _proposals(self) -> list[Proposal]:
        return proposals(self.likelihood, self.coordinates)

    def _started(self, part: LogLikelihood, guesses: Guesses) -> list[_Outcome]:
        """Each proposal adds its choices to the earlier ones, and gets half as many starts."""
        count = _STARTS if part.rough(_TRIAL_ROWS).is_quick else 1
        # A guess of exactly 0 is often a removable singularity.
        choices = {i: np.array([value or 1e-3, value]) for i, value in guesses.items()}
        outcomes: list[_Outcome] = []
        for rank, proposal in enumerate(self._proposals):
            if rank and (not part.is_quick or proposal.choices.keys() <= choices.keys()):
                continue
            choices, trial = proposal.choices | choices, part.rough(proposal.density * _TRIAL_ROWS)
            proposal = proposal._replace(choices=choices)
            for u in best_trials(trial, self.coordinates, proposal, count >> rank):
                basis = self.coordinates.jacobian(u) if len(u) > MANY_ENTRIES else None
                if outcome := self._from(part, self.coordinates.to_params(u), basis):
                    outcomes.append(outcome)
                if not rank and self._are_enough(outcomes):
                    break
        best = max(outcomes, key=lambda outcome: outcome.value, default=None)
        if isinstance(best, Climb):  # it may have stalled at an inflection or a saddle
            beyond = self.coordinates.to_params(2 * best.end - best.first_within(0.5))
            outcomes += _peaks([self._from(part, beyond + 0.01 * best.basis.sum(axis=1), None)])
        return outcomes

    def _are_enough(self, outcomes: list[_Outcome]) -> bool:
        if not self.likelihood.is_quick:
            return len(outcomes) > 1 or bool(_peaks(outcomes))
        heights = [outcome.value for outcome in outcomes]
        is_agreed = len(heights) >= _AGREEMENT and np.ptp(heights) < 1e-4
        return is_agreed and not self.likelihood.is_rugged

    def _resumed(self, part: LogLikelihood, earlier: list[_Outcome]) -> list[_Outcome]:
        """Go on from each distinct maximum that might win, and from the best failure."""
        kept: list[LocalMaximum] = []
        for peak in _peaks(earlier):
            if not kept or 1e-4 < kept[-1].value - peak.value < _RIVALRY:
                kept.append(peak)
        found = [self._from(part, peak.point, peak.root) for peak in kept]
        if isinstance(best := max(earlier, key=lambda o: o.value, default=None), Climb):
            found.append(self._from(part, self.coordinates.to_params(best.first_within(2)), None))
        return [outcome for outcome in found if outcome]

    def _from(self, part: LogLikelihood, point: Array, basis: Array | None) -> _Outcome | None:
        """With a basis, the point is thought to be close enough for Newton's method alone."""
        if basis is not None and (peak := self._peak(part, point, basis)):
            return peak
        u = _possible_near(part, self.coordinates, self.coordinates.from_params(point))
        if u is None or (climb := climbed(part, self.coordinates, u)) is None:
            return None
        return self._peak(part, self.coordinates.to_params(climb.end), climb.basis) or climb

    def _peak(self, part: LogLikelihood, point: Array, basis: Array) -> LocalMaximum | None:
        """Far towards a limit, rounding can fake both a zero score and a steady Hessian.

        So the fall over half a unit in any logarithm must exceed the likelihood's rounding error.
        """
        peak = polished(part, point, basis)
        if peak is None or peak.root is None or not part.is_quick:
            return peak
        units = self.coordinates.jacobian(self.coordinates.from_params(peak.point))
        if not (np.isfinite(units).all() and units.diagonal().all()):
            return None
        errors = np.hypot.reduce(np.linalg.solve(units, peak.root), axis=1)
        widest = errors[self.coordinates.limits > 0].max(initial=0)
        rounding = part.thinned(_TRIAL_ROWS).mean_error(peak.point)
        return None if 8 * widest**2 * rounding * part.data.weights.sum() > 1 else peak

    def _best(self, outcomes: list[_Outcome], guesses: Guesses) -> LocalMaximum:
        if not outcomes:
            raise FitError(
                "No parameter values were found at which every row has a finite log-likelihood "
                "and score. Check that the model allows these data, and pass "
                f"{'other values' if guesses else 'such values'} as start=."
            )
        peak = peaks[0] if (peaks := _peaks(outcomes)) else None
        floor = peak.value + 1e-4 if peak else -np.inf
        climbs = [o for o in outcomes if isinstance(o, Climb) and o.value > floor]
        climbs.sort(key=lambda climb: -climb.value)
        failures = [diagnosed(self.likelihood, self.coordinates, climb) for climb in climbs]
        if corner := self._corner(climbs, failures):
            return corner._replace(notes=("The maximum is at a corner, so it may not be unique.",))
        if peak and all(failure.spike for failure in failures):
            return peak._replace(notes=_notes(peak, peaks, failures))
        rivals = [
            failure
            for climb, failure in zip(climbs, failures, strict=True)
            if (not failure.spike if peak else failure.spike or climb.value > climbs[0].value - 1)
        ]
        failure = max(rivals, key=lambda failure: failure.is_explained)
        narrow = for_want_of_digits(self.likelihood)
        raise FitError(narrow if narrow and failure.may_be_rounding else failure.message)

    def _corner(self, climbs: list[Climb], failures: list[Failure]) -> LocalMaximum | None:
        """Newton's method stalls at a kink, such as the median of a Laplace law."""
        likelihood = self.likelihood
        if not likelihood.has_kinks or not failures or failures[0].is_explained:
            return None
        ends = (
            without_slopes(likelihood, self.coordinates.to_params(c.end), c.basis) for c in climbs
        )
        found = [LocalMaximum(end, likelihood.value(end), None) for end in ends if end is not None]
        return max(found, key=lambda peak: peak.value, default=None)


class NearestSearch(Search):
    """Of maxima that are equally high, as aliases are, it takes the one nearest to 0."""

    def _best(self, outcomes: list[_Outcome], guesses: Guesses) -> LocalMaximum:
        peaks = _peaks(outcomes)
        tied = [peak for peak in peaks if peak.value > peaks[0].value - 1e-6]
        others = sorted(tied, key=lambda peak: abs(peak.point).sum())[1:]
        return super()._best([o for o in outcomes if all(o is not x for x in others)], guesses)


def _peaks(outcomes: Sequence[_Outcome | None]) -> list[LocalMaximum]:
    """The maxima among them, the highest first."""
    return sorted((o for o in outcomes if isinstance(o, LocalMaximum)), key=lambda o: -o.value)


def _notes(best: LocalMaximum, peaks: list[LocalMaximum], spikes: list[Failure]) -> tuple[str, ...]:
    notes = [f"Elsewhere the likelihood shoots up, {spike.spike}." for spike in spikes[:1]]
    lower = best.value - 1e-4 - 1e-13 * abs(best.value)
    if gaps := [best.value - peak.value for peak in peaks if peak.value < lower]:
        notes += [f"Another maximum is lower by only {min(gaps):.2g}."] * (min(gaps) < _RIVALRY)
    return ("This is the highest regular maximum that was found.", *notes) if notes else ()


def _possible_near(likelihood: LogLikelihood, coordinates: Coordinates, u: Array) -> Array | None:
    """u, or the best point around it that allows the rows which it rules out.

    The support that suits a subsample may just miss other rows, and a start may be a removable
    singularity.
    """
    lost = ~np.isfinite(likelihood.by_row(coordinates.to_params(u)))
    if not lost.any():
        return u
    sample = likelihood.thinned(_TRIAL_ROWS)
    missed = likelihood.on(likelihood.data.take(lost)).thinned(_TRIAL_ROWS)
    rng, shape = np.random.default_rng(0), (600, len(u))
    sizes = np.where((coordinates.limits > 0) | (u == 0), 1, abs(u)) * (rng.random(shape) < 0.5)
    nearby = u + sizes * rng.normal(size=shape) * np.geomspace(1e-2, 3, len(sizes))[:, None]
    points = coordinates.to_params(nearby)
    ratings = sample.values(points) + missed.values(points)
    best = np.argsort(-ratings)[:5]
    return next((nearby[i] for i in best if np.isfinite(likelihood.value(points[i]))), None)
