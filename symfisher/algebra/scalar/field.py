"""Exact rational functions of the atoms in some expressions, on FLINT's polynomials.

SymPy's own `cancel` and `factor` take seconds on the sums that a derivation makes. Here every
function and every symbolic power is a generator, and the arithmetic takes microseconds.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import comb, lcm
from typing import Any

import flint
import sympy as sp

from symfisher.errors import NoClosedFormError

Polynomial = Any  # flint.fmpz_mpoly
Vector = dict[Any, sp.Rational]  # the coefficients of a linear combination

MOST_TERMS = 200_000
MOST_FACTORED_WORDS = 6000  # of coefficients; one factorisation cannot be interrupted
HIGHEST_DEGREE = 64
_HIGHEST_ROOT = 100
_HIGHEST_SPLIT_EXPONENT = 8  # of the numerator and denominator of c in exp(x + c)
_LONGEST_RELATION = 4  # in factors, as 3 for exp(a)*exp(b) = exp(a + b)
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


def by_power(polynomial: Polynomial, place: int) -> list[Polynomial]:
    """Return the coefficient of each power of one generator, from the constant upwards."""
    terms, zero = collect(polynomial, [place]), polynomial.context().constant(0)
    return [terms.get((n,), zero) for n in range(polynomial.degrees()[place] + 1)]


def is_arithmetic(expr: sp.Basic) -> bool:
    """Say whether the top node is a rational operation. Very high powers stay closed."""
    if expr.is_Pow:
        return bool(expr.exp.is_Integer) and abs(expr.exp.p) <= HIGHEST_DEGREE
    return bool(expr.is_Add or expr.is_Mul)


def base_and_exponent(expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Unlike `as_base_exp`, this does not turn (1/2)**k into 2**-k."""
    return expr.args if expr.is_Pow else expr.as_base_exp()


def _is_power(expr: sp.Basic) -> bool:
    if not expr.is_Pow:
        return isinstance(expr, sp.exp)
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


def _exponent_basis(vectors: Sequence[Vector], relate: bool) -> tuple[list[int], list[Vector]]:
    """The places of the first exponents that span all of them, and each one's coordinates."""
    basis: list[int] = []
    echelon: list[tuple[sp.Expr, Vector]] = []
    coordinates: list[Vector] = []
    for place, row in enumerate(vectors):
        # Keys that are tuples record which multiples of the basis have been taken away.
        for pivot, known in echelon:
            row = _plus(row, -row[pivot] / known[pivot], known) if pivot in row else row
        found: Vector | None = None
        if (pivot := next((key for key in row if isinstance(key, sp.Basic)), None)) is not None:
            echelon.append((pivot, row | {(place,): sp.S.One}))
        elif _degree(row) <= HIGHEST_DEGREE:
            found = {key[0]: -c for key, c in row.items()}
        elif relate:  # a ratio such as 4567/123 would make polynomials of that degree
            found = _by_short_relation(vectors[: place + 1], coordinates)
        if found is None:
            basis.append(place)
        coordinates.append({place: sp.S.One} if found is None else found)
    return basis, coordinates


def _by_short_relation(vectors: Sequence[Vector], coordinates: Sequence[Vector]) -> Vector | None:
    """The coordinates of the last exponent, if it is a sum of a few others, as 0.579 is of two.

    Lattice reduction finds the relation. Whatever it leaves over is weighted to be too long.
    """
    count, terms = len(vectors), dict.fromkeys(term for vector in vectors for term in vector)
    weight = 1000 * _LONGEST_RELATION * lcm(*(c.q for v in vectors for c in v.values()))
    lattice = [
        [*(int(i == j) for j in range(count)), *(int(weight * vector.get(t, 0)) for t in terms)]
        for i, vector in enumerate(vectors)
    ]
    for relation in flint.fmpz_mat(lattice).lll().tolist():
        if (own := int(relation[count - 1])) and sum(map(abs, relation)) <= _LONGEST_RELATION:
            found: Vector = {}
            for times, known in zip(relation, coordinates, strict=False):
                found = _plus(found, sp.Rational(-int(times), own), known)
            if _degree(found) <= _LONGEST_RELATION * HIGHEST_DEGREE:
                return found
    return None


def _plus(first: Vector, times: sp.Rational, second: Vector) -> Vector:
    return {k: c for k in first | second if (c := first.get(k, 0) + times * second.get(k, 0))}


def _degree(coordinates: Vector) -> int:
    return max((abs(c.p) * c.q for c in coordinates.values()), default=0)


