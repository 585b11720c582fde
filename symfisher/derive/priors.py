"""Jeffreys' prior: the root of the determinant of the information."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.linear import determinant, independent_columns
from symfisher.algebra.scalar.tidy import tidy
from symfisher.declare import Law
from symfisher.derive.shapes import as_matrix
from symfisher.errors import SingularInformationError
from symfisher.result import Result, step


def root_determinant(information: Result) -> Result:
    matrix, domain = as_matrix(information.expr), information.valid_domain
    if len(independent_columns(matrix, domain)) < matrix.rows:
        raise SingularInformationError(
            "The information is singular, so Jeffreys' prior is 0 everywhere. "
            "crlb() names the combination that is not identified; remove it with fix()."
        )
    value = determinant(matrix)
    expr = tidy(sp.sqrt(value), domain)
    steps = (
        step("determinant of the information", sp.Symbol("D"), value, domain),
        step("Jeffreys' prior", sp.Symbol("prior"), expr, via=sp.sqrt(sp.Symbol("D"))),
    )
    return replace(information, expr=expr, steps=(*information.steps, *steps))


def as_law(prior: Result, params: tuple[sp.Basic, ...]) -> Law | None:
    """The prior as a kernel over the parameters, if their limits alone describe its domain."""
    domain = prior.valid_domain
    unknown = tuple(v for v in domain.variables if v.symbol in params)
    known = replace(domain, variables=tuple(v for v in domain.variables if v not in unknown))
    if prior.where or sp.Tuple(*known.conditions).has(*params):
        return None
    return Law(prior.expr, Domain(unknown), (), known, normalize=True)
