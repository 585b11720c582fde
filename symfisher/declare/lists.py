"""An entry of a written list at a symbolic place, such as [p, 1 - p][x]."""

from __future__ import annotations

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.signs import sign_of
from symfisher.declare.limits import Refusal


def with_lists_as_cases(expr: sp.Basic, domain: Domain) -> sp.Basic:
    """Write each such entry as a Piecewise, which the rules and the checker can both read."""

    def is_listed(node: sp.Basic) -> bool:
        is_written = isinstance(node, MatrixElement) and isinstance(node.parent, sp.MatrixBase)
        return is_written and sp.Tuple(node.i, node.j).free_symbols <= set(domain.symbols)

    def cases(entry: MatrixElement) -> sp.Expr:
        table, place = entry.parent, (entry.i, entry.j)
        for index, size in zip(place, table.shape, strict=True):
            if not all(sign_of(room, domain) in (0, 1) for room in (index, size - 1 - index)):
                raise Refusal(
                    f"a list of {size} has the entries 0..{size - 1}, and {index} may lie outside "
                    f"those. Declare its range so, or shift it, as in [a, b][k - 1] for k in 1..2."
                )
        *earlier, (last, _) = (
            (table[i, j], sp.Eq(place[0], i) & sp.Eq(place[1], j))
            for i in range(table.rows)
            for j in range(table.cols)
        )
        return sp.Piecewise(*earlier, (last, True))

    return expr.replace(is_listed, cases) if expr.has(MatrixElement) else expr
