"""Is a user's formula the same as a derived one?"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import sympy as sp

from symfisher.algebra.matrix.words import Words
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.tidy import is_zero
from symfisher.check.effort import FINE, Unresolved
from symfisher.compare.points import Comparer, Untried
from symfisher.compare.reading import Candidate, Function, read_candidate
from symfisher.compare.samples import Sample
from symfisher.compare.slips import slip, wrong_entries
from symfisher.errors import SymfisherError
from symfisher.result import Result

_FEWEST_POINTS, _POINTS_FOR_A_SLIP, _MOST_LISTED = 3, 8, 6


@dataclass(frozen=True)
class Agreement:
    """The outcome of comparing a candidate with a formula. It is true if they are the same.

    Where they differ, `entry` is the place in a matrix, counted from 0, and at `point` the
    candidate has the value `found` and the formula `expected`.
    """

    verdict: Literal["proved equal", "agrees numerically", "differs", "undecided"]
    detail: str = ""
    entry: tuple[int, ...] | None = None
    point: Mapping[str, Any] = field(default_factory=dict)
    found: complex | None = None
    expected: complex | None = None
    slip: str = ""

    @property
    def ok(self) -> bool:
        return self.verdict in ("proved equal", "agrees numerically")

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return "\n".join(filter(None, (self.verdict + self.detail, self.slip)))


def compared(
    source: Any,
    result: Result,
    spell: Callable[[sp.Basic], str],
    write: Callable[[sp.Basic], str],
    on_symmetric: bool = False,
) -> Agreement:
    """`spell` gives LaTeX and `write` text. `on_symmetric` compares forms on symmetric matrices."""
    candidate = _without_unused_matrices(read_candidate(source, result, spell))
    if result.written.has(sp.Integral, sp.Sum) and _is_proved(candidate):
        return Agreement("proved equal")
    everything, obstacle = _gathered(candidate, on_symmetric)
    found = [sample for sample in everything if sample.verdict != "overflow"]
    agreeing = [sample for sample in found if sample.verdict == "agrees"]
    wrong = [sample for sample in found if sample.verdict == "disagrees"]
    if wrong or 2 * len(agreeing) < len(found):
        agreement = _difference(
            candidate, found, wrong or [s for s in found if s.verdict != "agrees"]
        )
        reading = f"\nThe LaTeX was read as {write(candidate.value)}" if candidate.is_latex else ""
        return replace(agreement, detail=agreement.detail + reading * (len(reading) < 600))
    if _is_proved(candidate):
        return Agreement("proved equal")
    if len(agreeing) < _FEWEST_POINTS or isinstance(obstacle, Untried):
        return Agreement("undecided", f": {obstacle}")
    tolerance = max(sample.tolerance for sample in agreeing)
    detail = f", to {tolerance:.0e} at {len(agreeing)} points"
    if tolerance > (1e-10 if isinstance(candidate.value, Function) else FINE.tolerance):
        detail += ", which is the accuracy that its integrals or sums allow"
    detail += ", as a form on symmetric directions" * on_symmetric
    if lost := len(everything) - len(found):
        detail += f". At {lost} more, far out, the function ran out of the range of doubles"
    return Agreement("agrees numerically", detail)


def _has_matrices(candidate: Candidate) -> bool:
    result = candidate.result
    parts = [*result.conditions, *result.written, candidate.value, *result.domain.symbols]
    nodes = sp.Tuple(*(x for x in parts if isinstance(x, sp.Basic))).atoms(sp.MatrixExpr)
    return any(not isinstance(node, sp.MatrixBase) for node in nodes)


def _without_unused_matrices(candidate: Candidate) -> Candidate:
    """Formulas in the sizes alone can be compared at any size."""
    result, value = candidate.result, candidate.value
    scalar = replace(candidate, result=replace(result, domain=replace(result.domain, matrices=())))
    names = value.keywords.values() if isinstance(value, Function) else ()
    is_needed = any(matrix.symbol.name in names for matrix in result.domain.matrices)
    is_needed |= sp.Tuple(*result.domain.conditions).has(sp.MatrixSymbol)
    return candidate if is_needed or _has_matrices(scalar) else scalar


def _gathered(candidate: Candidate, on_symmetric: bool) -> tuple[list[Sample], Unresolved]:
    """The samples up to a few beyond the first that differs, and why there may be too few."""
    found: list[Sample] = []
    try:
        for sample in Comparer(candidate, on_symmetric).samples():
            found.append(sample)
            if len(found) >= _POINTS_FOR_A_SLIP and any(s.verdict == "disagrees" for s in found):
                break
    except Unresolved as error:
        return found, error
    return found, Unresolved("too few points could be evaluated within the work limit")


def _is_proved(candidate: Candidate) -> bool:
    if isinstance(candidate.value, Function):
        return False
    result, sides = candidate.result, sp.Tuple(candidate.value, candidate.result.expr)
    if sides[0] == sides[1]:
        return True
    if not result.can_unfold(sides):
        return False
    sides = result.unfolded(sides)
    if getattr(sides[0], "shape", ()) != getattr(sides[1], "shape", ()) or sides[0].has(sp.nan):
        return False
    try:
        if _has_matrices(candidate):
            gap = Words(result.domain).normal(sides[0] - sides[1])
            return gap == 0 or isinstance(gap, sp.ZeroMatrix)
        gaps = sides[0] - sides[1]
        return all(
            is_zero(gap, result.valid_domain) for gap in (gaps if gaps.is_Matrix else [gaps])
        )
    except (TooLargeError, SymfisherError, ZeroDivisionError):
        return False


def _difference(candidate: Candidate, found: list[Sample], wrong: list[Sample]) -> Agreement:
    wrong = sorted(wrong, key=lambda s: (s.is_far, not 1e-6 < s.error < np.inf))
    first = wrong[0]
    if first.claim.shape != first.truth.shape:
        shapes = (_shape(values) for values in (first.claim, first.truth))
        detail = ": the candidate is {}, and the result is {}".format(*shapes)
        return Agreement("differs", detail, point=first.point)
    entries = wrong_entries(wrong)
    first = next((s for s in wrong if entries[0] in wrong_entries([s])), first)
    claim, truth = (_number(values[entries[0]]) for values in (first.claim, first.truth))
    labels = [_label(place, candidate.result, first) for place in entries]
    place = f" in the entry {labels[0]}" if first.truth.size > 1 else ""
    at = ", ".join(f"{name} = {_shown(value)}" for name, value in first.point.items())
    has = f"is {claim:.12g}" if np.isfinite(claim) else "has no value"
    detail = f"{place}: at {at} the candidate {has}, and the result is {truth:.12g}."
    if labels[1:]:
        more = " and more" * (len(labels) > _MOST_LISTED + 1)
        detail += f"\nIt also differs in {', '.join(labels[1 : _MOST_LISTED + 1])}{more}."
    entry = entries[0] if first.truth.size > 1 else None
    return Agreement("differs", detail, entry, first.point, claim, truth, slip(candidate, found))


def _number(value: complex) -> complex:
    return complex(value) if value.imag else float(value.real)


def _shape(values: np.ndarray) -> str:
    return "a scalar" if values.size == 1 else " × ".join(map(str, values.shape))


def _label(place: tuple[int, ...], result: Result, sample: Sample) -> str:
    (rows, columns), axes = sample.truth.shape, result.about.axes
    is_named = len(axes) == rows and columns in (1, rows) and not any(a.is_Matrix for a in axes)
    indices = place[: 1 + (columns > 1)]
    return f"[{', '.join(str(axes[i] if is_named else i) for i in indices)}]"


def _shown(value: Any) -> str:
    return str(np.round(value, 4).tolist()) if isinstance(value, np.ndarray) else f"{value:.12g}"
