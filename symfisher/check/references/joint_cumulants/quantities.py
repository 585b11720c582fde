"""What is made of joint cumulants, in numbers, by the formulas as their authors state them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import sympy as sp
from flint import arb

from symfisher.algebra.indices import Index
from symfisher.check.effort import Effort, Field, Point
from symfisher.check.numbers.lattice import derivatives
from symfisher.check.numbers.lowering import evaluate
from symfisher.check.numbers.matrices import inverse
from symfisher.check.numbers.results import field_with_roots
from symfisher.check.numbers.rows import Direction, Rows, free_entries
from symfisher.check.reference import Reference, Tensor
from symfisher.check.references.joint_cumulants.tables import Table
from symfisher.result import Result

_SPARE_BITS = 24  # for what the inverse and the sums lose of the digits of a quadrature


def _contract(pattern: str, *arrays: np.ndarray) -> np.ndarray:
    """As `einsum`, two arrays at a time from the left. Letters that are left keep their order."""
    first, *others = zip(pattern.split(","), arrays, strict=True)

    def both(left: tuple[str, np.ndarray], right: tuple[str, np.ndarray]) -> tuple[str, np.ndarray]:
        shared = [x for x in left[0] if x in right[0]]
        mine, theirs = ([own.index(x) for x in shared] for own, _ in (left, right))
        kept = "".join(x for x in left[0] + right[0] if x not in shared)
        return kept, np.tensordot(left[1], right[1], (mine, theirs))

    return reduce(both, others, first)[1]


def _turned(array: np.ndarray, letters: str, wanted: str) -> np.ndarray:
    return array.transpose([letters.index(x) for x in wanted])


def _scalar(value: np.ndarray | arb) -> np.ndarray:
    return np.array(value, dtype=object).reshape(1, 1)


@dataclass(frozen=True)
class OfTable(Reference):
    table: Table
    then = ", then sums in numbers"

    @property
    def route(self) -> str:
        return self.table.route + self.then

    def sources(self) -> tuple[sp.Basic, ...]:
        return self.table.sources()

    def premises(self) -> tuple[tuple[Result, Reference], ...]:
        return self.table.premises()

    def measured(self, formula: Field, point: Point, effort: Effort) -> np.ndarray:
        return super().measured(formula, point, effort.finer(_SPARE_BITS))

    def cumulants(self, patterns: str, point: Point, effort: Effort) -> list[np.ndarray]:
        found = self.table.tensors(point, effort.finer(_SPARE_BITS))
        return [found[Index.read(pattern)] for pattern in patterns.split()]


@dataclass(frozen=True)
class Along(OfTable):
    """The table's one shape, with each slot along a scalar, an entry, or a whole vector."""

    slots: tuple[sp.Basic, ...]
    then = ""

    def measured(self, formula: Field, point: Point, effort: Effort) -> np.ndarray:
        return formula(point, effort).reshape(-1, 1)

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        (found,) = self.table.tensors(point, effort.finer(_SPARE_BITS)).values()
        for slot in self.slots:
            slopes = derivatives(field_with_roots(slot), self.table.own, point, effort, 1)[1]
            found = np.tensordot(found, slopes, (0, 1))
        return found.reshape(-1, 1)


@dataclass(frozen=True)
class Bias(OfTable):
    """That of Cox and Snell, for one observation, with the curvature of the targets."""

    targets: tuple[sp.Basic, ...]

    def sources(self) -> tuple[sp.Basic, ...]:
        return (*found, *self.targets) if (found := self.table.sources()) else ()

    def measured(self, formula: Field, point: Point, effort: Effort) -> np.ndarray:
        return super().measured(formula, point, effort).T.reshape(-1, 1)

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        scores, mixed, third = self.cumulants("r,s rs,t rst", point, effort)
        V, targets = inverse(scores), field_with_roots(self.targets)
        shift = _contract("rtu,tu,rs", mixed + third / 2, V, V)
        _, slopes, bends = derivatives(targets, self.table.own, point, effort, 2)
        return (slopes @ shift + _contract("grs,rs", bends, V) / 2).reshape(-1, 1)


@dataclass(frozen=True)
class Adjustment(OfTable, Tensor):
    """Firth's, or that for the median, in the cumulants of three scores that their papers use."""

    is_median: bool
    order = 1

    def rows(self) -> Rows:
        return Rows(self.table.own.coordinates, "symmetrized")

    def along(self, point: Point, ways: Sequence[Direction], effort: Effort) -> np.ndarray:
        scores, mixed, third = self.cumulants("r,s rs,t rst", point, effort)
        V, skew = inverse(scores), _skewness(mixed, third)
        found = _contract("rst,rs", skew + mixed, V) / 2
        if self.is_median:
            moves = (_contract("rst,r,s,t", skew / 3 + mixed / 2, v, v, v) for v in V)
            found = found - scores @ (np.array([x.item() for x in moves]) / V.diagonal())
        return free_entries(ways, self.table.own.coordinates) @ found.reshape(-1, 1)


def _skewness(mixed: np.ndarray, third: np.ndarray) -> np.ndarray:
    return -third - mixed - _turned(mixed, "rts", "rst") - _turned(mixed, "str", "rst")


