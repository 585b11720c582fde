"""Polynomials that agree with functions of one variable to the last digit of a double."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import sympy as sp
from flint import acb, arb, arb_mat, arb_poly, ctx, fmpq, fmpz_poly

from symfisher.errors import AccuracyError
from symfisher.evaluate.methods import runnable
from symfisher.evaluate.portable.lowering import Polynomial
from symfisher.program import balls
from symfisher.program.budget import Budget, spend
from symfisher.program.constants import as_ball, as_fraction, log2_of

_NODES = 32
_BITS = 192
_MOST_STEPS = 5e5
_WORST_CONDITION = 48


class Anchor(NamedTuple):
    """The offset from `point`; or with a `direction`, the reciprocal distance on that side."""

    point: sp.Expr
    direction: int = 0

    def position(self, offset: Any, point: Any = None) -> Any:
        point = float(self.point) if point is None else point
        return point + (self.direction / offset if self.direction else offset)

    def offset(self, position: sp.Expr) -> sp.Expr:
        return self.direction / (position - self.point) if self.direction else position - self.point


class Interpolator:
    def __init__(self, parts: Sequence[sp.Expr], symbol: sp.Symbol, anchor: Anchor) -> None:
        self.program, self.symbol, self.anchor = runnable(parts, [symbol]), symbol, anchor
        self.budget = Budget(_MOST_STEPS)

    def _values(self, offset: arb) -> list[arb]:
        def point() -> list[acb]:
            return [self.anchor.position(acb(offset.mid()), as_ball(self.anchor.point))]

        try:
            with self.budget:
                spend(1)
                found = balls.settled(self.program, point, balls.Goal(120, 4096), start=_BITS)
        except AccuracyError:
            return [arb("nan")] * len(self.program.outputs)
        return [balls.real_part(value, 66) for value in found]

    def order(self, side: int) -> int | None:
        """The power of the offset that the first part behaves like, if there is such a power."""
        sizes = [log2_of(self._values(side * arb(2) ** -depth)[0]) for depth in (24, 28)]
        power = (sizes[0] - sizes[1]) / 4
        is_whole = math.isfinite(power) and abs(power) < 40 and abs(power - round(power)) < 1e-3
        return round(power) if is_whole else None

    def polynomials(self, orders: Sequence[int], low: float, high: float) -> list[sp.Expr] | None:
        """Each part as offset**order times a polynomial, for offsets from `low` to `high`."""

        def scaled(offset: arb) -> list[arb]:
            return [
                value / offset**k for value, k in zip(self._values(offset), orders, strict=True)
            ]

        centre = 0.0 if low < 0 < high and 0.5 <= -low / high <= 2 else (low + high) / 2
        radius = max(high - centre, centre - low)
        with ctx.workprec(_BITS):
            middle, half = (arb(low) + high) / 2, (arb(high) - low) / 2
            nodes, transform = _chebyshev()
            table = arb_mat([scaled((middle + half * node).mid()) for node in nodes])
            unit = arb_poly([(centre - middle) / half, 1 / half])
            columns = zip(
                (transform * table).transpose().tolist(), table.transpose().tolist(), strict=True
            )
            fits = [_monomials(series, values, unit, radius) for series, values in columns]
            if None in fits:
                return None
            # The nodes would miss a thin layer at the anchor.
            for depth in range(9, 40, 6) if low <= 0 <= high else ():
                offset = arb(high or low) / 2**depth
                for fit, value in zip(fits, scaled(offset), strict=True):
                    if not abs(arb_poly(fit)(offset - centre) - value) < 1e-14 * abs(value):
                        return None
        offset = self.anchor.offset(self.symbol)
        x = offset - as_fraction(centre)
        return [
            offset**k * Polynomial(x, sp.Tuple(*map(as_fraction, fit[::-1])), as_fraction(radius))
            for fit, k in zip(fits, orders, strict=True)
            if fit
        ]


@cache
def _chebyshev() -> tuple[list[arb], arb_mat]:
    """The nodes, and the matrix from the values there to the coefficients of the series."""
    angles = [fmpq(2 * j + 1, 2 * _NODES) for j in range(_NODES)]
    rows = [
        [arb.cos_pi_fmpq(k * angle) * (2 if k else 1) / _NODES for angle in angles]
        for k in range(_NODES)
    ]
    return [arb.cos_pi_fmpq(angle) for angle in angles], arb_mat(rows)


def _monomials(
    series: list[arb], values: list[arb], unit: arb_poly, radius: float
) -> list[float] | None:
    """The coefficients, lowest first, if the series has converged and they do not cancel."""
    sizes = [abs(float(value)) for value in values]
    if not all(1e-200 < size < 1e200 for size in sizes):
        return None
    keeps_sign = len({value > 0 for value in values}) == 1
    scale = min(sizes) if keeps_sign else max(sizes) / 4
    kept = 1 + max(k for k, c in enumerate(series) if k < 2 or abs(float(c)) > 2.0**-54 * scale)
    if kept > _NODES - 4:
        return None
    total = arb_poly([0])
    for k, coefficient in enumerate(series[:kept]):
        total += arb_poly(fmpz_poly.chebyshev_t(k))(unit) * coefficient
    found = [float(c) for c in total.coeffs()] + [0.0] * (2 - total.length())
    spread = sum(abs(c) * radius**k for k, c in enumerate(found))
    blur = sum(float(c.rad()) * radius**k for k, c in enumerate(total.coeffs()))
    return found if spread <= _WORST_CONDITION * scale and blur < 1e-16 * scale else None
