"""Proofs of the sign of an expression over a domain."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from math import prod
from sys import float_info

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.field import (
    Field,
    Polynomial,
    TooLargeError,
    by_power,
    irreducibles,
)

MOST_PROVED_TERMS = 24
_MARGIN = sp.Rational(1, 10**9)  # widens a range, so that a rounded or an attained end lies inside

_ALWAYS_POSITIVE = (sp.exp, sp.cosh, sp.Abs, sp.erfc, sp.besselk, sp.uppergamma, sp.expint, sp.acos)
_POSITIVE_ON_POSITIVES = (sp.gamma, sp.beta, sp.lowergamma, sp.besseli, sp.factorial, sp.Min)
_ODD_AND_INCREASING = (sp.erf, sp.erfi, sp.atan, sp.asin, sp.asinh, sp.atanh, sp.sinh, sp.tanh)
_WITHIN_ONE = (sp.erf, sp.tanh, sp.sin, sp.cos)
_SMALLEST_SIGNED = 1e-40  # 60 digits cannot tell a smaller sum from 0


@lru_cache(maxsize=8192)
def sign_of(expr: sp.Expr, domain: Domain) -> int | None:
    """Return the sign that `expr` has apart from isolated zeros, or None if none is proved."""
    if expr.is_Number:
        return None if expr is sp.nan else int(sp.sign(expr))
    if expr.is_Symbol and (expr.is_nonnegative or expr.is_nonpositive):
        return 1 if expr.is_nonnegative else -1
    if expr.is_Mul:
        signs = [sign_of(factor, domain) for factor in expr.args]
        return None if None in signs else prod(s for s in signs if s is not None)
    if expr.is_Pow:
        return _sign_of_power(expr, domain)
    if expr.is_Add or expr.is_Symbol:
        try:
            return _sign_of_sum(expr, domain)
        except TooLargeError:
            return None
    return _sign_of_function(expr, domain)


def holds(condition: sp.Basic, domain: Domain) -> bool | None:
    """Decide a condition over the whole domain with its closed ends, apart from isolated zeros."""
    if isinstance(condition, sp.And | sp.Or):
        deciding = isinstance(condition, sp.Or)
        parts = [holds(part, domain) for part in condition.args]
        return deciding if deciding in parts else None if None in parts else not deciding
    if not isinstance(condition, sp.Rel):
        return {sp.true: True, sp.false: False}.get(condition)
    gap = condition.lhs - condition.rhs
    sign = sign_of(gap, domain)
    if sign is None:
        return None
    verdict = bool(condition.func(sign, 0))
    if sign and verdict != bool(condition.func(0, 0)) and _may_vanish(gap, domain):
        return None
    return verdict


def _may_vanish(expr: sp.Expr, domain: Domain) -> bool:
    return any(not sign_of(x, domain) or _may_vanish(x, domain) for x in _at_ends(expr, domain))


def _at_ends(expr: sp.Expr, domain: Domain) -> Iterator[sp.Expr]:
    """Yield the values at each closed end of a symbol's range."""
    for variable in domain.variables:
        ends = ((variable.lower, variable.lower_closed), (variable.upper, variable.upper_closed))
        for end, closed in ends:
            if (closed or variable.integer) and end.is_finite and expr.has(variable.symbol):
                yield expr.xreplace({variable.symbol: end})


def _sign_of_power(power: sp.Pow, domain: Domain) -> int | None:
    if power.exp.is_even or not power.exp.is_integer:  # a real power needs a positive base
        return 1
    base = sign_of(power.base, domain)
    return base if power.exp.is_odd or base == 1 else None


def _sign_of_function(expr: sp.Expr, domain: Domain) -> int | None:
    if isinstance(expr, _ALWAYS_POSITIVE) or expr.is_NumberSymbol:
        return 1
    if isinstance(expr, (*_ODD_AND_INCREASING, sp.sign)):
        return sign_of(expr.args[0], domain)
    if isinstance(expr, sp.log):
        return sign_of(expr.args[0] - 1, domain)
    if isinstance(expr, _POSITIVE_ON_POSITIVES):
        return 1 if all(sign_of(a, domain) in (0, 1) for a in expr.args) else None
    # These have a sign where all their margins are positive.
    sign = 1
    if isinstance(expr, sp.sin | sp.cos):
        angle = expr.args[0] + (sp.pi / 2 if isinstance(expr, sp.cos) else 0)
        sign = sign_of(angle, domain) or 1
        margins = [sign * angle, sp.pi - sign * angle]
    elif isinstance(expr, sp.zeta):
        margins = [expr.args[0] - 1, *expr.args[1:]]
    elif isinstance(expr, sp.polygamma) and expr.args[0].is_positive:
        sign, margins = (-1) ** int(expr.args[0] + 1), [expr.args[1]]
    elif isinstance(expr, sp.Integral | sp.Sum):
        margins = [expr.function]
    else:
        return 1 if expr.is_positive else -1 if expr.is_negative else None
    return sign if all(sign_of(margin, domain) == 1 for margin in margins) else None


