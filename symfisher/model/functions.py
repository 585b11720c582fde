"""The functions of a law: its density, its distribution function, and what follows from them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import sympy as sp

from symfisher import check
from symfisher.algebra.names import numbered_names
from symfisher.algebra.scalar.conditions import essential, narrow, positive
from symfisher.algebra.scalar.long_numbers import NEVER
from symfisher.check.references.combinators import Combined
from symfisher.check.references.laws import ChanceBeyond, LevelReached
from symfisher.declare import Law, Scope
from symfisher.derive import distribution, likelihood, quantiles
from symfisher.errors import DeclarationError, NoClosedFormError
from symfisher.fit.likelihoods.forms import outside_zero_pieces
from symfisher.model.claims import Claim
from symfisher.model.reading.arguments import Input, number_or_name
from symfisher.model.sources.base import HasDensity, HasExpectations, Source
from symfisher.model.sources.scalar.law import ScalarLaw
from symfisher.model.sources.scalar.measures import typed_density
from symfisher.result import Result, step


def scalar_density(source: Source, method: str) -> ScalarLaw:
    source.ability(HasDensity, method)
    return source.ability(ScalarLaw, method)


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


def read_argument(scope: Scope, source: Input, what: str, **limits: Any) -> tuple[Scope, sp.Expr]:
    """A level, an order or the argument of an mgf. By default it is a name that is still free."""
    free = next(numbered_names(what, [*scope.symbols, *scope.abbreviations]))
    scope, value = number_or_name(scope, free if source is None else source, what, **limits)
    if used := [param for param in scope.params if value.has(param)]:
        raise DeclarationError(
            f"{what}= cannot depend on the parameter {used[0]}. Pass a number, or a new name such "
            f'as "{free}".'
        )
    return scope, value


def density(source: ScalarLaw, is_logarithm: bool = False) -> Claim:
    law, typed = distribution.as_recorded(source.law), _at_finite_values(typed_density(source))
    expr, whole = distribution.cancelled(typed, law), source.scope.domain + law.support
    if is_logarithm:
        whole = replace(whole, constraints=(*whole.constraints, *outside_zero_pieces(typed)))
        kernel = distribution.cancelled(_at_finite_values(source.law.density), law).replace(
            sp.Piecewise, lambda *cases: sp.Piecewise(*(case for case in cases if case[0] != 0))
        )
        mass = likelihood.normalise(source.law)[1].expr
        expr = likelihood.log_density(kernel, source.law) - sp.log(mass)
        typed = sp.log(typed, evaluate=False)
    last = step("as it was declared", sp.Symbol("ell" if is_logarithm else "f"), expr)
    return source.of_any_one(Claim(Result(expr, whole, steps=(last,)), check.value_of(typed)))


def cumulative(source: ScalarLaw, compare: type[sp.Rel]) -> Claim:
    """The chance that an observation compares so with the value that its symbol stands for."""
    result = distribution.cumulative(law := _of_one_variable(source), compare)
    [x], ends = law.support.variables, []
    for name, end, is_all in (("lower", x.lower, sp.Gt), ("upper", x.upper, sp.Le)):
        if end.is_finite and distribution.is_at(
            result.expr, x, end, int(compare is is_all), law.domain
        ):
            ends.append((x.symbol, name))
    result = replace(result, domain=result.domain.with_closed(ends))
    return source.of_any_one(Claim(result, ChanceBeyond(source.law, compare)))


def hazard(source: ScalarLaw) -> Claim:
    """For a count, it is the chance of a value given that no lower one has come."""
    law, typed, chance = _of_one_variable(source), typed_density(source), sp.Dummy()
    result = distribution.hazard(law)
    parts = ((sp.ImmutableMatrix([chance]), ChanceBeyond(source.law, sp.Ge)),)
    return source.of_any_one(Claim(result, Combined(_at_finite_values(typed) / chance, parts)))


def quantile(source: ScalarLaw, scope: Scope, level: sp.Expr) -> Claim:
    needs = essential((positive(gap, scope.domain) for gap in (level, 1 - level)), scope.domain)
    if sp.false in needs:
        raise DeclarationError(f"The level must lie between 0 and 1, and is {level}.")
    domain = narrow(scope.domain, *needs)
    result = quantiles.quantile(replace(_of_one_variable(source), domain=domain), level)
    below = ChanceBeyond(replace(source.law, domain=domain), sp.Le)
    return source.of_any_one(Claim(result, LevelReached(below, level)))


def _at_finite_values(expr: sp.Expr) -> sp.Expr:
    return expr.xreplace({test: sp.false for test in expr.atoms(sp.Eq) if NEVER in test.args})


def _of_one_variable(source: ScalarLaw) -> Law:
    if not source.law.has_density or source.law.support.symbols[1:]:
        raise NoClosedFormError(
            "This needs the whole density of one scalar observation. For several, pass an event "
            'to expect(), as in expect("x < a and y < b", given="a, b").'
        )
    if source.law.normalize:
        typed_density(source)  # which checks the constant
    return distribution.as_recorded(source.law)
