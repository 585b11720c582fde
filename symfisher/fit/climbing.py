"""From a start to wherever the likelihood stops rising."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from symfisher.fit.coordinates import Coordinates
from symfisher.fit.likelihood import Likelihood

_ROUNDS, _STEPS = 25, 12
_NO_GAIN = 1e-9
_FURTHEST = 60  # in a logarithm; a parameter that has gone so far is running away
_LEAST_CURVATURE = 0.05  # which keeps a unit step in a logarithm below e**4.5


@dataclass(frozen=True)
class Climb:
    """The points that were passed, with their log-likelihoods.

    The columns of `basis` are steps in the parameters that change one observation's law by about
    one unit at the end.
    """

    path: list[tuple[float, Any]]
    basis: Any
    has_stopped: bool

    @property
    def value(self) -> float:
        return self.path[-1][0]

    @property
    def end(self) -> Any:
        return self.path[-1][1]

    def first_within(self, gap: float) -> Any:
        return next(u for value, u in self.path if value >= self.value - gap)


def whitening(matrix: Any, floor: float = 1e-15) -> Any:
    """A basis in which the symmetric matrix has only the eigenvalues 1 and -1."""
    sizes = np.sqrt(abs(matrix.diagonal()))
    sizes = np.where(sizes > 0, sizes, 1)
    values, vectors = np.linalg.eigh(matrix / sizes / sizes[:, None])
    return vectors / np.sqrt(np.maximum(abs(values), floor)) / sizes[:, None]


def climbed(likelihood: Likelihood, coordinates: Coordinates, start: Any) -> Climb | None:
    """Rounds of trust-region steps, each in the units that suit the point where it begins."""
    path = [(likelihood.value(coordinates.to_params(start)), start)]
    basis, has_stopped = None, False
    for _ in range(_ROUNDS):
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


def _units(likelihood: Likelihood, coordinates: Coordinates, u: Any, basis: Any) -> Any:
    """Whiten the sum of two estimates of the information, since either alone can vanish."""
    point, jacobian = coordinates.to_params(u), coordinates.jacobian(u)
    total = likelihood.data.weights.sum()
    for _ in range(2 if basis is None else 1):
        basis = np.eye(len(u)) if basis is None else basis
        if (local := likelihood.local(point, jacobian @ basis)) is None:
            return None
        sizes = np.sqrt(abs(local.hessian.diagonal()) + local.outer.diagonal())
        sizes = np.where(sizes > 0, sizes, 1)
        values, vectors = np.linalg.eigh(local.hessian / sizes / sizes[:, None])
        vectors *= sizes[:, None]
        logs = basis[coordinates.limits > 0]
        metric = ((vectors * abs(values)) @ vectors.T + local.outer) / (2 * total)
        metric += _LEAST_CURVATURE * logs.T @ logs
        if not np.isfinite(metric).all():
            return None
        basis = basis @ whitening(metric)
    return basis


def _round(
    likelihood: Likelihood,
    coordinates: Coordinates,
    basis: Any,
    path: list[tuple[float, Any]],
    longest: float,
) -> bool:
    """Extend the path, and say whether the slope has vanished."""
    from scipy.optimize import minimize

    total, size, (height, origin) = likelihood.data.weights.sum(), len(basis), path[-1]

    @lru_cache(maxsize=2)
    def descent(*step: float) -> tuple[float, Any, Any]:
        u = origin + basis @ step
        point = coordinates.to_params(u)
        value = likelihood.value(point)
        # A step that goes down is refused, whatever the derivatives are there.
        if value >= path[-1][0] and (
            local := likelihood.local(point, coordinates.jacobian(u) @ basis)
        ):
            hessian = local.hessian + basis.T @ coordinates.bending(u, local.score) @ basis
            if abs(hessian).max() < 1e100 * total:
                path.append((value, u))
                return (height - value) / total, -local.gradient / total, -hessian / total
        return np.inf, np.zeros(size), np.eye(size)

    _, slope, curvature = descent(*np.zeros(size))
    newton = np.linalg.norm(slope) ** 3 / (slope @ curvature @ slope)
    # Where rounding has ruined the Hessian, SciPy can run out of tries before it has any step.
    with suppress(UnboundLocalError):
        outcome = minimize(
            lambda step: descent(*step)[0],
            np.zeros(size),
            jac=lambda step: descent(*step)[1],
            hess=lambda step: descent(*step)[2],
            method="trust-exact",
            options={
                "initial_trust_radius": min(max(1, np.nan_to_num(newton)), longest),
                "max_trust_radius": 1e12,
                "maxiter": _STEPS,
                "gtol": 1e-7 / np.sqrt(total),
            },
        )
        return bool(outcome.success and outcome.nit < 3)
    return False


def without_slopes(likelihood: Likelihood, point: Any, basis: Any) -> Any:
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
