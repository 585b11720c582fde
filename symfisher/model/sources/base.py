"""What every source of information supplies, and the further abilities that it may have."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.indices import Index
from symfisher.declare import Scope
from symfisher.declare.roles import integer_parameter
from symfisher.errors import DeclarationError, NoClosedFormError
from symfisher.model.claims import Claim
from symfisher.model.formulas.formula import Formula
from symfisher.model.reading.arguments import Input, Targets
from symfisher.model.sources.versus import Versus
from symfisher.result import Declaration

Values = Mapping[sp.Basic, sp.Basic]
A = TypeVar("A", bound="Ability")


class Information(ABC):
    """The information in one observation, as a bilinear form in the parameters.

    It is stored as dense entries or as matrix words. `coordinates` is "vec" or "vech".
    """

    @abstractmethod
    def matrix(self, size: sp.Expr, coordinates: str) -> Claim:
        """The information in `size` observations."""

    @abstractmethod
    def bound(self, targets: Targets, size: sp.Expr, coordinates: str) -> Claim:
        """The Cramér-Rao bound from `size` observations."""

    @abstractmethod
    def root_determinant(self) -> Claim:
        """Jeffreys' prior, before it is normalised."""


class Ability(ABC):
    """Something that only some sources can do. `needs` and `remedy` make up the refusal."""

    needs: ClassVar[str]
    remedy: ClassVar[str]


class Source(ABC):
    """Where the information of a model comes from. `scope` holds its symbols."""

    instead: ClassVar[str] = ""  # a better remedy than an ability's own
    takes_integers: ClassVar[bool] = False  # as parameters, for what needs no derivative

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        if not self.takes_integers:
            self._require_real_parameters()

    def _require_real_parameters(self) -> None:
        for param in (p for p in self.scope.params if p.is_integer):
            raise integer_parameter(param.name)

    @property
    def arrays(self) -> Values:
        """The known symbols that stand for matrices of numbers, with those."""
        return {}

    @property
    def declaration(self) -> Declaration:
        """What the user declared, in labelled parts."""
        return ()

    @property
    def valid_domain(self) -> Domain:
        """The values of the symbols for which there is a model."""
        return self.scope.domain

    @abstractmethod
    def information_in(self, scope: Scope, form: str | None = None) -> Information:
        """`scope` may have more known symbols, and `form` names one way to write the result."""

    @abstractmethod
    def changed(self, scope: Scope, values: Values) -> Source:
        """The source in the parameters of `scope`, by which `values` gives each old one."""

    @abstractmethod
    def fixed(self, scope: Scope, values: Values) -> Source:
        """The source with only the parameters of `scope`, and with these values for symbols."""

    @abstractmethod
    def along(self, scope: Scope, line: Sequence[tuple[sp.Basic, sp.Basic]]) -> Source:
        """The source in the one parameter of `scope`. Each old one has a direction and a base."""

    def for_each_row(self, change: Callable[[Source], Source]) -> Source:
        """The source after a change of what is recorded, which a regression makes in each row."""
        return change(self)

    def with_covariates(self, given: Any) -> tuple[Source, Any]:
        """The source with those new known symbols that differ by row, and what is left of them."""
        return self, given

    def in_each_row(self, derive: Callable[[Source, Scope], Claim], scope: Scope) -> Claim:
        """A quantity of one observation, of which a regression has a vector."""
        return derive(self, scope)

    def abilities(self, kind: type[A]) -> Iterator[A]:
        """Whatever answers for this source with that ability."""
        if isinstance(self, kind):
            yield self

    def require_parameters(self) -> None:
        self._require_real_parameters()
        if not self.scope.params:
            raise DeclarationError(
                "This law is fixed, so there is nothing to estimate. Name its unknowns in params=."
            )

    def has(self, kind: type[Ability]) -> bool:
        return next(self.abilities(kind), None) is not None

    def ability(self, kind: type[A], method: str) -> A:
        """The one place where a model refuses a method that it lacks the means for."""
        if kind is HasScore:
            self.require_parameters()
        for found in self.abilities(kind):
            return found
        raise NoClosedFormError(
            f"{method}() needs {kind.needs}, which this model lacks. {self.instead or kind.remedy}"
        )


