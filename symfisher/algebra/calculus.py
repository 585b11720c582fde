"""Derivatives and substitutions that stay real and leave bound symbols alone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import sympy as sp


class _Sign(sp.Function):
    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.Zero


class _Size(sp.Function):
    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return _Sign(self.args[0])


def derivative(expr: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    """The derivative away from kinks. SymPy's own lets the argument of Abs be complex."""
    if not expr.has(sp.Abs, sp.sign, sp.Heaviside):
        return expr.diff(symbol)
    slope = expr.replace(sp.Abs, _Size).replace(sp.sign, _Sign).diff(symbol)
    slope = slope.replace(sp.DiracDelta, lambda *_: sp.S.Zero)
    return slope.replace(_Size, sp.Abs).replace(_Sign, sp.sign)


def jacobian(functions: Sequence[sp.Expr], symbols: Sequence[sp.Symbol]) -> sp.ImmutableMatrix:
    return sp.ImmutableMatrix([[derivative(f, symbol) for symbol in symbols] for f in functions])


def log_of(product: sp.Expr) -> sp.Expr:
    """log|product| as a sum, fit to be differentiated: it drops the bars around each factor."""
    if product.is_Mul:
        return sp.Add(*map(log_of, product.args))
    if isinstance(product, sp.exp):
        return product.exp
    if product.is_Pow:
        base, exponent = product.args
        return exponent * (log_of(base) if exponent.is_Number else sp.log(base))
    if isinstance(product, sp.Piecewise):
        return sp.Piecewise(*((log_of(value), test) for value, test in product.args))
    if product.is_Number:
        return sp.log(abs(product)) if product else product
    return log_of(product.args[0]) if isinstance(product, sp.Abs) else sp.log(product)


def substituted(expr: sp.Basic, values: Mapping[sp.Basic, sp.Basic]) -> sp.Basic:
    """All the values at once. An unevaluated derivative needs SymPy's slower, careful route."""
    if expr.has(sp.Derivative):
        return expr.subs(dict(values), simultaneous=True)
    return expr.xreplace(values)


def with_exponentials(expr: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    """Hyperbolic functions of `symbol` as exponentials."""
    hyperbolic = (sp.sinh, sp.cosh, sp.tanh, sp.coth, sp.sech, sp.csch)
    return expr.replace(
        lambda node: isinstance(node, hyperbolic) and node.has(symbol),
        lambda node: node.rewrite(sp.exp, deep=False),
    )
