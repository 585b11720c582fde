"""How hard a computation tries, and the ways in which it can fail.

Numbers are arb balls: their exponent cannot overflow, and their radius shows lost digits.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace

import sympy as sp
from flint import arb

Point = dict[Hashable, arb]


class Unresolved(Exception):
    """The numerics found no value here. This says nothing about the formula."""


class Divergent(Unresolved):
    """An integral or a sum is clearly infinite."""


class Undefined(Unresolved):
    """An integrand has no value somewhere."""


class Exhausted(Exception):
    """The budget is spent."""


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

    @property
    def tolerance(self) -> arb:
        return arb(2) ** -self.bits

    def finer(self, bits: int) -> Effort:
        return replace(self, bits=self.bits + bits, precision=self.precision + bits)


def key(symbol: sp.Basic) -> Hashable:
    """Where a point keeps a symbol's value: symbols are matched by name."""
    return symbol if isinstance(symbol, sp.Dummy) else symbol.name


def describe(point: Point) -> str:
    return ", ".join(
        "{}[{}] = {:.6g}".format(*name, float(value))
        if isinstance(name, tuple)
        else f"{name} = {float(value):.6g}"
        for name, value in point.items()
    )


def log_size(value: arb) -> float:
    """log |value|, or -inf for a value that is zero or unknown."""
    if not value.is_finite() or value.contains(0):
        return -math.inf
    return float(abs(value.mid()).log())


def widened(value: arb, error: arb) -> arb:
    return value + arb(0, error.abs_upper())
