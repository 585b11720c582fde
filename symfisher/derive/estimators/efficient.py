"""The equality condition: an estimator attains its bound just when it is u·score + v."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symfisher.algebra.scalar.calculus import jacobian
from symfisher.algebra.scalar.linear import combinations_of, independent_columns, solve_linear
from symfisher.algebra.scalar.normal import with_normal_atoms
from symfisher.algebra.scalar.parts import parts
from symfisher.algebra.scalar.tidy import is_zero, length, tidy
from symfisher.declare import Law
from symfisher.errors import NoClosedFormError


def efficient_statistics(scores: Sequence[sp.Expr], law: Law) -> list[sp.Expr]:
    """Return a basis of the statistics that are u·score + v and free of parameters."""
    observations, inside = law.support.symbols, law.domain + law.support
    rows = [parts(with_normal_atoms(s, inside), observations) for s in scores]
    columns = sorted(
        sp.ordered({part for row in rows for part in row} - {sp.S.One}),
        key=lambda part: (not part.has(*law.params), -length(part)),
    )
    table = sp.Matrix([[row.get(part, 0) for part in columns] for row in rows])
    table = table[independent_columns(table.T, law.domain), :]
    pivots = independent_columns(table, law.domain)
    reduced = solve_linear(table[:, pivots], table, law.domain)
    candidates = list(tidy(sp.ImmutableMatrix(reduced), law.domain) * sp.Matrix(columns))
    if not (found := _free_combinations(candidates, law)):
        names = ", ".join(map(str, law.params))
        raise NoClosedFormError(
            f"No function of {names} has an efficient estimator: that needs u·score + v to be free "
            f"of {names} for some u and v, and no such u and v were found. The maximum likelihood "
            "estimator still attains the bound for large n; see mle()."
        )
    return sorted(found, key=length)


def _free_combinations(candidates: list[sp.Expr], law: Law) -> list[sp.Expr]:
    """The combinations with constant weights whose derivatives in the parameters vanish."""
    inside = law.domain + law.support
    marks = [sp.Dummy() for _ in law.params]
    symbols = [*law.params, *law.support.symbols, *marks]
    moving: dict[sp.Expr, sp.Expr] = {}
    found = []
    for candidate in candidates:
        slope = jacobian([candidate], law.params).dot(marks)
        if is_zero(slope, inside):
            found.append(candidate)
        elif moving and (weights := combinations_of([*moving], [slope], symbols, inside)[0]):
            others = (weights[i] * other for i, other in enumerate(moving.values()))
            found.append(tidy(candidate - sp.Add(*others), inside))
        else:
            moving[slope] = candidate
    statistics = (f.as_independent(*law.support.symbols, as_Add=True)[1] for f in found)
    return [statistic for statistic in statistics if not statistic.has(*law.params)]
