"""The conditions under which a function of vectors and matrices has a gradient."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix.conditions import Ranges, for_every_index, parts_of
from symfisher.algebra.matrix.definite import definite_sign, scalar_sign
from symfisher.algebra.matrix.words import Words, letters_of
from symfisher.algebra.scalar.signs import holds
from symfisher.errors import NoClosedFormError
from symfisher.expect.pieces import SWITCHES, gaps_of


def away_from_corners(
    node: sp.Basic, params: Sequence[sp.Basic], words: Words, ranges: Ranges = ()
) -> Iterator[sp.Basic]:
    """No switch is at its turn and no root is at zero, for any value of a bound index."""
    for gap in (x for x in _gaps(node, words) if x.has(*params) and not _is_nonzero(x, words)):
        if not any(index in gap.free_symbols for index, *_ in ranges):
            yield sp.Ne(gap, 0, evaluate=False)
        elif found := for_every_index(sp.Gt(sp.Abs(gap), 0, evaluate=False), ranges):
            yield from found
        else:
            raise NoClosedFormError(f"The corners of {node} cannot be excluded in a double sum.")
    for part, inner in parts_of(node, ranges):
        yield from away_from_corners(part, params, words, inner)


def _gaps(node: sp.Basic, words: Words) -> list[sp.Expr]:
    """A root whose base has no proved sign already has the condition that it is positive."""
    if isinstance(node, SWITCHES):
        return gaps_of(node)
    is_root = (
        isinstance(node, sp.Pow) and not node.exp.is_integer and not (node.exp - 1).is_positive
    )
    return [node.base] if is_root and scalar_sign(node.base, words) else []


def _is_nonzero(expr: sp.Expr, words: Words) -> bool:
    """A proved sign is not enough, as it allows isolated zeros."""
    if isinstance(expr, sp.Trace | sp.Determinant):
        is_invertible = all(definite_sign(x.base, words) for x in letters_of(expr.arg))
        return is_invertible and bool(scalar_sign(expr, words))
    if isinstance(expr, MatrixElement):
        is_closed = any(m.closed for m in words.domain.matrices if m.symbol == expr.parent)
        return not is_closed and bool(scalar_sign(expr, words))
    if isinstance(expr, sp.Sum | sp.Product):
        return bool(scalar_sign(expr, words)) and _is_nonzero(expr.function, words)
    if not expr.has(sp.MatrixExpr) and expr.is_polynomial() and expr.free_symbols:
        if sp.total_degree(expr) == 1:
            return bool(holds(sp.Ne(expr, 0, evaluate=False), words.domain))
        expr = sp.factor(expr)
    if expr.is_Mul or expr.is_Pow:
        return all(_is_nonzero(x, words) for x in (expr.args if expr.is_Mul else [expr.base]))
    if expr.is_Add and {scalar_sign(x, words) for x in expr.args} in ({1}, {-1}):
        return any(_is_nonzero(x, words) for x in expr.args)
    return isinstance(expr, sp.exp) or bool(expr.is_nonzero)
