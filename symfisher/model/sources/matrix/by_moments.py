"""A Gaussian vector in scalar parameters, whose entries may be complex or follow a formula."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import sympy as sp

from symfisher import check
from symfisher.algebra.complex_parts import conjugate
from symfisher.algebra.domain import Domain
from symfisher.algebra.indices import Index
from symfisher.algebra.matrix.entrywise.nodes import at_index
from symfisher.algebra.matrix.moments import Moments, with_symbolic_sizes
from symfisher.algebra.matrix.nodes import Data
from symfisher.algebra.matrix.structured import Structured
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.conditions import essential, narrow
from symfisher.algebra.scalar.linear import independent_columns
from symfisher.algebra.scalar.tidy import tidy
from symfisher.check.references.gaussian import GaussianInformation
from symfisher.declare import Scope
from symfisher.derive.gaussian.information import NotDefinite, information
from symfisher.derive.matrix.definitions import DefiniteAlias
from symfisher.derive.pullback import Change
from symfisher.derive.shapes import as_matrix
from symfisher.errors import DeclarationError, NoClosedFormError, SingularInformationError
from symfisher.model.claims import Claim
from symfisher.model.sources.base import A, HasJointCumulants, Information, Source, Values
from symfisher.model.sources.matrix import complex_cumulants
from symfisher.model.sources.matrix.entries import ByEntries
from symfisher.model.sources.matrix.kernel import MatrixDensity
from symfisher.model.sources.scalar.base import ScalarSource
from symfisher.present import text_of
from symfisher.result import Declaration, Result

Declare = Callable[[Scope, sp.MatrixExpr, sp.MatrixExpr, bool], Source]


class ByMoments(ScalarSource, HasJointCumulants):
    """`declare` makes the source for other moments, and `as_family` an exponential family.

    That one answers all but the information, as long as the covariance is real.
    """

    def __init__(
        self, scope: Scope, moments: Moments, declare: Declare, as_family: Declare
    ) -> None:
        super().__init__(scope)
        self.moments, self._declare, self._as_family = moments, declare, as_family
        general, domain, self._sizes = with_symbolic_sizes(moments, scope.domain, scope.symbols)
        self._reference = GaussianInformation(general, scope.params)
        shown = " ".join(text_of(_as_typed(moments.cov)).split())
        self._reference.require_hermitian(Result(sp.S.Zero, domain), shown)
        with suppress(NotDefinite):
            self._derived = information(general, scope.params, domain)
            if sp.false not in self._result.conditions and self._reference.has_point(self._derived):
                return
        raise DeclarationError(
            f"The covariance {shown} is never positive definite, as far as can be found. Check its "
            "signs and its rank, and the limits in params= and given=."
        )

    @property
    def declaration(self) -> Declaration:
        return (("mean", self.moments.mean), ("covariance", _as_typed(self.moments.cov)))

    @property
    def valid_domain(self) -> Domain:
        """With those conditions that are limits in the declared scalars."""
        scalars = {variable.symbol for variable in self.scope.domain.variables}
        limits = (c for c in self._result.conditions if isinstance(c, sp.Gt | sp.Lt))
        return narrow(self.scope.domain, *(c for c in limits if c.free_symbols <= scalars))

    @cached_property
    def _result(self) -> Result:
        if not self._sizes:
            return self._derived
        domain = self.scope.domain
        found = replace_symbols(replace(self._derived, domain=Domain()), self._sizes)
        numbers = {
            s: _added(x) for d in found.where for s, x in d.meanings.items() if _is_number(x)
        }
        where = tuple(d for d in found.where if numbers.keys().isdisjoint(d.meanings))
        found = replace_symbols(replace(found, where=where), numbers)
        expr, (*earlier, last) = tidy(found.expr, domain), found.steps
        steps = (*earlier, replace(last, equation=sp.Eq(last.equation.lhs, expr, evaluate=False)))
        plain, others = sp.sift(found.conditions, lambda c: c.is_Relational, binary=True)
        conditions = (*essential(plain, domain), *others)
        return replace(found, expr=expr, domain=domain, conditions=conditions, steps=steps)

    def derive_information(self) -> Claim:
        if not self._sizes:
            return Claim(self._derived, self._reference)
        general = check.checked_apart(self._derived, self._reference)
        return Claim(self._result, check.substituted(general, self._sizes))

    def joint_cumulants(self, indices: Sequence[Index]) -> Claim:
        if not self.moments.cov.has(sp.I):
            return self._family.ability(HasJointCumulants, "").joint_cumulants(indices)
        moments, params = self._reference.moments, self.scope.params
        claim = complex_cumulants.joint_cumulants(
            moments, params, self._derived, indices, self._as_family
        )
        general = check.checked_apart(claim.result, claim.reference)
        result = replace_symbols(replace(claim.result, domain=Domain()), self._sizes)
        result = replace(result, domain=self.scope.domain, conditions=self._result.conditions)
        return Claim(result, check.substituted(general, self._sizes)) if self._sizes else claim

    def information_in(self, scope: Scope, form: str | None = None) -> Information:
        """Where only traces were found, the family may know those of a structured covariance."""
        is_in_traces = any(isinstance(alias, DefiniteAlias) for alias in self._derived.where)
        if is_in_traces and self.moments.cov.has(Structured) and not self.moments.cov.has(sp.I):
            return self._family.information_in(scope, form)
        return super().information_in(scope, form)

    def showing_rank(self, information: Result) -> Result:
        """Sums hide both a dependence and the number of entries that the parameters need."""
        count, (rank, least) = len(self.scope.params), self._rank_and_least_sizes
        if rank < count:
            if information.can_unfold(information.expr):
                information = replace(information, expr=information.unfolded(information.expr))
            if len(independent_columns(as_matrix(information.expr), information.domain)) > rank:
                raise SingularInformationError(
                    f"The information has rank {rank} of {count}, since some parameters change the "
                    "law in the same way. Make one known with fix(), or lengthen the vector."
                )
        if short := [n for size, n in least.items() if self._sizes.get(size, n) < n]:
            raise SingularInformationError(
                f"These parameters need a vector of at least {short[0]} entries. Lengthen it, or "
                "make a parameter known with fix()."
            )
        own = (size for size in least if size not in self._sizes)
        needs = essential((sp.Gt(x, least[x] - 1, evaluate=False) for x in own), information.domain)
        return replace(information, domain=narrow(information.domain, *needs))

    @cached_property
    def _rank_and_least_sizes(self) -> tuple[int, dict[sp.Basic, int]]:
        return self._reference.rank_and_least_sizes(self._derived)

    def changed(self, scope: Scope, values: Values) -> Source:
        """The moments are declared again, so that whatever the new ones allow is closed."""
        old, values = self.scope, {s: written(x, scope) for s, x in values.items()}
        scalars = {s: x for s, x in values.items() if not s.is_Matrix}
        change = Change.between(old.domain, old.params, scalars, scope.params, scope.domain)
        sizes = {s: x for s, x in scalars.items() if s.is_integer}
        domain = replace(change.domain, matrices=replace_symbols(change.domain.matrices, sizes))
        moved = replace_symbols(self.moments, values)
        scope = replace(scope, domain=domain, support=replace_symbols(old.support, sizes))
        return self._declare(scope, moved.mean, moved.cov, moved.is_complex)

    def pulled_back(self, scope: Scope, change: Change) -> Source:
        return self.changed(scope, change.values)

    def change_to(self, scope: Scope, values: Values) -> tuple[Scope, Change]:
        old = self.scope
        change = Change.between(old.domain, old.params, dict(values), scope.params, scope.domain)
        return replace(scope, domain=change.domain), change

    def abilities(self, kind: type[A]) -> Iterator[A]:
        yield from super().abilities(kind)
        if _is_of_family(kind) and not self.moments.cov.has(sp.I):
            yield from self._family.abilities(kind)

    def ability(self, kind: type[A], method: str) -> A:
        if not self.has(kind) and _is_of_family(kind):
            raise NoClosedFormError(
                f"{method}() needs a real covariance. With a complex one, a Gaussian has its "
                "information and bounds, and sample(), fit() and simulate()."
            )
        return super().ability(kind, method)

    @cached_property
    def _family(self) -> Source:
        own = self.moments
        return self._as_family(self.scope, own.mean, own.cov, own.is_complex)


def _is_of_family(kind: type) -> bool:
    return issubclass(MatrixDensity, kind) or issubclass(ByEntries, kind)


def _is_number(value: sp.Basic) -> bool:
    """Whether it is a sum over listed numbers, with a rational value."""
    is_listed = isinstance(value, sp.Sum) and value.has(sp.ImmutableMatrix)
    return is_listed and not value.free_symbols and not value.has(sp.Function)


def _added(total: sp.Sum) -> sp.Expr:
    ((index, first, last),) = total.limits
    return sp.Add(*(at_index(total.function, k, index) for k in range(first, last + 1)))


def _as_typed(matrix: sp.MatrixExpr) -> sp.MatrixExpr:
    """With A.H, where the conjugate of A is transposed and A stands there too."""
    own = matrix.atoms(sp.MatrixExpr)
    turned = (x for x in matrix.atoms(sp.Transpose) if x.has(sp.I) and conjugate(x.arg) in own)
    return matrix.xreplace({x: sp.Adjoint(conjugate(x.arg)) for x in turned})


def written(value: sp.Basic, scope: Scope) -> sp.Basic:
    """An array of doubles as the decimals that it prints as."""
    return scope.read(value.values.tolist(), "an array") if isinstance(value, Data) else value
