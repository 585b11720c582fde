"""The search for an optimal design.

An exchange of points brings the design close to the optimum, and shows how many points it has.
The equations of the equivalence theorem then give those to full precision.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from symfisher.designs.criteria import Criterion, sensitivities
from symfisher.designs.grid import Grid
from symfisher.designs.maxima import maxima, peaks
from symfisher.fit.arrays import Array

_MOST_ROUNDS, _MOST_CANDIDATES, _MOST_DROPPED = 40, 1200, 12
_GAP = 1e-10  # the efficiency that a finished design may lack
_SAME = 1e-9  # the relative distance within which two places have the same information
_LIGHT = 1e-6  # a weight that may be no more than an error


class Support(NamedTuple):
    points: Array
    weights: Array
    dual: Array


class Optimum(NamedTuple):
    """No design has a precision above `cap`, as the sensitivity of the support's dual shows."""

    support: Support
    cap: float
    is_sharp: bool


def optimum(grid: Grid, criterion: Criterion) -> Optimum:
    stack = np.moveaxis(roots := grid.roots(), 1, 0).reshape(roots.shape[1], -1)
    pivots = linalg.qr(stack, mode="r", pivoting=True)[1][: len(stack)]
    points = grid.points[np.unique(pivots // roots.shape[2])]
    goal, gap, reached = _GAP + 10 * criterion.rounding, 1.0, 0.0
    cap, proof, best = np.inf, criterion.gradients, None

    def certify(support: Support) -> Array:
        """Lowers the cap if this dual can, and gives the maxima that stand in the way."""
        nonlocal cap, proof
        tops, heights = maxima(grid, support.dual, support.points, thorough=True)
        if (found := criterion.cap(support.dual, heights[0])) < cap:
            cap, proof = found, support.dual
        return tops[heights > 1 + goal / 10]

    for _ in range(_MOST_ROUNDS):
        roots, loss = grid.roots(points), np.clip(gap * 1e-4, _GAP / 10, 1e-4)
        whole = Support(points, *criterion.best_weights(roots, loss))
        slacks = 1 - sensitivities(roots, whole.dual)
        used = whole._replace(points=points[whole.weights > slacks])
        tops, heights = peaks(grid, whole.dual)
        if heights.max() < 1.02:
            tops, heights = maxima(grid, whole.dual, used.points, thorough=False)
        gap, new = heights.max() - 1, [tops[heights > 1]]
        if reached > criterion.cap(whole.dual, heights.max()) * (1 - goal):
            new.append(certify(used))
        # If the candidates promise no better design, only a better dual is wanted.
        tries = 0 if gap > 0.01 else 3 if _precision(grid, criterion, whole) > reached else 1
        for guess in islice(_guesses(grid, whole, slacks, tops), tries):
            if reached < cap * (1 - goal) and (sharp := _sharpened(grid, criterion, guess)):
                precision = _precision(grid, criterion, sharp)
                if precision > reached * (1 + goal / 10):
                    best, reached = sharp, precision
                    new.append(sharp.points)
                if precision > reached * (1 - goal):
                    new.append(certify(sharp))
        if best and reached >= cap * (1 - goal):
            best = _tidied(grid, criterion, _fewest(grid, criterion, best))
            return Optimum(best._replace(dual=proof), cap, True)
        more = np.vstack(new)
        more = more[np.unique(_leaders(grid.matrices(more), 1e-6))] if len(more) else more
        points = np.unique(np.vstack([points, more]), axis=0)
        if (len(points) == len(whole.points) and loss < _GAP) or len(points) > _MOST_CANDIDATES:
            break
    certify(used)
    if best is None or reached < _precision(grid, criterion, whole) * (1 - 1e-8):
        best = _fewest(grid, criterion, whole)
    return Optimum(best._replace(dual=proof), cap, False)


def _precision(grid: Grid, criterion: Criterion, support: Support) -> float:
    return criterion.precision(grid.roots(support.points), support.weights / support.weights.sum())


def _tidied(grid: Grid, criterion: Criterion, best: Support) -> Support:
    """An equal design with fewer points, where those can slide, and with 0 in place of 1e-17."""
    least = _precision(grid, criterion, best) * (1 - _GAP - criterion.rounding)
    cells, (lower, upper) = grid.cells(best.points), grid.room(best.points)
    second = grid.derivatives(
        lambda x: sensitivities(grid.roots(x), best.dual), best.points, cells
    )[2]
    ranks = np.sum(abs(np.linalg.eigvalsh(second)) > 1e-7, axis=1)
    can_slide = (ranks < np.sum(lower < upper, axis=1)).any()
    for _ in range(min(len(best.points) - 1, _MOST_DROPPED)):
        if dropped := max(np.sum(best.weights < _LIGHT), int(can_slide)):
            kept = np.argsort(best.weights)[dropped:]
            fewer = _sharpened(
                grid, criterion, Support(best.points[kept], best.weights[kept], best.dual)
            )
            if not fewer or _precision(grid, criterion, fewer) < least:
                break
            best = fewer
    cells, (lower, upper) = grid.cells(best.points), grid.room(best.points)
    digits = 3 - np.floor(np.log10(cells))
    short = np.vectorize(lambda x, k: round(float(x), int(k)) + 0.0)(best.points, digits)
    is_short = (abs(short - best.points) < 1e-8 * cells) & (lower < short) & (short < upper)
    tidy = best._replace(points=np.where(is_short, short, best.points))
    return tidy if _precision(grid, criterion, tidy) >= least else best


def _leaders(matrices: Array, distance: float) -> Array:
    """For each matrix, the place of the first one in its cluster."""
    flat = matrices.reshape(len(matrices), -1)
    found, sizes = np.full(len(flat), -1), np.linalg.norm(flat, axis=1)
    while len(left := np.flatnonzero(found < 0)):
        is_near = np.linalg.norm(flat[left] - flat[left[0]], axis=1) <= distance * sizes[left[0]]
        found[left[is_near]] = left[0]
    return found


def _guesses(grid: Grid, rough: Support, slacks: Array, tops: Array) -> Iterator[Support]:
    """The design with each cluster of points as one, at a maximum if there is one nearby."""
    order = np.argsort(-rough.weights)
    points, weights, slacks = (
        np.vstack([tops, rough.points[order]]),
        rough.weights[order],
        slacks[order],
    )
    matrices, seen = grid.matrices(points), [0]
    for distance, is_used in (
        (0.2, weights > slacks),
        (0.003, weights > slacks),
        (0.003, slacks < 0.01),
    ):
        kept = np.concatenate([np.ones(len(tops), bool), is_used])
        leaders = _leaders(matrices[kept], distance)[len(tops) :]
        places, groups = np.unique(leaders, return_inverse=True)
        if len(places) not in seen:
            seen.append(len(places))
            yield Support(points[kept][places], np.bincount(groups, weights[is_used]), rough.dual)


def _sharpened(grid: Grid, criterion: Criterion, guess: Support) -> Support | None:
    """A design nearby whose sensitivity is level, at a height of 1, at each of its points."""
    for _ in range(4):
        points = _on_walls(grid, guess.points)
        places, groups = np.unique(_leaders(grid.matrices(points), 1e-5), return_inverse=True)
        start = Support(points[places], np.bincount(groups, guess.weights), guess.dual)
        found, error = _solved(grid, criterion, start)
        is_used = found.weights > 1e-9 * start.weights
        if not is_used.any() or (is_used.all() and error > 1e-7 + 1e3 * criterion.rounding):
            return None
        guess = Support(found.points[is_used], found.weights[is_used], found.dual)
        is_apart = len(set(_leaders(grid.matrices(found.points), 1e-5))) == len(places)
        if is_used.all() and is_apart and (_on_walls(grid, found.points) == found.points).all():
            return guess._replace(weights=guess.weights / guess.weights.sum())
    return None


def _on_walls(grid: Grid, points: Array) -> Array:
    """Each coordinate at a wall that it all but touches, or that has the same information."""
    points, own, cells = points.copy(), grid.matrices(points), grid.cells(points)
    for k, (factor, walls) in enumerate(zip(grid.factors, grid.walls, strict=True)):
        is_far = np.isin(walls, walls[[0, -1]][np.isinf([factor.lower, factor.upper])])
        walls = walls[np.lexsort(np.array([[len(str(wall)) for wall in walls], is_far]))]
        moved = np.repeat(points[None], len(walls), axis=0)
        moved[:, :, k] = walls[:, None]
        changes = (
            grid.matrices(moved.reshape(-1, points.shape[1])).reshape(len(walls), *own.shape) - own
        )
        is_touching = abs(walls[:, None] - points[:, k]) < 4e-5 * cells[:, k] * (not factor.integer)
        allowed = np.where(is_touching, 1e-5, _SAME) * np.linalg.norm(own, axis=(1, 2))
        is_same = np.linalg.norm(changes, axis=(2, 3)) <= allowed
        points[:, k] = np.where(is_same.any(axis=0), walls[is_same.argmax(axis=0)], points[:, k])
    return points


def _solved(grid: Grid, criterion: Criterion, start: Support) -> tuple[Support, float]:
    """The solution of the equations in U, the weights and the points, and its largest residual."""
    (lower, upper), cells = grid.room(start.points), grid.cells(start.points)
    is_free, (count, size) = (lower < upper).ravel(), start.points.shape
    sizes = np.cumsum([start.dual.size, count])
    free = np.concatenate([np.ones(sizes[1], bool), is_free])
    eye = np.eye(free.sum())

    def support(change: Array) -> Support:
        whole = np.zeros(len(free))
        whole[free] = change
        dual, weights, points = np.split(whole, sizes)
        points = np.clip(start.points + cells * points.reshape(count, size), lower, upper)
        return Support(points, start.weights + weights, start.dual + dual.reshape(start.dual.shape))

    @lru_cache(1)
    def equations(change: bytes) -> tuple[Array, Array]:
        points, weights, dual = support(np.frombuffer(change))
        matrices, slopes, second = grid.derivatives(grid.matrices, points, cells)
        wanted, drift = criterion.slope(dual)
        total, square = np.tensordot(weights, matrices, 1), dual @ dual.T
        heights, rises, bends = (np.tensordot(x, square, 2) for x in (matrices, slopes, second))
        pulls, turns = (
            (matrices @ dual).reshape(count, -1),
            (slopes @ dual).reshape(count * size, -1),
        )
        jacobian = np.block(
            [
                [
                    np.kron(total, np.eye(dual.shape[1])) - drift,
                    pulls.T,
                    turns.T * weights.repeat(size),
                ],
                [2 * pulls, np.zeros((count, count)), linalg.block_diag(*rises)],
                [2 * turns, np.zeros((count * size, count)), linalg.block_diag(*bends)],
            ]
        )
        errors = np.concatenate([(total @ dual - wanted).ravel(), heights - 1, rises.ravel()])
        return errors[free], jacobian[np.ix_(free, free)]

    def residuals(change: Array) -> Array:
        """They are all 0 once only rounding is left, which ends the search."""
        errors = equations(change.tobytes())[0]
        return np.pad(errors, (0, len(eye))) * (abs(errors).max() > 1e-13)

    def damped(change: Array) -> Array:
        """Damping in step with the residuals converges fast even where solutions form a family."""
        errors, jacobian = equations(change.tobytes())
        return np.vstack([jacobian, (1e-9 + 0.03 * abs(errors).max()) * eye])

    found = optimize.least_squares(
        residuals,
        np.zeros(len(eye)),
        damped,
        ftol=0.05,
        xtol=1e-9,
        gtol=np.finfo(float).eps,
        max_nfev=25,
    )
    return support(found.x), abs(found.fun).max()


def _fewest(grid: Grid, criterion: Criterion, support: Support) -> Support:
    """Where several designs on these points are as good, one that needs all of its own."""
    roots, weights = grid.roots(support.points), support.weights / support.weights.sum()
    pulls = np.column_stack(
        [(roots @ (roots.mT @ support.dual)).reshape(len(roots), -1), np.ones(len(roots))]
    )
    fewer = optimize.nnls(pulls.T, weights @ pulls, maxiter=100 * len(roots))[0]
    for is_used in (fewer > 1e-9, fewer > 0):
        shares = fewer[is_used] / fewer[is_used].sum()
        loss = 1 - criterion.precision(roots[is_used], shares) / criterion.precision(roots, weights)
        if not is_used.all() and loss < _GAP:
            return Support(support.points[is_used], shares, support.dual)
    return support._replace(weights=weights)
