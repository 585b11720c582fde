"""Draws for rows of so many different laws that none can have a mesh of its own."""

from __future__ import annotations

from abc import abstractmethod

import numpy as np
import sympy as sp

from symfisher.declare import Law
from symfisher.errors import AccuracyError
from symfisher.fit.arrays import Array, ArrayFunction, value_of
from symfisher.fit.data import Rows
from symfisher.fit.draws.base import Generator, RowSampler
from symfisher.fit.likelihoods import forms

_SIGN = np.int64(-(2**63))
_MOST_WIDENINGS, _BLOCK, _MOST_BLOCKS = 200, 10**6, 500


class _InAllRows(RowSampler):
    """`function` is of the one observation, and is computed for all the rows at once."""

    @np.errstate(all="ignore")
    def __init__(self, law: Law, function: sp.Expr, plan: Rows) -> None:
        super().__init__(plan, law.support)
        (x,), known = law.support.variables, list(plan.columns)
        self._function = ArrayFunction([function], [x.symbol, *known])
        self._lower, self._upper = (
            np.broadcast_to(value_of(end, plan.columns), len(plan)) for end in (x.lower, x.upper)
        )

    @property
    def works(self) -> bool:
        """Whether it is quick, and gets through a trial at levels far out on both sides."""
        try:
            with np.errstate(all="ignore"):
                levels = np.outer([1e-3, 0.999], np.ones(len(self.plan)))
                return self._function.is_quick and self._quantiles(levels) is not None
        except AccuracyError:
            return False

    def _drawn(self, count: int, rng: Generator) -> list[Array]:
        return [self._quantiles(rng.random((count, len(self.plan))))]

    @abstractmethod
    def _quantiles(self, levels: Array) -> Array: ...

    def _at(self, x: Array, rows: Array) -> Array:
        known = (column[rows] if column.ndim else column for column in self.plan.columns.values())
        if np.isnan(found := self._function(x, *known)[0]).any():
            raise _no_value()
        return np.broadcast_to(found, x.shape)


class BySummation(_InAllRows):
    """The chances of a count are added from its lowest value, until they reach the level."""

    def __init__(self, law: Law, log_mass: sp.Expr, plan: Rows) -> None:
        is_possible = sp.And(*forms.outside_zero_pieces(law.density))
        stable = forms.with_zeros(forms.stable(log_mass), law.support.symbols, law.params)
        super().__init__(law, sp.Piecewise((sp.exp(stable), is_possible), (0, True)), plan)

    def _quantiles(self, levels: Array) -> Array:
        rows = np.broadcast_to(np.arange(len(self.plan)), levels.shape).ravel()
        found, left = np.ceil(self._lower[rows]), levels.ravel().copy()
        open_ = np.arange(len(rows))
        for step in range(_MOST_BLOCKS):
            own, width = rows[open_, None], max(1, min(4 << min(step, 20), _BLOCK // len(open_)))
            counts = found[open_, None] + np.arange(width)
            is_last = counts >= self._upper[own]
            totals = self._at(np.minimum(counts, self._upper[own]), own).cumsum(axis=1)
            is_reached = is_last | (totals >= left[open_, None])
            is_done = is_reached.any(axis=1)
            found[open_] += np.where(is_done, is_reached.argmax(axis=1), width)
            left[open_] -= totals[:, -1]
            if not (open_ := open_[~is_done]).size:
                return found.astype(np.int64).reshape(levels.shape)
        raise _no_value()


class ByBisection(_InAllRows):
    """A draw is the least value at which the survival function is at most the level."""

    def _quantiles(self, levels: Array) -> Array:
        low, high = (_place(self._beyond(levels, side)) for side in (-1, 1))
        while (high - 1 > low).any():  # each step halves the number of doubles between them
            middle = low // 2 + high // 2 + (low % 2) * (high % 2)
            is_enough = self._is_enough(_double(middle), levels)
            low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
        return np.minimum(_double(high), np.nextafter(self._upper, -np.inf))

    def _beyond(self, levels: Array, side: int) -> Array:
        """A value on this side of each draw. A formula may fail far out, so it is a near one."""
        x = np.full(levels.shape, float(side))
        for _ in range(_MOST_WIDENINGS):
            if not (is_short := self._is_enough(x, levels) != (side > 0)).any():
                return x
            x[is_short] *= 16
        raise _no_value()

    def _is_enough(self, x: Array, levels: Array) -> Array:
        found, inside = x >= self._upper, np.nonzero((self._lower < x) & (x < self._upper))
        if inside[0].size:
            found[inside] = self._at(x[inside], inside[1]) <= levels[inside]
        return found


def _no_value() -> AccuracyError:
    return AccuracyError(
        "The laws of these rows reach too far to be sampled together. Choose other values, or a "
        "design with fewer different rows."
    )


def _place(x: Array) -> Array:
    """Doubles as integers in the same order."""
    bits = x.view(np.int64)
    return np.where(bits < 0, _SIGN - bits, bits)


def _double(place: Array) -> Array:
    return np.where(place < 0, _SIGN - place, place).view(float)
