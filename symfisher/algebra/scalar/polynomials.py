"""Polynomials and partial fractions in one symbol, with formulas as coefficients."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from math import inf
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
    fraction, places = field(expr), field.places(symbol)
    own = [i for i in places if field.generators[i] == symbol]
    degrees = (side.degrees() for side in (fraction.top, fraction.bottom))
    if not own or any(found[i] > 0 for found in degrees for i in places if i not in own):
        return None
    places = own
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

    Each c is of lower degree than its p.
    """
    top, bottom, terms = field.whole(fraction.top), field.whole(fraction.bottom), []
    for factor, power in irreducibles(fraction.bottom)[1]:
        if factor.degrees()[place]:
            divisor = field.whole(factor)
            bottom /= divisor**power
            inverse = _inverse(bottom, divisor, place, field)
            for n in range(-power, 0):
                c = _divided(_divided(top, divisor, place)[1] * inverse, divisor, place)[1]
                top = (top - c * bottom) / divisor
                terms.append((c, factor, n))
    whole, generator = top / bottom, field.context.gen(place)
    for n, c in enumerate(by_power(whole.top, place)):
        terms.append((Fraction.of(c, whole.bottom), generator, n))
    return [term for term in terms if term[0]]


def _divided(top: Fraction, divisor: Fraction, place: int) -> tuple[Fraction, Fraction]:
    """The quotient and the remainder of two polynomials, whose coefficients are fractions."""
    rest, degree, lead = top, divisor.top.degrees()[place], _leading(divisor, place)
    while rest and rest.top.degrees()[place] >= degree:
        rest -= _leading(rest, place) / lead * divisor
    return (top - rest) / divisor, rest


def _leading(fraction: Fraction, place: int) -> Fraction:
    power = fraction.top.context().gen(place) ** fraction.top.degrees()[place]
    return Fraction.of(fraction.top // power * power, fraction.bottom)


def _inverse(value: Fraction, modulus: Fraction, place: int, field: Field) -> Fraction:
    """By Euclid's algorithm."""
    (above, old), (below, new) = (value, field.number(1)), (modulus, field.number(0))
    while below.top.degrees()[place] > 0:
        quotient, rest = _divided(above, below, place)
        above, below, old, new = below, rest, new, old - quotient * new
    return new / below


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
