"""How hard a computation tries, and the ways in which it can fail.

Numbers are arb balls: their exponent cannot overflow, and their radius shows lost digits.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, TypeVar

import numpy as np
import sympy as sp
from flint import arb, arb_mat, ctx

from symfisher.algebra.matrix.bindings import SizeSymbol

Value: TypeAlias = arb | arb_mat
Balls = TypeVar("Balls", arb, np.ndarray)
Where = tuple[Any, ...]  # definitions, as the key of a cache
Point = dict[Hashable, Value]


class Unresolved(Exception):
    """The numerics found no value here. This says nothing about the formula."""


class Divergent(Unresolved):
    """An integral or a sum is clearly infinite."""


class Undefined(Unresolved):
    """An integrand has no value somewhere."""


class Refuted(Unresolved):
    """The point shows a result to be wrong, if that has a value there."""


class Exhausted(Exception):
    """The budget is spent."""


# Far from 1, a limit or an index can also leave the range of doubles.
NO_VERDICT = (Unresolved, Exhausted, OverflowError, ZeroDivisionError)


@dataclass
class Budget:
    """The operations that are left. They are counted, not timed, so verdicts are reproducible."""

    left: float

    def spend(self, operations: float) -> None:
        self.left -= operations
        if self.left < 0:
            raise Exhausted


@dataclass(frozen=True)
class Effort:
    """Correct bits to aim for, and bits to work with. `careful` hunts for hidden peaks.

    At a point that is `far` from 1, the mass may lie beyond the probes, and nothing is quick.
    """

    bits: int
    precision: int
    careful: bool
    budget: Budget
    far: bool = False
    on_grid: bool = True  # a grid over several variables is quick, and blind to a divergence
    point_mass: sp.Basic | None = None  # the test of the one at which a density is taken

    @property
    def tolerance(self) -> arb:
        return arb(2) ** -self.bits

    def finer(self, bits: int) -> Effort:
        return replace(self, bits=self.bits + bits, precision=self.precision + bits)


@dataclass(frozen=True)
class Ladder:
    """Ever harder tries at one point, as (bits, precision). All but the first are careful."""

    tolerance: float
    rungs: tuple[tuple[int, int], ...]

    def efforts(self, budget: Budget, far: bool = False) -> list[Effort]:
        return [Effort(*rung, place > 0, budget, far) for place, rung in enumerate(self.rungs)]


ROUGH = Ladder(1e-7, ((28, 128), (34, 192), (44, 384), (64, 1024)))
FINE = Ladder(1e-20, ((72, 192), (80, 256), (100, 512), (120, 1024)))
FAR = Ladder(1e-5, ((22, 128), (28, 192), (36, 384), (44, 1024)))

Field = Callable[[Point, Effort], np.ndarray]


def rough_effort(work: float, bits: int = ROUGH.rungs[0][0]) -> Effort:
    return Effort(bits, ROUGH.rungs[0][1], False, Budget(work))


def far_effort(work: float) -> Effort:
    return Effort(*FAR.rungs[0], False, Budget(work), far=True)


@contextmanager
def tentative(effort: Effort) -> Iterator[Effort]:
    """A block at the effort's precision, which is given up where the numerics reach no verdict."""
    with ctx.workprec(effort.precision), suppress(*NO_VERDICT):
        yield effort


def key(symbol: sp.Basic) -> Hashable:
    """Where a point keeps a symbol's value: symbols are matched by name."""
    return symbol if isinstance(symbol, sp.Dummy | SizeSymbol) else symbol.name


def bound_to(symbols: Iterable[sp.Basic], values: Iterable[Value]) -> Point:
    return dict(zip(map(key, symbols), values, strict=True))


def describe(point: Point) -> str:
    """The scalars of a point."""

    def shown(name: Hashable) -> str:
        if isinstance(name, tuple):
            return "{}[{}]".format(*name)
        return "size" if isinstance(name, SizeSymbol) else str(name)

    scalars = {name: x for name, x in point.items() if not isinstance(x, arb_mat)}
    return ", ".join(f"{shown(name)} = {float(x):.6g}" for name, x in scalars.items())


def at(point: Point) -> str:
    return f" at {place}" if (place := describe(point)) else ""


def log_size(value: arb) -> float:
    """log |value|, or -inf for a value that is zero or unknown."""
    if not value.is_finite() or value.contains(0):
        return -math.inf
    return float(abs(value.mid()).log())


def widened(value: Balls, error: Balls) -> Balls:
    """A ball, or an array of them, with this much more radius."""
    if isinstance(value, np.ndarray):
        return np.frompyfunc(widened, 2, 1)(value, error)
    return value + arb(0, error.abs_upper())
