"""Logarithms, powers and digammas that would cancel at ordinary points, merged into one."""

from __future__ import annotations

from itertools import combinations, permutations

import sympy as sp

_MOST_CALLS = 6


def merged(expr: sp.Basic) -> sp.Basic:
    """Leaves all else as it is written."""
    if not isinstance(expr, sp.Add | sp.Mul | sp.Pow | sp.log | sp.exp) or expr.is_Matrix:
        return expr
    parts = tuple(map(merged, expr.args))
    expr = expr if parts == expr.args else expr.func(*parts)
    if expr.is_Mul:
        return _powers(expr)
    return _logarithms(expr) if expr.is_Add or isinstance(expr, sp.log) else expr


def _one_plus(total: sp.Expr, term: sp.Expr) -> sp.Expr | None:
    """The quotient, if the sum holds that positive term."""
    is_part = total.is_Add and term in total.args and term.is_positive and not term.is_number
    return 1 + (total - term) / term if is_part else None


def _logarithms(total: sp.Expr) -> sp.Expr:
    """log(s + w) - log(s) as log(1 + w/s), however the two are spread over one or two calls."""
    terms = [term.as_coeff_Mul() for term in sp.Add.make_args(total)]
    calls = [(k, call) for k, call in terms if isinstance(call, sp.log)][:_MOST_CALLS]
    for group in (*combinations(calls, 2), *combinations(calls, 1)):
        unit = min(abs(k) for k, _ in group)
        powers = [(call.args[0], k / unit) for k, call in group]
        unsure = [abs(n) for x, n in powers if not x.is_positive]
        if unsure not in ([], [1]) or not all(n.is_Integer for _, n in powers):
            continue
        top, bottom = sp.fraction(sp.Mul(*(x**n for x, n in powers)))
        for sign, pair in ((1, (top, bottom)), (-1, (bottom, top))):
            if quotient := _one_plus(*pair):
                others = (k * x for k, x in terms if (k, x) not in group)
                return sp.Add(*others, sign * unit * sp.log(quotient, evaluate=False))
    return total


def _powers(product: sp.Expr) -> sp.Expr:
    """(s + w)**p / s**p as (1 + w/s)**p."""
    powers = [x for x in product.args if x.is_Pow and not x.exp.is_number][:_MOST_CALLS]
    for first, second in permutations(powers, 2):
        if first.exp == -second.exp and (quotient := _one_plus(first.base, second.base)):
            others = (x for x in product.args if x not in (first, second))
            return sp.Mul(*others, quotient**first.exp)
    return product


def with_digamma_gaps(expr: sp.Basic) -> sp.Basic:
    """digamma(x + h) - digamma(x) as one call, which has a routine only in doubles."""

    def joined(*terms: sp.Expr) -> sp.Expr:
        calls = [term.as_coeff_Mul() for term in terms]
        calls = [(k, x) for k, x in calls if isinstance(x, sp.polygamma) and x.args[0] == 0]
        for (k, high), (minus, low) in permutations(calls[:_MOST_CALLS], 2):
            x, step = low.args[1], high.args[1] - low.args[1]
            if k == -minus and x.is_positive and step.is_nonnegative:
                others = (term for term in terms if term not in (k * high, minus * low))
                return sp.Add(*others, k * sp.Function("digamma_gap")(x, step))
        return sp.Add(*terms)

    return expr.replace(sp.Add, joined) if expr.has(sp.polygamma) else expr