class Field:
    """The rational functions of the atoms in `exprs`.

    Powers of one base share generators, so b**(2*k - 1) is known to be (b**k)**2/b. Unless
    `relate` is off, so do those whose decimal exponents have a short relation.
    """

    def __init__(self, *exprs: sp.Expr, relate: bool = True) -> None:
        self._relate = relate
        atoms: set[sp.Expr] = set()
        exponents: dict[sp.Expr, set[sp.Expr]] = defaultdict(set)
        for leaf in _leaves(exprs):
            if _is_power(leaf):
                base, exponent = base_and_exponent(leaf)
                exponents[base].add(exponent)
            else:
                atoms.add(leaf)
        self.generators: list[sp.Expr] = sorted(atoms, key=sp.default_sort_key)
        self._atom_place = {atom: place for place, atom in enumerate(self.generators)}
        self._root_order: dict[sp.Expr, int] = {}
        # For each power, the rational part of its exponent and the powers of the other generators.
        self._parts: dict[tuple[sp.Expr, ...], tuple[sp.Rational, dict[sp.Expr, int]]] = {}
        powers = [
            generator
            for base in sorted(exponents, key=sp.default_sort_key)
            for generator in self._split_powers(base, _by_precedence(base, exponents[base], exprs))
        ]
        radicands = sp.ordered(base for base, order in self._root_order.items() if order > 1)
        self._root_place: dict[sp.Expr, int] = {}
        for base in reversed(list(radicands)):  # the outer of two nested roots comes first
            self._root_place[base] = len(self.generators)
            self.generators.append(base ** sp.Rational(1, self._root_order[base]))
        self._power_place = {
            power: place for place, power in enumerate(powers, len(self.generators))
        }
        self.generators += [base**exponent for base, exponent in powers]
        self.context = flint.fmpz_mpoly_ctx.get(("g", max(len(self.generators), 1)), "lex")
        self._known: dict[sp.Expr, Fraction] = {}

    def _split_powers(
        self, base: sp.Expr, exponents: list[sp.Expr]
    ) -> list[tuple[sp.Expr, sp.Expr]]:
        """Note how each power of the base is made, and return the generators beside its root."""
        small = {exponent: _small_part(base, exponent) for exponent in exponents}
        # The root comes first in the basis, so that exp(11/4) is a power of exp(1/4).
        unit = sp.Rational(1, lcm(*(constant.q for constant in small.values())))
        has_root = base is not sp.E or base in self._atom_place
        rests = [_plus(summands(e), -small[e], {sp.S.One: sp.S.One}) for e in exponents]
        basis, (_, *rows) = _exponent_basis(
            [{sp.S.One: unit} if has_root else {}, *rests], self._relate
        )
        orders = {i: lcm(*(row[i].q for row in rows if i in row)) for i in basis if i}
        steps = {i: (exponents[i - 1] - small[exponents[i - 1]]) / n for i, n in orders.items()}
        for exponent, row in zip(exponents, rows, strict=True):
            constant = small[exponent] + unit * row.get(0, 0)
            self._parts[base, exponent] = (
                constant,
                {steps[i]: int(c * orders[i]) for i, c in row.items() if i},
            )
            self._root_order[base] = lcm(self._root_order.get(base, 1), constant.q)
        return [(base, step) for step in steps.values()]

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
        if expr is sp.E and expr in self._root_place:  # beside its root, it would hide factors
            return self.generator(self._root_place[expr]) ** self._root_order[expr]
        if expr in self._atom_place:
            return self.generator(self._atom_place[expr])
        if not is_arithmetic(expr):
            return self._power(*base_and_exponent(expr))
        if expr.is_Pow:
            return self.fraction(expr.base) ** int(expr.exp)
        total, *rest = map(self.fraction, expr.args)
        for part in rest:
            total = total + part if expr.is_Add else total * part
        return total

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> Fraction:
        constant, steps = self._parts[base, exponent]
        if constant.q > 1:
            value = self.generator(self._root_place[base]) ** int(constant * self._root_order[base])
        else:
            value = self.fraction(base) ** int(constant) if constant else self.number(1)
        for step, power in steps.items():
            value *= self.generator(self._power_place[base, step]) ** power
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
                conjugate = 2 * by_power(fraction.bottom, place)[0] - fraction.bottom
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

    def monomial(self, powers: Iterable[int], places: Iterable[int] | None = None) -> sp.Expr:
        """The powers are of the generators at `places`, as in a key of `collect`, or of all."""
        pairs = enumerate(powers) if places is None else zip(places, powers, strict=True)
        return sp.Mul(*(self.generators[i] ** int(n) for i, n in pairs if n))

    def expanded(self, polynomial: Polynomial) -> sp.Expr:
        return sp.Add(*(int(c) * self.monomial(powers) for powers, c in polynomial.terms()))

    def factored(self, fraction: Fraction) -> sp.Expr:
        constant, factors = fraction.factors()
        return sp.Mul(constant, *(self.expanded(p) ** n for p, n in factors))


def _by_precedence(
    base: sp.Expr, exponents: set[sp.Expr], exprs: Sequence[sp.Expr]
) -> list[sp.Expr]:
    """Numbers make the most natural generators, then powers in a denominator, then the shortest."""
    if len(exponents) == 1:
        return list(exponents)
    below = [
        p.base
        for e in exprs
        for p in e.atoms(sp.Pow)
        if p.base.is_Add and p.exp.is_Integer and p.exp < 0
    ]
    first = set(_leaves(below))
    return sorted(sp.ordered(exponents), key=lambda e: (not e.is_Rational, base**e not in first))


def _small_part(base: sp.Expr, exponent: sp.Expr) -> sp.Rational:
    """The constant term. A decimal would make a root of high order, so it counts as a symbol."""
    constant = constant_term(exponent)
    if base is sp.E:
        is_small = max(abs(constant.p), constant.q) <= _HIGHEST_SPLIT_EXPONENT
        return constant if is_small else sp.S.Zero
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
        if _is_power(expr) and (
            constant_term(expr.exp) if expr.is_Pow else _small_part(sp.E, expr.exp)
        ):
            pending.append(expr.base)
