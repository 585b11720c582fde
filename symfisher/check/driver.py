"""The quick and the thorough check of a result against its reference."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import chain, starmap

import numpy as np
import sympy as sp
from flint import arb, ctx

from symfisher.check.declarations.existence import false_conditions
from symfisher.check.effort import (
    FAR,
    FINE,
    NO_VERDICT,
    ROUGH,
    Budget,
    Divergent,
    Effort,
    Exhausted,
    Ladder,
    Point,
    Refuted,
    Undefined,
    Unresolved,
    at,
    log_size,
    tentative,
)
from symfisher.check.integrate.line import MODERATE
from symfisher.check.numbers.results import formula_field, without_sequences
from symfisher.check.points.far import Allowance, FarPoints, kinks, second_look
from symfisher.check.points.results import ResultSampler
from symfisher.check.points.sampler import Draw
from symfisher.check.reference import Reference
from symfisher.check.report import Comparison, Report, aligned, compare, joined
from symfisher.result import Result

_FAINT = 1e-40  # far from 1, a smaller gap may lie in terms that the numerics neglect
_FOR_SIGNS = Allowance(each=3e3, own=1e4, scales=2e4)


@dataclass(frozen=True, kw_only=True)
class CheckPlan:
    """Where and how closely a check compares. A ladder gives way to the next if it costs much."""

    draws: tuple[Draw, ...]
    ladders: tuple[Ladder, ...]
    work: float  # for one point; all the near points have three times as much
    far: Allowance
    far_draws: tuple[Draw, ...] = ()
    far_ladder: Ladder = FAR
    attempts: int = 5
    tests_conditions: bool = True


QUICK = CheckPlan(
    draws=tuple(map(Draw, range(3))),
    ladders=(ROUGH,),
    work=1.2e6,
    far=Allowance(each=3e4, own=1e5, scales=1e4),
)
THOROUGH = CheckPlan(
    draws=tuple(Draw(slot, 10, 1.5 if slot < 4 else 3.0) for slot in range(8)),
    ladders=(FINE, ROUGH),
    work=1.5e6,
    far=Allowance(each=2e5, own=2e6, scales=1e6),
)
# References in matrices take differences and no integrals, so digits are cheap and points are dear.
_RUNGS = ((96, 256), (128, 512), (160, 1024))
QUICK_IN_MATRICES = CheckPlan(
    draws=(Draw(0), Draw(2, extra=2), Draw(1, size=3)),
    ladders=(Ladder(1e-14, _RUNGS),),
    work=2e6,
    far=Allowance(each=3e5, own=2e3, scales=1),
    far_draws=(Draw(1, spread=5, size=1), Draw(0, spread=11)),
    far_ladder=Ladder(1e-6, _RUNGS),
    attempts=20,
    tests_conditions=False,
)
THOROUGH_IN_MATRICES = replace(
    QUICK_IN_MATRICES,
    draws=tuple(
        Draw(slot, 10, size=size, extra=slot % 3) for slot, size in enumerate((2, 3, 2, 2, 3, 4, 5))
    ),
    work=1e7,
    far=Allowance(each=2e6, own=3e5, scales=3e5),
    far_draws=(
        Draw(0, size=1),
        *(Draw(slot, spread=spread) for slot, spread in enumerate((15, 15, 8, 8, 8, 6))),
    ),
    tests_conditions=True,
)


def quick(result: Result, reference: Reference) -> Report:
    """Compare at a few points to seven digits, and briefly at thresholds and other scales."""
    more = (Draw(3), Draw(4)) if result.expr.has(sp.Piecewise) else ()
    own = _check(result, reference, replace(QUICK, draws=QUICK.draws + more), QUICK_IN_MATRICES)
    return joined([*starmap(_quick_premise, reference.premises()), own])


_quick_premise = lru_cache(maxsize=32)(quick)


def thorough(result: Result, reference: Reference) -> Report:
    """Compare at more points over a wider range: to twenty digits, or seven if that costs much.

    Then compare to five digits at thresholds and other scales.
    """
    own = _check(result, reference, THOROUGH, THOROUGH_IN_MATRICES)
    return joined([*starmap(thorough, reference.premises()), own])


def _check(
    result: Result, reference: Reference, in_scalars: CheckPlan, in_matrices: CheckPlan
) -> Report:
    sampler = ResultSampler(result, reference.sources())
    plan = in_matrices if sampler.has_matrices and not sampler.has_loops else in_scalars
    if sampler.has_matrices and sampler.has_loops:  # each row of a design takes its own quadrature
        few = (replace(draw, size=1 + draw.slot // 2 % 2, extra=1) for draw in plan.draws)
        plan = replace(plan, draws=tuple(few), work=3 * plan.work)
    trial = _Trial(result, reference, sampler, plan)
    draws = plan.draws if sampler.names else plan.draws[:1]
    errors: list[float] = []
    for point, found in chain(map(trial.settle, draws), trial.faults_afar()):
        if found and found.verdict == "disagrees":
            detail = _explain(found, point, result, reference)
            return Report("disagrees", reference.route, len(errors) + 1, found.error, detail)
        errors += [found.error] if found else []
    worst, fault = max(errors, default=math.nan), trial.negative_variance()
    if fault := fault or (_wrong_condition(result, reference) if plan.tests_conditions else ""):
        return Report("disagrees", reference.route, len(errors) + 1, math.inf, fault)
    # An integral that these numerics give up on may still have a value.
    may_have_value = trial.gave_up and result.written.has(sp.Integral, sp.Sum)
    if trial.valued == {False} and not may_have_value:
        detail = f"the formula has a value at no point that was tried ({trial.obstacle})"
        return Report("inconclusive", reference.route, 0, worst, detail, has_no_value=True)
    if trial.formula_failed or 2 * len(errors) <= len(draws):
        detail = f"{trial.obstacle} ({len(errors)} of {len(draws)} points agree)"
        return Report("inconclusive", reference.route, len(errors), worst, detail)
    return Report("agrees", reference.route, len(errors), worst)


def _wrong_condition(result: Result, reference: Reference) -> str:
    for condition, point in false_conditions(result, reference).items():
        return f"the formula needs {condition}, so its conditions exclude a valid point{at(point)}"
    for condition, point in false_conditions(result, reference, beyond=False).items():
        return f"{condition} is not enough, as the numerics diverge{at(point)}"
    return ""


def _explain(found: Comparison, point: Point, result: Result, reference: Reference) -> str:
    if found.reason:
        return f"{found.reason}{at(point)}"
    subject = f"entry {list(found.entry)}" if result.expr.is_Matrix else "the formula"
    if (rows := reference.rows()) and not rows.is_scalar:
        subject = "the formula along a random direction"
    claim, truth = (
        f"{complex(value).real if value.imag.is_zero() else complex(value):.12g}"
        for value in (found.claim, found.truth)
    )
    return f"{subject} is {claim}{at(point)}, but the numerics give {truth}"


class _Trial:
    """One check in progress, with the work that it has left."""

    def __init__(
        self, result: Result, reference: Reference, sampler: ResultSampler, plan: CheckPlan
    ) -> None:
        self._result, self._reference, self._sampler, self._plan = result, reference, sampler, plan
        self._ladders, self._left = plan.ladders, 3 * plan.work
        self._truth, self._claim = (
            reference.value,
            partial(reference.measured, formula_field(result)),
        )
        self._negative = ""
        self.obstacle = "the work limit was reached"
        self.formula_failed = self.gave_up = False
        self.valued: set[bool] = set()  # whether the formula had a value, at each point

    def settle(self, draw: Draw) -> tuple[Point, Comparison | None]:
        """A verdict at a point like the one asked for, if one can be reached."""
        only_formula_failed, work = False, self._plan.work
        for attempt in range(self._plan.attempts):
            if self._left <= 0:
                break
            budget = Budget(work)
            try:
                point = self._point(draw.again(attempt), budget)
                found = self._climb(point, self._ladders[0], budget, far=False)
                if found.verdict != "inconclusive":
                    return point, found
                only_formula_failed |= found.truth.is_finite() and not found.claim.is_finite()
                self.obstacle = f"the values were too uncertain{at(point)}"
            except Unresolved as error:
                self.obstacle = str(error)
                self.gave_up |= not isinstance(error, Divergent | Undefined)
                if isinstance(error, Divergent):  # nothing to compare in this part of the domain
                    slot, spread = draw.slot + 1, draw.spread + 0.4
                    draw = replace(draw, slot=slot, attempt=draw.attempt + 20, spread=spread)
            except Exhausted:
                self.obstacle, self.gave_up = "the work limit was reached", True
                if self._sampler.has_matrices:  # later attempts are only larger
                    break
            finally:
                self._left -= work - budget.left
            if len(self._ladders) > 1 and (budget.left < 0 or self._left < work or attempt > 1):
                self._ladders, self._left = self._ladders[1:], 3 * work
        if only_formula_failed:
            self.formula_failed = True
            self.obstacle = f"the formula has no value{at(point)}"
        return {}, None

    def faults_afar(self) -> Iterator[tuple[Point, Comparison]]:
        """Disagreements away from 1. A point there that is hard to settle is passed over."""
        ladder = self._plan.far_ladder
        for point, effort in self._far_points.visits(self._plan.far) if self._far_points else ():
            with suppress(*NO_VERDICT):
                effort = ladder.efforts(effort.budget, far=True)[0]
                found = self._compare(point, effort, ladder.tolerance)
                if _is_plain_fault(found):
                    found = self._climb(point, ladder, second_look(effort).budget, far=True)
                if _is_plain_fault(found):
                    yield point, found

    def negative_variance(self) -> str:
        """The formula alone is cheap, so its sign is tested at more points than its value."""
        if self._reference.is_variance and self._far_points and not self._sampler.has_matrices:
            for point, effort in self._far_points.visits(_FOR_SIGNS):
                with tentative(effort):
                    self._signed_claim(point, effort)
        return self._negative

    def _signed_claim(self, point: Point, effort: Effort) -> np.ndarray:
        claim = self._claim(point, effort)
        diagonal = claim.diagonal() if self._reference.is_variance and not self._negative else ()
        if any(isinstance(entry, arb) and entry < 0 for entry in diagonal):
            self._negative = f"the formula is negative{at(point)}"
        return claim

    @cached_property
    def _far_points(self) -> FarPoints | None:
        if not (sources := self._reference.sources()):
            return None
        result = without_sequences(self._result)[0]
        written = sp.Tuple(*result.written, *result.conditions)
        return FarPoints(
            self._sampler,
            [*sources, *kinks(written), *result.domain.conditions],
            lambda draw, effort: self._point(draw, effort.budget),
            written.atoms(sp.Rel) - set(result.conditions) if self._reference.total() else (),
            self._plan.far_draws,
        )

    def _point(self, draw: Draw, budget: Budget) -> Point:
        effort = ROUGH.efforts(budget)[0]
        with ctx.workprec(effort.precision):
            return self._sampler.draw(draw, effort, self._reference.seed(draw, effort))

    def _climb(self, point: Point, ladder: Ladder, budget: Budget, far: bool) -> Comparison:
        """Try harder until the values agree, or two tries see the same gap."""
        earlier, failures = None, 0
        for effort in (efforts := ladder.efforts(budget, far)):
            try:
                found = self._compare(point, effort, ladder.tolerance)
            except Unresolved:
                failures += 1
                if failures > 1 or effort is efforts[-1]:
                    raise
                continue
            if found.verdict == "agrees":
                return found
            if earlier and _both_infinite(found, earlier):
                return found
            if earlier and found.confirms(earlier) and (not far or _steady(found, earlier)):
                return found
            earlier = found
        return replace(found, verdict="inconclusive")

    def _compare(self, point: Point, effort: Effort, tolerance: float) -> Comparison:
        with ctx.workprec(effort.precision):
            claim = self._signed_claim(point, effort)
            has_value = all(entry.is_finite() for entry in claim.flat)
            self.valued.add(has_value and all(entry.imag.contains(0) for entry in claim.flat))
            try:
                truth = self._truth(point, effort)
            except (Divergent, Refuted) as error:
                is_vast = effort.far and any(log_size(entry) > MODERATE for entry in claim.flat)
                if is_vast or not has_value:
                    raise
                reason = str(error) if isinstance(error, Refuted) else ""
                return Comparison("disagrees", math.inf, (0, 0), claim[0, 0], arb.pos_inf(), reason)
            if not all(isinstance(entry, arb) for entry in truth.flat):
                raise Unresolved("the true value is not real")
            if (claim := aligned(claim, truth)).shape != truth.shape:
                raise ValueError(f"the result has shape {claim.shape}, and not {truth.shape}")
            return compare(claim, truth, tolerance)


def _is_plain_fault(found: Comparison) -> bool:
    return found.verdict == "disagrees" and not abs(found.claim - found.truth) < _FAINT


def _steady(found: Comparison, earlier: Comparison) -> bool:
    """Whether both values kept their digits, which a gap much larger than one does not show."""
    pairs = ((found.claim, earlier.claim), (found.truth, earlier.truth))
    return all(abs(a.mid() - b.mid()) <= abs(a.mid()) / 1000 for a, b in pairs)


def _both_infinite(found: Comparison, earlier: Comparison) -> bool:
    """The formula's own integral may diverge unseen, and then its value does not repeat."""
    diverged = all(one.verdict == "disagrees" and one.error == math.inf for one in (found, earlier))
    return diverged and abs(found.claim - earlier.claim) <= abs(found.claim) / 1000 + _FAINT
