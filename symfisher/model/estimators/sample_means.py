"""The law of a function of sample means of scalars, exact or by the delta method."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import sympy as sp

from symfisher import check, present
from symfisher.algebra.corners import necessary, nonzero
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.conditions import positive, where_real
from symfisher.algebra.scalar.polynomials import is_rational_in
from symfisher.algebra.scalar.tidy import is_zero, tidy
from symfisher.check.references.combinators import Combined
from symfisher.declare import Scope
from symfisher.derive.estimators.delta import resting_on
from symfisher.derive.shapes import as_matrix, squeeze
from symfisher.errors import DeclarationError, NoClosedFormError
from symfisher.model.claims import Claim
from symfisher.model.estimators.estimator import SamplingLaw
from symfisher.model.estimators.routes import FirstThatWorks, Route, Sampling
from symfisher.model.formulas.formula import Formula, checked
from symfisher.result import Alias, Quantity, Result, step

LARGEST_WRITTEN_OUT = 40


class OfSampleMeans(SamplingLaw):
    """An approximate result keeps only its leading terms, so each is made from its parts."""

    def __init__(
        self, statistic: Result, route: Route, sampling: Sampling, scope: Scope, size: sp.Expr
    ) -> None:
        super().__init__(scope, size)
        self._statistic, self._route, self.sampling = statistic, route, sampling

    def mean(self) -> Formula:
        return self._formula(self._with_leading_term(self._mean), Quantity.MEAN, "E")

    def bias(self, target: sp.Basic) -> Formula:
        wanted = as_matrix(target)
        claim = _combined(lambda mean: mean - wanted, self._mean)
        return self._formula(self._with_leading_term(_about(claim, wanted)), Quantity.BIAS, "b")

    def variance(self) -> Formula:
        return self._formula(self._route.variance, Quantity.VARIANCE, "Var")

    def mse(self, target: sp.Basic) -> Formula:
        route, wanted = self._route, as_matrix(target)

        def error(variance: sp.Matrix, *means: sp.Matrix) -> sp.Matrix:
            gap = sum(means, -wanted)
            return variance + gap * gap.T

        # Beside a linear term's variance, the square of a bias of the order 1/n is negligible.
        consistent = all(
            is_zero(e, self.sampling.domain) for e in route.centre.result.expr - wanted
        )
        shifts = [] if (consistent and route.has_slope) or route.shift is None else [route.shift]
        claim = _combined(error, route.variance, route.centre, *shifts)
        return self._formula(_about(claim, wanted), Quantity.MSE, "MSE")

    def bound(self) -> Formula:
        return self._formula(self._bound_for(self._centre(self._route)), Quantity.BOUND, "B_n")

    def efficiency(self) -> Formula:
        def ratios(bound: sp.Matrix, variance: sp.Matrix) -> sp.Matrix:
            return sp.Matrix([bound[i, i] / variance[i, i] for i in range(bound.rows)])

        route = self._route
        if isinstance(route, FirstThatWorks) and not route.variance.result.exact:
            route = route.approximate  # a leading term is set beside a leading term
        claim = _combined(ratios, self._bound_for(self._centre(route)), route.variance)
        return self._formula(claim, Quantity.EFFICIENCY, "efficiency")

    @cached_property
    def _mean(self) -> Claim:
        centre, shift = self._route.centre, self._route.shift
        if shift is None:
            return centre
        terms = (
            Claim(replace(c.result, expr=_tidied(c.result)), c.reference) for c in (centre, shift)
        )
        return _combined(lambda a, b: a + b, *terms)

    def _with_leading_term(self, claim: Claim) -> Claim:
        """Without what the omitted terms can change. 0 would only say that nothing was computed."""
        if (expansion := self._route.cut_short) is None:
            return claim
        n, domain = self.sampling.n, claim.result.valid_domain
        kept = expansion.settled(claim.result.expr)
        needed = [c for entry in tidy(kept, domain) for c in nonzero(entry, domain)]
        if sp.false in needed:
            raise NoClosedFormError(
                f"No rule gives the leading term of this as {n} grows: the terms that the delta "
                "method omits may be as large as those that it keeps. "
                "Pass a Python function of the sample to simulate() instead."
            )
        dropped = claim.result.unfolded(claim.result.expr - kept)
        less = _combined(lambda mean: mean - dropped, claim)
        conditions = (*less.result.conditions, *needed)
        return Claim(replace(less.result, expr=kept, conditions=conditions), less.reference)

    def _centre(self, route: Route) -> Claim:
        """What a bound is for. Without a slope, a power of n can lift the shift above the limit."""
        is_lifted = route.cut_short and route.cut_short.function.has(self.sampling.n)
        if is_lifted and not route.variance.result.exact and not route.has_slope:
            return self._with_leading_term(self._mean)
        return route.centre

    def _bound_for(self, mean: Claim) -> Claim:
        centre = replace(mean.result, expr=tidy(mean.result.expr, mean.result.valid_domain))
        self._formula(
            Claim(centre, mean.reference), Quantity.MEAN, "E"
        )  # the bound's reference starts from it
        return self.sampling.bound(centre)

    def _formula(self, claim: Claim, quantity: Quantity, name: str) -> Formula:
        result, reference, n = claim.result, claim.reference, self.sampling.n
        conditions = necessary((*result.conditions, *self._defined), self.sampling.domain)
        result = replace(result, domain=self.sampling.domain, conditions=conditions)
        if result.exact or quantity != Quantity.MEAN:  # an expansion stays in its two terms
            result = replace(result, expr=_tidied(result))
        rule = quantity + ("" if result.exact else f", by the expansion for large {n}")
        last = step(rule, sp.Symbol(name), squeeze(result.expr))
        result = self._at_size(replace(result, steps=(*result.steps, last)), quantity)
        if not self.size.is_Symbol:
            reference = check.substituted(reference, {n: self.size})
        about = replace(
            self._statistic.about,
            quantity=quantity,
            subject=Quantity.ESTIMATOR,
            of=self._statistic.expr,
            size=self.size,
        )
        named = [symbol for definition in result.where for symbol in definition.meanings]
        where = result.where if sp.Tuple(result.expr, *result.conditions).has(*named) else ()
        result = replace(result, expr=squeeze(result.expr), where=where)
        return checked(Claim(result, reference), self.scope, about)

    @cached_property
    def _defined(self) -> list[sp.Basic]:
        """The sample must be large enough for a divisor such as n - 1, and each factor real."""
        n, domain = self.sampling.n, self.sampling.domain
        powers = self._statistic.expr.atoms(sp.Pow)
        divisors = (p.base for p in powers if p.exp.is_negative and p.base.free_symbols)
        own = [d.xreplace({self.size: n}) for d in divisors if d.free_symbols == {self.size}]
        large = [positive(d if d.xreplace({n: sp.Float(1e9)}) > 0 else -d, domain) for d in own]
        written = self._statistic.expr.xreplace({self.size: n} if self.size.is_Symbol else {})
        return [*large, *where_real(sp.Tuple(*as_matrix(written)), domain)]

    def _at_size(self, result: Result, quantity: Quantity) -> Result:
        """The result for the user's own sample size: a name, a number or an expression."""
        n, size, domain = self.sampling.n, self.size, self.scope.domain
        conditions = necessary([replace_symbols(c, {n: size}) for c in result.conditions], domain)
        if sp.false in conditions:
            needed = " and ".join(present.text_of(c) for c in result.conditions if c.has(n))
            raise NoClosedFormError(
                f"The {quantity} of this estimator is finite only for {needed}, and here {n} is "
                f"{size}. Take a larger sample."
            )
        shown = {n: size} if size.is_Symbol else {}
        steps = tuple(s.substituted(shown) for s in result.steps)
        result = replace(result, domain=domain, conditions=conditions, steps=steps)
        plain = all(is_rational_in(entry, n) for entry in result.expr)
        if size.is_number and size > LARGEST_WRITTEN_OUT and not plain:
            # A power or a gamma function of a large number would be written out in all its digits.
            # Arithmetic on the float keeps only its own precision, and the variance cancels.
            named = Alias(n, sp.Float(size, 20 + 2 * len(str(size))))
            return replace(result, where=(named, *result.where))
        where = (d.substituted({n: size}) if isinstance(d, Alias) else d for d in result.where)
        result = replace(result, expr=result.expr.xreplace({n: size}), where=tuple(where))
        return result if size.is_Symbol else replace(result, expr=_tidied(result))


