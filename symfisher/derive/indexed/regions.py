"""Totals over indices that are continuous, infinite or several."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.names import unused_name
from symfisher.algebra.scalar.calculus import derivative, jacobian, log_of
from symfisher.algebra.scalar.conditions import essential, narrow
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.derive.likelihood import require_no_steps
from symfisher.derive.shapes import as_matrix, squeeze, symmetric, upper_triangle
from symfisher.expect.totals import LONGEST_TIDIED, total_of
from symfisher.result import Result, step

DENSITY_OF_INFORMATION = sp.Symbol("I_local")


def is_finite_design(indices: Sequence[Variable]) -> bool:
    return all(v.integer and v.lower.is_finite and v.upper.is_finite for v in indices)


def total(
    one: Result, indices: Sequence[Variable], domain: Domain, needs: Sequence[sp.Basic]
) -> Result:
    """The total of a result for one place, where the model `needs` these conditions.

    Its conditions are (false,) if an entry is never finite.
    """
    matrix, conditions, found = as_matrix(one.unfolded(one.expr)), tuple(needs), {}
    # The diagonal goes first, since its conditions serve all the entries.
    for entry in dict.fromkeys((*matrix.diagonal(), *matrix)):
        value, more = total_of(entry, indices, narrow(domain, *conditions))
        conditions = essential((*conditions, *more), domain)
        if sp.false in conditions:
            return Result(sp.nan, domain, conditions)
        found[entry] = neat(value, narrow(domain, *conditions))
    expr = squeeze(matrix.applyfunc(found.get))
    names = ", ".join(v.symbol.name for v in indices)
    verb = "add" if all(v.integer for v in indices) else "integrate"
    name = getattr(one.conclusion.equation.args[0], "name", "M").removesuffix("_local")
    rule = f"what is seen at different places is independent, so {verb} over {names}"
    last = step(rule, sp.Symbol(f"{name}_total"), expr, axes=one.conclusion.axes)
    return replace(
        one, expr=expr, domain=domain, conditions=conditions, where=(), steps=(*one.steps, last)
    )


def neat(value: sp.Expr, domain: Domain) -> sp.Expr:
    """An open total keeps the user's own form."""
    for bound in (x for held in value.atoms(sp.Subs) for x in held.variables):
        value = value.xreplace({bound: sp.Symbol(unused_name("z", domain.symbols))})
    if length(value) > LONGEST_TIDIED * (1 if value.has(sp.sin, sp.cos) else 4):
        return value
    held = {total: sp.Dummy(real=True) for total in sp.ordered(value.atoms(sp.Integral, sp.Sum))}
    neat = tidy(value.xreplace(held), domain).xreplace({name: x for x, name in held.items()})
    return min(neat, value, key=length)


def of_white_noise(
    signals: Sequence[sp.Expr], level: sp.Expr, params: Sequence[sp.Symbol], domain: Domain
) -> Result:
    """The information in each unit of the region. Two signals are the parts of a complex one."""
    require_no_steps(signals, params)
    slopes = jacobian(signals, params).applyfunc(sp.factor_terms)
    products = (slopes[:, i].dot(slopes[:, j]) / level for i, j in upper_triangle(len(params)))
    entries = [tidy(entry, domain) if signals[1:] else entry for entry in products]
    rule = "information at one place: the products of the mean's slopes over the noise density"
    return _local(entries, slopes.T, "slopes of the mean", rule, params, domain)


def of_intensity(intensity: sp.Expr, params: Sequence[sp.Symbol], domain: Domain) -> Result:
    """The information in each unit of the region, from a Poisson process."""
    require_no_steps([intensity], params)
    scores = [_with_plain_sums(derivative(log_of(intensity), param)) for param in params]
    entries = [intensity * scores[i] * scores[j] for i, j in upper_triangle(len(params))]
    rule = "information at one place: the intensity times the products of those slopes"
    slopes = sp.Matrix(scores)
    return _local(entries, slopes, "slopes of the log-intensity", rule, params, domain)


def _with_plain_sums(product: sp.Expr) -> sp.Expr:
    """Common factors leave each sum, but a divisor stays as it is, so that it still cancels."""
    return sp.Mul(*(sp.factor_terms(f) if f.is_Add else f for f in sp.Mul.make_args(product)))


def _local(
    entries: list[sp.Expr],
    slopes: sp.Matrix,
    first: str,
    rule: str,
    params: Sequence[sp.Symbol],
    domain: Domain,
) -> Result:
    expr = squeeze(symmetric(len(params), entries))
    steps = (
        step(first, sp.Symbol("D"), squeeze(slopes)),
        step(rule, DENSITY_OF_INFORMATION, expr, axes=tuple(params)),
    )
    return Result(expr, domain, steps=steps)
