"""What results about the sample means of vectors and matrices should be."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp
from flint import arb

from symfisher.check.effort import Effort, Field, Point, key
from symfisher.check.numbers.lowering import evaluate, field
from symfisher.check.numbers.rows import Direction, Rows, as_rows, unstacked
from symfisher.check.reference import Tensor
from symfisher.check.references.estimators.samples import SmallSample
from symfisher.check.references.kernels import OfKernel


@dataclass(frozen=True)
class OfMeans(Tensor):
    """The mean, or for order 2 the covariance, of `functions` of the sample means `averages`.

    `mean` and `covariance` belong to the averaged terms times `scales`, for one of `count`
    observations. With `is_about_zero`, order 2 is the second moment. A function is only claimed to
    be affine, or quadratic for `degree` 2, so it is also taken away from the means, where any other
    would differ.
    """

    functions: tuple[sp.Basic, ...]
    outputs: Rows
    averages: Rows
    scales: tuple[sp.Expr, ...]
    mean: Tensor
    covariance: Tensor
    count: sp.Expr
    degree: int
    order: int = 1
    is_about_zero: bool = False

    @property
    def route(self) -> str:
        return f"{self.mean.route}, then numerical derivatives of the statistic"

    @property
    def is_variance(self) -> bool:
        return self.order == 2

    def sources(self) -> tuple[sp.Basic, ...]:
        return (*self.mean.sources(), *self.functions)

    def rows(self) -> Rows:
        return self.outputs

    def along(self, point: Point, ways: Sequence[Direction], effort: Effort) -> np.ndarray:
        rows, weights, functions = self.averages, as_rows(ways), field(self.functions)
        units = rows.units(point, effort)
        # An entry is the value on its unit over that unit's squared length and its scale.
        scaled = [[x * float(c) for x, c in zip(u, self.scales, strict=True)] for u in units]
        lengths = (as_rows(units) * as_rows(scaled)).sum(axis=1)[:, None]
        centre = as_rows(units).T @ (self.mean.whole(point, effort.finer(32)) / lengths)
        count = evaluate(self.count, point, effort)
        zero, at, afar = (rows.placed(point, (centre * k).flat, effort) for k in range(3))

        def mean(row: np.ndarray) -> np.ndarray:
            def value(near: Point, finer: Effort) -> np.ndarray:
                return row[None] @ functions(near, finer)

            if self.degree == 1:
                return (value(zero, effort) + value(afar, effort))[0] / 2
            bends = rows.hessian(value, afar if self.degree == 2 else at, units, effort)
            return value(at, effort)[0] + (bends * spread).sum() / (2 * count)

        means = np.zeros((len(weights), 1), dtype=object)
        if self.order == 1 or self.is_about_zero:
            if self.degree > 1:
                spread = self.covariance.whole(point, effort) / (lengths @ lengths.T)
            means = np.array(list(map(mean, weights)), dtype=object)
        if self.order == 1:
            return means
        slopes = weights @ rows.slopes(functions, at, units, effort.finer(32)) / lengths.T
        zeros = self.covariance.rows().zeros(point, effort)
        moves = [unstacked(row, zeros) for row in slopes @ as_rows(units)]
        return self.covariance.along(point, moves, effort) / count + means @ means.T


@dataclass(frozen=True)
class LocalMaximum(OfKernel):
    """At the formula's values of `params`, a sample's likelihood is level and curves downwards."""

    sample: SmallSample
    params: tuple[sp.Basic, ...]
    route = "finite differences of the likelihood of a small sample"

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        return np.array([[arb(1)], [arb(1)]])

    def measured(self, formula: Field, point: Point, effort: Effort) -> np.ndarray:
        point = Rows.of(self.params).placed(point, formula(point, effort).T.flat, effort)
        rows = self.family.own
        ways = rows.probes(point, effort)[0]
        slopes = rows.slopes(self._log_likelihood, point, ways, effort).ravel()
        bends = rows.hessian(self._log_likelihood, point, ways, effort).diagonal()
        pairs = zip(slopes, bends, strict=True)
        return np.array([[arb(0) if b > 0 else 1 + s / (-b).sqrt()] for s, b in pairs])

    def _log_likelihood(self, point: Point, effort: Effort) -> np.ndarray:
        seen = ({key(x): point[key(y)] for x, y in c.items()} for c in self.sample.copies)
        return np.sum([self.log_density(point | one, effort) for one in seen], axis=0)
