"""A Gaussian vector in scalar parameters, whose entries may be complex or follow a formula."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.matrix.entrywise.nodes import Indexwise
from symfisher.algebra.matrix.moments import Moments
from symfisher.algebra.matrix.nodes import Data
from symfisher.algebra.matrix.structured import Structured
from symfisher.algebra.names import unused_name
from symfisher.algebra.records import map_record, replace_symbols
from symfisher.algebra.scalar.conditions import essential, narrow
from symfisher.algebra.scalar.linear import independent_columns
from symfisher.algebra.scalar.tidy import tidy
from symfisher.check.references.gaussian import GaussianInformation
from symfisher.declare import Scope
from symfisher.derive.gaussian.information import NotDefinite, information
from symfisher.derive.pullback import Change
from symfisher.derive.shapes import as_matrix
from symfisher.errors import DeclarationError, SingularInformationError
from symfisher.model.claims import Claim
from symfisher.model.sources.base import A, Source, Values
from symfisher.model.sources.matrix.kernel import MatrixDensity
from symfisher.model.sources.scalar.base import ScalarSource
from symfisher.present import text_of
from symfisher.result import Declaration, Result

Declare = Callable[[Scope, sp.MatrixExpr, sp.MatrixExpr, bool], Source]

_LARGEST_CHECKED_SIZE, _MOST_SIZES_TRIED = 6, 10
_SIZED = (sp.Identity, sp.ZeroMatrix, sp.OneMatrix, sp.MatrixSymbol, Indexwise, Structured)


class ByMoments(ScalarSource):
    """`declare` makes the source for other moments, and `as_family` an exponential family.

    That one answers all but the information, as long as the covariance is real.
    """

    def __init__(
        self, scope: Scope, moments: Moments, declare: Declare, as_family: Declare
    ) -> None:
        super().__init__(scope)
        self.moments, self._declare, self._as_family = moments, declare, as_family
        self._name, self._general = _with_symbolic_size(scope, moments)
        general_scope, general = self._general
        self._reference = GaussianInformation(general, scope.params)
        shown = " ".join(text_of(moments.cov).split())
        self._reference.require_hermitian(Result(sp.S.Zero, general_scope.domain), shown)
        with suppress(NotDefinite):
            self._derived = information(general, scope.params, general_scope.domain)
            if sp.false not in self._result.conditions and self._reference.has_point(self._derived):
                return
        raise DeclarationError(
            f"The covariance {shown} is never positive definite, as far as can be found. Check its "
            "signs and its rank, and the limits in params= and given=."
        )

    @property
    def declaration(self) -> Declaration:
        return (("mean", self.moments.mean), ("covariance", self.moments.cov))

    @property
    def valid_domain(self) -> Domain:
        """With those conditions that are limits in the declared scalars."""
        scalars = {variable.symbol for variable in self.scope.domain.variables}
        limits = (c for c in self._result.conditions if isinstance(c, sp.Gt | sp.Lt))
        return narrow(self.scope.domain, *(c for c in limits if c.free_symbols <= scalars))

    @cached_property
    def _result(self) -> Result:
        if self._name is None:
            return self._derived
        domain, values = self.scope.domain, {self._name: self.moments.size}
        found = replace_symbols(replace(self._derived, domain=Domain()), values)
        expr = tidy(found.expr, domain)
        steps = (
            replace(s, equation=sp.Eq(s.equation.lhs, expr, evaluate=False)) for s in found.steps
        )
        plain, others = sp.sift(found.conditions, lambda c: c.is_Relational, binary=True)
        conditions = (*essential(plain, domain), *others)
        return replace(found, expr=expr, domain=domain, conditions=conditions, steps=tuple(steps))

    def derive_information(self) -> Claim:
        if self._name is None:
            return Claim(self._derived, self._reference)
        general = check.checked_apart(self._derived, self._reference)
        return Claim(self._result, check.substituted(general, {self._name: self.moments.size}))

    def showing_rank(self, information: Result) -> Result:
        """Sums hide both a dependence and the number of entries that the parameters need."""
        count, ranks = len(self.scope.params), self._ranks
        size = self._general[1].size.free_symbols
        if not any(ranks):
            return information
        rank = max(filter(None, ranks))
        if rank < count:
            information = replace(information, expr=information.unfolded(information.expr))
            if len(independent_columns(as_matrix(information.expr), information.domain)) > rank:
                raise SingularInformationError(
                    f"The information has rank {rank} of {count}, since some parameters change the "
                    "law in the same way. Make one known with fix(), or lengthen the vector."
                )
        least = 1 + max(
            (k for k, x in enumerate(ranks, 1) if x is not None and x < rank), default=0
        )
        if len(size) != 1 or least == 1:
            return information
        if self._name is not None and self.moments.size < least:
            raise SingularInformationError(
                f"These parameters need a vector of at least {least} entries. Lengthen it, or make "
                "a parameter known with fix()."
            )
        needs = [] if self._name else [sp.Gt(*size, least - 1, evaluate=False)]
        domain = narrow(information.domain, *essential(needs, information.domain))
        return replace(information, domain=domain)

    @cached_property
    def _ranks(self) -> list[int | None]:
        """At the sizes 1, 2, ..., until it is full. Without one symbol for the size, just one."""
        symbol, *others = self._general[1].size.free_symbols or [None]
        symbol, found = None if others else symbol, []
        for rank in self._reference.ranks(
            self._derived, symbol, _MOST_SIZES_TRIED if symbol else 1
        ):
            found.append(rank)
            if rank == len(self.scope.params):
                break
        return found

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
        if issubclass(MatrixDensity, kind) and not self.moments.cov.has(sp.I):
            yield from self._family.abilities(kind)

    @cached_property
    def _family(self) -> Source:
        own = self.moments
        return self._as_family(self.scope, own.mean, own.cov, own.is_complex)


def written(value: sp.Basic, scope: Scope) -> sp.Basic:
    """An array of doubles as the decimals that it prints as."""
    return scope.read(value.values.tolist(), "an array") if isinstance(value, Data) else value


def _with_symbolic_size(
    scope: Scope, moments: Moments
) -> tuple[sp.Symbol | None, tuple[Scope, Moments]]:
    """A large size is a symbol while the information is derived and checked."""
    size = moments.size
    is_fixed = moments.written.has(sp.ImmutableMatrix, sp.KroneckerProduct)
    if not size.is_Integer or size <= _LARGEST_CHECKED_SIZE or is_fixed:
        return None, (scope, moments)
    symbol = sp.Symbol(unused_name("size", scope.symbols), integer=True, positive=True)

    def resized(node: sp.Basic) -> sp.Basic:
        if isinstance(node, sp.Sum):
            ranges = (
                (i, a, symbol - 1 if (a, b) == (0, size - 1) else b) for i, a, b in node.limits
            )
            return sp.Sum(node.function, *ranges)
        count = (
            len(node.args) - isinstance(node, Indexwise) if not isinstance(node, Structured) else 1
        )
        return node.func(
            *(symbol if x == size and k < count else x for k, x in enumerate(node.args))
        )

    def general(expr: sp.Basic) -> sp.Basic:
        names = {m: resized(m) for m in expr.atoms(sp.MatrixSymbol)}
        nodes = expr.atoms(*_SIZED, sp.Sum)
        for node in sorted(nodes, key=lambda x: len(x.atoms(*_SIZED, sp.Sum))):
            names[node] = resized(node.func(*(arg.xreplace(names) for arg in node.args)))
        return expr.xreplace(names)

    moments, domain = map_record((moments, scope.domain), general)
    domain = Domain((Variable(symbol, sp.S.One, lower_closed=True, integer=True),)) + domain
    return symbol, (replace(scope, domain=domain), moments)