def _sign_of_sum(expr: sp.Expr, domain: Domain) -> int | None:
    if expr.is_Add:
        signs = {sign_of(term, domain) for term in expr.args}
        if len(signs) == 1 and None not in signs:
            return signs.pop()
        if _is_plain_number(expr):
            value = expr.evalf(20, maxn=60)
            return int(sp.sign(value)) if value.is_Float and abs(value) > _SMALLEST_SIGNED else None
    for proof in (_by_constraint, _by_coefficients, _by_monotonicity, _by_squaring):
        if (sign := proof(expr, domain)) is not None:
            return sign
    return None


def _is_plain_number(expr: sp.Expr) -> bool:
    """SymPy's own quadrature is slow, and fails on some integrands."""
    return bool(expr.is_number) and not expr.has(sp.Integral)


def _by_constraint(expr: sp.Expr, domain: Domain) -> int | None:
    """At least as large as something that the domain states to be positive."""
    for gap, slack in _stated_gaps(domain).get(frozenset(expr.free_symbols), ()):
        for sign in (1, -1):
            if (excess := sign * expr - gap).is_Rational and excess + slack >= 0:
                return sign
    return None


@lru_cache(maxsize=256)
def _stated_gaps(domain: Domain) -> dict[frozenset[sp.Basic], list[tuple[sp.Expr, int]]]:
    """By their symbols, each with 1 if it is a positive integer."""
    found = defaultdict(list)
    for stated in domain.conditions:
        if isinstance(stated, sp.Rel) and not isinstance(stated, sp.Eq | sp.Ne):
            gap = stated.gts - stated.lts
            slack = 1 if gap.is_integer and isinstance(stated, sp.Gt | sp.Lt) else 0
            found[frozenset(gap.free_symbols)].append((gap, slack))
    return found


def has_strict_sign(total: sp.Add, domain: Domain, may_vanish: Callable[[sp.Expr], object]) -> bool:
    """Say whether a sum is proved to have not even an isolated zero, given that test of parts."""
    with suppress(TooLargeError):
        if _by_coefficients(total, domain, may_vanish):
            return not any(map(may_vanish, _at_ends(total, domain)))
    return False


def _by_coefficients(
    expr: sp.Expr, domain: Domain, may_vanish: Callable[[sp.Expr], object] | None = None
) -> int | None:
    """Let each bounded quantity depend on a free positive one, and read the sign off."""
    field = Field(expr)
    functions = (g for g in field.generators if not g.is_Symbol)
    atoms = {g: Variable(_name_of(g), *_range_of(g, domain)) for g in functions}
    for atom, own in atoms.items() if may_vanish else ():
        base, exponent = atom.as_base_exp()
        gap = exponent * sp.log(base) if exponent != 1 and 1 in (own.lower, own.upper) else atom
        if isinstance(atom, sp.sin | sp.cos | sp.cosh | sp.asin) or (
            may_vanish and may_vanish(gap)
        ):
            atoms[atom] = replace(own, lower=own.lower - _MARGIN, upper=own.upper + _MARGIN)
    if expr.has(sp.atan, sp.asin):  # their ranges are in terms of pi itself
        atoms.pop(sp.pi, None)
    fraction = field(expr)
    if not fraction or fraction.size > MOST_PROVED_TERMS:
        return None if fraction else 0
    # From here on the field writes each atom as its symbol.
    field.generators = [atoms[g].symbol if g in atoms else g for g in field.generators]
    rational = field.expanded(fraction.top) * field.expanded(fraction.bottom)
    numbers = {atom: own.symbol for atom, own in atoms.items() if atom.is_number}  # also in limits
    for variable in (*reversed(domain.variables), *atoms.values()):
        if rational.has(variable.symbol):
            rational = rational.xreplace({variable.symbol: _sweep(variable).xreplace(numbers)})
    field = Field(rational)
    return _sign_of_product(*field(rational).factors(), field, strict=may_vanish is not None)


def _sign_of_product(
    constant: sp.Rational, factors: list[tuple[Polynomial, int]], field: Field, strict: bool
) -> int | None:
    """An even power has the sign 1, unless its zeros matter too."""
    signs = [_sign_of_polynomial(p, field, strict) if n % 2 or strict else 1 for p, n in factors]
    if None in signs:
        return None
    return int(sp.sign(constant)) * prod(
        s ** abs(n) for s, (_, n) in zip(signs, factors, strict=True) if s
    )


