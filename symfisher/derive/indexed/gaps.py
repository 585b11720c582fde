"""Observations at which a formula is undefined as written: it has a limit there, or a pole."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.polynomials import as_linear
from symfisher.algebra.scalar.signs import holds
from symfisher.declare import Law
from symfisher.derive.shapes import as_matrix, squeeze
from symfisher.derive.special_values import at_values, is_special
from symfisher.errors import DeclarationError
from symfisher.result import Result

_MOST_TRIED = 64


def limits_at_gaps(expr: sp.Expr, index: Variable, domain: Domain) -> dict[sp.Expr, sp.Expr | None]:
    """Return the limit, or None, at each place where `expr` is undefined."""
    i = index.symbol
    limits: dict[sp.Expr, sp.Expr | None] = {}
    places = (k for factor in _critical_factors(expr, index) for k in _zeros(factor, index))
    for place in dict.fromkeys(places):
        is_outside = _holds(place < index.lower, domain) or _holds(place > index.upper, domain)
        if not is_outside and place.is_integer is not False and is_special(expr, {i: place}):
            try:
                limits[place] = at_values(expr, {i: place}, Domain((index,)), domain, "term")
            except DeclarationError:
                limits[place] = None
    return limits


def fill_gaps(expr: sp.Expr, index: Variable, domain: Domain) -> sp.Expr:
    """Add a case for each observation at which the expression has only a limit."""
    limits = limits_at_gaps(expr, index, domain).items()
    cases = [(limit, sp.Eq(index.symbol, k)) for k, limit in limits if limit is not None]
    return sp.Piecewise(*cases, (expr, True)) if cases else expr


def at_every_observation(one: Result, index: Variable) -> Result:
    """Return the result for one observation, with those cases in each entry."""
    domain = one.valid_domain
    entries = as_matrix(one.expr).applyfunc(lambda entry: fill_gaps(entry, index, domain))
    return replace(one, expr=squeeze(entries))


def short_of_poles(law: Law, index: Variable) -> tuple[sp.Basic, ...]:
    """Return what keeps the index from where the density has no limit, or all its mass escapes."""
    limits = limits_at_gaps(law.density, index, law.domain + law.support)
    return tuple(stop_short_of(k, index, law.domain) for k in limits if limits[k] in (None, 0))


def stop_short_of(place: sp.Expr, index: Variable, domain: Domain) -> sp.Basic:
    """Return the condition that the index stops short of a place."""
    i = index.symbol
    starts_before = place.is_integer and _holds(index.lower <= place, domain)
    ends_after = place.is_integer and _holds(place <= index.upper, domain)
    if starts_before and ends_after:
        raise DeclarationError(
            f"The model needs {i} != {place}, since it is undefined there and no limit was found. "
            "Give index= a range where it holds, or declare the sign of an exponent."
        )
    if starts_before:
        return sp.Le(i, place - 1, evaluate=False)
    return sp.Ge(i, place + 1, evaluate=False) if ends_after else sp.Ne(i, place, evaluate=False)


def _holds(condition: sp.Basic, domain: Domain) -> bool:
    return bool(holds(condition, domain))


def _critical_factors(expr: sp.Expr, index: Variable) -> list[sp.Expr]:
    """What the index and the size alone can make 0, in a divisor, a root or a logarithm."""
    i = index.symbol
    known = sp.Tuple(i, index.lower, index.upper).free_symbols

    def factors(part: sp.Expr) -> Iterator[sp.Expr]:
        if part.is_Mul or part.is_Pow or isinstance(part, sp.Abs):
            inner = part.args[:1] if part.is_Pow else part.args
            yield from (factor for arg in inner if arg.has(i) for factor in factors(arg))
        elif part.free_symbols <= known:
            yield part
        elif part.is_Add and (product := sp.factor_terms(part)).is_Mul:
            yield from (f for f in product.args if f.has(i) and f.free_symbols <= known)
        elif isinstance(part, sp.sin | sp.sinh | sp.tan | sp.tanh):
            yield from factors(part.args[0])

    parts = [p.base for p in expr.atoms(sp.Pow) if not (p.exp.is_Integer and p.exp > 0)]
    parts += [call.args[0] for call in expr.atoms(sp.log)]
    parts += [sp.cos(call.args[0]) for call in expr.atoms(sp.tan)]
    return list(sp.ordered({f for part in parts if part.has(i) for f in factors(part)}))


def _zeros(factor: sp.Expr, index: Variable) -> list[sp.Expr]:
    """Those of a polynomial's linear factors. Anything else is tried at the first observations."""
    i = index.symbol
    if factor.is_polynomial(i):
        lines = (as_linear(f.as_base_exp()[0], i) for f in sp.Mul.make_args(sp.factor(factor)))
        return [line[1] for line in lines if line]
    if factor.is_positive or not index.lower.is_Integer:
        return []
    places = (index.lower + k for k in range(_MOST_TRIED))
    return [k for k in places if factor.xreplace({i: k}) == 0]
