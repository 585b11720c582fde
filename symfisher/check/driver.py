"""The quick and the thorough check of a result against its reference."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import sympy as sp
from flint import arb, ctx

from symfisher.algebra.matrix.bindings import stand_ins_of
from symfisher.algebra.matrix.equations import MatrixRoot
from symfisher.check.declarations.existence import false_conditions, weak_conditions
from symfisher.check.effort import (
    Budget,
    Divergent,
    Effort,
    Exhausted,
    Point,
    Undefined,
    Unresolved,
    describe,
    key,
    log_size,
)
from symfisher.check.integrate.line import MODERATE
from symfisher.check.matrices.checks import examine
from symfisher.check.matrices.numbers import Unsettled
from symfisher.check.matrices.values import At
from symfisher.check.numbers.convex import Potential
from symfisher.check.numbers.derivatives import Field
from symfisher.check.numbers.functions import real_part
from symfisher.check.numbers.lowering import as_array, entries, field, has_matrices, matrix_field
from symfisher.check.points.domain import Draw, Sampler
from symfisher.check.points.far import NO_VERDICT, Allowance, FarPoints, kinks, second_look
from symfisher.check.reference import Reference
from symfisher.check.references.indexed import DesignSampler, plainly
from symfisher.check.report import Comparison, Report, compare
from symfisher.result import Definition, Result, Root


@dataclass(frozen=True)
class Ladder:
    """Ever harder tries at one point, as (bits, precision). All but the first are careful."""

    tolerance: float
    rungs: tuple[tuple[int, int], ...]


ROUGH = Ladder(1e-7, ((28, 128), (34, 192), (44, 384), (64, 1024)))
FINE = Ladder(1e-20, ((72, 192), (80, 256), (100, 512), (120, 1024)))
_FAR = Ladder(1e-5, ((22, 128), (28, 192), (36, 384), (44, 1024)))
_FAINT = 1e-40  # far from 1, a smaller gap may lie in terms that the numerics neglect
_ATTEMPTS = 5
_FOR_SIGNS = Allowance(3e3, 1e4, 2e4)


def quick(result: Result, reference: Reference) -> Report:
    """Compare at a few points to seven digits, and briefly at thresholds and other scales."""
    if _is_for_matrices(result, reference):
        return examine(result, _with_pairs(result, reference), False)
    slots = 5 if result.expr.has(sp.Piecewise) else 3
    draws = [Draw(slot) for slot in range(slots)]
    return _check(result, reference, draws, [ROUGH], 1.2e6, Allowance(3e4, 1e5, 1e4))


def thorough(result: Result, reference: Reference) -> Report:
    """Compare at more points over a wider range: to twenty digits, or seven if that costs much.

    Then compare to five digits at thresholds and other scales.
    """
    if _is_for_matrices(result, reference):
        return examine(result, _with_pairs(result, reference), True)
    draws = [Draw(slot, 10, 1.5 if slot < 4 else 3.0) for slot in range(8)]
    return _check(result, reference, draws, [FINE, ROUGH], 1.5e6, Allowance(2e5, 2e6, 1e6))


def _is_for_matrices(result: Result, reference: Reference) -> bool:
    in_matrices = result.domain.matrices or stand_ins_of(result) or has_matrices(result.written)
    return hasattr(reference, "pairs") or bool(
        in_matrices
        and not result.index
        and not result.written.has(sp.Integral)
        and not any(isinstance(d, Root) for d in result.where)
    )


def _with_pairs(result: Result, reference: Any) -> Any:
    return reference if hasattr(reference, "pairs") else _Pairs(reference)


@dataclass(frozen=True)
class _Pairs:
    reference: Reference

    @property
    def route(self) -> str:
        return self.reference.route

    def pairs(self, claim: sp.Basic, at: At, random: object) -> list[tuple[arb, arb]]:
        point, found = {key(s): x for s, x in at.values.items()}, as_array(at(claim))
        try:
            truth = self.reference.field()(point, Effort(72, ctx.prec, False, Budget(1e7)))
        except Divergent:
            truth = found * 0 + arb.pos_inf()
        except Unresolved:
            raise Unsettled from None
        return list(zip(found.flat, truth.flat, strict=True))


def _check(
    result: Result,
    reference: Reference,
    draws: list[Draw],
    ladders: list[Ladder],
    work: float,
    allowance: Allowance,
) -> Report:
    try:
        trial = Trial(result, reference, ladders, work)
    except Unresolved as error:
        return Report("inconclusive", reference.route, 0, math.nan, str(error))
    draws = draws if result.domain.variables else draws[:1]
    errors: list[float] = []
    for point, found in chain(map(trial.settle, draws), trial.faults_afar(allowance)):
        if found and found.verdict == "disagrees":
            detail = _explain(found, point, result)
            return Report("disagrees", reference.route, len(errors) + 1, found.error, detail)
        errors += [found.error] if found else []
    worst = max(errors, default=math.nan)
    if fault := trial.negative_variance() or _wrong_condition(result, reference):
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


def _wrong_condition(result: Result, reference: Reference) -> str | None:
    for condition, point in false_conditions(result, reference).items():
        return f"the formula needs {condition}, but the numerics are finite at {describe(point)}"
    for condition, point in weak_conditions(result, reference).items():
        return f"{condition} is not enough, as the numerics diverge at {describe(point)}"
    return None


def _explain(found: Comparison, point: Point, result: Result) -> str:
    subject = f"entry {list(found.entry)}" if result.expr.is_Matrix else "the formula"
    claim, truth = (
        f"{complex(value).real if value.imag.is_zero() else complex(value):.12g}"
        for value in (found.claim, found.truth)
    )
    place = f" at {describe(point)}" if point else ""
    return f"{subject} is {claim}{place}, but the numerics give {truth}"


class Trial:
    """One check in progress, with the work that it has left."""

    def __init__(
        self, result: Result, reference: Reference, ladders: list[Ladder], work: float
    ) -> None:
        self._reference, self._ladders, self._work = reference, ladders, work
        self._left = 3 * work
        shown, self._defined = result, _definitions(result)
        result = plainly(result)[0]
        defined = {symbol for definition in result.where for symbol in definition.meanings}
        late = [c for c in result.conditions if c.free_symbols & defined]
        early = [c for c in result.conditions if c not in late]
        self._sampler = (
            DesignSampler(shown, shown.index, early)
            if shown.index
            else Sampler(shown.domain, early)
        )
        self._late, self._plain = field(late), result
        self._truth = reference.field()
        self._claim = reference.measured(formula_field(shown))
        self.obstacle = "the work limit was reached"
        self.formula_failed = self.gave_up = False
        self.valued: set[bool] = set()  # whether the formula had a value, at each point

    def settle(self, draw: Draw) -> tuple[Point, Comparison | None]:
        """A verdict at a point like the one asked for, if one can be reached."""
        only_formula_failed = False
        for attempt in range(_ATTEMPTS):
            if self._left <= 0:
                break
            budget = Budget(self._work)
            try:
                point = self._point(replace(draw, attempt=draw.attempt + attempt), budget)
                found = self._climb(point, self._ladders[0], budget)
                if found.verdict != "inconclusive":
                    return point, found
                only_formula_failed |= found.truth.is_finite() and not found.claim.is_finite()
                self.obstacle = f"the values were too uncertain at {describe(point)}"
            except Unresolved as error:
                self.obstacle = str(error)
                self.gave_up |= not isinstance(error, Divergent | Undefined)
                if isinstance(error, Divergent):  # nothing to compare in this part of the domain
                    draw = Draw(draw.slot + 1, draw.attempt + 20, draw.spread + 0.4)
            except Exhausted:
                self.obstacle, self.gave_up = "the work limit was reached", True
            finally:
                self._left -= self._work - budget.left
            if len(self._ladders) > 1 and (
                budget.left < 0 or self._left < self._work or attempt > 1
            ):
                self._ladders, self._left = self._ladders[1:], 3 * self._work
        if only_formula_failed:
            self.formula_failed = True
            self.obstacle = f"the formula has no value at {describe(point)}"
        return {}, None

    def faults_afar(self, allowance: Allowance) -> Iterator[tuple[Point, Comparison]]:
        """Disagreements away from 1. A point there that is hard to settle is passed over."""
        for point, effort in self._far_points.visits(allowance) if self._far_points else ():
            with suppress(*NO_VERDICT):
                with ctx.workprec(effort.precision):
                    found = self._compare(point, effort, _FAR.tolerance)
                if _is_plain_fault(found):
                    found = self._climb(point, _FAR, second_look(effort).budget)
                if _is_plain_fault(found):
                    yield point, found

    def negative_variance(self) -> str | None:
        """The formula alone is cheap, so its sign is tested at more points than its value."""
        if not (self._reference.is_variance and self._far_points):
            return None
        for point, effort in self._far_points.visits(_FOR_SIGNS):
            with ctx.workprec(effort.precision), suppress(*NO_VERDICT):
                diagonal = self._claim(point, effort).diagonal()
                if any(isinstance(entry, arb) and entry < 0 for entry in diagonal):
                    return f"the formula is negative at {describe(point)}"
        return None

    @cached_property
    def _far_points(self) -> FarPoints | None:
        if (sources := self._reference.sources()) is None:
            return None
        result = self._plain
        meanings = [meaning for named in result.where for meaning in named.meanings.values()]
        written = [*entries(result.expr).flat, *meanings, *result.conditions]
        return FarPoints(
            self._sampler,
            [*sources, *kinks(written), *result.domain.conditions],
            lambda draw, effort: self._point(draw, effort.budget),
            sp.Tuple(*written).atoms(sp.Rel) - set(result.conditions)
            if self._reference.total()
            else (),
        )

    def _point(self, draw: Draw, budget: Budget) -> Point:
        effort = Effort(*ROUGH.rungs[0], False, budget)
        with ctx.workprec(effort.precision):
            point = self._sampler.draw(draw, effort, self._reference.seed(draw, effort))
            if not all(
                holds == 1 for holds in self._late(self._defined(point, effort), effort).flat
            ):
                raise Unresolved("no point was found that meets the conditions")
        return point

    def _climb(self, point: Point, ladder: Ladder, budget: Budget) -> Comparison:
        """Try harder until the values agree, or two tries see the same gap."""
        earlier, failures = None, 0
        for index, rung in enumerate(ladder.rungs):
            effort = Effort(*rung, index > 0, budget, far=ladder is _FAR)
            try:
                with ctx.workprec(effort.precision):
                    found = self._compare(point, effort, ladder.tolerance)
            except Unresolved:
                failures += 1
                if failures > 1 or rung == ladder.rungs[-1]:
                    raise
                continue
            if found.verdict == "agrees":
                return found
            if earlier and _both_infinite(found, earlier):
                return found
            if earlier and found.confirms(earlier) and (not effort.far or _steady(found, earlier)):
                return found
            earlier = found
        return replace(found, verdict="inconclusive")

    def _compare(self, point: Point, effort: Effort, tolerance: float) -> Comparison:
        claim = self._claim(point, effort)
        self.valued.add(all(entry.is_finite() for entry in claim.flat))
        try:
            truth = self._truth(point, effort)
        except Divergent:
            if not all(entry.is_finite() for entry in claim.flat):
                raise
            if effort.far and any(log_size(entry) > MODERATE for entry in claim.flat):
                raise
            return Comparison("disagrees", math.inf, (0, 0), claim[0, 0], arb.pos_inf())
        if not all(isinstance(entry, arb) for entry in truth.flat):
            raise Unresolved("the true value is not real")
        if 1 in claim.shape and claim.T.shape == truth.shape:
            claim = claim.T
        if claim.shape != truth.shape:
            raise ValueError(f"a result of shape {claim.shape} has a reference of {truth.shape}")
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


def formula_field(result: Result) -> Field:
    """The value of a result at a point of its declared symbols."""
    result = result.for_numbers()
    if any(
        isinstance(d, MatrixRoot) or has_matrices(sp.Tuple(*d.meanings, *d.meanings.values()))
        for d in result.where
    ):
        return matrix_field(result.expr, result.where)
    defined, expr = _definitions(result), field(plainly(result)[0].expr)
    return lambda point, effort: expr(defined(point, effort), effort)


def _definitions(result: Result) -> Callable[[Point, Effort], Point]:
    """Adds to a point the values of the result's sums and auxiliary symbols."""
    plain, sums = plainly(result)
    solvers = [sums, *map(_solver, plain.where)]

    def defined(point: Point, effort: Effort) -> Point:
        for solve in solvers:
            point = point | solve(point, effort)
        return point

    return defined


def _solver(definition: Definition) -> Callable[[Point, Effort], Point]:
    """The values of the symbols that a definition introduces."""
    if isinstance(definition, Root):
        unknowns, targets = definition.unknowns, _real_values(definition.targets)
        potential = Potential(definition.potential, unknowns.symbols, unknowns)
        return lambda point, effort: potential.root(targets(point, effort), point, effort)
    names = [key(symbol) for symbol in definition.meanings]
    values = _real_values(tuple(definition.meanings.values()))
    return lambda point, effort: dict(zip(names, values(point, effort), strict=True))


def _real_values(exprs: tuple[sp.Basic, ...]) -> Callable[[Point, Effort], list[arb]]:
    values = field(exprs)
    return lambda point, effort: [real_part(value) for value in values(point, effort).flat]
