"""A normal form that does not depend on how an expression was spelt.

Products are split into irreducible factors, each turned to be positive where the domain decides
that. Powers and logarithms are taken apart only over factors that are proved positive.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.field import Field, Fraction, collect, is_arithmetic
from symfisher.algebra.scalar.long_numbers import held_power
from symfisher.algebra.scalar.signs import holds, sign_of

Powers = Mapping[sp.Expr, sp.Expr]
_LARGEST_FACTORED, _LARGEST_TRIED_PRIME = 10**18, 1000


@lru_cache(maxsize=8192)
def normal(expr: sp.Expr, domain: Domain) -> sp.Expr:
    return expr if expr.is_Atom else product_of_powers(powers(expr, domain))


def product_of_powers(factors: Powers) -> sp.Expr:
    return sp.Mul(*(held_power(base, exponent) for base, exponent in factors.items()))


@lru_cache(maxsize=8192)
def powers(expr: sp.Expr, domain: Domain) -> Powers:
    """Return the exponent of each irreducible factor. Exponentials gather under the base E."""
    if expr.is_Rational:
        is_small = max(abs(expr.p), expr.q) < _LARGEST_FACTORED
        primes = sp.factorrat(expr, limit=_LARGEST_TRIED_PRIME) if is_small else {expr: 1}
        return {sp.S(prime): sp.S(n) for prime, n in primes.items()}
    if expr.is_Mul:
        return _merged((powers(factor, domain) for factor in expr.args), domain)
    if isinstance(expr, sp.exp):
        return _exponential(expr.exp, domain)
    if expr.is_Pow:
        return _power(expr.base, normal(expr.exp, domain), domain)
    if expr.is_Add:
        return _factors_of_sum(with_normal_atoms(expr, domain), domain)
    atom = _normal_atom(expr, domain)
    if atom != expr and (
        atom.is_Rational or atom.is_Mul or atom.is_Pow or isinstance(atom, sp.exp)
    ):
        return powers(atom, domain)
    return _factors_of_sum(atom, domain) if atom.is_Add else _upright(atom, sp.S.One, domain)


@lru_cache(maxsize=8192)
def with_normal_atoms(expr: sp.Expr, domain: Domain) -> sp.Expr:
    """Normalise the functions and powers in `expr`, and leave the arithmetic around them."""
    if expr.is_Atom:
        return expr
    if is_arithmetic(expr) or isinstance(expr, sp.Tuple):
        args = tuple(with_normal_atoms(arg, domain) for arg in expr.args)
        return expr if args == expr.args else expr.func(*args)
    if expr.is_Pow or isinstance(expr, sp.exp):
        return normal(expr, domain)
    return _normal_atom(expr, domain)


def is_scalar(expr: sp.Basic) -> bool:
    return isinstance(expr, sp.Expr) and not (expr.is_Matrix or isinstance(expr, sp.Tuple))


def logarithm(expr: sp.Expr, domain: Domain) -> sp.Expr:
    """Write log(expr) as a sum over the factors of `expr`."""
    split, rest = _positive_part(powers(expr, domain), domain)
    terms = [exponent * sp.log(base) for base, exponent in split.items()]
    return sp.Add(*terms, sp.log(rest))


def _merged(parts: Iterable[Powers], domain: Domain) -> Powers:
    exponents = defaultdict(list)
    for part in parts:
        for base, exponent in part.items():
            exponents[base].append(exponent)
    totals = {
        base: found[0] if len(found) == 1 else normal(sp.Add(*found), domain)
        for base, found in exponents.items()
    }
    if (turns := totals.get(sp.S.NegativeOne)) is not None and turns.is_Integer:
        totals[sp.S.NegativeOne] = turns % 2
    return {base: exponent for base, exponent in totals.items() if exponent != 0}


def _upright(base: sp.Expr, exponent: sp.Expr, domain: Domain) -> Powers:
    if sign_of(base, domain) == -1:
        return {sp.S.NegativeOne: exponent, -base: exponent}
    return {base: exponent}


def _factors_of_sum(expr: sp.Expr, domain: Domain) -> Powers:
    field = Field(expr)
    constant, factors = field(expr).factors()
    parts = [powers(constant, domain)]
    for polynomial, power in factors:
        factor = field.expanded(polynomial)
        if factor.is_Add:
            parts.append(_upright(factor, sp.Integer(power), domain))
        else:
            parts.append(_scaled(powers(factor, domain), sp.Integer(power), domain))
    return _merged(parts, domain)


def _scaled(factors: Powers, by: sp.Expr, domain: Domain) -> Powers:
    return {base: normal(exponent * by, domain) for base, exponent in factors.items()}


def _positive_part(factors: Powers, domain: Domain) -> tuple[Powers, sp.Expr]:
    """The factors that are surely positive, and the product of the others."""
    split, unsure = {}, {}
    for base, exponent in factors.items():
        if not exponent.is_integer or sign_of(base, domain) == 1:
            split[base] = exponent
        elif exponent.is_even:
            split[sp.Abs(base)] = exponent
        else:
            unsure[base] = exponent
    return split, product_of_powers(unsure)


def _power(base: sp.Expr, exponent: sp.Expr, domain: Domain) -> Powers:
    factors = powers(base, domain)
    if exponent.is_Integer:
        return _merged([_scaled(factors, exponent, domain)], domain)
    later_log = any(_rank(log, domain) > _rank(base, domain) for log in exponent.atoms(sp.log))
    if later_log and sign_of(base, domain) == 1:
        as_exponential = _exponential(exponent * sp.log(base), domain)
        if sp.E not in as_exponential:
            return as_exponential
    split, rest = _positive_part(factors, domain)
    parts = [_exponential(split[sp.E] * exponent, domain)] if sp.E in split else []
    parts.append(_scaled({b: e for b, e in split.items() if b != sp.E}, exponent, domain))
    if rest.is_Pow:  # (b**c)**d is real for a negative b too, if c is even
        keeps_sign = exponent.is_integer or rest.exp.is_odd
        parts.append({rest.base if keeps_sign else sp.Abs(rest.base): rest.exp * exponent})
    elif rest != 1:
        parts.append({rest: exponent})
    return _merged(parts, domain)


def _rank(expr: sp.Expr, domain: Domain) -> int:
    """The place of its last symbol; the variable of an integral comes after all parameters."""
    return max((i for i, v in enumerate(domain.variables) if expr.has(v.symbol)), default=-1)


def _exponential(exponent: sp.Expr, domain: Domain) -> Powers:
    """exp(c*log(b) + r) is b**c * exp(r). Of several logarithms, the highest in rank is b's."""
    exponent = with_normal_atoms(exponent, domain)
    if not exponent.has(sp.log):
        return _merged([{sp.E: normal(exponent, domain)}], domain)
    field = Field(exponent)
    fraction = field(exponent)
    above, below = fraction.top.degrees(), fraction.bottom.degrees()
    logs = [
        i
        for i, g in enumerate(field.generators)
        if isinstance(g, sp.log) and (above[i], below[i]) == (1, 0)
    ]
    parts = []
    for key, coefficient in collect(fraction.top, logs).items():
        present = [field.generators[i] for i, n in zip(logs, key, strict=True) if n]
        term = sp.Mul(field.factored(Fraction.of(coefficient, fraction.bottom)), *present)
        chosen = max(present, key=lambda log: _rank(log, domain), default=None)
        rivals = (term / chosen).atoms(sp.log) if chosen else ()
        if chosen and all(_rank(log, domain) < _rank(chosen, domain) for log in rivals):
            parts.append(_power(chosen.args[0], normal(term / chosen, domain), domain))
        else:
            parts.append({sp.E: normal(term, domain)})
    return _merged(parts, domain)


