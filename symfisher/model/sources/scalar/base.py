"""A source whose parameters are scalars. It has to supply nothing but its information."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain
from symfisher.check.references.combinators import RootDeterminant
from symfisher.declare import Scope
from symfisher.derive import bounds, priors
from symfisher.derive.inversion import Inverses
from symfisher.derive.pullback import Change, pullback
from symfisher.derive.segments import with_limits
from symfisher.errors import DeclarationError, NoClosedFormError, SingularInformationError
from symfisher.model.claims import Claim
from symfisher.model.reading.arguments import Targets, column
from symfisher.model.sources.base import Ability, Information, Source, Values
from symfisher.result import Declaration, Result


class ScalarSource(Source, Ability):
    needs = "observations and parameters that are scalars"
    remedy = (
        "A density over up to four entries with no fixed total counts as that, if its other "
        "symbols are scalars: give its size and any known matrix with fix()."
    )

    @abstractmethod
    def derive_information(self) -> Claim:
        """The information in one observation: a scalar, or a matrix in the parameters' order."""

    @cached_property
    def information(self) -> Claim:
        self.require_parameters()
        return self.derive_information()

    def showing_rank(self, information: Result) -> Result:
        """The information in a form whose rank can be seen."""
        return information

    def known_inverses(self) -> Inverses:
        """Those of some diagonal blocks of the information, which elimination would not find."""
        return {}

    def pulled_back(self, scope: Scope, change: Change) -> Source:
        """The source after any change of its symbols. A law may know a better way."""
        return PulledBack(scope, self, change)

    def information_in(self, scope: Scope, form: str | None = None) -> Information:
        if form not in (None, "closed"):
            raise NoClosedFormError(
                f'The form "{form}" belongs to segments of a matrix parameter. Leave form= out.'
            )
        return DenseInformation(self, scope)

    def changed(self, scope: Scope, values: Values) -> Source:
        return self.pulled_back(*self.change_to(scope, values))

    def fixed(self, scope: Scope, values: Values) -> Source:
        return self.changed(replace(scope, domain=scope.domain.without(list(values))), values)

    def along(self, scope: Scope, line: Sequence[tuple[sp.Basic, sp.Basic]]) -> Source:
        (theta,) = scope.params
        self.scope.introduce(theta, "param")  # refuses the name of an old parameter too
        points = (theta * direction + base for direction, base in line)
        scope, change = self.change_to(scope, dict(zip(self.scope.params, points, strict=True)))
        domain = with_limits(change.domain, theta)
        return self.pulled_back(replace(scope, domain=domain), replace(change, domain=domain))

    def change_to(self, scope: Scope, values: Values) -> tuple[Scope, Change]:
        return change_between(self.scope, scope, values)


def change_between(old: Scope, scope: Scope, values: Values) -> tuple[Scope, Change]:
    """The new scope, cut to where the values land in the old one, and the change."""
    for matrix in scope.domain.matrices:
        raise DeclarationError(
            f"This model takes only scalar symbols, and {matrix.symbol} is a vector or a "
            'matrix. Write its entries as symbols of their own, as in "b0 + b1*z".'
        )
    for param in (p for p in old.params if p.is_integer and p in values):
        if values[param].has(*scope.params) and not values[param].is_integer:
            raise DeclarationError(f"{param} is an integer, so it cannot be {values[param]}.")
    values = dict(values)
    old, scope = old.substituted(values), scope.substituted(values)
    change = Change.between(old.domain, old.params, values, scope.params, scope.domain)
    support = Domain(tuple(v.substituted(values) for v in old.support.variables))
    return replace(scope, domain=change.domain, support=support), change


class PulledBack(ScalarSource):
    """Another source, in new parameters."""

    def __init__(self, scope: Scope, parent: ScalarSource, change: Change) -> None:
        super().__init__(scope)
        self.parent, self.change = parent, change

    @property
    def declaration(self) -> Declaration:
        values = self.change.values
        return tuple((label, part.xreplace(values)) for label, part in self.parent.declaration)

    def derive_information(self) -> Claim:
        information, change = self.parent.information, self.change
        reference = check.pulled_back(
            information.reference, change.values, change.old_params, change.params
        )
        return Claim(pullback(information.result, change), reference)


@dataclass(frozen=True)
class DenseInformation(Information):
    source: ScalarSource
    scope: Scope

    def matrix(self, size: sp.Expr, coordinates: str) -> Claim:
        return self._scaled(self._result, self.source.information.reference, size)

    def bound(self, targets: Targets, size: sp.Expr, coordinates: str) -> Claim:
        means, params = column(targets.exprs), self.scope.params
        if targets.biases:
            if (shift := column(targets.biases)).shape != means.shape:
                raise DeclarationError(
                    f"bias= needs one entry for each of the {len(means)} targets."
                )
            means += shift
        declared = sp.Tuple(*(part for _, part in self.source.declaration))
        shown = self._for_constraints() if targets.constraints else self._showing_rank()
        known, held = self.source.known_inverses(), targets.constraints
        result = bounds.bound(shown, params, list(means), declared, known, held)
        reference = self.source.information.reference
        reference = check.bound_from(reference, params, list(means), constraints=held)
        return self._scaled(result, reference, 1 / size)

    def root_determinant(self) -> Claim:
        result = priors.root_determinant(self._showing_rank())
        return Claim(result, RootDeterminant(self.source.information.reference))

    def _showing_rank(self) -> Result:
        return self.source.showing_rank(self._result)

    def _for_constraints(self) -> Result:
        """They may make up for observations that are too few, so no size is asked for."""
        with suppress(SingularInformationError):
            return replace(self._result, expr=self._showing_rank().expr)
        return self._result

    @property
    def _result(self) -> Result:
        return replace(self.source.information.result, domain=self.scope.domain)

    def _scaled(self, result: Result, reference: check.Reference, factor: sp.Expr) -> Claim:
        scaled = bounds.times(result, factor, self.scope.is_rate)
        return Claim(scaled, check.scaled(reference, factor))
