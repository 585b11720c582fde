"""Other ways to write a rational function of logarithms, exponentials and the like."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from symfisher.algebra.scalar.field import (
    Field,
    Fraction,
    Polynomial,
    TooLargeError,
    collect,
    irreducibles,
)
from symfisher.algebra.scalar.polynomials import partial_fractions
from symfisher.program.rewrites import same

_MOST_TERMS = 150


def as_fraction(expr: sp.Expr) -> tuple[Field, Fraction]:
    field = Field(expr)
    if (fraction := field(expr)).size > _MOST_TERMS:
        raise TooLargeError
    return field, fraction


def by_function(
    field: Field, top: Polynomial, bottom: Polynomial | None = None, also: sp.Basic | None = None
) -> sp.Expr:
    """A sum over the products of functions, and of `also`, each with a factored coefficient."""
    places = [
        i for i, g in enumerate(field.generators) if g == also or not (g.is_Symbol or g.is_number)
    ]
    below = field.context.constant(1) if bottom is None else bottom
    return sp.Add(
        *(
            field.factored(Fraction.of(coefficient, below)) * field.monomial(powers, places)
            for powers, coefficient in collect(top, places).items()
        )
    )


def collected(expr: sp.Expr) -> sp.Expr:
    """With each function in one term, so that what would cancel does so exactly."""
    field, fraction = as_fraction(expr)
    return by_function(field, fraction.top, fraction.bottom)


def factored(expr: sp.Expr, also: sp.Basic | None = None) -> sp.Expr:
    field, fraction = as_fraction(expr)
    constant, factors = fraction.factors()
    return sp.Mul(constant, *(by_function(field, p, None, also) ** n for p, n in factors))


def regrouped(expr: sp.Expr) -> Iterator[sp.Expr]:
    yield from (factored(expr), collected(expr))
    yield from (factored(expr, symbol) for symbol in sp.ordered(expr.free_symbols))
    field, fraction = as_fraction(expr)
    below = field.factored(field.whole(fraction.bottom))
    yield sp.Add(*(term / below for term in sp.Add.make_args(field.expanded(fraction.top))))


def apart(expr: sp.Expr) -> Iterator[sp.Expr]:
    """In partial fractions, for each symbol in which the divisor has several linear factors."""
    field, fraction = as_fraction(expr)
    divisors = [factor for factor, _ in irreducibles(fraction.bottom)[1]]
    for place in range(len(field.generators)):
        degrees = [degree for factor in divisors if (degree := factor.degrees()[place])]
        if len(degrees) > 1 and max(degrees) == 1:
            terms = partial_fractions(fraction, place, field)
            yield sp.Add(*(field.factored(c * field.whole(p) ** n) for c, p, n in terms))


def bracketed(expr: sp.Expr) -> Iterator[sp.Expr]:
    """In each sum, the whole numbers are added first, and so are the calls of one function.

    They may cancel exactly, and must not swallow a small term before they do.
    """

    def kind(term: sp.Expr) -> object:
        return "whole" if term.is_integer else frozenset(map(type, term.atoms(sp.Function))) or term

    def in_groups(*terms: sp.Expr) -> sp.Expr:
        groups = [sp.Add(*group) for group in sp.sift(terms, kind).values()]
        return sp.Add(*(same(g, g) if g.is_Add and groups[1:] else g for g in groups))

    if not expr.has(same):
        yield expr.replace(sp.Add, in_groups)


def with_least_count_apart(expr: sp.Expr) -> Iterator[sp.Expr]:
    """Most terms vanish at the least value of a count, but only by cancelling."""
    for count in sp.ordered(s for s in expr.free_symbols if s.is_integer and s.is_nonnegative):
        least = sp.Integer(bool(count.is_positive))
        value = expr.xreplace({count: least}).replace(sp.Function("loggamma"), sp.loggamma)
        yield sp.Piecewise((value, sp.Eq(count, least)), (expr, True))


def with_versines(expr: sp.Expr) -> Iterator[sp.Expr]:
    if expr.has(sp.cos):
        yield factored(expr.replace(sp.cos, lambda t: 1 - 2 * sp.sin(t / 2) ** 2))
