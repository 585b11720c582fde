"""Terms that are divided by a whole power of a quadratic."""

from __future__ import annotations

from dataclasses import replace
from math import comb
from typing import NamedTuple

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.normal import normal
from symfisher.algebra.scalar.polynomials import completed_square
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import tidy
from symfisher.expect.kernels.elementary import single_waves
from symfisher.expect.kernels.gamma import higher_pole
from symfisher.expect.terms import Extent, TermShape


class Divisor(NamedTuple):
    """This is constant/((v - centre)**2 + spread)**order."""

    constant: sp.Expr
    centre: sp.Expr
    spread: sp.Expr
    order: int


def any_quadratic_divisor(term: TermShape, over: Extent) -> Divisor | None:
    """Read the constant and the other factors of a term, if they have that form."""
    if len(term.others) != 1:
        return None
    [(base, power)] = term.others.items()
    square = completed_square(base, over.symbol) if power.is_Integer and power < 0 else None
    if not square:
        return None
    centre, spread = (normal(part, over.outer) for part in (square.centre, square.spread))
    if spread.has(sp.sin) and spread.has(sp.cos):
        spread = tidy(spread, over.outer)
    return Divisor(term.signed * square.scale**power, centre, spread, int(-power))


def quadratic_divisor(term: TermShape, over: Extent) -> Divisor | None:
    """Read them only if the quadratic has no real root."""
    found = any_quadratic_divisor(term, over)
    return found if found and sign_of(found.spread, over.outer) == 1 else None


def inverse_quadratic(term: TermShape, over: Extent) -> sp.Expr | None:
    """Integrate v**m over such a divisor, by the reduction formulas."""
    degree = term.degree
    if term.exponent or degree is None or not (found := quadratic_divisor(term, over)):
        return None
    constant, centre, shift, order = found
    if degree >= 2 * order and over.is_endless:
        return None

    def antiderivative(m: int, n: int, at: sp.Expr) -> sp.Expr:
        if n == 0:
            return at ** (m + 1) / (m + 1)
        if m > 1:
            return antiderivative(m - 2, n - 1, at) - shift * antiderivative(m - 2, n, at)
        if (m, n) == (0, 1):
            return sp.atan(at if at.is_infinite else at / sp.sqrt(shift)) / sp.sqrt(shift)
        if (m, n) == (1, 1):
            return sp.S.Zero if at.is_infinite else sp.log(at**2 + shift) / 2
        edge = 0 if at.is_infinite else at ** (1 - m) / (at**2 + shift) ** (n - 1) / (2 * n - 2)
        if m == 1:
            return -edge
        return (edge + antiderivative(0, n - 1, at) * (2 * n - 3) / (2 * n - 2)) / shift

    terms = (
        side * comb(degree, m) * centre ** (degree - m) * antiderivative(m, order, at)
        for side, end in zip((-1, 1), over.ends, strict=True)
        for at in [end if end.is_infinite else end - centre]
        for m in range(degree + 1)
    )
    return constant * sp.Add(*terms)


def exponential_over_quadratic(term: TermShape, over: Extent) -> sp.Expr | None:
    """Integrate u**m * exp(-b*u)/(u**2 + c)**n for u > 0, by the sine and cosine integrals."""
    if set(term.exponent) != {1} or over.ends != (0, sp.oo) or term.degree is None:
        return None
    if not (found := quadratic_divisor(term, over)) or found.centre != 0:
        return None
    rate, shift = sp.Dummy(positive=True), sp.Dummy(positive=True)
    x = rate * sp.sqrt(shift)
    simple = (sp.Ci(x) * sp.sin(x) + (sp.pi / 2 - sp.Si(x)) * sp.cos(x)) / sp.sqrt(shift)
    value = (-1) ** term.degree * higher_pole(simple, shift, found.order).diff(rate, term.degree)
    return found.constant * value.xreplace({rate: -term.exponent[1], shift: found.spread})


