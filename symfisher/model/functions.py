"""The functions of a law: its density, its distribution function, and what follows from them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.calculus import substitute
from symfisher.algebra.scalar.conditions import essential, positive
from symfisher.algebra.scalar.long_numbers import NEVER
from symfisher.algebra.scalar.signs import holds
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.check.references.combinators import Combined
from symfisher.check.references.laws import ChanceBeyond, LevelReached
from symfisher.declare import Law, Scope
from symfisher.derive import distribution
from symfisher.errors import DeclarationError, NoClosedFormError
from symfisher.model.claims import Claim
from symfisher.model.reading.arguments import Input
from symfisher.model.sources.base import HasExpectations, Source
from symfisher.model.sources.scalar.law import ScalarLaw
from symfisher.model.sources.scalar.measures import typed_density
from symfisher.result import Result, step


def one_variable(
    source: Source, method: str, given: Input, argument: Input
) -> tuple[HasExpectations, Scope, sp.Symbol]:
    """What takes means, its scope, and the observation. A vector of one entry is a scalar."""
    source = next(source.abilities(ScalarLaw), source)
    means = source.ability(HasExpectations, method)
    scope = source.scope.with_given(given, [argument])
    x, *others = means.with_observations(scope).support.symbols
    if others or x.is_Matrix:
        raise NoClosedFormError(
            f"{method}() needs one scalar observation. Otherwise, use expect()."
        )
    return means, scope, x


def orders_for(x: sp.Symbol) -> dict[str, Any]:
    """The limits of the orders r for which x^r is real."""
    return {} if x.is_positive else {"lower": sp.S.Zero, "integer": not x.is_nonnegative}


def density(source: ScalarLaw, is_logarithm: bool = False) -> Claim:
    whole, typed = source.scope.domain + as_recorded(source.law), typed_density(source)
    expr = source.log_likelihood if is_logarithm else typed
    expr = min(expr, tidy(expr, whole), key=length)
    last = step("as it was declared", sp.Symbol("ell" if is_logarithm else "f"), expr)
    reference = check.value_of(sp.log(typed, evaluate=False) if is_logarithm else typed)
    return source.of_any_one(Claim(Result(expr, whole, steps=(last,)), reference))


def cumulative(source: ScalarLaw, compare: type[sp.Rel]) -> Claim:
    """The chance that an observation compares so with the value that its symbol stands for."""
    return source.of_any_one(_cumulative(source, compare))


def _cumulative(source: ScalarLaw, compare: type[sp.Rel]) -> Claim:
    law = _of_one_variable(source.law)
    result = distribution.cumulative(law, compare)
    if law.recorded is not None:
        # Between its limits a censored law has the cdf of the whole one.
        [x] = as_recorded(law).variables
        below = (sp.Lt(x.symbol, x.upper),) if x.upper != law.support.variables[0].upper else ()
        x = replace(x, upper_closed=x.upper_closed and not below)
        expr = within(result.expr, law.domain.extended(replace(x, lower_closed=False)))
        result = replace(result, expr=expr, domain=law.domain.extended(x))
    return Claim(result, ChanceBeyond(law, compare))


def within(expr: sp.Expr, domain: Domain) -> sp.Expr:
    verdicts = {test: holds(test, domain) for test in expr.atoms(sp.Rel)}
    return expr.xreplace({test: sp.S(x) for test, x in verdicts.items() if x is not None})


def hazard(source: ScalarLaw) -> Claim:
    """For a count, it is the chance of a value given that no lower one has come."""
    beyond, typed = _cumulative(source, sp.Ge), typed_density(source)
    domain, chance = beyond.result.valid_domain, sp.Dummy()
    expr = tidy(within(typed, domain) / beyond.result.expr, domain)
    last = step("the density over the chance of getting so far", sp.Symbol("h"), expr)
    result = replace(beyond.result, expr=expr, steps=(*beyond.result.steps, last))
    parts = ((sp.ImmutableMatrix([chance]), beyond.reference),)
    return source.of_any_one(Claim(result, Combined(typed / chance, parts)))


def quantile(source: ScalarLaw, scope: Scope, level: sp.Expr) -> Claim:
    """Where the level is not reached inside the support, the quantile is left undefined."""
    law = replace(_of_one_variable(source.law), domain=scope.domain)
    [x] = as_recorded(law).variables
    if x.integer:
        raise NoClosedFormError(
            "The quantile of a count moves in steps, so it has no formula. Compile cdf(), and "
            "find the first value at which it reaches the level."
        )
    inside = replace(x, lower_closed=False, upper_closed=False)
    cdf = within(distribution.cumulative(law).expr, law.domain.extended(inside))
    least, most = _continuous_levels(law, cdf, x)
    needs = essential(
        (positive(gap, law.domain) for gap in (level - least, most - level)), law.domain
    )
    if sp.false in needs:
        raise DeclarationError(f"The level must lie between {least} and {most}, and is {level}.")
    expr = distribution.inverse(cdf, inside, level, law.domain)
    steps = (
        step("distribution function", sp.Symbol("F"), cdf),
        step("where it reaches the level", sp.Symbol("Q"), expr),
    )
    result = Result(expr, law.domain, needs, steps=steps)
    return source.of_any_one(Claim(result, LevelReached(ChanceBeyond(law, sp.Le), level)))


def _continuous_levels(law: Law, cdf: sp.Expr, x: Variable) -> tuple[sp.Expr, sp.Expr]:
    """The levels between which the cdf has no jump."""
    [whole], masses = law.support.variables, {}
    for test, place in law.point_masses.items():
        if place not in (x.lower, x.upper, NEVER):
            raise NoClosedFormError(
                f"The quantile has no one formula, since the cdf jumps at {place}. "
                "Truncate the law to one side of that point."
            )
        masses[place] = law.on_point_mass(test, law.density)
    least = masses.get(x.lower, sp.S.Zero)
    most = 1 - masses.get(x.upper, 0) - masses.get(NEVER, sp.S.Zero)
    least = least if x.lower == whole.lower else substitute(cdf, {x.symbol: x.lower})
    return least, most if x.upper == whole.upper else substitute(cdf, {x.symbol: x.upper})


def _of_one_variable(law: Law) -> Law:
    if not law.has_density or law.support.symbols[1:]:
        raise NoClosedFormError(
            "This needs the whole density of one scalar observation. For several, pass an event "
            'to expect(), as in expect("x < a and y < b", given="a, b").'
        )
    return law


def as_recorded(law: Law) -> Domain:
    """The support of what is seen, which ends at the limits of censoring."""
    if law.recorded is None or law.support.symbols[1:]:
        return law.support
    [x] = law.support.variables
    for clamp in law.recorded.atoms(sp.Min, sp.Max):
        limits = (
            [limit for limit in clamp.args if not limit.has(x.symbol)]
            if clamp.has(x.symbol)
            else []
        )
        if limits and isinstance(clamp, sp.Min):
            x = replace(x, upper=sp.Min(*limits), upper_closed=True)
        elif limits:
            x = replace(x, lower=sp.Max(*limits), lower_closed=True)
    return Domain((x,))
