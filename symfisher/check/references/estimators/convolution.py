"""The law of a sum of n terms, by numerical convolution of weighted points.

After each convolution the points are thinned to the Gauss rule of their own law.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count
from typing import NamedTuple

import numpy as np
import sympy as sp
from flint import arb

from symfisher.check.effort import Effort, Point, Unresolved, key, widened
from symfisher.check.integrate.line import MappedLine, sample
from symfisher.check.integrate.means import Density
from symfisher.check.integrate.quadrature import Integrand, find_peak
from symfisher.check.integrate.series import find_mode
from symfisher.check.numbers.lowering import field
from symfisher.check.reference import Reference
from symfisher.check.references.estimators.moments import Sampled, repeated
from symfisher.declare.records import Law

_MOST_BITS = 64  # beyond this a check asks for more than doubles hold
_MOST_COUNTS = 4000


class _Atoms(NamedTuple):
    places: np.ndarray
    weights: np.ndarray


class _Grain(NamedTuple):
    step: float
    reach: float
    lightest: float
    points: int


_ROUGH = _Grain(1 / 12, 30, 1e-5, 0)
_COARSE, _FINE = _Grain(1 / 16, 150, 1e-90, 72), _Grain(1 / 24, 220, 1e-130, 104)


class Discretised:
    """The law of a function of one observed variable, as weighted points."""

    def __init__(self, law: Law, term: sp.Expr) -> None:
        density = Density(law)
        self._point_masses = density.at_point_masses([density.node, density.lower(term)])
        # The absolute value makes the region cut at the zeros of the term.
        self._region = density.region(
            [density.lower(e) for e in (term, sp.Abs(term, evaluate=False))]
        )

    def atoms(self, point: Point, effort: Effort, grain: _Grain = _ROUGH) -> _Atoms:
        region = self._region
        line, integrand = region.line(point, effort)[0], region.integrand(point, effort)
        if region.axis.integer:
            pairs = list(_counts(integrand, line, grain, effort))
        else:
            pieces = line.split(region.cuts(region.switches, line, point, effort))
            pairs = [pair for piece in pieces for pair in _nodes(integrand, piece, grain, effort)]
        pairs += [(float(x), float(mass)) for mass, x in self._point_masses(point, effort)]
        if not pairs:
            raise Unresolved("the mass was not found")
        places, weights = np.array(sorted(pairs)).T
        return _Atoms(places, weights / weights.sum())


@dataclass(frozen=True)
class ByConvolution(Reference):
    """For a function of one sample mean, of one observed variable that has a density."""

    sampled: Sampled
    central: bool
    route = "numerical convolution of the law of one observation"

    @cached_property
    def _one(self) -> Discretised:
        return Discretised(self.sampled.law, *self.sampled.terms)

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        if effort.bits > _MOST_BITS:
            raise Unresolved("the convolution is in double precision")
        with np.errstate(all="ignore"):
            coarse, fine = (self._moment(grain, point, effort) for grain in (_COARSE, _FINE))
        errors = 10 * abs(fine - coarse) + 2e-13 * abs(fine)
        if not (errors < 1e-5 * abs(fine) + 1e-12).all():
            raise Unresolved("the convolution did not converge")
        return widened(fine, errors)

    def _moment(self, grain: _Grain, point: Point, effort: Effort) -> np.ndarray:
        (symbol,), function = self.sampled.symbols, field(self.sampled.function)
        n = int(point[key(self.sampled.n)].unique_fmpz())
        effort.budget.spend(100 * grain.points * n.bit_length())
        one = _thinned(self._one.atoms(point, effort, grain), grain.points)
        law = repeated(partial(_added, grain.points), one, n)
        means = ({**point, key(symbol): arb(place) / n} for place in law.places)
        values = np.array([function(mean, effort)[:, 0] for mean in means])
        shares = np.array([arb(weight) for weight in law.weights], dtype=object)
        centre = shares @ values
        return (values - centre).T * shares @ (values - centre) if self.central else centre[:, None]


def _atom(values: list[arb], width: arb | float) -> tuple[float, float]:
    mass, total, _ = values
    return (float(total / mass), float(mass * width)) if mass > 0 else (0.0, 0.0)


def _counts(
    integrand: Integrand, line: MappedLine, grain: _Grain, effort: Effort
) -> Iterator[tuple[float, float]]:
    first, last = line.bounds
    mode = find_mode(integrand, first, last, min(max(0, first), last))
    for start, side in ((mode, 1), (mode - 1, -1)):
        for k in count(start, side):
            if abs(k - mode) > _MOST_COUNTS:
                raise Unresolved("the counts spread too far")
            if not first <= k <= last:
                break
            atom = _atom(integrand.values(arb(k)), 1)
            if atom[1] < grain.lightest:
                break
            yield atom


def _nodes(
    integrand: Integrand, line: MappedLine, grain: _Grain, effort: Effort
) -> Iterator[tuple[float, float]]:
    """The trapezoid rule in t, where the line's coordinate is linear in sinh t."""
    peak = find_peak(integrand.weight, line, 0.0371)
    width = peak.width if line.is_whole else min(peak.width, 1.0)
    for start, side in ((0, 1), (-1, -1)):
        for k in count(start, side):
            stretch, rate = arb(k * grain.step).sinh_cosh()
            if abs(stretch * (1 if line.is_whole else width)) > grain.reach:
                break
            u = peak.centre + width * stretch
            end, offset, slope = (arb, u, arb(1)) if line.is_whole else line.place(u)
            values = sample(integrand.values, end, offset, arb(grain.lightest), effort.finer(30))
            atom = _atom(values, slope * width * rate * grain.step)
            if atom[1] < grain.lightest:
                break
            yield atom


