"""Sums of trigammas, rearranged so that what would cancel does so exactly, in the algebra.

Each trigamma becomes its two leading terms and a remainder. Where one argument exceeds another by a
positive amount, the two remainders are related by a difference that is computed term by term.
"""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symfisher.algebra.scalar.field import Field, Fraction, TooLargeError, collect

_MOST_TERMS = 600
_rest, _gap = sp.Function("trigamma_rest"), sp.Function("trigamma_gap")


def with_remainders(exprs: Sequence[sp.Expr]) -> list[sp.Expr] | None:
    """None if no sum in several symbols has a trigamma, or if the result would be very long."""
    whole = sp.Tuple(*exprs)
    calls = {call for call in whole.atoms(sp.polygamma) if call.args[0] == 1}
    calls = {call for call in calls if len(call.args[1].free_symbols) and call.args[1].is_positive}
    if whole.has(sp.Sum) or not any(len(call.free_symbols) > 1 for call in calls):
        return None
    arguments = list(sp.ordered(call.args[1] for call in calls))
    names: dict[sp.Expr, sp.Dummy] = {}
    replaced = {}
    for call in calls:
        x = top = call.args[1]
        for other in arguments:
            top = other if (other - top).is_positive else top
        remainders = [_rest(top)] if top == x else [_rest(top), _gap(x, top - x)]
        held = (names.setdefault(remainder, sp.Dummy(positive=True)) for remainder in remainders)
        replaced[call] = 1 / x + 1 / (2 * x**2) + sp.Add(*held)

    def rearranged(expr: sp.Basic) -> sp.Basic:
        if not expr.has(*calls) or expr in calls:
            return expr
        if expr.is_Add and expr.is_polynomial(*calls):
            return _by_remainder(expr.xreplace(replaced), list(names.values()))
        return expr.func(*map(rearranged, expr.args))

    try:
        found = [rearranged(expr) for expr in exprs]
    except TooLargeError:
        return None
    meanings = {name: remainder for remainder, name in names.items()}
    return [expr.xreplace(meanings) for expr in found] if found != list(exprs) else None


def _by_remainder(total: sp.Expr, remainders: Sequence[sp.Dummy]) -> sp.Expr:
    field = Field(total)
    fraction = field(total)
    if fraction.size > _MOST_TERMS:
        raise TooLargeError
    places = field.places(*remainders)
    terms = []
    for powers, coefficient in collect(fraction.top, places).items():
        factors = (field.generators[i] ** int(n) for i, n in zip(places, powers, strict=True))
        terms.append(field.factored(Fraction.of(coefficient, fraction.bottom)) * sp.Mul(*factors))
    return sp.Add(*terms)
