"""The moments of a regression, row by row, and the quantities that add over its rows."""

from __future__ import annotations

from dataclasses import dataclass, replace

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain, MatrixVariable
from symfisher.algebra.matrix.bindings import Bindings
from symfisher.algebra.matrix.blocks import Blocks, layout_for
from symfisher.algebra.matrix.calculus import Coordinate, differential, gradient, rightwards
from symfisher.algebra.matrix.entrywise.nodes import Diagonal, entry_of, over_entries
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.records import replace_symbols
from symfisher.check.references.experiments import SlopesOf
from symfisher.declare import Scope
from symfisher.derive.matrix.metric import Metric
from symfisher.derive.regression import column_of
from symfisher.derive.shapes import as_matrix, label
from symfisher.errors import DeclarationError, NoClosedFormError
from symfisher.model.claims import Claim
from symfisher.model.experiments.design import Design
from symfisher.model.experiments.words import in_vectors
from symfisher.model.reading.arguments import second_parameters, together
from symfisher.model.sources.base import (
    HasDensity,
    HasExpectations,
    HasMoments,
    HasScore,
    Values,
)
from symfisher.model.sources.scalar.law import ScalarLaw
from symfisher.result import step


@dataclass(frozen=True)
class RowQuantities(HasMoments, HasExpectations, HasScore, HasDensity):
    """Each is the base's own answer, at the values that its symbols have in each row."""

    design: Design

    def mean(self) -> Claim:
        return self.by_row(self.design.base.ability(HasMoments, "mean").mean())

    def covariance(self, coordinates: str) -> Claim:
        one = self.design.base.ability(HasMoments, "variance").covariance(coordinates)
        return self.by_row(one, layout="diagonal")

    def mean_of(self, statistic: sp.Basic, scope: Scope) -> Claim:
        base = self.design.base
        taken = [s.name for s in base.scope.symbols]
        own = [s for s in scope.domain.symbols if statistic.has(s) and s.name not in taken]
        if statistic.has(sp.MatrixSymbol, *self.design.values.keys() & set(scope.domain.symbols)):
            raise DeclarationError(
                f"g is a function of one row's observation and of scalars, not {statistic}."
            )
        added = scope.domain.without([s for s in scope.domain.symbols if s not in own])
        wider = replace(base.scope, domain=base.scope.domain + added)
        one = base.ability(HasExpectations, "expect").mean_of(statistic, wider)
        return self.by_row(one, wider, scope)

    def entropy(self) -> Claim:
        return self.by_row(self.design.base.ability(HasDensity, "entropy").entropy(), layout="sum")

    def divergence(self, scope: Scope, second: Values) -> Claim:
        base = self.design.base
        param, copy = next(iter(second.items()))
        wider, copies = second_parameters(base.scope, copy.name.removeprefix(param.name))
        one = base.ability(HasScore, "kl").divergence(wider, copies)
        values = {
            new: replace_symbols(self.design.values.get(old, old), second)
            for old, new in copies.items()
        }
        return self.by_row(one, wider, scope, "sum", values)

    def by_row(
        self,
        one: Claim,
        own: Scope | None = None,
        scope: Scope | None = None,
        layout: str = "column",
        more: Values | None = None,
    ) -> Claim:
        """`own` has the symbols of the claim for one observation, and `scope` those of all."""
        if one.result.expr.is_Matrix or isinstance(one.result.expr, sp.Tuple):
            raise NoClosedFormError(
                "Each row would have a vector or a matrix. Ask expect() for one entry at a time."
            )
        one = in_vectors(one, own or self.design.base.scope)
        one, rows, each, bindings = self.design.carried(one, scope or self.design.scope, more)
        entry, size = rows.entry(one.result.expr), rows.size
        expr = {
            "column": column_of(entry, size),
            "diagonal": Diagonal(size, size, entry),
            "sum": over_entries(entry, size),
        }[layout]
        result = rows.result(expr, "the sum over the rows" if layout == "sum" else "row by row")
        return Claim(result, replace(each, layout=layout), bindings)  # type: ignore[arg-type]

    def score(self) -> Claim:
        slope, function, bindings = self._slope()
        own = slope.coordinates
        expr = together([gradient(slope.information.expr, c.left, slope.words) for c in own])
        result = slope.result(expr, step("the score is its gradient", label("s", expr), expr))
        return Claim(result, SlopesOf(check.Rows(own, "symmetrized"), function), bindings)

    def observed_information(self, coordinates: str) -> Claim:
        slope, function, bindings = self._slope()
        own, words, linear = slope.coordinates, slope.words, slope.information.expr
        first = words.scalar(slope.result(linear).unfolded(linear))
        form = Form(words.normal(-differential(first, rightwards(own))), own)
        blocks = Blocks(form, layout_for(coordinates, "short", "vech"))
        expr = blocks.matrix(words)
        result = slope.result(expr, step("minus its differential", label("J", expr), expr))
        reference = SlopesOf(check.Rows(own, blocks.layout), -function, 2)
        return Claim(result, reference, bindings, blocks)

    def _slope(self) -> tuple[Metric, sp.Expr, Bindings]:
        """The differential of the log-likelihood, and that function as it was declared."""
        design, base = self.design, self.design.base
        if not isinstance(base, ScalarLaw) or base.scope.index:
            raise NoClosedFormError(
                f"The score of a regression needs, in each row, {ScalarLaw.needs}."
            )
        vectors = {x: sp.MatrixSymbol(x.name, design.size, 1) for x in base.scope.support.symbols}
        observed = Domain(matrices=tuple(map(MatrixVariable, vectors.values())))
        scope = replace(design.scope, domain=design.scope.domain + observed)
        entries = {x: entry_of(vector) for x, vector in vectors.items()}
        one, rows, _, bindings = design.carried(base.score(), scope, entries)
        old = tuple(map(Coordinate, base.scope.params))
        linear = sp.Add(*(c.left * x for c, x in zip(old, as_matrix(one.result.expr), strict=True)))
        typed = base.log_likelihood.xreplace(bindings.to_symbols(design.values | entries))
        slope = rows.summed(Form(linear, old), design.coordinates(bindings))
        return slope, over_entries(typed, rows.size), bindings
