"""Terms u**(a - 1) * log(u)**j * exp(-b*u), whole, truncated, or over a power of u + c."""

from __future__ import annotations

from collections import defaultdict

import sympy as sp

from symfisher.algebra.scalar.signs import sign_of
from symfisher.expect.terms import Extent, TermShape

LARGEST_EVALUATED = 30


def _rate(term: TermShape, over: Extent) -> sp.Expr | None:
    """b, if the term has the factor exp(-b*u) and otherwise only distances and logarithms."""
    is_plain = not term.others and set(term.exponent) == {1} and over.side_of(sp.S.Zero) == 1
    return -term.exponent[1] if is_plain else None


def gamma(term: TermShape, over: Extent) -> sp.Expr | None:
    rate, shape, logs = _rate(term, over), term.power_at(0) + 1, term.log_at(0)
    if rate is None or over.ends != (0, sp.oo) or term.roots - {0}:
        return None
    return term.constant * sp.factorial(logs) * gamma_series(shape, logs, rate=rate)[logs]


def incomplete_gamma(term: TermShape, over: Extent) -> sp.Expr | None:
    rate, shape = _rate(term, over), term.power_at(0) + 1
    if rate is None or term.apart_from(0) or sign_of(rate, over.outer) != 1:
        return None
    if not term.logs:
        lower, upper = (rate * end if end != sp.oo else end for end in over.ends)
        if lower == 0:
            whole = None if shape.is_nonpositive else sp.lowergamma(shape, upper)
        else:
            whole = sp.uppergamma(shape, lower) - sp.uppergamma(shape, upper)
        return None if whole is None else term.constant * whole / rate**shape
    if term.logs != {0: 1} or not (shape.is_Integer and shape > 0):
        return None
    tails = [_log_tail(int(shape), rate, end) for end in over.ends]
    return term.constant * (tails[0] - tails[1])


def _log_tail(shape: int, rate: sp.Expr, start: sp.Expr) -> sp.Expr:
    """The integral of u**(shape - 1)*log(u)*exp(-rate*u) beyond `start`, by parts."""
    if start == sp.oo:
        return sp.S.Zero
    if start == 0:
        return gamma_series(sp.Integer(shape), 1, rate=rate)[1]
    at = rate * start
    rest = sp.Add(*(sp.uppergamma(k, at) / sp.factorial(k) for k in range(shape)))
    return (sp.log(start) * sp.uppergamma(shape, at) + sp.gamma(shape) * rest) / rate**shape


def gamma_with_pole(term: TermShape, over: Extent) -> sp.Expr | None:
    rate, shape = _rate(term, over), term.power_at(0) + 1
    if rate is None or over.ends != (0, sp.oo) or len({*term.apart_from(0), *term.logs}) != 1:
        return None
    [root] = {*term.apart_from(0), *term.logs}
    power, shift = term.power_at(root), sp.Dummy(positive=True)
    if root == 0 or over.side_of(root) != 1:
        return None
    if shape.is_Integer and shape > 0 and term.log_at(root) <= (power == 0):
        # Moving the origin to the root gives an incomplete gamma integral, and u**n a derivative.
        free_rate = sp.Dummy(positive=True)
        if term.logs:
            moved = _log_tail(1, free_rate, shift)
        else:
            moved = sp.uppergamma(power + 1, free_rate * shift) / free_rate ** (power + 1)
        value = (-1) ** (shape - 1) * (sp.exp(free_rate * shift) * moved).diff(free_rate, shape - 1)
        return term.constant * value.xreplace({free_rate: rate, shift: -root})
    if term.logs or not (power.is_Integer and power < 0) or shape.is_Integer:
        return None
    simple = (
        sp.gamma(shape)
        * shift ** (shape - 1)
        * sp.exp(rate * shift)
        * sp.uppergamma(1 - shape, rate * shift)
    )
    return term.constant * higher_pole(simple, shift, -power).xreplace({shift: -root})


def higher_pole(simple: sp.Expr, shift: sp.Symbol, order: sp.Integer) -> sp.Expr:
    """Turn the integral of f/(u + shift) into that of f/(u + shift)**order."""
    return (-1) ** (order - 1) * simple.diff(shift, order - 1) / sp.factorial(order - 1)


def gamma_series(
    at: sp.Expr, order: int, power: int = 1, rate: sp.Expr = sp.S.One
) -> dict[int, sp.Expr]:
    """Return the coefficients of (gamma(at + d)/rate**(at + d))**power, up to d**order."""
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
    """Leave it unevaluated at large numbers, where SymPy would write a harmonic sum out."""
    return sp.polygamma(order, at, evaluate=not (at.is_Rational and at > LARGEST_EVALUATED))
