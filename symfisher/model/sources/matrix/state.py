"""What a model in matrices holds: its symbols as declared, and its family in general form."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import sympy as sp

from symfisher.algebra.domain import Domain, MatrixVariable
from symfisher.algebra.matrix.bindings import Requirement, with_sizes
from symfisher.algebra.matrix.definite import PositiveDefinite, Rank, definiteness
from symfisher.algebra.matrix.nodes import product
from symfisher.algebra.matrix.structured import Structured
from symfisher.algebra.matrix.words import Words
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.conditions import positive
from symfisher.algebra.sets import MatrixSet
from symfisher.check import Rows
from symfisher.check.declarations.curvature import convexity, nullity
from symfisher.check.references.cumulants import DeclaredFamily, Information
from symfisher.declare import Scope
from symfisher.declare.kernels import Kernel
from symfisher.declare.records import Cumulant
from symfisher.derive.convexity import definite_covariance, is_proved_convex, unsigned_factor
from symfisher.derive.matrix.definitions import names
from symfisher.derive.matrix.family import (
    MatrixFamily,
    canonical_family,
    defined,
    inherited_conditions,
    reparametrized,
)
from symfisher.derive.matrix.free_coordinates import free_coordinates
from symfisher.derive.matrix.segments.extent import decide
from symfisher.derive.shapes import label
from symfisher.errors import DeclarationError
from symfisher.model.claims import Claim, general_values, requiring
from symfisher.model.formulas.formula import Formula, checked
from symfisher.model.reading import values as reading
from symfisher.model.sources.matrix.general import General
from symfisher.result import About, Declaration


@dataclass(frozen=True)
class Observation:
    """What is seen of a family with one statistic: `symbol`, which lies `within` a set.

    Its density is exp(<s, statistic> - cumulant(s) + log_base), up to a constant.
    """

    symbol: sp.MatrixSymbol
    within: MatrixSet
    statistic: sp.MatrixExpr
    log_base: sp.Expr = sp.S.Zero


@dataclass(frozen=True)
class State(General):
    """`observation` is known for some families that are declared by their cumulant."""

    family: MatrixFamily
    observation: Observation | None = None

    @property
    def declared(self) -> DeclaredFamily:
        return DeclaredFamily(
            self.family.cumulant, self.family.charts, free_coordinates(self.family)[0]
        )

    def reference(self, rows: Rows) -> Information:
        return Information(replace(self.declared, coordinates=rows.coordinates), rows.layout)

    @property
    def declaration(self) -> Declaration:
        """What the user declared, and each later change of a parameter."""
        cumulant, charts = self.family.cumulant, self.family.charts
        parts: Declaration = (("cumulant function", cumulant.function),)
        if isinstance(cumulant, Kernel):
            parts, charts = cumulant.declaration, charts[1 + bool(cumulant.by_usual) :]
        pairs = (pair for chart in charts for pair in zip(chart.params, chart.values, strict=True))
        changes = sp.Tuple(*(sp.Eq(old, new, evaluate=False) for old, new in pairs if old != new))
        return self.bindings.to_numbers((*parts, ("with", changes)) if changes else parts)

    @property
    def is_singular(self) -> bool:
        return nullity(Information(self.declared), self.blank) > 0

    def naming(
        self, value: sp.Basic, choices: str, symmetric: bool, scope: Scope
    ) -> tuple[State, Scope, sp.Basic]:
        """A matrix that is written out enters the derivation under a name."""
        if not reading.is_written(value):
            return self, scope, value
        symbol = label(
            next(names(choices, [*scope.symbols, *self.scope.symbols, *self.family.symbols])), value
        )
        added = Domain(matrices=(MatrixVariable(symbol, reading.narrowest_set(value, symmetric)),))
        return self._binding(symbol, value), replace(scope, domain=scope.domain + added), symbol

    def _binding(self, symbol: sp.Basic, value: sp.Basic) -> State:
        value = self.bindings.to_numbers(value)
        bindings = replace(self.bindings, values={**self.bindings.values, symbol: value})
        return replace(self, bindings=bindings).with_room_for(value)

    def with_room_for(self, value: sp.Basic) -> State:
        """With the least sizes that the structured matrices in `value` need."""
        complaint = "The bands of a circulant overlap."
        needs = (c for x in sp.ordered(sp.Tuple(value).atoms(Structured)) for c in x.conditions)
        return self.requiring(*(Requirement(c, complaint) for c in needs))

    def requiring(self, *needs: Requirement) -> State:
        return replace(self, bindings=requiring(self.bindings, *needs))

    def with_values(self, values: Mapping[sp.Basic, sp.Basic]) -> State:
        state = self
        for symbol, value in values.items():
            if value.has(*self.scope.params):
                raise DeclarationError(
                    f"{symbol} cannot be fixed at {value}. Use numbers and known symbols."
                )
            state = state._with_value(symbol, value)
        return state

    def _with_value(self, symbol: sp.Basic, value: sp.Basic) -> State:
        """With a value for a given symbol."""
        if not symbol.is_Matrix:
            if symbol.is_integer and symbol.is_positive and value.is_nonpositive:
                raise DeclarationError(f"{symbol} is at least 1, so it cannot be {value}.")
            return self.replacing(symbol, value)
        within = self.scope.domain.set_of(symbol)
        counts = reading.inertia(value) if within.sign else None
        is_short = counts and within.definite and sum(counts) < value.rows
        if counts and (counts[within.sign > 0] or is_short):
            raise DeclarationError(
                f"{symbol} must lie in {within}({value.rows}), but it has {counts[0]} positive and "
                f"{counts[1]} negative eigenvalues."
            )
        found = definiteness(value, Words(self.scope.domain))
        rank = sum(counts) if counts else value.rows if found and found.strict else Rank(value)
        existence = replace_symbols(self.bindings.existence, {Rank(symbol): sp.S(rank)})
        state = replace(self, bindings=replace(self.bindings, existence=existence)).requiring()
        if not reading.is_written(value):
            return state.replacing(symbol, value)
        if counts == (value.rows, 0):
            state = state._redeclared(
                lambda m: [replace(m, within=MatrixSet.POSITIVE_DEFINITE)], symbol
            )
        elif not counts and within.sign:
            state = state.requiring(Requirement(PositiveDefinite(product(within.sign, value)), ""))
        return state._binding(symbol, value)

    def replacing(self, symbol: sp.Basic, value: sp.Basic) -> State:
        old = self.scope.domain
        state = self.allow_for(value)._redeclared(lambda _: [], symbol)
        scope = reading.with_values(state.scope, {symbol: value})
        symbols = [*self.scope.symbols, *self.family.domain.symbols]
        change = general_values(state.bindings, {symbol: value}, symbols)
        scalar = (c for c in state.family.conditions if not c.has(sp.MatrixExpr))
        if broken := [c for c in scalar if decide(with_sizes(replace_symbols(c, change))) is False]:
            raise DeclarationError(
                f"{symbol} cannot be {value}, since the model needs {with_sizes(broken[0])}."
            )
        sets = Domain(
            old.variables,
            (),
            tuple(
                m
                for m in old.matrices
                if m.within != MatrixSet.SEMIDEFINITE or not _is_semi_definite(value, old)
            ),
        )
        conditions = state.bindings.to_symbols(
            inherited_conditions(sets, {symbol: value}, Words(scope.domain))
        )
        family = defined(partial(state.family.with_values, change), change)
        family = replace(family, conditions=(*family.conditions, *conditions))
        bindings, observation = replace_symbols(
            (state.bindings, state.observation), {symbol: value}
        )
        return State(scope, family, bindings, observation).requiring()

    def _redeclared(self, change: Callable[[Any], list[Any]], symbol: sp.Basic) -> State:
        def changed(domain: Domain) -> Domain:
            return Domain(entries(domain.variables), domain.constraints, entries(domain.matrices))

        def entries(old: tuple[Any, ...]) -> tuple[Any, ...]:
            lists = (change(x) if x.symbol.name == symbol.name else [x] for x in old)
            return tuple(entry for found in lists for entry in found)

        family = self.family
        cumulant = family.cumulant
        if symbol.name not in (param.name for param in cumulant.params):
            cumulant = replace(cumulant, domain=changed(cumulant.domain))
        family = replace(family, cumulant=cumulant, domain=changed(family.domain))
        return replace(
            self, scope=replace(self.scope, domain=changed(self.scope.domain)), family=family
        )

    def canonical(self) -> State:
        cumulant, family = self.family.cumulant, self.family
        extra = family.domain.split([*cumulant.domain.symbols, *family.params])[1]
        domain = cumulant.domain + replace(extra, constraints=())
        return self.holding(replace(convex_family(cumulant), domain=domain))

    def holding(self, family: MatrixFamily) -> State:
        """With the family in other parameters, whose names it has chosen itself."""
        domain, params = with_sizes((family.domain, family.params))
        return replace(self, scope=replace(self.scope, domain=domain, params=params), family=family)

    def changed(self, scope: Scope, values: Sequence[sp.Basic]) -> State:
        """The state in the parameters of `scope`, by which `values` gives each old one."""
        state = self.allow_for(*values)
        general = state.bindings.to_symbols((tuple(values), scope.params, scope.domain))
        return replace(state, scope=scope, family=reparametrized(state.family, *general))

    def checked(self, claim: Claim, about: About) -> Formula:
        return checked(claim, self.scope, replace(about, declaration=self.declaration))


@lru_cache(maxsize=32)
def convex_family(cumulant: Cumulant) -> MatrixFamily:
    """The canonical family, with a condition unless its cumulant is proved convex."""
    family = canonical_family(cumulant)
    if isinstance(cumulant, Kernel) or is_proved_convex(family):
        return family
    declared, factor = DeclaredFamily(cumulant, (), family.coordinates), unsigned_factor(family)
    found, is_convex = [], False
    for side in [sp.S.One] if factor is None else [factor, -factor]:
        signs = () if factor is None else (positive(side, family.domain),)
        narrower = replace(family, conditions=(*family.conditions, *signs))
        if signs and is_proved_convex(family, side):
            return narrower
        found += (tried := convexity(declared, narrower.result(sp.S.Zero)))
        if is_convex := all(tried) and bool(tried or not signs):
            family = narrower
            break
    is_singular = nullity(Information(declared), family.result(sp.S.Zero)) > 0
    if is_convex or (any(found) and not is_singular):
        condition = definite_covariance(family, is_singular)
        return replace(family, conditions=(*family.conditions, condition))
    raise DeclarationError(
        f"The cumulant is not convex{' everywhere' * any(found)}, so it gives a negative variance. "
        "Check its signs, and the sets in params= and given=."
    )


def _is_semi_definite(value: sp.Basic, domain: Domain) -> bool:
    found = definiteness(value, Words(domain)) if value.is_Matrix else None
    return found is not None and found.sign > 0