def _range_of(atom: sp.Expr, domain: Domain) -> tuple[sp.Expr, sp.Expr]:
    zero, one, sign = sp.S.Zero, sp.S.One, sign_of(atom, domain)
    if isinstance(atom, sp.erfc):
        return zero, sp.Integer(2)
    if isinstance(atom, sp.cosh):
        return one, sp.oo
    size = (
        one
        if isinstance(atom, _WITHIN_ONE)
        else sp.pi / 2
        if isinstance(atom, sp.atan | sp.asin)
        else sp.oo
    )
    value = atom.evalf(15) if size == sp.oo and _is_plain_number(atom) else sp.nan
    if value.is_Float and float_info.min < abs(value) < float_info.max:
        middle = sp.Rational(str(value))
        return middle - abs(middle) * _MARGIN, middle + abs(middle) * _MARGIN
    if sign == 1 and (atom.is_Pow or isinstance(atom, sp.exp)):
        base, exponent = atom.as_base_exp()
        growth = sign_of(exponent * sp.log(base), domain)
        return one if growth == 1 else zero, one if growth == -1 else sp.oo
    return zero if sign == 1 else -size, zero if sign == -1 else size


@lru_cache(maxsize=4096)
def _name_of(atom: sp.Expr) -> sp.Symbol:
    """The same one each time, so that SymPy's caches serve."""
    return sp.Dummy(real=True)


@lru_cache(maxsize=4096)
def _sweep(variable: Variable) -> sp.Expr:
    """An expression in one new positive symbol that takes every value of the variable."""
    lower = -sp.oo if variable.lower.has(sp.oo, -sp.oo) else variable.lower
    upper = sp.oo if variable.upper.has(sp.oo, -sp.oo) else variable.upper
    if upper == sp.oo and (lower == -sp.oo or (lower == 0 and variable.symbol.is_positive)):
        return variable.symbol
    free = sp.Dummy(positive=True)
    if upper == sp.oo:
        return lower + free
    return upper - free if lower == -sp.oo else (lower + upper * free) / (1 + free)


def _sign_of_polynomial(polynomial: Polynomial, field: Field, strict: bool) -> int | None:
    unsigned = [i for i, g in enumerate(field.generators) if _sign_of_generator(g) != 1]
    if all(powers[i] % 2 == 0 for powers in polynomial.monoms() for i in unsigned):
        signs = {1 if c > 0 else -1 for c in polynomial.coeffs()}
        loose = [i for i, g in enumerate(field.generators) if strict and not g.is_positive]
        if len(signs) == 1 and any(not any(m[i] for i in loose) for m in polynomial.monoms()):
            return signs.pop()
    for place in (i for i, degree in enumerate(polynomial.degrees()) if degree == 2):
        # A quadratic without real roots has the sign of its leading coefficient.
        c, b, a = by_power(polynomial, place)
        constant, factors = irreducibles(b * b - 4 * a * c)
        if all(len(factor) < len(polynomial) for factor, n in factors if n % 2 or strict):
            sign = _sign_of_product(constant, factors, field, strict)
            if sign == -1 or (sign == 0 and not strict):
                return _sign_of_polynomial(a, field, strict)
    return None


def _sign_of_generator(atom: sp.Expr) -> int | None:
    return (1 if atom.is_nonnegative else None) if atom.is_Symbol else sign_of(atom, Domain())


def _by_monotonicity(expr: sp.Expr, domain: Domain) -> int | None:
    """f(a) - f(b) for an increasing f, and a difference of two positive products."""
    if not expr.is_Add or len(expr.args) != 2:
        return None
    first, second = expr.args[0], -expr.args[1]
    flip = -1 if first.could_extract_minus_sign() else 1
    first, second = flip * first, flip * second
    if isinstance(first, _ODD_AND_INCREASING) and -second != second:
        outer = -1 if second.could_extract_minus_sign() else 1
        if isinstance(outer * second, first.func):
            sign = sign_of(first.args[0] - outer * (outer * second).args[0], domain)
            return sign and flip * sign
    (base, exponent), (other_base, other_exponent) = first.as_base_exp(), second.as_base_exp()
    if isinstance(first, sp.log) and isinstance(second, sp.log):
        comparison = first.args[0] - second.args[0]
    elif exponent == other_exponent and not exponent.is_integer:
        comparison = exponent * (base - other_base)
    elif base == other_base and sign_of(base, domain) == 1 and not exponent.is_Number:
        comparison = sp.log(base) * (exponent - other_exponent)
    else:
        return None
    sign = sign_of(comparison, domain)
    return sign and flip * sign


def _by_squaring(expr: sp.Expr, domain: Domain) -> int | None:
    """The terms with a square root against the others, by the difference of their squares."""
    roots = [p for p in expr.atoms(sp.Pow) if p.exp == sp.S.Half]
    if not roots:
        return None
    rooted = next((t for t in sp.Add.make_args(expr) if set(roots) & {*sp.Mul.make_args(t)}), expr)
    rest = expr - rooted
    if rest == 0 or (rooted**2).has(*roots) or (rest.has(*roots) and (rest**2).has(*roots)):
        return None
    sign, other = sign_of(rooted, domain), sign_of(rest, domain)
    if not sign or sign == other:
        return sign
    excess = sign_of(rooted**2 - rest**2, domain)
    return sign if excess == 1 else other if excess == -1 else None
