"""The score, the observed information and the Fisher information of a law."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symfisher.algebra.corners import nonzero
from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.calculus import derivative, jacobian, log_of, with_own_bound_symbols
from symfisher.algebra.scalar.conditions import narrow
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.linear import combinations_of
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.switches import ROUNDINGS, switches
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.declare import Law
from symfisher.derive.shapes import as_matrix, squeeze, symmetric, upper_triangle
from symfisher.errors import DeclarationError, NoClosedFormError, NotRegularError
from symfisher.expect import (
    Expectations,
    are_contradictory,
    by_identities,
    expectations,
    has_identities,
    unevaluated,
)
from symfisher.expect.totals import with_closed_integrals
from symfisher.result import Expectation, Result, Step, step

LOG_DENSITY, INFORMATION, MASS = sp.Symbol("ell"), sp.Symbol("I"), sp.Symbol("Z")


def is_open(expr: sp.Basic) -> bool:
    return bool(expr.has(sp.Integral, sp.Sum))


@lru_cache(maxsize=64)
def normalise(law: Law) -> tuple[Law, Result]:
    """Return the law with its missing constant, if that is closed, and the declared mass."""
    if not law.normalize:
        return law, Result(sp.S.One, law.domain)
    found = expectations([], law)
    if sp.false in found.conditions:
        raise DeclarationError(
            f"{law.density} has infinite mass, so it cannot be normalised. "
            "Check the support and the signs of the parameters."
        )
    mass = with_own_bound_symbols(tidy(found.mass, law.domain), (law.domain + law.support).symbols)
    steps = (*found.steps, step("normalising constant", MASS, mass))
    if not is_open(mass):
        law = replace(law, density=law.density / mass, normalize=False)
    return law, Result(mass, law.domain, found.conditions, steps=steps)


@lru_cache(maxsize=64)
def scores_of(law: Law) -> tuple[sp.Expr, ...]:
    """Return the scores of the density as it stands, so a kernel's are not centred."""
    density = law.density
    require_no_steps([density], law.params)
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


def require_no_steps(exprs: Sequence[sp.Expr], params: Sequence[sp.Basic]) -> None:
    """A derivative of 0 between the steps would pass for a lack of information."""
    whole = sp.Tuple(*exprs)
    for param in params:
        rounded = [f for f in whole.atoms(*ROUNDINGS) if f.has_free(param)]
        found = rounded or switches(whole, param)
        if rounded or (found and jacobian(exprs, [param]).is_zero_matrix):
            raise NotRegularError(
                f"Through {min(found, key=str)}, {param} acts in steps, so the Cramér-Rao theory "
                "does not apply. Use a smooth function"
                f"{f', or make {param} known with fix()' * (len(params) > 1)}."
            )


def score(declared: Law) -> Result:
    law, mass = normalise(declared)
    scores = sp.Matrix(scores_of(law))
    if law.normalize:
        scores -= sp.Matrix(expectations([(s,) for s in scores], law).values)
    return _pointwise(scores, law, mass, "score")


def observed_information(declared: Law) -> Result:
    law, mass = normalise(declared)
    curvature = -jacobian(scores_of(law), law.params)
    if law.normalize:
        means = expectations([(entry,) for entry in curvature], law).values
        curvature += as_matrix(information(declared).expr) - sp.Matrix(*curvature.shape, means)
    return _pointwise(curvature, law, mass, "observed information")


_POINTWISE = {
    "score": ("U", "score, the gradient of the log-density"),
    "observed information": ("J", "observed information, minus the second derivative"),
}


def _pointwise(matrix: sp.Matrix, law: Law, mass: Result, name: str) -> Result:
    domain = law.domain + law.support
    expr = squeeze(tidy(sp.ImmutableMatrix(matrix), domain))
    label, rule = _POINTWISE[name]
    steps = (
        *mass.steps,
        log_density_step(law),
        step(rule, sp.Symbol(label), expr, axes=law.params),
    )
    return Result(expr, domain, mass.conditions, steps=steps)


def log_density(density: sp.Expr, law: Law) -> sp.Expr:
    """Take the logarithm, split over the factors that are proved positive."""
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


def log_density_step(law: Law) -> Step:
    rule = "log-density" if law.has_density else "log-likelihood"
    rule += ", up to its constant" * law.normalize
    if law.recorded is not None:
        rule += ", with the mass beyond a limit spread over a stretch of length 1"
    return step(rule, LOG_DENSITY, log_density(law.density, law), law.domain + law.support)


