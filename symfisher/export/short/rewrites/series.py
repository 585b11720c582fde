"""A polynomial on one branch, for the parts of an expression that cancel near a point."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import pairwise

import sympy as sp

from symfisher.evaluate.accuracy.ranges import Interval, assumed_interval
from symfisher.evaluate.accuracy.scheme import patches_of
from symfisher.evaluate.accuracy.tails import in_tails
from symfisher.program.budget import Budget
from symfisher.program.constants import as_fraction


def branches(
    expr: sp.Expr, is_alone: bool, intervals: Mapping[sp.Basic, Interval], budget: Budget
) -> Iterator[tuple[sp.Expr, sp.Basic]]:
    """Each form with the condition under which it holds."""
    if isinstance(expr, sp.Piecewise):
        earlier = sp.true
        for value, test in expr.args:
            found = branches(value, is_alone, intervals, budget)
            yield from ((form, earlier & test & near) for form, near in found)
            earlier &= ~test
        return
    for (form,), arguments in in_tails([expr]):
        yield form, sp.And(*(a <= b for a, b in pairwise([sp.S.One, *arguments])))
    for (form,), x, low, high in patches_of([expr], [is_alone], intervals, budget):
        known = intervals.get(x) or assumed_interval(x)
        tests = [x >= as_fraction(low)] if known.low < low else []
        tests += [x <= as_fraction(high)] if high < known.high else []
        yield form, abs(x) <= as_fraction(high) if low == -high else sp.And(*tests)
