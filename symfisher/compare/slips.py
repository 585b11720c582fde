"""The simple mistake, if there is one, that turns a result into a candidate."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from itertools import permutations

import numpy as np
import sympy as sp

from symfisher.compare.reading import Candidate, Function
from symfisher.compare.samples import Sample

_MOST_PERMUTED = 6


def slip(candidate: Candidate, found: Sequence[Sample]) -> str:
    """A sentence, or nothing."""
    if any(sample.claim.shape != sample.truth.shape for sample in found):
        return ""
    wrong = [s for s in found if s.verdict != "agrees"]
    usable = [s for s in (*found[:8], *wrong[:8]) if np.isfinite(s.claim).all()]
    is_tiny = all(_close(s.claim, s.truth, s).all() for s in usable)
    if not is_tiny and (explanation := next(_explanations(candidate, usable), "")):
        return explanation
    if len(found) - len(wrong) > 1:
        is_doubtful = isinstance(candidate.value, Function) and all(s.is_far for s in wrong)
        doubt = " The point is far out, so an overflow in the function may be the cause."
        return "It agrees on a part of the domain only." + doubt * is_doubtful
    is_small = all(s.error < 1e-3 for s in wrong)
    return "The gap is small: a constant may have been rounded." * is_small


def wrong_entries(found: Sequence[Sample]) -> list[tuple[int, ...]]:
    """In all the samples of the first one's shape. A symmetric pair counts once."""
    wrong = {
        tuple(map(int, place))
        for s in found
        if s.claim.shape == s.truth.shape == found[0].truth.shape
        for place in [s.entry, *np.argwhere(~_close(s.claim, s.truth, s))]
    }
    return sorted(place for place in wrong if place <= place[::-1] or place[::-1] not in wrong)


def _close(first: np.ndarray, second: np.ndarray, sample: Sample) -> np.ndarray:
    tolerance = max(sample.tolerance * 10, 1e-9)
    return np.isclose(first, second, rtol=tolerance, atol=np.abs(second).max() * 1e-14)


def _explanations(candidate: Candidate, found: Sequence[Sample]) -> Iterator[str]:
    about, size = candidate.result.about, candidate.extra or candidate.result.about.size or sp.S.One

    def holds(change: Callable[[Sample], np.ndarray]) -> bool:
        return all(_close(s.claim, change(s), s).all() for s in found)

    def times_size(exponent: int, s: Sample) -> np.ndarray:
        count = size.xreplace({x: sp.Float(s.point[x.name]) for x in size.free_symbols})
        return s.truth * float(count) ** exponent

    def inverse(exponent: int, s: Sample) -> np.ndarray:
        return np.linalg.pinv(times_size(exponent, s), rcond=1e-15)

    power = about.quantity.power_of_size
    if candidate.extra and holds(partial(times_size, power)):
        yield f'It is right for {size} observations, but the result is for one. Pass n="{size}".'
    if size != 1:
        if not candidate.extra and holds(partial(times_size, -power)):
            yield f"It lacks the factor {size**power}: it is right for one observation."
        for exponent in (1, -1, 2, -2):
            if holds(partial(times_size, exponent)):
                yield f"It is {size**exponent} times the result."
    rows, columns = found[0].truth.shape
    for exponent in (0, -power, -2 * power) if rows == columns else ():
        if holds(partial(inverse, exponent)):
            yield (
                "It is the inverse of the result"
                + f", but for a power of {size}" * bool(exponent)
                + "."
            )
    if factor := _factor([(s.claim, s.truth, s) for s in found]):
        yield f"It {factor}."
    if len(about.axes) == rows <= _MOST_PERMUTED and all(
        s.truth.shape == (rows, columns) for s in found
    ):
        for order in map(list, permutations(range(rows))):
            if holds(partial(_permuted, order)):
                listed = ", ".join(str(about.axes[place]) for place in order)
                yield f"It is right for the order ({listed}), which is not that of the result."
    for place in wrong_entries(found)[:1] if rows * columns > 1 else ():
        if factor := _factor([(s.claim[place], s.truth[place], s) for s in found]):
            yield f"That entry {factor}."


def _permuted(order: list[int], s: Sample) -> np.ndarray:
    return s.truth[order][:, order] if s.truth.shape[1] == len(order) else s.truth[order]


def _factor(pairs: Sequence[tuple[np.ndarray, np.ndarray, Sample]]) -> str:
    """Words for the constant by which each first array is a multiple of the second, if any."""
    claim, truth = np.ravel(pairs[0][0]), np.ravel(pairs[0][1])
    largest = np.abs(truth).argmax()
    ratio = (claim[largest] / truth[largest]).real if truth[largest] else math.nan
    is_constant = all(_close(first, ratio * second, s).all() for first, second, s in pairs)
    if not is_constant or ratio == 0 or abs(ratio - 1) < 1e-3:
        return ""
    simple = Fraction(ratio).limit_denominator(1000)
    if not math.isclose(simple, ratio, rel_tol=1e-8):
        return f"is {ratio:.8g} times the right value"
    return "has the wrong sign" if simple == -1 else f"is {simple} times the right value"
