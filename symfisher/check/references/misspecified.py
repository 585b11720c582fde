"""The reference for the covariance of an estimator under a law that the model lacks."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import sympy as sp
from flint import arb, arb_mat
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from symfisher.algebra.domain import Domain
from symfisher.check.effort import (
    Effort,
    Field,
    Point,
    Refuted,
    Unresolved,
    key,
    rough_effort,
    tentative,
)
from symfisher.check.integrate.means import Density, sources_of
from symfisher.check.numbers.derivatives import jacobian
from symfisher.check.numbers.functions import real_part
from symfisher.check.numbers.lowering import field
from symfisher.check.numbers.matrices import has_negative_direction
from symfisher.check.numbers.results import formula_field
from symfisher.check.numbers.rows import Direction, Rows, as_rows
from symfisher.check.points.results import ResultSampler
from symfisher.check.points.sampler import DomainSampler, Draw
from symfisher.check.reference import Reference
from symfisher.check.references.combinators import added_over
from symfisher.check.references.experiments import Composed
from symfisher.check.references.laws import covariance_of, expectation_of
from symfisher.declare.records import Law
from symfisher.result import Result

_SLACK_BITS = 6
_FOR_NEAREST, _FOR_MAXIMA, _NOISE = 2e7, 1e6, 1e-6
_DRAWS = [Draw(slot, attempt, 2.5) for attempt in range(4) for slot in range(8)]
_SCAN = sorted(side * 1.5**k for side in (1, -1) for k in range(-8, 13))


@dataclass(frozen=True)
class Sandwich(Reference):
    """A⁻¹ K A⁻¹, once the mean log-likelihood is seen to have a maximum at `nearest`.

    `nearest` is a column with a value for each parameter of `model`.
    """

    truth: Law
    model: Law
    nearest: Result
    is_variance = True

    @property
    def route(self) -> str:
        return "the numerical mean, slope and covariance of the score under the truth"

    def sources(self) -> tuple[sp.Basic, ...]:
        return (*sources_of(self.truth), self.model.density)

    @cached_property
    def _fields(self) -> Sequence[Field]:
        truth, params = self.truth, self.model.params
        logarithm = sp.log(self.model.density, evaluate=False)
        scores = sp.ImmutableMatrix([sp.Derivative(logarithm, p, evaluate=False) for p in params])
        bends = [[sp.Derivative(logarithm, p, q, evaluate=False) for p in params] for q in params]
        one = replace(truth, index=None, sequences=())
        mean, spread, bend = (
            (added_over(part, truth.index, truth.sequences) if truth.index else part).value
            for part in (
                expectation_of(one, scores),
                covariance_of(one, scores),
                expectation_of(one, sp.ImmutableMatrix(bends)),
            )
        )

        def slope(point: Point, effort: Effort) -> np.ndarray:
            return jacobian(mean, list(map(key, params)), point, effort)

        has_kink = Density(self.model).has_moving_kink
        return formula_field(self.nearest), mean, spread, slope if has_kink else bend

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        nearest, *moments = self._fields
        values = [real_part(x).mid() for x in nearest(point, effort).flat]
        if not all(x.is_finite() for x in values):
            raise Unresolved("the nearest parameters were not found")
        point = point | dict(zip(map(key, self.model.params), values, strict=True))
        mean, spread, bend = (moment(point, effort) for moment in moments)
        slack = arb(4) ** (_SLACK_BITS - effort.bits)
        if any(m * m > slack * k for m, k in zip(mean.flat, spread.diagonal(), strict=True)):
            raise Refuted("the mean score is not 0 at the nearest parameters")
        if has_negative_direction(curvature := -arb_mat(bend.tolist())):
            raise Refuted("the mean log-likelihood has no maximum at the nearest parameters")
        half = curvature.solve(arb_mat(spread.tolist()), nonstop=True)
        return np.array(curvature.solve(half.transpose(), nonstop=True).tolist(), dtype=object)


def maxima(slope: sp.Expr, unknown: sp.Basic, domain: Domain) -> list[float]:
    """The places where a slope turns negative, at some point where there are several."""
    sampler, value, name = DomainSampler(domain), field(slope), key(unknown)
    is_angle = any(x.has(unknown) for x in slope.atoms(TrigonometricFunction))
    scan = [x for x in _SCAN if abs(x) < 3 or not is_angle]  # an angle makes one turn
    with tentative(rough_effort(_FOR_MAXIMA, bits=16)) as effort:
        for point in sampler.points(_DRAWS, effort):
            signs = []
            for place in (point | {name: arb(x)} for x in scan):
                with suppress(Unresolved):
                    if sampler.admits(place, effort):
                        found = real_part(value(place, effort)[0, 0])
                        signs += [(float(place[name]), found > 0)] * (abs(found) > _NOISE)
            peaks = [(x + y) / 2 for (x, was), (y, now) in pairwise(signs) if was and not now]
            if peaks[1:]:
                return peaks
    return []


def is_never_found(nearest: Result) -> bool:
    """Whether no point that was tried meets the conditions, and gives the parameters a value.

    Where the mean score only fades towards an end, a search stops the later the more digits it has.
    """
    sampler, values = ResultSampler(nearest), formula_field(nearest)
    effort, has_strayed = replace(rough_effort(_FOR_NEAREST), bits=16), False
    for count in range(6):
        with tentative(effort):
            point = sampler.draw(Draw(count), effort)
            rough, fine = (
                [float(real_part(x)) for x in values(point, each).flat]
                for each in (effort, effort.finer(8))
            )
            if np.allclose(rough, fine, rtol=0.05, atol=1e-3):
                return False
            has_strayed = True
        if effort.budget.left < 0:
            return has_strayed
    return True


@dataclass(frozen=True)
class AffineSandwich(Composed):
    """The same where the `score` is affine in `observed`, from the truth's two moments.

    `nearest` has each parameter's value, or None for all if the slopes of the score are constant.
    """

    score: Result
    mean: Result
    spread: Result
    observed: sp.MatrixSymbol
    nearest: tuple[tuple[sp.Basic, sp.Basic | None], ...]
    route = "finite differences of the score, at the truth's mean"
    is_variance = True

    def sources(self) -> tuple[sp.Basic, ...]:
        return (*self.score.written, *self.spread.written)

    @cached_property
    def _fields(self) -> Sequence[Field]:
        return [formula_field(x) for x in (self.score, self.mean, self.spread)]

    def along(self, point: Point, ways: Sequence[Direction], effort: Effort) -> np.ndarray:
        score, mean, spread = self._fields
        params, data = Rows.of(star for star, _ in self.nearest), Rows.of([self.observed])
        pairs = zip(self.nearest, params.zeros(point, effort), strict=True)
        point = point | {
            key(star): point[key(x)] if x is not None else zero for (star, x), zero in pairs
        }
        point = point | {key(self.observed): arb_mat(mean(point, effort).tolist())}
        is_stated = self.nearest[0][1] is not None
        if is_stated and not all(x.contains(0) for x in score(point, effort).flat):
            raise Refuted("the mean score is not 0 at the nearest parameters")
        bend, pull = (
            arb_mat(rows.slopes(score, point, rows.units(point, effort), effort).tolist())
            for rows in (params, data)
        )
        moves = as_rows(ways) @ np.array(bend.solve(pull, nonstop=True).tolist(), dtype=object)
        return moves @ spread(point, effort) @ moves.T
