"""The sum of z**k/(k + a)**s over k >= 0, by the most familiar function that gives it."""

from __future__ import annotations

import sympy as sp
from sympy.functions.combinatorial.numbers import stirling

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.normal import normal
from symfisher.algebra.scalar.recurrences import LONGEST_SHIFT
from symfisher.algebra.scalar.signs import sign_of


def lerch(z: sp.Expr, s: sp.Expr, a: sp.Expr, domain: Domain) -> sp.Expr:
    if a.is_Integer and 0 < a <= LONGEST_SHIFT:
        return (polylogarithm(s, z) - sp.Add(*(z**k / sp.S(k) ** s for k in range(1, a)))) / z**a
    if (s, a) == (1, sp.S.Half) and (side := sign_of(z, domain)):
        root = normal(sp.sqrt(side * z), domain)
        return 2 * (sp.atanh if side == 1 else sp.atan)(root) / root
    if z == -1 and s.is_Integer and s > 0:
        halves = sp.polygamma(s - 1, a / 2) - sp.polygamma(s - 1, (a + 1) / 2)
        return halves / ((-2) ** s * sp.factorial(s - 1))
    return sp.zeta(s, a) if z == 1 else sp.lerchphi(z, s, a)


def polylogarithm(order: sp.Expr | int, z: sp.Expr) -> sp.Expr:
    if order == 1:
        return -sp.log(1 - z)
    if z == -1:
        return (sp.S(2) ** (1 - order) - 1) * sp.zeta(order)
    if not sp.S(order).is_Integer or order > 1:
        # SymPy would search at length for a special value of the argument.
        return sp.polylog(order, z, evaluate=bool(z.is_number))
    odds, count = z / (1 - z), 1 - order
    return sp.Add(
        *(stirling(count, k + 1) * sp.factorial(k) * odds ** (k + 1) for k in range(count))
    )
