"""What a hazard or a cdf leaves unsaid: the total hazard, and the masses at the ends."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.antiderivatives import antiderivative
from symfisher.algebra.scalar.calculus import log_of, substitute
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.long_numbers import NEVER
from symfisher.algebra.scalar.normal import powers
from symfisher.algebra.scalar.polynomials import as_linear
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.sums import closed_sum
from symfisher.algebra.scalar.tidy import is_zero, tidy
from symfisher.declare import Law
from symfisher.derive.distribution import by_stretches
from symfisher.derive.likelihood import is_open
from symfisher.errors import DeclarationError
from symfisher.expect import expectations
from symfisher.expect.cases import NoRuleError, by_cases
from symfisher.expect.limits import value_at_end
from symfisher.expect.terms import Extent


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
            forms.append((sp.S.Zero, sp.true))
        else:
            forms = [(mass, sp.And(*(case.test for case in path))) for mass, path in left]
        if not any(mass.is_infinite for mass, _ in forms):
            return sp.Piecewise(*forms[:-1], (forms[-1][0], True))
    return sp.S.Zero
