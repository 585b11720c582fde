"""Choices of arrangement that the LaTeX and the text printer share."""

from __future__ import annotations

import sympy as sp

from symfisher.result import Result


def ordered_terms(total: sp.Expr) -> list[sp.Expr]:
    """SymPy's order, but starting with a positive term: 1 - p rather than -p + 1."""
    terms = list(total.args) if total.is_Matrix else total.as_ordered_terms()
    first = next((i for i, term in enumerate(terms) if not _has_minus_sign(term)), 0)
    return [terms[first], *terms[:first], *terms[first + 1 :]]


def _has_minus_sign(term: sp.Expr) -> bool:
    coefficient = term.args[0] if term.is_Mul or isinstance(term, sp.MatMul) else term
    return bool(coefficient.is_Number and coefficient.is_extended_negative)


def is_symmetric(matrix: sp.MatrixBase) -> bool:
    return matrix.rows > 1 and matrix == matrix.T


def distinct_entries(matrix: sp.MatrixBase) -> list[tuple[list[tuple[int, ...]], sp.Expr]]:
    """Each entry with its places, counted from 0. A symmetric pair is listed once."""
    if matrix.cols == 1:
        return [([(i,)], entry) for i, entry in enumerate(matrix)]
    symmetric = is_symmetric(matrix)
    return [
        ([(i, j), (j, i)] if symmetric and i != j else [(i, j)], matrix[i, j])
        for i in range(matrix.rows)
        for j in range(i if symmetric else 0, matrix.cols)
    ]


def definitions(result: Result) -> list[tuple[sp.Basic, sp.Basic]]:
    return [pair for definition in result.where for pair in definition.meanings.items()]


def derivative_at(held: sp.Basic) -> tuple[sp.Expr, int, int] | None:
    """A derivative of a function in one argument, as (call, argument's position, order)."""
    point = {}
    if isinstance(held, sp.Subs):
        held, point = held.expr, dict(zip(held.variables, held.point, strict=True))
    if not isinstance(held, sp.Derivative) or len(held.variable_count) != 1:
        return None
    call, (variable, order) = held.expr, held.variable_count[0]
    if not call.is_Function or [a for a in call.args if a.has(variable)] != [variable]:
        return None
    arguments = (argument.xreplace(point) for argument in call.args)
    return call.func(*arguments, evaluate=False), call.args.index(variable), order
