"""A derived formula as plain data: what a derivation hands to the checker and the printers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import sympy as sp

from symfisher.algebra.domain import Domain


@dataclass(frozen=True)
class Step:
    """One line of a derivation: the rule that was used, and the equation that it gave."""

    rule: str
    equation: sp.Basic

    def __str__(self) -> str:
        return f"{self.rule}: {self.equation}"


def step(rule: str, left: sp.Basic, right: sp.Basic) -> Step:
    return Step(rule, sp.Eq(left, right, evaluate=False))


class Expectation(sp.Function):
    """E[g], as it stands on the left of a step. It is never evaluated."""


class Definition(Protocol):
    """The meaning of auxiliary symbols in a formula."""

    @property
    def meanings(self) -> dict[sp.Basic, sp.Basic]:
        """Each symbol that is defined, with its expression or the equation that it solves."""


@dataclass(frozen=True)
class Alias:
    """A name for a subexpression."""

    symbol: sp.Basic
    expr: sp.Basic

    @property
    def meanings(self) -> dict[sp.Basic, sp.Basic]:
        return {self.symbol: self.expr}


@dataclass(frozen=True)
class Root:
    """The point of `unknowns` where the gradient of the convex `potential` equals `targets`."""

    unknowns: Domain
    potential: sp.Expr
    targets: tuple[sp.Expr, ...]

    @property
    def meanings(self) -> dict[sp.Basic, sp.Basic]:
        return {
            symbol: sp.Eq(self.potential.diff(symbol), target, evaluate=False)
            for symbol, target in zip(self.unknowns.symbols, self.targets, strict=True)
        }


@dataclass(frozen=True)
class Result:
    """An expression with all that is needed to check, print and evaluate it.

    `domain` holds every declared symbol, used or not. `conditions` narrows it to where the
    expression holds and is finite. Each entry of `where` may use the ones before it.
    """

    expr: sp.Basic
    domain: Domain
    conditions: tuple[sp.Basic, ...] = ()
    where: tuple[Definition, ...] = ()
    steps: tuple[Step, ...] = ()