def _added(points: int, left: _Atoms, right: _Atoms) -> _Atoms:
    places = np.add.outer(left.places, right.places).ravel()
    return _thinned(_Atoms(places, np.outer(left.weights, right.weights).ravel()), points)


def _thinned(atoms: _Atoms, points: int) -> _Atoms:
    """The Gauss rule, in the logarithm if that exists, since a reciprocal is smooth there."""
    kept = atoms.weights > 1e-280
    places, owners = np.unique(atoms.places[kept], return_inverse=True)
    weights = np.bincount(owners, atoms.weights[kept])
    if not (len(places) and np.isfinite(places).all()):
        raise Unresolved("the term has no value at some observation")
    if len(places) <= 2 * points:
        return _Atoms(places, weights)
    if places[0] <= 0:
        return _gauss_rule(places, weights, points)
    unit = places[weights.argmax()]
    rule = _gauss_rule(np.log(places / unit), weights, points)
    return _Atoms(unit * np.exp(rule.places), rule.weights)


def _gauss_rule(places: np.ndarray, weights: np.ndarray, points: int) -> _Atoms:
    from scipy.linalg import eigh_tridiagonal

    centres, links = np.zeros(points), np.zeros(points + 1)
    before, now = np.zeros_like(weights), np.sqrt(weights / weights.sum())
    for k in range(points):
        following = places * now - links[k] * before
        centres[k] = (following * now).sum()
        following -= centres[k] * now
        links[k + 1] = np.sqrt((following**2).sum())
        before, now = now, following / links[k + 1]
    if not np.isfinite(centres).all():
        raise Unresolved("the convolution broke down")
    nodes, vectors = eigh_tridiagonal(centres, links[1:-1], lapack_driver="stev")
    # A tiny first component is noise, so it is scaled from the largest by the recurrence.
    values = [np.zeros(points), np.ones(points)]
    for k in range(points - 1):
        values.append(((nodes - centres[k]) * values[-1] - links[k] * values[-2]) / links[k + 1])
    largest = abs(vectors).argmax(axis=0), np.arange(points)
    rescaled = np.nan_to_num((vectors[largest] / np.array(values[1:])[largest]) ** 2)
    return _Atoms(
        nodes, np.where(abs(vectors[0]) > 1e-6, vectors[0] ** 2, np.minimum(rescaled, 2e-12))
    )
