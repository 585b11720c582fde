"""The delta method: a smooth function of sample means, expanded about their expectations."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import sympy as sp

from symfisher.algebra.corners import necessary, nonzero
from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.calculus import (
    derivative,
    jacobian,
    substitute,
    with_own_bound_symbols,
)
from symfisher.algebra.scalar.linear import independent_columns
from symfisher.algebra.scalar.polynomials import as_linear
from symfisher.algebra.scalar.signs import holds
from symfisher.algebra.scalar.switches import JUMPS
from symfisher.algebra.scalar.tidy import is_zero, tidy
from symfisher.declare import Law
from symfisher.derive.estimators.polynomial import Expect
from symfisher.derive.estimators.smoothness import Neighbourhood, not_smooth, singular_gaps
from symfisher.derive.shapes import as_matrix
from symfisher.errors import NoClosedFormError
from symfisher.result import Result


def resting_on(expr: sp.Basic, domain: Domain, *sources: Result) -> Result:
    """Return a result that rests on these others, and so has their conditions, names and steps."""
    return Result(
        expr,
        domain,
        necessary([c for source in sources for c in source.conditions], domain),
        tuple(dict.fromkeys(d for source in sources for d in source.where)),
        tuple(dict.fromkeys(s for source in sources for s in source.steps)),
        all(source.exact for source in sources),
    )


@dataclass(frozen=True)
class DeltaMethod:
    """`function` is a column in the symbols of `terms`, each of which stands for a sample mean."""

    function: sp.ImmutableMatrix
    terms: Mapping[sp.Symbol, sp.Expr]
    n: sp.Symbol
    law: Law
    expect: Expect
    covariance: Expect

    @property
    def is_nested(self) -> bool:
        return bool(self._inner)

    @cached_property
    def _inner(self) -> list[sp.Symbol]:
        """The means that stand inside others."""
        return [symbol for symbol in self.terms if sp.Tuple(*self.terms.values()).has(symbol)]

    def _inner_mean(self, statistic: sp.Expr) -> Result:
        """A mean that is fit to stand inside another, even if it is an open integral."""
        found = self.expect(statistic)
        if not self.is_nested:
            return found
        return replace(found, expr=with_own_bound_symbols(found.expr, self.law.support.symbols))

    @cached_property
    def _means(self) -> Result:
        values: dict[sp.Symbol, sp.Expr] = {}
        found = []
        for symbol, term in self.terms.items():
            if any(jump.has(*self.terms) for jump in term.atoms(*JUMPS)):
                raise not_smooth("jumps with a mean that stands inside another")
            found.append(self._inner_mean(term.xreplace(values)))
            values[symbol] = found[-1].expr
        return resting_on(sp.ImmutableMatrix(list(values.values())), self.law.domain, *found)

    @cached_property
    def _values(self) -> dict[sp.Symbol, sp.Expr]:
        return dict(zip(self.terms, self._means.expr, strict=True))

    @cached_property
    def _near(self) -> Neighbourhood:
        return Neighbourhood(self._values, self.n, self._means.valid_domain)

    @cached_property
    def _centre(self) -> Result:
        """The expectations, where the estimator is smooth about them."""
        if not (self.is_nested or self._slopes.has(*self.terms) or self.function.has(*JUMPS)):
            return self._means
        if sp.Tuple(*self.terms.values()).has(self.n):
            raise not_smooth(f"has {self.n} inside a mean, which need not settle as {self.n} grows")
        if any(self._slopes[i, :].is_zero_matrix for i in self._moving):
            raise not_smooth("only jumps with the means, and is not smooth")
        smooth = self._near.where_smooth([*self.function, *self.terms.values()])
        return _under(self._means, [*smooth, *self._off_atoms()], "has a corner")

    @cached_property
    def _moving(self) -> list[int]:
        """The entries that depend on the data."""
        return [i for i, entry in enumerate(self.function) if entry.has(*self.terms)]

    def _off_atoms(self) -> Iterator[sp.Basic]:
        """A corner that moves with an inner mean must not settle on a value that a count takes."""
        counts = [v.symbol for v in self.law.support.variables if v.integer]
        inside = self._means.valid_domain + self.law.support
        nodes = sp.postorder_traversal(sp.Tuple(*self.terms.values()))
        for gap in (gap for node in nodes for gap in singular_gaps(node, inside)):
            moves = gap.has(*self.terms) and gap.has(*counts)
            if moves and nonzero(gap := gap.xreplace(self._values), inside):
                if len(counts) > 1 or not (line := as_linear(gap, counts[0])):
                    raise not_smooth("may have a corner at a value that the observation takes")
                yield sp.Ne(sp.Mod(line[1], 1), 0, evaluate=False)

    def _at_centre(self, matrix: sp.Matrix) -> sp.ImmutableMatrix:
        domain = self._centre.valid_domain
        value = tidy(sp.ImmutableMatrix(substitute(matrix, self._values)), domain)
        outside = value.xreplace({total: sp.Dummy() for total in value.atoms(sp.Integral, sp.Sum)})
        if outside.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I) or matrix.has(sp.Derivative, sp.Subs):
            raise not_smooth("is not real and smooth where the means equal their expectations")
        return value

    @cached_property
    def _spread(self) -> Result:
        """The covariance of the terms, which the inner means pass on to the outer ones."""
        influences: dict[sp.Symbol, sp.Expr] = {}
        found = [self._centre]
        for symbol, term in self.terms.items():
            influence = term.xreplace(self._values)
            for inner in [inner for inner in influences if term.has(inner)]:
                found.append(self._inner_mean(derivative(term, inner).xreplace(self._values)))
                influence += found[-1].expr * influences[inner]
            influences[symbol] = influence
        spread = self.covariance(sp.ImmutableMatrix(list(influences.values())))
        return resting_on(as_matrix(spread.expr), self.law.domain, *found, spread)

    @cached_property
    def _slopes(self) -> sp.ImmutableMatrix:
        return jacobian(self.function, list(self.terms))

    @cached_property
    def _hessians(self) -> list[sp.ImmutableMatrix]:
        return [jacobian(row, list(self.terms)) for row in self._slopes.tolist()]

    @cached_property
    def _bends(self) -> list[sp.ImmutableMatrix]:
        """H Σ for each entry, where H is its Hessian."""
        return [self._at_centre(hessian) * self._spread.expr for hessian in self._hessians]

    @cached_property
    def limit(self) -> Result:
        return replace(self._centre, expr=self._at_centre(self.function))

    @cached_property
    def shift(self) -> Result | None:
        """The term in 1/n of the mean, or None if no rule gives it."""
        shifts = sp.Matrix([bend.trace() / 2 for bend in self._bends])
        try:
            biases = [self._bias_of_mean(term) for term in self.terms.values()]
        except NoClosedFormError:
            return None
        shifts += self._at_centre(self._slopes) * sp.Matrix([bias.expr for bias in biases])
        return resting_on(
            sp.ImmutableMatrix(shifts / self.n), self.law.domain, self._spread, *biases
        )

    @cached_property
    def _omitted(self) -> list[sp.Expr | None]:
        """For each entry, the power of 1/n that its mean lacks, if that may be as large as 1/n.

        The terms after the shift are of the order 1/n^2, times the power of n that lifts them.
        """
        after = 1 if self.shift is None else 2
        # Inner means bend even a linear function of the outer ones.
        slopes = self._slopes.tolist() if self.is_nested else self._hessians
        orders = (self._near.lift(entries) + after for entries in slopes)
        return [None if self._near.growth.is_smaller(o, sp.S.One) else o for o in orders]

    @property
    def is_cut_short(self) -> bool:
        return any(order is not None for order in self._omitted)

    def settled(self, means: sp.Matrix) -> sp.ImmutableMatrix:
        """Return the terms of an expanded mean or bias that the omitted ones cannot change."""
        pairs = zip(means, self._omitted, strict=True)
        return sp.ImmutableMatrix(
            [m if o is None else self._near.terms_above(m, o) for m, o in pairs]
        )

    def _bias_of_mean(self, term: sp.Expr) -> Result:
        """n times the bias of the sample mean of a term, which comes from the means inside it."""
        places = {s: place for place, s in enumerate(self.terms) if term.has(s)}
        if not places:
            return Result(sp.S.Zero, self.law.domain)
        if any(self.terms[inner].has(*self.terms) for inner in places):
            raise NoClosedFormError("The means are nested more than once.")
        bend = sum(
            term.diff(a, b) * self._spread.expr[places[a], places[b]] / 2
            for a, b in product(places, repeat=2)
        )
        # Each observation is also part of the inner means.
        own = sum(derivative(term, inner) * (self.terms[inner] - inner) for inner in places)
        whole = sp.S(bend + own).xreplace(self._values)
        found = self.expect(whole.replace(sp.DiracDelta, lambda *_: sp.S.Zero))
        corners = (self._at_corner(whole, delta) for delta in whole.atoms(sp.DiracDelta))
        return replace(found, expr=sum(corners, found.expr))

    def _at_corner(self, statistic: sp.Expr, delta: sp.Expr) -> sp.Expr:
        """What a Dirac delta adds to the mean: its weight, times the density where it stands."""
        law, domain = self.law, self._spread.valid_domain
        if all(variable.integer for variable in law.support.variables):
            return sp.S.Zero
        x, *others = law.support.symbols
        is_plain = law.has_density and not (others or law.normalize or law.recorded)
        if is_plain and (line := as_linear(delta.args[0], x)):
            at, mark = {x: line[1]}, sp.Dummy()
            weight = statistic.xreplace({delta: mark}).diff(mark)
            value = (weight * law.density).xreplace(at) / abs(line[0])
            is_inside = all(holds(c.xreplace(at), domain) for c in law.support.conditions)
            if is_inside and not value.has(sp.nan, sp.zoo, sp.DiracDelta):
                return value
        raise NoClosedFormError("The density at a corner is not known.")

    @cached_property
    def linear_variance(self) -> Result:
        slopes = self._at_centre(self._slopes)
        return replace(self._spread, expr=slopes * self._spread.expr * slopes.T / self.n)

    @cached_property
    def order(self) -> int:
        """This is 1, or 2 where the linear term vanishes."""
        domain = self._spread.valid_domain
        return 2 if all(is_zero(entry, domain) for entry in self.linear_variance.expr) else 1

    @cached_property
    def variance(self) -> Result:
        """The leading term, where it does not vanish."""
        part = f" in its highest power of {self.n}" if self.function.has(self.n) else ""
        if self.order == 1:
            sloped = [c for i in self._moving for c in self._sloped(self._slopes[i, :])]
            return _under(self.linear_variance, sloped, f"has no slope{part}")
        matrix = sp.ImmutableMatrix([[(a * b).trace() for a in self._bends] for b in self._bends])
        bends = (self._hessians[i] * self._spread.expr for i in self._moving)
        curved = [c for bend in bends for c in self._near.where_nonzero((bend * bend).trace())]
        found = replace(self._spread, expr=matrix / (2 * self.n**2))
        fault = f"has no slope or curvature{part}"
        return _under(found, [sp.false] if self.is_nested else curved, fault)

    def _sloped(self, slopes: sp.Matrix) -> list[sp.Basic]:
        """Where the linear term has a variance. With a definite covariance one slope is enough."""
        spread, domain = self._spread.expr, self._spread.valid_domain
        if not (self.is_nested or slopes.has(self.n) or _has_counts(spread)):
            is_definite = len(independent_columns(spread, domain)) == spread.rows
            if is_definite and not all(nonzero(s, domain) for s in self._at_centre(slopes)):
                return []
        return self._near.where_nonzero((slopes * spread * slopes.T)[0])


def where_smooth(targets: sp.Matrix, params: Sequence[sp.Basic], result: Result) -> Result:
    """Return the result, where these functions of the estimated parameters are smooth."""
    estimates = {param: sp.Dummy(real=True) for param in params}
    centre = {estimate: param for param, estimate in estimates.items()}
    near = Neighbourhood(centre, sp.Dummy(positive=True), result.valid_domain)
    return _under(result, [*near.where_smooth(list(targets.xreplace(estimates)))], "has a corner")


def where_linear(targets: sp.Matrix, params: Sequence[sp.Basic], result: Result) -> Result:
    """Return the result, where each target is smooth and has a slope."""
    result = where_smooth(targets, params, result)
    domain, sloped = result.valid_domain, []
    for slopes in tidy(jacobian(targets, params), domain).tolist():
        moving = [slope for slope in slopes if slope != 0]
        if moving and all(nonzero(slope, domain) for slope in moving):
            sloped += nonzero(tidy(sum(slope**2 for slope in moving), domain), domain)
    return _under(result, sloped, "has no slope")


def _has_counts(expr: sp.Basic) -> bool:
    """At its lowest value a count can make terms equal, as x^2 = x for one trial."""
    return any(symbol.is_integer for symbol in expr.free_symbols)


def _under(result: Result, conditions: list[sp.Basic], fault: str) -> Result:
    if sp.false in (found := necessary([*result.conditions, *conditions], result.domain)):
        raise not_smooth(f"{fault} where the means equal their expectations")
    return replace(result, conditions=found)