def _tidied(result: Result) -> sp.ImmutableMatrix:
    """Entries in named parts stay as they are, since multiplying those out helps nobody."""
    matrix = as_matrix(result.expr)
    named = [d.symbol for d in result.where if isinstance(d, Alias)]
    domain = result.valid_domain
    return matrix.applyfunc(lambda e: e if e.has(*named) else tidy(e, domain))


def _about(claim: Claim, target: sp.Matrix) -> Claim:
    """The claim where its target is real."""
    result = claim.result
    if sp.false in (real := where_real(sp.Tuple(*target), result.valid_domain)):
        raise DeclarationError("The target is not real for any parameters at which this holds.")
    return Claim(replace(result, conditions=(*result.conditions, *real)), claim.reference)


def _combined(function: Callable[..., sp.Matrix], *claims: Claim) -> Claim:
    """The same function of some results and of their references."""
    results: Sequence[Result] = [claim.result for claim in claims]
    expr = sp.ImmutableMatrix(function(*(result.expr for result in results)))
    unknowns = [sp.ImmutableMatrix(*r.expr.shape, lambda *_: sp.Dummy()) for r in results]
    parts = tuple(zip(unknowns, (claim.reference for claim in claims), strict=True))
    reference = Combined(sp.ImmutableMatrix(function(*unknowns)), parts)
    return Claim(resting_on(expr, results[0].domain, *results), reference)
