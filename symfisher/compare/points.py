"""Samples of a candidate and a result, at points all over the domain."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import sympy as sp
from flint import arb, ctx

from symfisher.algebra.scalar.sequences import size_of
from symfisher.check.effort import (
    FINE,
    ROUGH,
    Budget,
    Divergent,
    Effort,
    Exhausted,
    Ladder,
    Point,
    Unresolved,
    far_effort,
    key,
    rough_effort,
    tentative,
)
from symfisher.check.numbers.results import formula_field
from symfisher.check.points.far import at_distances, beside, kinks, lowest, pins_for, thresholds
from symfisher.check.points.results import ResultSampler
from symfisher.check.points.sampler import Draw, Pin, Range
from symfisher.check.report import aligned
from symfisher.compare.reading import Candidate, Function
from symfisher.compare.samples import DOUBLES, Sample, called, judged, overflows

_SPREADS = (1.2,) * 8 + (3.0, 6.0, 1.2) * 16
_SIZES = (2, 3, 4, 5, 1, 3, 2, 3)  # of matrices
_WORK_AT_A_POINT, _ENOUGH_WORK, _ALL_WORK = 1e6, 3e6, 1.5e7
_BESIDE = (0.3, -0.3, 1e-9, -1e-9, 0)
_MOST_NUMBERS = 12
_ENOUGH_POINTS, _LOWEST_COUNTS, _LONGEST_DESIGN, _LARGEST_SIZE = 12, 13, 1001, 64


class Untried(Unresolved):
    """A branch of the candidate was not reached."""


class Comparer:
    """One comparison in progress. `on_symmetric` compares forms on symmetric matrices."""

    def __init__(self, candidate: Candidate, on_symmetric: bool) -> None:
        result, value = candidate.result, candidate.value
        self._candidate, self._result, self._on_symmetric = candidate, result, on_symmetric
        self._function = value if isinstance(value, Function) else None
        self._offered = result if self._function else replace(result, expr=value)
        self._ladders = [DOUBLES, ROUGH] if self._function else [FINE, DOUBLES, ROUGH]
        self._truth, self._claim = formula_field(result), formula_field(self._offered)
        self._usual, self._sampler = (
            ResultSampler(result, [self._offered.expr], any_length) for any_length in (False, True)
        )
        plain = [v for v in result.domain.variables if isinstance(v.symbol, sp.Symbol)]
        self._scalars = [key(v.symbol) for v in plain]
        self._reals = [key(v.symbol) for v in plain if not v.integer]
        self._lengths = [*map(key, size_of(result.index).free_symbols)] if result.index else []
        self._left = _ALL_WORK
        self._agreeing: Point = {}
        self._too_large: list[Pin] = []

    def samples(self) -> Iterator[Sample]:
        """A formula that is dear to evaluate gets fewer, but none fewer beside its switches."""
        count = 0
        for number, spread in enumerate(_SPREADS):
            draw = Draw(number % 8, 3 + number, spread, size=_SIZES[number % 8])
            if point := self._drawn(draw):
                for sample in self._at(self._shortened(point), spread > _SPREADS[0]):
                    count += 1
                    yield sample
            if point and number in (6, 7):
                yield from self._moved(point, self._beside_switches(point, draw), math.inf)
            if point and number == 10:
                yield from self._moved(point, self._far_along_axes(point, draw), _ENOUGH_WORK)
            if number >= 12 and count >= _ENOUGH_POINTS and _ALL_WORK - self._left > _ENOUGH_WORK:
                break
        for name, value in self._too_large:
            raise Untried(
                f"the candidate changes where {name} = {value:g}, and that size is too large to try"
            )

    def _drawn(self, draw: Draw) -> Point | None:
        """A design is short unless its length is pinned. Other symbols may have to follow a pin."""
        name, value = draw.pin or (None, 1)
        sampler = self._sampler if name in self._lengths else self._usual
        effort = rough_effort(_WORK_AT_A_POINT)
        for spread in (draw.spread, 2 + abs(math.log(abs(value) or 1)))[: 1 + bool(draw.pin)]:
            with tentative(effort):
                return sampler.draw(replace(draw, spread=spread), effort)
        return None

    def _moved(self, base: Point, points: Iterable[Point | None], work: float) -> Iterator[Sample]:
        """Samples with one symbol moved at a time, until this much work is spent on them."""
        start = self._left
        for point in filter(None, points):
            if start - self._left > work:
                return
            yield from self._at(point, True, base)

    def _ranges(self, point: Point) -> list[Range]:
        most = dict.fromkeys(self._lengths, _LONGEST_DESIGN)
        most |= dict.fromkeys(self._sampler.sizes, _LARGEST_SIZE)
        ranges = self._sampler.ranges(point, far_effort(_WORK_AT_A_POINT), most)
        return [span for span in ranges if span.name in self._scalars]

    def _beside_switches(self, point: Point, draw: Draw) -> Iterator[Point | None]:
        """Points on both sides of each place where a formula may change its branch."""
        numbers, sides = _numbers_in(self._candidate.value), (self._offered.expr, self._result.expr)
        with ctx.workprec(128):
            effort, ranges = far_effort(_ENOUGH_WORK), self._ranges(point)
            offered, own = (thresholds(_tests_in(x), point, effort, decades=30) for x in sides)
            places = [*numbers, *(-x for x in numbers)]
            pins = pins_for(ranges, lambda r: beside(r, [*places, *offered(r), *own(r)], _BESIDE))
            sizes = (
                r for r in ranges if r.name in self._sampler.sizes and r.upper == _LARGEST_SIZE
            )
            beyond = [r._replace(lower=r.upper, upper=math.inf) for r in sizes]
            self._too_large += pins_for(beyond, lambda r: {*offered(r)} - {*own(r)})
        yield from (self._drawn(replace(draw, pin=pin)) for pin in pins)
        factors = (1e3, 1e-3, 30, *(size * share for size in numbers for share in (1.3, 0.7)))
        for matrix, factor in product(self._result.domain.matrices, factors):
            scaled = point | {(name := key(matrix.symbol)): point[name] * factor}
            yield scaled if not matrix.within.has_fixed_total and self._admits(scaled) else None

    def _far_along_axes(self, point: Point, draw: Draw) -> Iterator[Point | None]:
        """Values that are large or close to an end, then the ends and the first integers."""
        reach, ranges = 1e3 if self._function else 1e6, self._ranges(point)

        def far(span: Range) -> Iterator[float]:
            furthest = min(reach, 1e3) if span.integer else reach
            return at_distances(span, (furthest, 1 / reach, 100, 0.01))

        ends = (Pin(r.name, end) for r in ranges if not r.integer for end in (r.lower, r.upper))
        pins = pins_for(ranges, far) + [end for end in ends if math.isfinite(end.value)]
        pins += pins_for(ranges, lambda span: lowest(span, _LOWEST_COUNTS))
        return (self._drawn(replace(draw, pin=pin)) for pin in pins)

    def _shortened(self, point: Point) -> Point:
        """With few digits, so that a counterexample is easy to try."""
        short = point | {
            name: arb(float(f"{float(x):.4g}")) for name, x in point.items() if isinstance(x, arb)
        }
        return short if not self._result.index and self._admits(short) else point

    def _at(self, point: Point, is_far: bool, base: Point | None = None) -> Iterator[Sample]:
        """Nothing where the values are too uncertain, or too dear."""
        found = self._measured(point, may_give_way=not is_far)
        if found is None:
            return
        if is_far and not np.isfinite(found.claim).all() and self._is_beyond_doubles(point, base):
            yield replace(found, verdict="overflow", is_far=True)
            return
        if found.verdict == "agrees":
            self._agreeing = self._agreeing or point
        if (
            found.verdict == "disagrees"
            and self._function
            and np.isfinite(found.claim).all()
            and self._is_rounding(point, found, is_far)
        ):
            found = replace(found, verdict="rounding")
        if not (is_far and found.verdict == "rounding"):
            yield replace(found, is_far=is_far)

    def _is_beyond_doubles(self, point: Point, base: Point | None) -> bool:
        """Whether a function has no value since it overflows, or loses its digits on the way."""
        if not (function := self._function):
            return False
        if overflows(function, self._values(point)):
            return True
        start = {} if self._sampler.has_matrices else base or self._agreeing
        low, high, last = 0.0, 1.0, None
        for _ in range(24 if start else 0):
            share = (low + high) / 2
            between = point | {
                k: (start[k] + (point[k] - start[k]) * share).mid() for k in self._reals
            }
            if all(value.is_finite() for value in called(function, self._values(between)).flat):
                low, last = share, between
            else:
                high = share
        if last is None or not self._admits(last):
            return False
        found = self._measured(last, may_give_way=False)
        return bool(found and found.verdict != "agrees" and self._is_rounding(last, found, True))

    def _measured(self, point: Point, may_give_way: bool) -> Sample | None:
        while self._left > 0:
            budget = Budget(_WORK_AT_A_POINT)
            try:
                return self._compared(point, self._ladders[0], budget)
            except (Unresolved, Exhausted):
                if not (may_give_way and self._ladders[1:] and budget.left < _WORK_AT_A_POINT / 2):
                    return None
                self._ladders = self._ladders[1:]
            finally:
                self._left -= _WORK_AT_A_POINT - budget.left
        return None

    def _compared(self, point: Point, ladder: Ladder, budget: Budget) -> Sample | None:
        for effort in ladder.efforts(budget):
            with ctx.workprec(effort.precision):
                truth = self._truth(point, effort)
                budget.spend(40 * truth.size * self._sampler.has_matrices)
                claim = aligned(self._offered_at(point, effort), truth)
                if claim.size == 1 and not claim.flat[0].is_finite():
                    claim = np.full(truth.shape, claim.flat[0])
                if self._on_symmetric and claim.shape == truth.shape:
                    truth, claim = _symmetrised(truth), _symmetrised(claim)
                if self._function and self._sampler.has_matrices:  # small entries cancel
                    truth = truth + arb(0, max(abs(x).mid() for x in truth.flat) * 1e-13)
                found = judged(self._values(point), truth, claim, ladder.tolerance)
            is_sure = found.verdict == "agrees" or effort.careful
            if found.verdict != "inconclusive" and is_sure and np.isfinite(found.claim).all():
                return found
        offered = self._offered.written
        limits = (sp.Tuple(*total.limits) for total in offered.atoms(sp.Sum))
        is_open = offered.has(sp.Integral, sp.hyper) or any(e.has(sp.oo, -sp.oo) for e in limits)
        is_extreme = any(
            x != 0 and not 1e-3 < abs(float(x)) < 1e3 for x in point.values() if isinstance(x, arb)
        )
        if found.verdict == "inconclusive" or (is_open and is_extreme):
            raise Unresolved("the values were too uncertain")
        return found

    def _offered_at(self, point: Point, effort: Effort) -> np.ndarray:
        if self._function:
            return called(self._function, self._values(point))
        with suppress(Divergent):
            return self._claim(point, effort)
        return np.array([[arb.nan()]])

    def _is_rounding(self, point: Point, found: Sample, is_far: bool) -> bool:
        """A true difference varies smoothly between neighbouring points, and rounding does not."""
        if found.claim.shape != found.truth.shape or (found.error > 1e-3 and not is_far):
            return False
        if self._sampler.has_matrices:  # at another scale, a matrix may be ill-conditioned
            return is_far and found.error < 1e-4
        for stretch in (0.99, 0.997, 1.004, 1.013):
            moved = point | {name: arb(float(point[name]) * stretch) for name in self._reals}
            near = self._measured(moved, may_give_way=False) if self._admits(moved) else None
            if near and not abs(_gap(near, found.entry) / _gap(found, found.entry) - 1) < 0.25:
                return True
        return is_far and abs((found.claim - found.truth)[found.entry]) < 1e-13

    def _admits(self, point: Point) -> bool:
        with tentative(rough_effort(_WORK_AT_A_POINT)) as effort:
            return self._sampler.holds_at(point, effort)
        return False

    def _values(self, point: Point) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for variable in self._result.domain.variables:
            kind: type = int if variable.integer else float
            name = getattr(variable.symbol, "base", variable.symbol).name
            entries = [float(v) for k, v in point.items() if isinstance(k, tuple) and k[0] == name]
            values[name] = np.array(entries, dtype=kind) if entries else kind(float(point[name]))
        for symbol in (matrix.symbol for matrix in self._result.domain.matrices):
            array = np.array(point[key(symbol)].tolist(), dtype=float)
            values[symbol.name] = array[:, 0] if symbol.cols == 1 else array
        return values


def _symmetrised(form: np.ndarray) -> np.ndarray:
    size = math.isqrt(len(form))
    if form.shape != (size**2, size**2):
        return form
    swap = np.arange(size**2).reshape(size, size).T.ravel()
    rows = form + form[swap]
    return (rows + rows[:, swap]) / 4


def _gap(sample: Sample, entry: tuple[int, ...]) -> complex:
    """Relative to the true value."""
    truth = complex(sample.truth[entry])
    return (complex(sample.claim[entry]) - truth) / (abs(truth) or 1) or 1e-300


def _tests_in(expr: sp.Basic) -> list[sp.Basic]:
    """The conditions and kinks of a formula, and where it has a step or stops being real."""
    gaps = [node.args[0] for node in expr.atoms(sp.log)]
    gaps += [abs(node.args[0]) - 1 for node in expr.atoms(sp.floor, sp.ceiling)]
    gaps += [node.args[0] - node.args[1] for node in expr.atoms(sp.Mod)]
    gaps += [p.base for p in expr.atoms(sp.Pow) if p.exp.is_Rational and not p.exp.is_Integer]
    return [*kinks([expr]), *(sp.Abs(gap, evaluate=False) for gap in gaps)]


def _numbers_in(value: sp.Basic | Function) -> list[float]:
    """The numbers in the candidate's tests, or in a function's code. Any may be a threshold."""
    if isinstance(value, Function):
        written = getattr(getattr(value.call, "__code__", None), "co_consts", ())
        found = {float(c) for c in written if type(c) in (int, float) and abs(c) < 1e300}
    else:
        found = set(map(float, sp.Tuple(*_tests_in(value)).atoms(sp.Number)))
    sizes = {abs(number) for number in found if math.isfinite(number)} - {0.0, 1.0}
    return sorted(sizes, key=lambda size: -abs(math.log(size)))[:_MOST_NUMBERS]
