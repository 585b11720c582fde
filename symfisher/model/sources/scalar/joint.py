"""Independent experiments, whose informations add."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symfisher import check
from symfisher.check.references.combinators import Combined
from symfisher.declare import Scope
from symfisher.derive.shapes import as_matrix, squeeze
from symfisher.errors import DeclarationError
from symfisher.model.claims import Claim
from symfisher.model.formulas.operands import Workspace
from symfisher.model.reading.arguments import Input, sample_size
from symfisher.model.sources.scalar.base import ScalarSource
from symfisher.result import Declaration, Result, step


class Joint(ScalarSource):
    """Symbols are matched by name, and parameters come in the order of their first appearance."""

    def __init__(self, parts: Sequence[ScalarSource], sizes: Sequence[Input]) -> None:
        scopes = [part.scope for part in parts]
        blanks = (Result(sp.S.Zero, s.domain, index=s.index) for s in scopes)
        work = Workspace([Claim(blank, check.same_as(blank)) for blank in blanks])
        named = {symbol.name: symbol for symbol in work.domain.symbols}
        params, sequences = (
            tuple(dict.fromkeys(named[x.name] for symbols in lists for x in symbols))
            for lists in ([s.params for s in scopes], [s.sequences for s in scopes])
        )
        own = {
            named[s.name]: x
            for scope in scopes
            for s, x in scope.own_symbols.items()
            if s.name in named
        }
        index = next((s.index for s in scopes if s.index), None)
        listed = {name: x for scope in scopes for name, x in scope.listed.items()}
        scope = Scope(
            work.domain, params, own_symbols=own, index=index, sequences=sequences, listed=listed
        )
        for part in scopes:
            _require_one_meaning(part, scope)
        self._parts, self._sizes = parts, []
        for size in sizes:
            counts = (v.symbol for v in scope.domain.variables if v.integer)
            count = next((x for x in counts if x.name == str(size) and x not in sequences), None)
            scope, count = sample_size(scope, size) if count is None else (scope, count)
            self._sizes.append(count)
        super().__init__(scope)

    @property
    def declaration(self) -> Declaration:
        numbered = enumerate(self._parts, start=1)
        return tuple((f"{x} of experiment {k}", y) for k, p in numbered for x, y in p.declaration)

    def derive_information(self) -> Claim:
        claims, names = (
            [part.information for part in self._parts],
            [p.name for p in self.scope.params],
        )
        work = Workspace(claims)
        found = [as_matrix(claim.result.expr) for claim in work.claims]
        unknowns = [sp.ImmutableMatrix(*x.shape, lambda *_: sp.Dummy()) for x in found]

        def total(matrices: Sequence[sp.ImmutableMatrix]) -> sp.Basic:
            whole = sp.zeros(len(names))
            for matrix, part, size in zip(matrices, self._parts, self._sizes, strict=True):
                picks = sp.Matrix([[int(p.name == n) for n in names] for p in part.scope.params])
                whole += size * picks.T * matrix * picks
            return squeeze(whole)

        expr = squeeze(as_matrix(total(found)).applyfunc(work.tidied))
        steps = [
            step(f"information of experiment {k + 1}", sp.Symbol(f"I_{k + 1}"), squeeze(x))
            for k, x in enumerate(found)
        ]
        steps.append(
            step(
                "independent experiments add their information",
                sp.Symbol("I"),
                expr,
                axes=self.scope.params,
            )
        )
        result = Result(
            expr, self.scope.domain, tuple(work.conditions), tuple(work.where), tuple(steps)
        )
        references = tuple(zip(unknowns, (claim.reference for claim in claims), strict=True))
        return Claim(result, Combined(total(unknowns), references))


def _require_one_meaning(part: Scope, whole: Scope) -> None:
    known = {x.name for x in part.domain.symbols} - {x.name for x in part.params}
    if unknown := known & {x.name for x in whole.params}:
        raise DeclarationError(
            f"{min(unknown)} is known in one experiment and a parameter of another. Rename it, or "
            "make it a parameter of both."
        )
    if other := [x for x in known if part.listed.get(x) != whole.listed.get(x)]:
        raise DeclarationError(
            f"{min(other)} has other values in each experiment. Give each sequence its own name."
        )
