"""The comparison of a result in matrices with its reference, at several sizes."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import Protocol, TypeVar

import sympy as sp
from flint import arb, ctx

from symfisher.algebra.matrix.bindings import StandIn, stand_ins_of
from symfisher.check.effort import Budget, Exhausted
from symfisher.check.matrix_numbers import PRECISION, Outside, TooSmall, Value, real
from symfisher.check.matrix_sampling import draw_point
from symfisher.check.matrix_values import At
from symfisher.check.report import Report
from symfisher.result import Result

TOLERANCE = 1e-14
_ATTEMPTS = 150
_QUICK_SIZES, _THOROUGH_SIZES = (3, 2), (2, 3, 4, 5, 3, 2)
T = TypeVar("T")


class MatrixReference(Protocol):
    """A way to test a claimed value, starting from the declaration."""

    @property
    def route(self) -> str: ...

    def pairs(self, claim: sp.Basic, at: At, random: Random) -> Sequence[tuple[Value, Value]]:
        """Numbers that follow from the claim at this point, each with what it should be."""


def examine(result: Result, reference: MatrixReference, thorough: bool) -> Report:
    """Compare at a few points, or thoroughly at more points and sizes."""
    errors: list[float] = []
    sizes = _THOROUGH_SIZES if thorough else _QUICK_SIZES

    def compared(at: At, random: Random) -> tuple[At, list[tuple[arb, arb]]]:
        return at, [(real(a), real(b)) for a, b in reference.pairs(result.expr, at, random)]

    for at, pairs in trials(result, reference, compared, sizes, 1e6 if thorough else 1.5e5):
        error, claim, truth = max((_error(*pair), *map(float, pair)) for pair in pairs)
        if error > TOLERANCE:
            detail = f"it gives {claim:.12g} where the numerics give {truth:.12g}{_place(at)}"
            return Report("disagrees", reference.route, len(errors) + 1, error, detail)
        errors.append(error)
    if 2 * len(errors) < len(sizes):
        detail = f"only {len(errors)} of {len(sizes)} points were valid and small enough"
        return Report("inconclusive", reference.route, len(errors), math.nan, detail)
    return Report("agrees", reference.route, len(errors), max(errors))


def trials(
    result: Result,
    reference: object,
    measure: Callable[[At, Random], T],
    sizes: Sequence[int] = _QUICK_SIZES,
    work: float = 1.5e5,
) -> Iterator[T]:
    """A measurement at a point of the result's domain near each size, where one can be had."""
    stand_ins = stand_ins_of((result, reference))
    for slot, size in enumerate(sizes):
        random, budget = Random(slot), Budget(work)
        for _ in range(_ATTEMPTS):
            try:
                with ctx.workprec(PRECISION):
                    at = draw_point(
                        result.domain,
                        result.conditions,
                        result.where,
                        stand_ins,
                        size,
                        random,
                        budget,
                        result.about.known,
                    )
                    measured = measure(at, random)
            except Outside as miss:
                size += isinstance(miss, TooSmall)
                continue
            except Exhausted:
                break
            yield measured
            break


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
