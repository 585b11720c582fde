"""Sentences for the header, on where a formula was seen to lose digits."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import sympy as sp

from symfisher.present.text import text_of

LIMITED = "Values so extreme that a product could overflow give NaN."
UNTESTED = "This is the formula as written. It loses digits wherever its terms cancel or overflow."
_ANCHORS = (0, 1, -1, 2, 0.5, -0.5)
_MOST_REGIONS = 3
_SHARE = 0.25  # of a region's points that must fail, and of the failures that it must explain


def where_digits_are_lost(symbols: Sequence[sp.Basic], points: Any, is_wrong: Any) -> str:
    start = "This is the formula as written."
    if not is_wrong.any():
        return f"{start} In tests it lost digits only to overflow, at inputs of extreme size."
    regions = dict(r for s, row in zip(symbols, points, strict=True) for r in _regions(s, row))
    places: list[str] = []
    left = is_wrong
    while left.any() and len(places) < _MOST_REGIONS:
        gains = {
            text: (inside & left).sum() - _SHARE * (inside & ~is_wrong).sum()
            for text, inside in regions.items()
        }
        if gains[best := max(gains, key=gains.__getitem__)] < max(3, _SHARE * left.sum()):
            break
        places.append(f"where {best}")
        left = left & ~regions[best]
    if left.any():
        example = min(points.T[left], key=lambda point: abs(np.log(abs(point) + 1e-9)).sum())
        values = (f"{text_of(s)} = {x:.3g}" for s, x in zip(symbols, example, strict=True))
        places.append(f"near points such as {', '.join(values)}")
    return f"{start} In tests it lost digits, or gave no number, {' and '.join(places)}."


def _regions(symbol: sp.Basic, values: Any) -> Iterator[tuple[str, Any]]:
    name = text_of(symbol)
    size = name if (values >= 0).all() else f"|{name}|"
    for power in range(1, 11):
        yield f"{size} > {10.0**power:g}", abs(values) > 10.0**power
        for at in _ANCHORS:
            distance = f"|{name} {'-' if at > 0 else '+'} {abs(at)}|" if at else size
            yield f"{distance} < {10.0**-power:g}", abs(values - at) < 10.0**-power
