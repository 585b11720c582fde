"""Terms u**(a - 1) * (1 - u)**(b - 1) * log(u)**j * log(1 - u)**k on the unit interval."""

from __future__ import annotations

from math import comb

import sympy as sp
from sympy.functions.combinatorial.numbers import stirling

from symfisher.algebra.scalar.normal import normal
from symfisher.expect.kernels.gamma import gamma_series
from symfisher.expect.kernels.lerch import polylogarithm
from symfisher.expect.terms import Extent, TermShape


def _shapes(term: TermShape, over: Extent) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    a, b = term.power_at(0) + 1, term.power_at(1) + 1
    return a, b, normal(a + b, over.outer)


def _is_plain(term: TermShape) -> bool:
    return not (term.exponent or term.others) and set(term.logs) <= {0, 1}


def beta(term: TermShape, over: Extent) -> sp.Expr | None:
    """The logarithms are derivatives of B(a, b), read from the product of three series."""
    if over.ends != (0, 1) or not _is_plain(term) or term.apart_from(0, 1):
        return None
    (a, b, total), j, k = _shapes(term, over), term.log_at(0), term.log_at(1)
    first, second = gamma_series(a, j), gamma_series(b, k)
    orders = [(p, q) for p in range(j - min(first) + 1) for q in range(k - min(second) + 1)]
    both = gamma_series(total, sum(orders[-1]), power=-1)
    value = sp.Add(
        *(comb(p + q, p) * both[p + q] * first[j - p] * second[k - q] for p, q in orders)
    )
    return term.constant * sp.factorial(j) * sp.factorial(k) * value


def beta_with_pole(term: TermShape, over: Extent) -> sp.Expr | None:
    """One more factor |u - r|**n makes it Euler's integral for the hypergeometric function."""
    if over.ends != (0, 1) or not _is_plain(term) or len(term.apart_from(0, 1)) != 1:
        return None
    [(root, power)] = term.apart_from(0, 1).items()
    side, (a, b, total) = over.side_of(root) or 1, _shapes(term, over)
    if not over.avoids(root) or any(shape.is_Integer and shape <= 0 for shape in (a, b, total)):
        return None
    constant, z = term.constant * (-side * root) ** power, 1 / root
    if (
        (a, b) == (1, 1)
        and (not term.logs or term.logs.keys() == {0})
        and power.is_Integer
        and power < 0
    ):
        return constant * _rational(z, int(-power), term.log_at(0))
    if term.logs:
        return None
    if (a, b) == (sp.S.Half, 1) and power.is_Integer and power < 0 and over.side_of(root):
        free = sp.Dummy(positive=True)
        arc = sp.atan if side == 1 else sp.atanh
        value = _higher_order(2 * arc(sp.sqrt(free)) / sp.sqrt(free), free, int(-power))
        return constant * value.xreplace({free: -side * z})
    if (degree := normal(-power - total, over.outer)).is_Integer and degree >= 0:
        series = sp.Add(
            *(
                sp.binomial(degree, n) * sp.rf(b, n) / sp.rf(total, n) * (-z) ** n
                for n in range(degree + 1)
            )
        )
        return constant * sp.beta(a, b) * (1 - z) ** (b + power) * series
    return constant * sp.beta(a, b) * sp.hyper([-power, a], [total], z)


def _rational(z: sp.Expr, order: int, logs: int) -> sp.Expr:
    """The integral of log(u)**logs/(1 - z*u)**order, from the polylogarithms of falling order."""
    terms = (stirling(order - 1, n, kind=1) * polylogarithm(logs + 1 - n, z) for n in range(order))
    return (-1) ** logs * sp.factorial(logs) / sp.factorial(order - 1) * sp.Add(*terms) / z


def _higher_order(value: sp.Expr, z: sp.Symbol, order: int) -> sp.Expr:
    """From the integral of f/(1 - z*u), that of f/(1 - z*u)**order."""
    for n in range(1, order):
        value += z * value.diff(z) / n
    return value


def incomplete_beta(term: TermShape, over: Extent) -> sp.Expr | None:
    if not _is_plain(term) or term.logs or term.apart_from(0, 1):
        return None
    if over.side_of(sp.S.Zero) != 1 or over.side_of(sp.S.One) != -1:
        return None
    a, b, _ = _shapes(term, over)
    if any(shape.is_integer and not shape.is_positive for shape in (a, b)):
        return None
    return term.constant * sp.betainc(a, b, *over.ends)
