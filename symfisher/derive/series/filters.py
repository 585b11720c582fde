"""Polynomials in the lag z that have no zero in the unit disc, and inner products on its rim."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from math import gcd, lcm

import sympy as sp

from symfisher.algebra.scalar.field import Field, Fraction, TooLargeError
from symfisher.algebra.scalar.linear import eliminate

_HIGHEST_ORDER, _LONGEST_LAG, _MOST_TERMS = 26, 1000, 1500


@dataclass(frozen=True)
class Filter:
    """1 + c₁y + ... + cₚyᵖ, where y is z to the power `step`."""

    coefficients: tuple[sp.Expr, ...]
    step: int

    @property
    def degree(self) -> int:
        return self.step * len(self.coefficients)

    @property
    def terms(self) -> dict[int, sp.Expr]:
        """The coefficient of each positive power of z."""
        return {self.step * k: c for k, c in enumerate(self.coefficients, 1)}

    @property
    def has_unit_roots(self) -> bool:
        return self.coefficients in ((1,), (-1,))

    def at(self, y: sp.Expr) -> sp.Expr:
        return 1 + sp.Add(*(c * y**k for k, c in enumerate(self.coefficients, 1)))

    def margins(self) -> Iterator[sp.Expr]:
        """These are all positive just if no zero lies in the closed disc (Jury's test)."""
        yield from (self.at(sp.S.One), self.at(sp.S.NegativeOne))
        if (order := len(self.coefficients)) > _HIGHEST_ORDER:
            raise TooLargeError
        field = Field(*self.coefficients)
        c = dict(enumerate(map(field, (sp.S.One, *self.coefficients))))
        zero = field.number(0)
        for size in range(1 + order % 2, order, 2):
            for sign in map(field.number, (1, -1)):
                rows = [
                    [c.get(j - i, zero) + sign * c.get(order + size - 1 - i - j, zero) for j in js]
                    for js in [range(size)]
                    for i in js
                ]
                yield field.factored(_determinant(rows, field))


def _determinant(rows: list[list[Fraction]], field: Field) -> Fraction:
    total = field.number(1)
    while rows:
        place = next((k for k, row in enumerate(rows) if row[0]), None)
        if place is None:
            return field.number(0)
        pivot, *rest = rows.pop(place)
        if (total := total * pivot * field.number((-1) ** place)).size > _MOST_TERMS:
            raise TooLargeError
        rows = [
            [a - row[0] / pivot * b for a, b in zip(row[1:], rest, strict=True)]
            if row[0]
            else row[1:]
            for row in rows
        ]
    return field.reduced(total)


@dataclass(frozen=True)
class Series:
    """The power series z^lag/filter(z), or for a lag of 0 the logarithm of the filter."""

    filter: Filter
    lag: int = 0


def inner_product(first: Series, second: Series, variable: sp.Symbol) -> sp.Expr | None:
    """The sum of the products of their coefficients. An integral runs over `variable`."""
    first, second = sorted((first, second), key=lambda s: (s.lag > 0, s.filter.degree))
    a, b = first.filter, second.filter
    if first.lag:
        return _covariances(a, b)[second.lag - first.lag]
    if second.lag and b.coefficients == (0,):  # one coefficient, read off the derivative
        slopes = (
            (k * c, inner_product(Series(a, k), second, variable)) for k, c in a.terms.items()
        )
        return sp.Add(*(c * found for c, found in slopes)) / second.lag
    if len(a.coefficients) > 1:
        is_at_root = second.lag and len(b.coefficients) == 1 and a.step % b.step == 0
        root = -b.coefficients[0]
        return sp.log(a.at(root ** (a.step // b.step))) / root if is_at_root else None
    r, common = -a.coefficients[0], lcm(a.step, b.step)
    if len(b.coefficients) == 1:  # the powers that both have
        q, (m, n) = -b.coefficients[0], (common // a.step, common // b.step)
        if second.lag:
            return sp.log(1 - r**m * q**n) / (m * q)
        return sp.polylog(2, r**m * q**n) / (m * n)
    if second.lag and common == b.step:
        m = common // a.step
        integrand = variable ** (second.lag // b.step - 1) / b.at(variable)
        return -sp.Integral(integrand, (variable, 0, r**m)) / m
    return None


@lru_cache(maxsize=256)
def _covariances(a: Filter, b: Filter) -> _Covariances:
    return _Covariances(a, b)


class _Covariances:
    """At each lag h, the covariance of white noise through 1/a with it through z^h/b.

    These follow the recurrence of `a`, and `b` applied to them gives 0 but for one 1. Those are
    Yule and Walker's equations, with as many unknowns as `a` has coefficients.
    """

    def __init__(self, a: Filter, b: Filter) -> None:
        self._step = step = gcd(a.step, b.step)
        self._order, reach = order, _ = a.degree // step, b.degree // step
        if order > _HIGHEST_ORDER or reach > _LONGEST_LAG:
            raise TooLargeError
        self._field = field = Field(*a.coefficients, *b.coefficients)
        own, other = ({k // step: field(c) for k, c in x.terms.items() if c != 0} for x in (a, b))
        sequence = [[field.number(int(i == j)) for j in range(order)] for i in range(order)]
        for n in range(order, order + reach):
            sequence.append(self._total([(-c, sequence[n - k]) for k, c in own.items()]))
        other[0] = field.number(1)
        rows = [
            [*self._total([(c, sequence[n + k]) for k, c in other.items()]), sequence[n][-1]]
            for n in range(order)
        ]
        pivots, _ = eliminate(rows, order, field, _MOST_TERMS)
        if len(pivots) < order:
            raise TooLargeError
        self._sequence, self._first = sequence, [pivots[k][-1] for k in range(order)]

    def _total(self, terms: list[tuple[Fraction, list[Fraction]]]) -> list[Fraction]:
        zero = self._field.number(0)
        found = [sum((c * row[j] for c, row in terms), zero) for j in range(self._order)]
        if any(entry.size > _MOST_TERMS for entry in found):
            raise TooLargeError
        return found

    def __getitem__(self, lag: int) -> sp.Expr:
        pairs = zip(self._sequence[self._order - 1 + lag // self._step], self._first, strict=True)
        total = sum((c * x for c, x in pairs), self._field.number(0))
        return self._field.factored(self._field.reduced(total))