def information(declared: Law) -> Result:
    """Return the information in one observation. The law must have been found regular."""
    law, mass = normalise(declared)
    scores, pairs = scores_of(law), upper_triangle(len(law.params))
    curvatures = [-derivative(scores[i], law.params[j]) for i, j in pairs]
    inside = law.domain + law.support
    bends = [-sp.Derivative(LOG_DENSITY, law.params[i], law.params[j]) for i, j in pairs]
    work: list[tuple[Step, ...]] = [()] * len(pairs)
    entries: list[sp.Expr | None] = [None] * len(pairs)
    conditions = mass.conditions

    def by_curvature(order: int) -> None:
        wanted = [n for n, entry in enumerate(entries) if entry is None or is_open(entry)]
        if wanted and has_identities(law):
            means = by_identities([curvatures[n] for n in wanted], scores, law, order)
            for n, mean in zip(wanted, means, strict=True):
                if mean is not None:
                    entries[n] = mean
                    via = Expectation(curvatures[n])
                    work[n] = (
                        step(_IDENTITY_RULES[order], Expectation(bends[n]), mean, inside, via=via),
                    )

    by_curvature(1)
    # The second order is quicker than any series or double integral.
    if is_early := len(law.params) < 4 and _trusts_curvature(law):
        by_curvature(2)
    wanted = [n for n, entry in enumerate(entries) if entry is None]
    if wanted and law.has_density:
        found = _score_products(law, [pairs[n] for n in wanted], [curvatures[n] for n in wanted])
        if sp.false in found.conditions:
            raise NotRegularError(
                "The information is infinite: the squared score has no finite mean for any "
                "declared value of the parameters, so the Cramér-Rao bound does not apply. "
                "For one parameter, chapman_robbins() needs no regularity."
            )
        conditions += found.conditions
        for place, n in enumerate(wanted):
            entries[n] = found.values[place]
            work[n] = tuple(s.with_left({_BEND: bends[n]}) for s in found.steps_for([place]))
    if not is_early:
        by_curvature(2)
    if None in entries:
        i, j = pairs[place := entries.index(None)]
        statistic = curvatures[place] if has_identities(law) else scores[i] * scores[j]
        raise open_without_density(statistic, law, inside)
    matrix = symmetric(len(scores), entries)
    if sp.Tuple(*curvatures).has(sp.Integral):
        matrix = with_closed_integrals(matrix, law.domain)
    if is_open(matrix):
        matrix = with_evident_rank(matrix, law)
    expr = squeeze(tidy(matrix, narrow(law.domain, *conditions)))
    steps = (*mass.steps, *_information_steps(law, work, expr))
    return Result(expr, law.domain, conditions, steps=steps)


def with_evident_rank(matrix: sp.Matrix, law: Law) -> sp.Matrix:
    """Open integrals hide that a score depends on the others, so its row is made from theirs."""
    scores, constants = scores_of(law), [sp.S.One] * law.normalize
    with suppress(TooLargeError):
        found = combinations_of(
            [*constants, *scores], scores, law.support.symbols, law.domain + law.support
        )
        shares = sp.Matrix(*matrix.shape, lambda i, j: (found[j] or [])[len(constants) + i])
        if shares != sp.eye(shares.rows):
            return sp.ImmutableMatrix(shares.T * matrix * shares)
    return matrix


def require_consistent(law: Law) -> None:
    """Refuse a log-likelihood whose scores cannot all have mean 0, and a variance besides."""
    scores, inside = scores_of(law), law.domain + law.support
    advice = "Add the terms in the parameters that it lacks, such as a normalising constant."
    for param, slope in zip(law.params, scores, strict=True):
        if sign_of(slope, inside) in (1, -1):
            raise DeclarationError(
                f"This log-likelihood belongs to no law: its score in {param}, {slope}, has one "
                f"sign, so it cannot have mean 0. {advice}"
            )
    if has_identities(law) and are_contradictory(scores, law):
        raise DeclarationError(
            "This log-likelihood belongs to no law: its scores cannot all have mean 0, and a "
            f"variance that equals the mean of minus its second derivative. {advice}"
        )


