"""An exponential family in terms of its mean: the inverse mean map and the variance function."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.calculus import jacobian, substituted
from symfisher.algebra.scalar.conditions import narrowed, where_real
from symfisher.algebra.scalar.equations import system_solutions
from symfisher.algebra.scalar.linear import independent_columns
from symfisher.algebra.scalar.probe import probes, value_at
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import tidy
from symfisher.declare import Cumulant, Law
from symfisher.derive.inversion import Inversion
from symfisher.derive.pullback import carried
from symfisher.derive.shapes import as_matrix, label, squeezed
from symfisher.errors import SingularInformationError
from symfisher.expect.ends import limit_at
from symfisher.expect.terms import Range
from symfisher.result import Result, Root, step

CUMULANT = sp.Symbol("kappa")


def canonical_law(cumulant: Cumulant, support: Domain, canonical: Sequence[sp.Expr] = ()) -> Law:
    """The family's log-likelihood, which lacks the base measure.

    `canonical` gives the canonical parameters, where the cumulant is written in other ones.
    """
    pairing = sp.Add(
        *(s * x for s, x in zip(canonical or cumulant.params, support.symbols, strict=True))
    )
    density = sp.exp(pairing - cumulant.function, evaluate=False)
    return Law(density, support, cumulant.params, cumulant.domain, "loglik")


def mean_map(cumulant: Cumulant) -> sp.ImmutableMatrix:
    return tidy(jacobian([cumulant.function], cumulant.params).T, cumulant.domain)


def mean_ranges(cumulant: Cumulant) -> list[tuple[sp.Expr, sp.Expr]]:
    """Limits on each mean: exact for one parameter where they can be found, else by its sign."""
    ranges = []
    for mean in mean_map(cumulant):
        sign = sign_of(mean, cumulant.domain)
        ranges.append((sp.S.Zero if sign == 1 else -sp.oo, sp.S.Zero if sign == -1 else sp.oo))
    if len(ranges) == 1:
        ends = _ends_of_mean(cumulant)
        ranges = [
            tuple(rough if end is None else end for rough, end in zip(ranges[0], ends, strict=True))
        ]
    return ranges


def _ends_of_mean(cumulant: Cumulant) -> list[sp.Expr | None]:
    over = Range(cumulant.domain.variable(cumulant.params[0]), _known(cumulant))
    return [limit_at(mean_map(cumulant)[0], side, over) for side in (1, -1)]


def _known(cumulant: Cumulant) -> Domain:
    variables = tuple(v for v in cumulant.domain.variables if v.symbol not in cumulant.params)
    constraints = tuple(c for c in cumulant.domain.constraints if not c.has(*cumulant.params))
    return Domain(variables, constraints)


def inverse_mean(cumulant: Cumulant, means: Sequence[Variable]) -> Result:
    """The canonical parameters in terms of the means, explicitly or as a Root."""
    params, gradient = cumulant.params, mean_map(cumulant)
    if len(independent_columns(jacobian(gradient, params), cumulant.domain)) < len(params):
        raise SingularInformationError(
            "The cumulant is not strictly convex, so the mean does not determine the parameters. "
            "Declare the family with a redundant parameter set to a constant."
        )
    symbols, domain = [m.symbol for m in means], _known(cumulant).extended(*means)
    steps = [step("cumulant function", CUMULANT, cumulant.function)]
    steps += [
        step("the mean is its slope", m, slope, via=sp.Derivative(CUMULANT, s))
        for m, slope, s in zip(symbols, gradient, params, strict=True)
    ]
    equations = [slope - m for slope, m in zip(gradient, symbols, strict=True)]
    for solution in system_solutions(equations, params, cumulant.domain.extended(*means)):
        if _inverts(solution, cumulant, dict(zip(symbols, gradient, strict=True))):
            if params[1:] or cumulant.domain.constraints or None in _ends_of_mean(cumulant):
                domain = where_defined(solution, cumulant.domain.conditions, domain)
            expr = squeezed(tidy(sp.ImmutableMatrix([solution[s] for s in params]), domain))
            steps += [
                step("inverse mean", s, e) for s, e in zip(params, as_matrix(expr), strict=True)
            ]
            return Result(expr, domain, steps=tuple(steps))
    unknowns = Domain(
        tuple(v for v in cumulant.domain.variables if v.symbol in params),
        tuple(c for c in cumulant.domain.constraints if c.has(*params)),
    )
    root = Root(unknowns, cumulant.function, tuple(symbols))
    return Result(squeezed(sp.Matrix(params)), domain, where=(root,), steps=tuple(steps))


def _inverts(
    solution: dict[sp.Symbol, sp.Expr], cumulant: Cumulant, means: dict[sp.Symbol, sp.Expr]
) -> bool:
    """Is this the branch that leads back to the canonical parameters?"""
    return all(
        math.isclose(value_at(substituted(root, means), point), point[param], rel_tol=1e-8)
        for point in probes(cumulant.domain, 6)
        for param, root in solution.items()
    )


def where_defined(
    solution: dict[sp.Symbol, sp.Expr], limits: Sequence[sp.Basic], domain: Domain
) -> Domain:
    """The part of the domain where an inverse map is real and lands within the limits."""
    domain = narrowed(domain, *where_real(sp.Tuple(*solution.values()), domain))
    limits = [c for c in limits if c.has(*solution)]
    return narrowed(domain, *carried(limits, solution, domain))


def variance_function(cumulant: Cumulant, inverse: Result) -> Result:
    covariance = jacobian(mean_map(cumulant), cumulant.params)
    at_mean = substituted(
        covariance, dict(zip(cumulant.params, as_matrix(inverse.expr), strict=True))
    )
    expr = squeezed(tidy(at_mean, _with_unknowns(inverse)))
    steps = (
        step(
            "the covariance is the second derivative of the cumulant",
            sp.Symbol("v"),
            squeezed(covariance),
            cumulant.domain,
        ),
        step("variance function, the covariance at the inverse mean", sp.Symbol("V"), expr),
    )
    return replace(inverse, expr=expr, steps=(*inverse.steps, *steps))


def information_in_the_mean(variance: Result) -> Result:
    """V⁻¹, which is the pullback of the covariance along an inverse mean that stays implicit."""
    matrix = as_matrix(variance.expr)
    inversion = Inversion(_with_unknowns(variance), ())
    expr = squeezed(inversion.sandwich(sp.eye(matrix.rows), matrix))
    last = step("information in the mean", sp.Symbol("I"), expr, via=label("V", expr) ** -1)
    return replace(
        variance,
        expr=expr,
        where=(*variance.where, *inversion.aliases),
        steps=(*variance.steps, last),
    )


def _with_unknowns(result: Result) -> Domain:
    return sum((d.unknowns for d in result.where if isinstance(d, Root)), result.domain)
