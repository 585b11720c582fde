"""Terms u**(a - 1) * log(u)**j * exp(-b*u), whole, truncated, or over a power of u + c."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from functools import lru_cache, partial

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.field import constant_term, summands
from symfisher.algebra.scalar.recurrences import LONGEST_SHIFT
from symfisher.algebra.scalar.signs import sign_of
from symfisher.expect.kernels.elementary import single_waves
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


def gamma_and_waves(term: TermShape, over: Extent) -> sp.Expr | None:
    """A wave gives the rate an imaginary part."""
    rate, waves = _rate(replace(term, others={}), over), single_waves(term, over.symbol)
    if rate is None or waves is None or over.ends != (0, sp.oo) or term.logs or term.apart_from(0):
        return None
    shape, total = term.power_at(0) + 1, sp.S.Zero
    for size, wave in waves:
        frequency = sp.S.Zero if wave == 1 else wave.args[0].diff(over.symbol)
        turned = wave.xreplace({over.symbol: shape * sp.atan(frequency / rate) / (frequency or 1)})
        total += size * turned / (rate**2 + frequency**2) ** (shape / 2)
    return term.constant * sp.gamma(shape) * total


def incomplete_gamma(term: TermShape, over: Extent) -> sp.Expr | None:
    """With a logarithm, only where that needs no hypergeometric function."""
    rate, shape = _rate(term, over), term.power_at(0) + 1
    if rate is None or term.roots - {0} or sign_of(rate, over.outer) != 1:
        return None
    if term.logs:
        is_plain = term.log_at(0) == 1 and shape.is_Integer and shape > 0
        return incomplete_gamma_with_logs(term, over) if is_plain else None
    lower, upper = (rate * end if end != sp.oo else end for end in over.ends)
    if lower == 0:
        whole = None if shape.is_nonpositive else sp.lowergamma(shape, upper)
    else:
        whole = sp.uppergamma(shape, lower) - sp.uppergamma(shape, upper)
    return None if whole is None else term.constant * whole / rate**shape


def incomplete_gamma_with_logs(term: TermShape, over: Extent) -> sp.Expr | None:
    """The rate may have either sign on a finite range."""
    rate, shape = _rate(term, over), term.power_at(0) + 1
    if rate is None or term.roots - {0} or abs(constant_term(shape)) > LONGEST_SHIFT:
        return None
    if over.is_endless and sign_of(rate, over.outer) != 1:
        return None
    shape = sp.Add(*(c * part for part, c in summands(shape).items()))
    lower, upper = (_head(shape, term.log_at(0), rate, end, over.outer) for end in over.ends)
    tails = () if over.is_endless else (upper - lower).atoms(sp.uppergamma)
    heads = {
        f: sp.gamma(f.args[0]) - sp.lowergamma(*f.args) for f in tails if f.args[0].is_positive
    }
    return term.constant * (upper - lower).xreplace(heads)


@lru_cache(maxsize=1024)
def _head(shape: sp.Expr, logs: int, rate: sp.Expr, end: sp.Expr, domain: Domain) -> sp.Expr:
    """The integral from 0. Parts move the shape to one value, so that few functions are left."""
    if logs < 0 or end == 0:
        return sp.S.Zero
    if end == sp.oo:
        return sp.factorial(logs) * gamma_series(shape, logs, rate=rate)[logs]
    head, log = partial(_head, rate=rate, end=end, domain=domain), sp.log(end)

    def edge(a: sp.Expr) -> sp.Expr:
        """This is a*head(a) - rate*head(a + 1)."""
        at_zero = (-rate) ** -a / sp.factorial(-a) if a.is_Integer and a <= 0 and not logs else 0
        fewer = logs * head(a, logs - 1)
        return end**a * log**logs * sp.exp(-rate * end) - at_zero - fewer

    shift = sp.floor(constant_term(shape))
    if shift > 0 and sign_of(shape - 1, domain) != -1:
        earlier = (shape - 1) * head(shape - 1, logs) if shape != 1 else 0
        return (earlier - edge(shape - 1)) / rate
    if shift < 0 or (shift == 0 and not shape.is_number and sign_of(shape, domain) == -1):
        return (edge(shape) + rate * head(shape + 1, logs)) / shape
    z = rate * end
    series = (
        (-1) ** j * sp.ff(logs, j) * log ** (logs - j) * _series(shape, j + 1, z, domain)
        for j in range(logs + 1)
    )
    return end**shape * sp.Add(*series) + (log ** (logs + 1) / (logs + 1) if shape == 0 else 0)


def _series(a: sp.Expr, order: int, z: sp.Expr, domain: Domain) -> sp.Expr:
    """The sum of (-z)**n/(n! (a + n)**order), without a term that would divide by 0."""
    sign = sign_of(z, domain)
    if a == 0 and order == 1 and sign:
        integral = sp.expint(1, z) if sign == 1 else -sp.Ei(-z)
        return -(integral + sp.log(sign * z) + sp.EulerGamma)
    if a == 0:
        return -z * _series(sp.S.One, order + 1, z, domain)
    if order == sign == 1:
        return (sp.gamma(a) - sp.uppergamma(a, z)) / z**a
    return sp.hyper([a] * order, [a + 1] * order, -z) / a**order


def gamma_with_pole(term: TermShape, over: Extent) -> sp.Expr | None:
    rate, shape = _rate(term, over), term.power_at(0) + 1
    if rate is None or over.ends != (0, sp.oo) or term.logs or len(term.apart_from(0)) != 1:
        return None
    [(root, power)], shift = term.apart_from(0).items(), sp.Dummy(positive=True)
    if over.side_of(root) != 1:
        return None
    if shape.is_Integer and shape > 0:
        # Moving the origin to the root gives an incomplete gamma integral, and u**n a derivative.
        free_rate = sp.Dummy(positive=True)
        moved = sp.uppergamma(power + 1, free_rate * shift) / free_rate ** (power + 1)
        value = (-1) ** (shape - 1) * (sp.exp(free_rate * shift) * moved).diff(free_rate, shape - 1)
        return term.constant * value.xreplace({free_rate: rate, shift: -root})
    if not (power.is_Integer and power < 0) or shape.is_Integer:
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
