"""The tensors of a model in one set of symbols, and the claim that a contraction of them makes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain
from symfisher.algebra.indices import Index
from symfisher.algebra.matrix.calculus import Coordinate, coordinates_of
from symfisher.algebra.matrix.multilinear import direction
from symfisher.algebra.matrix.nodes import inner
from symfisher.algebra.matrix.words import Words
from symfisher.algebra.names import internal_name
from symfisher.check.references.joint_cumulants import tables
from symfisher.declare import Scope
from symfisher.derive.joint_cumulants.pullback import moving_with
from symfisher.derive.joint_cumulants.tensors import Contraction, Entries, contracted
from symfisher.derive.matrix.definitions import auxiliary_domain, needed
from symfisher.derive.matrix.free_coordinates import free_of
from symfisher.derive.shapes import as_matrix, label
from symfisher.errors import NoClosedFormError, SingularInformationError
from symfisher.evaluate.evaluator import is_open
from symfisher.model.claims import Claim
from symfisher.model.experiments.joint_cumulants import checked_apart
from symfisher.model.formulas.operands import Workspace
from symfisher.model.reading.arguments import Targets
from symfisher.model.sources.base import HasJointCumulants, Source
from symfisher.result import Result, Step

_MOST_CUMULANTS = 900


def inverse_of(source: Source, scope: Scope) -> Claim:
    """Its conditions hold for all that is built on it."""
    try:
        return source.information_in(scope).bound(Targets(source.scope.params), sp.S.One, "vec")
    except SingularInformationError as error:
        cause = str(error).split(". ")[0].partition(": ")[2] or "the information is singular"
        raise SingularInformationError(
            f"This needs every parameter to be identified, but {cause.rstrip('.')}. Make one known "
            "with fix(), or keep only what is identified with reparametrize()."
        ) from None


class Expansion:
    """It holds the cumulants `indices`, and the `others` claims, whose first has the steps.

    `exprs` are the user's own, such as targets.
    """

    def __init__(
        self,
        source: Source,
        method: str,
        indices: Sequence[Index],
        others: Sequence[Claim],
        exprs: Sequence[sp.Basic] = (),
    ) -> None:
        scope, self._indices = source.scope, list(indices)
        if len(indices) > _MOST_CUMULANTS:
            raise NoClosedFormError(
                f"{method}() would need {len(indices)} joint cumulants of these parameters. Gather "
                "coefficients in a vector with regression(), or fix() some."
            )
        own = (
            [source.ability(HasJointCumulants, method).joint_cumulants(indices)] if indices else []
        )
        # A closed table is checked by itself, which shows more, and its conditions too.
        is_dense = not any(param.is_Matrix for param in scope.params)
        if own and is_dense and not is_open(own[0].result.written):
            own = [checked_apart(own[0], scope)]
        typed = Result(sp.Tuple(sp.S.Zero, *exprs), Domain())
        self.work = work = Workspace([Claim.as_stated(typed), *others, *own])
        self.exprs, self.others = work.claims[0].result.expr[1:], work.claims[1 : len(others) + 1]
        self.coordinates = coordinates_of(work.to_symbols(scope.params), work.domain)
        self.rows = check.Rows(free_of(self.coordinates, work.domain))
        self._cumulants = work.claims[-1] if own else None

    @staticmethod
    def of_shapes(
        source: Source, method: str, patterns: str, others: Sequence[Claim], exprs: Sequence = ()
    ) -> Expansion:
        names = [param.name for param in source.scope.params]
        indices = [x for pattern in patterns.split() for x in Index.read(pattern).over(names)]
        return Expansion(source, method, indices, others, exprs)

    @property
    def words(self) -> Words:
        return Words(self.work.valid_domain + auxiliary_domain(self.work.where))

    @property
    def table(self) -> tables.Table:
        """The reference for the cumulants."""
        assert self._cumulants is not None
        found = tables.as_table(self._cumulants.reference, self._params, self._indices)
        return self.work.bindings.resize(found) if self.work.bindings else found

    @property
    def _params(self) -> list[sp.Basic]:
        return [c.symbol for c in self.coordinates]

    def cumulant(self, index: Index) -> sp.Expr:
        """In any spelling, with the directions of its own slots."""
        assert self._cumulants is not None
        spelt, slots = index.ordered()
        by_name = {c.symbol.name: c for c in self.coordinates if c.symbol.is_Matrix}
        pairs = ((by_name[x], k) for k, x in enumerate(spelt.slots) if x in by_name)
        moved = {direction(c, k): direction(c, slots[k]) for c, k in pairs}
        return as_matrix(self._cumulants.result.expr)[self._indices.index(spelt)].xreplace(moved)

    def tensors(self, patterns: str) -> list[Entries]:
        names = [param.name for param in self._params]
        return [
            {
                place: self.cumulant(shape.filled([names[k] for k in place]))
                for place in product(range(len(names)), repeat=len(shape.slots))
            }
            for shape in map(Index.read, patterns.split())
        ]

    def matrix(self, claim: Claim, params: Sequence[sp.Basic] | None = None) -> Entries:
        """That of one of the `others`, which is about these parameters, or all."""
        names = [param.name for param in self._params]
        places = [names.index(param.name) for param in (self._params if params is None else params)]
        pairs = product(enumerate(places), repeat=2)
        if claim.blocks is None:
            return {(a, b): as_matrix(claim.result.expr)[i, j] for (i, a), (j, b) in pairs}
        form, words = claim.blocks.form, self.words
        own = {c.symbol.name: c for c in form.coordinates}

        def block(a: int, b: int) -> sp.Expr:
            row, column = own[names[a]], own[names[b]]
            steps = {row.left: direction(row, 0), column.right: direction(column, 1)}
            return form.part(row, column, words).xreplace(steps)

        return {(a, b): block(a, b) for (_, a), (_, b) in pairs}

    def slopes(self, function: sp.Basic, order: int) -> Entries:
        """The differentials of a scalar, or of a matrix's inner product with its `probe`."""
        scalar = inner(self._probe(function), function)
        move, places = moving_with({function: scalar}), range(len(self.coordinates))

        def steps(place: tuple[int, ...]) -> list[dict]:
            own = (self.coordinates[k] for k in place)
            return [{c.symbol: direction(c, slot)} for slot, c in enumerate(own)]

        return {place: move(function, steps(place)) for place in product(places, repeat=order)}

    def _probe(self, function: sp.Basic) -> sp.Basic:
        is_symmetric = bool(function.is_Matrix) and self.words.is_symmetric(function)
        return direction(Coordinate(label(internal_name("z"), function), is_symmetric), "")

    def contracted(
        self, contraction: Contraction, inputs: Sequence[Entries], likes: Sequence[sp.Basic] = ()
    ) -> Result:
        """A tuple. A value that comes from the `slopes` of a matrix in `likes` gets its shape."""
        probes = [self._probe(like) for like in likes]
        return contracted(contraction, inputs, self.coordinates, self.setting, probes)

    @property
    def setting(self) -> Result:
        work, own = self.work, [*self.others[:1], *filter(None, [self._cumulants])]
        steps = tuple(dict.fromkeys(s for claim in own for s in claim.result.steps))
        return Result(sp.S.Zero, work.domain, (*work.conditions,), (*work.where,), steps)

    def claim(
        self, found: Result, expr: sp.Basic, steps: Sequence[Step], reference: check.Reference
    ) -> Claim:
        where = needed(found.where, expr, *found.conditions)
        result = replace(found, expr=expr, where=where, steps=(*found.steps, *steps))
        return Claim(result, reference, self.work.bindings)
