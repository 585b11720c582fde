"""References for Rényi's divergence between laws of scalars."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.check.effort import Divergent, Effort, Point, Refuted
from symfisher.check.numbers.lowering import evaluate
from symfisher.check.points.sampler import DomainSampler, Draw
from symfisher.check.reference import Reference
from symfisher.result import Result


@dataclass(frozen=True)
class OfAffinity(Reference):
    """`affinity` is the mean of the ratio of the densities, to the power of the order less 1.

    `limit` holds the formula for the order 1 with its reference, if that is written apart.
    """

    affinity: Reference
    order: sp.Expr
    limit: tuple[tuple[Result, Reference], ...] = ()

    def premises(self) -> tuple[tuple[Result, Reference], ...]:
        return self.limit

    @property
    def route(self) -> str:
        return self.affinity.route

    def sources(self) -> tuple[sp.Basic, ...]:
        return self.affinity.sources()

    def total(self) -> Reference | None:
        return replace(self, limit=())

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        mean = self.affinity.value(point, effort)[0, 0]
        if mean.is_zero():
            raise Divergent("the two supports do not meet")
        return np.array([[mean.log() / evaluate(self.order - 1, point, effort)]])


@dataclass(frozen=True)
class OfProportion(Reference):
    """If f^r g^(1 - r) is a multiple of a third law of the family, that multiple is its mass."""

    likelihoods: tuple[sp.Expr, sp.Expr, sp.Expr]
    support: Domain
    order: sp.Expr
    route = "the likelihoods at several observations, where f^r g^(1 - r) is a multiple of one"

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        order, sampler, found = evaluate(self.order, point, effort), DomainSampler(self.support), []
        for slot in range(3):
            place = point | sampler.draw(Draw(slot), effort, point)
            f, g, h = (evaluate(x, place, effort).log() for x in self.likelihoods)
            found.append((order * f + (1 - order) * g - h) / (order - 1))
        if any(abs(x - found[0]) > effort.tolerance * abs(found[0]) for x in found[1:]):
            raise Refuted("the product of the two densities is no multiple of the third")
        return np.array([found[:1]])
