"""What the first r of n items tell of a value at which several of them may end together."""

from __future__ import annotations

import sympy as sp

from symfisher.algebra.scalar.calculus import unroll


def tie_weight(
    n: sp.Expr, r: sp.Expr, j: sp.Symbol, mass: sp.Expr, later: sp.Expr, is_first: bool
) -> sp.Expr:
    """Return the information about the log-odds of an end there, which are mass/later.

    After j earlier ends, the number of ties is binomial, and it is seen only up to r - j.
    """
    reach = mass + later
    h, size, room = mass / reach, n - j, r - j
    edge = room * sp.binomial(size, room)
    full = edge * sp.betainc(room, n - r + 1, 0, h)
    short = edge * sp.betainc(n - r + 1, room, 0, later / reach)
    slope = edge * h**room * (later / reach) ** (n - r + 1)
    given = size * h * later / reach * short + slope * ((size + 1) * h - room + slope / full)
    if is_first:
        return given.xreplace({j: sp.S.Zero})
    return unroll(sp.Sum(sp.binomial(n, j) * (1 - reach) ** j * reach**size * given, (j, 0, r - 1)))
