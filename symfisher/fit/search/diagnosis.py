"""Why a climb found no maximum, in the user's symbols."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from symfisher.fit.arrays import Array
from symfisher.fit.coordinates import Coordinates
from symfisher.fit.likelihoods.base import LogLikelihood
from symfisher.fit.search.climbing import Climb, whitening
from symfisher.fit.tables import listed

_NARROW = 1e-4  # a spread this small beside the values can exhaust the digits of a likelihood
_STRIDE = 6  # in a logarithm


class Failure(NamedTuple):
    """`spike` says where the likelihood shoots up, if it does: that outranks no true maximum."""

    message: str
    is_explained: bool = True
    spike: str = ""
    may_be_rounding: bool = False


def diagnosed(likelihood: LogLikelihood, coordinates: Coordinates, climb: Climb) -> Failure:
    point = coordinates.to_params(climb.end)
    failure = (
        _at_the_edge(likelihood, point, climb.basis)
        or _unbounded(likelihood, coordinates, climb)
        or _unidentified(likelihood, coordinates, climb)
        or _on_the_boundary(likelihood, coordinates, climb)
    )
    if failure:
        return failure
    pairs = zip(likelihood.parameters.names, point, strict=True)
    at = listed([f"{name} = {value:.6g}" for name, value in pairs], ", ")
    if climb.has_stopped:
        return Failure(
            f"The likelihood stops rising at {at}, but that is no strict maximum: the Hessian "
            "there is singular, that of a saddle, or lost in rounding errors. Fix a parameter, "
            "or choose parameters that these data can tell apart.",
            is_explained=False,
            may_be_rounding=True,
        )
    return Failure(
        f"The search did not converge: the likelihood was still rising at {at}. Check that the "
        "model suits the data, or pass values near the maximum as start=.",
        is_explained=False,
    )


def for_want_of_digits(likelihood: LogLikelihood) -> str | None:
    """Values that almost agree look to the search like equal ones, yet they may have a maximum."""
    for symbol in likelihood.observations:
        column = likelihood.data.columns[symbol]
        if 0 < np.ptp(column) < _NARROW * abs(column).max():
            return (
                f"The values of {symbol} differ by only {np.ptp(column) / abs(column).max():.1g} "
                "of their size, so any maximum is lost in the rounding errors of the likelihood. "
                "Subtract a baseline and fit a model with a location and a scale, or fix a "
                "parameter."
            )
    return None


def _at_the_edge(likelihood: LogLikelihood, point: Array, basis: Array) -> Failure | None:
    steps = np.hstack([basis * 0.01 / len(likelihood.data), np.diag(1e-12 * abs(point))]).T
    for moved in (*(point + steps), *(point - steps)):
        inside = likelihood.inside(moved)
        if 0 < np.count_nonzero(inside) < len(inside):
            data, row = likelihood.data, int(np.argmin(inside))
            where = (
                f"as the end of the support closes in on {data.values_in(row, data.varying)} "
                f"({data.row(row)})"
            )
            return Failure(
                f"The likelihood has no regular maximum: it keeps rising {where}, and may be "
                "unbounded. Standard errors do not apply there. Fix the parameter that sets "
                "that end, or use more data.",
                spike=where,
            )
    return None


def _unbounded(likelihood: LogLikelihood, coordinates: Coordinates, climb: Climb) -> Failure | None:
    """The climb has come far in a logarithm, and the last stretch gained as much as ever."""
    for reach in (8, 4):
        earlier = [
            (value, u)
            for value, u in climb.path
            if (abs(climb.end - u) * (coordinates.limits > 0)).max() > reach
        ]
        if not earlier or climb.value - earlier[-1][0] < 0.2 * reach:
            return None
    where = f"as {_movements(likelihood, coordinates, earlier[-1][1], climb.end)}"
    return Failure(
        f"The likelihood is unbounded, as far as doubles can follow it: it keeps growing {where}. "
        "That happens when the model can match some values exactly, as when they are all equal. "
        "Use more varied data, or fix a parameter.",
        spike=where,
        may_be_rounding=True,
    )


def _unidentified(
    likelihood: LogLikelihood, coordinates: Coordinates, climb: Climb
) -> Failure | None:
    """Some direction changes no row's likelihood, even far from the maximum."""
    u = climb.path[0][1]
    point, basis = coordinates.to_params(u), coordinates.jacobian(u)
    if (first := likelihood.local(point, basis)) is None:
        return None
    sizes = np.sqrt(abs((outer := first.outer()).diagonal()))
    involved = sizes == 0
    if not involved.any():
        # A second pass resolves what the first, a sum of squares, leaves at rounding level.
        change = whitening(outer)
        if (second := likelihood.local(point, basis @ change)) is None:
            return None
        values, vectors = np.linalg.eigh(second.outer())
        axes = sizes[:, None] * change @ vectors
        is_flat = values < likelihood.least_information * (axes**2).sum(axis=0)
        flat = np.linalg.norm(axes[:, is_flat], axis=1)
        involved = flat > 1e-4 * flat.max()
    if not involved.any():
        return None
    names = listed(np.array(likelihood.parameters.names)[involved].tolist())
    apart = " separately" if involved.sum() > 1 else ""
    if len(likelihood.data) > 1 and likelihood.data.is_constant:
        return Failure(
            f"All the observations are equal, so they do not determine {names}{apart}. "
            "Use more varied data, or fix a parameter."
        )
    return Failure(
        f"The Hessian is singular: these data do not determine {names}{apart}. Fix a parameter, "
        "drop a covariate that repeats others, or use more varied data."
    )


