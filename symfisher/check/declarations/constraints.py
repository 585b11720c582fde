"""Refusals of constraints that leave no parameter value, or no smooth set of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from random import Random

import numpy as np
import sympy as sp
from flint import arb, arb_mat

from symfisher.algebra.equalities import is_equality
from symfisher.check.effort import Effort, Point
from symfisher.check.numbers.rows import noise
from symfisher.check.points.results import ResultSampler
from symfisher.check.points.sampler import Draw
from symfisher.check.points.surface import Surface
from symfisher.errors import DeclarationError, NotRegularError
from symfisher.result import Result

_DRAWS = tuple(Draw(slot, size=size) for slot, size in enumerate((3, 3, 2, 2, 2, 2, 4, 6)))
_FLAT = 1e-14


def require_independent(blank: Result, params: Sequence[sp.Basic], shown: str) -> None:
    """The equalities among the conditions must hold somewhere, with independent slopes there."""
    surface = Surface(list(filter(is_equality, blank.conditions)), blank.domain)
    rows, random = surface.rows(params), Random(0)

    def is_independent(point: Point, effort: Effort) -> bool:
        """Each slope is measured against its size beside the point, lest it vanish unseen."""
        step = [noise(zero, random) for zero in rows.zeros(point, effort)]
        beside = surface.slopes(rows, rows.moved(point, step, arb(2) ** -12), effort)
        slopes = surface.slopes(rows, point, effort)
        sizes = [(row @ row).sqrt() for row in slopes]
        if not all(_FLAT * (row @ row) < size**2 for row, size in zip(beside, sizes, strict=True)):
            return False
        slopes = slopes / np.array(sizes)[:, None]
        return bool(arb_mat((slopes @ slopes.T).tolist()).det() > _FLAT)

    sampler = ResultSampler(replace(blank, about=replace(blank.about, params=tuple(params))))
    verdicts = []
    for verdict in sampler.measure(is_independent, _DRAWS, attempts=1, work=6e4, bits=64):
        if verdict:
            return
        verdicts.append(verdict)
    if not verdicts:
        raise DeclarationError(
            f"The constraints leave an empty set: no declared value was found that satisfies "
            f"{shown}. Check them against each other, and against the limits in params=."
        )
    raise DeclarationError(
        f"The constraints are dependent: where {shown}, a slope vanishes or follows from the "
        "others. Drop what is repeated, and write a = b rather than (a - b)^2 = 0."
    )


def require_regular_somewhere(bound: Result) -> None:
    """The equalities must also hold where the other conditions of the bound do."""
    others = tuple(c for c in bound.conditions if not is_equality(c))

    def is_met(result: Result) -> bool:
        return any(ResultSampler(result).measure(lambda *_: True, _DRAWS, 1, work=6e4, bits=64))

    if others and not is_met(bound) and is_met(replace(bound, conditions=others)):
        raise NotRegularError(
            f"The bound needs {' and '.join(map(str, others))}, and no value was found that meets "
            "the constraints too. To make a parameter known, use fix()."
        )
