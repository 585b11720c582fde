"""Moves a design towards 0 in each part of a formula that a shift of it leaves unchanged.

N Σx² - (Σx)² is such a part. As written it cancels for any design that lies far from 0.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import sympy as sp

from symfisher.algebra.records import replace_symbols
from symfisher.errors import SymfisherError
from symfisher.evaluate.accuracy.ranges import intervals_in
from symfisher.evaluate.arguments import is_array, keyword_for, shape_of
from symfisher.evaluate.compiled import CompiledFormula
from symfisher.evaluate.domain import symbols_taken
from symfisher.evaluate.matrices.stable import BelowLargest
from symfisher.evaluate.portable.lowering import written_out
from symfisher.result import Result

_MOST_PARTS = 6
_NOT_SMOOTH = (sp.Piecewise, sp.Abs, sp.Max, sp.Min, sp.floor, sp.sign)


def centred(result: Result) -> Result:
    symbols, needed = symbols_taken(result)
    for design in (x for x in symbols if x in needed and is_array(x)):
        if shape_of(design, result.index)[1] != 1 or design in result.about.params:
            continue
        (expr,), left = written_out([result.expr], result.where)
        if left or expr.has(*_NOT_SMOOTH):
            return result
        changes: dict[sp.Basic, sp.Basic] = {}
        for part in islice(_differences(expr, design), _MOST_PARTS):
            if not any(whole.has(part) for whole in changes) and _is_unchanged(
                part, design, result
            ):
                changes[part] = _moved(part, design, result)
        result = replace(result, expr=replace_symbols(expr, changes)) if changes else result
    return result


def _differences(expr: sp.Basic, design: sp.Basic) -> Iterator[sp.Expr]:
    """The sums of scalars in which the design stands several times, the outermost first."""
    bound = {x for total in expr.atoms(sp.Sum) for x in total.variables}
    for x in dict.fromkeys(sp.preorder_traversal(expr)):
        is_whole = x.is_Add and not x.is_Matrix and bound.isdisjoint(x.free_symbols)
        if is_whole and sum(term.has(design) for term in x.args) > 1:
            yield x


def _moved(part: sp.Expr, design: sp.Basic, result: Result) -> sp.Expr:
    if result.index is None or design.is_Matrix:
        return replace_symbols(part, {design: BelowLargest(design)})
    first = sp.Function("midpoint")(design[result.index.lower])
    return replace_symbols(part, {x: x - first for x in part.atoms(sp.Indexed) if x.base == design})


def _is_unchanged(part: sp.Expr, design: sp.Basic, result: Result) -> bool:
    """By its values at random points, which prove it for a smooth part as well as numbers can."""
    random, name = np.random.default_rng(0), keyword_for(design.name)
    symbols, needed = symbols_taken(own := replace(result, expr=part))
    symbols = [x for x in symbols if x in needed]

    def drawn(x: sp.Basic, low: float, high: float, size: int) -> Any:
        if not is_array(x) and x.is_integer:
            return size
        sizes = (sp.S(n) for n in (shape_of(x, result.index) if is_array(x) else ()))
        shape = [int(n.xreplace(dict.fromkeys(n.free_symbols, size))) for n in sizes]
        low, high = max(low, min(0, high - 1)), min(high, max(1, low + 1))
        values = low + (high - low) * random.uniform(0.2, 0.6, shape)
        is_square = x.is_Matrix and x.rows == x.cols
        return (
            values @ values.T + np.eye(size)
            if is_square
            else values.reshape(shape[:1] if shape[1:] == [1] else shape)
        )

    try:
        function, spans = CompiledFormula(own, "numpy"), intervals_in(result.domain, symbols)
        for size in (6, 9):
            pairs = zip(symbols, spans, strict=True)
            point = {keyword_for(x.name): drawn(x, *span, size) for x, span in pairs}
            value, moved = function(**point), function(**point | {name: point[name] + 0.25})
            if not abs(moved - value) < 1e-11 * abs(value):
                return False
    except (SymfisherError, ValueError):
        return False
    return True