def _information_steps(law: Law, work: list[tuple[Step, ...]], expr: sp.Basic) -> list[Step]:
    """`work` holds the steps behind each entry."""
    slopes = {
        s: sp.Derivative(LOG_DENSITY, p) for p, s in zip(law.params, scores_of(law), strict=True)
    }
    steps = [log_density_step(law)]
    steps += [
        step("score", sp.Derivative(LOG_DENSITY, param), s, law.domain + law.support)
        for param, s in zip(law.params, scores_of(law), strict=True)
    ]
    used = [s.mapped(lambda t: t.with_left(slopes)) if s.then else s for part in work for s in part]
    steps += sorted(used, key=lambda s: s.rule not in _IDENTITY_RULES.values())
    rule = "information, the " + ("covariance" if expr.is_Matrix else "variance") + " of the score"
    if any(s.rule in (*_IDENTITY_RULES.values(), _BEND_RULE) for s in used):
        rule += ", which is also the mean of minus the second derivative"
    return [*steps, step(rule, INFORMATION, expr, axes=law.params)]


def information_as_integrals(declared: Law) -> Result:
    law, mass = normalise(declared)
    scores = as_matrix(score(declared).expr)
    products = [(scores[i], scores[j]) for i, j in upper_triangle(len(scores))]
    expr = squeeze(symmetric(len(scores), unevaluated(products, law).values))
    steps = (*mass.steps, *_information_steps(law, [], expr))
    return Result(expr, law.domain, mass.conditions, steps=steps)


_IDENTITY_RULES = {
    1: "second derivatives, averaged by using that the score has mean 0",
    2: "second derivatives, averaged by using that those of the density integrate to 0",
}
_LONGEST_CURVATURE = 1000  # a longer one is slow to try, and no likelier to close
_BEND, _BEND_RULE = sp.Symbol("bend"), "second derivatives"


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
        centring = found.steps_for(range(len(pairs), len(found.values)))
        return replace(found, values=tuple(values), shared_work=centring)
    if not has_identities(law):
        return expectations(products, law, of_scores=True)
    # The curvature often leaves less, and for counts it is what the books use.
    is_count = _is_count(law)
    is_bent_first = _trusts_curvature(law)
    found = (
        _mean_curvatures(law, curvatures)
        if is_bent_first
        else expectations(products, law, of_scores=True)
    )
    left = [n for n, value in enumerate(found.values) if is_open(value)]
    if not left and (is_count or not is_bent_first or sp.false not in found.conditions):
        return found
    if is_bent_first:
        found, other, left = (
            expectations(products, law, of_scores=True),
            found,
            list(range(len(pairs))),
        )
    else:
        if not (left := [n for n in left if length(curvatures[n]) <= _LONGEST_CURVATURE]):
            return found
        other = _mean_curvatures(law, [curvatures[n] for n in left])
    best, work = list(found.values), [found.steps_for([n]) for n in range(len(pairs))]
    for place, n in enumerate(left if sp.false not in other.conditions else ()):
        # An integral of squares is the better one to leave, since nothing cancels in it.
        bent, squared = other.values[place], best[n]
        if not is_open(bent) or (is_count and is_open(squared) and length(bent) <= length(squared)):
            best[n], work[n] = bent, other.steps_for([place])
    return replace(found, values=tuple(best), work=tuple(work), shared_work=())


def _is_count(law: Law) -> bool:
    return all(v.integer for v in law.support.variables)


def _trusts_curvature(law: Law) -> bool:
    """In several variables it is tried first, unless a singular point moves with a parameter.

    Around such a point the curvature can have a mean where the squared score has none.
    """
    if _is_count(law) or not law.support.variables[1:]:
        return _is_count(law)
    powers = (p for p in law.density.atoms(sp.Pow) if not (p.exp.is_Integer and p.exp > 0))
    singular = (node.args[0] for node in (*powers, *law.density.atoms(sp.log)))
    sums = (f for part in singular for f in sp.Mul.make_args(part) if f.is_Add)
    moving = (total for total in sums if total.has(*law.params) and total.has(*law.support.symbols))
    return not any(nonzero(total, law.domain + law.support) for total in moving)


def _mean_curvatures(law: Law, curvatures: list[sp.Expr]) -> Expectations:
    found, inside = (
        expectations([(c,) for c in curvatures], law, of_scores=True),
        law.domain + law.support,
    )
    work = (
        (step(_BEND_RULE, _BEND, curvature, inside), *found.steps_for([n]))
        for n, curvature in enumerate(curvatures)
    )
    return replace(found, work=tuple(work), shared_work=())


def open_without_density(statistic: sp.Expr, law: Law, domain: Domain) -> NoClosedFormError:
    part = tidy(statistic, domain).as_independent(*law.support.symbols, as_Add=True)[1] or statistic
    return NoClosedFormError(
        f"E[{part}] does not follow from the log-likelihood, which may lack terms in "
        f"{', '.join(map(str, law.support.symbols))}. "
        "Declare the whole density with logpdf= or pdf=, and its support with over=."
    )
