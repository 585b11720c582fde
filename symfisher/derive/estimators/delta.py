"""The delta method: a smooth function of sample means, expanded about their expectations."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from symfisher.algebra.calculus import derivative, jacobian, substituted
from symfisher.algebra.conditions import essential
from symfisher.algebra.domain import Domain
from symfisher.algebra.probe import probes, value_at
from symfisher.algebra.tidy import is_zero, tidy
from symfisher.derive.estimators.polynomial import Expect
from symfisher.derive.shapes import as_matrix
from symfisher.errors import NoClosedFormError
from symfisher.result import Result

_JUMPS = (sp.Piecewise, sp.sign, sp.Heaviside, sp.floor, sp.ceiling, sp.Mod)


def joined(expr: sp.Basic, domain: Domain, *sources: Result) -> Result:
    """A result that rests on these others, and so has their conditions, names and steps."""
    return Result(
        expr,
        domain,
        essential([c for source in sources for c in source.conditions], domain),
        tuple(dict.fromkeys(d for source in sources for d in source.where)),
        tuple(dict.fromkeys(s for source in sources for s in source.steps)),
        all(source.exact for source in sources),
    )


@dataclass(frozen=True)
class Expansion:
    """`function` is a column in the symbols of `terms`, each of which stands for a sample mean."""

    function: sp.ImmutableMatrix
    terms: Mapping[sp.Symbol, sp.Expr]
    n: sp.Symbol
    domain: Domain
    expect: Expect
    covariance: Expect

    @property
    def is_nested(self) -> bool:
        return any(term.has(*self.terms) for term in self.terms.values())

    @cached_property
    def _centre(self) -> tuple[dict[sp.Symbol, sp.Expr], list[Result]]:
        values: dict[sp.Symbol, sp.Expr] = {}
        found = []
        for symbol, term in self.terms.items():
            if any(jump.has(*self.terms) for jump in term.atoms(*_JUMPS)):
                raise _not_smooth("jumps with a mean that stands inside another")
            found.append(self.expect(term.xreplace(values)))
            values[symbol] = found[-1].expr
        return values, found

    def _at_centre(self, matrix: sp.Matrix) -> sp.ImmutableMatrix:
        values, found = self._centre
        domain = joined(sp.S.Zero, self.domain, *found).valid_domain
        value = tidy(sp.ImmutableMatrix(substituted(matrix, values)), domain)
        outside = value.xreplace({total: sp.Dummy() for total in value.atoms(sp.Integral, sp.Sum)})
        if outside.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I) or matrix.has(sp.Derivative):
            raise _not_smooth("is not real and smooth where the means equal their expectations")
        return value

    @cached_property
    def _spread(self) -> Result:
        """The covariance of the terms, which the inner means pass on to the outer ones."""
        values, found = self._centre
        influences: dict[sp.Symbol, sp.Expr] = {}
        slopes = []
        for symbol, term in self.terms.items():
            influence = term.xreplace(values)
            for inner in [inner for inner in influences if term.has(inner)]:
                slopes.append(self.expect(derivative(term, inner).xreplace(values)))
                influence += slopes[-1].expr * influences[inner]
            influences[symbol] = influence
        spread = self.covariance(sp.ImmutableMatrix(list(influences.values())))
        return joined(as_matrix(spread.expr), self.domain, *found, *slopes, spread)

    @cached_property
    def _bends(self) -> list[sp.ImmutableMatrix]:
        """H Σ for each entry, where H is its Hessian."""
        symbols = list(self.terms)
        hessians = (jacobian(jacobian([entry], symbols), symbols) for entry in self.function)
        return [self._at_centre(hessian) * self._spread.expr for hessian in hessians]

    @cached_property
    def limit(self) -> Result:
        return joined(self._at_centre(self.function), self.domain, *self._centre[1])

    @cached_property
    def shift(self) -> Result:
        """The term in 1/n of the mean."""
        self._require_flat()
        shifts = [bend.trace() / (2 * self.n) for bend in self._bends]
        return replace(self._spread, expr=sp.ImmutableMatrix(shifts))

    @cached_property
    def linear_variance(self) -> Result:
        slopes = self._at_centre(jacobian(self.function, list(self.terms)))
        return replace(self._spread, expr=slopes * self._spread.expr * slopes.T / self.n)

    @cached_property
    def order(self) -> int:
        """1, or 2 where the linear term vanishes."""
        domain = self._spread.valid_domain
        return 2 if all(is_zero(entry, domain) for entry in self.linear_variance.expr) else 1

    @cached_property
    def variance(self) -> Result:
        if self.order == 1:
            self._require_flat()
            return self.linear_variance
        bends = self._bends
        matrix = sp.ImmutableMatrix([[(a * b).trace() for a in bends] for b in bends])
        if self.is_nested or all(is_zero(entry, self._spread.valid_domain) for entry in matrix):
            raise _not_smooth("has no slope or curvature where the means equal their expectations")
        return replace(self._spread, expr=matrix / (2 * self.n**2))

    def _require_flat(self) -> None:
        """Where n enters the function, it may bend as fast as the means settle."""
        if not self.function.has(self.n) or self.order == 2:
            return
        for point in probes(self._spread.valid_domain, 1):
            for place, bend in enumerate(self._bends):
                ratio = (bend * bend).trace() / self.n**2 / self.linear_variance.expr[place, place]
                if value_at(ratio, {**point, self.n: sp.Float(1e12, 30)}) > 1e-4:
                    raise _not_smooth(f"does not become linear in the means as {self.n} grows")


def _not_smooth(fault: str) -> NoClosedFormError:
    return NoClosedFormError(
        f"No exact rule applies to this estimator, and the delta method fails, since it {fault}. "
        "Write it as a smooth function of sample means, or simulate it."
    )
