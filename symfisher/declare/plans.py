"""Which order statistics of a sample are recorded."""

from __future__ import annotations

from dataclasses import dataclass

import sympy as sp

from symfisher.algebra.scalar.long_numbers import LongNumber, hold

_MOST_PLAIN = 20


@dataclass(frozen=True)
class Plan:
    """Of `n` items, those whose ranks lie in `runs`, each of which is a first and a last rank.

    With `removals` there is one run, and so many living items are taken out at each failure.
    """

    n: sp.Expr
    runs: tuple[tuple[sp.Expr, sp.Expr], ...]
    removals: tuple[sp.Expr, ...] = ()

    def with_long_numbers_held(self) -> Plan:
        """SymPy would write out the binomial coefficients of a large sample."""
        if self.removals or hold(self.n) == self.n:
            return self

        def held(count: sp.Expr) -> sp.Expr:
            return LongNumber(count) if count.is_Integer and count > _MOST_PLAIN else count

        return Plan(held(self.n), tuple((held(a), held(b)) for a, b in self.runs))

    @property
    def count(self) -> sp.Expr:
        return sp.Add(*(last - first + 1 for first, last in self.runs))

    @property
    def gaps(self) -> list[tuple[sp.Expr, sp.Expr]]:
        """The ranks on both sides of each stretch that is passed over. The start has rank 0."""
        before = [sp.S.Zero, *(last for _, last in self.runs)]
        return [(a, b) for a, (b, _) in zip(before, self.runs, strict=False) if b != 1]

    @property
    def at_risk(self) -> list[sp.Expr]:
        """How many items live just before each failure of a progressive plan."""
        return [self.n - k - sp.Add(*self.removals[:k]) for k in range(len(self.removals))]
