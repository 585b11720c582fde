"""The interval of a segment, and proofs that it is empty."""

from __future__ import annotations

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix.definite import scalar_sign
from symfisher.algebra.matrix.intervals import Ends
from symfisher.algebra.matrix.pencil import Least
from symfisher.algebra.records import replace_symbols
from symfisher.derive.matrix.segments.information import on_line
from symfisher.derive.matrix.segments.line import Segment
from symfisher.errors import NoClosedFormError
from symfisher.result import Result

_TRIED_SIZES = (2, 3, 4, 5, 6, 7, 8, 9, 16, 17, 100, 101)


def interval(line: Segment) -> Result:
    """Return the two ends, as a Tuple."""
    unsolved = [
        c
        for c in (line.other_conditions if line.sign else line.family.conditions)
        if c.has(line.theta)
    ]
    if unsolved or any(not hasattr(definition, "symbol") for definition in line.family.where):
        reason = f"where {unsolved[0]}" if unsolved else "where the mean equation has a root"
        raise NoClosedFormError(
            f"The segment is valid {reason}, which could not be solved for {line.theta}. "
            "A compiled formula is nan elsewhere."
        )
    if not line.sign:
        return on_line(line, sp.Tuple(-sp.oo, sp.oo))
    if line.ends:
        return on_line(line, sp.Tuple(line.ends.lower, line.ends.upper))
    if line.rational_interval:
        return on_line(line, sp.Tuple(*line.rational_interval[::2]))
    values = line.eigenvalues_at(line.origin)
    least, most = (MatrixElement(values, j, 0) for j in (0, line.size - 1))
    lower = sp.Piecewise((line.origin - 1 / most, most > 0), (-sp.oo, True))
    upper = sp.Piecewise((line.origin - 1 / least, least < 0), (sp.oo, True))
    return on_line(line, sp.Tuple(lower, upper))


def is_empty(line: Segment) -> bool:
    """Say whether no θ is valid. For a symbolic size, that is none at any of several sizes."""
    if line.rational:
        return line.rational_interval is None
    if not line.ends:
        return False
    ends = line.bindings.to_numbers(line.ends)
    sizes = line.bindings.to_numbers(line.size).free_symbols
    stated = line.bindings.to_numbers(line.other_conditions)
    verdicts = (
        _is_empty(replace_symbols(ends, values), line)
        for values in (
            dict.fromkeys(sizes, sp.Integer(n)) for n in (_TRIED_SIZES if sizes else (1,))
        )
        if not any(decide(c) is False for c in replace_symbols(stated, values))
    )
    return next(verdicts, False) and all(verdicts)


def run_searches(expr: sp.Basic) -> sp.Basic:
    """Carry out each search for an extreme, where the sizes are known."""
    return expr.replace(lambda node: isinstance(node, Least), lambda node: node.doit())


def _is_empty(ends: Ends, line: Segment) -> bool:
    if False in map(decide, ends.conditions):
        return True
    lower, upper = run_searches(ends.lower), run_searches(ends.upper)
    width = upper - lower
    if not width.is_number or width.has(Least):
        return scalar_sign(width, line.words) in (0, -1)
    if width.evalf(30, chop=True) <= 0:
        return True
    inside = next(
        x for x in ((lower + upper) / 2, lower + 1, upper - 1, sp.S.Zero) if x.evalf().is_finite
    )
    return any(
        decide(c) is False for c in replace_symbols(ends.conditions, {line.theta: inside.evalf(30)})
    )


def decide(condition: sp.Basic) -> bool | None:
    """Return True or False for a condition on numbers alone."""
    if condition.is_Relational and not condition.free_symbols:
        gap = run_searches(condition.lhs - condition.rhs).evalf(30, chop=True)
        return bool(condition.func(gap, 0)) if gap.is_Number else None
    return {sp.true: True, sp.false: False}.get(condition)
