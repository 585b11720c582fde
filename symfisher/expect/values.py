"""An integral or a sum, as far as the rules took it."""

from __future__ import annotations

from dataclasses import dataclass

import sympy as sp

from symfisher.algebra.scalar.tidy import length
from symfisher.expect.terms import Extent
from symfisher.result import Step

Factors = tuple[sp.Expr, ...]


@dataclass(frozen=True)
class Subtotal:
    """`closed`, plus the integral or sum of each expression in `left` over its range."""

    closed: sp.Expr = sp.S.Zero
    left: tuple[tuple[Extent, sp.Expr], ...] = ()
    conditions: tuple[sp.Basic, ...] = ()
    steps: tuple[Step, ...] = ()

    @staticmethod
    def total(parts: list[Subtotal]) -> Subtotal:
        return Subtotal(
            sp.Add(*(part.closed for part in parts)),
            tuple(item for part in parts for item in part.left),
            tuple(dict.fromkeys(c for part in parts for c in part.conditions)),
            tuple(dict.fromkeys(s for part in parts for s in part.steps)),
        )

    def times(self, factor: sp.Expr) -> Subtotal:
        left = tuple((over, factor * expr) for over, expr in self.left)
        return Subtotal(factor * self.closed, left, self.conditions, self.steps)

    @property
    def is_settled(self) -> bool:
        """A hypergeometric function is closed, but another frame may do without it."""
        return (
            not (self.left or self.closed.has(sp.hyper, sp.betainc)) or sp.false in self.conditions
        )

    @property
    def burden(self) -> tuple[int, int]:
        """This rises with the symbols in what is left, and then with its length."""
        varying = (expr.as_independent(over.symbol, as_Add=False)[1] for over, expr in self.left)
        parts = sp.Tuple(*varying, *(end for over, _ in self.left[:1] for end in over.ends))
        return len(parts.free_symbols), length(parts)
