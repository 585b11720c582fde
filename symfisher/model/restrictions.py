"""Models of an observation that is seen only in part."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain
from symfisher.algebra.names import unused_name
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.conditions import narrow
from symfisher.declare import Law, Scope, names
from symfisher.declare.plans import Plan
from symfisher.declare.sources import free_names, tree_of
from symfisher.derive import restrictions
from symfisher.derive.pullback import carried
from symfisher.derive.shapes import renamed
from symfisher.errors import DeclarationError, NoClosedFormError
from symfisher.fit.likelihoods.scalar import where_possible
from symfisher.model.reading.arguments import Input, number_or_name, scalar
from symfisher.model.sources.base import Source
from symfisher.model.sources.recorded import groups
from symfisher.model.sources.recorded.base import Scheme
from symfisher.model.sources.recorded.censoring import CensoredAtQuantile, RandomlyCensored
from symfisher.model.sources.recorded.items import item_of, lifetime_of, plain_law
from symfisher.model.sources.recorded.orders import OrderStatistics
from symfisher.model.sources.scalar.law import ScalarLaw
from symfisher.present import text_of

_MOST_LISTED = 1000


def truncated(source: Source, lower: Input, upper: Input, given: Input) -> Source:
    return _restricted(item_of(source, "truncated"), restrictions.truncate, lower, upper, given)


def censored(source: Source, lower: Input, upper: Input, given: Input) -> Source:
    """A fixed limit keeps the order of the items, so it may follow a scheme."""
    if isinstance(source, Scheme) and (lower is None or not isinstance(source, RandomlyCensored)):
        return source.on(_restricted(source.item, restrictions.censor, lower, upper, given))
    return _restricted(item_of(source, "censored"), restrictions.censor, lower, upper, given)


def _restricted(
    source: ScalarLaw, restrict: Callable[..., Law], lower: Input, upper: Input, given: Input
) -> ScalarLaw:
    law = source.law
    if lower is None and upper is None:
        raise DeclarationError("Give a limit, as lower= or upper=.")
    if law.recorded is not None:
        raise DeclarationError(
            "This model is censored already. Truncate first, and censor once with both limits."
        )
    [variable] = law.support.variables
    scope, start = _limit(
        source.scope.with_given(given), lower, "lower", variable.lower, variable.upper
    )
    scope, stop = _limit(
        scope, upper, "upper", variable.lower if lower is None else start, variable.upper
    )
    law = restrict(replace(law, domain=scope.domain), start, stop)
    check.require_density(law)
    return source.with_law(replace(scope, domain=law.domain, support=law.support), law)


def _limit(
    scope: Scope, source: Input, what: str, lowest: sp.Expr, highest: sp.Expr
) -> tuple[Scope, sp.Expr]:
    if source is None:
        return scope, -sp.oo if what == "lower" else sp.oo
    integer = scope.support.variables[0].integer
    inside = {"lower": lowest, "upper": highest, f"{what}_closed": integer}
    return _with_new_names(scope, source, what, integer, inside)


def _with_new_names(
    scope: Scope, source: Input, what: str, integer: bool, inside: dict[str, Any]
) -> tuple[Scope, sp.Expr]:
    """A scalar whose new names become known symbols. One that stands alone lies `inside`."""
    tree = tree_of(source, what)[0]
    known = [*(symbol.name for symbol in scope.symbols), *scope.abbreviations]
    new = [n for n in free_names(tree) if not names.find(n, known) and n not in names.CONSTANTS]
    for name in new:
        bare = isinstance(source, sp.Symbol) or str(source).strip() == name
        limits = inside if bare else {}
        scope, _ = scope.introduce(source if bare else name, what, integer=integer, **limits)
    scope = scope.including(source)
    return scope, scalar(scope, source, what)


def _listed(source: Input, what: str, example: str) -> list[Input]:
    """A list, a tuple, a range, an array, one value, or text such as "c1, c2"."""
    if isinstance(source, str):
        source = re.split(r",(?![^(]*\))", source.strip().removeprefix("[").removesuffix("]"))
    elif isinstance(source, np.ndarray | sp.MatrixBase):
        source = np.ravel(source).tolist()
    found = list(source) if isinstance(source, list | tuple | range) else [source]
    if not 0 < len(found) <= _MOST_LISTED or any(x is None for x in found):
        raise DeclarationError(f"{what}= takes 1 to {_MOST_LISTED} values, as in {example}.")
    return found


def _requiring(scope: Scope, condition: sp.Basic, complaint: str) -> Scope:
    """What may hold becomes a condition, and what cannot is refused."""
    if sp.false in (needs := carried([condition], {}, scope.domain)):
        raise DeclarationError(complaint)
    return replace(scope, domain=narrow(scope.domain, *needs))


def _within(item: ScalarLaw, scope: Scope) -> ScalarLaw:
    return item.with_law(scope, replace(item.law, domain=scope.domain))


def grouped(source: Source, cuts: Input, given: Input) -> Source:
    item = item_of(source, "grouped")
    law, scope = plain_law(item.law), item.scope.with_given(given)
    [x] = law.support.variables
    # A cut at the lowest value sets that value apart, if it has a chance.
    x = replace(x, lower_closed=x.integer or x.lower in law.point_masses.values())
    x = replace(x, upper_closed=False)
    found: list[sp.Expr] = []
    for source in _listed(cuts, "cuts", 'grouped([0, "c"])'):
        inside = {"lower": found[-1]} if found else {"lower": x.lower, "lower_closed": x.integer}
        scope, cut = _with_new_names(scope, source, "cuts", x.integer, {"upper": x.upper, **inside})
        if cut.is_infinite:
            raise DeclarationError(f"The outer groups reach to the ends, so drop the cut {cut}.")
        if moving := [p for p in law.params if cut.has(p) and law.density.has(p)]:
            raise DeclarationError(
                f"The cut {cut} moves with the parameter {moving[0]}, so it would not be known. "
                'Cut at a new name, and put the value into the result with subs(c="...").'
            )
        place = sp.floor(cut) if x.integer else cut
        for earlier in found[-1:]:
            complaint = f"The cuts must rise and leave no group empty, but {cut} follows {earlier}."
            scope = _requiring(scope, sp.Gt(place, earlier, evaluate=False), complaint)
        for limit in where_possible(replace(law, density=sp.S.One, support=Domain((x,)))):
            complaint = f"The cut {cut} is not inside the support, where {text_of(limit)}."
            scope = _requiring(scope, replace_symbols(limit, {x.symbol: place}), complaint)
        found.append(place)
    return groups.grouped(item, scope, found)


def at_quantile(source: Source, quantile: Input, given: Input) -> Source:
    item = item_of(source, "censored")
    ends = {"lower": sp.S.Zero, "upper": sp.S.One}
    scope, level = number_or_name(item.scope.with_given(given), quantile, "quantile", **ends)
    if level.has(*scope.params):
        raise DeclarationError(f"quantile= is a known share, so it cannot be {level}.")
    for gap in (level, 1 - level):
        complaint = f"quantile= is a share between 0 and 1, so it cannot be {level}."
        scope = _requiring(scope, sp.Gt(gap, 0, evaluate=False), complaint)
    if item.law.support.variables[0].integer:
        raise NoClosedFormError(
            "The quantile of a count moves in steps, so there is no one formula. Censor at its "
            "value with upper=, or use order_statistics()."
        )
    life = lifetime_of(item.law)[0]
    for place, mass in life.early_masses.items():
        if place != life.variable.lower:
            raise NoClosedFormError(
                f"The quantile may fall on the point mass at {place}, where there is no limit of "
                "this kind. Use order_statistics(), or censor at a value with upper=."
            )
        complaint = f"The share {level} must exceed the point mass {mass} at {place}."
        scope = _requiring(scope, sp.Gt(level, mass, evaluate=False), complaint)
    return CensoredAtQuantile(_within(item, scope), level)


def at_random(source: Source, limits: Source, given: Input) -> Source:
    item, other = item_of(source, "censored"), item_of(limits, "censored")
    scope, law = item.scope.with_given(given), plain_law(other.law)
    if other.scope.index is not None:
        raise DeclarationError("The law of the limit takes no index. Declare it for one item.")
    taken = {symbol.name: symbol for symbol in scope.symbols}
    shared = [v.symbol for v in law.domain.variables if names.find(v.symbol.name, taken)]
    for v in map(law.domain.variable, shared):
        if v.symbol in (*law.params, *scope.params) or v not in scope.domain.variables:
            raise DeclarationError(
                f"Both the lifetime and its limit use the name {v.symbol}. Rename it in one of "
                "them, as reparametrize() does. They may share only a known symbol, declared alike."
            )
    own = tuple(v for v in law.domain.variables if v.symbol not in shared)
    domain = scope.domain + replace(law.domain, variables=own)
    symbols = {s: x for s, x in other.scope.own_symbols.items() if s in law.domain.symbols}
    scope = replace(scope, domain=domain, own_symbols=symbols | scope.own_symbols)
    [c] = law.support.symbols
    name = unused_name("c" if c.name in taken else c.name, scope.symbols)
    law = replace_symbols(law, {c: renamed(c, name)})
    return RandomlyCensored(_within(item, scope), replace(law, params=(), domain=domain))


def ordered(
    source: Source, n: Input, first: Input, ranks: Input, removals: Input, given: Input
) -> Source:
    item = item_of(source, "order_statistics")
    if sum(way is not None for way in (first, ranks, removals)) != 1:
        raise DeclarationError("Pass exactly one of first=, ranks= and removals=.")
    if n is None and removals is None:
        raise DeclarationError('Give the size of the sample, as in n=10 or n="n".')
    scope, one = item.scope.with_given(given), sp.S.One
    scope, size = (scope, sp.oo) if n is None else _count(scope, n, "n", one, sp.oo)
    counts: list[sp.Expr] = []
    if removals is not None:
        for part in _listed(removals, "removals", "removals=[2, 0, 3]"):
            scope, count = _count(scope, part, "removals", sp.S.Zero, sp.oo)
            counts.append(count)
        total = sp.Add(len(counts), *counts)
        if n is not None and sp.expand(size - total) != 0:
            raise DeclarationError(
                f"The failures and the removals add up to {total} items, and n is {size}. "
                "Leave n= out."
            )
        is_progressive = any(count != 0 for count in counts[:-1])
        plan = Plan(total, ((one, sp.Integer(len(counts))),), tuple(counts) * is_progressive)
    elif first is not None:
        scope, count = _count(scope, first, "first", one, size)
        plan = Plan(size, ((one, count),))
    else:
        runs: list[tuple[sp.Expr, sp.Expr]] = []
        for part in _listed(ranks, "ranks", "ranks=[1, 5, 10]"):
            least = runs[-1][1] + 1 if runs else one
            scope, rank = _count(scope, part, "ranks", least, size)
            runs.append((runs.pop()[0] if runs and rank == least else rank, rank))
        plan, item = Plan(size, tuple(runs)), _within(item, scope)
        life = lifetime_of(item.law)[0]
        if plan.gaps and plan.count == 1 and (life.variable.integer or life.law.point_masses):
            law = restrictions.one_rank(life.law, life.survival, size, rank)
            return item.with_law(replace(scope, support=law.support), law)
    return OrderStatistics(_within(item, scope), plan)


def _count(
    scope: Scope, source: Input, what: str, least: sp.Expr, most: sp.Expr
) -> tuple[Scope, sp.Expr]:
    inside = {"lower": least, "upper": most, "lower_closed": True, "upper_closed": True}
    scope, count = _with_new_names(scope, source, what, True, inside)
    if not count.is_integer or count.has(*scope.params):
        raise DeclarationError(
            f"{what}= takes whole numbers that are known, and {count} need not be one. "
            'Declare a symbol as in given="m in 1..oo".'
        )
    order = ", as ranks count from 1 and rise" * (what == "ranks")
    complaint = f"{what}= has {count}, where it needs at least {least}{order}."
    scope = _requiring(scope, sp.Gt(count, least - 1, evaluate=False), complaint)
    if most != sp.oo:
        complaint = f"{what}= has {count}, but the sample has only n = {most} items."
        scope = _requiring(scope, sp.Lt(count, most + 1, evaluate=False), complaint)
    return scope, count
