"""The least value at which a distribution function reaches a level."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.calculus import substitute
from symfisher.algebra.scalar.conditions import essential, positive
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.implicit import ImplicitRoot
from symfisher.algebra.scalar.long_numbers import NEVER
from symfisher.algebra.scalar.signs import holds
from symfisher.declare import Law
from symfisher.derive.distribution import (
    cumulative,
    in_cases,
    inverse,
    listed_values,
    neatest,
    value_at,
)
from symfisher.derive.likelihood import normalise
from symfisher.errors import NoClosedFormError
from symfisher.expect.cases import NoRuleError
from symfisher.expect.limits import value_at_end
from symfisher.expect.pieces import pieces, with_plain_limits
from symfisher.expect.terms import Extent
from symfisher.result import Result, step

Branch = tuple[sp.Expr, sp.Expr]  # a value, and the highest level for which it holds


def quantile(law: Law, level: sp.Expr) -> Result:
    """Its conditions leave out the levels that only a cure fraction reaches."""
    [x], cdf, (whole, _) = law.support.variables, cumulative(law), normalise(law)
    tests = (test for test, place in law.point_masses.items() if place == NEVER)
    most = 1 - sum(law.on_point_mass(test, whole.density) for test in tests)
    needs = essential((*cdf.conditions, *_below(level, most, law.domain)), law.domain)
    if sp.false in needs:
        raise NoClosedFormError(
            f"The level {level} is never reached: the cdf rises to {most}. Choose a lower one."
        )
    expr = (_of_count if x.integer else _of_real)(law, cdf.expr, level)
    last = step("the least value at which it reaches the level", sp.Symbol("Q"), expr)
    return Result(expr, law.domain, needs, steps=(*cdf.steps, last))


def _below(level: sp.Expr, most: sp.Expr, domain: Domain) -> list[sp.Basic]:
    cases = sp.piecewise_fold(most).args if sp.S(most).has(sp.Piecewise) else [(most, sp.true)]
    return [sp.Or(~test, positive(form - level, domain)) for form, test in cases]


def _of_real(law: Law, cdf: sp.Expr, level: sp.Expr) -> sp.Expr:
    [x], places = law.support.variables, set(law.point_masses.values()) - {NEVER}

    def in_case(domain: Domain) -> sp.Expr:
        plain, branches = with_plain_limits(x, domain), list[Branch]()
        while_open = replace(plain, lower_closed=False, upper_closed=False)
        for stretch, (form,) in pieces(sp.Tuple(cdf), while_open, domain):
            if stretch.lower in places:
                branches.append((stretch.lower, value_at(cdf, x, stretch.lower, domain)))
            if form.has(x.symbol):
                is_last = stretch.upper == plain.upper and plain.upper not in places
                top = sp.S.One if is_last else value_at_end(form, -1, Extent(stretch, domain))
                top = value_at(top, x, stretch.upper, domain)
                branches.append((inverse(form, stretch, level, domain), top))
        if plain.upper in places:
            branches.append((plain.upper, sp.S.One))
        return _chosen(branches, level, domain)

    with suppress(NoRuleError, TooLargeError):
        found = in_cases(in_case, law.domain)
        if places or len(found.atoms(ImplicitRoot)) < 2:
            return found
    if places:
        raise NoClosedFormError(
            "The quantile has no one formula, since the order of the point masses and the other "
            'limits is not known. Declare it, as in given="c1 < c2".'
        )
    return ImplicitRoot.of(cdf, level, x)


def _of_count(law: Law, cdf: sp.Expr, level: sp.Expr) -> sp.Expr:
    """A cdf that has an inverse between the integers gives the next integer above that."""
    [x], domain = law.support.variables, law.domain
    if values := listed_values(x):
        return _chosen([(k, substitute(cdf, {x.symbol: k})) for k in values], level, domain)
    if not (cdf.has(sp.Sum, sp.Piecewise) or x.lower.is_infinite):
        y = Variable(sp.Symbol(x.symbol.name, positive=True), sp.S.Zero, x.upper - x.lower + 2)
        below = substitute(cdf, {x.symbol: x.lower + y.symbol - 1})
        if not (found := inverse(below, y, level, domain)).has(ImplicitRoot):
            return x.lower - 1 + sp.ceiling(found)
    return ImplicitRoot.of(cdf, level, x)


def _chosen(branches: list[Branch], level: sp.Expr, domain: Domain) -> sp.Expr:
    cases = []
    for value, top in branches[:-1]:
        test = sp.Le(level, neatest(top, domain), evaluate=False)
        cases.append((value, test if (verdict := holds(test, domain)) is None else verdict))
    return sp.Piecewise(*cases, (branches[-1][0], True))
