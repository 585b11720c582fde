"""Means and covariances of statistics."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import sympy as sp

from symfisher.algebra.scalar.conditions import essential
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import tidy
from symfisher.declare import Law
from symfisher.derive.likelihood import (
    is_open,
    log_density_step,
    normalise,
    open_without_density,
    scores_of,
)
from symfisher.derive.shapes import as_matrix, squeeze, symmetric, upper_triangle
from symfisher.errors import NoClosedFormError
from symfisher.expect import Expectations, by_identities, expectations, has_identities
from symfisher.result import Expectation, Result, Step, Variance, step

HIGHEST_IDENTITY = 8

Route = Callable[[Sequence[tuple[sp.Expr, ...]], Law], Expectations]


class NoMeanError(NoClosedFormError):
    """The rules find that an integral or a sum diverges everywhere."""


def expectation(declared: Law, statistic: sp.Basic, route: Route = expectations) -> Result:
    matrix = as_matrix(statistic)
    found = means([(entry,) for entry in matrix], declared, route)
    return _concluded(
        found, found.expr.reshape(*matrix.shape), "expectation", Expectation(statistic)
    )


def covariance(declared: Law, statistic: sp.Basic, route: Route = expectations) -> Result:
    column = as_matrix(statistic)
    first = means([(entry,) for entry in column], declared, route)
    averages = tidy(first.expr, first.valid_domain)
    # Centring first keeps a large mean from cancelling in what is left to quadrature.
    centres = averages.applyfunc(lambda mean: 0 if is_open(mean) else mean)
    centred, offsets, pairs = column - centres, averages - centres, upper_triangle(column.rows)
    second = means([(centred[i], centred[j]) for i, j in pairs], declared, route)
    entries = [m - offsets[i] * offsets[j] for m, (i, j) in zip(second.expr, pairs, strict=True)]
    conditions = essential(first.conditions + second.conditions, first.domain)
    mean = step("mean", Expectation(squeeze(column)), squeeze(averages))
    both = replace(second, conditions=conditions, steps=(*first.steps, mean, *second.steps))
    name = Variance(column[0]) if column.rows == 1 else sp.Symbol("Cov")
    return _concluded(both, symmetric(column.rows, entries), "variance", name)


def _concluded(found: Result, matrix: sp.Matrix, rule: str, name: sp.Basic) -> Result:
    expr = squeeze(tidy(sp.ImmutableMatrix(matrix), found.valid_domain))
    return replace(found, expr=expr, steps=(*found.steps, step(rule, name, expr)))


def no_mean(statistic: sp.Basic) -> NoMeanError:
    return NoMeanError(
        f"E[{statistic}] does not exist: its integral or sum diverges for every declared value "
        "of the parameters."
    )


def may_have_poles(statistic: sp.Basic, law: Law) -> bool:
    """Look for poles inside the support, which the conditions from its ends do not see."""
    inside, whole = law.domain + law.support, sp.Tuple(statistic)
    divisors = [p.base for p in whole.atoms(sp.Pow) if not p.exp.is_nonnegative]
    divisors += [f.args[0] for f in whole.atoms(sp.gamma, sp.coth, sp.csch)]
    divisors += whole.atoms(sp.tan, sp.cot, sp.sec, sp.csc)
    return any(d.has(*law.support.symbols) and sign_of(d, inside) is None for d in divisors)


def means(products: Sequence[tuple[sp.Expr, ...]], declared: Law, route: Route) -> Result:
    """A column of the means: by the density where there is one, then by identities."""
    law, mass = normalise(declared)
    statistics = [sp.Mul(*factors) for factors in products]
    values: list[sp.Expr | None] = [None] * len(products)
    conditions, found = mass.conditions, Expectations((), sp.S.One)
    by_identity: dict[int, Step] = {}
    if law.has_density:
        found = route(products, law)
        if sp.false in found.conditions:
            raise no_mean(squeeze(sp.Matrix(statistics)))
        values, conditions = list(found.values), conditions + found.conditions
    highest = 2 if law.has_density else max(2, HIGHEST_IDENTITY // len(law.params))
    for order in range(1, highest + 1):
        wanted = [n for n, value in enumerate(values) if value is None or is_open(value)]
        if wanted and has_identities(law):
            settled = by_identities([statistics[n] for n in wanted], scores_of(law), law, order)
            for n, mean in zip(wanted, settled, strict=True):
                if mean is not None:
                    values[n] = mean
                    rule = "since the derivatives of the density integrate to 0"
                    by_identity[n] = step(rule, Expectation(statistics[n]), mean, law.domain)
    if None in values:
        raise open_without_density(statistics[values.index(None)], law, law.domain + law.support)
    integrated = [n for n in range(len(values)) if n not in by_identity]
    first = (log_density_step(law),) if by_identity else ()
    steps = (*mass.steps, *first, *found.steps_for(integrated), *by_identity.values())
    return Result(sp.ImmutableMatrix(values), law.domain, conditions, steps=steps)
