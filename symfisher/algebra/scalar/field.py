"""Exact rational functions of the atoms in some expressions, on FLINT's polynomials.

SymPy's own `cancel` and `factor` take seconds on the sums that a derivation makes. Here every
function and every symbolic power is a generator, and the arithmetic takes microseconds.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import comb, lcm
from typing import Any

import flint
import sympy as sp

from symfisher.errors import NoClosedFormError

Polynomial = Any  # flint.fmpz_mpoly

MOST_TERMS = 200_000
MOST_FACTORED_WORDS = 6000  # of coefficients; one factorisation cannot be interrupted
HIGHEST_DEGREE = 64
_HIGHEST_ROOT = 100
_HIGHEST_SPLIT_EXPONENT = 8  # of the numerator and denominator of c in exp(x + c)
_LARGEST_RATIONALISED, _LARGEST_ALWAYS_FACTORED = 30, 100  # in terms


class TooLargeError(NoClosedFormError):
    """An expression would grow past any size that could be read."""

    def __init__(self) -> None:
        super().__init__(
            "The formula grows too large to write down. Give some symbols a value with fix()."
        )


@dataclass(frozen=True, eq=False)
class Fraction:
    """A quotient in lowest terms."""

    top: Polynomial
    bottom: Polynomial

    @staticmethod
    def of(top: Polynomial, bottom: Polynomial) -> Fraction:
        common = top.gcd(bottom)
        if bottom.leading_coefficient() < 0:
            common = -common
        return Fraction(top / common, bottom / common)

    def __bool__(self) -> bool:
        return not self.top.is_zero()

    def __add__(self, other: Fraction) -> Fraction:
        common = self.bottom.gcd(other.bottom)
        mine, theirs = self.bottom / common, other.bottom / common
        top = _times(self.top, theirs) + _times(other.top, mine)
        return Fraction.of(top, _times(mine, other.bottom))

    def __neg__(self) -> Fraction:
        return Fraction(-self.top, self.bottom)

    def __sub__(self, other: Fraction) -> Fraction:
        return self + -other

    def __mul__(self, other: Fraction) -> Fraction:
        return Fraction.of(_times(self.top, other.top), _times(self.bottom, other.bottom))

    def __truediv__(self, other: Fraction) -> Fraction:
        return self * other**-1

    def __pow__(self, power: int) -> Fraction:
        if power < 0 and not self:
            raise ZeroDivisionError
        size = abs(power)
        if comb(max(len(self.top), len(self.bottom)) + size - 1, size) > MOST_TERMS:
            raise TooLargeError
        top, bottom = self.top**size, self.bottom**size
        return Fraction(top, bottom) if power >= 0 else Fraction.of(bottom, top)

    @property
    def size(self) -> int:
        return len(self.top) + len(self.bottom)

    def factors(self) -> tuple[sp.Rational, list[tuple[Polynomial, int]]]:
        """Return the constant, and the irreducible polynomials with their powers."""
        (above, upper), (below, lower) = irreducibles(self.top), irreducibles(self.bottom)
        return sp.Rational(above, below), upper + [(p, -n) for p, n in lower]


def irreducibles(polynomial: Polynomial) -> tuple[int, list[tuple[Polynomial, int]]]:
    """Return the constant and the factors."""
    if len(polynomial) > _LARGEST_ALWAYS_FACTORED:
        words = 1 + max(abs(c) for c in polynomial.coeffs()).bit_length() // 64
        if len(polynomial) * words > MOST_FACTORED_WORDS:
            raise TooLargeError
    context = polynomial.context()
    try:
        constant, factors = polynomial.factor()
    except OverflowError:  # python-flint cannot sort integer factors with long coefficients
        rationals = flint.fmpq_mpoly_ctx.from_context(context)
        constant, factors = rationals.from_dict(polynomial.to_dict()).factor()
        factors = [(context.from_dict({m: c.p for m, c in p.terms()}), n) for p, n in factors]
    return int(constant), [(p, int(n)) for p, n in factors]


def _times(left: Polynomial, right: Polynomial) -> Polynomial:
    if len(left) * len(right) > MOST_TERMS:
        raise TooLargeError
    return left * right


def collect(polynomial: Polynomial, places: Collection[int]) -> dict[tuple[int, ...], Polynomial]:
    """Return the coefficient of each monomial in the generators at `places`."""
    groups: dict[tuple[int, ...], dict[tuple[int, ...], int]] = defaultdict(dict)
    for monomial, coefficient in polynomial.terms():
        rest = tuple(0 if i in places else n for i, n in enumerate(monomial))
        groups[tuple(int(monomial[i]) for i in places)][rest] = coefficient
    return {key: polynomial.context().from_dict(terms) for key, terms in groups.items()}


def is_arithmetic(expr: sp.Basic) -> bool:
    """Say whether the top node is a rational operation. Very high powers stay closed."""
    if expr.is_Pow:
        return bool(expr.exp.is_Integer) and abs(expr.exp.p) <= HIGHEST_DEGREE
    return bool(expr.is_Add or expr.is_Mul)


def _is_power(expr: sp.Basic) -> bool:
    if not (expr.is_Pow or isinstance(expr, sp.exp)):
        return False
    if isinstance(expr, sp.exp):  # a decimal in the exponent would make a root of high order
        constant = constant_term(expr.exp)
        return max(abs(constant.p), constant.q) <= _HIGHEST_SPLIT_EXPONENT
    return not expr.exp.is_Rational or abs(expr.exp.p) <= HIGHEST_DEGREE * expr.exp.q


@lru_cache(maxsize=4096)
def summands(expr: sp.Expr) -> dict[sp.Expr, sp.Rational]:
    """Multiply out, and return the rational coefficient of each term, with 1 for the constant."""
    if all(term.as_coeff_Mul()[1].is_Atom for term in sp.Add.make_args(expr)):
        return {term: c for term, c in expr.as_coefficients_dict().items() if c}
    field = Field(expr)
    fraction = field.fraction(expr)
    scale, bottom = fraction.bottom.primitive()
    whole, rest = divmod(fraction.top, bottom)
    found: dict[sp.Expr, sp.Rational] = defaultdict(lambda: sp.S.Zero)
    for part, below in ((whole, sp.S.One), (rest, field.expanded(bottom))):
        for monomial, coefficient in part.terms():
            number, term = (field.monomial(monomial) / below).as_coeff_Mul()
            found[term] += number * sp.Rational(int(coefficient), int(scale))
    return dict(found)


def constant_term(expr: sp.Expr) -> sp.Rational:
    return summands(expr).get(sp.S.One, sp.S.Zero)


def _exponent_basis(
    exponents: Sequence[sp.Expr],
) -> tuple[list[sp.Expr], dict[sp.Expr, dict[int, sp.Rational]]]:
    """The first exponents that span all of them up to constants, and each one's coordinates."""
    basis: list[sp.Expr] = []
    echelon: list[tuple[sp.Expr, dict[Any, sp.Rational]]] = []
    coordinates = {}
    for exponent in exponents:
        # Keys of type int record which multiples of the basis have been taken away.
        row: dict[Any, sp.Rational] = {t: c for t, c in summands(exponent).items() if t != 1}
        if rest := constant_term(exponent) - _small_part(exponent):
            row[sp.S.One] = rest
        for pivot, known in echelon:
            if ratio := row.get(pivot, 0) / known[pivot]:
                row = {k: c for k in row | known if (c := row.get(k, 0) - ratio * known.get(k, 0))}
        pivot = next((key for key in row if isinstance(key, sp.Basic)), None)
        # A ratio such as 4567/123 would make polynomials of that degree, so it is let go.
        if pivot is None and all(abs(c.p) * c.q <= HIGHEST_DEGREE for c in row.values()):
            coordinates[exponent] = {place[0]: -c for place, c in row.items()}
            continue
        coordinates[exponent] = {len(basis): sp.S.One}
        if pivot is not None:
            echelon.append((pivot, row | {(len(basis),): sp.S.One}))
        basis.append(exponent - _small_part(exponent))
    return basis, coordinates


