"""Forms that are linear in any number of directions, and their traces over two of those."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from operator import mul
from typing import NamedTuple

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix.calculus import Coordinate, cofactor
from symfisher.algebra.matrix.entrywise.nodes import INDEX, Entries, Indexwise, at_index
from symfisher.algebra.matrix.nodes import (
    Direction,
    SymmetricDirection,
    SymmetricSymbol,
    Unit,
    Vec,
    inner,
    product,
)
from symfisher.algebra.matrix.words import (
    MOST_TERMS,
    Word,
    Words,
    letters_of,
    monomial,
    trace_argument,
    word_product,
)
from symfisher.algebra.names import internal_name
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.parts import gather
from symfisher.errors import NoClosedFormError


def direction(coordinate: Coordinate, slot: object) -> sp.Basic:
    """The step of a coordinate in one slot of a form. That of a scalar is 1."""
    symbol = coordinate.symbol
    if not symbol.is_Matrix:
        return sp.S.One
    kind = SymmetricDirection if coordinate.symmetric else Direction
    return kind(f"d{symbol.name}'{slot}", *symbol.shape)


def summation_index(place: int) -> sp.Symbol:
    return sp.Symbol(internal_name(f"i{place}"), integer=True)


class Monomial(NamedTuple):
    """A product of the traces and entries that hold directions, under sums of these `sizes`.

    The coefficient lies under the sums too, and sum number k runs over `summation_index(k)`.
    """

    atoms: frozenset[sp.Expr] = frozenset()
    sizes: tuple[sp.Expr, ...] = ()

    @property
    def ranges(self) -> dict[sp.Symbol, sp.Expr]:
        return {summation_index(k): size for k, size in enumerate(self.sizes)}


@dataclass(frozen=True)
class Multilinear:
    """The coefficient of each monomial. Sums stay open until no direction is left in them."""

    terms: Mapping[Monomial, sp.Expr]

    @staticmethod
    def of_terms(terms: Iterable[tuple[Monomial, sp.Expr]]) -> Multilinear:
        return Multilinear({key: c for key, c in gather(terms).items() if c != 0})

    @staticmethod
    def of(expr: sp.Expr, words: Words) -> Multilinear:
        if not expr.has(Direction):
            return Multilinear.of_terms([(Monomial(), expr)])
        if expr.is_Add:
            forms = (Multilinear.of(term, words) for term in expr.args)
            return Multilinear.of_terms(pair for form in forms for pair in form.terms.items())
        if expr.is_Mul:
            return reduce(mul, (Multilinear.of(factor, words) for factor in expr.args))
        if isinstance(expr, sp.Sum) and expr.limits[-1][1] == 0:
            *inner_limits, (index, _, last) = expr.limits
            body = sp.Sum(expr.function, *inner_limits) if inner_limits else expr.function
            return Multilinear.under_a_sum(body, last + 1, words, index)
        if not isinstance(expr, sp.Trace | MatrixElement):
            raise _no_rule()
        if (plain := words.scalar(expr)) != expr:
            return Multilinear.of(plain, words)
        for base, power, _ in _word_of(expr):
            if isinstance(base, Indexwise) and power == 1 and base.has(Direction):
                index = sp.Dummy(integer=True)
                row, column = (Unit(size, index) for size in base.shape)
                unit = row if isinstance(base, Entries) else product(row, sp.Transpose(column))
                body = at_index(base.body, index) * expr.xreplace({base: unit})
                return Multilinear.under_a_sum(body, base.length, words, index)
        return Multilinear({Monomial(frozenset([expr])): sp.S.One})

    @staticmethod
    def under_a_sum(
        body: sp.Expr, size: sp.Expr, words: Words, index: sp.Symbol = INDEX
    ) -> Multilinear:
        own = sp.Dummy(integer=True)
        return Multilinear.of(at_index(body, own, index), words).summed(own, size)

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __add__(self, other: Multilinear) -> Multilinear:
        return Multilinear.of_terms((*self.terms.items(), *other.terms.items()))

    def __mul__(self, other: Multilinear) -> Multilinear:
        if len(self.terms) * len(other.terms) > MOST_TERMS:
            raise TooLargeError

        def times(first: Monomial, second: Monomial, c: sp.Expr) -> tuple[Monomial, sp.Expr]:
            shift, own = len(first.sizes), range(len(second.sizes))
            later = {summation_index(k): summation_index(k + shift) for k in own if shift}
            atoms = first.atoms | {atom.xreplace(later) for atom in second.atoms}
            return Monomial(atoms, first.sizes + second.sizes), self.terms[first] * c.xreplace(
                later
            )

        return Multilinear.of_terms(times(a, *b) for a in self.terms for b in other.terms.items())

    def with_coefficients(self, change: Callable[[sp.Expr, Monomial], sp.Expr]) -> Multilinear:
        return Multilinear.of_terms((key, change(c, key)) for key, c in self.terms.items())

    def renamed(self, names: Mapping[sp.Basic, sp.Basic], words: Words) -> Multilinear:
        """With other directions. The spelling of a trace depends on their names."""

        def spelt(key: Monomial) -> Monomial:
            atoms = (words.scalar(atom.xreplace(names)) for atom in key.atoms)
            return key._replace(atoms=frozenset(atoms))

        return Multilinear.of_terms((spelt(key), c) for key, c in self.terms.items())

    def summed(self, index: sp.Symbol, size: sp.Expr) -> Multilinear:
        """The sum over an index that was free."""

        def bound(key: Monomial, c: sp.Expr) -> tuple[Monomial, sp.Expr]:
            own = {index: summation_index(len(key.sizes))}
            atoms = frozenset(atom.xreplace(own) for atom in key.atoms)
            return Monomial(atoms, (*key.sizes, size)), c.xreplace(own)

        return Multilinear.of_terms(bound(*term) for term in self.terms.items())

    def traced(self, first: sp.Basic, second: sp.Basic, words: Words) -> Multilinear:
        """The sum over an orthonormal basis, which both directions run through."""
        found = []
        for key, c in self.terms.items():
            own = {atom for atom in key.atoms if atom.has(first, second)}
            traces = Multilinear.of(trace_over(own, first, second, words), words)
            if any(new.sizes for new in traces.terms):
                raise _no_rule()
            for new, factor in traces.terms.items():
                found.append((key._replace(atoms=key.atoms - own | new.atoms), c * factor))
        return Multilinear.of_terms(found)


def _word_of(atom: sp.Expr) -> Word:
    return letters_of(trace_argument(atom))


def trace_over(
    atoms: Iterable[sp.Expr], first: sp.Basic, second: sp.Basic, words: Words
) -> sp.Expr:
    """That of one trace with both directions, or of a product of two with one each."""
    one, *other = sorted(map(_word_of, atoms), key=lambda w: not word_product(w).has(first))
    if any(isinstance(x.base, Vec) and x.base.has(first, second) for w in (one, *other) for x in w):
        raise _no_rule()
    if other:
        gradients = cofactor(one, first, words), cofactor(other[0], second, words)
        return words.scalar(inner(*(gradient.expr for gradient in gradients)))
    places = [k for k, letter in enumerate(one) if letter.base in (first, second)]
    if len(places) != 2:
        raise _no_rule()
    (start, end), (rows, columns) = places, one[places[0]].shape
    between = monomial(one[start + 1 : end], columns)
    around = monomial(one[end + 1 :] + one[:start], rows)
    # Over the units E, tr(E A Eᵀ B) adds up to tr(A) tr(B), and tr(E A E B) to tr(Aᵀ B).
    is_symmetric, is_turned = isinstance(first, SymmetricSymbol), one[start].transposed
    is_turned ^= one[end].transposed
    apart = words.trace(between) * words.trace(around) if is_turned or is_symmetric else 0
    joined = 0 if is_turned else words.trace(words.multiply(words.transpose(between), around))
    return sp.S(apart + joined) / (1 + is_symmetric)


def _no_rule() -> NoClosedFormError:
    return NoClosedFormError(
        "No rule adds over the entries of a parameter that enters the model in this way. Write "
        "the model in scalar parameters."
    )
