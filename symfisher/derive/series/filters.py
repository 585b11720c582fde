"""Polynomials in the lag z that have no zero in the unit disc, and inner products on its rim."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from math import gcd, lcm
from operator import mul

import sympy as sp

from symfisher.algebra.scalar.field import Field, Fraction, TooLargeError
from symfisher.algebra.scalar.linear import eliminate, product_of_pivots
from symfisher.derive.series.naming import Names

_HIGHEST_ORDER, _LONGEST_LAG = 30, 1000
_MOST_TERMS = 60  # of a formula that is written out; a longer one is built up from named parts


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

    @staticmethod
    def product(factors: list[Filter], step: int = 1, least_degree: int = 0) -> Filter:
        """In a step that divides theirs, with zeros for coefficients up to the least degree."""
        order = max(least_degree, sum(a.degree for a in factors)) // step
        if order > _HIGHEST_ORDER:
            raise TooLargeError
        terms = [sp.S.One, *[sp.S.Zero] * order]
        for a in factors:
            terms = [
                own
                + sp.Add(*(c * terms[n - k // step] for k, c in a.terms.items() if k <= n * step))
                for n, own in enumerate(terms)
            ]
        return Filter(tuple(terms[1:]), step)

    def at(self, y: sp.Expr) -> sp.Expr:
        return 1 + sp.Add(*(c * y**k for k, c in enumerate(self.coefficients, 1)))

    def margins(self, names: Names) -> list[sp.Expr]:
        """These are all positive just if no zero lies in the closed disc."""
        if len(self.coefficients) > _HIGHEST_ORDER:
            raise TooLargeError
        with suppress(TooLargeError):
            return [self.at(sp.S.One), self.at(sp.S.NegativeOne), *self._inners()]
        return [1 + sign * c[-1] for c in self.predictors(names) for sign in (1, -1)]

    def predictors(self, names: Names) -> list[list[sp.Expr]]:
        """Levinson's recursion, backwards: the coefficients of each order, from the first."""
        found = [[names.named("phi_", c) for c in self.coefficients]]
        while len(found[0]) > 1:
            *rest, k = found[0]
            pairs = zip(rest, reversed(rest), strict=True)
            found.insert(0, [names.named("phi_", (c - k * d) / (1 - k**2)) for c, d in pairs])
        return found

    def inverse_covariance(self) -> sp.ImmutableMatrix:
        """That of p values of white noise through 1/filter, by Gohberg and Semencul."""
        c, p = (sp.S.One, *self.coefficients), len(self.coefficients)

        def entry(i: int, j: int) -> sp.Expr:
            lags = range(min(i, j) + 1)
            return sp.Add(*(c[i - k] * c[j - k] - c[p - i + k] * c[p - j + k] for k in lags))

        return sp.ImmutableMatrix(p, p, entry)

    def _inners(self) -> Iterator[sp.Expr]:
        """The determinants of Jury's test."""
        order = len(self.coefficients)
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
                yield field.factored(product_of_pivots(rows, field, _MOST_TERMS))


@dataclass(frozen=True)
class Series:
    """The power series z^lag/filter(z), or for a lag of 0 the logarithm of the filter."""

    filter: Filter
    lag: int = 0


def inner_product(first: Series, second: Series, names: Names) -> sp.Expr | None:
    """The sum of the products of their coefficients, or None if no rule gives it."""
    first, second = sorted((first, second), key=lambda s: (s.lag > 0, s.filter.degree))
    a, b = first.filter, second.filter
    if first.lag:
        lag, written = second.lag - first.lag, _covariances(a, b)
        return written[lag] if written else _by_recursion(a, b, lag, names)
    if second.lag and b.coefficients == (0,):  # one coefficient, read off the derivative
        slopes = ((k * c, inner_product(Series(a, k), second, names)) for k, c in a.terms.items())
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
        m, variable = common // a.step, names.fresh("t", False)
        integrand = variable ** (second.lag // b.step - 1) / b.at(variable)
        return -sp.Integral(integrand, (variable, 0, r**m)) / m
    return None


@lru_cache(maxsize=256)
def _covariances(a: Filter, b: Filter) -> _Covariances | None:
    with suppress(TooLargeError):
        return _Covariances(a, b)
    return None


def _by_recursion(a: Filter, b: Filter, lag: int, names: Names) -> sp.Expr:
    """Both series are sums of values of one autoregression, whose filter is a, or a times b."""
    if a == b:
        return _autocovariances(a, names)[abs(lag) // a.step]
    step = gcd(a.step, b.step)
    covariances = _autocovariances(Filter.product([a, b], step), names)
    pairs = product(({0: 1} | b.terms).items(), ({0: 1} | a.terms).items())
    terms = (
        c * d * covariances[abs(lag + k - j) // step] for (j, c), (k, d) in pairs if c * d != 0
    )
    return names.named("gamma_", sp.Add(*terms))


def _autocovariances(a: Filter, names: Names) -> list[sp.Expr]:
    if a not in names.known:
        predictors = Filter.product([a], a.step).predictors(names)
        found = [names.named("gamma_", 1 / sp.Mul(*(1 - c[-1] ** 2 for c in predictors)))]
        for c in predictors:
            found.append(names.named("gamma_", -sp.Add(*map(mul, c, reversed(found)))))
        names.known[a] = found
    return names.known[a]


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
