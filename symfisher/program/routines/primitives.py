"""What each language supplies to the routines. These are the versions for NumPy arrays."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy import True_, ndarray

Real = Any
Flag = Any


class Parts(NamedTuple):
    """The number (high + low ± error) * 2**scale, which holds about 31 digits."""

    high: Real
    low: Real
    scale: Real
    error: Real


DoubleDouble = Any

negated, some, every = np.logical_not, np.any, np.all


def where(test: Flag, yes: Any, no: Any) -> Any:
    return np.where(test, yes, no)[()]


def trips(count: Real) -> int:
    """How often a loop must run to serve every point."""
    return int(np.fmax.reduce(count, axis=None, initial=0))


def item(values: Any, index: Real) -> Real:
    return np.take(values, np.asarray(index).astype(int), mode="clip")


def binade(x: Real) -> Real:
    """About the binary logarithm, as a whole number."""
    return np.frexp(x)[1] - 1.0


def power_of_two(n: Real) -> Real:
    """For a whole number between -1022 and 1023."""
    return (np.asarray(n + 1023).astype(np.int64) << 52).view(np.float64)


def within(x: Real, low: float, high: float) -> Flag:
    """Whether low <= x <= high; a single True if that holds everywhere."""
    if type(x) is not ndarray:
        return True_ if low <= x <= high else np.False_
    # argmin starts up faster than min, and finds a nan too.
    if not x.size or (x.item(x.argmin()) >= low and x.item(x.argmax()) <= high):
        return True_
    return (x >= low) & (x <= high)


def polynomial(x: Real, coefficients: tuple[float, ...]) -> Real:
    """The highest power comes first."""
    total = coefficients[0] * x
    for coefficient in coefficients[1:-1]:
        total += coefficient
        total *= x
    total += coefficients[-1]
    return total
