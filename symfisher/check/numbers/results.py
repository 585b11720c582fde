"""The value of a result, through its roots and its sums over an index.

A point holds entry k of the sequence z under the key ("z", k).
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import numpy as np
import sympy as sp
from flint import arb, ctx

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.implicit import Antiderivative, ImplicitRoot
from symfisher.algebra.scalar.sequences import bare_names, summand_of, totals_in, with_shared_parts
from symfisher.algebra.scalar.supremum import Supremum
from symfisher.check.effort import (
    Divergent,
    Effort,
    Field,
    Point,
    Unresolved,
    Value,
    Where,
    key,
    widened,
)
from symfisher.check.numbers.derivatives import partial_slope
from symfisher.check.numbers.highest import Highest
from symfisher.check.numbers.lowering import field, outputs_of
from symfisher.check.numbers.newton import Potential
from symfisher.check.numbers.rising import Rising
from symfisher.result import Definition, Result, Root

Extension = Callable[[Point, Effort], Point]  # adds the values of some symbols to a point


class IndexTotal(sp.Symbol):
    """A symbol that stands for a sum over the index."""


def formula_field(result: Result) -> Field:
    """The value of a result at a point of its declared symbols."""
    plain, with_sums = without_sequences(result.for_numbers())
    expr, roots = field(plain.expr, aliases_in(plain.where)), with_roots(plain.expr, plain.where)
    return lambda point, effort: expr(roots(with_sums(point, effort), effort), effort)


def field_with_roots(expr: sp.Basic | tuple[sp.Basic, ...]) -> Field:
    """The value of an expression, or of a column of them, that may hold implicit roots."""
    whole = sp.Tuple(*expr) if isinstance(expr, tuple) else expr
    if not whole.has(ImplicitRoot):
        return field(expr)
    return formula_field(Result(whole, Domain()).with_named_roots())


def field_near(exprs: tuple[sp.Basic, ...], point: Point, effort: Effort) -> tuple[Field, Point]:
    """A field with the same slopes at the point, in which a root is one step of Newton's method.

    So the root is found once, and not again for each difference.
    """
    steps = {}
    for k, root in enumerate(sp.ordered(sp.Tuple(*exprs).atoms(ImplicitRoot))):
        function, level, t = root.args[:3]
        place, slope = sp.symbols(f"#x{k} #d{k}", real=True)
        there = function.xreplace({t: place})
        point = point | {key(place): field_with_roots(root)(point, effort.finer(6))[0, 0].mid()}
        found = partial_slope(field_with_roots(there), key(place), point, effort)[0, 0]
        point, steps[root] = point | {key(slope): found.mid()}, place - (there - level) / slope
    return field_with_roots(tuple(expr.xreplace(steps) for expr in exprs)), point


@lru_cache(maxsize=64)
def values_of(
    exprs: tuple[sp.Basic, ...], where: Where = ()
) -> Callable[[Point, Effort], list[Value]]:
    """The real value of each scalar or matrix, through these definitions."""
    values, roots = outputs_of(exprs, aliases_in(where)), with_roots(sp.Tuple(*exprs), where)
    return lambda point, effort: values.real(roots(point, effort), effort)


def aliases_in(where: Iterable[Definition]) -> Where:
    return tuple(d for d in where if not isinstance(d, Root))


def potential_of(root: Root, where: Iterable[Definition]) -> Potential:
    return Potential(
        root.potential, root.unknowns.symbols, root.unknowns, root.gradients, aliases_in(where)
    )


def _solver(root: Root, where: Iterable[Definition]) -> Potential | Rising | Highest:
    if isinstance(root.potential, Supremum):
        return Highest(root, aliases_in(where))
    if isinstance(root.potential, Antiderivative):
        return Rising(root.potential.args[0], root.unknowns.variables[0], aliases_in(where))
    return potential_of(root, where)


def resting_on(names: Iterable[Hashable], where: Iterable[Definition]) -> Callable[..., bool]:
    """A test of whether an expression needs one of these symbols, if only through an alias."""
    names = set(names)

    def rests(expr: sp.Basic) -> bool:
        return bool(names) and not names.isdisjoint(map(key, sp.Tuple(expr).free_symbols))

    for alias in aliases_in(where):
        names |= {key(symbol) for symbol, meaning in alias.meanings.items() if rests(meaning)}
    return rests


def with_roots(expr: sp.Basic, where: Sequence[Definition]) -> Extension:
    """Solves for the last root that the expression needs, and for those before it."""
    roots = [d for d in where if isinstance(d, Root)]
    while roots and not resting_on(map(key, roots[-1].unknowns.symbols), where)(expr):
        roots.pop()
    solvers = [(_solver(r, where), outputs_of(r.targets, aliases_in(where))) for r in roots]

    def extended(point: Point, effort: Effort) -> Point:
        for potential, targets in solvers:
            point = point | potential.root(targets.real(point, effort), point, effort)
        return point

    return extended


@lru_cache(maxsize=4)
def without_sequences(result: Result) -> tuple[Result, Extension]:
    """The result without sequences, in which a symbol stands for each sum over the index."""
    if (index := result.index) is None:
        return result, lambda point, effort: point
    names, result = bare_names(result.domain), replace(result, steps=())
    found = totals_in(sp.Tuple(*result.written, *result.conditions), index)
    sums = {total: IndexTotal(f"sum {k}") for k, total in enumerate(found)}
    plain = result.renamed(names | sums)
    if not sums:
        return plain, lambda point, effort: point
    summands = sp.Tuple(*map(summand_of, sums))
    summands = field(summands.xreplace(with_shared_parts(names, summands)), aliases_in(plain.where))

    def with_sums(point: Point, effort: Effort) -> Point:
        totals = over_index(summands, index, names.values(), point, effort)
        return point | dict(zip(map(key, sums.values()), totals.flat, strict=True))

    return plain, with_sums


def values_of_index(index: Variable, point: Point, effort: Effort) -> range:
    ends = outputs_of((index.lower, index.upper + 1))(point, effort)
    found = range(*(round(float(end)) for end in ends))
    effort.budget.spend(len(found))
    return found


def over_index(
    one: Field, index: Variable, sequences: Iterable[sp.Symbol], point: Point, effort: Effort
) -> np.ndarray:
    """The sum over the index of a field in which each sequence stands for its entry."""
    position, names = key(index.symbol), list(map(key, sequences))

    def term(k: int) -> np.ndarray:
        there = point | {position: arb(k)} | {name: point[name, k] for name in names}
        try:
            return one(there, effort)
        except Divergent:
            raise
        except Unresolved as error:
            with suppress(Unresolved):
                return _limit(one, position, there, effort)
            raise error from None

    return np.sum(list(map(term, values_of_index(index, point, effort))), 0)


def _limit(one: Field, name: Hashable, point: Point, effort: Effort) -> np.ndarray:
    """For a declaration that is 0/0 at a point: the value beside it, as far as that has settled."""
    lost = effort.bits + 24
    with ctx.workprec(ctx.prec + 2 * lost):
        finer = replace(effort, precision=ctx.prec)
        near, nearer = (
            one(point | {name: point[name] + arb(2) ** -k}, finer) for k in (lost - 16, lost)
        )
        return widened(nearer, 16 * (near - nearer))