class Field:
    """The rational functions of the atoms in `exprs`.

    Powers of one base share generators, so b**(2*k - 1) is known to be (b**k)**2/b.
    """

    def __init__(self, *exprs: sp.Expr) -> None:
        atoms: set[sp.Expr] = set()
        exponents: dict[sp.Expr, set[sp.Expr]] = defaultdict(set)
        self._root_order: dict[sp.Expr, int] = defaultdict(lambda: 1)
        for leaf in _leaves(exprs):
            if _is_power(leaf):
                base, exponent = leaf.as_base_exp() if isinstance(leaf, sp.exp) else leaf.args
                exponents[base].add(exponent)
                self._root_order[base] = lcm(self._root_order[base], _small_part(exponent).q)
            else:
                atoms.add(leaf)
        radicands = sp.ordered(base for base, order in self._root_order.items() if order > 1)
        self.generators: list[sp.Expr] = sorted(atoms, key=sp.default_sort_key)
        self._atom_place = {atom: place for place, atom in enumerate(self.generators)}
        self._root_place: dict[sp.Expr, int] = {}
        for base in reversed(list(radicands)):  # the outer of two nested roots comes first
            self._root_place[base] = len(self.generators)
            self.generators.append(base ** sp.Rational(1, self._root_order[base]))
        self._symbolic_parts: dict[tuple[sp.Expr, sp.Expr], dict[int, int]] = {}
        for base in sorted(exponents, key=sp.default_sort_key):
            self._add_powers(base, _by_precedence(base, exponents[base], exprs))
        self.context = flint.fmpz_mpoly_ctx.get(("g", max(len(self.generators), 1)), "lex")
        self._known: dict[sp.Expr, Fraction] = {}

    def _add_powers(self, base: sp.Expr, exponents: list[sp.Expr]) -> None:
        basis, coordinates = _exponent_basis(exponents)
        orders = [
            lcm(*(row[i].q for row in coordinates.values() if i in row)) for i in range(len(basis))
        ]
        first = len(self.generators)
        self.generators += [base ** (e / order) for e, order in zip(basis, orders, strict=True)]
        for exponent, row in coordinates.items():
            parts = {first + i: int(c * orders[i]) for i, c in row.items()}
            self._symbolic_parts[base, exponent] = parts

    def number(self, value: Any) -> Fraction:
        value = sp.Rational(value)
        return Fraction(self.context.constant(value.p), self.context.constant(value.q))

    def whole(self, polynomial: Polynomial) -> Fraction:
        return Fraction(polynomial, self.context.constant(1))

    def generator(self, place: int) -> Fraction:
        return self.whole(self.context.gen(place))

    def fraction(self, expr: sp.Expr) -> Fraction:
        """Convert `expr` as it stands: a root's square is not yet replaced by its radicand."""
        if expr not in self._known:
            self._known[expr] = self._converted(expr)
        return self._known[expr]

    def _converted(self, expr: sp.Expr) -> Fraction:
        if expr.is_Rational:
            return self.number(expr)
        if expr in self._atom_place:
            return self.generator(self._atom_place[expr])
        if not is_arithmetic(expr):
            return self._power(*(expr.as_base_exp() if isinstance(expr, sp.exp) else expr.args))
        if expr.is_Pow:
            return self.fraction(expr.base) ** int(expr.exp)
        total, *rest = map(self.fraction, expr.args)
        for part in rest:
            total = total + part if expr.is_Add else total * part
        return total

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> Fraction:
        constant = _small_part(exponent)
        if constant.q > 1:
            value = self.generator(self._root_place[base]) ** int(constant * self._root_order[base])
        else:
            value = self.fraction(base) ** int(constant) if constant else self.number(1)
        for place, power in self._symbolic_parts[base, exponent].items():
            value *= self.generator(place) ** power
        return value

    def reduced(self, fraction: Fraction) -> Fraction:
        """Replace each root's powers by its radicand, and move a root that divides to the top."""
        for radicand, place in self._root_place.items():
            order = self._root_order[radicand]
            below = collect(fraction.bottom, [place])
            lift = self.context.gen(place) ** (-min(below)[0] % order)
            top, bottom = (
                self.lowered(side * lift, place, order, self.fraction(radicand))
                for side in (fraction.top, fraction.bottom)
            )
            fraction = top / bottom
        return fraction

    def rationalised(self, fraction: Fraction) -> Fraction:
        """Free the denominator of square roots, by its conjugates."""
        for radicand, place in self._root_place.items():
            if (
                self._root_order[radicand] == 2
                and fraction.bottom.degrees()[place] == 1
                and fraction.size < _LARGEST_RATIONALISED
            ):
                conjugate = 2 * collect(fraction.bottom, [place]).get((0,), 0) - fraction.bottom
                fraction = self.reduced(
                    Fraction(fraction.top * conjugate, fraction.bottom * conjugate)
                )
        return fraction

    def in_roots(self, fraction: Fraction) -> Fraction:
        """Write each symbol as a power of its root, which may let more cancel."""
        images = list(self.context.gens())
        for radicand, place in self._root_place.items():
            if radicand in self._atom_place:
                images[self._atom_place[radicand]] = images[place] ** self._root_order[radicand]
        return Fraction.of(fraction.top.compose(*images), fraction.bottom.compose(*images))

    def lowered(self, polynomial: Polynomial, place: int, order: int, value: Fraction) -> Fraction:
        """Reduce the polynomial, given that the generator at `place` to the `order` is `value`."""
        if polynomial.degrees()[place] < order:
            return self.whole(polynomial)
        total = self.number(0)
        for (power,), coefficient in collect(polynomial, [place]).items():
            whole, rest = divmod(power, order)
            total += self.whole(coefficient) * self.generator(place) ** rest * value**whole
        return total

    def __call__(self, expr: sp.Expr) -> Fraction:
        return self.reduced(self.fraction(expr))

    def places(self, *symbols: sp.Basic) -> list[int]:
        """Return the places of the generators that depend on these symbols."""
        return [i for i, g in enumerate(self.generators) if g.has_free(*symbols)]

    def monomial(self, powers: tuple[int, ...]) -> sp.Expr:
        return sp.Mul(*(g ** int(n) for g, n in zip(self.generators, powers, strict=False) if n))

    def expanded(self, polynomial: Polynomial) -> sp.Expr:
        return sp.Add(*(int(c) * self.monomial(powers) for powers, c in polynomial.terms()))

    def factored(self, fraction: Fraction) -> sp.Expr:
        constant, factors = fraction.factors()
        return sp.Mul(constant, *(self.expanded(p) ** n for p, n in factors))


