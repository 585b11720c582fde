"""The comparison of a formula's value with the true one, and the report of a check."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from flint import arb

Verdict = Literal["agrees", "disagrees", "inconclusive"]


@dataclass(frozen=True)
class Report:
    """The outcome of a check. `points` counts the points that gave a verdict.

    `has_no_value` says that the formula, or what it is compared with, had a value at no point.
    """

    verdict: Verdict
    route: str
    points: int
    worst_error: float
    detail: str = ""
    has_no_value: bool = False

    @property
    def ok(self) -> bool:
        return self.verdict == "agrees"

    def __str__(self) -> str:
        if self.verdict == "inconclusive":
            return f"inconclusive against {self.route}: {self.detail}"
        if self.verdict == "disagrees":
            return f"disagrees with {self.route}: {self.detail}"
        points = f"{self.points} point{'s' * (self.points != 1)}"
        return f"agrees with {self.route} at {points}, worst relative error {self.worst_error:.1e}"


@dataclass(frozen=True)
class Comparison:
    """The verdict at one point, with the entry that decided it."""

    verdict: Verdict
    error: float
    entry: tuple[int, ...]
    claim: arb
    truth: arb
    reason: str = ""

    def confirms(self, earlier: Comparison) -> bool:
        """Whether two computations of different accuracy saw the same gap."""
        if not (self.verdict == earlier.verdict == "disagrees" and self.entry == earlier.entry):
            return False
        gap, earlier_gap = self.claim - self.truth, earlier.claim - earlier.truth
        return (gap - earlier_gap).abs_lower() < abs(gap) / 100


def aligned(claim: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """A row stands for a column, and a column for a row."""
    return claim.T if 1 in claim.shape and claim.T.shape == truth.shape else claim


def compare(claim: np.ndarray, truth: np.ndarray, tolerance: float) -> Comparison:
    """Compare two arrays of balls of one shape, entry by entry.

    An entry disagrees when the balls are further apart than the tolerance, relative to the entry.
    It agrees when they are not, and both are narrow; in a square matrix, narrow beside the
    diagonal entries of its row and column.
    """
    found = [
        _compare_entry(entry, claim[entry], truth[entry], _scale(truth, entry), tolerance)
        for entry in np.ndindex(truth.shape)
    ]
    order = ("agrees", "inconclusive", "disagrees")
    return max(found, key=lambda one: (order.index(one.verdict), one.error))


def _scale(truth: np.ndarray, entry: tuple[int, ...]) -> arb:
    sizes = [truth[entry].abs_lower()]
    if truth.shape[0] == truth.shape[1]:
        sizes.append(arb.sqrt(math.prod(truth[i, i].abs_lower() for i in entry)).mid())
    return max(sizes)


def _compare_entry(
    entry: tuple[int, ...], claim: arb, truth: arb, scale: arb, tolerance: float
) -> Comparison:
    gap = abs(claim - truth)
    if not gap.is_finite():
        return Comparison("inconclusive", math.inf, entry, claim, truth)
    if scale.is_zero() and claim.contains(0):
        scale = arb(1)
    verdict: Verdict = "inconclusive"
    if gap.abs_lower() > tolerance * truth.abs_upper() and gap.mid() > 2 * gap.rad():
        verdict, scale = "disagrees", max(truth.abs_upper(), claim.abs_upper())
    elif gap.abs_upper() <= 2 * tolerance * scale:
        small_but_off = not truth.contains(0) and gap.mid() > 2 * tolerance * truth.abs_upper()
        verdict = "inconclusive" if small_but_off else "agrees"
    error = float(gap.mid() / scale) if scale > 0 else math.inf
    return Comparison(verdict, error, entry, claim, truth)


def joined(reports: Sequence[Report]) -> Report:
    """A formula is confirmed only as far as each of those that it was made from."""
    run = [report for report in reports if report.route] or list(reports)
    worst = max(run, key=lambda r: (r.verdict == "disagrees", r.has_no_value, not r.ok))
    if not worst.ok or len(run) == 1:
        return worst
    route = "; ".join(dict.fromkeys(part for r in run for part in r.route.split("; ")))
    return Report("agrees", route, min(r.points for r in run), max(r.worst_error for r in run))