@dataclass(frozen=True)
class Bartlett(OfTable):
    """Lawley's sums. The hypothesis gives values to `tested`, which are linear."""

    tested: tuple[sp.Basic, ...]

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        patterns = "r,s rs,t rst rstu rst,u rs;tu"
        scores, mixed, k3, k4, once, twice = self.cumulants(patterns, point, effort)
        effort.budget.spend(20 * k4.size)
        # The slopes of the means: of ℓ_rs in t, of ℓ_rst in u, and of ℓ_rs in t and u.
        d2, d3 = k3 + mixed, k4 + once
        dd2 = k4 + once + _turned(once, "rsut", "rstu") + twice

        def lawley(V: np.ndarray) -> np.ndarray:
            quartic = k4 / 4 - d3 + _turned(dd2, "rtsu", "rstu")
            terms = (
                ("rtv", k3, "suw", k3 / 6),
                ("rtv", k3, "swu", -d2),
                ("rtu", k3, "svw", k3 / 4),
                ("rtu", k3, "swv", -d2),
                ("rtv", d2, "swu", d2),
                ("rtu", d2, "swv", d2),
            )
            sextic = (_contract(f"{a},rs,tu,vw,{b}", x, V, V, V, y) for a, x, b, y in terms)
            return _contract("rstu,rs,tu", quartic, V, V) + sum(sextic)

        V, tested = inverse(scores), field_with_roots(self.tested)
        slopes = _independent(derivatives(tested, self.table.own, point, effort, 1)[1])
        found = lawley(V)
        if len(slopes) < len(V):
            found = found - lawley(V - V @ slopes.T @ inverse(slopes @ V @ slopes.T) @ slopes @ V)
        return _scalar(found / len(slopes))


def _independent(rows: np.ndarray) -> np.ndarray:
    """A symmetric matrix lists entries twice, and a simplex has one that the others settle."""
    kept, left = list[np.ndarray](), rows
    for k, row in enumerate(rows):
        if abs(pivot := max(left[k], key=lambda x: x.abs_lower())) > 0:
            place = [x is pivot for x in left[k]].index(True)
            kept, left = [*kept, row], left - np.outer(left[:, place], left[k] / pivot)
    return np.array(kept, dtype=object)


@dataclass(frozen=True)
class StatisticalCurvature(OfTable):
    """Efron's, by the determinant of the covariance of the first two derivatives."""

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        first, mixed, second = (x.item() for x in self.cumulants("r,s rs,t rs,tu", point, effort))
        return _scalar((first * second - mixed**2) / first**3)


@dataclass(frozen=True)
class Geometry(Reference):
    """The symbols of an alpha-connection, a row for each two axes; or else its scalar curvature.

    Without `metric`, whose differences give the connection for alpha = 0, `table` has it all.
    """

    own: Rows
    metric: Reference | None
    table: Table | None
    alpha: sp.Expr
    is_curvature: bool

    @property
    def _parts(self) -> list[Reference]:
        return [part for part in (self.metric, self.table) if part]

    @property
    def route(self) -> str:
        routes = " and ".join(dict.fromkeys(part.route for part in self._parts))
        return routes + ", with finite differences of the metric" * bool(self.metric)

    def sources(self) -> tuple[sp.Basic, ...]:
        return tuple(x for part in self._parts for x in part.sources())

    def premises(self) -> tuple[tuple[Result, Reference], ...]:
        return tuple(premise for part in self._parts for premise in part.premises())

    def measured(self, formula: Field, point: Point, effort: Effort) -> np.ndarray:
        return super().measured(formula, point, effort.finer(_SPARE_BITS))

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        found = self.table.tensors(point, effort.finer(_SPARE_BITS)) if self.table else {}
        if self.metric:
            slopes = derivatives(self.metric.whole, self.own, point, effort, 1 + self.is_curvature)
            size = slopes[1].shape[1]
            g, dg, *ddg = (x.reshape(size, size, *x.shape[1:]) for x in slopes)
            skew, plain = found.get(Index.read("r,s,t"), 0), _levi_civita(dg)
            turning = [_levi_civita(x) for x in ddg]
        else:
            g, mixed, third = (found[Index.read(x)] for x in ("r,s", "rs,t", "rst"))
            plain = mixed + (skew := _skewness(mixed, third)) / 2
            # The rest of its slope is symmetric in i and l, and adds nothing to a curvature.
            turning = [found[x] for x in [Index.read("rs;tu")] if self.is_curvature]
        shift = skew * evaluate(self.alpha, point, effort) / 2
        if not self.is_curvature:
            return (plain - shift).reshape(-1, len(g))
        V, (slope,) = inverse(g), turning
        squares = _turned(_contract("ikm,mn,jln", plain - shift, V, plain + shift), "ikjl", "ijkl")
        half = _turned(slope, "jkli", "ijkl") + squares
        return _scalar(_contract("ijkl,il,jk", half - _turned(half, "jikl", "ijkl"), V, V))


def _levi_civita(slopes: np.ndarray) -> np.ndarray:
    """From the slope of entry (i, j) in k. A fourth axis stays last."""
    turned = (_turned(slopes, own + "l", "ijkl"[: slopes.ndim]) for own in ("jki", "ikj"))
    return (sum(turned) - slopes) / 2
