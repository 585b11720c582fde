"""A real formula, where a square root in it is imaginary, in real operations only."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import sympy as sp

from symfisher.evaluate.accuracy.ranges import Interval

Pair = tuple[sp.Expr, sp.Expr]
_atan2, _cos, _sin = (sp.Function(name) for name in ("atan2", "cos", "sin"))
_PROBES = np.concatenate([-np.logspace(-3, 3, 61), np.logspace(-3, 3, 61)])


class _UnknownOperation(Exception):
    pass


def past_branch_point(
    exprs: Sequence[sp.Expr], intervals: Mapping[sp.Basic, Interval]
) -> tuple[sp.Expr, list[sp.Expr]] | None:
    """A radicand that can be negative, and the expressions where it is.

    That needs a formula that is even in the root, as it must be if it stays real.
    """
    roots = (p for p in sp.Tuple(*exprs).atoms(sp.Pow) if p.exp.is_Rational and p.exp.q == 2)
    for radicand in sp.ordered({root.base for root in roots}):
        if _turns_negative(radicand, intervals):
            try:
                return radicand, _real_parts(exprs, radicand)
            except _UnknownOperation:
                return None
    return None


def _turns_negative(radicand: sp.Expr, intervals: Mapping[sp.Basic, Interval]) -> bool:
    symbols = radicand.free_symbols
    if len(symbols) != 1 or not symbols <= intervals.keys() or not radicand.is_polynomial():
        return False
    low, high = intervals[symbols.pop()]
    points = _PROBES[(low < _PROBES) & (high > _PROBES)]
    coefficients = [float(c) for c in sp.Poly(radicand, *radicand.free_symbols).all_coeffs()]
    return bool((np.polyval(coefficients, points) < 0).any())


def _real_parts(exprs: Sequence[sp.Expr], radicand: sp.Expr) -> list[sp.Expr]:
    """The real parts; nan where the imaginary part is not negligible."""

    @cache
    def parts(expr: sp.Expr) -> Pair:
        if expr.is_Pow and expr.base == radicand and expr.exp.is_Rational and expr.exp.q == 2:
            return sp.S.Zero, (-1) ** (expr.exp.p // 2) * (-radicand) ** expr.exp
        arguments = [parts(arg) if isinstance(arg, sp.Expr) else (arg, 0) for arg in expr.args]
        if all(imaginary == 0 for _, imaginary in arguments):
            return expr, sp.S.Zero
        if expr.is_Add:
            return sp.Add(*(x for x, _ in arguments)), sp.Add(*(y for _, y in arguments))
        if expr.is_Mul:
            product = arguments[0]
            for factor in arguments[1:]:
                product = _times(product, factor)
            return product
        if expr.is_Pow and arguments[1][1] == 0:
            return _power(arguments[0], expr.exp)
        raise _UnknownOperation

    def real(x: sp.Expr, y: sp.Expr) -> sp.Expr:
        is_real = sp.Le(_held(y) ** 2, _held(x) ** 2 / 10**12, evaluate=False)
        return sp.Piecewise((x, is_real), (sp.nan, True), evaluate=False)

    return [real(*parts(expr)) for expr in exprs]


def _held(x: sp.Expr) -> sp.Expr:
    """SymPy asks for the sign of a long expression at every step, unless it is hidden."""
    return x if x.is_Atom else sp.Function("same")(x, 0)


def _times(a: Pair, b: Pair) -> Pair:
    (x, y), (u, v) = (tuple(map(_held, pair)) for pair in (a, b))
    return x * u - y * v, x * v + y * u


def _power(base: Pair, exponent: sp.Expr) -> Pair:
    x, y = map(_held, base)
    norm = _held(x**2 + y**2)
    if exponent == -1:
        return x / norm, -y / norm
    if exponent == 2:
        return x**2 - y**2, 2 * x * y
    size, angle = _held(norm ** (exponent / 2)), exponent * _atan2(y, x)
    return size * _cos(angle), size * _sin(angle)
