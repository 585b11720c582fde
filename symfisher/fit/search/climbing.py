"""From a start to wherever the likelihood stops rising."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from symfisher.fit.arrays import Array
from symfisher.fit.coordinates import Coordinates
from symfisher.fit.likelihoods.base import LogLikelihood

_ROUNDS, _STEPS = 25, 12
MANY_ENTRIES, _FEW_ROUNDS = 200, 4  # a step in so many costs too much for long climbs
_NO_GAIN = 1e-9
_FURTHEST = 60  # in a logarithm; a parameter that has gone so far is running away
_LEAST_CURVATURE = 0.05  # which keeps a unit step in a logarithm below e**4.5
_SHIFTS = np.r_[0, np.geomspace(1e-16, 1, 200)]  # of the curvature, to shorten a step


@dataclass(frozen=True)
class Climb:
    """The points that were passed, with their log-likelihoods.

    The columns of `basis` are steps in the parameters that change one observation's law by about
    one unit at the end.
    """

    path: list[tuple[float, Array]]
    basis: Array
    has_stopped: bool

    @property
    def value(self) -> float:
        return self.path[-1][0]

    @property
    def end(self) -> Array:
        return self.path[-1][1]

    def first_within(self, gap: float) -> Array:
        return next(u for value, u in self.path if value >= self.value - gap)


def whitening(matrix: Array, floor: float = 1e-15) -> Array:
    """A basis in which the symmetric matrix has only the eigenvalues 1 and -1."""
    sizes = np.sqrt(abs(matrix.diagonal()))
    sizes = np.where(sizes > 0, sizes, 1)
    values, vectors = np.linalg.eigh(matrix / sizes / sizes[:, None])
    return vectors / np.sqrt(np.maximum(abs(values), floor)) / sizes[:, None]


def climbed(likelihood: LogLikelihood, coordinates: Coordinates, start: Array) -> Climb | None:
    """Rounds of trust-region steps, each in the units that suit the point where it begins."""
    path = [(likelihood.value(coordinates.to_params(start)), start)]
    basis, has_stopped = None, False
    for _ in range(_FEW_ROUNDS if len(start) > MANY_ENTRIES else _ROUNDS):
        before, u = path[-1]
        if not np.isfinite(before) or (units := _units(likelihood, coordinates, u, basis)) is None:
            break
        basis = units
        is_level = _round(likelihood, coordinates, basis, path, 1e6)
        if not is_level and path[-1][0] == before:  # every step may have been too long
            is_level = _round(likelihood, coordinates, basis, path, 1e-2)
        if has_stopped := is_level or path[-1][0] - before < _NO_GAIN:
            break
        if (abs(path[-1][1] - start) * (coordinates.limits > 0)).max() > _FURTHEST:
            break
    if basis is None:
        return None
    return Climb(path, coordinates.jacobian(path[-1][1]) @ basis, has_stopped)


def _units(
    likelihood: LogLikelihood, coordinates: Coordinates, u: Array, basis: Array | None
) -> Array | None:
    """Whiten the sum of two estimates of the information, since either alone can vanish."""
    point, jacobian = coordinates.to_params(u), coordinates.jacobian(u)
    total = likelihood.data.weights.sum()
    for _ in range(2 if basis is None else 1):
        basis = np.eye(len(u)) if basis is None else basis
        if (local := likelihood.local(point, jacobian @ basis)) is None:
            return None
        if not np.isfinite(outer := local.outer()).all():
            return None
        sizes = np.sqrt(abs(local.hessian.diagonal()) + abs(outer.diagonal()))
        sizes = np.where(sizes > 0, sizes, 1)
        values, vectors = np.linalg.eigh(local.hessian / sizes / sizes[:, None])
        vectors *= sizes[:, None]
        logs = basis[coordinates.limits > 0]
        metric = ((vectors * abs(values)) @ vectors.T + outer) / (2 * total)
        metric += _LEAST_CURVATURE * logs.T @ logs
        if not np.isfinite(metric).all():
            return None
        basis = basis @ whitening(metric)
    return basis


def _round(
    likelihood: LogLikelihood,
    coordinates: Coordinates,
    basis: Array,
    path: list[tuple[float, Array]],
    longest: float,
) -> bool:
    """Extend the path, and say whether the slope has vanished."""
    total = likelihood.data.weights.sum()

    def quadratic(u: Array) -> tuple[Array, Array] | None:
        """The slope and minus the Hessian, for each observation."""
        local = likelihood.local(coordinates.to_params(u), coordinates.jacobian(u) @ basis)
        if local is None:
            return None
        curvature = -local.hessian / total
        return (local.gradient / total, curvature) if abs(curvature).max() < 1e100 else None

    if (first := quadratic(path[-1][1])) is None:
        return True
    slope, curvature = first
    newton = np.linalg.norm(slope) ** 3 / (slope @ curvature @ slope)
    radius = min(max(1, np.nan_to_num(newton)), longest)
    for count in range(_STEPS):
        if np.linalg.norm(slope) < 1e-7 / np.sqrt(total):
            return count < 3
        step, (height, u) = _best_step(slope, curvature, radius), path[-1]
        promise, u = total * (slope - curvature @ step / 2) @ step, u + basis @ step
        value, length = likelihood.value(coordinates.to_params(u)), np.linalg.norm(step)
        if found := value >= height and quadratic(u):
            path.append((value, u))
            slope, curvature = found
        if not found or value - height < promise / 4:
            radius = length / 4
        elif value - height > 3 * promise / 4 and length > 0.8 * radius:
            radius *= 2
    return False


def _best_step(slope: Array, curvature: Array, radius: float) -> Array:
    """The highest point of the quadratic within about this radius."""
    values, vectors = np.linalg.eigh(curvature)
    slope = vectors.T @ slope
    shifts = _SHIFTS * np.linalg.norm(slope) / radius
    steps = slope / (values - min(values[0], 0) + shifts[:, None])
    step = steps[np.argmax(np.linalg.norm(steps, axis=1) <= 1.01 * radius)]
    if values[0] < 0:  # the quadratic rises without end along this axis
        step[0] = np.copysign(np.sqrt(abs(radius**2 - step[1:] @ step[1:])), slope[0])
    return vectors @ step


def without_slopes(likelihood: LogLikelihood, point: Array, basis: Array) -> Array | None:
    """The maximum near a point, by the simplex method, for a likelihood with corners."""
    from scipy.optimize import minimize

    size, rng = len(point), np.random.default_rng(0)
    basis = basis / np.sqrt(likelihood.data.weights.sum())
    for _ in range(_ROUNDS):
        height = likelihood.value(point)
        # A simplex collapses along a ridge, so it starts again in a new direction.
        corners = np.vstack([np.zeros(size), np.linalg.qr(rng.normal(size=(size, size)))[0]])
        outcome = minimize(
            lambda step, origin: -likelihood.value(origin + basis @ step),
            np.zeros(size),
            args=(point,),
            method="Nelder-Mead",
            options={"initial_simplex": corners, "xatol": 1e-7, "fatol": np.inf, "adaptive": True},
        )
        point = point + basis @ outcome.x
        if -outcome.fun - height < _NO_GAIN:
            return point
    return None
