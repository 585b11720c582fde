"""What is done to a result before any number is computed from it."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symfisher.algebra.matrix.pencil import Least
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.long_numbers import LARGEST_PLAIN, hold
from symfisher.result import Result


def prepared(result: Result) -> Result:
    """Gives an equal result that is safe to compute with."""
    result = replace(result.for_numbers(), steps=())
    # SymPy would work these out exactly, if a number were put into their base.
    powers = (x for x in result.expr.atoms(sp.Pow) if x.exp.is_Integer and x.exp > LARGEST_PLAIN)
    expr = replace_symbols(
        result.expr, {x: x.base ** hold(x.exp) for x in powers if not x.is_Matrix}
    )
    return replace(result, expr=expr)


def has_matrices(result: Result) -> bool:
    """Whether something in the result is beyond a table of scalar formulas."""
    whole = sp.Tuple(*result.written, *result.conditions, *result.domain.constraints)
    matrices = whole.atoms(sp.MatrixExpr)
    return (
        bool(result.domain.matrices)
        or isinstance(result.expr, sp.Tuple)
        or whole.has(Least)
        or any(not isinstance(x, sp.MatrixBase) or x != result.expr for x in matrices)
    )
