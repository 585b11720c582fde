"""The estimators that a source has: those that the user writes, and those that are found."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Variable
from symfisher.algebra.names import unused_name
from symfisher.algebra.scalar.calculus import jacobian
from symfisher.algebra.scalar.linear import solve_linear
from symfisher.algebra.scalar.tidy import is_zero, length, tidy
from symfisher.check.references.estimators.samples import SmallSample
from symfisher.declare import Scope, names
from symfisher.declare.sources import free_names, readable_trees
from symfisher.declare.statistics import mean, read_statistic
from symfisher.derive.estimators.averages import Averages, parts
from symfisher.derive.estimators.delta import where_linear
from symfisher.derive.estimators.efficient import efficient_statistics
from symfisher.derive.matrix.definitions import needed
from symfisher.derive.shapes import as_matrix, squeeze
from symfisher.errors import DeclarationError, NoClosedFormError
from symfisher.model.claims import Claim, described
from symfisher.model.estimators import matrices
from symfisher.model.estimators.asymptotic import AsymptoticNormal
from symfisher.model.estimators.estimator import EfficientEstimator, Estimator, Kind
from symfisher.model.estimators.routes import OfMaximum, Sampling, route_for
from symfisher.model.estimators.sample_means import OfSampleMeans
from symfisher.model.estimators.statistic import AtEstimate, Statistic, as_written, at_maximum
from symfisher.model.formulas.formula import Formula, checked
from symfisher.model.reading.arguments import Input, Targets, column_of, sample_size
from symfisher.model.sources.base import HasLine, Source
from symfisher.model.sources.matrix.base import MatrixSource
from symfisher.model.sources.scalar.law import ScalarLaw, ScalarObservations
from symfisher.result import About, Quantity, Result


def estimator(whole: Source, expr: Input, weight: Input, scope: Scope, size: sp.Expr) -> Estimator:
    """A first argument that can only be a weight is taken for one."""
    if expr is not None and weight is not None:
        raise DeclarationError("Pass either an expression or weight=, not both.")
    if size.is_integer is False:
        raise DeclarationError(f"n is the number of observations, so it cannot be {size}.")
    for line in whole.abilities(HasLine):
        if not _is_of_data(expr, whole.ability(MatrixSource, "estimator").with_observations(scope)):
            return line.estimator(weight if expr is None else expr, scope, size)
    if family := _in_matrices(whole, expr):
        if expr is None:
            raise _needs_expression(family.with_observations(scope))
        return matrices.estimator(family, expr, scope, size)
    source = _identical(whole.ability(ScalarObservations, "estimator"), "estimator()")
    scope = replace(scope, support=source.scope.support)
    if _is_weight(expr, scope):
        expr, weight = None, expr
    if isinstance(expr, Statistic) and expr._implicit is not None:
        return _implicit(source, expr, expr._implicit, scope, size)
    if expr is None:
        statistic = _projection(source, weight, scope.including(weight or []))
    else:
        statistic = read_statistic(expr, scope, size, _sampling(source, scope, size).n)
    return _explicit(Estimator, source, statistic, scope, size)


def efficient_estimator(whole: Source, n: Input) -> EfficientEstimator:
    if family := _in_matrices(whole):
        return matrices.efficient_estimator(family, *sample_size(family.scope, n))
    source = whole.ability(ScalarLaw, "efficient_estimator")
    scope, size = sample_size(source.scope, n)
    information = _identical(source, "efficient_estimator()").information
    scores = as_matrix(checked(source.score(), scope)._result.expr)
    terms = efficient_statistics(list(scores), source.law)
    statistic = squeeze(sp.Matrix([mean(_completed(source, term)) for term in terms]))
    found = _explicit(EfficientEstimator, source, statistic, scope, size)
    targets = list(as_matrix(found.target._result.expr))
    bound = check.bound_from(information.reference, scope.params, targets, size)
    checked(Claim(found.variance()._result, bound), scope)  # it does attain the bound
    return found


def mle(source: Source, targets: Targets, scope: Scope) -> Statistic:
    about = About(Quantity.MLE, targets.shown, declaration=source.declaration)
    return _at_maximum(source, Result(targets.shown, scope.domain, about=about), scope, "mle")


def _at_maximum(
    whole: Source, target: Result, scope: Scope, method: str, size: sp.Expr | None = None
) -> Statistic:
    if family := _in_matrices(whole):
        return matrices.at_maximum(family, target, scope, size)
    source = whole.ability(ScalarLaw, method)
    return at_maximum(source, target, replace(scope, support=source.scope.support), size)


def _in_matrices(whole: Source, expr: Input = None) -> MatrixSource | None:
    """A small vector is taken by its entries, unless the estimator is written in the whole."""
    for family in whole.abilities(MatrixSource):
        entries = next(whole.abilities(ScalarObservations), None)
        if entries is None:
            return family
        if isinstance(expr, Statistic):
            return family if expr._scope.support.matrices else None
        is_whole = _is_of_data(expr, family.scope) and not _is_of_data(expr, entries.scope)
        return family if is_whole else None
    return None


def asymptotic_distribution(
    source: Source, of: str, targets: Targets, scope: Scope, size: sp.Expr
) -> AsymptoticNormal:
    if of not in ("mle", "posterior"):
        raise DeclarationError(f'of= is "mle" or "posterior", not {of!r}.')
    bound, aims = source.information_in(scope).bound(targets, size, "vec"), targets.shown
    subject = Quantity.MLE if of == "mle" else Quantity.POSTERIOR
    about = About(Quantity.VARIANCE, aims, size, source.declaration, subject=subject)
    spread = replace(bound.result, exact=False, about=about)
    if not aims.has(sp.MatrixSymbol):
        scalars = [param for param in scope.params if not param.is_Matrix]
        spread = where_linear(as_matrix(aims), scalars, spread)
    variance = checked(replace(bound, result=spread), scope)
    about = replace(about, quantity=Quantity.MEAN)
    general = bound.bindings.to_symbols(aims) if bound.bindings else aims
    where = needed(spread.where, *spread.conditions)
    centre = Result(general, spread.domain, spread.conditions, where, exact=False, about=about)
    if of == "mle":
        limit = Claim.as_stated(centre, bound.bindings)
        return AsymptoticNormal(of, aims, checked(limit, scope), variance)
    for law in source.abilities(ScalarLaw):
        _identical(law, "The posterior")
    spread = replace(spread, expr=spread.unfolded(spread.expr), where=())
    parts = (
        _at_maximum(source, x, scope, "asymptotic_distribution", size) for x in (centre, spread)
    )
    return AsymptoticNormal(of, aims, *parts)


Observed = TypeVar("Observed", bound=ScalarObservations)


def _identical(source: Observed, what: str) -> Observed:
    if source.law.index is not None:
        raise NoClosedFormError(
            f"{what} needs draws from one law, and this model has an index. "
            "Use mle(), crlb() or simulate(), or declare it without the index."
        )
    return source


def _explicit(
    kind: type[Kind], source: ScalarObservations, statistic: sp.Basic, scope: Scope, size: sp.Expr
) -> Kind:
    sampling = _sampling(source, scope, size)
    averages = Averages(sampling.domain, scope.support)
    function = as_matrix(averages.read(statistic, [sampling.n]))
    if not (terms := averages.used_in(function)):
        raise DeclarationError(f"{statistic} is constant: it does not depend on the data.")
    both = sp.Tuple(statistic, averages.written(function))
    statistic, rewritten = both.xreplace({sampling.n: size})
    about = About(Quantity.ESTIMATOR, size=size, declaration=source.declaration)
    result = described(Result(statistic, scope.domain), scope, about)
    written = as_written(result, rewritten, SmallSample(source.law.support, 3), scope, size)
    route = route_for(sampling, function, terms)
    return kind(written, OfSampleMeans(result, route, sampling, scope, size))


def _implicit(
    source: ScalarObservations,
    statistic: Formula,
    estimate: AtEstimate,
    scope: Scope,
    size: sp.Expr,
) -> Estimator:
    if not isinstance(estimate.source, ScalarLaw) or estimate.source.law != source.law:
        raise NoClosedFormError(
            "This estimator solves the score equations of another model. Only one that is "
            "explicit in sample means can be studied under a different model."
        )
    if missing := estimate.target.expr.free_symbols - set(scope.symbols):
        raise DeclarationError(f"Declare {min(missing, key=str)} in given= here as well.")
    sampling = _sampling(source, scope, size)
    route = OfMaximum(sampling, as_matrix(estimate.target.expr))
    return Estimator(statistic, OfSampleMeans(statistic._result, route, sampling, scope, size))


def _sampling(source: ScalarObservations, scope: Scope, size: sp.Expr) -> Sampling:
    """Derivations treat n as any positive real, so that they state n > 1 where they need it."""
    n = sp.Symbol(size.name if size.is_Symbol else unused_name("n", scope.symbols), positive=True)
    domain = scope.domain.without([size] if size.is_Symbol else [])
    return Sampling(source, scope.params, domain.extended(Variable(n, sp.S.Zero)), n)


def _projection(source: ScalarObservations, weight: Input, scope: Scope) -> sp.Expr:
    observed, theta = sp.ImmutableMatrix(scope.support.symbols), scope.params[0]
    line = as_matrix(source.expectation(squeeze(observed), scope.domain).result.expr)
    direction = tidy(jacobian(line, [theta]), scope.domain)
    if len(scope.params) > 1 or direction.has(theta) or direction.is_zero_matrix:
        raise _needs_expression(scope)
    base = tidy(line - theta * direction, scope.domain)
    chosen = column_of(scope, weight, "weight") if weight is not None else None
    chosen = _default_weight(source, direction) if chosen is None else chosen
    if len(chosen) != len(direction) or is_zero(direction.dot(chosen), scope.domain):
        raise DeclarationError(
            f"The weight needs one entry for each of {', '.join(map(str, observed))}, and "
            f"must not be orthogonal to the direction {list(direction)}."
        )
    if chosen.has(theta):
        raise DeclarationError(f"The weight cannot use the unknown {theta}. Give it a value.")
    return (observed.applyfunc(mean) - base).dot(chosen) / direction.dot(chosen)


def _needs_expression(scope: Scope) -> DeclarationError:
    return DeclarationError(
        f'Give the estimator in sample means, as in estimator("mean({scope.support.symbols[0]})"). '
        "It can be left out only where the mean is linear in one parameter, as in "
        "by_mean().segment()."
    )


def _completed(source: ScalarObservations, term: sp.Expr) -> sp.Expr:
    """Less a known constant, if that is shorter: (x - mu)^2 rather than x^2 - 2*mu*x."""
    scope = source.scope
    expected = source.expectation(term, scope.domain).result.expr
    known = parts(expected, scope.params, scope.params).get(sp.S.One, sp.S.Zero)
    return min(term, tidy(term - known, scope.domain + scope.support), key=length)


def _default_weight(source: ScalarObservations, direction: sp.Matrix) -> sp.Matrix:
    """V⁻¹A, if it points the same way all along the line."""
    scope = source.scope
    variance = source.covariance_of(sp.ImmutableMatrix(scope.support.symbols), scope.domain)
    best = solve_linear(as_matrix(variance.result.expr), direction, scope.domain)
    if best is None or variance.result.where:
        return direction
    best = tidy(sp.ImmutableMatrix(best / best.dot(direction)), scope.domain)
    return direction if best.has(*scope.params) else best


def _is_of_data(source: Input, scope: Scope) -> bool:
    if isinstance(source, Formula):
        return isinstance(source, Statistic)
    observed = [x.name for x in scope.support.symbols]
    mentioned = (name for tree in readable_trees(source) for name in free_names(tree))
    return any(names.find(name, observed) for name in mentioned)


def _is_weight(source: Input, scope: Scope) -> bool:
    """Whether it is a vector that is free of the observations."""
    if source is None or _is_of_data(source, scope):
        return False
    with suppress(DeclarationError):  # what is no weight is read, and refused, as an estimator
        return bool(scope.read(source, "weight").is_Matrix)
    return False
