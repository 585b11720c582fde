"""The places where a candidate or a result may change its branch."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from itertools import combinations, pairwise

import sympy as sp

from symfisher.compare.reading import Candidate, Function

_MOST_GAPS, _MOST_NUMBERS, _MOST_ROOTS = 20, 12, 4
_SIZES = [10.0**power for power in (-30, -15, -9, -6, -4, -2, -1, 0, 1, 2, 4, 6, 9, 15, 30)]


def gaps_of(candidate: Candidate) -> list[sp.Expr]:
    """What changes its sign where either formula changes its branch, or stops being real."""
    sides = (candidate.value, candidate.result.expr)
    found = (_gaps(side) for side in sides if isinstance(side, sp.Basic))
    return list(dict.fromkeys(gap for gaps in found for gap in gaps[:_MOST_GAPS]))


def _gaps(expr: sp.Basic) -> list[sp.Expr]:
    pairs = expr.atoms(sp.Rel, sp.Min, sp.Max, sp.KroneckerDelta)
    gaps = [a - b for node in pairs for a, b in combinations(node.args[:4], 2)]
    gaps += [node.args[0] for node in expr.atoms(sp.Abs, sp.sign, sp.Heaviside, sp.log)]
    gaps += [abs(node.args[0]) - 1 for node in expr.atoms(sp.floor, sp.ceiling)]
    gaps += [node.args[0] - node.args[1] for node in expr.atoms(sp.Mod)]
    gaps += [p.base for p in expr.atoms(sp.Pow) if p.exp.is_Rational and not p.exp.is_Integer]
    return list(sp.ordered({gap for gap in gaps if gap.free_symbols and not gap.is_Matrix}))


def numbers_of(candidate: Candidate) -> list[float]:
    """The numbers in the candidate's tests, or in a function's code. Any may be a threshold."""
    if isinstance(candidate.value, Function):
        written = getattr(getattr(candidate.value.call, "__code__", None), "co_consts", ())
        found = {float(c) for c in written if type(c) in (int, float) and abs(c) < 1e300}
    else:
        found = {float(c) for gap in _gaps(candidate.value) for c in gap.atoms(sp.Number)}
    sizes = {abs(number) for number in found if math.isfinite(number)} - {0.0, 1.0}
    return sorted(sizes, key=lambda size: -abs(math.log(size)))[:_MOST_NUMBERS]


def roots_of(gap: Callable[[float], float]) -> Iterator[float]:
    """Where a function changes its sign, by bisection between powers of ten."""
    values = [(x, gap(x)) for x in (*(-size for size in reversed(_SIZES)), *_SIZES)]
    brackets = [(a, b, first) for (a, first), (b, last) in pairwise(values) if first * last <= 0]
    for low, high, first in brackets[:_MOST_ROOTS]:
        for _ in range(42):
            middle = math.copysign(math.sqrt(low * high), low) if low * high > 0 else 0.0
            low, high = (middle, high) if gap(middle) * first > 0 else (low, middle)
        yield high


def beside(threshold: float, is_integer: bool) -> list[float]:
    """The threshold, and values on both sides of it."""
    if is_integer:
        return [round(threshold) + step for step in (1, -1, 0)]
    return [threshold + step * (abs(threshold) or 1) for step in (0.3, -0.3, 1e-9, -1e-9, 0)]
