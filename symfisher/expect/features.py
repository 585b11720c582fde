"""What a weight shows of its structure: the clues from which substitutions are drawn."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from symfisher.algebra.scalar.field import base_and_exponent
from symfisher.algebra.scalar.normal import normal
from symfisher.algebra.scalar.polynomials import as_linear, coefficients, completed_square
from symfisher.algebra.scalar.signs import sign_of
from symfisher.expect.frames import Frame


def nodes(expr: sp.Expr, symbol: sp.Symbol) -> list[sp.Expr]:
    """Return the subexpressions that depend on `symbol`, outermost first."""
    found = (node for node in sp.preorder_traversal(expr) if node.has(symbol))
    return list(dict.fromkeys(node for node in found if node is expr or isinstance(node, sp.Expr)))


def inner_parts(weight: sp.Expr, symbol: sp.Symbol) -> list[sp.Expr]:
    """Return the exponents and arguments in the factors, and the bases that are not linear."""
    parts = []
    for factor in sp.Mul.make_args(weight):
        base, exponent = base_and_exponent(factor)
        parts += [exponent] if as_linear(base, symbol) else [base, exponent]
    return [part for part in parts if part.has(symbol)]


def inner_nodes(frame: Frame) -> list[sp.Expr]:
    return nodes(sp.Tuple(*inner_parts(frame.gathered_weight(), frame.symbol)), frame.symbol)[1:]


def centres(exprs: list[sp.Expr], frame: Frame) -> list[sp.Expr]:
    """Return the mean of the roots of each polynomial among the expressions."""
    found = []
    for polynomial in _polynomials(exprs, frame.symbol):
        degree = max(polynomial)
        centre = -polynomial.get(degree - 1, sp.S.Zero) / (degree * polynomial[degree])
        found.append(normal(centre, frame.over.outer))
    return list(dict.fromkeys(found))


def _polynomials(exprs: list[sp.Expr], symbol: sp.Symbol) -> Iterator[dict[int, sp.Expr]]:
    for expr in exprs:
        terms = coefficients(expr, symbol) if expr.is_Add or expr == symbol else None
        if terms and max(terms) > 0 and min(terms) >= 0:
            yield terms


def standard_line(quadratic: sp.Expr, frame: Frame) -> sp.Expr | None:
    """Find the line t for which a quadratic without real roots is a multiple of t**2 + 1."""
    square = completed_square(quadratic, frame.symbol)
    if not square or sign_of(square.spread, frame.over.outer) != 1:
        return None
    return (frame.symbol - square.centre) / normal(sp.sqrt(square.spread), frame.over.outer)


def exponents_of(symbol: sp.Symbol, expr: sp.Basic) -> Iterator[sp.Expr]:
    """Yield each power to which `symbol` is raised within `expr`."""
    if expr == symbol:
        yield sp.S.One
    elif expr.is_Pow and expr.base == symbol and not expr.exp.has(symbol):
        yield expr.exp
    elif expr.is_Mul:
        # The normal form keeps the constant of an exponent as a power of its own.
        own = [factor for factor in expr.args if factor.as_base_exp()[0] == symbol]
        exponents = [factor.as_base_exp()[1] for factor in own]
        is_split = len(own) == 2 and any(exponent.is_Rational for exponent in exponents)
        if is_split:
            yield sp.Add(*exponents)
        rest = (factor for factor in expr.args if not (is_split and factor in own))
        yield from exponents_of(symbol, sp.Tuple(*rest))
    else:
        for arg in expr.args:
            yield from exponents_of(symbol, arg)
