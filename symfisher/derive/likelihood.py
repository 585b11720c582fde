"""The score, the observed information and the Fisher information of a law."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symfisher.algebra.calculus import derivative, jacobian, log_of
from symfisher.algebra.conditions import narrowed
from symfisher.algebra.domain import Domain
from symfisher.algebra.signs import sign_of
from symfisher.algebra.tidy import length, tidy
from symfisher.declare import Law
from symfisher.derive.shapes import as_matrix, squeezed, symmetric, upper_triangle
from symfisher.errors import DeclarationError, NoClosedFormError, NotRegularError
from symfisher.expect import Expectations, by_identities, expectations, has_identities, unevaluated
from symfisher.result import Expectation, Result, Step, step

LOG_DENSITY, INFORMATION, MASS = sp.Symbol("ell"), sp.Symbol("I"), sp.Symbol("Z")


def is_open(expr: sp.Basic) -> bool:
    return bool(expr.has(sp.Integral, sp.Sum))


@lru_cache(maxsize=64)
def normalised(law: Law) -> tuple[Law, Result]:
    """The law with its missing constant, if that has a closed form, and the declared mass."""
    if not law.normalize:
        return law, Result(sp.S.One, law.domain)
    found = expectations([], law)
    if sp.false in found.conditions:
        raise DeclarationError(
            f"{law.density} has infinite mass, so it cannot be normalised. "
            "Check the support and the signs of the parameters."
        )
    mass = tidy(found.mass, law.domain)
    steps = (*found.steps, step("normalising constant", MASS, mass))
    if not is_open(mass):
        law = replace(law, density=law.density / mass, normalize=False)
    return law, Result(mass, law.domain, found.conditions, steps=steps)


@lru_cache(maxsize=64)
def scores_of(law: Law) -> tuple[sp.Expr, ...]:
    """Of the density as it stands, so a kernel's are not centred."""
    density = law.density
    for count in (v for v in law.support.variables if v.integer and v.lower.is_finite):
        # The slope of x**b in b is x**b*log(x), which has no value at the count x = 0.
        first = {count.symbol: count.lower}
        if any(
            p.exp.has(*law.params) and p.base.xreplace(first) == 0 for p in density.atoms(sp.Pow)
        ):
            density = sp.Piecewise(
                (density.xreplace(first), sp.Eq(count.symbol, count.lower)), (density, True)
            )
    return tuple(derivative(log_of(density), param) for param in law.params)


def score(declared: Law) -> Result:
    law, mass = normalised(declared)
    scores = sp.Matrix(scores_of(law))
    if law.normalize:
        scores -= sp.Matrix(expectations([(s,) for s in scores], law).values)
    return _pointwise(scores, law, mass, "score")


def observed_information(declared: Law) -> Result:
    law, mass = normalised(declared)
    curvature = -jacobian(scores_of(law), law.params)
    if law.normalize:
        means = expectations([(entry,) for entry in curvature], law).values
        curvature += as_matrix(information(declared).expr) - sp.Matrix(*curvature.shape, means)
    return _pointwise(curvature, law, mass, "observed information")


def _pointwise(matrix: sp.Matrix, law: Law, mass: Result, name: str) -> Result:
    domain = law.domain + law.support
    expr = squeezed(tidy(sp.ImmutableMatrix(matrix), domain))
    steps = (*mass.steps, _log_density_step(law), step(name, sp.Symbol(name.split()[-1]), expr))
    return Result(expr, domain, mass.conditions, steps=steps)


def log_density(density: sp.Expr, law: Law) -> sp.Expr:
    """The logarithm, split as far as factors are proved positive, and in the user's spelling."""
    if isinstance(density, sp.Piecewise):
        return sp.Piecewise(
            *((log_density(value, law) if value else 0, test) for value, test in density.args)
        )
    split, rest = [], []
    for factor in sp.Mul.make_args(density):
        base, exponent = factor.as_base_exp()
        if not exponent.is_integer or sign_of(base, law.domain + law.support) == 1:
            split.append(exponent * sp.log(base))
        elif isinstance(factor, sp.Piecewise):
            split.append(log_density(factor, law))
        else:
            rest.append(factor)
    return sp.Add(*split, sp.log(sp.Mul(*rest)))


