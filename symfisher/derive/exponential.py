"""An exponential family in terms of its mean: the inverse mean map and the variance function."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symfisher.algebra.domain import Domain, Variable, range_of_sign
from symfisher.algebra.scalar.calculus import jacobian, substitute
from symfisher.algebra.scalar.conditions import narrow, where_real
from symfisher.algebra.scalar.equations import inverse_map
from symfisher.algebra.scalar.linear import independent_columns
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import tidy
from symfisher.declare import Cumulant, Law
from symfisher.derive.inversion import Inversion
from symfisher.derive.pullback import carried
from symfisher.derive.shapes import as_matrix, label, squeeze
from symfisher.errors import SingularInformationError
from symfisher.expect.ends import limit_at
from symfisher.expect.terms import Extent
from symfisher.result import Result, Root, step

CUMULANT = sp.Symbol("kappa")


def canonical_law(cumulant: Cumulant, support: Domain, canonical: Sequence[sp.Expr] = ()) -> Law:
    """Return the family's log-likelihood, which lacks the base measure.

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
    """Return limits on each mean: exact for one parameter if they are found, else by its sign."""
    ranges = [range_of_sign(sign_of(mean, cumulant.domain)) for mean in mean_map(cumulant)]
    if ranges[1:]:
        return ranges
    lower, upper = _ends_of_mean(cumulant)
    return [(ranges[0][0] if lower is None else lower, ranges[0][1] if upper is None else upper)]


def _ends_of_mean(cumulant: Cumulant) -> list[sp.Expr | None]:
    over = Extent(
        cumulant.domain.variable(cumulant.params[0]), cumulant.domain.without(cumulant.params)
    )
    return [limit_at(mean_map(cumulant)[0], side, over) for side in (1, -1)]


def inverse_mean(cumulant: Cumulant, means: Sequence[Variable]) -> Result:
    """Return the canonical parameters in terms of the means, explicitly or as a Root."""
    params, gradient = cumulant.params, mean_map(cumulant)
    if len(independent_columns(jacobian(gradient, params), cumulant.domain)) < len(params):
        raise SingularInformationError(
            "The cumulant is not strictly convex, so the mean does not determine the parameters. "
            "Declare the family with a redundant parameter set to a constant."
        )
    symbols, domain = (
        [m.symbol for m in means],
        cumulant.domain.without(cumulant.params).extended(*means),
    )
    steps = [step("cumulant function", CUMULANT, cumulant.function)]
    steps += [
        step("the mean is its slope", m, slope, via=sp.Derivative(CUMULANT, s))
        for m, slope, s in zip(symbols, gradient, params, strict=True)
    ]
    if solution := inverse_map(dict(zip(means, gradient, strict=True)), params, cumulant.domain):
        if params[1:] or cumulant.domain.constraints or None in _ends_of_mean(cumulant):
            domain = preimage(solution, cumulant.domain.conditions, domain)
        column = tidy(sp.ImmutableMatrix([solution[s] for s in params]), domain)
        steps += [step("inverse mean", s, e) for s, e in zip(params, column, strict=True)]
        return Result(squeeze(column), domain, steps=tuple(steps))
    root = Root.of(params, cumulant.domain.split(params)[0], cumulant.function, symbols)
    return Result(squeeze(sp.Matrix(params)), domain, where=(root,), steps=tuple(steps))


def preimage(
    solution: dict[sp.Symbol, sp.Expr], limits: Sequence[sp.Basic], domain: Domain
) -> Domain:
    """Return the part of the domain where an inverse map is real and lands within the limits."""
    domain = narrow(domain, *where_real(sp.Tuple(*solution.values()), domain))
    limits = [c for c in limits if c.has(*solution)]
    return narrow(domain, *carried(limits, solution, domain))


def variance_function(cumulant: Cumulant, inverse: Result) -> Result:
    covariance = jacobian(mean_map(cumulant), cumulant.params)
    at_mean = substitute(
        covariance, dict(zip(cumulant.params, as_matrix(inverse.expr), strict=True))
    )
    expr = squeeze(tidy(at_mean, _with_unknowns(inverse)))
    steps = (
        step(
            "the covariance is the second derivative of the cumulant",
            sp.Symbol("v"),
            squeeze(covariance),
            cumulant.domain,
        ),
        step("variance function, the covariance at the inverse mean", sp.Symbol("V"), expr),
    )
    return replace(inverse, expr=expr, steps=(*inverse.steps, *steps))


def information_in_the_mean(variance: Result) -> Result:
    """Return V⁻¹, the pullback of the covariance along an inverse mean that stays implicit."""
    matrix = as_matrix(variance.expr)
    inversion = Inversion(_with_unknowns(variance), ())
    expr = squeeze(inversion.sandwich(sp.eye(matrix.rows), matrix))
    last = step("information in the mean", sp.Symbol("I"), expr, via=label("V", expr) ** -1)
    return replace(
        variance,
        expr=expr,
        where=(*variance.where, *inversion.aliases),
        steps=(*variance.steps, last),
    )


def _with_unknowns(result: Result) -> Domain:
    return sum((d.unknowns for d in result.where if isinstance(d, Root)), result.domain)