def waves_over_quadratic(term: TermShape, over: Extent) -> sp.Expr | None:
    """Integrate sines and cosines over such a divisor on the whole line, times 1 or v."""
    v, below = over.symbol, {base: n for base, n in term.others.items() if n.is_negative}
    above = {base: n for base, n in term.others.items() if base not in below}
    if term.exponent or over.ends != (-sp.oo, sp.oo) or term.degree not in (0, 1) or not above:
        return None
    found = quadratic_divisor(replace(term, others=below), over)
    if not found or (waves := single_waves(replace(term, others=above), v)) is None:
        return None
    shift, total = sp.Dummy(positive=True), sp.S.Zero
    for size, wave in waves:
        rate = sp.S.Zero if wave == 1 else wave.args[0].diff(v)
        even = (v**term.degree * wave / sp.sqrt(shift)).xreplace({v: found.centre})
        odd = (term.degree * wave.diff(v) / (abs(rate) or 1)).xreplace({v: found.centre})
        total += size * sp.pi * (even + odd) * sp.exp(-abs(rate) * sp.sqrt(shift))
    return found.constant * higher_pole(total, shift, found.order).xreplace({shift: found.spread})


def mellin_of_quadratic(term: TermShape, over: Extent) -> sp.Expr | None:
    """Integrate u**(s - 1) * log(u)**j/(u**2 + 2*r*u*cos(t) + r**2)**n for u > 0.

    For n = 1 that is the j-th derivative in s of pi * r**(s - 2) * sin(t - s*t)/(sin t sin pi*s).
    """
    found, outer = any_quadratic_divisor(term, over), over.outer
    if term.exponent or over.ends != (0, sp.oo) or term.roots - {0} or not found:
        return None
    if found.centre == 0 and term.degree is not None:
        return None  # the reduction formulas are quicker
    if sign_of(squared := normal(found.spread + found.centre**2, outer), outer) != 1:
        return None
    radius, logs = normal(sp.sqrt(squared), outer), term.log_at(0)
    s, cosine = term.power_at(0) + 2 - found.order, normal(-found.centre / radius, outer)
    kind, t, step = sign_of(found.spread, outer), sp.Dummy(real=True), sp.Dummy(real=True)
    if kind != 1 and sign_of(cosine, outer) != 1 and sign_of(1 + cosine, outer) != 1:
        return None
    is_algebraic = (2 * s).is_odd and not logs
    if not (kind or is_algebraic):
        return None
    sin, cos = (sp.sinh, sp.cosh) if kind == -1 and not is_algebraic else (sp.sin, sp.cos)
    top = radius**step * sin(t - (s + step) * t) / sin(t)
    if s.is_Integer:  # the divisor vanishes, and the finite part is wanted
        orders = range(0, logs + 2, 2)
        series = (-1) ** s * sp.Add(
            *(
                (sp.pi * sp.I * step) ** n * (2 - 2**n) * sp.bernoulli(n) / sp.factorial(n)
                for n in orders
            )
        )
        value = (top * series).diff(step, logs + 1) / (logs + 1)
    else:
        value = (sp.pi * top / sp.sin(sp.pi * (s + step))).diff(step, logs)
    value = value.xreplace({step: sp.S.Zero})
    for n in range(1, found.order):
        value = value.diff(t) / (-2 * n * radius * cos(t).diff(t))
    value *= found.constant * radius ** (s - 2)
    if is_algebraic:
        half, other = sp.Dummy(positive=True), sp.Dummy(positive=True)
        value = sp.expand_trig(value.xreplace({t: 2 * t})).xreplace({cos(t): half, sin(t): other})
        value = normal(value.xreplace({other: sp.sqrt(1 - half**2)}), outer)
        return value.xreplace({half: sp.sqrt((1 + cosine) / 2)})
    angle, sine = _angle(cosine, cos, outer)
    value = sp.expand_trig(value) if s.is_Integer else value
    return value.xreplace({sin(t): sine, cos(t): cosine, t: angle})


def _angle(cosine: sp.Expr, cos: sp.FunctionClass, domain: Domain) -> tuple[sp.Expr, sp.Expr]:
    """The positive angle and its sine, by the user's own angle where its sign is known."""
    sin, inverse = (sp.sin, sp.acos) if cos is sp.cos else (sp.sinh, sp.acosh)
    flip, call = cosine.as_coeff_Mul()
    if call.func is cos and abs(flip) == 1 and (side := sign_of(call.args[0], domain)):
        own = side * call.args[0]
        if sign_of(sin(own), domain) == 1:
            return own if flip == 1 else sp.pi - own, sin(own)
    return inverse(cosine), sp.sqrt(abs(1 - cosine**2))
