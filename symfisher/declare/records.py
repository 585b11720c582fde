"""Declarations after they have been read: what derivation and checking both start from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.long_numbers import NEVER

DeclaredBy = Literal["pdf", "logpdf", "cdf", "survival", "hazard", "probabilities", "loglik"]


@dataclass(frozen=True)
class Law:
    """A family of laws, by its density or mass function.

    `domain` holds the parameters and the given symbols, `support` the observations. With
    `normalize` the density lacks a factor free of the observations; one declared by "loglik" may
    lack a factor free of the parameters. For a censored law, `recorded` is what is seen of the
    observation. With an `index`, this is the law of one of the observations: the index and the
    `sequences` are among its given symbols, each sequence standing for its entry. In the
    density of one real variable, the value at a test such as x == 0 is a point mass.
    """

    density: sp.Expr
    support: Domain
    params: tuple[sp.Basic, ...]
    domain: Domain
    declared_by: DeclaredBy = "pdf"
    normalize: bool = False
    cdf: sp.Expr | None = None
    recorded: sp.Expr | None = None
    index: Variable | None = None
    sequences: tuple[sp.Symbol, ...] = ()
    uncensored_cdf: sp.Expr | None = None

    @property
    def has_density(self) -> bool:
        """Whether `density` is the whole of it, up to a factor that `normalize` derives."""
        return self.declared_by != "loglik"

    @property
    def point_masses(self) -> dict[sp.Basic, sp.Expr]:
        """The test for each point mass, with its place. That of a cure fraction is NEVER."""
        x, *others = self.support.variables or [None]
        if x is None or others or not self.has_density:
            return {}
        tests = (test for test in sp.ordered(self.density.atoms(sp.Eq)) if x.symbol in test.args)
        places = {test: test.rhs if test.lhs == x.symbol else test.lhs for test in tests}
        return {test: place for test, place in places.items() if place == NEVER or not x.integer}

    def on_point_mass(self, test: sp.Basic | None, expr: sp.Basic) -> sp.Basic:
        """The form of an expression at the point mass with this test, or for None beside all."""
        return expr.xreplace({other: sp.S(other == test) for other in self.point_masses})


@dataclass(frozen=True)
class Cumulant:
    """An exponential family, by its cumulant function in the canonical parameters."""

    function: sp.Expr
    params: tuple[sp.Basic, ...]
    domain: Domain