def _by_precedence(
    base: sp.Expr, exponents: set[sp.Expr], exprs: Sequence[sp.Expr]
) -> list[sp.Expr]:
    """Powers in a denominator make the most natural generators, and after them the shortest."""
    if len(exponents) == 1:
        return list(exponents)
    below = [
        p.base
        for e in exprs
        for p in e.atoms(sp.Pow)
        if p.base.is_Add and p.exp.is_Integer and p.exp < 0
    ]
    first = set(_leaves(below))
    return sorted(sp.ordered(exponents), key=lambda exponent: base**exponent not in first)


def _small_part(exponent: sp.Expr) -> sp.Rational:
    """The constant term. A decimal would make a root of high order, so it counts as a symbol."""
    constant = constant_term(exponent)
    if abs(constant) > 100 * HIGHEST_DEGREE:
        raise TooLargeError
    return constant if constant.q <= _HIGHEST_ROOT else sp.floor(constant + sp.S.Half)


def _leaves(exprs: Collection[sp.Expr]) -> Iterator[sp.Expr]:
    seen, pending = set(), list(exprs)
    while pending:
        expr = pending.pop()
        if expr.is_Rational or expr in seen:
            continue
        seen.add(expr)
        if is_arithmetic(expr):
            pending += expr.args
            continue
        yield expr
        if _is_power(expr) and constant_term(expr.exp):
            pending.append(expr.base)
