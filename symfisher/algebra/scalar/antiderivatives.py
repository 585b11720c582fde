"""Antiderivatives by undetermined coefficients, for a rational function times one simple factor."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.field import TooLargeError, summands
from symfisher.algebra.scalar.linear import combinations_of
from symfisher.algebra.scalar.normal import normal, powers, with_normal_atoms
from symfisher.algebra.scalar.polynomials import as_linear, coefficients, is_rational_in
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import tidy


def antiderivative(expr: sp.Expr, symbol: sp.Symbol, domain: Domain) -> sp.Expr | None:
    """Return one that holds at generic values, or None if it is of no form that is tried."""
    with suppress(TooLargeError):
        candidates = list(dict.fromkeys(_candidates(expr, symbol, domain)))
        slopes = [candidate.diff(symbol) for candidate in candidates]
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
                yield from _transcendental_parts(base, terms, power, symbol, domain)
            degree += max(terms) * (int(abs(power)) if power.is_Integer else 1)
    yield from (carrier * symbol**n for n in range(degree + 1))
    if not is_rational_in(carrier, symbol):
        yield from _inverse_functions(carrier, symbol, domain)


def _transcendental_parts(
    base: sp.Expr, terms: dict[int, sp.Expr], power: sp.Expr, symbol: sp.Symbol, domain: Domain
) -> Iterator[sp.Expr]:
    if not power.is_Integer or not (sign := sign_of(base, domain)):
        return
    yield sp.log(sign * base)
    if max(terms) == 2:
        c, b, a = (terms.get(n, sp.S.Zero) for n in range(3))
        spread = 4 * a * c - b**2
        if side := sign_of(spread, domain):
            ratio = normal((2 * a * symbol + b) / sp.sqrt(side * spread), domain)
            yield sp.atan(ratio) if side == 1 else sp.log((ratio - 1) ** 2 / (ratio + 1) ** 2)


def _inverse_functions(carrier: sp.Expr, symbol: sp.Symbol, domain: Domain) -> Iterator[sp.Expr]:
    """What the square root of a quadratic integrates to."""
    for root in carrier.atoms(sp.Pow):
        terms = coefficients(root.base, symbol) or {}
        if root.exp.is_Rational and root.exp.q == 2 and max(terms, default=0) == 2:
            c, b, a = (terms.get(n, sp.S.Zero) for n in range(3))
            if sign_of(4 * a * c - b**2, domain) == 1:
                yield sp.asinh(normal((2 * a * symbol + b) / sp.sqrt(4 * a * c - b**2), domain))
