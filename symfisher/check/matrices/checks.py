"""The comparison of a result in matrices with its reference, at several sizes and scales."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from random import Random
from typing import Protocol, TypeVar, runtime_checkable

import sympy as sp
from flint import arb, ctx

from symfisher.algebra.matrix.bindings import StandIn, stand_ins_of
from symfisher.check.effort import Budget, Exhausted
from symfisher.check.matrices.numbers import PRECISION, Invalid, Outside, TooSmall, Value, real
from symfisher.check.matrices.values import At
from symfisher.check.points.matrices import Region, draw_point
from symfisher.check.report import Report
from symfisher.result import Result

TOLERANCE, _FAR_TOLERANCE = 1e-14, 1e-6
_QUICK_WORK, _THOROUGH_WORK = 1.5e5, 1e6
_MOST_DRAWS, _MOST_MISSES = 150, 20
_QUICK, _THOROUGH = (3, 2), (2, 3, 4, 5, 3, 2)
# At these a disagreement counts, and a point that cannot be settled is passed over.
_QUICK_EXTREMES = (Region(1), Region(2, decades=3))
_THOROUGH_EXTREMES = (Region(1), *(Region(2, decades=n) for n in (2, 3, 3, 3, 6, 6)))
_DISTURBED = "a gap did not come again, as when another thread changes the precision of Arb"
T = TypeVar("T")


class MatrixReference(Protocol):
    """A way to test a claimed value, starting from the declaration."""

    @property
    def route(self) -> str: ...

    def pairs(self, claim: sp.Basic, at: At, random: Random) -> Sequence[tuple[Value, Value]]:
        """Numbers that follow from the claim at this point, each with what it should be."""


@runtime_checkable
class KnowsConditions(Protocol):
    """A reference for a result that holds wherever the model is defined."""

    def is_valid(self, at: At) -> bool:
        """Whether the declaration gives a model at this point."""


class _Disturbed(Exception):
    """Another thread has set Arb's precision, so what was measured meanwhile is void."""


class _Disagreement(Exception):
    """Its arguments are the relative error, and what was found."""


def examine(result: Result, reference: MatrixReference, thorough: bool) -> Report:
    """Compare at a few points, or thoroughly at more points, sizes and scales.

    Another thread can lower Arb's precision for a moment, so a gap counts only if it comes again.
    """
    report = _examined(result, reference, thorough)
    if report.verdict == "disagrees" and report != _examined(result, reference, thorough):
        return Report("inconclusive", reference.route, 0, math.nan, _DISTURBED)
    return report


def _examined(result: Result, reference: MatrixReference, thorough: bool) -> Report:
    regions, extremes = (_THOROUGH, _THOROUGH_EXTREMES) if thorough else (_QUICK, _QUICK_EXTREMES)
    work = _THOROUGH_WORK if thorough else _QUICK_WORK
    errors: list[float] = []
    misses: set[type] = set()

    def near(at: At, random: Random) -> float:
        try:
            return _compared(result, reference, at, random)
        except (Outside, Exhausted) as miss:
            misses.add(type(miss) if ctx.prec == PRECISION else Exhausted)
            raise

    def far(at: At, random: Random) -> None:
        _compare_far_out(result, reference, at, random)

    try:
        errors.extend(trials(result, reference, near, regions, work))
        if errors:
            list(trials(result, reference, far, extremes, work / 5, most_misses=3))
        if thorough and isinstance(reference, KnowsConditions):
            _compare_beyond_conditions(result, reference)
    except _Disagreement as found:
        return Report("disagrees", reference.route, len(errors) + 1, *found.args)
    if not errors and misses - {TooSmall} == {Outside}:
        detail = "the formula, or the declaration, has a real value at no point that was tried"
        return Report("inconclusive", reference.route, 0, math.nan, detail, has_no_value=True)
    if 2 * len(errors) < len(regions):
        detail = f"only {len(errors)} of {len(regions)} points were valid and small enough"
        return Report("inconclusive", reference.route, len(errors), math.nan, detail)
    return Report("agrees", reference.route, len(errors), max(errors))


