"""An exponential family from its variance function: the canonical link and the cumulant."""

from __future__ import annotations

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.names import unused_name
from symfisher.algebra.scalar.antiderivatives import antiderivative
from symfisher.algebra.scalar.calculus import substitute
from symfisher.algebra.scalar.equations import inverse_map
from symfisher.algebra.scalar.field import summands
from symfisher.algebra.scalar.normal import powers, with_normal_atoms
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import tidy
from symfisher.derive.exponential import CUMULANT, preimage
from symfisher.derive.likelihood import INFORMATION
from symfisher.errors import NoClosedFormError
from symfisher.expect.ends import limit_at
from symfisher.expect.terms import Extent
from symfisher.result import Result, step


def link(variance: sp.Expr, mean: sp.Symbol, domain: Domain) -> Result:
    """Return the canonical parameter, up to an added constant."""
    return _integrated(
        1 / variance, mean, domain, "the slope of the canonical parameter is one over the variance"
    )


def cumulant_in_the_mean(variance: sp.Expr, mean: sp.Symbol, domain: Domain) -> Result:
    """Return the cumulant function's value at the canonical parameter, up to an added constant."""
    return _integrated(
        mean / variance, mean, domain, "the slope of the cumulant is the mean over the variance"
    )


def _integrated(slope: sp.Expr, mean: sp.Symbol, domain: Domain, rule: str) -> Result:
    value = antiderivative(slope, mean, domain)
    if value is None:
        bound = sp.Symbol(unused_name("u", domain.symbols), **mean.assumptions0)
        value = sp.Integral(
            slope.xreplace({mean: bound}), (bound, _inside(domain.variable(mean)), mean)
        )
    poles = [base for base, power in powers(value, domain).items() if power.is_negative]
    conditions = tuple(_nonzero(base) for base in poles if sign_of(base, domain) is None)
    equation = step(rule, sp.Derivative(value, mean), slope)
    return Result(value, domain, conditions, steps=(equation,))


def _inside(variable: Variable) -> sp.Expr:
    lower, upper = variable.lower, variable.upper
    if lower.is_infinite:
        return sp.S.Zero if upper.is_infinite else upper - 1
    return lower + 1 if upper.is_infinite else (lower + upper) / 2


def _nonzero(expr: sp.Expr) -> sp.Basic:
    constant, rest = (
        -expr if expr.as_coeff_Add()[1].could_extract_minus_sign() else expr
    ).as_coeff_Add()
    return sp.Ne(rest, -constant)


def inverse_link(forward: Result, mean: sp.Symbol, canonical: sp.Symbol) -> Result:
    """Return the mean as a function of the canonical parameter, over the range of the link."""
    domain, variable = forward.domain, forward.domain.variable(mean)
    known = domain.without([mean])
    ends = [limit_at(forward.expr, side, Extent(variable, known)) for side in (1, -1)]
    image = Variable(
        canonical,
        *(-side * sp.oo if end is None else end for side, end in zip((1, -1), ends, strict=True)),
    )
    if inverse := inverse_map({image: forward.expr}, [mean], domain):
        within = preimage(inverse, domain.conditions, known.extended(image))
        steps = (*forward.steps, step("inverse of the link", mean, inverse[mean], within))
        return Result(inverse[mean], within, forward.conditions, steps=steps)
    raise NoClosedFormError(
        f"The link {canonical} = {forward.expr} cannot be solved for {mean}. "
        "cumulant(in_the_mean=True) gives the cumulant as a function of the mean."
    )


def cumulant(
    in_mean: Result, inverse: Result, mean: sp.Symbol, canonical: sp.Symbol
) -> tuple[Result, sp.Expr]:
    """Return the cumulant of the canonical parameter, and the constant that was dropped from it."""
    value = with_normal_atoms(substitute(in_mean.expr, {mean: inverse.expr}), inverse.domain)
    constant = sp.Add(*(c * term for term, c in summands(value).items() if not term.has(canonical)))
    expr = tidy(value - constant, inverse.domain)
    conditions = tuple(dict.fromkeys(inverse.conditions + in_mean.conditions))
    steps = (*inverse.steps, *in_mean.steps, step("cumulant, up to a constant", CUMULANT, expr))
    return Result(expr, inverse.domain, conditions, steps=steps), constant


def information(variance: sp.Expr, domain: Domain) -> Result:
    expr = tidy(1 / variance, domain)
    steps = (
        step("variance function", sp.Symbol("V"), variance),
        step("information in the mean", INFORMATION, expr, via=1 / sp.Symbol("V")),
    )
    return Result(expr, domain, steps=steps)
