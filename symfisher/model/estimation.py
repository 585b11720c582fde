"""The questions about estimators that a model answers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, reduce
from typing import TypeVar

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Variable
from symfisher.algebra.scalar.calculus import jacobian
from symfisher.algebra.scalar.linear import solve_linear
from symfisher.algebra.scalar.tidy import is_zero, length, tidy
from symfisher.declare import Law, Scope, names
from symfisher.declare.sources import free_names, readable_trees
from symfisher.declare.statistics import mean, read_statistic
from symfisher.derive import likelihood
from symfisher.derive.estimators.averages import Averages, parts
from symfisher.derive.estimators.delta import where_linear
from symfisher.derive.estimators.efficient import efficient_statistics
from symfisher.derive.estimators.maximum import Maximum, by_rows
from symfisher.derive.shapes import as_matrix, squeezed, unused_name
from symfisher.errors import DeclarationError, NoClosedFormError, NotRegularError
from symfisher.model.base import ModelBase, Source, checked, described, sample_size
from symfisher.model.bounding import _column as column_of
from symfisher.model.changes import without
from symfisher.model.estimator import EfficientEstimator, Estimator
from symfisher.model.estimator_limit import AsymptoticNormal
from symfisher.model.estimator_routes import OfMaximum, Sampling, route_for
from symfisher.model.estimator_statistic import Statistic, as_written, at_maximum
from symfisher.model.origins import Claim
from symfisher.result import Alias, Result

Kind = TypeVar("Kind", bound=Estimator)


class Estimating(ModelBase):
    _bound: Callable[..., Claim]

    def estimator(
        self, expr: Source = None, n: Source = "n", *, given: Source = None, weight: Source = None
    ) -> Estimator:
        """An estimator from `n` observations, written in sample means such as `mean(x^2)`.

        Without `expr`, for a model whose mean is theta*A + B, it is the projection
        <mean(x) - B, weight>/<A, weight>. The default is the efficient weight, or else A.

        >>> from symfisher import Model
        >>> model = Model(pdf="lam*exp(-lam*x)", over="x > 0", params="lam > 0")
        >>> model.estimator("1/mean(x)").bias("lam")
        lam/(n - 1)
        """
        if expr is not None and weight is not None:
            raise DeclarationError("Pass either an expression or weight=, not both.")
        self._require_identical("estimator()")
        scope, size = sample_size(self._scope.with_given(given), n)
        if hasattr(self, "_line") and _is_free_of_data(expr, scope):
            expr, weight = None, expr
        if isinstance(expr, Statistic) and expr._implicit is not None:
            return self._implicit_estimator(expr, scope, size)
        if expr is None:
            statistic = self._projection(weight, scope.including(weight or []))
        else:
            statistic = read_statistic(expr, scope, size, self._sampling(scope, size).n)
        return self._estimator(Estimator, statistic, scope, size)

    def efficient_estimator(self, n: Source = "n") -> EfficientEstimator:
        """The estimators T = u·score + v, which attain their bound; `.target` is their mean."""
        self._require_identical("efficient_estimator()")
        scope, size = sample_size(self._scope, n)
        information = self._origin.information
        scores = as_matrix(checked(self._origin.score(), scope)._result.expr)
        terms = efficient_statistics(list(scores), self._origin.law)
        statistic = squeezed(sp.Matrix([mean(self._completed(term)) for term in terms]))
        found = self._estimator(EfficientEstimator, statistic, scope, size)
        targets = list(as_matrix(found.target._result.expr))
        bound = check.bound_from(information.reference, scope.params, targets, size)
        checked(Claim(found.variance()._result, bound), scope)  # it does attain the bound
        return found

    def mle(self, target: Source = None, *, given: Source = None) -> Statistic:
        """The maximum likelihood estimator of `target`, by default of all the parameters.

        It is written in sample means. What has no closed form is defined in `where`, by equations.
        """
        scope = self._scope.with_given(given, [] if target is None else [target])
        targets = self._targets(target, scope)
        about = self._about("maximum likelihood estimator", targets)
        return self._at_maximum(Result(targets, scope.domain, about=about), scope)

    def asymptotic_distribution(
        self, of: str = "mle", target: Source = None, n: Source = "n", *, given: Source = None
    ) -> AsymptoticNormal:
        """The normal law that the "mle" of `target`, or its "posterior", approaches for large n."""
        if of not in ("mle", "posterior"):
            raise DeclarationError(f'of= is "mle" or "posterior", not {of!r}.')
        scope = self._scope.with_given(given, [] if target is None else [target])
        scope, size = sample_size(scope, n)
        targets = self._targets(target, scope)
        one, reference = self._bound(as_matrix(targets), scope)
        one = where_linear(as_matrix(targets), scope.params, one)
        subject = "maximum likelihood estimator" if of == "mle" else "posterior"
        about = self._about(f"variance of the {subject}", targets, size)
        spread = replace(one, expr=one.expr / size, exact=False, about=about)
        variance = checked(Claim(spread, check.scaled(reference, 1 / size)), scope)
        about = replace(about, quantity=f"mean of the {subject}")
        centre = Result(targets, scope.domain, one.conditions, exact=False, about=about)
        if of == "mle":
            limit = checked(Claim(centre, check.value_of(targets)), scope)
            return AsymptoticNormal(of, targets, limit, variance)
        self._require_identical("The posterior")
        at_mle = (self._at_maximum(result, scope, size) for result in (centre, _unfolded(spread)))
        return AsymptoticNormal(of, targets, *at_mle)

    def _targets(self, source: Source, scope: Scope) -> sp.Basic:
        if scope.domain.matrices:
            raise NoClosedFormError(
                "This is derived for scalar parameters only. For a matrix, crlb() gives the "
                "covariance in large samples, and by_mean().segment(...).estimator() an estimator."
            )
        return squeezed(column_of(scope, source, "target"))

    def _estimator(
        self, kind: type[Kind], statistic: sp.Basic, scope: Scope, size: sp.Expr
    ) -> Kind:
        sampling = self._sampling(scope, size)
        averages = Averages(sampling.domain, scope.support)
        function = as_matrix(averages.read(statistic, [sampling.n]))
        if not (terms := averages.used_in(function)):
            raise DeclarationError(f"{statistic} is constant: it does not depend on the data.")
        law = replace(self._origin.law, domain=scope.domain)
        both = sp.Tuple(statistic, averages.written(function))
        statistic, rewritten = both.xreplace({sampling.n: size})
        result = described(
            Result(statistic, scope.domain), scope, self._about("estimator", size=size)
        )
        written = as_written(result, rewritten, law, scope, size)
        return kind(written, route_for(sampling, function, terms), sampling, scope, size)

    def _implicit_estimator(self, statistic: Statistic, scope: Scope, size: sp.Expr) -> Estimator:
        implicit = statistic._implicit
        assert implicit is not None
        if implicit.model._origin.law != self._origin.law:
            raise NoClosedFormError(
                "This estimator solves the score equations of another model. Only one that is "
                "explicit in sample means can be studied under a different model."
            )
        if missing := implicit.target.expr.free_symbols - set(scope.symbols):
            raise DeclarationError(f"Declare {min(missing, key=str)} in given= here as well.")
        sampling = self._sampling(scope, size)
        route = OfMaximum(sampling, as_matrix(implicit.target.expr))
        return Estimator(statistic, route, sampling, scope, size)

    def _sampling(self, scope: Scope, size: sp.Expr) -> Sampling:
        """Derivations treat n as any positive real, so that they state n > 1 where they need it."""
        if size.is_integer is False:
            raise DeclarationError(f"n is the number of observations, so it cannot be {size}.")
        name = size.name if size.is_Symbol else unused_name("n", scope.symbols)
        n = sp.Symbol(name, positive=True)
        domain = without(scope.domain, [size] if size.is_Symbol else [])
        return Sampling(self._origin, scope.params, domain.extended(Variable(n, sp.S.Zero)), n)

    def _projection(self, weight: Source, scope: Scope) -> sp.Expr:
        observed, theta = sp.ImmutableMatrix(scope.support.symbols), scope.params[0]
        line = as_matrix(self._origin.expectation(squeezed(observed), scope.domain).result.expr)
        direction = tidy(jacobian(line, [theta]), scope.domain)
        if len(scope.params) > 1 or direction.has(theta) or direction.is_zero_matrix:
            raise DeclarationError(
                'Give the estimator in sample means, as in estimator("mean(x)"). It can be left '
                "out only where the mean is linear in one parameter, as in by_mean().segment()."
            )
        base = tidy(line - theta * direction, scope.domain)
        chosen = column_of(scope, weight, "weight") if weight is not None else None
        chosen = self._default_weight(direction) if chosen is None else chosen
        if len(chosen) != len(direction) or is_zero(direction.dot(chosen), scope.domain):
            raise DeclarationError(
                f"The weight needs one entry for each of {', '.join(map(str, observed))}, and "
                f"must not be orthogonal to the direction {list(direction)}."
            )
        if chosen.has(theta):
            raise DeclarationError(f"The weight cannot use the unknown {theta}. Give it a value.")
        return (observed.applyfunc(mean) - base).dot(chosen) / direction.dot(chosen)

    def _completed(self, term: sp.Expr) -> sp.Expr:
        """Less a known constant, if that is shorter: (x - mu)^2 rather than x^2 - 2*mu*x."""
        scope = self._scope
        expected = self._origin.expectation(term, scope.domain).result.expr
        known = parts(expected, scope.params, scope.params).get(sp.S.One, sp.S.Zero)
        return min(term, tidy(term - known, scope.domain + scope.support), key=length)

    def _default_weight(self, direction: sp.Matrix) -> sp.Matrix:
        """V⁻¹A, if it points the same way all along the line."""
        scope = self._scope
        variance = self._origin.covariance(sp.ImmutableMatrix(scope.support.symbols), scope.domain)
        best = solve_linear(as_matrix(variance.result.expr), direction, scope.domain)
        if best is None or variance.result.where:
            return direction
        best = tidy(sp.ImmutableMatrix(best / best.dot(direction)), scope.domain)
        return direction if best.has(*scope.params) else best

    def _require_identical(self, what: str) -> None:
        if self._origin.law.index is not None:
            raise NoClosedFormError(
                f"{what} needs observations with one law, and these vary with the index. "
                "Use mle(), crlb() or simulate() instead."
            )

    @cached_property
    def _maximum(self) -> tuple[Law, Maximum]:
        try:
            check.require_regular(self._origin.law)
        except NotRegularError as error:
            raise NotRegularError(
                f"The score equation is not the way to this maximum likelihood estimator. {error}"
            ) from None
        log_likelihood = self._origin.log_likelihood
        law = by_rows(likelihood.normalised(self._origin.law)[0])
        return law, Maximum(law, log_likelihood, likelihood.scores_of(law))

    def _at_maximum(self, target: Result, scope: Scope, size: sp.Expr | None = None) -> Statistic:
        law, maximum = self._maximum
        if scope.index is not None:
            scope = replace(
                scope, domain=without(scope.domain, law.support.symbols), support=law.support
            )
            target = replace(target, domain=scope.domain)
        return at_maximum(self, law, maximum, described(target, scope, None), scope, size)


def _is_free_of_data(source: Source, scope: Scope) -> bool:
    """A segment's first argument is its weight, unless it is a function of the observations."""
    observed = [x.name for x in scope.support.symbols]
    if source is None or isinstance(source, Statistic):
        return False
    mentioned = (name for tree in readable_trees(source) for name in free_names(tree))
    return not any(names.find(name, observed) for name in mentioned)


def _unfolded(result: Result) -> Result:
    """The result with its named parts written out."""
    names = [{d.symbol: d.expr} for d in reversed(result.where) if isinstance(d, Alias)]
    return replace(
        result, expr=reduce(lambda e, name: e.xreplace(name), names, result.expr), where=()
    )
