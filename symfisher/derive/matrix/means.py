"""The mean as the parameter: the inverse mean map, by the first rule that applies."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symfisher.algebra.domain import (
    Domain,
    MatrixVariable,
    Variable,
    assumptions_of_sign,
    range_of_sign,
)
from symfisher.algebra.matrix.bindings import Chart
from symfisher.algebra.matrix.calculus import coordinates_of, differential, leftwards
from symfisher.algebra.matrix.conditions import in_plain_terms
from symfisher.algebra.matrix.definite import (
    PositiveDefinite,
    definite_sign,
    positive_definite,
    scalar_sign,
)
from symfisher.algebra.matrix.entrywise.nodes import Diagonal, entry_of
from symfisher.algebra.matrix.equations import (
    Quadratic,
    as_quadratic,
    solve_by_isolation,
)
from symfisher.algebra.matrix.forms import Form, inverse_form
from symfisher.algebra.matrix.nodes import Packed, RealForm, inner, product
from symfisher.algebra.matrix.words import Words
from symfisher.algebra.sets import MatrixSet
from symfisher.derive.convexity import definite_covariance
from symfisher.derive.matrix.definitions import DefiniteAlias, names
from symfisher.derive.matrix.family import MatrixFamily, reparametrized, words_for
from symfisher.derive.matrix.mean_equations import InverseMean, MeanEquations
from symfisher.derive.shapes import label
from symfisher.result import Alias, Definition, Result, Root, step


def by_mean(family: MatrixFamily, names_of_means: Sequence[str]) -> MatrixFamily:
    """Change the family from its canonical parameters to its means."""
    convex = [c for c in family.conditions if _is_convexity(c, family)]
    bare = replace(family, conditions=tuple(c for c in family.conditions if c not in convex))
    equations = MeanEquations.of(bare)
    means, own = _means(equations, names_of_means)
    unknowns, known = family.domain.split(family.params)
    domain = known + own
    words = words_for(family.cumulant, family.domain + own)
    solution = solve_by_isolation(list(zip(family.mean, means, strict=True)), family.params, words)
    if solution is not None:
        pulled = reparametrized(bare, [solution[s] for s in family.params], means, domain)
        chart = replace(pulled.charts[0], means=means)
        conditions = in_plain_terms(pulled.conditions, pulled.words)
        pulled = replace(pulled, charts=(chart,), mean=means, conditions=conditions)
        return _with_sets(_with_definite_variance(pulled) if convex else pulled)
    if found := _quadratic(family, means, words):
        quadratic, value = found
        where = DefiniteAlias(quadratic.root, quadratic.solution)
        positive = positive_definite(quadratic.target, words)
        solved = _implicit(family, means, domain, where, (value,), (positive,))
        short = replace(
            solved.covariance, expr=solved.words.normal(quadratic.reduced(solved.covariance.expr))
        )
        rule = "the mean equation is a quadratic; this is its positive root"
        steps = (*solved.steps, step(rule, quadratic.root, quadratic.solution))
        return _with_sets(_with_inverse_variance(replace(solved, covariance=short, steps=steps)))
    if inverse := equations.solve(means, domain):
        solved = _explicit(family, means, domain, inverse)
        return _with_sets(_with_definite_variance(solved) if convex else solved)
    root = Root.of(family.params, unknowns, family.cumulant.function, means, family.mean)
    return _with_inverse_variance(_implicit(family, means, domain, root, family.params, ()))


def inverse_mean(canonical: MatrixFamily, by_means: MatrixFamily) -> tuple[Result, Result]:
    """Return ψ(m) as it is shown, and in a form that is well-conditioned."""
    parts = [by_means.words.normal(part) for part in by_means.canonical]
    stable = by_means.result(parts[0] if len(parts) == 1 else sp.Tuple(*parts))
    words = words_for(canonical.cumulant, canonical.domain + by_means.domain)
    found = bool(by_means.where) and _quadratic(canonical, by_means.params, words)
    if not found:
        return stable, stable
    quadratic, _ = found
    other = quadratic.solution_by_inverse
    shown = other if definite_sign(quadratic.middle, words) else quadratic.solution
    rule = "for an invertible matrix in the middle, the root is also"
    steps = (*stable.steps, step(rule, quadratic.root, other))
    return replace(stable, where=(Alias(quadratic.root, shown),), steps=steps), stable


def _quadratic(
    family: MatrixFamily, means: Sequence[sp.Basic], words: Words
) -> tuple[Quadratic, sp.MatrixExpr] | None:
    if len(means) != 1 or not family.coordinates[0].symmetric:
        return None
    name = next(names("sigma tau", [*family.domain.symbols, *means]))
    return as_quadratic(family.mean[0], means[0], family.params[0], name, words)


def _means(
    equations: MeanEquations, given_names: Sequence[str]
) -> tuple[tuple[sp.Basic, ...], Domain]:
    """Symbols for the means, in the sets that their signs prove."""
    variables, matrices, means = [], [], []
    coordinates, words = equations.family.coordinates, equations.words
    for name, coordinate, mean in zip(given_names, coordinates, equations.mean, strict=True):
        if coordinate.symbol.is_Matrix:
            means.append(label(name, mean))
            sign = coordinate.symmetric and definite_sign(mean, words)
            within = MatrixSet.narrowest(coordinate.symmetric, sign)
            if mean.cols == 1 and not coordinate.symmetric and equations.has_positive_entries(mean):
                within = MatrixSet.POSITIVE
            if mean.has(Packed) and (sign := definite_sign(RealForm(mean), words)):
                within = MatrixSet.HERMITIAN_POSITIVE if sign > 0 else MatrixSet.HERMITIAN_NEGATIVE
            matrices.append(MatrixVariable(means[-1], within))
        else:
            sign = scalar_sign(mean, words)
            means.append(sp.Symbol(name, **assumptions_of_sign(sign)))
            variables.append(Variable(means[-1], *range_of_sign(sign)))
    return tuple(means), Domain(tuple(variables), matrices=tuple(matrices))


def _explicit(
    family: MatrixFamily, means: tuple[sp.Basic, ...], domain: Domain, inverse: InverseMean
) -> MatrixFamily:
    """The differential of ψ is V⁻¹, which is the information in the mean."""
    coordinates, words = coordinates_of(means, domain), words_for(family.cumulant, domain)
    moves = (differential(value, leftwards(coordinates)) for value in inverse.values)
    form = words.normal(sp.Add(*map(inner, moves, (c.right for c in coordinates))))
    rule = "the mean equation is solved, first for the vectors and then for the scalars in it"
    steps = (
        *(step(rule, *pair) for pair in zip(family.params, inverse.values, strict=True)),
        step("the information in the mean is the differential of that root", label("g"), form),
    )
    return replace(
        family,
        charts=(Chart(family.params, inverse.values, means=means),),
        domain=domain,
        canonical=inverse.values,
        mean=means,
        covariance=replace(family.covariance, expr=inverse.covariance),
        information=Form(form, coordinates),
        conditions=inverse.conditions,
        steps=family.steps + steps,
    )


def _implicit(
    family: MatrixFamily,
    means: tuple[sp.Basic, ...],
    domain: Domain,
    definition: Definition,
    values: tuple[sp.Basic, ...],
    conditions: tuple[sp.Basic, ...],
) -> MatrixFamily:
    moved = family.at(dict(zip(family.params, values, strict=True)))
    return replace(
        moved,
        charts=(Chart(family.params, values, (definition,), means),),
        domain=domain,
        mean=means,
        conditions=(*family.conditions, *(c for c in conditions if c is not sp.true)),
        where=(definition,),
    )


def _is_convexity(condition: sp.Basic, family: MatrixFamily) -> bool:
    return isinstance(condition, PositiveDefinite) and condition == definite_covariance(
        family, False
    )


def _with_definite_variance(family: MatrixFamily) -> MatrixFamily:
    """The condition of convexity is far shorter by the mean than with the root put into it."""
    return replace(family, conditions=(*family.conditions, definite_covariance(family, False)))


def _with_inverse_variance(family: MatrixFamily) -> MatrixFamily:
    """The differential of ψ is V⁻¹, so the pullback V⁻¹ V V⁻¹ of the information is V⁻¹."""
    coordinates = coordinates_of(family.mean, family.domain)
    inverse = inverse_form(family.covariance, family.words)
    expr = inverse.at([c.left for c in coordinates], [c.right for c in coordinates])
    rule = "the information in the mean, as a bilinear form, inverts the variance"
    steps = (*family.steps, step(rule, label("g"), expr))
    return replace(family, information=Form(expr, coordinates), steps=steps)


def _with_sets(family: MatrixFamily) -> MatrixFamily:
    """A condition that a mean is definite, or has positive entries, becomes its set."""
    matrices, conditions = list(family.domain.matrices), list(family.conditions)
    for place, matrix in enumerate(matrices):
        for sign in (1, -1):
            if (condition := PositiveDefinite(product(sign, matrix.symbol))) in conditions:
                conditions.remove(condition)
                matrices[place] = replace(matrix, within=MatrixSet.narrowest(True, sign))
        size = matrix.symbol.rows
        if (
            matrix.symbol.cols == 1
            and (condition := PositiveDefinite(Diagonal(size, size, entry_of(matrix.symbol))))
            in conditions
        ):
            conditions.remove(condition)
            matrices[place] = replace(matrix, within=MatrixSet.POSITIVE)
    domain = replace(family.domain, matrices=tuple(matrices))
    return replace(family, domain=domain, conditions=tuple(conditions))
