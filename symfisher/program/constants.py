"""Exact numbers as doubles and as balls, and balls back as ordinary numbers."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from flint import acb, arb, ctx

from symfisher.algebra.scalar.long_numbers import NEVER, release


@lru_cache(maxsize=4096)
def as_double(number: sp.Expr) -> tuple[np.float64, bool]:
    """The nearest double and whether it is exact; nan if it is complex or out of range."""
    number = release(number).xreplace({NEVER: sp.oo})
    if number in (0, sp.oo, -sp.oo):
        return np.float64(number), True
    value = number.evalf(25)
    if not (value.is_Float and 1e-300 < abs(float(value)) < 1e300):
        return np.float64("nan"), True
    return np.float64(value), number == as_fraction(float(value))


def as_fraction(double: float) -> sp.Rational:
    """Exactly, whereas SymPy's own conversion rounds to mpmath's global precision."""
    return sp.Rational(*double.as_integer_ratio())


def as_ball(number: sp.Expr) -> acb:
    return _as_ball(number, ctx.prec)


@lru_cache(maxsize=4096)
def _as_ball(number: sp.Expr, precision: int) -> acb:
    number = release(number).xreplace({NEVER: sp.oo})
    if number.is_Rational:
        return acb(number.p) if number.q == 1 else acb(number.p) / number.q
    if number in (sp.oo, -sp.oo):
        return acb(float(number))
    if number in (sp.nan, sp.zoo):
        return acb("nan")
    digits = int(precision * 0.302) + 5
    parts = number.evalf(digits, maxn=4 * digits).as_real_imag()
    real, imaginary = (from_mpf(sp.Float(part, digits)) for part in parts)
    return acb(real, imaginary) * arb(1, arb(2) ** -precision)


def from_mpf(number: Any) -> arb:
    sign, mantissa, exponent, _ = number._mpf_
    if not mantissa:
        return arb(float(number))
    with ctx.workprec(max(ctx.prec, int(mantissa).bit_length())):
        return arb(int(-mantissa if sign else mantissa)) * arb(2) ** exponent


def to_mpf(ball: arb, context: mpmath.MPContext) -> mpmath.mpf:
    """The midpoint, rounded to the context's precision."""
    if not ball.is_finite():
        return context.mpf(float(ball))
    mantissa, exponent = ball.mid().man_exp()
    return context.mpf((int(mantissa), int(exponent)))


def log2_of(size: arb) -> float:
    """The rough binary logarithm of an upper bound, at any magnitude."""
    if not size.is_finite():
        return math.inf
    mantissa, exponent = size.abs_upper().man_exp()
    if mantissa == 0:
        return -math.inf
    return math.log2(int(mantissa)) + max(-(10**300), min(int(exponent), 10**300))
