"""An exponential family of matrices or vectors that is declared by its cumulant function."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain, MatrixVariable, Variable
from symfisher.algebra.matrix.bindings import Bindings, with_sizes
from symfisher.algebra.matrix.blocks import Blocks, Layout, layout_for
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.matrix.nodes import inner
from symfisher.algebra.names import unused_name
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.sets import MatrixSet
from symfisher.check.references import cumulants
from symfisher.declare import Cumulant, Law, Scope
from symfisher.declare.kernels import Kernel
from symfisher.derive.matrix import means
from symfisher.derive.matrix.family import closes, mean_times_canonical
from symfisher.derive.matrix.kernels.recognition import recognise
from symfisher.derive.matrix.ranks import rank_conditions
from symfisher.derive.shapes import label
from symfisher.errors import DeclarationError, NoClosedFormError, SingularInformationError
from symfisher.model.claims import Claim
from symfisher.model.formulas.formula import Formula
from symfisher.model.reading.arguments import Input, names_of_means, numbered
from symfisher.model.sources.base import A, HasCumulant, HasDensity, HasMass, Source
from symfisher.model.sources.matrix.base import MatrixSource
from symfisher.model.sources.matrix.form import read_off
from symfisher.model.sources.matrix.kernel import MatrixDensity, state_of
from symfisher.model.sources.matrix.state import State, convex_family
from symfisher.result import About, Quantity


def source_of(declared: Cumulant, scope: Scope) -> MatrixCumulant:
    for matrix in scope.domain.matrices:
        if matrix.symbol in scope.params and matrix.within == MatrixSet.SIMPLEX:
            raise DeclarationError(
                f"A canonical parameter ranges over an open set, so {matrix.symbol} cannot "
                "lie in a simplex."
            )
    if unused := [param for param in scope.params if not declared.function.has(param)]:
        raise DeclarationError(
            f"The cumulant does not depend on {unused[0]}. Drop it from params=."
        )
    bindings = Bindings().allow_for(declared.function)
    return MatrixCumulant(State(scope, convex_family(bindings.to_symbols(declared)), bindings))


class MatrixCumulant(MatrixSource):
    """Its moments are those of the sufficient statistic."""

    def holding(self, state: State) -> Source:
        return MatrixCumulant(state)

    @property
    def has_lines(self) -> bool:
        first, *others = self.scope.params
        return first.is_Matrix and not others and not closes(self.state.family.cumulant)

    def abilities(self, kind: type[A]) -> Iterator[A]:
        yield from super().abilities(kind)
        if self.state.family.is_full and isinstance(full := FullFamily(self.state), kind):
            yield full
        if self.state.observation and kind in (HasDensity, HasMass):
            yield from self.density.abilities(kind)

    def mean(self) -> Claim:
        family = self.state.family
        parts = [family.words.normal(part) for part in family.mean]
        result = family.result(parts[0] if len(parts) == 1 else sp.Tuple(*parts))
        return self.state.claim(result, cumulants.Mean(self.state.declared))

    def covariance(self, coordinates: str) -> Claim:
        return _covariance(self.state, layout_for(coordinates, "symmetrized", "dual vech"))

    def with_kernel(self, scope: Scope) -> State:
        state = self.state.within(scope)
        cumulant, (support, statistics, _) = state.family.cumulant, self._observed(scope)
        # A singular law lies on the boundary of the set on which the others have a density.
        wider = (
            replace(m, within=MatrixSet.SEMIDEFINITE) if m.within.definite else m
            for m in support.matrices
        )
        support = replace(support, matrices=tuple(wider))
        support, statistics = state.bindings.to_symbols((support, statistics))
        kernel = Kernel(cumulant.function, cumulant.params, cumulant.domain, support, statistics)
        return replace(state, family=replace(state.family, cumulant=kernel))

    def spellings(self, scope: Scope) -> Iterator[State]:
        """The density has further statistics, such as a log-determinant."""
        yield from super().spellings(scope)
        if self.state.observation:
            with suppress(NoClosedFormError):
                yield self.density.with_kernel(scope)

    @cached_property
    def density(self) -> MatrixDensity:
        """The same laws by their density, which is known if the state has an observation."""
        state, family = self.state, with_sizes(self.state.family)
        cumulant, (support, statistics, log_base) = family.cumulant, self._observed(self.scope)
        exponent = sp.Add(*map(inner, cumulant.params, statistics)) + log_base
        build, values = recognise(Law(sp.exp(exponent), support, cumulant.params, cumulant.domain))
        values = replace_symbols(values, dict(zip(cumulant.params, family.canonical, strict=True)))
        scope = replace(self.scope, support=support)
        try:
            found = state_of(build, values, scope, state.bindings, self.declaration)
        except DeclarationError:
            raise NoClosedFormError("This law is singular, so it has no density.") from None
        return MatrixDensity(found.provided(*state.family.conditions))

    def _observed(self, scope: Scope) -> tuple[Domain, tuple[sp.Basic, ...], sp.Expr]:
        """The support, the statistics and the logarithm of the base measure, in unused names."""
        family = with_sizes(self.state.family)
        taken = [*scope.domain.symbols, *family.symbols, *family.cumulant.domain.symbols]
        if seen := self.state.observation:
            own = label(unused_name(seen.symbol.name, taken), seen.symbol)
            seen = replace_symbols(seen, {seen.symbol: own})
            return (
                Domain(matrices=(MatrixVariable(own, seen.within),)),
                (seen.statistic,),
                seen.log_base,
            )
        support, statistics, coordinates = Domain(), [], family.covariance.coordinates
        for suffix, c in zip(numbered("", len(coordinates)), coordinates, strict=True):
            name = unused_name(
                ("X" if c.symbol.is_Matrix and c.symbol.cols != 1 else "x") + suffix, taken
            )
            if c.symbol.is_Matrix:
                statistics.append(label(name, c.symbol))
                within = MatrixVariable(statistics[-1], MatrixSet.narrowest(c.symmetric))
                support += Domain(matrices=(within,))
            else:
                statistics.append(sp.Symbol(name, real=True))
                support = support.extended(Variable(statistics[-1]))
        return support, tuple(statistics), sp.S.Zero


class FullFamily(HasCumulant):
    """A family whose parameters have the shapes of its statistic."""

    def __init__(self, state: State) -> None:
        self._state = state

    def cumulant(self, name: Input, in_the_mean: bool) -> Formula:
        state = self._state.canonical()
        function = state.family.cumulant.function
        claim = state.claim(state.family.result(function), check.value_of(function))
        return state.checked(claim, About(Quantity.CUMULANT))

    def mean_times_canonical(self) -> Formula:
        state = self._state.canonical()
        result = state.family.result(mean_times_canonical(state.family.cumulant))
        claim = state.claim(result, cumulants.Pairing(state.declared))
        return state.checked(claim, About(Quantity.PAIRING))

    def inverse_mean(self, name: Input) -> Formula:
        state = self._by_mean(name)
        found = means.inverse_mean(self._state.canonical().family, state.family)
        shown, stable = (state.claim(x, cumulants.InverseMean(state.declared)) for x in found)
        if shown.result.where != stable.result.where:
            shown = replace(shown, computed_as=lambda: stable)
        return state.checked(shown, About(Quantity.CANONICAL_PARAMETER))

    def variance_function(self, name: Input, coordinates: str) -> Formula:
        state = self._by_mean(name)
        claim = _covariance(state, layout_for(coordinates, "short", "dual vech"))
        return state.checked(claim, About(Quantity.VARIANCE_FUNCTION))

    def by_mean(self, name: Input) -> Source:
        return MatrixCumulant(self._by_mean(name))

    def _by_mean(self, name: Input) -> State:
        state, names = self._state.canonical(), []
        scope = state.scope
        for one in names_of_means(name, len(scope.params)):
            scope, symbol = scope.introduce(getattr(one, "name", one), "name")
            names.append(symbol.name)
        if state.is_singular:
            raise SingularInformationError(
                "The covariance is singular, so the mean does not determine the canonical "
                "parameter. Drop the directions in which the cumulant is linear, or declare a "
                "matrix in Sym or PD if only its symmetric part matters."
            )
        family = means.by_mean(state.family, names)
        inverse = family.information
        return state.holding(family).provided(
            *rank_conditions(inverse, inverse.expr, family, False)
        )


def _covariance(state: State, layout: Layout) -> Claim:
    """Its blocks go by the names of the parameters, where those have the statistic's shapes."""
    form, own = state.family.covariance, state.family.coordinates
    if state.family.is_full:
        form = Form(form.at([c.left for c in own], [c.right for c in own]), own)
    return read_off(state, Blocks(form, layout), "V", cumulants.Covariance(state.declared, layout))
