"""Binomial counts of failures, and what the first r of n tell of a value at which items tie."""

from __future__ import annotations

import sympy as sp

from symfisher.algebra.scalar.calculus import unroll

_MOST_WRITTEN = 6
_tail = sp.betainc_regularized


def binomial_chance(least: sp.Expr, most: sp.Expr, n: sp.Expr, p: sp.Expr, q: sp.Expr) -> sp.Expr:
    """Return the chance of `least` to `most` successes in n trials, where q is 1 - p."""
    if (least, most) == (0, n):
        return sp.S.One
    if (most - least).is_Integer and most - least < _MOST_WRITTEN:
        counts = (least + k for k in range(most - least + 1))
        return sp.Add(*(sp.binomial(n, k) * p**k * q ** (n - k) for k in counts))
    if most == n:
        return _tail(least, n - least + 1, 0, p)

    def below(k: sp.Expr) -> sp.Expr:
        """The usual form has no value if k may be n + 1."""
        if (n - k).is_nonnegative:
            return _tail(n - k + 1, k, 0, q)
        last = sp.binomial(n, k - 1) * p**k * q ** (n - k + 1)
        return _tail(n - k + 2, k, 0, q) + last

    return below(most + 1) - (0 if least == 0 else below(least))


def tie_weight(
    n: sp.Expr, r: sp.Expr, j: sp.Symbol, reach: sp.Expr, h: sp.Expr, is_first: bool
) -> sp.Expr:
    """Return the information about the log-odds of h, the hazard at a value of this reach.

    After j earlier ends, the number of ties is binomial, and it is seen only up to r - j.
    """

    def given(j: sp.Expr) -> sp.Expr:
        size, room = n - j, r - j
        short = binomial_chance(sp.S.Zero, room - 1, size, h, 1 - h)
        full = binomial_chance(room, size, size, h, 1 - h)
        slope = room * sp.binomial(size, room) * h**room * (1 - h) ** (n - r + 1)
        return size * h * (1 - h) * short + slope * ((size + 1) * h - room + slope / full)

    if is_first:
        return given(sp.S.Zero)
    return unroll(
        sp.Sum(sp.binomial(n, j) * (1 - reach) ** j * reach ** (n - j) * given(j), (j, 0, r - 1))
    )