def _compared(result: Result, reference: MatrixReference, at: At, random: Random) -> float:
    """The relative error at a point that meets the conditions."""
    try:
        pairs = _pairs(result, reference, at, random)
    except Invalid:
        at(result.expr)
        detail = f"its conditions hold where the declaration gives no model{_place(at)}"
        raise _Disagreement(math.inf, detail) from None
    return _worst_error(pairs, TOLERANCE, at)


def _compare_far_out(result: Result, reference: MatrixReference, at: At, random: Random) -> None:
    """Differences may lose every digit there, so a gap counts if finer ones reproduce it."""
    state = random.getstate()
    try:
        _worst_error(first := _pairs(result, reference, at, random), _FAR_TOLERANCE, at)
    except _Disagreement:
        random.setstate(state)
        with ctx.workprec(2 * PRECISION):
            second = _pairs(result, reference, at.moved({}), random)
        both = zip(sum(first, ()), sum(second, ()), strict=True)
        if all(_error(*values) < _FAR_TOLERANCE**2 for values in both):
            raise


def _compare_beyond_conditions(result: Result, reference: KnowsConditions) -> None:
    """A declared point that the conditions exclude must give no model."""
    counts = {v.symbol for v in result.domain.variables if v.integer} | {*stand_ins_of(result)}
    on_sizes = tuple(c for c in result.conditions if c.free_symbols <= counts)

    def beyond(at: At, random: Random) -> None:
        if all(map(at, result.conditions)):
            raise Outside
        if reference.is_valid(at):
            raise _Disagreement(math.inf, f"its conditions exclude a valid point{_place(at)}")

    if on_sizes != result.conditions:
        regions = [Region(3), Region(3), Region(2, decades=1), Region(2, decades=2)]
        list(trials(replace(result, conditions=on_sizes), reference, beyond, regions))


def trials(
    result: Result,
    reference: object,
    measure: Callable[[At, Random], T],
    regions: Sequence[Region | int] = _QUICK,
    work: float = _QUICK_WORK,
    most_misses: int = _MOST_MISSES,
) -> Iterator[T]:
    """A measurement in each region of the result's domain, or near each size, where one is had."""
    stand_ins = stand_ins_of((result, reference))
    for slot, wanted in enumerate(regions):
        region = wanted if isinstance(wanted, Region) else Region(wanted)
        random, budget, misses = Random(slot), Budget(work), 0
        for draws in range(_MOST_DRAWS * most_misses // _MOST_MISSES):
            at = None
            try:
                with _at_full_precision():
                    at = draw_point(result, stand_ins, region.widened(draws), random, budget)
                    measured = measure(at, random)
            except _Disturbed:
                if (misses := misses + 1) < most_misses:
                    continue
            except TooSmall:
                region = region.enlarged(random)
                continue
            except Outside:
                if (misses := misses + (at is not None)) < most_misses:
                    continue
            except Exhausted:
                pass
            else:
                yield measured
            break


@contextmanager
def _at_full_precision() -> Iterator[None]:
    with ctx.workprec(PRECISION):
        try:
            yield
        except Exception as error:
            if ctx.prec != PRECISION:
                raise _Disturbed from error
            raise
        if ctx.prec != PRECISION:
            raise _Disturbed


def _pairs(
    result: Result, reference: MatrixReference, at: At, random: Random
) -> list[tuple[arb, arb]]:
    return [(real(a), real(b)) for a, b in reference.pairs(result.expr, at, random)]


def _worst_error(pairs: Sequence[tuple[arb, arb]], tolerance: float, at: At) -> float:
    error, claim, truth = max((_error(*pair), *map(float, pair)) for pair in pairs)
    if error > tolerance:
        detail = f"it gives {claim:.12g} where the numerics give {truth:.12g}{_place(at)}"
        raise _Disagreement(error, detail)
    return error


def _error(claim: arb, truth: arb) -> float:
    if claim == truth:
        return 0.0
    error = float(abs(claim - truth) / (abs(claim) + abs(truth) + 1e-12))
    return error if math.isfinite(error) else math.inf


def _place(at: At) -> str:
    scalars = {s: x for s, x in at.values.items() if not s.is_Matrix}
    named = (
        f"{'size' if isinstance(s, StandIn) else s} = {float(x):.6g}" for s, x in scalars.items()
    )
    return f", at {', '.join(named)}" if scalars else ""
