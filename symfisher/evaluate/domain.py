"""The symbols that a formula takes, and the conditions under which it holds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symfisher.algebra.domain import MatrixVariable
from symfisher.algebra.equalities import to_rounding
from symfisher.algebra.matrix.definite import PositiveDefinite, definite_form
from symfisher.algebra.matrix.entrywise.nodes import INDEX, over_entries
from symfisher.algebra.matrix.pencil import Eigenvalues, Least
from symfisher.algebra.records import map_record, replace_symbols
from symfisher.algebra.scalar.sequences import size_of, total_over
from symfisher.algebra.sets import MatrixSet
from symfisher.derive.matrix.definitions import needed as definitions_for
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


def _needed_labels(expr: sp.Basic, where: Sequence[Definition]) -> set[sp.Basic]:
    """Gives the needed symbols, with a sequence as its label alone."""
    return {s for s in needed_symbols(expr, where) if not isinstance(s, sp.Indexed)}


def _label(symbol: sp.Basic) -> sp.Basic:
    return symbol.label if isinstance(symbol, sp.IndexedBase) else symbol


def symbols_taken(result: Result) -> tuple[list[sp.Basic], set[sp.Basic]]:
    """Gives the symbols that a function for the result takes, and those of them that it needs."""
    needed = _needed_labels(result.expr, result.where)
    declared = [s.base if isinstance(s, sp.Indexed) else s for s in result.domain.symbols]
    declared += sorted(needed.difference(map(_label, declared)), key=str)
    used = {s for s in declared if _label(s) in needed}
    if result.index and any(isinstance(s, sp.IndexedBase) for s in used):
        used |= size_of(result.index).free_symbols | result.index.lower.free_symbols
    return declared, used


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


def _at_all_indices(conditions: Iterable[sp.Basic], result: Result) -> Iterator[sp.Basic]:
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

    if (definite := definite_form(x, within)) is not None:
        yield PositiveDefinite(definite)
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


def valid_conditions(
    result: Result, inputs: Sequence[sp.Basic]
) -> tuple[list[sp.Basic], list[sp.Basic]]:
    """As `testable_conditions`, with the result's own bounds merged into the declared limits."""
    return testable_conditions(replace(result, domain=result.valid_domain, conditions=()), inputs)


def testable_conditions(
    result: Result, inputs: Sequence[sp.Basic]
) -> tuple[list[sp.Basic], list[sp.Basic]]:
    """Gives the conditions in only these inputs: those that need arrays, and those on scalars."""
    domain, where = result.domain, result.where
    counts = (is_whole(v.symbol) for v in domain.variables if v.integer)
    stated = [*map(to_rounding, (*domain.conditions, *result.conditions)), *counts]
    stated = list(_at_all_indices(stated, result))
    stated += [c for m in domain.matrices for c in set_conditions(m)]
    testable = [c for c in stated if _needed_labels(c, where) <= set(map(_label, inputs))]
    on_arrays = (sp.MatrixExpr, sp.Indexed, sp.Sum, Least)

    def needs_arrays(condition: sp.Basic) -> bool:
        named = (d.expr for d in definitions_for(where, condition) if isinstance(d, Alias))
        return bool(sp.Tuple(condition, *named).has(*on_arrays, *_of_matrix_roots(where)))

    return sp.sift(testable, needs_arrays, binary=True)


def _of_matrix_roots(where: Sequence[Definition]) -> list[sp.Basic]:
    return [s for d in where if isinstance(d, Root) and d.gradients for s in d.unknowns.symbols]
