"""A derived formula as plain data: what a derivation hands to the checker and the printers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol

import sympy as sp

from symfisher.algebra.calculus import substituted
from symfisher.algebra.conditions import narrowed
from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.tidy import tidy


@dataclass(frozen=True)
class Step:
    """One line of a derivation: the rule that was used, and the equation that it gave.

    With `untidy_over`, the right side is still to be tidied, which waits until someone reads it.
    """

    rule: str
    equation: sp.Basic
    untidy_over: Domain | None = field(default=None, repr=False)

    def tidied(self) -> Step:
        if self.untidy_over is None:
            return self
        left, right = self.equation.args
        if isinstance(left, Expectation):
            left = Expectation(tidy(left.args[0], self.untidy_over))
        return step(self.rule, left, tidy(right, self.untidy_over))

    def substituted(self, values: Mapping[sp.Basic, sp.Basic]) -> Step:
        return replace(self, equation=with_sides_replaced(self.equation, values))

    def __reduce__(self) -> tuple[object, ...]:
        if isinstance(self.equation, sp.Eq):  # SymPy would try to decide it again, at any cost
            return step, (self.rule, *self.equation.args, self.untidy_over)
        return Step, (self.rule, self.equation, self.untidy_over)

    def __str__(self) -> str:
        if isinstance(self.equation, sp.Eq):
            return f"{self.rule}: {self.equation.lhs} = {self.equation.rhs}"
        return f"{self.rule}: {self.equation}"


def step(rule: str, left: sp.Basic, right: sp.Basic, untidy_over: Domain | None = None) -> Step:
    return Step(rule, sp.Eq(left, right, evaluate=False), untidy_over)


def with_sides_replaced(statement: sp.Basic, values: Mapping[sp.Basic, sp.Basic]) -> sp.Basic:
    """`xreplace` that leaves a relation undecided."""
    if isinstance(statement, sp.Rel):
        return statement.func(*(side.xreplace(values) for side in statement.args), evaluate=False)
    return statement.xreplace(values)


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

    def substituted(self, values: Mapping[sp.Basic, sp.Basic]) -> Alias:
        return Alias(self.symbol, substituted(self.expr, values))


@dataclass(frozen=True)
class Root:
    """The point of `unknowns` where the gradient of the convex `potential` equals `targets`."""

    unknowns: Domain
    potential: sp.Expr
    targets: tuple[sp.Expr, ...]

    @property
    def meanings(self) -> dict[sp.Basic, sp.Basic]:
        return {
            symbol: sp.Eq(tidy(self.potential.diff(symbol), self.unknowns), target, evaluate=False)
            for symbol, target in zip(self.unknowns.symbols, self.targets, strict=True)
        }

    def substituted(self, values: Mapping[sp.Basic, sp.Basic]) -> Root:
        variables = tuple(v.substituted(dict(values)) for v in self.unknowns.variables)
        return Root(
            replace(self.unknowns, variables=variables),
            substituted(self.potential, values),
            tuple(substituted(target, values) for target in self.targets),
        )


Declaration = tuple[tuple[str, sp.Basic], ...]


@dataclass(frozen=True)
class About:
    """What a result is. `of` is the statistic or target, and `size` the number of observations.

    `declaration` is the model, in labelled parts such as ("density", f), and `support` holds its
    observations.
    """

    quantity: str = "formula"
    of: sp.Basic | None = None
    size: sp.Expr | None = None
    declaration: Declaration = ()
    support: Domain = field(default_factory=Domain)
    params: tuple[sp.Basic, ...] = ()
    known: tuple[sp.Basic, ...] = ()

    @property
    def axes(self) -> tuple[sp.Basic, ...]:
        """What the rows, and the columns of a square result, belong to."""
        if self.of is None:
            return self.params
        return tuple(self.of) if isinstance(self.of, sp.MatrixBase) else (self.of,)


@dataclass(frozen=True)
class Result:
    """An expression with all that is needed to check, print and evaluate it.

    `domain` holds every declared symbol, used or not. `conditions` narrows it to where the
    expression holds and is finite. Each entry of `where` may use the ones before it. An
    approximation for a large sample is not `exact`. With an `index`, the domain holds sequences
    such as z[i], and each condition holds at every value of the index.
    """

    expr: sp.Basic
    domain: Domain
    conditions: tuple[sp.Basic, ...] = ()
    where: tuple[Definition, ...] = ()
    steps: tuple[Step, ...] = ()
    exact: bool = True
    index: Variable | None = None
    about: About = field(default_factory=About)

    @property
    def valid_domain(self) -> Domain:
        """The domain, narrowed by the conditions."""
        return narrowed(self.domain, *self.conditions)

    def renamed(self, names: Mapping[sp.Basic, sp.Basic]) -> Result:
        """With each of these symbols written another way, in the domain too."""

        def inside(domain: Domain) -> Domain:
            variables = (
                replace(v.substituted(dict(names)), symbol=v.symbol.xreplace(names))
                for v in domain.variables
            )
            constraints = (with_sides_replaced(c, names) for c in domain.constraints)
            return replace(domain, variables=tuple(variables), constraints=tuple(constraints))

        return replace(
            self,
            expr=self.expr.xreplace(names),
            domain=inside(self.domain),
            conditions=tuple(with_sides_replaced(c, names) for c in self.conditions),
            where=tuple(d.substituted(names) for d in self.where if isinstance(d, Alias | Root)),
            steps=tuple(
                replace(s.substituted(names), untidy_over=s.untidy_over and inside(s.untidy_over))
                for s in self.steps
            ),
        )
