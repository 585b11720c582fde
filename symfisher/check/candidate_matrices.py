"""Samples of a candidate and a result in matrices, at several small sizes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from random import Random
from typing import Any

import numpy as np
import sympy as sp
from flint import arb, arb_mat

from symfisher.check.candidate_reading import Candidate, Function
from symfisher.check.candidate_samples import DOUBLES, Sample, aligned, called, floats, judged
from symfisher.check.checks import FINE
from symfisher.check.matrix_checks import trials
from symfisher.check.matrix_values import At

_SIZES = (2, 3, 4, 5, 2, 3) * 3


def has_matrices(candidate: Candidate) -> bool:
    result = candidate.result
    parts = [*result.conditions, *(m for d in result.where for m in d.meanings.values())]
    parts += [x for x in (result.expr, candidate.value) if isinstance(x, sp.Basic)]
    nodes = sp.Tuple(*parts).atoms(sp.MatrixExpr, sp.CRootOf)
    return bool(result.domain.matrices) or any(not isinstance(n, sp.MatrixBase) for n in nodes)


def of_matrices(candidate: Candidate, on_symmetric: bool) -> Iterator[Sample]:
    result, value = candidate.result, candidate.value
    tolerance = (DOUBLES if isinstance(value, Function) else FINE).tolerance

    def measure(at: At, _: Random) -> Sample:
        point = {symbol.name: _plain(symbol, at(symbol)) for symbol in result.domain.symbols}
        truth = _balls(at(result.expr))
        claim = called(value, point) if isinstance(value, Function) else _balls(at(value))
        claim = aligned(claim, truth)
        if on_symmetric and claim.shape == truth.shape:
            truth, claim = _symmetrised(truth), _symmetrised(claim)
        noise = arb(0, np.abs(floats(truth)).max() * tolerance * 1e-3)
        return judged(point, truth + noise, claim, tolerance)

    found = trials(result, value if isinstance(value, sp.Basic) else (), measure, _SIZES, 3e5)
    return (sample for sample in found if sample.verdict != "inconclusive")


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
