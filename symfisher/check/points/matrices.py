"""Seeded matrices of a named set, whose entries commute with nothing."""

from __future__ import annotations

import math
from random import Random

import sympy as sp
from flint import arb, arb_mat

from symfisher.algebra.domain import MatrixVariable
from symfisher.algebra.sets import MatrixSet
from symfisher.check.effort import Effort, Point
from symfisher.check.numbers.lowering import evaluate
from symfisher.check.numbers.matrices import identity, is_definite, table
from symfisher.check.numbers.rows import noise, zero_like


def lies_in(matrix: arb_mat, within: MatrixSet) -> bool:
    """Tests the open conditions of a set. Symmetry and sums are kept by construction."""
    if within.hermitian_sign:
        even, odd = ((matrix + sign * matrix.transpose()).tolist() for sign in (1, -1))
        upper = [[*a, *(-x for x in b)] for a, b in zip(even, odd, strict=True)]
        lower = [[*b, *a] for a, b in zip(even, odd, strict=True)]
        return is_definite(arb_mat(upper + lower) * within.hermitian_sign)
    if within.definite:
        return is_definite(matrix * within.sign)
    return not within.has_positive_entries or all(x > 0 for x in matrix.entries())


def with_counts(like: arb_mat, least: int) -> arb_mat:
    """A matrix of that shape, whose entries are two whole numbers in turn."""
    return table(like.nrows(), like.ncols(), lambda i, j: least + (i + j) % 2)


def draw_matrix(
    matrix: MatrixVariable, point: Point, random: Random, effort: Effort, reach: float = 0
) -> arb_mat:
    """Its scale is up to exp(reach). Far out, rows differ in size and entries may share a sign."""
    value = noise(zero_like(matrix.symbol, point, effort), random)
    rows, columns = value.nrows(), value.ncols()
    if matrix.within is MatrixSet.COUNTS:
        total = round(float(evaluate(sp.S(matrix.total), point, effort)))
        effort.budget.spend(total * rows)
        cells = random.choices(range(rows), k=total)
        return table(rows, 1, lambda i, j: cells.count(i))
    if sign := matrix.within.hermitian_sign:  # Z Zᴴ, for Z = value + i other
        other = noise(value, random)
        cross = other * value.transpose()
        value = value * value.transpose() + other * other.transpose() + cross - cross.transpose()
        return ((value + identity(rows) * random.uniform(0.3, 2)) * sign * math.exp(reach)).mid()
    if matrix.symmetric:
        # Conditions may ask for either sign of a matrix that is only declared symmetric.
        sign = matrix.within.sign or random.choice((0, 0, 1, 1, -1))
        definite = value * value.transpose() + identity(rows) * random.uniform(0.3, 2)
        value = definite * sign if sign else value + value.transpose()
    elif matrix.within is not MatrixSet.REAL:
        value = table(rows, columns, lambda i, j: random.uniform(0.3, 2))
    elif reach and (sign := random.choice((0, 1, -1))):
        value = arb_mat([[sign * abs(entry) for entry in row] for row in value.tolist()])
    if reach:
        uneven = random.choice((0, reach / 3))
        scales = table(
            rows, rows, lambda i, j: (i == j) * math.exp(random.uniform(-uneven, uneven))
        )
        value = scales * value * (scales if matrix.symmetric else arb(1))
        value = value * math.exp(reach * random.uniform(0.5, 1))
    if matrix.symmetric:
        value = (value + value.transpose()) / 2
    if matrix.within is MatrixSet.SIMPLEX:  # doubles add up without rounding
        shares = [arb(float(x)) for x in (value / sum(value.entries())).entries()[:-1]]
        value = arb_mat([[x] for x in (*shares, arb(1) - sum(shares))])
    return value.mid()
