"""Finite sums of numbers whose terms cancel, as one constant that keeps its digits."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import sympy as sp

_MOST_DOUBLINGS = 6


class HeldSum(sp.NumberSymbol):
    """The sum of `weight*term` over the `values` of `index`, which algebra treats as it does pi.

    The weights are exact. It prints as `shown`.
    """

    __slots__ = ("parts",)
    is_real = True
    parts: sp.Tuple

    def __new__(
        cls, term: sp.Expr, index: sp.Symbol, values: sp.Tuple, weights: sp.Tuple, shown: sp.Expr
    ) -> HeldSum:
        number = sp.AtomicExpr.__new__(cls)
        number.parts = sp.Tuple(term, index, values, weights, shown)
        return number

    def __getnewargs__(self) -> tuple[sp.Basic, ...]:
        return tuple(self.parts)

    def _hashable_content(self) -> tuple[sp.Basic, ...]:
        return (self.parts,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, HeldSum) and self.parts == other.parts

    def __hash__(self) -> int:
        return hash((HeldSum, self.parts))

    def _as_mpf_val(self, precision: int) -> Any:
        return _value(self, 64 * (precision // 200 + 1))._mpf_

    def _sympystr(self, printer: Any) -> str:
        shown = self.parts[-1]
        return printer._print(shown).join("()" if shown.is_Add else ("", ""))

    def _latex(self, printer: Any) -> str:
        return rf"\left({printer._print(self.parts[-1])}\right)"


@lru_cache(maxsize=256)
def _value(number: HeldSum, digits: int) -> sp.Float:
    term, index, values, weights, _ = number.parts
    working = digits + max(len(str(abs(w.p) // w.q)) for w in weights) + 20
    for _ in range(_MOST_DOUBLINGS):
        at = (term.xreplace({index: sp.Float(x, working)}).evalf(working) for x in values)
        terms = [weight * value for weight, value in zip(weights, at, strict=True)]
        total = sp.Add(*terms)
        if abs(total) * 10 ** (working - digits - 5) > max(map(abs, terms)):
            return total
        working *= 2
    return sp.Float(0)
