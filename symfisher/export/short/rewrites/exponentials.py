"""Quotients of exponentials and powers, in forms that neither overflow nor cancel."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import sympy as sp

from symfisher.algebra.scalar.field import Field, Fraction, base_and_exponent, by_power
from symfisher.export.short.rewrites.sums import as_fraction, by_function, collected, factored

_expit, _erfcx, _expm1_ratio, _expm1_rest = map(
    sp.Function, ("expit", "erfcx", "expm1_ratio", "expm1_rest")
)
_besseli_scaled = sp.Function("besseli_scaled")
_HYPERBOLIC = (sp.sinh, sp.cosh, sp.tanh, sp.coth, sp.sech, sp.csch)
_MOST_GENERATORS = 3


def _is_exponential(expr: sp.Basic) -> bool:
    return isinstance(expr, sp.exp) or (expr.is_Pow and not expr.exp.is_number)


def _exponent(power: sp.Expr) -> sp.Expr:
    base, exponent = base_and_exponent(power)
    return exponent * sp.log(base)


def in_one_exponential(expr: sp.Expr) -> Iterator[sp.Expr]:
    """For each exponential w: in w, in 1/w, in whichever is below 1, and in w/(1 + w)."""
    expr = expr.replace(lambda e: isinstance(e, _HYPERBOLIC), lambda e: e.rewrite(sp.exp))
    field, fraction = as_fraction(expr)
    places = [i for i, g in enumerate(field.generators) if _is_exponential(g)]
    for place in places[:_MOST_GENERATORS]:
        w = field.generators[place]
        t = _exponent(w)
        rising = _homogeneous(field, fraction, place, w, sp.S.One)
        falling = _homogeneous(field, fraction, place, sp.S.One, 1 / w)
        yield from (rising, falling, sp.Piecewise((falling, t > 0), (rising, True)))
        if (fraction.bottom % (field.context.gen(place) + 1)).is_zero():
            p, q = _expit(t), _expit(-t)
            found = _homogeneous(field, fraction, place, p, q)
            half = sp.tanh(t / 2)
            yield factored(_homogeneous(field, fraction, place, 1 + half, 1 - half))
            yield found.xreplace({p + q: 1, p - q: half, q - p: -half})


def _homogeneous(field: Field, fraction: Fraction, place: int, p: sp.Expr, q: sp.Expr) -> sp.Expr:
    """With the generator as p/q, and each factor cleared of fractions."""
    constant, factors = fraction.factors()
    parts, degree = [constant], 0
    for polynomial, n in factors:
        weights = [by_function(field, c) for c in by_power(polynomial, place)]
        last = len(weights) - 1
        parts.append(sp.Add(*(c * p**k * q ** (last - k) for k, c in enumerate(weights))) ** n)
        degree += last * n
    return sp.Mul(*parts, q**-degree)


def with_first_term_out(expr: sp.Expr) -> Iterator[sp.Expr]:
    """exp(t) - 1 over t, and its reciprocal less 1/t, if it or a factor of t is a divisor."""
    divisors = {p.base for p in expr.atoms(sp.Pow) if p.exp.is_negative}
    for w in sp.ordered(filter(_is_exponential, expr.atoms(sp.exp, sp.Pow))):
        if not divisors.isdisjoint([*sp.Mul.make_args(t := _exponent(w)), 1 - w, w - 1]):
            smooth = expr.xreplace({w: 1 + t * _expm1_ratio(t)})
            yield from (smooth, factored(smooth))
            for side in (1, -1):
                power = (1 + 1 / (1 / (side * t) - _expm1_rest(side * t))) ** side
                yield collected(expr.xreplace({w: power, 1 / w: 1 / power}))


def joined(expr: sp.Expr) -> Iterator[sp.Expr]:
    """The exponentials and powers of each product as one, which cannot be 0 times infinity."""

    def as_one(*factors: sp.Expr) -> sp.Expr:
        powers, others = sp.sift(factors, _is_exponential, binary=True)
        if len(powers) < 2:
            return sp.Mul(*factors)
        return sp.Mul(*others, sp.exp(sp.factor_terms(sp.Add(*map(_exponent, powers)))))

    yield expr.replace(sp.Mul, as_one)


def with_scaled_functions(expr: sp.Expr) -> Iterator[sp.Expr]:
    """Error functions, for either tail, and Bessel's as an exponential times the rest."""

    def tail(x: sp.Expr, side: int) -> sp.Expr:
        return 1 - side + side * _erfcx(side * x) * sp.exp(-(x**2))

    for side in (1, -1) * expr.has(sp.erf, sp.erfc):
        found = expr.replace(sp.erfc, partial(tail, side=side))
        found = found.replace(sp.erf, lambda x, side=side: 1 - tail(x, side))
        yield from (*joined(found), *joined(factored(found)))
    if expr.has(sp.besseli):
        found = expr.replace(sp.besseli, lambda n, x: _besseli_scaled(n, x) * sp.exp(x))
        yield from (found, factored(found))