def _on_the_boundary(
    likelihood: LogLikelihood, coordinates: Coordinates, climb: Climb
) -> Failure | None:
    """Parameters went on moving after the likelihood had all but levelled off."""
    gap = max(0.02, 1e-4 * likelihood.data.weights.sum())
    sides = _level_sides(likelihood, coordinates, climb, gap)
    before = np.where(sides, climb.end - _STRIDE * sides, climb.first_within(gap))
    has_run = _runaways(likelihood, coordinates, before, climb.end)
    if not has_run[coordinates.limits > 0].any():
        # A free parameter may only have been crossing an inflection.
        further = coordinates.to_params(climb.end + 10 * has_run * (climb.end - before))
        if not has_run.any() or likelihood.value(further) < climb.value - 5 * gap:
            return None
    movements = _movements(likelihood, coordinates, before, climb.end)
    remedy = (
        "A covariate may separate the outcomes perfectly, or a group may have no events. "
        'Then adjust="mean" or "median" may give a finite estimate. '
        if len(likelihood.data.varying) > 1
        else ""
    )
    return Failure(
        f"The optimum is on the boundary: the likelihood keeps rising as {movements}, so there "
        f"is no estimate with a standard error. {remedy}Fit the simpler model that this limit "
        "gives, or fix a parameter."
    )


def _level_sides(
    likelihood: LogLikelihood, coordinates: Coordinates, climb: Climb, gap: float
) -> Array:
    """For each logarithm, 1 or -1 if only that way may the likelihood stay level, and else 0.

    A climb that runs away stops or even turns back where the digits are lost.
    """

    def may_be_level(step: Array) -> int:
        point = coordinates.to_params(climb.end + step)
        error = likelihood.mean_error(point) * likelihood.data.weights.sum()
        return int(-2 * error < likelihood.value(point) - climb.value < gap)

    is_tried = (coordinates.limits > 0) & climb.has_stopped & likelihood.is_quick
    steps = np.diag(_STRIDE * is_tried)
    return np.array([x.any() and may_be_level(x) - may_be_level(-x) for x in steps], int)


def _runaways(
    likelihood: LogLikelihood, coordinates: Coordinates, before: Array, after: Array
) -> Array:
    """Which parameters moved far between two points."""
    has_grown = abs(after) > 1.5 * abs(before)
    if local := likelihood.local(coordinates.to_params(before), np.diag(after - before)):
        effects = np.sqrt(abs(local.hessian.diagonal()) + local.outer().diagonal())
        has_grown &= effects > 0.3
    return np.where(coordinates.limits > 0, abs(after - before) > 1.5, has_grown)


def _movements(
    likelihood: LogLikelihood, coordinates: Coordinates, before: Array, after: Array
) -> str:
    """Such as "sigma → 0 and nu → oo"."""
    has_run = _runaways(likelihood, coordinates, before, after)
    matrices = [piece.places for piece in coordinates.pieces if piece.shape]
    if any((has_run & (coordinates.limits > 0))[places].any() for places in matrices):
        has_run &= coordinates.limits > 0  # a matrix at the edge of its set drags the rest along
    places = np.flatnonzero(has_run).tolist()
    found = (coordinates.movement(place, after[place] > before[place]) for place in places)
    return listed(list(dict.fromkeys(found)))
