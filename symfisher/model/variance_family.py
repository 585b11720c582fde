"""A scalar exponential family that is declared by its variance function."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import sympy as sp

from symfisher import check
from symfisher.algebra.scalar.conditions import narrowed
from symfisher.algebra.scalar.signs import sign_of
from symfisher.declare import Cumulant, Scope, read_scope
from symfisher.derive import exponential, variance_function
from symfisher.derive.pullback import Change
from symfisher.derive.special_values import at_values
from symfisher.errors import DeclarationError
from symfisher.model import changes
from symfisher.model.base import Source, checked
from symfisher.model.exponential import ExponentialFamily, with_statistic
from symfisher.model.formula import Formula
from symfisher.model.model import Model
from symfisher.model.origins import Claim, Declared
from symfisher.result import Declaration


@dataclass(frozen=True)
class _ByVariance(Declared):
    variance: sp.Expr = sp.S.One

    @cached_property
    def information(self) -> Claim:
        # The curvature of an unsolved integral is beyond the checker's finite differences.
        solved = not self.law.density.has(sp.Integral)
        reference = check.information_of(self.law) if solved else check.value_of(1 / self.variance)
        return Claim(variance_function.information(self.variance, self.law.domain), reference)


class VarianceFamily(ExponentialFamily):
    """Its parameter is the mean. That a law with this variance function exists is not tested."""

    def __init__(
        self,
        *,
        cumulant: Source = None,
        variance: Source = None,
        params: Source,
        given: Source = None,
    ) -> None:
        if cumulant is not None:
            raise DeclarationError("Pass exactly one of cumulant= and variance=.")
        scope = read_scope(params, given, sources=[variance])
        function = changes.scalar(scope, variance, "variance")
        if len(scope.params) > 1 or scope.domain.matrices:
            raise DeclarationError(
                "With variance=, params names the mean alone. Put the other symbols in given=."
            )
        self._declare(with_statistic(scope), function)

    def _declare(self, scope: Scope, variance: sp.Expr) -> Self:
        check.require_positive(variance, scope.domain)
        self._as_declared = scope
        if sign_of(variance, scope.domain) != 1:
            is_positive = sp.Gt(variance, 0, evaluate=False)
            scope = replace(scope, domain=narrowed(scope.domain, is_positive))
        self._scope, self._variance = scope, variance
        declaration = self._variance, scope.params[0], scope.domain
        self._link = variance_function.link(*declaration)
        self._in_mean = variance_function.cumulant_in_the_mean(*declaration)
        function = Cumulant(self._in_mean.expr, scope.params, scope.domain)
        self._origin = _ByVariance(
            exponential.canonical_law(function, scope.support, [self._link.expr]), variance=variance
        )
        return self

    def cumulant(self, name: Source = "s", *, in_the_mean: bool = False) -> Formula:
        """The cumulant function of the canonical parameter `name`, or its value at the mean.

        Like the canonical parameter, it is fixed only up to an added constant.
        """
        [mean] = self._scope.params
        if in_the_mean:
            reference = check.from_variance_function(self._variance, mean, "cumulant")
            about = self._about("cumulant function at the mean")
            return checked(Claim(self._in_mean, reference), self._scope, about)
        scope, s = self._scope.introduce(name, "name")
        inverse = variance_function.inverse_link(self._link, mean, s)
        result, constant = variance_function.cumulant(self._in_mean, inverse, mean, s)
        # The composition is right only if both of its parts pass their checks.
        self.inverse_mean()
        self.cumulant(in_the_mean=True)
        reference = check.substituted(
            check.value_of(self._in_mean.expr - constant), {mean: inverse.expr}
        )
        scope = replace(scope, domain=changes.without(scope.domain, [mean]), params=(s,))
        return checked(Claim(result, reference), scope, self._about("cumulant function"))

    def inverse_mean(self, name: Source = None) -> Formula:
        """The canonical link: the canonical parameter as a function of the mean."""
        family = self.by_mean(name)
        reference = check.from_variance_function(family._variance, family._scope.params[0], "link")
        about = family._about("canonical parameter")
        return checked(Claim(family._link, reference), family._scope, about)

    def variance_function(self, name: Source = None) -> Formula:
        """The variance as a function of the mean."""
        return self.by_mean(name).variance()

    def by_mean(self, name: Source = None) -> VarianceFamily:
        """This family, whose parameter is the mean already; `name` renames that."""
        [mean] = self._scope.params
        if name is None or str(name) == mean.name:
            return self
        limits = self._scope.domain.variable(mean)
        scope, new = self._scope.introduce(name, "name", lower=limits.lower, upper=limits.upper)
        scope = replace(scope, domain=changes.without(scope.domain, [mean]), params=(new,))
        return object.__new__(VarianceFamily)._declare(scope, self._variance.xreplace({mean: new}))

    def fix(self, /, *names: str | sp.Basic, **values: Source) -> Model:
        """The family in which known symbols take values."""
        model = copy(self)
        if self._scope.params[0].name not in values:
            # The sign is settled anew, as the old condition may be 0/0 at these values.
            model._scope = self._as_declared
        return ExponentialFamily.fix(model, *names, **values)

    def _declaration(self) -> Declaration:
        return (("variance function", self._variance),)

    def _changed(self, scope: Scope, change: Change) -> Model:
        """Giving a known symbol a value needs a new derivation: m**p has a logarithm at p = 1."""
        [mean] = self._scope.params
        if mean in change.values:
            return Model._of(scope, self._origin.changed(change))
        values, old = change.values_for(self._variance), self._scope.domain
        variance = at_values(self._variance, values, old, scope.domain, "variance function")
        return object.__new__(VarianceFamily)._declare(scope, variance)
