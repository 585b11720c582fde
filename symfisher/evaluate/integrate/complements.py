"""Sums that cancel on one part of a range, with a second form for that part."""

from __future__ import annotations

import sympy as sp

from symfisher.program.rewrites import cases, stable_form

_MOST_OPERATIONS = 80
_GAIN = 16  # by which the terms of a second form must be smaller


def either_way(part: sp.Expr) -> sp.Expr:
    """Gives each such sum in an integrand as a choice between its two forms."""
    is_short = part.is_Add and sp.count_ops(part) < _MOST_OPERATIONS
    if is_short and (found := _multiplied_out(part) or _reflected(part)):
        return cases(found, (part, sp.true))
    if not (part.is_Add or part.is_Mul or part.is_Pow or isinstance(part, sp.log)):
        return part
    args = tuple(map(either_way, part.args))
    return part if args == part.args else part.func(*args, evaluate=False)


def _multiplied_out(total: sp.Add) -> tuple[sp.Expr, sp.Basic] | None:
    """1 - (1 - p)*(1 - q) as p + q - p*q, wherever those terms are the smaller."""
    if not total.as_coeff_Add()[0]:
        return None
    spread = sp.Add(*(sp.expand_mul(term, deep=False) for term in total.args))
    if spread.as_coeff_Add()[0] or not (stable := stable_form(total)).is_Add:
        return None
    sizes = (
        sp.Add(*(sp.Abs(term, evaluate=False) for term in sp.Add.make_args(form)))
        for form in (_GAIN * spread, stable)
    )
    return spread, sp.Lt(*sizes, evaluate=False)


def _reflected(total: sp.Add) -> tuple[sp.Expr, sp.Basic] | None:
    """A sum of whole powers of erfc(t) in terms of erfc(-t), for t < 0."""
    calls, value, tail = total.atoms(sp.erfc), sp.Dummy(), sp.Dummy()
    if len(calls) != 1 or sum(term.has(sp.erfc) for term in total.args) < 2:
        return None
    (call,) = calls
    powers = [p.exp for p in total.atoms(sp.Pow) if p.base == call]
    if not all(power.is_Integer and abs(power) <= 4 for power in powers):
        return None
    depth = -min([0, *powers])
    terms = [term.xreplace({call: value}) * value**depth for term in total.args]
    if not all(term.is_polynomial(value) for term in terms):
        return None
    spread = sp.expand(sp.Add(*terms).xreplace({value: 2 - tail}), power_exp=False, log=False)
    other = sp.Function("erfc")(-call.args[0])  # which SymPy would turn back
    return spread.xreplace({tail: other}) / call**depth, sp.Lt(call.args[0], 0, evaluate=False)
