"""The shortest way that a bounded search finds to write a rational function."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from math import gcd, prod

import sympy as sp

from symfisher.algebra.scalar.field import Field, Fraction, Polynomial, collect, irreducibles
from symfisher.algebra.scalar.polynomials import partial_fractions

SEARCHES = 80
LONGEST_SEARCHED = 400


class Part(sp.Dummy):
    """A symbol that stands for a part of a formula, and is collected as a function is."""


@dataclass(frozen=True)
class ProductLayout:
    cost: int
    constant: sp.Rational
    factors: tuple[tuple[Layout, int], ...]


@dataclass(frozen=True)
class SumLayout:
    cost: int
    terms: tuple[Layout, ...]


@dataclass(frozen=True)
class ExpandedLayout:
    cost: int
    polynomial: Polynomial


Layout = ProductLayout | SumLayout | ExpandedLayout


class Planner:
    """Chooses between factoring, collecting terms and completing squares.

    It works on polynomials alone, since building SymPy expressions for each option would be slow.
    One that `is_thorough` also splits a quotient by any symbol, and into partial fractions.
    """

    def __init__(
        self, field: Field, cost_of: Callable[[sp.Expr], int], is_thorough: bool = False
    ) -> None:
        self._field, self._is_thorough = field, is_thorough
        self._costs = [cost_of(g) for g in field.generators] or [0]
        self._special = [i for i, g in enumerate(field.generators) if not _is_algebraic(g)]
        self._searches_left = SEARCHES
        self._polynomials: dict[str, Layout] = {}

    def plan(self, fraction: Fraction) -> Layout:
        """Return a product, unless a sum over the special functions is shorter."""
        options: list[Layout] = []
        if len(fraction.top) > 1 and not fraction.bottom.is_constant():
            everything = list(range(len(self._field.generators)))
            options += self._totals(fraction, everything if self._is_thorough else self._special)
        options.insert(0, self._product(fraction, self._irreducible))
        return min(options, key=lambda layout: layout.cost)

    def _irreducible(self, polynomial: Polynomial) -> Layout:
        if len(polynomial) <= 2:
            return self._expanded(polynomial)
        if (key := str(polynomial)) not in self._polynomials:
            everything = list(range(len(self._field.generators)))
            totals = self._totals(self._field.whole(polynomial), everything)
            options: list[Layout] = [self._expanded(polynomial), *totals]
            self._polynomials[key] = min(options, key=lambda layout: layout.cost)
        return self._polynomials[key]

    def _totals(self, fraction: Fraction, places: list[int]) -> Iterator[Layout]:
        if self._searches_left <= 0 or len(fraction.top) > LONGEST_SEARCHED:
            return
        self._searches_left -= 1
        tries = 2 + self._is_thorough if self._searches_left > SEARCHES // 2 else 1
        splits = [[part for part in parts if part] for parts in self._splits(fraction, places)]
        options = [self._with_common_factor(parts) for parts in splits if len(parts) > 1]
        options.sort(key=lambda option: self._total(option[0], option[1], self._roughly).cost)
        for common, parts in options[:tries]:
            yield self._total(common, parts, self.plan)

    def _with_common_factor(self, parts: list[Fraction]) -> tuple[Fraction, list[Fraction]]:
        top, bottom = (
            reduce(lambda a, b: a.gcd(b), side).primitive()[1]
            for side in zip(*((part.top, part.bottom) for part in parts), strict=True)
        )
        common = Fraction.of(top, bottom)
        return common, [part / common for part in parts]

    def _total(
        self, common: Fraction, parts: list[Fraction], inner: Callable[[Fraction], Layout]
    ) -> Layout:
        terms = tuple(map(inner, parts))
        total = SumLayout(sum(term.cost for term in terms) + len(terms) - 1, terms)
        if common.top == common.bottom:
            return total
        outside = self._product(
            common, self._expanded if inner == self._roughly else self._irreducible
        )
        is_nested = len(common.bottom) > 1 and any(not p.bottom.is_constant() for p in parts)
        return ProductLayout(
            outside.cost + 1 + total.cost + 2 * (is_nested and self._is_thorough),
            outside.constant,
            (*outside.factors, (total, 1)),
        )

    def _roughly(self, fraction: Fraction) -> Layout:
        return self._product(fraction, self._expanded)

    def _splits(self, fraction: Fraction, places: list[int]) -> Iterator[list[Fraction]]:
        """Ways to write the fraction as a sum."""
        present = [i for i in places if fraction.top.degrees()[i]]
        special = [i for i in present if i in self._special]
        if len(special) > 1:
            yield self._by_like_coefficients(fraction, special)
        for factor, _ in irreducibles(fraction.bottom)[1]:
            functions = (i for i in special if self._field.generators[i].as_base_exp()[1] == 1)
            if len(factor) > 1 and any(factor.degrees()[i] for i in functions):
                whole, rest = divmod(fraction.top, factor)
                yield [
                    Fraction.of(whole * factor, fraction.bottom),
                    Fraction.of(rest, fraction.bottom),
                ]
        if self._is_thorough:
            yield from self._partial_fractions(fraction)
        for place in present:
            generator = self._field.generator(place)
            terms = collect(fraction.top, [place])
            coefficients = {n: Fraction.of(c, fraction.bottom) for (n,), c in terms.items()}
            yield [c * generator**n for n, c in coefficients.items()]
            if (
                max(coefficients) == 2
                and 1 in coefficients
                and not fraction.bottom.degrees()[place]
            ):
                yield from self._with_square(fraction, place, coefficients[2], coefficients[1])

    def _partial_fractions(self, fraction: Fraction) -> Iterator[list[Fraction]]:
        """Only those that bring no new pole, so that the sum has a value wherever the whole has."""
        # An even function is split in the square of its symbol.
        steps = [
            gcd(*n) or 1
            for n in zip(*fraction.top.monoms(), *fraction.bottom.monoms(), strict=True)
        ]
        lower = Fraction(fraction.top.deflate(steps), fraction.bottom.deflate(steps))
        factors = [factor for factor, _ in irreducibles(lower.bottom)[1]]
        for place in range(len(self._field.generators)):
            poles = [factor for factor in factors if factor.degrees()[place]]
            if any(len(p) > 1 for p in poles) and all(p.degrees()[place] <= 2 for p in poles):
                terms = partial_fractions(lower, place, self._field)
                parts = [c * self._field.whole(p) ** n for c, p, n in terms]
                if all(p in factors for part in parts for p, _ in irreducibles(part.bottom)[1]):
                    parts = [Fraction(f.top.inflate(steps), f.bottom.inflate(steps)) for f in parts]
                    yield parts
                    yield from ([part, fraction - part] for part in parts if parts[2:])

    def _with_square(
        self, fraction: Fraction, place: int, a: Fraction, b: Fraction
    ) -> Iterator[list[Fraction]]:
        centre = b / a / self._field.number(2)
        if fraction.bottom.is_constant() and not centre.bottom.is_constant():
            return  # no fractions inside a polynomial
        if place not in self._special and centre.top.is_constant():
            return
        square = a * (self._field.generator(place) + centre) ** 2
        rest = fraction - square
        if len(rest.top) < len(fraction.top):
            yield [square, rest]
            plain = collect(rest.top, self._special).get((0,) * len(self._special))
            if (
                plain is not None
                and len(plain) < len(rest.top)
                and not fraction.bottom.is_constant()
            ):
                yield [fraction - Fraction.of(plain, rest.bottom), Fraction.of(plain, rest.bottom)]

    def _by_like_coefficients(self, fraction: Fraction, places: list[int]) -> list[Fraction]:
        groups: dict[str, Polynomial] = defaultdict(int)
        for powers, coefficient in collect(fraction.top, places).items():
            shape = coefficient.primitive()[1]
            term = coefficient
            for place, power in zip(places, powers, strict=True):
                term = term * self._field.context.gen(place) ** power
            groups[str(shape if shape.leading_coefficient() > 0 else -shape)] += term
        return [Fraction.of(top, fraction.bottom) for top in groups.values()]

    def _product(self, fraction: Fraction, inner: Callable[[Polynomial], Layout]) -> ProductLayout:
        constant, polynomials = fraction.factors()
        factors = tuple((inner(p), n) for p, n in _with_conjugates_joined(polynomials))
        cost = sum(layout.cost + 1 + (abs(n) > 1) for layout, n in factors) - 1
        has_top = any(n > 0 for _, n in factors)
        return ProductLayout(
            cost + 2 * (abs(constant.p) > 1 or not has_top) + 2 * (constant.q > 1),
            constant,
            factors,
        )

    def _expanded(self, polynomial: Polynomial) -> ExpandedLayout:
        cost = -1
        for powers, coefficient in polynomial.terms():
            parts = [self._costs[i] + 1 + (n > 1) for i, n in enumerate(powers) if n]
            cost += sum(parts) + 2 * (not parts or abs(coefficient) > 1)
        return ExpandedLayout(cost, polynomial)


def _with_conjugates_joined(factors: list[tuple[Polynomial, int]]) -> list[tuple[Polynomial, int]]:
    """1 - r**2 rather than (1 - r)*(1 + r), and likewise for higher powers."""
    groups = defaultdict(list)
    for polynomial, power in factors:
        places = tuple(n > 0 for n in polynomial.degrees())
        groups[power, places, len(polynomial) > 1].append(polynomial)
    joined = []
    for (power, _, _), group in groups.items():
        while group:
            sizes = range(min(len(group), 6), 1, -1)
            choices = (chosen for size in sizes for chosen in combinations(group[:8], size))
            chosen = next((c for c in choices if len(prod(c[1:], start=c[0])) == 2), (group[0],))
            joined.append((prod(chosen[1:], start=chosen[0]), power))
            group = [polynomial for polynomial in group if polynomial not in chosen]
    return joined


def _is_algebraic(generator: sp.Expr) -> bool:
    if isinstance(generator, Part):
        return False
    return bool(generator.is_Symbol or (generator.is_Pow and generator.exp.is_Rational))
