"""Estimators in the sample means of vectors and matrices."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher import check
from symfisher.algebra.matrix.bindings import with_sizes
from symfisher.algebra.matrix.conditions import size_conditions, where_defined
from symfisher.algebra.matrix.definite import definite_sign
from symfisher.algebra.matrix.nodes import difference, inner
from symfisher.algebra.matrix.words import WordSum, hide_matrices
from symfisher.algebra.names import internal_name, unused_name
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.sets import MatrixSet
from symfisher.check.references import kernels
from symfisher.check.references.estimators.matrices import LocalMaximum
from symfisher.check.references.estimators.samples import SmallSample
from symfisher.declare import Scope
from symfisher.declare.statistics import MEANS, mean_of, read_statistic
from symfisher.derive.estimators.maximum import ImplicitEstimates
from symfisher.derive.estimators.smoothness import not_smooth
from symfisher.derive.matrix import maximum
from symfisher.derive.matrix.definitions import needed
from symfisher.derive.matrix.kernels.quantities import Likelihood, kernel_of
from symfisher.derive.matrix.statistics import Statistics
from symfisher.derive.shapes import label, renamed
from symfisher.errors import DeclarationError, NoClosedFormError, SymfisherError
from symfisher.model.claims import Claim, described
from symfisher.model.estimators.estimator import EfficientEstimator, Estimator, Kind, SamplingLaw
from symfisher.model.estimators.statistic import AtEstimate, Statistic, as_written
from symfisher.model.formulas.expression import formula
from symfisher.model.formulas.formula import Formula
from symfisher.model.higher_order import corrections
from symfisher.model.reading.arguments import Input, Targets, listed, parts_of, together
from symfisher.model.sources.matrix import moments
from symfisher.model.sources.matrix.base import MatrixSource
from symfisher.model.sources.matrix.form import InformationInWords
from symfisher.model.sources.matrix.state import State
from symfisher.result import About, Quantity, Result, step

_SAMPLE_SIZE = 6  # more than the rows of any matrix in a check, so that a square has full rank
_ONLY_OF_TARGET = "An implicit estimator in matrices has a bias and an error only about its target."


class _InMatrices(SamplingLaw):
    """What every estimator in a family of matrices shares."""

    def __init__(self, state: State, size: sp.Expr) -> None:
        super().__init__(state.scope, size)
        self._state = state

    @property
    @abstractmethod
    def _limits(self) -> tuple[sp.Basic, ...]:
        """What its parts tend to as the sample grows."""

    def bound(self) -> Formula:
        mean = self.mean()._claim.result
        return self._bound_for(parts_of(mean.expr) if mean.exact else self._limits)

    def efficiency(self) -> Formula:
        """For vectors and matrices it is the ratio of the traces."""
        bound, variance = self._bound_for(self._limits), self.variance()
        if any(part.is_Matrix for part in self._limits) or not self._limits[1:]:
            found = bound.trace() / variance.trace()
        else:
            ratios = {f"r{i}": bound[i, i] / variance[i, i] for i in range(len(self._limits))}
            found = formula(f"[{', '.join(ratios)}]", **ratios)
        return found._named(self.about(Quantity.EFFICIENCY))

    def _general(self, target: sp.Basic) -> tuple[sp.Basic, ...]:
        whole = self._state.bindings.to_symbols(target)
        return (whole,) if whole.is_Matrix and not self._limits[1:] else parts_of(whole)

    def _bound_for(
        self, means: tuple[sp.Basic, ...], quantity: Quantity = Quantity.BOUND
    ) -> Formula:
        claim = InformationInWords(self._state).bound(Targets(means), self.size, "vec")
        is_exact = quantity == Quantity.BOUND and self.mean().is_exact
        return self._checked(replace(claim, result=replace(claim.result, exact=is_exact)), quantity)

    def _checked(self, claim: Claim, quantity: Quantity) -> Formula:
        about = replace(self.about(quantity), of=with_sizes(together(self._limits)))
        return self._state.checked(claim, about)


class _OfMeans(_InMatrices):
    """An explicit function of the sample means of some statistics."""

    def __init__(self, function: moments.OfStatistics, size: sp.Expr) -> None:
        super().__init__(function.state, size)
        self._function = function

    @cached_property
    def _limits(self) -> tuple[sp.Basic, ...]:
        return self._smooth.limits

    def mean(self) -> Formula:
        return self._checked(self._smooth.mean(self.size), Quantity.MEAN)

    def variance(self) -> Formula:
        return self._checked(self._smooth.variance(self.size), Quantity.VARIANCE)

    def bias(self, target: sp.Basic) -> Formula:
        mean, targets, words = self.mean(), self._general(target), self._function.statistics.words
        result = mean._claim.result
        gaps = list(map(difference, self._general(result.expr), targets))
        sizes = size_conditions(sp.Tuple(*targets), result.domain)
        expr = together(list(map(words.normal, gaps)))
        steps = (*result.steps, step("less the target", label("b", expr), expr))
        conditions = tuple(dict.fromkeys((*result.conditions, *sizes)))
        claim = replace(
            mean._claim,
            result=replace(result, expr=expr, steps=steps, conditions=conditions),
            reference=check.same_as(replace(result, expr=together(gaps))),
        )
        about = replace(result.about, quantity=Quantity.BIAS)
        return Formula(claim.described(self.scope, about), self.scope.own_symbols, [mean])

    def mse(self, target: sp.Basic) -> Formula:
        error = self._smooth.less(self._general(target))
        return self._checked(error.mean_square(self.size), Quantity.MSE)

    def _checked(self, claim: Claim, quantity: Quantity) -> Formula:
        if self.size == 1 and not claim.result.exact:
            raise not_smooth("rests on a single observation")
        return super()._checked(claim, quantity)

    @cached_property
    def _smooth(self) -> moments.OfStatistics:
        """An expansion holds if the size enters each curved part as a mere factor."""
        function, n = self._function, self.size
        statistics = function.statistics
        for part in function.parts if n.is_Symbol else ():
            if part.has(n) and statistics.degree(part) > 1:
                whole = statistics.words.normal(inner(label(internal_name("weight"), part), part))
                plain, back = hide_matrices(whole)
                rate = statistics.words.tidy(plain.diff(n) / plain)
                if sp.Tuple(*back.values()).has(n) or rate.free_symbols - {n}:
                    raise not_smooth(f"has {n} elsewhere than in a factor of the whole")
        return function


class _OfMaximum(_InMatrices):
    """Functions of the parameters at a maximum of the likelihood that is only implicit."""

    def __init__(
        self, source: MatrixSource, scope: Scope, targets: sp.Basic, size: sp.Expr
    ) -> None:
        super().__init__(source.with_kernel(scope), size)
        self._source, self._targets = source, targets

    @property
    def _limits(self) -> tuple[sp.Basic, ...]:
        return parts_of(self._targets)

    def mean(self) -> Formula:
        conditions = self.variance()._claim.result.conditions
        result = self._state.provided(*conditions).family.result(together(self._limits))
        claim = self._state.claim(replace(result, exact=False), check.same_as(result))
        return self._checked(claim, Quantity.MEAN)

    def variance(self) -> Formula:
        return self._bound_for(self._limits, Quantity.VARIANCE)

    def bias(self, target: sp.Basic) -> Formula:
        self._require_own(target)
        claim = corrections.bias(self._source, self.scope, with_sizes(self._limits), self.size)
        return self._checked(claim, Quantity.BIAS)

    def mse(self, target: sp.Basic) -> Formula:
        self._require_own(target)
        return self._bound_for(self._limits, Quantity.MSE)

    def _require_own(self, target: sp.Basic) -> None:
        if self._general(target) != self._limits:
            raise NoClosedFormError(_ONLY_OF_TARGET)


def estimator(source: MatrixSource, expr: Input, scope: Scope, size: sp.Expr) -> Estimator:
    scope = source.with_observations(scope)
    if isinstance(expr, Statistic) and (estimate := expr._implicit):
        if (estimate.source.declaration, expr._scope.params) != (source.declaration, scope.params):
            raise NoClosedFormError("This estimator solves the score equations of another model.")
        return Estimator(expr, _OfMaximum(source, scope, estimate.target.expr, size))
    n = size if size.is_Symbol else sp.Symbol(unused_name("n", scope.symbols), positive=True)
    parts, conditions = list[sp.Basic](), list[sp.Basic]()
    for item in listed(expr):
        if not isinstance(item, Statistic):
            parts.append(read_statistic(item, scope, size, n).xreplace({n: size}))
            continue
        if item._implicit:
            raise NoClosedFormError("Ask mle() for the whole list of targets at once.")
        result = with_sizes(item._claim.result)
        parts += parts_of(result.expr)
        conditions += result.conditions
    known = {*scope.symbols, *with_sizes(source.state.family.domain.symbols)}
    if missing := sp.Tuple(*parts).free_symbols - known:
        raise DeclarationError(f"Declare {min(missing, key=str)} in given= here as well.")
    return _explicit(Estimator, source, together(parts), scope, size, tuple(conditions))


def efficient_estimator(source: MatrixSource, scope: Scope, size: sp.Expr) -> EfficientEstimator:
    """The candidates are the statistics, and what the score holds of the data alone."""
    scope = source.with_observations(scope)
    state, kept = source.with_kernel(scope), []
    whole = moments.sufficient(state)
    candidates = whole.statistics.terms
    if not state.family.is_full:
        candidates = tuple(dict.fromkeys((*candidates, *_of_data_alone(whole.statistics))))
    for term in with_sizes(candidates):
        with suppress(SymfisherError):
            law = _explicit(Estimator, source, mean_of(term), scope, size)._law
            bound = law.bound()._claim
            variance = replace(law.variance()._claim.result, conditions=bound.result.conditions)
            kept += [mean_of(term)] * check.quick(variance, bound.reference).ok
    if not kept:
        raise NoClosedFormError(
            f"No function of {', '.join(map(str, scope.params))} was found to have an efficient "
            "estimator. The maximum likelihood estimator attains the bound for large n; see mle()."
        )
    return _explicit(EfficientEstimator, source, together(kept), scope, size)


def _of_data_alone(statistics: Statistics) -> Iterator[sp.Basic]:
    """A lone estimate that is linear, or else the parts of the score that hold no parameter."""
    family, words = statistics.family, statistics.words
    if not family.params[1:] and (found := maximum.estimates(statistics)):
        (estimate,) = found.values()
        if statistics.degree(estimate) == 1:
            by_symbol = dict(zip(statistics.symbols, statistics.terms, strict=True))
            yield words.normal(estimate.xreplace(by_symbol))
            return
    score, observations = Likelihood(family).score(), kernel_of(family).support.symbols
    for part in map(words.normal, parts_of(score.unfolded(score.expr))):
        if part.is_Matrix:
            terms = [WordSum(part.shape, {w: sp.S.One}).expr for w in words.expand(part).terms]
        else:
            terms = [x for x in hide_matrices(part)[1].values() if not isinstance(x, MatrixElement)]
        for term in (x for x in terms if x.has(*observations)):
            with suppress(ZeroDivisionError):  # along a segment, it is taken at the base
                if not family.params[1:] and family.params[0].is_Symbol:
                    term = words.normal(term.xreplace({family.params[0]: sp.S.Zero}))
                yield from [] if term.has(*family.params) else [term]


def _explicit(
    kind: type[Kind],
    source: MatrixSource,
    statistic: sp.Basic,
    scope: Scope,
    size: sp.Expr,
    conditions: tuple[sp.Basic, ...] = (),
) -> Kind:
    """`conditions` are what the sample must meet."""
    found, needs = None, "each sample mean must be linear in"
    with suppress(NoClosedFormError):
        if size == 1:  # then a quadratic function of the observation has an exact variance too
            alone = statistic.replace(lambda node: node.func in MEANS, lambda call: call.args[0])
            whole = together([mean_of(part) for part in parts_of(alone)])
            found = moments.in_statistics(
                source.spellings(scope), whole, Statistics.of_sample, needs
            )
    found = found or moments.in_statistics(
        source.spellings(scope), statistic, Statistics.of_sample, needs
    )
    state, statistics = found.state, found.statistics
    if not sp.Tuple(*found.parts).has(*statistics.symbols):
        raise DeclarationError(f"{statistic} is constant: it does not depend on the data.")
    typed, conditions = state.bindings.to_symbols((statistic, conditions))
    conditions = tuple(dict.fromkeys((*conditions, *size_conditions(typed, state.family.domain))))
    about = About(Quantity.ESTIMATOR, size=size, declaration=source.declaration)
    result = described(Result(typed, state.family.domain, conditions), scope, about)
    means = dict(zip(statistics.symbols, map(mean_of, statistics.terms), strict=True))
    rewritten = together(found.parts).xreplace(means)
    written = as_written(result, rewritten, _sample(state, size), scope, size, state.bindings)
    return kind(written, _OfMeans(found, size))


def _sample(state: State, size: sp.Expr | None = None) -> SmallSample:
    """A statistic whose mean is definite is drawn so, as its sample mean must mostly be."""
    family = state.family
    kernel = kernel_of(family)
    means = {kernel.statistics[k]: family.mean[k] for k in kernel.observed}
    signs = {x: definite_sign(mean, family.words) for x, mean in means.items() if x.is_Matrix}
    matrices = (
        replace(m, within=MatrixSet.narrowest(True, signs[m.symbol]))
        if m.symmetric and signs.get(m.symbol)
        else m
        for m in kernel.support.matrices
    )
    return SmallSample(
        replace(kernel.support, matrices=tuple(matrices)), 1 if size == 1 else _SAMPLE_SIZE
    )


def at_maximum(
    source: MatrixSource, target: Result, scope: Scope, size: sp.Expr | None = None
) -> Statistic:
    """A function of the parameters, at their maximum likelihood estimate."""
    scope = source.with_observations(scope)
    state = source.with_kernel(scope).allow_for(target.expr)
    family, sample = state.family, _sample(state)
    target = described(state.bindings.to_symbols(target), scope)
    defined = (*target.conditions, *where_defined([target.expr], family.domain))
    target = replace(target, conditions=tuple(dict.fromkeys(defined)))
    statistics = Statistics.sufficient(family)
    if (solution := maximum.estimates(statistics)) is None:
        score = Likelihood(family).score()
        taken = [*scope.symbols, *family.symbols]
        values = {p: renamed(p, unused_name(f"{p.name}_hat", taken)) for p in family.params}
        zeros = (mean_of(x.xreplace(values)) for x in parts_of(score.unfolded(score.expr)))
        where = (ImplicitEstimates(tuple(values.values()), tuple(zeros)),)
        result = replace(target, where=where, conditions=replace_symbols(target.conditions, values))
        trial = state.claim(score, kernels.LogDerivative(state.declared))
    else:
        values, conditions = maximum.in_sample_means(solution, statistics, target)
        steps = (step("the score has sample mean 0", p, x) for p, x in values.items())
        result = replace(target, conditions=conditions, steps=(*target.steps, *steps))
        written = Result(
            sample.written_out(sp.Tuple(*map(values.get, family.params))),
            family.domain.without(family.params) + sample.domain,
            tuple(map(sample.written_out, conditions)),
        )
        trial = state.claim(written, LocalMaximum(state.declared, sample, family.params))
    expr = target.unfolded(target.expr).xreplace(values)
    result = replace(result, expr=expr, where=needed(result.where, expr, *result.conditions))
    estimate = AtEstimate(source, target, solution is None, at_maximum)
    return Statistic(result, trial, scope, sample, size, estimate)
