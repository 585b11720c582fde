"""Exponential families, declared by a cumulant function or by a variance function."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.conditions import narrowed
from symfisher.declare import Cumulant, Scope, read_cumulant, read_scope
from symfisher.derive import exponential
from symfisher.derive.convexity import where_convex
from symfisher.derive.pullback import Change
from symfisher.derive.shapes import as_matrix, unused_name
from symfisher.errors import DeclarationError
from symfisher.model.base import Source, checked
from symfisher.model.formula import Formula
from symfisher.model.model import Model
from symfisher.model.origins import Claim, Declared, ImplicitMean
from symfisher.result import About, Result


class ExponentialFamily(Model):
    """The laws exp(s·x - cumulant(s)) times a base measure, in the canonical parameter s.

    The observation x is the sufficient statistic; for several parameters it is x1, x2, ...
    With `variance=`, a function of the mean that `params` names, the parameter is that mean.

    >>> ExponentialFamily(cumulant="-log(-s)", params="s < 0").variance_function().expr
    m**2
    """

    _cumulant: Cumulant
    _canonical: Scope

    def __new__(cls, **declaration: Any) -> ExponentialFamily:
        """The declaration chooses the subclass, which has to be imported late."""
        cumulant, params = declaration.get("cumulant"), declaration.get("params")
        if cls is ExponentialFamily and declaration.get("variance") is not None:
            from symfisher.model.variance_family import VarianceFamily

            return object.__new__(VarianceFamily)
        if cls is ExponentialFamily and cumulant is not None and params is not None:
            scope = read_scope(params, declaration.get("given"), sources=[cumulant])
            if scope.domain.matrices:
                from symfisher.matrix import MatrixFamily

                return object.__new__(MatrixFamily)
        return object.__new__(cls)

    def __init__(
        self,
        *,
        cumulant: Source = None,
        variance: Source = None,
        params: Source,
        given: Source = None,
    ) -> None:
        if cumulant is None:
            raise DeclarationError("Pass exactly one of cumulant= and variance=.")
        declared, scope = read_cumulant(cumulant, params, given)
        check.require_convex(declared)
        convex = where_convex(declared.function, declared.params, declared.domain)
        self._cumulant = replace(declared, domain=narrowed(declared.domain, *convex))
        scope = replace(scope, domain=narrowed(scope.domain, *convex))
        self._scope = self._canonical = with_statistic(scope)
        self._origin = Declared(exponential.canonical_law(self._cumulant, self._scope.support))

    def cumulant(self) -> Formula:
        """The cumulant function, in the canonical parameter."""
        function, domain = self._cumulant.function, self._cumulant.domain
        claim = Claim(Result(function, domain), check.value_of(function))
        return checked(claim, self._canonical, self._about_family("cumulant function"))

    def covariance(self) -> Formula:
        """The covariance of the sufficient statistic, in this model's own parameters."""
        return self.variance()

    def inverse_mean(self, name: Source = "m") -> Formula:
        """The canonical parameter as a function of the mean, which is m, or m1, m2, ..."""
        scope, inverse = self._in_the_mean(name)
        claim = Claim(inverse, check.in_the_mean(self._cumulant, scope.params, "canonical"))
        return checked(claim, scope, self._about_family("canonical parameter"))

    def variance_function(self, name: Source = "m") -> Formula:
        """The covariance of the sufficient statistic as a function of its mean."""
        scope, inverse = self._in_the_mean(name)
        claim = self._variance_function(scope, inverse)
        return checked(claim, scope, self._about_family("variance function"))

    def by_mean(self, name: Source = "m") -> ExponentialFamily:
        """The same family with its mean as the parameter."""
        scope, inverse = self._in_the_mean(name)
        cumulant = self._cumulant
        canonical = Declared(exponential.canonical_law(cumulant, self._canonical.support))
        if inverse.where:
            variance = self._variance_function(scope, inverse)
            information = Claim(
                exponential.information_in_the_mean(variance.result),
                check.in_the_mean(cumulant, scope.params, "information"),
            )
            means = sp.ImmutableMatrix(scope.params)
            return self._alike(scope, ImplicitMean(means, canonical.law, information, variance))
        values = dict(zip(cumulant.params, as_matrix(inverse.expr), strict=True))
        return self._alike(
            scope, canonical.changed(Change(cumulant.params, values, scope.params, scope.domain))
        )

    def _about_family(self, quantity: str) -> About:
        """For what does not depend on this model's own parameters."""
        return About(quantity, declaration=(("cumulant function", self._cumulant.function),))

    def _variance_function(self, scope: Scope, inverse: Result) -> Claim:
        result = exponential.variance_function(self._cumulant, inverse)
        return Claim(result, check.in_the_mean(self._cumulant, scope.params, "variance"))

    def _in_the_mean(self, name: Source) -> tuple[Scope, Result]:
        scope, size = self._canonical, len(self._cumulant.params)
        names = (
            list(name)
            if isinstance(name, list | tuple)
            else [name]
            if size == 1
            else _numbered(str(name), size)
        )
        if len(names) != size:
            raise DeclarationError(f"name= takes one name, or a list of {size}.")
        means = []
        for one, (lower, upper) in zip(names, exponential.mean_ranges(self._cumulant), strict=True):
            scope, symbol = scope.introduce(one, "name", lower=lower, upper=upper)
            means.append(scope.domain.variable(symbol))
        inverse = exponential.inverse_mean(self._cumulant, means)
        return replace(scope, domain=inverse.domain, params=tuple(m.symbol for m in means)), inverse

    def _alike(self, scope: Scope, origin: Any) -> ExponentialFamily:
        family = ExponentialFamily._of(scope, origin)
        family._cumulant, family._canonical = self._cumulant, self._canonical
        return family

    def _changed(self, scope: Scope, change: Change) -> Model:
        """Still this family, if the change keeps its dimension and its known symbols."""
        if len(change.params) == len(change.old_params) and set(change.values) <= set(
            change.old_params
        ):
            return self._alike(scope, self._origin.changed(change))
        return super()._changed(scope, change)


def with_statistic(scope: Scope) -> Scope:
    """The scope with the sufficient statistic as its observation."""
    names = [unused_name(name, scope.symbols) for name in _numbered("x", len(scope.params))]
    return replace(scope, support=Domain(tuple(Variable(sp.Symbol(n, real=True)) for n in names)))


def _numbered(stem: str, count: int) -> list[str]:
    return [stem] if count == 1 else [f"{stem}{i + 1}" for i in range(count)]
