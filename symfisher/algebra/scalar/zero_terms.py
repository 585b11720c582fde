"""The convention that 0·log(0) is 0, for outcomes that have no probability."""

from __future__ import annotations

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.signs import holds


def with_zero_terms(
    whole: sp.Basic, valid: Domain, is_mean: bool, observation: sp.Symbol | None
) -> sp.Basic:
    """Make a logarithm that may be infinite 0 wherever its weight is.

    That is done all over a mean of a logarithm, and in any sum but that over the `observation`.
    A sum of sums is left as it is.
    """

    def guarded(expr: sp.Basic, weights: list[sp.Expr], domain: Domain, applies: bool) -> sp.Basic:
        if not expr.has(sp.log) or isinstance(expr, sp.Integral | sp.Piecewise):
            return expr
        if isinstance(expr, sp.MatrixBase):
            return expr.applyfunc(lambda entry: guarded(entry, [], domain, applies))
        if isinstance(expr, sp.log):
            return _guarded_logarithm(expr, weights, domain) if applies else expr
        if isinstance(expr, sp.Sum):
            if expr.function.has(sp.Sum):  # SymPy would lift the cases out of the inner sum
                return expr
            indices = (Variable(k, low, high, True, True, True) for k, low, high in expr.limits)
            applies = applies or observation not in expr.variables
            parts = [guarded(expr.function, weights, domain.extended(*indices), applies)]
            parts += expr.limits
        elif expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
            parts = [guarded(expr.base, weights, domain, applies), expr.exp]
        elif expr.is_Add or expr.is_Mul:
            plain = [factor for factor in expr.args if expr.is_Mul and not factor.has(sp.log)]
            parts = [guarded(part, weights + plain, domain, applies) for part in expr.args]
        else:
            return expr
        return expr if tuple(parts) == expr.args else expr.func(*parts)

    return guarded(whole, [], valid, is_mean)


def _guarded_logarithm(logarithm: sp.log, weights: list[sp.Expr], domain: Domain) -> sp.Expr:
    def may_vanish(factor: sp.Expr) -> bool:
        base = factor.as_base_exp()[0]
        return not any(holds(side(base, 0), domain) for side in (sp.Gt, sp.Lt))

    if not any(map(may_vanish, sp.Mul.make_args(logarithm.args[0]))):
        return logarithm
    tests = [test for weight in weights if may_vanish(weight) for test in _zeros(weight)]
    return sp.Piecewise((0, sp.Or(*tests)), (logarithm, True))


def _zeros(factor: sp.Expr) -> list[sp.Basic]:
    """The test that a factor is zero, and has not merely underflowed."""
    base, exponent = factor.as_base_exp()
    return [] if exponent.is_negative else [sp.Eq(base, 0) & sp.Gt(exponent, 0)]
