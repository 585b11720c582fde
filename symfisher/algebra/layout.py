"""The shortest way that a bounded search finds to write a rational function."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import sympy as sp

from symfisher.algebra.field import Field, Fraction, Polynomial, collected

SEARCHES = 60
LONGEST_SEARCHED = 400


@dataclass(frozen=True)
class Product:
    cost: int
    constant: sp.Rational
    factors: tuple[tuple[Layout, int], ...]


@dataclass(frozen=True)
class Total:
    cost: int
    terms: tuple[Layout, ...]


@dataclass(frozen=True)
class Expanded:
    cost: int
    polynomial: Polynomial


Layout = Product | Total | Expanded


class Planner:
    """Chooses between factoring, collecting terms and completing squares.

    It works on polynomials alone, since building SymPy expressions for each option would be slow.
    """

    def __init__(self, field: Field, cost_of: Callable[[sp.Expr], int]) -> None:
        self._field = field
        self._costs = [cost_of(g) for g in field.generators] or [0]
        self._special = [i for i, g in enumerate(field.generators) if not _is_algebraic(g)]
        self._searches_left = SEARCHES

    def plan(self, fraction: Fraction) -> Layout:
        """A product, unless a sum over the special functions is shorter."""
        options: list[Layout] = [self._product(fraction, self._irreducible)]
        if len(fraction.top) > 1 and not fraction.bottom.is_one():
            options += self._totals(fraction, self._special)
        return min(options, key=lambda layout: layout.cost)

    def _irreducible(self, polynomial: Polynomial) -> Layout:
        options: list[Layout] = [self._expanded(polynomial)]
        if len(polynomial) > 2:
            everything = list(range(len(self._field.generators)))
            options += self._totals(self._field.whole(polynomial), everything)
        return min(options, key=lambda layout: layout.cost)

    def _totals(self, fraction: Fraction, places: list[int]) -> Iterator[Total]:
        if self._searches_left <= 0 or len(fraction.top) > LONGEST_SEARCHED:
            return
        self._searches_left -= 1
        splits = [parts for parts in self._splits(fraction, places) if len(parts) > 1]
        splits.sort(key=lambda parts: sum(self._product(p, self._expanded).cost for p in parts))
        for parts in splits[: 2 if self._searches_left > SEARCHES // 2 else 1]:
            terms = tuple(self.plan(part) for part in parts)
            yield Total(sum(term.cost for term in terms) + len(terms) - 1, terms)

    def _splits(self, fraction: Fraction, places: list[int]) -> Iterator[list[Fraction]]:
        """Ways to write the fraction as a sum."""
        field, above, below = self._field, fraction.top.degrees(), fraction.bottom.degrees()
        present = [i for i in places if above[i]]
        special = [i for i in present if i in self._special]
        if len(special) > 1:
            yield self._by_like_coefficients(fraction, special)
        for place in present:
            generator = field.generator(place)
            coefficients = {
                n: Fraction.of(c, fraction.bottom)
                for (n,), c in collected(fraction.top, [place]).items()
            }
            yield [c * generator**n for n, c in coefficients.items()]
            if above[place] == 2 and not below[place] and 1 in coefficients:
                centre = coefficients[1] / coefficients[2] / field.number(2)
                square = coefficients[2] * (generator + centre) ** 2
                rest = fraction - square
                if rest and len(rest.top) < len(fraction.top):
                    yield [square, rest]

    def _by_like_coefficients(self, fraction: Fraction, places: list[int]) -> list[Fraction]:
        groups: dict[str, Polynomial] = defaultdict(int)
        for powers, coefficient in collected(fraction.top, places).items():
            shape = coefficient.primitive()[1]
            term = coefficient
            for place, power in zip(places, powers, strict=True):
                term = term * self._field.context.gen(place) ** power
            groups[str(shape if shape.leading_coefficient() > 0 else -shape)] += term
        return [Fraction.of(top, fraction.bottom) for top in groups.values()]

    def _product(self, fraction: Fraction, inner: Callable[[Polynomial], Layout]) -> Product:
        constant, polynomials = fraction.factors()
        factors = tuple((inner(p), n) for p, n in polynomials)
        cost = sum(layout.cost + 1 + (abs(n) > 1) for layout, n in factors)
        return Product(cost + (abs(constant.p) > 1) + (constant.q > 1) - 1, constant, factors)

    def _expanded(self, polynomial: Polynomial) -> Expanded:
        cost = -1
        for powers, coefficient in polynomial.terms():
            parts = [self._costs[i] + 1 + (n > 1) for i, n in enumerate(powers) if n]
            cost += sum(parts) + (not parts or abs(coefficient) > 1)
        return Expanded(cost, polynomial)


def _is_algebraic(generator: sp.Expr) -> bool:
    return bool(generator.is_Symbol or (generator.is_Pow and generator.exp.is_Rational))
