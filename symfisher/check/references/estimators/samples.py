"""Statistics checked on small samples, whose likelihood is maximised numerically."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import sympy as sp
from flint import arb, arb_mat

from symfisher.algebra.domain import Domain
from symfisher.check.effort import Effort, Field, Point, Unresolved, key
from symfisher.check.integrate.means import Density
from symfisher.check.numbers.lowering import field
from symfisher.check.numbers.tape import Outputs
from symfisher.check.points.sampler import Draw, Sampler
from symfisher.check.reference import Reference
from symfisher.check.references.estimators.convolution import Discretised
from symfisher.declare.records import Law
from symfisher.declare.statistics import mean

_MOST_STEPS = 40
_MOST_SAMPLES = 6


@dataclass(frozen=True)
class Sample:
    """A few observations, each with symbols of its own."""

    law: Law
    size: int = 9

    @cached_property
    def copies(self) -> list[dict[sp.Basic, sp.Basic]]:
        observed = self.law.support.symbols
        return [
            {x: sp.Symbol(f"{x.name}[{i}]", real=True) for x in observed} for i in range(self.size)
        ]

    @property
    def domain(self) -> Domain:
        return Domain(
            tuple(
                replace(variable.substituted(copy), symbol=copy[variable.symbol])
                for copy in self.copies
                for variable in self.law.support.variables
            )
        )

    def written_out(self, statistic: sp.Basic) -> sp.Basic:
        """The statistic with each mean as a sum over these observations."""
        return statistic.replace(
            mean, lambda term: sp.Add(*(term.xreplace(copy) for copy in self.copies)) / self.size
        )


@dataclass(frozen=True)
class AtMaximum(Reference):
    """The value of `expr` where the parameters maximise the likelihood of the sample."""

    sample: Sample
    expr: sp.Basic
    has_rivals: bool  # so that the climb must start from several places

    @property
    def route(self) -> str:
        return "numerical maximisation of the likelihood of a small sample"

    def field(self) -> Field:
        return field(self.expr)

    @cached_property
    def _likelihood(self) -> _Likelihood:
        return _Likelihood(self.sample.law)

    def seed(self, draw: Draw, effort: Effort) -> Point:
        likelihood, sampler = self._likelihood, self._likelihood.parameters
        for attempt in range(_MOST_SAMPLES):
            again = replace(draw, attempt=draw.attempt + 7 * attempt)
            point = sampler.draw(again, effort)
            data = likelihood.data(point, self.sample.size, again, effort)
            known = {name: value for name, value in point.items() if name not in likelihood.names}
            others = [sampler.draw(Draw(slot), effort, known) for slot in (0, 1) if self.has_rivals]
            tops = []
            for start in (point, *others):
                with suppress(Unresolved):
                    tops.append(likelihood.climbed(start, data, effort.finer(40)))
            if tops:
                observed = {
                    key(own): one[key(x)]
                    for copy, one in zip(self.sample.copies, data, strict=True)
                    for x, own in copy.items()
                }
                return max(tops, key=lambda top: top.height.mid()).point | observed
        raise Unresolved("no sample had a maximum inside the domain")


class _Place(NamedTuple):
    point: Point
    height: arb
    slopes: np.ndarray
    curvature: np.ndarray


class _Likelihood:
    def __init__(self, law: Law) -> None:
        density = Density(law)
        self._observed = [key(x) for x in law.support.symbols]
        has_quantiles = law.has_density and len(self._observed) == 1
        self._discrete = Discretised(law, law.support.symbols[0]) if has_quantiles else None
        self.names = [key(param) for param in law.params]
        self.parameters, self.support = Sampler(law.domain), Sampler(law.support)
        self._program = Outputs(density.tape, [density.node, *density.scores, *density.hessian])

    def data(self, point: Point, size: int, draw: Draw, effort: Effort) -> list[Point]:
        """Near the quantiles of the law if it has any, since such data tend to have a maximum."""
        if self._discrete is None:
            slots = (i * draw.attempt % 3 for i in range(size))
            draws = (
                Draw(slot, 31 * draw.attempt + 97 * draw.slot + i) for i, slot in enumerate(slots)
            )
            drawn = [self.support.draw(one, effort, point) for one in draws]
            return [{name: one[name] for name in self._observed} for one in drawn]
        places, weights = self._discrete.atoms(point, effort)
        jitter = np.random.default_rng([draw.slot, draw.attempt]).uniform(0.1, 0.9, size)
        picks = np.searchsorted(weights.cumsum(), (np.arange(size) + jitter) / size)
        return [{self._observed[0]: arb(place)} for place in places[picks]]

    def _place(self, point: Point, data: Sequence[Mapping], effort: Effort) -> _Place | None:
        points = [{**point, **one} for one in data]
        if not self.parameters.admits(point, effort):
            return None
        if not all(self.support.admits(one, effort) for one in points):
            return None
        rows = np.array([self._program(one, effort) for one in points], dtype=object)
        height, totals, size = (
            sum(map(arb.log, rows[:, 0]), arb(0)),
            rows.sum(axis=0),
            len(self.names),
        )
        if not all(value.is_finite() for value in (height, *totals)):
            return None
        curvature, (i, j) = np.empty((size, size), dtype=object), np.tril_indices(size)
        curvature[i, j] = curvature[j, i] = -totals[1 + size :]
        return _Place(point, height, totals[1 : 1 + size], curvature)

    def climbed(self, start: Point, data: Sequence[Mapping], effort: Effort) -> _Place:
        """Newton's method, damped wherever it would not climb."""
        place, damping = self._place(start, data, effort), 0.0
        for _ in range(_MOST_STEPS if place else 0):
            assert place is not None
            sizes = np.array([abs(place.point[name]) + 0.1 for name in self.names], dtype=object)
            scaled = (place.curvature * sizes * sizes[:, None]).astype(float)
            if not np.isfinite(scaled).all() or max(sizes) > 1e6:
                break
            extra = damping + max(0.0, -2 * np.linalg.eigvalsh(scaled)[0])
            matrix = arb_mat((place.curvature + np.diag(extra / sizes**2)).tolist())
            step = matrix.solve(arb_mat(place.slopes[:, None].tolist()), nonstop=True).entries()
            moved = {n: (place.point[n] + s).mid() for n, s in zip(self.names, step, strict=True)}
            trial = self._place(place.point | moved, data, effort)
            if trial is None or trial.height < place.height:
                damping = 6 * damping + 1
                continue
            if not extra and all(
                abs(s) < 1e-18 * size for s, size in zip(step, sizes, strict=True)
            ):
                return trial
            place, damping = trial, damping / 6 if damping > 0.1 else 0.0
        raise Unresolved("the likelihood has no maximum within reach")
