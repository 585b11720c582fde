"""Newton's method for a gradient equation in matrices, with differences for its Jacobian."""

from __future__ import annotations

import sympy as sp
from flint import arb, arb_mat

from symfisher.algebra.matrix.calculus import coordinates_of
from symfisher.algebra.matrix.equations import MatrixRoot
from symfisher.check import matrix_numbers as numbers
from symfisher.check.matrix_numbers import STEP, Outside, Value, dot
from symfisher.check.matrix_values import At

_MOST_STEPS = 40


def root_of(root: MatrixRoot, known: At) -> dict[sp.Basic, Value]:
    targets = [known(target) for target in root.targets]
    at = At(known.values, known.work).moved(_start(root, known))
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


def _start(root: MatrixRoot, known: At) -> dict[sp.Basic, Value]:
    start: dict[sp.Basic, Value] = {}
    for variable in root.domain.variables:
        low, high = (known.moved(start)(end) for end in (variable.lower, variable.upper))
        if low.is_finite() and high.is_finite():
            start[variable.symbol] = (low + high) / 2
        else:
            start[variable.symbol] = (
                low + 1 if low.is_finite() else high - 1 if high.is_finite() else arb(0)
            )
    for matrix in root.domain.matrices:
        rows, columns = known.shape(matrix.symbol)
        sign = {"PD": 1, "PSD": 1, "-PD": -1}.get(matrix.within, 0)
        level = int(matrix.within == "Positive")
        start[matrix.symbol] = (
            numbers.identity(rows) * sign if sign else arb_mat([[level] * columns] * rows)
        )
    return start
