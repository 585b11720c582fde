"""Terms with an elementary antiderivative, between any limits."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp
from sympy.simplify.fu import TR8

from symfisher.algebra.scalar.polynomials import as_linear
from symfisher.algebra.scalar.signs import sign_of
from symfisher.expect.terms import Extent, TermShape

_MOST_FOLDINGS = 2


def power_and_logs(term: TermShape, over: Extent) -> sp.Expr | None:
    """Integrate |v - r|**p * log|v - r|**j."""
    if term.exponent or term.others or len(term.roots) > 1:
        return None
    root = next(iter(term.roots), sp.S.Zero)
    power, logs, side = term.power_at(root) + 1, term.log_at(root), over.side_of(root)
    if side is None and (logs or not (power.is_Integer and power > 0)):
        return None
    if root != 0 and power.is_Integer and power > 0 and over.is_endless:
        return None  # its finite part is not that of the powers of v

    def antiderivative(end: sp.Expr) -> sp.Expr:
        distance = (side or 1) * (end - root)
        if end.is_infinite or sign_of(distance, over.outer) == 0:
            return sp.S.Zero
        if power == 0:
            return sp.log(distance) ** (logs + 1) / (logs + 1)
        powers = [sp.log(distance) ** n for n in range(logs + 1)]
        return distance**power * against_exponential(powers, power)

    lower, upper = over.ends
    return term.constant * (side or 1) * (antiderivative(upper) - antiderivative(lower))


def against_exponential(powers: Sequence[sp.Expr], rate: sp.Expr) -> sp.Expr:
    """Return the antiderivative of t**n * exp(rate*t) over its exponential, from t**0 to t**n."""
    n = len(powers) - 1
    return sp.Add(
        *((-1) ** k * sp.ff(n, k) * powers[n - k] / rate ** (k + 1) for k in range(n + 1))
    )


def polynomial_and_waves(term: TermShape, over: Extent) -> sp.Expr | None:
    """Integrate v**n * exp(c*v), times a product of sines and cosines of linear functions."""
    v, growth = over.symbol, term.exponent.get(1, sp.S.Zero)
    if set(term.exponent) - {1} or term.degree is None or (waves := single_waves(term, v)) is None:
        return None
    total = sp.Add(*(size * _repeated_parts(term.degree, growth, wave, v) for size, wave in waves))
    lower, upper = (0 if end.is_infinite else total.xreplace({v: end}) for end in over.ends)
    return term.signed * (upper - lower)


def single_waves(term: TermShape, v: sp.Symbol) -> list[tuple[sp.Expr, sp.Expr]] | None:
    """The other factors as a sum of multiples of 1 and of waves, if they are all waves."""
    if not all(
        _is_wave(base.as_coeff_Mul()[1], v) and power.is_Integer and power > 0
        for base, power in term.others.items()
    ):
        return None
    waves = sp.expand_mul(TR8(sp.Mul(*(base**power for base, power in term.others.items()))))
    for _ in range(_MOST_FOLDINGS):  # a high power leaves products of waves
        waves = sp.expand_mul(TR8(waves))
    parts = [part.as_independent(v, as_Add=False) for part in sp.Add.make_args(waves)]
    return parts if all(wave == 1 or _is_wave(wave, v) for _, wave in parts) else None


def _is_wave(expr: sp.Expr, symbol: sp.Symbol) -> bool:
    return isinstance(expr, sp.sin | sp.cos) and as_linear(expr.args[0], symbol) is not None


def _repeated_parts(degree: int, growth: sp.Expr, wave: sp.Expr, v: sp.Symbol) -> sp.Expr:
    """An antiderivative of v**degree * exp(growth*v) * wave."""
    frequency = sp.S.Zero if wave == 1 else wave.args[0].diff(v)
    if growth == 0 and frequency == 0:
        return v ** (degree + 1) / (degree + 1)
    total = sp.S.Zero
    for n in range(degree + 1):
        wave = (growth * wave - wave.diff(v)) / (growth**2 + frequency**2)
        total += (-1) ** n * sp.ff(degree, n) * v ** (degree - n) * wave
    return total * sp.exp(growth * v)
