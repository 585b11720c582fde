"""Antiderivatives by undetermined coefficients, for a rational function times one simple factor."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.calculus import derivative
from symfisher.algebra.scalar.field import TooLargeError, summands
from symfisher.algebra.scalar.linear import combinations_of
from symfisher.algebra.scalar.normal import normal, powers, with_normal_atoms
from symfisher.algebra.scalar.polynomials import (
    as_linear,
    coefficients,
    completed_square,
)
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import tidy


def antiderivative(expr: sp.Expr, symbol: sp.Symbol, domain: Domain) -> sp.Expr | None:
    """Return one that holds at generic values, or None if it is of no form that is tried."""
    with suppress(TooLargeError):
        candidates = list(dict.fromkeys(_candidates(expr, symbol, domain)))
        slopes = [derivative(candidate, symbol) for candidate in candidates]
        [weights] = combinations_of(slopes, [expr], [symbol], domain)
        if weights is not None:
            return tidy(sp.Add(*(weights[i] * c for i, c in enumerate(candidates))), domain)
    return None


def _candidates(expr: sp.Expr, symbol: sp.Symbol, domain: Domain) -> Iterator[sp.Expr]:
    for atom in expr.atoms(sp.polygamma):
        if as_linear(atom.args[1], symbol):
            order, argument = atom.args
            yield sp.polygamma(order - 1, argument) if order else sp.loggamma(argument)
    for term in summands(with_normal_atoms(expr, domain)) if expr.has(sp.polygamma) else [expr]:
        if not any(atom.has(symbol) for atom in term.atoms(sp.polygamma)):
            yield from _like(term, symbol, domain)


def _like(expr: sp.Expr, symbol: sp.Symbol, domain: Domain) -> Iterator[sp.Expr]:
    carrier, degree = sp.S.One, 1
    for base, power in powers(expr, domain).items():
        terms = coefficients(base, symbol)
        if power.has(symbol) or terms is None:
            carrier *= base**power
        elif base.has(symbol):
            if not power.is_Integer or power < 0:
                carrier *= base**power
            degree += max(terms) * (int(abs(power)) if power.is_Integer else 1)
    for part in sp.ordered(carrier.atoms(sp.Pow)):
        if part.base.has(symbol) and coefficients(part.base, symbol):
            yield from _transcendental_parts(part.base, part.exp, symbol, domain)
    yield from (carrier * symbol**n for n in range(degree + 1))


def _transcendental_parts(
    base: sp.Expr, power: sp.Expr, symbol: sp.Symbol, domain: Domain
) -> Iterator[sp.Expr]:
    """What a divisor, or the square root of a quadratic, integrates to."""
    if power.is_Integer and power < 0 and (sign := sign_of(base, domain)):
        yield sp.log(sign * base)
    elif not (power.is_Rational and power.q == 2):
        return
    if (square := completed_square(base, symbol)) and (side := sign_of(square.spread, domain)):
        line = normal((symbol - square.centre) / sp.sqrt(side * square.spread), domain)
        if side == 1:
            yield sp.atan(line) if power.is_Integer else sp.asinh(line)
        elif power.is_Integer:
            yield sp.log((line - 1) ** 2 / (line + 1) ** 2)
