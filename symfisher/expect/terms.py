"""Integrands as sums of simple terms, and the shape of one such term."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.field import (
    Field,
    Fraction,
    collect,
    constant_term,
    irreducibles,
    is_arithmetic,
)
from symfisher.algebra.scalar.long_numbers import held_power
from symfisher.algebra.scalar.normal import normal, powers, product_of_powers
from symfisher.algebra.scalar.polynomials import as_linear, coefficients, partial_fractions
from symfisher.algebra.scalar.signs import sign_of

Terms = Mapping[sp.Expr, sp.Expr]

HIGHEST_POWER = 24  # a higher moment is too long to find, and to read
_HIGHEST_SPLIT_POWER = 8


@dataclass(frozen=True)
class Extent:
    """The variable of an integral or a sum, and the domain of everything else."""

    variable: Variable
    outer: Domain

    @property
    def symbol(self) -> sp.Symbol:
        return self.variable.symbol

    @property
    def ends(self) -> tuple[sp.Expr, sp.Expr]:
        return self.variable.lower, self.variable.upper

    @property
    def domain(self) -> Domain:
        return self.outer.extended(self.variable)

    @property
    def is_endless(self) -> bool:
        return any(end.is_infinite for end in self.ends)

    @property
    def open_sides(self) -> list[int]:
        """The total may diverge at these ends: 1 is the lower one, and -1 the upper."""
        ends = zip((1, -1), self.ends, strict=True)
        return [side for side, end in ends if end.is_infinite or not self.variable.integer]

    def side_of(self, point: sp.Expr) -> int | None:
        """Return 1 if the range is proved to lie above the point, and -1 if below."""
        lower, upper = self.ends
        if lower != -sp.oo and sign_of(lower - point, self.outer) in (0, 1):
            return 1
        return -1 if upper != sp.oo and sign_of(point - upper, self.outer) in (0, 1) else None

    def avoids(self, point: sp.Expr) -> bool:
        """Say whether the point lies outside, on a side that may depend on the parameters."""
        lower, upper = self.ends
        if self.side_of(point) or lower.is_infinite or upper.is_infinite:
            return bool(self.side_of(point))
        return sign_of(normal((lower - point) * (upper - point), self.outer), self.outer) == 1


@lru_cache(maxsize=4096)
def split_constant(expr: sp.Expr, over: Extent) -> tuple[sp.Expr, sp.Expr]:
    """Return the constant factor of `expr` and the rest, both in normal form."""
    constant: dict[sp.Expr, sp.Expr] = {}
    varying: dict[sp.Expr, sp.Expr] = {}
    for base, exponent in powers(expr, over.domain).items():
        part = varying if base.has(over.symbol) or exponent.has(over.symbol) else constant
        part[base] = exponent
    return product_of_powers(constant), product_of_powers(varying)


@lru_cache(maxsize=4096)
def terms_of(expr: sp.Expr, over: Extent, lowest_powers: bool = False, degree: int = 1) -> Terms:
    """Return the coefficient of each term, after multiplying out and taking partial fractions.

    With `lowest_powers`, the whole part of a power such as u**(3/2) joins the partial fractions.
    Those are taken if no factor of the divisor is above the `degree`.
    """
    found = defaultdict(list)
    for summand in sp.Add.make_args(expr):
        outside, inside = summand.as_independent(over.symbol, as_Add=False)
        parts = (
            terms_of(inside, over, lowest_powers, degree).items()
            if inside.is_Add
            else _split(inside, over, lowest_powers, degree)
        )
        for term, coefficient in parts:
            found[term].append(outside * coefficient)
    totals = {term: normal(sp.Add(*parts), over.outer) for term, parts in found.items()}
    return {term: total for term, total in totals.items() if total != 0}


def _split(
    expr: sp.Expr, over: Extent, lowest_powers: bool, degree: int
) -> list[tuple[sp.Expr, sp.Expr]]:
    cosines = {c: 1 - sp.cos(*c.args) ** 2 for c in expr.atoms(sp.cos)}
    squares = {sp.sin(*c.args) ** 2: value for c, value in cosines.items()}
    constant, varying = split_constant(expr.xreplace(squares), over)
    masks: dict[sp.Expr, sp.Expr] = {}
    factors = sp.Mul.make_args(varying)
    if lowest_powers:
        factors = [part for factor in factors for part in _whole_and_rest(factor, over.symbol)]
    rational = sp.Mul(*(_with_masks(factor, over.symbol, masks) for factor in factors))
    originals = {symbol: atom for atom, symbol in masks.items()}
    field = Field(rational, over.symbol)
    # The square of a root, once it is replaced, hides the factors of a divisor of higher degree.
    fraction = field.fraction(rational) if degree > 1 else field(rational)
    place = field.generators.index(over.symbol)
    others = field.places(*originals) if originals else []
    poles = [p for p, _ in irreducibles(fraction.bottom)[1] if len(p) > 1]
    splits = all(
        not p.degrees()[place]
        or (p.degrees()[place] <= degree and not any(p.degrees()[i] for i in others))
        for p in poles
    )
    found = []
    for key, top in collect(fraction.top, others).items():
        monomial, part = field.monomial(key, others), Fraction.of(top, fraction.bottom)
        for c, p, n in partial_fractions(part, place, field) if splits else [(part, part.top, 0)]:
            for (m,), above in collect(c.top, [place]).items():
                piece = field.factored(Fraction.of(above, c.bottom)) * over.symbol**m
                piece *= field.expanded(p) ** n * monomial if n else monomial
                coefficient, term = split_constant(piece.xreplace(originals), over)
                found.append((term, constant * coefficient))
    return found


def _whole_and_rest(factor: sp.Expr, symbol: sp.Symbol) -> tuple[sp.Expr, ...]:
    if (
        factor.is_Pow
        and as_linear(factor.base, symbol)
        and abs(constant_term(factor.exp)) < _HIGHEST_SPLIT_POWER
    ):
        count = sp.ceiling(constant_term(factor.exp))
        return factor.base**count, factor.base ** (factor.exp - count)
    return (factor,)


def _with_masks(expr: sp.Expr, symbol: sp.Symbol, masks: dict[sp.Expr, sp.Expr]) -> sp.Expr:
    """`expr` as a rational function of `symbol` and of a symbol for each of its other atoms."""
    if expr == symbol or not expr.has(symbol):
        return expr
    if is_arithmetic(expr):
        return expr.func(*(_with_masks(arg, symbol, masks) for arg in expr.args))
    return masks.setdefault(expr, sp.Symbol(f"<{len(masks)}>"))


@dataclass(frozen=True)
class TermShape:
    """constant * exp(exponent) * prod |v - r|**distances[r] * prod log|v - r|**logs[r] * others.

    `exponent` holds the coefficient of each power of v but the constant. Where r may lie inside
    the range, |v - r| means v - r. `signed` is the constant if it means that for every r.
    """

    constant: sp.Expr
    signed: sp.Expr
    exponent: Mapping[int, sp.Expr]
    distances: Terms
    logs: Mapping[sp.Expr, int]
    others: Terms

    @property
    def roots(self) -> set[sp.Expr]:
        return {*self.distances, *self.logs}

    @property
    def degree(self) -> int | None:
        """This is n if the distances and the logarithms amount to a plain v**n."""
        power = self.power_at(0)
        is_plain = power.is_Integer and power >= 0 and not (self.logs or self.apart_from(0))
        return int(power) if is_plain else None

    def power_at(self, root: sp.Expr | int) -> sp.Expr:
        return self.distances.get(sp.S(root), sp.S.Zero)

    def log_at(self, root: sp.Expr | int) -> int:
        return self.logs.get(sp.S(root), 0)

    def apart_from(self, *roots: sp.Expr | int) -> Terms:
        return {root: power for root, power in self.distances.items() if root not in roots}


@lru_cache(maxsize=4096)
def shape_of(term: sp.Expr, over: Extent) -> TermShape:
    symbol, constant, exponent = over.symbol, sp.S.One, sp.S.Zero
    distances: dict[sp.Expr, sp.Expr] = defaultdict(int)
    logs, others = {}, {}
    for base, power in powers(term, over.domain).items():
        if not base.has(symbol) and not power.has(symbol):
            constant *= held_power(base, power)
        elif not base.has(symbol) and sign_of(base, over.outer) == 1:
            exponent += power * sp.log(base)
        elif (
            not power.has(symbol)
            and (line := _distance(base, over))
            and (power.is_integer or over.side_of(line[1]))
        ):
            constant *= held_power(line[0], power)
            distances[line[1]] += power
        elif power.is_Integer and power > 0 and (root := _log_root(base, over)) is not None:
            constant *= base.as_coeff_Mul()[0] ** power
            logs[root] = int(power)
        else:
            others[base] = power
    if (growth := coefficients(exponent, symbol)) is None:
        growth, others[sp.E] = {}, exponent
    constant *= sp.exp(growth.get(0, 0))
    signed = constant * sp.Mul(*((over.side_of(r) or 1) ** p for r, p in distances.items()))
    growth = {n: c for n, c in growth.items() if n}
    return TermShape(constant, signed, growth, dict(distances), logs, others)


def _distance(expr: sp.Expr, over: Extent) -> tuple[sp.Expr, sp.Expr] | None:
    """(c, r) if `expr` is c*|v - r|."""
    if (line := as_linear(expr, over.symbol)) is None:
        return None
    root = normal(line[1], over.outer)
    return line[0] * (over.side_of(root) or 1), root


def _log_root(base: sp.Expr, over: Extent) -> sp.Expr | None:
    logarithm = base.as_coeff_Mul()[1]
    line = _distance(logarithm.args[0], over) if isinstance(logarithm, sp.log) else None
    return line[1] if line and line[0] == 1 else None
