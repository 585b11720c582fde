"""Exponential families whose parameters include matrices or vectors."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symfisher.algebra.matrix.bindings import Bindings, Requirement
from symfisher.algebra.matrix.blocks import layout_for
from symfisher.check.references import matrices as references
from symfisher.declare import read_cumulant
from symfisher.derive.matrix import means
from symfisher.derive.matrix.family import mean_times_canonical
from symfisher.derive.matrix.ranks import rank_conditions
from symfisher.errors import DeclarationError, SingularInformationError
from symfisher.matrix.changes import same_shapes
from symfisher.matrix.formula import MatrixFormula
from symfisher.matrix.model import MatrixModel, covariance_of
from symfisher.matrix.state import State, convex_family
from symfisher.model import ExponentialFamily
from symfisher.model.base import Source
from symfisher.result import About


class MatrixFamily(MatrixModel, ExponentialFamily):
    """The laws exp(<s, X> - cumulant(s)) times a base measure, where <s, X> = tr(sᵀ X).

    >>> wishart = MatrixFamily(cumulant="-p*logdet(-s)", params="s in -PD(d)", given="p > 0")
    >>> wishart.variance_function()
    kron(m, m)/p
    """

    def __init__(
        self,
        *,
        cumulant: Source = None,
        variance: Source = None,
        params: Source,
        given: Source = None,
    ) -> None:
        if cumulant is None or variance is not None:
            raise DeclarationError("A family of matrices is declared by cumulant= alone.")
        declared, scope = read_cumulant(cumulant, params, given)
        for matrix in scope.domain.matrices:
            if matrix.symbol in scope.params and matrix.within == "Simplex":
                raise DeclarationError(
                    f"A canonical parameter ranges over an open set, so {matrix.symbol} cannot "
                    "lie in a simplex."
                )
        if unused := [param for param in scope.params if not declared.function.has(param)]:
            raise DeclarationError(
                f"The cumulant does not depend on {unused[0]}. Drop it from params=."
            )
        bindings = Bindings().admitting(declared.function)
        self._state = State(scope, convex_family(bindings.general(declared)), bindings)

    def cumulant(self) -> MatrixFormula:
        """The cumulant function, in the canonical parameter."""
        state = self._state.canonical()
        function = state.family.cumulant.function
        return state.formula(
            state.family.result(function), references.Same(function), About("cumulant function")
        )

    def inverse_mean(self, name: Source = "m") -> MatrixFormula:
        """The canonical parameter as a function of the mean; a tuple if it has several parts."""
        state = self._by_mean(name)
        shown, stable = means.inverse_mean(self._state.canonical().family, state.family)
        reference = references.InverseMean(state.declared)
        about = About("canonical parameter")
        better = (
            None if shown.where == stable.where else lambda: state.formula(stable, reference, about)
        )
        return state.formula(shown, reference, about, computed_as=better)

    def variance_function(self, name: Source = "m", *, coordinates: str = "vec") -> MatrixFormula:
        """The covariance as a function of the mean, in the short form on symmetric directions."""
        return covariance_of(
            self._by_mean(name), layout_for(coordinates, "short", "dual vech"), "variance function"
        )

    def by_mean(self, name: Source = "m") -> MatrixFamily:
        """The same family with its mean as the parameter: `name`, or `name`1, `name`2, ..."""
        return MatrixFamily._holding(self._by_mean(name))

    def mean_times_canonical(self) -> MatrixFormula:
        """<m, ψ(m)> in the canonical parameter. Segments have a "logdet" form if it is constant."""
        state = self._state.canonical()
        result = state.family.result(mean_times_canonical(state.family.cumulant))
        return state.formula(
            result,
            references.Pairing(state.declared),
            About("inner product of the mean and the canonical parameter"),
        )

    def existing_when(self, condition: sp.Basic, complaint: str, *parts: sp.Basic) -> MatrixFamily:
        """The family with a condition for its law to exist; `{}` in the complaint is each part."""
        return MatrixFamily._holding(
            self._state.requiring(Requirement(condition, complaint, parts))
        )

    def of_outer_products(self, scale: sp.Expr) -> MatrixFamily:
        """The family whose data are vectors x, with the sufficient statistic scale * x xᵀ."""
        return MatrixFamily._holding(replace(self._state, square_scale=scale))

    def _by_mean(self, name: Source) -> State:
        state = self._state.canonical()
        count, scope = len(state.family.params), state.scope
        chosen = (
            list(name)
            if isinstance(name, list | tuple)
            else [name]
            if count == 1
            else [f"{name}{i + 1}" for i in range(count)]
        )
        if len(chosen) != count:
            raise DeclarationError(f"name= takes one name, or a list of {count}.")
        names = []
        for one in chosen:
            scope, symbol = scope.introduce(getattr(one, "name", one), "name")
            names.append(symbol.name)
        if state.is_singular:
            raise SingularInformationError(
                "The covariance is singular, so the mean does not determine the canonical "
                "parameter. Drop the directions in which the cumulant is linear, or declare a "
                "matrix in Sym or PD if only its symmetric part matters."
            )
        family = means.by_mean(state.family, names)
        inverse = family.information
        return state.holding(family).provided(
            *rank_conditions(inverse, inverse.expr, family, False)
        )

    def _alike(self, state: State) -> MatrixModel:  # type: ignore[override]
        """Still this family, if the parameters have the shapes of the statistic."""
        is_full = same_shapes(state.family.coordinates, state.family.covariance.coordinates)
        return (MatrixFamily if is_full else MatrixModel)._holding(state)
