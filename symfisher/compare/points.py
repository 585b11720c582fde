"""Samples of a candidate and a result, at points all over the domain."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, product
from typing import Any

import numpy as np
import sympy as sp
from flint import arb, ctx

from symfisher.algebra.domain import MatrixVariable, Variable
from symfisher.algebra.scalar.polynomials import as_linear
from symfisher.algebra.scalar.probe import value_at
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
    key,
)
from symfisher.check.numbers.results import formula_field
from symfisher.check.points.results import ResultSampler
from symfisher.check.points.sampler import Draw
from symfisher.compare.reading import Candidate, Function
from symfisher.compare.samples import DOUBLES, Sample, aligned, called, judged, overflows
from symfisher.compare.thresholds import beside, gaps_of, numbers_of, roots_of

Move = tuple[Variable | MatrixVariable, float]  # the value of a scalar, or a factor for a matrix

_SPREADS = (1.2,) * 8 + (3.0, 6.0, 1.2) * 16
_SIZES = (2, 3, 4, 5, 1, 3, 2, 3)  # of matrices
_WORK_AT_A_POINT, _ENOUGH_WORK, _ALL_WORK = 1e6, 3e6, 1.5e7
_ENOUGH_POINTS, _LOWEST_COUNTS, _LONGEST_DESIGN, _LARGEST_SIZE = 12, 13, 1001, 64


class Untried(Unresolved):
    """A branch of the candidate was not reached."""


class Sampling:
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
        self._left = _ALL_WORK
        self._agreeing: Point = {}
        self._reached: list[Point] = []

    def samples(self) -> Iterator[Sample]:
        """A formula that is dear to evaluate gets fewer, but none fewer beside its switches."""
        count, bases = 0, []
        for number, spread in enumerate(_SPREADS):
            draw = Draw(number % 8, 3 + number, spread, size=_SIZES[number % 8])
            if point := self._drawn(self._usual, draw, {}):
                bases.append(point := self._shortened(point))
                for sample in self._at(point, spread > _SPREADS[0]):
                    count += 1
                    yield sample
            if number == 7:
                for base in bases[-2:]:
                    yield from self._moved(base, self._beside_switches(base), math.inf)
            if number == 12 and bases:
                moves = chain(self._far_along_axes(bases[-1]), self._lowest_counts(bases[-1]))
                yield from self._moved(bases[-1], moves, _ENOUGH_WORK)
            if number >= 12 and count >= _ENOUGH_POINTS and _ALL_WORK - self._left > _ENOUGH_WORK:
                break
        self._require_sizes_passed()

    def _drawn(self, sampler: ResultSampler, draw: Draw, known: Point) -> Point | None:
        effort = Effort(*ROUGH.rungs[0], False, Budget(_WORK_AT_A_POINT))
        with ctx.workprec(effort.precision), suppress(Unresolved, Exhausted):
            return sampler.draw(draw, effort, known)
        return None

    def _require_sizes_passed(self) -> None:
        """A test of a size that came out one way at every point may hide another branch."""
        own, sizes = gaps_of(replace(self._candidate, value=sp.S.Zero)), self._sampler.sizes
        for gap in gaps_of(self._candidate) if sizes else ():
            if gap not in own and {*map(key, gap.free_symbols)} <= {*sizes}:
                *seen, beyond = (
                    np.sign(_value(gap, point))
                    for point in (*self._reached, dict.fromkeys(sizes, arb(1e30)))
                )
                if beyond not in seen and not math.isnan(beyond):
                    raise Untried(
                        f"the candidate changes where {gap} = 0, and that size is too large to try"
                    )

    def _moved(self, base: Point, moves: Iterator[Move], work: float) -> Iterator[Sample]:
        """Samples with one symbol moved at a time, until this much work is spent on them."""
        start, counts = self._left, self._sampler.counts
        rounded = ((v, round(value) if key(v.symbol) in counts else value) for v, value in moves)
        for variable, value in dict.fromkeys(rounded):
            if start - self._left > work:
                return
            if (moved := self._with_value(base, variable, float(value))) and self._admits(moved):
                yield from self._at(moved, True, base)

    def _with_value(
        self, base: Point, variable: Variable | MatrixVariable, value: float
    ) -> Point | None:
        name, index = key(variable.symbol), self._result.index
        if isinstance(variable, MatrixVariable):
            return base | {name: base[name] * value}
        moved = base | {name: arb(value)}
        if name in self._sampler.sizes:
            is_small = 1 <= value <= _LARGEST_SIZE
            return self._drawn(self._sampler, Draw(0), {name: arb(value)}) if is_small else None
        if index and sp.Tuple(index.lower, index.upper).has(variable.symbol):
            known = {
                key(v.symbol): moved[key(v.symbol)]
                for v in self._scalars
                if v.symbol != index.symbol
            }
            is_short = abs(value) <= _LONGEST_DESIGN
            return self._drawn(self._sampler, Draw(0), known) if is_short else None
        if not (index or self._admits(moved)) and self._allows(variable, value):
            # The other symbols may have to follow it.
            draw = Draw(0, 0, 2 + abs(math.log(abs(value) or 1)))
            return self._drawn(self._sampler, draw, {name: arb(value)})
        return moved

    def _allows(self, variable: Variable, value: float) -> bool:
        lower, upper = (_value(end, {}) for end in (variable.lower, variable.upper))
        return len(self._scalars) > 1 and not (value <= lower or value >= upper or abs(value) > 1e9)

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
        self._reached.append(point)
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
        start = None if self._sampler.has_matrices else base or self._agreeing
        reals = [key(variable.symbol) for variable in self._scalars if not variable.integer]
        low, high, last = 0.0, 1.0, None
        for _ in range(24 if start else 0):
            share = (low + high) / 2
            between = point | {k: (start[k] + (point[k] - start[k]) * share).mid() for k in reals}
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
        for bits, precision in ladder.rungs:
            effort = Effort(bits, precision, bits > ladder.rungs[0][0], budget)
            with ctx.workprec(precision):
                truth = self._truth(point, effort)
                budget.spend(40 * truth.size * self._sampler.has_matrices)
                claim = aligned(self._offered_at(point, effort), truth)
                if self._on_symmetric and claim.shape == truth.shape:
                    truth, claim = _symmetrised(truth), _symmetrised(claim)
                if self._function and self._sampler.has_matrices:  # small entries cancel
                    truth = truth + arb(0, max(abs(x).mid() for x in truth.flat) * 1e-13)
                found = judged(self._values(point), truth, claim, ladder.tolerance)
            is_sure = found.verdict == "agrees" or effort.careful
            if found.verdict != "inconclusive" and is_sure and np.isfinite(found.claim).all():
                return found
        offered = self._offered.unfolded(self._offered.expr)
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
        reals = [key(variable.symbol) for variable in self._scalars if not variable.integer]
        for stretch in (0.99, 0.997, 1.004, 1.013):
            moved = point | {name: arb(float(point[name]) * stretch) for name in reals}
            near = self._measured(moved, may_give_way=False) if self._admits(moved) else None
            if near and not abs(_gap(near, found.entry) / _gap(found, found.entry) - 1) < 0.25:
                return True
        return is_far and abs((found.claim - found.truth)[found.entry]) < 1e-13

    def _admits(self, point: Point) -> bool:
        effort = Effort(*ROUGH.rungs[0], False, Budget(_WORK_AT_A_POINT))
        with ctx.workprec(effort.precision), suppress(Unresolved, Exhausted):
            return self._sampler.holds_at(point, effort)
        return False

    def _beside_switches(self, point: Point) -> Iterator[Move]:
        """Values on both sides of each place where a formula changes its branch."""
        factors = (x for size in numbers_of(self._candidate) for x in beside(size, False)[:2])
        yield from product(self._matrices, (1e3, 1e-3, 30, *factors))
        for variable in self._scalars:
            roots = [sign * size for size in numbers_of(self._candidate) for sign in (1, -1)]
            for gap in (gap for gap in gaps_of(self._candidate) if gap.has(variable.symbol)):
                if gap.has(sp.MatrixExpr):
                    continue
                if line := as_linear(gap, variable.symbol):
                    roots.append(_value(line[1], point))
                elif not gap.has(sp.Integral, sp.Sum):
                    roots += roots_of(partial(_value_along, gap, point, key(variable.symbol)))
            for root in filter(math.isfinite, roots):
                yield from ((variable, value) for value in beside(root, variable.integer))

    def _lowest_counts(self, point: Point) -> Iterator[Move]:
        """The closed ends, and each of the first values of an integer."""
        for variable in self._scalars:
            ends = [_value(end, point) for end in (variable.lower, variable.upper)]
            ends = list(filter(math.isfinite, ends))
            steps = range(_LOWEST_COUNTS if variable.integer else 0)
            yield from (
                (variable, value) for value in (*ends, *(min(ends, default=0) + k for k in steps))
            )

    def _far_along_axes(self, point: Point) -> Iterator[Move]:
        """Values of one symbol at a time that are large, or close to an end or to 0."""
        reach = 3 if self._function else 6
        for variable, power in product(self._scalars, (reach, -reach, 2, -2)):
            ends = {0.0, *(_value(end, point) for end in (variable.lower, variable.upper))}
            distance = 10.0 ** (min(abs(power), 3) if variable.integer else power)
            for end, side in product(sorted(filter(math.isfinite, ends)), (1, -1)):
                yield variable, end + side * distance

    @property
    def _scalars(self) -> list[Variable]:
        return [v for v in self._result.domain.variables if isinstance(v.symbol, sp.Symbol)]

    @property
    def _matrices(self) -> list[MatrixVariable]:
        """Those that stay in their sets when they are scaled."""
        return [m for m in self._result.domain.matrices if not m.within.has_fixed_total]

    def _values(self, point: Point) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for variable in self._result.domain.variables:
            kind, name = (
                int if variable.integer else float,
                getattr(variable.symbol, "base", variable.symbol).name,
            )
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


def _value(expr: sp.Expr, point: Point) -> float:
    if expr.has(sp.MatrixExpr):
        return math.nan
    return value_at(
        expr, {s: sp.Float(float(point.get(key(s), math.nan))) for s in expr.free_symbols}
    )


def _value_along(expr: sp.Expr, point: Point, name: Hashable, value: float) -> float:
    """Nothing far out for an exponential or a special function, which could take long there."""
    is_tame = all(isinstance(f, sp.log | sp.Abs) for f in expr.atoms(sp.Function))
    is_tame = is_tame and all(power.exp.is_Number for power in expr.atoms(sp.Pow))
    is_near = 1e-4 <= abs(value) <= 1e4
    return _value(expr, point | {name: arb(value)}) if is_tame or is_near else math.nan
