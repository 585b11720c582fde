"""What can be known of a program's values before it runs: their intervals, and how they grow."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.program.balls import COMPARISONS
from symfisher.program.constants import as_double
from symfisher.program.instructions import Instruction, Program
from symfisher.program.operations import FUNCTIONS

LARGEST = float(np.finfo(float).max)
_SAFE_DIGITS = 270
_WHOLE = ("quotient", "remainder", "whole", "both", "either", *COMPARISONS)
_LEVEL = ("const", "number", "log", "cos", "acos", "acosh", "atan2", "polynomial", *_WHOLE)
_PSI_POWERS = {"digamma": 4, "trigamma": 2, "trigamma_rest": 4, "trigamma_gap": 6, "digamma_gap": 4}


class Interval(NamedTuple):
    low: float = -math.inf
    high: float = math.inf

    @property
    def least(self) -> float:
        """The smallest size of a member."""
        return max(self.low, -self.high, 0)

    @property
    def most(self) -> float:
        return max(-self.low, self.high)

    @property
    def sign(self) -> int:
        return 1 if self.low >= 0 else -1 if self.high <= 0 else 0

    def clipped(self, least: float, most: float) -> Interval:
        """The members whose size is at most `most`; and at least `least`, unless 0 is one."""
        low, high = max(self.low, -most), min(self.high, most)
        return Interval(
            max(low, least) if low > 0 else low, min(high, -least) if high < 0 else high
        )


def declared_intervals(domain: Domain) -> dict[sp.Basic, Interval]:
    """The doubles between each variable's limits, as far as those are numbers."""

    def end(limit: sp.Expr, closed: bool, side: int) -> float:
        if not limit.is_number or limit.is_infinite:
            return side * LARGEST
        value = float(as_double(limit)[0])
        return value if closed else math.nextafter(value, -side * math.inf)

    found = {}
    for v in domain.variables:
        low, high = end(v.lower, v.lower_closed, -1), end(v.upper, v.upper_closed, 1)
        known = assumed_interval(v.symbol)
        found[v.symbol] = Interval(max(known.low, low), min(known.high, high))
    return found


def intervals_in(domain: Domain, symbols: Sequence[sp.Basic]) -> list[Interval]:
    """Where each symbol lies, or every entry of an array. The error bounds assume it."""
    spans = {getattr(s, "base", s): span for s, span in declared_intervals(domain).items()}
    spans |= {m.symbol: Interval(0) for m in domain.matrices if m.within.has_positive_entries}
    return [spans.get(s, Interval() if s.is_Matrix else assumed_interval(s)) for s in symbols]


def assumed_interval(expr: sp.Basic) -> Interval:
    least = 1.0 if expr.is_integer else math.ulp(0)
    return Interval(
        least if expr.is_positive else 0.0 if expr.is_nonnegative else -LARGEST,
        -least if expr.is_negative else 0.0 if expr.is_nonpositive else LARGEST,
    )


def interval_of(step: Instruction, args: Sequence[Interval]) -> Interval:
    """Where the computed value lies, if it is not nan."""
    with np.errstate(all="ignore"):
        corners = np.array(_corners(step, [np.array(arg, float) for arg in args]), float)
    if np.isnan(corners).any():
        signs = [arg.sign for arg in args]
        sign = math.prod(signs) if step.op in ("mul", "div") else 0
        return Interval(0 if sign > 0 else -math.inf, 0 if sign < 0 else math.inf)
    return Interval(float(corners.min()), float(corners.max()))


