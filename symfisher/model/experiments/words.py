"""Any source as a bilinear form in matrix words, and the sources that are made of such forms."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.bindings import with_sizes
from symfisher.algebra.matrix.blocks import Blocks
from symfisher.algebra.matrix.calculus import Coordinate
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.matrix.nodes import product, total
from symfisher.check.references.experiments import Composed
from symfisher.declare import Scope
from symfisher.derive.shapes import as_matrix
from symfisher.model.claims import Claim
from symfisher.model.formulas.sequences import with_vectors
from symfisher.model.sources.base import Information, Source
from symfisher.model.sources.matrix.form import InformationInWords, require_plain_form
from symfisher.model.sources.matrix.general import General
from symfisher.result import Result


@dataclass(frozen=True)
class Assembled(General):
    """An information whose reference is put together from those of its parts."""

    composed: Composed

    def reference(self, rows: check.Rows) -> check.Reference:
        return replace(self.composed, own=rows)

    def within(self, scope: Scope) -> Self:
        """The matrices of numbers that its parts have stay in the domain."""
        named = [s.name for s in self.bindings.values if s not in scope.domain.symbols]
        own = tuple(m for m in with_sizes(self.family.domain).matrices if m.symbol.name in named)
        return super().within(replace(scope, domain=scope.domain + Domain(matrices=own)))

    def allow_for(self, *exprs: sp.Basic) -> Self:
        found = super().allow_for(*exprs)
        if found is self:
            return self
        return replace(found, composed=found.bindings.resize(self.composed))


class InWords(Source):
    """A source that supplies its information as a form, and writes a segment as any change."""

    def __init__(self, scope: Scope) -> None:
        super().__init__(replace(scope, unit="replicate"))

    @abstractmethod
    def derive_information(self) -> General: ...

    @cached_property
    def general(self) -> General:
        self.require_parameters()
        return self.derive_information()

    def information_in(self, scope: Scope, form: str | None = None) -> Information:
        require_plain_form(form)
        return InformationInWords(self.general.within(scope), names_inverses=True)

    def along(self, scope: Scope, line: Sequence[tuple[sp.Basic, sp.Basic]]) -> Source:
        (theta,) = scope.params
        points = (
            total(product(theta, step), start) if step.is_Matrix else theta * step + start
            for step, start in line
        )
        return self.changed(scope, dict(zip(self.scope.params, points, strict=True)))


def in_vectors(claim: Claim, scope: Scope) -> Claim:
    """The claim with a vector for each sequence. Its reference is its own value, checked apart."""
    claim = claim.described(scope)
    index = claim.result.index
    found = with_vectors(claim, [index.symbol.name]) if index else claim
    reference = check.checked_apart(found.result, claim.reference, claim.result)
    return replace(found, reference=reference)


def scope_in_vectors(scope: Scope) -> Scope:
    """The symbols of a source as its results have them in `in_vectors`."""
    if scope.index is None:
        return scope
    blank = Result(sp.S.Zero, scope.domain)
    result = with_sizes(in_vectors(Claim.as_stated(blank), scope).result)
    return replace(scope, domain=result.domain, index=None, sequences=())


def form_of(expr: sp.Basic, params: Sequence[sp.Basic]) -> Form:
    """That of a matrix whose rows and columns belong to these scalars."""
    own, matrix = tuple(map(Coordinate, params)), as_matrix(expr)
    terms = (a.left * b.right * matrix[i, j] for i, a in enumerate(own) for j, b in enumerate(own))
    return Form(sp.Add(*terms), own)


def information_of(source: Source) -> Claim:
    """The matrix in free coordinates, whose `blocks` hold the form in whole ones."""
    information = source.information_in(source.scope)
    claim = in_vectors(information.matrix(sp.S.One, "vech"), source.scope)
    if isinstance(information, InformationInWords):
        form = information.state.family.information
    else:
        form = form_of(claim.result.expr, source.scope.params)
    return replace(claim, blocks=Blocks(form, "short"))
