"""The distribution function of one observed variable, its inverse, and what it leaves over."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import partial

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.names import unused_name
from symfisher.algebra.scalar.antiderivatives import antiderivative
from symfisher.algebra.scalar.calculus import is_undefined, substitute, with_own_bound_symbols
from symfisher.algebra.scalar.equations import inverse_map
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.implicit import ImplicitRoot
from symfisher.algebra.scalar.long_numbers import NEVER
from symfisher.algebra.scalar.signs import holds, sign_of
from symfisher.algebra.scalar.tidy import is_zero, length, tidy
from symfisher.declare import Law
from symfisher.derive.likelihood import is_open
from symfisher.derive.moments import expectation
from symfisher.derive.shapes import renamed
from symfisher.errors import DeclarationError
from symfisher.expect import expectations
from symfisher.expect.cases import NoRuleError, by_cases, decided_sign
from symfisher.expect.ends import limit_at
from symfisher.expect.pieces import pieces, with_plain_limits
from symfisher.expect.terms import Extent
from symfisher.result import Result, step


def chance(law: Law, compare: type[sp.Rel], limit: sp.Expr) -> Result:
    """Return the chance that the observation, before any censoring, compares so with the limit."""
    [x] = law.support.variables
    if law.cdf is not None and not law.normalize and _follows_from_cdf(law, compare, limit):
        is_strict = x.integer and compare in (sp.Lt, sp.Ge)
        below = substitute(law.cdf, {x.symbol: limit - int(is_strict)})
        expr = below if compare in (sp.Le, sp.Lt) else 1 - below
        expr = min(tidy(expr, law.domain), expr, key=length)
        found = Result(expr, law.domain, steps=(step("by the cdf", sp.Symbol("P"), expr),))
    else:
        event = sp.Piecewise((1, compare(x.symbol, limit)), (0, True))
        found = expectation(replace(law, recorded=None), event)
    return replace(
        found, expr=with_own_bound_symbols(found.expr, (law.domain + law.support).symbols)
    )


def _follows_from_cdf(law: Law, compare: type[sp.Rel], limit: sp.Expr) -> bool:
    """Outside the support the formula of a cdf does not hold, and at a point mass it jumps."""
    [x] = law.support.variables
    is_inside = any(
        v.symbol == limit and (v.lower, v.upper) == (x.lower, x.upper) for v in law.domain.variables
    )
    inside = is_inside or all(
        holds(c.func(limit, c.rhs, evaluate=False), law.domain) for c in x.conditions
    )
    if compare in (sp.Le, sp.Gt):
        return inside
    places = [x.lower] if x.integer else [p for p in law.point_masses.values() if p != NEVER]
    return inside and all(sign_of(limit - place, law.domain) in (1, -1) for place in places)


def cumulative(law: Law, compare: type[sp.Rel] = sp.Le) -> Result:
    """Return the chance that another observation compares so with this one, on the support."""
    [x] = law.support.variables
    other = replace(x, symbol=renamed(x.symbol, unused_name("z", [*law.domain.symbols, x.symbol])))

    def in_case(domain: Domain) -> Result:
        plain, names = with_plain_limits(x, domain), {x.symbol: other.symbol}
        moved = replace(
            law,
            density=substitute(law.density, names),
            cdf=law.cdf and substitute(law.cdf, names),
            support=Domain((replace(plain, symbol=other.symbol),)),
            domain=domain.extended(plain),
        )
        return chance(moved, compare, x.symbol)

    cases = by_cases(in_case, law.domain)
    forms = ((found.expr, sp.And(*(case.test for case in path))) for path, _, found in cases)
    *earlier, (last, _) = forms
    conditions = tuple(dict.fromkeys(c for _, _, found in cases for c in found.conditions))
    steps = tuple(s for _, _, found in cases for s in found.steps)
    return Result(
        sp.Piecewise(*earlier, (last, True)), law.domain + law.support, conditions, (), steps
    )


def inverse(cdf: sp.Expr, x: Variable, level: sp.Expr, domain: Domain) -> sp.Expr:
    """Return where a rising function of x reaches the level: in closed form, or as a root."""
    u = Variable(sp.Dummy("u", positive=True), sp.S.Zero, sp.S.One)
    if not (is_open(cdf) or cdf.has(sp.Piecewise, sp.Abs, sp.sign)):
        with suppress(TooLargeError):
            if found := inverse_map({u: cdf}, [x.symbol], domain.extended(x)):
                return substitute(tidy(found[x.symbol], domain.extended(u)), {u.symbol: level})
    return ImplicitRoot.of(cdf, level, x)


def closed_integral(total: sp.Integral, domain: Domain) -> sp.Expr:
    """Return an integral from the start of a support to the observation, or else itself."""
    [(t, lower, upper)], integrand = total.limits, total.function
    over = Extent(Variable(t, lower, upper), domain)
    terms = [] if integrand.has(sp.Piecewise) else sp.Add.make_args(integrand)
    parts = [antiderivative(term, t, over.domain) for term in terms]
    whole = sp.Add(*parts) if parts and None not in parts else None
    if whole is not None and (start := _at_end(whole, 1, over)) is not None:
        if start.is_infinite:
            raise _no_start(lower)
        return substitute(whole, {t: upper}) - start
    found = expectations([], Law(integrand, Domain((over.variable,)), (), domain, normalize=True))
    if sp.false in found.conditions:
        raise _no_start(lower)
    return total if is_open(found.mass) or found.conditions else tidy(found.mass, domain)


def _no_start(lower: sp.Expr) -> DeclarationError:
    return DeclarationError(
        f"The integral of the hazard diverges at {lower}, so nothing would survive the start. "
        "Check its powers, and the limits in over=."
    )


def _at_end(expr: sp.Expr, side: int, over: Extent) -> sp.Expr | None:
    end = over.ends[side == -1]
    with suppress(TypeError, ValueError):
        value = substitute(expr, {over.symbol: end}) if end.is_finite else sp.nan
        if not (is_undefined(value) or any(power.base == 0 for power in value.atoms(sp.Pow))):
            return value
    return limit_at(expr, side, over)


def with_masses_at_ends(law: Law) -> Law:
    """Return the law with what its cdf leaves at infinity, and holds at a closed lower end."""
    x, *others = law.support.variables
    if law.cdf is None or others or x.integer:
        return law
    masses = []
    if x.lower_closed and (first := _at_end(law.cdf, 1, Extent(x, law.domain))) is not None:
        masses.append((first, x.lower))
    if x.upper == sp.oo and (cured := _left_at_infinity(law.cdf, x, law.domain)) is not None:
        masses.append((cured, NEVER))
    kept = [(m, sp.Eq(x.symbol, at)) for m, at in masses if not is_zero(m, law.domain)]
    return replace(law, density=sp.Piecewise(*kept, (law.density, True)))


def _at_infinity(expr: sp.Expr, over: Extent) -> sp.Expr | None:
    """An exponential of an exponential has no series, so it goes by the limit of its exponent."""
    if (found := limit_at(expr, -1, over)) is not None:
        return found
    inner = {e: limit_at(e.exp, -1, over) for e in expr.atoms(sp.exp) if e.exp.has(sp.exp)}
    value = expr.xreplace({e: sp.exp(limit) for e, limit in inner.items() if limit is not None})
    return None if value.has(over.symbol, sp.nan) else value


def _left_at_infinity(cdf: sp.Expr, x: Variable, domain: Domain) -> sp.Expr | None:
    """The sign of a rate may decide whether any mass is left."""
    rates = (p.exp.as_independent(x.symbol, as_Add=False)[0] for p in sp.ordered(cdf.atoms(sp.exp)))

    def in_case(rates: list[sp.Expr], domain: Domain) -> sp.Expr:
        *_, (last, (form,)) = pieces(sp.Tuple(1 - cdf), x, domain)
        found = _at_infinity(form, Extent(last, domain))
        for rate in rates if found is None else ():
            decided_sign(rate, domain)
        if found is None or found.is_infinite:
            raise NoRuleError
        return found

    with suppress(NoRuleError, TooLargeError):
        cases = by_cases(partial(in_case, list(rates)), domain)
        *earlier, (last, _) = ((m, sp.And(*(case.test for case in path))) for path, _, m in cases)
        return sp.Piecewise(*earlier, (last, True))
    return None
