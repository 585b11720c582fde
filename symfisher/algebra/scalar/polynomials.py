"""Polynomials and partial fractions in one symbol, with formulas as coefficients."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from math import comb, inf
from typing import NamedTuple

import sympy as sp

from symfisher.algebra.scalar.field import (
    Field,
    Fraction,
    Polynomial,
    by_power,
    collect,
    irreducibles,
)


@lru_cache(maxsize=4096)
def coefficients(expr: sp.Expr, symbol: sp.Symbol) -> dict[int, sp.Expr] | None:
    """Return the coefficient of each whole power of `symbol`, or None for another function."""
    if expr == symbol:
        return {1: sp.S.One}
    if not expr.has(symbol):
        return {0: expr}
    field = Field(expr)
    places = field.places(symbol)
    if [field.generators[i] for i in places] != [symbol]:
        return None
    fraction = field(expr)
    below = collect(fraction.bottom, places)
    if len(below) > 1:
        return None
    [((lowest,), bottom)] = below.items()
    return {
        power - lowest: field.factored(Fraction.of(top, bottom))
        for (power,), top in collect(fraction.top, places).items()
    }


def as_linear(expr: sp.Expr, symbol: sp.Symbol) -> tuple[sp.Expr, sp.Expr] | None:
    """Return (slope, root) if `expr` is slope*(symbol - root)."""
    terms = coefficients(expr, symbol)
    if terms is None or set(terms) - {0} != {1}:
        return None
    return terms[1], -terms.get(0, sp.S.Zero) / terms[1]


class Square(NamedTuple):
    """This is scale*((x - centre)**2 + spread)."""

    scale: sp.Expr
    centre: sp.Expr
    spread: sp.Expr


def completed_square(expr: sp.Expr, symbol: sp.Symbol) -> Square | None:
    terms = coefficients(expr, symbol) or {}
    if set(terms) - {0, 1} != {2}:
        return None
    centre = -terms.get(1, 0) / (2 * terms[2])
    return Square(terms[2], centre, terms.get(0, 0) / terms[2] - centre**2)


def is_rational_in(expr: sp.Expr, symbol: sp.Symbol) -> bool:
    if expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer):
        return all(is_rational_in(arg, symbol) for arg in expr.args)
    return expr == symbol or not expr.has(symbol)


def partial_fractions(
    fraction: Fraction, place: int, field: Field
) -> list[tuple[Fraction, Polynomial, int]]:
    """Return triples (c, p, n) that sum to the fraction as c*p**n, in the generator at `place`.

    The denominator must split into factors that are linear in that generator.
    """
    top, bottom = (_listed(side, place, field) for side in (fraction.top, fraction.bottom))
    quotient = _quotient_series(top[::-1], bottom[::-1], len(top) - len(bottom) + 1, field)
    terms = [(c, field.context.gen(place), n) for n, c in enumerate(reversed(quotient))]
    for factor, power in irreducibles(fraction.bottom)[1]:
        if factor.degrees()[place]:
            offset, slope = _listed(factor, place, field)
            above, below = (_centred(side, -offset / slope, field) for side in (top, bottom))
            series = _quotient_series(above, below[int(power) :], int(power), field)
            for n, c in enumerate(series, start=-int(power)):
                terms.append((c / slope**n, factor, n))
    return [term for term in terms if term[0]]


def _listed(polynomial: Polynomial, place: int, field: Field) -> list[Fraction]:
    return [field.whole(coefficient) for coefficient in by_power(polynomial, place)]


def _centred(terms: list[Fraction], centre: Fraction, field: Field) -> list[Fraction]:
    """The Taylor coefficients of a polynomial at `centre`."""
    return [
        sum(
            (terms[n] * field.number(comb(n, k)) * centre ** (n - k) for n in range(k, len(terms))),
            field.number(0),
        )
        for k in range(len(terms))
    ]


def _quotient_series(
    top: list[Fraction], bottom: list[Fraction], count: int, field: Field
) -> list[Fraction]:
    series: list[Fraction] = []
    for n in range(count):
        rest = top[n] if n < len(top) else field.number(0)
        for earlier, below in zip(reversed(series), bottom[1:], strict=False):
            rest -= earlier * below
        series.append(rest / bottom[0])
    return series


def degree_of(expr: sp.Expr, symbols: Sequence[sp.Basic]) -> float:
    """Return a bound on the total degree, found without expanding; infinite for no polynomial."""
    if not expr.has(*symbols):
        return 0
    if expr.is_Add or expr.is_Mul:
        degrees = [degree_of(arg, symbols) for arg in expr.args]
        return max(degrees) if expr.is_Add else sum(degrees)
    if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
        return int(expr.exp) * degree_of(expr.base, symbols)
    return 1 if expr.is_Symbol else inf
