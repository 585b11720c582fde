"""The values of a candidate and of a result at one point, and the verdict on them."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from flint import arb

from symfisher.check.effort import Ladder
from symfisher.check.report import compare
from symfisher.compare.reading import Function
from symfisher.errors import ArgumentError

DOUBLES = Ladder(1e-10, ((40, 128), (48, 384), (64, 1024)))
_OVERFLOW = re.compile(r"overflow|invalid value .*(add|subtract|multiply|divide)")


@dataclass(frozen=True)
class Sample:
    """`verdict` is "agrees" or "disagrees", or else blames doubles: "rounding" or "overflow"."""

    point: Mapping[str, Any]
    truth: np.ndarray
    claim: np.ndarray
    verdict: str
    tolerance: float
    entry: tuple[int, ...] = (0, 0)
    error: float = math.inf
    is_far: bool = False


def called(function: Function, values: Mapping[str, Any]) -> np.ndarray:
    """As balls. Arithmetic that fails gives no value."""
    try:
        with warnings.catch_warnings(action="ignore"):
            found = function.at(values)
    except (ArithmeticError, ValueError, IndexError):
        return np.array([[arb.nan()]])
    try:
        numbers = np.array(np.nan if found is None else found, dtype=complex, ndmin=2)
    except (TypeError, ValueError):
        raise ArgumentError(f"The function returned {found!r}, not numbers.") from None
    return np.vectorize(arb, otypes=[object])(np.where(numbers.imag == 0, numbers.real, np.nan))


def overflows(function: Function, values: Mapping[str, Any]) -> bool:
    """Whether the function meets a number too large for a double, or does arithmetic on one."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            function.at(values)
        except (ArithmeticError, ValueError, IndexError) as error:
            return isinstance(error, OverflowError)
    return any(_OVERFLOW.search(str(warning.message)) for warning in caught)


def floats(balls: np.ndarray) -> np.ndarray:
    return np.array([complex(ball) for ball in balls.flat]).reshape(balls.shape)


def judged(
    point: Mapping[str, Any], truth: np.ndarray, claim: np.ndarray, tolerance: float
) -> Sample:
    found = Sample(point, floats(truth), floats(claim), "disagrees", tolerance)
    if (
        not all(isinstance(ball, arb) and ball.is_finite() for ball in truth.flat)
        or not np.isfinite(found.truth).all()
    ):
        return replace(found, verdict="inconclusive")
    if claim.shape != truth.shape:
        return found
    if missing := [place for place, ball in np.ndenumerate(claim) if not ball.is_finite()]:
        return replace(found, entry=missing[0])
    if tolerance >= DOUBLES.tolerance:  # doubles leave dust where the true value is 0
        dust = arb(0, np.abs(found.truth).max() * 1e-14)
        truth = np.frompyfunc(lambda ball: ball + dust if ball.contains(0) else ball, 1, 1)(truth)
    judged = compare(claim, truth, tolerance)
    return replace(found, verdict=judged.verdict, entry=judged.entry, error=judged.error)
