"""Totals over the index of a result for one observation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.sums import closed_sum
from symfisher.algebra.sums_index import size_of, total_over
from symfisher.algebra.tidy import length, tidy
from symfisher.derive.shapes import as_matrix, squeezed
from symfisher.result import Alias, Result, step

HIGHEST_WRITTEN_POWER = 2


def total(one: Result, index: Variable, sequences: Sequence[sp.Symbol]) -> Result:
    """Closed where a rule applies, and else in sums with their constant factors outside."""
    adder = _Adder(index, sequences, one.valid_domain)
    matrix = as_matrix(one.expr)
    totals = {entry: adder.total(entry) for entry in dict.fromkeys(matrix)}
    expr = squeezed(matrix.applyfunc(totals.get))
    rule = f"the observations are independent, so add over {index.symbol}"
    return replace(
        one,
        expr=expr,
        conditions=tuple(dict.fromkeys((*one.conditions, *adder.conditions))),
        where=(*one.where, *(Alias(symbol, power) for power, symbol in adder.powers.items())),
        steps=(*one.steps, step(rule, sp.Symbol("total"), expr)),
    )


class _Adder:
    def __init__(self, index: Variable, sequences: Sequence[sp.Symbol], domain: Domain) -> None:
        self._index, self._sequences, self._domain = index, sequences, domain
        self._varying = (index.symbol, *sequences)
        self.conditions: list[sp.Basic] = []
        self.powers: dict[sp.Expr, sp.Dummy] = {}

    def total(self, summand: sp.Expr) -> sp.Expr:
        found = self._added(summand)
        # Tidying sums over a common denominator would only hide them.
        if found.has(sp.Sum):
            return min(found, tidy(found, self._domain), key=length)
        return tidy(found, self._domain)

    def _added(self, summand: sp.Expr) -> sp.Expr:
        constant, rest = self._apart(summand)
        if rest == 1:
            return constant * size_of(self._index)
        if not rest.has(*self._sequences) and (
            closed := closed_sum(rest, self._index, self._domain, self._power)
        ):
            self.conditions += closed[1]
            return constant * closed[0]
        if rest.is_Add:
            return constant * sp.Add(*map(self._added, rest.args))
        return constant * total_over(rest, self._index)

    def _apart(self, product: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """The constant factor and the rest. Each bracket is turned one way, so that sums match."""
        constant, rest = sp.S.One, sp.S.One
        for factor in sp.Mul.make_args(product):
            base, exponent = factor.as_base_exp()
            if not factor.has(*self._varying):
                constant *= factor
            elif base.is_Add and exponent.is_Integer and base.could_extract_minus_sign():
                constant, rest = constant * (-1) ** exponent, rest * (-base) ** exponent
            else:
                rest *= factor
        return constant, rest

    def _power(self, ratio: sp.Expr, exponent: sp.Expr) -> sp.Expr:
        """A high power is held as a symbol, or exact arithmetic would write out all its terms."""
        if exponent.is_Integer and abs(exponent) > HIGHEST_WRITTEN_POWER and ratio != -1:
            return self.powers.setdefault(ratio**exponent, sp.Dummy("q", real=True))
        return ratio**exponent
