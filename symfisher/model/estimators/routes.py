"""The ways to the mean and the variance of an estimator, each with its numerical reference."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Protocol

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.polynomials import degree_of
from symfisher.check.references.estimators import moments
from symfisher.check.references.estimators.convolution import ByConvolution
from symfisher.declare import Law
from symfisher.derive import bounds
from symfisher.derive.estimators import polynomial, transforms
from symfisher.derive.estimators.delta import DeltaMethod, resting_on, where_linear, where_smooth
from symfisher.derive.estimators.transforms import NoExactRule
from symfisher.derive.shapes import as_matrix, symmetric, upper_triangle
from symfisher.model.claims import Claim
from symfisher.model.higher_order import corrections
from symfisher.model.sources.scalar.law import ScalarLaw, ScalarObservations, Submodel
from symfisher.result import Result


class Route(Protocol):
    """Each result is a matrix. For large n, `centre` is the limit and `shift` the term in 1/n."""

    @property
    def centre(self) -> Claim: ...

    @property
    def shift(self) -> Claim | None: ...

    @property
    def variance(self) -> Claim: ...

    @property
    def cut_short(self) -> DeltaMethod | None:
        """The expansion, if the mean lacks a term that may be as large as 1/n."""

    @property
    def has_slope(self) -> bool:
        """Whether an approximate variance comes from the linear term."""


@dataclass(frozen=True)
class Sampling:
    """`n` independent observations of a model. `domain` holds `n`."""

    source: ScalarObservations
    params: tuple[sp.Basic, ...]
    domain: Domain
    n: sp.Symbol

    @property
    def law(self) -> Law:
        return replace(self.source.law, domain=self.domain)

    def expect(self, statistic: sp.Basic) -> Result:
        return self.source.expectation(statistic, self.domain).result

    def covariance(self, statistic: sp.Basic) -> Result:
        return self.source.covariance_of(statistic, self.domain).result

    def bound(self, means: Result) -> Claim:
        """The Cramér-Rao bound for estimators with these means."""
        information, reference = self.source.information.result, self.source.information.reference
        params, targets = self.params, list(as_matrix(means.expr))
        information = resting_on(information.expr, self.domain, means, information)
        one = bounds.bound(information, params, targets, self.source.law.density)
        return Claim(
            replace(one, expr=as_matrix(one.expr) / self.n),
            check.bound_from(reference, params, targets, self.n),
        )

    def sampled(self, function: sp.Matrix, terms: Mapping[sp.Symbol, sp.Expr]) -> moments.Sampled:
        law = self.law
        seen = {} if law.recorded is None else {law.support.symbols[0]: law.recorded}
        recorded = tuple(term.xreplace(seen) for term in terms.values())
        return moments.Sampled(law, function, tuple(terms), recorded, self.n)


class Expanded:
    """The delta method, which is exact for a linear function."""

    def __init__(
        self, sampling: Sampling, function: sp.Matrix, terms: Mapping[sp.Symbol, sp.Expr]
    ) -> None:
        self._sampling, self._sampled = sampling, sampling.sampled(function, terms)
        self._expansion = DeltaMethod(
            function, terms, sampling.n, sampling.law, sampling.expect, sampling.covariance
        )
        linear = all(degree_of(entry, list(terms)) <= 1 for entry in function)
        self._exact = linear and not self._expansion.is_nested

    @cached_property
    def centre(self) -> Claim:
        return self._claim(self._expansion.limit, "limit")

    @cached_property
    def shift(self) -> Claim | None:
        found = None if self._exact else self._expansion.shift
        return None if found is None else self._claim(found, "shift")

    @property
    def cut_short(self) -> DeltaMethod | None:
        return self._expansion if not self._exact and self._expansion.is_cut_short else None

    @property
    def has_slope(self) -> bool:
        return self._expansion.order == 1

    @cached_property
    def variance(self) -> Claim:
        if self._exact:
            return self._claim(self._expansion.linear_variance, "variance")
        part = "variance" if self.has_slope else "bend"
        return self._claim(self._expansion.variance, part)

    def _claim(self, result: Result, part: str) -> Claim:
        return Claim(replace(result, exact=self._exact), self.reference(part))

    def reference(self, part: str) -> check.Reference:
        source, law, terms = self._sampling.source, self._sampled.law, self._sampled.terms
        if law.has_density or self._expansion.is_nested:
            means = tuple(check.expectation_of(law, term) for term in terms)
            covariance = check.covariance_of(law, sp.ImmutableMatrix(terms))
        else:  # the source may know more than its own log-likelihood shows
            means = tuple(source.expectation(term, law.domain).reference for term in terms)
            covariance = source.covariance_of(sp.ImmutableMatrix(terms), law.domain).reference
        return moments.Linearised(self._sampled, means, covariance, part)


@dataclass(frozen=True)
class Exact:
    """`means` gives the mean of each of some functions; `reference` takes `central`."""

    function: sp.ImmutableMatrix
    means: Callable[[Sequence[sp.Expr]], Result]
    reference: Callable[[bool], check.Reference]
    shift = None
    has_slope = True
    cut_short = None

    @cached_property
    def centre(self) -> Claim:
        return Claim(self.means(list(self.function)), self.reference(False))

    @cached_property
    def variance(self) -> Claim:
        column, first = self.function, self.centre.result
        second = self.means([column[i] * column[j] for i, j in upper_triangle(column.rows)])
        matrix = symmetric(column.rows, list(second.expr)) - first.expr * first.expr.T
        return Claim(resting_on(matrix, first.domain, first, second), self.reference(True))


@dataclass(frozen=True)
class FirstThatWorks:
    """An exact route, and the delta method for whatever it leaves open."""

    exact: Exact
    approximate: Expanded

    @cached_property
    def _for_mean(self) -> Route:
        return self.exact if _works(lambda: self.exact.centre) else self.approximate

    @property
    def centre(self) -> Claim:
        return self._for_mean.centre

    @property
    def shift(self) -> Claim | None:
        return self._for_mean.shift

    @property
    def cut_short(self) -> DeltaMethod | None:
        return self._for_mean.cut_short

    @property
    def has_slope(self) -> bool:
        return self._for_mean.has_slope

    @cached_property
    def variance(self) -> Claim:
        works = self._for_mean is self.exact and _works(lambda: self.exact.variance)
        return (self.exact if works else self.approximate).variance


def _works(attempt: Callable[[], Claim]) -> bool:
    with suppress(NoExactRule, TooLargeError):
        attempt()
        return True
    return False


def route_for(sampling: Sampling, function: sp.Matrix, terms: Mapping[sp.Symbol, sp.Expr]) -> Route:
    """The exact route if there is one, or else the delta method."""
    symbols, expanded = list(terms), Expanded(sampling, function, terms)
    degree = max(degree_of(entry, symbols) for entry in function)
    nested = sp.Tuple(*terms.values()).has(*symbols)
    if degree <= 1 or nested or not isinstance(sampling.source, ScalarLaw):
        return expanded
    if polynomial.is_tractable(list(function), symbols):
        means = partial(_polynomial_means, sampling, terms)
        reference = partial(_by_moments, sampling.sampled(function, terms), sampling.source)
        return FirstThatWorks(Exact(function, means, reference), expanded)
    with suppress(NoExactRule):
        one = transforms.of_one_mean(function, terms, sampling.law, sampling.expect)
        means = partial(_means_of_one_sum, sampling, one)
        reference = partial(_of_one_sum, sampling, one, expanded)
        return FirstThatWorks(Exact(one.function, means, reference), expanded)
    return expanded


def _polynomial_means(
    sampling: Sampling, terms: Mapping[sp.Symbol, sp.Expr], exprs: Sequence[sp.Expr]
) -> Result:
    if not polynomial.is_tractable(exprs, list(terms)):
        raise NoExactRule
    return polynomial.polynomial_means(exprs, terms, sampling.n, sampling.expect)


def _by_moments(
    sampled: moments.Sampled, source: ScalarObservations, central: bool
) -> check.Reference:
    """A submodel without a density has the moments of its parent, at the matching point."""
    if not isinstance(source, Submodel) or sp.Tuple(sampled.function, *sampled.terms).has(
        *source.change.values
    ):
        return moments.ByMoments(sampled, central)
    inherited = _by_moments(replace(sampled, law=source.parent.law), source.parent, central)
    return check.substituted(inherited, source.change.values)


def _means_of_one_sum(
    sampling: Sampling, one: transforms.OfOneMean, exprs: Sequence[sp.Expr]
) -> Result:
    return transforms.SumRules(one, sampling.law, sampling.n, sampling.expect).means(exprs)


def _of_one_sum(
    sampling: Sampling, one: transforms.OfOneMean, expanded: Expanded, central: bool
) -> check.Reference:
    law = sampling.law
    if not law.has_density or len(law.support.variables) > 1:
        limit, shift, variance = map(expanded.reference, ("limit", "shift", "variance"))
        return moments.InTheLimit(limit, shift, variance, sampling.n, central)
    return ByConvolution(sampling.sampled(one.function, {one.average: one.term}), central)


@dataclass(frozen=True)
class OfMaximum:
    """Functions of the parameters at a maximum of the likelihood that is only implicit."""

    sampling: Sampling
    targets: sp.ImmutableMatrix
    has_slope = True
    cut_short = None

    @cached_property
    def centre(self) -> Claim:
        information = self.sampling.source.information.result
        result = Result(self.targets, self.sampling.domain, information.conditions, exact=False)
        result = where_smooth(self.targets, self.sampling.params, result)
        return Claim(result, check.value_of(self.targets))

    @cached_property
    def shift(self) -> Claim | None:
        source = self.sampling.source
        scope = replace(source.scope, domain=self.sampling.domain)
        claim = corrections.bias(source, scope, list(self.targets), self.sampling.n)
        return replace(claim, result=replace(claim.result, expr=as_matrix(claim.result.expr)))

    @cached_property
    def variance(self) -> Claim:
        bound = self.sampling.bound(self.centre.result)
        return Claim(
            where_linear(self.targets, self.sampling.params, bound.result), bound.reference
        )
