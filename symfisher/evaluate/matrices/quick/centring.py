"""Data that lie far from 0, as years do, are measured from their mean before they are squared."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import permutations
from typing import NamedTuple

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix.definite import PositiveDefinite
from symfisher.algebra.matrix.entrywise.nodes import entry_of, over_entries
from symfisher.algebra.matrix.nodes import product, total
from symfisher.algebra.matrix.structured import AR1, Structured
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.field import Field, TooLargeError
from symfisher.evaluate.matrices.stable import midpoint

_MOST_TOTALS = 8


class _Line(NamedTuple):
    """The totals of 1, x and x², the centre c, and the last two totals for x - c."""

    moments: tuple[sp.Expr, sp.Expr, sp.Expr]
    centre: sp.Expr
    moved: tuple[sp.Expr, sp.Expr]


def centred(exprs: Sequence[sp.Basic]) -> list[sp.Basic]:
    """Gives equal expressions or conditions, in which the centre has cancelled where it can."""
    totals = list(sp.ordered(exprs[0].atoms(sp.Sum, sp.Trace)))
    lines = (*_in_sums(totals), *_in_traces(totals)) if len(totals) <= _MOST_TOTALS else ()
    with suppress(TooLargeError):
        return [_about(lines[0], x) for x in exprs] if lines else list(exprs)
    return list(exprs)


def _in_sums(totals: Sequence[sp.Expr]) -> Iterator[_Line]:
    for first, second in permutations((x for x in totals if isinstance(x, sp.Sum)), 2):
        x, ((_, low, high), *others) = second.function / first.function, first.limits
        if (
            isinstance(x, sp.Indexed | MatrixElement)
            and first.limits == second.limits
            and not others
        ):
            weight = first.function / x
            mass = high - low + 1 if weight == 1 else sp.Sum(weight, *first.limits)
            centre = midpoint(first / mass)
            moved = (sp.Sum(weight * (x - centre) ** k, *first.limits) for k in (1, 2))
            if weight == 1 or mass in totals:
                yield _Line((mass, first, second), centre, (next(moved), next(moved)))


def _in_traces(totals: Sequence[sp.Expr]) -> Iterator[_Line]:
    for second in (x for x in totals if isinstance(x, sp.Trace) and len(x.arg.args) == 3):
        left, middle, x = second.arg.args
        if not (isinstance(x, sp.MatrixSymbol) and x.cols == 1 and left == sp.Transpose(x)):
            continue
        size, ones = x.rows, sp.OneMatrix(x.rows, 1)
        forms = (y for y in totals if isinstance(y, sp.Trace) and y.arg.args[1:2] == (middle,))
        rows = (sp.Transpose(ones), sp.OneMatrix(1, size))
        found = {y.arg.args[2:]: y for y in forms if y.arg.args[0] in rows}
        if isinstance(middle, sp.Inverse) and isinstance(middle.arg, AR1):
            found[ones,] = (size - middle.arg.rho * (size - 2)) / (1 + middle.arg.rho)
        if _is_symmetric(middle) and {(ones,), (x,)} <= found.keys():
            centre = midpoint(over_entries(entry_of(x), size) / size)
            near = total(x, product(-centre, ones))
            first, last = (sp.Trace(product(sp.Transpose(y), middle, near)) for y in (ones, near))
            yield _Line((found[ones,], found[x,], second), centre, (first, last))


def _is_symmetric(x: sp.Basic) -> bool:
    if isinstance(x, sp.MatAdd | sp.Inverse):
        return all(map(_is_symmetric, x.args))
    if isinstance(x, sp.MatMul):
        return len(factors := x.as_coeff_matrices()[1]) == 1 and _is_symmetric(factors[0])
    return isinstance(x, Structured | sp.Identity) or not x.is_Matrix


def _about(line: _Line, expr: sp.Basic) -> sp.Basic:
    (mass, first, second), centre = line.moments, line.centre
    if not (expr.has(first) and expr.has(second)):
        return expr
    if isinstance(expr, PositiveDefinite) and isinstance(m := expr.args[0], sp.MatrixBase):
        margins = (m[0, 0], _about(line, m[0, 0] * m[1, 1] - m[0, 1] ** 2)) if m.rows == 2 else ()
        tests = (sp.Gt(x, 0, evaluate=False) for x in margins)
        return sp.And(*tests, evaluate=False) if margins else expr
    if isinstance(expr, sp.MatrixBase):
        return expr.applyfunc(lambda x: _about(line, x))
    if expr.is_Relational:
        return expr.func(_about(line, expr.lhs - expr.rhs), 0, evaluate=False)
    if expr.is_Matrix or not isinstance(expr, sp.Expr):
        return expr
    masks = {x: sp.Dummy(real=True) for x in (*expr.atoms(sp.Sum, sp.Trace), centre, *line.moved)}
    c, one, two = (masks[x] for x in (centre, *line.moved))
    mass = mass.xreplace(masks)
    changes = masks | {first: one + c * mass, second: two + 2 * c * one + c**2 * mass}
    field = Field(plain := expr.xreplace(changes))
    found = collected(field.factored(field(plain)), [masks[x] for x in masks if x != centre])
    return replace_symbols(found, {mask: x for x, mask in masks.items()})


def collected(product: sp.Expr, totals: Sequence[sp.Expr]) -> sp.Expr:
    """Collects each factor by the products of the totals, and factors their coefficients."""
    powers = (x.as_base_exp() for x in sp.Mul.make_args(product))
    return sp.Mul(
        *(
            (sp.collect(sp.expand(x), totals, sp.factor) if x.has(*totals) else x) ** n
            for x, n in powers
        )
    )