@lru_cache(maxsize=8192)
def _normal_atom(atom: sp.Expr, domain: Domain) -> sp.Expr:
    if isinstance(atom, sp.Piecewise):
        pieces = []
        for value, condition in atom.args:
            verdict = holds(condition, domain)
            if verdict is not False:
                pieces.append((normal(value, domain), verdict or condition))
        return sp.Piecewise(*pieces)
    if not atom.is_Function and not isinstance(atom, sp.Min | sp.Max):
        return atom
    if isinstance(atom, sp.hyper):
        return sp.hyper(atom.ap, atom.bq, normal(atom.argument, domain))
    if not all(is_scalar(arg) for arg in atom.args):
        return atom
    if isinstance(atom, sp.log):
        return logarithm(atom.args[0], domain)
    args = tuple(normal(arg, domain) for arg in atom.args)
    rewritten = _rewritten(atom.func, args, domain)
    if rewritten is not None:
        return with_normal_atoms(rewritten, domain)
    return atom if args == atom.args else atom.func(*args)


def _rewritten(function: type, args: tuple[sp.Expr, ...], domain: Domain) -> sp.Expr | None:
    """The same value by a more basic function, where there is one."""
    first, last = args[0], args[-1]
    match function:
        case sp.factorial:
            return sp.gamma(first + 1)
        case sp.loggamma:
            return sp.log(sp.gamma(first))
        case sp.beta:
            return sp.gamma(first) * sp.gamma(last) / sp.gamma(first + last)
        case sp.binomial if sign_of(first + 1, domain) == 1:
            return sp.gamma(first + 1) / (sp.gamma(last + 1) * sp.gamma(first - last + 1))
        case sp.RisingFactorial if sign_of(first, domain) == 1:
            return sp.gamma(first + last) / sp.gamma(first)
        case sp.FallingFactorial if sign_of(first + 1, domain) == 1:
            return sp.gamma(first + 1) / sp.gamma(first - last + 1)
        case sp.Ei if sign_of(first, domain) == -1:
            return -sp.expint(1, -first)
        case sp.besselk if abs(first) == sp.S.Half:
            return sp.sqrt(sp.pi / (2 * last)) * sp.exp(-last)
        case sp.besseli if abs(first) == sp.S.Half:
            return sp.sqrt(2 / (sp.pi * last)) * (sp.sinh if first > 0 else sp.cosh)(last)
        case sp.sinh | sp.cosh | sp.tanh if first.has(sp.log):
            growth = powers(sp.exp(first), domain)
            if sp.E not in growth:
                free = sp.Dummy()
                return function(free).rewrite(sp.exp).subs(sp.exp(free), product_of_powers(growth))
        case sp.erfinv if isinstance(first, sp.erf) or isinstance(-first, sp.erf):
            return first.args[0] if isinstance(first, sp.erf) else -(-first).args[0]
        case sp.asinh:
            root = powers(sp.sqrt(first**2 + 1), domain)
            if not any(
                isinstance(b, sp.Abs) or (b.is_Add and not n.is_Integer) for b, n in root.items()
            ):
                return sp.log(first + product_of_powers(root))
        case sp.sin | sp.cos | sp.tan if first.has(sp.acos, sp.atan2):
            angle = sp.expand_mul(first)
            value = sp.expand_trig(function(angle))
            return None if value.has(sp.acos, sp.atan2) else value
        case sp.Abs if sign := sign_of(first, domain):
            return sign * first
        case sp.sign if holds(sp.Ne(first, 0, evaluate=False), domain):
            return sp.Integer(sign_of(first, domain))
        case sp.Min | sp.Max if len(args) == 2 and (sign := sign_of(first - last, domain)):
            return first if (sign == 1) == (function is sp.Max) else last
    return None
