"""A parameter that is orthogonal to a given one, in a model with two."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.words import hide_matrices
from symfisher.algebra.scalar.antiderivatives import antiderivative
from symfisher.algebra.scalar.normal import powers
from symfisher.algebra.scalar.tidy import is_zero, length, tidy
from symfisher.errors import NoClosedFormError
from symfisher.result import Result, step


def orthogonal_parameter(information: Result, params: tuple[sp.Symbol, ...], kept: int) -> Result:
    """Find a function that is constant where d(other)/d(kept) = -I[kept, other]/I[other, other]."""
    domain, interest, other = information.valid_domain, params[kept], params[1 - kept]
    (cross, own), back = hide_matrices(
        sp.Tuple(*(information.expr[k, 1 - kept] for k in (kept, 1 - kept)))
    )
    slope = tidy(-cross / own, domain)
    found = other if slope == 0 else None
    is_hidden = information.where or any(atom.has(*params) for atom in back.values())
    for scale in (
        () if is_hidden or slope == 0 else _integrating_factors(slope, own, interest, other, domain)
    ):
        if found is None:
            found = _potential(-slope * scale, scale, interest, other, domain)
    slope = slope.xreplace(back)
    if found is None:
        raise NoClosedFormError(
            f"A parameter orthogonal to {interest} is constant along the solutions of "
            f"d{other}/d{interest} = {slope}, and no rule solves that equation."
        )
    expr = min(
        (tidy(form, domain) for form in (found, sp.exp(found))),
        key=lambda form: length(form) + 3 * form.has(sp.log),
    ).xreplace(back)
    steps = (
        step("orthogonal curves", sp.Derivative(other, interest), slope),
        step("their first integral", sp.Symbol("eta"), expr),
    )
    return replace(information, expr=expr, steps=(*information.steps, *steps))


def _integrating_factors(
    slope: sp.Expr, own: sp.Expr, interest: sp.Symbol, other: sp.Symbol, domain: Domain
) -> list[sp.Expr]:
    """For an equation that separates, one of an exponential family, and a linear one."""
    in_other = sp.Mul(*(b**n for b, n in powers(slope, domain).items() if not (b**n).has(interest)))
    factors = [1 / in_other.as_independent(other, as_Add=False)[1], own]
    rate = tidy(slope.diff(other), domain)
    if not rate.has(other) and (growth := antiderivative(rate, interest, domain)) is not None:
        factors.append(sp.exp(-growth))
    return factors


def _potential(
    first: sp.Expr, second: sp.Expr, interest: sp.Symbol, other: sp.Symbol, domain: Domain
) -> sp.Expr | None:
    """The function with these two slopes, if there is one."""
    if not is_zero(first.diff(other) - second.diff(interest), domain):
        return None
    if (part := antiderivative(second, other, domain)) is None:
        return None
    rest = antiderivative(tidy(first - part.diff(interest), domain), interest, domain)
    return None if rest is None else part + rest
