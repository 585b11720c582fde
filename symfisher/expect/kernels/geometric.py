"""Terms u**(s - 1) * exp(-a*u)/(1 - z*exp(-b*u))**n for u > 0, as in the Bose and Fermi gases."""

from __future__ import annotations

from typing import NamedTuple

import sympy as sp

from symfisher.algebra.scalar.normal import normal
from symfisher.algebra.scalar.polynomials import as_linear, coefficients
from symfisher.algebra.scalar.signs import sign_of
from symfisher.expect.kernels.lerch import lerch
from symfisher.expect.terms import Extent, TermShape

_FREE = sp.Dummy(positive=True)


class Geometric(NamedTuple):
    """This is constant * exp(-rate*u)/(1 - ratio*exp(-step*u))**order."""

    constant: sp.Expr
    rate: sp.Expr
    ratio: sp.Expr
    step: sp.Expr
    order: int


def geometric_divisor(term: TermShape, over: Extent) -> Geometric | None:
    """Read all of a term but the power of u and its logarithms, if it has that form."""
    v, outer = over.symbol, over.outer
    if over.ends != (0, sp.oo) or term.roots - {0} or set(term.exponent) - {1}:
        return None
    (base, power), *more = term.others.items() or [(sp.S.One, sp.S.One)]
    calls = [call for call in base.atoms(sp.exp) if call.has(v)]
    if more or not (power.is_Integer and power < 0) or len(calls) != 1:
        return None
    line, terms = as_linear(calls[0].exp, v), coefficients(base.xreplace({calls[0]: _FREE}), _FREE)
    if not line or not terms or set(terms) != {0, 1} or sp.Tuple(*terms.values()).has(v):
        return None
    if not (side := sign_of(line[0], outer)):
        return None
    sizes = terms[0], terms[1] * sp.exp(-line[0] * line[1])
    small, large = sizes[::side]
    rate = -term.exponent.get(1, 0) - (power * line[0] if side == 1 else 0)
    ratio = normal(-small / large, outer)
    if sign_of(1 - ratio, outer) not in (0, 1):
        return None
    return Geometric(term.constant * large**power, rate, ratio, side * line[0], int(-power))


def gamma_over_geometric(term: TermShape, over: Extent) -> sp.Expr | None:
    """The series of the divisor gives a gamma integral for each term. A whole s has other rules."""
    s, logs, found = term.power_at(0) + 1, term.log_at(0), geometric_divisor(term, over)
    if s.is_Integer or not found or (logs and found.ratio != 1):
        return None
    start, order = normal(found.rate / found.step, over.outer), sp.Dummy(real=True)
    if sign_of(start, over.outer) != 1:
        return None
    weights = sp.Poly(sp.Mul(*(_FREE - start + k for k in range(1, found.order))), _FREE)
    series = sp.Add(
        *(c * lerch(found.ratio, order - n, start, over.outer) for (n,), c in weights.terms())
    )
    value = (sp.gamma(order) * series / found.step**order).diff(order, logs).subs(order, s)
    return found.constant * value / sp.factorial(found.order - 1)
