"""The test of whether points lie where a formula holds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Domain, MatrixVariable
from symfisher.algebra.matrix.definite import PositiveDefinite
from symfisher.algebra.matrix.entrywise.nodes import INDEX, over_entries
from symfisher.algebra.matrix.nodes import product
from symfisher.algebra.matrix.pencil import Eigenvalues, Least
from symfisher.algebra.records import map_record, replace_symbols
from symfisher.algebra.scalar.sequences import size_of, total_over
from symfisher.algebra.sets import MatrixSet
from symfisher.evaluate.arguments import Arguments
from symfisher.evaluate.kernel import PointTest
from symfisher.evaluate.methods import runnable
from symfisher.precision import own_arb_precision
from symfisher.program import balls
from symfisher.program.constants import as_ball
from symfisher.program.loops import symbols_of
from symfisher.program.matrices import BeyondRounding
from symfisher.program.patterns import element
from symfisher.result import Alias, Definition, Result, Root

_SUM_TOLERANCE = sp.Rational(1, 10**9)


def needed_symbols(expr: sp.Basic, where: Sequence[Definition]) -> set[sp.Basic]:
    """Gives the free symbols and sizes, and for an auxiliary one those that define it."""

    def symbols(x: sp.Basic) -> set[sp.Basic]:
        return sp.Tuple(x, *(n for m in x.atoms(sp.MatrixExpr) for n in m.shape)).free_symbols

    needed = symbols(expr)
    for d in reversed(where):
        own = [d.symbol] if isinstance(d, Alias) else d.meanings
        if not needed.isdisjoint(defined := {getattr(symbol, "label", symbol) for symbol in own}):
            needed |= symbols_of(d) if isinstance(d, Root) else symbols(d.meanings[next(iter(own))])
            needed = symbols(sp.Tuple(*(s for s in needed if s.is_Matrix))).union(needed) - defined
    return needed


def plain_symbols(expr: sp.Basic, where: Sequence[Definition]) -> set[sp.Basic]:
    """Gives the needed symbols, with a sequence as its label alone."""
    return {s for s in needed_symbols(expr, where) if not isinstance(s, sp.Indexed)}


def _label(symbol: sp.Basic) -> sp.Basic:
    return symbol.label if isinstance(symbol, sp.IndexedBase) else symbol


def arguments_of(result: Result) -> Arguments:
    needed = plain_symbols(result.expr, result.where)
    declared = [s.base if isinstance(s, sp.Indexed) else s for s in result.domain.symbols]
    declared += sorted(needed.difference(map(_label, declared)), key=str)
    used = {s for s in declared if _label(s) in needed}
    if result.index and any(isinstance(s, sp.IndexedBase) for s in used):
        used |= size_of(result.index).free_symbols | result.index.lower.free_symbols
    return Arguments(declared, used, result.domain, result.index)


def is_whole(x: sp.Basic) -> sp.Basic:
    return sp.Eq(sp.Function("floor")(x), x, evaluate=False)


def from_zero(records: Iterable[Any], result: Result) -> list[Any]:
    """Counts the entries of each sequence from 0, in expressions or definitions."""
    if (index := result.index) is None or index.lower == 0:
        return list(records)

    def moved(expr: sp.Basic) -> sp.Basic:
        return replace_symbols(
            expr, {x: x.base[x.indices[0] - index.lower] for x in expr.atoms(sp.Indexed)}
        )

    return [map_record(record, moved) for record in records]


def _failures(condition: sp.Basic) -> sp.Expr:
    # The entries are hidden, since SymPy would take the condition from their assumptions.
    hidden = {x: sp.Function("same")(x, x) for x in condition.atoms(sp.Indexed)}
    return sp.Piecewise((0, replace_symbols(condition, hidden)), (1, True), evaluate=False)


def at_all_indices(conditions: Iterable[sp.Basic], result: Result) -> Iterator[sp.Basic]:
    """Writes a condition on each observation as one on the number of its failures."""
    index = result.index
    for condition in from_zero(conditions, result):
        if index and index.symbol in condition.free_symbols and condition.args[0] != index.symbol:
            condition = sp.Eq(total_over(_failures(condition), index), 0, evaluate=False)
        yield condition


def set_conditions(matrix: MatrixVariable) -> Iterator[sp.Basic]:
    """Says that a finite matrix, symmetric if it has to be, lies in its set."""
    x, within = matrix.symbol, matrix.within
    entry = element(x, INDEX, 0)
    total = over_entries(entry, x.rows)

    def at_each(condition: sp.Basic) -> sp.Basic:
        return sp.Eq(over_entries(_failures(condition), x.rows), 0, evaluate=False)

    if within.definite:
        yield PositiveDefinite(product(within.sign, x))
    elif within.sign:
        yield sp.Ge(
            element(BeyondRounding(Eigenvalues(x, sp.Identity(x.rows))), 0, 0), 0, evaluate=False
        )
    elif within.has_positive_entries:
        yield at_each((sp.Ge if matrix.closed else sp.Gt)(entry, 0, evaluate=False))
        gap = sp.Abs(total - 1, evaluate=False)
        yield sp.Gt(_SUM_TOLERANCE - gap if within.has_fixed_total else total, 0, evaluate=False)
    elif within is MatrixSet.COUNTS:
        yield from (at_each(sp.Ge(entry, 0, evaluate=False)), at_each(is_whole(entry)))
        yield sp.Lt(sp.Abs(total - matrix.total, evaluate=False), sp.S.Half, evaluate=False)


def testable_conditions(
    result: Result, inputs: Sequence[sp.Basic]
) -> tuple[list[sp.Basic], list[sp.Basic]]:
    """Gives the conditions in only these inputs: those that need arrays, and those on scalars."""
    domain, where = result.domain, result.where
    counts = (
        is_whole(v.symbol)
        for v in domain.variables
        if v.integer and isinstance(v.symbol, sp.Indexed)
    )
    stated = list(at_all_indices([*domain.conditions, *result.conditions, *counts], result))
    stated += [c for m in domain.matrices for c in set_conditions(m)]
    testable = [c for c in stated if plain_symbols(c, where) <= set(map(_label, inputs))]
    on_arrays = (sp.MatrixExpr, sp.Indexed, sp.Sum, Least)
    return sp.sift(
        testable,
        lambda c: result.unfolded(c).has(*on_arrays, *_of_matrix_roots(where)),
        binary=True,
    )


def _of_matrix_roots(where: Sequence[Definition]) -> list[sp.Basic]:
    return [s for d in where if isinstance(d, Root) and d.gradients for s in d.unknowns.symbols]


class Region(PointTest):
    """The points that meet every condition which mentions only `inputs`."""

    @own_arb_precision()
    def __init__(
        self,
        domain: Domain,
        conditions: Iterable[sp.Basic],
        inputs: Sequence[sp.Basic],
        where: Sequence[Definition] = (),
    ) -> None:
        whole = {variable.symbol for variable in domain.variables if variable.integer}
        stated = (*domain.conditions, *conditions)
        testable = [c for c in stated if needed_symbols(c, where) <= set(inputs)]
        positions = [i for i, symbol in enumerate(inputs) if symbol in whole]
        super().__init__(runnable(testable, inputs, where), positions)

    def contains_exactly(self, values: Sequence[sp.Expr]) -> bool:
        if sp.nan in values or not all(values[i].is_integer for i in self.whole):
            return False
        goal = balls.Goal(10, balls.own_sizes(len(self.program.outputs)), -np.inf, 4096)
        found = balls.settled(self.program, lambda: [as_ball(value) for value in values], goal)
        return all(test is not None and not test.is_zero() for test in found)
