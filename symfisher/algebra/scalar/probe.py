"""Numerical values at a few fixed points, to choose between branches that algebra has listed."""

from __future__ import annotations

import math
import random
from collections.abc import Iterable
from functools import lru_cache

import sympy as sp

from symfisher.algebra.domain import Domain, Variable

Point = dict[sp.Basic, sp.Expr]

ATTEMPTS = 200
SAME = 1e-8  # probed values that are this close count as equal
_ROUNDING = 1e-14  # a relatively smaller imaginary part is noise


@lru_cache(maxsize=256)
def probes(domain: Domain, count: int = 3) -> tuple[Point, ...]:
    """Return points well inside the domain, the same ones every time. They meet no equality."""
    draws, found = random.Random(0), []
    for _ in range(ATTEMPTS):
        point: Point = {}
        for variable in domain.variables:
            if (value := _inside(variable, point, draws.uniform(0.1, 0.9))) is None:
                break
            point[variable.symbol] = value
        else:
            if meets((c for c in domain.constraints if not isinstance(c, sp.Eq)), point):
                found.append(point)
        if len(found) == count:
            break
    return tuple(found)


def value_at(expr: sp.Expr, point: Point) -> float:
    """Return the value as a float, which is nan unless it is a real number."""
    try:
        value = complex(expr.xreplace(point).evalf(20))
    except (TypeError, ValueError, OverflowError):
        return math.nan
    return value.real if abs(value.imag) <= _ROUNDING * abs(value.real) else math.nan


def meets(conditions: Iterable[sp.Basic], point: Point) -> bool:
    """Say whether no condition is false at the point, or has a side that is not real there."""
    try:
        return all(condition.xreplace(point) is not sp.false for condition in conditions)
    except TypeError:
        return False


def _inside(variable: Variable, point: Point, share: float) -> sp.Expr | None:
    lower, upper = value_at(variable.lower, point), value_at(variable.upper, point)
    if not lower <= upper:
        return None
    reach = share / (1 - share) + 3 * variable.integer
    if math.isinf(lower):
        value = 4 * share - 2 if math.isinf(upper) else upper - reach
    else:
        value = lower + reach if math.isinf(upper) else lower + share * (upper - lower)
    return sp.Integer(round(value)) if variable.integer else sp.Float(value, 30)
