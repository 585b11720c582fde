"""Samples of a candidate and a result in scalars, at points all over the domain."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Any

import numpy as np
import sympy as sp
from flint import arb, ctx

from symfisher.algebra.domain import Variable
from symfisher.algebra.polynomials import as_linear
from symfisher.algebra.probe import value_at
from symfisher.check.candidate_reading import Candidate, Function
from symfisher.check.candidate_samples import DOUBLES, Sample, aligned, called, judged
from symfisher.check.checks import FINE, ROUGH, Ladder, Trial, formula_field
from symfisher.check.derivatives import Field
from symfisher.check.effort import Budget, Effort, Exhausted, Point, Unresolved, key
from symfisher.check.reference import Reference
from symfisher.check.sampling import Draw
from symfisher.result import Result

_SPREADS = (1.2,) * 8 + (3.0, 6.0, 1.2) * 16
_WORK_AT_A_POINT, _ENOUGH_WORK, _ALL_WORK = 1e6, 3e6, 1.5e7
_ENOUGH_POINTS = 12


@dataclass(frozen=True)
class _Formula(Reference):
    result: Result

    @property
    def route(self) -> str:
        return "the derived formula"

    def field(self) -> Field:
        return formula_field(self.result)


class ScalarTrial(Trial):
    def __init__(self, candidate: Candidate) -> None:
        result, value = candidate.result, candidate.value
        self._result = result
        self._function = value if isinstance(value, Function) else None
        self._offered = result if self._function else replace(result, expr=value)
        ladders = [DOUBLES, ROUGH] if self._function else [FINE, DOUBLES, ROUGH]
        super().__init__(self._offered, _Formula(result), ladders, _WORK_AT_A_POINT)
        self._left = _ALL_WORK
        if function := self._function:
            self._claim = lambda point, effort: aligned(
                called(function, self._values(point)), self._truth(point, effort)
            )

    def samples(self) -> Iterator[Sample]:
        """A formula that is dear to evaluate gets fewer."""
        count = 0
        for point, is_far in self._points():
            if count >= _ENOUGH_POINTS and _ALL_WORK - self._left > _ENOUGH_WORK:
                return
            for sample in self._at(point, is_far):
                count += 1
                yield sample

    def _points(self) -> Iterator[tuple[Point, bool]]:
        """Ordinary points first. The flag is set for those that are far out, or at a switch."""
        for number, spread in enumerate(_SPREADS):
            try:
                point = self._point(Draw(number % 8, 3 + number, spread), Budget(self._work))
            except (Unresolved, Exhausted):
                continue
            point = self._shortened(point)
            yield point, spread > _SPREADS[0]
            moves = {6: self._beside_switches, 7: self._beside_switches, 12: self._far_along_axes}
            for variable, value in moves[number](point) if number in moves else ():
                value = round(value) if variable.integer else value
                moved = point | {key(variable.symbol): arb(float(value))}
                if not (variable.integer and self._result.index) and self._admits(moved):
                    yield moved, True

    def _shortened(self, point: Point) -> Point:
        """With few digits, so that a counterexample is easy to try."""
        short = {name: arb(float(f"{float(value):.4g}")) for name, value in point.items()}
        return short if not self._result.index and self._admits(short) else point

    def _at(self, point: Point, is_far: bool) -> Iterator[Sample]:
        """Nothing where the values are too uncertain, or too dear."""
        found = self._measured(point, may_give_way=not is_far)
        if found is None or (is_far and not np.isfinite(found.claim).all() and self._is_inexact):
            return
        if (
            found.verdict == "disagrees"
            and self._function
            and self._is_rounding(point, found, is_far)
        ):
            found = replace(found, verdict="rounding")
        if not (is_far and found.verdict == "rounding"):
            yield replace(found, is_far=is_far)

    @property
    def _is_inexact(self) -> bool:
        return bool(self._function or self._offered.expr.has(sp.Integral, sp.Sum, sp.hyper))

    def _measured(self, point: Point, may_give_way: bool) -> Sample | None:
        while self._left > 0:
            budget = Budget(self._work)
            try:
                return self._compared(point, self._ladders[0], budget)
            except (Unresolved, Exhausted):
                if not (may_give_way and self._ladders[1:] and budget.left < self._work / 2):
                    return None
                self._ladders = self._ladders[1:]
            finally:
                self._left -= self._work - budget.left
        return None

    def _compared(self, point: Point, ladder: Ladder, budget: Budget) -> Sample | None:
        for bits, precision in ladder.rungs:
            effort = Effort(bits, precision, bits > ladder.rungs[0][0], budget)
            with ctx.workprec(precision):
                truth = self._truth(point, effort)
                claim = aligned(self._claim(point, effort), truth)
                found = judged(self._values(point), truth, claim, ladder.tolerance)
            is_sure = found.verdict == "agrees" or effort.careful
            if found.verdict != "inconclusive" and is_sure and np.isfinite(found.claim).all():
                return found
        if found.verdict == "inconclusive" or self._offered.unfolded(self._offered.expr).has(
            sp.Integral, sp.Sum
        ):
            raise Unresolved("the values were too uncertain")
        return found

    def _is_rounding(self, point: Point, found: Sample, is_far: bool) -> bool:
        """A true difference varies smoothly between neighbouring points, and rounding does not."""
        if found.claim.shape != found.truth.shape or (found.error > 1e-3 and not is_far):
            return False
        reals = [key(variable.symbol) for variable in self._scalars if not variable.integer]
        for stretch in (0.99, 0.997, 1.004, 1.013):
            moved = point | {name: arb(float(point[name]) * stretch) for name in reals}
            near = self._measured(moved, may_give_way=False) if self._admits(moved) else None
            if near and not abs(_gap(near, found.entry) / _gap(found, found.entry) - 1) < 0.25:
                return True
        return is_far and abs((found.claim - found.truth)[found.entry]) < 1e-13

    def _admits(self, point: Point) -> bool:
        effort = Effort(*ROUGH.rungs[0], False, Budget(self._work))
        with suppress(Unresolved, Exhausted):
            late = self._late(self._defined(point, effort), effort)
            return self._sampler.admits(point, effort) and all(holds == 1 for holds in late.flat)
        return False

    def _beside_switches(self, point: Point) -> Iterator[tuple[Variable, float]]:
        """Values on both sides of each place where a formula changes its branch."""
        gaps = _gaps(sp.Tuple(self._result.expr, self._offered.expr))
        for gap, variable in product(gaps, self._scalars):
            line = as_linear(gap, variable.symbol)
            if line and math.isfinite(root := _value(line[1], point)):
                steps = (1, -1, 0) if variable.integer else (0.3, -0.3, 1e-9, -1e-9, 0)
                scale = 1 if variable.integer else abs(root) or 1
                yield from ((variable, root + step * scale) for step in steps)

    def _far_along_axes(self, point: Point) -> Iterator[tuple[Variable, float]]:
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

    def _values(self, point: Point) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for variable in self._result.domain.variables:
            kind, name = (
                int if variable.integer else float,
                getattr(variable.symbol, "base", variable.symbol).name,
            )
            entries = [float(v) for k, v in point.items() if isinstance(k, tuple) and k[0] == name]
            values[name] = np.array(entries, dtype=kind) if entries else kind(float(point[name]))
        return values


def _gap(sample: Sample, entry: tuple[int, ...]) -> complex:
    """Relative to the true value."""
    truth = complex(sample.truth[entry])
    return (complex(sample.claim[entry]) - truth) / (abs(truth) or 1) or 1e-300


def _value(expr: sp.Expr, point: Point) -> float:
    return value_at(
        expr, {s: sp.Float(float(point.get(key(s), math.nan))) for s in expr.free_symbols}
    )


def _gaps(expr: sp.Basic) -> list[sp.Expr]:
    pairs = expr.atoms(sp.Rel, sp.Min, sp.Max, sp.KroneckerDelta)
    gaps = [a - b for node in pairs for a, b in combinations(node.args[:4], 2)]
    gaps += [node.args[0] for node in expr.atoms(sp.Abs, sp.sign, sp.Heaviside)]
    gaps += [p.base for p in expr.atoms(sp.Pow) if p.exp.is_Rational and not p.exp.is_Integer]
    return list(sp.ordered(set(gaps)))[:20]
