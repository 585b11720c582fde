"""A source that is an exponential family of matrices, in whatever parameters."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.indices import Index
from symfisher.algebra.matrix.bindings import with_sizes
from symfisher.algebra.matrix.blocks import Blocks, layout_for
from symfisher.algebra.matrix.nodes import difference, scalar_multiple
from symfisher.algebra.scalar.conditions import narrow
from symfisher.check.references import kernels
from symfisher.check.references.joint_cumulants.tables import OfCumulant
from symfisher.declare import Scope
from symfisher.derive.joint_cumulants import families
from symfisher.derive.matrix import free_coordinates
from symfisher.derive.matrix.kernels import quantities
from symfisher.errors import DeclarationError
from symfisher.model.claims import Claim
from symfisher.model.reading.entrywise import in_normal_form
from symfisher.model.reading.numbers import is_met
from symfisher.model.sources.base import (
    HasExpectations,
    HasJointCumulants,
    HasMoments,
    HasScore,
    Information,
    Source,
    Values,
)
from symfisher.model.sources.matrix import moments
from symfisher.model.sources.matrix.form import InformationInWords, read_off, require_plain_form
from symfisher.model.sources.matrix.line import AlongLine
from symfisher.model.sources.matrix.state import State
from symfisher.model.sources.versus import Versus
from symfisher.present import text_of
from symfisher.result import Declaration


class MatrixSource(Source, HasMoments, HasScore, HasExpectations, HasJointCumulants):
    kind = "a law of vectors or matrices"

    def __init__(self, state: State) -> None:
        super().__init__(state.scope)
        self.state = state

    @abstractmethod
    def holding(self, state: State) -> Source:
        """A source of this kind, after a change."""

    @abstractmethod
    def with_kernel(self, scope: Scope) -> State:
        """The state within `scope`, whose cumulant has an observation and its statistics."""

    @property
    @abstractmethod
    def has_lines(self) -> bool:
        """Whether a segment's information can be written by eigenvalues and in other forms."""

    @property
    def declaration(self) -> Declaration:
        return self.state.declaration

    @property
    def arrays(self) -> Values:
        return self.state.bindings.values

    @property
    def valid_domain(self) -> Domain:
        family = with_sizes(self.state.family)
        return narrow(family.domain, *family.conditions)

    def information_in(self, scope: Scope, form: str | None = None) -> Information:
        require_plain_form(form)
        return InformationInWords(self.state.within(scope))

    def changed(self, scope: Scope, values: Values) -> Source:
        typed = tuple(values.get(param, param) for param in self.scope.params)
        state = self.state.changed(scope, [in_normal_form(value, scope) for value in typed])
        *earlier, last = state.family.charts
        last = replace(last, typed=state.bindings.to_symbols(typed))
        return self.holding(replace(state, family=replace(state.family, charts=(*earlier, last))))

    def fixed(self, scope: Scope, values: Values) -> Source:
        state, params = self.state, self.scope.params
        if tied := {s: x for s, x in values.items() if s in params and x.has(*scope.params)}:
            kept = tuple(param for param in params if param not in tied)
            fewer = replace(scope, domain=scope.domain.without(tied), params=kept)
            rest = {s: x for s, x in values.items() if s not in tied}
            return self.changed(fewer, tied).fixed(replace(fewer, params=scope.params), rest)
        state = state.within(scope) if scope.params == params else state.changed(scope, params)
        return self.holding(_with_usable_numbers(state.with_values(values)))

    def along(self, scope: Scope, line: Sequence[tuple[sp.Basic, sp.Basic]]) -> Source:
        state, (theta,), values = self.state, scope.params, []
        # Whether entries are positive and add up to 1 cannot be seen once they have a name.
        listed = {
            m.symbol.name for m in self.scope.domain.matrices if m.within.has_positive_entries
        }
        for coordinate, (direction, base) in zip(state.family.coordinates, line, strict=True):
            is_written = all(isinstance(x, sp.MatrixBase) for x in (direction, base))
            if is_written and coordinate.symbol.name in listed:
                values.append(theta * direction + base)
                continue
            state, scope, direction = state.naming(direction, "C A", coordinate.symmetric, scope)
            state, scope, base = state.naming(base, "D B", coordinate.symmetric, scope)
            if self.has_lines:
                return AlongLine(type(self), replace(state, scope=scope), direction, base)
            values.append(difference(scalar_multiple(theta, direction), scalar_multiple(-1, base)))
        return self.holding(state.changed(scope, values))

    def spellings(self, scope: Scope) -> Iterator[State]:
        """The state with each kernel by which the laws can be written."""
        yield self.with_kernel(scope)

    def with_observations(self, scope: Scope) -> Scope:
        kernel = quantities.kernel_of(self.with_kernel(scope).family)
        return replace(scope, support=with_sizes(kernel.support))

    def mean_of(self, statistic: sp.Basic, scope: Scope) -> Claim:
        return moments.expectation(self.spellings(scope), statistic)

    def score(self) -> Claim:
        state = self.with_kernel(self.scope)
        result = quantities.Likelihood(state.family).score()
        return state.claim(result, kernels.LogDerivative(state.declared))

    def observed_information(self, coordinates: str) -> Claim:
        state = self.with_kernel(self.scope)
        likelihood = quantities.Likelihood(state.family)
        state = replace(state, family=likelihood.family)
        form = free_coordinates.in_free_coordinates(likelihood.observed_information(), state.family)
        blocks = Blocks(form, layout_for(coordinates, "short", "vech"))
        reference = kernels.LogDerivative(state.declared, 2, blocks.layout)
        return read_off(state, blocks, "J", reference)

    def joint_cumulants(self, indices: Sequence[Index]) -> Claim:
        state, declared = self.state, self.state.declared
        reference = OfCumulant(declared.own, tuple(indices), declared)
        return state.claim(families.cumulants(state.family, indices), reference)

    @property
    def frame(self) -> sp.Basic:
        observed = self.scope.support.matrices
        return sp.Tuple(*(x for m in observed for x in (m.total or 0, *m.symbol.shape)))

    def divergence(self, versus: Versus) -> Claim:
        state = self.with_kernel(versus.scope)
        other = state
        if versus.other:
            state, other = _in_common_sizes(state, versus.other.state, versus)
        second = state.bindings.to_symbols(versus.renaming)
        result = quantities.divergence(state.family, other.family, second, versus.order)
        names = tuple(pair for pair in second.items() if pair[1] in state.family.domain.symbols)
        reference = kernels.Divergence(state.declared, other.declared, names, versus.order)
        return state.claim(result, reference)


