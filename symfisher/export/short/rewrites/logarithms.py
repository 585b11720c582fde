"""Logarithms that cancel against each other, or against their own first term."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import sympy as sp

from symfisher.algebra.scalar.field import Fraction, collect, summands
from symfisher.export.short.rewrites.sums import as_fraction, collected, factored

_log_rest, _log1p_ratio, _logaddexp = map(sp.Function, ("log_rest", "log1p_ratio", "logaddexp"))
_log_gap = sp.Function("log_gap")
_MOST_CALLS = 4


def merged(expr: sp.Expr, as_deviances: bool = False) -> sp.Expr:
    """Logarithms with like coefficients become one, in terms of its argument's distance from 1.

    With `as_deviances`, those with a symbol in front give up their first term, as in Loader's
    saddle-point form of a density, and the others stay apart.
    """
    field, fraction = as_fraction(expr.replace(sp.log, _split))
    places = [i for i, g in enumerate(field.generators) if isinstance(g, sp.log)]
    if not places or len(collect(fraction.bottom, places)) > 1:
        return expr
    groups: dict[sp.Expr, dict[sp.Expr, sp.Rational]] = defaultdict(dict)
    terms = []
    for powers, top in collect(fraction.top, places).items():
        coefficient = field.factored(Fraction.of(top, fraction.bottom))
        calls = field.monomial(powers, places)
        if isinstance(calls, sp.log):
            for term, weight in summands(coefficient).items():
                groups[term][calls.args[0]] = weight
        else:
            terms.append(coefficient * calls)
    for term, weights in groups.items():
        unit = sp.gcd_list(list(weights.values()))
        product = sp.Mul(*(x ** (weight / unit) for x, weight in weights.items()))
        if not as_deviances:
            terms.append(term * unit * _near_one(product))
        elif term.is_number:
            terms += [term * weight * sp.log(x) for x, weight in weights.items()]
        else:
            u = factored(product - 1)
            terms.append(term * unit * (u - _log_gap(u, sp.log(product))))
    return collected(sp.Add(*terms))


def _split(x: sp.Expr) -> sp.Expr:
    """The logarithm as a sum. Factors that are not known to be positive stay together."""
    parts = sp.Mul.make_args(factored(x))
    terms, others = [], []
    for base, n in (part.as_base_exp() for part in parts):
        if base.is_positive:
            content, rest = base.primitive()
            terms.append(n * (sp.log(content) + sp.log(rest)))
        else:
            others.append(base**n)
    return sp.Add(*terms, sp.log(sp.Mul(*others)))


def _near_one(x: sp.Expr) -> sp.Expr:
    top, bottom = sp.fraction(x)
    if not x.is_Add and (gap := factored(top - bottom)).is_nonnegative:
        return sp.log(1 + gap / bottom)
    return -sp.log(1 - gap / top) if not x.is_Add and gap.is_nonpositive else sp.log(x)


def _calls(expr: sp.Expr) -> list[sp.log]:
    calls = [call for call in sp.ordered(expr.atoms(sp.log)) if call.free_symbols]
    return calls if len(calls) <= _MOST_CALLS else []


def with_first_term_out(expr: sp.Expr) -> Iterator[sp.Expr]:
    """log(1 + u) as u - u**2*log_rest(u), for the argument and for its reciprocal.

    An exponent takes log(1 + u)/u, which has no pole to cancel.
    """
    for call in _calls(expr):
        x = call.args[0]
        if x.is_Symbol or not x.is_rational_function():
            continue
        above, below = factored(x - 1), factored(1 / x - 1)
        ratio = above * _log1p_ratio(above)
        powers = (p for p in expr.atoms(sp.Pow) if p.base == x and not p.exp.is_Rational)
        smooth = expr.xreplace({p: _smooth_power(p, ratio) for p in powers})
        yield smooth.xreplace({call: ratio})
        for sign, u in ((1, above), (-1, below)):
            for value in dict.fromkeys([call, sp.log(1 + above), -sp.log(1 + below)]):
                held = _log_rest(u, sign * value)
                rest = sign * (u - u**2 * held)
                yield _with_square(collected(smooth.xreplace({call: rest})), held)


def _with_square(total: sp.Expr, call: sp.Expr) -> sp.Expr:
    """u**2*log_rest(u) as log_gap(u), in the terms where no part of that square has cancelled."""

    def shortest(term: sp.Expr) -> sp.Expr:
        has_square = term.has(call) and sp.denom(rest := term / call.args[0] ** 2).is_number
        return rest.xreplace({call: _log_gap(*call.args)}) if has_square else term

    return sp.Add(*map(shortest, sp.Add.make_args(total)))


def _smooth_power(power: sp.Pow, logarithm: sp.Expr) -> sp.Expr:
    whole, rest = power.exp.as_coeff_Add()
    return power.base**whole * sp.exp(rest * logarithm)


def with_smooth_powers(expr: sp.Expr) -> Iterator[sp.Expr]:
    """(1 + c*z)**(1/c) with no division by c."""
    powers = (
        p
        for p in expr.atoms(sp.Pow)
        if p.base.is_Add and sp.denom(p.exp.as_coeff_Add()[1]).free_symbols
    )
    gaps = {p: factored(p.base - 1) for p in powers}
    yield expr.xreplace({p: _smooth_power(p, u * _log1p_ratio(u)) for p, u in gaps.items()})


def without_overflow(expr: sp.Expr) -> Iterator[sp.Expr]:
    """log(a*b) or log(a + b) from log(a) and log(b). Either is taken out, so that it may cancel."""

    def logarithm(x: sp.Expr, out: int) -> sp.Expr:
        terms = sp.Add.make_args(x.rewrite(sp.exp) if isinstance(x, sp.cosh) else x)
        if len(terms) != 2 or not all(term.is_positive for term in terms):
            return sp.log(x)
        a, b = [sp.expand_log(sp.log(term)) for term in terms][::out]
        return a + _logaddexp(0, b - a)

    yield from (expr.xreplace({call: _split(*call.args)}) for call in _calls(expr))
    for out in (1, -1) * expr.has(sp.log):
        found = expr.replace(sp.log, _split).replace(sp.log, partial(logarithm, out=out))
        yield from (found, collected(found))
