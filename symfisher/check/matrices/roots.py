"""Newton's method for a gradient equation in matrices, with differences for its Jacobian."""

from __future__ import annotations

from contextlib import suppress
from random import Random

import sympy as sp
from flint import arb, arb_mat

from symfisher.algebra.matrix.calculus import coordinates_of
from symfisher.algebra.matrix.equations import MatrixRoot
from symfisher.check.matrices import numbers
from symfisher.check.matrices.numbers import STEP, Outside, TooSmall, Unsettled, Value, dot
from symfisher.check.matrices.values import At
from symfisher.check.points.matrices import draw_reals

_MOST_STEPS, _MOST_STARTS = 40, 60


def root_of(root: MatrixRoot, known: At) -> dict[sp.Basic, Value]:
    """Raises Unsettled if none is found, since that proves nothing about the formula."""
    targets = [known(target) for target in root.targets]
    try:
        return _by_newton(root, targets, _start(root, At(known.values, known.work)))
    except TooSmall:
        raise
    except Outside:
        raise Unsettled from None


def _by_newton(root: MatrixRoot, targets: list[Value], at: At) -> dict[sp.Basic, Value]:
    coordinates = coordinates_of(root.unknowns, root.domain)
    axes = [(k, x) for k, c in enumerate(coordinates) for x in numbers.basis(c, at(c.symbol))]

    def gaps(point: At) -> arb_mat:
        found = [
            point(slope) - target for slope, target in zip(root.gradients, targets, strict=True)
        ]
        return arb_mat([[dot(found[k], axis)] for k, axis in axes])

    def height(point: At) -> arb:
        tilt = sum(dot(point(x), target) for x, target in zip(root.unknowns, targets, strict=True))
        return numbers.real(point(root.potential) - tilt)

    for _ in range(_MOST_STEPS):
        gap = gaps(at)
        moved = [gaps(at.along({root.unknowns[k]: axis}, arb(STEP**2))) for k, axis in axes]
        jacobian = arb_mat([((column - gap) / STEP**2).entries() for column in moved])
        step = -(numbers.inverse(jacobian) * gap).mid()
        move = {x: 0 * at(x) for x in root.unknowns}
        for (k, axis), length in zip(axes, step.entries(), strict=True):
            move[root.unknowns[k]] += axis * length
        if numbers.largest(step) < STEP**2:
            return {x: (at(x) + move[x]).mid() for x in root.unknowns}
        at = _descended(at, move, root, height)
    raise Outside


def _descended(at: At, move: dict[sp.Basic, Value], root: MatrixRoot, height: Value) -> At:
    level = height(at)
    for halvings in range(12):
        near = at.moved({x: (at(x) + step / 2**halvings).mid() for x, step in move.items()})
        if near.contains(root.domain) and height(near) <= level + STEP**3:
            return near
    raise Outside


def _start(root: MatrixRoot, known: At) -> At:
    random = Random(0)
    for draws in range(_MOST_STARTS):
        at = draw_reals(root.domain, (), known, draws % 2, random)
        with suppress(Outside):
            if at.contains(root.domain) and numbers.real(at(root.potential)).is_finite():
                return at
    raise Outside
