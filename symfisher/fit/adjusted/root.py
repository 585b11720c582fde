"""The root of an adjusted score, by Newton's method with secants for the adjustment's slope.

The adjusted score need be the gradient of nothing. A step must gain along its own path, so the
search ends only at a root that attracts, as a maximum does.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from symfisher import present
from symfisher.errors import FitError
from symfisher.fit.adjusted.adjustment import Adjustment
from symfisher.fit.arrays import Array
from symfisher.fit.search.local_maximum import LocalMaximum, is_negligible
from symfisher.fit.search.maximum import Guesses, Search
from symfisher.fit.tables import listed

_STEPS, _HALVINGS, _STARTS = 150, 20, 3
_LEAST_CURVATURE = 0.02  # beside the expected information
_STRIDE, _FURTHEST, _WIDEST_ERROR = 2, 25, 1e6  # in a logarithm
_WIDEST_CHANGE = 2.5  # in the logarithm of a standard error, in one step
_SLIGHTLY, _CLEARLY = 0.05, 5  # losses of log-likelihood
_FEW_ROWS = 2000
_SHARES = (0, 0.003, 0.01, 0.03, 0.1, 0.3, 1)  # of a trial point, which may be on its way to oo


class Place(NamedTuple):
    """A point with its coordinates `u`. Derivatives are in the basis `root`.

    The inverse of the expected information is root @ root.T. `shift` is the adjustment, and `score`
    includes it. `value` and `hessian` are those of the log-likelihood.
    """

    u: Array
    point: Array
    root: Array
    value: float
    score: Array
    shift: Array
    hessian: Array


class _Failure(NamedTuple):
    """`escapes` says which parameters went towards an end of their range."""

    last: Place
    escapes: list[str]


@dataclass(frozen=True)
class RootSearch:
    search: Search
    adjustment: Adjustment

    def root(self, guesses: Guesses) -> tuple[Place, tuple[str, ...]]:
        """The root that is reached from the maximum, if there is one, and the notes on it."""
        coordinates, peak, cause = self.search.coordinates, None, None
        if len(guesses) == coordinates.parameters.size:
            starts = [np.array([guesses[k] for k in range(len(guesses))])]
        else:
            try:
                starts = [(peak := self.search.maximum(guesses)).point]
            except FitError as error:
                starts, cause = [], error
        first = (self._at(coordinates.from_params(point)) for point in starts)
        outcomes = map(self._from, filter(None, chain(first, self._moderate_starts(guesses))))
        failures: list[_Failure] = []
        for found in outcomes:
            if isinstance(found, _Failure):
                failures.append(found)
                continue
            is_settled = bool(guesses) or (peak and peak.value - found.value < _SLIGHTLY)
            found, notes = (found, ()) if is_settled else self._best(found, outcomes)
            return found, (*(self._notes(found, peak) if peak else ()), *notes)
        if not failures and cause:
            raise cause
        raise FitError(self._message(failures))

    def _best(
        self, first: Place, outcomes: Iterator[Place | _Failure]
    ) -> tuple[Place, tuple[str, ...]]:
        """A few rows of high leverage can make several roots.

        Firth's is the mode of Jeffreys' posterior for canonical parameters, so that decides.
        """
        likelihood = self.search.likelihood
        if likelihood.is_rugged or not likelihood.is_quick or len(likelihood) > _FEW_ROWS:
            return first, ()
        origin = None if self.search.coordinates.limits.any() else self._at(0 * first.u)
        more = (*islice(outcomes, 1), origin and self._from(origin))
        others = [
            x
            for x in more
            if isinstance(x, Place)
            and _length(np.linalg.solve(first.root, x.point - first.point)) > 1e-3
        ]
        note = "Of several roots, this has the highest posterior density under Jeffreys' prior."
        return max([first, *others], key=self._posterior), (note,) * bool(others)

    def _posterior(self, place: Place) -> float:
        """The logarithm of Jeffreys' posterior, in the coordinates that have no limits."""
        units = self.search.coordinates.jacobian(place.u)
        return place.value + np.linalg.slogdet(units)[1] - np.linalg.slogdet(place.root)[1]

    def near(self, point: Array) -> Array:
        """The root that is reached from a good guess."""
        start = self._at(self.search.coordinates.from_params(point))
        if isinstance(found := start and self._from(start), Place):
            return found.point
        raise FitError(self._message([found] if found else []))

    def _notes(self, found: Place, peak: LocalMaximum) -> tuple[str, ...]:
        """Where a cumulant ends, its pole makes a root that the data have no say in."""
        if peak.value - found.value > _CLEARLY + 2 * len(peak.point):
            raise FitError(
                f"The only root of the {self.adjustment.kind}-adjusted score that was found is at "
                f"{self._values(found.point)}, which the data reject: the likelihood is highest at "
                f"{self._values(peak.point)}.{self._limits} Leave adjust= out, or pass start=."
            )
        if self._limits and self.adjustment.at(peak.point) is None:
            return (*peak.notes, f"{self._limits.strip()} The maximum lies beyond that.")
        return peak.notes

    def _at(self, u: Array, basis: Array | None = None) -> Place | None:
        point = self.search.coordinates.to_params(u)
        if not np.isfinite(point).all() or (added := self.adjustment.at(point, basis)) is None:
            return None
        if (local := self.search.likelihood.local(point, added.root)) is None:
            return None
        value, score = float(local.value), local.gradient + added.shift
        return Place(u, point, added.root, value, score, added.shift, local.hessian)

    def _moderate_starts(self, guesses: Guesses) -> Iterator[Place | None]:
        """Each trial point is drawn towards 0, to where Jeffreys' posterior is highest."""
        for trial in self.search.trials(guesses, _STARTS):
            best, highest = None, -np.inf
            for place in filter(None, (self._at(share * trial) for share in _SHARES)):
                if (height := self._posterior(place)) > highest:
                    best, highest = place, height
                elif height < highest - _CLEARLY:
                    break
            yield best

    def _from(self, start: Place) -> Place | _Failure:
        here, is_log = start, self.search.coordinates.limits > 0
        slope = np.zeros_like(here.hessian)  # of the adjustment
        passed, drift, close, flat = [start], np.inf, 0, 0
        for _ in range(_STEPS):
            if len(passed) > 1 and self._is_lost(here):
                break
            curvature = -here.hessian - slope
            lowest, size = np.linalg.eigvalsh(curvature + curvature.T)[0] / 2, _length(here.score)
            if lowest < _LEAST_CURVATURE:
                curvature += np.eye(len(slope)) * (min(size, 1) + max(1e-3 - 2 * lowest, 0))
            step = here.root @ np.linalg.solve(curvature, here.score)
            close += size < 1e-6
            if drift < 1e-3 and is_negligible(step, here.point, here.root, 1e-9 * 4**close):
                return here
            # On the way to a boundary the score fades too, but the information never settles.
            flat = flat + 1 if size < 1e-4 and drift > 0.02 else 0
            if flat > 3 or (abs(here.u - start.u) * is_log).max() > _FURTHEST or close > 12:
                break
            if (found := self._advanced(here, curvature)) is None:
                break
            there, change, drift = found
            move, back = np.linalg.solve(here.root, there.point - here.point), np.linalg.inv(change)
            if _length(move) > 1e-7:
                slope += np.outer(back.T @ there.shift - here.shift - slope @ move, move) / (
                    move @ move
                )
            slope = change.T @ slope @ change * (drift < 0.5)
            passed.append(here := there)
        return _Failure(here, self._escapes(passed, has_faded=flat > 3))

    def _is_lost(self, place: Place) -> bool:
        """So near an end of a range, the score and its adjustment differ by rounding alone."""
        coordinates = self.search.coordinates
        errors, units = np.linalg.norm(place.root, axis=1), coordinates.jacobian(place.u).diagonal()
        return bool((errors > _WIDEST_ERROR * abs(units))[coordinates.limits > 0].any())

    def _advanced(self, here: Place, curvature: Array) -> tuple[Place, Array, float] | None:
        """The next place, with its basis in the old one, and the change in the standard errors."""
        coordinates = self.search.coordinates
        units = coordinates.jacobian(here.u)
        if not (np.isfinite(units).all() and units.diagonal().all()):
            return None
        moves = np.linalg.solve(units, here.root)
        logs = moves[coordinates.limits > 0]
        step, damping = np.linalg.solve(curvature, here.score), 0.0
        for _ in range(_HALVINGS):  # a parameter that is near its limit must not hold up the others
            if not (excess := abs(logs @ step).max(initial=0) / _STRIDE) > 1:
                break
            damping = 4 * damping or abs(here.score @ step) / excess / 100
            step = np.linalg.solve(curvature + damping * logs.T @ logs, here.score)
        for count in range(_HALVINGS):
            if there := self._at(here.u + moves @ step / 2 ** (count * (count + 3) / 4), here.root):
                change = np.linalg.solve(here.root, there.root)
                drift = abs(np.log(np.linalg.svd(change, compute_uv=False))).max()
                if drift < _WIDEST_CHANGE and _gains(here, there):
                    return there, change, drift
        return None

    def _escapes(self, passed: list[Place], has_faded: bool) -> list[str]:
        coordinates, last = self.search.coordinates, passed[-1]
        moved = last.u - passed[0].u
        has_run = (coordinates.limits > 0) & (abs(moved) > 3 * _STRIDE)
        if has_faded and not has_run.any():
            moved = last.u - passed[-4].u
            has_run = abs(moved) > 0.02 * abs(last.u)
        places = np.flatnonzero(has_run).tolist()
        return list(dict.fromkeys(coordinates.movement(k, moved[k] > 0) for k in places))

    @property
    def _limits(self) -> str:
        needs = list(map(present.text_of, self.adjustment.conditions))
        return f" The adjustment exists only where {listed(needs)}." if needs else ""

    def _values(self, point: Array) -> str:
        pairs = zip(self.search.coordinates.parameters.names, point, strict=True)
        return listed([f"{name} = {value:.6g}" for name, value in pairs], ", ")

    def _message(self, failures: list[_Failure]) -> str:
        kind, limits = self.adjustment.kind, self._limits
        for escapes in (failure.escapes for failure in failures if failure.escapes):
            remedy = (
                'Try adjust="median", or parameters that have no limits, such as logarithms and '
                "log odds: the mean adjustment depends on that choice."
                if kind == "mean"
                else "Fit the simpler model that this limit gives, or fix a parameter."
            )
            return (
                f"No root of the {kind}-adjusted score was found: it leads to the boundary, as "
                f"{listed(escapes)}.{limits} {remedy}"
            )
        if not failures:
            return (
                "No parameter values were found at which the adjusted score is finite and the "
                f"information can be inverted.{limits} Centre any covariate that is far from 0, "
                "fix a parameter, or pass start=."
            )
        last = max((failure.last for failure in failures), key=lambda place: place.value)
        at = self._values(last.point)
        return (
            f"No root of the {kind}-adjusted score was found, and a small sample may have none. "
            f"The search ended at {at}.{limits} Use more data, fix a parameter, or pass start=."
        )


def _length(vector: Array) -> float:
    return float(np.linalg.norm(vector))


def _gains(here: Place, there: Place) -> bool:
    """Whether the adjusted score has a positive integral along the step, by the trapezium rule.

    Over a long step the log-likelihood gives its own share, which a short one loses to rounding.
    """
    before, after = (np.linalg.solve(x.root, there.point - here.point) for x in (here, there))
    if _length(before) < 1e-3:
        return _length(before) < 1e-6 or bool(here.score @ before + there.score @ after > 0)
    gain = there.value - here.value + (here.shift @ before + there.shift @ after) / 2
    return bool(gain > -1e-13 * abs(here.value))
