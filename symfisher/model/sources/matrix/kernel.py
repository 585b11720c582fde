"""A law of vectors or matrices whose density is a kernel with a known normaliser."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain, MatrixVariable
from symfisher.algebra.matrix.bindings import Bindings
from symfisher.algebra.matrix.blocks import Blocks, layout_for
from symfisher.algebra.matrix.determinants import plain_conditions
from symfisher.algebra.matrix.explicit import MOST_EXACT_ROWS
from symfisher.algebra.matrix.nodes import Data
from symfisher.algebra.names import unused_name
from symfisher.algebra.sets import MatrixSet
from symfisher.check import Rows
from symfisher.check.declarations.ends import ends_of_kernel
from symfisher.check.references import kernels
from symfisher.check.references.normalisers import is_normalised
from symfisher.declare import Scope
from symfisher.declare.kernels import Kernel, Naming
from symfisher.derive.matrix.family import reparametrized
from symfisher.derive.matrix.kernels import quantities
from symfisher.errors import CheckFailedError, DeclarationError
from symfisher.model.claims import Claim
from symfisher.model.sources.base import A, HasDensity, HasExpectations, HasMass, Source, Values
from symfisher.model.sources.matrix.base import MatrixSource
from symfisher.model.sources.matrix.entries import ByEntries, by_entries
from symfisher.model.sources.matrix.form import read_off
from symfisher.model.sources.matrix.state import State
from symfisher.model.sources.versus import Versus
from symfisher.present import text_of
from symfisher.result import Declaration

_TESTED_SIZE = 3


def state_of(
    build: Callable[[Domain, Naming], Kernel],
    values: Sequence[sp.Basic],
    scope: Scope,
    bindings: Bindings,
    declaration: Declaration,
    unnormalised: sp.Expr | None = None,
) -> State:
    """The kernel over the scope's support, at these values of its usual parameters."""
    _require_normalised(build, scope.support)
    bindings = bindings.allow_for(*values)
    kernel = build(bindings.to_symbols(scope.support), partial(unused_name, symbols=scope.symbols))
    general = bindings.to_symbols((tuple(values), scope.params, scope.domain))
    family = reparametrized(quantities.usual_family(kernel), *general)
    kernel = replace(
        kernel, declaration=declaration, unnormalised=bindings.to_symbols(unnormalised)
    )
    family = replace(family, cumulant=kernel)
    return _with_plain_conditions(State(scope, family, bindings))


def _require_normalised(build: Callable[[Domain, Naming], Kernel], support: Domain) -> None:
    """Each later check differentiates the kernel's normaliser, so that is first integrated."""
    small = (
        MatrixVariable(
            sp.MatrixSymbol(f"x{place}", _TESTED_SIZE, _TESTED_SIZE if matrix.symmetric else 1),
            matrix.within,
            matrix.total and sp.Integer(1 if matrix.total == 1 else _TESTED_SIZE + 1),
        )
        for place, matrix in enumerate(support.matrices)
    )
    if not is_normalised(build(Domain(matrices=tuple(small)), str)):
        raise CheckFailedError(
            "The normaliser of this density disagrees with its numerical integral. This is a fault "
            "in symfisher; please report the declaration."
        )


class MatrixDensity(MatrixSource, HasDensity, HasMass):
    """Its moments are those of the observation."""

    def __init__(self, state: State) -> None:
        super().__init__(_with_plain_conditions(state))

    def holding(self, state: State) -> Source:
        return MatrixDensity(_with_small_matrices(state))

    @property
    def has_lines(self) -> bool:
        first, *others = self.state.family.coordinates
        return first.symmetric and not others

    def abilities(self, kind: type[A]) -> Iterator[A]:
        """By its entries a small vector has more expectations, but its other results stay whole."""
        is_whole = isinstance(self, kind) and kind is not HasExpectations
        if not is_whole and issubclass(ByEntries, kind) and self._by_entries:
            yield from self._by_entries.abilities(kind)
        yield from super().abilities(kind)

    @cached_property
    def _by_entries(self) -> ByEntries | None:
        return by_entries(self.state)

    def mass(self) -> Claim:
        result, ratio = quantities.mass(self.state.family)
        return self.state.claim(result, check.same_as(ratio))

    def with_kernel(self, scope: Scope) -> State:
        return self.state.within(scope)

    def mean(self) -> Claim:
        family = self.state.family
        own = quantities.observation_coordinates(quantities.kernel_of(family))
        reference = kernels.Moments(self.state.declared, Rows(own))
        return self.state.claim(family.result(quantities.mean(family)), reference)

    def covariance(self, coordinates: str) -> Claim:
        form = quantities.covariance(self.state.family)
        blocks = Blocks(form, layout_for(coordinates, "symmetrized", "dual vech"))
        reference = kernels.Moments(self.state.declared, Rows(form.coordinates, blocks.layout), 2)
        return read_off(self.state, blocks, "V", reference)

    def entropy(self) -> Claim:
        result = quantities.entropy(self.state.family)
        claim = self.state.claim(result, kernels.Entropy(self.state.declared))
        return self._with_ends(claim, {})

    def divergence(self, versus: Versus) -> Claim:
        claim = super().divergence(versus)
        if versus.other or versus.order != 1:
            return claim
        return self._with_ends(claim, self.state.bindings.to_symbols(versus.renaming))

    def _with_ends(self, claim: Claim, second: Values) -> Claim:
        """For counts it extends to the ends of the parameters at which the numerics confirm it."""
        if self.scope.support.matrices[0].within != MatrixSet.COUNTS:
            return claim
        result = replace(claim.result, is_mean_of_logarithm=True)
        ends = ends_of_kernel(result, claim.reference, self.state.family.params, second)
        return replace(claim, result=replace(result, domain=result.domain.with_closed(ends)))


def _with_small_matrices(state: State) -> State:
    """Exact matrices with few rows take the place of their names, so that traces are worked out."""
    for symbol, value in state.bindings.values.items():
        if not value.has(Data) and all(
            n.is_Integer and n <= MOST_EXACT_ROWS for n in map(sp.S, value.shape)
        ):
            others = {s: x for s, x in state.bindings.values.items() if s != symbol}
            state = replace(state, bindings=replace(state.bindings, values=others))
            state = state.replacing(symbol, value)
    family = state.family
    information = replace(family.information, expr=family.words.normal(family.information.expr))
    return replace(state, family=replace(family, information=information))


def _with_plain_conditions(state: State) -> State:
    """With definiteness as limits on scalars, where the structure gives them."""
    family, kept = state.family, []
    for condition in family.conditions:
        parts = list(plain_conditions(condition, family.words))
        if sp.false in parts:
            needed = text_of(state.bindings.to_numbers(condition))
            raise DeclarationError(
                f"The law needs {needed}, which never holds. Check the signs, and "
                "the sets in params= and given=."
            )
        kept += [part for part in parts if part is not sp.true]
    return replace(state, family=replace(family, conditions=tuple(dict.fromkeys(kept))))
