"""The law of a row in an exponential family of vectors or matrices."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy as sp

from symfisher import evaluate, present
from symfisher.algebra.scalar.conditions import narrowed
from symfisher.declare import Law
from symfisher.derive.matrix.definitions import needed
from symfisher.derive.matrix.kernels.quantities import kernel_of
from symfisher.errors import DataError, DeclarationError
from symfisher.fit.arrays import Array
from symfisher.fit.coordinates import Coordinates
from symfisher.fit.data import Rows
from symfisher.fit.draws.base import Sampler
from symfisher.fit.draws.kernels import KernelSampler
from symfisher.fit.likelihoods.family import FamilyFunctions, FamilyLikelihood, FamilyTerm
from symfisher.fit.search.maximum import Search
from symfisher.model.fitting.base import RowLaw
from symfisher.model.sources.matrix.base import MatrixSource
from symfisher.model.sources.matrix.state import State
from symfisher.result import Result


@dataclass(frozen=True)
class FamilyRow(RowLaw):
    state: State

    @staticmethod
    def of(source: MatrixSource) -> FamilyRow:
        state = source.with_kernel(source.scope)
        family, kernel = state.family, kernel_of(state.family)
        values = dict(zip(kernel.params, family.canonical, strict=True))
        shown = state.claim(family.result(kernel.log_density.xreplace(values)), None).shown
        # Limits on a scalar go into its coordinate. Other conditions are left to the likelihood.
        plain = (c for c in shown.conditions if c.is_Relational and _is_scalar(c, shown))
        support, params = state.bindings.particular((kernel.support, family.params))
        density = sp.exp(shown.expr, evaluate=False)
        return FamilyRow(Law(density, support, params, narrowed(shown.domain, *plain)), state)

    def _shown(self, result: Result) -> Result:
        return self.state.claim(result, None).shown

    @cached_property
    def _term(self) -> FamilyTerm:
        return FamilyTerm(self.state.family, self._shown)

    def search(self, rows: Rows) -> Search:
        if not rows.observed.all():
            raise DeclarationError("event= needs a scalar observation, as a vector has no order.")
        self._require_law(rows)
        parameters, law = self.parameters(rows), self.law
        likelihood = FamilyLikelihood(parameters, law.support.symbols, rows, self._term)
        return Search(likelihood, Coordinates(parameters, law.domain, rows.columns))

    def sampler(self, plan: Rows) -> Sampler:
        self._require_law(plan)
        return KernelSampler(
            FamilyFunctions(self.state.family, self._shown), plan, self.law.support
        )

    def information(self, rows: Rows) -> Array:
        self._require_law(rows)
        parameters, is_alike = (
            self.parameters(rows),
            set(rows.varying) <= set(self.law.support.symbols),
        )
        weights = rows.weights.sum(keepdims=True) if is_alike else rows.weights
        return self._term.information(parameters, rows.columns, weights, np.eye(parameters.size))

    def is_regular(self, rows: Rows) -> bool:
        return True

    def _require_law(self, rows: Rows) -> None:
        """Tests each condition of the family for which the rows have all the values."""
        shown = self._shown(self.state.family.result(sp.S.One))
        values = {s.name: x for s, x in rows.columns.items() if s in shown.domain.symbols}
        for condition in shown.conditions:
            test = replace(shown, conditions=(condition,), where=needed(shown.where, condition))
            if np.isnan(evaluate.compile_result(test)(**values)).any():
                raise DataError(
                    f"These values break the model, which needs {present.text_of(condition)}."
                )


def _is_scalar(condition: sp.Basic, result: Result) -> bool:
    scalars = {variable.symbol for variable in result.domain.variables}
    return condition.free_symbols <= scalars and not condition.has(sp.MatrixExpr, sp.Mod)
