"""Polynomials in place of the parts of a formula that cancel near a point, or towards infinity.

A part is a largest subexpression in one variable. Its error bound is scanned near each anchor: the
ends of the domain and the roots of its linear pieces. Where the bound is poor, the part is divided
by its leading power, and interpolated at Chebyshev's nodes in ball arithmetic.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symfisher.evaluate.accuracy.interpolation import Anchor, Interpolator
from symfisher.evaluate.accuracy.parts import Split, in_exponentials
from symfisher.evaluate.accuracy.ranges import LARGEST, Interval
from symfisher.program.constants import as_fraction

_MOST_FITS = 32
_MOST_HALVINGS = 6
_FARTHEST = 64.0
_TAIL_WIDTH = 0.125
_STEPS = 2.0 ** -(np.arange(160, -1, -1) / 4)

IsPoor = Callable[[Any], Any]


class Patch(NamedTuple):
    """The expressions as they are computed where `variable` lies between `low` and `high`."""

    exprs: list[sp.Expr]
    variable: sp.Expr
    low: float
    high: float


@dataclass(frozen=True)
class _Trouble:
    """The parts that are poor at an anchor, each with the power at which it vanishes there."""

    anchor: Anchor
    sides: tuple[int, ...]
    orders: dict[sp.Dummy, int]
    halvings: int = _MOST_HALVINGS


def patches(
    split: Split, span: Interval, is_poor: Mapping[sp.Dummy, IsPoor | None]
) -> Iterator[Patch]:
    """`is_poor` tests each part on an array. It is None for a part that doubles cannot compute."""
    troubles: list[_Trouble] = []
    tails: list[Split] = []
    for anchor, sides in _anchors(split, span):
        poor = _poor_at(anchor, sides[0], is_poor)
        orders = {
            name: Interpolator([split.parts[name]], split.symbol, anchor).order(sides[0])
            for name in poor
        }
        # A zero of an entry off the diagonal does no harm.
        if not any(
            is_poor[n] is None or n in split.alone or (k or 0) <= 0 for n, k in orders.items()
        ):
            continue
        if anchor.direction and None in orders.values():
            tails += filter(None, [in_exponentials(split, poor, anchor.direction)])
        if all(k is not None or is_poor[name] is None for name, k in orders.items()):
            halvings = _MOST_HALVINGS // 2 if None in orders.values() else _MOST_HALVINGS
            troubles.append(
                _Trouble(anchor, sides, {n: k or 0 for n, k in orders.items()}, halvings)
            )
    yield from filter(None, map(_tail_patch, tails))
    yield from _covering(split, span, is_poor, troubles)


def _covering(
    split: Split,
    span: Interval,
    is_poor: Mapping[sp.Dummy, IsPoor | None],
    troubles: list[_Trouble],
) -> Iterator[Patch]:
    """A patch for each poor stretch, which is cut until its polynomials converge."""
    points = [float(t.anchor.point) for t in troubles if not t.anchor.direction]
    pending: deque[tuple[_Trouble, float, float, int]] = deque()
    for trouble in troubles:
        if direction := trouble.anchor.direction:
            base = (max if direction > 0 else min)(points, default=float(trouble.anchor.point))
            anchor = Anchor(as_fraction(base), direction)
            trouble = replace(trouble, anchor=anchor)
        ends = [side * _width(trouble, side, troubles, span, is_poor) for side in trouble.sides]
        pending.append((trouble, min(*ends, 0), max(*ends, 0), trouble.halvings))
    for _ in range(_MOST_FITS):
        if not pending:
            return
        trouble, low, high, depth = pending.popleft()
        if found := _patch(split, trouble, low, high):
            yield found
        elif depth:
            cut = 0 if low < 0 < high else (low + high) / (2 if low * high else 4)
            pending += [(trouble, low, cut, depth - 1), (trouble, cut, high, depth - 1)]


def _anchors(split: Split, span: Interval) -> Iterator[tuple[Anchor, tuple[int, ...]]]:
    t = split.symbol
    points = {sp.S.Zero, sp.S.One}
    for part in split.parts.values():
        for piece in part.atoms(sp.Add):
            constant, rest = piece.as_coeff_Add()
            slope, factor = rest.as_coeff_Mul()
            if factor == t:
                points.add(-constant / slope)
    ends = {sp.Rational(f"{end:.14g}") for end in span if 1e-300 < abs(end) < LARGEST}
    inside = []
    for point in sorted(points | ends):
        nudge = 1e-9 * (1 + abs(float(point)))
        if sides := tuple(s for s in (1, -1) if span.low < float(point) + s * nudge < span.high):
            inside.append(point)
            yield Anchor(point), sides
    for direction, end in zip((-1, 1), span, strict=True):
        if abs(end) >= LARGEST:
            yield Anchor(min(inside, key=abs), direction), (1,)


def _poor_at(
    anchor: Anchor, side: int, is_poor: Mapping[sp.Dummy, IsPoor | None]
) -> list[sp.Dummy]:
    near = anchor.position(side * _STEPS[:9])
    return [name for name, test in is_poor.items() if test is None or test(near).all()]


def _tail_patch(tail: Split) -> Patch | None:
    anchor, orders = Anchor(sp.S.Zero), {}
    for name, part in tail.parts.items():
        if (order := Interpolator([part], tail.symbol, anchor).order(1)) is None:
            return None
        orders[name] = order
    return _patch(tail, _Trouble(anchor, (1,), orders), 0, _TAIL_WIDTH)


def _width(
    trouble: _Trouble,
    side: int,
    troubles: Sequence[_Trouble],
    span: Interval,
    is_poor: Mapping[sp.Dummy, IsPoor | None],
) -> float:
    """How far the poor stretch reaches, up to where the next anchor takes over."""
    anchor, reach = trouble.anchor, 1.0
    if not anchor.direction:
        point = float(anchor.point)
        reach = min(_FARTHEST, float(f"{abs(span[side > 0] - point):.14g}") * 0.875)
        for other in (t.anchor for t in troubles):
            gap = 2.0 * (other.direction == side) or side * (float(other.point) - point)
            if gap > 0 and other.direction in (0, side):
                reach = min(reach, gap / 2)
    offsets = reach * _STEPS
    poor = np.zeros(len(offsets), bool)
    for name in trouble.orders:
        test = is_poor[name]
        poor |= test is None or test(anchor.position(side * offsets))
    clear = np.flatnonzero(np.convolve(poor, np.ones(4), "valid") == 0)
    if not clear.size:
        return reach
    mantissa, exponent = math.frexp(offsets[clear[0]])
    return min(reach, math.ldexp(math.ceil(8 * mantissa) / 8, exponent))


def _patch(split: Split, trouble: _Trouble, low: float, high: float) -> Patch | None:
    anchor, names = trouble.anchor, list(trouble.orders)
    interpolator = Interpolator([split.parts[name] for name in names], split.symbol, anchor)
    found = interpolator.polynomials(list(trouble.orders.values()), low, high)
    if found is None:
        return None
    exprs = split.joined(dict(zip(names, found, strict=True)))
    with np.errstate(divide="ignore"):
        ends = sorted(anchor.position(np.array([low, high], float)).tolist())
    return Patch(exprs, split.meaning, *ends)
