"""Results in the form that a paper would print, in bounded time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.field import Field, Fraction, TooLargeError
from symfisher.algebra.layout import Expanded, Layout, Planner, Total
from symfisher.algebra.normal import with_normal_atoms
from symfisher.algebra.recurrences import aligned, alignments
from symfisher.algebra.signs import sign_of

MOST_PRINTED_TERMS = 1500


@lru_cache(maxsize=4096)
def tidy(expr: sp.Basic, domain: Domain) -> sp.Basic:
    """The same value over the domain, with what cancels cancelled. A matrix goes entry by entry."""
    if isinstance(expr, sp.MatrixBase):
        return sp.ImmutableMatrix(expr.rows, expr.cols, [tidy(entry, domain) for entry in expr])
    if expr.is_Atom or expr.has(sp.nan, sp.zoo):
        return expr
    try:
        forms = [
            _written(fraction, field, domain)
            for alignment in alignments(with_normal_atoms(expr, domain), domain)
            for field in [Field(alignment)]
            for fraction in _reductions(alignment, field)
            if fraction.size <= MOST_PRINTED_TERMS
        ]
    except (TooLargeError, ZeroDivisionError):
        return expr
    return min([*forms, expr], key=lambda form: length(form) + 2 * (form is expr))


def is_zero(expr: sp.Expr, domain: Domain) -> bool:
    """True when `expr` is proved to vanish. False decides nothing."""
    if expr.is_Atom:
        return bool(expr == 0)
    expr = aligned(with_normal_atoms(expr, domain), domain)
    return not all(_reductions(expr, Field(expr)))


@lru_cache(maxsize=8192)
def length(expr: sp.Basic) -> int:
    """Roughly the number of signs that it takes to print `expr`."""
    if expr.is_Atom:
        return 2 if expr.is_Rational and abs(expr.p) != 1 != expr.q else 1
    if expr.is_Pow and expr.exp == -1:
        return length(expr.base)
    if expr.is_Mul or expr.is_Add:
        parts = [arg for arg in expr.args if expr.is_Add or arg != -1]
        return sum(map(length, parts)) + len(parts) - 1
    return sum(map(length, expr.args)) + (not expr.is_Pow)


def _reductions(expr: sp.Expr, field: Field) -> Iterator[Fraction]:
    """The fraction before and after the relations between its generators are used."""
    plain = field.fraction(expr)
    reduced = field.reduced(plain)
    if reduced.top != plain.top:
        yield plain
    yield reduced
    for place, generator in enumerate(field.generators):
        if partner := _PYTHAGOREAN.get(generator.func):
            other, constant, sign = partner
            if other(*generator.args) in field.generators:
                square = (
                    field.number(constant) + field.number(sign) * field(other(*generator.args)) ** 2
                )
                top, bottom = (
                    field.lowered(p, place, 2, square) for p in (reduced.top, reduced.bottom)
                )
                reduced = top / bottom
                yield reduced


# f**2 = constant + sign * partner**2
_PYTHAGOREAN = {
    sp.sin: (sp.cos, 1, -1),
    sp.cos: (sp.sin, 1, -1),
    sp.sinh: (sp.cosh, -1, 1),
    sp.cosh: (sp.sinh, 1, 1),
}


def _written(fraction: Fraction, field: Field, domain: Domain) -> sp.Expr:
    if not fraction:
        return sp.S.Zero
    return _built(Planner(field, length).plan(fraction), field, domain)


def _built(layout: Layout, field: Field, domain: Domain) -> sp.Expr:
    if isinstance(layout, Total):
        return _sum([_built(term, field, domain) for term in layout.terms], domain)
    if isinstance(layout, Expanded):
        terms = layout.polynomial.terms()
        return _sum(
            [_product([sp.Integer(int(c)), field.monomial(m)], domain) for m, c in terms], domain
        )
    constant, factors, undecided = layout.constant, [], []
    for inner, power in layout.factors:
        if isinstance(inner, Expanded) and len(inner.polynomial) == 1:
            factors.append(field.expanded(inner.polynomial) ** power)
            continue
        factor = _built(inner, field, domain)
        sign = sign_of(factor, domain) if length(factor) < 40 else None
        if sign == -1 or (sign is None and _mostly_negative(factor)):
            factor, constant = -factor, constant * (-1) ** abs(power)
        if sign is None and power == 1 and factor.is_Add:
            undecided.append(len(factors))
        factors.append(factor**power)
    if (
        constant < 0
        and undecided
        and _minus_signs(-factors[undecided[0]]) <= _minus_signs(factors[undecided[0]]) + 1
    ):
        factors[undecided[0]], constant = -factors[undecided[0]], -constant
    return _product([constant, *factors], domain)


def _minus_signs(expr: sp.Expr) -> int:
    return sum(bool(term.as_coeff_Mul()[0] < 0) for term in sp.Add.make_args(expr))


def _mostly_negative(expr: sp.Expr) -> bool:
    return _minus_signs(expr) > _minus_signs(-expr)


def _product(factors: list[sp.Expr], domain: Domain) -> sp.Expr:
    """A product in which each base appears once, and so does each symbolic exponent."""
    exponents = defaultdict(list)
    constant, rest = sp.Mul(*factors[1:]).as_coeff_Mul()
    for factor in sp.Mul.make_args(rest):
        base, exponent = factor.args if factor.is_Pow else factor.as_base_exp()
        exponents[_with_tidy_arguments(base, domain)].append(exponent)
    bases: dict[sp.Expr, sp.Expr] = {}
    plain = [factors[0] * constant]
    for base, found in exponents.items():
        exponent = tidy(sp.Add(*found), domain)
        if exponent.is_Number or base is sp.E or sign_of(base, domain) != 1:
            plain.append(base**exponent)
        elif -exponent in bases:
            bases[-exponent] /= base
        else:
            bases[exponent] = bases.get(exponent, 1) * base
    for exponent, base in bases.items():
        upside_down = exponent.could_extract_minus_sign() and sp.denom(base) != 1
        plain.append((1 / base) ** -exponent if upside_down else base**exponent)
    return sp.Mul(*plain)


def _with_tidy_arguments(atom: sp.Expr, domain: Domain) -> sp.Expr:
    if atom.is_Add:
        return atom
    if isinstance(atom, sp.Piecewise):
        return sp.Piecewise(*((tidy(value, domain), test) for value, test in atom.args))
    if isinstance(atom, sp.log) and isinstance(atom.args[0], sp.gamma):
        return sp.loggamma(tidy(atom.args[0].args[0], domain))
    if atom.is_Function and all(isinstance(a, sp.Expr) and not a.is_Matrix for a in atom.args):
        args = tuple(tidy(arg, domain) for arg in atom.args)
        return atom if args == atom.args else atom.func(*args)
    return atom


def _sum(terms: list[sp.Expr], domain: Domain) -> sp.Expr:
    """A sum in which logarithms with one coefficient are gathered."""
    arguments: dict[sp.Expr, sp.Expr] = {}
    others = []
    for term in sp.Add.make_args(sp.Add(*terms)):
        coefficient, last = term.as_coeff_Mul()
        if not isinstance(last, sp.log) or sign_of(last.args[0], domain) != 1:
            others.append(term)
        else:
            size = abs(coefficient)
            arguments[size] = arguments.get(size, 1) * last.args[0] ** sp.sign(coefficient)
    logs = (
        -size * sp.log(1 / inner) if sp.numer(inner) == 1 else size * sp.log(inner)
        for size, inner in arguments.items()
    )
    return sp.Add(*others, *logs)
