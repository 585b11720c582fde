"""A law of a small vector, as a law of its entries. That answers all that scalars do."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.matrix.definite import PositiveDefinite
from symfisher.algebra.matrix.nodes import Data
from symfisher.algebra.matrix.writable import worked_out
from symfisher.algebra.names import unused_name
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.conditions import narrow, positive
from symfisher.algebra.scalar.tidy import tidy
from symfisher.algebra.sets import MatrixSet
from symfisher.declare import Law, Scope
from symfisher.derive.matrix.kernels.quantities import log_density
from symfisher.errors import DeclarationError
from symfisher.model.claims import Claim
from symfisher.model.reading.arguments import numbered
from symfisher.model.sources.matrix.state import State
from symfisher.model.sources.scalar.law import Declared

MOST_ENTRIES = 4


class ByEntries(Declared):
    """A vector y of several entries is observed as y1, y2 and so on."""

    def __init__(self, scope: Scope, law: Law, entries: dict[sp.Basic, sp.Basic]) -> None:
        super().__init__(scope, law)
        self._entries = entries

    def with_observations(self, scope: Scope) -> Scope:
        whole = {symbol.name for symbol in scope.support.symbols}
        entries = (v for v in self.scope.support.variables if v.symbol.name not in whole)
        return replace(scope, support=scope.support.extended(*entries))

    def mean_of(self, statistic: sp.Basic, scope: Scope) -> Claim:
        written = _written_out(statistic, self._entries)
        if written.has(sp.MatrixSymbol):
            raise DeclarationError(f"g takes no other matrix than the observation, not {written}.")
        return super().mean_of(written, replace(scope, support=self.scope.support))


def by_entries(state: State) -> ByEntries | None:
    """None unless the other symbols are scalars, and the entries are few and free of each other."""
    family, scope = state.bindings.to_numbers(state.family), state.scope
    support, entries = Domain(), {}
    for matrix in scope.support.matrices:
        count = sp.S(matrix.symbol.rows * matrix.symbol.cols)
        is_tied = matrix.within.has_fixed_total or (matrix.symmetric and count != 1)
        if is_tied or not count.is_Integer or count * len(scope.support.matrices) > MOST_ENTRIES:
            return None
        is_real = matrix.within is MatrixSet.REAL
        names = (unused_name(n, scope.domain.symbols) for n in numbered(matrix.symbol.name, count))
        symbols = [sp.Symbol(name, real=True, positive=not is_real or None) for name in names]
        support = support.extended(
            *(Variable(x, -sp.oo if is_real else sp.S.Zero) for x in symbols)
        )
        entries[matrix.symbol] = sp.ImmutableMatrix(*matrix.symbol.shape[::-1], symbols).T
    values = state.bindings.values
    if any(m.symbol not in values for m in scope.domain.matrices) or sp.Tuple(*values.values()).has(
        Data
    ):
        return None
    conditions = (scalar for c in family.conditions for scalar in _in_entries(c, scope.domain))
    domain = narrow(replace(scope.domain, matrices=()), *conditions)
    logarithm = _written_out(state.bindings.to_numbers(log_density(state.family)), entries)
    rest, logs = logarithm.as_independent(sp.log, sp.loggamma, as_Add=True)
    factor = sp.Mul(*(sp.exp(term.rewrite(sp.gamma)) for term in sp.Add.make_args(logs)))
    density = factor * sp.exp(tidy(rest, domain + support))
    scope = replace(scope, domain=domain, support=support)
    return ByEntries(scope, Law(density, support, scope.params, domain), entries)


def _in_entries(condition: sp.Basic, domain: Domain) -> list[sp.Basic]:
    """A matrix is positive definite where its leading minors are positive."""
    if not isinstance(condition, PositiveDefinite):
        return [condition]
    matrix = _written_out(condition.args[0], {})
    minors = (tidy(matrix[:k, :k].det(), domain) for k in range(1, matrix.rows + 1))
    return [c for c in (positive(minor, domain) for minor in minors) if c is not sp.true]


def _written_out(expr: sp.Basic, entries: dict[sp.Basic, sp.Basic]) -> sp.Basic:
    return worked_out(replace_symbols(expr, entries))
