"""The point where the gradient of a convex function of matrices takes a given value."""

from __future__ import annotations

from functools import reduce

import numpy as np
import sympy as sp

from symfisher.algebra.matrix.calculus import Coordinate
from symfisher.algebra.matrix.equations import MatrixRoot
from symfisher.evaluate.matrices.evaluator import Scope
from symfisher.evaluate.matrices.factorisations import Array, finite
from symfisher.evaluate.matrices.sets import lies_in
from symfisher.evaluate.matrices.solvers import unvec

_MOST_STEPS, _MOST_HALVINGS = 300, 60
_LEVELS = (0, -1, 1, -10, 10)  # the entries of a free matrix at the starts that are tried

Point = dict[sp.Basic, Array]


def root_of(root: MatrixRoot, scope: Scope) -> Point:
    """Newton's method with halved steps, in vech coordinates. No root gives nan."""
    gap, hessian, height, coordinates = scope.plan.newton_system(root)
    point = _valid_start(coordinates, root, scope)
    settled, hopeless = np.False_, np.False_
    for _ in range(_MOST_STEPS):
        here = scope.inner(point)
        step = -scope.backend.solver(here(hessian))(here(gap))
        moves = _split(step, coordinates, scope)
        sizes = reduce(
            np.maximum,
            (
                _largest(moves[s], s)
                / _largest(abs(x) + abs(moves[s]) + scope.backend.rounding**4, s)
                for s, x in point.items()
            ),
        )
        # Convergence is quadratic, so the step after a small one is below rounding.
        is_near = np.asarray(sizes < scope.backend.rounding**0.5, dtype=bool)
        point, stuck = _advanced(point, moves, height, is_near, root, scope)
        settled, hopeless = settled | is_near, hopeless | stuck
        if np.all(settled | hopeless):
            break
    return {s: np.where(_spread(settled, s), x, np.nan) for s, x in point.items()}


def _advanced(
    point: Point, moves: Point, height: sp.Expr, is_near: Array, root: MatrixRoot, scope: Scope
) -> tuple[Point, Array]:
    level = scope.inner(point)(height)
    level = level + 16 * scope.backend.rounding * abs(level)
    share = np.ones(np.shape(is_near))
    for _ in range(_MOST_HALVINGS):
        trial = {s: x + _spread(share, s) * moves[s] for s, x in point.items()}
        there = scope.inner(trial)
        is_lower = is_near | np.asarray(there(height) <= level, dtype=bool)
        refused = ~(is_lower & _is_inside(root, there))
        if not np.any(refused & finite(sum(_largest(x, s) for s, x in moves.items()))):
            break
        share = np.where(refused, share / 2, share)
    return {s: np.where(_spread(refused, s), point[s], x) for s, x in trial.items()}, refused


def _is_inside(root: MatrixRoot, scope: Scope) -> Array:
    tests = [
        *map(scope, root.domain.conditions),
        *(lies_in(m, scope) for m in root.domain.matrices),
    ]
    return reduce(np.logical_and, tests, np.True_)


def _spread(scalars: Array, symbol: sp.Basic) -> Array:
    return np.asarray(scalars)[..., None, None] if symbol.is_Matrix else scalars


def _largest(value: Array, symbol: sp.Basic) -> Array:
    return abs(value).max(axis=(-1, -2)) if symbol.is_Matrix else abs(value)


def _split(step: Array, coordinates: tuple[Coordinate, ...], scope: Scope) -> Point:
    moves = {}
    for coordinate in coordinates:
        symbol = coordinate.symbol
        if not symbol.is_Matrix:
            moves[symbol], step = step[..., 0, 0], step[..., 1:, :]
            continue
        spread = scope(coordinate.spread)
        count = spread.shape[-1]
        moves[symbol] = unvec(spread @ step[..., :count, :], scope.integer(symbol.rows))
        step = step[..., count:, :]
    return moves


def _valid_start(coordinates: tuple[Coordinate, ...], root: MatrixRoot, scope: Scope) -> Point:
    """Matrices come first, since the limits of a scalar may depend on them."""
    order = sorted(root.domain.symbols, key=lambda symbol: not symbol.is_Matrix)
    own = {c.symbol: c for c in coordinates}
    found: Point = {}
    for level in _LEVELS:
        point: Point = {}
        for symbol in order:
            point[symbol] = _start(own[symbol], root, scope.inner(point), level)
        there = scope.inner(point)
        is_valid = _is_inside(root, there) & finite(there(root.potential))
        found = {s: np.where(_spread(is_valid, s), x, found.get(s, x)) for s, x in point.items()}
        if np.all(is_valid):
            break
    return {symbol: found[symbol] for symbol in own}


def _start(coordinate: Coordinate, root: MatrixRoot, scope: Scope, level: int) -> Array:
    symbol = coordinate.symbol
    if not symbol.is_Matrix:
        variable = root.domain.variable(symbol)
        low, high = variable.lower, variable.upper
        inside = (low + high) / 2 if high != sp.oo else low + 1
        return scope(inside if low != -sp.oo else high - 1 if high != sp.oo else sp.S.Zero)
    within = next(m.within for m in root.domain.matrices if m.symbol == symbol)
    if within in ("PD", "PSD", "-PD"):
        return scope(sp.Identity(symbol.rows)) * (-1 if within == "-PD" else 1)
    shape = sp.Identity(symbol.rows) if within == "Sym" else sp.OneMatrix(*symbol.shape)
    return scope(shape) * (1 if within == "Positive" else level)
