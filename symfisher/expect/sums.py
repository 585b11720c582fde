"""Sums of products of statistics against a mass function, over one run of integers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symfisher.algebra.complex_parts import NoParts, complex_parts
from symfisher.algebra.domain import Variable
from symfisher.algebra.scalar.calculus import substitute, with_exponentials
from symfisher.algebra.scalar.conditions import positive
from symfisher.algebra.scalar.normal import normal, powers
from symfisher.algebra.scalar.polynomials import coefficients
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.sums import Mode, sum_of_mode
from symfisher.algebra.scalar.tidy import is_zero, length, tidy
from symfisher.expect.ends import convergence_at
from symfisher.expect.hypergeometric import (
    gamma_term,
    series_value,
    with_power,
    within_radius,
)
from symfisher.expect.integrals import products_of_terms, under_conditions
from symfisher.expect.kernels.elementary import single_waves
from symfisher.expect.kernels.lerch import lerch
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
    value = _by_rule(summand, over) or _by_parts(summand, over)
    if value is None:
        parts = [(_by_rule(term, over), c) for term, c in terms_of(summand, over).items()]
        if any(part is None or sp.false in part.conditions for part, _ in parts):
            return Subtotal(left=((over, summand),))
        value = Subtotal.total([part.times(c) for part, c in parts if part])
    total = sp.Sum(summand, (over.symbol, *over.ends))
    return replace(value, steps=(step("series", total, value.closed, over.outer),))


def _by_parts(summand: sp.Expr, over: Extent) -> Subtotal | None:
    """A polygamma function has rational differences, which are summed against the tails."""
    k, (lower, upper) = over.symbol, over.ends
    calls = [call for call in summand.atoms(sp.polygamma) if call.has(k)]
    if len(calls) != 1 or upper != sp.oo or calls[0].args[1].diff(k) != 1:
        return None
    (order, argument), weight = calls[0].args, normal(summand / calls[0], over.domain)
    start = replace(over.variable, symbol=sp.Dummy(integer=True))
    later = Extent(replace(over.variable, lower=start.symbol), over.outer.extended(start))
    tail = None if weight.has(calls[0]) else _by_rule(weight, later)
    if tail is None or tail.closed.has(sp.hyper, sp.lerchphi, sp.lowergamma, sp.zeta, sp.polygamma):
        return None
    # The terms are shorter from one count earlier, if the function has a value there.
    early = int(sign_of(argument.xreplace({k: lower}) - 1, over.outer) == 1)
    first = tail.closed.xreplace({start.symbol: lower}) * calls[0].xreplace({k: lower - early})
    tails = normal(tail.closed.xreplace({start.symbol: k + 1 - early}), over.domain)
    difference = (-1) ** order * sp.factorial(order) / (argument - early) ** (order + 1)
    rest = _by_terms(tails, (difference,), over)
    return None if rest.left else Subtotal.total([Subtotal(first, (), tail.conditions), rest])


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
    has_waves = any(isinstance(base, sp.sin | sp.cos) for base in parts.others)
    value = (_with_waves if has_waves else _of_series)(parts, ratio, over)
    return value and value.times(constant)


def _of_series(term: TermShape, ratio: sp.Expr, over: Extent) -> Subtotal | None:
    for rule in (_finite_geometric, _power_series, _rational_series, _hypergeometric_series):
        value = rule(term, ratio, over)
        if value is not None and not value.closed.has(sp.nan, sp.zoo, sp.oo, sp.I):
            return value
    return None


def _with_waves(term: TermShape, ratio: sp.Expr, over: Extent) -> Subtotal | None:
    """A wave turns the ratio of the series in the complex plane."""
    k, free = over.symbol, sp.Dummy(positive=True)
    own = {base: n for base, n in term.others.items() if isinstance(base, sp.sin | sp.cos)}
    rest = replace(term, others={b: n for b, n in term.others.items() if b not in own})
    waves, plain = single_waves(replace(term, others=own), k), _of_series(rest, ratio, over)
    general = _of_series(rest, free, Extent(over.variable, over.outer.extended(Variable(free))))
    if waves is None or plain is None or general is None or sp.false in plain.conditions:
        return None
    total = sp.S.Zero
    for size, wave in waves:
        angle = sp.S.Zero if wave == 1 else wave.args[0]
        turned = general.closed.xreplace({free: ratio * sp.exp(sp.I * angle.diff(k))})
        value = turned * sp.exp(sp.I * angle.xreplace({k: 0})) if angle != 0 else plain.closed
        try:
            total += size * complex_parts(value)[isinstance(wave, sp.sin)]
        except NoParts:
            return None
    return Subtotal(total, conditions=plain.conditions)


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
    value = ratio**lower * lerch(ratio, s, start, over.outer)
    return Subtotal(value, conditions=within_radius(ratio, over.outer))


def _rational_series(term: TermShape, ratio: sp.Expr, over: Extent) -> Subtotal | None:
    """Each partial fraction gives a polygamma function, and what diverges in them cancels."""
    k, (lower, upper), distances = over.symbol, over.ends, term.distances
    if ratio != 1 or term.others or term.logs or upper != sp.oo:
        return None
    if not all(n.is_Integer and (n > 0 or over.side_of(r) == 1) for r, n in distances.items()):
        return None
    if sum(distances.values()) > -2:
        return Subtotal(conditions=(sp.false,))
    total = sp.S.Zero
    for part, c in terms_of(sp.Mul(*((k - r) ** n for r, n in distances.items())), over).items():
        shape = shape_of(part, over)
        [(root, n)] = shape.distances.items()
        total += c * shape.signed * (-1) ** -n * sp.polygamma(-n - 1, lower - root) / sp.gamma(-n)
    return Subtotal(total)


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
