"""A Gaussian vector in numbers: its information, the rank of that, and its covariance."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp
from flint import arb, arb_mat, ctx

from symfisher.algebra.matrix.moments import Moments
from symfisher.check.effort import (
    Budget,
    Effort,
    Exhausted,
    Point,
    Refuted,
    Unresolved,
    at,
    key,
    tentative,
)
from symfisher.check.numbers.derivatives import jacobian
from symfisher.check.numbers.lowering import outputs_of
from symfisher.check.numbers.matrices import has_negative_direction, is_definite, largest
from symfisher.check.points.results import ResultSampler
from symfisher.check.points.sampler import Draw
from symfisher.check.reference import Reference
from symfisher.errors import DeclarationError
from symfisher.result import Result

_WORK, _NEGLIGIBLE, _SPARE_ENTRIES = 3e6, 1e-24, 4


@dataclass(frozen=True)
class GaussianInformation(Reference):
    """In an exponential family it is the slopes of the canonical parameter times those of the mean.

    A complex vector is taken as the real one of its two parts.
    """

    moments: Moments
    params: tuple[sp.Basic, ...]
    route = "finite differences of the canonical and the mean parameters"

    @property
    def is_variance(self) -> bool:
        return True

    def sources(self) -> tuple[sp.Basic, ...]:
        return tuple(self._real.written)

    @cached_property
    def _real(self) -> Moments:
        return self.moments.as_real()

    def moments_at(self, point: Point, effort: Effort) -> list[arb_mat]:
        return outputs_of(self.sources()).real(point, effort)

    def _both(self, point: Point, effort: Effort) -> np.ndarray:
        mean, cov = self.moments_at(point, effort)
        effort.budget.spend(cov.nrows() ** 3 + 20 * cov.nrows() ** 2)
        precision = cov.inv(nonstop=True)
        found = (precision * mean, precision / -2, mean, cov + mean * mean.transpose())
        return np.array([x for matrix in found for x in matrix.entries()], dtype=object)

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        if not is_definite(cov := self.moments_at(point, effort)[1]):
            kind = Refuted if has_negative_direction(cov) else Unresolved
            raise kind("the covariance is not positive definite")
        slopes = jacobian(self._both, list(map(key, self.params)), point, effort)
        canonical, mean = (arb_mat(half.tolist()) for half in np.split(slopes, 2))
        return np.array((canonical.transpose() * mean).tolist(), dtype=object)

    def require_hermitian(self, blank: Result, shown: str) -> None:
        """`blank` gives the domain. The real form is symmetric if the covariance is Hermitian."""
        sampler = ResultSampler(blank, self.sources())
        for slot in range(4):
            with tentative(_effort()) as effort:
                point = sampler.draw(Draw(slot, size=3), effort)
                cov = self.moments_at(point, effort)[1]
                if largest(cov - cov.transpose()) > largest(cov) * _NEGLIGIBLE:
                    kind, mark = (
                        ("Hermitian", "H") if self.moments.is_complex else ("symmetric", "T")
                    )
                    raise DeclarationError(
                        f"The covariance {shown} is not {kind}{at(point)}. It must equal its own "
                        f".{mark}, as a*a.{mark} does. Check its entries."
                    )

    def has_point(self, information: Result) -> bool:
        """Whether the conditions of the information hold anywhere that is tried."""
        sampler = ResultSampler(information, self.sources())
        for slot in range(3):
            with suppress(Unresolved), ctx.workprec(_effort().precision):
                with suppress(Exhausted):  # which says nothing against it
                    sampler.draw(Draw(slot), _effort())
                return True
        return False

    def rank_and_least_sizes(self, information: Result) -> tuple[int, dict[sp.Basic, int]]:
        """The rank at a generic point, and the value that each size needs for it.

        Where the numerics find no point, nothing is held against a full rank.
        """
        sampler, count = ResultSampler(information, self.sources()), len(self.params)

        def rank_at(known: Point) -> int | None:
            found: list[int] = []
            for slot in (2, 3):
                with tentative(_effort()) as effort:
                    point = sampler.draw(Draw(slot, size=3), effort, known)
                    found.append(_rank(self.value(point, effort)))
                if count in found:
                    break
            return max(found, default=None)

        ranks: dict[sp.Basic, list[int | None]] = {x: [] for x in self.moments.size.free_symbols}
        for size, seen in ranks.items():
            while len(seen) < count + _SPARE_ENTRIES and count not in seen:
                seen.append(rank_at({key(size): arb(len(seen) + 1)}))
        every = [x for seen in ranks.values() for x in seen] if ranks else [rank_at({})]
        rank = max((x for x in every if x is not None), default=count)
        return rank, {
            size: 1
            + max((k for k, x in enumerate(seen, 1) if x is not None and x < rank), default=0)
            for size, seen in ranks.items()
        }


def _effort() -> Effort:
    return Effort(128, 256, False, Budget(_WORK))


def _rank(matrix: np.ndarray) -> int:
    """By symmetric elimination, in which what is left of a dependent row is rounding."""
    sizes, rank = matrix.diagonal().copy(), 0
    floor = max(abs(x).upper() for x in sizes) * _NEGLIGIBLE**2
    for k, size in enumerate(sizes):
        if size > floor and matrix[k, k] > size * _NEGLIGIBLE:
            matrix, rank = matrix - matrix[:, [k]] * (matrix[[k]] / matrix[k, k]), rank + 1
    return rank
