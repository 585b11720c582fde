"""What a hazard or a cdf leaves unsaid: the total hazard, and the masses at the ends."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.antiderivatives import antiderivative
from symfisher.algebra.scalar.calculus import BINDERS, is_undefined, log_of, substitute
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.long_numbers import NEVER
from symfisher.algebra.scalar.normal import powers
from symfisher.algebra.scalar.polynomials import as_linear
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.sums import closed_sum
from symfisher.algebra.scalar.tidy import is_zero, length, tidy
from symfisher.declare import Law
from symfisher.derive import likelihood
from symfisher.derive.distribution import as_recorded, by_stretches, cumulative, within
from symfisher.derive.likelihood import INFORMATION, is_open, normalise, with_evident_rank
from symfisher.derive.recorded.lifetimes import Lifetime, with_random_limit
from symfisher.derive.shapes import as_matrix, squeeze
from symfisher.errors import DeclarationError
from symfisher.expect import expectations
from symfisher.expect.cases import NoRuleError, by_cases
from symfisher.expect.limits import value_at_end
from symfisher.expect.terms import Extent
from symfisher.result import Result, step


def closed_total(total: sp.Expr, x: Variable, domain: Domain) -> sp.Expr:
    """Return an integral or a sum from the start of a support to x, or else itself."""
    [(t, lower, upper)], is_count = total.limits, isinstance(total, sp.Sum)
    over = Extent(Variable(t, lower, upper, is_count, is_count, is_count), domain.extended(x))
    if not total.function.has(sp.Piecewise):
        with suppress(NoRuleError, TooLargeError):
            return (_sum_of_logarithms if is_count else _integral)(total.function, over)
    kernel = Law(total.function, Domain((over.variable,)), (), over.outer, normalize=True)
    found = expectations([], kernel)
    if sp.false in found.conditions:
        raise _no_start(lower)
    return total if is_open(found.mass) or found.conditions else by_stretches(found.mass, x, domain)


def _integral(integrand: sp.Expr, over: Extent) -> sp.Expr:
    parts = [antiderivative(term, over.symbol, over.domain) for term in sp.Add.make_args(integrand)]
    if None in parts:
        raise NoRuleError
    whole = sp.Add(*parts)
    cases = by_cases(lambda case: value_at_end(whole, 1, Extent(over.variable, case)), over.outer)
    if any(start.is_infinite for *_, start in cases):
        raise _no_start(over.ends[0])
    if cases[1:]:
        raise NoRuleError
    start = cases[0][2]
    return substitute(whole, {over.symbol: over.ends[1]}) - start


def _sum_of_logarithms(term: sp.Expr, over: Extent) -> sp.Expr:
    """A product of linear factors is a ratio of gamma functions."""
    (first, last), total = over.ends, sp.S.Zero
    for base, power in powers(sp.exp(term), over.domain).items():
        line = None if power.has(over.symbol) else as_linear(base, over.symbol)
        if sign_of(base, over.domain) != 1:
            raise NoRuleError
        if line and sign_of(line[0], over.outer) == 1:
            rising = sp.gamma(last + 1 - line[1]) / sp.gamma(first - line[1])
            total += power * (log_of(rising) + (last - first + 1) * sp.log(line[0]))
        elif found := closed_sum(power * sp.log(base), over.variable, over.outer):
            total += tidy(sp.Add(*found[0]), over.outer)
        else:
            raise NoRuleError
    return total


def _no_start(lower: sp.Expr) -> DeclarationError:
    return DeclarationError(
        f"The total of the hazard diverges at {lower}, so nothing would survive the start. "
        "Check its powers, the signs of the parameters, and the limits in over=."
    )


def with_masses_at_ends(law: Law) -> Law:
    """Return the law with what its cdf leaves at infinity, and holds at a closed lower end."""
    x, *others = law.support.variables
    if law.cdf is None or others:
        return law
    masses = []
    if x.lower_closed and not x.integer:
        masses.append((_left(law.cdf, 1, x, law.domain), x.lower))
    if x.upper == sp.oo:
        masses.append((_left(1 - law.cdf, -1, x, law.domain), NEVER))
    kept = [(mass, sp.Eq(x.symbol, place)) for mass, place in masses if mass != 0]
    return replace(law, density=sp.Piecewise(*kept, (law.density, True)))


def _left(chance: sp.Expr, side: int, x: Variable, domain: Domain) -> sp.Expr:
    """What remains of a chance at an end. It is 0 if unknown, and the test of the mass decides."""
    with suppress(NoRuleError, TooLargeError):
        cases = by_cases(lambda within: value_at_end(chance, side, Extent(x, within)), domain)
        left = [(mass, path) for path, within, mass in cases if not is_zero(mass, within)]
        if len(left) < len(cases):  # a threshold goes with the side on which nothing is left
            forms = [(mass, sp.And(*(case.assumed for case in path))) for mass, path in left]
            forms = [*((_only_if(test, mass), test) for mass, test in forms), (sp.S.Zero, sp.true)]
        else:
            forms = [(mass, sp.And(*(case.test for case in path))) for mass, path in left]
        if not any(mass.is_infinite for mass, _ in forms):
            return sp.Piecewise(*forms[:-1], (forms[-1][0], True))
    return sp.S.Zero


def _only_if(test: sp.Basic, mass: sp.Expr) -> sp.Expr:
    """Every branch is evaluated, and a total that diverges in the other case would take long."""
    return mass.xreplace(
        {
            total: total.func(sp.Piecewise((total.function, test), (0, True)), *total.limits)
            for total in mass.atoms(sp.Sum, sp.Integral)
        }
    )


def information(declared: Law) -> Result:
    """It is also the mean product of the slopes of the log-hazard, which needs no total of them."""
    [x], (law, _) = declared.support.variables, normalise(declared)
    if law.normalize or sp.Tuple(*x.conditions).has(*law.params):
        return likelihood.information(declared)
    if any(total.limits[0][2].has(x.symbol) for total in law.density.atoms(*BINDERS)):
        return _by_hazard(law) or likelihood.information(declared)
    found = likelihood.information(declared)
    other = _by_hazard(law) if is_open(found.expr) else None
    if other is None or other.conditions != found.conditions:
        return found
    return min(
        found, other, key=lambda one: (is_open(one.expr), length(sp.Add(*as_matrix(one.expr))))
    )


def _by_hazard(law: Law) -> Result | None:
    [x] = (law := as_recorded(law)).support.variables
    inside = x if x.integer else replace(x, lower_closed=False, upper_closed=False)
    inside = replace(inside, upper=x.upper - int(x.integer))  # the last value has no weight
    survival = cumulative(law, sp.Gt).expr if law.cdf is None else 1 - law.cdf
    survival = within(survival, law.domain.extended(inside))
    before = {x.symbol: x.symbol - 1}
    sums = {  # one sum for the density and the survival, so that it cancels in the hazard
        total.xreplace(before): total - substitute(total.function, {total.variables[0]: x.symbol})
        for total in survival.atoms(sp.Sum)
        if total.limits[0][2] == x.symbol
    }
    life = Lifetime(replace(law, density=law.density.xreplace(sums)), survival)
    other = with_random_limit(life, sp.S.One)
    if sp.false in other.conditions or is_undefined(other.expr):
        return None
    rule = "information, the mean of the products of those slopes"
    expr = (
        squeeze(with_evident_rank(as_matrix(other.expr), law))
        if is_open(other.expr)
        else other.expr
    )
    last = step(rule, INFORMATION, expr, axes=law.params)
    return replace(other, expr=expr, steps=(*other.steps[:-2], last))
