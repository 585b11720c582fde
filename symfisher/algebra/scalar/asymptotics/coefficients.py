"""Expansions that go deep, and so must keep their coefficients short and see every cancellation."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.asymptotics.expansion import Expansion
from symfisher.algebra.scalar.calculus import BINDERS
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.normal import normal
from symfisher.algebra.scalar.probe import Point, probes
from symfisher.algebra.scalar.switches import SWITCHES
from symfisher.algebra.scalar.tidy import length

_DIGITS, _LONGEST = 80, 5000


class DeepExpansion(Expansion):
    """A sum that algebra cannot reduce is also tested for 0 at generic points."""

    def __init__(self, domain: Domain) -> None:
        super().__init__(domain)
        # A whole number could be a root of the coefficient.
        self.points: list[Point] = [
            {s: sp.Float(v + int(v.is_Integer) / sp.pi.evalf(), _DIGITS) for s, v in point.items()}
            for point in probes(domain)
        ] or [{}]

    def total(self, parts: Sequence[sp.Expr]) -> sp.Expr:
        total = normal(super().total(parts), self.domain)
        if length(total) > _LONGEST:
            raise TooLargeError
        sums = [f.base if f.is_Pow else f for f in sp.Mul.make_args(total)] if parts[1:] else []
        is_zero = any(s.is_Add and all(_cancels(s, point) for point in self.points) for s in sums)
        return sp.S.Zero if is_zero else total


def precise_value(expr: sp.Expr, point: Point) -> sp.Expr:
    is_slow = expr.has(*BINDERS, sp.Derivative) or not expr.free_symbols <= point.keys()
    return sp.nan if is_slow else expr.xreplace(point).evalf(_DIGITS)


def _cancels(total: sp.Add, point: Point) -> bool:
    if total.has(*SWITCHES):  # it may be 0 in a region only
        return False
    values = [precise_value(term, point) for term in total.args]
    if not all(value.is_number and value.is_finite for value in values):
        return False
    return bool(abs(sp.Add(*values)) * 10 ** (_DIGITS // 2) < max(map(abs, values)))
