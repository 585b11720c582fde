"""Joint cumulants add over the rows of a regression, and over joined experiments."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import sympy as sp

from symfisher import check
from symfisher.algebra.indices import Index
from symfisher.algebra.matrix.calculus import coordinates_of
from symfisher.algebra.matrix.entrywise.nodes import INDEX, at_index
from symfisher.algebra.matrix.multilinear import Monomial, Multilinear
from symfisher.algebra.matrix.summation import in_sums
from symfisher.algebra.matrix.words import Words
from symfisher.check.references.joint_cumulants import tables
from symfisher.declare import Scope
from symfisher.derive.joint_cumulants.pullback import ChainRule
from symfisher.derive.joint_cumulants.tables import Table, column
from symfisher.derive.matrix.definitions import needed
from symfisher.derive.matrix.free_coordinates import free_of
from symfisher.derive.regression import Rowwise
from symfisher.derive.shapes import as_matrix
from symfisher.model.claims import Claim
from symfisher.model.experiments.design import Design
from symfisher.model.experiments.words import in_vectors
from symfisher.model.formulas.operands import Workspace
from symfisher.model.sources.base import HasJointCumulants, Source
from symfisher.result import Result

_METHOD = "joint_cumulant"


def _of_part(source: Source, indices: Sequence[Index], with_vectors: bool = True) -> Claim:
    """Its reference is a table. One of scalars is checked by itself, and then taken on trust."""
    claim, scope = source.ability(HasJointCumulants, _METHOD).joint_cumulants(indices), source.scope
    if any(param.is_Matrix for param in scope.params):
        return claim
    apart = in_vectors(claim, scope) if with_vectors else checked_apart(claim, scope)
    return replace(apart, reference=tables.as_table(apart.reference, scope.params, indices))


def checked_apart(claim: Claim, scope: Scope) -> Claim:
    return replace(
        claim, reference=check.checked_apart(claim.described(scope).result, claim.reference)
    )


@dataclass(frozen=True)
class RowCumulants(HasJointCumulants):
    design: Design

    def joint_cumulants(self, indices: Sequence[Index]) -> Claim:
        design, base = self.design, self.design.base
        # Which cumulants of a row are needed shows only once its predictors are differentiated.
        shapes = {
            term.shape.ordered()[0].shape for x in indices for term in x.shape.by_chain_rule()
        }
        used = {name for index in indices for name in index.slots}
        names = [
            p.name
            for p in base.scope.params
            if used & set(map(str, design.values.get(p, p).free_symbols))
        ]
        parents = [index for shape in sorted(shapes) for index in shape.over(names)]
        one, rows, each, bindings = design.carried(_of_part(base, parents), design.scope)
        assert isinstance(each.one, tables.Table)
        old = coordinates_of(bindings.to_symbols(base.scope.params), one.result.domain)
        rule = ChainRule(indices, old, own := design.coordinates(bindings), rows.differential)
        known = dict(zip(parents, map(rows.entry, as_matrix(one.result.expr)), strict=True))
        entries = [_total(x, rows) for x in rule.entries([known[x] for x in rule.needed])]
        result = rows.result(column(entries), "")
        result = replace(result, steps=result.steps[:-1])
        free = check.Rows(free_of(own, rows.domain))
        reference = tables.PulledBack(free, tuple(indices), each, old)
        return Claim(result, reference, bindings)


def _total(entry: sp.Expr, rows: Rowwise) -> sp.Expr:
    def tidied(weight: sp.Expr, key: Monomial) -> sp.Expr:
        *_, row = key.ranges
        return at_index(rows.tidied(at_index(weight, INDEX, row)), row)

    words = Words(rows.domain)
    return in_sums(
        Multilinear.under_a_sum(entry, rows.size, words).with_coefficients(tidied), words
    )


@dataclass(frozen=True)
class AddedCumulants(HasJointCumulants):
    scope: Scope
    parts: Sequence[tuple[Source, sp.Expr]]  # each with its size

    def joint_cumulants(self, indices: Sequence[Index]) -> Claim:
        def among(part: Source) -> list[Index]:
            return [x for x in indices if {*x.slots} <= {p.name for p in part.scope.params}]

        parts = [(part, size, among(part)) for part, size in self.parts if among(part)]
        claims = [_of_part(part, own, self.scope.index is None) for part, _, own in parts]
        blank = Result(sp.S.Zero, self.scope.domain)
        work = Workspace([Claim.as_stated(blank), *claims])
        totals, references = dict.fromkeys(indices, sp.S.Zero), []
        for claim, (_, size, own) in zip(work.claims[1:], parts, strict=True):
            for index, entry in zip(own, as_matrix(claim.result.expr), strict=True):
                totals[index] += size * entry
            assert isinstance(claim.reference, tables.Table)
            references.append((claim.reference, size))
        params, entries = work.to_symbols(self.scope.params), list(totals.values())
        where = needed(work.where, *entries, *work.conditions)
        result = Result(sp.S.Zero, work.domain, (*work.conditions,), where)
        result = Table(tuple(indices), params).result(result, entries, "added over the experiments")
        free = check.Rows(free_of(coordinates_of(params, work.domain), work.domain))
        return Claim(result, tables.Added(free, tuple(indices), tuple(references)), work.bindings)
