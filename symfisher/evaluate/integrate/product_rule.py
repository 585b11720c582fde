"""Double integrals that hide no peak, by the double-exponential rule on both axes at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp

from symfisher.algebra.scalar.calculus import OneHumped
from symfisher.evaluate.accuracy.extended_range import numbers as w
from symfisher.evaluate.accuracy.extended_range.interpreter import run_extended
from symfisher.evaluate.accuracy.extended_range.numbers import Extended
from symfisher.program.loops import Total

_STEPS = (1 / 8, 1 / 16, 1 / 32, 1 / 64)
_REACH = 3.125  # where a node is about 1e-15 from an end


class ProductRule:
    def __init__(self, total: Total) -> None:
        y, bodies, ends = sp.Dummy("y", real=True), [], set()
        for body in total.bodies:
            [inner] = body.atoms(OneHumped)
            [(symbol, *limits)] = inner.limits
            bodies.append(body.xreplace({inner: inner.function.xreplace({symbol: y})}))
            ends.add(tuple(limits))
        self._ranges = [(total.start, total.end), *ends]
        inputs = [*total.inputs, total.variable]
        self._limits = [
            total.lower([end if end.is_finite is not False else sp.S.Zero for end in pair], inputs)
            for pair in self._ranges
        ]
        self._program = total.lower(bodies, [*inputs, y])

    @staticmethod
    def takes(total: Total) -> bool:
        inner = [body.atoms(sp.Integral, sp.Sum) for body in total.bodies]
        is_double = total.kind is OneHumped and all(len(found) == 1 for found in inner)
        limits = {found.pop().limits[0][1:] for found in inner} if is_double else ()
        return len(limits) == 1 and all(body.has(OneHumped) for body in total.bodies)

    @np.errstate(all="ignore")
    def at(self, inputs: Sequence[Extended], bits: int) -> Extended | None:
        """The totals and their magnitudes at one point, if halving the step changes nothing."""
        for step in _STEPS:
            t = np.arange(-_REACH, _REACH + step / 2, step)
            x, outer = self._nodes(0, inputs, np.zeros(1), t)
            y, inner = self._nodes(1, inputs, x.ravel(), t)
            weights, places = outer.T * inner * step**2, (np.repeat(x, len(t)), y.ravel())
            at = [*(one.filled(y.size) for one in inputs), *map(w.extended, places)]
            found = w.stacked(run_extended(self._program, at, y.size))
            top = np.ceil(np.nanmax(found.log2 + np.log2(weights.ravel()), axis=1, keepdims=True))
            parts = w.shifted(found.mantissa, found.exponent - top), found.error_below(top)
            terms, noise = (part.reshape(-1, *y.shape) * weights for part in parts)
            is_lost = ~np.isfinite(terms + noise)
            terms, noise = np.where(is_lost, 0, terms), np.where(is_lost, 0, noise)
            total, mass = terms.sum(axis=(1, 2)), abs(terms).sum(axis=(1, 2))
            error = abs(total - 4 * terms[:, ::2, ::2].sum(axis=(1, 2)))
            error += (noise + abs(terms) * _is_beside(is_lost)).sum(axis=(1, 2))
            if (error < mass * 2.0**-bits).all():
                sums = w.with_radius(total, error, top[:, 0]), w.extended(mass, top[:, 0])
                return Extended(*map(np.concatenate, zip(*(x.filled() for x in sums), strict=True)))
        return None

    def _nodes(self, axis: int, inputs: Sequence[Extended], x: Any, t: Any) -> tuple[Any, Any]:
        """A row of nodes, and one of weights, for each value of the outer variable."""
        at = [*(one.filled(x.size) for one in inputs), w.extended(x)]
        lower, upper = (e.double[:, None] for e in run_extended(self._limits[axis], at, x.size))
        u, rate = np.pi * np.sinh(t), np.pi * np.cosh(t) + 0 * lower
        match [bool(end.is_infinite) for end in self._ranges[axis]]:
            case False, False:
                share = 1 / (1 + np.exp(-u))
                return lower + (upper - lower) * share, (upper - lower) * rate / (
                    2 + 2 * np.cosh(u)
                )
            case False, True:
                return lower + np.exp(u), rate * np.exp(u)
            case True, False:
                return upper - np.exp(u), rate * np.exp(u)
        return np.sinh(u / 2) + lower, rate * np.cosh(u / 2) / 2


def _is_beside(is_lost: Any) -> Any:
    """The nodes beside an edge, or beside a node without a value. They stand for what is missed."""
    lost = np.pad(is_lost, ((0, 0), (1, 1), (1, 1)), constant_values=True)
    return lost[:, :-2, 1:-1] | lost[:, 2:, 1:-1] | lost[:, 1:-1, :-2] | lost[:, 1:-1, 2:]