class HasMoments(Ability):
    needs = "the mean and the covariance of an observation"
    remedy = "Declare it by a density or a cumulant."

    @abstractmethod
    def mean(self) -> Claim: ...

    @abstractmethod
    def covariance(self, coordinates: str) -> Claim: ...


class HasDivergence(Ability):
    """Two sources can be compared if they are of one `kind`."""

    needs = "an explicit log-likelihood"
    remedy = "Declare it by a density, or ask a family in its canonical parameters."
    kind: ClassVar[str]

    @property
    def frame(self) -> sp.Basic:
        """What says how much is observed. Two models share its symbols."""
        return sp.S.One

    @abstractmethod
    def divergence(self, versus: Versus) -> Claim: ...


class HasScore(HasDivergence):
    @abstractmethod
    def score(self) -> Claim: ...

    @abstractmethod
    def observed_information(self, coordinates: str) -> Claim: ...


class HasJointCumulants(Ability):
    needs = "the joint cumulants of the derivatives of a log-likelihood"
    remedy = "Declare it by a density, or ask a family in its canonical parameters."

    @abstractmethod
    def joint_cumulants(self, indices: Sequence[Index]) -> Claim:
        """A column with an entry for each index, which is in its one spelling by name.

        An entry is linear in the `direction` of each slot that belongs to a vector or a matrix.
        With such parameters, the reference is a `Table`.
        """


class HasDensity(Ability):
    needs = "the whole density"
    remedy = (
        "A cumulant or a log-likelihood leaves out terms that are free of the parameters. "
        "Declare it with pdf= or logpdf=."
    )

    @abstractmethod
    def entropy(self) -> Claim: ...


class HasMass(Ability):
    needs, remedy = HasDensity.needs, HasDensity.remedy

    @abstractmethod
    def mass(self) -> Claim:
        """That of the density as it was declared."""


class HasExpectations(Ability):
    needs, remedy = "the law of an observation", HasMoments.remedy

    def with_observations(self, scope: Scope) -> Scope:
        """The scope with every name by which an observation goes."""
        return scope

    @abstractmethod
    def mean_of(self, statistic: sp.Basic, scope: Scope) -> Claim: ...


class HasCumulant(Ability):
    """`name` is as the user gave it. Some results are in other parameters than the model's."""

    needs = "a cumulant function"
    remedy = "Declare it with ExponentialFamily, and keep all its parameters."

    @abstractmethod
    def cumulant(self, name: Input, in_the_mean: bool) -> Formula: ...

    @abstractmethod
    def inverse_mean(self, name: Input) -> Formula: ...

    @abstractmethod
    def variance_function(self, name: Input, coordinates: str) -> Formula: ...

    @abstractmethod
    def by_mean(self, name: Input) -> Source: ...

    @abstractmethod
    def mean_times_canonical(self) -> Formula: ...


class HasLine(Ability):
    needs = "a segment of one matrix parameter"
    remedy = "Take segment() or between() of such a family."

    @abstractmethod
    def interval(self) -> sp.Interval: ...

    @abstractmethod
    def limit(self) -> Formula: ...

    @abstractmethod
    def best_weight(self, at: Input) -> Formula: ...

    @abstractmethod
    def estimator(self, weight: Input, scope: Scope, size: sp.Expr) -> Any: ...


class Wrapper(Source):
    """A source that adds abilities to `inner`, and loses them when its parameters change."""

    def __init__(self, inner: Source) -> None:
        super().__init__(inner.scope)
        self.inner = inner

    @property
    def declaration(self) -> Declaration:
        return self.inner.declaration

    @property
    def valid_domain(self) -> Domain:
        return self.inner.valid_domain

    @property
    def arrays(self) -> Values:
        return self.inner.arrays

    def information_in(self, scope: Scope, form: str | None = None) -> Information:
        return self.inner.information_in(scope, form)

    def changed(self, scope: Scope, values: Values) -> Source:
        return self.inner.changed(scope, values)

    def fixed(self, scope: Scope, values: Values) -> Source:
        return self.inner.fixed(scope, values)

    def along(self, scope: Scope, line: Sequence[tuple[sp.Basic, sp.Basic]]) -> Source:
        return self.inner.along(scope, line)

    def abilities(self, kind: type[A]) -> Iterator[A]:
        yield from super().abilities(kind)
        yield from self.inner.abilities(kind)
