"""The interval over which a segment stays inside its model's domain."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.polynomials import coefficients
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import tidy
from symfisher.errors import DeclarationError, NoClosedFormError


def with_limits(domain: Domain, theta: sp.Symbol) -> Domain:
    """Turn the linear and the concave quadratic constraints on theta into its limits."""
    variable, rest = domain.variable(theta), []
    for constraint in domain.constraints:
        ends = _ends(constraint, theta, domain)
        if ends is None:
            rest.append(constraint)
        else:
            lower, upper = sp.Max(variable.lower, ends[0]), sp.Min(variable.upper, ends[1])
            variable = replace(variable, lower=lower, upper=upper)
    others = replace(domain, variables=domain.variables[:-1], constraints=tuple(rest))
    variable = replace(
        variable, lower=tidy(variable.lower, others), upper=tidy(variable.upper, others)
    )
    if not (variable.upper - variable.lower).has(sp.oo) and sign_of(
        variable.upper - variable.lower, others
    ) in (0, -1):
        raise _empty(theta)
    return others.extended(variable)


def _ends(constraint: sp.Basic, theta: sp.Symbol, domain: Domain) -> tuple[sp.Expr, sp.Expr] | None:
    if not isinstance(constraint, sp.Gt | sp.Lt | sp.Ge | sp.Le):
        return None
    terms = coefficients(constraint.gts - constraint.lts, theta) or {}
    c, b, a = (terms.get(n, sp.S.Zero) for n in range(3))
    if set(terms) - {0} == {1} and (slope := sign_of(b, domain)):
        return (-c / b, sp.oo) if slope == 1 else (-sp.oo, -c / b)
    if set(terms) <= {0, 1, 2} and sign_of(a, domain) == -1:
        discriminant = sign_of(b**2 - 4 * a * c, domain)
        if discriminant in (0, -1):
            raise _empty(theta)
        if discriminant:
            root = sp.sqrt(b**2 - 4 * a * c)
            return (root - b) / (2 * a), (-root - b) / (2 * a)
    return None


def _empty(theta: sp.Symbol) -> DeclarationError:
    return DeclarationError(
        f"The segment misses the model's domain for every {theta}. "
        "Check the direction and the base."
    )


def interval(domain: Domain, theta: sp.Symbol) -> sp.Interval:
    if open_ones := [c for c in domain.constraints if c.has(theta)]:
        raise NoClosedFormError(
            f"The segment is valid where {sp.And(*open_ones)}, which could not be solved for "
            f"{theta}. Declaring the signs of the direction's entries may settle it."
        )
    variable = domain.variable(theta)
    return sp.Interval.open(variable.lower, variable.upper)