def _in_common_sizes(first: State, second: State, versus: Versus) -> tuple[State, State]:
    """Both get the same size symbols, and the first gets the second's matrices of numbers."""
    own, other = first.bindings, second.bindings
    bindings = replace(
        own,
        values={**own.values, **versus.renamed(dict(other.values))},
        factors={**other.factors, **own.factors},
        keeps_sizes=own.keeps_sizes or other.keeps_sizes,
        existence=(*own.existence, *versus.renamed(other.existence)),
    )
    first, second = (
        replace(x, family=bindings.resize(x.family), bindings=bindings) for x in (first, second)
    )
    return first, second


def _with_usable_numbers(state: State) -> State:
    """The derivation knows a matrix of numbers only by name, so its entries are tested here."""
    family, values = state.family, state.bindings.values
    typed = sp.Tuple(family.cumulant.function, *(x for c in family.charts for x in c.values))
    divisors = (x.base for x in typed.atoms(sp.Pow) if x.exp.is_negative)
    needs = [*family.conditions, *(sp.Ne(x, 0, evaluate=False) for x in sp.ordered(divisors))]
    for condition in map(with_sizes, needs):
        if condition.has(*values) and is_met(condition, values) is False:
            raise DeclarationError(
                f"The model needs {text_of(condition)}, which fails for the values that were given."
            )
    return state
