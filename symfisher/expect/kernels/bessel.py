"""Terms whose integrals are Bessel functions or confluent hypergeometric ones."""

from __future__ import annotations

import sympy as sp

from symfisher.algebra.scalar.normal import normal
from symfisher.algebra.scalar.signs import sign_of
from symfisher.expect.kernels.gamma import higher_pole
from symfisher.expect.terms import Extent, TermShape


def bessel_k(term: TermShape, over: Extent) -> sp.Expr | None:
    """Integrate u**(p - 1) * exp(-a*u - b/u) for u > 0, with logarithms or a pole."""
    if set(term.exponent) != {-1, 1} or over.ends != (0, sp.oo):
        return None
    if term.others or set(term.logs) - {0}:
        return None
    a, b, order = -term.exponent[1], -term.exponent[-1], term.power_at(0) + 1
    free = sp.Dummy(positive=True)
    if not (poles := term.apart_from(0)):
        value = 2 * (b / a) ** (free / 2) * sp.besselk(free, 2 * sp.sqrt(a * b))
        if term.logs and order.is_Number:
            return None
        return term.constant * value.diff(free, term.log_at(0)).subs(free, order)
    (root, power), *more = poles.items()
    if more or term.logs or order != sp.S.Half or over.side_of(root) != 1:
        return None
    if not (power.is_Integer and power < 0):
        return None
    edge = sp.sqrt(a * free) + sp.sqrt(b / free)
    simple = sp.pi / sp.sqrt(free) * sp.exp(a * free + b / free) * sp.erfc(edge)
    return term.constant * higher_pole(simple, free, -power).xreplace({free: -root})


def bessel_i(term: TermShape, over: Extent) -> sp.Expr | None:
    """Integrate u**(a - 1) * (1 - u)**(b - 1) * exp(c*u) on the unit interval."""
    if set(term.exponent) != {1} or over.ends != (0, 1) or term.others or term.logs:
        return None
    a, b, rate = term.power_at(0) + 1, term.power_at(1) + 1, term.exponent[1]
    if term.apart_from(0, 1) or any(s.is_integer and s.is_nonpositive for s in (a, b)):
        return None
    excess = normal(a - b, over.outer)
    shape, free = (b if excess.is_positive else a), sp.Dummy(positive=True)
    order = shape - sp.S.Half
    if not (excess.is_Integer and (order.is_Integer or sign_of(rate, over.outer) == 1)):
        return term.constant * sp.beta(a, b) * sp.hyper([a], [a + b], rate)
    bessel = sp.besseli(order, free / 2) / free**order
    value = sp.sqrt(sp.pi) * sp.gamma(shape) * sp.exp(free / 2) * bessel
    for _ in range(abs(excess)):  # a factor u is a derivative in the rate
        value = value.diff(free) if excess > 0 else value - value.diff(free)
    return term.constant * value.xreplace({free: rate})
