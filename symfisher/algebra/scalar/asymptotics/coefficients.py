"""The coefficients of an asymptotic series, kept short by naming the long ones."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import count

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.normal import normal
from symfisher.algebra.scalar.probe import probes
from symfisher.algebra.scalar.tidy import is_zero, length, tidy

LONGEST_UNNAMED = 90
_DIGITS = 80


class Coefficients:
    """A name hides what would cancel, so sums that hold names are tested at a generic point."""

    def __init__(self, n: sp.Symbol, domain: Domain, aliases: Mapping[sp.Basic, sp.Expr]) -> None:
        self._n, self._domain = n, domain
        self._taken = {symbol.name for symbol in (*domain.symbols, *aliases)}
        self.names: dict[sp.Symbol, sp.Expr] = {}
        probe = next(iter(probes(domain, 1)), {})
        self._point = {s: v if v.is_Integer else sp.Float(v, _DIGITS) for s, v in probe.items()}

    def added(self, parts: Sequence[sp.Expr]) -> sp.Expr:
        total = sp.Add(*parts)
        if len(parts) > 1 and (is_zero(total, self._domain) or self._cancel(parts)):
            return sp.S.Zero
        total = normal(total, self._domain)
        if length(total) <= LONGEST_UNNAMED or total.has(self._n):
            return total
        free = (name for k in count(len(self.names) + 1) if (name := f"k_{k}") not in self._taken)
        symbol = sp.Symbol(next(free), real=True)
        self._taken.add(symbol.name)
        self.names[symbol], self._point[symbol] = tidy(total, self._domain), self._value(total)
        return symbol

    def _cancel(self, parts: Sequence[sp.Expr]) -> bool:
        values = [self._value(part) for part in parts]
        if not all(value.is_Float for value in values):
            return False
        return bool(abs(sum(values)) * 10 ** (_DIGITS // 2) < max(map(abs, values)))

    def _value(self, expr: sp.Expr) -> sp.Expr:
        return (
            sp.nan if expr.has(sp.Sum, sp.Integral) else expr.xreplace(self._point).evalf(_DIGITS)
        )
