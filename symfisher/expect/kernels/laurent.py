"""Laurent series of the gamma function, whose coefficients are the moments of logarithms."""

from __future__ import annotations

from collections import defaultdict

import sympy as sp

LARGEST_EVALUATED = 30


def gamma_series(
    at: sp.Expr, order: int, power: int = 1, rate: sp.Expr = sp.S.One
) -> dict[int, sp.Expr]:
    """The coefficients of (gamma(at + d)/rate**(at + d))**power, up to d**order."""
    logs = [-sp.log(rate), *[sp.S.Zero] * (order + 1)]  # of d, d**2, ... in the logarithm
    lowest, lead, regular = 0, rate**-at, at
    if at.is_Integer and at <= 0:
        lowest, lead, regular = -power, lead * (-1) ** at / sp.factorial(-at), sp.S.One
        logs = [c + sp.harmonic(-at, k) / k for k, c in enumerate(logs, start=1)]
    count = order - lowest
    logs = [
        c + polygamma(k, regular) / sp.factorial(k + 1) for k, c in enumerate(logs[: max(count, 0)])
    ]
    series = [sp.S.One]
    for n in range(1, count + 1):
        series.append(
            power * sp.Add(*(k * logs[k - 1] * series[n - k] for k in range(1, n + 1))) / n
        )
    lead = (lead * sp.gamma(regular)) ** power
    return defaultdict(lambda: sp.S.Zero, {lowest + n: lead * c for n, c in enumerate(series)})


def polygamma(order: int, at: sp.Expr) -> sp.Expr:
    """Left unevaluated at large numbers, where SymPy would write a harmonic sum out."""
    return sp.polygamma(order, at, evaluate=not (at.is_Rational and at > LARGEST_EVALUATED))
