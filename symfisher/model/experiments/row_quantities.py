"""The moments of a regression, row by row, and the quantities that add over its rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain, MatrixVariable
from symfisher.algebra.matrix.blocks import Blocks, layout_for
from symfisher.algebra.matrix.calculus import Coordinate, gradient
from symfisher.algebra.matrix.entrywise.nodes import Diagonal, entry_of, over_entries
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.records import replace_symbols
from symfisher.check.references.experiments import SlopesOf
from symfisher.declare import Scope
from symfisher.derive.regression import column_of
from symfisher.derive.shapes import as_matrix, label
from symfisher.errors import DeclarationError, NoClosedFormError
from symfisher.model.claims import Claim
from symfisher.model.divergences import of_part
from symfisher.model.experiments.design import Carried, Design
from symfisher.model.experiments.words import form_of, in_vectors
from symfisher.model.reading.arguments import together
from symfisher.model.sources.base import (
    HasDensity,
    HasDivergence,
    HasExpectations,
    HasMoments,
    HasScore,
    Source,
    Values,
)
from symfisher.model.sources.scalar.law import ScalarLaw
from symfisher.model.sources.versus import Versus
from symfisher.result import step


@dataclass(frozen=True)
class RowQuantities(HasMoments, HasExpectations, HasScore, HasDensity):
    """Each is the base's own answer, at the values that its symbols have in each row."""

    design: Design
    kind = "a regression"

    @property
    def scope(self) -> Scope:
        return self.design.scope

    @property
    def frame(self) -> sp.Basic:
        """The number of rows, and what says how much each of them observes."""
        own = self.design.base.ability(HasDivergence, "kl").frame
        return sp.Tuple(self.design.size, replace_symbols(own, self.design.values))

    def mean(self) -> Claim:
        return self.by_row(self.design.base.ability(HasMoments, "mean").mean())

    def covariance(self, coordinates: str) -> Claim:
        one = self.design.base.ability(HasMoments, "variance").covariance(coordinates)
        return self.by_row(one, layout="diagonal")

    def mean_of(self, statistic: sp.Basic, scope: Scope) -> Claim:
        if statistic.has(sp.MatrixSymbol, *self.design.values.keys() & set(scope.domain.symbols)):
            raise DeclarationError(
                f"g is a function of one row's observation and of scalars, not {statistic}."
            )

        def mean(one: Source, own: Scope) -> Claim:
            return one.ability(HasExpectations, "expect").mean_of(statistic, own)

        return self.column(mean, scope)

    def column(self, derive: Callable[[Source, Scope], Claim], scope: Scope) -> Claim:
        """The base gets to know the scalars that only this question or the predictors have."""
        base = self.design.base
        taken = [symbol.name for symbol in base.scope.symbols]
        added = scope.domain.without(
            [s for s in scope.domain.symbols if s.is_Matrix or s.name in taken]
        )
        own = replace(base.scope, domain=base.scope.domain + added)
        return self.by_row(derive(base, own), own, scope)

    def entropy(self) -> Claim:
        return self.by_row(self.design.base.ability(HasDensity, "entropy").entropy(), layout="sum")

    def divergence(self, versus: Versus) -> Claim:
        own, other = self.design, versus.second(self).design
        if versus.renamed(other.size) != own.size:
            raise DeclarationError(
                f"One regression has {own.size} rows and the other {other.size}. Give both one "
                "number of rows, under one name."
            )
        source, row = of_part(own.base, versus.other and other.base, versus)
        values = {
            new: versus.renamed(other.values.get(old, old))
            for old, new in row.renaming.items()
            if old not in other.base.scope.support.symbols
        }
        named = {s.name: x for s, x in own.values.items()}
        for limit in (s for s in source.frame.free_symbols if s in values):
            if values[limit] != named.get(limit.name, limit):
                raise DeclarationError(f"The rows of both models need the same {limit}.")
        values |= {row.order: versus.order} if row.order.is_Symbol else {}
        both = RowQuantities(replace(own, arrays=own.arrays | versus.renamed(other.arrays)))
        return both.by_row(source.divergence(row), row.scope, versus.scope, "sum", values)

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
        scope = scope or self.design.scope
        # A function of the law is taken at one value of the observation, in every row.
        observed = scope.support.without(
            [x for x in scope.support.symbols if x not in one.result.domain.symbols]
        )
        scope = replace(scope, domain=scope.domain + observed)
        one, rows, each, bindings = self.design.carried(one, scope, more)
        entry, size = rows.entry(one.result.expr), rows.size
        expr = {
            "column": column_of(entry, size),
            "diagonal": Diagonal(size, size, entry),
            "sum": over_entries(entry, size),
        }[layout]
        result = rows.result(expr, "the sum over the rows" if layout == "sum" else "row by row")
        return Claim(result, replace(each, layout=layout), bindings)  # type: ignore[arg-type]

    def score(self) -> Claim:
        (one, rows, _, bindings), function = self._with_data(self._law.score())
        old, own = tuple(map(Coordinate, self._law.scope.params)), self.design.coordinates(bindings)
        slopes = zip(old, as_matrix(one.result.expr), strict=True)
        total = rows.summed(Form(sp.Add(*(c.left * x for c, x in slopes)), old), own)
        expr = together([gradient(total.information.expr, c.left, total.words) for c in own])
        result = total.result(expr, step("the score is its gradient", label("s", expr), expr))
        return Claim(result, SlopesOf(check.Rows(own, "symmetrized"), function), bindings)

    def observed_information(self, coordinates: str) -> Claim:
        law, layout = self._law, layout_for(coordinates, "short", "vech")
        (one, rows, _, bindings), function = self._with_data(law.observed_information("vec"))
        score, own = law.score().result, self.design.coordinates(bindings)
        bends = dict(zip(law.scope.params, -as_matrix(score.unfolded(score.expr)), strict=True))
        total = rows.summed(form_of(one.result.expr, law.scope.params), own, bends)
        blocks = Blocks(total.information, layout)
        expr = blocks.matrix(total.words)
        result = total.result(expr, step("its matrix", label("J", expr), expr))
        return Claim(result, SlopesOf(check.Rows(own, layout), -function, 2), bindings, blocks)

    @property
    def _law(self) -> ScalarLaw:
        if not isinstance(base := self.design.base, ScalarLaw) or base.scope.index:
            raise NoClosedFormError(
                f"The score of a regression needs, in each row, {ScalarLaw.needs}."
            )
        return base

    def _with_data(self, one: Claim) -> tuple[Carried, sp.Expr]:
        """The claim with a vector for each observed symbol, and the log-likelihood of those."""
        design, law = self.design, self._law
        vectors = {x: sp.MatrixSymbol(x.name, design.size, 1) for x in law.scope.support.symbols}
        observed = Domain(matrices=tuple(map(MatrixVariable, vectors.values())))
        scope = replace(design.scope, domain=design.scope.domain + observed)
        entries = {x: entry_of(vector) for x, vector in vectors.items()}
        found = design.carried(one, scope, entries)
        typed = law.log_likelihood.xreplace(found.bindings.to_symbols(design.values | entries))
        return found, over_entries(typed, found.rows.size)
