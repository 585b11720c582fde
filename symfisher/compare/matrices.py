"""Samples of a candidate and a result in matrices, at several sizes and scales."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from random import Random
from typing import Any

import numpy as np
import sympy as sp
from flint import arb, arb_mat

from symfisher.algebra.matrix.bindings import stand_ins_of
from symfisher.check.driver import FINE
from symfisher.check.effort import Budget, Exhausted, Unresolved
from symfisher.check.matrices.checks import trials
from symfisher.check.matrices.numbers import Outside, TooSmall
from symfisher.check.matrices.values import At
from symfisher.compare.reading import Candidate, Function
from symfisher.compare.samples import DOUBLES, Sample, aligned, called, floats, judged, overflows
from symfisher.compare.thresholds import beside, gaps_of, numbers_of
from symfisher.result import Result

_SIZES, _LARGER_SIZES = (*(2, 3, 4, 5, 2, 3) * 2, 1, 1), (6, 7, 9, 12)
_LARGEST_SIZE, _WORK, _MOVED_POINTS = 64, 3e5, 2


class Untried(Unresolved):
    """A branch of the candidate was not reached."""


def has_matrices(candidate: Candidate) -> bool:
    result = candidate.result
    parts = [*result.conditions, *(m for d in result.where for m in d.meanings.values())]
    parts += [x for x in (result.expr, candidate.value) if isinstance(x, sp.Basic)]
    nodes = sp.Tuple(*parts).atoms(sp.MatrixExpr, sp.CRootOf)
    return bool(result.domain.matrices) or any(not isinstance(n, sp.MatrixBase) for n in nodes)


def without_unused_matrices(candidate: Candidate) -> Candidate:
    """Formulas in the sizes alone can be compared at any size."""
    result, value = candidate.result, candidate.value
    scalar = replace(candidate, result=replace(result, domain=replace(result.domain, matrices=())))
    names = value.keywords.values() if isinstance(value, Function) else ()
    is_needed = any(matrix.symbol.name in names for matrix in result.domain.matrices)
    is_needed |= sp.Tuple(*result.domain.conditions).has(sp.MatrixSymbol)
    return candidate if is_needed or has_matrices(scalar) or stand_ins_of(result) else scalar


def of_matrices(candidate: Candidate, on_symmetric: bool) -> Iterator[Sample]:
    result, value = candidate.result, candidate.value
    numbers = numbers_of(candidate)
    mentioned = [
        size for n in numbers if 5 < n < _LARGEST_SIZE for size in (round(n), round(n) + 1)
    ]
    measured: list[Sample] = []

    def measure(at: At, _: Random) -> list[Sample]:
        found = [_sample(candidate, at, on_symmetric)]
        for moved in _moves(at, result, numbers) if len(measured) < _MOVED_POINTS else ():
            with suppress(Outside, Exhausted):
                if moved.contains(result.domain) and all(map(moved, result.conditions)):
                    far = replace(_sample(candidate, moved, on_symmetric), is_far=True)
                    found += [] if _is_due_to_doubles(far, value) else [far]
        measured.append(found[0])
        return found

    written = value if isinstance(value, sp.Basic) else ()
    small = trials(result, written, measure, _SIZES, _WORK)
    large = trials(_by_inequalities(result), written, measure, (*_LARGER_SIZES, *mentioned), _WORK)
    for found in chain(small, large):
        yield from (sample for sample in found if sample.verdict != "inconclusive")
    _require_thresholds_passed(candidate, measured)


def _by_inequalities(result: Result) -> Result:
    """Of alternative conditions a lower limit is kept, since that can be met at any size."""

    def chosen(condition: sp.Basic) -> sp.Basic:
        options = condition.args if isinstance(condition, sp.Or) else ()
        return next((option for option in options if isinstance(option, sp.Gt)), condition)

    stated = (*result.domain.constraints, *result.conditions)
    return replace(result, conditions=tuple(map(chosen, stated)))


def _sample(candidate: Candidate, at: At, on_symmetric: bool) -> Sample:
    result, value = candidate.result, candidate.value
    tolerance = (DOUBLES if isinstance(value, Function) else FINE).tolerance
    point = {symbol.name: _plain(symbol, at(symbol)) for symbol in result.domain.symbols}
    truth = _balls(at(result.expr))
    try:
        claim = called(value, point) if isinstance(value, Function) else _balls(at(value))
    except TooSmall:
        raise
    except Outside:
        claim = np.array([[arb.nan()]])
    claim = aligned(claim, truth)
    if on_symmetric and claim.shape == truth.shape:
        truth, claim = _symmetrised(truth), _symmetrised(claim)
    noise = arb(0, np.abs(floats(truth)).max() * tolerance * 1e-3)
    return judged(point, truth + noise, claim, tolerance)


def _moves(at: At, result: Result, numbers: list[float]) -> Iterator[At]:
    """The point with one scalar or one matrix at another scale. Sizes stay as they are."""
    scales = [1e3, 1e-3, 30, *(x for number in numbers for x in beside(number, False)[:2])]
    sizes = _sizes(result)
    changes = [
        {v.symbol: arb(round(sign * scale) if v.integer else sign * scale)}
        for v in result.domain.variables
        for scale in scales
        for sign in (1, -1)
        if v.symbol not in sizes
    ]
    changes += [
        {m.symbol: at(m.symbol) * scale} for m in result.domain.matrices for scale in scales
    ]
    work = Budget(_WORK)
    return (At(at.values | change, work, at.where) for change in changes)


def _sizes(result: Result) -> set[sp.Basic]:
    everything = sp.Tuple(result.written, *result.domain.symbols)
    shapes = (size for matrix in everything.atoms(sp.MatrixExpr) for size in matrix.shape)
    return sp.Tuple(*shapes).free_symbols


def _is_due_to_doubles(far: Sample, value: sp.Basic | Function) -> bool:
    """At another scale a matrix may be ill-conditioned, which costs a function its digits."""
    if far.verdict != "disagrees" or not isinstance(value, Function):
        return False
    return far.error < 1e-4 or overflows(value, far.point)


def _require_thresholds_passed(candidate: Candidate, measured: list[Sample]) -> None:
    """A test of a size that came out one way at every point may hide another branch."""
    own, sizes = gaps_of(replace(candidate, value=sp.S.Zero)), _sizes(candidate.result)
    new = (gap for gap in gaps_of(candidate) if gap not in own and not gap.has(sp.MatrixExpr))
    for gap in (gap for gap in new if gap.free_symbols <= sizes):
        points = [{s: sample.point[s.name] for s in gap.free_symbols} for sample in measured]
        signs = {sp.sign(gap.xreplace(point)) for point in points}
        if sp.sign(gap.xreplace(dict.fromkeys(gap.free_symbols, sp.Float(1e30)))) not in signs:
            raise Untried(
                f"the candidate changes where {gap} = 0, and that size is too large to try"
            )


def _plain(symbol: sp.Basic, value: Any) -> Any:
    if not symbol.is_Matrix:
        return round(float(value)) if symbol.is_integer else float(value)
    entries = np.array(value.tolist(), dtype=float)
    return entries[:, 0] if symbol.cols == 1 else entries


def _balls(value: Any) -> np.ndarray:
    if isinstance(value, tuple):
        return np.concatenate([_balls(part).reshape(-1, 1) for part in value])
    rows = value.tolist() if isinstance(value, arb_mat) else [[value]]
    return np.array(
        [[x.real if abs(x.imag) < 1e-40 else x for x in row] for row in rows], dtype=object
    )


def _symmetrised(form: np.ndarray) -> np.ndarray:
    size = math.isqrt(len(form))
    if form.shape != (size**2, size**2):
        return form
    swap = np.arange(size**2).reshape(size, size).T.ravel()
    rows = form + form[swap]
    return (rows + rows[:, swap]) / 4
