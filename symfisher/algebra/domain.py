"""The set of values that a group of symbols may take."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

import sympy as sp

from symfisher.algebra.sets import MatrixSet


@dataclass(frozen=True)
class Variable:
    """A scalar symbol between two limits.

    A limit of an observation is a Piecewise when a parameter's sign decides which end is finite.
    """

    symbol: sp.Symbol
    lower: sp.Expr = -sp.oo
    upper: sp.Expr = sp.oo
    lower_closed: bool = False
    upper_closed: bool = False
    integer: bool = False

    @property
    def conditions(self) -> tuple[sp.Basic, ...]:
        """The limits as inequalities, unevaluated because the symbol's assumptions imply some."""
        found = []
        if self.lower != -sp.oo:
            above = sp.Ge if self.lower_closed else sp.Gt
            found.append(above(self.symbol, self.lower, evaluate=False))
        if self.upper != sp.oo:
            below = sp.Le if self.upper_closed else sp.Lt
            found.append(below(self.symbol, self.upper, evaluate=False))
        return tuple(found)

    def without_limits_in(self, symbols: Collection[sp.Basic]) -> Variable:
        """Drop each limit that mentions these symbols, but keep the variable's own sign."""
        x, free = self.symbol, self
        lower, upper = range_of_sign(1 if x.is_nonnegative else -1 if x.is_nonpositive else None)
        if self.lower.has(*symbols):
            free = replace(free, lower=lower, lower_closed=lower == 0 and not x.is_positive)
        if self.upper.has(*symbols):
            free = replace(free, upper=upper, upper_closed=upper == 0 and not x.is_negative)
        return free

    def substituted(self, values: dict[sp.Basic, sp.Basic]) -> Variable:
        return replace(self, lower=self.lower.xreplace(values), upper=self.upper.xreplace(values))


def range_of_sign(sign: int | None) -> tuple[sp.Expr, sp.Expr]:
    return sp.S.Zero if sign == 1 else -sp.oo, sp.S.Zero if sign == -1 else sp.oo


def assumptions_of_sign(sign: int | None) -> dict[str, bool]:
    return {"positive" if sign == 1 else "negative" if sign == -1 else "real": True}


End = tuple[sp.Basic, str]  # a symbol, with "lower" or "upper"


@dataclass(frozen=True)
class MatrixVariable:
    """A matrix, or a vector as a column, in a named set. Counts add up to `total`.

    A `closed` set of positive entries admits zeros too.
    """

    symbol: sp.MatrixSymbol
    within: MatrixSet = MatrixSet.REAL
    total: sp.Expr | None = None
    closed: bool = False

    @property
    def symmetric(self) -> bool:
        return self.within.symmetric


@dataclass(frozen=True)
class Domain:
    """Scalars, ordered so that limits mention only earlier ones, and matrices.

    `constraints` holds the inequalities that limits cannot express.
    """

    variables: tuple[Variable, ...] = ()
    constraints: tuple[sp.Basic, ...] = ()
    matrices: tuple[MatrixVariable, ...] = ()

    @property
    def symbols(self) -> tuple[sp.Basic, ...]:
        return (*(v.symbol for v in self.variables), *(m.symbol for m in self.matrices))

    @property
    def conditions(self) -> tuple[sp.Basic, ...]:
        return (*(c for v in self.variables for c in v.conditions), *self.constraints)

    @property
    def symmetric(self) -> list[sp.MatrixSymbol]:
        return [m.symbol for m in self.matrices if m.symmetric]

    def __add__(self, other: Domain) -> Domain:
        return Domain(
            self.variables + other.variables,
            self.constraints + other.constraints,
            self.matrices + other.matrices,
        )

    def variable(self, symbol: sp.Symbol) -> Variable:
        return next(v for v in self.variables if v.symbol == symbol)

    def set_of(self, matrix: sp.Basic) -> MatrixSet:
        """Return the declared set of a symbol. Any other matrix is merely real."""
        return next((m.within for m in self.matrices if m.symbol == matrix), MatrixSet.REAL)

    def split(self, symbols: Collection[sp.Basic]) -> tuple[Domain, Domain]:
        """Return the part that is about these symbols, and the rest."""
        own, rest = (
            Domain(
                tuple(v for v in self.variables if (v.symbol in symbols) == keep),
                tuple(c for c in self.constraints if c.has(*symbols) == keep),
                tuple(m for m in self.matrices if (m.symbol in symbols) == keep),
            )
            for keep in (True, False)
        )
        return own, rest

    def with_closed(self, ends: Collection[End]) -> Domain:
        variables = (
            replace(
                v,
                lower_closed=v.lower_closed or (v.symbol, "lower") in ends,
                upper_closed=v.upper_closed or (v.symbol, "upper") in ends,
            )
            for v in self.variables
        )
        matrices = (
            replace(m, closed=m.closed or (m.symbol, "lower") in ends) for m in self.matrices
        )
        return Domain(tuple(variables), self.constraints, tuple(matrices))

    def without(self, symbols: Collection[sp.Basic]) -> Domain:
        """Return the domain without these symbols, and without the limits that mention them."""
        rest = self.split(symbols)[1]
        return replace(rest, variables=tuple(v.without_limits_in(symbols) for v in rest.variables))

    def extended(self, *variables: Variable) -> Domain:
        return replace(self, variables=self.variables + variables)
