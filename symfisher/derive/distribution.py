"""The distribution function of one observed variable, and its inverse."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.names import unused_name
from symfisher.algebra.scalar.calculus import (
    BINDERS,
    is_undefined,
    substitute,
    with_own_bound_symbols,
)
from symfisher.algebra.scalar.equations import inverse_map
from symfisher.algebra.scalar.field import TooLargeError, base_and_exponent
from symfisher.algebra.scalar.implicit import ImplicitRoot
from symfisher.algebra.scalar.long_numbers import NEVER
from symfisher.algebra.scalar.parts import gather
from symfisher.algebra.scalar.signs import holds, sign_of
from symfisher.algebra.scalar.switches import switches
from symfisher.algebra.scalar.tidy import is_zero, length, tidy
from symfisher.declare import Law
from symfisher.derive.likelihood import is_open, normalise
from symfisher.derive.moments import expectation
from symfisher.derive.shapes import renamed
from symfisher.expect import expectations
from symfisher.expect.cases import NoRuleError, by_cases
from symfisher.expect.pieces import pieces, with_plain_limits
from symfisher.result import Result, step

MOST_LISTED = 12  # values of a count whose chances are added one by one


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


def as_recorded(law: Law) -> Law:
    """The law of what is seen. That ends at the limits of censoring, with point masses there."""
    if law.recorded is None or law.support.symbols[1:]:
        return law
    [x], limits = law.support.variables, []
    for clamp in sp.ordered(c for c in law.recorded.atoms(sp.Min, sp.Max) if c.has(x.symbol)):
        limits.append(limit := clamp.func(*(arg for arg in clamp.args if not arg.has(x.symbol))))
        end = "upper" if isinstance(clamp, sp.Min) else "lower"
        x = replace(x, **{end: limit, f"{end}_closed": True})
    tests = {
        test: sp.Eq(x.symbol, limit)
        for test in (() if x.integer else law.density.atoms(sp.Le, sp.Ge))
        for limit in limits
        if set(test.args) == {x.symbol, limit} and (test.gts == limit) == (limit == x.lower)
    }
    cdf = law.uncensored_cdf
    if cdf is not None and x.upper in limits:
        cdf = sp.Piecewise((1, sp.Ge(x.symbol, x.upper)), (cdf, True))
    density, support = law.density.xreplace(tests), Domain((x,))
    return replace(
        law, density=density, support=support, cdf=cdf, recorded=None, uncensored_cdf=None
    )


def within(expr: sp.Expr, domain: Domain) -> sp.Expr:
    """Return the expression without the tests that the domain decides."""
    verdicts = {test: holds(test, domain) for test in expr.atoms(sp.Rel)}
    return expr.xreplace({test: sp.S(x) for test, x in verdicts.items() if x is not None})


def cumulative(law: Law, compare: type[sp.Rel] = sp.Le) -> Result:
    """Return the chance that another observation compares so with this one, on the support."""
    [x], (whole, mass) = law.support.variables, normalise(law)
    is_below, places = compare in (sp.Le, sp.Lt), law.point_masses
    if law.cdf is not None and not law.normalize:
        below = _before(law) if compare in (sp.Lt, sp.Ge) else law.cdf
        expr, rule = below if is_below else 1 - below, "by the declared function"
    else:
        rule = f"the {'sum' if x.integer else 'integral'} of the density"
        expr = _total(whole, compare, mass.expr if whole.normalize else sp.S.One)
    expr = by_stretches(expr, x, law.domain, places.values())
    last = step(rule, sp.Symbol("F" if is_below else "S"), expr)
    return Result(expr, law.domain + law.support, mass.conditions, steps=(*mass.steps, last))


def hazard(law: Law) -> Result:
    """Return the density over the chance of getting so far."""
    [x], beyond, (whole, mass) = law.support.variables, cumulative(law, sp.Ge), normalise(law)
    density = whole.density / mass.expr if whole.normalize else whole.density
    density = density.xreplace({t: sp.false for t, at in law.point_masses.items() if at == NEVER})
    ratios = [density / beyond.expr]
    if law.cdf is not None and not law.normalize:  # as declared, its factors may cancel at once
        ratios.append(density / (1 - _before(law)))
    forms = (by_stretches(ratio, x, law.domain, law.point_masses.values()) for ratio in ratios)
    expr = min(forms, key=length)
    last = step("the density over the chance of getting so far", sp.Symbol("h"), expr)
    return replace(beyond, expr=expr, steps=(*beyond.steps, last))


def _before(law: Law) -> sp.Expr:
    """The chance of a value below x, by the cdf."""
    assert law.cdf is not None
    [x], jumps = law.support.variables, (t for t, at in law.point_masses.items() if at != NEVER)
    atoms = sp.Add(*(_if(law.on_point_mass(test, law.density), test) for test in jumps))
    return just_before(law.cdf, x, law.domain) - atoms


def just_before(total: sp.Expr, x: Variable, domain: Domain) -> sp.Expr:
    """Return a total up to a count without its last term. That leaves 0 at the first value."""
    before = substitute(total, {x.symbol: x.symbol - int(x.integer)})
    if not x.integer or x.lower.is_infinite or is_at(before, x, x.lower, 0, domain):
        return before
    return sp.Piecewise((0, sp.Eq(x.symbol, x.lower)), (before, True))


def value_at(expr: sp.Expr, x: Variable, place: sp.Expr, domain: Domain) -> sp.Expr:
    """Return a function of x at one place, without the ranges that are empty or whole there."""
    there = substitute(expr, {x.symbol: place})
    known: dict[sp.Basic, sp.Basic] = {}
    for part in there.atoms(sp.Sum, sp.Integral, sp.betainc):
        *_, lower, upper = part.args if isinstance(part, sp.betainc) else part.limits[-1]
        if upper - lower == -isinstance(part, sp.Sum):
            known[part] = sp.S.Zero
        elif isinstance(part, sp.betainc) and (lower, upper) == (0, 1):
            known[part] = sp.beta(*part.args[:2]).rewrite(sp.gamma)
    return within(there.xreplace(known), domain)


def is_at(expr: sp.Expr, x: Variable, place: sp.Expr, value: sp.Expr, domain: Domain) -> bool:
    """Say whether a function of x is proved to take this value at the place."""
    with suppress(TypeError, ValueError, ZeroDivisionError, TooLargeError):
        there = value_at(expr, x, place, domain)
        return not is_undefined(there) and is_zero(there - value, domain)
    return False


def _total(law: Law, compare: type[sp.Rel], mass: sp.Expr) -> sp.Expr:
    """The chance by the total on one side of x, or by 1 less that on the other if it is closed."""
    [x], opposite = law.support.variables, compare(sp.Dummy(), 0).negated.func

    def in_case(domain: Domain) -> sp.Expr:
        own, other = (_side(replace(law, domain=domain), c) / mass for c in (compare, opposite))
        inside = domain.extended(x)
        return min(own, 1 - other, key=lambda form: (_openness(form), length(tidy(form, inside))))

    return in_cases(in_case, law.domain)


def _side(law: Law, compare: type[sp.Rel]) -> sp.Expr:
    """The total of the density on one side of x."""
    x, density = with_plain_limits(law.support.variables[0], law.domain), law.density
    taken = [*law.domain.symbols, *density.atoms(sp.Symbol), x.symbol]
    t = renamed(x.symbol, unused_name("j" if x.integer else "t", taken))
    here = law.on_point_mass(None, density)
    term, is_below = substitute(here, {x.symbol: t}), compare in (sp.Le, sp.Lt)
    atoms = sp.S.Zero
    for test, place in law.point_masses.items():
        is_met = not is_below if place == NEVER else compare(place, x.symbol)
        atoms += _if(law.on_point_mass(test, density), is_met)
    if values := listed_values(x):
        return sp.Add(*(_if(substitute(term, {t: k}), compare(k, x.symbol)) for k in values))

    def beside(gap: int) -> Variable:
        end = {"upper": x.symbol - gap} if is_below else {"lower": x.symbol + gap}
        return replace(x, symbol=t, **end)

    # The rules need a run that is never empty, and the chance of x makes up the difference.
    gap = int(x.integer and compare in (sp.Lt, sp.Gt))
    safe = int(x.integer and (x.lower if is_below else x.upper).is_infinite is True)
    kernel = Law(term, Domain((beside(safe),)), (), law.domain.extended(x), normalize=True)
    total = expectations([], kernel).mass
    if is_undefined(total) or total.has_free(t) or total.atoms(*BINDERS) - term.atoms(*BINDERS):
        factor, rest = term.as_independent(t, as_Add=False)
        operator, over = sp.Sum if x.integer else sp.Integral, beside(gap)
        return atoms + factor * operator(rest, (t, over.lower, over.upper))
    if x.symbol.is_nonnegative and x.integer:
        total = total.xreplace({sp.gamma(x.symbol + 2): (x.symbol + 1) * sp.factorial(x.symbol)})
    return atoms + total + (safe - gap) * here


def listed_values(x: Variable) -> list[sp.Expr]:
    """Return the values of a count, if they are few."""
    is_short = x.integer and (count := x.upper - x.lower).is_Integer and count < MOST_LISTED
    return [x.lower + k for k in range(count + 1)] if is_short else []


def _if(value: sp.Expr, test: sp.Basic) -> sp.Expr:
    return sp.Piecewise((value, test), (0, True))


def _openness(expr: sp.Expr) -> tuple[bool, bool, bool]:
    """An endless sum is the worst. A hypergeometric function says no more than a finite sum."""
    sums = expr.atoms(sp.Sum)
    endless = any(total.has(sp.oo, -sp.oo) for total in sums)
    return endless, expr.has(sp.Integral), expr.has(sp.hyper, sp.lerchphi) or bool(sums)


def in_cases(compute: Callable[[Domain], sp.Expr], domain: Domain) -> sp.Expr:
    """Return one expression, with a branch for each case that the computation asks for."""
    cases = by_cases(compute, domain)
    *earlier, (last, _) = ((form, sp.And(*(c.test for c in path))) for path, _, form in cases)
    return sp.Piecewise(*earlier, (last, True))


def neatest(expr: sp.Expr, domain: Domain) -> sp.Expr:
    return min(expr, tidy(expr, domain), key=length)


def cancelled(density: sp.Expr, law: Law) -> sp.Expr:
    """A density that came from a cdf, a survival function or a hazard, as it would be typed."""
    is_derived = law.declared_by in ("cdf", "survival", "hazard")
    if not is_derived or density.has(sp.Piecewise, *BINDERS):
        return density
    exponentials, rest = sp.sift(sp.Mul.make_args(density), lambda f: f.func is sp.exp, binary=True)
    merged = (base**n for base, n in gather(map(base_and_exponent, rest)).items())
    product, tidied = sp.Mul(*exponentials, *merged), tidy(density, law.domain + law.support)
    return tidied if 5 * length(tidied) < 4 * length(product) else product


def by_stretches(
    expr: sp.Expr, x: Variable, domain: Domain, points: Collection[sp.Expr] = ()
) -> sp.Expr:
    """Return a function of x with one neat branch for each stretch, and for each of the points."""

    def in_case(domain: Domain) -> sp.Expr:
        branches: list[tuple[sp.Expr, sp.Basic]] = []
        for stretch, (form,) in pieces(sp.Tuple(expr), with_plain_limits(x, domain), domain):
            compare = sp.Le if x.integer else sp.Lt
            branch = neatest(form, domain.extended(stretch)), compare(x.symbol, stretch.upper)
            if branches and _goes_on(branches[-1][0], branch[0], stretch, domain):
                branch = branches.pop()[0], branch[1]
            branches.append(branch)
        branches[-1] = branches[-1][0], sp.true
        values = {p: value_at(expr, x, p, domain) for p in points if p != NEVER}
        own = (
            (neatest(value, domain), sp.Eq(x.symbol, point))
            for point, value in values.items()
            if not is_at(sp.Piecewise(*branches), x, point, value, domain)
        )
        return sp.Piecewise(*own, *branches)

    if switches(expr, x.symbol) and not any(switches(t, x.symbol) for t in expr.atoms(*BINDERS)):
        with suppress(NoRuleError, TooLargeError):
            return in_cases(in_case, domain)
    return expr if is_open(expr) else neatest(expr, domain.extended(x))


def _goes_on(earlier: sp.Expr, form: sp.Expr, stretch: Variable, domain: Domain) -> bool:
    if stretch.lower == stretch.upper:
        return is_at(earlier, stretch, stretch.lower, form, domain)
    return is_zero(earlier - form, domain.extended(stretch))


def inverse(cdf: sp.Expr, x: Variable, level: sp.Expr, domain: Domain) -> sp.Expr:
    """Return where a rising function of x reaches the level: in closed form, or as a root."""
    u = Variable(sp.Dummy("u", positive=True), sp.S.Zero, sp.S.One)
    if not (is_open(cdf) or cdf.has(sp.Piecewise, sp.Abs, sp.sign)):
        with suppress(TooLargeError):
            plain = cdf.replace(sp.erfc, lambda z: 1 - sp.erf(z))  # SymPy cannot evaluate erfcinv
            if found := inverse_map({u: plain}, [x.symbol], domain.extended(x)):
                return substitute(tidy(found[x.symbol], domain.extended(u)), {u.symbol: level})
    return ImplicitRoot.of(cdf, level, x)