def _corners(step: Instruction, args: list[np.ndarray]) -> Sequence[float] | np.ndarray:
    op = step.op
    if op == "const":
        return [as_double(step.detail)[0]]
    if op == "number":
        return [step.detail]
    if op in ("add", "sub", "mul"):
        return getattr(np, {"sub": "subtract", "mul": "multiply"}.get(op, op)).outer(*args)
    x = Interval(*args[0])
    if op == "div":
        return np.divide.outer(*args) if Interval(*args[1]).least else [math.nan]
    if op in ("neg", "select"):
        return -args[0] if op == "neg" else np.concatenate(args[1:])
    if op in ("abs", "powi"):
        power = step.detail or 1
        return (args[0] if op == "powi" and power % 2 else np.array([x.least, x.most])) ** power
    function = FUNCTIONS.get(op)
    if function and function.is_rising and function.array:
        start = function.defined_above
        return function.array(args[0].clip(start) if math.isfinite(start) else args[0])
    if op in ("from_one", "erfc_rest"):
        return [1, math.inf]
    if op == "polynomial":
        coefficients, radius = step.detail
        values = np.polyval(coefficients, np.linspace(-radius, radius, 65))
        return [values.min() - np.ptp(values) / 4096, values.max() + np.ptp(values) / 4096]
    most = function.most if function else math.inf
    is_positive = op in ("trigamma_rest", "trigamma_gap", "digamma_gap") or (
        op == "pow" and x.low >= 0
    )
    return [0 if is_positive or (function and function.sign > 0) else -most, most]


class _Growth(NamedTuple):
    """A value can be as extreme as `degree` factors taken from `sources`: (place, is large)."""

    degree: float = 0
    sources: frozenset[tuple[int, bool]] = frozenset()

    def times(self, other: _Growth) -> _Growth:
        return _Growth(self.degree + other.degree, self.sources | other.sources)

    def beside(self, other: _Growth) -> _Growth:
        return _Growth(max(self.degree, other.degree), self.sources | other.sources)

    def power(self, n: float) -> _Growth:
        return _Growth(n * self.degree, self.sources)


def size_limits(program: Program) -> Mapping[int, tuple[float, float]]:
    """The least and the greatest size of some values, within which no product leaves the doubles.

    They apply to the inputs, and to functions such as exp whose size their argument does not bound.
    """
    grows: dict[int, tuple[_Growth, _Growth]] = {}
    degrees: dict[tuple[int, bool], float] = {}
    for place, step in program.floating:
        grows[place] = _growth(place, step, [grows[arg] for arg in step.args])
        for side in (side for side in grows[place] if side.degree > 1):
            degrees |= {source: max(side.degree, degrees.get(source, 0)) for source in side.sources}

    def limit(place: int, is_large: bool, default: float) -> float:
        degree = degrees.get((place, is_large))
        return (
            float(f"1e{'' if is_large else '-'}{_SAFE_DIGITS // degree:.0f}") if degree else default
        )

    return {place: (limit(place, False, 0), limit(place, True, LARGEST)) for place, _ in degrees}


def _growth(
    place: int, step: Instruction, args: list[tuple[_Growth, _Growth]]
) -> tuple[_Growth, _Growth]:
    """How large, and how small without being zero, the value can be."""
    op, still = step.op, _Growth()
    own = _Growth(1, frozenset({(place, True)})), _Growth(1, frozenset({(place, False)}))
    if op in _LEVEL:
        return still, still
    if op in ("input", "from_one"):
        return own if op == "input" else (own[0], still)
    if not args:
        return own
    up, down = args[0]
    if op in ("add", "sub", "select"):
        (up, down), (other_up, other_down) = args[-2:]
        has_floor = op != "select" and not (down.degree and other_down.degree)
        return up.beside(other_up), still if has_floor else down.beside(other_down)
    if op in ("mul", "div"):
        other_up, other_down = args[1] if op == "mul" else args[1][::-1]
        return up.times(other_up), down.times(other_down)
    if op in ("neg", "abs", "same", "erfc_rest", "floor", "powi", "sqrt"):
        n = 0.5 if op == "sqrt" else step.detail or 1
        return up.power(n), down.power(n)
    if op in _PSI_POWERS or op == "loggamma":
        extreme = up.beside(down).beside(args[-1][0]).beside(args[-1][1])
        return (extreme.power(_PSI_POWERS.get(op, 1.1)),) * 2
    if op in ("expm1", "sinh"):
        return own[0], down
    is_level = op == "erf" or (op in FUNCTIONS and FUNCTIONS[op].is_x_near_zero)
    return (still, down) if is_level else own
