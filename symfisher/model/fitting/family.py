"""The law of a row in an exponential family of vectors or matrices."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy as sp

from symfisher import present
from symfisher.algebra.matrix.bindings import Bindings
from symfisher.algebra.matrix.calculus import coordinates_of
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.scalar.conditions import narrow
from symfisher.declare import Law
from symfisher.declare.kernels import Kernel
from symfisher.derive.matrix.definitions import needed
from symfisher.derive.matrix.family import canonical_family
from symfisher.derive.matrix.kernels.quantities import kernel_of
from symfisher.derive.shapes import as_matrix
from symfisher.errors import DataError, DeclarationError
from symfisher.fit.adjusted.adjustment import CumulantsOfRows
from symfisher.fit.arrays import Array
from symfisher.fit.data import Rows
from symfisher.fit.draws.base import RowSampler
from symfisher.fit.draws.kernels import KernelSampler
from symfisher.fit.likelihoods.family import FamilyLikelihood
from symfisher.fit.likelihoods.mean_row import FamilyFunctions, MeanRow, Place
from symfisher.fit.stacks import StackFunction
from symfisher.model.fitting import cumulants
from symfisher.model.fitting.base import RowLaw
from symfisher.model.sources.base import Source
from symfisher.model.sources.matrix.state import State
from symfisher.model.sources.scalar.cumulant import ImplicitMean
from symfisher.result import Result, Root


@dataclass(frozen=True)
class FamilyRow(RowLaw):
    state: State
    source: Source

    @staticmethod
    def of(state: State, source: Source) -> FamilyRow:
        """The family of `state` has a kernel as its cumulant."""
        family, kernel = state.family, kernel_of(state.family)
        values = dict(zip(kernel.params, family.canonical, strict=True))
        shown = state.claim(family.result(kernel.log_density.xreplace(values)), None).shown
        # Limits on a scalar go into its coordinate. Other conditions are left to the likelihood.
        plain = (c for c in shown.conditions if c.is_Relational and _is_scalar(c, shown))
        support, params = state.bindings.to_numbers((kernel.support, family.params))
        density = sp.exp(shown.expr, evaluate=False)
        return FamilyRow(Law(density, support, params, narrow(shown.domain, *plain)), state, source)

    def _shown(self, result: Result) -> Result:
        return self.state.claim(result, None).shown

    @cached_property
    def _term(self) -> MeanRow:
        return MeanRow(self.state.family, self._shown)

    def likelihood(self, rows: Rows) -> FamilyLikelihood:
        if not rows.observed.all():
            raise DeclarationError("event= needs a scalar observation, as a vector has no order.")
        self._require_law(rows)
        return FamilyLikelihood(self.parameters(rows), self.law.support.symbols, rows, self._term)

    def sampler(self, plan: Rows) -> RowSampler:
        self._require_law(plan)
        functions = FamilyFunctions(self.state.family, self._shown)
        return KernelSampler(functions, plan, self.law.support)

    def information(self, rows: Rows) -> Array:
        self._require_law(rows)
        known = {s: x for s, x in rows.columns.items() if s not in self.law.support.symbols}
        is_alike = known.keys().isdisjoint(rows.varying)
        weights = rows.weights.sum(keepdims=True) if is_alike else rows.weights
        basis = np.eye((parameters := self.parameters(rows)).size)
        return self._term.information(Place(parameters, known, weights, basis))

    def cumulants(self, rows: Rows) -> CumulantsOfRows:
        return cumulants.of_matrices(self.source, self.parameters(rows), rows)

    def is_regular(self, rows: Rows) -> bool:
        return True

    def _require_law(self, rows: Rows) -> None:
        """Tests each condition of the family for which the rows have all the values."""
        shown = self._shown(self.state.family.result(sp.Tuple(1)))
        for condition in shown.conditions:
            test = replace(shown, conditions=(condition,), where=needed(shown.where, condition))
            if np.isnan(StackFunction(test)(rows.columns)).any():
                raise DataError(
                    f"These values break the model, which needs {present.text_of(condition)}."
                )


def with_implicit_mean(source: ImplicitMean) -> State:
    """The scalar family as one of matrices, where the canonical parameter may be a root."""
    result, support = source.information.result, source.scope.support
    [root] = (definition for definition in result.where if isinstance(definition, Root))
    domain, coordinates = (
        result.domain + root.unknowns,
        coordinates_of(source.scope.params, result.domain),
    )
    kernel = Kernel(root.potential, root.unknowns.symbols, domain, support, support.symbols)
    left, right = (
        sp.Matrix(side) for side in zip(*((c.left, c.right) for c in coordinates), strict=True)
    )
    family = replace(
        canonical_family(kernel),
        domain=result.domain,
        mean=root.targets,
        information=Form(left.dot(as_matrix(result.expr) * right), coordinates),
        conditions=result.conditions,
        where=result.where,
    )
    return State(source.scope, family, Bindings())


def _is_scalar(condition: sp.Basic, result: Result) -> bool:
    scalars = {variable.symbol for variable in result.domain.variables}
    return condition.free_symbols <= scalars and not condition.has(sp.MatrixExpr, sp.Mod)