def _log_density_step(law: Law) -> Step:
    return step("log-density", LOG_DENSITY, log_density(law.density, law))


def information(declared: Law) -> Result:
    """The information in one observation. The law must have been found regular."""
    law, mass = normalised(declared)
    scores, pairs = scores_of(law), upper_triangle(len(law.params))
    curvatures = [-derivative(scores[i], law.params[j]) for i, j in pairs]
    inside = law.domain + law.support
    steps = [*mass.steps, _log_density_step(law)]
    steps += [
        step("score", sp.Derivative(LOG_DENSITY, param), s, inside)
        for param, s in zip(law.params, scores, strict=True)
    ]
    entries: list[sp.Expr | None] = [None] * len(pairs)
    conditions = mass.conditions

    def by_curvature(order: int) -> None:
        wanted = [n for n, entry in enumerate(entries) if entry is None or is_open(entry)]
        if wanted and has_identities(law):
            means = by_identities([curvatures[n] for n in wanted], scores, law, order)
            for n, mean in zip(wanted, means, strict=True):
                if mean is not None:
                    entries[n] = mean
                    steps.append(
                        step(_IDENTITY_RULES[order], Expectation(curvatures[n]), mean, law.domain)
                    )

    by_curvature(1)
    wanted = [n for n, entry in enumerate(entries) if entry is None]
    if wanted and law.declared_by != "loglik":
        found = _score_products(law, [pairs[n] for n in wanted], [curvatures[n] for n in wanted])
        if sp.false in found.conditions:
            raise NotRegularError(
                "The information is infinite: the squared score has no finite mean for any "
                "declared value of the parameters, so the Cramér-Rao bound does not apply."
            )
        conditions += found.conditions
        steps += found.steps
        for n, value in zip(wanted, found.values, strict=True):
            entries[n] = value
    by_curvature(2)
    if None in entries:
        raise open_without_density(curvatures[entries.index(None)], law, inside)
    expr = squeezed(tidy(symmetric(len(scores), entries), narrowed(law.domain, *conditions)))
    return Result(
        expr, law.domain, conditions, steps=(*steps, step("information", INFORMATION, expr))
    )


def information_as_integrals(declared: Law) -> Result:
    law, mass = normalised(declared)
    scores = as_matrix(score(declared).expr)
    products = [(scores[i], scores[j]) for i, j in upper_triangle(len(scores))]
    expr = squeezed(symmetric(len(scores), unevaluated(products, law).values))
    steps = (*mass.steps, _log_density_step(law), step("definition", INFORMATION, expr))
    return Result(expr, law.domain, mass.conditions, steps=steps)


_IDENTITY_RULES = {
    1: "the score has mean 0",
    2: "the second derivatives of the density integrate to 0",
}


def _score_products(
    law: Law, pairs: list[tuple[int, int]], curvatures: list[sp.Expr]
) -> Expectations:
    scores = scores_of(law)
    products = [(scores[i], scores[j]) for i, j in pairs]
    if law.normalize:
        found = expectations([*products, *((s,) for s in scores)], law)
        means = found.values[len(pairs) :]
        values = (
            value - means[i] * means[j] for value, (i, j) in zip(found.values, pairs, strict=False)
        )
        return replace(found, values=tuple(values))
    if not has_identities(law) or not all(v.integer for v in law.support.variables):
        return expectations(products, law)
    # For counts the curvature often leaves the smaller sum, as in the books.
    found = expectations([(curvature,) for curvature in curvatures], law)
    if not any(map(is_open, found.values)):
        return found
    squared = expectations(products, law)
    values = (
        min(pair, key=lambda v: (is_open(v), length(v)))
        for pair in zip(found.values, squared.values, strict=True)
    )
    return replace(squared, values=tuple(values), steps=found.steps + squared.steps)


def open_without_density(statistic: sp.Expr, law: Law, domain: Domain) -> NoClosedFormError:
    part = tidy(statistic, domain).as_independent(*law.support.symbols, as_Add=True)[1]
    return NoClosedFormError(
        f"E[{part}] does not follow from the log-likelihood, which may lack terms in "
        f"{', '.join(map(str, law.support.symbols))}. "
        "Declare the whole density with logpdf= or pdf=, and its support with over=."
    )
