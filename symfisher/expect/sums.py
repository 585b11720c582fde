"""Sums of products of statistics against a mass function, over one run of integers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symfisher.algebra.scalar.calculus import substitute, with_exponentials
from symfisher.algebra.scalar.conditions import positive
from symfisher.algebra.scalar.normal import normal, powers
from symfisher.algebra.scalar.polynomials import coefficients
from symfisher.algebra.scalar.sums import Mode, sum_of_mode
from symfisher.algebra.scalar.tidy import is_zero, length, tidy
from symfisher.expect.ends import convergence_at
from symfisher.expect.hypergeometric import (
    LONGEST_HEAD,
    gamma_term,
    series_value,
    with_power,
    within_radius,
)
from symfisher.expect.integrals import products_of_terms, under_conditions
from symfisher.expect.terms import Extent, TermShape, shape_of, split_constant, terms_of
from symfisher.expect.values import Factors, Subtotal
from symfisher.result import step

SHORT, LONGEST_WRITTEN_OUT = 2, 5
HIGHEST_FINITE_DEGREE = 10


def sums(mass: sp.Expr, products: Sequence[Factors], over: Extent) -> list[Subtotal]:
    k, (lower, upper) = over.symbol, over.ends
    if lower == -sp.oo and upper != sp.oo:
        mirrored = sp.Symbol(k.name, integer=True)
        backwards = Extent(
            replace(over.variable, symbol=mirrored, lower=-upper, upper=sp.oo), over.outer
        )
        flipped = [tuple(f.xreplace({k: -mirrored}) for f in factors) for factors in products]
        return sums(mass.xreplace({k: -mirrored}), flipped, backwards)
    mass = with_exponentials(mass, k)
    count = sp.expand(upper - lower + 1)
    values = []
    for factors in products:
        value = None if count.is_Integer and count <= SHORT else _by_terms(mass, factors, over)
        if value is None or (value.left and count.is_Integer and count <= LONGEST_WRITTEN_OUT):
            places = ({k: lower + i} for i in range(count))
            possible = (at for at in places if not is_zero(substitute(mass, at), over.outer))
            value = Subtotal(sp.Add(*(substitute(sp.Mul(mass, *factors), at) for at in possible)))
        values.append(value)
    return values


def _by_terms(mass: sp.Expr, factors: Factors, over: Extent) -> Subtotal:
    parts = []
    for term, coefficient in products_of_terms(
        tuple(with_exponentials(sp.Tuple(*factors), over.symbol)), over
    ).items():
        if not is_zero(coefficient, over.outer):
            constant, summand = split_constant(mass * term, over)
            parts.append(_sum(summand, over).times(constant * coefficient))
    total = Subtotal.total(parts)
    if (total.conditions or total.left) and over.ends[1] == sp.oo:
        total = _under_conditions_of_whole(total, sp.Mul(mass, *factors), over)
    whole = sp.Mul(mass, *(tidy(factor, over.domain) for factor in factors)) if total.left else None
    if whole is not None and length(whole) < length(
        sp.Add(total.closed, *(e for _, e in total.left))
    ):
        return Subtotal(left=((over, whole),), conditions=total.conditions)
    return total


def _under_conditions_of_whole(total: Subtotal, whole: sp.Expr, over: Extent) -> Subtotal:
    """Terms that fall like powers may cancel, and so add up to less than each of them."""
    if any(power.has(over.symbol) for power in powers(whole, over.domain).values()):
        return total
    conditions = None if _meets_a_pole(whole, over) else convergence_at(whole, -1, over)
    return total if conditions is None else under_conditions(total, conditions, [whole], over)


@lru_cache(maxsize=4096)
def _sum(summand: sp.Expr, over: Extent) -> Subtotal:
    """Whole if it can be, since its partial fractions may diverge or meet a pole."""
    if _meets_a_pole(summand, over):
        return Subtotal(conditions=(sp.false,))
    value = _by_rule(summand, over)
    if value is None:
        parts = [(_by_rule(term, over), c) for term, c in terms_of(summand, over).items()]
        if any(part is None or sp.false in part.conditions for part, _ in parts):
            return Subtotal(left=((over, summand),))
        value = Subtotal.total([part.times(c) for part, c in parts if part])
    total = sp.Sum(summand, (over.symbol, *over.ends))
    return replace(value, steps=(step("series", total, value.closed, over.outer),))


def _meets_a_pole(summand: sp.Expr, over: Extent) -> bool:
    roots = [
        r
        for r, power in shape_of(summand, over).distances.items()
        if power.is_negative and r.is_integer
    ]
    lower, upper = over.ends
    return any(
        (root - lower).is_nonnegative
        and (upper - root).is_extended_nonnegative
        and summand.xreplace({over.symbol: root}).has(sp.zoo)
        for root in roots
    )


def _by_rule(term: sp.Expr, over: Extent) -> Subtotal | None:
    parts = shape_of(term, over)
    if set(parts.exponent) - {1} or over.ends[0] == -sp.oo:
        return None
    ratio, constant = normal(sp.exp(parts.exponent.get(1, 0)), over.outer), parts.signed
    for base, power in parts.others.items():  # a base of either sign, to a whole power
        steps = None if base.has(over.symbol) else coefficients(power, over.symbol)
        if steps and set(steps) <= {0, 1} and all(step.is_integer for step in steps.values()):
            ratio, constant = ratio * base ** steps.get(1, 0), constant * base ** steps.get(0, 0)
            parts = replace(parts, others={b: p for b, p in parts.others.items() if b != base})
    for rule in (_finite_geometric, _power_series, _hypergeometric_series):
        value = rule(parts, ratio, over)
        if value is not None and not value.closed.has(sp.nan, sp.zoo, sp.oo, sp.I):
            return value.times(constant)
    return None


def _finite_geometric(term: TermShape, ratio: sp.Expr, over: Extent) -> Subtotal | None:
    """k**n * z**k over a finite run."""
    degree = None if over.ends[1] == sp.oo or term.others else term.degree
    if degree is None or degree > HIGHEST_FINITE_DEGREE:
        return None
    return Subtotal(sum_of_mode(Mode(degree, ratio), over.variable))


def _power_series(term: TermShape, ratio: sp.Expr, over: Extent) -> Subtotal | None:
    """z**k * log(k - r)**j/(k - r)**s: zeta functions, polylogarithms and Lerch's function."""
    lower, upper = over.ends
    if term.others or len(term.roots) != 1 or upper != sp.oo:
        return None
    [root] = term.roots
    s, logs, start = -term.power_at(root), term.log_at(root), lower - root
    if (s.is_Integer and s <= 0) or over.side_of(root) != 1 or start == 0:
        return None
    if ratio == 1:
        free = sp.Dummy()
        zeta = sp.zeta(free) if start == 1 else sp.zeta(free, start)
        value = (-1) ** logs * zeta.diff(free, logs).subs(free, s)
        if s.is_Integer and s > 1 and not logs and not start.is_Number:
            value = (-1) ** s * sp.polygamma(s - 1, start) / sp.factorial(s - 1)
        return Subtotal(value, conditions=(positive(s - 1, over.outer),))
    if logs:
        return None
    if start.is_Integer and start <= LONGEST_HEAD:
        whole = -sp.log(1 - ratio) if s == 1 else sp.polylog(s, ratio)
        value = ratio**root * (whole - sp.Add(*(ratio**n / sp.S(n) ** s for n in range(1, start))))
    else:
        value = ratio**lower * sp.lerchphi(ratio, s, start)
    return Subtotal(value, conditions=within_radius(ratio, over.outer))


def _hypergeometric_series(parts: TermShape, ratio: sp.Expr, over: Extent) -> Subtotal | None:
    term = gamma_term(ratio, dict(parts.others), over.symbol)
    if term is None or parts.logs or not all(p.is_Integer for p in parts.distances.values()):
        return None
    if parts.degree is not None:
        return with_power(term, parts.degree, over)
    if any(power >= 0 for power in parts.distances.values()):
        return None
    for root, power in parts.distances.items():
        for _ in range(-power):
            term = term.with_factorial(1 - root, -1)
    return series_value(term, over)
