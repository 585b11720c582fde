"""What the sources over a region share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.indices import Index
from symfisher.algebra.names import numbered_names
from symfisher.algebra.scalar.conditions import essential, narrow, where_real
from symfisher.check.declarations.regularity import require_steady_jumps
from symfisher.check.references.totals import SquaredSlopes, TotalOf
from symfisher.declare import Cumulant, Law, Scope
from symfisher.derive.indexed import rank, regions, totals
from symfisher.derive.indexed.everywhere import everywhere
from symfisher.derive.joint_cumulants.laws import require_smooth
from symfisher.derive.likelihood import is_open
from symfisher.derive.pullback import Change, carried
from symfisher.derive.special_values import at_values
from symfisher.errors import DeclarationError, NoClosedFormError, NotRegularError
from symfisher.model.claims import Claim
from symfisher.model.reading.arguments import Targets
from symfisher.model.sources.base import A, HasJointCumulants, Information, Values
from symfisher.model.sources.scalar.base import DenseInformation, ScalarSource, change_between
from symfisher.model.sources.scalar.cumulant import source_of
from symfisher.model.sources.scalar.joint_cumulants import inherited
from symfisher.model.sources.versus import Versus
from symfisher.present import wording
from symfisher.result import Result, step


class OverRegion(ScalarSource):
    """`local` is the scope at one place, whose conditions must hold at every place."""

    def __init__(self, local: Scope) -> None:
        super().__init__(local.closed())
        self.local, self.indices = local, Domain(local.indices)

    @property
    @abstractmethod
    def information_of_one(self) -> Result:
        """The information at one place."""

    @abstractmethod
    def reference_of_information(self) -> check.Reference: ...

    @property
    @abstractmethod
    def row_law(self) -> Law:
        """The law of a row, in a table of the data."""

    def derive_information(self) -> Claim:
        ends = sp.Tuple(*self.indices.conditions)
        if moving := [param for param in self.scope.params if ends.has(param)]:
            raise NotRegularError(
                f"The Cramér-Rao bound does not apply: the window moves with {moving[0]}, "
                f"so the record would give it away. Declare {moving[0]} in given= instead."
            )
        if claim := self.total(self.information_of_one, self.reference_of_information()):
            return claim
        raise NotRegularError(
            f"The information is infinite: its total over {self.region} diverges for every "
            "declared value, so the Cramér-Rao bound does not apply. Give index= a range that is "
            "bounded, and in which the slopes have no pole."
        )

    def total(self, one: Result, reference: check.Reference) -> Claim | None:
        """None if it is never finite."""
        domain = one.domain.without(self.indices.symbols)
        found = regions.total(one, self.local.indices, domain, self.conditions(one))
        if sp.false in found.conditions:
            return None
        may_diverge = is_open(found.expr) or not self.indices.variables[1:]
        if may_diverge and check.is_finite(reference, found.valid_domain, afar=False) is False:
            return None
        if (index := self.scope.index) is None:
            return Claim(found, reference)
        sequences = self.scope.sequences
        return Claim(
            totals.total(found, index, sequences), check.added_over(reference, index, sequences)
        )

    def total_of(self, one: Result, reference: check.Reference | None, what: str) -> Claim:
        """The total of any formula for one place. Without a reference, it is as typed."""
        if claim := self.total(one, TotalOf(self.indices, False, one, reference)):
            return claim
        raise NoClosedFormError(f"The {what} is infinite: its total over {self.region} diverges.")

    def for_both(self, versus: Versus) -> Scope:
        """The scope at one place, where the second model exists too."""
        scope = versus.scope
        both = carried(versus.second(self).conditions(), versus.renaming, scope.domain)
        return replace(scope, domain=narrow(scope.domain, *both)).opened()

    def conditions(self, one: Result | None = None) -> tuple[sp.Basic, ...]:
        """The conditions for the model to exist at every place, and for this result to hold."""
        if one is None:
            return self._conditions
        own = [*(c for c in one.domain.conditions if c.has(*self.indices.symbols)), *one.conditions]
        domain = one.domain.without(self.indices.symbols)
        return essential((*self._conditions, *self.at_every_place(own, domain)), domain)

    @cached_property
    def _conditions(self) -> tuple[sp.Basic, ...]:
        return self.at_every_place(self.stated(), self.scope.domain)

    def stated(self) -> list[sp.Basic]:
        """What must hold at each place."""
        return [c for c in self.local.domain.conditions if c.has(*self.indices.symbols)]

    def at_every_place(self, stated: Sequence[sp.Basic], domain: Domain) -> tuple[sp.Basic, ...]:
        found: list[sp.Basic] = []
        for condition in (c for c in dict.fromkeys(stated) if c not in self.indices.conditions):
            is_moving = condition.has(*self.indices.symbols)
            found += everywhere(condition, self.local.indices, domain) if is_moving else [condition]
            if sp.false in essential(found, domain):
                raise DeclarationError(self.complaint(condition))
        return essential(found, domain)

    def complaint(self, condition: sp.Basic) -> str:
        return (
            f"The model needs {condition} at every place, and that fails somewhere in "
            f"{self.region}. Give index= a range where it holds."
        )

    @property
    def region(self) -> str:
        return wording.region(self.local.indices)

    @property
    def valid_domain(self) -> Domain:
        return narrow(self.scope.domain, *self.conditions())

    def ability(self, kind: type[A], method: str) -> A:
        if not self.has(kind) or (method in ("moment", "mgf") and not self.scope.support.symbols):
            raise NoClosedFormError(
                f"{method}() is not found for a record over {self.region}. It needs the law of one "
                'observation, alone or along one finite range such as index="i in 0..N-1".'
            )
        return super().ability(kind, method)

    def information_in(self, scope: Scope, form: str | None = None) -> Information:
        super().information_in(scope, form)
        return _WithPlaces(self, scope)

    def showing_rank(self, information: Result) -> Result:
        return rank.over_region(information, self.information_of_one, self.local)

    def change_to(self, scope: Scope, values: Values) -> tuple[Scope, Change]:
        return change_between(self.local, scope.opened(), values)


@dataclass(frozen=True)
class _WithPlaces(DenseInformation):
    """A target may use the indices, as a prediction does."""

    def bound(self, targets: Targets, size: sp.Expr, coordinates: str) -> Claim:
        indices = (v.symbol for v in self.scope.indices)
        is_local = sp.Tuple(*targets.exprs, *targets.biases).has(*indices)
        scope = self.scope.opened() if is_local else self.scope
        return DenseInformation(self.source, scope).bound(targets, size, coordinates)


class Profile(OverRegion, HasJointCumulants):
    """A source that is given by some functions of the place."""

    subject: str

    def __init__(self, local: Scope, parts: Sequence[sp.Expr]) -> None:
        super().__init__(local)
        self.parts = tuple(parts)
        self.conditions()

    def stated(self) -> list[sp.Basic]:
        return [*super().stated(), *where_real(sp.Tuple(*self.parts), self.local.domain)]

    def pulled_back(self, scope: Scope, change: Change) -> Self:
        old = self.local.domain
        parts = [at_values(x, change.values, old, change.domain, self.subject) for x in self.parts]
        return type(self)(scope, parts)

    @abstractmethod
    def as_family(self) -> tuple[Callable[[sp.Expr], sp.Expr], Sequence[sp.Expr]]:
        """Each unit of the region adds independent statistics with one cumulant function.

        This is that function, and the canonical parameter of each statistic.
        """

    def joint_cumulants(self, indices: Sequence[Index]) -> Claim:
        function, values = self.as_family()
        self.information_in(self.scope).matrix(sp.S.One, "vec")  # which refuses what is not regular
        places = [v.symbol for v in self.indices.variables if not v.integer]
        require_smooth(sp.Tuple(*self.parts), places, self.scope.params, indices)
        names = numbered_names("s", self.local.symbols)
        own = tuple(sp.Symbol(next(names), real=True) for _ in values)
        domain = Domain(tuple(map(Variable, own)))
        family = source_of(Cumulant(sp.Add(*map(function, own)), own, domain), Scope(domain, own))
        change = Change(
            own, dict(zip(own, values, strict=True)), self.scope.params, self.local.domain
        )
        one = inherited(family.ability(HasJointCumulants, "joint_cumulant"), change, indices)
        return self.total_of(one.result, one.reference, "joint cumulant")

    def squared_slopes(
        self, functions: Sequence[sp.Expr], divisor: sp.Expr | None
    ) -> SquaredSlopes:
        """The reference for the information, once no jump of the functions is seen to move."""
        for function in functions:
            for index in (v for v in self.indices.variables if not v.integer):
                known = self.local.domain.without([index.symbol])
                height = function if divisor is None else sp.exp(function, evaluate=False)
                law = Law(height, Domain((index,)), self.scope.params, known)
                require_steady_jumps(law, self.subject)
        params = self.scope.params
        return SquaredSlopes(self.indices, not self.conditions(), tuple(functions), divisor, params)

    def divergence_from(self, local: sp.Expr, versus: Versus) -> Claim:
        """The total of the divergence at one place."""
        if sp.Tuple(*self.indices.conditions).has(*self.scope.params):
            raise NoClosedFormError(
                "The window moves with a parameter, so the divergence is infinite."
            )
        first = step("divergence at one place", sp.Symbol("D_local"), local)
        one = Result(local, self.for_both(versus).domain, steps=(first,))
        return self.total_of(one, None, "divergence")
